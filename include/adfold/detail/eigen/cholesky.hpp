// Eigen's LLT and LDLT.
#ifndef ADFOLD_DETAIL_EIGEN_CHOLESKY_HPP
#define ADFOLD_DETAIL_EIGEN_CHOLESKY_HPP

#include <adfold/detail/eigen/lu.hpp>
#include <adfold/detail/eigen/triangle.hpp>

namespace adfold::detail::eigen {

// dL = L F, where F is the lower triangle of inv(L) dA inv(L)', with half of its diagonal.
template <class Numbers>
struct cholesky_rule {
  using Work = any_size<Numbers>;

  std::shared_ptr<const Numbers> root;

  static Work halved_lower(const Work &square) {
    Work half = square.template triangularView<lower>();
    half.diagonal() /= 2;
    return half;
  }

  ad_status forward(const double *inputs, double *outputs) const {
    const Work l = root->template triangularView<lower>(), u = l.transpose();
    Work f = view_as(l, inputs);
    l.template triangularView<lower>().solveInPlace(f);
    u.template triangularView<upper>().template solveInPlace<on_the_right>(f);
    view_as(l, outputs) = product(l, halved_lower(f));
    return AD_OK;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    const Work l = root->template triangularView<lower>(), u = l.transpose();
    Work f = halved_lower(product(u, view_as(l, outputs)));
    u.template triangularView<upper>().solveInPlace(f);
    l.template triangularView<lower>().template solveInPlace<on_the_right>(f);
    view_as(l, inputs) = f;
    return AD_OK;
  }
};

template <class Self, class Generic, class Plain, class Matrix>
class cholesky : public decomposition<Self, Generic, Matrix> {
 public:
  real rcond() const { return this->reciprocal_condition(given()); }
  const Self &adjoint() const { return this->self(); }

  Matrix reconstructedMatrix() const {
    if (is_updated_) return Generic::reconstructedMatrix();
    return given();
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input) {
    static_cast<Self &>(*this).decompose(input.derived());
    return static_cast<Self &>(*this);
  }

  // From here on the factors alone stand for the matrix.
  template <class Vector>
  Self &rankUpdate(const Vector &vector, const real &sigma = 1) {
    Generic::rankUpdate(vector, sigma);
    system_.reset();
    is_updated_ = true;
    static_cast<Self &>(*this).check_pivots(storage());
    return static_cast<Self &>(*this);
  }

  template <bool Transposed, class Rhs, class Solution>
  void solve_into(const Rhs &rhs, Solution &solution) const {
    if constexpr (!is_small<Matrix>)
      if (system_)
        eigen::solve<false>("a Cholesky solve of Eigen", system_, triangle_.data(), rhs, solution);
    if (!system_) Generic::_solve_impl(rhs, solution);
    if (is_singular_) refuse_solution(source_, solution);
  }

 protected:
  static constexpr bool is_lower = int{Generic::UpLo} == lower;

  using Numbers = typename Plain::MatrixType;
  static constexpr int most_entries =
      is_small<Matrix> ? Matrix::MaxRowsAtCompileTime * (Matrix::MaxRowsAtCompileTime + 1) / 2
                       : dynamic;
  using Triangle = matrix<real, dynamic, 1, most_entries, 1>;

  struct System {
    static constexpr bool fits = false, is_shortest = false;

    symmetric_shape<Numbers> a;
    Plain plain;

    template <class Values>
    System(Index size, const Values &numbers) : a{size}, plain(numbers) {}

    template <bool Transposed, class B, class X>
    ad_status solve(const B &b, X &x) const {
      x = plain.solve(b);
      return AD_OK;
    }
  };

  template <class... Sizes>
  explicit cholesky(Sizes... sizes) : decomposition<Self, Generic, Matrix>(sizes...) {}

  Matrix &storage() { return this->m_matrix; }

  // An entry of the triangle in use, as if that were the lower one.
  template <class Reals>
  static auto &at(Reals &reals, Index i, Index j) {
    return is_lower ? reals.coeffRef(i, j) : reals.coeffRef(j, i);
  }

  template <class Input>
  void start(const Input &input) {
    storage() = input;
    const Index size = this->rows();
    triangle_.resize(triangle_count(size));
    for_triangle(size,
                 [&](Index k, Index i, Index j) { triangle_.coeffRef(k) = at(storage(), i, j); });
    if constexpr (!is_small<Matrix>) {
      const auto number = [this](Index i, Index j) {
        return i < j ? 0 : at(storage(), i, j).value();
      };
      system_ = std::make_shared<const System>(size, Numbers::NullaryExpr(size, size, number));
    }
    is_updated_ = false;
    this->m_l1_norm = 1;
    this->m_isInitialized = true;
  }

  // The other triangle keeps what the user gave, as in Eigen.
  template <class Rule, class Values>
  void set_factors(Rule rule, const Values &values) {
    const Index size = values.rows(), count = triangle_.size();
    scratch<double> numbers(count);
    scratch<ad_real> outputs(count);
    for_triangle(size,
                 [&, to = numbers.data()](Index k, Index i, Index j) { to[k] = values(i, j); });
    apply("a Cholesky decomposition of Eigen",
          triangle_rule<Rule, any_size<Values>>{std::move(rule), size}, triangle_.data(), count,
          numbers.data(), outputs.data(), count);
    for_triangle(size, [&, from = outputs.data()](Index k, Index i, Index j) {
      at(storage(), i, j) = from[k];
    });
  }

  // The matrix is singular unless all pivots are sound, and columns from `first` have no
  // derivative.
  template <class Reals>
  void refuse_from(const Reals &source, Index sound, Index first) {
    const Index size = this->rows();
    is_singular_ = sound < size;
    source_ = is_singular_ ? varying_id(source) : 0;
    if (first >= size) return;
    const refusal refused(source_, AD_ERROR_SINGULAR, singular_factors);
    for (Index j = first; j < size; j++)
      for (Index i = j; i < size; i++) refused.mark(at(storage(), i, j));
  }

  // The number of pivots before the first that is rounding error. That of LLT is a square root.
  Index sound_pivots(bool has_roots) {
    const auto number = [this](Index i, Index j) { return ad_real(at(storage(), i, j)).value; };
    const Index size = this->rows();
    scratch<double> room(size);
    double *terms = room.data();
    std::fill_n(terms, size, 0.0);
    for (Index j = 0; j < size; j++) {
      const double pivot = number(j, j), weight = has_roots ? 1 : std::fabs(pivot);
      if (std::fabs(pivot * (has_roots ? pivot : 1)) <= negligible * terms[j]) return j;
      for (Index i = j + 1; i < size; i++) terms[i] += number(i, j) * number(i, j) * weight;
    }
    return size;
  }

  same_size<Matrix, real> given() const {
    return square_of<same_size<Matrix, real>>(this->rows(), triangle_.data(), true);
  }

  Triangle triangle_;  // as it was given
  std::shared_ptr<const System> system_;

 private:
  std::uint64_t source_ = 0;  // of a singular matrix
  bool is_singular_ = false, is_updated_ = false;
};

}  // namespace adfold::detail::eigen

namespace Eigen {

// The numbers are put in the lower triangle, whichever the user gave.
#define AD_DETAIL_CHOLESKY(Name)                                                                   \
  adfold::detail::eigen::cholesky<                                                                 \
      Name<AD_DETAIL_REALS, UpLo_>, Name<adfold::detail::eigen::unhooked<AD_DETAIL_REALS>, UpLo_>, \
      Name<adfold::detail::eigen::same_size<AD_DETAIL_REALS>, adfold::detail::eigen::lower>,       \
      AD_DETAIL_REALS>

template <AD_DETAIL_SIZES, int UpLo_>
class LLT<AD_DETAIL_REALS, UpLo_> : public AD_DETAIL_CHOLESKY(LLT) {
  using Cholesky = AD_DETAIL_CHOLESKY(LLT);
  friend Cholesky;

 public:
  LLT() = default;
  explicit LLT(std::ptrdiff_t size) : Cholesky(size) {}
  template <class Input>
  explicit LLT(const EigenBase<Input> &input) {
    decompose(input.derived());
  }

  template <class Rhs>
  void solveInPlace(const MatrixBase<Rhs> &rhs) const {
    this->_solve_impl(rhs.derived(), rhs.const_cast_derived());
  }

  const AD_DETAIL_REALS &matrixLLT() const { return Cholesky::matrixLLT(); }

 private:
  template <class Input>
  void decompose(const Input &input) {
    namespace eigen = adfold::detail::eigen;
    this->start(input);
    if constexpr (eigen::is_small<AD_DETAIL_REALS>) {
      const bool failed = !Cholesky::Traits::inplace_decomposition(this->m_matrix);
      this->m_info = static_cast<decltype(this->m_info)>(failed ? eigen::numerical_issue : 0);
    } else {
      const auto &values = this->system_->plain.matrixLLT();
      this->set_factors(
          eigen::cholesky_rule<eigen::same_size<AD_DETAIL_REALS>>{{this->system_, &values}},
          values);
      this->m_info = this->system_->plain.info();
    }
    check_pivots(this->triangle_);
  }

  // A failure does not say where it stopped.
  template <class Reals>
  void check_pivots(const Reals &source) {
    const auto sound =
        this->m_info == adfold::detail::eigen::success ? this->sound_pivots(true) : 0;
    this->refuse_from(source, sound, sound);
  }
};

template <AD_DETAIL_SIZES, int UpLo_>
class LDLT<AD_DETAIL_REALS, UpLo_> : public AD_DETAIL_CHOLESKY(LDLT) {
  using Cholesky = AD_DETAIL_CHOLESKY(LDLT);
  friend Cholesky;

 public:
  LDLT() = default;
  explicit LDLT(std::ptrdiff_t size) : Cholesky(size) {}
  template <class Input>
  explicit LDLT(const EigenBase<Input> &input) {
    decompose(input.derived());
  }

  template <class Rhs>
  bool solveInPlace(MatrixBase<Rhs> &rhs) const {
    this->_solve_impl(rhs.derived(), rhs.derived());
    return true;
  }

  const AD_DETAIL_REALS &matrixLDLT() const { return Cholesky::matrixLDLT(); }

 private:
  template <class Input>
  void decompose(const Input &input) {
    namespace eigen = adfold::detail::eigen;
    using Sign = decltype(this->m_sign);
    this->start(input);
    this->m_temporary.resize(this->rows());
    if constexpr (eigen::is_small<AD_DETAIL_REALS>) {
      this->m_transpositions.resize(this->rows());
      this->m_sign = Sign::ZeroSign;
      const bool failed = !internal::ldlt_inplace<UpLo_>::unblocked(
          this->m_matrix, this->m_transpositions, this->m_temporary, this->m_sign);
      this->m_info = static_cast<decltype(this->m_info)>(failed ? eigen::numerical_issue : 0);
    } else {
      const auto &plain = this->system_->plain;
      differentiate(plain.matrixLDLT(),
                    typename Cholesky::PermutationType(plain.transpositionsP()));
      this->m_transpositions = plain.transpositionsP();
      if (plain.isPositive())
        this->m_sign = plain.isNegative() ? Sign::ZeroSign : Sign::PositiveSemiDef;
      else
        this->m_sign = plain.isNegative() ? Sign::NegativeSemiDef : Sign::Indefinite;
      this->m_info = plain.info();
    }
    check_pivots(this->triangle_);
  }

  // It is the LU decomposition whose U is D L'.
  template <class Numbers, class Permutation>
  void differentiate(const Numbers &values, const Permutation &p) {
    const auto lu = std::make_shared<Numbers>(values);
    for (std::ptrdiff_t j = 0; j < values.cols(); j++)
      for (std::ptrdiff_t i = 0; i < j; i++) (*lu)(i, j) = values(i, i) * values(j, i);
    this->set_factors(
        adfold::detail::eigen::lu_rule<Numbers, Permutation, Permutation>{
            lu, p, p.transpose(), adfold::detail::eigen::sound_pivots(*lu)},
        values);
  }

  // Nothing is divided by the last pivot, so that may be zero.
  template <class Reals>
  void check_pivots(const Reals &source) {
    const auto sound = this->sound_pivots(false);
    this->refuse_from(source, sound, sound + 1 == this->rows() ? sound + 1 : sound);
  }
};

#undef AD_DETAIL_CHOLESKY

}  // namespace Eigen

#endif
