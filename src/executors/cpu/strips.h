/* Some passes run in strips of columns. A recurrence does, so that each strip stays in cache all
 * the way down. So does a pass that does much with a few elements for each counter of one long
 * axis.
 *
 * An array that holds each column's elements together is transposed: a strip works on a copy
 * of its own part, in which vectors are contiguous. */
#ifndef ADFOLD_EXECUTORS_CPU_STRIPS_H
#define ADFOLD_EXECUTORS_CPU_STRIPS_H

#include "executors/cpu/pass.h"

enum { ADF_MOST_TRANSPOSED_ACCESSES = 32 };

typedef struct adf_transposed {
  int32_t access; /* the first to it */
  bool is_written;
  int64_t stride;     /* from one column to the next */
  int64_t begin, end; /* the elements of the first column that are copied */
} adf_transposed;

struct adf_transposition {
  const adf_plan *original;
  adf_plan plan; /* with the accesses to the copies */
  adf_access accesses[ADF_MOST_TRANSPOSED_ACCESSES];
  adf_transposed arrays[ADF_MOST_TRANSPOSED_ACCESSES];
  int count;
  size_t bytes; /* of one thread's copies */
};

/* Chooses the column axis and the arrays to transpose. The executor fills in the rest of the pass,
 * which lasts as long as `transposition` does. */
adf_cpu_pass adf_begin_pass(adf_transposition *transposition, const adf_plan *plan,
                            const adf_isa *isa);

static inline bool adf_runs_in_strips(const adf_cpu_pass *pass) {
  return pass->plan->order || pass->transposition;
}

void adf_run_in_strips(adf_worker *worker, double *copies, const adf_box *box);

#endif
