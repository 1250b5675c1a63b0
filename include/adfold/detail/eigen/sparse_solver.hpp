// What the sparse direct solvers and the iterative ones share.
#ifndef ADFOLD_DETAIL_EIGEN_SPARSE_SOLVER_HPP
#define ADFOLD_DETAIL_EIGEN_SPARSE_SOLVER_HPP

#include <adfold/detail/eigen/solve.hpp>

namespace adfold::detail::eigen {

// The matrices that stand for a user's matrix in a system, and the way to fill them.
template <class Matrix>
struct stored_as {
  using Reals = any_size<Matrix, real>;
  using Numbers = any_size<Matrix>;

  static void compress(Reals &) {}
};

template <int Order_, class Index_>
struct stored_as<AD_DETAIL_SPARSE_REALS> {
  using Reals = AD_DETAIL_SPARSE_REALS;
  using Numbers = Eigen::SparseMatrix<double, Order_, Index_>;

  static void compress(Reals &a) { a.makeCompressed(); }
};

// Copies the user's matrix, with both triangles if the solver reads one.
template <int UpLo, class Reals, class Input>
void take_whole(Reals &whole, const Input &input) {
  if constexpr (UpLo == (lower | upper)) {
    whole = input;
  } else {
    const Reals given = input;
    Reals mirrored;
    mirrored = given.template selfadjointView<UpLo>();
    whole = mirrored.transpose();  // which sorts a sparse matrix's indices
  }
  stored_as<Reals>::compress(whole);
}

// These solvers do not look for a singular matrix. It shows in a solution so large that b is lost
// in the rounding of A x.
template <bool Transposed, class A, class B, class X>
bool is_rounding_error(const A &a, const B &b, const X &x) {
  for (Index column = 0; column < b.cols(); column++) {
    double largest_term = 0, largest_sum = 0;
    entries<A>::for_each(a, [&](Index k, Index i, Index j) {
      const double term = entries<A>::data(a)[k] * x(Transposed ? i : j, column);
      largest_term = std::max(largest_term, std::fabs(term));
    });
    for (Index i = 0; i < b.rows(); i++)
      largest_sum = std::max(largest_sum, std::fabs(b(i, column)));
    if (negligible * largest_term > largest_sum && largest_sum > 0) return true;
  }
  return false;
}

// Numbers from 0.5 to 1.5 with no pattern, so that no null vector is likely to be orthogonal to
// them. The generator is std::minstd_rand, whose header would slow every user's compilation.
template <class Column>
Column patternless(Index size) {
  constexpr std::int64_t multiplier = 48271, modulus = 2147483647;
  Column column(size, 1);
  std::int64_t state = 123456789;
  for (Index k = 0; k < size; k++) {
    state = state * multiplier % modulus;
    column(k) = 0.5 + static_cast<double>(state) / modulus;
  }
  return column;
}

// A singular matrix does not show while b and the adjoints lie in its range, so this tries a b that
// has no reason to. `solve(b, x)` says whether it succeeded. Rows of unlike scales can lose b in
// rounding too, but not a second b that has the scale of each row's terms.
template <class Column, class A, class Solve>
bool solves_any_load(const A &a, Solve solve) {
  const auto weights = patternless<Column>(a.rows());
  Column b = weights, x(a.cols(), 1);
  for (int attempt = 0; attempt < 2; attempt++) {
    if (!solve(b, x)) return false;
    Column terms = Column::Zero(a.rows(), 1);
    entries<A>::for_each(a, [&](Index k, Index i, Index j) {
      terms(i) += std::fabs(entries<A>::data(a)[k] * x(j));
    });
    bool is_lost = false;
    for (Index i = 0; i < a.rows(); i++) {
      if (!std::isfinite(terms(i))) return false;
      is_lost = is_lost || negligible * terms(i) > b(i);
      b(i) = weights(i) * terms(i);
    }
    if (!is_lost) return true;
  }
  return false;
}

// Sends dense and sparse right-hand sides to the `solve_into` of Self.
template <class Self, class Matrix>
class sparse_solver {
 public:
  using MatrixType = Matrix;
  using Scalar = real;
  using RealScalar = real;
  using StorageIndex = typename Matrix::StorageIndex;
  enum { ColsAtCompileTime = dynamic, MaxColsAtCompileTime = dynamic };

  Index rows() const { return matrix_.rows(); }
  Index cols() const { return matrix_.cols(); }

  template <class Rhs>
  Eigen::Solve<Self, Rhs> solve(const Eigen::MatrixBase<Rhs> &rhs) const {
    return {self(), rhs.derived()};
  }
  template <class Rhs>
  Eigen::Solve<Self, Rhs> solve(const Eigen::SparseMatrixBase<Rhs> &rhs) const {
    return {self(), rhs.derived()};
  }

  template <class Rhs, class Solution>
  void _solve_impl(const Eigen::MatrixBase<Rhs> &rhs, Solution &solution) const {
    self().solve_into(rhs.derived(), solution);
  }
  template <class Rhs, class Solution>
  void _solve_impl(const Eigen::SparseMatrixBase<Rhs> &rhs, Solution &solution) const {
    any_size<Rhs, real> dense = rhs;
    self().solve_into(dense, dense);
    solution = dense.sparseView();
  }

 protected:
  using Numbers = typename stored_as<Matrix>::Numbers;
  using Reals = typename stored_as<Matrix>::Reals;

  const Self &self() const { return static_cast<const Self &>(*this); }
  const real *entries_of_matrix() const { return entries<Reals>::data(matrix_); }

  // Solves with `find(b, x)`, which returns a status. A failure has no derivative, and nor has a
  // solution by a matrix that varies, unless the system `is_regular`.
  template <bool Transposed, class System, class Rhs, class Solution, class Find>
  void solve_or_refuse(const char *name, const std::shared_ptr<const System> &system,
                       const Rhs &rhs, Solution &solution, Find find, const char *cause) const {
    ad_status status = AD_OK;
    eigen::solve<Transposed>(name, system, entries_of_matrix(), rhs, solution,
                             [&](const auto &b, auto &x) { status = find(b, x); });
    if (status == AD_OK && !are_constants(entries_of_matrix(), entries<Reals>::count(matrix_)) &&
        !system->template is_regular<Rhs>())
      status = AD_ERROR_SINGULAR;
    if (status == AD_OK) return;
    std::uint64_t source = 0;
    for (Index j = 0; j < solution.cols(); j++)
      for (Index i = 0; i < solution.rows(); i++) source = std::max(source, id_of(solution(i, j)));
    refusal(source, status, cause).mark_all(solution);
  }

  Reals matrix_;
};

}  // namespace adfold::detail::eigen

#endif
