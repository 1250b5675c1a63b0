// The reducers that every form is tested with, an independent reference for each, and the edge
// cases of the built-in ones.
#ifndef ADFOLD_TESTS_SUPPORT_REDUCER_CASES_HPP
#define ADFOLD_TESTS_SUPPORT_REDUCER_CASES_HPP

#include <adfold/adfold.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

namespace reducer_cases {

inline void ComplexSum(const ad_real *a, const ad_real *b, ad_real *z, void * /*data*/) {
  for (int k = 0; k < 2; k++) z[k] = (ad_add)(a[k], b[k]);
}

inline void ComplexProduct(const ad_real *a, const ad_real *b, ad_real *z, void * /*data*/) {
  z[0] = (ad_sub)((ad_mul)(a[0], b[0]), (ad_mul)(a[1], b[1]));
  z[1] = (ad_add)((ad_mul)(a[0], b[1]), (ad_mul)(a[1], b[0]));
}

inline void MatrixProduct(const ad_real *a, const ad_real *b, ad_real *z, void * /*data*/) {
  for (int k = 0; k < 4; k++)
    z[k] = (ad_add)((ad_mul)(a[k & 2], b[k & 1]), (ad_mul)(a[k | 1], b[k | 2]));
}

inline void MatrixAdjoint(const double *a, const double *b, const double *z, double *to_a,
                          double *to_b, void * /*data*/) {
  for (int k = 0; k < 4; k++) {
    int row = k / 2, column = k % 2;
    to_a[k] = z[2 * row] * b[2 * column] + z[2 * row + 1] * b[2 * column + 1];
    to_b[k] = a[row] * z[column] + a[2 + row] * z[2 + column];
  }
}

// An element is a weight, a mean, and the sum of squared distances from the mean.
inline void Moments(const ad_real *a, const ad_real *b, ad_real *z, void * /*data*/) {
  z[0] = (ad_add)(a[0], b[0]);
  ad_real divisor = (ad_add)(z[0], (ad_equal)(z[0], ad_constant(0.0)));
  ad_real gap = (ad_sub)(b[1], a[1]), shift = (ad_mul)(gap, (ad_div)(b[0], divisor));
  z[1] = (ad_add)(a[1], shift);
  z[2] = (ad_add)((ad_add)(a[2], b[2]), (ad_mul)((ad_mul)(gap, shift), a[0]));
}

inline constexpr double kZeros[3] = {0, 0, 0}, kUnit[4] = {1, 0, 0, 1};
inline constexpr ad_reducer kComplexSum = {sizeof(ad_reducer), "ComplexSum", 2,       kZeros,
                                           ComplexSum,         nullptr,      nullptr, nullptr};
inline constexpr ad_reducer kComplexProduct = {
    sizeof(ad_reducer), "ComplexProduct", 2, kUnit, ComplexProduct, nullptr, nullptr, nullptr};
inline constexpr ad_reducer kMatrixProduct = {
    sizeof(ad_reducer), "MatrixProduct", 4, kUnit, MatrixProduct, nullptr, nullptr, nullptr};
inline constexpr ad_reducer kMatrixWithAdjoint = {
    sizeof(ad_reducer), "MatrixWithAdjoint", 4, kUnit, MatrixProduct, nullptr, nullptr,
    MatrixAdjoint};
inline constexpr ad_reducer kMoments = {
    sizeof(ad_reducer), "Moments", 3, kZeros, Moments, nullptr, nullptr, nullptr};

// Every form's tests take the built-in reducers from here.
inline std::vector<const ad_reducer *> BuiltInAnd(std::vector<const ad_reducer *> others) {
  others.insert(others.begin(), {AD_SUM, AD_PROD, AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2});
  return others;
}

inline std::vector<const ad_reducer *> All() {
  return BuiltInAnd(
      {&kComplexSum, &kComplexProduct, &kMatrixProduct, &kMatrixWithAdjoint, &kMoments});
}

// Evenly spread in [0, 1).
inline double Spread(size_t k) {
  double whole = 0;
  return std::modf(static_cast<double>(k + 1) * 0.6180339887498949, &whole);
}

// Elements whose long products stay near 1, and whose extremes tie.
inline std::vector<double> Samples(const ad_reducer *reducer, size_t count) {
  size_t width = reducer->width;
  std::vector<double> x(count * width);
  for (size_t k = 0; k < x.size(); k++) {
    double noise = Spread(k) - 0.5;
    if (reducer == AD_MAX || reducer == AD_MIN)
      x[k] = std::round(noise * 200);
    else if (reducer == AD_PROD || reducer->identity == kUnit)
      x[k] = reducer->identity[k % width] + noise / 256;
    else
      x[k] = reducer == &kMoments ? noise + 1 : 8 * noise;
  }
  return x;
}

// A long double and its derivative in one direction.
struct Exact {
  long double value = 0, slope = 0;
};
inline Exact operator+(Exact a, Exact b) { return {a.value + b.value, a.slope + b.slope}; }
inline Exact operator-(Exact a, Exact b) { return {a.value - b.value, a.slope - b.slope}; }
inline Exact operator*(Exact a, Exact b) {
  return {a.value * b.value, a.slope * b.value + a.value * b.slope};
}
inline Exact operator/(Exact a, Exact b) {
  return {a.value / b.value, (a.slope - a.value / b.value * b.slope) / b.value};
}

// The textbook formula of a reducer, one element after the other. It is meant for Samples.
class Reference {
 public:
  explicit Reference(const ad_reducer *reducer) : reducer_(reducer) {
    if (reducer != AD_LOGSUMEXP)
      for (int k = 0; k < reducer->width; k++) s_[k].value = reducer->identity[k];
  }

  void Add(const Exact *x) {
    empty_ = false;
    if (reducer_ == AD_PROD) {
      s_[0] = s_[0] * x[0];
    } else if (reducer_ == AD_MAX || reducer_ == AD_MIN) {
      if (reducer_ == AD_MAX ? x->value > s_[0].value : x->value < s_[0].value)
        s_ = {{{x->value, 0}}};
      if (x->value == s_[0].value) s_[1] = s_[1] + Exact{1, x->slope};
    } else if (reducer_ == AD_LOGSUMEXP) {
      s_[0] = s_[0] + Exact{std::exp(x->value), 0} * Exact{1, x->slope};
    } else if (reducer_ == AD_NORM2) {
      s_[0] = s_[0] + x[0] * x[0];
    } else if (reducer_ == &kComplexProduct) {
      s_ = {s_[0] * x[0] - s_[1] * x[1], s_[0] * x[1] + s_[1] * x[0]};
    } else if (reducer_->width == 4) {
      s_ = {s_[0] * x[0] + s_[1] * x[2], s_[0] * x[1] + s_[1] * x[3], s_[2] * x[0] + s_[3] * x[2],
            s_[2] * x[1] + s_[3] * x[3]};
    } else if (reducer_ == &kMoments) {
      s_ = {s_[0] + x[0], s_[1] + x[0] * x[1], s_[2] + x[2] + x[0] * x[1] * x[1]};
    } else {
      for (int k = 0; k < reducer_->width; k++) s_[k] = s_[k] + x[k];
    }
  }

  Exact Result(int k) const {
    Exact s = s_[k];
    if (empty_) return {reducer_->identity[k], 0};
    if (reducer_ == AD_MAX || reducer_ == AD_MIN) return {s.value, s_[1].slope / s_[1].value};
    if (reducer_ == AD_LOGSUMEXP) return {std::log(s.value), s.slope / s.value};
    if (reducer_ == AD_NORM2) return {std::sqrt(s.value), s.slope / (2 * std::sqrt(s.value))};
    if (reducer_ == &kMoments && k > 0) return k == 1 ? s / s_[0] : s - s_[1] * s_[1] / s_[0];
    return s;
  }

 private:
  const ad_reducer *reducer_;
  std::array<Exact, 4> s_{};
  bool empty_ = true;
};

struct Edge {
  const ad_reducer *reducer;
  std::vector<double> x;
  double value;
  std::vector<double> gradient;
};

inline std::vector<Edge> Edges() {
  const double inf = HUGE_VAL, nan = NAN, third = 1.0 / 3, root = std::sqrt(third);
  return {
      {AD_SUM, {}, 0, {}},
      {AD_PROD, {}, 1, {}},
      {AD_MAX, {}, -inf, {}},
      {AD_MIN, {}, inf, {}},
      {AD_LOGSUMEXP, {}, -inf, {}},
      {AD_NORM2, {}, 0, {}},
      {AD_SUM, {1, inf, nan}, nan, {1, 1, 1}},
      {AD_MAX, {3, 1, 3, 3}, 3, {third, 0, third, third}},
      {AD_MIN, {1, 3, 1, 1}, 1, {third, 0, third, third}},
      {AD_MAX, {-0.0, 0.0}, 0, {0.5, 0.5}},
      {AD_MAX, {-3, -2}, -2, {0, 1}},
      {AD_MAX, {-inf, -inf}, -inf, {0.5, 0.5}},
      {AD_MAX, {1, nan, 5, nan}, nan, {0, 1, 0, 0}},
      {AD_MIN, {1, nan, -5, nan}, nan, {0, 1, 0, 0}},
      {AD_PROD, {2, 0, 3, 4}, 0, {0, 24, 0, 0}},
      {AD_PROD, {0, 0, 3}, 0, {0, 0, 0}},
      {AD_LOGSUMEXP, {1000, 1000}, 1000 + std::log(2.0), {0.5, 0.5}},
      {AD_LOGSUMEXP, {1e20, 1e20, 1e20}, 1e20, {third, third, third}},
      {AD_LOGSUMEXP, {0, -700}, 0, {1, std::exp(-700.0)}},
      {AD_LOGSUMEXP, {-inf, 2}, 2, {0, 1}},
      {AD_LOGSUMEXP, {-inf, -inf}, -inf, {0, 0}},
      {AD_LOGSUMEXP, {inf, 2, inf}, inf, {0.5, 0, 0.5}},
      {AD_LOGSUMEXP, {-inf, 1, nan}, nan, {nan, nan, nan}},
      {AD_LOGSUMEXP, {nan, -inf}, nan, {nan, nan}},
      {AD_NORM2, {nan, 0}, nan, {nan, nan}},
      {AD_NORM2, {0, 0}, 0, {0, 0}},
      {AD_NORM2, {-3}, 3, {-1}},
      {AD_NORM2, {3e200, 4e200}, 5e200, {0.6, 0.8}},
      {AD_NORM2, {3e-200, -4e-200}, 5e-200, {0.6, -0.8}},
      {AD_NORM2, {-inf, 1}, inf, {-1, 0}},
      {AD_NORM2, {inf, -inf, inf}, inf, {root, -root, root}},
      {AD_NORM2, {0, 1, nan}, nan, {nan, nan, nan}},
  };
}

}  // namespace reducer_cases

#endif
