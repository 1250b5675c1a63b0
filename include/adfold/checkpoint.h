/* Checkpointed time loops. A loop of any length goes on the tape as one external function, which
 * keeps some of its states and replays the steps between them in each sweep. The state and the
 * parameters set the mode: with no taped one, the steps run once and nothing is kept. */
#ifndef ADFOLD_CHECKPOINT_H
#define ADFOLD_CHECKPOINT_H

#include <adfold/array.h>

/* One buffer of a loop's state or parameters: `count` elements behind one of the pointers. The
 * other two are null. Bytes have no derivative, and suit counters, flags and plain doubles. */
typedef struct ad_buffer {
  int64_t count;
  ad_real *scalars;
  ad_array *arrays;
  void *bytes;
} ad_buffer;

/* Buffers of each kind. A loop writes through the pointer only if the buffer is in its state. */
AD_API ad_buffer ad_buffer_scalars(int64_t count, const ad_real *scalars);
AD_API ad_buffer ad_buffer_arrays(int64_t count, const ad_array *arrays);
AD_API ad_buffer ad_buffer_bytes(int64_t count, const void *bytes);

/* What a step works on. The buffers are the loop's own copies, in the order that they were given.
 * Nothing that a step makes outlives it, except what it leaves in the state and the cost. */
typedef struct ad_step {
  ad_tape *tape;               /* the loop's own, for kernels and loops; it must not be reset */
  int64_t number;              /* from 0 */
  bool is_replay;              /* this step has run before, so skip output and the like */
  const ad_buffer *state;      /* the step replaces the elements with those of the next state */
  const ad_buffer *parameters; /* the step only reads these */
  ad_real cost;                /* the step may set its term of the loop's cost; it starts as 0 */
  bool done;                   /* the last step sets this */
} ad_step;

/* What has just been done with a step. */
typedef enum ad_phase { AD_PHASE_FIRST_RUN, AD_PHASE_REPLAY, AD_PHASE_REVERSE } ad_phase;

/* Where a loop stands, after a step has run, run again, or been reversed. */
typedef struct ad_progress {
  ad_phase phase;
  int64_t step;        /* its number */
  int64_t steps;       /* in the whole loop; 0 until the first run has found that out */
  int64_t checkpoints; /* how many states the budget holds; 0 if the loop is not taped */
  size_t bytes;        /* the host memory that the loop is using */
} ad_progress;

/* Set `size` to sizeof(ad_time_loop). A callback that returns an error ends the loop, or the sweep,
 * with that status. Callbacks run on the thread that started the loop, or the sweep. */
typedef struct ad_time_loop {
  size_t size;
  /* From the same state it must give the same bits, or the sweep fails with AD_ERROR_CHANGED. It
   * may read the index maps of the loop's tape. Any other array, and any taped value, must come
   * from its state or parameters, or the loop fails with AD_ERROR_TAPE. */
  ad_status (*step)(ad_step *step, void *data);
  /* Bytes for all that the loop holds: checkpoints, one recorded step and the adjoints. If that is
   * too few for the first state and one step, the loop fails with AD_ERROR_MEMORY. */
  size_t budget;
  int64_t state_count;
  const ad_buffer *state;
  int64_t parameter_count;
  const ad_buffer *parameters;
  ad_status (*progress)(const ad_progress *progress, void *data); /* may be null */
  void (*destroy)(void *data);                                    /* may be null */
} ad_time_loop;

/* Runs steps until one is done, and leaves the last state in the state's buffers. Their arrays are
 * new ones: the first state's are left as they were. `cost`, the sum of the steps' terms, and
 * `steps` may be null. On failure the cost and the state's scalars and arrays carry the error.
 *
 * The struct and its buffers need not outlast the call, but sweeps use `data`. `destroy` runs
 * exactly once: at the tape's reset or destruction if the loop was recorded, and else before the
 * call returns. */
AD_API ad_status ad_checkpoint_loop(ad_tape *tape, const ad_time_loop *loop, ad_real *cost,
                                    int64_t *steps, void *data);

#endif
