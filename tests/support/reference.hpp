// Each intrinsic's partials, from differences of the function itself in MPFR's high precision. Any
// form can be put to the test by passing an evaluator to Mismatches. A program that includes this
// links to the CMake target adfold_mpfr, and skips its tests if ADFOLD_HAVE_MPFR is not defined.
#ifndef ADFOLD_TESTS_SUPPORT_REFERENCE_HPP
#define ADFOLD_TESTS_SUPPORT_REFERENCE_HPP
#ifdef ADFOLD_HAVE_MPFR

#include <adfold/adfold.h>
#include <mpfr.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>

#include "support/points.hpp"

struct Intrinsic {
  enum Trait {
    kKeepsPartialsAtNan = 1,  // arithmetic, picks and steps
    kGamma = 2,               // the derivative has zeros, near which it loses digits
    kSawtooth = 4,            // a piece may be 2^-2100 of an operand wide
  };
  const char *name;
  int operands;
  ad_real (*function)(const ad_real *x);
  void (*precise)(mpfr_ptr z, mpfr_srcptr x, mpfr_srcptr y, mpfr_srcptr w);
  unsigned traits;
};

inline const std::vector<Intrinsic> &Intrinsics() {
  const unsigned keeps = Intrinsic::kKeepsPartialsAtNan;
  // clang-format off
#define ROW(name, operands, call, precise, traits)                                       \
  {#name, operands, [](const ad_real *x) { return call; },                               \
   [](mpfr_ptr z, mpfr_srcptr x, [[maybe_unused]] mpfr_srcptr y,                         \
      [[maybe_unused]] mpfr_srcptr w) { precise; }, traits}
#define UNARY(name, mpfr, traits) \
  ROW(name, 1, (ad_##name)(x[0]), (mpfr_##mpfr)(z, x, MPFR_RNDN), traits)
#define BINARY(name, mpfr, traits) \
  ROW(name, 2, (ad_##name)(x[0], x[1]), (mpfr_##mpfr)(z, x, y, MPFR_RNDN), traits)
#define LIBM(name) UNARY(name, name, 0)
  static const std::vector<Intrinsic> intrinsics = {
      BINARY(add, add, keeps), BINARY(sub, sub, keeps), BINARY(mul, mul, keeps),
      BINARY(div, div, keeps), UNARY(neg, neg, keeps), UNARY(square, sqr, 0), LIBM(abs),
      UNARY(fabs, abs, 0), ROW(fma, 3, (ad_fma)(x[0], x[1], x[2]), mpfr_fma(z, x, y, w, MPFR_RNDN), 0),
      BINARY(max, max, keeps), BINARY(min, min, keeps), BINARY(fmax, max, keeps),
      BINARY(fmin, min, keeps), BINARY(fdim, dim, 0),
      LIBM(sqrt), LIBM(cbrt), BINARY(hypot, hypot, 0), BINARY(pow, pow, 0),
      LIBM(exp), LIBM(exp2), LIBM(exp10), LIBM(expm1), LIBM(log), LIBM(log2), LIBM(log10), LIBM(log1p),
      LIBM(sin), LIBM(cos), LIBM(tan), LIBM(asin), LIBM(acos), LIBM(atan), BINARY(atan2, atan2, 0),
      LIBM(sinh), LIBM(cosh), LIBM(tanh), LIBM(asinh), LIBM(acosh), LIBM(atanh),
      LIBM(erf), LIBM(erfc), UNARY(tgamma, gamma, Intrinsic::kGamma),
      ROW(lgamma, 1, (ad_lgamma)(x[0]), int sign; mpfr_lgamma(z, &sign, x, MPFR_RNDN),
          Intrinsic::kGamma),
      UNARY(floor, rint_floor, keeps), UNARY(ceil, rint_ceil, keeps),
      UNARY(trunc, rint_trunc, keeps), UNARY(round, rint_round, keeps),
      UNARY(rint, rint, keeps), UNARY(nearbyint, rint, keeps),
      ROW(logb, 1, (ad_logb)(x[0]),
          mpfr_set_si(z, mpfr_regular_p(x) ? mpfr_get_exp(x) - 1 : 0, MPFR_RNDN), keeps),
      BINARY(fmod, fmod, Intrinsic::kSawtooth), BINARY(remainder, remainder, Intrinsic::kSawtooth),
      BINARY(copysign, copysign, 0),
      ROW(ldexp, 1, (ad_ldexp)(x[0], -1000), mpfr_div_2ui(z, x, 1000, MPFR_RNDN), 0),
      ROW(modf, 1, [&] { ad_real whole; return (ad_modf)(x[0], &whole); }(),
          mpfr_frac(z, x, MPFR_RNDN), 0),
  };
#undef ROW
#undef UNARY
#undef BINARY
#undef LIBM
  // clang-format on
  return intrinsics;
}

// What a form gives at one point.
struct Derivatives {
  double value;
  Point partials;
};

using Evaluator =
    std::function<std::vector<Derivatives>(const Intrinsic &, const std::vector<Point> &)>;

namespace reference {

class Precise {
 public:
  explicit Precise(mpfr_prec_t bits, double number = 0) {
    mpfr_init2(number_, bits);
    mpfr_set_d(number_, number, MPFR_RNDN);
  }
  Precise(const Precise &) = delete;
  Precise &operator=(const Precise &) = delete;
  ~Precise() { mpfr_clear(number_); }
  mpfr_ptr get() { return number_; }

 private:
  mpfr_t number_;
};

// Sets the slope from the point to a step of sign 2^exponent, and tells if 90 of its bits are good.
inline bool Slope(const Intrinsic &f, const Point &point, int operand, long sign, long exponent,
                  mpfr_prec_t bits, double &slope) {
  const mpfr_prec_t exact =
      std::max(std::ilogb(std::fabs(point[operand]) + DBL_TRUE_MIN) - exponent, 60L) + 4;
  Precise x[] = {Precise(exact, point[0]), Precise(exact, point[1]), Precise(exact, point[2])};
  Precise here(bits), there(bits), step(8);
  f.precise(here.get(), x[0].get(), x[1].get(), x[2].get());
  mpfr_set_si_2exp(step.get(), sign, exponent, MPFR_RNDN);
  mpfr_add(x[operand].get(), x[operand].get(), step.get(), MPFR_RNDN);
  f.precise(there.get(), x[0].get(), x[1].get(), x[2].get());
  mpfr_sub(there.get(), there.get(), here.get(), MPFR_RNDN);
  bool good = !mpfr_regular_p(here.get()) || !mpfr_number_p(there.get()) ||
              (!mpfr_zero_p(there.get()) &&
               mpfr_get_exp(here.get()) - mpfr_get_exp(there.get()) < bits - 90);
  mpfr_div(there.get(), there.get(), step.get(), MPFR_RNDN);
  slope = mpfr_number_p(there.get()) ? mpfr_get_d(there.get(), MPFR_RNDN) : NAN;
  return good;
}

// The true partial, or NaN at a kink, a jump or an edge, where the two sides differ.
inline double Partial(const Intrinsic &f, const Point &point, int operand) {
  long size = std::min(std::ilogb(std::fabs(point[operand]) + DBL_TRUE_MIN), 0);
  long exponent = size - (f.traits & Intrinsic::kSawtooth ? 2200 : 110);
  double sides[2] = {};
  for (long side : {0, 1}) {
    exponent -= side;  // unequal steps show a slope that does not converge
    if (!Slope(f, point, operand, 2 * side - 1, exponent, 256, sides[side]))
      Slope(f, point, operand, 2 * side - 1, exponent, 2200 - exponent, sides[side]);
  }
  if (point[operand] == 0 && std::isinf(*sides)) return NAN;  // a jump gives that too

  bool smooth = sides[0] == sides[1] || std::fabs(sides[0] - sides[1]) < 1e-15 * std::fabs(*sides);
  return smooth ? sides[0] : NAN;
}

// 12 digits where the true partial is a normal number, and its rough size where it is not.
inline bool IsRight(double actual, double truth, double least_scale) {
  if (std::isinf(truth)) return actual / std::copysign(DBL_MAX, truth) > 0.5;
  if (std::fabs(truth) < DBL_MIN) return std::fabs(actual) <= 2 * DBL_MIN;
  return std::fabs(actual - truth) <= 1e-12 * std::fmax(std::fabs(truth), least_scale);
}

inline std::string Mismatch(const Intrinsic &f, const Point &x, int operand, double actual,
                            double truth) {
  char text[256];
  std::snprintf(text, sizeof text, "%s(%.17g, %.17g, %.17g) by operand %d: %.17g, not %.17g\n",
                f.name, x[0], x[1], x[2], operand, actual, truth);
  return text;
}

// Below this size, a partial of a gamma function counts as near a zero.
inline double LeastScale(const Intrinsic &f, double value) {
  if (!(f.traits & Intrinsic::kGamma)) return 0;
  return 0.01 * (f.name[0] == 't' ? std::fabs(value) : 1);
}

}  // namespace reference

// The first few partials that any of the evaluators gets wrong, one to a line, or "".
inline std::string Mismatches(const Intrinsic &f, const std::vector<Evaluator> &evaluators) {
  const std::vector<Point> points = Points(f.operands);
  std::vector<std::vector<Derivatives>> results;
  results.reserve(evaluators.size());
  for (const Evaluator &evaluate : evaluators) results.push_back(evaluate(f, points));
  std::string text;
  int compared = 0;
  for (size_t k = 0; k < points.size() && text.size() < 800; k++) {
    const Point &x = points[k];
    const ad_real constants[] = {ad_constant(x[0]), ad_constant(x[1]), ad_constant(x[2])};
    double value = ad_value(f.function(constants));
    bool finite = std::isfinite(value) && std::isfinite(x[0] * 0 + x[1] * 0 + x[2] * 0);
    bool wants_nan = std::isnan(value) && !(f.traits & Intrinsic::kKeepsPartialsAtNan);
    for (int operand = 0; operand < f.operands && (finite || wants_nan); operand++) {
      double truth = finite ? reference::Partial(f, x, operand) : NAN;
      if (finite && std::isnan(truth)) continue;
      compared++;
      for (const std::vector<Derivatives> &result : results) {
        double actual = result.at(k).partials[operand];
        bool right = finite ? std::isfinite(result[k].value) &&
                                  reference::IsRight(actual, truth, reference::LeastScale(f, value))
                            : std::isnan(actual);
        if (!right) text += reference::Mismatch(f, x, operand, actual, truth);
      }
    }
  }
  mpfr_free_cache();
  return compared < 100 && text.empty() ? "too few points have a reference" : text;
}

#endif
#endif
