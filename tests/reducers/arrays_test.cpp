// What is particular to one function: locations, the checker, integer sums, costs and bad input.
#include <gtest/gtest.h>

#include <numeric>

#include "support/reducer_cases.hpp"
#include "support/tape.hpp"

namespace {

using Numbers = std::vector<double>;
using Reals = std::vector<ad_real>;
using Integers = std::vector<int64_t>;

Reals Inputs(ad_tape *tape, const Numbers &numbers) {
  Reals x(numbers.size());
  ad_inputs(tape, static_cast<int64_t>(x.size()), numbers.data(), x.data());
  return x;
}

Numbers Gradient(ad_tape *tape, ad_real output, const Reals &x) {
  Numbers gradient(x.size());
  EXPECT_EQ(ad_backward(tape, output), AD_OK);
  ad_adjoints(tape, static_cast<int64_t>(x.size()), x.data(), gradient.data());
  return gradient;
}

TEST(Reduce, ScansMatchTheirWorkedCases) {
  Tape tape;
  Reals x = Inputs(tape, {2, 3, 0}), y(4);
  ad_scan_inclusive(AD_PROD, 3, x.data(), y.data());
  EXPECT_EQ(Gradient(tape, ad_reduce(AD_SUM, 3, y.data()), x), (Numbers{4, 2, 6}));
  x = Inputs(tape, {1, 3, 3, 2});
  ad_scan_inclusive(AD_MAX, 4, x.data(), y.data());
  EXPECT_EQ(Gradient(tape, ad_reduce(AD_SUM, 4, y.data()), x), (Numbers{1, 2, 1, 0}));
  x = Inputs(tape, {-HUGE_VAL, -HUGE_VAL});
  EXPECT_EQ(Gradient(tape, ad_reduce(AD_MAX, 2, x.data()), x), (Numbers{0.5, 0.5}));
}

TEST(Reduce, EveryUseAddsAndTheArrayMayBeOverwritten) {
  Tape tape(2);
  Reals x = Inputs(tape, {1, 5}), uses(40000, x[0]);
  uses[17] = (ad_mul)(x[1], ad_constant(3.0));
  ad_real total = ad_reduce(AD_SUM, 40000, uses.data());
  uses.assign(uses.size(), ad_constant(0.0));
  EXPECT_EQ(Gradient(tape, total, x), (Numbers{39999, 3}));
}

TEST(Reduce, AMaxKeepsOnlyItsWinners) {
  Tape tape;
  Numbers numbers(100000);
  numbers[5] = numbers[50000] = numbers[99999] = 1;
  Reals x = Inputs(tape, numbers);
  size_t before = ad_tape_bytes(tape);
  ad_real top = ad_reduce(AD_MAX, 100000, x.data());
  EXPECT_LT(ad_tape_bytes(tape) - before, 50000U);
  EXPECT_EQ(Gradient(tape, top, x)[50000], 1.0 / 3);
}

TEST(Reduce, AForeignLoserIsAnError) {
  for (int64_t count : {3, 100, 5000}) {
    Tape tape, other;
    Reals x = Inputs(tape, Numbers(count, 2));
    x[count - 1] = ad_input(other, 1);
    for (ad_real top : {ad_reduce(AD_MAX, count, x.data()), ad_maxloc(count, x.data()).value}) {
      EXPECT_EQ(ad_value(top), 2);
      EXPECT_EQ(ad_backward(tape, top), AD_ERROR_TAPE);
    }
    x[count - 1] = ad_dual(1, 1);
    EXPECT_EQ(ad_real_status(ad_reduce(AD_MAX, count, x.data())), AD_ERROR_MODE);
  }
}

TEST(Reduce, KeepsItsValueWhenMemoryRunsOut) {
  Tape tape(1, nullptr, 200000);
  Reals x = Inputs(tape, Numbers(40000, 0.5));
  ad_real norm = ad_reduce(AD_NORM2, 40000, x.data());
  EXPECT_EQ(ad_value(norm), 100);
  EXPECT_EQ(ad_real_status(norm), AD_ERROR_MEMORY);
}

ad_real RowNorm(const ad_point *point, void *data) {
  const ad_real *row = static_cast<const ad_real *>(data) + 25 * point->index[0];
  ad_real locals[25];
  for (int k = 0; k < 25; k++) locals[k] = (ad_add)(row[k], row[(k + 1) % 25]);
  ad_real sum = (ad_add)(ad_reduce(AD_NORM2, 25, locals), ad_reduce(AD_SUM, 25, row));
  return (ad_add)(sum, ad_reduce(AD_MAX, 25, locals));
}

TEST(Reduce, WorksOnRowsInUsersAndTheLibrarysLoops) {
  Tape tape(3);
  Reals x = Inputs(tape, Numbers(25 * 400, 1)), rows(400);
#pragma omp parallel for num_threads(3)
  for (int64_t row = 0; row < 400; row++) {
    ad_point point = {{row}, nullptr};
    rows[row] = RowNorm(&point, x.data());
  }
  for (ad_real total : {ad_reduce(AD_SUM, 400, rows.data()),
                        ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, 400), RowNorm, x.data())}) {
    EXPECT_EQ(ad_value(total), 400 * (10 + 25 + 2));
    for (double partial : Gradient(tape, total, x)) ASSERT_NEAR(partial, 0.4 + 1 + 0.08, 1e-14);
  }
}

TEST(Location, PicksTheFirstNanOrElseTheFirstTie) {
  for (int threads : {1, 2, 7})
    for (int64_t gap : {1, 30000}) {
      Tape tape(threads);
      Numbers numbers(4 * gap, 1);
      numbers[gap] = numbers[3 * gap] = 3;
      Reals x = Inputs(tape, numbers);
      ad_loc top = ad_maxloc(4 * gap, x.data());
      EXPECT_EQ(top.index, gap);
      Numbers gradient = Gradient(tape, top.value, x);
      EXPECT_EQ(gradient[gap], 1);
      EXPECT_EQ(std::accumulate(gradient.begin(), gradient.end(), 0.0), 1);
      EXPECT_EQ(ad_minloc(4 * gap, x.data()).index, 0);
      x[2 * gap] = x[3 * gap] = ad_input(tape, NAN);
      EXPECT_EQ(ad_maxloc(4 * gap, x.data()).index, 2 * gap);
      EXPECT_EQ(ad_minloc(4 * gap, x.data()).index, 2 * gap);
    }
  Reals lowest = {ad_dual(-HUGE_VAL, 2), ad_dual(-HUGE_VAL, 3)};
  EXPECT_EQ(ad_tangent(ad_maxloc(2, lowest.data()).value), 2);
  EXPECT_EQ(ad_maxloc(0, nullptr).index, -1);
  EXPECT_EQ(ad_value(ad_minloc(0, nullptr).value), HUGE_VAL);
}

TEST(Location, BringsThePayloadAndEveryIndex) {
  Tape tape;
  Reals a = Inputs(tape, {1, 2, 3, 4, 5, 6}), b = Inputs(tape, {2, 2, 1, 4, 9, 2}), rows, winner(3);
  for (int k = 0; k < 6; k++) rows.insert(rows.end(), {(ad_abs)((ad_sub)(a[k], b[k])), a[k], b[k]});
  Integers extents = {3, 2}, index(2);
  ASSERT_EQ(
      ad_reduce_loc(AD_MAX, 3, 6, rows.data(), 2, extents.data(), winner.data(), index.data()),
      AD_OK);
  EXPECT_EQ(index, (Integers{2, 0}));
  EXPECT_EQ(ad_value(winner[2]), 9);
  EXPECT_EQ(Gradient(tape, winner[0], a), (Numbers{0, 0, 0, 0, -1, 0}));
  EXPECT_EQ(Gradient(tape, winner[2], b), (Numbers{0, 0, 0, 0, 1, 0}));
  ASSERT_EQ(
      ad_reduce_loc(AD_MIN, 3, 6, rows.data(), 2, extents.data(), winner.data(), index.data()),
      AD_OK);
  EXPECT_EQ(index, (Integers{0, 1}));
  for (const ad_reducer *bad : {AD_SUM, static_cast<const ad_reducer *>(nullptr)})
    EXPECT_EQ(ad_reduce_loc(bad, 3, 6, rows.data(), 2, extents.data(), winner.data(), nullptr),
              AD_ERROR_ARGUMENT);
  EXPECT_TRUE(tape.Says("AD_MAX or AD_MIN"));
}

TEST(UsersReducer, SumsTenComplexNumbers) {
  Reals x;
  for (int k = 0; k < 10; k++) x.insert(x.end(), {ad_constant(0.5 * k), ad_constant(-0.5 * k)});
  ASSERT_EQ(ad_reduce_wide(&reducer_cases::kComplexSum, 10, x.data(), x.data()), AD_OK);
  EXPECT_EQ(ad_value(x[0]), 22.5);
  EXPECT_EQ(ad_value(x[1]), -22.5);
}

TEST(UsersReducer, MayTakeAnInputFromItsData) {
  Tape tape(2);
  Reals toll = Inputs(tape, {0.5}), x(3000, ad_constant(1.0));
  ad_reducer reducer = *AD_SUM;
  reducer.data = toll.data();
  reducer.join = [](const ad_real *a, const ad_real *b, ad_real *z, void *data) {
    *z = (ad_add)((ad_add)(*a, *b), *static_cast<ad_real *>(data));
  };
  EXPECT_EQ(Gradient(tape, ad_reduce(&reducer, 3000, x.data()), toll), Numbers{2999});
}

TEST(Checker, PassesSoundReducersAndNamesTheSamplesThatBreakALaw) {
  ad_reducer_report report;
  for (const ad_reducer *reducer : reducer_cases::All())
    EXPECT_EQ(ad_check_reducer(reducer, 6, reducer_cases::Samples(reducer, 6).data(), 0, &report),
              AD_OK)
        << report.message;
  Numbers samples(40, 1);
  samples[2] = -1;
  ad_reducer wrong = *AD_MAX;
  wrong.identity = reducer_cases::kZeros;
  EXPECT_EQ(ad_check_reducer(&wrong, 3, samples.data(), 0, &report), AD_ERROR_CHECK);
  EXPECT_EQ(report.law, AD_LAW_LEFT_IDENTITY);
  EXPECT_EQ(report.samples[0], 2);
  wrong.join = [](const ad_real *a, const ad_real *b, ad_real *z, void *) {
    *z = (ad_abs)((ad_sub)(*a, *b));
  };
  samples[2] = 3;
  for (int64_t count : {3, 40}) {
    EXPECT_EQ(ad_check_reducer(&wrong, count, samples.data(), 0, &report), AD_ERROR_CHECK);
    EXPECT_EQ(report.law, AD_LAW_ASSOCIATIVITY);
    EXPECT_EQ(report.samples[2], 2) << report.message;
  }
  EXPECT_EQ(ad_check_reducer(AD_SUM, 0, samples.data(), 0, nullptr), AD_ERROR_ARGUMENT);
}

TEST(PrefixSums, AreExactInPlaceAndWriteNothingOnOverflow) {
  Integers sums(70001, (INT64_C(1) << 40) + 1);
  ASSERT_EQ(ad_prefix_sums_int64(70000, sums.data(), sums.data()), AD_OK);
  for (int64_t k = 0; k <= 70000; k++) ASSERT_EQ(sums[k], (k << 40) + k);
  std::vector<int32_t> x = {9, INT32_MAX, 1, -5}, before = x;
  EXPECT_EQ(ad_prefix_sums_int32(3, x.data() + 1, x.data()), AD_ERROR_OVERFLOW);
  EXPECT_EQ(x, before);
  x[2] = -1;
  EXPECT_EQ(ad_prefix_sums_int32(3, x.data() + 1, x.data()), AD_OK);
  EXPECT_EQ(x, (std::vector<int32_t>{0, INT32_MAX, INT32_MAX - 1, INT32_MAX - 6}));
  sums = {INT64_MIN, -1, 0};
  EXPECT_EQ(ad_prefix_sums_int64(2, sums.data(), sums.data()), AD_ERROR_OVERFLOW);
  EXPECT_EQ(ad_prefix_sums_int32(2, x.data(), x.data() + 1), AD_ERROR_ARGUMENT);
}

TEST(Partial, SegmentsMaySkipTheEndsAndOverwriteTheirElements) {
  Tape tape;
  Reals x = Inputs(tape, Numbers(40, 1)), y = x;
  Integers offsets = {2, 2, 30, 39};
  ASSERT_EQ(ad_reduce_segments(AD_SUM, 40, y.data(), 3, offsets.data(), y.data() + 29), AD_OK);
  EXPECT_EQ(ad_value(y[30]), 28);
  Numbers expected(40);
  std::fill(expected.begin() + 30, expected.end() - 1, 1);
  EXPECT_EQ(Gradient(tape, y[31], x), expected);
}

TEST(BadInput, GetsANamedErrorWithItsNumbers) {
  Tape tape;
  Reals x = Inputs(tape, {1, 2, 3, 4}), y(4);
  auto says = [&](ad_status status, ad_status expected, const char *words) {
    EXPECT_EQ(status, expected) << words;
    EXPECT_TRUE(tape.Says(words)) << tape.Message();
    ad_tape_reset(tape);
    ad_inputs(tape, 4, Numbers(4).data(), x.data());
  };
  auto axes = [&](Integers extents, int axis) {
    return ad_reduce_axes(AD_SUM, 4, x.data(), 2, extents.data(), 1, &axis, y.data());
  };
  says(axes({2, -2}, 0), AD_ERROR_ARGUMENT, "negative extent -2");
  says(axes({INT64_MAX, 2}, 0), AD_ERROR_OVERFLOW, "overflows 64 bits at axis 1");
  says(axes({2, 3}, 0), AD_ERROR_SHAPE, "has 6 elements");
  says(axes({2, 2}, 2), AD_ERROR_RANGE, "no axis 2");
  says(ad_reduce_segments(AD_SUM, 4, x.data(), 2, Integers{0, 3, 2}.data(), y.data()),
       AD_ERROR_ARGUMENT, "falls from 3 to 2");
  says(ad_reduce_segments(AD_SUM, 4, x.data(), 1, Integers{0, 5}.data(), y.data()), AD_ERROR_RANGE,
       "offset 1 is 5");
  says(ad_reduce_by_index(AD_SUM, 4, x.data(), Integers{0, 1, 2, 0}.data(), 2, y.data()),
       AD_ERROR_RANGE, "element 2 goes to bin 2");
  EXPECT_EQ(ad_real_status(y[1]), AD_ERROR_RANGE);
  says(ad_scan_inclusive(AD_SUM, 4, x.data(), nullptr), AD_ERROR_ARGUMENT, "4 results is null");
  says(ad_real_status(ad_reduce(nullptr, 4, x.data())), AD_ERROR_ARGUMENT, "reducer is null");
  says(ad_real_status(ad_reduce(&reducer_cases::kComplexSum, 2, x.data())), AD_ERROR_SHAPE,
       "use ad_reduce_wide");
  EXPECT_EQ(ad_real_status(ad_reduce(AD_SUM, -1, x.data())), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(ad_maxloc(3, nullptr).value), AD_ERROR_ARGUMENT);
}

}  // namespace
