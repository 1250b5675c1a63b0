// The ways in which a GPU shares out a large kernel, at the sizes from which it takes them.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "executors/gpu.hpp"

namespace {

class GpuLaunches : public Gpu {
 protected:
  using Numbers = std::vector<double>;

  // Small whole numbers, whose sums are exact in any order.
  static Numbers Digits(int64_t count, int64_t step) {
    Numbers digits(count);
    for (int64_t k = 0; k < count; k++) digits[k] = static_cast<double>(k * step % 11 - 5);
    return digits;
  }

  void Sweep(ad_real result) {
    ad_tape_explain(tape, true);
    ASSERT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
    explanation_ = ad_tape_explanation(tape);
  }

  [[nodiscard]] bool Says(const char *words) const {
    return explanation_.find(words) != std::string::npos;
  }

  std::string explanation_;
};

TEST_F(GpuLaunches, ALightStencilMarchesInBricksLarge) {
  const int64_t planes = 70, rows = 123, columns = 126, size = planes * rows * columns;
  Numbers values = Digits(size, 7), gradient(size), expected(size);
  ad_array x =
      ad_array_input(tape, ad_shape(planes, rows, columns), values.data(), gradient.data());
  ad_index i = ad_range(tape, 1, planes), j = ad_range(tape, 0, rows - 2);
  ad_index k = ad_range(tape, 0, columns);
  ad_real sum = ad_fold(
      AD_SUM, ad_mul(ad_at(x, ad_shift(i, -1), j, k), ad_at(x, i, ad_shift(j, 2), k)), i, j, k);
  Sweep(sum);
  double total = 0;
  for (int64_t at = rows * columns; at < size; at++) {
    if (at / columns % rows >= rows - 2) continue;
    const int64_t below = at - rows * columns, beside = at + 2 * columns;
    total += values[below] * values[beside];
    expected[below] += values[beside], expected[beside] += values[below];
  }
  EXPECT_EQ(ad_value(sum), total);
  EXPECT_TRUE(gradient == expected);
  EXPECT_TRUE(Says("gathers from its neighbours, in bricks")) << explanation_;
}

TEST_F(GpuLaunches, AHeavyStencilComputesEachPointOnceLarge) {
  const int64_t count = 70001, powers = 12;
  Numbers values = Digits(count, 3), gradient(count), expected(count);
  ad_array x = ad_array_input(tape, ad_shape(count), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, count);
  ad_real mean = ad_constant(0), series = ad_constant(1);
  for (int shift : {-2, 0, 1})
    mean = ad_add(mean, ad_div(ad_at(x, ad_wrap(ad_shift(i, shift), count)), 16));
  for (int k = 0; k < powers; k++) series = ad_add(1, ad_mul(mean, series));
  ad_array sums = ad_map(series, i);
  Sweep(ad_fold(AD_SUM, ad_at(sums, i), i));
  for (int64_t at = 0; at < count; at++) {
    const int64_t places[] = {(at + count - 2) % count, at, (at + 1) % count};
    const double ratio = (values[places[0]] + values[places[1]] + values[places[2]]) / 16;
    for (int64_t place : places)
      for (int k = 1; k <= powers; k++) expected[place] += k * std::pow(ratio, k - 1) / 16;
  }
  for (int64_t at = 0; at < count; at++) ASSERT_NEAR(gradient[at], expected[at], 1e-12) << at;
  EXPECT_TRUE(Says("passes terms to its neighbours")) << explanation_;
}

TEST_F(GpuLaunches, AnExchangeHasTheBitsOfVisits) {
  const int64_t count = 300;
  Numbers values(count), gradients[2][2];
  for (int64_t k = 0; k < count; k++) values[k] = std::sin(static_cast<double>(k));
  for (int exchanges : {0, 1}) {
    setenv("ADFOLD_REWRITES", exchanges ? "always" : "never", 1);
    const Tape own(0, "cuda");
    ad_index i = ad_range(own, 0, count);
    ad_real product = ad_constant(1);
    for (int direction : {-1, 1}) {
      Numbers &gradient = gradients[exchanges][direction > 0] = Numbers(count);
      ad_array x = ad_array_input(own, ad_shape(count), values.data(), gradient.data());
      for (int by : {-2, -1, 1, 2})
        product = ad_mul(product, ad_at(x, ad_wrap(ad_shift(i, direction * by), count)));
    }
    ad_tape_explain(own, true);
    EXPECT_EQ(ad_backward(own, ad_fold(AD_SUM, product, i)), AD_OK) << own.Message();
    unsetenv("ADFOLD_REWRITES");
    explanation_ = ad_tape_explanation(own);
    EXPECT_EQ(Says("passes terms to its neighbours"), exchanges == 1) << explanation_;
  }
  EXPECT_TRUE(gradients[0][0] == gradients[1][0] && gradients[0][1] == gradients[1][1]);
}

TEST_F(GpuLaunches, AStencilInThreeDimensionsStoresWhatItsVisitsShareLarge) {
  const int64_t side = 65, size = side * side * side, steps[] = {1, side, side * side};
  Numbers values = Digits(size, 7), gradient(size), expected(size);
  ad_array x = ad_array_input(tape, ad_shape(side, side, side), values.data(), gradient.data());
  ad_index i = ad_range(tape, 1, side - 1), j = ad_range(tape, 1, side - 1);
  ad_index k = ad_range(tape, 1, side - 1);
  ad_real ring = ad_constant(0), power = ad_constant(1);
  for (int by : {-1, 1})
    ring = ad_add(ad_add(ring, ad_at(x, ad_shift(i, by), j, k)),
                  ad_add(ad_at(x, i, ad_shift(j, by), k), ad_at(x, i, j, ad_shift(k, by))));
  for (int n = 0; n < 6; n++) power = ad_mul(power, ring);
  Sweep(ad_fold(AD_SUM, power, i, j, k));
  for (int64_t at = 0; at < size; at++) {
    bool is_inside = true;
    for (int64_t step : steps) is_inside &= at / step % side % (side - 1) != 0;
    if (!is_inside) continue;
    double sum = 0;
    for (int64_t step : steps) sum += values[at - step] + values[at + step];
    for (int64_t step : steps)
      expected[at - step] += 6 * std::pow(sum, 5), expected[at + step] += 6 * std::pow(sum, 5);
  }
  EXPECT_TRUE(gradient == expected);
  EXPECT_TRUE(Says("stores what several neighbours need")) << explanation_;
}

TEST_F(GpuLaunches, AHeavyStencilWithWallsStoresItsTermsLarge) {
  const int64_t rows = 131, columns = 127, size = rows * columns, powers = 24;
  Numbers values = Digits(size, 7), gradient(size), expected(size);
  ad_array x = ad_array_input(tape, ad_shape(rows, columns), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, rows), j = ad_range(tape, 0, columns);
  auto clamped = [](ad_index index, int by, int64_t extent) {
    return ad_index_min(ad_index_max(ad_shift(index, by), 0), extent - 1);
  };
  ad_real mean = ad_at(x, i, j), series = ad_constant(1);
  for (int by : {-1, 2})
    mean = ad_add(mean,
                  ad_add(ad_at(x, clamped(i, by, rows), j), ad_at(x, i, clamped(j, by, columns))));
  mean = ad_div(mean, 64);
  for (int k = 0; k < powers; k++) series = ad_add(1, ad_mul(mean, series));
  Sweep(ad_fold(AD_SUM, ad_at(ad_map(series, i, j), i, j), i, j));
  for (int64_t at = 0; at < size; at++) {
    const int64_t row = at / columns, column = at % columns;
    std::vector<int64_t> places = {at};
    for (int by : {-1, 2}) {
      places.push_back(std::clamp<int64_t>(row + by, 0, rows - 1) * columns + column);
      places.push_back(row * columns + std::clamp<int64_t>(column + by, 0, columns - 1));
    }
    double ratio = 0, slope = 0;
    for (int64_t place : places) ratio += values[place] / 64;
    for (int k = 1; k <= powers; k++) slope += k * std::pow(ratio, k - 1) / 64;
    for (int64_t place : places) expected[place] += slope;
  }
  for (int64_t at = 0; at < size; at++) ASSERT_NEAR(gradient[at], expected[at], 1e-13) << at;
  EXPECT_TRUE(Says("stores its other terms")) << explanation_;
}

TEST_F(GpuLaunches, FieldsWithStencilsOfTheirOwnShareALaunch) {
  const int64_t cells = 50, fields = 3;
  Numbers values = Digits(cells * fields, 7), gradient(values.size()), expected(values.size());
  ad_array x = ad_array_input(tape, ad_shape(cells, fields), values.data(), gradient.data());
  ad_index i = ad_range(tape, 2, cells - 2);
  ad_real sum = ad_constant(0);
  for (int field = 0; field < fields; field++) {
    sum = ad_add(
        sum, ad_mul(ad_at(x, ad_shift(i, field - 2), field), ad_at(x, ad_shift(i, field), field)));
    for (int64_t cell = 2; cell < cells - 2; cell++) {
      const int64_t right = (cell + field) * fields + field, left = right - 2 * fields;
      expected[left] += values[right], expected[right] += values[left];
    }
  }
  Sweep(ad_fold(AD_SUM, ad_at(ad_map(sum, i), ad_shift(i, -2)), i));
  EXPECT_TRUE(gradient == expected);
  EXPECT_TRUE(Says("gathers from its neighbours")) << explanation_;
  EXPECT_EQ(explanation_.find("gathers from"), explanation_.rfind("gathers from")) << explanation_;
}

TEST_F(GpuLaunches, AFunctionOfFewAxesBecomesATableLarge) {
  const int64_t points = 4103, centres = 33, dimensions = 31;
  Numbers x = Digits(points * dimensions, 7), squares = Digits(centres * dimensions, 3);
  for (double &square : squares) square = std::ldexp(1, 2 * static_cast<int>(square));
  Numbers gradient(squares.size()), expected(squares.size());
  ad_index n = ad_range(tape, 0, points), k = ad_range(tape, 0, centres);
  ad_index d = ad_range(tape, 0, dimensions);
  ad_real root = ad_sqrt(ad_at(
      ad_array_input(tape, ad_shape(centres, dimensions), squares.data(), gradient.data()), k, d));
  ad_real place = ad_at(ad_array_constant(tape, ad_shape(points, dimensions), x.data()), n, d);
  Sweep(ad_fold(AD_SUM, ad_fold(AD_SUM, ad_square(ad_sub(place, root)), d), n, k));
  for (int64_t at = 0; at < centres * dimensions; at++)
    for (int64_t point = 0; point < points; point++)
      expected[at] += 1 - x[point * dimensions + at % dimensions] / std::sqrt(squares[at]);
  EXPECT_TRUE(gradient == expected);
  EXPECT_TRUE(Says("stores tables of functions")) << explanation_;
}

TEST_F(GpuLaunches, AnElementwiseAdjointRidesWithThatOfABroadcast) {
  const int64_t rows = 3, columns = 37;
  Numbers matrix = Digits(rows * columns, 3), scales = {2, -1, 4};
  Numbers by_matrix(matrix.size()), by_scale(rows), sums(rows);
  ad_index i = ad_range(tape, 0, rows), j = ad_range(tape, 0, columns);
  ad_array scaled = ad_map(
      ad_mul(ad_at(ad_array_input(tape, ad_shape(rows, columns), matrix.data(), by_matrix.data()),
                   i, j),
             ad_at(ad_array_input(tape, ad_shape(rows), scales.data(), by_scale.data()), i)),
      i, j);
  Sweep(ad_fold(AD_SUM, ad_at(scaled, i, j), i, j));
  for (int64_t at = 0; at < rows * columns; at++) {
    EXPECT_EQ(by_matrix[at], scales[at / columns]);
    sums[at / columns] += matrix[at];
  }
  EXPECT_EQ(by_scale, sums);
  explanation_.erase(0, explanation_.find("ad_map, adjoint"));
  EXPECT_FALSE(Says("its own elements")) << explanation_;
}

// Along either axis. Each row and each column has one positive value.
TEST_F(GpuLaunches, TheWinnerOfEachLineNeedsNoAtomicsLarge) {
  const int64_t side = 2048;
  Numbers values(side * side), gradient(values.size()), expected(values.size());
  for (int64_t k = 0; k < side * side; k++) values[k] = static_cast<double>(-k);
  for (int64_t k = 0; k < side; k++)
    values[k * side + k * 5 % side] = expected[k * side + k * 5 % side] = 1;
  for (bool is_transposed : {false, true}) {
    ad_index i = ad_range(tape, 0, side), j = ad_range(tape, 0, side);
    ad_array x = ad_array_input(tape, ad_shape(side, side), values.data(), gradient.data());
    Sweep(ad_fold(AD_SUM, ad_fold(AD_MAX, is_transposed ? ad_at(x, j, i) : ad_at(x, i, j), j), i));
    EXPECT_TRUE(gradient == expected);
    EXPECT_FALSE(Says("fixed point") || Says("2048 x 2048")) << explanation_;
    ad_tape_reset(tape);
  }
}

// The padding of the short rows would give the last entries more points than an owner takes. Rows
// that overlap share their entries.
TEST_F(GpuLaunches, OneLongRowDoesNotSendASparseMatrixToFixedPoint) {
  for (int overlap : {0, 2}) {
    const int64_t rows = 400, longest = 300;
    std::vector<int32_t> begins, ends, columns;
    for (int32_t row = 0, next = 0; row < rows; row++) {
      begins.push_back(next);
      next += row == 1 ? longest : row % 13;
      ends.push_back(next + overlap);
    }
    const int64_t count = ends.back();
    for (int64_t k = 0; k < count; k++) columns.push_back(static_cast<int32_t>(k * 7 % rows));
    Numbers entries = Digits(count, 3), x = Digits(rows, 5), by_entry(count), by_x(rows);
    ad_index row = ad_range(tape, 0, rows);
    auto map = [&](const std::vector<int32_t> &indices, ad_index at) {
      return ad_lookup(
          ad_array_int32(tape, ad_shape(static_cast<int64_t>(indices.size())), indices.data()), at);
    };
    ad_index k = ad_between(tape, map(begins, row), map(ends, row));
    ad_real term =
        ad_mul(ad_at(ad_array_input(tape, ad_shape(count), entries.data(), by_entry.data()), k),
               ad_at(ad_array_input(tape, ad_shape(rows), x.data(), by_x.data()), map(columns, k)));
    ad_real sum = ad_fold(AD_SUM, ad_fold(AD_SUM, term, k), row);
    Sweep(sum);
    double total = 0;
    for (int64_t r = 0; r < rows; r++)
      for (int32_t at = begins[r]; at < ends[r]; at++) {
        total += entries[at] * x[columns[at]];
        by_entry[at] -= x[columns[at]], by_x[columns[at]] -= entries[at];
      }
    EXPECT_EQ(ad_value(sum), total);
    EXPECT_TRUE(by_entry == Numbers(count) && by_x == Numbers(rows)) << overlap;
    EXPECT_FALSE(Says("fixed point")) << explanation_;
    EXPECT_EQ(Says("row by row"), overlap == 0) << explanation_;
    ad_tape_reset(tape);
  }
}

}  // namespace
