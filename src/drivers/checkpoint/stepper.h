/* Runs single steps of a time loop on a private tape, which is cleared before each.
 *
 * A version of an array outlives a reset while it has a reader, and never changes. So a state is a
 * list of versions, and keeping one copies no array. Failures are noted on the private tape. */
#ifndef ADFOLD_DRIVERS_CHECKPOINT_STEPPER_H
#define ADFOLD_DRIVERS_CHECKPOINT_STEPPER_H

#include "arrays/data.h"
#include "drivers/checkpoint/frame.h"
#include "drivers/checkpoint/schedule.h"
#include "tape/entry.h"

typedef struct adf_state {
  adf_checkpoint checkpoint;
  uint64_t digest; /* of all the steps that led here */
  adf_data **arrays;
  double *values; /* the bytes follow. Both are kept only in reverse mode. */
} adf_state;

typedef struct adf_stepper {
  ad_time_loop loop; /* its buffers last only for the first run */
  void *data;
  adf_mode mode; /* on the user's tape */
  ad_tape *tape;
  adf_workspace *workspace;
  adf_step_buffers frame;

  /* The parameters as they were given. */
  ad_real *fixed_scalars;
  char *fixed_bytes;

  /* In the frame's order. An array's adjoint is null while it is all zero. */
  adf_data **inputs;
  adf_data **outer_inputs; /* the same arrays on the user's tape, before the first step */
  double *adjoints;
  double **array_adjoints;

  size_t room;       /* for checkpoints beyond the first */
  int64_t fitting;   /* how many checkpoints of the newest state's size fit, in every process */
  int64_t number;    /* of the step in hand */
  int64_t steps_run; /* at least once */
  bool done;         /* as the last step to run said */
  bool is_on_trial;  /* a step runs only to be measured, and so counts as a replay */

  /* Work on the parameters is spread over many steps, since each may use only one of them. */
  bool holds_constants;     /* the frame's parameters are loaded, for a step that is not recorded */
  int64_t unchecked_steps;  /* since the parameters were last compared with those that were given */
  int64_t steps_on_handles; /* how many have used the handles of the parameters' arrays; or 0 */
  uint64_t first_serial;    /* of the last step's own nodes */
  const char *label;        /* under which it began */
  adf_entry *entry;         /* of the recorded steps' inputs; null if the step is not recorded */
  size_t bytes_of_inputs;   /* in use when the first of the recorded steps began */
  bool has_copied_state;    /* a step left an array in the state that is not the library's own */
} adf_stepper;

/* The parameters' size, in scalars or the like in bytes. */
static inline int64_t adf_parameter_size(const adf_stepper *s) {
  return s->frame.all.scalars - s->frame.state.scalars +
         (s->frame.all.bytes - s->frame.state.bytes) / (int64_t)sizeof(ad_real);
}

static inline int64_t adf_parameter_arrays(const adf_stepper *s) {
  return s->frame.all.arrays - s->frame.state.arrays;
}

/* How a step runs. One that consumes its state frees it, and may then store in place. One that
 * continues is recorded after the last, on the same tape, and consumes the state that it gave. */
typedef enum adf_manner { ADF_KEEPING, ADF_CONSUMING, ADF_RECORDING, ADF_CONTINUING } adf_manner;

/* A state with the frame's scalars and bytes, and null arrays. Null if memory ran out. */
adf_state *adf_state_create(const adf_stepper *stepper);

/* Frees a state, and those that are linked before it. Null is ignored. */
void adf_states_free(const adf_stepper *stepper, adf_checkpoint *list);

/* The most that a state takes, on the host and the device. */
size_t adf_state_bytes(const adf_stepper *stepper, adf_data *const *arrays);

/* A dense copy of an array of any tape, with its tangents, in a workspace that has been entered. */
adf_data *adf_copy_data(adf_workspace *workspace, const adf_data *source);

/* Runs the step that starts from a state, and gives the next state, or null on failure. */
ad_status adf_step(adf_stepper *stepper, adf_state *from, adf_manner manner, adf_state **next);

/* Turns the adjoints of the next state into those of the first recorded step's, and adds to the
 * parameters'. */
ad_status adf_step_back(adf_stepper *stepper);

/* Sets all the adjoints to zero. */
void adf_clear_adjoints(adf_stepper *stepper);

#endif
