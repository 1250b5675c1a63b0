// The decompositions that have no rule.
#include <Eigen/Dense>
#include <unsupported/Eigen/MatrixFunctions>

#include "cxx/eigen/sweep.hpp"

namespace {

// Each gives Eigen's values, and no derivative.
template <class Function>
void ExpectRefused(Function function, double expected) {
  const auto at = [&](Real t) -> Real {
    Matrix<Real> a(2, 2);
    a << 4, t, t, 9;
    return function(a);
  };
  EXPECT_EQ(at(0).status(), AD_OK);
  EXPECT_NEAR(at(adfold::dual(0, 1)).value(), expected, 1e-14);
  EXPECT_EQ(at(adfold::dual(0, 1)).status(), AD_ERROR_UNSUPPORTED);
  adfold::tape tape;
  EXPECT_EQ(tape.backward(at(tape.input(0))), AD_ERROR_UNSUPPORTED);
}

TEST(EigenSchur, RefusesAllThatIsBuiltOnIt) {
  using Reals = Matrix<Real>;
  ExpectRefused([](const Reals &a) { return Reals(a.sqrt())(1, 0); }, 0);
  ExpectRefused(
      [](const Reals &a) {
        return Eigen::ComplexEigenSolver<Reals>(a).eigenvectors()(1, 0).real();
      },
      0);
  ExpectRefused(
      [](const Reals &a) {
        return Eigen::GeneralizedEigenSolver<Reals>(a, Reals::Identity(2, 2)).alphas()[0].real();
      },
      4);
}

TEST(EigenComplex, RefusesASpectrum) {
  using Complexes = Matrix<std::complex<Real>>;
  ExpectRefused(
      [](const Matrix<Real> &a) {
        return Eigen::SelfAdjointEigenSolver<Complexes>(a.cast<std::complex<Real>>())
            .eigenvalues()[0];
      },
      4);
  ExpectRefused(
      [](const Matrix<Real> &a) {
        return Eigen::JacobiSVD<Complexes>(a.cast<std::complex<Real>>()).singularValues()[0];
      },
      9);
}

TEST(EigenComplex, HasASquareRootOnTheImaginaryAxis) {
  const std::complex<Real> z(adfold::dual(0, 1), 2);
  EXPECT_NEAR(Eigen::numext::sqrt(z).imag().tangent(), -0.25, 1e-15);
}

}  // namespace
