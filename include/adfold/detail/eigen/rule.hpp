// What the rules for Eigen share: taking the numbers out of reals, giving a result its derivative
// as an external function, and refusing a derivative that does not exist.
#ifndef ADFOLD_DETAIL_EIGEN_RULE_HPP
#define ADFOLD_DETAIL_EIGEN_RULE_HPP

#include <adfold/external.h>

#include <adfold/cxx/complex.hpp>
#include <adfold/detail/eigen/declarations.hpp>
#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace adfold::detail::eigen {

// A pivot, or a gap between eigenvalues, is rounding error if it is this small against the terms
// that it is the difference of.
inline constexpr double negligible = 1e-13;

inline std::uint64_t id_of(const ad_real &x) { return x.id; }

// The id of x if it has a derivative or carries an error, and else 0.
inline std::uint64_t varying_id(const ad_real &x) { return ad_detail_may_vary(x) ? x.id : 0; }
inline std::uint64_t varying_id(const std::complex<real> &z) {
  const std::uint64_t id = varying_id(z.real());
  return id != 0 ? id : varying_id(z.imag());
}

// That of a matrix's first such entry.
template <class Derived>
std::uint64_t varying_id(const Eigen::MatrixBase<Derived> &reals) {
  for (Index j = 0; j < reals.cols(); j++)
    for (Index i = 0; i < reals.rows(); i++)
      if (const std::uint64_t id = varying_id(reals(i, j))) return id;
  return 0;
}

inline bool are_constants(const ad_real *reals, Index count) {
  return std::all_of(reals, reals + count, [](const ad_real &x) { return x.id == 0; });
}

struct number_of {
  double operator()(const real &x) const { return x.value(); }
  template <class Real>
  std::complex<double> operator()(const std::complex<Real> &z) const {
    return {z.real().value(), z.imag().value()};
  }
};

// The numbers in a dense or sparse matrix, as an expression.
template <class Reals>
auto numbers(const Reals &reals) {
  return reals.unaryExpr(number_of());
}

// Makes results carry an error in place of their derivative, so that whatever uses them fails and
// nothing else does. `source` is the varying_id of their operands: constants need no derivative.
class refusal {
 public:
  refusal(std::uint64_t source, ad_status status, const char *cause)
      : error_(source == 0 ? 0 : ad_detail_refuse_v2(source, status, cause)) {}

  void mark(real &x) const {
    if (error_ != 0) x = ad_detail_make(x.value(), 1, error_);
  }
  void mark(std::complex<real> &z) const {
    real x = z.real(), y = z.imag();
    mark(x);
    mark(y);
    z = {x, y};
  }
  template <class Reals>
  void mark_all(Reals &&reals) const {
    for (Index j = 0; j < reals.cols(); j++)
      for (Index i = 0; i < reals.rows(); i++) mark(reals.coeffRef(i, j));
  }

 private:
  std::uint64_t error_;
};

// Uninitialised room for plain data, on the stack if it is small.
template <class Element>
class scratch {
 public:
  explicit scratch(Index count)
      : large_(count > small_count ? new Element[static_cast<std::size_t>(count)] : nullptr) {}
  Element *data() { return large_ ? large_.get() : small_; }

 private:
  static constexpr Index small_count = 96;
  Element small_[small_count];
  std::unique_ptr<Element[]> large_;
};

// A rule has `forward(input_tangents, output_tangents)` and `reverse(output_adjoints,
// input_adjoints)`. Each is const, fills its second array, and returns a status. One with second
// derivatives also has `has_slopes()` and `slopes`, which is as an ad_external's.
template <class Rule>
struct external_rule {
  Rule rule;
  Index input_count, output_count;

  // No exception may pass through the library's C.
  template <class Body>
  static ad_status guarded(Body body) noexcept {
#ifdef __cpp_exceptions
    try {
      return body();
    } catch (const std::bad_alloc &) {
      return AD_ERROR_MEMORY;
    } catch (...) {
      return AD_ERROR_CALLBACK;
    }
#else
    return body();
#endif
  }

  static ad_status forward(const double *inputs, double *outputs, void *data) {
    return guarded(
        [&] { return static_cast<const external_rule *>(data)->rule.forward(inputs, outputs); });
  }

  static ad_status reverse(ad_sweep *sweep, void *data) {
    const external_rule &call = *static_cast<const external_rule *>(data);
    const double *outputs = ad_sweep_output_adjoints(sweep);
    if (std::all_of(outputs, outputs + call.output_count, [](double x) { return x == 0; }))
      return AD_OK;
    return guarded([&] {
      scratch<double> inputs(call.input_count);
      const ad_status status = call.rule.reverse(outputs, inputs.data());
      if (status == AD_OK) ad_sweep_add_input_adjoints(sweep, inputs.data());
      return status;
    });
  }

  static void destroy(void *data) { delete static_cast<external_rule *>(data); }
};

template <class Rule, class = decltype(&Rule::has_slopes)>
decltype(ad_external::slopes) slopes_of(const Rule *rule) {
  if (!rule->has_slopes()) return nullptr;
  return [](const ad_real *inputs, const ad_real *outputs, const ad_real *moves, ad_real *results,
            void *data) {
    const Rule &own = static_cast<const external_rule<Rule> *>(data)->rule;
    return external_rule<Rule>::guarded(
        [&] { return own.slopes(inputs, outputs, moves, results); });
  };
}
inline std::nullptr_t slopes_of(const void * /*rule*/) { return nullptr; }

// Makes `outputs`, whose numbers are `values`, a function of `inputs` with the rule's derivative.
template <class Rule>
void apply(const char *name, Rule rule, const ad_real *inputs, Index input_count,
           const double *values, ad_real *outputs, Index output_count) {
  using call = external_rule<Rule>;
  const ad_external function = {sizeof function, name,          call::reverse,
                                call::forward,   call::destroy, AD_EXTERNAL_THREAD_SAFE,
                                slopes_of(&rule)};
  ad_external_call(&function, input_count, inputs, output_count, values, outputs,
                   new call{std::move(rule), input_count, output_count});
}

// The same for one matrix of inputs, and one of outputs that has the size of `values`. A rule sees
// every matrix by columns.
template <class Rule, class Inputs, class Values, class Outputs>
void apply(const char *name, Rule rule, const Inputs &inputs, const Values &values,
           Outputs &outputs) {
  if constexpr (Outputs::IsRowMajor && !Outputs::IsVectorAtCompileTime) {
    same_size<Outputs, real> by_columns;
    apply(name, std::move(rule), inputs, values, by_columns);
    outputs = by_columns;
  } else {
    outputs.resize(values.rows(), values.cols());
    apply(name, std::move(rule), inputs.data(), inputs.size(), values.data(), outputs.data(),
          values.size());
  }
}

// The matrix at `data` that has the type and size of another.
template <class Other, class Number>
auto view_as(const Other &other, Number *data) {
  return Other::Map(data, other.rows(), other.cols());
}

// Eigen compiles a product anew for each type of its operands, which is slow. So the rules multiply
// through these, which see every matrix or map that is stored by columns as one type.
template <class Numbers>
struct transposed {
  const Numbers &matrix;
};
template <class Numbers>
transposed(const Numbers &) -> transposed<Numbers>;

template <class Numbers>
auto factor(const Numbers &a) {
  const double *data = a.data();
  return same_size<Numbers>::Map(data, a.rows(), a.cols());
}
template <class Numbers>
auto factor(transposed<Numbers> a) {
  auto map = factor(a.matrix);
  return map.transpose();
}

template <class Left, class Right, class Sum>
void add_product(const Left &left, const Right &right, Sum &&sum) {
  same_size<std::decay_t<Sum>>::Map(sum.data(), sum.rows(), sum.cols()).noalias() +=
      factor(left) * factor(right);
}

template <class Left, class Right>
auto product(const Left &left, const Right &right) {
  using Result = same_size<decltype(factor(left) * factor(right))>;
  Result result = Result::Zero(factor(left).rows(), factor(right).cols());
  add_product(left, right, result);
  return result;
}

}  // namespace adfold::detail::eigen

#endif
