/* AD_MAX, and what AD_MIN shares with it. Ties share the derivative, and the first NaN wins. */
#include "reducers/builtin.h"

static void join(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  *result = (ad_max)(*left, *right);
}

static ad_real fold(adf_folder *folder, ad_real term) { return folder->max(folder, term); }

double adf_plain_max(int64_t count, const double *values, double sign) {
  double top = sign * values[0];
  for (int64_t k = 0; k < count; k++) {
    double term = sign * values[k];
    if (AD_DETAIL_LIKELY(islessequal(term, top))) continue;
    if (isnan(term)) return term;
    top = term;
  }
  return top;
}

adf_summary adf_summarize_extreme(int64_t count, const double *values, double sign,
                                  double *partials) {
  double top = adf_plain_max(count, values, sign), winner = sign * top;
  if (isnan(top)) {
    bool seen = false;
    for (int64_t k = 0; partials && k < count; k++) {
      partials[k] = !seen && isnan(values[k]);
      seen = seen || isnan(values[k]);
    }
    return (adf_summary){top, 1};
  }
  int64_t ties = 0;
  for (int64_t k = 0; k < count; k++) ties += values[k] == winner;
  double share = 1 / (double)ties;
  for (int64_t k = 0; partials && k < count; k++) partials[k] = values[k] == winner ? share : 0;
  return (adf_summary){top, (double)ties};
}

adf_summary adf_merge_extremes(adf_summary left, adf_summary right, double weights[2]) {
  if (left.lead == right.lead) {
    double ties = left.total + right.total;
    weights[0] = left.total / ties;
    weights[1] = right.total / ties;
    return (adf_summary){left.lead, ties};
  }
  bool left_wins = isnan(left.lead) || isgreater(left.lead, right.lead);
  weights[0] = left_wins;
  weights[1] = !left_wins;
  return left_wins ? left : right;
}

static adf_summary summarize(int64_t count, const double *values, double *partials) {
  return adf_summarize_extreme(count, values, 1, partials);
}

static double value(adf_summary summary) { return summary.lead; }

static const adf_rules rules = {.fold = fold,
                                .join = join,
                                .summarize = summarize,
                                .merge = adf_merge_extremes,
                                .value = value,
                                .selects = true};

const ad_detail_builtin ad_detail_max_v2 = ADF_BUILTIN(MAX, join, &rules);
