/* AD_MIN: the negative of the max of the negatives. */
#include "reducers/builtin.h"

static void join(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  *result = (ad_min)(*left, *right);
}

static ad_real fold(adf_folder *folder, ad_real term) {
  return (ad_neg)(folder->max(folder, (ad_neg)(term)));
}

static adf_summary summarize(int64_t count, const double *values, double *partials) {
  return adf_summarize_extreme(count, values, -1, partials);
}

static double value(adf_summary summary) { return -summary.lead; }

static const adf_rules rules = {.fold = fold,
                                .join = join,
                                .summarize = summarize,
                                .merge = adf_merge_extremes,
                                .value = value,
                                .selects = true};

const ad_detail_builtin ad_detail_min_v2 = ADF_BUILTIN(MIN, join, &rules);
