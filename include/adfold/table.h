/* Math as a table. A model that calls through an ad_math can have any function
 * replaced (a smooth max, a vendor's cos) in any mode and form. Nothing here is process-wide:
 * ad_max and the reducers never change. */
#ifndef ADFOLD_TABLE_H
#define ADFOLD_TABLE_H

#include <adfold/real.h>
#include <stddef.h>

/* The types of the entries. */
typedef ad_real (*ad_unary)(ad_real x);
typedef ad_real (*ad_binary)(ad_real x, ad_real y);
typedef ad_real (*ad_ternary)(ad_real x, ad_real y, ad_real w);

/* One entry for each operation on ad_real alone. New entries are added at the end. An entry that is
 * written in ad_real operations runs on every executor. */
typedef struct ad_math {
  size_t size; /* of the library's own table */
  ad_unary neg, square, abs, fabs, sqrt, cbrt, exp, exp2, expm1, log, log2, log10, log1p, sin, cos,
      tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, erf, erfc, lgamma, tgamma,
      floor, ceil, trunc, round, rint, nearbyint, logb, logical_not;
  ad_binary add, sub, mul, div, max, min, fmax, fmin, fdim, hypot, pow, atan2, fmod, remainder,
      copysign, nextafter, less, less_equal, greater, greater_equal, equal, not_equal, logical_and,
      logical_or;
  ad_ternary fma, select, clamp;
} ad_math;

/* The table of ad_sin, ad_max and the rest, which is static. Copy it to replace entries. */
AD_API const ad_math *ad_math_standard(void);

#endif
