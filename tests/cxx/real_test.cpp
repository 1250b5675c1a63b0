// adfold::real, as a code that was written for double uses it.
#include <algorithm>
#include <iomanip>
#include <numeric>
#include <sstream>

#include "cxx/templates.hpp"
#include "support/gradient.hpp"
#include "trial.h"

namespace {

using Real = adfold::real;

static_assert(std::is_trivially_copyable_v<Real> && std::is_standard_layout_v<Real>);
static_assert(std::is_convertible_v<int, Real> && std::is_convertible_v<float, Real>);
static_assert(std::is_convertible_v<ad_real, Real> && std::is_convertible_v<Real, ad_real>);
static_assert(std::is_convertible_v<Real *, ad_real *>);
static_assert(!std::is_convertible_v<Real, double> && !std::is_convertible_v<Real, int> &&
              !std::is_convertible_v<Real, bool> && !std::is_assignable_v<double &, Real>);

constexpr Real Stepped(Real x) {
  x += 1, x *= 6, x -= 2, x /= 4;
  return x++ + 1;
}
static_assert(Stepped(2) == 5 && -Real(3) * 2 / 4.0F + 1 - +Real{} == -0.5 && Real(1) < 2);
static_assert(static_cast<int>(Real(2.75)) == 2 && Real().value() == 0);
static_assert(std::numeric_limits<Real>::is_specialized && std::numeric_limits<Real>::digits == 53);
static_assert(std::numeric_limits<Real>::epsilon() == AD_EPSILON &&
              std::numeric_limits<Real>::lowest() == AD_LOWEST &&
              std::numeric_limits<Real>::min() == AD_SMALLEST &&
              std::numeric_limits<Real>::infinity() > std::numeric_limits<Real>::max());

// No spelling without a cast may drop a derivative, so no floating type is constructible at all.
static_assert(!std::is_constructible_v<double, adfold::real> &&
              !std::is_constructible_v<float, adfold::real> &&
              !std::is_constructible_v<std::pair<int, double>, int, adfold::real> &&
              !std::is_constructible_v<std::complex<double>, adfold::real>);
static_assert(std::is_constructible_v<long, adfold::real> &&
              !std::is_convertible_v<adfold::real, int>);

TEST(Real, MixesWithEveryKindOfNumber) {
  Recording r({3, 5});
  const Real a = r.x[0], b = r.x[1];
  const size_t four = 4;
  EXPECT_TRUE(r.Gives(2 * a + b * 0.5F - 1L + a / four, 8.25, {2.25, 0.5}));
  EXPECT_TRUE(r.Gives(1 - 30.0 / b + -a * a, -14, {-6, 1.2}));
  EXPECT_TRUE(r.Gives(a > 0 ? a / b : 0.0, 0.6, {0.2, -0.12}));
}

TEST(Real, AssignsAndSteps) {
  Recording r({3, 5});
  Real x = 0;
  x += r.x[0];
  (x *= x) -= 1;
  x /= r.x[1];
  EXPECT_TRUE(r.Gives(x++, 1.6, {1.2, -0.32}));
  EXPECT_TRUE(r.Gives(x--, 2.6, {1.2, -0.32}));
  EXPECT_TRUE(r.Gives(--x, 0.6, {1.2, -0.32}));
  EXPECT_TRUE(r.Gives(x = 7, 7, {0, 0}));
}

TEST(Real, ComparesAndCastsItsNumber) {
  Recording r({2.5, 0, NAN});
  const Real x = r.x[0], zero = r.x[1], nan = r.x[2];
  EXPECT_TRUE(x == 2.5 && x != 2 && 2 < x && x <= 2.5F && x > zero && zero >= 0 && !zero && x);
  EXPECT_FALSE(nan == r.x[2] || nan < x || nan >= x);
  EXPECT_TRUE(isnan(nan) && isfinite(x) && isinf(x / zero) && signbit(-zero) && isnormal(x));
  EXPECT_TRUE(isunordered(nan, 1) && isless(1, x) && fpclassify(zero) == FP_ZERO);
  EXPECT_TRUE(lround(x) == 3 && lrint(x) == 2 && static_cast<int>(x) == 2 && value(x) == 2.5);
  EXPECT_EQ(adfold::value(x) + adfold::value(1.0), 3.5);
}

TEST(Real, FindsItsMathBesideTheStandardOne) {
  using std::max, std::min, std::pow, std::sqrt, std::abs, std::clamp;
  Recording r({4, 2, 2});
  const Real a = r.x[0], b = r.x[1], c = r.x[2];
  EXPECT_TRUE(r.Gives(max(a, b * c), 4, {0.5, 1, 1}));
  EXPECT_TRUE(r.Gives(min(b, c) + max(0, a) + min(1.0, b), 7, {1, 0.5, 0.5}));
  EXPECT_TRUE(r.Gives(std::max(b, c), 2, {0, 1, 0}));
  EXPECT_TRUE(r.Gives(sqrt(a) + abs(-b), 4, {0.25, 1}));
  EXPECT_TRUE(r.Gives(pow(-a, 2) + pow(2, b) + pow(c - 2, 2), 20, {8, 4 * M_LN2}));
  EXPECT_TRUE(r.Gives(clamp(b, 2, 3) + clamp(a, b, c), 4, {0, 1, 1}));
  EXPECT_TRUE(r.Gives(hypot(a, b, 4), 6, {4.0 / 6, 2.0 / 6}));
  Real whole;
  int exponent = 0;
  EXPECT_TRUE(r.Gives(modf(a / 3, &whole) + frexp(b, &exponent) + ldexp(c, 3), 16.5 + 1.0 / 3,
                      {1.0 / 3, 0.25, 8}));
  EXPECT_TRUE(whole == 1 && exponent == 2);
}

TEST(Real, EveryFunctionHasTheValueAndSlopeOfItsNamesake) {
  struct Pair {
    const char *name;
    Real (*ours)(Real);
    double (*theirs)(double);
  };
#define UNARY(name) {#name, adfold::name, [](double x) { return std::name(x); }},
#define BINARY(name)                           \
  {#name, [](Real x) { return name(x, 0.3); }, \
   [](double x) -> double { return std::name(x, 0.3); }},
  const Pair pairs[] = {AD_DETAIL_STANDARD_UNARY(UNARY) AD_DETAIL_STANDARD_BINARY(BINARY)};
  for (const Pair &pair : pairs) {
    const double x = std::string(pair.name) == "acosh" ? 1.7 : 0.7, h = 1e-6;
    const Real y = pair.ours(adfold::dual(x, 1));
    EXPECT_DOUBLE_EQ(y.value(), pair.theirs(x)) << pair.name;
    EXPECT_NEAR(y.tangent(), (pair.theirs(x + h) - pair.theirs(x - h)) / (2 * h), 1e-8)
        << pair.name;
  }
}

TEST(Real, ServesTheStandardAlgorithms) {
  Recording r({3, 1, 2});
  std::vector<Real> x = r.x;
  x.resize(4);
  EXPECT_TRUE(r.Gives(std::accumulate(x.begin(), x.end(), Real{}), 6, {1, 1, 1}));
  EXPECT_TRUE(r.Gives(std::inner_product(x.begin(), x.end(), x.begin(), Real(0)), 14, {6, 2, 4}));
  std::sort(x.begin(), x.end());
  EXPECT_TRUE(r.Gives(x[2], 2, {0, 0, 1}));
  EXPECT_TRUE(r.Gives(ad_reduce(AD_MAX, 4, x.data()), 3, {1, 0, 0}));
}

TEST(Real, StreamsItsNumber) {
  Recording r({1.0 / 3});
  std::stringstream stream;
  stream << std::setprecision(3) << std::setw(6) << r.x[0] << " word";
  EXPECT_EQ(stream.str(), " 0.333 word");
  Real x = r.x[0], y = x;
  EXPECT_FALSE(stream >> x >> y);
  EXPECT_TRUE(r.Gives(x, 0.333, {0}));
  EXPECT_TRUE(r.Gives(y, 1.0 / 3, {1}));
}

template <class Scalar>
std::vector<Scalar> Reductions(const std::vector<Scalar> &x) {
  Scalar sum = 1, product = 2, top = -1, bottom = 9;
#pragma omp parallel for num_threads(3) reduction(+ : sum) reduction(* : product) \
    reduction(max : top) reduction(min : bottom)
  for (size_t k = 0; k < x.size(); k++) {
    sum += x[k];
    product *= x[k];
    top = max(top, -x[k]);
    bottom = min(bottom, x[k]);
  }
  return {sum, product, top, bottom};
}

TEST(Real, OpenMpPragmasStand) {
  Recording r({2, 4, 0.5, 1, 5});
  const std::vector<Real> results = Reductions(r.x);
  EXPECT_TRUE(r.Gives(results[0], 13.5, {1, 1, 1, 1, 1}));
  EXPECT_TRUE(r.Gives(results[1], 40, {20, 10, 80, 40, 8}));
  EXPECT_TRUE(r.Gives(results[2], -0.5, {0, 0, -1}));
  EXPECT_TRUE(r.Gives(results[3], 0.5, {0, 0, 1}));

  Real bins[2], count;
#pragma omp parallel for num_threads(3) reduction(+ : bins[:2])
  for (int k = 0; k < 5; k++) {
    bins[k % 2] += r.x[k];
    ad_atomic_add(&count, 2 * r.x[k]);
  }
  EXPECT_TRUE(r.Gives(bins[1], 5, {0, 1, 0, 1, 0}));
  EXPECT_TRUE(r.Gives(count, 25, {2, 2, 2, 2, 2}));
}

TEST(Real, BuildsKernels) {
  adfold::tape tape;
  const double values[] = {3, -1, 2};
  std::vector<double> gradient(3);
  const ad_array x = ad_array_input(tape, ad_shape(3), values, gradient.data());
  const ad_index i = ad_range(tape, 0, 3);
  const Real a = adfold::at(x, i);
  const Real term = select(adfold::less(a, 0), -a, a * a) * (adfold::index_value(i) + 1);
  const Real result = 2 * adfold::fold(AD_SUM, term, i) + adfold::at(x, 0);
  ASSERT_EQ(tape.backward(result), AD_OK);
  EXPECT_EQ(result, 49);
  EXPECT_EQ(gradient, (std::vector<double>{13, -4, 24}));
}

TEST(Real, AskingANodeForItsNumberFailsTheTape) {
  using Question = bool (*)(Real);
  for (Question ask : std::initializer_list<Question>{
           [](Real a) { return a < 0; }, [](Real a) { return 0 == a; }, [](Real a) { return !a; },
           [](Real a) { return isnan(a); }}) {
    Recording r({1});
    const ad_index i = ad_range(r.tape, 0, 3);
    const Real a = r.x[0] * adfold::index_value(i);
    EXPECT_EQ(r.tape.backward(adfold::fold(AD_SUM, ask(a) ? a : -a, i)), AD_ERROR_NODE);
  }
}

TEST(OwningTape, MovesAndResetsAndDestroys) {
  adfold::tape first;
  Real x = first.input(3);
  {
    adfold::tape second = std::move(first);
    const Real y = watch(2 * x);
    ASSERT_EQ(second.backward(y * y), AD_OK);
    EXPECT_TRUE(second.adjoint(x) == 24 && second.adjoint(y) == 12 && second.bytes() > 0);
    second.reset();
    EXPECT_EQ(second.backward(x), AD_ERROR_STALE);
    EXPECT_STRNE(second.message(), "");
    x = second.input(3);
    EXPECT_EQ(x.status(), AD_OK);
  }
  EXPECT_EQ(x.status(), AD_ERROR_STALE);
}

TEST(OwningTape, InputsThatCannotBeMadeCarryTheError) {
  ad_tape_options options = {};
  options.memory_limit = 1;
  const adfold::tape tape(options);
  const std::vector<Real> x = tape.inputs(std::vector<double>(100000, 2));
  EXPECT_EQ(x.back(), 2);
  EXPECT_EQ(tape.backward(x.back()), AD_ERROR_MEMORY);
  EXPECT_TRUE(std::isnan(tape.adjoints(x).back()));
}

TEST(Lambdas, AreTheBodiesOfLoops) {
  Recording r({1, 2, 3, 4, 5, 6});
  std::vector<Real> squares(6);
  ASSERT_EQ(adfold::parallel_for(r.tape, adfold::box(0, squares.size()),
                                 [&](auto k) { squares[k] = r.x[k] * r.x[k]; }),
            AD_OK);
  const Real sum =
      adfold::parallel_reduce(r.tape, AD_SUM, adfold::box({0, 1}, {2, 3}),
                              [&](int64_t i, int64_t j) { return squares[3 * i + j]; });
  EXPECT_TRUE(r.Gives(sum, 74, {0, 4, 6, 0, 10, 12}));
  EXPECT_EQ(adfold::parallel_reduce(nullptr, AD_MAX, ad_box_1d(0, 4),
                                    [](const ad_point &p) { return 0.5 * double(p.index[0]); }),
            1.5);

  Real product, least;
  int64_t where = 0;
  ASSERT_EQ(adfold::parallel_reduce_many(
                r.tape, {ad_into(AD_PROD, &product), ad_into_loc(AD_MIN, 1, &least, &where)},
                adfold::box(1, 4),
                [&](int64_t k, Real *terms) { terms[0] = r.x[k], terms[1] = -r.x[k]; }),
            AD_OK);
  EXPECT_TRUE(r.Gives(product + least, 20, {0, 12, 8, 5}));
  EXPECT_EQ(where, 3);
}

TEST(Lambdas, ThrowToTheLoopsCaller) {
  Recording r({1, 2});
  auto body = [&](int64_t k) { return r.x.at(k < 5000 ? 0 : 2) * r.x[1]; };
  EXPECT_THROW(adfold::parallel_reduce(r.tape, AD_SUM, adfold::box(0, 9000), body),
               std::out_of_range);
  EXPECT_THROW(adfold::parallel_for(r.tape, adfold::box(0, 9000), body), std::out_of_range);
  EXPECT_TRUE(
      r.Gives(adfold::parallel_reduce(r.tape, AD_SUM, adfold::box(0, 9), body), 18, {18, 9}));
}

// tests/workloads runs the same templates on adfold::real, as the form cxx.
TEST(Templates, GiveTheExpectedValuesWithDouble) {
  using models = templates::models<double>;
#define MODEL(name) &models::name##_model,
  double (models::*const all[])() = {WORKLOADS(MODEL)};
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    const expected row = expected_read(BENCH_FOLDER "/expected.csv", workloads[k].name, "small");
    problem p = workloads[k].create(row.n);
    models m(p);
    m.x.assign(p.x, p.x + p.inputs);
    EXPECT_NEAR((m.*all[k])(), row.value, TOLERANCE * std::abs(row.value)) << workloads[k].name;
    problem_destroy(&p);
  }
}

}  // namespace
