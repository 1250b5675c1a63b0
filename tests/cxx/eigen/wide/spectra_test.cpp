// The SVD by divide and conquer, and the eigensolver for any real matrix.
#include <Eigen/Dense>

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
      {kIdentity | kEarlySingular | kTwiceSingular}, USE {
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

}  // namespace
