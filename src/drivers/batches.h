/* Products in several directions, from one recording of a driver's function. See
 * tape/batch/batch.h. Where that cannot be done, a driver takes the directions one at a time. */
#ifndef ADFOLD_DRIVERS_BATCHES_H
#define ADFOLD_DRIVERS_BATCHES_H

#include "drivers/call.h"
#include "tape/batch/batch.h"

/* With fewer directions than these, passes of their own are cheaper. */
enum { ADF_FEWEST_PUSHED = 4, ADF_FEWEST_PULLED = 5 };

/* A job's `data` for numbers in two dense matrices. The steps are between directions, and between
 * the places of one direction. Null `given` numbers stand for the identity matrix. */
typedef struct adf_matrices {
  const double *given;
  int64_t given_step;
  double *taken;
  int64_t taken_step, taken_place_step;
} adf_matrices;

adf_batch_job adf_job_for_matrices(int64_t directions, adf_matrices *matrices);

static inline bool adf_do_numbers_overlap(const double *a, int64_t a_count, const double *b,
                                          int64_t b_count) {
  return a_count > 0 && b_count > 0 &&
         ((uintptr_t)b - (uintptr_t)a < (uint64_t)a_count * sizeof *a ||
          (uintptr_t)a - (uintptr_t)b < (uint64_t)b_count * sizeof *b);
}

/* Fails unless the counts of two such matrices fit 64 bits, and the two lie apart. */
ad_status adf_check_matrices(ad_tape *tape, const char *caller, int64_t directions,
                             const double *given, int64_t given_count, const double *taken,
                             int64_t taken_count);

/* These take a job's directions and callbacks, and supply the rest. */

/* Sweeps the call's recording in reverse. False if that is left to single sweeps. */
bool adf_pull_products(const adf_driver_call *call, adf_batch_job job);

/* Records the function, writes its values, and sweeps forward. False if that is left to duals. It
 * leaves the workspace cleared either way. */
bool adf_push_products(adf_driver_call *call, const double *x, adf_batch_job job);

/* A function that was promised forward passes need not suit a recording: it may free what it has
 * lent to an external function, or run for longer than any tape could hold. So one run of it, on
 * duals or for a pattern, lies between these two, and the second tells whether it seems to. */
void adf_begin_probe(ad_tape *tape);
bool adf_suits_recording(const adf_driver_call *call);

/* adf_push_products for such a function, which gives up when the recording grows large. */
bool adf_push_in_place_of_duals(adf_driver_call *call, const double *x, adf_batch_job job);

#endif
