// Functions of Eigen's on one scalar that treat a zero specially: the test by which sparseView and
// prune drop entries, and the complex square roots.
#ifndef ADFOLD_DETAIL_EIGEN_SMALL_VALUES_HPP
#define ADFOLD_DETAIL_EIGEN_SMALL_VALUES_HPP

#include <adfold/cxx/complex.hpp>
#include <adfold/detail/eigen/rule.hpp>

namespace adfold::detail::eigen {

inline bool is_constant(const real &x) { return id_of(x) == 0; }
inline bool is_constant(const std::complex<real> &z) {
  return is_constant(z.real()) && is_constant(z.imag());
}

inline bool equals_zero(const real &x) { return x == 0; }
inline bool equals_zero(const std::complex<real> &z) { return z.real() == 0 && z.imag() == 0; }

template <class Scalar>
struct fuzzy {
  template <class Any>
  static double size(const Any &x) {
    return std::abs(number_of()(x));
  }

  // What lies under a positive bound stays there when it moves a little. Under a bound of 0 only a
  // constant does, so sparseView and prune, whose reference is 0, keep any other zero. With another
  // reference this may be isZero(0) or sparseView(1, 0), which look alike here. That is a decision.
  template <class Other>
  static bool isMuchSmallerThan(const Scalar &x, const Other &y, const real &precision) {
    const double bound = size(y) * precision.value();
    if (bound != 0 || size(x) != 0) return size(x) <= bound;
    return size(y) == 0 ? is_constant(x) : equals_zero(x);
  }

  static bool isApprox(const Scalar &x, const Scalar &y, const real &precision) {
    return std::abs(number_of()(x) - number_of()(y)) <=
           std::fmin(size(x), size(y)) * precision.value();
  }

  static bool isApproxOrLessThan(const real &x, const real &y, const real &precision) {
    return x.value() <= y.value() || isApprox(x, y, precision);
  }
};

}  // namespace adfold::detail::eigen

namespace Eigen::internal {

template <class Scalar>
struct scalar_fuzzy_impl;

template <>
struct scalar_fuzzy_impl<adfold::real> : adfold::detail::eigen::fuzzy<adfold::real> {};

template <>
struct scalar_fuzzy_impl<std::complex<adfold::real>>
    : adfold::detail::eigen::fuzzy<std::complex<adfold::real>> {};

template <class Scalar>
struct sqrt_impl;
template <class Scalar>
struct rsqrt_impl;

template <>
struct sqrt_impl<std::complex<adfold::real>> {
  static std::complex<adfold::real> run(const std::complex<adfold::real> &z) {
    return std::sqrt(z);
  }
};

template <>
struct rsqrt_impl<std::complex<adfold::real>> {
  static std::complex<adfold::real> run(const std::complex<adfold::real> &z) {
    return adfold::real(1) / std::sqrt(z);
  }
};

}  // namespace Eigen::internal

#endif
