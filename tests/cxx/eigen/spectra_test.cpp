// The symmetric eigensolver and the SVD.
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "cxx/eigen/sweep.hpp"

namespace {

constexpr unsigned kRepeated = kIdentity | kTwiceSingular;

template <class Scalar>
Eigen::SelfAdjointEigenSolver<Matrix<Scalar>> Symmetric(const Matrix<Scalar> &a) {
  return Eigen::SelfAdjointEigenSolver<Matrix<Scalar>>(a);
}

template <class Scalar>
Eigen::JacobiSVD<Matrix<Scalar>> Svd(const Matrix<Scalar> &a, bool is_full = false) {
  return Eigen::JacobiSVD<Matrix<Scalar>>(a, is_full ? Eigen::ComputeFullU | Eigen::ComputeFullV
                                                     : Eigen::ComputeThinU | Eigen::ComputeThinV);
}

TEST(EigenSymmetric, HasValuesAndVectorsUnlessTheyRepeat) {
  Sweep(
      {kRepeated}, USE { return a.template selfadjointView<Eigen::Lower>().eigenvalues(); });
  Sweep(
      {kRepeated}, USE { return Signed(Symmetric(a).eigenvectors()); });
}

TEST(EigenSymmetric, HasSymmetricFunctionsOfValuesThatRepeat) {
  Sweep(
      {}, USE { return Single((Symmetric(a).eigenvalues() / 8).array().exp().sum()); });
}

TEST(EigenSymmetric, HasRootsWhereValuesRepeat) {
  Sweep(
      {kAllSingular}, USE { return Symmetric(a).operatorSqrt(); });
  Sweep(
      {kAllSingular}, USE { return Symmetric(a).operatorInverseSqrt(); });
}

// At the identity the logarithms are 0, so no adjoint reaches the vectors that this depends on.
TEST(EigenSymmetric, RefusesAFunctionThatIsBuiltFromVectorsThatRepeat) {
  Sweep(
      {kIdentity, kRegular}, USE {
        const auto solver = Symmetric(a);
        const MATRIX scaled =
            solver.eigenvectors() * solver.eigenvalues().array().log().matrix().asDiagonal();
        return scaled * MATRIX(solver.eigenvectors().transpose());
      });
}

TEST(EigenSpectrum, KeepsSmallValuesApartThatAreExact) {
  Matrix<Real> a = Matrix<Real>::Zero(3, 3);
  a.diagonal() << adfold::dual(1, 1), 2, 1e15;
  EXPECT_EQ(Symmetric(a).eigenvalues()[0].tangent(), 1);
  EXPECT_EQ(Symmetric(a).eigenvalues()[1].tangent(), 0);
  EXPECT_EQ(Svd(a).singularValues()[2].tangent(), 1);
}

TEST(EigenSpectrum, HidesNoRepeatedValueBehindALargeAdjoint) {
  adfold::tape tape;
  const Real t = tape.input(1);
  Matrix<Real> a = Matrix<Real>::Zero(3, 3);
  a.diagonal() << t, 1, 3;
  const auto values = Symmetric(a).eigenvalues();
  EXPECT_EQ(tape.backward(values[0] + values[1] + 1e10 * values[2]), AD_OK);
  EXPECT_EQ(tape.adjoint(t), 1);
  EXPECT_EQ(tape.backward(values[0] + 1e10 * values[2]), AD_ERROR_SINGULAR);
}

TEST(EigenSymmetric, SolvesTheGeneralisedProblem) {
  Sweep(
      {kNone, kRegular & ~kIdentity}, USE {
        const Eigen::GeneralizedSelfAdjointEigenSolver<MATRIX> solver(a.reverse(), a);
        return Joined(MATRIX(solver.eigenvalues()), Signed(solver.eigenvectors()));
      });
}

TEST(EigenSvd, HasValuesAndVectorsUnlessTheyRepeat) {
  for (const int rows : {3, 4, 6}) {
    Sweep(
        {kIdentity, kAll, rows, 4}, USE { return Eigen::JacobiSVD<MATRIX>(a).singularValues(); });
    Sweep(
        {kIdentity | kAllSingular, kAll, rows, 4}, USE {
          const auto svd = Svd(a);
          return Joined(Signed(svd.matrixU()), Signed(svd.matrixV()));
        });
  }
}

TEST(EigenSvd, HasSymmetricFunctionsOfValuesThatRepeatOrVanish) {
  Sweep(
      {}, USE { return Single(Svd(a).singularValues().squaredNorm()); });
}

TEST(EigenSvd, HasANullVectorIfThereIsOnlyOne) {
  Sweep(
      {kRepeated}, USE { return Signed(MATRIX(Svd(a).matrixV().rightCols(1))); });
}

TEST(EigenSvd, HasTheOneExtraColumnOfAFullBasis) {
  for (const int rows : {3, 5})
    Sweep(
        {kIdentity | kAllSingular, kAll, rows, 4}, USE {
          const auto svd = Svd(a, true);
          return Joined(Signed(svd.matrixU()), Signed(svd.matrixV()));
        });
}

TEST(EigenSvd, SolvesWhereValuesRepeat) {
  for (const int rows : {3, 4, 6})
    Sweep(
        {kAllSingular, kAll, rows, 4}, USE { return Svd(a).solve(b); });
}

TEST(EigenSvd, SolvesWithASingularMatrixThatKeepsItsRank) {
  Sweep(
      {kNone, kRandom, 3, 3}, USE { return Svd(RankOne(a(0, 0))).solve(b); });
}

TEST(EigenSvd, HoldsTheRankThatAThresholdFinds) {
  Sweep(
      {kNone, kAllSingular}, USE { return Svd(a).setThreshold(1e-3).solve(b); });
  Sweep(
      {kNone, kRandom}, USE { return Svd(a).setThreshold(0.5).solve(b); });
}

}  // namespace
