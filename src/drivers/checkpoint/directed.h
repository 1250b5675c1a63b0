/* A checkpointed loop over directed values. */
#ifndef ADFOLD_DRIVERS_CHECKPOINT_DIRECTED_H
#define ADFOLD_DRIVERS_CHECKPOINT_DIRECTED_H

#include "drivers/checkpoint/frame.h"

/* True if a loop, which has been checked, needs the function below. */
bool adf_is_directed_loop(ad_tape *tape, const ad_time_loop *loop);

/* ad_checkpoint_loop for it, given that of an ordinary loop. The frame has been measured. */
ad_status adf_run_directed_loop(ad_tape *tape, const ad_time_loop *loop, adf_step_buffers *frame,
                                ad_real *cost, int64_t *steps, void *data,
                                __typeof__(ad_checkpoint_loop) *run_ordinary);

#endif
