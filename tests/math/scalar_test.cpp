// The scalar as users meet it: its spelling, its errors, the table, primitives and traits.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstring>
#include <limits>
#include <vector>

#include "flags/variant.h"
#include "spelling.h"
#include "support/tape.hpp"

namespace {

TEST(Spelling, OneCFunctionServesEveryMode) {
  first_results results = first_program();
  EXPECT_EQ(results.plain, 6);
  EXPECT_EQ(results.tangent, 6);
  EXPECT_EQ(results.status, AD_OK);
  EXPECT_EQ(results.adjoint, 2);
  EXPECT_GT(results.bytes, 0U);
}

TEST(Spelling, AnyCNumberIsAnOperandAndIsEvaluatedOnce) {
  ad_real y = times_every_type(ad_dual(3, 1));
  EXPECT_EQ(ad_value(y), 3 * 32768 + 1);
  EXPECT_EQ(ad_tangent(y), 32768);
  EXPECT_EQ(count_evaluations(), 12);
}

TEST(Spelling, ThirtyCallsNest) {
  double x = 1, slope = 1;
  for (int k = 0; k < 30; k++, x = std::sin(x)) slope *= std::cos(x);
  EXPECT_DOUBLE_EQ(ad_tangent(nested_sines(ad_dual(1, 1))), slope);
  EXPECT_EQ(ad_value(nested_sums(ad_dual(1, 1))), 31);
}

TEST(Spelling, AllZeroBytesAreTheConstantZero) {
  ad_real zero;
  std::memset(&zero, 0, sizeof zero);
  EXPECT_EQ(ad_value(zero), 0);
  EXPECT_EQ(ad_tangent(zero), 0);
}

TEST(Spelling, EveryOpenMpReductionHasItsGradient) {
  Tape tape;
  const double values[] = {2, -1, 4, 0.5, -8, 1, 0.25, 3}, product = 24;
  ad_real x[8], results[9];
  ASSERT_EQ(ad_inputs(tape, 8, values, x), AD_OK);
  reduce_on_threads(8, x, results);
  for (int r = 0; r < 9; r++) {
    const int kind = r == 8 ? 4 : r % 4;
    const double expected[] = {95.3125, product, 4, -8, 1.75};
    EXPECT_EQ(ad_value(results[r]), expected[kind]) << r;
    ASSERT_EQ(ad_backward(tape, results[r]), AD_OK);
    for (int k = 0; k < 8; k++) {
      const double partials[] = {2 * values[k], product / values[k], k == 2 ? 1.0 : 0,
                                 k == 4 ? 1.0 : 0, 1};
      EXPECT_EQ(ad_adjoint(tape, x[k]), partials[kind]) << r << " by " << k;
    }
  }
  EXPECT_EQ((ad_atomic_add)(nullptr, x[0]), AD_ERROR_ARGUMENT);
}

TEST(Spelling, EveryOperationIsASymbolAndInTheTable) {
  const ad_math *table = ad_math_standard();
  ASSERT_EQ(table->size, sizeof *table);
  std::vector<void *> entries((sizeof *table - sizeof table->size) / sizeof(void *));
  std::memcpy(entries.data(), &table->size + 1, entries.size() * sizeof(void *));
  for (void *entry : entries) {
    Dl_info symbol = {};
    ASSERT_NE(dladdr(entry, &symbol), 0);
    EXPECT_EQ(symbol.dli_saddr, entry);
  }
  for (const char *name : {"ad_constant", "ad_dual", "ad_value", "ad_input", "ad_ldexp", "ad_frexp",
                           "ad_scalbn", "ad_scalbln", "ad_modf", "ad_remquo", "ad_atomic_add"})
    EXPECT_NE(dlsym(RTLD_DEFAULT, name), nullptr) << name;
}

TEST(Spelling, FastMathKeepsTheRulesForNanAndZero) {
  const ad_real x[] = {ad_dual(1, 2), ad_dual(NAN, 3), ad_dual(0, 1), ad_dual(-1, 1)};
  EXPECT_TRUE(std::isnan(ad_value(variant_fast_math[0].apply(x))));
  EXPECT_EQ(ad_tangent(variant_fast_math[0].apply(x)), 3);
  EXPECT_EQ(ad_tangent(variant_fast_math[1].apply(x)), 2);
  EXPECT_EQ(ad_tangent(variant_fast_math[2].apply(x + 2)), 0);
  EXPECT_TRUE(std::isnan(ad_tangent(variant_fast_math[3].apply(x + 3))));
}

TEST(Parts, SecondResultsAreThoseOfC) {
  int exponent = 0, quotient = 0;
  ad_real whole, x = ad_dual(-12.5, 1);
  EXPECT_EQ(ad_tangent(ad_frexp(x, &exponent)), 0.0625);
  EXPECT_EQ(exponent, 4);
  EXPECT_EQ(ad_value(ad_modf(x, &whole)), -0.5);
  EXPECT_EQ(ad_value(whole), -12);
  EXPECT_EQ(ad_tangent(whole), 0);
  EXPECT_EQ(ad_tangent(ad_remquo(7, ad_dual(2, 1), &quotient)), -4);
  EXPECT_EQ(quotient, 4);
  EXPECT_EQ(ad_tangent(ad_scalbn(x, 3)), 8);
  EXPECT_EQ(ad_value(ad_scalbln(x, std::numeric_limits<long>::max())), -INFINITY);
  EXPECT_EQ(ad_tangent((ad_nextafter)(x, ad_dual(0, 5))), 1);
  for (ad_real failed : {ad_frexp(x, nullptr), ad_modf(x, nullptr), ad_remquo(x, 2, nullptr)})
    EXPECT_EQ(ad_real_status(failed), AD_ERROR_ARGUMENT);
}

// Puts `bad` in each place of each operation, among operands that are 0 or 5, and constant or not.
void ExpectErrorTravels(ad_tape *tape, ad_real bad, ad_status status, bool through_tests) {
  const ad_real others[] = {ad_constant(0), ad_constant(5), ad_input(tape, 0), ad_input(tape, 5)};
  for (const compiled *f = variant_o2; f->name; f++) {
    const ad_real duals[] = {ad_dual(1, 1), ad_dual(1, 1), ad_dual(1, 1)};
    if (!through_tests && f->apply(duals).id == 0) continue;
    for (int place = 0; place < f->operands; place++)
      for (ad_real other : others) {
        ad_real x[] = {other, other, other};
        x[place] = bad;
        const double numbers[] = {x[0].value, x[1].value, x[2].value}, value = f->plain(numbers);
        ad_real y = f->apply(x);
        EXPECT_TRUE(ad_value(y) == value || std::isnan(value)) << f->name;
        EXPECT_EQ(ad_backward(tape, y), status) << f->name << ", operand " << place;
        EXPECT_TRUE(std::isnan(ad_adjoint(tape, others[2])));
      }
  }
}

TEST(Errors, TravelThroughEveryOperation) {
  Tape tape, another;
  ad_real stale = ad_input(tape, 3);
  ad_tape_reset(tape);
  ExpectErrorTravels(tape, ad_input(nullptr, 3), AD_ERROR_ARGUMENT, true);
  ExpectErrorTravels(tape, stale, AD_ERROR_STALE, false);
  ExpectErrorTravels(tape, ad_input(another, 3), AD_ERROR_TAPE, false);
  ExpectErrorTravels(tape, ad_dual(3, 0), AD_ERROR_MODE, false);
}

TEST(Errors, HarmNoResultThatTheyDoNotReach) {
  Tape tape;
  ad_real x = ad_input(tape, 2), failed = (ad_add)(x, ad_dual(1, 1));
  EXPECT_TRUE(std::isnan(ad_tangent(failed)));
  EXPECT_EQ(ad_real_status((ad_select)(failed, x, x)), AD_ERROR_MODE);
  EXPECT_EQ(ad_real_status((ad_select)(ad_constant(0), x, failed)), AD_ERROR_MODE);
  ASSERT_EQ(ad_backward(tape, (ad_select)(ad_constant(1), (ad_square)(x), failed)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 4);
}

TEST(Errors, AValueThatRecordedNothingHasNoAdjointUntilWatched) {
  Tape tape;
  ad_real x = ad_input(tape, 2), twice = (ad_add)(x, x), watched = ad_watch(twice);
  ASSERT_EQ(ad_backward(tape, (ad_square)(watched)), AD_OK);
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, twice)));
  EXPECT_EQ(ad_adjoint(tape, watched), 8);
  EXPECT_EQ(ad_adjoint(tape, x), 16);
}

ad_real Peak(const ad_math &math, ad_real x, ad_real y) { return math.max(math.square(x), y); }

TEST(Table, ACopyTakesASmoothMaxAndNothingElseChanges) {
  ad_math smooth = *ad_math_standard();
  smooth.max = [](ad_real x, ad_real y) { return (ad_log)((ad_add)((ad_exp)(x), (ad_exp)(y))); };
  const double share = 1 / (1 + std::exp(-1.0));
  EXPECT_DOUBLE_EQ(ad_tangent(Peak(smooth, ad_dual(2, 1), ad_constant(3))), 4 * share);
  Tape tape;
  ad_real x = ad_input(tape, 2), y = ad_input(tape, 3);
  ASSERT_EQ(ad_backward(tape, Peak(smooth, x, y)), AD_OK);
  EXPECT_DOUBLE_EQ(ad_adjoint(tape, y), 1 - share);
  ASSERT_EQ(ad_backward(tape, Peak(*ad_math_standard(), x, y)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, y), 0);
}

// x0 x1 + sqrt(x2)
ad_primitive Blend() {
  ad_primitive blend = {sizeof blend, "blend", 3, nullptr, nullptr, nullptr, nullptr};
  blend.value = [](const double *x, void *) { return x[0] * x[1] + std::sqrt(x[2]); };
  blend.partials = [](const double *x, double, double *partials, void *) {
    partials[0] = x[1];
    partials[1] = x[0];
    partials[2] = 0.5 / std::sqrt(x[2]);
  };
  return blend;
}

TEST(Primitive, ServesEveryMode) {
  const ad_primitive blend = Blend();
  const ad_real plain[] = {ad_constant(2), ad_constant(3), ad_constant(16)};
  EXPECT_EQ(ad_value(ad_primitive_call(&blend, plain)), 10);
  const ad_real duals[] = {ad_dual(2, 1), ad_dual(3, 10), ad_dual(0, 0)};
  EXPECT_EQ(ad_tangent(ad_primitive_call(&blend, duals)), 23);
  Tape tape;
  ad_real x = ad_input(tape, 2), y = ad_input(tape, 16);
  const ad_real taped[] = {x, (ad_square)(x), y};
  ASSERT_EQ(ad_backward(tape, ad_primitive_call(&blend, taped)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 12);
  EXPECT_EQ(ad_adjoint(tape, y), 0.125);
  const ad_real mixed[] = {x, duals[0], y}, failed[] = {x, y, ad_input(nullptr, 4)};
  EXPECT_EQ(ad_real_status(ad_primitive_call(&blend, mixed)), AD_ERROR_MODE);
  EXPECT_EQ(ad_real_status(ad_primitive_call(&blend, failed)), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_value(ad_primitive_call(&blend, failed)), 34);
}

TEST(Primitive, ABadOneIsNamed) {
  std::vector<ad_primitive> bad(5, Blend());
  bad[0].size = 0;
  bad[1].operand_count = 0;
  bad[2].operand_count = AD_MAX_OPERANDS + 1;
  bad[3].value = nullptr;
  bad[4].partials = nullptr;
  const char *causes[] = {"sizeof", "bad argument", "blend has 9 operands", "blend needs both",
                          "blend needs both"};
  for (size_t k = 0; k < bad.size(); k++) {
    Tape tape;
    const ad_real x[] = {ad_input(tape, 1), ad_constant(1), ad_constant(1)};
    EXPECT_EQ(ad_backward(tape, ad_primitive_call(&bad[k], x)),
              k == 2 ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT);
    EXPECT_TRUE(tape.Says(causes[k])) << tape.Message();
  }
  const ad_primitive blend = Blend();
  const ad_real one = ad_constant(1);
  EXPECT_EQ(ad_real_status(ad_primitive_call(nullptr, &one)), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(ad_primitive_call(&blend, nullptr)), AD_ERROR_ARGUMENT);
}

using Limits = std::numeric_limits<double>;
static_assert(AD_EPSILON == Limits::epsilon() && AD_SMALLEST == Limits::min());
static_assert(AD_HIGHEST == Limits::max() && AD_LOWEST == Limits::lowest());
constexpr ad_real kMissing = AD_CONSTANT_INIT(AD_NAN);

TEST(Traits, InitialiseStaticData) {
  const double inf = Limits::infinity();
  EXPECT_TRUE(std::isnan(static_traits[0]) && std::isnan(ad_value(kMissing)));
  EXPECT_EQ(std::vector<double>(static_traits + 1, static_traits + 13),
            (std::vector<double>{inf, -inf, DBL_EPSILON, DBL_MAX, -DBL_MAX, DBL_MIN, 0, 1, -inf,
                                 inf, -inf, 0}));
  EXPECT_EQ(ad_value(static_peak), -inf);
  EXPECT_EQ(ad_tangent(static_peak), 0);
  const double *identity = static_traits + 7;
  for (const ad_reducer *reducer : {AD_SUM, AD_PROD, AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2})
    EXPECT_EQ(*reducer->identity, *identity++) << reducer->name;
}

}  // namespace
