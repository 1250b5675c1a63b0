// Sparse matrices, and their direct and iterative solvers.
#include <Eigen/Sparse>

#include "cxx/eigen/sweep.hpp"

namespace {

template <class Scalar>
using Sparse = Eigen::SparseMatrix<Scalar>;
#define SPARSE Sparse<ScalarOf<decltype(a)>>

template <class Scalar>
Sparse<Scalar> View(const Matrix<Scalar> &a) {
  return a.sparseView();
}

TEST(EigenSparse, KeepsAZeroThatHasADerivative) {
  Sweep(
      {}, USE { return View(a); });
  Sweep(
      {}, USE { return SPARSE((View(a) * View(a)).pruned()); });
}

TEST(EigenSparse, DropsConstantZerosAndWhatLiesUnderABound) {
  Matrix<Real> a(2, 2);
  a << 0, adfold::dual(0, 1), adfold::dual(1e-9, 1), 1;
  EXPECT_EQ(View(a).nonZeros(), 3);
  EXPECT_EQ(Sparse<Real>(a.sparseView(1, 1e-6)).nonZeros(), 1);
}

TEST(EigenSparse, DecidesOnAZeroUnderAPrecisionOfZero) {
  adfold::tape tape;
  const Matrix<Real> a = Single(tape.input(0));
  EXPECT_EQ(Sparse<Real>(a.sparseView(0, 0)).nonZeros(), 1);
  EXPECT_EQ(tape.backward(a(0)), AD_OK);
  EXPECT_TRUE(a.isZero(0));
  EXPECT_EQ(tape.backward(a(0)), AD_ERROR_BRANCH);
}

TEST(EigenSparse, SolvesATriangleThroughZeros) {
  Sweep(
      {kNone, kRegular}, USE {
        const SPARSE lower = View(MATRIX(a.template triangularView<Eigen::Lower>()));
        SPARSE x = View(b);
        lower.template triangularView<Eigen::Lower>().solveInPlace(x);
        return Joined(MATRIX(lower.template triangularView<Eigen::Lower>().solve(b)), MATRIX(x));
      });
}

TEST(EigenSparse, SolvesByCholesky) {
  Sweep(
      kSolve, USE { return Eigen::SimplicialLDLT<SPARSE>(View(a)).solve(b); });
  Sweep(
      {}, USE {
        Eigen::SimplicialLDLT<SPARSE> solver;
        solver.setShift(b(0) + 1).analyzePattern(View(a));
        solver.factorize(View(a));
        const MATRIX first = solver.solve(b);
        solver.factorize(View(a) * 2);
        return Joined(MATRIX(first + MATRIX(SPARSE(solver.solve(View(b))))),
                      Single(solver.determinant()));
      });
}

TEST(EigenSparse, SolvesByLu) {
  Sweep(
      kSolve, USE {
        Eigen::SparseLU<SPARSE> solver(View(a));
        if (solver.info() != Eigen::Success && std::is_same_v<MATRIX, Matrix<double>>) return b;
        return solver.solve(b);
      });
}

TEST(EigenSparse, SolvesLeastSquaresByQr) {
  Sweep(
      {kAllSingular, kAll, 5, 4},
      USE { return Eigen::SparseQR<SPARSE, Eigen::COLAMDOrdering<int>>(View(a)).solve(b); });
}

template <class Solver, class Scalar>
Matrix<Scalar> Iterate(const Matrix<Scalar> &a, const Matrix<Scalar> &b) {
  const Sparse<Scalar> sparse = View(a);
  Solver solver(sparse);
  solver.setMaxIterations(40);
  return solver.solve(b);
}

TEST(EigenIterative, DifferentiatesTheSolutionAndNotTheSteps) {
  Sweep(
      kSolve, USE { return Iterate<Eigen::ConjugateGradient<SPARSE>>(a, b); });
  Sweep(
      kSolve, USE { return Iterate<Eigen::BiCGSTAB<SPARSE>>(a, b); });
  Sweep(
      {kAllSingular, kAll, 6, 4},
      USE { return Iterate<Eigen::LeastSquaresConjugateGradient<SPARSE>>(a, b); });
}

// A bar with free ends on springs of stiffness t, which is singular at 0. This is its stretch under
// opposite loads at the ends, so both the load and the adjoint lie in the matrix's range.
template <class Solver>
Real Stretch(Real t) {
  Matrix<Real> a = Matrix<Real>::Zero(5, 5), b = Matrix<Real>::Zero(5, 1);
  int i = 0;
  for (const double k : {0.1, 0.7, 0.3, 1.9}) {
    a(i, i) += k, a(i + 1, i + 1) += k, a(i, i + 1) = a(i + 1, i) = -k;
    i++;
  }
  for (i = 0; i < 5; i++) a(i, i) += t;
  b(0) = 1, b(4) = -1;
  const Matrix<Real> x = Solver(View(a)).solve(b);
  return x(0) - x(4);
}

TEST(EigenSparse, RefusesASingularMatrixWhoseLoadIsInItsRange) {
  for (const auto stretch :
       {Stretch<Eigen::SparseLU<Sparse<Real>>>, Stretch<Eigen::ConjugateGradient<Sparse<Real>>>}) {
    adfold::tape tape;
    const Real singular = stretch(tape.input(0)), t = tape.input(1e-7), regular = stretch(t);
    EXPECT_NEAR(singular.value(), 1 / 0.1 + 1 / 0.7 + 1 / 0.3 + 1 / 1.9, 1e-9);
    EXPECT_EQ(tape.backward(singular), AD_ERROR_SINGULAR);
    EXPECT_EQ(tape.backward(regular), AD_OK);
    EXPECT_NEAR(tape.adjoint(t), -152.24, 0.01);  // minus the squared norm of the centred x
  }
}

TEST(EigenSparse, TakesNoRowOfAnotherScaleForASingularity) {
  Matrix<Real> a(2, 2), b(2, 1);
  a << adfold::dual(2, 1), 1, 1e-19, 3e-19;
  b << 3, 4e-19;
  const Matrix<Real> x = Eigen::SparseLU<Sparse<Real>>(View(a)).solve(b);
  EXPECT_NEAR(x(0).tangent(), -0.6, 1e-14);
}

TEST(EigenSparse, HasTheBaseAndTheTypesOfEigensSolvers) {
  using Solver = Eigen::SimplicialLDLT<Sparse<Real>>;
  static_assert(std::is_same_v<Solver::CholMatrixType, Sparse<Real>>);
  const Solver solver(View(Single(adfold::dual(2, 1))));
  const Eigen::SparseSolverBase<Solver> &base = solver;
  EXPECT_EQ(&solver.derived(), &solver);
  EXPECT_EQ(Matrix<Real>(base.solve(Single<Real>(8)))(0).tangent(), -2);
}

TEST(EigenIterative, NeedsNoStepFromAGuessThatIsRight) {
  Sweep(
      {kNone, kDiagonal}, USE {
        const SPARSE sparse = View(a);
        const Eigen::ConjugateGradient<SPARSE> solver(sparse);
        const MATRIX guess = solver.solve(b);
        return solver.solveWithGuess(b, guess);
      });
}

TEST(EigenIterative, RefusesASolveThatStoppedShort) {
  Matrix<Real> a(3, 3), b(3, 1);
  a << 4, 1, 0, 1, 3, 1, 0, 1, 2;
  b << adfold::dual(1, 1), 2, 5;
  Eigen::ConjugateGradient<Sparse<Real>> solver(View(a));
  const Matrix<Real> x = solver.setMaxIterations(1).solve(b);
  EXPECT_EQ(solver.info(), Eigen::NoConvergence);
  EXPECT_EQ(x(0).status(), AD_ERROR_CONVERGENCE);
}

}  // namespace
