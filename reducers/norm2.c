/* AD_NORM2. A summary is the largest magnitude, and the sum of the squares of the terms' ratios to
 * it. Infinite terms count as equal, and the derivative at the origin is 0. */
#define AD_NO_INLINE
#include "reducers/builtin.h"

/* The squared ratio, with half its derivative, which finish makes up for. Both arms of a select are
 * evaluated, so each is kept clear of 0 / 0 and inf / inf. */
static ad_real weigh(ad_real term, ad_real top) {
  ad_real number = adf_passive(term), is_top = ad_equal(ad_abs(number), top);
  ad_real sign = ad_sub(ad_greater(number, 0), ad_less(number, 0));
  ad_real ratio = ad_div(ad_select(is_top, sign, number), ad_select(is_top, 1, top));
  return adf_linearized(ad_square(ratio), ratio, term);
}

static ad_real finish(ad_real top, ad_real total) {
  ad_real root = ad_sqrt(ad_select(ad_equal(total, 0), 1, adf_passive(total)));
  return adf_linearized(ad_mul(top, root), ad_div(1, root), total);
}

static void join(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  if (adf_may_be_directed(left->id) || adf_may_be_directed(right->id)) {
    *result = ad_hypot(*left, *right);
    return;
  }
  ad_real top = ad_max(ad_abs(adf_passive(*left)), ad_abs(adf_passive(*right)));
  ad_real first = weigh(*left, top);
  *result = finish(top, ad_add(first, weigh(*right, top)));
}

static ad_real fold(adf_folder *folder, ad_real term) {
  ad_real top = folder->max(folder, ad_abs(adf_passive(term)));
  if (!adf_may_be_directed(term.id)) return finish(top, folder->sum(folder, weigh(term, top)));

  /* The partials above are frozen, and would have no second derivatives. */
  ad_real unit = ad_select(ad_logical_and(ad_greater(top, 0), ad_less(top, HUGE_VAL)), top, 1);
  return ad_mul(unit, ad_sqrt(folder->sum(folder, ad_square(ad_div(term, unit)))));
}

static double plain_ratio(double term, double top) {
  if (fabs(term) == top) return ad_detail_value_sign(term);
  AD_DETAIL_KEEP_BRANCH();
  return term / top;
}

static adf_summary summarize(int64_t count, const double *values, double *partials) {
  double top = 0, total = 0;
  for (int64_t k = 0; k < count; k++)
    if (AD_DETAIL_UNLIKELY(!islessequal(fabs(values[k]), top)) && !isnan(top))
      top = fabs(values[k]);
  for (int64_t k = 0; k < count; k++) {
    double ratio = plain_ratio(values[k], top);
    if (partials) partials[k] = ratio;
    total += ratio * ratio;
  }
  double root = sqrt(total + (total == 0));
  for (int64_t k = 0; partials && k < count; k++) partials[k] /= root;
  return (adf_summary){top, total};
}

static adf_summary merge(adf_summary left, adf_summary right, double weights[2]) {
  double top = ad_detail_value_max(left.lead, right.lead);
  double first = plain_ratio(left.lead, top), second = plain_ratio(right.lead, top);
  double total = left.total * first * first + right.total * second * second;
  double divisor = total + (total == 0);
  weights[0] = first * sqrt(left.total / divisor);
  weights[1] = second * sqrt(right.total / divisor);
  return (adf_summary){top, total};
}

static double value(adf_summary summary) { return summary.lead * sqrt(summary.total); }

static const adf_rules rules = {.fold = fold,
                                .join = join,
                                .summarize = summarize,
                                .merge = merge,
                                .value = value,
                                .nan_spreads = true};

const ad_detail_builtin ad_detail_norm2_v2 = ADF_BUILTIN(NORM2, join, &rules);
