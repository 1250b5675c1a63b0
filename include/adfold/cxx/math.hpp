// The operations of operations.h and the rest of <cmath>, for adfold::real. An unqualified call
// finds them by its arguments, any of which may be a plain number. Include <adfold/adfold.hpp>.
//
// None is a template, so each wins over a template such as std::max that is also in scope.
#ifndef ADFOLD_CXX_MATH_HPP
#define ADFOLD_CXX_MATH_HPP

#include <adfold/detail/public.h>

#include <adfold/cxx/real.hpp>
#include <cmath>

// The names that the standard library has too.
// clang-format off
#define AD_DETAIL_STANDARD_UNARY(X)                                                            \
  X(abs) X(fabs) X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p)      \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh)       \
  X(atanh) X(erf) X(erfc) X(lgamma) X(tgamma) X(floor) X(ceil) X(trunc) X(round) X(rint)       \
  X(nearbyint) X(logb)
#define AD_DETAIL_STANDARD_BINARY(X)                                                           \
  X(max) X(min) X(fmax) X(fmin) X(fdim) X(hypot) X(pow) X(atan2) X(fmod) X(remainder)          \
  X(copysign) X(nextafter)
#define AD_DETAIL_STANDARD_TERNARY(X) X(fma) X(clamp)
#define AD_DETAIL_STANDARD_QUESTIONS(X)                                                        \
  X(isnan) X(isinf) X(isfinite) X(isnormal) X(signbit) X(fpclassify) X(ilogb) X(lround)        \
  X(llround) X(lrint) X(llrint)

namespace adfold {

#define AD_DETAIL_FUNCTION_1(name) \
  AD_DETAIL_FORCED real name(real x) noexcept { return ad_##name(x); }
#define AD_DETAIL_FUNCTION_2(name) \
  AD_DETAIL_FORCED real name(real x, real y) noexcept { return ad_##name(x, y); }
#define AD_DETAIL_FUNCTION_3(name) \
  AD_DETAIL_FORCED real name(real x, real y, real w) noexcept { return ad_##name(x, y, w); }
#define AD_DETAIL_OPERATOR_add AD_DETAIL_MARKED
#define AD_DETAIL_OPERATOR_sub AD_DETAIL_MARKED
#define AD_DETAIL_OPERATOR_mul AD_DETAIL_MARKED
#define AD_DETAIL_OPERATOR_div AD_DETAIL_MARKED
#define AD_DETAIL_OPERATOR_neg AD_DETAIL_MARKED
#define AD_DETAIL_VISIT(name, operands) \
  AD_DETAIL_UNLESS(AD_DETAIL_OPERATOR_##name, AD_DETAIL_FUNCTION_##operands)(name)

// Each operation that is no operator, without its ad_: sin(x), max(x, 0), square(x). Conditions such
// as less(x, y) give a real of 0 or 1, for select(condition, x, y). These work in kernels too.
AD_DETAIL_PUBLIC_OPERATIONS

#define AD_DETAIL_QUESTION(name) \
  inline auto name(real x) noexcept { return std::name(x.value()); }
#define AD_DETAIL_ORDER(name) \
  inline bool name(real x, real y) noexcept { return std::name(x.value(), y.value()); }

// Questions about the number, with a bool or an integer for an answer. They fail a node's tape.
AD_DETAIL_STANDARD_QUESTIONS(AD_DETAIL_QUESTION)
AD_DETAIL_ORDER(isless)
AD_DETAIL_ORDER(islessequal)
AD_DETAIL_ORDER(isgreater)
AD_DETAIL_ORDER(isgreaterequal)
AD_DETAIL_ORDER(islessgreater)
AD_DETAIL_ORDER(isunordered)
// clang-format on

#undef AD_DETAIL_VISIT
#undef AD_DETAIL_QUESTION
#undef AD_DETAIL_ORDER

// As in <cmath>: the length of three, and the functions with an integer or a second result.
inline real hypot(real x, real y, real w) noexcept { return hypot(hypot(x, y), w); }
inline real ldexp(real x, int exponent) noexcept { return ad_ldexp(x, exponent); }
inline real scalbn(real x, int exponent) noexcept { return ad_scalbn(x, exponent); }
inline real scalbln(real x, long exponent) noexcept { return ad_scalbln(x, exponent); }
inline real frexp(real x, int *exponent) noexcept { return ad_frexp(x, exponent); }
inline real modf(real x, real *whole) noexcept { return ad_modf(x, whole); }
inline real remquo(real x, real y, int *quotient) noexcept { return ad_remquo(x, y, quotient); }

}  // namespace adfold

#endif
