/* A time loop's two directions. The private tape's limit enforces the budget: if a step needs more
 * than the first one did, checkpoints make way and the work is tried again. */
#include <adfold/operations.h>
#include <inttypes.h>

#include "drivers/checkpoint/time_loop.h"
#include "tape/base/threads.h"

/* On a device, the pool does not see the states and adjoints that a step works on. */
enum { STATES_AT_WORK = 5, SLACK_SHARE = 8 };

/* Recording a step costs time for every parameter, whether it uses that one or not. With a control
 * for each step that would be quadratic, so many small steps are then recorded and swept together:
 * a span. It has a step for so many parameters, and may take so many bytes for each. */
enum { FEWEST_PARAMETERS_FOR_SPANS = 256, PARAMETERS_FOR_A_STEP = 16, BYTES_FOR_A_PARAMETER = 512 };
enum { PARAMETERS_IN_AN_ARRAY = 4 }; /* its handle costs as much as so many scalars */

static adf_state *latest(const adf_time_loop *loop) { return (adf_state *)loop->schedule.latest; }

static ad_status report(adf_time_loop *loop, ad_phase phase) {
  const adf_stepper *s = &loop->stepper;
  if (!s->loop.progress) return AD_OK;
  ad_progress progress = {phase, s->number, loop->steps, loop->schedule.slots,
                          ad_tape_bytes(s->tape)};
  return adf_fail(s->tape, s->loop.progress(&progress, s->data),
                  "the progress callback stopped the loop");
}

/* The first run */

static ad_status end_step(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  ad_real term = s->frame.scalars[s->frame.state.scalars];
  loop->cost = ad_add(loop->cost, adf_is_reverse(s->mode) ? ad_constant(term.value) : term);
  loop->digest = latest(loop)->digest;
  s->steps_run++;
  if (s->done) loop->steps = s->steps_run;
  return report(loop, AD_PHASE_FIRST_RUN);
}

static ad_status step_untaped(adf_time_loop *loop) {
  adf_state *next, *from = (adf_state *)adf_checkpoints_pop(&loop->schedule);
  ad_status status = adf_step(&loop->stepper, from, ADF_CONSUMING, &next);
  if (status == AD_OK) adf_checkpoints_push(&loop->schedule, &next->checkpoint);
  return status;
}

static ad_status seed_with_ones(adf_stepper *s, const adf_state *state) {
  for (int64_t k = 0; k <= s->frame.state.scalars; k++) s->adjoints[k] = 1;
  adf_visit visit = adf_enter_unchecked(s->workspace, "ad_checkpoint_loop");
  for (int64_t k = 0; k < s->frame.state.arrays; k++) {
    s->array_adjoints[k] = adf_buffer_create(state->arrays[k]);
    if (s->array_adjoints[k]) adf_buffer_fill(state->arrays[k], s->array_adjoints[k], 1);
  }
  return adf_leave(&visit);
}

/* Records and sweeps the step from the latest state, and gives the memory that this took. Later
 * steps have one more state beside them, for which `stand_in` holds the room. */
static ad_status try_step(adf_time_loop *loop, adf_state **next, size_t *needed) {
  adf_stepper *s = &loop->stepper;
  adf_pool *pool = &s->tape->pool;
  void *stand_in = adf_take(pool, loop->state_bytes, 1);
  ad_status status = stand_in ? adf_step(s, latest(loop), ADF_RECORDING, next) : AD_ERROR_MEMORY;
  if (*next) status = seed_with_ones(s, *next);
  if (status == AD_OK) status = adf_step_back(s);
  adf_clear_adjoints(s);
  adf_give(pool, stand_in);

  const adf_executor *executor = s->workspace->engine.executor;
  *needed = adf_pool_peak(pool);
  if (executor && !executor->on_host) *needed += STATES_AT_WORK * loop->state_bytes;
  return status;
}

/* After a step has run out of memory, tries it under a larger budget, so that the message can say
 * how much it needs. */
static void measure_need(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  if (adf_agree(s->tape, ADF_AFTER_MEASURING, AD_ERROR_MEMORY, NULL) != AD_ERROR_MEMORY ||
      !adf_resume(s->tape))
    return;
  size_t trial = adf_trial_budget(s->loop.budget), needed = 0;
  adf_time_loop_limit(loop, trial);
  bool has_room = adf_pool_limit(&s->tape->pool) + loop->outer_bytes >= trial;
  adf_state *next = NULL;
  s->is_on_trial = true;
  ad_status status = try_step(loop, &next, &needed);
  s->is_on_trial = false;
  if (next) adf_states_free(s, &next->checkpoint);
  loop->needs_more = status != AD_OK;
  if (status == AD_OK) loop->needed = needed + needed / SLACK_SHARE + loop->outer_bytes;
  if (status == AD_ERROR_MEMORY && has_room) loop->needed = trial;
  adf_agree(s->tape, ADF_AFTER_MEASURING, AD_ERROR_MEMORY, NULL);
}

/* The first step shows how much of the budget is left for checkpoints. */
static ad_status step_and_measure(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  adf_state *next = NULL;
  size_t needed, limit = adf_pool_limit(&s->tape->pool);
  ad_status status = try_step(loop, &next, &needed);
  if (status == AD_OK && needed > limit) status = AD_ERROR_MEMORY;
  needed += needed / SLACK_SHARE;
  s->room = needed < limit ? limit - needed : 0;
  int64_t parameters = adf_parameter_size(s) + PARAMETERS_IN_AN_ARRAY * adf_parameter_arrays(s);
  bool has_spans = parameters >= FEWEST_PARAMETERS_FOR_SPANS && !s->tape->trace;
  size_t wanted = has_spans ? (size_t)parameters * BYTES_FOR_A_PARAMETER : 0;
  loop->span_room = wanted < s->room / 2 ? wanted : s->room / 2;
  s->room -= loop->span_room;
  adf_votes slots = {{1 + (int64_t)(s->room / loop->state_bytes),
                      has_spans ? -parameters / PARAMETERS_FOR_A_STEP : -1}};
  status = adf_agree(s->tape, ADF_AFTER_MEASURING, status, &slots);
  loop->schedule.slots = slots.least[0];
  loop->most_span = -slots.least[1];
  if (status == AD_OK)
    adf_checkpoints_push(&loop->schedule, &next->checkpoint);
  else if (next)
    adf_states_free(s, &next->checkpoint);
  return status;
}

static ad_status step_and_place(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  adf_checkpoints *schedule = &loop->schedule;
  adf_state *next;
  ad_status status = adf_step(s, latest(loop), ADF_KEEPING, &next);
  while (status == AD_ERROR_MEMORY && schedule->count > 2 && adf_resume(s->tape)) {
    adf_states_free(s, adf_checkpoints_thin(schedule));
    schedule->slots = schedule->count - 1;
    status = adf_step(s, latest(loop), ADF_KEEPING, &next);
  }
  if (status != AD_OK) return status;

  /* The arrays may have grown. */
  schedule->slots = adf_lesser(schedule->slots, s->fitting);
  while (schedule->count - 1 > schedule->slots) adf_states_free(s, adf_checkpoints_thin(schedule));
  adf_states_free(s, adf_checkpoints_place(schedule, &next->checkpoint));
  return AD_OK;
}

ad_status adf_time_loop_run(adf_time_loop *loop) {
  adf_stepper *s = &loop->stepper;
  bool taped = adf_is_reverse(s->mode);

  /* The first step stands for all in the user's explanation. */
  s->workspace->explanation = loop->outer_workspace->explanation;
  s->workspace->explanation_number = loop->outer_workspace->explanation_number;
  ad_status status = !adf_time_loop_limit(loop, s->loop.budget) ? AD_ERROR_MEMORY
                     : taped                                    ? step_and_measure(loop)
                                                                : step_untaped(loop);
  s->workspace->explanation = NULL;
  while (status == AD_OK) {
    status = end_step(loop);
    if (status != AD_OK || s->done) break;
    status = taped ? step_and_place(loop) : step_untaped(loop);
  }
  if (status == AD_ERROR_MEMORY && taped) measure_need(loop);
  return status;
}

/* The reversal */

/* Each new checkpoint takes over the memory of a spare one, so that no page is touched anew. */
static ad_status advance(adf_time_loop *loop, int64_t end) {
  adf_stepper *s = &loop->stepper;
  adf_checkpoint *spare = loop->spare;
  if (spare) {
    loop->spare = spare->previous;
    spare->previous = NULL;
    adf_states_free(s, spare);
  }
  adf_state *state = latest(loop);
  ad_status status = AD_OK;
  for (adf_manner manner = ADF_KEEPING; status == AD_OK && state->checkpoint.step < end;
       manner = ADF_CONSUMING) {
    status = adf_step(s, state, manner, &state);
    if (status == AD_OK) status = report(loop, AD_PHASE_REPLAY);
  }
  if (state) adf_checkpoints_push(&loop->schedule, &state->checkpoint);
  return status;
}

static void retire_latest(adf_time_loop *loop) {
  adf_checkpoint *checkpoint = adf_checkpoints_pop(&loop->schedule);
  checkpoint->previous = loop->spare;
  loop->spare = checkpoint;
}

/* Records and sweeps the steps from the latest checkpoint to `last`, which take so many `bytes`.
 * `digest` is that of the state from which the following step was reversed, and becomes this one's.
 * Digests are chained, so this ties every replay to the first run, and takes no memory a step. */
static ad_status reverse_span(adf_time_loop *loop, int64_t last, uint64_t *digest, size_t *bytes) {
  adf_stepper *s = &loop->stepper;
  adf_state *next, *from = latest(loop);
  ad_status status = adf_step(s, from, ADF_RECORDING, &next);
  while (status == AD_OK && s->number < last) status = adf_step(s, next, ADF_CONTINUING, &next);
  if (status != AD_OK) return status;
  size_t used = adf_pool_used(&s->tape->pool);
  *bytes = used > s->bytes_of_inputs ? used - s->bytes_of_inputs : 0;
  bool same = next->digest == *digest;
  adf_states_free(s, &next->checkpoint);
  if (!same)
    return adf_fail(s->tape, AD_ERROR_CHANGED,
                    "the replay up to here differs from the first run; keep all that a step "
                    "changes in the state, leave what it reads alone until the last sweep, and "
                    "sum in a fixed order");
  *digest = from->digest;
  status = adf_step_back(s);
  for (int64_t step = last; step >= from->checkpoint.step && status == AD_OK; step--) {
    s->number = step;
    status = report(loop, AD_PHASE_REVERSE);
  }
  return status;
}

/* A span doubles while the next one, with its adjoints, would still fit. */
static ad_status adapt_span(adf_time_loop *loop, size_t bytes, int64_t *span) {
  if (loop->most_span == 1) return AD_OK;
  adf_votes votes = {{loop->stepper.has_copied_state ? 1
                      : 4 * bytes <= loop->span_room ? adf_lesser(2 * *span, loop->most_span)
                      : 2 * bytes <= loop->span_room ? *span
                                                     : adf_greater(*span / 2, 1)}};
  ad_status status = adf_agree(loop->stepper.tape, ADF_AFTER_MEASURING, AD_OK, &votes);
  *span = votes.least[0];
  return status;
}

static ad_status reverse_all(adf_time_loop *loop, ad_sweep *sweep) {
  ad_tape_reset(loop->stepper.tape);
  ad_status status = adf_time_loop_verify(loop);
  if (status == AD_OK) status = adf_time_loop_take_seeds(loop, sweep);
  status = adf_agree(loop->stepper.tape, ADF_BEFORE_REVERSAL, status, NULL);
  uint64_t digest = loop->digest;
  loop->stepper.holds_constants = false;
  loop->stepper.steps_on_handles = 0;
  for (int64_t last = loop->steps - 1, span = 1; last >= 0 && status == AD_OK;) {
    int64_t first = adf_greater(last + 1 - span, 0);
    size_t bytes = 0;
    while (loop->schedule.latest->step > first) retire_latest(loop);
    while (status == AD_OK && loop->schedule.latest->step < first)
      status = advance(loop, adf_checkpoints_next(&loop->schedule, first));
    if (status == AD_OK) status = reverse_span(loop, last, &digest, &bytes);
    if (status == AD_OK) status = adapt_span(loop, bytes, &span);
    last = first - 1;
  }
  return status;
}

/* Frees all states but the first, and returns how many there were. After a failure they may come
 * from a replay that differed. */
static int64_t start_over(adf_time_loop *loop) {
  int64_t count = loop->schedule.count;
  for (const adf_checkpoint *spare = loop->spare; spare; spare = spare->previous) count++;
  while (loop->schedule.count > 1)
    adf_states_free(&loop->stepper, adf_checkpoints_pop(&loop->schedule));
  adf_states_free(&loop->stepper, loop->spare);
  loop->spare = NULL;
  return count;
}

ad_status adf_time_loop_reverse(adf_time_loop *loop, ad_sweep *sweep) {
  for (;;) {
    ad_tape *tape = loop->stepper.tape;
    ad_status status = reverse_all(loop, sweep);
    status = adf_agree(tape, ADF_AFTER_REVERSAL, status, NULL);
    if (status == AD_ERROR_MEMORY && loop->schedule.slots == 1 && loop->most_span == 1) {
      measure_need(loop);
      start_over(loop);
      return status;
    }
    adf_votes used = {{adf_lesser(start_over(loop), loop->schedule.slots)}};
    if (status != AD_ERROR_MEMORY || !adf_resume(tape)) return status;
    if (adf_agree(tape, ADF_AFTER_MEASURING, AD_OK, &used) != AD_OK) return status;
    loop->schedule.slots = adf_greater(used.least[0] / 2, 1);
    loop->most_span = adf_greater(loop->most_span / PARAMETERS_FOR_A_STEP, 1);
  }
}
