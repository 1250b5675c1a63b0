// See vocabulary.hpp. The partials here are the textbook's and docs/edges.md's, not the library's.
#include "random/vocabulary.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace random_programs {
namespace {

double Sign(double x) { return (x > 0) - (x < 0); }

double Digamma(double x) {
  double sum = x < 0.5 ? -M_PI / std::tan(M_PI * std::remainder(x, 1)) : 0;
  if (x < 0.5) x = 1 - x;
  while (x < 40) sum -= 1 / x++;
  double s = 1 / (x * x);
  return sum + std::log(x) - 0.5 / x - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s / 240)));
}

double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

Local Pick(double x, double y, bool takes_x) {
  double share = x == y ? 0.5 : takes_x;
  return {takes_x ? x : y, {share, 1 - share}};
}

Local Clamp(double x, double low, double high) {
  Local raised =
      x < low || (std::isnan(low) && !std::isnan(x)) ? Local{low, {0, 1}} : Local{x, {1}};
  bool lowers = raised.value > high || (std::isnan(high) && !std::isnan(raised.value));
  return lowers ? Local{high, {0, 0, 1}} : raised;
}

Local Power(double x, double y) {
  double z = std::pow(x, y);
  return {z, {y == 0 ? 0 : y * std::pow(x, y - 1), x == 0 && y >= 0 ? 0 : z * std::log(x)}};
}

Local Piece(double x, double y, double z) { return {z, {1, std::round((z - x) / y)}}; }
double Over(double x, double y) { return y == 0 ? 0 : x / y; }

const ad_primitive kPrimitive = {sizeof(ad_primitive),
                                 "x sin y",
                                 2,
                                 [](const double *x, void *) { return x[0] * std::sin(x[1]); },
                                 [](const double *x, double value, double *partials, void *) {
                                   partials[0] = std::isnan(value) ? value : std::sin(x[1]);
                                   partials[1] = std::isnan(value) ? value : x[0] * std::cos(x[1]);
                                 },
                                 nullptr,
                                 [](const double *x, double value, double *second, void *) {
                                   second[0] = 0;
                                   second[1] = second[2] = std::cos(x[1]);
                                   second[3] = -value;
                                 }};

ad_real Fraction(ad_real x) {
  ad_real whole;
  return (ad_modf)(x, &whole);
}

void UsersJoin(const ad_real *left, const ad_real *right, ad_real *result, void *place) {
  Scalars scalars;
  Join(scalars, Reducers()[*static_cast<size_t *>(place)], left, right, result);
}

// For a join whose monomials all have two factors. Zero is strong in it, as everywhere.
void UsersAdjoint(const double *left, const double *right, const double *adjoint, double *to_left,
                  double *to_right, void *place) {
  const Reducer &reducer = Reducers()[*static_cast<size_t *>(place)];
  auto strong = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  std::fill_n(to_left, reducer.width(), 0);
  std::fill_n(to_right, reducer.width(), 0);
  for (const Monomial &m : reducer.monomials) {
    to_left[m.from_left] += strong(m.sign * adjoint[m.to], right[m.from_right]);
    to_right[m.from_right] += strong(m.sign * adjoint[m.to], left[m.from_left]);
  }
}

std::vector<Reducer> MakeReducers() {
  static const double zeros[kWidest] = {}, unit[kWidest] = {1, 0, 0, 1};
  static struct {
    size_t place;
    ad_reducer reducer;
  } users[16];
  std::vector<Reducer> all = {{Reducer::kSum, AD_SUM},
                              {Reducer::kMax, AD_MAX},
                              {Reducer::kMin, AD_MIN},
                              {Reducer::kProduct, AD_PROD},
                              {Reducer::kLogSumExp, AD_LOGSUMEXP},
                              {Reducer::kNorm, AD_NORM2}};
  auto add = [&](const char *name, int width, const double *identity,
                 const std::vector<Monomial> &monomials) -> ad_reducer & {
    auto &[place, reducer] = users[all.size()];
    place = all.size();
    reducer.size = sizeof reducer, reducer.name = name, reducer.width = width;
    reducer.identity = identity, reducer.join = UsersJoin, reducer.data = &place;
    all.push_back(
        {monomials.empty() ? Reducer::kLastNonzero : Reducer::kBilinear, &reducer, monomials});
    return reducer;
  };
  add("last_nonzero", 1, zeros, {});
  add("compound_interest", 1, zeros, {{0, 0, -1}, {0, -1, 0}, {0, 0, 0}});
  add("affine_maps", 2, unit, {{0, 0, 0}, {1, 1, 0}, {1, -1, 1}});
  add("complex_product", 2, unit, {{0, 0, 0}, {0, 1, 1, -1}, {1, 0, 1}, {1, 1, 0}});
  add("heisenberg_product", 3, zeros,
      {{0, 0, -1}, {0, -1, 0}, {1, 1, -1}, {1, -1, 1}, {2, 2, -1}, {2, -1, 2}, {2, 0, 1}});
  add("matrix_product", 4, unit,
      {{0, 0, 0}, {0, 1, 2}, {1, 0, 1}, {1, 1, 3}, {2, 2, 0}, {2, 3, 2}, {3, 2, 1}, {3, 3, 3}})
      .adjoint = UsersAdjoint;
  return all;
}

}  // namespace

const std::vector<Operation> &Operations() {
  // clang-format off
#define ROW(name, operands, kind, domain, call, ...)                                           \
  {#name, operands, Operation::kind, Operation::domain, [](const ad_real *x) { return call; }, \
   [](double x, [[maybe_unused]] double y, [[maybe_unused]] double w) -> Local { __VA_ARGS__; }}
#define ONE(name, kind, domain, value, partial)                  \
  ROW(name, 1, kind, domain, (ad_##name)(x[0]), double z = value; return {z, {partial}})
#define TWO(name, kind, domain, ...) \
  ROW(name, 2, kind, domain, (ad_##name)(x[0], x[1]), return __VA_ARGS__)
#define THREE(name, kind, ...) \
  ROW(name, 3, kind, kAny, (ad_##name)(x[0], x[1], x[2]), return __VA_ARGS__)
#define LIBM(name, domain, partial) ONE(name, kLibm, domain, std::name(x), partial)
#define STEP(name, domain) ONE(name, kStep, domain, std::name(x), 0)
#define COMPARISON(name, holds) TWO(name, kStep, kAny, {(holds) ? 1.0 : 0.0, {}})
  static const std::vector<Operation> operations = {
      TWO(add, kArithmetic, kAny, {x + y, {1, 1}}),
      TWO(mul, kArithmetic, kAny, {x * y, {y, x}}),
      TWO(sub, kArithmetic, kAny, {x - y, {1, -1}}),
      TWO(div, kArithmetic, kDivisor, {x / y, {1 / y, -x / y / y}}),
      ONE(neg, kArithmetic, kAny, -x, -1),
      ONE(square, kRounded, kAny, x * x, 2 * x),
      TWO(max, kArithmetic, kAny, Pick(x, y, x > y || std::isnan(x))),
      TWO(min, kArithmetic, kAny, Pick(x, y, x < y || std::isnan(x))),
      TWO(fmax, kArithmetic, kAny, Pick(x, y, x > y || std::isnan(y))),
      TWO(fmin, kArithmetic, kAny, Pick(x, y, x < y || std::isnan(y))),
      THREE(clamp, kArithmetic, Clamp(x, y, w)),
      THREE(select, kArithmetic, x != 0 ? Local{y, {0, 1}} : Local{w, {0, 0, 1}}),
      THREE(fma, kRounded, {std::fma(x, y, w), {y, x, 1}}),
      ONE(abs, kRounded, kAny, std::fabs(x), Sign(x)),
      ONE(fabs, kRounded, kAny, std::fabs(x), Sign(x)),
      ONE(sqrt, kRounded, kPositive, std::sqrt(x), 0.5 / std::fabs(z)),
      TWO(fdim, kRounded, kAny, {std::fdim(x, y), {x == y ? 0.5 : x > y, x == y ? -0.5 : -(x > y)}}),
      TWO(fmod, kRounded, kDivisor, Piece(x, y, std::fmod(x, y))),
      TWO(remainder, kRounded, kDivisor, Piece(x, y, std::remainder(x, y))),
      TWO(copysign, kRounded, kAny, {std::copysign(x, y), {Sign(x) * std::copysign(1, y), 0}}),
      TWO(nextafter, kLibm, kAny, {std::nextafter(x, y), {1, 0}}),
      ROW(ldexp_by_3, 1, kRounded, kAny, (ad_ldexp)(x[0], 3), return {8 * x, {8}}),
      ROW(modf, 1, kRounded, kAny, Fraction(x[0]), return {std::modf(x, &y), {1}}),
      TWO(pow, kLibm, kPositive, Power(x, y)),
      TWO(hypot, kLibm, kAny, {std::hypot(x, y), {Over(x, std::hypot(x, y)), Over(y, std::hypot(x, y))}}),
      TWO(atan2, kLibm, kAny, {std::atan2(x, y), {Over(y, x * x + y * y), Over(-x, x * x + y * y)}}),
      LIBM(cbrt, kPositive, 1 / (3 * z * z)),
      LIBM(exp, kSmall, z), LIBM(exp2, kSmall, M_LN2 * z), LIBM(expm1, kSmall, std::exp(x)),
      LIBM(log, kPositive, 1 / x), LIBM(log2, kPositive, 1 / (M_LN2 * x)),
      LIBM(log10, kPositive, 1 / (M_LN10 * x)), LIBM(log1p, kPositive, 1 / (1 + x)),
      LIBM(sin, kAny, std::cos(x)), LIBM(cos, kAny, -std::sin(x)),
      LIBM(tan, kUnit, std::pow(std::cos(x), -2)),
      LIBM(asin, kUnit, 1 / std::sqrt(std::fma(-x, x, 1))),
      LIBM(acos, kUnit, -1 / std::sqrt(std::fma(-x, x, 1))), LIBM(atan, kAny, 1 / (1 + x * x)),
      LIBM(sinh, kSmall, std::cosh(x)), LIBM(cosh, kSmall, std::sinh(x)),
      LIBM(tanh, kAny, std::pow(std::cosh(x), -2)), LIBM(asinh, kAny, 1 / std::sqrt(x * x + 1)),
      LIBM(acosh, kAboveOne, 1 / std::sqrt(std::fma(x, x, -1))),
      LIBM(atanh, kUnit, 1 / std::fma(-x, x, 1)),
      ONE(erf, kGamma, kAny, std::erf(x), M_2_SQRTPI * std::exp(-x * x)),
      ONE(erfc, kGamma, kAny, std::erfc(x), -M_2_SQRTPI * std::exp(-x * x)),
      ONE(lgamma, kGamma, kPositive, LogGamma(x), Digamma(x)),
      ONE(tgamma, kGamma, kPositive, std::tgamma(x), z * Digamma(x)),
      STEP(floor, kAny), STEP(ceil, kAny), STEP(trunc, kAny), STEP(round, kAny), STEP(rint, kAny),
      STEP(nearbyint, kAny), STEP(logb, kPositive),
      COMPARISON(less, x < y), COMPARISON(less_equal, x <= y), COMPARISON(greater, x > y),
      COMPARISON(greater_equal, x >= y), COMPARISON(equal, x == y), COMPARISON(not_equal, x != y),
      COMPARISON(logical_and, x != 0 && y != 0), COMPARISON(logical_or, x != 0 || y != 0),
      ONE(logical_not, kStep, kAny, x == 0, 0),
      ONE(stop_derivative, kControl, kAny, x, 0),
      TWO(replace_value, kControl, kAny, {y, {1 + 0 * Sign(x), 0}}),
      ROW(primitive, 2, kLibm, kAny, ad_primitive_call(&kPrimitive, x),
          return {x * std::sin(y), {std::sin(y), x * std::cos(y)}}),
  };
  // clang-format on
  return operations;
}

const Operation &Named(std::string_view name) {
  for (const Operation &operation : Operations())
    if (operation.name[0] == name[0] && operation.name == name) return operation;
  throw std::invalid_argument("no such operation");
}

const std::vector<Reducer> &Reducers() {
  static const std::vector<Reducer> reducers = MakeReducers();
  return reducers;
}

void Scalars::Reduce(const Reducer &reducer, const std::vector<ad_real> &terms, ad_real *result) {
  auto count = static_cast<int64_t>(terms.size()) / reducer.width();
  ad_reduce_wide(reducer.library, count, terms.data(), result);
}

void Scalars::Locate(const Reducer &reducer, int width, const std::vector<ad_real> &terms,
                     ad_real *winner) {
  auto count = static_cast<int64_t>(terms.size()) / width;
  ad_reduce_loc(reducer.library, width, count, terms.data(), 1, &count, winner, nullptr);
}

}  // namespace random_programs
