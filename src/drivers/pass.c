/* A driver's workspace, and the checks on what goes into and comes out of the user's function. */
#include "drivers/pass.h"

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

static ad_status take_workspace(adf_pass *pass) {
  ad_tape *given = pass->given;
  if (!given) return AD_ERROR_ARGUMENT;
  /* A team's processes reset their own tapes together, which a driver's resets would not be. */
  bool stays = adf_is_in_use(given) || given->team;
  pass->tape = stays ? adf_private_tape(given, given->options.memory_limit) : given;
  if (!pass->tape) return AD_ERROR_MEMORY;

  /* A needless reset would free the memory that the last call left for this one. */
  if (pass->tape->broken != AD_OK)
    ad_tape_reset(pass->tape);
  else
    adf_failures_clear(&pass->tape->failures);
  return adf_check_open(pass->tape, pass->caller);
}

ad_status adf_pass_begin(adf_pass *pass, const double *x, bool complete) {
  ad_status status = take_workspace(pass);
  if (status != AD_OK) return status;
  ad_tape *tape = pass->tape;
  if (pass->n < 0 || pass->m < 0)
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: a count is negative (%" PRId64 " inputs, %" PRId64 " results)",
                    pass->caller, pass->n, pass->m);
  if (!pass->f || (pass->n > 0 && !x) || !complete)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: the function or an array is a null pointer",
                    pass->caller);

  pass->x = adf_take(&tape->pool, (size_t)pass->n, sizeof *pass->x);
  pass->y = adf_take(&tape->pool, (size_t)pass->m, sizeof *pass->y);
  if (!pass->x || !pass->y) return adf_note(tape, AD_ERROR_MEMORY);
  return AD_OK;
}

static ad_status check_result(const adf_pass *pass, int64_t k, uint64_t like) {
  uint64_t id = pass->y[k].id;
  if (id == UNWRITTEN)
    return adf_fail(pass->tape, AD_ERROR_CALLBACK,
                    "%s: the function did not write result %" PRId64 " of %" PRId64, pass->caller,
                    k, pass->m);
  return adf_note(pass->tape, adf_mode_status(adf_mode_with(adf_mode_of(like), id)));
}

ad_status adf_pass_run(adf_pass *pass, uint64_t like) {
  for (int64_t k = 0; k < pass->m; k++) pass->y[k] = (ad_real){NAN, 1, UNWRITTEN};
  uint64_t direction = pass->tape->direction;
  pass->tape->direction = adf_kind(like) == AD_DETAIL_KIND_DUAL ? like : 0;
  pass->f(pass->tape, pass->n, pass->x, pass->m, pass->y, pass->data);
  pass->tape->direction = direction;
  pass->ran = true;

  ad_status status = adf_check_open(pass->tape, pass->caller);
  if (adf_kind(like) == AD_DETAIL_KIND_DUAL) {
    adf_end_direction(like);
    if (status == AD_OK) status = adf_judge_ties(pass->tape);
  }
  for (int64_t k = 0; k < pass->m; k++) {
    if (status == AD_OK) status = check_result(pass, k, like);
    if (pass->values)
      pass->values[k] = ad_detail_is_node(pass->y[k].id) ? (double)NAN : pass->y[k].value;
  }
  return status;
}

void adf_pass_clear(adf_pass *pass) {
  ad_tape *tape = pass->tape;
  if (tape->id_count > 0 || tape->attachment || tape->ties.harmful || *ad_tape_message(tape))
    ad_tape_reset(tape);
}

ad_status adf_pass_end(adf_pass *pass, ad_status status, int64_t count, double *derivatives) {
  char cause[ADF_MESSAGE_BYTES] = "";
  status = adf_agree(pass->tape ? pass->tape : pass->given, ADF_AFTER_DRIVER, status, NULL);
  if (status != AD_OK && pass->tape) adf_resume(pass->tape);
  if (status != AD_OK) {
    adf_show(pass->tape, status);
    snprintf(cause, sizeof cause, "%s",
             pass->tape ? ad_tape_message(pass->tape) : ad_status_message(status));
    fill_with_nan(count, derivatives);
    if (!pass->ran) fill_with_nan(pass->m, pass->values);
  }
  if (pass->tape) {
    adf_give(&pass->tape->pool, pass->x);
    adf_give(&pass->tape->pool, pass->y);
    if (pass->tape == pass->given)
      adf_pass_clear(pass);
    else
      ad_tape_destroy(pass->tape);
  }
  return adf_show(pass->given, adf_fail(pass->given, status, "%s", cause));
}
