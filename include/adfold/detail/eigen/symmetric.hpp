// Eigen's SelfAdjointEigenSolver, on which its generalised solver and operatorNorm are built.
#ifndef ADFOLD_DETAIL_EIGEN_SYMMETRIC_HPP
#define ADFOLD_DETAIL_EIGEN_SYMMETRIC_HPP

#include <adfold/detail/eigen/clusters.hpp>

namespace adfold::detail::eigen {

// With P = V' dA V, the eigenvalues move by P's diagonal, and the vectors turn by its other entries
// over the gaps. The outputs are the eigenvalues, and then the vectors if they were asked for.
template <class Numbers, class Vector>
struct symmetric_rule {
  spectrum<Vector> lambda;
  Numbers v;
  bool has_vectors;

  void divide_by_gaps(Numbers &p) const {
    for (Index j = 0; j < p.cols(); j++)
      for (Index i = 0; i < p.rows(); i++) p(i, j) *= lambda.inverse_gap(i, j);
  }

  ad_status forward(const double *inputs, double *outputs) const {
    Numbers p = product(transposed{v}, product(view_as(v, inputs), v));
    view_as(lambda.values, outputs) = lambda.tangents(p, [](const Numbers &blocks) -> Vector {
      return Eigen::SelfAdjointEigenSolver<Numbers>(blocks).eigenvalues();
    });
    if (!has_vectors) return AD_OK;
    divide_by_gaps(p);
    view_as(v, outputs + lambda.size()) = product(v, p);
    return AD_OK;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    const Vector by_values = view_as(lambda.values, outputs);
    if (!lambda.are_alike(by_values)) return AD_ERROR_SINGULAR;
    Numbers p = Numbers::Zero(v.rows(), v.cols());
    if (has_vectors) {
      p = product(transposed{v}, view_as(v, outputs + lambda.size()));
      divide_by_gaps(p);
    }
    p.diagonal() = by_values;
    view_as(v, inputs) = product(product(v, p), transposed{v});
    return AD_OK;
  }
};

// The tangent of f(A) is V (S * V' dA V) V', where * is by entries and S holds f's slopes between
// pairs of eigenvalues. That map is its own adjoint, and is smooth where eigenvalues repeat.
template <class Numbers>
struct spectral_rule {
  Numbers v, slopes;

  ad_status forward(const double *inputs, double *outputs) const {
    const Numbers p = product(transposed{v}, product(view_as(v, inputs), v));
    view_as(v, outputs) = product(product(v, Numbers(p.cwiseProduct(slopes))), transposed{v});
    return AD_OK;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    return forward(outputs, inputs);
  }
};

template <class Matrix>
class symmetric_solver : public Eigen::SelfAdjointEigenSolver<unhooked<Matrix>> {
  using Self = Eigen::SelfAdjointEigenSolver<Matrix>;
  using Generic = Eigen::SelfAdjointEigenSolver<unhooked<Matrix>>;
  using Numbers = same_size<Matrix>;
  using Plain = Eigen::SelfAdjointEigenSolver<Numbers>;
  using Vector = typename Plain::RealVectorType;
  using Reals = same_size<Matrix, real>;

 public:
  using MatrixType = Matrix;

  symmetric_solver() = default;
  explicit symmetric_solver(Index size) : Generic(size) {}
  template <class Input>
  explicit symmetric_solver(const Eigen::EigenBase<Input> &input,
                            int options = compute_eigenvectors) {
    take(input.derived());
    decompose(options, iterate);
  }

  template <class Input>
  Self &compute(const Eigen::EigenBase<Input> &input, int options = compute_eigenvectors) {
    take(input.derived());
    decompose(options, iterate);
    return static_cast<Self &>(*this);
  }

  Self &computeDirect(const Matrix &input, int options = compute_eigenvectors) {
    take(input);
    decompose(options, [](Plain &plain, const Numbers &a, int wanted) {
      plain.computeDirect(a, wanted);

      // The closed form splits a double root by the square root of the rounding error.
      const Vector &lambda = plain.eigenvalues();
      for (Index k = 1; k < lambda.size(); k++)
        if (lambda[k] - lambda[k - 1] <= 1e-4 * (lambda[lambda.size() - 1] - lambda[0]))
          return iterate(plain, a, wanted);
    });
    return static_cast<Self &>(*this);
  }

  Self &computeFromTridiagonal(const typename Generic::RealVectorType &diagonal,
                               const typename Generic::SubDiagonalType &below,
                               int options = compute_eigenvectors) {
    matrix_.setZero(diagonal.size(), diagonal.size());
    matrix_.diagonal() = diagonal;
    for (Index k = 1; k < diagonal.size(); k++)
      matrix_(k, k - 1) = matrix_(k - 1, k) = below[k - 1];
    decompose(options, [&](Plain &plain, const Numbers &, int wanted) {
      plain.computeFromTridiagonal(numbers(diagonal), numbers(below), wanted);
    });
    return static_cast<Self &>(*this);
  }

  Reals operatorSqrt() const { return root(false); }
  Reals operatorInverseSqrt() const { return root(true); }

 private:
  static void iterate(Plain &plain, const Numbers &a, int wanted) { plain.compute(a, wanted); }

  // Eigen reads the lower triangle alone.
  template <class Input>
  void take(const Input &input) {
    matrix_ = input;
    for (Index j = 0; j < matrix_.cols(); j++)
      for (Index i = 0; i < j; i++) matrix_(i, j) = matrix_(j, i);
  }

  template <class Method>
  void decompose(int options, Method method) {
    const Index n = matrix_.rows();
    const bool has_vectors = (options & compute_eigenvectors) != 0;
    const bool needs_vectors = has_vectors || !are_constants(matrix_.data(), n * n);
    Plain plain;
    const Numbers a = numbers(matrix_);
    method(plain, a, needs_vectors ? compute_eigenvectors : options);

    spectrum<Vector> lambda(plain.eigenvalues());
    if (needs_vectors) lambda.refine(a, plain.eigenvectors(), plain.eigenvectors());
    const Index count = has_vectors ? n + n * n : n;
    scratch<double> values(count);
    scratch<ad_real> outputs(count);
    std::copy_n(lambda.values.data(), n, values.data());
    if (has_vectors) std::copy_n(plain.eigenvectors().data(), n * n, values.data() + n);
    symmetric_rule<Numbers, Vector> rule{lambda, {}, has_vectors};
    rule.v = needs_vectors ? Numbers(plain.eigenvectors()) : Numbers(Numbers::Zero(n, n));
    apply("the symmetric eigensolver of Eigen", std::move(rule), matrix_.data(), n * n,
          values.data(), outputs.data(), count);

    this->m_eivalues.resize(n);
    std::copy_n(outputs.data(), n, this->m_eivalues.data());
    this->m_eivec.resize(n, has_vectors || Matrix::ColsAtCompileTime != dynamic ? n : 0);
    if (has_vectors) std::copy_n(outputs.data() + n, n * n, this->m_eivec.data());
    this->m_info = plain.info();
    this->m_isInitialized = true;
    this->m_eigenvectorsOk = has_vectors;
    refuse_where_needed(lambda);
  }

  void refuse_where_needed(const spectrum<Vector> &lambda) {
    if (this->m_info != success) {
      const refusal refused(varying_id(matrix_), AD_ERROR_CONVERGENCE,
                            "Eigen's symmetric eigensolver did not converge; look for a NaN");
      refused.mark_all(this->m_eivalues);
      refused.mark_all(this->m_eivec);
    }
    for (Index k = 0; k < lambda.size() && this->m_eigenvectorsOk; k++)
      if (lambda.is_repeated(k))
        refusal(varying_id(matrix_), AD_ERROR_SINGULAR,
                "a result uses an eigenvector of a repeated eigenvalue, which has no derivative; "
                "operatorSqrt, operatorInverseSqrt and a matrix's exp() are smooth there")
            .mark_all(this->m_eivec.col(k));
  }

  Reals root(bool is_inverse) const {
    spectral_rule<Numbers> rule{numbers(this->eigenvectors()), {}};
    spectrum<Vector> lambda(numbers(this->eigenvalues()));
    lambda.refine(Numbers(numbers(matrix_)), rule.v, rule.v);
    const Vector roots = lambda.values.cwiseSqrt();
    rule.slopes.resize(lambda.size(), lambda.size());
    for (Index j = 0; j < lambda.size(); j++)
      for (Index i = 0; i < lambda.size(); i++)
        rule.slopes(i, j) = (is_inverse ? -1 / (roots[i] * roots[j]) : 1) / (roots[i] + roots[j]);

    const Vector f = is_inverse ? Vector(roots.cwiseInverse()) : roots;
    const Numbers values = product(Numbers(rule.v * f.asDiagonal()), transposed{rule.v});
    Reals result;
    apply("a square root of Eigen", std::move(rule), matrix_, values, result);
    if (lambda.size() > 0 && (lambda.values[0] < 0 || lambda.is_zero(0)))
      refusal(varying_id(result), AD_ERROR_SINGULAR,
              "the square root of a matrix that is not positive definite has no derivative")
          .mark_all(result);
    return result;
  }

  Reals matrix_;
};

}  // namespace adfold::detail::eigen

namespace Eigen {

template <AD_DETAIL_SIZES>
class SelfAdjointEigenSolver<AD_DETAIL_REALS>
    : public adfold::detail::eigen::symmetric_solver<AD_DETAIL_REALS> {
 public:
  using adfold::detail::eigen::symmetric_solver<AD_DETAIL_REALS>::symmetric_solver;
};

template <int Order_, class Index_>
class SelfAdjointEigenSolver<AD_DETAIL_SPARSE_REALS>
    : public SelfAdjointEigenSolver<adfold::detail::eigen::any_size<Index_, adfold::real>> {
 public:
  using SelfAdjointEigenSolver<
      adfold::detail::eigen::any_size<Index_, adfold::real>>::SelfAdjointEigenSolver;
};

}  // namespace Eigen

#endif
