/* See stepper.h. */
#include "drivers/checkpoint/stepper.h"

#include <adfold/operations.h>
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/digest.h"
#include "arrays/gradients.h"
#include "arrays/lasting.h"
#include "drivers/private_tape.h"
#include "kernel/graph/indices.h"
#include "runtime/origins/origins.h"
#include "tape/entry.h"
#include "tape/origins/origins.h"
#include "tape/team.h"

static const char caller[] = "the state";

/* States */

static size_t scalar_and_byte_size(const adf_stepper *s) {
  if (!adf_is_reverse(s->mode)) return 0;
  return (size_t)s->frame.state.scalars * sizeof(double) + (size_t)s->frame.state.bytes;
}

static size_t own_bytes(const adf_stepper *s) {
  return sizeof(adf_state) + (size_t)s->frame.state.arrays * sizeof(adf_data *) +
         scalar_and_byte_size(s);
}

/* Which NaN an operation gives may depend on the path that the compiler made for a mode. */
static double number_of(ad_real x) { return isnan(x.value) ? (double)NAN : x.value; }

adf_state *adf_state_create(const adf_stepper *s) {
  adf_counts counts = s->frame.state;
  adf_state *state = adf_take(&s->tape->pool, own_bytes(s), 1);
  if (!state) return NULL;
  *state = (adf_state){.arrays = (adf_data **)(state + 1)};
  state->values = (double *)(state->arrays + counts.arrays);
  for (int64_t k = 0; k < counts.arrays; k++) state->arrays[k] = NULL;
  if (!adf_is_reverse(s->mode)) return state;
  for (int64_t k = 0; k < counts.scalars; k++) state->values[k] = number_of(s->frame.scalars[k]);
  memcpy(state->values + counts.scalars, s->frame.bytes, (size_t)counts.bytes);
  return state;
}

void adf_states_free(const adf_stepper *s, adf_checkpoint *list) {
  while (list) {
    adf_state *state = (adf_state *)list;
    list = list->previous;
    for (int64_t k = 0; k < s->frame.state.arrays; k++) adf_data_drop_reader(state->arrays[k]);
    adf_give(&s->tape->pool, state);
  }
}

/* The pool adds a header, and rounds up by a sixteenth at most, to at least four cache lines. */
static size_t in_pool(size_t bytes) {
  bytes += ADF_CACHE_LINE;
  return bytes < 4 * ADF_CACHE_LINE ? 4 * ADF_CACHE_LINE : bytes + bytes / 16;
}

size_t adf_state_bytes(const adf_stepper *s, adf_data *const *arrays) {
  size_t bytes = in_pool(own_bytes(s));
  for (int64_t k = 0; k < s->frame.state.arrays; k++)
    bytes += in_pool(sizeof(adf_data)) + in_pool((size_t)arrays[k]->size * sizeof(double));
  return bytes;
}

adf_data *adf_copy_data(adf_workspace *workspace, const adf_data *source) {
  adf_data *data = adf_data_create(workspace, adf_dense(source->shape), ADF_FLOAT64);
  if (!data) return NULL;
  data->values = adf_buffer_clone(data, &source->shape, source->values);
  if (adf_is_forward(source->mode)) data->mode = source->mode;
  if (source->tangents) data->tangents = adf_buffer_clone(data, NULL, source->tangents);
  return data;
}

/* Into a step */

static void trace_inputs(const adf_stepper *s, const adf_entry *entry) {
  for (int64_t k = 0; k < entry->output_count; k++)
    adf_trace_gradient(s->tape, adf_trace_adjoint(s->tape, entry->first_output + (uint64_t)k));
  for (int64_t k = 0; k < s->frame.all.arrays; k++) adf_trace_array_gradient(s->inputs[k]);
}

/* The reverse of the entry that makes a recorded step's inputs. */
static ad_status take_adjoints(ad_sweep *sweep, void *data) {
  adf_stepper *s = data;
  const double *adjoints = adf_output_adjoints(sweep);
  if (s->tape->trace) trace_inputs(s, adf_entry_of(sweep));
  memcpy(s->adjoints, adjoints, (size_t)s->frame.state.scalars * sizeof *adjoints);
  for (int64_t k = s->frame.state.scalars + 1; k < s->frame.all.scalars; k++)
    s->adjoints[k] += adjoints[k];
  for (int64_t k = 0; k < s->frame.all.arrays; k++) {
    s->array_adjoints[k] = s->inputs[k]->adjoint;
    s->inputs[k]->adjoint = NULL;
  }
  return AD_OK;
}

static ad_status record_inputs(adf_stepper *s, adf_entry **entry) {
  ad_external function = {.name = "a time step", .reverse = take_adjoints};
  ad_status status = adf_entry_create(s->tape, &function, s, 0, entry);
  return status != AD_OK ? status : adf_entry_commit(*entry, s->frame.all.scalars);
}

/* Here and below, `entry` is null unless the step is recorded. */
static ad_real parameter_at(const adf_stepper *s, const adf_entry *entry, int64_t k) {
  ad_real given = s->fixed_scalars[k - s->frame.state.scalars - 1];
  if (!adf_is_reverse(s->mode) || given.id == 0) return given;
  return entry ? adf_entry_output(entry, k, given.value) : ad_constant(given.value);
}

static void load_scalars(adf_stepper *s, const adf_state *from, const adf_entry *entry) {
  const adf_step_buffers *frame = &s->frame;
  for (int64_t k = 0; k < frame->state.scalars; k++)
    frame->scalars[k] =
        entry ? adf_entry_output(entry, k, from->values[k]) : ad_constant(from->values[k]);
  if (entry || !s->holds_constants)
    for (int64_t k = frame->state.scalars + 1; k < frame->all.scalars; k++)
      frame->scalars[k] = parameter_at(s, entry, k);
  s->holds_constants = !entry;
  memcpy(frame->bytes, from->values + frame->state.scalars, (size_t)frame->state.bytes);
}

/* Gives handles to the arrays from `first` to `end`. */
static void expose_arrays(const adf_stepper *s, int64_t first, int64_t end, bool is_recorded) {
  for (int64_t k = first; k < end; k++) {
    adf_data *data = s->inputs[k];
    if (is_recorded && (k < s->frame.state.arrays || s->outer_inputs[k]->mode.id != 0))
      data->mode = adf_taped_mode(s->workspace);
    adf_gradients_list(data);
    adf_data_add_reader(data);
    s->frame.arrays[k].id = adf_expose(s->workspace, adf_array_node(s->workspace, data, 0, NULL));
  }
}

/* The parameters' handles come first, so that they can outlast the step's own nodes. */
static ad_status load_arrays(adf_stepper *s, const adf_state *from, const adf_entry *entry) {
  const adf_step_buffers *frame = &s->frame;
  int64_t end = s->steps_on_handles > 0 ? frame->state.arrays : frame->all.arrays;
  for (int64_t k = 0; k < end; k++) {
    if (k < frame->state.arrays) s->inputs[k] = from->arrays[k];
    if (s->steps_on_handles == 0) s->inputs[k]->is_listed = false; /* in an earlier recording */
    if (adf_is_reverse(s->mode)) s->inputs[k]->mode = (adf_mode){0};
  }
  adf_visit visit = adf_enter(s->tape, caller);
  if (!visit.workspace) return visit.status;
  if (s->steps_on_handles++ > 0) adf_graph_release_since(s->workspace, s->first_serial);
  expose_arrays(s, frame->state.arrays, end, entry != NULL);
  s->first_serial = s->workspace->serials_used;
  s->label = s->tape->labels.text;
  expose_arrays(s, 0, frame->state.arrays, entry != NULL);
  adf_graph_collect(&visit);
  return adf_leave(&visit);
}

/* Each array of the state gets a handle of its own again, as it would from a checkpoint. */
static ad_status renew_handles(const adf_stepper *s) {
  for (int64_t k = 0; k < s->frame.state.arrays; k++) {
    ad_array last = s->frame.arrays[k];
    adf_visit visit = adf_enter(s->tape, caller);
    adf_data *data = adf_data_of(&visit, last);
    if (data) adf_data_add_reader(data);
    s->frame.arrays[k] = adf_leave_with_array(&visit, data);
    if (adf_is_error(s->frame.arrays[k].id)) return adf_error_status(s->frame.arrays[k].id);
  }
  return AD_OK;
}

/* Out of a step */

/* A result may depend on the step's inputs, and on nothing else that has a derivative. */
static ad_status check_result(const adf_stepper *s, const adf_entry *entry, uint64_t id) {
  adf_mode inputs = adf_is_reverse(s->mode) ? (adf_mode){0} : s->mode;
  if (adf_mode_covers(entry ? adf_taped_mode(s->workspace) : inputs, id)) return AD_OK;
  adf_mode mode = adf_mode_of(id);
  if (adf_is_error(mode.id)) return adf_mode_status(mode);
  return adf_is_forward(mode) ? AD_ERROR_MODE : AD_ERROR_TAPE;
}

static uint64_t bits_of(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static ad_status check_scalars(adf_stepper *s, const adf_entry *entry) {
  enum { CHECKED_IN_A_STEP = 64 };
  const adf_step_buffers *frame = &s->frame;
  for (int64_t k = 0; k <= frame->state.scalars; k++) {
    ad_status status = frame->scalars[k].id ? check_result(s, entry, frame->scalars[k].id) : AD_OK;
    if (status != AD_OK) return status;
  }
  if (++s->unchecked_steps * CHECKED_IN_A_STEP < adf_parameter_size(s) && !s->done && s->number > 0)
    return AD_OK;
  s->unchecked_steps = 0;
  for (int64_t k = frame->state.scalars + 1; k < frame->all.scalars; k++) {
    ad_real given = parameter_at(s, entry, k), now = frame->scalars[k];
    if (now.id != given.id || bits_of(now.value) != bits_of(given.value))
      return adf_refuse_parameter_write(s->tape, "scalar");
  }
  size_t count = (size_t)(frame->all.bytes - frame->state.bytes);
  bool same = memcmp(frame->bytes + frame->state.bytes, s->fixed_bytes, count) == 0;
  return same ? AD_OK : adf_refuse_parameter_write(s->tape, "bytes");
}

static void digest_array(const adf_stepper *s, const adf_data *data, uint64_t *digest) {
  size_t bytes = (size_t)data->size * sizeof(double);
  *digest = adf_digest(s->tape, *digest, sizeof data->shape.extents, data->shape.extents);
  if (s->workspace->engine.executor->on_host)
    *digest = adf_digest(s->tape, *digest, bytes, data->values);
  else
    *digest = adf_digest_word(*digest, adf_buffer_digest(data, &data->shape, data->values));
}

static ad_status check_parameter_arrays(const adf_stepper *s) {
  adf_visit visit = adf_enter(s->tape, caller);
  for (int64_t k = s->frame.state.arrays; k < s->frame.all.arrays; k++) {
    const adf_data *data = adf_data_of(&visit, s->frame.arrays[k]);
    if (!data || (data != s->inputs[k] &&
                  !adf_check(s->workspace, adf_refuse_parameter_write(s->tape, "array"))))
      break;
  }
  return adf_leave(&visit);
}

/* Making or checking a handle for each of many parameters, in each step, would take quadratic time.
 * So one set of handles serves a run of steps, as long as they leave nothing but nodes on the tape.
 */
static bool can_keep_handles(const adf_stepper *s) {
  enum { HANDLES_FOR_A_STEP = 16 };
  const ad_tape *tape = s->tape;
  return s->steps_on_handles > 0 &&
         s->steps_on_handles * HANDLES_FOR_A_STEP < adf_parameter_arrays(s) && !s->entry &&
         tape->id_count == 0 && !tape->trace && tape->labels.text == s->label &&
         !*ad_tape_message(s->tape);
}

static ad_status save_arrays(adf_stepper *s, const adf_entry *entry, adf_state *next) {
  adf_visit visit = adf_enter(s->tape, caller);
  for (int64_t k = 0; k < s->frame.state.arrays; k++) {
    adf_data *data = adf_data_of(&visit, s->frame.arrays[k]);
    if (!data || !adf_check(s->workspace, check_result(s, entry, data->mode.id))) break;
    if (data->lent || data->gradient || !adf_is_dense(&data->shape)) {
      next->arrays[k] = adf_copy_data(s->workspace, data);
      s->has_copied_state = true;
    } else {
      adf_data_add_reader(next->arrays[k] = data);
    }
    if (s->workspace->status != AD_OK) break;
    if (adf_is_reverse(s->mode)) digest_array(s, next->arrays[k], &next->digest);
  }
  ad_status status = adf_leave(&visit);
  /* The handles are checked when they end. Steps that are recorded together are replays, and were
   * checked in their first run. */
  bool is_due = s->done || (!can_keep_handles(s) && s->steps_on_handles > 0);
  return status == AD_OK && is_due ? check_parameter_arrays(s) : status;
}

static ad_status save(adf_stepper *s, const adf_entry *entry, uint64_t digest, adf_state **next) {
  ad_status status = check_scalars(s, entry);
  if (status != AD_OK) return status;
  adf_state *state = adf_state_create(s);
  if (!state) return AD_ERROR_MEMORY;
  state->checkpoint.step = s->number + 1;
  digest = adf_digest_word(digest, bits_of(number_of(s->frame.scalars[s->frame.state.scalars])));
  state->digest =
      adf_digest(s->tape, adf_digest_word(digest, s->done), scalar_and_byte_size(s), state->values);
  if (s->frame.all.arrays > 0) status = save_arrays(s, entry, state);
  if (status == AD_OK)
    *next = state;
  else
    adf_states_free(s, &state->checkpoint);
  return status;
}

/* No kernel may wait beyond its step, since the next changes the modes of the arrays. */
static ad_status finish_kernels(const adf_stepper *s) {
  if (!s->workspace || !s->workspace->waiting) return AD_OK;
  adf_visit visit = adf_enter_unchecked(s->workspace, caller);
  adf_run_waiting(s->workspace);
  return adf_leave(&visit);
}

static ad_status call(adf_stepper *s) {
  ad_step step = {.tape = s->tape,
                  .number = s->number,
                  .is_replay = s->number < s->steps_run || s->is_on_trial,
                  .state = s->frame.buffers,
                  .parameters = s->frame.buffers + s->loop.state_count};
  const adf_profile_part timed = adf_profile_begin(s->tape, "a step");
  ad_status status = s->loop.step(&step, s->data);
  if (status == AD_OK) status = finish_kernels(s);
  adf_profile_end(&timed);
  s->frame.scalars[s->frame.state.scalars] = step.cost;
  s->done = step.done;

  /* The checkpoints may have crowded it out, so this counts even if no result carries it. */
  if (s->tape->failures.first_cause[AD_ERROR_MEMORY][0]) return AD_ERROR_MEMORY;
  return status != AD_OK ? adf_note(s->tape, status) : adf_check_open(s->tape, caller);
}

/* The processes of a team fail together, end together, and keep the same checkpoints. */
static ad_status agree(adf_stepper *s, ad_status status, adf_state **next) {
  adf_votes votes = {{INT64_MAX, s->done, !s->done}};
  if (status == AD_OK && s->frame.all.arrays > 0) /* only arrays can grow */
    votes.least[0] = 1 + (int64_t)(s->room / adf_state_bytes(s, (*next)->arrays));
  status = adf_agree(s->tape, ADF_AFTER_STEP, status, &votes);
  s->fitting = votes.least[0];
  if (status == AD_OK && !votes.least[1] && !votes.least[2])
    status = adf_fail(s->tape, AD_ERROR_MPI,
                      "some ranks are done and others are not; decide from values that all share");
  if (status == AD_OK || !*next) return status;
  adf_states_free(s, &(*next)->checkpoint);
  *next = NULL;
  return status;
}

static ad_status start_afresh(adf_stepper *s, const adf_state *from, bool is_recorded) {
  if (is_recorded || !can_keep_handles(s)) s->steps_on_handles = 0;
  if (s->steps_on_handles == 0 && (adf_is_in_use(s->tape) || *ad_tape_message(s->tape)))
    ad_tape_reset(s->tape);
  adf_lasting_clear(s->workspace);
  s->entry = NULL;
  ad_status status = is_recorded ? record_inputs(s, &s->entry) : AD_OK;
  if (status == AD_OK && adf_is_reverse(s->mode)) load_scalars(s, from, s->entry);
  if (status == AD_OK && s->frame.all.arrays > 0) status = load_arrays(s, from, s->entry);
  if (is_recorded) s->bytes_of_inputs = adf_pool_used(&s->tape->pool);
  return status;
}

ad_status adf_step(adf_stepper *s, adf_state *from, adf_manner manner, adf_state **next) {
  uint64_t digest = from->digest;
  ad_real *cost = &s->frame.scalars[s->frame.state.scalars], earlier_costs = *cost;
  s->number = from->checkpoint.step;
  ad_status status =
      manner == ADF_CONTINUING ? renew_handles(s) : start_afresh(s, from, manner == ADF_RECORDING);
  if (manner == ADF_CONSUMING || manner == ADF_CONTINUING) adf_states_free(s, &from->checkpoint);
  if (manner == ADF_CONTINUING) s->steps_on_handles = 0;
  *next = NULL;
  if (status == AD_OK) status = call(s);
  if (status == AD_OK) status = save(s, s->entry, digest, next);
  if (status == AD_OK && manner == ADF_CONTINUING) {
    *cost = ad_add(earlier_costs, *cost);
    status = ad_real_status(*cost);
  }
  status = agree(s, status, next);
  if (status != AD_OK) s->steps_on_handles = 0;
  return status;
}

/* Adjoints */

/* Hands an array's adjoint to a version, which may be null. */
static void pass_on(const adf_stepper *s, int64_t k, adf_data *to) {
  adf_data from = {.workspace = s->workspace, .adjoint = s->array_adjoints[k]};
  s->array_adjoints[k] = NULL;
  adf_adjoint_pass_on(&from, to);
}

/* The parameters' adjoints go in too, so that the step's kernels add to them directly. */
ad_status adf_step_back(adf_stepper *s) {
  adf_visit visit = adf_enter(s->tape, caller);
  for (int64_t k = 0; k < s->frame.all.arrays; k++) {
    adf_data *data = adf_data_of(&visit, s->frame.arrays[k]);
    if (data) adf_gradients_list(data);
    pass_on(s, k, data && adf_is_reverse(data->mode) ? data : NULL);
  }
  /* The sweep must run even after a failure, since its end frees the adjoints. */
  adf_break(s->tape, adf_leave(&visit));
  if (s->tape->trace) adf_trace_work_for(s->tape, NULL, s->number);
  return ad_backward_seeded(s->tape, s->frame.state.scalars + 1, s->frame.scalars, s->adjoints);
}

void adf_clear_adjoints(adf_stepper *s) {
  memset(s->adjoints, 0, (size_t)s->frame.all.scalars * sizeof *s->adjoints);
  for (int64_t k = 0; k < s->frame.all.arrays; k++) pass_on(s, k, NULL);
}
