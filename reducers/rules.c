/* Checks reducers, and merges runs of terms. */
#include <adfold/detail/strong.h>

#include "reducers/builtin.h"
#include "tape/tape.h"

ad_status adf_check_reducer(ad_tape *tape, const char *caller, const ad_reducer *given,
                            ad_reducer *checked) {
  if (!given)
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: the reducer is null; give AD_SUM, another built-in one, or your own",
                    caller);
  if (given->size == sizeof *checked)
    *checked = *given;
  else if (!adf_copy_sized(checked, sizeof *checked, given, ADF_SIZE_THROUGH(ad_reducer, adjoint)))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: the reducer's size is %zu; set it to sizeof(ad_reducer), which is %zu",
                    caller, given->size, sizeof *checked);
  if (!checked->name) checked->name = "with no name";
  if (checked->width < 1 || checked->width > AD_MAX_WIDTH)
    return adf_fail(tape, checked->width < 1 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                    "%s: the reducer %s has width %d; give 1 to %d", caller, checked->name,
                    checked->width, AD_MAX_WIDTH);
  if (!checked->identity || !checked->join)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: the reducer %s has a null %s; give it one",
                    caller, checked->name, checked->join ? "identity" : "join");

  /* A copy of a built-in reducer that was given another join is the user's own. */
  if (checked->detail && (checked->detail->join != checked->join || checked->width != 1))
    checked->detail = NULL;
  return AD_OK;
}

ad_status adf_check_locator(ad_tape *tape, const char *caller, const ad_reducer *reducer) {
  if (adf_locator_sign(reducer) != 0) return AD_OK;
  return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: the reducer has no location; give AD_MAX or AD_MIN",
                  caller);
}

ad_real adf_linearized(ad_real value, ad_real partial, ad_real x) {
  return ad_detail_linearized(value, partial, x);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count
adf_summary adf_merge_all(const adf_rules *rules, int64_t count, const adf_summary *runs,
                          double *weights) {
  if (count == 1) {
    if (weights) *weights = 1;
    return *runs;
  }
  int64_t half = adf_left_branch(count);
  double branch[2];
  adf_summary left = adf_merge_all(rules, half, runs, weights);
  adf_summary right =
      adf_merge_all(rules, count - half, runs + half, weights ? weights + half : NULL);
  adf_summary whole = rules->merge(left, right, branch);
  for (int64_t k = 0; weights && k < count; k++)
    weights[k] = ad_detail_strong(weights[k], branch[k >= half]);
  return whole;
}
