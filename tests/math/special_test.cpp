// The special functions in the scalar form. support/edge_cases.hpp has their edges.
#include <gtest/gtest.h>

#include <cfenv>

#include "support/points.hpp"
#include "support/special_cases.hpp"
#include "support/tape.hpp"

namespace {

TEST(SpecialFunctions, HaveTwelveDigitsInBothModes) {
  Tape tape;
  for (const SpecialFunction &f : SpecialFunctions()) {
    const std::vector<SpecialCase> cases = SpecialCases(f);
    EXPECT_GE(cases.size(), 10U) << f.name;
    for (const SpecialCase &c : cases) {
      SCOPED_TRACE(testing::Message()
                   << f.name << " at " << c.x[0] << ", " << c.x[1] << ", " << c.x[2]);
      const int order = f.has_whole_order ? static_cast<int>(c.x[0]) : 0;
      ad_real x[3];
      ad_inputs(tape, 3, c.x, x);
      const ad_real z = f.call(order, x);
      ASSERT_EQ(ad_backward(tape, z), AD_OK);
      EXPECT_TRUE(c.Accepts(ad_value(z), c.value)) << ad_value(z) << " is not " << c.value;
      for (int by = 0; by < f.operands; by++) {
        ad_real duals[] = {ad_constant(c.x[0]), ad_constant(c.x[1]), ad_constant(c.x[2])};
        duals[by] = ad_dual(c.x[by], 1);
        for (double partial : {ad_adjoint(tape, x[by]), ad_tangent(f.call(order, duals))})
          EXPECT_TRUE(c.Accepts(partial, c.partials[by]))
              << partial << " is not " << c.partials[by] << " by operand " << by;
      }
      ad_tape_reset(tape);
    }
  }
}

// The table has no such shapes, which mpmath would take hours over. At its mean, a gamma
// distribution has 1/2 + 1 / sqrt(18 pi a) below, and its density is 1 / sqrt(2 pi a).
TEST(SpecialFunctions, HugeShapesFollowTheCentralLimit) {
  for (double a : {1e13, 1e30, 1e300}) {
    const double density = 1 / std::sqrt(2 * M_PI * a);
    const ad_real p = ad_gamma_p(ad_dual(a, 1), a), half = ad_ibeta(ad_dual(a, 1), a, 0.5);
    EXPECT_NEAR(ad_value(p), 0.5 + density / 3, 1e-13) << a;
    EXPECT_NEAR(ad_tangent(p) / density, -1, 1e-12) << a;
    EXPECT_NEAR(ad_value(half), 0.5, 1e-13) << a;
    EXPECT_NEAR(ad_tangent(half) / density, -M_SQRT1_2, 1e-12) << a;
  }
}

// Where the operands, the value and the partials are all finite, nothing on the way may trap. And a
// NaN in one of the results must show in the value, or be that of an infinite one.
TEST(SpecialFunctions, StayInRangeAtALargeSampleOfPoints) {
  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  for (const SpecialFunction &f : SpecialFunctions()) {
    int faults = 0;
    for (const Point &x : Points(f.operands)) {
      if (!std::isfinite(x[0] * 0 + x[1] * 0 + x[2] * 0)) continue;
      if (f.has_whole_order && (x[0] != std::floor(x[0]) || x[0] < 0 || x[0] > 1e4)) continue;
      for (int by = 0; by < f.operands && faults < 4; by++) {
        ad_real duals[] = {ad_constant(x[0]), ad_constant(x[1]), ad_constant(x[2])};
        duals[by] = ad_dual(x[by], 1);
        const int order = f.has_whole_order ? static_cast<int>(x[0]) : 0;
        std::feclearexcept(traps);
        const ad_real z = f.call(order, duals);
        const int raised = std::fetestexcept(traps);
        const double value = ad_value(z), partial = ad_tangent(z);
        const bool is_lost = std::isnan(partial) && std::string(f.name) != "xlogy";
        if (!std::isfinite(value) || !(is_lost || (raised && std::isfinite(partial)))) continue;
        faults++;
        ADD_FAILURE() << f.name << "(" << x[0] << ", " << x[1] << ", " << x[2] << ") is " << value
                      << ", with partial " << partial << " by " << by << ", and raises " << raised;
      }
    }
  }
}

// The private intrinsics that partials are made of have partials of their own.
TEST(SpecialFunctions, PartialsCanBeDifferentiatedAgain) {
  using Function = ad_real (*)(ad_real, ad_real, ad_real);
  // clang-format off
#define OF(...) {#__VA_ARGS__, [](ad_real x, [[maybe_unused]] ad_real y, [[maybe_unused]] ad_real w) { return ad_detail_##__VA_ARGS__; }}
  const std::pair<const char *, Function> functions[] = {
      OF(lead(x, y)), OF(erfcx_derivative(x, ad_constant(1))), OF(zeta(x, ad_constant(2))),
      OF(zeta(ad_neg(x), ad_constant(2))), OF(digamma_rise(x, y)), OF(gamma_density(x, y)),
      OF(beta_density(x, y, w)), OF(bessel_slope(x, y, ad_constant(0))),
      OF(bessel_slope(x, y, ad_constant(1))), OF(bessel_slope(x, y, ad_constant(2))),
      OF(bessel_slope(x, y, ad_constant(3)))};
#undef OF
  // clang-format on
  for (const auto &[name, f] : functions)
    for (const Point &at : {Point{0.4, 1.7, 0.3}, Point{5.3, 2.2, 0.8}})
      for (int by = 0; by < 3; by++) {
        auto moved = [&, f = f](double step) {
          ad_real x[] = {ad_constant(at[0]), ad_constant(at[1]), ad_constant(at[2])};
          x[by] = ad_dual(at[by] + step, 1);
          return f(x[0], x[1], x[2]);
        };
        const double difference = (ad_value(moved(1e-5)) - ad_value(moved(-1e-5))) / 2e-5;
        EXPECT_NEAR(ad_tangent(moved(0)), difference, 1e-7 * std::fabs(difference))
            << name << " at " << at[0] << " by " << by;
      }
}

}  // namespace
