// The decompositions that iterate and have no rule: the Schur forms, and those of complex matrices.
// Each stops once a value is negligible, whatever its derivative. So each runs on constants here,
// and its results carry an error if its input has a derivative.
#ifndef ADFOLD_DETAIL_EIGEN_REFUSED_HPP
#define ADFOLD_DETAIL_EIGEN_REFUSED_HPP

#include <adfold/detail/eigen/rule.hpp>

namespace adfold::detail::eigen {

// A copy of a matrix with no derivative, and the id of one that it had.
template <class Matrix>
struct frozen {
  unhooked<Matrix> constants;
  std::uint64_t source;

  template <class Input>
  explicit frozen(const Input &input) {
    const Matrix reals = input;
    source = varying_id(reals);
    constants = reals.unaryExpr([](const typename Matrix::Scalar &x) -> typename Matrix::Scalar {
      if constexpr (std::is_same_v<typename Matrix::Scalar, real>)
        return x.value();
      else
        return {x.real().value(), x.imag().value()};
    });
  }
};

// Eigen gives out these members as constant references.
template <class... Results>
void refuse_iteration(std::uint64_t source, const Results &...results) {
  const refusal refused(
      source, AD_ERROR_UNSUPPORTED,
      "a result uses a Schur form of Eigen's, as ComplexEigenSolver, GeneralizedEigenSolver and a "
      "matrix's sqrt, log, pow, sin and cos do, or a spectrum of a complex matrix; these have no "
      "derivative in adfold, so use the decompositions that docs/eigen.md lists");
  (refused.mark_all(const_cast<Results &>(results)), ...);
}

template <class Self, class Generic, class Matrix>
class schur : public Generic {
 public:
  explicit schur(Index size = Matrix::RowsAtCompileTime == dynamic ? 1 : Matrix::RowsAtCompileTime)
      : Generic(size) {}
  template <class Input>
  explicit schur(const Eigen::EigenBase<Input> &input, bool has_u = true) : Generic(input.rows()) {
    decompose(frozen<Matrix>(input.derived()), has_u);
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input, bool has_u = true) {
    decompose(frozen<Matrix>(input.derived()), has_u);
    return static_cast<Self &>(*this);
  }

  template <class Hessenberg, class Orthogonal>
  Self &computeFromHessenberg(const Hessenberg &h, const Orthogonal &q, bool has_u = true) {
    const frozen<Matrix> frozen_h(h), frozen_q(q);
    Generic::computeFromHessenberg(frozen_h.constants, frozen_q.constants, has_u);
    refuse(frozen_h.source != 0 ? frozen_h.source : frozen_q.source, has_u);
    return static_cast<Self &>(*this);
  }

 private:
  void decompose(const frozen<Matrix> &a, bool has_u) {
    Generic::compute(a.constants, has_u);
    refuse(a.source, has_u);
  }

  void refuse(std::uint64_t source, bool has_u) {
    refuse_iteration(source, this->matrixT());
    if (has_u) refuse_iteration(source, this->matrixU());
  }
};

template <class Self, class Generic, class Matrix>
class complex_svd : public Generic {
 public:
  complex_svd() = default;
  template <class... Options>
  complex_svd(Index rows, Index cols, Options... options) : Generic(rows, cols, options...) {}
  template <class Input, class... Options>
  explicit complex_svd(const Eigen::EigenBase<Input> &input, Options... options) {
    decompose(frozen<Matrix>(input.derived()), options...);
  }

  template <class Input, class... Options>
  Self &compute(const Eigen::EigenBase<Input> &input, Options... options) {
    decompose(frozen<Matrix>(input.derived()), options...);
    return static_cast<Self &>(*this);
  }

 private:
  template <class... Options>
  void decompose(const frozen<Matrix> &a, Options... options) {
    Generic::compute(a.constants, options...);
    refuse_iteration(a.source, this->singularValues());
    if (this->computeU()) refuse_iteration(a.source, this->matrixU());
    if (this->computeV()) refuse_iteration(a.source, this->matrixV());
  }
};

}  // namespace adfold::detail::eigen

namespace Eigen {

#define AD_DETAIL_REFUSED(Name, base, Matrix, ...)                                               \
  class Name<Matrix __VA_ARGS__>                                                                 \
      : public adfold::detail::eigen::base<                                                      \
            Name<Matrix __VA_ARGS__>, Name<adfold::detail::eigen::unhooked<Matrix> __VA_ARGS__>, \
            Matrix> {                                                                            \
   public:                                                                                       \
    using adfold::detail::eigen::base<                                                           \
        Name, Name<adfold::detail::eigen::unhooked<Matrix> __VA_ARGS__>, Matrix>::base;          \
  }
#define AD_DETAIL_OPTIONS , Options_

template <AD_DETAIL_SIZES>
AD_DETAIL_REFUSED(RealSchur, schur, AD_DETAIL_REALS, );
template <AD_DETAIL_SIZES>
AD_DETAIL_REFUSED(ComplexSchur, schur, AD_DETAIL_REALS, );
template <AD_DETAIL_SIZES>
AD_DETAIL_REFUSED(ComplexSchur, schur, AD_DETAIL_COMPLEXES, );
template <AD_DETAIL_SIZES, int Options_>
AD_DETAIL_REFUSED(JacobiSVD, complex_svd, AD_DETAIL_COMPLEXES, AD_DETAIL_OPTIONS);
template <AD_DETAIL_SIZES AD_DETAIL_IN_EIGEN_5(, int Options_)>
AD_DETAIL_REFUSED(BDCSVD, complex_svd, AD_DETAIL_COMPLEXES,
                  AD_DETAIL_IN_EIGEN_5(AD_DETAIL_OPTIONS));

#undef AD_DETAIL_OPTIONS
#undef AD_DETAIL_REFUSED

template <AD_DETAIL_SIZES>
class SelfAdjointEigenSolver<AD_DETAIL_COMPLEXES>
    : public SelfAdjointEigenSolver<adfold::detail::eigen::unhooked<AD_DETAIL_COMPLEXES>> {
  using Generic = SelfAdjointEigenSolver<adfold::detail::eigen::unhooked<AD_DETAIL_COMPLEXES>>;
  static constexpr int usual = adfold::detail::eigen::compute_eigenvectors;

 public:
  SelfAdjointEigenSolver() = default;
  explicit SelfAdjointEigenSolver(std::ptrdiff_t size) : Generic(size) {}
  template <class Input>
  explicit SelfAdjointEigenSolver(const EigenBase<Input> &input, int options = usual) {
    compute(input, options);
  }

  template <class Input>
  SelfAdjointEigenSolver &compute(const EigenBase<Input> &input, int options = usual) {
    const adfold::detail::eigen::frozen<AD_DETAIL_COMPLEXES> a(input.derived());
    Generic::compute(a.constants, options);
    adfold::detail::eigen::refuse_iteration(a.source, this->m_eivalues, this->m_eivec);
    return *this;
  }

  SelfAdjointEigenSolver &computeDirect(const AD_DETAIL_COMPLEXES &input, int options = usual) {
    return compute(input, options);
  }
};

template <AD_DETAIL_SIZES>
class RealQZ<AD_DETAIL_REALS> : public RealQZ<adfold::detail::eigen::unhooked<AD_DETAIL_REALS>> {
  using Generic = RealQZ<adfold::detail::eigen::unhooked<AD_DETAIL_REALS>>;

 public:
  explicit RealQZ(std::ptrdiff_t size = Rows_ == adfold::detail::eigen::dynamic ? 1 : Rows_)
      : Generic(size) {}
  RealQZ(const AD_DETAIL_REALS &a, const AD_DETAIL_REALS &b, bool has_qz = true)
      : Generic(a.rows()) {
    compute(a, b, has_qz);
  }

  RealQZ &compute(const AD_DETAIL_REALS &a, const AD_DETAIL_REALS &b, bool has_qz = true) {
    const adfold::detail::eigen::frozen<AD_DETAIL_REALS> frozen_a(a), frozen_b(b);
    Generic::compute(frozen_a.constants, frozen_b.constants, has_qz);
    const std::uint64_t source = frozen_a.source != 0 ? frozen_a.source : frozen_b.source;
    adfold::detail::eigen::refuse_iteration(source, this->matrixS(), this->matrixT());
    if (has_qz) adfold::detail::eigen::refuse_iteration(source, this->matrixQ(), this->matrixZ());
    return *this;
  }
};

}  // namespace Eigen

#endif
