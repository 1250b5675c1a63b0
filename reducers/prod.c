/* AD_PROD. A summary's total is the product. Its lead is the same with strong zeros, for the other
 * terms' partials: one zero makes those 0, whatever overflowed beside it. */
#include <adfold/detail/strong.h>

#include "reducers/builtin.h"

static void join(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  *result = (ad_mul)(*left, *right);
}

static adf_summary summarize(int64_t count, const double *values, double *partials) {
  adf_summary product = {1, 1};
  for (int64_t k = 0; k < count; k++) {
    if (partials) partials[k] = product.lead;
    product = (adf_summary){ad_detail_strong(product.lead, values[k]), product.total * values[k]};
  }
  double after = 1;
  for (int64_t k = count - 1; partials && k > 0; k--) {
    after = ad_detail_strong(after, values[k]);
    partials[k - 1] = ad_detail_strong(partials[k - 1], after);
  }
  return product;
}

static adf_summary merge(adf_summary left, adf_summary right, double weights[2]) {
  weights[0] = right.lead;
  weights[1] = left.lead;
  return (adf_summary){ad_detail_strong(left.lead, right.lead), left.total * right.total};
}

static double value(adf_summary summary) { return summary.total; }

static const adf_rules rules = {
    .join = join, .summarize = summarize, .merge = merge, .value = value, .partials_trap = true};

const ad_detail_builtin ad_detail_prod_v2 = ADF_BUILTIN(PROD, join, &rules);
