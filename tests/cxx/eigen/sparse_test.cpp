// Sparse matrices, and their direct and iterative solvers.
#include <Eigen/Sparse>

#include "cxx/eigen/sweep.hpp"

namespace {

template <class Scalar>
using Sparse = Eigen::SparseMatrix<Scalar>;
#define SPARSE Sparse<ScalarOf<decltype(a)>>

constexpr Plan kSolve{kAllSingular};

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
