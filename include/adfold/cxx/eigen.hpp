// Makes adfold::real an Eigen scalar, whether Eigen is included before this, after it or never.
// Include <adfold/adfold.hpp>. Its products, solvers and decompositions then run in double, and get
// their derivatives from their equations. See docs/eigen.md.
//
// Matrices of real and of double are not declared to mix: Eigen's mixed products cast their scalar
// factors to double, and would drop the derivative.
#ifndef ADFOLD_CXX_EIGEN_HPP
#define ADFOLD_CXX_EIGEN_HPP

#include <adfold/cxx/real.hpp>
#include <adfold/detail/eigen/cholesky.hpp>
#include <adfold/detail/eigen/exponential.hpp>
#include <adfold/detail/eigen/general.hpp>
#include <adfold/detail/eigen/in_place.hpp>
#include <adfold/detail/eigen/iterative.hpp>
#include <adfold/detail/eigen/lu.hpp>
#include <adfold/detail/eigen/products.hpp>
#include <adfold/detail/eigen/qr.hpp>
#include <adfold/detail/eigen/refused.hpp>
#include <adfold/detail/eigen/small_values.hpp>
#include <adfold/detail/eigen/sparse_direct.hpp>
#include <adfold/detail/eigen/svd.hpp>
#include <adfold/detail/eigen/symmetric.hpp>

namespace adfold {

// Eigen's cast<double>() converts each entry with an unqualified call, which finds this. A real
// itself refuses the conversion.
template <class From, class To, std::enable_if_t<std::is_floating_point_v<To>, int> = 0>
To cast(const real &x) {
  return static_cast<To>(x.value());
}

}  // namespace adfold

namespace Eigen {

template <class Scalar>
struct NumTraits;

template <>
struct NumTraits<adfold::real> {
  using Real = adfold::real;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = Real;
  using Limits = std::numeric_limits<Real>;

  enum {
    IsInteger = 0,
    IsSigned = 1,
    IsComplex = 0,
    RequireInitialization = 1,
    ReadCost = 3,
    AddCost = 40,  // instructions, which also keeps Eigen from unrolling
    MulCost = 40
  };

  static constexpr Real epsilon() { return Limits::epsilon(); }
  static constexpr Real dummy_precision() { return 1e-12; }
  static constexpr Real highest() { return Limits::max(); }
  static constexpr Real lowest() { return Limits::lowest(); }
  static constexpr Real infinity() { return Limits::infinity(); }
  static constexpr Real quiet_NaN() { return Limits::quiet_NaN(); }
  static constexpr int digits() { return Limits::digits; }
  static constexpr int digits10() { return Limits::digits10; }
  static constexpr int max_digits10() { return Limits::max_digits10; }
  static constexpr int min_exponent() { return Limits::min_exponent; }
  static constexpr int max_exponent() { return Limits::max_exponent; }
};

}  // namespace Eigen

#endif
