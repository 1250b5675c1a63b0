// The rules for ties, NaN, kinks and infinities, as rows that any form can run. No function looks
// at a value in C, so each also builds a kernel.
#ifndef ADFOLD_TESTS_SUPPORT_EDGE_CASES_HPP
#define ADFOLD_TESTS_SUPPORT_EDGE_CASES_HPP

#include <adfold/adfold.h>

#include <cmath>
#include <vector>

struct EdgeCase {
  const char *name;
  ad_real (*function)(const ad_real *x);
  std::vector<double> inputs;
  double value;
  std::vector<double> gradient;
};

// Equal to 12 digits. NaN matches only NaN, and a zero or an infinity only itself.
inline bool Matches(double actual, double expected) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::fabs(actual - expected) <= 1e-12 * std::fabs(expected);
}

inline const std::vector<EdgeCase> &EdgeCases() {
  const double inf = INFINITY, nan = NAN, pi = 3.14159265358979324, ln2 = 0.693147180559945309;
  const double root_half = 0.707106781186547524;
  static const ad_math &m = *ad_math_standard();
  static const ad_real zero = ad_constant(0), one = ad_constant(1), two = ad_constant(2);
  // clang-format off
#define OF(...) [](const ad_real *x) { return __VA_ARGS__; }
#define UNARY(f, a, value, by_a) {#f "(" #a ")", OF(m.f(x[0])), {a}, value, {by_a}}
#define BINARY(f, a, b, value, by_a, by_b) \
  {#f "(" #a ", " #b ")", OF(m.f(x[0], x[1])), {a, b}, value, {by_a, by_b}}
#define TERNARY(f, a, b, c, value, ...) \
  {#f "(" #a ", " #b ", " #c ")", OF(m.f(x[0], x[1], x[2])), {a, b, c}, value, {__VA_ARGS__}}
  static const std::vector<EdgeCase> cases = {
      // Ties share.
      BINARY(max, 1, 1, 1, 0.5, 0.5), BINARY(min, 1, 1, 1, 0.5, 0.5),
      BINARY(fmax, 1, 1, 1, 0.5, 0.5), BINARY(fmin, 1, 1, 1, 0.5, 0.5),
      BINARY(max, -0.0, 0.0, 0, 0.5, 0.5), BINARY(min, 0.0, -0.0, 0, 0.5, 0.5),
      BINARY(max, -inf, -inf, -inf, 0.5, 0.5), BINARY(max, -3, -2, -2, 0, 1),
      BINARY(min, -3, -2, -3, 1, 0), BINARY(fdim, 1, 1, 0, 0.5, -0.5),
      {"max(2, x) at 2", OF(m.max(two, x[0])), {2}, 2, {0.5}},
      {"max(x, x)", OF(m.max(x[0], x[0])), {2}, 2, {1}},
      {"max(x, 0) + min(x, 0)", OF(m.add(m.max(x[0], zero), m.min(x[0], zero))), {0}, 0, {1}},
      {"softplus", OF(m.add(m.max(x[0], zero), m.log1p(m.exp(m.neg(m.abs(x[0])))))),
       {0}, ln2, {0.5}},

      // A clamp passes all of an x that is on its bound.
      {"clamp(x, 0, 1) at 0", OF(m.clamp(x[0], zero, one)), {0}, 0, {1}},
      TERNARY(clamp, 1, 0, 1, 1, 1, 0, 0), TERNARY(clamp, -1, 0, 1, 0, 0, 1, 0),
      TERNARY(clamp, 2, 0, 1, 1, 0, 0, 1), TERNARY(clamp, 1, 1, 1, 1, 1, 0, 0),
      TERNARY(clamp, nan, 0, 1, nan, 1, 0, 0),

      // NaN wins, except in fmax and fmin.
      BINARY(max, 1, nan, nan, 0, 1), BINARY(max, nan, 1, nan, 1, 0),
      BINARY(max, nan, nan, nan, 1, 0), BINARY(min, 1, nan, nan, 0, 1),
      BINARY(min, nan, nan, nan, 1, 0), BINARY(fmax, nan, 1, 1, 0, 1),
      BINARY(fmax, 1, nan, 1, 1, 0), BINARY(fmin, nan, 1, 1, 0, 1),

      // Zero is strong.
      {"0 * sqrt(x)", OF(m.mul(zero, m.sqrt(x[0]))), {0}, 0, {0}},
      {"y * sqrt(x)", OF(m.mul(x[1], m.sqrt(x[0]))), {0, 0}, 0, {0, 0}},
      {"0 * sqrt(x + y)", OF(m.mul(zero, m.sqrt(m.add(x[0], x[1])))), {0, 0}, 0, {0, 0}},
      {"0 * log(x) at -1", OF(m.mul(zero, m.log(x[0]))), {-1}, nan, {0}},
      {"sqrt(x*x + y*y)", OF(m.sqrt(m.add(m.mul(x[0], x[0]), m.mul(x[1], x[1])))),
       {0, 0}, 0, {0, 0}},
      {"sqrt(x) + y", OF(m.add(m.sqrt(x[0]), x[1])), {0, 3}, 3, {inf, 1}},
      {"max(sqrt(x), y)", OF(m.max(m.sqrt(x[0]), x[1])), {0, 3}, 3, {0, 1}},
      {"select(x > 0, sqrt(x), 0)", OF(m.select(m.greater(x[0], zero), m.sqrt(x[0]), zero)),
       {-1}, 0, {0}},
      {"1 / (1 + exp(-x))", OF(m.div(one, m.add(one, m.exp(m.neg(x[0]))))), {-800}, 0, {0}},
      {"square(sqrt(x))", OF(m.square(m.sqrt(x[0]))), {0}, 0, {0}},
      TERNARY(select, 1, 2, nan, 2, 0, 1, 0), TERNARY(select, 0, nan, 3, 3, 0, 0, 1),

      // Kinks, steps and jumps.
      UNARY(abs, 0, 0, 0), UNARY(fabs, -0.0, 0, 0), UNARY(abs, -2, 2, -1),
      BINARY(hypot, 0, 0, 0, 0, 0), BINARY(atan2, 0, 0, 0, 0, 0),
      UNARY(floor, 2, 2, 0), UNARY(ceil, 2.5, 3, 0), UNARY(round, 2.5, 3, 0),
      UNARY(trunc, inf, inf, 0), UNARY(floor, nan, nan, 0), BINARY(less, 1, 2, 1, 0, 0),
      BINARY(fmod, 6, 3, 0, 1, -2), BINARY(fmod, -7, 3, -1, 1, 2), BINARY(fmod, 2, inf, 2, 1, 0),
      BINARY(remainder, 5, 2, 1, 1, -2), BINARY(remainder, 7, 2, -1, 1, -4),
      BINARY(atan2, 0.0, -2, pi, -0.5, 0), BINARY(atan2, -0.0, -2, -pi, -0.5, 0),
      BINARY(copysign, 2, -1, -2, -1, 0), BINARY(copysign, 0, 1, 0, 0, 0),

      // At a domain's edge, a partial is its limit.
      UNARY(sqrt, 0.0, 0, inf), UNARY(sqrt, -0.0, -0.0, inf), UNARY(cbrt, -0.0, -0.0, inf),
      UNARY(log, 0.0, -inf, inf), UNARY(log, -0.0, -inf, inf), UNARY(log2, 0, -inf, inf),
      UNARY(log10, 0, -inf, inf), UNARY(log1p, -1, -inf, inf), UNARY(asin, 1, pi / 2, inf),
      UNARY(asin, -1, -pi / 2, inf), UNARY(acos, 1, 0, -inf), UNARY(acosh, 1, 0, inf),
      UNARY(atanh, 1, inf, inf), UNARY(atanh, -1, -inf, inf), UNARY(lgamma, 0.0, inf, -inf),
      UNARY(tgamma, 0.0, inf, -inf), UNARY(tgamma, -0.0, -inf, -inf),
      BINARY(div, 1, 0.0, inf, inf, -inf), BINARY(div, 1, -0.0, -inf, -inf, -inf),

      // And so it is at infinity.
      UNARY(sqrt, inf, inf, 0), UNARY(cbrt, -inf, -inf, 0), UNARY(exp, -inf, 0, 0),
      UNARY(exp, inf, inf, inf), UNARY(exp2, -inf, 0, 0), UNARY(expm1, -inf, -1, 0),
      UNARY(log, inf, inf, 0), UNARY(log1p, inf, inf, 0), UNARY(atan, inf, pi / 2, 0),
      UNARY(sinh, -inf, -inf, inf), UNARY(cosh, -inf, inf, -inf), UNARY(tanh, -inf, -1, 0),
      UNARY(asinh, -inf, -inf, 0), UNARY(acosh, inf, inf, 0), UNARY(erf, inf, 1, 0),
      UNARY(erfc, -inf, 2, 0), UNARY(lgamma, inf, inf, inf), UNARY(tgamma, inf, inf, inf),
      UNARY(abs, -inf, inf, -1), UNARY(square, -inf, inf, -inf),
      BINARY(div, 1, inf, 0, 0, 0), BINARY(div, inf, 2, inf, 0.5, -inf),
      BINARY(atan2, inf, 1, pi / 2, 0, 0), BINARY(atan2, 1, -inf, pi, 0, 0),
      BINARY(hypot, -inf, 1, inf, -1, 0), BINARY(hypot, inf, -inf, inf, root_half, -root_half),
      BINARY(pow, inf, 2, inf, inf, inf), BINARY(pow, inf, 1, inf, 1, inf),
      BINARY(pow, inf, 0.5, inf, 0, inf), BINARY(pow, inf, -1, 0, 0, 0),
      BINARY(pow, 0.5, inf, 0, 0, 0), BINARY(pow, 2, -inf, 0, 0, 0),
      BINARY(pow, 2, inf, inf, inf, inf), BINARY(pow, -inf, 3, -inf, inf, nan),

      // A function that gives NaN has NaN partials.
      UNARY(log, -1, nan, nan), UNARY(log1p, -2, nan, nan), UNARY(sqrt, -1, nan, nan),
      UNARY(asin, 2, nan, nan), UNARY(acosh, -2, nan, nan), UNARY(atanh, 2, nan, nan),
      UNARY(sin, inf, nan, nan), UNARY(tgamma, -1, nan, nan), UNARY(erf, nan, nan, nan),
      BINARY(fmod, 1, 0, nan, nan, nan), BINARY(pow, -2, 0.5, nan, nan, nan),
      BINARY(hypot, nan, 0, nan, nan, nan), TERNARY(fma, 0, inf, 1, nan, nan, nan, nan),

      // Polynomials work everywhere.
      BINARY(pow, 0, 1.875, 0, 0, 0), BINARY(pow, 0, 0.5, 0, inf, 0),
      BINARY(pow, -2, 3, -8, 12, nan), BINARY(pow, 0, 0, 1, 0, 0), BINARY(pow, 0, 1, 0, 1, 0),
      BINARY(pow, -0.0, 1, -0.0, 1, 0), BINARY(pow, 0, 2, 0, 0, 0), BINARY(pow, -2, 0, 1, 0, nan),
      BINARY(pow, 0, -1, inf, -inf, -inf),
      {"pow(x, 2) at -3", OF(m.pow(x[0], two)), {-3}, 9, {-6}},

      // The tails keep their digits.
      UNARY(tanh, 20, 1, 1.6993417021166356e-17), UNARY(asinh, 1e200, 461.21016577936908, 1e-200),
      BINARY(div, 1e-200, 1e-200, 1, 1e200, -1e200), BINARY(hypot, 3e200, 4e200, 5e200, 0.6, 0.8),
      BINARY(hypot, 3e-200, 4e-200, 5e-200, 0.6, 0.8),

      // The special functions, at the ends of their domains and beyond them.
      UNARY(exp10, -inf, 0, 0), UNARY(exp10, inf, inf, inf), UNARY(exp10, 308, 1e308, inf),
      UNARY(logistic, -inf, 0, 0), UNARY(logistic, inf, 1, 0), UNARY(logistic, nan, nan, nan),
      UNARY(softplus, -inf, 0, 0), UNARY(softplus, inf, inf, 1), UNARY(softplus, nan, nan, nan),
      BINARY(logaddexp, -inf, 2, 2, 0, 1), BINARY(logaddexp, -inf, -inf, -inf, 0, 0),
      BINARY(logaddexp, inf, inf, inf, 0.5, 0.5), BINARY(logaddexp, 1e308, -1e308, 1e308, 1, 0),
      BINARY(logaddexp, nan, 1, nan, nan, nan), BINARY(logaddexp, 1, nan, nan, nan, nan),
      BINARY(xlogy, 0, 0, 0, -inf, 0), BINARY(xlogy, 2, 0, -inf, -inf, inf),
      BINARY(xlogy, 0, -1, 0, nan, 0), BINARY(xlogy, 1, -1, nan, nan, nan),
      UNARY(erfcx, inf, 0, 0), UNARY(erfcx, -inf, inf, -inf), UNARY(erfinv, -1, -inf, inf),
      UNARY(erfinv, 2, nan, nan), UNARY(normal_cdf, -inf, 0, 0), UNARY(normal_cdf, inf, 1, 0),
      UNARY(normal_log_cdf, -inf, -inf, inf), UNARY(normal_log_cdf, inf, 0, 0),
      UNARY(normal_log_cdf, nan, nan, nan), UNARY(normal_quantile, 0, -inf, inf),
      UNARY(normal_quantile, 1, inf, inf), UNARY(normal_quantile, -1e-300, nan, nan),
      UNARY(digamma, 0.0, -inf, inf), UNARY(digamma, -1, nan, nan), UNARY(digamma, inf, inf, 0),
      BINARY(lbeta, 1, 1, 0, -1, -1), BINARY(lbeta, 0, 2, inf, -inf, 0),
      BINARY(lbeta, inf, 2, -inf, 0, -inf), BINARY(lbeta, -0.5, 2, nan, nan, nan),
      BINARY(gamma_p, 2, 0, 0, 0, 0), BINARY(gamma_p, 1, 0, 0, 0, 1),
      BINARY(gamma_p, 0.5, 0, 0, 0, inf), BINARY(gamma_p, 2, inf, 1, 0, 0),
      BINARY(gamma_q, inf, 2, 1, 0, 0), BINARY(gamma_q, 0, 2, nan, nan, nan),
      BINARY(gamma_p, 2, -1, nan, nan, nan), TERNARY(ibeta, 1, 3, 0, 0, 0, 0, 3),
      TERNARY(ibeta, 2, 0.5, 1, 1, 0, 0, inf), TERNARY(ibeta, 2, 3, 1.5, nan, nan, nan, nan),
      UNARY(j0, 0, 1, 0), UNARY(j1, 0, 0, 0.5), UNARY(j0, inf, 0, 0), UNARY(y0, 0, -inf, inf),
      UNARY(y1, 0, -inf, inf), UNARY(y1, inf, 0, 0), UNARY(y0, -1, nan, nan),
      BINARY(cyl_bessel_j, 0, 0, 1, -inf, 0), BINARY(cyl_bessel_j, 1, 0, 0, 0, 0.5),
      BINARY(cyl_bessel_i, 0.5, 0, 0, 0, inf), BINARY(cyl_bessel_i, 2, inf, inf, -inf, inf),
      BINARY(cyl_neumann, 2, 0, -inf, -inf, inf), BINARY(cyl_bessel_k, 0, 0, inf, 0, -inf),
      BINARY(cyl_bessel_k, 2, inf, 0, 0, 0), BINARY(cyl_bessel_j, 2, -1, nan, nan, nan),
      BINARY(cyl_bessel_j, 2e6, 1, nan, nan, nan), BINARY(cyl_bessel_j, -0.5, 0, inf, -inf, -inf),
      {"jn(-1, x)", OF(ad_jn(-1, x[0])), {0}, 0, {-0.5}},
      {"yn(0, x)", OF(ad_yn(0, x[0])), {0}, -inf, {inf}},
      {"yn(3, x)", OF(ad_yn(3, x[0])), {0}, -inf, {inf}},
      {"sph_bessel(0, x)", OF(ad_sph_bessel(0, x[0])), {0}, 1, {0}},
      {"sph_bessel(1, x)", OF(ad_sph_bessel(1, x[0])), {0}, 0, {1.0 / 3}},
      {"sph_neumann(0, x)", OF(ad_sph_neumann(0, x[0])), {0}, -inf, {inf}},

      // Every use adds.
      {"x + x + y", OF(m.add(m.add(x[0], x[0]), x[1])), {1, 5}, 7, {2, 1}},
      {"x = x*x, twice", OF(m.mul(m.mul(x[0], x[0]), m.mul(x[0], x[0]))), {3}, 81, {108}},
      {"x * y * z", OF(m.mul(m.mul(x[0], x[1]), x[2])), {2, 0, 3}, 0, {0, 6, 0}},
      {"fma(x, y, x)", OF(m.fma(x[0], x[1], x[0])), {2, 5}, 12, {6, 2}},
  };
#undef OF
#undef UNARY
#undef BINARY
#undef TERNARY
  // clang-format on
  return cases;
}

#endif
