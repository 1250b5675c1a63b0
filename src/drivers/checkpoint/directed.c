/* A loop over directed values is an ordinary one with twice the buffers: the bases, and then the
 * slopes. Its step joins them, runs the user's, and takes the results apart. The user's cost needs
 * two sums, so one more buffer of the state holds the base's. */
#include "drivers/checkpoint/directed.h"

#include <adfold/operations.h>
#include <math.h>
#include <string.h>

#include "arrays/arrays.h"
#include "drivers/parts.h"
#include "tape/team.h"

typedef struct {
  ad_time_loop users; /* without its buffers */
  void *data;
  ad_tape *tape;
  bool is_drivers;
} doubled;

/* In a team, a rank with no directed values of its own may receive some. */
bool adf_is_directed_loop(ad_tape *tape, const ad_time_loop *loop) {
  return adf_has_directed(tape) &&
         (adf_team_size(tape) > 1 ||
          adf_directed_tape_of_buffers(tape, loop->state_count, loop->state) ||
          adf_directed_tape_of_buffers(tape, loop->parameter_count, loop->parameters));
}

static void copy_elements(ad_buffer to, ad_buffer from) {
  if (from.scalars) memcpy(to.scalars, from.scalars, (size_t)from.count * sizeof(ad_real));
  if (from.arrays) memcpy(to.arrays, from.arrays, (size_t)from.count * sizeof(ad_array));
}

static void store_part(ad_tape *tape, ad_buffer to, ad_buffer from, adf_part_kind kind,
                       ad_status *status) {
  const ad_buffer part = adf_part_of_buffer(tape, from, kind, status);
  copy_elements(to, part);
  adf_free_buffer(tape, part);
}

static bool is_same_scalar(ad_real a, ad_real b) {
  return a.id == b.id && ad_detail_bits(a.value) == ad_detail_bits(b.value) &&
         ad_detail_bits(a.scale) == ad_detail_bits(b.scale);
}

static ad_status check_array(ad_tape *tape, ad_array lent, ad_array kept) {
  const adf_visit visit = adf_enter(tape, "ad_checkpoint_loop");
  const adf_data *now = adf_directed_data_of(&visit, lent);
  if (now && now != adf_directed_data_of(&visit, kept))
    adf_check(visit.workspace, adf_refuse_parameter_write(tape, "array"));
  return adf_leave(&visit);
}

/* A step gets a directed parameter as a copy, in which the ordinary loop would not see a write. So
 * a second copy is kept, to compare with afterwards. */
static ad_buffer second_copy(ad_tape *tape, ad_buffer lent, ad_status *status) {
  const ad_buffer kept = adf_buffer_like(tape, lent, status);
  if (kept.scalars) copy_elements(kept, lent);
  for (int64_t k = 0; kept.arrays && k < kept.count; k++)
    kept.arrays[k] = ad_array_copy(lent.arrays[k]);
  return kept;
}

static ad_status check_unchanged(ad_tape *tape, ad_buffer lent, ad_buffer kept) {
  ad_status status = AD_OK;
  for (int64_t k = 0; k < kept.count && status == AD_OK; k++)
    if (kept.arrays)
      status = check_array(tape, lent.arrays[k], kept.arrays[k]);
    else if (!is_same_scalar(lent.scalars[k], kept.scalars[k]))
      status = adf_refuse_parameter_write(tape, "scalar");
  return status;
}

/* Parameters without slopes are passed on as they are. */
static ad_status doubled_step(ad_step *step, void *data) {
  const doubled *d = data;
  ad_tape *tape = step->tape;
  const int64_t states = d->users.state_count, parameters = d->users.parameter_count;
  const ad_buffer *parameter_slopes = step->parameters + parameters;
  ad_buffer *own = adf_take(&tape->pool, (size_t)(states + 2 * parameters), sizeof *own);
  if (!own) return AD_ERROR_MEMORY;
  ad_buffer *kept = own + states + parameters;
  adf_direct_tape(tape);
  tape->directed.is_drivers = d->is_drivers;
  ad_status status = AD_OK;
  for (int64_t k = 0; k < states; k++)
    own[k] = adf_buffer_of_parts(tape, step->state[k], step->state[states + k], &status);
  for (int64_t k = 0; k < parameters; k++) {
    own[states + k] = step->parameters[k];
    if (parameter_slopes[k].count == 0) continue;
    own[states + k] = adf_buffer_of_parts(tape, step->parameters[k], parameter_slopes[k], &status);
    kept[k] = second_copy(tape, own[states + k], &status);
  }

  ad_step users = *step;
  users.state = own;
  users.parameters = own + states;
  if (status == AD_OK) status = d->users.step(&users, d->data);
  for (int64_t k = 0; k < states; k++) {
    if (status == AD_OK) store_part(tape, step->state[k], own[k], ADF_BASES, &status);
    if (status == AD_OK) store_part(tape, step->state[states + k], own[k], ADF_THE_SLOPES, &status);
    adf_free_buffer(tape, own[k]);
  }
  for (int64_t k = 0; k < parameters; k++) {
    if (parameter_slopes[k].count == 0) continue;
    if (status == AD_OK) status = check_unchanged(tape, own[states + k], kept[k]);
    adf_free_buffer(tape, own[states + k]);
    adf_release_buffer(tape, kept[k]);
  }
  adf_give(&tape->pool, own);

  const adf_pair cost = adf_split(tape, users.cost);
  ad_real *sum = step->state[2 * states].scalars;
  *sum = ad_add(*sum, cost.base);
  step->cost = cost.slope;
  step->done = users.done;
  return status;
}

static ad_status doubled_progress(const ad_progress *progress, void *data) {
  const doubled *d = data;
  return d->users.progress(progress, d->data);
}

static void doubled_destroy(void *data) {
  doubled *d = data;
  if (d->users.destroy) d->users.destroy(d->data);
  adf_give(&d->tape->pool, d);
}

static void split_buffers(ad_tape *tape, const ad_time_loop *loop, ad_buffer *state,
                          ad_buffer *parameters, ad_status *status) {
  for (int64_t k = 0; k < loop->state_count; k++) {
    state[k] = adf_part_of_buffer(tape, loop->state[k], ADF_BASES, status);
    state[loop->state_count + k] = adf_part_of_buffer(tape, loop->state[k], ADF_THE_SLOPES, status);
  }
  for (int64_t k = 0; k < loop->parameter_count; k++) {
    const ad_buffer given = loop->parameters[k];
    const bool has_slopes = adf_directed_tape_of_buffers(tape, 1, &given);
    parameters[k] = has_slopes ? adf_part_of_buffer(tape, given, ADF_BASES, status) : given;
    parameters[loop->parameter_count + k] =
        has_slopes ? adf_part_of_buffer(tape, given, ADF_THE_SLOPES, status) : (ad_buffer){0};
  }
}

static void join_buffers(ad_tape *tape, const ad_time_loop *loop, const ad_buffer *state,
                         const ad_buffer *parameters, ad_status *status) {
  for (int64_t k = 0; k < loop->state_count; k++) {
    const ad_buffer bases = state[k], slopes = state[loop->state_count + k];
    const ad_buffer whole =
        *status == AD_OK ? adf_buffer_of_parts(tape, bases, slopes, status) : (ad_buffer){0};
    copy_elements(loop->state[k], whole);
    adf_free_buffer(tape, whole);
    adf_release_buffer(tape, bases);
    adf_release_buffer(tape, slopes);
  }
  for (int64_t k = 0; k < loop->parameter_count; k++) {
    const ad_buffer given = loop->parameters[k];
    if (parameters[k].scalars != given.scalars || parameters[k].arrays != given.arrays)
      adf_release_buffer(tape, parameters[k]);
    adf_release_buffer(tape, parameters[loop->parameter_count + k]);
  }
}

static ad_status run_doubled(ad_tape *tape, const ad_time_loop *loop, ad_real *cost, int64_t *steps,
                             void *data, __typeof__(ad_checkpoint_loop) *run_ordinary) {
  const int64_t states = 2 * loop->state_count + 1, parameters = 2 * loop->parameter_count;
  ad_buffer *buffers = adf_take(&tape->pool, (size_t)(states + parameters), sizeof *buffers);
  doubled *d = buffers ? adf_take(&tape->pool, 1, sizeof *d) : NULL;
  ad_status status = d ? AD_OK : adf_note(tape, AD_ERROR_MEMORY);
  if (d) split_buffers(tape, loop, buffers, buffers + states, &status);
  adf_pair sum = {.has_slope = true};
  if (d && status == AD_OK) {
    *d = (doubled){*loop, data, tape, tape->directed.is_drivers};
    buffers[states - 1] = ad_buffer_scalars(1, &sum.base);
    const ad_time_loop ordinary = {.size = sizeof ordinary,
                                   .step = doubled_step,
                                   .budget = loop->budget,
                                   .state_count = states,
                                   .state = buffers,
                                   .parameter_count = parameters,
                                   .parameters = buffers + states,
                                   .progress = loop->progress ? doubled_progress : NULL,
                                   .destroy = doubled_destroy};
    status = run_ordinary(tape, &ordinary, &sum.slope, steps, d);
  } else {
    status = adf_agree(tape, ADF_AFTER_LOOP, status, NULL);
    adf_give(&tape->pool, d);
    if (loop->destroy) loop->destroy(data);
  }
  if (d) join_buffers(tape, loop, buffers, buffers + states, &status);
  adf_give(&tape->pool, buffers);
  *cost = adf_join(tape, &sum);
  return status != AD_OK ? status : adf_error_status(cost->id);
}

/* A pattern needs no sweep, and so no checkpoints: the steps run on the user's own tape. */
static ad_status run_for_pattern(ad_tape *tape, const ad_time_loop *loop, adf_step_buffers *frame,
                                 ad_real *cost, int64_t *steps, void *data) {
  ad_status status = adf_step_buffers_fill(frame, &tape->pool, loop) ? AD_OK : AD_ERROR_MEMORY;
  for (int64_t k = 0; k < frame->state.arrays && status == AD_OK; k++)
    frame->arrays[k] = ad_array_copy(frame->arrays[k]);
  for (bool done = false; !done && status == AD_OK; ++*steps) {
    ad_step step = {.tape = tape,
                    .number = *steps,
                    .state = frame->buffers,
                    .parameters = frame->buffers + loop->state_count};
    status = loop->step(&step, data);
    if (status == AD_OK) status = adf_check_open(tape, "ad_checkpoint_loop");
    *cost = ad_add(*cost, step.cost);
    done = step.done;
  }
  if (status == AD_OK) adf_step_buffers_deliver(frame, loop);
  adf_step_buffers_free(frame, &tape->pool);
  if (loop->destroy) loop->destroy(data);
  return adf_note(tape, status);
}

ad_status adf_run_directed_loop(ad_tape *tape, const ad_time_loop *loop, adf_step_buffers *frame,
                                ad_real *cost, int64_t *steps, void *data,
                                __typeof__(ad_checkpoint_loop) *run_ordinary) {
  ad_real sum = ad_constant(0.0);
  int64_t count = 0;
  const ad_status status = adf_finds_pattern(tape)
                               ? run_for_pattern(tape, loop, frame, &sum, &count, data)
                               : run_doubled(tape, loop, &sum, &count, data, run_ordinary);
  if (status != AD_OK) adf_spoil_state(loop, status);
  if (cost) *cost = status == AD_OK ? sum : adf_error_value(NAN, status);
  if (steps) *steps = count;
  return status;
}
