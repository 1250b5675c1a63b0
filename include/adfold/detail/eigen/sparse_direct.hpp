// Eigen's sparse Cholesky, LU and QR.
#ifndef ADFOLD_DETAIL_EIGEN_SPARSE_DIRECT_HPP
#define ADFOLD_DETAIL_EIGEN_SPARSE_DIRECT_HPP

#include <adfold/detail/eigen/sparse_solver.hpp>
#include <mutex>
#include <optional>
#include <string>

namespace adfold::detail::eigen {

template <class Plain, bool IsSymmetric>
struct direct_system {
  static constexpr bool fits = false, is_shortest = false;

  typename Plain::MatrixType a;
  mutable Plain plain;  // whose transpose() is not const

  template <bool Transposed, class B, class X>
  ad_status solve(const B &b, X &x) const {
    x.setConstant(std::nan(""));
    if (plain.info() != success) return AD_ERROR_SINGULAR;
    if constexpr (Transposed && !IsSymmetric)
      x = plain.transpose().solve(b);
    else
      x = plain.solve(b);
    return is_rounding_error<Transposed>(a, b, x) ? AD_ERROR_SINGULAR : AD_OK;
  }

  // Its load has the type of the user's, so that Eigen's solve is compiled only once.
  template <class Rhs>
  bool is_regular() const {
    using Column = matrix<double, dynamic, Rhs::ColsAtCompileTime == 1 ? 1 : dynamic>;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!is_regular_)
      is_regular_ = solves_any_load<Column>(a, [this](const auto &b, auto &x) {
        x = plain.solve(b);
        return true;
      });
    return *is_regular_;
  }

  template <class Reals>
  void set_matrix(const Reals &reals) {
    a = numbers(reals);
    is_regular_.reset();
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<bool> is_regular_;
};

// A solve needs only the factors' numbers. The factors as reals take a statement for each
// operation, so Generic, which is Eigen's own class, makes them only when they are first asked for.
template <class Self, class Generic, class Plain, class Matrix, int UpLo>
class sparse_direct : public sparse_solver<Self, Matrix>, public Eigen::SparseSolverBase<Self> {
 public:
  using sparse_solver<Self, Matrix>::_solve_impl;
  using sparse_solver<Self, Matrix>::solve;

  void analyzePattern(const Matrix &a) {
    take(a, true);
    system_->plain.analyzePattern(system_->a);
  }

  // The tape may hold the last factors, and then the analysis is done again for new ones.
  void factorize(const Matrix &a) {
    if (system_.use_count() != 1) analyzePattern(a);
    take(a, false);
    system_->plain.factorize(system_->a);
  }

  Self &compute(const Matrix &a) {
    decompose(a);
    return static_cast<Self &>(*this);
  }

  auto info() const { return system_->plain.info(); }
  real determinant() const { return factors().determinant(); }
  auto matrixL() const { return factors().matrixL(); }
  auto matrixU() const { return factors().matrixU(); }

  template <bool Transposed = false, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    this->template solve_or_refuse<Transposed, System>(
        "a sparse solve of Eigen", system_, rhs, solution,
        [this](const auto &b, auto &x) { return system_->template solve<Transposed>(b, x); },
        "Eigen's sparse solver met a singular matrix, so the solution has no derivative; "
        "regularise the matrix");
  }

 protected:
  static constexpr bool is_symmetric = UpLo != (lower | upper);
  using System = direct_system<Plain, is_symmetric>;

  void decompose(const Matrix &a) {
    take(a, true);
    system_->plain.compute(system_->a);
  }

  Generic &factors() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!factors_) {
      factors_ = std::make_unique<Generic>();
      configure(*factors_);
      factors_->compute(this->matrix_);
    }
    return *factors_;
  }

  std::shared_ptr<System> system_;
  real shift_ = 0, scale_ = 1;
  double pivot_threshold_ = 1;
  bool has_symmetric_pattern_ = false;

 private:
  template <class Solver>
  void configure(Solver &solver) const {
    if constexpr (!is_symmetric) {
      solver.setPivotThreshold(pivot_threshold_);
      solver.isSymmetric(has_symmetric_pattern_);
    }
  }

  void take(const Matrix &a, bool is_new) {
    take_whole<UpLo>(this->matrix_, a);
    if ((id_of(shift_) | id_of(scale_)) != 0 || shift_.value() != 0 || scale_.value() != 1) {
      for (Index k = 0; k < a.rows(); k++) {
        real &entry = this->matrix_.coeffRef(k, k);
        entry = entry * scale_ + shift_;
      }
      this->matrix_.makeCompressed();
    }
    if (is_new) system_ = std::make_shared<System>();
    system_->set_matrix(this->matrix_);
    this->m_isInitialized = true;
    configure(system_->plain);
    factors_.reset();
  }

  mutable std::mutex mutex_;
  mutable std::unique_ptr<Generic> factors_;
};

template <class Self, class Generic, class Plain, class Matrix>
class simplicial : public sparse_direct<Self, Generic, Plain, Matrix, Plain::UpLo> {
 public:
  enum { UpLo = Plain::UpLo };
  using CholMatrixType = Eigen::SparseMatrix<real, column_major, typename Matrix::StorageIndex>;
  using VectorType = matrix<typename Matrix::Scalar, dynamic, 1>;

  simplicial() = default;
  explicit simplicial(const Matrix &a) { this->decompose(a); }

  Self &setShift(const real &offset, const real &scale = 1) {
    this->shift_ = offset;
    this->scale_ = scale;
    return static_cast<Self &>(*this);
  }

  const auto &permutationP() const { return this->system_->plain.permutationP(); }
  const auto &permutationPinv() const { return this->system_->plain.permutationPinv(); }
  VectorType vectorD() const { return this->factors().vectorD(); }
};

template <class Self, class Generic, class Plain, class Matrix>
class sparse_lu : public sparse_direct<Self, Generic, Plain, Matrix, lower | upper> {
  struct transposed_lu {
    const sparse_lu &lu;

    template <class Rhs>
    auto solve(const Eigen::MatrixBase<Rhs> &rhs) const {
      same_size<columns<dynamic, dynamic, Rhs>, real> x;
      lu.template solve_into<true>(rhs.derived(), x);
      return x;
    }
  };

 public:
  sparse_lu() = default;
  explicit sparse_lu(const Matrix &a) { this->decompose(a); }

  void isSymmetric(bool is) { this->has_symmetric_pattern_ = is; }
  void setPivotThreshold(const real &threshold) { this->pivot_threshold_ = threshold.value(); }

  transposed_lu transpose() const { return {*this}; }
  transposed_lu adjoint() const { return {*this}; }

  std::string lastErrorMessage() const { return this->system_->plain.lastErrorMessage(); }
  Index nnzL() const { return this->system_->plain.nnzL(); }
  Index nnzU() const { return this->system_->plain.nnzU(); }
  const auto &rowsPermutation() const { return this->factors().rowsPermutation(); }
  const auto &colsPermutation() const { return this->factors().colsPermutation(); }
  real absDeterminant() const { return this->factors().absDeterminant(); }
  real logAbsDeterminant() const { return this->factors().logAbsDeterminant(); }
  real signDeterminant() const { return this->system_->plain.signDeterminant(); }
};

}  // namespace adfold::detail::eigen

namespace Eigen {

#define AD_DETAIL_SPARSE_BASE(Name, base, ...)                                    \
  adfold::detail::eigen::base<                                                    \
      Name<AD_DETAIL_SPARSE_REALS, __VA_ARGS__>,                                  \
      Name<adfold::detail::eigen::unhooked<AD_DETAIL_SPARSE_REALS>, __VA_ARGS__>, \
      Name<SparseMatrix<double, Order_, Index_>, __VA_ARGS__>, AD_DETAIL_SPARSE_REALS>
#define AD_DETAIL_SPARSE(Name, base, ...)                       \
  class Name<AD_DETAIL_SPARSE_REALS, __VA_ARGS__>               \
      : public AD_DETAIL_SPARSE_BASE(Name, base, __VA_ARGS__) { \
   public:                                                      \
    using AD_DETAIL_SPARSE_BASE(Name, base, __VA_ARGS__)::base; \
  }

template <int Order_, class Index_, int UpLo_, class Ordering_>
AD_DETAIL_SPARSE(SimplicialLLT, simplicial, UpLo_, Ordering_);
template <int Order_, class Index_, int UpLo_, class Ordering_>
AD_DETAIL_SPARSE(SimplicialLDLT, simplicial, UpLo_, Ordering_);
template <int Order_, class Index_, class Ordering_>
AD_DETAIL_SPARSE(SparseLU, sparse_lu, Ordering_);

#undef AD_DETAIL_SPARSE
#undef AD_DETAIL_SPARSE_BASE

// This one records Eigen's own operations. It sets aside a column that depends on the others, and
// the least change brings that back, unless the user has set a threshold that holds the rank.
template <int Order_, class Index_, class Ordering_>
class SparseQR<AD_DETAIL_SPARSE_REALS, Ordering_>
    : public SparseQR<adfold::detail::eigen::unhooked<AD_DETAIL_SPARSE_REALS>, Ordering_> {
  using Generic = SparseQR<adfold::detail::eigen::unhooked<AD_DETAIL_SPARSE_REALS>, Ordering_>;

 public:
  using MatrixType = AD_DETAIL_SPARSE_REALS;

  SparseQR() = default;
  explicit SparseQR(const MatrixType &a) { compute(a); }

  void compute(const MatrixType &a) {
    this->analyzePattern(a);
    factorize(a);
  }

  void factorize(const MatrixType &a) {
    Generic::factorize(a);
    source_ = 0;
    if (this->rank() == std::min(a.rows(), a.cols()) || !this->m_useDefaultThreshold) return;
    for (std::ptrdiff_t k = 0; k < a.nonZeros() && source_ == 0; k++)
      source_ = adfold::detail::eigen::varying_id(a.valuePtr()[k]);
    const adfold::detail::eigen::refusal refused = refusal();
    for (std::ptrdiff_t k = 0; k < this->m_R.nonZeros(); k++) refused.mark(this->m_R.valuePtr()[k]);
  }

  using Generic::solve;
  template <class Rhs>
  Solve<SparseQR, Rhs> solve(const MatrixBase<Rhs> &rhs) const {
    return {*this, rhs.derived()};
  }

  template <class Rhs, class Solution>
  void _solve_impl(const Rhs &rhs, Solution &solution) const {
    Generic::_solve_impl(rhs, solution);
    refusal().mark_all(solution);
  }

 private:
  adfold::detail::eigen::refusal refusal() const {
    return {source_, AD_ERROR_SINGULAR,
            "Eigen's SparseQR met a singular matrix, so its results have no derivative; regularise "
            "the matrix, or hold the rank with setPivotThreshold"};
  }

  std::uint64_t source_ = 0;  // of a singular matrix
};

}  // namespace Eigen

#endif
