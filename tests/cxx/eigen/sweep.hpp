// Holds a use of Eigen to central differences in double, in both modes, on each kind of matrix.
#ifndef ADFOLD_TESTS_CXX_EIGEN_SWEEP_HPP
#define ADFOLD_TESTS_CXX_EIGEN_SWEEP_HPP

#include <gtest/gtest.h>

#include <Eigen/Core>
#include <adfold/adfold.hpp>

using Real = adfold::real;
template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

// Every entry is an input, the zeros too. Each square kind but the singular ones has a lower
// triangle that makes a positive definite matrix, and those make a semidefinite one.
enum Kinds : unsigned {
  kNone = 0,
  kRandom = 1,
  kDiagonal = 2,
  kUpper = 4,
  kLower = 8,
  kBanded = 16,
  kIdentity = 32,
  kSingular = 64,        // its last column depends on the others
  kEarlySingular = 128,  // its second column repeats the first
  kTwiceSingular = 256,
  kRegular = 63,
  kAllSingular = 448,
  kAll = 511
};

struct Plan {
  unsigned may_refuse = kNone;  // where a derivative may be a named error
  unsigned kinds = kAll;
  int rows = 4, cols = 4;
  bool has_second_order = false;  // at the regular kinds; otherwise that may be refused
};

constexpr Plan kSolve{kAllSingular, kAll, 4, 4, true};

// A function of a matrix and a right-hand side.
template <class Scalar>
using Use = Matrix<Scalar> (*)(const Matrix<Scalar> &a, const Matrix<Scalar> &b);

void Sweep(Use<double> plain, Use<Real> active, const Plan &plan);

// `use` is a generic lambda with no captures. It may name its scalar as ScalarOf<decltype(a)>.
template <class Generic>
void Sweep(const Plan &plan, Generic use) {
  Sweep(use, use, plan);
}

template <class Expression>
using ScalarOf = typename std::decay_t<Expression>::Scalar;

#define USE [](const auto &a, [[maybe_unused]] const auto &b) -> std::decay_t<decltype(a)>
#define MATRIX std::decay_t<decltype(a)>

template <class Scalar>
Matrix<Scalar> Single(const Scalar &x) {
  return Matrix<Scalar>::Constant(1, 1, x);
}

// The entries of two matrices, in one column.
template <class Scalar>
Matrix<Scalar> Joined(const Matrix<Scalar> &x, const Matrix<Scalar> &y) {
  Matrix<Scalar> both(x.size() + y.size(), 1);
  std::copy_n(y.data(), y.size(), std::copy_n(x.data(), x.size(), both.data()));
  return both;
}

// Its rank is exactly 1 for every t, and its null vectors turn.
template <class Scalar>
Matrix<Scalar> RankOne(const Scalar &t) {
  Matrix<Scalar> a = Matrix<Scalar>::Zero(3, 3);
  a(0, 0) = 1, a(0, 1) = t, a(1, 0) = 2, a(1, 1) = 2 * t;
  return a;
}

// Makes the first entry of each column that is not small positive, which fixes a vector's sign.
template <class Scalar>
Matrix<Scalar> Signed(Matrix<Scalar> vectors) {
  for (Eigen::Index j = 0; j < vectors.cols(); j++) {
    Eigen::Index i = 0;
    while (i + 1 < vectors.rows() && std::abs(adfold::value(vectors(i, j))) < 0.01) i++;
    const double sign = adfold::value(vectors(i, j)) < 0 ? -1 : 1;
    for (i = 0; i < vectors.rows(); i++) vectors(i, j) *= sign;
  }
  return vectors;
}

#endif
