// Eigen's Householder QR decompositions, and their least squares.
#ifndef ADFOLD_DETAIL_EIGEN_QR_HPP
#define ADFOLD_DETAIL_EIGEN_QR_HPP

#include <adfold/detail/eigen/decomposition.hpp>

namespace adfold::detail::eigen {

// The derivative of the first `steps` steps of QR. Step k swaps two rows, and reflects what is left
// of column k, x, to beta times the first unit vector. Its reflection is I - tau v v', where v is
// (1, the tail of x / (x[0] - beta)) and tau is 1 - x[0] / beta. A step whose tau is 0 does
// nothing.
//
// The outputs are Eigen's packed matrix, with R and below it each v, and then each tau.
template <class Numbers, class Taus, class Indices>
struct qr_rule {
  Numbers a, packed;
  Taus taus;
  Indices column_order, row_swaps;
  Index steps;

  // The product of step k's v with column j of a matrix, and the sum of that column and a multiple
  // of v. They also serve the tangent of v, whose first entry is 0.
  template <class V, class Matrix>
  static double dot(const V &v, double first, Index k, const Matrix &matrix, Index j) {
    const Index tail = matrix.rows() - k - 1;
    return first * matrix(k, j) + v.col(k).tail(tail).dot(matrix.col(j).tail(tail));
  }
  template <class V, class Matrix>
  static void add(double multiple, const V &v, double first, Index k, Matrix &matrix, Index j) {
    const Index tail = matrix.rows() - k - 1;
    matrix(k, j) += multiple * first;
    matrix.col(j).tail(tail) += multiple * v.col(k).tail(tail);
  }

  void swap_rows(Index k, Numbers &matrix) const {
    for (Index j = k; j < matrix.cols(); j++) std::swap(matrix(k, j), matrix(row_swaps[k], j));
  }

  ad_status forward(const double *inputs, double *outputs) const {
    Numbers work = a, tangent = a;
    for (Index j = 0; j < a.cols(); j++) {
      work.col(j) = a.col(column_order[j]);
      tangent.col(j) = view_as(a, inputs).col(column_order[j]);
    }
    double *tau_tangents = outputs + a.size();
    std::fill_n(tau_tangents, taus.size(), 0.0);

    for (Index k = 0; k < steps; k++) {
      swap_rows(k, work);
      swap_rows(k, tangent);
      const double tau = taus[k], beta = packed(k, k);
      if (tau == 0) continue;
      const double first = tangent(k, k);
      const double beta_tangent = first - tau * dot(packed, 1, k, tangent, k);
      tau_tangents[k] = ((1 - tau) * beta_tangent - first) / beta;
      for (Index i = k + 1; i < a.rows(); i++)
        tangent(i, k) = (packed(i, k) * (first - beta_tangent) - tangent(i, k)) / (beta * tau);
      tangent(k, k) = beta_tangent;

      for (Index j = k + 1; j < a.cols(); j++) {
        const double along = dot(packed, 1, k, work, j);
        const double along_tangent = dot(tangent, 0, k, work, j) + dot(packed, 1, k, tangent, j);
        add(-tau_tangents[k] * along - tau * along_tangent, packed, 1, k, tangent, j);
        add(-tau * along, tangent, 0, k, tangent, j);
        add(-tau * along, packed, 1, k, work, j);
      }
    }
    view_as(a, outputs) = tangent;
    return AD_OK;
  }

  // A reflection is its own inverse, so each step's matrix comes back from R.
  ad_status reverse(const double *outputs, double *inputs) const {
    Numbers work = packed.template triangularView<upper>(), adjoint = view_as(a, outputs);
    for (Index k = taus.size() - 1; k >= 0; k--) {
      for (Index j = k; j < a.cols(); j++)
        add(-taus[k] * dot(packed, 1, k, work, j), packed, 1, k, work, j);
      if (k < steps && taus[k] != 0) reverse_step(k, work, outputs[a.size() + k], adjoint);
      swap_rows(k, work);
      swap_rows(k, adjoint);
    }
    for (Index j = 0; j < a.cols(); j++) view_as(a, inputs).col(column_order[j]) = adjoint.col(j);
    return AD_OK;
  }

  void reverse_step(Index k, const Numbers &work, double tau_adjoint, Numbers &adjoint) const {
    const double tau = taus[k], beta = packed(k, k);
    const Index tail = a.rows() - k - 1;
    auto v_adjoint = adjoint.col(k).tail(tail);
    for (Index j = k + 1; j < a.cols(); j++) {
      const double along = dot(packed, 1, k, work, j), across = dot(packed, 1, k, adjoint, j);
      tau_adjoint -= along * across;
      v_adjoint -= tau * (along * adjoint.col(j).tail(tail) + across * work.col(j).tail(tail));
      add(-tau * across, packed, 1, k, adjoint, j);
    }
    const double divisor_adjoint = dot(packed, 0, k, adjoint, k) / (beta * tau);
    const double beta_adjoint = adjoint(k, k) - divisor_adjoint + tau_adjoint * (1 - tau) / beta;
    v_adjoint /= -beta * tau;
    adjoint(k, k) = divisor_adjoint - tau_adjoint / beta + beta_adjoint;
    add(-tau * beta_adjoint, packed, 1, k, adjoint, k);
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class qr : public decomposition<Self, Generic, Matrix> {
 public:
  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    static_cast<Self &>(*this).decompose(input.derived());
    return static_cast<Self &>(*this);
  }

  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    solve_with_pivots<Transposed>(std::min(this->rows(), this->cols()), rhs, solution);
  }

  // The number of pivots before the first that is rounding error.
  Index sound_pivots() const { return sound_; }

  const Matrix &matrixQR() const { return Generic::matrixQR(); }

 protected:
  using System = dense_system<Plain>;
  using Indices =
      matrix<Index, dynamic, 1,
             Matrix::MaxColsAtCompileTime == dynamic ? dynamic : Matrix::MaxColsAtCompileTime + 1,
             1>;
  using Rule = qr_rule<same_size<Matrix>, typename Plain::HCoeffsType, Indices>;

  template <class... Sizes>
  explicit qr(Sizes... sizes) : decomposition<Self, Generic, Matrix>(sizes...) {}

  // Eigen's solve divides by this many pivots.
  template <bool Transposed, class Rhs, class Solution>
  void solve_with_pivots(Index count, const Rhs &rhs, Solution &solution) const {
    if constexpr (is_small<Matrix>)
      this->template solve_with_factors<Transposed>(rhs, solution);
    else
      eigen::solve<Transposed>("a QR solve of Eigen", system_, this->matrix_.data(), rhs, solution);
    if (sound_ < count) this->refuse_singular(solution);
  }

  // Decomposes the numbers. `pivot` sees Eigen's decomposition, and tells the rule of its pivots.
  template <class Input, class Pivot>
  void decompose_with(const Input &input, Pivot pivot) {
    this->matrix_ = input;
    if constexpr (is_small<Matrix>) {
      System system(this->matrix_);
      record_steps(plan_steps(system, pivot));
    } else {
      const auto system = std::make_shared<System>(this->matrix_);
      set_factors(plan_steps(*system, pivot));
      system_ = system;
    }
    this->m_isInitialized = true;
  }

 private:
  template <class Pivot>
  Rule plan_steps(System &system, Pivot pivot) {
    const Index cols = system.a.cols();
    Rule rule{system.a, system.plain.matrixQR(), system.plain.hCoeffs(), {}, {}, 0};
    rule.column_order.resize(cols);
    for (Index j = 0; j < cols; j++) rule.column_order[j] = j;
    rule.row_swaps = rule.column_order;
    pivot(system.plain, rule);
    settle_steps(rule);
    system.fits = system.a.rows() > sound_;
    return rule;
  }

  // Takes the rule's steps on reals.
  void record_steps(const Rule &rule) {
    auto &a = this->m_qr;
    const Index rows = rule.a.rows(), cols = rule.a.cols();
    a.resize(rows, cols);
    this->m_hCoeffs.resize(rule.taus.size());
    for (Index j = 0; j < cols; j++)
      for (Index i = 0; i < rows; i++) a(i, j) = this->matrix_(i, rule.column_order[j]);
    for (Index k = 0; k < rule.steps; k++) {
      for (Index j = k; j < cols && rule.row_swaps[k] != k; j++)
        std::swap(a(k, j), a(rule.row_swaps[k], j));
      this->m_hCoeffs[k] = rule.taus[k] == 0 ? real(0) : reflect(k, rule.packed(k, k) < 0);
    }
    for (Index k = rule.steps; k < rule.taus.size(); k++) this->m_hCoeffs[k] = rule.taus[k];
    for (Index j = rule.steps; j < cols; j++)
      for (Index i = rule.steps; i < rows; i++) a(i, j) = rule.packed(i, j);
    refuse_from(rule.steps);
  }

  // Returns the step's tau.
  real reflect(Index k, bool is_negative) {
    auto &a = this->m_qr;
    real square = a(k, k) * a(k, k);
    for (Index i = k + 1; i < a.rows(); i++) square += a(i, k) * a(i, k);
    const real beta = is_negative ? -sqrt(square) : sqrt(square);
    const real divisor = a(k, k) - beta, tau = -divisor / beta;
    a(k, k) = beta;
    for (Index i = k + 1; i < a.rows(); i++) a(i, k) /= divisor;
    for (Index j = k + 1; j < a.cols(); j++) {
      real along = a(k, j);
      for (Index i = k + 1; i < a.rows(); i++) along += a(i, k) * a(i, j);
      along *= tau;
      a(k, j) -= along;
      for (Index i = k + 1; i < a.rows(); i++) a(i, j) -= along * a(i, k);
    }
    return tau;
  }

  // Whether the tail of step k can move. It cannot if the columns so far are constant, or if they
  // hold constant zeros in all its rows.
  bool tail_moves(const Rule &rule, Index k) const {
    bool varies = false, is_filled = false;
    for (Index i = 0; i < rule.a.rows(); i++) {
      Index row = i;
      for (Index step = 0; step <= k; step++)
        row = row == step ? rule.row_swaps[step] : row == rule.row_swaps[step] ? step : row;
      for (Index j = k; j >= 0; j--) {
        const ad_real &x = this->matrix_(i, rule.column_order[j]);
        varies = varies || x.id != 0;
        is_filled = is_filled || (row > k && (x.id != 0 || x.value != 0));
        if (varies && is_filled) return true;
      }
    }
    return false;
  }

  // Eigen skips the reflection of a tail that is zero, but reflects any other however small, so a
  // row of its R jumps there. Where the tail can move, this takes the limit of its neighbours.
  void settle_steps(Rule &rule) {
    const Index rows = rule.a.rows(), size = rule.taus.size();
    sound_ = rule.steps = size;
    for (Index k = 0; k < rule.steps; k++) {
      const double above = k == 0 ? 0 : rule.packed.col(k).head(k).cwiseAbs().maxCoeff();
      const bool is_zero = std::fabs(rule.packed(k, k)) <= negligible * above;
      if (is_zero) sound_ = std::min(sound_, k);
      if ((!is_zero && rule.taus[k] != 0) || k + 1 == rows || !tail_moves(rule, k)) continue;
      if (is_zero) {
        rule.steps = k;
      } else {
        rule.taus[k] = 2;
        rule.packed.row(k).tail(rule.a.cols() - k) *= -1;
      }
    }
  }

  void set_factors(Rule rule) {
    const Index rows = rule.a.rows(), cols = rule.a.cols(), size = rule.taus.size();
    const Index steps = rule.steps, count = rows * cols + size;
    scratch<double> values(count);
    scratch<ad_real> outputs(count);
    std::copy_n(rule.taus.data(), size,
                std::copy_n(rule.packed.data(), rows * cols, values.data()));
    apply("a QR decomposition of Eigen", std::move(rule), this->matrix_.data(), rows * cols,
          values.data(), outputs.data(), count);

    this->m_qr.resize(rows, cols);
    this->m_hCoeffs.resize(size);
    const ad_real *output = outputs.data();
    for (Index j = 0; j < cols; j++)
      for (Index i = 0; i < rows; i++) this->m_qr(i, j) = *output++;
    for (Index k = 0; k < size; k++, output++)
      this->m_hCoeffs[k] = output->value == 0 ? real(0) : real(*output);
    refuse_from(steps);
  }

  void refuse_from(Index steps) {
    const Index rows = this->rows(), cols = this->cols(), size = std::min(rows, cols);
    if (steps == size) return;
    const refusal refused(varying_id(this->matrix_), AD_ERROR_SINGULAR, singular_factors);
    refused.mark_all(this->m_qr.bottomRightCorner(rows - steps, cols - steps));
    refused.mark_all(this->m_hCoeffs.tail(size - steps));
  }

  std::shared_ptr<const System> system_;
  Index sound_ = 0;
};

// What both pivoted decompositions add.
template <class Self, class Generic, class Plain, class Matrix>
class pivoted_qr : public qr<Self, Generic, Plain, Matrix> {
 public:
  Eigen::Inverse<Self> inverse() const { return Eigen::Inverse<Self>(this->self()); }

  template <class Threshold>
  Self &setThreshold(const Threshold &threshold) {
    Generic::setThreshold(threshold);
    return static_cast<Self &>(*this);
  }

 protected:
  template <class... Sizes>
  explicit pivoted_qr(Sizes... sizes) : qr<Self, Generic, Plain, Matrix>(sizes...) {}

  template <class Input, class Pivot>
  void decompose_with(const Input &input, Pivot pivot) {
    qr<Self, Generic, Plain, Matrix>::decompose_with(input, [&](Plain &plain, auto &rule) {
      rule.column_order = plain.colsPermutation().indices().template cast<Index>();
      this->m_nonzero_pivots = plain.nonzeroPivots();
      AD_DETAIL_IN_EIGEN_5(this->m_det_p = plain.colsPermutation().determinant();)
      pivot(plain, rule);
    });
    this->m_maxpivot = largest_pivot(this->m_qr);
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class plain_qr : public qr<Self, Generic, Plain, Matrix> {
 public:
  plain_qr() = default;
  plain_qr(Index rows, Index cols) : qr<Self, Generic, Plain, Matrix>(rows, cols) {}
  template <class Input>
  explicit plain_qr(const Eigen::EigenBase<Input> &input) {
    decompose(input.derived());
  }

  template <class Input>
  void decompose(const Input &input) {
    this->decompose_with(input, [](Plain &, auto &) {});
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class column_qr : public pivoted_qr<Self, Generic, Plain, Matrix> {
 public:
  column_qr() = default;
  column_qr(Index rows, Index cols) : pivoted_qr<Self, Generic, Plain, Matrix>(rows, cols) {}
  template <class Input>
  explicit column_qr(const Eigen::EigenBase<Input> &input) {
    decompose(input.derived());
  }

  template <class Input>
  void decompose(const Input &input) {
    this->decompose_with(
        input, [this](Plain &plain, auto &) { this->m_colsPermutation = plain.colsPermutation(); });
  }

  // Eigen's solve leaves out the pivots that it takes for zero, whatever the user's threshold.
  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    const Index rank = this->nonzeroPivots();
    this->template solve_with_pivots<Transposed>(rank, rhs, solution);
    if (rank < std::min(this->rows(), this->cols())) this->refuse_singular(solution);
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class full_qr : public pivoted_qr<Self, Generic, Plain, Matrix> {
 public:
  full_qr() = default;
  full_qr(Index rows, Index cols) : pivoted_qr<Self, Generic, Plain, Matrix>(rows, cols) {}
  template <class Input>
  explicit full_qr(const Eigen::EigenBase<Input> &input) {
    decompose(input.derived());
  }

  template <class Input>
  void decompose(const Input &input) {
    this->decompose_with(input, [this](Plain &plain, auto &rule) {
      plain.setThreshold(0);  // it solves only where the user's threshold finds full rank
      this->m_cols_permutation = plain.colsPermutation();
      this->m_rows_transpositions = plain.rowsTranspositions();
      for (Index k = 0; k < rule.taus.size(); k++) {
        rule.row_swaps[k] = plain.rowsTranspositions()[k];
        AD_DETAIL_IN_EIGEN_5(if (rule.row_swaps[k] != k) this->m_det_p *= -1;)
      }
    });
  }

  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    if (this->rank() == std::min(this->rows(), this->cols()))
      return qr<Self, Generic, Plain, Matrix>::template solve_into<Transposed>(rhs, solution);
    this->template solve_with_factors<Transposed>(rhs, solution);
    if (!this->m_usePrescribedThreshold) this->refuse_singular(solution);
  }
};

// Eigen completes this one from a QR decomposition with column pivots, and solves with the factors.
template <class Self, class Generic, class Plain, class Matrix>
class complete_qr : public decomposition<Self, Generic, Matrix> {
 public:
  complete_qr() = default;
  complete_qr(Index rows, Index cols) : decomposition<Self, Generic, Matrix>(rows, cols) {}
  template <class Input>
  explicit complete_qr(const Eigen::EigenBase<Input> &input) {
    decompose(input.derived());
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    decompose(input.derived());
    return static_cast<Self &>(*this);
  }

  template <class Threshold>
  Self &setThreshold(const Threshold &threshold) {
    Generic::setThreshold(threshold);
    has_threshold_ = std::is_convertible_v<Threshold, real> && !std::is_enum_v<Threshold>;
    return static_cast<Self &>(*this);
  }

  Eigen::Inverse<Self> pseudoInverse() const { return Eigen::Inverse<Self>(this->self()); }

  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    this->template solve_with_factors<Transposed>(rhs, solution);
    if (sound_ < this->rank())
      this->refuse_singular(solution);
    else if (this->rank() < std::min(this->rows(), this->cols()) && !has_threshold_)
      this->refuse_if_rank_may_rise(this->rank(), solution);
  }

 private:
  template <class Input>
  void decompose(const Input &input) {
    this->matrix_ = input;
    Eigen::ColPivHouseholderQR<Matrix AD_DETAIL_IN_EIGEN_5(, typename Generic::PermutationIndex)>
        first(this->matrix_);
    if (has_threshold_) first.setThreshold(this->threshold());
    this->m_cpqr = static_cast<const decltype(this->m_cpqr) &>(first);
    sound_ = first.sound_pivots();
    this->computeInPlace();
  }

  Index sound_ = 0;
  bool has_threshold_ = false;
};

}  // namespace adfold::detail::eigen

namespace Eigen {

template <AD_DETAIL_SIZES>
class HouseholderQR<AD_DETAIL_REALS> : public AD_DETAIL_BASE(HouseholderQR, plain_qr, ) {
 public:
  using AD_DETAIL_BASE(HouseholderQR, plain_qr, )::plain_qr;
};

AD_DETAIL_PIVOTED(ColPivHouseholderQR, column_qr);
AD_DETAIL_PIVOTED(FullPivHouseholderQR, full_qr);
AD_DETAIL_PIVOTED(CompleteOrthogonalDecomposition, complete_qr);

}  // namespace Eigen

#endif
