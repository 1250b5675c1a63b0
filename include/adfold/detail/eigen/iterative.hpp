// Eigen's iterative solvers. They iterate in double, and each derivative is one more such solve, so
// it converges whatever the guess was, and the tape keeps nothing of the iterations.
#ifndef ADFOLD_DETAIL_EIGEN_ITERATIVE_HPP
#define ADFOLD_DETAIL_EIGEN_ITERATIVE_HPP

#include <adfold/detail/eigen/preconditioners.hpp>
#include <adfold/detail/eigen/sparse_solver.hpp>
#include <array>
#include <functional>
#include <mutex>
#include <optional>

namespace adfold::detail::eigen {

// Eigen's default tolerance is the rounding error itself, which a good solve may just miss.
inline constexpr double attainable_error = 1e-10;

template <class Solver>
bool has_converged(const Solver &solver) {
  return solver.error() <= std::max(solver.tolerance(), attainable_error);
}

// The solver for a matrix's transpose. With many solutions, only a plain iteration from 0 finds the
// shortest, which is the one that the adjoint of a fit needs.
template <class Plain>
struct for_transpose {
  using type = Plain;
  static constexpr bool is_least_squares = false;
};
template <class Numbers, class Preconditioner>
struct for_transpose<Eigen::LeastSquaresConjugateGradient<Numbers, Preconditioner>> {
  using type = Eigen::LeastSquaresConjugateGradient<Numbers, Eigen::IdentityPreconditioner>;
  static constexpr bool is_least_squares = true;
};

// Eigen cannot copy a solver, nor tell most of a method's own settings. So the last call of each
// setter is kept, to be made again.
enum class setting { restart, deflation, most_deflation, s, l, smoothing, angle, update, count };
template <class Plain>
using setter_calls =
    std::array<std::function<void(Plain &)>, static_cast<std::size_t>(setting::count)>;

// The user's solver may be gone by the sweep, so the derivatives have solvers of their own, which
// are set up when they are first needed.
template <class Plain>
class iterative_system {
  using Numbers = typename Plain::MatrixType;
  using Vector = matrix<typename Numbers::Scalar, dynamic, 1>;

 public:
  static constexpr bool is_shortest = false;

  template <class Reals>
  explicit iterative_system(const Reals &reals) : a(numbers(reals)), fits(a.rows() > a.cols()) {}

  // All derivatives get the strictest limits that any solve has had, the preconditioner of the
  // first, and the other settings of the last.
  void follow(const Plain &users, const setter_calls<Plain> &calls) const {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (users.maxIterations() > iterations_ && is_regular_ == false) is_regular_.reset();
    tolerance_ = std::min(tolerance_, users.tolerance());
    iterations_ = std::max({iterations_, users.maxIterations(), 2 * a.rows()});
    configure(solver_.plain, users, calls);
    if constexpr (!is_least_squares) configure(transposed_solver_.plain, users, calls);
    has_preconditioner_ = true;
  }

  template <class Rhs>
  bool is_regular() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    if constexpr (is_least_squares) return has_full_rank();
    if (!is_regular_) {
      // About 1 / sqrt(n) of a patternless load lies outside the range of a singular matrix.
      const double tolerance = 1e-5 / std::sqrt(static_cast<double>(a.rows()));
      is_regular_ = solves_any_load<Vector>(a, [&](const Vector &b, Vector &x) {
        return iterate(prepared(solver_, a, tolerance), a, b, x);
      });
    }
    return *is_regular_;
  }

  template <bool Transposed, class B, class X>
  ad_status solve(const B &b, X &x) const {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!has_full_rank()) return AD_ERROR_SINGULAR;
    if constexpr (Transposed)
      return iterate(transposed_solver_, transpose(), b, x);
    else
      return iterate(solver_, a, b, x);
  }

  Numbers a;
  bool fits;

 private:
  static constexpr bool is_least_squares = for_transpose<Plain>::is_least_squares;

  template <class Solver>
  struct lazy {
    Solver plain;
    bool is_computed = false;
  };

  void configure(Plain &solver, const Plain &users, const setter_calls<Plain> &calls) const {
    for (const auto &call : calls)
      if (call) call(solver);
    if constexpr (has_settings<typename Plain::Preconditioner>) {
      if (!has_preconditioner_) solver.preconditioner().take_settings(users.preconditioner());
    }
  }

  template <class Solver>
  const Solver &prepared(lazy<Solver> &solver, const Numbers &matrix, double tolerance) const {
    if (!solver.is_computed) solver.plain.compute(matrix);
    solver.is_computed = true;
    return solver.plain.setTolerance(tolerance).setMaxIterations(iterations_);
  }

  const Numbers &transpose() const {
    if (!transposed_solver_.is_computed) transposed_ = a.transpose();
    return transposed_;
  }

  static Vector uneven(Index size) {
    Vector vector(size);
    for (Index k = 0; k < size; k++) vector[k] = std::sin(static_cast<double>(k + 1));
    return vector;
  }

  // A fit converges at any rank. The transposed equations can all be met only at full rank.
  bool has_full_rank() const {
    if constexpr (is_least_squares) {
      if (!has_full_rank_) {
        const Vector b = uneven(a.cols());
        Vector x = Vector::Zero(a.rows());
        iterate(transposed_solver_, transpose(), b, x);
        const double allowed = std::sqrt(std::max(tolerance_, attainable_error));
        has_full_rank_ = Vector(transposed_ * x - b).norm() <= allowed * b.norm();
      }
    }
    return has_full_rank_.value_or(true);
  }

  template <class Solver, class B, class X>
  ad_status iterate(lazy<Solver> &lazy_solver, const Numbers &matrix, const B &b, X &x) const {
    const Solver &solver = prepared(lazy_solver, matrix, tolerance_);
    for (Index j = 0; j < b.cols(); j++) {
      const Vector rhs = b.col(j);
      Vector solution = Vector::Zero(matrix.cols());
      if (!rhs.isZero(0) && !iterate(solver, matrix, rhs, solution)) return AD_ERROR_CONVERGENCE;
      x.col(j) = solution;
    }
    return is_rounding_error<false>(matrix, b, x) ? AD_ERROR_SINGULAR : AD_OK;
  }

  template <class Solver>
  bool iterate(const Solver &solver, const Numbers &matrix, const Vector &b, Vector &x) const {
    x = solver.solve(b);
    if (!is_least_squares && !has_converged(solver)) {
      // An adjoint is often a unit vector, on which some methods break down. An uneven guess helps.
      Vector guess = uneven(matrix.cols());
      guess *= b.norm() / Vector(matrix * guess).norm();
      x = solver.solveWithGuess(b, guess);
    }
    return has_converged(solver);
  }

  mutable std::mutex mutex_;
  mutable double tolerance_ = HUGE_VAL;
  mutable Index iterations_ = 0;
  mutable std::optional<bool> has_full_rank_, is_regular_;
  mutable bool has_preconditioner_ = false;
  mutable Numbers transposed_;
  mutable lazy<Plain> solver_;
  mutable lazy<typename for_transpose<Plain>::type> transposed_solver_;
};

// It is Eigen's solver of numbers, with all of its settings, and takes and gives reals.
template <class Self, class Plain, class Matrix, int UpLo>
class iterative : public Plain, public sparse_solver<Self, Matrix> {
  using Front = sparse_solver<Self, Matrix>;
  using System = iterative_system<Plain>;

 public:
  using MatrixType = Matrix;
  using Scalar = real;
  using RealScalar = real;
  using Front::_solve_impl;
  using Front::cols;
  using Front::ColsAtCompileTime;
  using Front::MaxColsAtCompileTime;
  using Front::rows;
  using Front::solve;
  using typename Front::StorageIndex;

  iterative() = default;
  template <class Input>
  explicit iterative(const Eigen::EigenBase<Input> &input) {
    Plain::compute(take(input.derived()));
  }

  template <class Input>
  Self &analyzePattern(const Eigen::EigenBase<Input> &input) {
    Plain::analyzePattern(take(input.derived()));
    return static_cast<Self &>(*this);
  }
  template <class Input>
  Self &factorize(const Eigen::EigenBase<Input> &input) {
    Plain::factorize(take(input.derived()));
    return static_cast<Self &>(*this);
  }
  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    Plain::compute(take(input.derived()));
    return static_cast<Self &>(*this);
  }

  Self &setTolerance(const real &tolerance) {
    Plain::setTolerance(tolerance.value());
    return static_cast<Self &>(*this);
  }
  Self &setMaxIterations(Index iterations) {
    Plain::setMaxIterations(iterations);
    return static_cast<Self &>(*this);
  }

  // Each of these compiles only for the methods that have it.
  void set_restart(Index steps) {
    set(setting::restart, [=](Plain &to) { to.set_restart(steps); });
  }
  void setEigenv(Index count) {
    set(setting::deflation, [=](Plain &to) { to.setEigenv(count); });
  }
  void setMaxEigenv(Index count) {
    set(setting::most_deflation, [=](Plain &to) { to.setMaxEigenv(count); });
  }
  void setS(Index s) {
    set(setting::s, [=](Plain &to) { to.setS(s); });
  }
  void setL(Index l) {
    set(setting::l, [=](Plain &to) { to.setL(l); });
  }
  void setSmoothing(bool is_on) {
    set(setting::smoothing, [=](Plain &to) { to.setSmoothing(is_on); });
  }
  void setAngle(const real &angle) {
    set(setting::angle, [number = angle.value()](Plain &to) { to.setAngle(number); });
  }
  void setResidualUpdate(bool is_on) {
    set(setting::update, [=](Plain &to) { to.setResidualUpdate(is_on); });
  }

  Self &derived() { return static_cast<Self &>(*this); }
  const Self &derived() const { return this->self(); }
  real tolerance() const { return Plain::tolerance(); }
  auto info() const { return info_.value_or(Plain::info()); }
  real error() const { return Plain::error(); }

  template <class Rhs, class Guess>
  Eigen::SolveWithGuess<Self, Rhs, Guess> solveWithGuess(const Eigen::MatrixBase<Rhs> &rhs,
                                                         const Guess &guess) const {
    return {this->self(), rhs.derived(), guess};
  }

  // The solution holds the guess on entry.
  template <class Rhs, class Solution>
  void _solve_with_guess_impl(const Rhs &rhs, Solution &solution) const {
    solve_from(numbers(solution), rhs, solution);
  }

  template <class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    solve_from(any_size<Rhs>::Zero(cols(), rhs.cols()), rhs, solution);
  }

 private:
  void set(setting which, std::function<void(Plain &)> call) {
    call(*this);
    calls_[static_cast<std::size_t>(which)] = std::move(call);
  }

  template <class Input>
  const auto &take(const Input &input) {
    take_whole<UpLo>(this->matrix_, input);
    system_ = std::make_shared<const System>(this->matrix_);
    info_.reset();
    return system_->a;
  }

  template <class Guess, class Rhs, class Solution>
  void solve_from(const Guess &guess, const Rhs &rhs, Solution &solution) const {
    using Vector = eigen::matrix<typename Plain::Scalar, dynamic, 1>;
    system_->follow(*this, calls_);
    const auto find = [&](const auto &b, auto &x) {
      ad_status status = rows() < cols() ? AD_ERROR_SINGULAR : AD_OK;
      for (Index j = 0; j < b.cols(); j++) {
        const Vector column = b.col(j), start = guess.col(j);
        x.col(j) = Vector(Plain::solveWithGuess(column, start));
        if (!has_converged<Plain>(*this)) status = AD_ERROR_CONVERGENCE;
        if (j == 0 || Plain::info() != success) info_ = Plain::info();
      }
      return is_rounding_error<false>(system_->a, b, x) ? AD_ERROR_SINGULAR : status;
    };
    this->template solve_or_refuse<false>(
        "an iterative solve of Eigen", system_, rhs, solution, find,
        "an iterative solver of Eigen's did not converge, or its matrix is singular, so "
        "what it gave has no derivative; raise setMaxIterations, or use a better preconditioner");
  }

  std::shared_ptr<const System> system_;
  setter_calls<Plain> calls_;
  mutable std::optional<decltype(std::declval<Plain>().info())>
      info_;  // the worst of a solve's columns
};

template <class Matrix, class Preconditioner>
using preconditioner_of =
    typename for_numbers<Preconditioner, typename stored_as<Matrix>::Reals>::type;

// On a user's operator, Eigen's own solver iterates on reals. Its comparisons are refused, but
// a tape may accept them as ties, so the solution carries an error too.
struct assign_iterates {
  template <class Solution, class Solver, class Rhs, class Operation>
  static void run(Solution &solution, const Eigen::Solve<Solver, Rhs> &solve, const Operation &) {
    solution.resize(solve.rows(), solve.cols());
    solve.dec()._solve_impl(solve.rhs(), solution);
    check<Solver>(solution, solve.rhs());
  }

  template <class Solution, class Solver, class Rhs, class Guess, class Operation>
  static void run(Solution &solution, const Eigen::SolveWithGuess<Solver, Rhs, Guess> &solve,
                  const Operation &) {
    solution.resize(solve.rows(), solve.cols());
    solution = solve.guess();
    solve.dec()._solve_with_guess_impl(solve.rhs(), solution);
    check<Solver>(solution, solve.rhs());
  }

  template <class Solver, class Solution, class Rhs>
  static void check(Solution &solution, const Rhs &rhs) {
    if constexpr (!std::is_base_of_v<sparse_solver<Solver, typename Solver::MatrixType>, Solver>) {
      const std::uint64_t source = varying_id(solution);
      refusal(source != 0 ? source : varying_id(rhs.eval()), AD_ERROR_UNSUPPORTED,
              "Eigen's iterative solvers have a derivative only for a dense or a sparse matrix of "
              "reals; for an operator of your own, use adfold::solve")
          .mark_all(solution);
    }
  }
};

}  // namespace adfold::detail::eigen

namespace Eigen {

// The arguments after `up_lo` are those of the solver between its matrix and its preconditioner.
#define AD_DETAIL_ITERATIVE_BASE(Name, Matrix, up_lo, ...)                                   \
  adfold::detail::eigen::iterative<                                                          \
      Name<Matrix(), __VA_ARGS__ Preconditioner_>,                                           \
      Name<typename adfold::detail::eigen::stored_as<Matrix()>::Numbers,                     \
           __VA_ARGS__ adfold::detail::eigen::preconditioner_of<Matrix(), Preconditioner_>>, \
      Matrix(), up_lo>
#define AD_DETAIL_ITERATIVE(Name, Matrix, up_lo, ...)                            \
  class Name<Matrix(), __VA_ARGS__ Preconditioner_>                              \
      : public AD_DETAIL_ITERATIVE_BASE(Name, Matrix, up_lo, __VA_ARGS__) {      \
   public:                                                                       \
    using AD_DETAIL_ITERATIVE_BASE(Name, Matrix, up_lo, __VA_ARGS__)::iterative; \
  }
#define AD_DETAIL_ASSIGN(...)                                                  \
  struct internal::Assignment<Solution_, __VA_ARGS__,                          \
                              internal::assign_op<adfold::real, adfold::real>, \
                              internal::Dense2Dense, void>                     \
      : adfold::detail::eigen::assign_iterates {}
#define AD_DETAIL_DENSE() AD_DETAIL_REALS
#define AD_DETAIL_SPARSE() AD_DETAIL_SPARSE_REALS
#define AD_DETAIL_SYMMETRIC(Name)                                                         \
  template <class Solution_, class Matrix_, int UpLo_, class Preconditioner_, class Rhs_> \
  AD_DETAIL_ASSIGN(Solve<Name<Matrix_, UpLo_, Preconditioner_>, Rhs_>);                   \
  template <class Solution_, class Matrix_, int UpLo_, class Preconditioner_, class Rhs_, \
            class Guess_>                                                                 \
  AD_DETAIL_ASSIGN(SolveWithGuess<Name<Matrix_, UpLo_, Preconditioner_>, Rhs_, Guess_>);  \
  template <AD_DETAIL_SIZES, int UpLo_, class Preconditioner_>                            \
  AD_DETAIL_ITERATIVE(Name, AD_DETAIL_DENSE, UpLo_, UpLo_, );                             \
  template <int Order_, class Index_, int UpLo_, class Preconditioner_>                   \
  AD_DETAIL_ITERATIVE(Name, AD_DETAIL_SPARSE, UpLo_, UpLo_, )
#define AD_DETAIL_WHOLE (adfold::detail::eigen::lower | adfold::detail::eigen::upper)
#define AD_DETAIL_GENERAL(Name)                                                              \
  template <class Solution_, class Matrix_, class Preconditioner_, class Rhs_>               \
  AD_DETAIL_ASSIGN(Solve<Name<Matrix_, Preconditioner_>, Rhs_>);                             \
  template <class Solution_, class Matrix_, class Preconditioner_, class Rhs_, class Guess_> \
  AD_DETAIL_ASSIGN(SolveWithGuess<Name<Matrix_, Preconditioner_>, Rhs_, Guess_>);            \
  template <AD_DETAIL_SIZES, class Preconditioner_>                                          \
  AD_DETAIL_ITERATIVE(Name, AD_DETAIL_DENSE, AD_DETAIL_WHOLE, );                             \
  template <int Order_, class Index_, class Preconditioner_>                                 \
  AD_DETAIL_ITERATIVE(Name, AD_DETAIL_SPARSE, AD_DETAIL_WHOLE, )

AD_DETAIL_SYMMETRIC(ConjugateGradient);
AD_DETAIL_SYMMETRIC(MINRES);
AD_DETAIL_GENERAL(LeastSquaresConjugateGradient);
AD_DETAIL_GENERAL(BiCGSTAB);
AD_DETAIL_GENERAL(BiCGSTABL);
AD_DETAIL_GENERAL(GMRES);
AD_DETAIL_GENERAL(DGMRES);
AD_DETAIL_GENERAL(IDRS);
AD_DETAIL_GENERAL(IDRSTABL);

#undef AD_DETAIL_GENERAL
#undef AD_DETAIL_WHOLE
#undef AD_DETAIL_SYMMETRIC
#undef AD_DETAIL_SPARSE
#undef AD_DETAIL_DENSE
#undef AD_DETAIL_ASSIGN
#undef AD_DETAIL_ITERATIVE
#undef AD_DETAIL_ITERATIVE_BASE

}  // namespace Eigen

#endif
