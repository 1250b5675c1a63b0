/* Moves a time loop's arrays, adjoints and memory between the user's tape and the private one. */
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/gradients.h"
#include "drivers/checkpoint/time_loop.h"
#include "drivers/private_tape.h"
#include "kernel/graph/indices.h"
#include "tape/base/mix.h"

static const char caller[] = "ad_checkpoint_loop";

/* Memory */

static size_t less(size_t bytes, size_t taken) { return bytes > taken ? bytes - taken : 0; }

bool adf_time_loop_limit(adf_time_loop *loop, size_t budget) {
  adf_pool *outer = &loop->outer->pool, *pool = &loop->stepper.tape->pool;
  size_t left = less(adf_pool_limit(outer), adf_pool_used(outer) - loop->charged);
  size_t limit = less(budget < left ? budget : left, loop->outer_bytes);
  adf_pool_set_limit(pool, limit);
  return adf_pool_limit(pool) == limit;
}

ad_status adf_time_loop_charge(adf_time_loop *loop, size_t bytes) {
  adf_pool *outer = &loop->outer->pool;
  if (!adf_pool_charge(outer, less(bytes, loop->charged))) return AD_ERROR_MEMORY;
  adf_pool_refund(outer, less(loop->charged, bytes));
  loop->charged = bytes;
  return AD_OK;
}

/* Into the loop */

static void *take_zeroed(adf_stepper *s, int64_t count, size_t size) {
  void *memory = adf_workspace_take(s->workspace, (size_t)count, size);
  return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

static ad_status take_memory(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  const adf_step_buffers *frame = &s->frame;
  s->tape = adf_private_tape(loop->outer, adf_trial_budget(s->loop.budget));
  if (!s->tape || !adf_step_buffers_fill(&s->frame, &s->tape->pool, &s->loop))
    return AD_ERROR_MEMORY;
  s->tape->is_for_steps = true;
  adf_visit visit = adf_enter(s->tape, caller);
  s->workspace = visit.workspace;
  if (!s->workspace) return visit.status;

  int64_t first = frame->state.scalars + 1, scalars = frame->all.scalars - first;
  int64_t bytes = frame->all.bytes - frame->state.bytes;
  s->inputs = take_zeroed(s, frame->all.arrays, sizeof(adf_data *));
  s->outer_inputs = take_zeroed(s, frame->all.arrays, sizeof(adf_data *));
  loop->outer_outputs = take_zeroed(s, frame->state.arrays, sizeof(adf_data *));
  s->adjoints = take_zeroed(s, frame->all.scalars, sizeof *s->adjoints);
  s->fixed_scalars = take_zeroed(s, scalars, sizeof *s->fixed_scalars);
  s->fixed_bytes = take_zeroed(s, bytes, 1);
  s->array_adjoints = take_zeroed(s, frame->all.arrays, sizeof(double *));
  if (s->array_adjoints) {
    memcpy(s->fixed_scalars, frame->scalars + first, (size_t)scalars * sizeof *s->fixed_scalars);
    memcpy(s->fixed_bytes, frame->bytes + frame->state.bytes, (size_t)bytes);
  }
  return adf_leave(&visit);
}

/* Holds the user's arrays, and finds the mode. The parameters' elements are read where they are. */
static void find_inputs(adf_time_loop *loop, const adf_visit *visit) {
  adf_stepper *s = &loop->stepper;
  adf_workspace *outer = visit->workspace;
  s->mode = adf_mode_of_all(s->frame.all.scalars, s->frame.scalars);
  loop->outer_bytes = sizeof *loop + (size_t)s->frame.all.scalars * sizeof(ad_real);
  for (int64_t k = 0; k < s->frame.all.arrays; k++) {
    adf_data *data = s->outer_inputs[k] = adf_data_of(visit, s->frame.arrays[k]);
    if (!data) return;
    if (k < s->frame.state.arrays)
      adf_data_hold(data);
    else
      adf_data_add_reader(data);
    loop->arrays_held++;
    s->mode = adf_mode_join(s->mode, data->mode);
    if (k >= s->frame.state.arrays && adf_is_reverse(data->mode))
      loop->outer_bytes += (size_t)data->size * sizeof(double);
  }
  if (adf_check(outer, adf_mode_status(s->mode)) && s->mode.id != 0 && !adf_is_forward(s->mode) &&
      (!adf_is_reverse(s->mode) || s->mode.tape != loop->outer))
    adf_refuse(outer, AD_ERROR_TAPE,
               "the state or the parameters belong to another tape, or to a loop's body");
}

/* In a team, a process that has only constants takes the others' mode. */
static ad_status share_mode(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  ad_tape *outer = loop->outer;
  adf_votes lacks = {{!adf_is_reverse(s->mode), !adf_is_forward(s->mode)}};
  ad_status status = adf_agree(outer, ADF_BEFORE_LOOP, AD_OK, &lacks);
  bool is_taped = !lacks.least[0], is_dual = !lacks.least[1];
  if (status == AD_OK && is_taped && is_dual)
    return adf_fail(outer, AD_ERROR_MODE, "%s: some ranks have duals, and others taped values",
                    caller);
  if (s->mode.id == 0 && is_taped) s->mode = (adf_mode){adf_variable_id(outer, 0), outer};
  if (s->mode.id == 0 && is_dual) s->mode.id = adf_direction_of(outer);
  loop->state_bytes = adf_state_bytes(s, s->outer_inputs);
  if (s->frame.state.arrays > 0) loop->outer_bytes += 2 * loop->state_bytes;
  return status;
}

static adf_data *view_of(adf_workspace *workspace, const adf_data *source) {
  adf_data *data = adf_data_create(workspace, adf_dense(source->shape), ADF_FLOAT64);
  if (!data) return NULL;
  data->shape = source->shape;
  data->values = source->values;
  data->tangents = source->tangents;
  if (adf_is_forward(source->mode)) data->mode = source->mode;
  return data;
}

static ad_status import(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  adf_state *first = adf_state_create(s);
  if (!first) return AD_ERROR_MEMORY;
  adf_checkpoints_push(&loop->schedule, &first->checkpoint);
  s->workspace->is_replayed = true;
  adf_visit visit = adf_enter_unchecked(s->workspace, caller);
  for (int64_t k = 0; k < s->frame.all.arrays; k++) {
    if (k < s->frame.state.arrays)
      first->arrays[k] = adf_copy_data(s->workspace, s->outer_inputs[k]);
    else
      s->inputs[k] = view_of(s->workspace, s->outer_inputs[k]);
  }
  return adf_leave(&visit);
}

static uint64_t digest_borrowed(const adf_stepper *s) {
  uint64_t digest = 0;
  for (int64_t k = s->frame.state.arrays; k < s->frame.all.arrays; k++)
    if (s->outer_inputs[k]->lent && adf_reaches_user(s->outer_inputs[k]))
      digest = adf_digest_word(digest, adf_checksum(s->outer_inputs[k]));
  return digest;
}

ad_status adf_time_loop_verify(adf_time_loop *loop) {
  adf_visit visit = adf_enter_unchecked(loop->outer_workspace, caller);
  bool is_same = digest_borrowed(&loop->stepper) == loop->borrowed_digest;
  ad_status status = adf_leave(&visit);
  if (status != AD_OK || is_same) return status;
  return adf_fail(loop->stepper.tape, AD_ERROR_CHANGED,
                  "a borrowed array among the parameters has changed since the loop ran; leave it "
                  "alone until the last sweep, or copy it with ad_array_input");
}

ad_status adf_time_loop_open(adf_time_loop *loop) {
  adf_visit visit = adf_enter(loop->outer, caller);
  loop->outer_workspace = visit.workspace;
  ad_status status = visit.workspace ? take_memory(loop) : visit.status;
  if (status == AD_OK) find_inputs(loop, &visit);
  if (status == AD_OK && visit.workspace) status = visit.workspace->status;
  if (status == AD_OK) status = share_mode(loop);
  if (status == AD_OK) adf_time_loop_limit(loop, adf_trial_budget(loop->stepper.loop.budget));
  if (status == AD_OK) status = import(loop);
  if (status == AD_OK && adf_is_reverse(loop->stepper.mode))
    loop->borrowed_digest = digest_borrowed(&loop->stepper);
  adf_leave(&visit);
  return status;
}

/* Out of the loop */

ad_status adf_time_loop_export(adf_time_loop *loop, const adf_entry *entry) {
  adf_stepper *s = &loop->stepper;
  const adf_state *last = (const adf_state *)loop->schedule.latest;
  s->frame.scalars[s->frame.state.scalars] = loop->cost;
  for (int64_t k = 0; entry && k <= s->frame.state.scalars; k++)
    s->frame.scalars[k] = adf_entry_output(entry, k, s->frame.scalars[k].value);

  adf_visit visit = adf_enter(loop->outer, caller);
  adf_workspace *outer = visit.workspace;
  for (int64_t k = 0; outer && entry && k < s->frame.all.arrays; k++)
    adf_gradients_list(s->outer_inputs[k]);
  for (int64_t k = 0; outer && k < s->frame.state.arrays; k++) {
    adf_data *data = adf_copy_data(outer, last->arrays[k]);
    if (data && entry) {
      data->mode = adf_taped_mode(outer);
      adf_gradients_list(data);
      adf_data_hold(loop->outer_outputs[k] = data);
    }
    s->frame.arrays[k].id = adf_expose(outer, adf_array_node(outer, data, 0, NULL));
  }
  return adf_leave(&visit);
}

/* The outputs keep their adjoints, since a reversal that runs out of memory starts again. */
ad_status adf_time_loop_take_seeds(adf_time_loop *loop, ad_sweep *sweep) {
  adf_stepper *s = &loop->stepper;
  adf_clear_adjoints(s);
  memcpy(s->adjoints, adf_output_adjoints(sweep),
         (size_t)(s->frame.state.scalars + 1) * sizeof *s->adjoints);
  adf_visit visit = adf_enter_unchecked(s->workspace, caller);
  for (int64_t k = 0; k < s->frame.state.arrays; k++) {
    const adf_data *output = loop->outer_outputs[k];
    if (!output || !output->adjoint) continue;
    adf_data like = {.workspace = s->workspace, .type = ADF_FLOAT64, .size = output->size};
    s->array_adjoints[k] = adf_buffer_create(&like);
    if (s->array_adjoints[k]) adf_buffer_copy(&like, s->array_adjoints[k], NULL, output->adjoint);
  }
  return adf_leave(&visit);
}

ad_status adf_time_loop_give_adjoints(adf_time_loop *loop, ad_sweep *sweep) {
  const adf_stepper *s = &loop->stepper;
  ad_sweep_add_input_adjoints(sweep, s->adjoints);
  adf_visit visit = adf_enter_unchecked(loop->outer_workspace, "ad_backward");
  for (int64_t k = 0; k < s->frame.state.arrays; k++)
    if (loop->outer_outputs[k]) adf_adjoint_pass_on(loop->outer_outputs[k], NULL);
  for (int64_t k = 0; k < s->frame.all.arrays; k++) {
    adf_data *input = s->outer_inputs[k];
    if (s->array_adjoints[k] && adf_is_reverse(input->mode) && adf_adjoint_of(input))
      adf_buffer_add(input, input->adjoint, s->array_adjoints[k]);
  }
  return adf_leave(&visit);
}

static void drop_arrays(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  adf_visit visit = adf_enter_unchecked(loop->outer_workspace, caller);
  for (int64_t k = 0; k < loop->arrays_held; k++) {
    if (k < s->frame.state.arrays) {
      adf_data_drop(s->outer_inputs[k]);
      adf_data_drop(loop->outer_outputs[k]);
      continue;
    }
    if (s->inputs[k]) s->inputs[k]->values = s->inputs[k]->tangents = NULL;
    adf_data_drop_reader(s->inputs[k]);
    adf_data_drop_reader(s->outer_inputs[k]);
  }
  adf_leave(&visit);
}

void adf_time_loop_close(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  if (s->tape) {
    adf_states_free(s, loop->schedule.latest);
    adf_states_free(s, loop->spare);
    if (s->array_adjoints) adf_clear_adjoints(s);
    drop_arrays(loop);
    void *owned[] = {s->inputs,        s->outer_inputs, loop->outer_outputs, s->adjoints,
                     s->fixed_scalars, s->fixed_bytes,  s->array_adjoints};
    for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(&s->tape->pool, owned[k]);
    adf_step_buffers_free(&s->frame, &s->tape->pool);
    ad_tape_destroy(s->tape);
  }
  adf_time_loop_charge(loop, 0);
  if (s->loop.destroy) s->loop.destroy(s->data);
  adf_give(&loop->outer->pool, loop);
}
