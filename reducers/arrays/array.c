/* Reduces a whole array. Short ones are called for each row of users' own parallel loops, so they
 * take no scratch memory and no lock. */
#include <adfold/operations.h>
#include <string.h>

#include "reducers/arrays/groups.h"
#include "reducers/arrays/joins.h"
#include "reducers/arrays/linear.h"
#include "reducers/arrays/serial.h"

static ad_real record_run(const adf_call *call, double value, const double *partials) {
  if (call->reducer.detail->selects) {
    ad_real result = ad_constant(value);
    for (int64_t k = 0; k < call->count; k++)
      if (partials[k] != 0) result = adf_add_derivative(result, partials[k], call->x[k]);
    return result;
  }
  adf_entry *entry = NULL;
  ad_status status = adf_linear_entry(call, &adf_rules_of_one_sum, 0, call->count, &entry);
  if (status == AD_OK) status = adf_linear_commit(entry, call->x, partials, 1);
  return adf_linear_output(entry, status, 0, value);
}

static ad_real reduce_run(const adf_call *call) {
  const adf_rules *rules = call->reducer.detail;
  adf_terms terms = {call->x, NULL, 1};
  double values[ADF_RUN], partials[ADF_RUN];
  adf_mode mode;
  if (call->count <= ADF_FEW_TERMS || !adf_call_mode(call, &mode) ||
      !adf_gather(mode, call->count, terms, values))
    return adf_reduce_serially(&call->reducer, call->count, terms);
  if (mode.id == 0) return ad_constant(rules->value(rules->summarize(call->count, values, NULL)));

  fenv_t traps;
  if (rules->partials_trap) traps = adf_mask_traps();
  const adf_summary summary = rules->summarize(call->count, values, partials);
  double value = rules->value(summary);
  ad_real result = adf_is_reverse(mode)
                       ? record_run(call, value, partials)
                       : (ad_real){value, adf_tangent_of(call->count, terms, partials),
                                   mode.id | AD_DETAIL_DERIVED};
  if (rules->partials_trap) adf_restore_traps(&traps);
  return adf_mark_if_shared(rules, summary, result);
}

/* Among pairs and constants, a max or a min that one term wins is that term, and needs no joins. */
static bool find_lone_winner(const adf_call *call, ad_real *result) {
  const double sign = call->reducer.join == AD_MAX->join ? 1 : -1;
  if (!call->is_directed || (sign < 0 && call->reducer.join != AD_MIN->join)) return false;
  const ad_real *winner = NULL;
  double top = -HUGE_VAL;
  for (const ad_real *x = call->x; x < call->x + call->count; x++) {
    if (x->id != 0 && !adf_owns(call->tape, adf_base_of_pair(x->id))) return false;
    if (AD_DETAIL_LIKELY(isless(sign * x->value, top))) continue;
    if (isnan(x->value)) return false;
    winner = sign * x->value > top ? x : NULL;
    top = sign * x->value;
  }
  if (winner) *result = winner->id != 0 ? ad_detail_derived(*winner) : *winner;
  return winner != NULL;
}

static void reduce(adf_call *call, ad_real *result) {
  if (find_lone_winner(call, result)) return;
  adf_groups whole = {
      .count = 1, .length = call->count, .terms = {call->x, NULL, call->reducer.width}};
  if (call->reducer.detail && call->count <= ADF_RUN)
    *result = reduce_run(call);
  else if (call->reducer.detail || !call->reducer.adjoint || !adf_reduce_with_adjoint(call, result))
    adf_reduce_groups(call, &whole, result);
}

ad_real ad_reduce(const ad_reducer *reducer, int64_t count, const ad_real *x) {
  adf_call call;
  ad_status status = adf_call_begin(&call, "ad_reduce", reducer, count, x);
  if (status == AD_OK && call.reducer.width != 1)
    status = adf_fail(call.tape, AD_ERROR_SHAPE,
                      "ad_reduce: the reducer %s has width %d; use ad_reduce_wide",
                      call.reducer.name, call.reducer.width);
  ad_real result = adf_error_value(NAN, status);
  if (status == AD_OK) reduce(&call, &result);
  adf_call_end(&call);
  return result;
}

ad_status ad_reduce_wide(const ad_reducer *reducer, int64_t count, const ad_real *x,
                         ad_real *result) {
  adf_call call;
  ad_status status = adf_call_begin(&call, "ad_reduce_wide", reducer, count, x);
  if (status != AD_OK) return adf_call_refuse(&call, status, 1, result);
  if (!result)
    return adf_fail(call.tape, AD_ERROR_ARGUMENT, "ad_reduce_wide: the result is a null pointer");
  ad_real reduced[AD_MAX_WIDTH];
  reduce(&call, reduced);
  adf_call_end(&call);
  memcpy(result, reduced, (size_t)call.reducer.width * sizeof *result);
  return adf_first_error(call.reducer.width, result);
}
