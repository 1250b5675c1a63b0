// Products, triangular solves, LU and Cholesky.
#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "cxx/eigen/sweep.hpp"

namespace {

using Eigen::Lower;
using Eigen::Upper;

// Eigen takes its kernels, and adfold its rules for them, from about this size.
constexpr Plan kLarge{kNone, kRandom | kDiagonal, 9, 9};

TEST(EigenProduct, IsRightInEachStorageOrderWithAFactorThatVaries) {
  Sweep(
      kLarge, USE {
        MATRIX c = a.topRows(8);
        c.noalias() += b(0) * a.topRows(8) * a.transpose();
        return c.topRows(2);
      });
}

TEST(EigenProduct, ReadsOnlyTheTriangleOfAView) {
  Sweep(
      kLarge, USE {
        MATRIX c = a.template triangularView<Eigen::UnitLower>() * a;
        c.noalias() += a * a.template selfadjointView<Upper>();
        c.template selfadjointView<Lower>().rankUpdate(a, b(1));
        return c.row(3);
      });
}

// The slope of a root at 0 is infinite, and here it meets a zero of the other factor.
TEST(EigenProduct, LetsZeroTimesAnInfiniteAdjointBeZero) {
  adfold::tape tape;
  Matrix<Real> a = Matrix<Real>::Ones(9, 9), b = Matrix<Real>::Identity(9, 9);
  a(0, 0) = tape.input(0);
  a(0, 1) = tape.input(4);
  const Matrix<Real> c = a * b;
  ASSERT_EQ(tape.backward(sqrt(c(0, 0)) + sqrt(c(0, 1))), AD_OK);
  EXPECT_EQ(tape.adjoint(a(0, 1)), 0.25);
}

TEST(EigenProduct, AndASolveTakeTapeInProportionToTheirEntries) {
  const int n = 48;
  adfold::tape tape;
  Matrix<Real> a(n, n);
  for (int k = 0; k < n * n; k++) a(k) = tape.input(k % (n + 1) == 0 ? n : std::sin(k));
  const Matrix<Real> square = a * a, x = square.partialPivLu().solve(a);
  ASSERT_EQ(tape.backward(x(0, 0)), AD_OK);
  EXPECT_LT(tape.bytes(), 250U * n * n);  // a statement for each operation would take 100 n^3
}

TEST(EigenTriangle, SolvesOnEitherSide) {
  for (const Plan &plan : {kLarge, Plan{kNone, kRegular}})
    Sweep(
        plan, USE {
          MATRIX x = a.template triangularView<Lower>().solve(a.transpose());
          a.template triangularView<Eigen::UnitUpper>().template solveInPlace<Eigen::OnTheRight>(x);
          return x.row(2);
        });
}

TEST(EigenTriangle, SolvesThroughZerosOfAVector) {
  Sweep(
      {kNone, kRegular}, USE { return a.template triangularView<Lower>().solve(b.col(0)); });
}

TEST(EigenLu, SolvesAndInverts) {
  Sweep(
      kSolve, USE { return a.partialPivLu().solve(b); });
  Sweep(
      kSolve, USE { return a.partialPivLu().transpose().solve(b); });
  Sweep(
      kSolve, USE { return a.inverse(); });
  Sweep(
      kSolve, USE { return a.fullPivLu().solve(b); });
}

TEST(EigenLu, HasTheCofactorsForTheSlopesOfADeterminantAtAnyRank) {
  Sweep(
      {}, USE { return Single(a.determinant()); });
  Sweep(
      {}, USE { return Single(a.fullPivLu().determinant()); });
}

// Factors jump where pivots tie, so these leave out the matrices that have equal candidates.
TEST(EigenLu, HasFactorsWhoseRowsAndColumnsAreSwapped) {
  Sweep(
      {kNone, kRegular}, USE { return a.colwise().reverse().partialPivLu().matrixLU(); });
  for (const int rows : {3, 4, 5})
    Sweep(
        {kNone, kRegular & ~kIdentity, rows, 4}, USE { return a.fullPivLu().matrixLU(); });
}

TEST(EigenLu, HasFactorsUpToAZeroPivot) {
  Matrix<Real> a(3, 3);
  a << 4, adfold::dual(2, 1), 1, 2, 1, 5, 2, 1, 7;
  const Matrix<Real> lu = a.partialPivLu().matrixLU();
  static_assert(std::is_same_v<decltype(a.partialPivLu().matrixLU()), const Matrix<Real> &>);
  static_assert(std::is_same_v<decltype(a.llt().matrixLLT()), const Matrix<Real> &>);
  EXPECT_EQ(lu(0, 1).tangent(), 1);
  EXPECT_EQ(lu(2, 1).status(), AD_ERROR_SINGULAR);
}

TEST(EigenLu, SolvesWithTheEquationsOrUnknownsThatItsPivotsChoose) {
  for (const int rows : {3, 5})
    Sweep(
        {kNone, kRandom, rows, 4}, USE { return a.fullPivLu().solve(b); });
}

TEST(EigenLu, HasAKernelWhileTheRankStays) {
  Sweep(
      {kNone, kRandom, 3, 3}, USE { return RankOne(a(0, 0)).fullPivLu().kernel(); });
  Matrix<Real> a = RankOne<Real>(3);
  a(1, 1) += adfold::dual(0, 1);
  EXPECT_EQ(a.fullPivLu().kernel()(0, 0).status(), AD_ERROR_SINGULAR);
}

TEST(EigenLu, EstimatesACondition) {
  Sweep(
      {kNone, kRandom}, USE { return Single(a.partialPivLu().rcond()); });
}

TEST(EigenLu, WorksInPlace) {
  Sweep(
      {kNone, kRegular}, USE {
        MATRIX factors = a;
        const Eigen::PartialPivLU<Eigen::Ref<MATRIX>> lu(factors);
        return Joined(factors, MATRIX(lu.solve(b)));
      });
}

TEST(EigenCholesky, SolvesFromOneTriangle) {
  Sweep(
      kSolve, USE { return a.llt().solve(b); });
  Sweep(
      kSolve, USE { return a.template selfadjointView<Upper>().ldlt().solve(b); });
}

TEST(EigenCholesky, SolvesForFewColumnsAndForManyAndRemembersItsMatrix) {
  Sweep(
      {kNone, kRandom}, USE {
        const Eigen::LLT<MATRIX> llt(a);
        const MATRIX few = llt.reconstructedMatrix(), many = b.replicate(1, 6);
        return Joined(MATRIX(llt.solve(few).cwiseProduct(a)), MATRIX(llt.solve(many)));
      });
}

TEST(EigenCholesky, HasFactors) {
  Sweep(
      {kAllSingular}, USE { return a.llt().matrixLLT(); });
  Sweep(
      {kNone, kRegular & ~kIdentity},
      USE { return a.template selfadjointView<Upper>().ldlt().matrixLDLT(); });
}

TEST(EigenCholesky, TakesAnUpdateByAVectorWithZeros) {
  Sweep(
      {kNone, kRegular}, USE {
        Eigen::LLT<MATRIX> llt(a);
        llt.rankUpdate(b.col(0), 2);
        return Joined(MATRIX(llt.matrixL()), MATRIX(llt.solve(b)));
      });
}

}  // namespace
