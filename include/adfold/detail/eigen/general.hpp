// Eigen's EigenSolver, for a real matrix that need not be symmetric.
#ifndef ADFOLD_DETAIL_EIGEN_GENERAL_HPP
#define ADFOLD_DETAIL_EIGEN_GENERAL_HPP

#include <adfold/detail/eigen/rule.hpp>

namespace adfold::detail::eigen {

// With P = inv(V) dA V, the eigenvalues move by P's diagonal, and the vectors by its other entries
// over the gaps. The outputs are the real parts of the vectors, and then each eigenvalue's two
// parts.
template <class Complexes>
struct general_rule {
  using Numbers = any_size<Complexes>;

  Complexes v, inverse, inverse_gaps;

  ad_status forward(const double *inputs, double *outputs) const {
    const Index n = v.rows();
    const Complexes da = Numbers::Map(inputs, n, n).template cast<std::complex<double>>();
    const Complexes p = Complexes(inverse * da) * v;
    Numbers::Map(outputs, n, n) = Complexes(v * Complexes(p.cwiseProduct(inverse_gaps))).real();
    for (Index k = 0; k < n; k++) {
      outputs[n * n + 2 * k] = p(k, k).real();
      outputs[n * n + 2 * k + 1] = p(k, k).imag();
    }
    return AD_OK;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    const Index n = v.rows();
    const Complexes by_vectors = Numbers::Map(outputs, n, n).template cast<std::complex<double>>();
    const Complexes left = inverse.transpose(), right = v.transpose();
    Complexes p = Complexes(right * by_vectors).cwiseProduct(inverse_gaps);
    for (Index k = 0; k < n; k++) p(k, k) = {outputs[n * n + 2 * k], -outputs[n * n + 2 * k + 1]};
    Numbers::Map(inputs, n, n) = Complexes(Complexes(left * p) * right).real();
    return AD_OK;
  }
};

}  // namespace adfold::detail::eigen

namespace Eigen {

template <AD_DETAIL_SIZES>
class EigenSolver<AD_DETAIL_REALS>
    : public EigenSolver<adfold::detail::eigen::unhooked<AD_DETAIL_REALS>> {
  using Generic = EigenSolver<adfold::detail::eigen::unhooked<AD_DETAIL_REALS>>;
  using Numbers = adfold::detail::eigen::any_size<Generic>;
  using Complexes = adfold::detail::eigen::any_size<Generic, std::complex<double>>;
  using Reals = adfold::detail::eigen::any_size<Generic, adfold::real>;
  using refusal = adfold::detail::eigen::refusal;

 public:
  using MatrixType = AD_DETAIL_REALS;
  using Index = std::ptrdiff_t;

  EigenSolver() = default;
  explicit EigenSolver(Index size) : Generic(size) {}
  template <class Input>
  explicit EigenSolver(const EigenBase<Input> &input, bool has_vectors = true) {
    compute(input, has_vectors);
  }

  template <class Input>
  EigenSolver &compute(const EigenBase<Input> &input, bool has_vectors = true) {
    namespace eigen = adfold::detail::eigen;
    const Reals a = input.derived();
    EigenSolver<Numbers> plain;
    plain.setMaxIterations(this->getMaxIterations());
    plain.compute(Numbers(eigen::numbers(a)));
    this->m_info = plain.info();
    this->m_isInitialized = true;
    this->m_eigenvectorsOk = has_vectors;
    this->m_eivalues.setConstant(a.rows(), adfold::real(std::nan("")));
    this->m_eivec.setConstant(a.rows(), a.cols(), std::nan(""));
    pseudo_vectors_ = this->m_eivec;
    if (plain.info() == eigen::success) return differentiate(a, plain);

    const refusal refused(eigen::varying_id(a), AD_ERROR_CONVERGENCE,
                          "Eigen's EigenSolver did not converge; look for a NaN");
    refused.mark_all(this->m_eivalues);
    refused.mark_all(this->m_eivec);
    return *this;
  }

  const MatrixType &pseudoEigenvectors() const { return pseudo_vectors_; }

 private:
  // An eigenvalue is only as distinct as the vectors are independent: rounding splits one that
  // lacks vectors by far more than itself.
  template <class Plain>
  EigenSolver &differentiate(const Reals &a, const Plain &plain) {
    namespace eigen = adfold::detail::eigen;
    const Index n = a.rows();
    const auto &lambda = plain.eigenvalues();
    eigen::general_rule<Complexes> rule{plain.eigenvectors(), {}, Complexes::Zero(n, n)};
    rule.inverse = rule.v.inverse();
    const double tolerance =
        eigen::negligible * Numbers(eigen::numbers(a)).norm() * rule.inverse.norm();

    Numbers values(n, n + 2), nearest = Numbers::Constant(n, 1, HUGE_VAL);
    values.leftCols(n) = rule.v.real();
    for (Index j = 0; j < n; j++) {
      values(n * n + 2 * j) = lambda[j].real();
      values(n * n + 2 * j + 1) = lambda[j].imag();
      for (Index i = 0; i < n; i++) {
        const std::complex<double> gap = lambda[j] - lambda[i];
        if (i != j) nearest(j) = std::fmin(nearest(j), std::abs(gap));
        if (std::abs(gap) > tolerance) rule.inverse_gaps(i, j) = 1.0 / gap;
      }
    }
    Reals outputs;
    eigen::apply("the EigenSolver of Eigen", std::move(rule), a, values, outputs);

    pseudo_vectors_ = plain.pseudoEigenvectors().template cast<adfold::real>();
    for (Index j = 0; j < n; j++) {
      const bool is_real = lambda[j].imag() == 0;
      this->m_eivalues[j] = {outputs(n * n + 2 * j), is_real ? 0 : outputs(n * n + 2 * j + 1)};
      this->m_eivec.col(j) = outputs.col(j);
      if (!is_real) this->m_eivec.col(j) = pseudo_vectors_.col(j);
      if (nearest(j) > tolerance) continue;
      const refusal refused(eigen::varying_id(a), AD_ERROR_SINGULAR,
                            "a result uses a repeated eigenvalue of EigenSolver, or its vector, "
                            "which have no derivative");
      refused.mark(this->m_eivalues[j]);
      refused.mark_all(this->m_eivec.col(j));
    }

    const refusal refused(
        eigen::varying_id(a), AD_ERROR_UNSUPPORTED,
        "a result uses a complex eigenvector of EigenSolver, or its "
        "pseudoEigenvectors, whose phase or length Eigen leaves to its iterations");
    refused.mark_all(pseudo_vectors_);
    for (Index j = 0; j < n; j++)
      if (lambda[j].imag() != 0) refused.mark_all(this->m_eivec.col(j));
    return *this;
  }

  MatrixType pseudo_vectors_;
};

}  // namespace Eigen

#endif
