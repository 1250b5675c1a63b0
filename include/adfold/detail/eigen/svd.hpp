// Eigen's JacobiSVD and BDCSVD.
#ifndef ADFOLD_DETAIL_EIGEN_SVD_HPP
#define ADFOLD_DETAIL_EIGEN_SVD_HPP

#include <adfold/detail/eigen/clusters.hpp>
#include <adfold/detail/eigen/decomposition.hpp>

namespace adfold::detail::eigen {

// Eigen 5 keeps the preconditioner and the factors to compute in one number, and 3.4 has only the
// former. The preconditioner with complete pivots gives no thin factors.
#ifdef AD_DETAIL_EIGEN_5
inline constexpr int factor_options = full_u | thin_u | full_v | thin_v;
inline constexpr int usual_pivots = 0, complete_pivots = 0xC0;
#else
inline constexpr int factor_options = 0, usual_pivots = 2, complete_pivots = 3;
#endif

// A = U S V'. Each of U and V is thin or full.
template <class Numbers>
struct singular_triple {
  static constexpr int rows = Numbers::RowsAtCompileTime, cols = Numbers::ColsAtCompileTime;
  using Left = matrix<double, rows, rows>;
  using Right = matrix<double, cols, cols>;
  using Vector = matrix<double, rows == dynamic ? dynamic : std::min(rows, cols), 1>;

  template <class Basis>
  using thin_type = matrix<double, Basis::RowsAtCompileTime, Vector::RowsAtCompileTime>;

  Left u;
  spectrum<Vector> sigma;
  Right v;

  template <class Basis>
  auto thin(const Basis &basis) const {
    return thin_type<Basis>::Map(basis.data(), basis.rows(), sigma.size());
  }
};

// With P = U' dA V, the singular values move by P's diagonal. U and V turn together by its
// symmetric part over the gaps, and apart by its skew part over the sums. The taller of the two
// also leaves the space that its thin form spans. The outputs are S, and then U and V if they were
// asked for.
template <class Numbers>
struct svd_rule {
  using Triple = singular_triple<Numbers>;
  using Vector = typename Triple::Vector;
  using Square = matrix<double, Vector::RowsAtCompileTime, Vector::RowsAtCompileTime>;

  template <class Basis>
  using thin_type = typename Triple::template thin_type<Basis>;
  using ThinU = thin_type<typename Triple::Left>;
  using ThinV = thin_type<typename Triple::Right>;

  std::shared_ptr<const Triple> svd;
  Index u_cols, v_cols;

  Index size() const { return svd->sigma.size(); }
  Index v_start() const { return size() + svd->u.rows() * u_cols; }

  template <class Basis>
  auto thin(const Basis &basis) const {
    return svd->thin(basis);
  }

  // Several extra columns have no derivative, since they may turn among themselves.
  template <class Basis>
  bool has_one_extra(const Basis &basis, Index cols) const {
    return cols == basis.rows() && cols == size() + 1;
  }

  // Times S's inverse, with 0 for that of 0.
  template <class Columns>
  void divide(Columns &columns) const {
    for (Index j = 0; j < size(); j++)
      columns.col(j) *= svd->sigma.is_zero(j) ? 0 : 1 / svd->sigma.values[j];
  }

  double inverse_sum(Index i, Index j) const {
    const auto &sigma = svd->sigma;
    return sigma.is_zero(i) && sigma.is_zero(j) ? 0 : 1 / (sigma.values[i] + sigma.values[j]);
  }

  // A singular value of 0 is the size of something, and has the derivative 0 as abs does.
  Vector flat_at_zeros(Vector derivatives) const {
    for (Index k = 0; k < size(); k++)
      if (svd->sigma.is_zero(k)) derivatives[k] = 0;
    return derivatives;
  }

  // The tangent of U from dA V, or that of V from dA' U. `skew` is 1 for U, and -1 for V.
  template <class Basis, class Image>
  void turn(const Basis &basis, Image image, const Square &p, double skew, Index cols,
            double *outputs) const {
    if (cols == 0) return;
    Square angles = p;
    for (Index j = 0; j < size(); j++)
      for (Index i = 0; i < size(); i++)
        angles(i, j) = (p(i, j) + p(j, i)) / 2 * svd->sigma.inverse_gap(i, j) +
                       (p(i, j) - p(j, i)) / 2 * inverse_sum(i, j) * skew;
    Image tangent = product(thin(basis), angles);
    if (basis.rows() > size()) {
      image -= product(thin(basis), skew > 0 ? p : Square(p.transpose()));
      divide(image);
      tangent += image;
    }
    double *rest = std::copy_n(tangent.data(), tangent.size(), outputs);
    // An extra column only keeps out of the way of the others.
    std::fill_n(rest, (cols - size()) * basis.rows(), 0.0);
    for (Index k = 0; k < size() && has_one_extra(basis, cols); k++) {
      const double approach = tangent.col(k).dot(basis.col(size()));
      for (Index i = 0; i < basis.rows(); i++) rest[i] -= basis(i, k) * approach;
    }
  }

  ad_status forward(const double *inputs, double *outputs) const {
    const auto da = Numbers::Map(inputs, svd->u.rows(), svd->v.rows());
    const ThinU image = product(da, thin(svd->v));
    const Square p = product(transposed{thin(svd->u)}, image);
    Vector::Map(outputs, size()) =
        flat_at_zeros(svd->sigma.tangents(p, [](const Square &blocks) -> Vector {
          return Eigen::JacobiSVD<Square, usual_pivots>(blocks).singularValues().reverse();
        }));
    turn(svd->u, image, p, 1, u_cols, outputs + size());
    turn(svd->v, ThinV(product(transposed{da}, thin(svd->u))), p, -1, v_cols, outputs + v_start());
    return AD_OK;
  }

  // The adjoint of `turn`: adds to that of p, and returns that of the image.
  template <class Basis>
  thin_type<Basis> turn_back(const Basis &basis, const double *outputs, Index cols, double skew,
                             Square &p) const {
    using Thin = thin_type<Basis>;
    if (cols == 0) return Thin::Zero(basis.rows(), size());
    Thin adjoint = Thin::Map(outputs, basis.rows(), size());
    for (Index k = 0; k < size() && has_one_extra(basis, cols); k++) {
      double approach = 0;
      for (Index i = 0; i < basis.rows(); i++)
        approach += basis(i, k) * outputs[adjoint.size() + i];
      adjoint.col(k) -= approach * basis.col(size());
    }
    const Square angles = product(transposed{thin(basis)}, adjoint);
    for (Index j = 0; j < size(); j++)
      for (Index i = 0; i < size(); i++)
        p(i, j) += (angles(i, j) - angles(j, i)) / 2 *
                   (svd->sigma.inverse_gap(i, j) + inverse_sum(i, j) * skew);
    if (basis.rows() == size()) return Thin::Zero(size(), size());
    adjoint -= product(thin(basis), angles);
    divide(adjoint);
    return adjoint;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    const Vector by_values = flat_at_zeros(Vector::Map(outputs, size()));
    if (!svd->sigma.are_alike(by_values)) return AD_ERROR_SINGULAR;
    Square p = by_values.asDiagonal();
    ThinU left = turn_back(svd->u, outputs + size(), u_cols, 1, p);
    const ThinV right = turn_back(svd->v, outputs + v_start(), v_cols, -1, p);
    add_product(thin(svd->u), p, left);
    auto adjoint = Numbers::Map(inputs, svd->u.rows(), svd->v.rows());
    adjoint.setZero();
    add_product(left, transposed{thin(svd->v)}, adjoint);
    if (svd->v.rows() > size()) add_product(thin(svd->u), transposed{right}, adjoint);
    return AD_OK;
  }
};

// The pseudo-inverse of a matrix whose singular values past `rank` are 0.
template <class Numbers>
struct svd_system {
  Numbers a;
  std::shared_ptr<const singular_triple<Numbers>> svd;
  Index rank;
  bool fits, is_shortest;

  template <bool Transposed, class B, class X>
  ad_status solve(const B &b, X &x) const {
    if constexpr (Transposed)
      map(svd->v, svd->u, b, x);
    else
      map(svd->u, svd->v, b, x);
    return AD_OK;
  }

  template <class From, class To, class B, class X>
  void map(const From &from, const To &to, const B &b, X &x) const {
    auto weights = product(transposed{svd->thin(from)}, b);
    for (Index k = 0; k < weights.rows(); k++)
      weights.row(k) *= k < rank ? 1 / svd->sigma.values[k] : 0;
    x = product(svd->thin(to), weights);
  }
};

// Eigen's thin factors need a dynamic type, so a type that is partly fixed is decomposed as one.
template <class Matrix>
using svd_numbers =
    std::conditional_t<Matrix::SizeAtCompileTime == dynamic, any_size<Matrix>, same_size<Matrix>>;

// Plain is Eigen's decomposition of svd_numbers. Options are those that the type asks for.
template <class Self, class Plain, class Matrix, unsigned Options, bool NeedsFull>
class svd : public decomposition<Self, Eigen::SVDBase<Self>, Matrix> {
  using Generic = Eigen::SVDBase<Self>;
  using Numbers = svd_numbers<Matrix>;
  using Triple = singular_triple<Numbers>;

 public:
  svd() = default;
  svd(Index rows, Index cols, unsigned options = Options) { this->allocate(rows, cols, options); }
  template <class Input>
  explicit svd(const Eigen::EigenBase<Input> &input, unsigned options = Options) {
    decompose(input.derived(), options);
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input, unsigned options) {
    decompose(input.derived(), options);
    return static_cast<Self &>(*this);
  }
  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    return compute(input, this->m_computationOptions);
  }

  void setSwitchSize(int size) { switch_size_ = size; }

  // Cutting off singular values that are not 0 is no pseudo-inverse, and goes through the factors.
  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    const Index rank = this->rank(), size = triple_->sigma.size();
    if (rank < size && !triple_->sigma.is_zero(rank)) {
      this->template solve_with_factors<Transposed>(rhs, solution);
      return;
    }
    const auto system = std::make_shared<const svd_system<Numbers>>(svd_system<Numbers>{
        numbers(this->matrix_), triple_, rank, rank < this->rows(), rank < this->cols()});
    eigen::solve<Transposed>("an SVD solve of Eigen", system, this->matrix_.data(), rhs, solution);
    if (rank > 0 && triple_->sigma.is_zero(rank - 1))
      this->refuse_singular(solution);
    else if (rank < size && !this->m_usePrescribedThreshold)
      this->refuse_if_rank_may_rise(rank, solution);
  }

 private:
  template <class Decomposition>
  auto set_switch_size(Decomposition &plain, int) const -> decltype(plain.setSwitchSize(0)) {
    if (switch_size_ > 0) plain.setSwitchSize(switch_size_);
  }
  void set_switch_size(Plain &, long) const {}

  // A derivative needs both U and V, whichever the user asks for.
  void decompose_numbers(unsigned options) {
    const bool is_full = NeedsFull || Numbers::SizeAtCompileTime != dynamic;
    if (!are_constants(this->matrix_.data(), this->matrix_.size()) || options != 0)
      options = (is_full || (options & full_u) != 0 ? full_u : thin_u) |
                (is_full || (options & full_v) != 0 ? full_v : thin_v);
    const Numbers a = numbers(this->matrix_);
    Plain plain;
    set_switch_size(plain, 0);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    plain.compute(a, options);
#pragma GCC diagnostic pop
    this->m_info = plain.info();

    // After a failure Eigen's factors are not set.
    const Index rows = plain.rows(), cols = plain.cols(), size = std::min(rows, cols);
    const bool has_values = plain.info() == success, has_vectors = has_values && options != 0;
    using Left = typename Triple::Left;
    using Right = typename Triple::Right;
    using Vector = typename Triple::Vector;
    const auto triple = std::make_shared<Triple>(Triple{
        has_vectors ? Left(plain.matrixU())
                    : Left(Left::Zero(rows, is_full || (options & full_u) != 0 ? rows : size)),
        spectrum<Vector>(has_values ? Vector(plain.singularValues())
                                    : Vector(Vector::Constant(size, std::nan("")))),
        has_vectors ? Right(plain.matrixV())
                    : Right(Right::Zero(cols, is_full || (options & full_v) != 0 ? cols : size))});
    if (has_vectors) triple->sigma.refine(a, triple->u, triple->v);
    triple_ = triple;
    this->m_nonzeroSingularValues = has_values ? plain.nonzeroSingularValues() : 0;
  }

  template <class Input>
  void decompose(const Input &input, unsigned options) {
    this->matrix_ = input;
    const Index rows = input.rows(), cols = input.cols(), size = std::min(rows, cols);
    this->allocate(rows, cols, options);
    decompose_numbers(options | Options);

    const svd_rule<Numbers> rule{triple_, this->computeU() ? this->m_matrixU.cols() : 0,
                                 this->computeV() ? this->m_matrixV.cols() : 0};
    const Index count = rule.v_start() + cols * rule.v_cols;
    scratch<double> values(count);
    scratch<ad_real> outputs(count);
    std::copy_n(triple_->sigma.values.data(), size, values.data());
    std::copy_n(triple_->u.data(), rows * rule.u_cols, values.data() + size);
    std::copy_n(triple_->v.data(), cols * rule.v_cols, values.data() + rule.v_start());
    apply("an SVD of Eigen", rule, this->matrix_.data(), rows * cols, values.data(), outputs.data(),
          count);

    std::copy_n(outputs.data(), size, this->m_singularValues.data());
    set_vectors(this->m_matrixU, rule.u_cols, outputs.data() + size, rows >= cols);
    set_vectors(this->m_matrixV, rule.v_cols, outputs.data() + rule.v_start(), rows < cols);
    if (this->m_info != success)
      refusal(varying_id(this->matrix_), AD_ERROR_CONVERGENCE, "Eigen's SVD failed; look for a NaN")
          .mark_all(this->m_singularValues);
    this->m_isInitialized = true;
  }

  // A vector has a derivative if its singular value is its own. The extra columns of a full basis
  // count as having the value 0. One vector of a pair with that value flips sign as it passes 0.
  template <class Basis>
  void set_vectors(Basis &basis, Index cols, const ad_real *outputs, bool is_taller) const {
    const auto &sigma = triple_->sigma;
    const Index size = sigma.size();
    for (Index j = 0; j < cols; j++) {
      for (Index i = 0; i < basis.rows(); i++) basis(i, j) = *outputs++;
      const bool is_smooth =
          j < size ? !sigma.is_repeated(j) && !(is_taller && sigma.is_zero(j))
                   : basis.rows() == size + 1 && (size == 0 || !sigma.is_zero(size - 1));
      if (!is_smooth || this->m_info != success)
        refusal(
            varying_id(this->matrix_), AD_ERROR_SINGULAR,
            "a result uses a singular vector of a repeated or zero singular value, which has no "
            "derivative; the SVD's solve and SelfAdjointEigenSolver's roots do not need one")
            .mark_all(basis.col(j));
    }
  }

  std::shared_ptr<const Triple> triple_;
  int switch_size_ = 0;
};

template <class Matrix, int Options>
using jacobi_svd = svd<Eigen::JacobiSVD<Matrix, Options>,
                       Eigen::JacobiSVD<svd_numbers<Matrix>, Options & ~factor_options>, Matrix,
                       Options & factor_options, (Options & ~factor_options) == complete_pivots>;

template <class Matrix, int Options = 0>
using divided_svd =
    svd<Eigen::BDCSVD<Matrix AD_DETAIL_IN_EIGEN_5(, Options)>,
        Eigen::BDCSVD<svd_numbers<Matrix> AD_DETAIL_IN_EIGEN_5(, Options & ~factor_options)>,
        Matrix, Options & factor_options, false>;

}  // namespace adfold::detail::eigen

namespace Eigen {

template <AD_DETAIL_SIZES, int Options_>
class JacobiSVD<AD_DETAIL_REALS, Options_>
    : public adfold::detail::eigen::jacobi_svd<AD_DETAIL_REALS, Options_> {
  using Svd = adfold::detail::eigen::jacobi_svd<AD_DETAIL_REALS, Options_>;

 public:
  using Svd::Svd;
};

template <AD_DETAIL_SIZES AD_DETAIL_IN_EIGEN_5(, int Options_)>
class BDCSVD<AD_DETAIL_REALS AD_DETAIL_IN_EIGEN_5(, Options_)>
    : public adfold::detail::eigen::divided_svd<AD_DETAIL_REALS AD_DETAIL_IN_EIGEN_5(, Options_)> {
  using Svd = adfold::detail::eigen::divided_svd<AD_DETAIL_REALS AD_DETAIL_IN_EIGEN_5(, Options_)>;

 public:
  using Svd::Svd;
};

}  // namespace Eigen

#endif
