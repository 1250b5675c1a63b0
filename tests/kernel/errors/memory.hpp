// A kernel's memory stays in bounds.
#ifndef ADFOLD_TESTS_KERNEL_ERRORS_MEMORY_HPP
#define ADFOLD_TESTS_KERNEL_ERRORS_MEMORY_HPP

#include <utility>
#include <vector>

#include "kernel/errors/with_input.hpp"
#include "support/reducer_cases.hpp"

namespace errors {

class Memory : public WithInput {};
ON_INTERPRETERS(Memory);

struct Mesh {
  Mesh(ad_tape *tape, ad_array map, int64_t n)
      : i(ad_range(tape, 0, n)),
        j(ad_between(tape, 0, ad_wrap(i, 3))),
        neighbour(ad_wrap(ad_index_add(i, j), n)),
        opposite(ad_lookup(map, i)) {}
  ad_index i, j, neighbour, opposite;
};

// A step that uses every kind of kernel, and gives a new array.
inline ad_array Step(ad_tape *tape, const Mesh &mesh, ad_array u) {
  const auto [i, j, neighbour, opposite] = mesh;
  ad_real here = ad_at(u, i), near = ad_at(u, neighbour), terms[] = {here, ad_sin(here)}, winner[2];
  ad_fold_loc(AD_MAX, 2, terms, winner, nullptr, i);
  ad_real blend = ad_add(ad_exp(ad_fold(AD_MAX, near, j)), ad_fold(AD_PROD, ad_cos(near), j));
  ad_array next = ad_map(ad_sin(ad_add(ad_mul(blend, winner[1]), PrefixSums(i, here))), i);
  for (const ad_reducer *reducer :
       {AD_PROD, AD_LOGSUMEXP, static_cast<const ad_reducer *>(nullptr)}) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, reducer, ad_cos(ad_at(next, i)), next, opposite);
    ad_kernel_run(kernel);
  }
  return next;
}

inline ad_array Reversal(ad_tape *tape, int32_t n) {
  std::vector<int32_t> order(n);
  for (int32_t k = 0; k < n; k++) order[k] = n - 1 - k;
  return ad_array_int32(tape, ad_shape(n), order.data());
}

TEST_P(Memory, RunningOutAnywhereIsAnErrorThatAResetCuresLarge) {
  const int32_t n = 150;
  auto evaluate = [&](ad_tape *on, Numbers &by_start) {
    Numbers start = reducer_cases::Samples(AD_SUM, n);
    std::vector<ad_real> scalars(n);
    ad_array map = Reversal(on, n),
             u = ad_array_input(on, ad_shape(n), start.data(), by_start.data());
    Mesh mesh(on, map, n);
    ad_status status = ad_array_unpack(Step(on, mesh, u), scalars.data());
    if (status == AD_OK) u = ad_array_pack(on, ad_shape(n), scalars.data());
    if (status == AD_OK) status = ad_backward(on, ad_fold(AD_NORM2, ad_at(u, mesh.i), mesh.i));
    ad_array_release(map);
    return status;
  };
  Numbers expected(n);
  ASSERT_EQ(evaluate(tape, expected), AD_OK) << tape.Message();
  size_t peak = ad_tape_peak_bytes(tape), failures = 0;
  for (size_t limit = 1; limit < peak + peak / 4; limit += peak / 400) {
    Numbers by_start(n);
    Tape tight(0, executor(), limit);
    ad_status status = evaluate(tight, by_start);
    ASSERT_TRUE(status == AD_OK ? by_start == expected : status == AD_ERROR_MEMORY)
        << ad_status_name(status) << " at a limit of " << limit << ": " << tight.Message();
    failures += status != AD_OK;
    ad_tape_reset(tight);
    if (limit < peak / 2) continue;
    EXPECT_EQ(ad_value(ad_fold(AD_SUM, 2, ad_range(tight, 0, 3))), 6) << limit;
  }
  EXPECT_GT(failures, 100U);
  EXPECT_LT(failures, 450U);
}

TEST_P(Memory, ATimeLoopThatRecordsNothingStaysFlatLarge) {
  const int32_t n = 40;
  ad_array map = Reversal(tape, n);
  for (bool keeps_its_ranges : {false, true}) {
    Numbers start(n, 0.5);
    ad_array u = ad_array_dual(tape, ad_shape(n), start.data(), Numbers(n).data());
    Mesh mesh(tape, map, n);
    size_t early = 0;
    for (int step = 0; step < 300; step++) {
      ad_array next = Step(tape, mesh, u);
      ASSERT_EQ(ad_array_release(std::exchange(u, next)), AD_OK) << tape.Message();
      if (!keeps_its_ranges) ad_index_release(std::exchange(mesh, Mesh(tape, map, n)).i);
      if (step == 30) early = ad_tape_peak_bytes(tape);
    }
    EXPECT_EQ(ad_array_status(u), AD_OK);
    EXPECT_LE(ad_tape_peak_bytes(tape), early + early / 8) << keeps_its_ranges;
  }
}

TEST_P(Memory, AFoldTakesNoMoreForMorePointsLarge) {
  const int64_t few = GetParam() == "reference" ? 4000 : 40000;
  auto peak_for = [&](int64_t n) {
    Tape on(2, executor());
    ad_index k = ad_range(on, 0, n);
    ad_real term = ad_mul(ad_input(on, 1e-3), ad_index_value(ad_wrap(k, 100)));
    term = ad_add(term, ad_at(ad_array_input(on, ad_shape(10), values.data(), gradient.data()),
                              ad_wrap(k, 10)));
    ad_real y = ad_constant(0);
    for (const ad_reducer *reducer : {AD_SUM, AD_MAX, AD_LOGSUMEXP, AD_NORM2})
      y = ad_add(y, ad_fold(reducer, term, k));
    EXPECT_EQ(ad_backward(on, y), AD_OK);
    return ad_tape_peak_bytes(on);
  };
  EXPECT_LT(peak_for(10 * few), peak_for(few) + 2 * few);
}

// Padded to its longest row, this matrix would have 10^10 entries.
TEST(SparseMatrices, OneHugeRowCostsOnlyItsEntriesLarge) {
  const int32_t n = 100000;
  Tape tape(0, "simd", 64 << 20);
  std::vector<int32_t> offsets(n + 1);
  for (int32_t row = 0; row < n; row++) offsets[row + 1] = offsets[row] + (row == 500 ? n + 1 : 1);
  Numbers values(2 * n, 3), gradient(2 * n);
  ad_array map = ad_array_int32(tape, ad_shape(n + 1), offsets.data());
  ad_array a = ad_array_input(tape, ad_shape(2 * n), values.data(), gradient.data());
  ad_index row = ad_range(tape, 0, n);
  ad_index k = ad_between(tape, ad_lookup(map, row), ad_lookup(map, ad_shift(row, 1)));
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, ad_mul(2, ad_at(a, k)), a, k);
  ad_kernel_run(kernel);
  ad_real entry = ad_at(a, k),
          by_row = ad_add(ad_fold(AD_SUM, entry, k), ad_fold(AD_MAX, entry, k));
  ad_real y = ad_add(ad_fold(AD_SUM, by_row, row), ad_fold(AD_SUM, entry, k, row));
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(y), 30.0 * n);
  EXPECT_EQ(gradient[0], 6);
  EXPECT_DOUBLE_EQ(gradient[9999], 4 + 2.0 / (n + 1));
}

// Each row composes its maps y -> a y + 1, which do not commute, and multiplies its entries.
TEST(SparseMatrices, OneHugeRowCostsOnlyItsEntriesInAnOrderedJoinLarge) {
  const int32_t n = 20000, huge = 500;
  Tape tape(0, "simd", 96 << 20);
  std::vector<int32_t> offsets(n + 1);
  for (int32_t row = 0; row < n; row++)
    offsets[row + 1] = offsets[row] + (row == huge ? n : row % 3);
  const int32_t count = offsets[n];
  Numbers values(count), gradient(count), expected(count);
  for (int32_t k = 0; k < count; k++) values[k] = 1 + 1e-3 * std::sin(k);
  double total = 0;
  for (int32_t row = 0; row < n; row++) {
    double y = 0, product = 1;
    for (int32_t k = offsets[row]; k < offsets[row + 1]; k++)
      expected[k] = y, y = values[k] * y + 1, product *= values[k];
    total += y + 2 * product;
    double later = 1;
    for (int32_t k = offsets[row + 1] - 1; k >= offsets[row]; later *= values[k--])
      expected[k] = expected[k] * later + 2 * product / values[k];
  }

  const double identity[] = {1, 0};
  ad_reducer compose = {};
  compose.size = sizeof compose, compose.width = 2, compose.identity = identity;
  compose.join = [](const ad_real *first, const ad_real *then, ad_real *both, void *) {
    both[0] = ad_mul(then[0], first[0]);
    both[1] = ad_fma(then[0], first[1], then[1]);
  };
  ad_array map = ad_array_int32(tape, ad_shape(n + 1), offsets.data());
  ad_array a = ad_array_input(tape, ad_shape(count), values.data(), gradient.data());
  ad_array products = ad_array_filled(tape, ad_shape(n), 1);
  ad_index row = ad_range(tape, 0, n);
  ad_index k = ad_between(tape, ad_lookup(map, row), ad_lookup(map, ad_shift(row, 1)));
  ad_real terms[] = {ad_at(a, k), ad_constant(1)}, composed[2];
  ad_fold_wide(&compose, terms, composed, k);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_with(kernel, AD_PROD, terms[0], products, row);
  ad_kernel_run(kernel);
  ad_real by_row = ad_add(composed[1], ad_add(ad_fold(AD_PROD, terms[0], k), ad_at(products, row)));
  ad_real y = ad_fold(AD_SUM, by_row, row);
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_NEAR(ad_value(y), total, 1e-10 * total);
  for (int32_t m = 0; m < count; m++)
    ASSERT_NEAR(gradient[m], expected[m], 1e-10 * expected[m]) << m;
}

TEST_P(Memory, AChainOfAMillionNodesRunsLarge) {
  ad_index k = ad_range(tape, 0, 2);
  ad_real first = Element(k), sum = first;
  for (int node = 1; node < 1000000; node++) sum = ad_add(sum, first);
  ad_real y = ad_fold(AD_SUM, sum, k);
  if (ad_real_status(y) == AD_ERROR_LIMIT && GetParam() != "simd" && GetParam() != "reference")
    GTEST_SKIP() << tape.Message();
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(y), 3e6);
  EXPECT_EQ(gradient, Numbers({1e6, 1e6, 0, 0, 0, 0, 0, 0, 0, 0}));
}

TEST(Graphs, OnePastTheLimitIsRefusedLarge) {
  Tape tape;
  ad_real node = ad_index_value(ad_range(tape, 0, 2));
  for (int k = 0; k < 1 << 22; k++) node = ad_neg(node);
  EXPECT_EQ(ad_real_status(node), AD_ERROR_LIMIT);
  EXPECT_TRUE(tape.Says("4194304 nodes")) << tape.Message();
}

}  // namespace errors

#endif
