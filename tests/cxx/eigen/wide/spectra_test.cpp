// The SVD by divide and conquer, the eigensolver for any real matrix, and what is refused.
#include <Eigen/Dense>
#include <unsupported/Eigen/MatrixFunctions>

#include "cxx/eigen/sweep.hpp"

namespace {

TEST(EigenSvd, DividesAndConquers) {
  Sweep(
      {kNone, kRandom | kBanded, 7, 6}, USE {
        Eigen::BDCSVD<MATRIX> svd;
        svd.setSwitchSize(4);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        svd.compute(a, Eigen::ComputeThinU | Eigen::ComputeThinV);
#pragma GCC diagnostic pop
        return Joined(Signed(svd.matrixV()), MATRIX(svd.solve(b)));
      });
}

// Eigen's order of eigenvalues may change with the least change of the matrix.
TEST(EigenGeneral, HasEigenvaluesUnlessTheyRepeat) {
  Sweep(
      {kIdentity | kTwiceSingular}, USE {
        MATRIX twisted = a;
        twisted.row(0).swap(twisted.row(1));
        twisted.row(0) *= -1;
        const auto lambda = Eigen::EigenSolver<MATRIX>(twisted, false).eigenvalues();
        ScalarOf<decltype(a)> sum = 0;
        for (const auto &z : lambda) sum += sin(z.real()) + cos(z.imag());
        return Single(sum);
      });
}

TEST(EigenGeneral, HasRealEigenvectors) {
  Sweep(
      {kIdentity, kRegular}, USE {
        const Eigen::EigenSolver<MATRIX> solver(a);
        Eigen::Index largest = 0;
        solver.eigenvalues().real().maxCoeff(&largest);
        return Signed(MATRIX(solver.eigenvectors().col(largest).real()));
      });
}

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
