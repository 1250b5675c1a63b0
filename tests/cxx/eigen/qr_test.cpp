// The QR decompositions and their least squares.
#include <Eigen/QR>

#include "cxx/eigen/sweep.hpp"

namespace {

template <class Generic>
void SweepShapes(unsigned may_refuse, unsigned kinds, Generic use) {
  for (const int rows : {3, 4, 6}) Sweep({may_refuse, kinds, rows, 4}, use);
}

TEST(EigenQr, SolvesLeastSquares) {
  SweepShapes(
      kAllSingular, kAll, USE { return a.householderQr().solve(b); });
  SweepShapes(
      kAllSingular, kAll, USE { return a.completeOrthogonalDecomposition().solve(b); });
  for (const int rows : {4, 6}) {
    Sweep(
        {kAllSingular, kAll, rows, 4}, USE { return a.colPivHouseholderQr().solve(b); });
    Sweep(
        {kAllSingular, kAll, rows, 4}, USE { return a.fullPivHouseholderQr().solve(b); });
  }
}

TEST(EigenQr, FindsTheShortestSolutionOfTheTranspose) {
  Sweep(
      {kAllSingular, kAll, 6, 4},
      USE { return a.householderQr().transpose().solve(MATRIX(b.topRows(4))); });
}

TEST(EigenQr, HasReflectionsThatFollowEigens) {
  SweepShapes(
      kNone, kRandom, USE {
        const auto qr = a.householderQr();
        return Joined(qr.matrixQR(), MATRIX(qr.hCoeffs()));
      });
  SweepShapes(
      kNone, kRandom, USE { return a.colPivHouseholderQr().matrixQR(); });
  SweepShapes(
      kNone, kRandom,
      USE { return MATRIX(a.colwise().reverse()).fullPivHouseholderQr().matrixQR(); });
}

TEST(EigenQr, HasFactorsWhereAColumnNeedsNoReflection) {
  Sweep(
      {kEarlySingular | kTwiceSingular}, USE {
        const auto qr = a.householderQr();
        const MATRIX q = qr.householderQ(),
                     r = qr.matrixQR().template triangularView<Eigen::Upper>();
        return Joined(Signed(q), MATRIX(q * r));
      });
}

TEST(EigenQr, KeepsTheSignsOfATriangleWithConstantZeros) {
  Sweep(
      {kNone, kRandom},
      USE { return MATRIX(a.template triangularView<Eigen::Upper>()).householderQr().matrixQR(); });
}

TEST(EigenQr, SolvesWithASingularMatrixThatKeepsItsRank) {
  Sweep(
      {kNone, kRandom, 3, 3},
      USE { return RankOne(a(0, 0)).completeOrthogonalDecomposition().solve(b); });
}

// The other singular matrices have columns that tie as pivots, which makes a kink.
TEST(EigenQr, HoldsTheRankThatAThresholdFinds) {
  Sweep(
      {kNone, kSingular}, USE {
        Eigen::CompleteOrthogonalDecomposition<MATRIX> decomposition;
        decomposition.setThreshold(1e-3);
        return decomposition.compute(a).solve(b);
      });
}

}  // namespace
