/* A driver's workspace, and the checks on what goes into and comes out of the user's function. */
#include "drivers/call.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "drivers/private_tape.h"
#include "tape/mode.h"
#include "tape/team.h"

/* Marks a result that the function has yet to write. No operation makes this error. */
#define UNWRITTEN adf_error_id(AD_OK)

static void fill_with_nan(int64_t count, double *numbers) {
  for (int64_t k = 0; numbers && k < count; k++) numbers[k] = NAN;
}

static ad_status take_workspace(adf_driver_call *call) {
  ad_tape *given = call->given;
  if (!given) return AD_ERROR_ARGUMENT;
  /* A team's processes reset their own tapes together, which a driver's resets would not be. */
  bool stays = adf_is_in_use(given) || given->team;
  call->tape = stays ? adf_private_tape(given, given->options.memory_limit) : given;
  if (!call->tape) return AD_ERROR_MEMORY;

  /* A needless reset would free the memory that the last call left for this one. */
  if (call->tape->broken != AD_OK)
    ad_tape_reset(call->tape);
  else
    adf_failures_clear(&call->tape->failures);
  return adf_check_open(call->tape, call->caller);
}

ad_status adf_driver_call_begin(adf_driver_call *call, const double *x, bool complete) {
  ad_status status = take_workspace(call);
  if (status != AD_OK) return status;
  ad_tape *tape = call->tape;
  if (call->n < 0 || call->m < 0)
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: a count is negative (%" PRId64 " inputs, %" PRId64 " results)",
                    call->caller, call->n, call->m);
  if (!call->f || (call->n > 0 && !x) || !complete)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: the function or an array is a null pointer",
                    call->caller);

  if (call->room && call->n < ADF_DRIVER_ROOM && call->m <= ADF_DRIVER_ROOM - call->n) {
    call->x = call->room;
    call->y = call->room + call->n;
    return AD_OK;
  }
  call->x = adf_take(&tape->pool, (size_t)call->n, sizeof *call->x);
  call->y = adf_take(&tape->pool, (size_t)call->m, sizeof *call->y);
  if (!call->x || !call->y) return adf_note(tape, AD_ERROR_MEMORY);
  return AD_OK;
}

static ad_status check_result(const adf_driver_call *call, int64_t k, uint64_t like) {
  uint64_t id = call->y[k].id;
  if (id == UNWRITTEN)
    return adf_fail(call->tape, AD_ERROR_CALLBACK,
                    "%s: the function did not write result %" PRId64 " of %" PRId64, call->caller,
                    k, call->m);
  if (adf_is_directed(id) && adf_finds_pattern(call->tape) && adf_tape_of(id) == call->tape)
    return AD_OK;
  if (adf_is_directed(id)) id = adf_split(call->tape, call->y[k]).base.id;
  return adf_note(call->tape, adf_mode_status(adf_mode_with(adf_mode_of(like), id)));
}

ad_status adf_driver_call_run(adf_driver_call *call, uint64_t like) {
  for (int64_t k = 0; k < call->m; k++) call->y[k] = (ad_real){NAN, 1, UNWRITTEN};
  uint64_t direction = call->tape->direction;
  call->tape->direction = adf_kind(like) == AD_DETAIL_KIND_DUAL ? like : 0;
  call->f(call->tape, call->n, call->x, call->m, call->y, call->data);
  call->tape->direction = direction;
  call->ran = true;

  ad_status status = adf_check_open(call->tape, call->caller);
  if (adf_kind(like) == AD_DETAIL_KIND_DUAL) {
    adf_end_direction(like);
    if (status == AD_OK) status = adf_judge_ties(call->tape);
  }
  for (int64_t k = 0; k < call->m; k++) {
    if (status == AD_OK) status = check_result(call, k, like);
    if (call->values)
      call->values[k] = ad_detail_is_node(call->y[k].id) ? (double)NAN : call->y[k].value;
  }
  return status;
}

void adf_driver_call_clear(adf_driver_call *call) {
  ad_tape *tape = call->tape;
  if (tape->id_count > 0 || tape->attachment || adf_has_directed(tape) || tape->ties.harmful ||
      *ad_tape_message(tape))
    ad_tape_reset(tape);
}

ad_status adf_driver_call_end(adf_driver_call *call, ad_status status, int64_t count,
                              double *derivatives) {
  char cause[ADF_MESSAGE_BYTES];
  status = adf_agree(call->tape ? call->tape : call->given, ADF_AFTER_DRIVER, status, NULL);
  if (status != AD_OK && call->tape) adf_resume(call->tape);
  if (status != AD_OK) {
    adf_show(call->tape, status);
    snprintf(cause, sizeof cause, "%s",
             call->tape ? ad_tape_message(call->tape) : ad_status_message(status));
    fill_with_nan(count, derivatives);
    if (!call->ran) fill_with_nan(call->m, call->values);
  }
  if (call->tape) {
    if (!call->room || call->x != call->room) {
      adf_give(&call->tape->pool, call->x);
      adf_give(&call->tape->pool, call->y);
    }
    if (call->tape == call->given)
      adf_driver_call_clear(call);
    else
      ad_tape_destroy(call->tape);
  }
  if (status == AD_OK) return AD_OK;
  return adf_show(call->given, adf_fail(call->given, status, "%s", cause));
}

void adf_call_scalar(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                     void *data) {
  const adf_scalar_function *scalar = data;
  (void)m;
  *y = scalar->f(tape, n, x, scalar->data);
}

ad_status adf_failure_to_record(ad_tape *tape) {
  const ad_status kinds[] = {AD_ERROR_MEMORY, AD_ERROR_LIMIT, AD_ERROR_UNSUPPORTED};
  for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
    if (adf_has_cause(tape, kinds[k])) return kinds[k];
  return AD_OK;
}
