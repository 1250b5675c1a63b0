// The derivative of the solution of a linear system, by its matrix and its right-hand side.
//
// A system is a shared, constant object with:
//   a                   its matrix of numbers, dense or sparse
//   solve<T>(b, x)      sets x = G b, or the transpose of G times b, and returns a status. G is the
//                       inverse of `a`, or whatever generalised inverse the solver applies.
//   fits, is_shortest   whether x is a least-squares fit, and whether it is the shortest of many
#ifndef ADFOLD_DETAIL_EIGEN_SOLVE_HPP
#define ADFOLD_DETAIL_EIGEN_SOLVE_HPP

#include <adfold/detail/eigen/rule.hpp>

namespace adfold::detail::eigen {

// The entries that a dense or a compressed sparse matrix stores.
template <class Matrix>
struct entries {
  static auto data(const Matrix &a) { return a.data(); }
  static Index count(const Matrix &a) { return a.size(); }

  // Visits each entry's place in storage, its row and its column.
  template <class Visit>
  static void for_each(const Matrix &a, Visit visit) {
    for (Index j = 0; j < a.cols(); j++)
      for (Index i = 0; i < a.rows(); i++) visit(i + j * a.rows(), i, j);
  }

  // Adds to y the product of x with the matrix that has these entries, or with its transpose.
  template <bool Transposed, class X, class Y>
  static void add_product(const Matrix &a, const double *values, const X &x, Y &y) {
    if constexpr (Transposed)
      eigen::add_product(transposed{view_as(a, values)}, x, y);
    else
      eigen::add_product(view_as(a, values), x, y);
  }

  // Adds the product of `left` and the transpose of `right` to these entries.
  template <class Left, class Right>
  static void add_outer(const Matrix &a, double *values, const Left &left, const Right &right) {
    eigen::add_product(left, transposed{right}, view_as(a, values));
  }
};

template <class Scalar, int Order, class StorageIndex>
struct entries<Eigen::SparseMatrix<Scalar, Order, StorageIndex>> {
  using Matrix = Eigen::SparseMatrix<Scalar, Order, StorageIndex>;

  static auto data(const Matrix &a) { return a.valuePtr(); }
  static Index count(const Matrix &a) { return a.nonZeros(); }

  template <class Visit>
  static void for_each(const Matrix &a, Visit visit) {
    Index k = 0;
    for (Index outer = 0; outer < a.outerSize(); outer++)
      for (typename Matrix::InnerIterator entry(a, outer); entry; ++entry)
        visit(k++, entry.row(), entry.col());
  }

  template <bool Transposed, class X, class Y>
  static void add_product(const Matrix &a, const double *values, const X &x, Y &y) {
    for (Index column = 0; column < x.cols(); column++)
      for_each(a, [&](Index k, Index i, Index j) {
        y(Transposed ? j : i, column) += values[k] * x(Transposed ? i : j, column);
      });
  }

  template <class Left, class Right>
  static void add_outer(const Matrix &a, double *values, const Left &left, const Right &right) {
    for (Index column = 0; column < left.cols(); column++)
      for_each(a,
               [&](Index k, Index i, Index j) { values[k] += left(i, column) * right(j, column); });
  }
};

// The inputs are b, and then the matrix unless it is constant. With r = b - A x, the tangent is
//   G (db - dA x) + G G' dA' r + (I - G A) dA' G' x,
// where only a fit has the second term, and only a shortest solution the third.
template <class System, bool Transposed, class B, class X>
struct solve_rule {
  using stored = entries<decltype(System::a)>;

  std::shared_ptr<const System> system;
  B b;
  X x;
  bool by_matrix;

  bool fits() const { return by_matrix && (Transposed ? system->is_shortest : system->fits); }
  bool is_shortest() const {
    return by_matrix && (Transposed ? system->fits : system->is_shortest);
  }

  void add_product(const double *values, const X &from, B &to) const {
    stored::template add_product<Transposed>(system->a, values, from, to);
  }
  void add_transposed_product(const double *values, const B &from, X &to) const {
    stored::template add_product<!Transposed>(system->a, values, from, to);
  }
  void add_outer(double *values, const B &left, const X &right) const {
    if constexpr (Transposed)
      stored::add_outer(system->a, values, right, left);
    else
      stored::add_outer(system->a, values, left, right);
  }

  // These keep the first failure.
  X solve(const B &from, ad_status &status) const {
    X to = X::Zero(x.rows(), x.cols());
    if (status == AD_OK) status = system->template solve<Transposed>(from, to);
    return to;
  }
  B solve_transposed(const X &from, ad_status &status) const {
    B to = B::Zero(b.rows(), b.cols());
    if (status == AD_OK) status = system->template solve<!Transposed>(from, to);
    return to;
  }

  B residual() const {
    B r = b;
    add_product(stored::data(system->a), -x, r);
    return r;
  }

  ad_status forward(const double *inputs, double *outputs) const {
    ad_status status = AD_OK;
    const double *da = inputs + b.size();
    B rhs = view_as(b, inputs);
    X direct = X::Zero(x.rows(), x.cols());
    if (by_matrix) add_product(da, -x, rhs);
    if (fits()) {
      X tilt = X::Zero(x.rows(), x.cols());
      add_transposed_product(da, residual(), tilt);
      rhs += solve_transposed(tilt, status);
    }
    if (is_shortest()) {
      add_transposed_product(da, solve_transposed(x, status), direct);
      add_product(stored::data(system->a), -direct, rhs);
    }
    view_as(x, outputs) = direct + solve(rhs, status);
    return status;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    ad_status status = AD_OK;
    X x_adjoint = view_as(x, outputs);
    const B b_adjoint = solve_transposed(x_adjoint, status);
    view_as(b, inputs) = b_adjoint;
    if (!by_matrix) return status;

    double *a_adjoint = inputs + b.size();
    std::fill_n(a_adjoint, stored::count(system->a), 0.0);
    add_outer(a_adjoint, -b_adjoint, x);
    if (fits()) add_outer(a_adjoint, residual(), solve(b_adjoint, status));
    if (is_shortest()) {
      add_transposed_product(stored::data(system->a), -b_adjoint, x_adjoint);
      add_outer(a_adjoint, solve_transposed(x, status), x_adjoint);
    }
    return status;
  }

  bool has_slopes() const { return !fits() && !is_shortest(); }

  // The tangent's first term is one more solve by the same system.
  ad_status slopes(const ad_real *inputs, const ad_real *outputs, const ad_real *moves,
                   ad_real *results) const {
    const Index count = b.size() + (by_matrix ? stored::count(system->a) : 0);
    scratch<ad_real> room(count);
    ad_real *rhs = room.data();
    std::copy(inputs + b.size(), inputs + count, std::copy_n(moves, b.size(), rhs));
    for (Index column = 0; column < b.cols() && by_matrix; column++)
      stored::for_each(system->a, [&](Index k, Index i, Index j) {
        ad_real &sum = rhs[(Transposed ? j : i) + column * b.rows()];
        sum = sum - real(moves[b.size() + k]) * outputs[(Transposed ? i : j) + column * x.rows()];
      });
    solve_rule next = *this;
    for (Index k = 0; k < b.size(); k++) next.b.data()[k] = rhs[k].value;
    ad_status status = AD_OK;
    const X slope = next.x = solve(next.b, status);
    if (status == AD_OK)
      apply("a solve of Eigen", std::move(next), rhs, count, slope.data(), results, slope.size());
    return status;
  }
};

// The numbers of a solution or a right-hand side: as many rows as `Rows`, and the columns of Rhs.
template <int Rows, int MaxRows, class Rhs>
using columns = matrix<double, Rows, Rhs::ColsAtCompileTime, MaxRows, Rhs::MaxColsAtCompileTime>;

// Solves a system whose matrix has the entries `a`. `find(b, x)` is the solve itself, in double.
template <bool Transposed, class System, class Rhs, class Solution, class Find>
void solve(const char *name, const std::shared_ptr<const System> &system, const ad_real *a,
           const Rhs &rhs, Solution &solution, Find find) {
  using A = decltype(System::a);
  using ByRow = columns<A::RowsAtCompileTime, A::MaxRowsAtCompileTime, Rhs>;
  using ByColumn = columns<A::ColsAtCompileTime, A::MaxColsAtCompileTime, Rhs>;
  using B = std::conditional_t<Transposed, ByColumn, ByRow>;
  using X = std::conditional_t<Transposed, ByRow, ByColumn>;

  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the result may overwrite rhs
  const same_size<B, real> b = rhs;
  Index count = entries<A>::count(system->a);
  if (are_constants(a, count)) count = 0;
  solve_rule<System, Transposed, B, X> rule{system, numbers(b), X(), count > 0};
  rule.x.resize(Transposed ? system->a.rows() : system->a.cols(), b.cols());
  find(rule.b, rule.x);

  const X x = rule.x;
  scratch<ad_real> inputs(b.size() + count);
  std::copy_n(a, count, std::copy_n(b.data(), b.size(), inputs.data()));
  same_size<X, real> outputs;
  outputs.resize(x.rows(), x.cols());
  apply(name, std::move(rule), inputs.data(), b.size() + count, x.data(), outputs.data(), x.size());
  solution = outputs;
}

template <bool Transposed, class System, class Rhs, class Solution>
void solve(const char *name, const std::shared_ptr<const System> &system, const ad_real *a,
           const Rhs &rhs, Solution &solution) {
  solve<Transposed>(name, system, a, rhs, solution,
                    [&](const auto &b, auto &x) { system->template solve<Transposed>(b, x); });
}

}  // namespace adfold::detail::eigen

#endif
