// The operations of operations.h and the rest of <cmath>, for adfold::real. An unqualified call
// finds them by its arguments, any of which may be a plain number. Include <adfold/adfold.hpp>.
//
// Those of C++17's <cmath> are no templates, so each wins over a template such as std::max that is
// also in scope. Those that take a detail::last_resort yield to a program's own of the same name.
#ifndef ADFOLD_CXX_MATH_HPP
#define ADFOLD_CXX_MATH_HPP

#include <adfold/detail/public.h>

#include <adfold/cxx/real.hpp>
#include <cmath>
#if __cplusplus >= 202002L
#include <numbers>
#endif

// The names that the standard library has too.
// clang-format off
#define AD_DETAIL_STANDARD_UNARY(X) X(abs) AD_DETAIL_STANDARD_FLOATING(X)
#define AD_DETAIL_STANDARD_FLOATING(X)                                                         \
  X(fabs) X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p)      \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh)       \
  X(atanh) X(erf) X(erfc) X(lgamma) X(tgamma) X(floor) X(ceil) X(trunc) X(round) X(rint)       \
  X(nearbyint) X(logb)
#define AD_DETAIL_STANDARD_BINARY(X)                                                           \
  X(max) X(min) X(fmax) X(fmin) X(fdim) X(hypot) X(pow) X(atan2) X(fmod) X(remainder)          \
  X(copysign) X(nextafter)
#define AD_DETAIL_STANDARD_TERNARY(X) X(fma) X(clamp)
#define AD_DETAIL_STANDARD_NUMBER_QUESTIONS(X)                                                 \
  X(isnormal) X(signbit) X(fpclassify) X(ilogb) X(lround) X(llround) X(lrint) X(llrint)
#define AD_DETAIL_STANDARD_QUESTIONS(X)                                                        \
  X(isnan) X(isinf) X(isfinite) AD_DETAIL_STANDARD_NUMBER_QUESTIONS(X)

namespace adfold {

namespace detail {

// A real or a number, by a conversion so poor that any other viable overload is preferred.
struct last_resort {
  template <class Number, std::enable_if_t<std::is_convertible_v<const Number &, real>, int> = 0>
  last_resort(const Number &x) noexcept : number(x) {}
  real number;
};

}  // namespace detail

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
AD_DETAIL_PUBLIC_BASICS

#define AD_DETAIL_QUESTION(name) \
  inline auto name(real x) { return std::name(x.value()); }
#define AD_DETAIL_ORDER(name, operation)                                                    \
  inline bool name(real x, detail::compared y) noexcept {                                   \
    return detail::decide(AD_DETAIL_OP_##operation, std::name(ad_real(x).value, y.x.value), x, y); \
  }

// Questions about the number, with a bool or an integer for an answer. They fail a node's tape.
AD_DETAIL_STANDARD_NUMBER_QUESTIONS(AD_DETAIL_QUESTION)

// The questions that a traced body can branch on too.
inline bool isnan(real x) noexcept {
  return ad_detail_is_node(ad_real(x).id) ? x != x : std::isnan(ad_real(x).value);
}
inline bool isinf(real x) noexcept {
  return ad_detail_is_node(ad_real(x).id) ? abs(x) > DBL_MAX : std::isinf(ad_real(x).value);
}
inline bool isfinite(real x) noexcept {
  return ad_detail_is_node(ad_real(x).id) ? abs(x) <= DBL_MAX : std::isfinite(ad_real(x).value);
}

// The quiet comparisons, which are decisions as the operators are.
AD_DETAIL_ORDER(isless, less)
AD_DETAIL_ORDER(islessequal, less_equal)
AD_DETAIL_ORDER(isgreater, greater)
AD_DETAIL_ORDER(isgreaterequal, greater_equal)
inline bool isunordered(real x, real y) noexcept { return (isnan)(x) || (isnan)(y); }
inline bool islessgreater(real x, detail::compared y) noexcept { return !isunordered(x, y.x) && x != y; }
// clang-format on

#undef AD_DETAIL_VISIT
#undef AD_DETAIL_QUESTION
#undef AD_DETAIL_ORDER

// As in <cmath>: the length of three, and the functions with an integer or a second result.
inline real hypot(real x, real y, real w) noexcept { return hypot(hypot(x, y), w); }
inline real ldexp(real x, int exponent) noexcept { return ad_ldexp(x, exponent); }
inline real scalbn(real x, int exponent) noexcept { return ad_scalbn(x, exponent); }
inline real scalbln(real x, long exponent) noexcept { return ad_scalbln(x, exponent); }
inline real frexp(real x, int *exponent) {
  const real fraction = ad_frexp(x, exponent);
  detail::leave_if_abandoned();
  return fraction;
}
inline real modf(real x, real *whole) noexcept { return ad_modf(x, whole); }
inline real remquo(real x, real y, int *quotient) {
  const real rest = ad_remquo(x, y, quotient);
  detail::leave_if_abandoned();
  return rest;
}

// As in C++20: exact at both ends, and monotonic in t. It works in kernels too.
template <class = void>
real(lerp)(detail::last_resort from, detail::last_resort to, detail::last_resort t) noexcept {
  const real weighted = t.number * to.number + (1 - t.number) * from.number;
  const real a = stop_derivative(from.number), b = stop_derivative(to.number),
             part = stop_derivative(t.number);
  // The weighted sum has those properties if the ends lie either side of 0, where b - a may
  // overflow.
  const real straddles = logical_and(less_equal(min(a, b), 0), greater_equal(max(a, b), 0));
  const real stepped = a + part * (select(straddles, a, b) - a);
  const real is_above = equal(greater(part, 1), greater(b, a));
  const real bounded =
      select(equal(part, 1), b, select(is_above, max(stepped, b), min(stepped, b)));
  return replace_value(weighted, select(straddles, weighted, bounded));
}

// As in C++20: half the sum, which never overflows. It works in kernels too.
template <class = void>
real(midpoint)(detail::last_resort x, detail::last_resort y) noexcept {
  const real size = max(abs(stop_derivative(x.number)), abs(stop_derivative(y.number)));
  const real scale = select(greater(size, DBL_MAX / 2), 0.5, 1);
  return (x.number * scale + y.number * scale) * (0.5 / scale);
}

}  // namespace adfold

// clang-format off
#define AD_DETAIL_STANDARD_NUMBERS(X)                                                          \
  X(e) X(log2e) X(log10e) X(pi) X(inv_pi) X(inv_sqrtpi) X(ln2) X(ln10) X(sqrt2) X(sqrt3)       \
  X(inv_sqrt3) X(egamma) X(phi)
// clang-format on

#ifdef __cpp_lib_math_constants
#define AD_DETAIL_CONSTANT(name)                                       \
  template <>                                                          \
  inline constexpr adfold::real std::numbers::name##_v<adfold::real> = \
      std::numbers::name##_v<double>;
AD_DETAIL_STANDARD_NUMBERS(AD_DETAIL_CONSTANT)
#undef AD_DETAIL_CONSTANT
#endif

#endif
