// The cuda executor's kernels and limits.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "executors/gpu.hpp"
#include "trial.h"

namespace {

void ExpectRightWithTheSameBits(const char *size, int runs) {
  int ran = 0;
  for (const form *const *way = forms; *way; way++)
    for (const workload &job : workloads) {
      const form_entry *entry = form_find(*way, job.name);
      if (!entry || !(*way)->uses_executor) continue;
      SCOPED_TRACE(job.name);
      expected row = expected_read(BENCH_FOLDER "/expected.csv", job.name, size);
      problem p = job.create(row.n);
      trial t = trial_begin(entry, &p, "cuda", 1);
      double value = trial_evaluate(&t);
      EXPECT_LE(expected_error(row, value, t.gradient, p.inputs), TOLERANCE)
          << ad_tape_message(t.tape);
      std::vector<double> first(t.gradient, t.gradient + p.inputs);
      for (int run = 1; run < runs; run++) {
        trial_spoil(&t);
        EXPECT_EQ(trial_evaluate(&t), value);
        EXPECT_EQ(std::memcmp(t.gradient, first.data(), first.size() * sizeof(double)), 0);
      }
      trial_end(&t);
      problem_destroy(&p);
      ran++;
    }
  EXPECT_GE(ran, 9);
}

TEST_F(Gpu, TheSmallWorkloadsAreRightWithTheSameBitsInEveryRun) {
  ExpectRightWithTheSameBits("small", 2);
}

// These need a real GPU with 40 GB, and so run only when asked for.
class HugeGpu : public Gpu {
  void SetUp() override {
    if (!std::getenv("ADFOLD_TEST_HUGE")) GTEST_SKIP() << "scripts/gpu runs it";
    Gpu::SetUp();
  }
};

TEST_F(HugeGpu, TheWorkloadsAreRightWithTheSameBitsInTenRuns) {
  ExpectRightWithTheSameBits("gpu", 10);
}

TEST_F(HugeGpu, AnArrayOfMoreThanTwoToThe32ElementsHasItsWinnerNearTheEnd) {
  const int64_t count = (INT64_C(1) << 32) + 1001, winner = count - 7;
  ad_index i = ad_range(tape, 0, count);
  ad_array x = ad_map(ad_select(ad_equal(ad_index_value(i), static_cast<double>(winner)), 5, 1), i);
  ad_real scale = ad_input(tape, 2), term = ad_mul(scale, ad_at(x, i)), top;
  int64_t where = 0;
  ASSERT_EQ(ad_fold_loc(AD_MAX, 1, &term, &top, &where, i), AD_OK) << tape.Message();
  EXPECT_EQ(where, winner);
  ad_real total = ad_add(top, ad_fold(AD_SUM, term, i));
  ASSERT_EQ(ad_backward(tape, total), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(total), 2 * (count + 9));
  EXPECT_EQ(ad_adjoint(tape, scale), count + 9);
}

// Every operation of the table, and the two that only functions outside it lead to.
std::vector<ad_real> Everything(ad_real x, ad_real y, ad_real w) {
  const ad_math &m = *ad_math_standard();
  std::vector<ad_real> results;
#define OPERANDS_1 x
#define OPERANDS_2 x, y
#define OPERANDS_3 x, y, w
#define AD_DETAIL_VISIT(name, operands) results.push_back(m.name(OPERANDS_##operands));
  AD_DETAIL_PUBLIC_OPERATIONS
#undef AD_DETAIL_VISIT
  ad_real whole;
  results.push_back(ad_modf(x, &whole));
  results.push_back(ad_ldexp(x, 3));
  return results;
}

bool Close(double actual, double expected) {
  return actual == expected || (std::isnan(actual) && std::isnan(expected)) ||
         (std::isfinite(expected) && std::fabs(actual - expected) <= 1e-12 * std::fabs(expected));
}

// Each operation has a row of the operands to itself, so that one kernel holds them all.
TEST_F(Gpu, EveryIntrinsicAndItsPartialsAgreeWithTheScalars) {
  const double points[][3] = {{0.3, 0.7, 1.9},  {2.6, -1.1, 0.4},    {-0.8, 3, 5},     {0, 0, 0},
                              {1, 1, 2},        {20, 0.5, 1},        {-7.3, 2, -1},    {NAN, 1, 2},
                              {INFINITY, 2, 1}, {1e-200, 3e-200, 1}, {3e200, 4e200, 1}};
  const int64_t count = std::size(points);
  const ad_real one = ad_constant(1);
  const auto operations = static_cast<int64_t>(Everything(one, one, one).size());
  std::vector<double> operands, gradient(operations * count * 3), values(operations * count);
  for (int64_t k = 0; k < operations; k++)
    for (const auto &point : points) operands.insert(operands.end(), point, point + 3);

  ad_array in =
      ad_array_input(tape, ad_shape(operations, count, 3), operands.data(), gradient.data());
  ad_index i = ad_range(tape, 0, count), row = ad_range(tape, 0, operations);
  std::vector<ad_real> all =
      Everything(ad_at(in, row, i, 0), ad_at(in, row, i, 1), ad_at(in, row, i, 2));
  ad_real chosen = ad_constant(0);
  for (int64_t k = 0; k < operations; k++)
    chosen = ad_select(ad_equal(ad_index_value(row), static_cast<double>(k)), all[k], chosen);
  ad_array out = ad_map(chosen, row, i);
  ASSERT_EQ(ad_array_values(out, values.data()), AD_OK) << tape.Message();
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(out, row, i), row, i)), AD_OK)
      << tape.Message();

  Tape scalars;
  for (int64_t point = 0; point < count; point++) {
    ad_real x[3];
    ad_inputs(scalars, 3, points[point], x);
    std::vector<ad_real> expected = Everything(x[0], x[1], x[2]);
    for (int64_t k = 0; k < operations; k++) {
      SCOPED_TRACE(testing::Message() << "operation " << k << " at point " << point);
      EXPECT_PRED2(Close, values[k * count + point], ad_value(expected[k]));
      ad_backward(scalars, expected[k]);
      for (int n = 0; n < 3; n++)
        EXPECT_PRED2(Close, gradient[(k * count + point) * 3 + n], ad_adjoint(scalars, x[n]));
    }
  }
}

// More points than a launch has threads, so that each takes several and the joins have levels.
TEST_F(Gpu, LongFoldsJoinEveryPoint) {
  const int64_t count = 600001;
  std::vector<double> values(count, 1), gradient(count);
  values[17] = values[count - 1] = 3;
  ad_real scale = ad_input(tape, 2);
  ad_array x = ad_array_borrow(tape, ad_shape(count), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, count);
  ad_real sum = ad_fold(AD_SUM, ad_mul(scale, ad_mul(ad_at(x, i), ad_at(x, 0))), i);
  ad_real total = ad_add(sum, ad_fold(AD_MAX, ad_at(x, i), i));
  ASSERT_EQ(ad_backward(tape, total), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(total), 2 * (count + 4) + 3);
  EXPECT_EQ(ad_adjoint(tape, scale), count + 4);
  std::vector<double> expected(count, 2);
  expected[0] += 2 * (count + 4);
  expected[17] = expected[count - 1] = 2.5;
  EXPECT_TRUE(gradient == expected);
}

TEST_F(Gpu, ABroadcastsAdjointIsJoinedInParts) {
  const int64_t rows = 40000;
  const double values[] = {1, 2, 3};
  std::vector<double> gradient(3);
  ad_array x = ad_array_input(tape, ad_shape(3), values, gradient.data());
  ad_index i = ad_range(tape, 1, rows + 1), j = ad_range(tape, 1, 3);
  ad_real total = ad_fold(AD_SUM, ad_mul(ad_square(ad_at(x, j)), ad_index_value(i)), i, j);
  ASSERT_EQ(ad_backward(tape, total), AD_OK) << tape.Message();
  const double sum = 0.5 * rows * (rows + 1);
  EXPECT_EQ(gradient, (std::vector<double>{0, 4 * sum, 6 * sum}));
}

TEST_F(Gpu, RowsTooLongForOneThreadAreAddedInFixedPoint) {
  const int64_t rounds = 10001;
  std::vector<double> values(7, 1), gradient(7);
  ad_array x = ad_array_input(tape, ad_shape(7), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, 7 * rounds);
  ad_real term = ad_mul(ad_at(x, ad_index_div(i, rounds)), ad_index_value(i));
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, term, i)), AD_OK) << tape.Message();
  for (int k = 0; k < 7; k++) EXPECT_EQ(gradient[k], rounds * (k * rounds + (rounds - 1) / 2));
}

TEST_F(Gpu, APrimitiveIsRefusedByNameAndTheTapeGoesOn) {
  ad_primitive primitive = {};
  primitive.size = sizeof primitive;
  primitive.name = "my %s function";
  primitive.operand_count = 1;
  primitive.value = [](const double *x, void *) { return x[0]; };
  primitive.partials = [](const double *, double, double *partials, void *) { partials[0] = 1; };
  ad_index i = ad_range(tape, 0, 5);
  ad_real operand = ad_index_value(i);
  EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, ad_primitive_call(&primitive, &operand), i)),
            AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(tape.Says("the primitive my %s function")) << tape.Message();
  ExpectToWork(tape);
}

TEST_F(Gpu, AnArrayThatDoesNotFitIsRefusedAndTheTapeGoesOn) {
  EXPECT_EQ(ad_array_status(ad_array_filled(tape, ad_shape(INT64_C(1) << 39), 0)), AD_ERROR_MEMORY);
  EXPECT_TRUE(tape.Says("the GPU's memory ran out at a buffer of 4398046511104")) << tape.Message();
  ExpectToWork(tape);
}

// The sum over i in [0, 4) of a chain of additions onto i, each of a new number.
ad_real Chain(const Tape &tape, int length) {
  ad_index i = ad_range(tape, 0, 4);
  ad_real term = ad_index_value(i);
  for (int k = 0; k < length; k++) term = ad_add(term, k + 0.25);
  return ad_fold(AD_SUM, term, i);
}

// That is more than the 4 KiB that the parameters of a kernel hold on older GPUs.
TEST_F(Gpu, AKernelTakesAThousandNumbers) {
  EXPECT_EQ(ad_value(Chain(tape, 1000)), 6 + 4 * (499500 + 250)) << tape.Message();
}

TEST_F(Gpu, AKernelTakesMoreNumbersThanItsParametersHoldLarge) {
  EXPECT_EQ(ad_value(Chain(tape, 4200)), 6 + 4 * (2100 * 4199 + 1050)) << tape.Message();
}

// Its integers, its sines and cosines, and the values that the adjoint needs all cross the parts.
TEST_F(Gpu, ALongKernelIsCompiledInPartsLarge) {
  const int32_t places[] = {2, 0, 2, 1, 3};
  const double values[] = {0.3, -0.7, 1.1, 0.5};
  auto gradient_on = [&](const Tape &on) {
    std::vector<double> gradient(4);
    ad_array x = ad_array_input(on, ad_shape(4), values, gradient.data());
    ad_index i = ad_range(on, 0, 5), place = ad_lookup(ad_array_int32(on, ad_shape(5), places), i);
    ad_real first = ad_at(x, place), term = ad_sin(first);
    for (int k = 0; k < 1100; k++)
      term = ad_add(ad_mul(term, first), ad_mul(first, 0.001 * k + 0.01));
    term = ad_mul(ad_mul(term, ad_cos(first)), ad_at(x, ad_index_sub(3, place)));
    EXPECT_EQ(ad_backward(on, ad_fold(AD_SUM, term, i)), AD_OK) << on.Message();
    return gradient;
  };
  const std::vector<double> got = gradient_on(tape), wanted = gradient_on(Tape(1, "reference"));
  for (size_t k = 0; k < 4; k++) EXPECT_NEAR(got[k], wanted[k], 1e-10 * std::fabs(wanted[k]));
}

TEST_F(Gpu, AKernelPastALimitIsRefusedAndTheTapeGoesOn) {
  EXPECT_EQ(ad_real_status(Chain(tape, 250001)), AD_ERROR_LIMIT);
  EXPECT_TRUE(tape.Says("takes 250000")) << tape.Message();
  ExpectToWork(tape);
}

TEST_F(Gpu, TapesRunAtOnceOnThreadsOfTheirOwn) {
  std::vector<std::thread> threads(4);
  for (std::thread &thread : threads)
    thread = std::thread([] {
      Tape own(1, "cuda");
      for (int round = 0; round < 20; round++) ExpectToWork(own);
    });
  for (std::thread &thread : threads) thread.join();
}

}  // namespace
