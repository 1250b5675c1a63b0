// The library takes threads only past some size. Each test here is just large enough for them, and
// so small enough for the checkers. The numbers are whole, so every sum is exact in any order.
#define AD_NO_INLINE
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <vector>

#include "support/tape.hpp"

namespace {

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;
using Reals = std::vector<ad_real>;

constexpr int64_t kTwoShares = (1 << 15) + 6;

Numbers Pattern(int64_t count, int64_t period = 13) {
  Numbers numbers(count);
  for (int64_t k = 0; k < count; k++) numbers[k] = static_cast<double>(k % period + 1);
  return numbers;
}

class OnThreads : public testing::Test {
 protected:
  void Inputs(int64_t count) {
    values = Pattern(count);
    x.resize(count);
    gradient.assign(count, NAN);
    ASSERT_EQ(ad_inputs_with_gradient(tape, count, values.data(), x.data(), gradient.data()),
              AD_OK);
  }

  ad_array Array(ad_shape shape, int64_t count) {
    values = Pattern(count);
    gradient.assign(count, NAN);
    return ad_array_input(tape, shape, values.data(), gradient.data());
  }

  // Element k must have been added into results[bins[k]].
  void ExpectSums(const Reals &results, const Integers &bins) {
    const auto count = static_cast<int64_t>(results.size());
    Numbers seeds = Pattern(count, 7), sums(count), expected(x.size()), found(count);
    for (size_t k = 0; k < x.size(); k++) {
      sums[bins[k]] += values[k];
      expected[k] = seeds[bins[k]];
    }
    ad_real total = ad_constant(0);
    for (int64_t k = 0; k < count; k++) {
      found[k] = ad_value(results[k]);
      total = ad_add(total, ad_mul(seeds[k], results[k]));
    }
    EXPECT_TRUE(found == sums);
    ExpectGradient(total, expected);
  }

  void ExpectGradient(ad_real result, const Numbers &expected) {
    ASSERT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
    EXPECT_TRUE(gradient == expected);
  }

  // The sum of x[neighbours[k]], whose adjoint must be shared in that way.
  void ExpectMesh(int64_t nodes, const Integers &neighbours, const std::string &way) {
    const auto edges = static_cast<int64_t>(neighbours.size());
    ad_array a = Array(ad_shape(nodes), nodes);
    ad_array map = ad_array_int64(tape, ad_shape(edges), neighbours.data());
    ad_index edge = ad_range(tape, 0, edges);
    Numbers expected(nodes);
    for (int64_t node : neighbours) expected[node] += 1;
    ad_tape_explain(tape, true);
    ad_real at_nodes = ad_at(ad_map(ad_at(a, ad_lookup(map, edge)), edge), edge);
    ExpectGradient(ad_fold(AD_SUM, at_nodes, edge), expected);
    const std::string explanation = ad_tape_explanation(tape);
    EXPECT_NE(explanation.find(way), std::string::npos) << explanation;
  }

  Tape tape{4, "simd"};
  Numbers values, gradient;
  Reals x;
};

TEST_F(OnThreads, AHistogramKeepsEachElementInItsBin) {
  Inputs(kTwoShares);
  Integers bins(kTwoShares);
  for (int64_t k = 0; k < kTwoShares; k++) bins[k] = k * k % 101;
  Reals sums(101);
  ASSERT_EQ(ad_reduce_by_index(AD_SUM, kTwoShares, x.data(), bins.data(), 101, sums.data()), AD_OK);
  ExpectSums(sums, bins);

  bins[kTwoShares - 1] = bins[5] = 101;
  EXPECT_EQ(ad_reduce_by_index(AD_SUM, kTwoShares, x.data(), bins.data(), 101, sums.data()),
            AD_ERROR_RANGE);
  EXPECT_TRUE(tape.Says("element 5 ")) << tape.Message();
}

TEST_F(OnThreads, ManySegmentsMayBeEmpty) {
  Inputs(kTwoShares);
  Integers offsets(kTwoShares + 1), bins(kTwoShares);
  for (int64_t k = 0; k <= kTwoShares; k++) offsets[k] = k / 2 * 2;
  for (int64_t k = 0; k < kTwoShares; k++) bins[k] = k | 1;
  Reals sums(kTwoShares);
  ASSERT_EQ(
      ad_reduce_segments(AD_SUM, kTwoShares, x.data(), kTwoShares, offsets.data(), sums.data()),
      AD_OK);
  ExpectSums(sums, bins);
}

TEST_F(OnThreads, TheFirstAxisReducesAcrossRows) {
  Inputs(kTwoShares);
  const int64_t extents[] = {kTwoShares / 14, 14};
  const int first = 0;
  Integers bins(kTwoShares);
  for (int64_t k = 0; k < kTwoShares; k++) bins[k] = k % 14;
  Reals sums(14);
  ASSERT_EQ(ad_reduce_axes(AD_SUM, kTwoShares, x.data(), 2, extents, 1, &first, sums.data()),
            AD_OK);
  ExpectSums(sums, bins);
}

// An element is a sum that weighs each term by how many come after it, a plain sum, and a count.
void JoinByPlace(const ad_real *left, const ad_real *right, ad_real *result, void * /*data*/) {
  result[0] = ad_add(ad_add(left[0], ad_mul(left[1], right[2])), right[0]);
  result[1] = ad_add(left[1], right[1]);
  result[2] = ad_add(left[2], right[2]);
}

TEST_F(OnThreads, AUsersReducerKeepsItsOrderInAReductionAndAScan) {
  constexpr int64_t count = kTwoShares / 3;
  const double identity[3] = {};
  const ad_reducer by_place = {sizeof by_place, "by place", 3,       identity,
                               JoinByPlace,     nullptr,    nullptr, nullptr};
  Inputs(count);
  Reals elements(3 * count), scanned(3 * count);
  for (int64_t k = 0; k < count; k++) {
    elements[3 * k + 1] = x[k];
    elements[3 * k + 2] = ad_constant(1);
  }
  ad_real whole[3];
  ASSERT_EQ(ad_reduce_wide(&by_place, count, elements.data(), whole), AD_OK);
  ASSERT_EQ(ad_scan_inclusive(&by_place, count, elements.data(), scanned.data()), AD_OK);
  for (int64_t last : {count - 1, count / 2}) {
    Numbers after(count);
    for (int64_t k = 0; k < last; k++) after[k] = static_cast<double>(last - k);
    EXPECT_EQ(ad_value(scanned[3 * last]),
              std::inner_product(after.begin(), after.end(), values.begin(), 0.0));
    ExpectGradient(scanned[3 * last], after);
    if (last == count - 1) ExpectGradient(whole[0], after);
  }
}

TEST_F(OnThreads, ALoopsGradientReachesEveryInput) {
  constexpr int64_t count = 4 * kTwoShares;
  Inputs(count);
  auto square = [](const ad_point *point, void *data) {
    return ad_square(static_cast<const ad_real *>(data)[point->index[0]]);
  };
  Numbers expected = values;
  for (double &number : expected) number *= 2;
  ExpectGradient(ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, count), square, x.data()), expected);
}

TEST_F(OnThreads, ASortedMeshIsAddedInTurns) {
  Integers neighbours(2 * kTwoShares);
  for (int64_t k = 0; k < 2 * kTwoShares; k++) neighbours[k] = k + k * k % 5;
  ExpectMesh(2 * kTwoShares + 4, neighbours, "overlapping tiles in turns");
}

TEST_F(OnThreads, AShuffledMeshIsAddedThroughCopies) {
  Integers neighbours(2 * kTwoShares);
  for (int64_t k = 0; k < 2 * kTwoShares; k++) neighbours[k] = k * k % 1009;
  ExpectMesh(1009, neighbours, "private copy");
}

TEST_F(OnThreads, ManyShortVectorsAreMultipliedByOneMatrix) {
  constexpr int64_t count = 2051, side = 9;
  const Numbers numbers = Pattern(side * side, 5);
  ad_array matrix = ad_array_constant(tape, ad_shape(side, side), numbers.data());
  ad_array vectors = Array(ad_shape(count, side), count * side);
  ad_index v = ad_range(tape, 0, count), row = ad_range(tape, 0, side);
  ad_index column = ad_range(tape, 0, side);
  ad_real product =
      ad_fold(AD_SUM, ad_mul(ad_at(matrix, row, column), ad_at(vectors, v, column)), column);
  Numbers expected(values.size());
  for (int64_t first = 0; first < count * side; first += side)
    for (const double *r = numbers.data(); r < numbers.data() + side * side; r += side) {
      const double sum = std::inner_product(r, r + side, values.begin() + first, 0.0);
      for (int64_t k = 0; k < side; k++) expected[first + k] += 2 * sum * r[k];
    }
  ExpectGradient(ad_fold(AD_SUM, ad_square(product), v, row), expected);
}

ad_real Sum(ad_tape * /*tape*/, int64_t n, const ad_real *x, void * /*data*/) {
  return ad_reduce(AD_SUM, n, x);
}

TEST_F(OnThreads, DriversSetEveryInput) {
  const Numbers at = Pattern(kTwoShares), direction = Pattern(kTwoShares, 5);
  auto sum = [](ad_tape *on, int64_t n, const ad_real *inputs, int64_t, ad_real *y, void *) {
    *y = Sum(on, n, inputs, nullptr);
  };
  double value = 0, product = 0;
  ASSERT_EQ(ad_jacobian_vector(tape, sum, kTwoShares, at.data(), 1, direction.data(), &value,
                               &product, nullptr),
            AD_OK);
  EXPECT_EQ(value, std::accumulate(at.begin(), at.end(), 0.0));
  EXPECT_EQ(product, std::accumulate(direction.begin(), direction.end(), 0.0));

  const ad_check_options options = {sizeof options, 0, 1, 1, 0};
  ad_gradient_report report;
  EXPECT_EQ(ad_check_gradient(tape, Sum, kTwoShares, at.data(), &options, &report, nullptr), AD_OK);
  EXPECT_EQ(report.verdict, AD_CHECK_PASSED) << report.message;
}

TEST_F(OnThreads, AReplayThatDiffersInOneElementIsNoticed) {
  for (bool differs : {false, true}) {
    ad_tape_reset(tape);
    Inputs(1);
    std::vector<char> flags(8 * kTwoShares);
    const ad_buffer state[] = {ad_buffer_scalars(1, x.data()),
                               ad_buffer_bytes(8 * kTwoShares, flags.data())};
    ad_time_loop loop = {};
    loop.size = sizeof loop;
    loop.budget = 1 << 24;
    loop.state_count = 2;
    loop.state = state;
    loop.step = [](ad_step *step, void *data) {
      step->state[0].scalars[0] = ad_mul(2, step->state[0].scalars[0]);
      static_cast<char *>(step->state[1].bytes)[7 * kTwoShares] =
          static_cast<char>(step->is_replay && *static_cast<bool *>(data));
      step->done = step->number == 2;
      return AD_OK;
    };
    ASSERT_EQ(ad_checkpoint_loop(tape, &loop, nullptr, nullptr, &differs), AD_OK) << tape.Message();
    if (differs)
      EXPECT_EQ(ad_backward(tape, x[0]), AD_ERROR_CHANGED);
    else
      ExpectGradient(x[0], {8});
  }
}

}  // namespace
