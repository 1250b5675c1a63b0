// Arrays too large for the cache, which take paths of their own: streamed stores, and adjoints
// that tiles zero as they go.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/tape.hpp"

namespace {

struct Stencil {
  int64_t rows, columns, row_step, column_step, margin;
};

// The sum of x[i, j] x[i + row_step, j + column_step], over a box that leaves a margin untouched.
void ExpectTheGradientOfAPlainLoop(const Stencil &s, int threads) {
  std::vector<double> x(s.rows * s.columns), gradient(x.size(), NAN), expected(x.size(), 0);
  for (size_t k = 0; k < x.size(); k++) x[k] = static_cast<double>(k % 1013) - 500;
  const int64_t first_row = s.rows > 1 ? s.margin : 0, end_row = s.rows - s.row_step - first_row;
  const int64_t end_column = s.columns - s.column_step - s.margin;
  for (int64_t i = first_row; i < end_row; i++)
    for (int64_t j = s.margin; j < end_column; j++) {
      int64_t here = i * s.columns + j, there = here + s.row_step * s.columns + s.column_step;
      expected[here] += x[there];
      expected[there] += x[here];
    }

  Tape tape(threads, "simd");
  ad_array a = ad_array_borrow(tape, ad_shape(s.rows, s.columns), x.data(), gradient.data());
  ad_index i = ad_range(tape, first_row, end_row), j = ad_range(tape, s.margin, end_column);
  ad_real there = ad_at(a, ad_shift(i, s.row_step), ad_shift(j, s.column_step));
  ad_tape_explain(tape, true);
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_mul(ad_at(a, i, j), there), i, j)), AD_OK);
  EXPECT_NE(std::string(ad_tape_explanation(tape)).find("tiles in turns"), std::string::npos);
  EXPECT_TRUE(gradient == expected);
}

TEST(Turns, CarryAStencilsAdjointFromTileToTile) {
  ExpectTheGradientOfAPlainLoop({1451, 1447, 1, 1, 3}, 3);
}

// The same kernel scatters through a sorted map, and then through others of the same size.
TEST(Turns, AreFoundAnewWhenAMapOrAShiftChanges) {
  const int64_t count = 1 << 17;
  auto explained = [&](ad_tape *tape, int64_t step, int64_t reach, int runs) {
    std::vector<int32_t> places(count);
    std::vector<double> sums(2 * count), expected(2 * count);
    for (int64_t k = 0; k < count; k++) {
      places[k] = static_cast<int32_t>(k * step % count);
      expected[places[k]] += 1, expected[places[k] + reach] += 2;
    }
    ad_index k = ad_range(tape, 0, count);
    ad_index place = ad_lookup(ad_array_int32(tape, ad_shape(count), places.data()), k);
    for (int run = 0; run < runs; run++) {
      ad_array target = ad_array_filled(tape, ad_shape(2 * count), 0);
      ad_tape_explain(tape, false), ad_tape_explain(tape, true);
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store_with(kernel, AD_SUM, 1, target, place);
      ad_store_with(kernel, AD_SUM, 2, target, ad_index_min(ad_shift(place, reach), 2 * count - 1));
      EXPECT_EQ(ad_kernel_run(kernel), AD_OK);
      ad_array_values(target, sums.data());
      EXPECT_TRUE(sums == expected);
    }
    return std::string(ad_tape_explanation(tape));
  };
  Tape used(3, "simd");
  for (auto [step, reach] : {std::pair<int64_t, int64_t>{7919, 1}, {1, 9000}}) {
    const std::string first = explained(used, 1, 1, 3), next = explained(used, step, reach, 1);
    EXPECT_NE(next, first);
    EXPECT_EQ(next, explained(Tape(3, "simd"), step, reach, 1));
  }
}

TEST(LargeArrays, AStencilsAdjointIsWholeAtEveryEdgeOfEveryTile) {
  for (const Stencil &s : {Stencil{1, 2100007, 0, 1, 0}, Stencil{1, 2100007, 0, 1500, 37},
                           Stencil{1451, 1447, 1, 1, 0}, Stencil{1451, 1447, 3, 0, 5},
                           Stencil{1451, 1447, 0, 2, 9}, Stencil{131101, 16, 1, 1, 1}})
    for (int threads : {1, 3}) {
      SCOPED_TRACE(testing::Message() << s.rows << " by " << s.columns << ", " << s.row_step);
      ExpectTheGradientOfAPlainLoop(s, threads);
    }
}

}  // namespace
