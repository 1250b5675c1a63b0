// Partials at the edges, across the whole range, and with floating-point traps on.
#include <gtest/gtest.h>

#include <cfenv>
#include <cstring>

#include "flags/variant.h"
#include "support/edge_cases.hpp"
#include "support/points.hpp"
#include "support/reference.hpp"
#include "support/tape.hpp"

namespace {

using Function = ad_real (*)(const ad_real *);

// The derivative by one operand, with the others constants, or duals whose tangent is 0.
ad_real Forward(Function f, size_t count, const double *numbers, size_t by, bool all_duals) {
  std::vector<ad_real> x(count);
  for (size_t k = 0; k < count; k++)
    x[k] = k == by || all_duals ? ad_dual(numbers[k], k == by) : ad_constant(numbers[k]);
  return f(x.data());
}

double Reverse(ad_tape *tape, Function f, size_t count, const double *numbers, double *gradient) {
  std::vector<ad_real> x(count);
  ad_tape_reset(tape);
  ad_inputs(tape, static_cast<int64_t>(count), numbers, x.data());
  ad_real y = f(x.data());
  EXPECT_EQ(ad_backward(tape, y), AD_OK);
  ad_adjoints(tape, static_cast<int64_t>(count), x.data(), gradient);
  return ad_value(y);
}

TEST(Edges, HoldInEveryMode) {
  Tape tape;
  for (const EdgeCase &c : EdgeCases()) {
    const size_t count = c.inputs.size();
    std::vector<double> gradient(count);
    ad_real plain = Forward(c.function, count, c.inputs.data(), count, false);
    EXPECT_PRED2(Matches, ad_value(plain), c.value) << c.name;
    EXPECT_EQ(ad_tangent(plain), 0) << c.name;
    EXPECT_PRED2(Matches, Reverse(tape, c.function, count, c.inputs.data(), gradient.data()),
                 c.value)
        << c.name;
    for (size_t k = 0; k < count; k++) {
      EXPECT_PRED2(Matches, gradient[k], c.gradient[k]) << c.name << " by " << k;
      for (bool all_duals : {false, true})
        EXPECT_PRED2(Matches, ad_tangent(Forward(c.function, count, c.inputs.data(), k, all_duals)),
                     c.gradient[k])
            << c.name << " by " << k;
    }
  }
}

TEST(Partials, HaveTwelveDigitsAtALargeSampleOfPoints) {
#ifdef ADFOLD_HAVE_MPFR
  auto forward = [](const Intrinsic &f, const std::vector<Point> &points) {
    std::vector<Derivatives> results(points.size());
    for (size_t k = 0; k < points.size(); k++)
      for (int by = 0; by < f.operands; by++) {
        ad_real y = Forward(f.function, 3, points[k].data(), by, k % 2);
        results[k].value = ad_value(y);
        results[k].partials[by] = ad_tangent(y);
      }
    return results;
  };
  auto reverse = [](const Intrinsic &f, const std::vector<Point> &points) {
    Tape tape;
    std::vector<Derivatives> results(points.size());
    for (size_t k = 0; k < points.size(); k++)
      results[k].value = Reverse(tape, f.function, 3, points[k].data(), results[k].partials.data());
    return results;
  };
  for (const Intrinsic &f : Intrinsics()) {
    const std::string mismatches = Mismatches(f, {forward, reverse});
    EXPECT_TRUE(mismatches.empty()) << mismatches;
  }
#else
  GTEST_SKIP() << "MPFR was not found";
#endif
}

constexpr int kTraps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;

bool IsAtEdge(const compiled &f, const Point &x) {
  if (f.operands == 1) return x[0] == 0 || std::fabs(x[0]) == 1;
  return (std::strcmp(f.name, "pow") == 0 && x[0] == 0) ||
         (std::strcmp(f.name, "div") == 0 && x[1] == 0);
}

// The traps that the plain code raises, and those that a partial which is not finite excuses.
int ExcusedTraps(const compiled &f, const Point &x, int active) {
  std::feclearexcept(kTraps);
  f.plain(x.data());
  int excused = std::fetestexcept(kTraps);
  for (int by = 0; by < f.operands; by++) {
    double partial = active >> by & 1 ? ad_tangent(Forward(f.apply, 3, x.data(), by, false)) : 0;

    if (std::isnan(partial)) excused = kTraps;
    if (std::isinf(partial) && !IsAtEdge(f, x)) excused |= FE_OVERFLOW;
  }
  return excused;
}

// Runs with the traps on only after the flags have shown that none fires, so that a fault is named.
int NeedlessTraps(ad_tape *tape, const compiled &f, const Point &x, int active) {
  const int forbidden = kTraps & ~ExcusedTraps(f, x, active);
  ad_real operands[3];
  for (int k = 0; k < 3; k++)
    operands[k] = active >> k & 1 ? ad_input(tape, x[k]) : ad_constant(x[k]);
  std::feclearexcept(kTraps);
  f.apply(operands);
  if (int raised = std::fetestexcept(forbidden)) return raised;
  feenableexcept(forbidden);
  f.apply(operands);
  fedisableexcept(kTraps);
  return 0;
}

TEST(Traps, NoDerivativeRaisesOneAtALargeSampleOfPoints) {
  Tape tape;
  for (const compiled *list : {variant_o2, variant_o3})
    for (const compiled *f = list; f->name; f++) {
      if (std::strcmp(f->name, "shifted") == 0) continue;  // its second operand is an int
      int faults = 0;
      ad_tape_reset(tape);
      for (const Point &x : Points(f->operands))
        for (int active = 0; active < 1 << f->operands && faults < 4; active++)
          if (int traps = NeedlessTraps(tape, *f, x, active)) {
            faults++;
            ADD_FAILURE() << f->name << "(" << x[0] << ", " << x[1] << ") raises " << traps
                          << " with operands " << active << " active";
          }
    }
}

}  // namespace
