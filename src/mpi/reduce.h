/* The two ways to reduce over ranks. */
#ifndef ADFOLD_MPI_REDUCE_H
#define ADFOLD_MPI_REDUCE_H

#include "mpi/values.h"

/* In by_join.c. Replaces `elements` of the reducer's width with their reductions. It needs only the
 * reducer's width, join and data, and the tape records the joins. */
void adf_mpi_reduce_by_join(adf_mpi_call *call, const ad_reducer *reducer, int64_t elements,
                            ad_real *x);

/* In by_rules.c. A built-in reducer works on plain numbers, and keeps only its weights. */
typedef struct adf_mpi_rank_terms {
  const ad_reducer *reducer;
  adf_mpi_values terms;
  int64_t elements; /* that is the number of terms, or 1 if they all go into one result */
  double repeats;   /* how many equal terms each stands for */
} adf_mpi_rank_terms;

/* `results` is null on a rank that wants none. Returns the total of the first result's summary,
 * which for a max or a min is the number of ties, or 0 if the results have no derivative. */
double adf_mpi_reduce_by_rules(adf_mpi_call *call, adf_mpi_rank_terms given,
                               const ad_mpi_buffer *results);

#endif
