// The finite-difference check: it must find faults, and raise no false alarm.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "support/tape.hpp"

namespace {

using Numbers = std::vector<double>;
using Objective = std::function<double(int64_t n, const double *x, double *gradient)>;

ad_gradient_report Check(Objective f, const Numbers &x, const ad_check_options *options = nullptr) {
  auto call = [](int64_t n, const double *at, double *gradient, void *data) {
    return (*static_cast<Objective *>(data))(n, at, gradient);
  };
  ad_gradient_report result;
  ad_status status =
      ad_check_objective(call, static_cast<int64_t>(x.size()), x.data(), options, &result, &f);
  EXPECT_EQ(status == AD_ERROR_CHECK, result.verdict == AD_CHECK_FAILED);
  return result;
}

ad_gradient_report CheckSlope(double (*f)(double), double x, double slope) {
  return Check(
      [=](int64_t, const double *at, double *gradient) {
        if (gradient) *gradient = slope;
        return f(*at);
      },
      {x});
}

Objective WithFault(const Objective &f, int64_t index, double factor) {
  return [=](int64_t n, const double *x, double *gradient) {
    double value = f(n, x, gradient);
    if (gradient) gradient[index] *= factor;
    return value;
  };
}

Numbers Spread(int64_t n) {
  Numbers x(n);
  for (int64_t k = 0; k < n; k++)
    x[k] = std::fmod(static_cast<double>(k + 1) * 0.6180339887498949, 1);
  return x;
}

double Rosenbrock(int64_t n, const double *x, double *gradient) {
  double total = 0;
  if (gradient) std::fill_n(gradient, n, 0);
  for (int64_t k = 0; k + 1 < n; k++) {
    double valley = x[k + 1] - x[k] * x[k];
    total += 100 * valley * valley + (1 - x[k]) * (1 - x[k]);
    if (!gradient) continue;
    gradient[k] -= 400 * valley * x[k] + 2 * (1 - x[k]);
    gradient[k + 1] += 200 * valley;
  }
  return total;
}

double LargestSquare(int64_t n, const double *x, double *gradient) {
  int64_t winner = std::max_element(x, x + n) - x;
  if (gradient) {
    std::fill_n(gradient, n, 0);
    gradient[winner] = 2 * x[winner];
  }
  return x[winner] * x[winner];
}

#define EXPECT_VERDICT(call, expected)                       \
  do {                                                       \
    const ad_gradient_report checked = (call);               \
    EXPECT_EQ(checked.verdict, expected) << checked.message; \
  } while (false)

// A cube whose partial is off by the factor that `data` points to.
ad_real UsesCube(ad_tape *, int64_t, const ad_real *x, void *data) {
  ad_primitive cube = {sizeof cube, "cube", 1, nullptr, nullptr, data, nullptr};
  cube.value = [](const double *at, void *) { return *at * *at * *at; };
  cube.partials = [](const double *at, double, double *partials, void *factor) {
    *partials = 3 * *at * *at * *static_cast<double *>(factor);
  };
  return (ad_mul)((ad_sin)(x[0]), (ad_add)(ad_primitive_call(&cube, &x[1]), x[2]));
}

TEST(Check, FailsOnAPrimitiveWithAWrongPartial) {
  Tape tape;
  const double x[] = {1, 2, 3}, truth = 12 * std::sin(1.0);
  for (double factor : {1.0, -1.0, 0.0, 2.0, 1 + 1e-4, 1 - 1e-6}) {
    ad_gradient_report result;
    ASSERT_EQ(ad_check_gradient(tape, UsesCube, 3, x, nullptr, &result, &factor),
              factor == 1 ? AD_OK : AD_ERROR_CHECK);
    EXPECT_EQ(result.verdict, factor == 1 ? AD_CHECK_PASSED : AD_CHECK_FAILED) << result.message;
    if (factor == 1) continue;
    EXPECT_EQ(result.index, 1);
    EXPECT_DOUBLE_EQ(result.derivative, truth * factor);
    EXPECT_NEAR(result.difference, truth, result.error);
  }
}

struct Smooth {
  double (*f)(double);
  double x, slope;
};

TEST(Check, FindsItsStepAtAnyScaleAndNearAnEdge) {
  const Smooth cases[] = {
      {log, 1e-200, 1e200},
      {log, 1e200, 1e-200},
      {exp, 0, 1},
      {exp, 1e-30, 1},
      {exp, 600, exp(600)},
      {sin, 1e6, cos(1e6)},
      {sqrt, 1e-12, 5e5},
      {acos, 1 - 0x1p-24, -1 / sqrt(0x1p-24 * (2 - 0x1p-24))},
      {fabs, 1e-9, 1},
      {[](double x) { return tanh(1e15 * x); }, 0, 1e15},
      {[](double x) { return fabs(x - 1); }, 1 + 1e-7, 1},
      {[](double x) { return x < 0 ? NAN : exp(x); }, 0, 1},
      {[](double x) { return x + 1e-6 * sin(1e6 * x); }, 1, 1 + cos(1e6)},
      {[](double x) { return ((1e6 + sin(x)) - 1e6) * 0.3; }, 1, 0.3 * cos(1)},
  };
  for (const Smooth &c : cases) {
    SCOPED_TRACE(&c - cases);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, c.slope), AD_CHECK_PASSED);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, c.slope * 1.0001), AD_CHECK_FAILED);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, 0), AD_CHECK_FAILED);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, NAN), AD_CHECK_FAILED);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, INFINITY), AD_CHECK_FAILED);
  }
}

TEST(Check, PassesWhereTheSlopeIsZeroAndFailsAnyOther) {
  const Smooth cases[] = {
      {cos, 0, 0},
      {floor, 2.01, 0},
      {[](double x) { return x * x * x; }, 0, 0},
      {[](double x) { return pow(x, 1.5); }, 0, 0},
      {[](double x) { return fmax(x - 1, 0); }, 0.999, 0},
  };
  for (const Smooth &c : cases) {
    SCOPED_TRACE(&c - cases);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, 0), AD_CHECK_PASSED);
    EXPECT_VERDICT(CheckSlope(c.f, c.x, 1), AD_CHECK_FAILED);
  }
  EXPECT_VERDICT(Check(Rosenbrock, Numbers(5, 1)), AD_CHECK_PASSED);
  EXPECT_VERDICT(Check(Rosenbrock, Numbers(500, 1)), AD_CHECK_PASSED);
}

TEST(Check, TellsAKinkFromAFault) {
  auto ramp = [](double x) { return exp(x) + fmax(x - 1, 0); };
  for (double share : {0.0, 0.5, 1.0})
    EXPECT_VERDICT(CheckSlope(ramp, 1, exp(1) + share), AD_CHECK_KINK);
  EXPECT_VERDICT(CheckSlope(ramp, 1, -exp(1)), AD_CHECK_FAILED);
  EXPECT_VERDICT(CheckSlope(fabs, 0, 0), AD_CHECK_KINK);
  EXPECT_VERDICT(CheckSlope(floor, 2, 0), AD_CHECK_KINK);
  EXPECT_VERDICT(CheckSlope(sqrt, 0, INFINITY), AD_CHECK_KINK);
  EXPECT_VERDICT(Check(LargestSquare, Numbers(300, 2)), AD_CHECK_KINK);
}

TEST(Check, DoesNotPassWhatItCannotSee) {
  EXPECT_VERDICT(CheckSlope([](double x) { return 1e18 + x; }, 1, 1), AD_CHECK_UNDECIDED);
  EXPECT_VERDICT(CheckSlope(log, -1, -1), AD_CHECK_UNDECIDED);
  EXPECT_VERDICT(CheckSlope(atan, INFINITY, 0), AD_CHECK_UNDECIDED);
  EXPECT_NE(CheckSlope([](double x) { return pow(x, 1.01); }, 0, 0).verdict, AD_CHECK_FAILED);
  EXPECT_NE(CheckSlope([](double x) { return tanh(1e60 * x); }, 0, 1e60).verdict, AD_CHECK_FAILED);
}

TEST(Check, AllowsForPartsInSinglePrecision) {
  Objective mixed = [](int64_t, const double *x, double *gradient) {
    if (gradient) *gradient = 2 * *x + 1;
    auto single = static_cast<float>(*x);
    return static_cast<double>(single * single) + *x;
  };
  for (double x : Spread(50)) {
    EXPECT_VERDICT(Check(mixed, {x}), AD_CHECK_PASSED);
    EXPECT_VERDICT(Check(WithFault(mixed, 0, 1.01), {x}), AD_CHECK_FAILED);
  }
}

TEST(Check, NamesOneWrongEntryInALargeSum) {
  const Numbers x = Spread(1000000);
  ad_gradient_report result = Check(Rosenbrock, x);
  EXPECT_EQ(result.verdict, AD_CHECK_PASSED) << result.message;
  EXPECT_LT(result.evaluations, 400);
  result = Check(WithFault(Rosenbrock, 765432, 0.9), x);
  EXPECT_EQ(result.verdict, AD_CHECK_FAILED) << result.message;
  EXPECT_EQ(result.index, 765432);
  EXPECT_LT(result.evaluations, 500);
}

TEST(Check, SeesThroughTheNearTiesOfALargeMax) {
  const Numbers x = Spread(300000);
  int64_t winner = std::max_element(x.begin(), x.end()) - x.begin();
  EXPECT_VERDICT(Check(LargestSquare, x), AD_CHECK_PASSED);
  for (double factor : {1.0001, 0.0}) {
    ad_gradient_report result = Check(WithFault(LargestSquare, winner, factor), x);
    EXPECT_EQ(result.verdict, AD_CHECK_FAILED) << result.message;
    EXPECT_EQ(result.index, winner);
  }
}

TEST(Check, FindsAWrongEntryAtAnInputOfZero) {
  Numbers x = Spread(1000);
  x[417] = 0;
  ad_gradient_report result = Check(WithFault(Rosenbrock, 417, 0.5), x);
  EXPECT_EQ(result.verdict, AD_CHECK_FAILED) << result.message;
  EXPECT_EQ(result.index, 417);
}

// A sum of smooth terms and kinks in inputs of wild scales, which an offset then rounds coarsely.
struct RandomSum {
  Numbers x, scale, weight, shape;
  double offset;

  RandomSum(unsigned seed, int64_t n, double noisiest) {
    std::mt19937_64 bits(seed);
    auto random = [&] { return static_cast<double>(bits() >> 11) * 0x1p-53; };
    offset = std::pow(noisiest, random());
    for (int64_t k = 0; k < n; k++) {
      scale.push_back(std::pow(10, 24 * random() - 12));
      x.push_back(random() < 0.1 ? 0 : scale[k] * (0.2 + random()));
      if (x[k] == 0) scale[k] = std::min(scale[k], 1.0);
      weight.push_back(0.5 + random());
      shape.push_back(4 * random());
    }
  }

  double operator()(int64_t n, const double *at, double *gradient) const {
    double total = offset;
    for (int64_t k = 0; k < n; k++) {
      double t = at[k] / scale[k], value = std::exp(t), slope = value;
      if (shape[k] < 1) {
        value = 2 * t + std::sin(9 * t) / 9, slope = 2 + std::cos(9 * t);
      } else if (shape[k] < 2) {
        value = std::log(t + 0.01), slope = 1 / (t + 0.01);
      } else if (shape[k] < 3) {
        value = std::fabs(t - 0.7), slope = std::copysign(1, t - 0.7);
      }
      total += weight[k] * value;
      if (gradient) gradient[k] = weight[k] * slope / scale[k] / 3;
    }
    return (total - offset) / 3;  // the division hides how coarse the rounding was
  }
};

TEST(Check, RaisesNoFalseAlarmOnLargeNumbersOfRandomSums) {
  for (unsigned seed = 0; seed < 3000; seed++) {
    const RandomSum sum(seed, seed % 10 == 0 ? 300 : 1 + seed % 7, 1e11);
    ad_gradient_report result = Check(std::cref(sum), sum.x);
    EXPECT_NE(result.verdict, AD_CHECK_FAILED) << seed << ": " << result.message;
    EXPECT_TRUE(sum.offset > 1e6 || result.verdict == AD_CHECK_PASSED)
        << seed << ": " << result.message;
  }
}

TEST(Check, MissesNoFaultInLargeNumbersOfRandomSums) {
  for (unsigned seed = 0; seed < 3000; seed++) {
    bool many = seed % 10 == 0;
    const RandomSum sum(seed, many ? 300 : 1 + seed % 7, 1e3);
    auto index = static_cast<int64_t>(seed / 10 % sum.x.size());
    if (many && sum.x[index] == 0) continue;  // zeros share one scale, which these do not have
    ad_gradient_report result =
        Check(WithFault(std::cref(sum), index, many ? 1.01 : 1.0001), sum.x);
    EXPECT_EQ(result.verdict, AD_CHECK_FAILED) << seed << ": " << result.message;
    EXPECT_EQ(result.index, index) << seed;
  }
}

TEST(Check, FollowsItsOptions) {
  const Numbers x = Spread(200);
  ad_check_options options = {sizeof options, 1e-2, 200, 0, 0};
  EXPECT_VERDICT(Check(WithFault(Rosenbrock, 7, 1.001), x, &options), AD_CHECK_PASSED);
  options.tolerance = 0;
  EXPECT_VERDICT(Check(WithFault(Rosenbrock, 7, 1 + 1e-6), x, &options), AD_CHECK_FAILED);
  options = {sizeof options, 0, 0, 3, 42};
  EXPECT_STREQ(Check(Rosenbrock, x, &options).message, Check(Rosenbrock, x, &options).message);
}

TEST(Check, NeedsNoReportAndLeavesTheTapeUsable) {
  Tape tape;
  double x[] = {1, 2, 3}, right = 1, wrong = 2;
  EXPECT_EQ(ad_check_gradient(tape, UsesCube, 3, x, nullptr, nullptr, &wrong), AD_ERROR_CHECK);
  EXPECT_TRUE(tape.Says("at entry 1"));
  EXPECT_EQ(ad_check_gradient(tape, UsesCube, 3, x, nullptr, nullptr, &right), AD_OK);
}

TEST(Check, NamesWhyItCouldNotRun) {
  Tape tape;
  double x[] = {1, 2, 3}, factor = 1;
  ad_gradient_report result;
  ad_check_options options = {sizeof options, -1, 0, 0, 0};
  EXPECT_EQ(ad_check_gradient(tape, UsesCube, 3, x, &options, &result, &factor), AD_ERROR_ARGUMENT);
  EXPECT_EQ(result.verdict, AD_CHECK_UNDECIDED);
  EXPECT_TRUE(tape.Says("tolerance"));
  EXPECT_EQ(ad_check_gradient(nullptr, UsesCube, 3, x, nullptr, &result, &factor),
            AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_check_objective(nullptr, 3, x, nullptr, &result, nullptr), AD_ERROR_ARGUMENT);
  auto mixes = [](ad_tape *, int64_t, const ad_real *at, void *) {
    return (ad_mul)(*at, ad_dual(1, 1));
  };
  EXPECT_EQ(ad_check_gradient(tape, mixes, 3, x, nullptr, &result, nullptr), AD_ERROR_MODE);
  EXPECT_NE(std::string(result.message).find("two modes"), std::string::npos);
}

}  // namespace
