// std::complex<adfold::real>. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_COMPLEX_HPP
#define ADFOLD_CXX_COMPLEX_HPP

#include <adfold/cxx/math.hpp>
#include <complex>

namespace adfold {

// Libraries write the complex sqrt and pow with short cuts for numbers on an axis, which lose the
// derivative across that axis. These have none.
namespace detail {

template <class Complex>
Complex complex_sqrt(const Complex &z) {
  const real x = z.real(), y = z.imag();
  if (x == 0 && y == 0) return {sqrt(x), sqrt(y)};  // the derivative is infinite
  const real larger = sqrt(hypot(x, y) / 2 + (x < 0 ? -x : x) / 2), smaller = y / larger / 2;
  if (x >= 0) return {larger, smaller};
  return signbit(y) ? Complex(-smaller, -larger) : Complex(smaller, larger);
}

template <class Complex>
Complex complex_pow(const Complex &z, const Complex &exponent) {
  const real x = z.real(), y = z.imag(), a = exponent.real(), b = exponent.imag();
  // At the origin the derivative is 0, 1 or infinite, as that of a real power is.
  if (x == 0 && y == 0) return {pow(x, a), a > 0 ? pow(y, a) : real()};
  const real radius = hypot(x, y), angle = atan2(y, x);
  const real size = pow(radius, a) * exp(-b * angle), turn = a * angle + b * log(radius);
  return {size * cos(turn), size * sin(turn)};
}

template <class Real, class Number>
using if_mixed = std::enable_if_t<std::is_same_v<Real, real> && std::is_arithmetic_v<Number>, int>;

}  // namespace detail

// A complex with a plain number, as in `2.0 * z`: the standard operators want operands of one type.
#define AD_DETAIL_MIXED(symbol)                                           \
  template <class Real, class Number, detail::if_mixed<Real, Number> = 0> \
  auto operator symbol(const std::complex<Real> &z, Number x) {           \
    return z symbol Real(x);                                              \
  }                                                                       \
  template <class Real, class Number, detail::if_mixed<Real, Number> = 0> \
  auto operator symbol(Number x, const std::complex<Real> &z) {           \
    return Real(x) symbol z;                                              \
  }
AD_DETAIL_MIXED(+)
AD_DETAIL_MIXED(-)
AD_DETAIL_MIXED(*)
AD_DETAIL_MIXED(/)
AD_DETAIL_MIXED(==)
AD_DETAIL_MIXED(!=)
#undef AD_DETAIL_MIXED

}  // namespace adfold

// Only libstdc++ has a complex of any type.
#ifdef __GLIBCXX__
namespace std {

template <>
inline complex<adfold::real> sqrt(const complex<adfold::real> &z) {
  return adfold::detail::complex_sqrt(z);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const complex<adfold::real> &exponent) {
  return adfold::detail::complex_pow(z, exponent);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const adfold::real &exponent) {
  return adfold::detail::complex_pow<complex<adfold::real>>(z, exponent);
}

// Without this, pow(z, 2.5) would call the overload for an int, and give the square.
template <class Real, class Number, adfold::detail::if_mixed<Real, Number> = 0,
          enable_if_t<is_floating_point_v<Number>, int> = 0>
complex<Real> pow(const complex<Real> &z, Number exponent) {
  return adfold::detail::complex_pow<complex<Real>>(z, Real(exponent));
}

}  // namespace std
#endif

#endif
