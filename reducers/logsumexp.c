/* AD_LOGSUMEXP. A summary is the largest term, and the sum of every term's weight, which is the
 * exponential of its distance below. Infinite terms count as equal, and -inf has weight 0. */
#define AD_NO_INLINE
#include <adfold/special_functions.h>

#include "reducers/builtin.h"

/* Both arms of a select are evaluated, so each is kept clear of inf - inf and log 0. */
static ad_real weigh(ad_real term, ad_real top) {
  ad_real number = adf_passive(term), is_top = ad_equal(number, top);
  ad_real distance = ad_sub(ad_select(is_top, 0, number), ad_select(is_top, 0, top));
  ad_real weight = ad_select(ad_equal(top, -HUGE_VAL), 0, ad_exp(distance));
  return adf_linearized(weight, weight, term);
}

static ad_real finish(ad_real top, ad_real total) {
  ad_real number = ad_select(ad_equal(total, 0), 1, adf_passive(total));
  return adf_linearized(ad_add(top, ad_log(number)), ad_div(1, number), total);
}

static void join(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  if (adf_may_be_directed(left->id) || adf_may_be_directed(right->id)) {
    *result = ad_logaddexp(*left, *right);
    return;
  }
  ad_real top = ad_max(adf_passive(*left), adf_passive(*right));
  ad_real first = weigh(*left, top);
  *result = finish(top, ad_add(first, weigh(*right, top)));
}

static ad_real fold(adf_folder *folder, ad_real term) {
  ad_real top = folder->max(folder, adf_passive(term));
  if (!adf_may_be_directed(term.id)) return finish(top, folder->sum(folder, weigh(term, top)));

  /* The partials above are frozen, and would have no second derivatives. */
  ad_real shift = ad_select(ad_less(ad_abs(top), HUGE_VAL), top, 0);
  return ad_add(shift, ad_log(folder->sum(folder, ad_exp(ad_sub(term, shift)))));
}

static double plain_weight(double term, double top) {
  if (term == top) return top == -HUGE_VAL ? 0 : 1;
  AD_DETAIL_KEEP_BRANCH();
  return exp(2 *
             ad_detail_value_max(term / 2 - top / 2, -400)); /* in halves, which cannot overflow */
}

static adf_summary summarize(int64_t count, const double *values, double *partials) {
  double top = adf_plain_max(count, values, 1), total = 0;
  for (int64_t k = 0; k < count; k++) {
    double weight = plain_weight(values[k], top);
    if (partials) partials[k] = weight;
    total += weight;
  }
  double share = 1 / (total + (total == 0));
  for (int64_t k = 0; partials && k < count; k++) partials[k] *= share;
  return (adf_summary){top, total};
}

static adf_summary merge(adf_summary left, adf_summary right, double weights[2]) {
  double top = ad_detail_value_max(left.lead, right.lead);
  double first = left.total * plain_weight(left.lead, top);
  double second = right.total * plain_weight(right.lead, top);
  double total = first + second, divisor = total + (total == 0);
  weights[0] = first / divisor;
  weights[1] = second / divisor;
  return (adf_summary){top, total};
}

static double value(adf_summary summary) {
  return summary.lead + log(summary.total + (summary.total == 0));
}

static const adf_rules rules = {.fold = fold,
                                .join = join,
                                .summarize = summarize,
                                .merge = merge,
                                .value = value,
                                .nan_spreads = true};

const ad_detail_builtin ad_detail_logsumexp_v2 = ADF_BUILTIN(LOGSUMEXP, join, &rules);
