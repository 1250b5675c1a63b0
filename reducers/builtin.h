/* What the files of the built-in reducers share. */
#ifndef ADFOLD_REDUCERS_BUILTIN_H
#define ADFOLD_REDUCERS_BUILTIN_H

#include <adfold/operations.h>
#include <adfold/traits.h>

#include "reducers/rules.h"
#include "tape/directed.h"

/* The initialiser of the built-in reducer AD_NAME. */
#define ADF_BUILTIN(NAME, join_function, its_rules)     \
  {                                                     \
    .reducer = {                                        \
      .size = sizeof(ad_reducer),                       \
      .name = "AD_" #NAME,                              \
      .width = 1,                                       \
      .identity = (const double[]){AD_IDENTITY_##NAME}, \
      .join = join_function,                            \
      .detail = its_rules                               \
    }                                                   \
  }

/* The number `value`, whose derivative is `partial` times that of x. */
ad_real adf_linearized(ad_real value, ad_real partial, ad_real x);

/* The number of x, with no derivative. It still carries x's error, and may be a node. */
static inline ad_real adf_passive(ad_real x) {
  return adf_linearized(x, ad_constant(0.0), ad_constant(0.0));
}

/* The largest of `sign` times at least one number, or the first NaN. */
double adf_plain_max(int64_t count, const double *values, double sign);

/* The rules of a max of `sign` times the terms. A summary is that max, and how many terms tie. */
adf_summary adf_summarize_extreme(int64_t count, const double *values, double sign,
                                  double *partials);
adf_summary adf_merge_extremes(adf_summary left, adf_summary right, double weights[2]);

#endif
