// The array form of the reducers, over a kernel's nodes.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/reducer_cases.hpp"
#include "support/tape.hpp"

namespace {

// Two rows of three, and the gradient of the sum over the rows of a function of each.
template <typename Function>
std::vector<double> RowGradient(Function of_row, double expected_value) {
  const double values[] = {3, 1, 3, 0, 4, 3};
  std::vector<double> gradient(6);
  Tape tape(1, "simd");
  ad_array x = ad_array_input(tape, ad_shape(2, 3), values, gradient.data());
  ad_index i = ad_range(tape, 0, 2);
  ad_real row[] = {ad_at(x, i, 0), ad_at(x, i, 1), ad_at(x, i, 2)};
  ad_real total = ad_fold(AD_SUM, of_row(row), i);
  EXPECT_EQ(ad_backward(tape, total), AD_OK) << tape.Message();
  EXPECT_NEAR(ad_value(total), expected_value, 1e-14);
  return gradient;
}

using Numbers = std::vector<double>;

TEST(ReducersOverNodes, AMaxSharesTies) {
  EXPECT_EQ(RowGradient([](ad_real *row) { return ad_reduce(AD_MAX, 3, row); }, 7),
            (Numbers{0.5, 0, 0.5, 0, 1, 0}));
}

TEST(ReducersOverNodes, ALocationPicksTheFirst) {
  EXPECT_EQ(RowGradient([](ad_real *row) { return ad_maxloc(3, row).value; }, 7),
            (Numbers{1, 0, 0, 0, 1, 0}));
}

TEST(ReducersOverNodes, AProductKeepsItsZeros) {
  EXPECT_EQ(RowGradient([](ad_real *row) { return ad_reduce(AD_PROD, 3, row); }, 9),
            (Numbers{3, 9, 3, 12, 0, 0}));
}

TEST(ReducersOverNodes, ANormHasUnitGradients) {
  const double root = std::sqrt(19.0);
  const Numbers expected = {3 / root, 1 / root, 3 / root, 0, 0.8, 0.6};
  Numbers gradient =
      RowGradient([](ad_real *row) { return ad_reduce(AD_NORM2, 3, row); }, root + 5);
  for (size_t k = 0; k < expected.size(); k++) EXPECT_NEAR(gradient[k], expected[k], 1e-15);
}

TEST(ReducersOverNodes, EachPrefixOfAScanIsAReduction) {
  auto sum_of_prefix_maxima = [](ad_real *row) {
    EXPECT_EQ(ad_scan_inclusive(AD_MAX, 3, row, row), AD_OK);
    return ad_reduce(AD_SUM, 3, row);
  };
  EXPECT_EQ(RowGradient(sum_of_prefix_maxima, 17), (Numbers{2.5, 0, 0.5, 1, 2, 0}));
}

TEST(ReducersOverNodes, EveryReducerScansThemAsItDoesNumbers) {
  const double values[] = {-3, 1, -2};
  for (const ad_reducer *reducer : reducer_cases::BuiltInAnd({})) {
    SCOPED_TRACE(reducer->name);
    auto total_of_prefixes = [&](ad_real *row) {
      EXPECT_EQ(ad_scan_inclusive(reducer, 3, row, row), AD_OK);
      return ad_reduce(AD_SUM, 3, row);
    };
    Tape tape(1, "simd");
    double gradient[3];
    ad_array x = ad_array_input(tape, ad_shape(1, 3), values, gradient);
    ad_index i = ad_range(tape, 0, 1);
    ad_real nodes[3], inputs[3], numbers[3];
    for (int k = 0; k < 3; k++) {
      nodes[k] = ad_at(x, i, k);
      numbers[k] = inputs[k] = ad_input(tape, values[k]);
    }
    ad_real got = ad_fold(AD_SUM, total_of_prefixes(nodes), i), wanted = total_of_prefixes(numbers);
    ASSERT_EQ(ad_backward(tape, ad_add(got, wanted)), AD_OK) << tape.Message();
    EXPECT_NEAR(ad_value(got), ad_value(wanted), 1e-14);
    for (int k = 0; k < 3; k++) EXPECT_NEAR(gradient[k], ad_adjoint(tape, inputs[k]), 1e-14);
  }
}

}  // namespace
