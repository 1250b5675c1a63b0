/* Operations on ad_real, named ad_ plus the libm name. docs/edges.md has their rules at ties, NaN,
 * kinks and infinities. None can fail: an error in an operand is carried by the result.
 *
 * Each is a macro, which is inline and takes an ad_real or any C number for each operand, and also
 * a function of the same name, for tables and other languages. */
#ifndef ADFOLD_OPERATIONS_H
#define ADFOLD_OPERATIONS_H

// clang-format off
#include <adfold/detail/hide_macros.h>
#include <adfold/detail/scalar.h>
#include <adfold/detail/restore_macros.h>
// clang-format on
#include <adfold/real.h>

/* Arithmetic. ad_abs has derivative 0 at 0. */
AD_API ad_real ad_add(ad_real x, ad_real y);
AD_API ad_real ad_sub(ad_real x, ad_real y);
AD_API ad_real ad_mul(ad_real x, ad_real y);
AD_API ad_real ad_div(ad_real x, ad_real y);
AD_API ad_real ad_neg(ad_real x);
AD_API ad_real ad_square(ad_real x);
AD_API ad_real ad_abs(ad_real x);
AD_API ad_real ad_fabs(ad_real x);
AD_API ad_real ad_fma(ad_real x, ad_real y, ad_real w);

/* Each of two tied operands gets half the derivative. In ad_max and ad_min the first NaN wins;
 * ad_fmax and ad_fmin skip it. */
AD_API ad_real ad_max(ad_real x, ad_real y);
AD_API ad_real ad_min(ad_real x, ad_real y);
AD_API ad_real ad_fmax(ad_real x, ad_real y);
AD_API ad_real ad_fmin(ad_real x, ad_real y);
AD_API ad_real ad_fdim(ad_real x, ad_real y);

/* Powers and logarithms. */
AD_API ad_real ad_sqrt(ad_real x);
AD_API ad_real ad_cbrt(ad_real x);
AD_API ad_real ad_hypot(ad_real x, ad_real y);
AD_API ad_real ad_pow(ad_real x, ad_real y);
AD_API ad_real ad_exp(ad_real x);
AD_API ad_real ad_exp2(ad_real x);
AD_API ad_real ad_expm1(ad_real x);
AD_API ad_real ad_log(ad_real x);
AD_API ad_real ad_log2(ad_real x);
AD_API ad_real ad_log10(ad_real x);
AD_API ad_real ad_log1p(ad_real x);

/* Circular and hyperbolic functions. */
AD_API ad_real ad_sin(ad_real x);
AD_API ad_real ad_cos(ad_real x);
AD_API ad_real ad_tan(ad_real x);
AD_API ad_real ad_asin(ad_real x);
AD_API ad_real ad_acos(ad_real x);
AD_API ad_real ad_atan(ad_real x);
AD_API ad_real ad_atan2(ad_real y, ad_real x);
AD_API ad_real ad_sinh(ad_real x);
AD_API ad_real ad_cosh(ad_real x);
AD_API ad_real ad_tanh(ad_real x);
AD_API ad_real ad_asinh(ad_real x);
AD_API ad_real ad_acosh(ad_real x);
AD_API ad_real ad_atanh(ad_real x);

/* Error and gamma functions. */
AD_API ad_real ad_erf(ad_real x);
AD_API ad_real ad_erfc(ad_real x);
AD_API ad_real ad_lgamma(ad_real x);
AD_API ad_real ad_tgamma(ad_real x);

/* Steps, whose derivative is 0 everywhere. */
AD_API ad_real ad_floor(ad_real x);
AD_API ad_real ad_ceil(ad_real x);
AD_API ad_real ad_trunc(ad_real x);
AD_API ad_real ad_round(ad_real x);
AD_API ad_real ad_rint(ad_real x);
AD_API ad_real ad_nearbyint(ad_real x);
AD_API ad_real ad_logb(ad_real x);

/* Functions with jumps. The derivative is that of the piece that gave the value. */
AD_API ad_real ad_fmod(ad_real x, ad_real y);
AD_API ad_real ad_remainder(ad_real x, ad_real y);
AD_API ad_real ad_copysign(ad_real x, ad_real y);
AD_API ad_real ad_nextafter(ad_real x, ad_real y);

/* Comparisons and logic give 0 or 1, with no derivative. Anything but 0 counts as true. Give the
 * result to ad_branch, or to ad_select, which works in kernels too. */
AD_API ad_real ad_less(ad_real x, ad_real y);
AD_API ad_real ad_less_equal(ad_real x, ad_real y);
AD_API ad_real ad_greater(ad_real x, ad_real y);
AD_API ad_real ad_greater_equal(ad_real x, ad_real y);
AD_API ad_real ad_equal(ad_real x, ad_real y);
AD_API ad_real ad_not_equal(ad_real x, ad_real y);
AD_API ad_real ad_logical_and(ad_real x, ad_real y);
AD_API ad_real ad_logical_or(ad_real x, ad_real y);
AD_API ad_real ad_logical_not(ad_real x);

/* Whether a condition is not 0, for C's own control flow: `if (ad_branch(ad_less(x, y)))`. If it
 * rests on two equal numbers whose derivatives differ, the sweep or the driver fails with
 * AD_ERROR_BRANCH and names this line. Your own duals carry that error instead. A kernel's
 * node fails its tape. The function takes the place to name, whose text it copies. */
#define ad_branch(...) ad_detail_branch(AD_DETAIL_REAL(__VA_ARGS__), __FILE__, __LINE__)
AD_API bool ad_branch_at(ad_real condition, const char *file, int line);

/* x where the condition is not 0, else y. Nothing of the other arm reaches the result: it may be
 * NaN, and in a kernel it may read out of range. */
AD_API ad_real ad_select(ad_real condition, ad_real x, ad_real y);

/* x, limited to [low, high]. An x that is on a bound keeps its whole derivative. */
AD_API ad_real ad_clamp(ad_real x, ad_real low, ad_real high);

/* Functions with an integer operand or a second result. A null pointer gives a result that carries
 * an error. A kernel's node has no `int` to give, so ad_frexp and ad_remquo fail its tape. */
AD_API ad_real ad_ldexp(ad_real x, int exponent);
AD_API ad_real ad_scalbn(ad_real x, int exponent);
AD_API ad_real ad_scalbln(ad_real x, long exponent);
AD_API ad_real ad_frexp(ad_real x, int *exponent);
AD_API ad_real ad_modf(ad_real x, ad_real *whole);
AD_API ad_real ad_remquo(ad_real x, ad_real y, int *quotient);

/* The rest is the macros. */

#define AD_DETAIL_CALL_1(name, ...) AD_DETAIL_OPERATION(name)(AD_DETAIL_REAL(__VA_ARGS__))
#define AD_DETAIL_CALL_2(name, x, y) AD_DETAIL_OPERATION(name)(AD_DETAIL_REAL(x), AD_DETAIL_REAL(y))
#define AD_DETAIL_CALL_3(name, x, y, w) \
  AD_DETAIL_OPERATION(name)(AD_DETAIL_REAL(x), AD_DETAIL_REAL(y), AD_DETAIL_REAL(w))

#define ad_add(x, y) AD_DETAIL_CALL_2(add, x, y)
#define ad_sub(x, y) AD_DETAIL_CALL_2(sub, x, y)
#define ad_mul(x, y) AD_DETAIL_CALL_2(mul, x, y)
#define ad_div(x, y) AD_DETAIL_CALL_2(div, x, y)
#define ad_neg(...) AD_DETAIL_CALL_1(neg, __VA_ARGS__)
#define ad_square(...) AD_DETAIL_CALL_1(square, __VA_ARGS__)
#define ad_abs(...) AD_DETAIL_CALL_1(abs, __VA_ARGS__)
#define ad_fabs(...) AD_DETAIL_CALL_1(fabs, __VA_ARGS__)
#define ad_fma(x, y, w) AD_DETAIL_CALL_3(fma, x, y, w)
/* These two paste their names at once, before a macro of that name could replace them. */
#define ad_max(x, y) AD_DETAIL_OPERATION(max)(AD_DETAIL_REAL(x), AD_DETAIL_REAL(y))
#define ad_min(x, y) AD_DETAIL_OPERATION(min)(AD_DETAIL_REAL(x), AD_DETAIL_REAL(y))
#define ad_fmax(x, y) AD_DETAIL_CALL_2(fmax, x, y)
#define ad_fmin(x, y) AD_DETAIL_CALL_2(fmin, x, y)
#define ad_fdim(x, y) AD_DETAIL_CALL_2(fdim, x, y)
#define ad_sqrt(...) AD_DETAIL_CALL_1(sqrt, __VA_ARGS__)
#define ad_cbrt(...) AD_DETAIL_CALL_1(cbrt, __VA_ARGS__)
#define ad_hypot(x, y) AD_DETAIL_CALL_2(hypot, x, y)
#define ad_pow(x, y) AD_DETAIL_CALL_2(pow, x, y)
#define ad_exp(...) AD_DETAIL_CALL_1(exp, __VA_ARGS__)
#define ad_exp2(...) AD_DETAIL_CALL_1(exp2, __VA_ARGS__)
#define ad_expm1(...) AD_DETAIL_CALL_1(expm1, __VA_ARGS__)
#define ad_log(...) AD_DETAIL_CALL_1(log, __VA_ARGS__)
#define ad_log2(...) AD_DETAIL_CALL_1(log2, __VA_ARGS__)
#define ad_log10(...) AD_DETAIL_CALL_1(log10, __VA_ARGS__)
#define ad_log1p(...) AD_DETAIL_CALL_1(log1p, __VA_ARGS__)
#define ad_sin(...) AD_DETAIL_CALL_1(sin, __VA_ARGS__)
#define ad_cos(...) AD_DETAIL_CALL_1(cos, __VA_ARGS__)
#define ad_tan(...) AD_DETAIL_CALL_1(tan, __VA_ARGS__)
#define ad_asin(...) AD_DETAIL_CALL_1(asin, __VA_ARGS__)
#define ad_acos(...) AD_DETAIL_CALL_1(acos, __VA_ARGS__)
#define ad_atan(...) AD_DETAIL_CALL_1(atan, __VA_ARGS__)
#define ad_atan2(x, y) AD_DETAIL_CALL_2(atan2, x, y)
#define ad_sinh(...) AD_DETAIL_CALL_1(sinh, __VA_ARGS__)
#define ad_cosh(...) AD_DETAIL_CALL_1(cosh, __VA_ARGS__)
#define ad_tanh(...) AD_DETAIL_CALL_1(tanh, __VA_ARGS__)
#define ad_asinh(...) AD_DETAIL_CALL_1(asinh, __VA_ARGS__)
#define ad_acosh(...) AD_DETAIL_CALL_1(acosh, __VA_ARGS__)
#define ad_atanh(...) AD_DETAIL_CALL_1(atanh, __VA_ARGS__)
#define ad_erf(...) AD_DETAIL_CALL_1(erf, __VA_ARGS__)
#define ad_erfc(...) AD_DETAIL_CALL_1(erfc, __VA_ARGS__)
#define ad_lgamma(...) AD_DETAIL_CALL_1(lgamma, __VA_ARGS__)
#define ad_tgamma(...) AD_DETAIL_CALL_1(tgamma, __VA_ARGS__)
#define ad_floor(...) AD_DETAIL_CALL_1(floor, __VA_ARGS__)
#define ad_ceil(...) AD_DETAIL_CALL_1(ceil, __VA_ARGS__)
#define ad_trunc(...) AD_DETAIL_CALL_1(trunc, __VA_ARGS__)
#define ad_round(...) AD_DETAIL_CALL_1(round, __VA_ARGS__)
#define ad_rint(...) AD_DETAIL_CALL_1(rint, __VA_ARGS__)
#define ad_nearbyint(...) AD_DETAIL_CALL_1(nearbyint, __VA_ARGS__)
#define ad_logb(...) AD_DETAIL_CALL_1(logb, __VA_ARGS__)
#define ad_fmod(x, y) AD_DETAIL_CALL_2(fmod, x, y)
#define ad_remainder(x, y) AD_DETAIL_CALL_2(remainder, x, y)
#define ad_copysign(x, y) AD_DETAIL_CALL_2(copysign, x, y)
#define ad_nextafter(x, y) AD_DETAIL_CALL_2(nextafter, x, y)
#define ad_less(x, y) AD_DETAIL_CALL_2(less, x, y)
#define ad_less_equal(x, y) AD_DETAIL_CALL_2(less_equal, x, y)
#define ad_greater(x, y) AD_DETAIL_CALL_2(greater, x, y)
#define ad_greater_equal(x, y) AD_DETAIL_CALL_2(greater_equal, x, y)
#define ad_equal(x, y) AD_DETAIL_CALL_2(equal, x, y)
#define ad_not_equal(x, y) AD_DETAIL_CALL_2(not_equal, x, y)
#define ad_logical_and(x, y) AD_DETAIL_CALL_2(logical_and, x, y)
#define ad_logical_or(x, y) AD_DETAIL_CALL_2(logical_or, x, y)
#define ad_logical_not(...) AD_DETAIL_CALL_1(logical_not, __VA_ARGS__)
#define ad_select(x, y, w) AD_DETAIL_CALL_3(select, x, y, w)
#define ad_clamp(x, y, w) AD_DETAIL_CALL_3(clamp, x, y, w)
#define ad_ldexp(x, other) (ad_ldexp)(AD_DETAIL_REAL(x), other)
#define ad_scalbn(x, other) (ad_scalbn)(AD_DETAIL_REAL(x), other)
#define ad_scalbln(x, other) (ad_scalbln)(AD_DETAIL_REAL(x), other)
#define ad_frexp(x, other) (ad_frexp)(AD_DETAIL_REAL(x), other)
#define ad_modf(x, other) (ad_modf)(AD_DETAIL_REAL(x), other)
#define ad_remquo(x, y, quotient) (ad_remquo)(AD_DETAIL_REAL(x), AD_DETAIL_REAL(y), quotient)

#endif
