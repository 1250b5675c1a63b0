// The other iterative solvers, preconditioners, and a user's own operator.
#include <Eigen/Sparse>
#include <iostream>
#include <unsupported/Eigen/IterativeSolvers>

#include "cxx/eigen/sweep.hpp"

namespace {

struct Doubling;

}  // namespace

template <>
struct Eigen::internal::traits<Doubling> : traits<Eigen::SparseMatrix<Real>> {};

namespace {

#define SPARSE Eigen::SparseMatrix<ScalarOf<decltype(a)>>

template <class Solver, class Scalar>
Matrix<Scalar> Iterate(const Matrix<Scalar> &a, const Matrix<Scalar> &b) {
  const typename Solver::MatrixType matrix = a.sparseView();
  Solver solver(matrix);
  solver.setMaxIterations(40).setTolerance(1e-15);
  return solver.solve(b);
}

constexpr Plan kPlan{kNone, kRegular};

TEST(EigenIterative, HasTheUnsupportedSolvers) {
  Sweep(
      kPlan, USE { return Iterate<Eigen::GMRES<SPARSE>>(a, b); });
  Sweep(
      {kNone, kRegular & ~kIdentity}, USE { return Iterate<Eigen::MINRES<SPARSE>>(a, b); });
}

TEST(EigenIterative, TakesADenseMatrix) {
  Sweep(
      kPlan, USE { return Iterate<Eigen::ConjugateGradient<MATRIX, Eigen::Upper>>(a, b); });
}

template <class Scalar>
struct Jacobi : Eigen::DiagonalPreconditioner<Scalar> {};

TEST(EigenIterative, TakesEigensPreconditionersAndAUsers) {
  Sweep(
      kPlan, USE {
        return Iterate<Eigen::BiCGSTAB<SPARSE, Eigen::IncompleteLUT<ScalarOf<decltype(a)>>>>(a, b);
      });
  Sweep(
      kPlan, USE { return Iterate<Eigen::BiCGSTAB<SPARSE, Jacobi<ScalarOf<decltype(a)>>>>(a, b); });
}

// It works only once its user has given it weights.
template <class Pointer>
struct Weighted : Eigen::IdentityPreconditioner {
  template <class Vector>
  Vector solve(Vector b) const {
    ++*solves;
    for (Eigen::Index k = 0; k < b.size(); k++) b[k] *= weights.at(static_cast<std::size_t>(k));
    return b;
  }

  std::vector<Real> weights;
  Pointer solves;
};

// How often the sweep applies the user's preconditioner.
template <class Pointer>
int SolvesInTheSweep() {
  adfold::tape tape;
  const Real t = tape.input(2);
  Matrix<Real> a(2, 2), b(2, 1);
  a << t, 1, 1, 3;
  b << 3, 4;
  Eigen::BiCGSTAB<Eigen::SparseMatrix<Real>, Weighted<Pointer>> solver;
  solver.preconditioner().weights = {1 / t, 0.3};
  solver.preconditioner().solves = std::make_unique<int>(0);
  const Matrix<Real> x =
      solver.derived().compute(Eigen::SparseMatrix<Real>(a.sparseView())).solve(b);
  const int before = *solver.preconditioner().solves;
  EXPECT_EQ(tape.backward(x(0)), AD_OK);
  EXPECT_NEAR(tape.adjoint(t), -0.6, 1e-12);
  return *solver.preconditioner().solves - before;
}

TEST(EigenIterative, CopiesAUsersPreconditionerOrDoesWithout) {
  EXPECT_GT(SolvesInTheSweep<std::shared_ptr<int>>(), 0);
  EXPECT_EQ(SolvesInTheSweep<std::unique_ptr<int>>(), 0);
}

// On a cyclic shift, GMRES gains nothing until its last step, so it must not restart.
TEST(EigenIterative, KeepsTheRestartForTheDerivative) {
  const int size = 40;
  Matrix<Real> a = Matrix<Real>::Zero(size, size), b = Matrix<Real>::Zero(size, 1);
  for (int k = 0; k < size; k++) a((k + 1) % size, k) = 1;
  adfold::tape tape;
  b(1) = tape.input(2);
  Eigen::GMRES<Eigen::SparseMatrix<Real>> solver(Eigen::SparseMatrix<Real>(a.sparseView()));
  solver.set_restart(size);
  const Matrix<Real> x = solver.solve(b);
  EXPECT_EQ(tape.backward(x(0)), AD_OK);
  EXPECT_NEAR(tape.adjoint(b(1)), 1, 1e-12);
}

TEST(EigenIterative, TakesARealForAPreconditionersSetting) {
  Sweep(
      kPlan, USE {
        using Scalar = ScalarOf<decltype(a)>;
        const SPARSE matrix = a.sparseView();
        Eigen::BiCGSTAB<SPARSE, Eigen::IncompleteLUT<Scalar>> solver;
        solver.preconditioner().setDroptol(Scalar(0.1));
        return solver.compute(matrix).solve(b);
      });
}

struct Doubling : Eigen::EigenBase<Doubling> {
  using Scalar = Real;
  using RealScalar = Real;
  using StorageIndex = int;
  enum {
    ColsAtCompileTime = Eigen::Dynamic,
    MaxColsAtCompileTime = Eigen::Dynamic,
    IsRowMajor = 0
  };

  static Eigen::Index rows() { return 2; }
  static Eigen::Index cols() { return 2; }
  template <class Vector>
  Eigen::VectorX<Real> operator*(const Vector &x) const {
    return x * Real(2);
  }
};

TEST(EigenIterative, RefusesAUsersOperator) {
  const auto solve = [](Real t) {
    const Doubling doubling;
    const Eigen::ConjugateGradient<Doubling, Eigen::Lower | Eigen::Upper,
                                   Eigen::IdentityPreconditioner>
        solver(doubling);
    const Eigen::VectorX<Real> x = solver.solve(Eigen::VectorX<Real>::Constant(2, t));
    return x[0];
  };
  EXPECT_EQ(solve(3).value(), 1.5);
  EXPECT_EQ(solve(3).status(), AD_OK);
  EXPECT_EQ(solve(adfold::dual(3, 1)).status(), AD_ERROR_BRANCH);
  adfold::tape tape;
  EXPECT_NE(tape.backward(solve(tape.input(3))), AD_OK);
}

}  // namespace
