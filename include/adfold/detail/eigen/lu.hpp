// Eigen's PartialPivLU and FullPivLU, and with them inverse and determinant.
#ifndef ADFOLD_DETAIL_EIGEN_LU_HPP
#define ADFOLD_DETAIL_EIGEN_LU_HPP

#include <adfold/detail/eigen/decomposition.hpp>

namespace adfold::detail::eigen {

// The number of pivots before the first that is rounding error. L and U share a matrix.
template <class Numbers>
Index sound_pivots(const Numbers &lu) {
  const Index size = std::min(lu.rows(), lu.cols());
  for (Index k = 0; k < size; k++) {
    double terms = 0;
    for (Index j = 0; j < k; j++) terms += std::fabs(lu.coeff(k, j) * lu.coeff(j, k));
    if (std::fabs(lu.coeff(k, k)) <= negligible * terms) return k;
  }
  return size;
}

// The derivative of `steps` steps of elimination on P A Q. With L and U filled out to squares by
// the identity, the tangents follow from F = inv(L) P dA Q inv(U): dL is L times its strictly lower
// part, dU is its upper part times U, and the block that remains has F's own.
template <class Numbers, class P, class Q>
struct lu_rule {
  using Work = any_size<Numbers>;

  std::shared_ptr<const Numbers> lu;
  P p;
  Q q;
  Index steps;

  Work square_l() const {
    Work l = Work::Identity(lu->rows(), lu->rows());
    for (Index j = 0; j < steps; j++)
      for (Index i = j + 1; i < l.rows(); i++) l(i, j) = (*lu)(i, j);
    return l;
  }

  Work square_u() const {
    Work u = Work::Identity(lu->cols(), lu->cols());
    for (Index j = 0; j < u.cols(); j++)
      for (Index i = 0; i < std::min(j + 1, steps); i++) u(i, j) = (*lu)(i, j);
    return u;
  }

  // Multiplies the parts of f that stand for L and for U by `left` and by `right`, within each
  // part.
  void multiply_parts(const Work &left, Work &f, const Work &right) const {
    Work l = Work::Zero(f.rows(), steps), u = Work::Zero(steps, f.cols());
    const auto for_each_entry = [&](auto visit) {
      for (Index j = 0; j < f.cols(); j++)
        for (Index i = 0; i < f.rows(); i++)
          if (std::min(i, j) < steps) visit(f(i, j), i > j ? l(i, j) : u(i, j));
    };
    for_each_entry([](double whole, double &part) { part = whole; });
    l = product(left, l);
    u = product(u, right);
    for_each_entry([](double &whole, double part) { whole = part; });
  }

  ad_status forward(const double *inputs, double *outputs) const {
    const Work l = square_l(), u = square_u();
    Work f = p * view_as(*lu, inputs) * q;
    l.template triangularView<lower>().solveInPlace(f);
    u.template triangularView<upper>().template solveInPlace<on_the_right>(f);
    multiply_parts(l, f, u);
    view_as(*lu, outputs) = f;
    return AD_OK;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    const Work l = square_l().transpose(), u = square_u().transpose();
    Work f = view_as(*lu, outputs);
    multiply_parts(l, f, u);
    l.template triangularView<upper>().solveInPlace(f);
    u.template triangularView<lower>().template solveInPlace<on_the_right>(f);
    view_as(*lu, inputs) = p.transpose() * f * q.transpose();
    return AD_OK;
  }
};

// A determinant's partials are the cofactors. Complete pivoting gives P A Q = L D U with bounded
// unit triangles, and the adjugate of D needs no division, so this holds at every rank.
template <class Plain>
struct determinant_rule {
  using Numbers = typename Plain::MatrixType;

  Numbers a;

  Numbers cofactors() const {
    const Plain plain(a);
    const Index n = a.rows();
    Numbers lu = plain.matrixLU(), adjugate = Numbers::Identity(n, n);
    for (Index i = 0; i < n; i++) {
      for (Index j = 0; j < n; j++)
        if (j != i) adjugate(i, i) *= lu(j, j);
      if (lu(i, i) != 0) lu.row(i).tail(n - i - 1) /= lu(i, i);
    }
    lu.template triangularView<upper | unit_diagonal>().solveInPlace(adjugate);
    lu.template triangularView<lower | unit_diagonal>().template solveInPlace<on_the_right>(
        adjugate);
    adjugate *= plain.permutationP().determinant() == plain.permutationQ().determinant() ? 1 : -1;
    return Numbers(plain.permutationQ() * adjugate * plain.permutationP()).transpose();
  }

  ad_status forward(const double *inputs, double *output) const {
    *output = cofactors().cwiseProduct(view_as(a, inputs)).sum();
    return AD_OK;
  }

  ad_status reverse(const double *output, double *inputs) const {
    view_as(a, inputs) = *output * cofactors();
    return AD_OK;
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class lu : public decomposition<Self, Generic, Matrix> {
 public:
  Eigen::Inverse<Self> inverse() const { return Eigen::Inverse<Self>(this->self()); }
  real rcond() const { return this->reciprocal_condition(this->matrix_); }
  Matrix reconstructedMatrix() const { return this->matrix_; }
  const Matrix &matrixLU() const { return Generic::matrixLU(); }

  real determinant() const {
    real result = Generic::determinant();
    if (sound_ + 1 >= this->rows()) return result;
    using Full = Eigen::FullPivLU<any_size<Matrix> AD_DETAIL_IN_EIGEN_5(, int)>;
    const double number = result.value();
    apply("a determinant of Eigen", determinant_rule<Full>{numbers(this->matrix_)},
          this->matrix_.data(), this->matrix_.size(), &number, &result, 1);
    return result;
  }

 protected:
  using Numbers = same_size<Matrix>;
  using System = dense_system<Plain>;

  template <class... Sizes>
  explicit lu(Sizes... sizes) : decomposition<Self, Generic, Matrix>(sizes...) {}

  // Decomposes the numbers, and calls `finish` with Eigen's decomposition of them.
  template <class Input, class Finish>
  void decompose(const Input &input, Finish finish) {
    this->matrix_ = input;
    if constexpr (is_small<Matrix>) {
      finish(Plain(numbers(this->matrix_)));
    } else {
      const auto system = std::make_shared<System>(this->matrix_);
      system_ = system;
      finish(system->plain);
    }
    this->m_l1_norm = 1;
    this->m_isInitialized = true;
  }

  // Sets the factors of P A Q, whose numbers are known.
  template <class P, class Q>
  void set_factors(const Numbers &values, const P &p, const Q &q) {
    auto &factors = this->m_lu;
    const Index rows = values.rows(), cols = values.cols();
    sound_ = sound_pivots(values);
    const Index steps = std::min(sound_, std::max<Index>(rows - 1, 0));
    if constexpr (is_small<Matrix>) {
      eliminate(p, q, steps);
    } else {
      apply("an LU decomposition of Eigen", lu_rule<Numbers, P, Q>{{system_, &values}, p, q, steps},
            this->matrix_, values, factors);
    }
    if (steps + 1 >= rows || steps == cols) return;
    auto rest = factors.bottomRightCorner(rows - steps, cols - steps);
    rest = values.bottomRightCorner(rows - steps, cols - steps).template cast<real>();
    refusal(varying_id(this->matrix_), AD_ERROR_SINGULAR, singular_factors).mark_all(rest);
  }

  template <class P, class Q>
  void eliminate(const P &p, const Q &q, Index steps) {
    auto &a = this->m_lu;
    const Index rows = this->matrix_.rows(), cols = this->matrix_.cols();
    a.resize(rows, cols);
    for (Index j = 0; j < cols; j++)
      for (Index i = 0; i < rows; i++)
        a.coeffRef(p.indices()[i], j) = this->matrix_.coeff(i, q.indices()[j]);
    for (Index k = 0; k < steps; k++)
      for (Index i = k + 1; i < rows; i++) {
        const real multiplier = a.coeffRef(i, k) /= a.coeff(k, k);
        for (Index j = k + 1; j < cols; j++) a.coeffRef(i, j) -= multiplier * a.coeff(k, j);
      }
  }

  template <bool Transposed, class Rhs, class Solution>
  void solve_at_full_rank(const Rhs &rhs, Solution &solution) const {
    if constexpr (is_small<Matrix>)
      this->template solve_with_factors<Transposed>(rhs, solution);
    else
      eigen::solve<Transposed>("an LU solve of Eigen", system_, this->matrix_.data(), rhs,
                               solution);
    if (sound_ < std::min(this->rows(), this->cols())) this->refuse_singular(solution);
  }

 private:
  std::shared_ptr<const System> system_;
  Index sound_ = 0;
};

template <class Self, class Generic, class Plain, class Matrix>
class partial_lu : public lu<Self, Generic, Plain, Matrix> {
 public:
  partial_lu() = default;
  explicit partial_lu(Index size) : lu<Self, Generic, Plain, Matrix>(size) {}
  template <class Input>
  explicit partial_lu(const Eigen::EigenBase<Input> &input) {
    decompose_partially(input.derived());
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    decompose_partially(input.derived());
    return static_cast<Self &>(*this);
  }

  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    this->template solve_at_full_rank<Transposed>(rhs, solution);
  }

 private:
  template <class Input>
  void decompose_partially(const Input &input) {
    this->decompose(input, [this](const Plain &plain) {
      typename Plain::PermutationType identity(plain.cols());
      identity.setIdentity();
      this->set_factors(plain.matrixLU(), plain.permutationP(), identity);
      this->m_p = plain.permutationP();
      this->m_det_p = static_cast<signed char>(plain.permutationP().determinant());
    });
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class full_lu : public lu<Self, Generic, Plain, Matrix> {
 public:
  full_lu() = default;
  full_lu(Index rows, Index cols) : lu<Self, Generic, Plain, Matrix>(rows, cols) {}
  template <class Input>
  explicit full_lu(const Eigen::EigenBase<Input> &input) {
    decompose_fully(input.derived());
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    decompose_fully(input.derived());
    return static_cast<Self &>(*this);
  }

  template <class Threshold>
  Self &setThreshold(const Threshold &threshold) {
    Generic::setThreshold(threshold);
    return static_cast<Self &>(*this);
  }

  auto kernel() const { return subspace(Generic::kernel()); }
  auto image(const Matrix &original) const { return subspace(Generic::image(original)); }

  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    if (has_full_rank()) return this->template solve_at_full_rank<Transposed>(rhs, solution);
    this->template solve_with_factors<Transposed>(rhs, solution);
    if (!this->m_usePrescribedThreshold) this->refuse_singular(solution);
  }

 private:
  bool has_full_rank() const { return this->rank() == std::min(this->rows(), this->cols()); }

  // A threshold of the user's holds the rank under any small change.
  template <class Basis>
  typename Basis::PlainObject subspace(const Basis &basis) const {
    typename Basis::PlainObject columns = basis;
    if (!has_full_rank() && !this->m_usePrescribedThreshold)
      this->refuse_if_rank_may_rise(this->rank(), columns);
    return columns;
  }

  template <class Input>
  void decompose_fully(const Input &input) {
    this->decompose(input, [this](auto &&plain) {
      plain.setThreshold(0);  // it solves only where the user's threshold finds full rank
      this->set_factors(plain.matrixLU(), plain.permutationP(), plain.permutationQ());
      this->m_p = plain.permutationP();
      this->m_q = plain.permutationQ();
      this->m_det_pq = this->m_p.determinant() == this->m_q.determinant() ? 1 : -1;
      this->m_nonzero_pivots = plain.nonzeroPivots();
      this->m_maxpivot = largest_pivot(this->m_lu);
    });
  }
};

}  // namespace adfold::detail::eigen

namespace Eigen {

AD_DETAIL_PIVOTED(PartialPivLU, partial_lu);
AD_DETAIL_PIVOTED(FullPivLU, full_lu);

}  // namespace Eigen

#endif
