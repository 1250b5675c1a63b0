/* AD_SUM. A summary's total is the sum. */
#include "reducers/builtin.h"

enum { STRANDS = 4, SHORTEST_IN_STRANDS = 16 };

static void join(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  *result = (ad_add)(*left, *right);
}

static ad_real fold(adf_folder *folder, ad_real term) { return folder->sum(folder, term); }

static double plain_sum(int64_t count, const double *values) {
  /* -0 is the one number that leaves every other as it is. */
  double strands[STRANDS] = {-0.0, -0.0, -0.0, -0.0};
  int64_t k = 0;
  if (count >= SHORTEST_IN_STRANDS)
    for (; k + STRANDS <= count; k += STRANDS)
      for (int strand = 0; strand < STRANDS; strand++) strands[strand] += values[k + strand];
  double sum = (strands[0] + strands[1]) + (strands[2] + strands[3]);
  for (; k < count; k++) sum += values[k];
  return sum;
}

static adf_summary summarize(int64_t count, const double *values, double *partials) {
  for (int64_t k = 0; partials && k < count; k++) partials[k] = 1;
  return (adf_summary){.total = plain_sum(count, values)};
}

static adf_summary merge(adf_summary left, adf_summary right, double weights[2]) {
  weights[0] = weights[1] = 1;
  return (adf_summary){.total = left.total + right.total};
}

static double value(adf_summary summary) { return summary.total; }

static const adf_rules rules = {.fold = fold,
                                .join = join,
                                .summarize = summarize,
                                .merge = merge,
                                .value = value,
                                .unit_partials = true};

const ad_detail_builtin ad_detail_sum_v2 = ADF_BUILTIN(SUM, join, &rules);
