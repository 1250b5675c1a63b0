/* Which states of a time loop to keep. It knows nothing of what they hold.
 *
 * The first run, whose length is unknown, follows Wang, Moin and Iaccarino's dynamic checkpointing.
 * The reversal splits each gap by Griewank and Walther's binomial rule (revolve). */
#ifndef ADFOLD_DRIVERS_CHECKPOINT_SCHEDULE_H
#define ADFOLD_DRIVERS_CHECKPOINT_SCHEDULE_H

#include <stdint.h>

typedef struct adf_checkpoint {
  struct adf_checkpoint *previous;
  int64_t step; /* the one that starts from this state */
  int64_t level;
} adf_checkpoint;

/* A stack in the order of the steps, with step 0 at the bottom. It holds up to `slots` checkpoints,
 * and above them the state that is being worked on. */
typedef struct adf_checkpoints {
  adf_checkpoint *latest, *promoted;
  int64_t count, slots;
} adf_checkpoints;

void adf_checkpoints_push(adf_checkpoints *schedule, adf_checkpoint *checkpoint);
adf_checkpoint *adf_checkpoints_pop(adf_checkpoints *schedule);

/* Adds the first run's next state. Returns the checkpoint that makes way for it, if any. */
adf_checkpoint *adf_checkpoints_place(adf_checkpoints *schedule, adf_checkpoint *checkpoint);

/* Takes out every second checkpoint between the bottom and the top, and returns them as a list. */
adf_checkpoint *adf_checkpoints_thin(adf_checkpoints *schedule);

/* The step of the next checkpoint, on the way from the latest to the reversal of step `last`. */
int64_t adf_checkpoints_next(const adf_checkpoints *schedule, int64_t last);

#endif
