/* Every operation as a real symbol, and the standard table of them. */
#include <adfold/operations.h>
#include <adfold/table.h>

/* The operations that users see, with their numbers of operands. */
// clang-format off
#define PUBLIC_OPERATIONS(X) \
  X(add, 2) X(sub, 2) X(mul, 2) X(div, 2) X(neg, 1) X(square, 1) X(abs, 1) X(fabs, 1) X(fma, 3) \
  X(max, 2) X(min, 2) X(fmax, 2) X(fmin, 2) X(fdim, 2) X(sqrt, 1) X(cbrt, 1) X(hypot, 2) \
  X(pow, 2) X(exp, 1) X(exp2, 1) X(expm1, 1) X(log, 1) X(log2, 1) X(log10, 1) X(log1p, 1) \
  X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) X(atan2, 2) X(sinh, 1) \
  X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1) X(erf, 1) X(erfc, 1) X(lgamma, 1) \
  X(tgamma, 1) X(floor, 1) X(ceil, 1) X(trunc, 1) X(round, 1) X(rint, 1) X(nearbyint, 1) \
  X(logb, 1) X(fmod, 2) X(remainder, 2) X(copysign, 2) X(nextafter, 2) X(less, 2) \
  X(less_equal, 2) X(greater, 2) X(greater_equal, 2) X(equal, 2) X(not_equal, 2) \
  X(logical_and, 2) X(logical_or, 2) X(logical_not, 1) X(select, 3) X(clamp, 3)
// clang-format on

#define SYMBOL_1(name) \
  ad_real(ad_##name)(ad_real x) { return ad_detail_##name(x); }
#define SYMBOL_2(name) \
  ad_real(ad_##name)(ad_real x, ad_real y) { return ad_detail_##name(x, y); }
#define SYMBOL_3(name) \
  ad_real(ad_##name)(ad_real x, ad_real y, ad_real w) { return ad_detail_##name(x, y, w); }
#define SYMBOL(name, operands) SYMBOL_##operands(name)
PUBLIC_OPERATIONS(SYMBOL)

#define ENTRY(name, operands) .name = ad_##name,

const ad_math *ad_math_standard(void) {
  static const ad_math table = {.size = sizeof table, PUBLIC_OPERATIONS(ENTRY)};
  return &table;
}

ad_real(ad_constant)(double value) { return ad_constant(value); }

ad_real(ad_dual)(double value, double tangent) { return ad_dual(value, tangent); }

double(ad_value)(ad_real x) { return ad_value(x); }

double ad_detail_log_gamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}
