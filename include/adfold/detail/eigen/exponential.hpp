// The exponential of a matrix. For a scalar that it does not know, Eigen goes through a Schur form.
// This sends it to scaling and squaring instead, which is arithmetic and one solve, with no branch.
#ifndef ADFOLD_DETAIL_EIGEN_EXPONENTIAL_HPP
#define ADFOLD_DETAIL_EIGEN_EXPONENTIAL_HPP

#include <adfold/detail/eigen/rule.hpp>

namespace Eigen::internal {

// Eigen picks the method by converting this to its true_type, which is not declared yet.
template <>
struct is_exp_known_type<adfold::real> {
  template <class Tag, std::enable_if_t<Tag::value != 0, int> = 0>
  operator Tag() const {
    return {};
  }
};

// The odd and the even terms of the numerator of Pade's approximant. The degree is never lowered
// for a small matrix, whose derivative need not be small.
template <class Matrix>
struct matrix_exp_computeUV<Matrix, adfold::real> {
  static constexpr int degree = 13;

  // Up to this 1-norm the approximant's derivative is exact in double (Al-Mohy and Higham, 2009).
  static constexpr double largest_norm = 4.74;

  template <class Argument>
  static void run(const Argument &argument, Matrix &odd, Matrix &even, int &squarings) {
    Matrix a = argument;
    const double norm =
        a.size() == 0 ? 0 : adfold::detail::eigen::numbers(a).cwiseAbs().colwise().sum().maxCoeff();
    squarings =
        std::isfinite(norm) && norm > largest_norm ? std::ilogb(norm / largest_norm) + 1 : 0;
    a *= adfold::real(std::ldexp(1.0, -squarings));

    double coefficients[degree + 1] = {1};
    for (int k = 0; k < degree; k++)
      coefficients[k + 1] = coefficients[k] * (degree - k) / ((2 * degree - k) * (k + 1));

    const Matrix square = a * a;
    Matrix power = square;
    even = Matrix::Identity(a.rows(), a.cols());
    odd = even * adfold::real(coefficients[1]);
    for (int k = 2; k < degree; k += 2) {
      if (k > 2) power = power * square;
      even += power * adfold::real(coefficients[k]);
      odd += power * adfold::real(coefficients[k + 1]);
    }
    odd = a * odd;
  }
};

}  // namespace Eigen::internal

#endif
