// Fixed sizes and storage by rows, and the geometry that is built on them.
#include <Eigen/Dense>

#include "cxx/eigen/sweep.hpp"

namespace {

#define SIZED(...) Eigen::Matrix<ScalarOf<decltype(a)>, __VA_ARGS__>

TEST(EigenFixed, HasASymmetricSpectrumByEitherMethod) {
  const Plan plan{kIdentity, kAll & ~kTwiceSingular, 3, 3};
  Sweep(
      plan, USE {
        Eigen::SelfAdjointEigenSolver<SIZED(3, 3)> solver;
        solver.computeDirect(a);
        return Signed(MATRIX(solver.eigenvectors()));
      });
  Sweep(
      {kAllSingular, kAll, 3, 3},
      USE { return Eigen::SelfAdjointEigenSolver<SIZED(3, 3)>(a).operatorSqrt(); });
}

TEST(EigenFixed, HasAnSvd) {
  Sweep(
      {kIdentity | kAllSingular, kAll, 2, 3}, USE {
        const Eigen::JacobiSVD<SIZED(2, 3)> svd(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
        return Joined(Signed(MATRIX(svd.matrixV())), MATRIX(svd.solve(SIZED(2, 1)(b))));
      });
}

TEST(EigenFixed, HasAPolarDecompositionUnlessStretchesRepeat) {
  Sweep(
      {kIdentity, kRegular, 2, 2}, USE {
        Eigen::Transform<ScalarOf<decltype(a)>, 2, Eigen::Affine> map;
        map.setIdentity();
        map.linear() = a;
        return map.rotation();
      });
}

TEST(EigenFixed, SolvesLeastSquaresInStorageByRows) {
  Sweep(
      {kAllSingular, kAll, 4, 3},
      USE { return SIZED(4, 3, Eigen::RowMajor)(a).colPivHouseholderQr().solve(SIZED(4, 1)(b)); });
}

TEST(EigenFixed, PivotsCompletely) {
  Sweep(
      {kAllSingular, kAll, 3, 3},
      USE { return SIZED(3, 3)(a).fullPivHouseholderQr().solve(SIZED(3, 1)(b)); });
  Sweep(
      {kAllSingular, kAll, 3, 3}, USE { return SIZED(3, 3)(a).fullPivLu().inverse(); });
}

TEST(EigenFixed, TakesTheRulesPastEightRows) {
  Sweep(
      {kNone, kRandom, 9, 9}, USE {
        const Eigen::PartialPivLU<SIZED(9, 9, Eigen::RowMajor)> lu(a.colwise().reverse());
        return Joined(MATRIX(lu.matrixLU().row(7)), MATRIX(lu.solve(b)));
      });
}

}  // namespace
