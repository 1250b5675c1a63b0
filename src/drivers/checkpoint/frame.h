/* The buffers that a time loop's steps see: one run of scalars, one of arrays and one of bytes. In
 * each, the state comes before the parameters. The step's cost lies between their scalars. */
#ifndef ADFOLD_DRIVERS_CHECKPOINT_FRAME_H
#define ADFOLD_DRIVERS_CHECKPOINT_FRAME_H

#include <adfold/checkpoint.h>

#include "tape/base/pool.h"

typedef struct adf_counts {
  int64_t scalars, arrays, bytes;
} adf_counts;

typedef struct adf_step_buffers {
  adf_counts state, all;
  ad_buffer *buffers;
  ad_real *scalars;
  ad_array *arrays;
  char *bytes;
} adf_step_buffers;

/* Checks the user's buffers, and counts their elements. A failure is noted on the tape. */
ad_status adf_step_buffers_measure(adf_step_buffers *frame, ad_tape *tape,
                                   const ad_time_loop *loop);

/* Copies the user's buffers. False if memory ran out. */
bool adf_step_buffers_fill(adf_step_buffers *frame, adf_pool *pool, const ad_time_loop *loop);

/* Copies the state back to the user's buffers. */
void adf_step_buffers_deliver(const adf_step_buffers *frame, const ad_time_loop *loop);

void adf_step_buffers_free(adf_step_buffers *frame, adf_pool *pool);

/* Makes the user's state carry an error, as far as its buffers are sound. */
void adf_spoil_state(const ad_time_loop *loop, ad_status status);

/* Notes that a step has written to a parameter, and returns the status. */
ad_status adf_refuse_parameter_write(ad_tape *tape, const char *what);

#endif
