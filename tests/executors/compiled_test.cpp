// What compiled code must have in common with the interpreter.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "kernel/executors.hpp"

namespace {

using Numbers = std::vector<double>;

TEST(Compiled, LogGammaLeavesSigngamAlone) {
  UseTheBuildsCache();
  Tape tape(1, "jit");
  const Numbers values(4, -0.5);
  ad_index i = ad_range(tape, 0, 4);
  ad_real x = ad_at(ad_array_constant(tape, ad_shape(4), values.data()), i);
  signgam = 7;
  EXPECT_NEAR(ad_value(ad_fold(AD_SUM, ad_lgamma(x), i)), 4 * std::log(2 * std::sqrt(M_PI)), 1e-14);
  EXPECT_EQ(signgam, 7);
}

// Numbers of many sizes, so that any other order of addition rounds differently.
Numbers Uneven(int64_t count, unsigned seed) {
  std::mt19937 bits(seed);
  Numbers numbers(static_cast<size_t>(count));
  for (double &x : numbers)
    x = std::ldexp(static_cast<double>(bits()) / 0x1p32 - 0.4, static_cast<int>(bits() % 8));
  return numbers;
}

using Model = std::function<ad_real(ad_tape *tape, ad_array x)>;

// The gradient, and then the value.
Numbers Evaluate(const char *executor, const Model &model, const Numbers &values,
                 std::string *explanation = nullptr) {
  UseTheBuildsCache();
  Tape tape(2, executor);
  Numbers results(values.size());
  const auto count = static_cast<int64_t>(values.size());
  ad_tape_explain(tape, explanation != nullptr);
  ad_real y = model(tape, ad_array_input(tape, ad_shape(count), values.data(), results.data()));
  EXPECT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  if (explanation) *explanation = ad_tape_explanation(tape);
  results.push_back(ad_value(y));
  return results;
}

void ExpectSameBits(const Model &model, const Numbers &values, std::string *explanation = nullptr) {
  const Numbers compiled = Evaluate("jit", model, values, explanation);
  const Numbers interpreted = Evaluate("simd", model, values);
  const Numbers reference = Evaluate("reference", model, values);
  for (size_t k = 0; k < compiled.size(); k++) {
    ASSERT_EQ(compiled[k], interpreted[k]) << k;
    ASSERT_EQ(std::signbit(compiled[k]), std::signbit(interpreted[k])) << k;
    ASSERT_NEAR(compiled[k], reference[k], 1e-9 * (1 + std::fabs(reference[k]))) << k;
  }
}

// Compiled code has its own forms of the intrinsics that select, and of the guarded products. The
// pairs fill whole vectors and a partial one.
TEST(Compiled, SelectionsAndTheirPartialsKeepTheirRulesAtEveryPairOfEdges) {
  UseTheBuildsCache();
  const Numbers edges = {0.0, -0.0, 1, -1, 0x1p-1070, HUGE_VAL, -HUGE_VAL, NAN, 3};
  constexpr int64_t pairs = 81, rows = 6;
  Numbers operands[2];
  for (int64_t k = 0; k < rows * pairs; k++)
    operands[0].push_back(edges[k % pairs / 9]), operands[1].push_back(edges[k % 9]);
  auto evaluate = [&](const char *executor) {
    Tape tape(1, executor);
    Numbers results(3 * rows * pairs);
    ad_array x = ad_array_input(tape, ad_shape(rows, pairs), operands[0].data(), results.data());
    ad_array y =
        ad_array_input(tape, ad_shape(rows, pairs), operands[1].data(), &results[rows * pairs]);
    ad_array z = ad_array_filled(tape, ad_shape(rows, pairs), 0);
    ad_index i = ad_range(tape, 0, pairs);
    auto a = [&](int row) { return ad_at(x, row, i); };
    auto b = [&](int row) { return ad_at(y, row, i); };
    const ad_real values[rows] = {
        ad_max(a(0), b(0)),
        ad_min(a(1), b(1)),
        ad_mul(ad_abs(a(2)), b(2)),
        ad_mul(ad_sqrt(a(3)), b(3)),
        ad_select(ad_less_equal(a(4), b(4)), a(4), ad_select(ad_not_equal(a(4), 1), b(4), 2)),
        ad_select(ad_logical_not(ad_greater(a(5), b(5))), b(5), ad_greater_equal(b(5), 0))};
    ad_kernel kernel = ad_kernel_begin(tape);
    for (int row = 0; row < rows; row++) ad_store(kernel, values[row], z, row, i);
    ad_kernel_run(kernel);
    ad_array_values(z, &results[2 * rows * pairs]);
    ad_index row = ad_range(tape, 0, rows);
    EXPECT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(z, row, i), row, i)), AD_OK);
    return results;
  };
  const Numbers compiled = evaluate("jit"), interpreted = evaluate("simd");
  const Numbers reference = evaluate("reference");
  for (size_t k = 0; k < compiled.size(); k++) {
    ASSERT_EQ(std::isnan(compiled[k]), std::isnan(reference[k])) << k;
    if (std::isnan(reference[k])) continue;
    ASSERT_EQ(compiled[k], reference[k]) << k;
    ASSERT_EQ(compiled[k], interpreted[k]) << k;
    ASSERT_EQ(std::signbit(compiled[k]), std::signbit(interpreted[k])) << k;
  }
}

// Each pair has a run of its own, and a long one, so that the others' NaNs never make it guarded.
void ExpectSpeculatedShares(const Numbers &edges) {
  UseTheBuildsCache();
  auto evaluate = [](const char *executor, double a, double b) {
    constexpr int64_t n = 16;
    const Numbers left(n, a), right(n, b);
    Numbers results(2 * n + 1);
    Tape tape(1, executor);
    ad_index i = ad_range(tape, 0, n);
    ad_real x = ad_at(ad_array_input(tape, ad_shape(n), left.data(), results.data()), i);
    ad_real y = ad_at(ad_array_input(tape, ad_shape(n), right.data(), &results[n]), i);
    ad_real picks = ad_add(ad_max(x, y), ad_mul(4, ad_min(x, y)));
    ad_real bounds = ad_add(ad_mul(16, ad_max(x, b)), ad_mul(64, ad_min(y, a)));
    ad_real sum = ad_fold(AD_SUM, ad_at(ad_map(ad_add(picks, bounds), i), i), i);
    EXPECT_EQ(ad_backward(tape, sum), AD_OK);
    results.back() = std::isnan(ad_value(sum)) ? 99 : ad_value(sum);
    return results;
  };
  for (double a : edges)
    for (double b : edges)
      ASSERT_EQ(evaluate("jit", a, b), evaluate("simd", a, b)) << a << ' ' << b;
}

TEST(Compiled, SpeculatedSharesAndBoundsKeepTheirRules) {
  ExpectSpeculatedShares({0.0, -0.0, 1, -1, 2, 0x1p1023, -0x1p1023, HUGE_VAL, -HUGE_VAL, NAN});
}

#ifdef __SSE2__
TEST(Compiled, NumbersWhoseDifferenceIsFlushedToZeroDoNotTie) {
  const unsigned before = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(before | 0x8000);
  ExpectSpeculatedShares({0x1p-1022, 0x1.8p-1022});
  __builtin_ia32_ldmxcsr(before);
}
#endif

TEST(Compiled, DividingByAnArgumentIsExactOnCpuAndGpu) {
  UseTheBuildsCache();
  Numbers values = Uneven(21, 4), quotients(21);
  values[0] = 0x1p-1060, values[1] = 0x1.8p1023;
  for (const char *executor : {"simd", "jit", "cuda"}) {
    Tape tape(1, executor);
    if (!ad_tape_executor(tape)) continue;
    for (double divisor :
         {3.0, 1.0, -4.0, 0x1p-1022, 0x1p-1023, 0x1p1022, 0x1p1023, 0.0, HUGE_VAL}) {
      ad_index i = ad_range(tape, 0, 21);
      ad_real x = ad_at(ad_array_constant(tape, ad_shape(21), values.data()), i);
      ASSERT_EQ(ad_array_values(ad_map(ad_div(x, divisor), i), quotients.data()), AD_OK);
      for (size_t k = 0; k < 21; k++) ASSERT_EQ(quotients[k], values[k] / divisor) << executor;
    }
  }
}

// A product whose slope is zero times infinity wherever the element is 0, so speculation fails.
ad_real Kinked(ad_real element, ad_real other) {
  return ad_mul(ad_mul(element, other), ad_sqrt(ad_abs(element)));
}

Numbers WithZeros(Numbers values) {
  for (size_t k = 5; k < values.size(); k += 301) values[k] = 0;
  return values;
}

TEST(Compiled, AWideStencilOnARingHasTheInterpretersBitsLarge) {
  for (int64_t n : {7, 100, 20003})
    ExpectSameBits(
        [n](ad_tape *tape, ad_array x) {
          ad_index i = ad_range(tape, 0, n);
          ad_real term = ad_at(x, i);
          for (int shift : {1, -3, 3, -1, 6})
            term = ad_add(term, Kinked(ad_at(x, ad_wrap(ad_index_add(i, shift), n)), ad_at(x, i)));
          return ad_fold(AD_SUM, term, i);
        },
        WithZeros(Uneven(n, 1)));
}

// The gradient of a narrow stencil gets no zeros beforehand. Its rows leave gaps, and so do its
// ends. The largest size is written past the cache.
TEST(Compiled, ANarrowStencilSetsEveryElementOfItsGradientLarge) {
  UseTheBuildsCache();
  for (const auto &[rows, columns] :
       {std::pair<int64_t, int64_t>{1, 70001}, {900, 77}, {3, 700002}})
    for (int64_t reach : {0, 2}) {
      const Numbers values = WithZeros(Uneven(rows * columns, 3));
      auto evaluate = [&, rows = rows, columns = columns](const char *executor) {
        Tape tape(2, executor);
        Numbers gradient(values.size(), NAN);
        ad_array x = ad_array_input(tape, ad_shape(rows, columns), values.data(), gradient.data());
        ad_index i = ad_range(tape, 0, rows), j = ad_range(tape, 2, columns - 5);
        ad_real here = ad_at(x, i, j), other = reach ? ad_at(x, i, ad_shift(j, reach)) : here;
        EXPECT_EQ(ad_backward(tape, ad_fold(AD_SUM, Kinked(here, other), i, j)), AD_OK);
        return gradient;
      };
      EXPECT_TRUE(evaluate("jit") == evaluate("simd")) << columns << ", " << reach;
    }
}

// The records of two points are apart, the same or overlapping, as the stride has it.
TEST(Compiled, RecordsHaveTheInterpretersBitsLarge) {
  constexpr int64_t n = 203;
  std::vector<int32_t> places(n);
  for (size_t k = 0; k < places.size(); k++) places[k] = static_cast<int32_t>(k * k % 13);
  for (bool gathers : {false, true})
    for (int64_t stride : {7, 3})
      ExpectSameBits(
          [&](ad_tape *tape, ad_array x) {
            ad_index i = ad_range(tape, 0, n);
            ad_array map = ad_array_int32(tape, ad_shape(n), places.data());
            ad_index first = ad_index_mul(gathers ? ad_lookup(map, i) : i, stride);
            ad_array y = ad_array_filled(tape, ad_shape(n, 7), 1);
            ad_kernel kernel = ad_kernel_begin(tape);
            ad_real value = ad_at(x, ad_shift(first, 6));
            for (int field = 0; field < 6; field++) {
              value = ad_mul(ad_sub(value, field), ad_at(x, ad_shift(first, field * 5 % 6)));
              ad_store(kernel, value, y, i, field);
            }
            ad_kernel_run(kernel);
            ad_index k = ad_range(tape, 0, 7 * n), row = ad_index_div(k, 7);
            return ad_fold(AD_SUM, ad_mul(ad_at(y, row, ad_wrap(k, 7)), ad_index_value(k)), k);
          },
          Uneven(7 * n, 5));
}

// Both ends of each edge add to each of three arrays, and edges share their nodes.
TEST(Compiled, ScattersThroughOneIndexHaveTheInterpretersBits) {
  constexpr int64_t edges = 53, nodes = 7;
  std::vector<int32_t> ends(2 * edges);
  for (size_t k = 0; k < ends.size(); k++) ends[k] = static_cast<int32_t>(k * k / 3 % nodes);
  ExpectSameBits(
      [&](ad_tape *tape, ad_array x) {
        ad_array map = ad_array_int32(tape, ad_shape(2, edges), ends.data());
        ad_index node = ad_range(tape, 0, nodes), e = ad_range(tape, 0, edges);
        ad_index a = ad_lookup(map, 0, e), b = ad_index_sub(nodes - 1, ad_lookup(map, 1, e));
        ad_real term = ad_index_value(e);
        for (int64_t k = 0; k < 3; k++) {
          ad_array part = ad_map(ad_at(x, ad_shift(node, k * nodes)), node);
          term = ad_mul(ad_add(term, 1), ad_sub(ad_at(part, a), ad_at(part, b)));
        }
        return ad_fold(AD_SUM, term, e);
      },
      Uneven(3 * nodes, 6));
}

// Rows, columns, a stencil and a scatter all add to one gradient.
TEST(Compiled, StoresThatMeetInOneArrayHaveTheInterpretersBitsLarge) {
  for (int64_t columns : {5, 37, 700}) {
    const int64_t rows = 60;
    std::vector<int32_t> places(static_cast<size_t>(columns));
    for (size_t k = 0; k < places.size(); k++) places[k] = static_cast<int32_t>(k * k % 11);
    for (bool scatters : {false, true})
      ExpectSameBits(
          [&](ad_tape *tape, ad_array x) {
            ad_index i = ad_range(tape, 0, rows), j = ad_range(tape, 0, columns);
            ad_index both = ad_index_add(i, j);
            ad_real term = ad_mul(Kinked(ad_at(x, i), ad_at(x, j)),
                                  ad_sub(ad_at(x, both), ad_at(x, ad_index_add(both, 2))));
            ad_array map = ad_array_int32(tape, ad_shape(columns), places.data());
            if (scatters) term = ad_mul(term, ad_at(x, ad_lookup(map, j)));
            return ad_fold(AD_SUM, term, i, j);
          },
          WithZeros(Uneven(rows + columns + 2, 2)));
  }
}

TEST(Compiled, APlanOfThousandsOfInstructionsIsCompiledInPartsLarge) {
  const int64_t n = 700;
  std::string explanation;
  ExpectSameBits(
      [](ad_tape *tape, ad_array x) {
        ad_index i = ad_range(tape, 0, n - 1);
        ad_real a = ad_at(x, i), b = ad_at(x, ad_index_add(i, 1)), term = Kinked(a, b);
        for (int k = 0; k < 260; k++)
          term = ad_div(ad_add(ad_mul(term, a), b), ad_add(ad_square(a), 1.5));
        return ad_fold(AD_SUM, term, i);
      },
      WithZeros(Uneven(n, 3)), &explanation);
  EXPECT_NE(explanation.find("compiled, in parts"), std::string::npos) << explanation;
}

}  // namespace
