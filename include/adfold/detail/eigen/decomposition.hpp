// What the dense decompositions share.
//
// Each inherits from Eigen's own class, and fills in its factors from a decomposition in double,
// with their derivative. A solve goes past the factors and differentiates the equation, which takes
// n^2 operations for n^3, and holds where the factors have no derivative.
#ifndef ADFOLD_DETAIL_EIGEN_DECOMPOSITION_HPP
#define ADFOLD_DETAIL_EIGEN_DECOMPOSITION_HPP

#include <adfold/detail/eigen/rank.hpp>
#include <adfold/detail/eigen/solve.hpp>

namespace adfold::detail::eigen {

// LU, Cholesky and QR record each operation of a matrix whose type is this small.
template <class Matrix>
inline constexpr bool is_small =
    Matrix::MaxRowsAtCompileTime != dynamic &&Matrix::MaxRowsAtCompileTime <= 8 &&
    Matrix::MaxColsAtCompileTime != dynamic &&Matrix::MaxColsAtCompileTime <= 8;

inline constexpr const char *singular_solve =
    "Eigen solved a system whose matrix is singular, so the solution has no derivative; "
    "regularise the matrix, or take the shortest solution from an SVD";
inline constexpr const char *singular_factors =
    "a result uses factors of Eigen's LU, Cholesky or QR from past a zero pivot, where they have "
    "no "
    "derivative; regularise the matrix";

// With a constant matrix the solution is still linear in the right-hand side, unless it has failed.
template <class Solution>
void refuse_solution(std::uint64_t matrix_id, Solution &solution) {
  for (Index j = 0; j < solution.cols(); j++)
    for (Index i = 0; i < solution.rows(); i++)
      if (matrix_id == 0 && !std::isfinite(solution(i, j).value()))
        matrix_id = id_of(solution(i, j));
  refusal(matrix_id, AD_ERROR_SINGULAR, singular_solve).mark_all(solution);
}

template <class Reals>
real largest_pivot(const Reals &factors) {
  real largest = 0;
  for (Index k = 0; k < std::min(factors.rows(), factors.cols()); k++)
    if (std::fabs(factors(k, k).value()) > largest.value()) largest = abs(factors(k, k));
  return largest;
}

// A matrix of numbers, and Eigen's decomposition of it.
template <class Plain>
struct dense_system {
  static constexpr bool is_shortest = false;

  typename Plain::MatrixType a;
  Plain plain;
  bool fits = false;

  template <class Reals>
  explicit dense_system(const Reals &reals) : a(numbers(reals)), plain(std::as_const(a)) {}

  template <bool Transposed, class B, class X>
  ad_status solve(const B &b, X &x) const {
    if constexpr (Transposed)
      x = plain.transpose().solve(b);
    else
      x = plain.solve(b);
    return AD_OK;
  }
};

template <class Solver>
struct transposed_solver {
  const Solver &solver;

  template <class Rhs>
  auto solve(const Eigen::MatrixBase<Rhs> &rhs) const {
    using Matrix = typename Solver::MatrixType;
    same_size<columns<Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime, Rhs>, real> x;
    solver.template check<true>(rhs);
    x.resize(solver.rows(), rhs.cols());
    solver.template solve_into<true>(rhs.derived(), x);
    return x;
  }
};

// Sends every way to solve with Self to its `solve_into`. Generic is Eigen's class.
template <class Self, class Generic, class Matrix>
class decomposition : public Generic {
 public:
  using MatrixType = Matrix;
  using PlainObject = Matrix;

  template <class Rhs>
  Eigen::Solve<Self, Rhs> solve(const Eigen::MatrixBase<Rhs> &rhs) const {
    check<false>(rhs);
    return {self(), rhs.derived()};
  }
  transposed_solver<Self> transpose() const { return {self()}; }
  transposed_solver<Self> adjoint() const { return {self()}; }

  template <class Rhs, class Solution>
  void _solve_impl(const Rhs &rhs, Solution &solution) const {
    self().template solve_into<false>(rhs, solution);
  }

  template <bool Transposed, class Rhs>
  void check(const Rhs &rhs) const {
    Eigen::internal::solve_assertion<Generic>::template run<Transposed>(*this, rhs);
  }

 protected:
  template <class... Sizes>
  explicit decomposition(Sizes... sizes) : Generic(sizes...) {}

  const Self &self() const { return static_cast<const Self &>(*this); }

  template <bool Transposed, class Rhs, class Solution>
  void solve_with_factors(const Rhs &rhs, Solution &solution) const {
    if constexpr (Transposed)
      Generic::template _solve_impl_transposed<false>(rhs, solution);
    else
      Generic::_solve_impl(rhs, solution);
  }

  template <class Solution>
  void refuse_singular(Solution &solution) const {
    refuse_solution(varying_id(matrix_), solution);
  }

  // For a subspace or a shortest solution. Any other solution also jumps with the choice of pivots.
  template <class Result>
  void refuse_if_rank_may_rise(Index rank, Result &result) const {
    refusal(
        rank_raising_id(matrix_, rank), AD_ERROR_SINGULAR,
        "a result uses a solution, kernel or image of Eigen's for a matrix whose rank the least "
        "change would raise, so it jumps; regularise the matrix, or hold the rank with "
        "setThreshold")
        .mark_all(result);
  }

  // Eigen's estimate divides by a norm that every decomposition records in advance. Here that
  // member is 1, and the norm is taken only on request.
  real reciprocal_condition(const same_size<Matrix, real> &given) const {
    if (given.size() == 0) return Generic::rcond();
    const real norm = given.cwiseAbs().colwise().sum().maxCoeff();
    if (norm.value() == 0) return 0;
    return given.size() == 1 ? real(1) : Generic::rcond() / norm;
  }

  // The matrix as it was given. Cholesky keeps only a triangle instead.
  same_size<Matrix, real> matrix_;
};

}  // namespace adfold::detail::eigen

// The specialisation of a decomposition whose only other parameter is Eigen 5's type of pivots. All
// of it is in the class `base`, which takes the specialisation, Eigen's class for reals, Eigen's
// class for numbers, and the matrix.
#define AD_DETAIL_PIVOTED(Name, base)                                       \
  template <AD_DETAIL_SIZES AD_DETAIL_IN_EIGEN_5(, class Pivot_)>           \
  class Name<AD_DETAIL_REALS AD_DETAIL_IN_EIGEN_5(, Pivot_)>                \
      : public AD_DETAIL_BASE(Name, base, AD_DETAIL_IN_EIGEN_5(, Pivot_)) { \
   public:                                                                  \
    using AD_DETAIL_BASE(Name, base, AD_DETAIL_IN_EIGEN_5(, Pivot_))::base; \
  }
#define AD_DETAIL_BASE(Name, base, ...)                                                            \
  adfold::detail::eigen::base<Name<AD_DETAIL_REALS __VA_ARGS__>,                                   \
                              Name<adfold::detail::eigen::unhooked<AD_DETAIL_REALS> __VA_ARGS__>,  \
                              Name<adfold::detail::eigen::same_size<AD_DETAIL_REALS> __VA_ARGS__>, \
                              AD_DETAIL_REALS>

#endif
