/* The workload `burgers`, split over the ranks of a communicator. */
#ifndef ADFOLD_BENCH_MPI_BURGERS_H
#define ADFOLD_BENCH_MPI_BURGERS_H

#include <adfold/mpi.h>

#include "trial.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The cells that a rank owns, of which it needs at least one. */
typedef struct {
  MPI_Comm comm;
  int left, right; /* its neighbours on the ring */
  int64_t cells, first, owned;
} burgers_band;

burgers_band burgers_band_of(MPI_Comm comm, int64_t cells);

/* One step of a field that holds the band between two halo cells. */
ad_array burgers_step(ad_tape *tape, const burgers_band *band, ad_array field);

/* The field, from the whole problem's inputs. Sweeps write the band's part of the whole gradient.
 */
ad_array burgers_start(ad_tape *tape, const burgers_band *band, const problem *p, double *gradient);

ad_real burgers_cost(ad_tape *tape, const burgers_band *band, ad_array field);

/* All of the above, on a tape that is attached to the band's communicator. */
ad_real burgers_record(ad_tape *tape, const burgers_band *band, const problem *p, double *gradient);

/* Gives every rank the other bands' parts of the gradient. */
void burgers_share(const burgers_band *band, double *gradient);

#ifdef __cplusplus
}
#endif

#endif
