// Small fixed sizes, the exponential, and the short cuts in the rest of Eigen. Here adfold's header
// comes before all of Eigen's.
#include <adfold/adfold.hpp>

#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <unsupported/Eigen/MatrixFunctions>

#include "cxx/eigen/sweep.hpp"

namespace {

#define FIXED Eigen::Matrix3<ScalarOf<decltype(a)>>
#define COLUMN Eigen::Vector3<ScalarOf<decltype(a)>>

constexpr Plan kFixedSolve{kAllSingular, kAll, 3, 3};

TEST(EigenFixed, SolvesByLuAndCholesky) {
  Sweep(
      kFixedSolve, USE { return FIXED(a).partialPivLu().solve(COLUMN(b)); });
  Sweep(
      kFixedSolve, USE { return FIXED(a).llt().solve(COLUMN(b)); });
  Sweep(
      kFixedSolve, USE { return FIXED(a).ldlt().solve(COLUMN(b)); });
}

TEST(EigenFixed, HasADeterminantAtAnyRank) {
  Sweep(
      {kNone, kAll, 3, 3}, USE { return Single(FIXED(a).partialPivLu().determinant()); });
}

// The reference is the series, since Eigen's own exponential would double this file's compilation.
TEST(EigenExponential, IsRightAtEveryMatrix) {
  const auto series = [](const Matrix<double> &a, const Matrix<double> &) {
    Matrix<double> term = Matrix<double>::Identity(a.rows(), a.cols()), sum = term;
    for (int k = 1; k < 80; k++) sum += term = Matrix<double>(term * a) / (2.0 * k);
    return sum;
  };
  Sweep(series, USE { return MATRIX(a / 2).exp(); }, {kNone, kAll, 3, 3});
}

TEST(EigenExponential, HasItsDirectionForASlopeAtZero) {
  Matrix<Real> a = Matrix<Real>::Zero(2, 2);
  a(1, 0) = adfold::dual(0, 3);
  EXPECT_NEAR(Matrix<Real>(a.exp())(1, 0).tangent(), 3, 1e-15);
}

Real RotationVector(Real t) {
  const Eigen::AngleAxis<Real> r(Eigen::Quaternion<Real>(1, t, 0, 0).normalized());
  return r.angle() * r.axis().x();
}

TEST(EigenShortCut, AtTheIdentityRotationIsAnErrorThatNamesItsFile) {
  EXPECT_EQ(RotationVector(adfold::dual(0, 1)).status(), AD_ERROR_BRANCH);
  adfold::tape tape;
  EXPECT_EQ(tape.backward(RotationVector(tape.input(0))), AD_ERROR_BRANCH);
  EXPECT_NE(std::string(tape.message()).find("Geometry/AngleAxis.h:"), std::string::npos);
}

TEST(EigenShortCut, IsNotTakenBesideTheIdentityRotation) {
  EXPECT_NEAR(RotationVector(adfold::dual(1e-9, 1)).tangent(), 2, 1e-9);
  adfold::tape tape;
  const Real t = tape.input(1e-9);
  EXPECT_EQ(tape.backward(RotationVector(t)), AD_OK);
  EXPECT_NEAR(tape.adjoint(t), 2, 1e-9);
}

TEST(EigenShortCut, ForTheDirectionOfAZeroVectorIsAnError) {
  const auto direction = [](Real t) { return Eigen::Vector3<Real>(t, 0, 0).normalized().x(); };
  EXPECT_FALSE(std::isfinite(direction(adfold::dual(0, 1)).tangent()));
  adfold::tape tape;
  EXPECT_EQ(tape.backward(direction(tape.input(0))), AD_ERROR_BRANCH);
}

TEST(EigenShortCut, IsAvoidedInAReflectionWithATailOfZeros) {
  const auto reflected = [](Real head, Real tail) {
    Eigen::Vector2<Real> x(head, tail);
    Real tau, beta;
    x.makeHouseholderInPlace(tau, beta);
    return x[1];  // tail / (head - beta)
  };
  EXPECT_EQ(reflected(2, adfold::dual(0, 1)).tangent(), 0.25);
  adfold::tape tape;
  EXPECT_EQ(tape.backward(reflected(tape.input(0), tape.input(0))), AD_ERROR_BRANCH);
}

TEST(EigenShortCut, LeavesAQuestionAboutNumbersAlone) {
  adfold::tape tape;
  const Real t = tape.input(0);
  const Eigen::Vector3<Real> v(t, 0, 0);
  EXPECT_TRUE(v.isZero());
  EXPECT_TRUE(v.isApprox(Eigen::Vector3<Real>::Zero()));
  EXPECT_EQ(v.stableNorm().value(), 0);
  EXPECT_EQ(tape.backward(v.maxCoeff() + t), AD_OK);
}

TEST(EigenScalar, TakesPlainNumbersAndFindsTheMath) {
  const Eigen::Vector3<Real> b(0, 0, adfold::dual(4, 1));
  const Real length = (2.0 * b + Eigen::Vector3d(3, 0, -4).cast<Real>()).norm();
  EXPECT_EQ(length.value(), 5);
  EXPECT_DOUBLE_EQ(length.tangent(), 1.6);
  EXPECT_EQ(b.array().sqrt().maxCoeff().tangent(), 0.25);
  EXPECT_EQ(b.cast<double>()[2], 4);
}

TEST(EigenDeclarations, HaveEigensConstants) {
  namespace eigen = adfold::detail::eigen;
  const std::pair<int, int> constants[] = {
      {eigen::dynamic, Eigen::Dynamic},
      {eigen::column_major, Eigen::ColMajor},
      {eigen::row_major, Eigen::RowMajor},
      {eigen::lower, Eigen::Lower},
      {eigen::upper, Eigen::Upper},
      {eigen::unit_diagonal, Eigen::UnitDiag},
      {eigen::zero_diagonal, Eigen::ZeroDiag},
      {eigen::on_the_left, Eigen::OnTheLeft},
      {eigen::on_the_right, Eigen::OnTheRight},
      {eigen::full_u, Eigen::ComputeFullU},
      {eigen::thin_u, Eigen::ComputeThinU},
      {eigen::full_v, Eigen::ComputeFullV},
      {eigen::thin_v, Eigen::ComputeThinV},
      {eigen::usual_pivots, Eigen::ColPivHouseholderQRPreconditioner},
      {eigen::complete_pivots, Eigen::FullPivHouseholderQRPreconditioner},
      {eigen::compute_eigenvectors, Eigen::ComputeEigenvectors},
      {eigen::success, Eigen::Success},
      {eigen::numerical_issue, Eigen::NumericalIssue}};
  for (const auto &[ours, theirs] : constants) EXPECT_EQ(ours, theirs);
}

}  // namespace
