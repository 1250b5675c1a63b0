/* A checkpointed loop: what it holds, and its dealings with the user's tape. */
#ifndef ADFOLD_DRIVERS_CHECKPOINT_TIME_LOOP_H
#define ADFOLD_DRIVERS_CHECKPOINT_TIME_LOOP_H

#include "drivers/checkpoint/stepper.h"
#include "tape/entry.h"
#include "tape/team.h"

typedef struct adf_time_loop {
  adf_stepper stepper;
  adf_checkpoints schedule;
  adf_checkpoint *spare;    /* states that are done with, and keep their memory for the next ones */
  int64_t steps;            /* 0 until the first run ends */
  uint64_t digest;          /* of the first run */
  uint64_t borrowed_digest; /* of the parameters that lie in the user's memory */
  ad_real cost;

  /* How many steps may be recorded together, and the memory that is kept free for that. */
  int64_t most_span;
  size_t span_room;

  ad_tape *outer;
  adf_workspace *outer_workspace;
  adf_data **outer_outputs;
  int64_t arrays_held; /* of the outer inputs */
  size_t state_bytes;  /* of the first state */
  size_t outer_bytes;  /* what the loop's results and adjoints take on the user's tape */
  size_t charged;      /* to the user's tape, for the private one */
  size_t needed;       /* the budget that a step which did not fit was measured to need, or 0 */
  bool needs_more;     /* it did not fit in the measurement's own budget either */
} adf_time_loop;

/* The budget under which a step that did not fit is measured. It is bounded, since the user's may
 * be what protects the machine. */
static inline size_t adf_trial_budget(size_t budget) {
  const size_t least = (size_t)256 << 20, factor = 4;
  return budget > SIZE_MAX / factor ? SIZE_MAX : budget * factor > least ? budget * factor : least;
}

/* In handover.c. */

/* Makes the private tape, and the first state, which is the schedule's only checkpoint. */
ad_status adf_time_loop_open(adf_time_loop *loop);

/* Puts the last state into the frame, as values of the user's tape. `entry` may be null. */
ad_status adf_time_loop_export(adf_time_loop *loop, const adf_entry *entry);

/* Fails if a borrowed parameter has changed since the loop began. The replays' digests would miss a
 * change that leaves every state as it was, and alters only a derivative. */
ad_status adf_time_loop_verify(adf_time_loop *loop);

/* Move the adjoints from the user's tape, for the last state, and back, for the first. */
ad_status adf_time_loop_take_seeds(adf_time_loop *loop, ad_sweep *sweep);
ad_status adf_time_loop_give_adjoints(adf_time_loop *loop, ad_sweep *sweep);

/* Limits the private tape to what a budget, and the user's memory_limit, leave for it. Returns
 * false if it holds more than that already. */
bool adf_time_loop_limit(adf_time_loop *loop, size_t budget);

/* Has the user's tape count so many bytes for the private one. */
ad_status adf_time_loop_charge(adf_time_loop *loop, size_t bytes);

/* Frees all that a loop holds, however far it came, and the loop. */
void adf_time_loop_close(adf_time_loop *loop);

/* In directions.c. Failures are noted on the private tape. */

/* Runs every step once. The last state is then the schedule's latest. */
ad_status adf_time_loop_run(adf_time_loop *loop);

/* Turns the adjoints of the sweep's outputs into the stepper's, for the first state. */
ad_status adf_time_loop_reverse(adf_time_loop *loop, ad_sweep *sweep);

#endif
