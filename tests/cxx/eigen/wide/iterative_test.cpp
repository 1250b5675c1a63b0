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
  EXPECT_EQ(solve(adfold::dual(3, 1)).status(), AD_ERROR_UNSUPPORTED);
  adfold::tape tape;
  EXPECT_NE(tape.backward(solve(tape.input(3))), AD_OK);
}

}  // namespace
