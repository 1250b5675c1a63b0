/* The public call of a checkpointed loop, and its entry on the user's tape. */
#include "drivers/checkpoint/time_loop.h"

#include <inttypes.h>
#include <string.h>

#include "drivers/checkpoint/directed.h"

static const char caller[] = "ad_checkpoint_loop";

static ad_status explain_shortage(const adf_time_loop *loop) {
  const adf_stepper *s = &loop->stepper;
  if (loop->needed <= s->loop.budget)
    return adf_fail(loop->outer, AD_ERROR_MEMORY,
                    "%s: step %" PRId64
                    " does not fit in the budget of %zu bytes, or in the memory that is left; the "
                    "budget must hold one recorded step, its adjoints and a few states",
                    caller, s->number, s->loop.budget);
  return adf_fail(loop->outer, AD_ERROR_MEMORY,
                  "%s: step %" PRId64
                  " does not fit in the budget of %zu bytes; raise it to %s%zu bytes, for one "
                  "recorded step, its adjoints and a few states",
                  caller, s->number, s->loop.budget, loop->needs_more ? "more than " : "",
                  loop->needed);
}

/* Notes on the user's tape what went wrong on the private one. */
static ad_status explain(const adf_time_loop *loop, ad_status status) {
  const adf_stepper *s = &loop->stepper;
  if (status == AD_OK) return status;
  if (status == AD_ERROR_MEMORY) return explain_shortage(loop);
  status = adf_show(s->tape, status);
  const char *cause = ad_tape_message(s->tape), *hint = "";
  if (status == AD_ERROR_TAPE || status == AD_ERROR_MODE)
    hint =
        " used a value or an array from outside the loop; list it among the parameters, or in "
        "the state if the steps change it, and make ranges on the step's tape";
  if (status == AD_ERROR_STALE)
    hint = " used a stale value or array; if an earlier step made it, put it in the state";
  /* The general advice for these statuses does not suit a step. */
  if (*hint && strcmp(cause, ad_status_message(status)) == 0) cause = "";
  return adf_fail(loop->outer, status, "%s: step %" PRId64 "%s%s%s", caller, s->number, hint,
                  *cause ? ": " : "", cause);
}

/* Frees what the private tape holds beyond the checkpoints. */
static void rest(adf_time_loop *loop) {
  adf_pool *pool = &loop->stepper.tape->pool;
  adf_clear_adjoints(&loop->stepper);
  ad_tape_reset(loop->stepper.tape);
  adf_pool_end_round(pool);
  adf_time_loop_charge(loop, adf_pool_restart_peak(pool));
}

static ad_status charge_peak(adf_time_loop *loop, ad_status status) {
  ad_status charged = adf_time_loop_charge(loop, ad_tape_peak_bytes(loop->stepper.tape));
  return status != AD_OK ? status : charged;
}

static ad_status reverse(ad_sweep *sweep, void *data) {
  adf_time_loop *loop = data;
  adf_time_loop_limit(loop, loop->stepper.loop.budget);
  ad_status status = explain(loop, charge_peak(loop, adf_time_loop_reverse(loop, sweep)));
  if (status == AD_OK) status = adf_time_loop_give_adjoints(loop, sweep);
  rest(loop);
  return status;
}

static void destroy(void *loop) { adf_time_loop_close(loop); }

/* An undeclared value leaves a vague note on the user's tape, which must not hide the loop's. */
static ad_status run_steps(adf_time_loop *loop) {
  bool had_note = adf_has_cause(loop->outer, AD_ERROR_TAPE);
  uint64_t base = loop->outer->base;

  ad_status status = charge_peak(loop, adf_time_loop_run(loop));
  if (loop->outer->base != base)
    return adf_fail(loop->outer, AD_ERROR_BUSY, "%s: a callback reset the loop's tape", caller);
  if (status == AD_ERROR_TAPE && !had_note) adf_forget_cause(loop->outer, status);
  return explain(loop, status);
}

/* Sets `*recorded` once the tape owns the loop. */
static ad_status run(adf_time_loop *loop, bool *recorded) {
  adf_stepper *s = &loop->stepper;
  ad_status status = adf_time_loop_open(loop);
  bool is_private = status == AD_ERROR_MEMORY || (s->tape && *ad_tape_message(s->tape));
  if (status != AD_OK) return is_private ? explain(loop, status) : status;

  adf_entry *entry = NULL;
  if (adf_is_reverse(s->mode)) {
    ad_external function = {.name = caller, .reverse = reverse, .destroy = destroy};
    status = adf_entry_create(loop->outer, &function, loop, s->frame.all.scalars, &entry);
    if (status != AD_OK) return status;
    adf_entry_bind_all(entry, s->frame.scalars);
  }
  status = run_steps(loop);
  if (status == AD_OK && entry) status = adf_entry_commit(entry, s->frame.state.scalars + 1);
  if (status != AD_OK) return status;

  *recorded = entry != NULL;
  status = adf_time_loop_export(loop, entry);
  adf_states_free(s, adf_checkpoints_pop(&loop->schedule));
  rest(loop);
  return status;
}

static ad_status check(ad_tape *tape, const ad_time_loop *given, adf_stepper *s) {
  if (!given ||
      !adf_copy_sized(&s->loop, sizeof s->loop, given, ADF_SIZE_THROUGH(ad_time_loop, destroy)))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: the loop is null, or its size is not sizeof(ad_time_loop)", caller);
  if (!s->loop.step || s->loop.budget == 0)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: give the loop a step function and a budget",
                    caller);
  ad_status status = adf_step_buffers_measure(&s->frame, tape, &s->loop);
  return status != AD_OK ? status : adf_check_open(tape, caller);
}

static ad_status run_ordinary(ad_tape *tape, const ad_time_loop *given, ad_real *cost,
                              int64_t *steps, void *data) {
  adf_stepper checked = {.data = data};
  ad_status status = check(tape, given, &checked);
  adf_time_loop *loop = status == AD_OK ? adf_take(&tape->pool, 1, sizeof *loop) : NULL;
  if (status == AD_OK && !loop) status = adf_note(tape, AD_ERROR_MEMORY);
  bool recorded = false;
  if (loop) {
    *loop = (adf_time_loop){.stepper = checked, .outer = tape};
    const adf_profile_part timed = adf_profile_begin(tape, caller);
    status = run(loop, &recorded);
    adf_profile_end(&timed);
  }
  status = adf_agree(tape, ADF_AFTER_LOOP, status, NULL);

  if (loop && status == AD_OK) {
    const adf_step_buffers *frame = &loop->stepper.frame;
    adf_step_buffers_deliver(frame, &checked.loop);
    if (cost) *cost = frame->scalars[frame->state.scalars];
  } else {
    adf_spoil_state(&checked.loop, status);
    if (cost) *cost = adf_error_value(NAN, status);
  }
  if (steps) *steps = loop ? loop->stepper.steps_run : 0;
  if (loop && !recorded) adf_time_loop_close(loop);
  if (!loop && checked.loop.destroy) checked.loop.destroy(data);
  return status;
}

ad_status ad_checkpoint_loop(ad_tape *tape, const ad_time_loop *given, ad_real *cost,
                             int64_t *steps, void *data) {
  adf_stepper checked = {0};
  adf_meet_external(tape);
  if (!adf_has_directed(tape) || check(tape, given, &checked) != AD_OK ||
      !adf_is_directed_loop(tape, &checked.loop))
    return run_ordinary(tape, given, cost, steps, data);
  return adf_run_directed_loop(tape, &checked.loop, &checked.frame, cost, steps, data,
                               run_ordinary);
}
