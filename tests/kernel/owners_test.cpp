// Every way in which the points of a kernel can meet at an element. A GPU finds each its own owner.
#include <cmath>

#include "kernel/executors.hpp"
#include "kernel/twin.hpp"

namespace {

using namespace twin;

class Owners : public OnExecutor {};
ON_INTERPRETERS(Owners);

TEST_P(Owners, AStencilInTwoDimensionsReachesItsCorners) {
  Compare(executor(), [](Twin &t) {
    Array x = t.Input({9, 7}), y = t.Input({9, 7});
    Index i = t.Between(1, 8), j = t.Between(1, 6);
    Real cross = x.At({i - 1, j}) * x.At({i + 1, j}) + x.At({i, j - 1}) * x.At({i, j + 1});
    t.Keep(t.Tabulate(cross * y.At({i - 1, j + 1}) * y.At({i + 1, j - 1}) * y.At({i, j}), {i, j}));
  });
}

TEST_P(Owners, WrappedAndMaskedNeighboursMix) {
  Compare(executor(), [](Twin &t) {
    Array x = t.Input({6, 5});
    Index i = t.Between(1, 6), j = t.Range(5);
    Real below = Select(Inside(i + 1, 6), x.At({i + 1, j}), 2);
    t.Keep(t.Sum(below * x.At({i, (j + 4) % 5}) * x.At({(i + 3) % 6, j}) * x.At({i - 1, 4 - j}),
                 {i, j}));
  });
}

TEST_P(Owners, InterleavedAndOverlappingStridesAreKeptApart) {
  Compare(executor(), [](Twin &t) {
    Array x = t.Input({40});
    Index i = t.Range(12);
    t.Keep(t.Sum(x[i * 3] * x[i * 3 + 1] * x[i * 3 + 5] * x[i * 2] * x[7] * x[7 + i / 12], {i}));
  });
}

TEST_P(Owners, ShiftsThatRunOverARowsEndStillMeetAtOneOwner) {
  Compare(executor(), [](Twin &t) {
    Array x = t.Input({64});
    Index i = t.Between(1, 5), j = t.Range(8), p = i * 8 + j;
    t.Keep(t.Sum(x[p] * x[p - 7] * x[p + 9], {i, j}));
  });
}

TEST_P(Owners, OneElementAndASumInPartsShareAnArray) {
  Compare(executor(), [](Twin &t) {
    Array matrix = t.Constant({200, 4}), x = t.Input({4});
    Index i = t.Range(200), j = t.Range(4), k = t.Range(1);
    t.Keep(t.Sum(matrix.At({i, j}) * x[j] * x[k], {i, j, k}));
  });
}

TEST_P(Owners, RowsAndColumnsAreSummedInParts) {
  Compare(executor(), [](Twin &t) {
    Array matrix = t.Input({3, 200}), x = t.Input({200}), y = t.Input({3});
    Index i = t.Range(3), j = t.Range(200);
    Real term = matrix.At({i, j}) * x[j] * y[i];
    t.Keep(t.Sum(Sin(t.Sum(term, {j})), {i}));
  });
}

TEST_P(Owners, MapsServeColumnsLevelsAndFieldsWithoutLevels) {
  Compare(executor(), [](Twin &t) {
    Array columns = t.Input({11, 4}), levels = t.Input({4, 11}), flat = t.Input({11});
    Index e = t.Range(6), k = t.Range(4);
    Index a = t.IndexMap({1, 1, 2, 5, 5, 11})[e] - 1, b = t.IndexMap({9, 3, 3, 0, 7, 3})[e];
    t.Keep(
        t.Sum(columns.At({a, k}) * columns.At({10 - b, k}) * levels.At({k, b}) * flat[b], {e, k}));
  });
}

TEST_P(Owners, ANewMapInAnOldOnesPlaceIsTransposedAnew) {
  Compare(executor(), [](Twin &t) {
    Array x = t.Constant({20});
    for (int round = 0; round < 3; round++) {
      Array sums = t.Filled({5}, 1);
      Map map = t.RandomMap(20, 5);
      Index e = t.Range(20);
      t.Run({{AD_SUM, x[e], &sums, {map[e]}}});
      t.Keep(sums);
      ad_array_release(map.handle);
    }
  });
}

TEST_P(Owners, ParticlesAndConvolutionsHaveNone) {
  Compare(executor(), [](Twin &t) {
    Array x = t.Input({700}), bins = t.Input({4}), tops = t.Filled({4}, 0), signal = t.Input({30});
    Index p = t.Range(700), cell = Floor((x[p] - 0.5) * 4), i = t.Range(20), j = t.Range(11);
    t.Run({{AD_SUM, Sin(x[p] * 9), &bins, {cell}}, {AD_MAX, Sin(x[p] * 9), &tops, {cell}}});
    t.Keep(bins);
    t.Keep(tops);
    t.Keep(t.Sum(signal[i + j] * x[j], {i, j}));
  });
}

TEST_P(Owners, AScatterByDataKeepsEveryMagnitudeAndWhatIsNotFinite) {
  const double huge = HUGE_VAL, tiny = 0x1p-1074;
  const double terms[][2] = {{1e300, 2e300},     {tiny, 2 * tiny}, {1, 0x1p-52},
                             {0x1p-1022, -tiny}, {huge, 1},        {-huge, 1e308},
                             {huge, -huge},      {NAN, 1},         {-3, 3}};
  const int64_t count = std::size(terms);
  std::vector<double> places(2 * count), sums(count);
  for (int64_t k = 0; k < 2 * count; k++) places[k] = std::floor(static_cast<double>(k) / 2);
  Tape tape(0, executor());
  ad_index i = ad_range(tape, 0, 2 * count);
  ad_array target = ad_array_filled(tape, ad_shape(count), 0);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_with(
      kernel, AD_SUM, ad_at(ad_array_constant(tape, ad_shape(2 * count), terms[0]), i), target,
      ad_index_floor(ad_at(ad_array_constant(tape, ad_shape(2 * count), places.data()), i)));
  ASSERT_EQ(ad_kernel_run(kernel), AD_OK) << tape.Message();
  ASSERT_EQ(ad_array_values(target, sums.data()), AD_OK);
  for (int64_t k = 0; k < count; k++) {
    double expected = terms[k][0] + terms[k][1];
    EXPECT_TRUE(sums[k] == expected || (std::isnan(sums[k]) && std::isnan(expected)))
        << k << ": " << sums[k];
  }
}

TEST_P(Owners, AnExtremeIntoOneElementSharesItsTiesWithTheOldValue) {
  for (const ad_reducer *reducer : {AD_MAX, AD_MIN})
    for (double old : {0.0, 1.0, 3.0, 4.0})
      for (const Numbers &values : {Numbers{2, 3, 1, 3, 1, 2}, Numbers{2, 2, 2, 3, 1, 2}})
        Compare(executor(), [&](Twin &t) {
          Array x = t.Input({3, 2}, values), top = t.Input({}, {old});
          Index i = t.Range(3), j = t.Range(2);
          t.Run({{reducer, x.At({i, j}), &top, {}}});
          t.Keep(t.Tabulate(top.At({}) * x.At({i, j}), {i, j}));
        });
}

TEST_P(Owners, AFoldIntoAnArrayEqualsTheArrayReducer) {
  const double values[] = {2, 3, 1, 3, 1, 0.5}, tangents[] = {1, 2, 4, 8, 16, 32};
  for (const ad_reducer *reducer : {AD_SUM, AD_MAX, AD_MIN, AD_LOGSUMEXP})
    for (int64_t count : {0, 5, 6}) {
      Tape tape(0, executor());
      Numbers gradient(6);
      ad_real x[6];
      ad_inputs(tape, 6, values, x);
      ad_index i = ad_range(tape, 0, count);
      auto fold = [&](ad_array in) {
        return ad_fold(AD_SUM, ad_at(ad_fold_array(reducer, ad_at(in, i), i)));
      };
      ad_real expected = ad_reduce(reducer, count, x);
      ad_real taped = fold(ad_array_input(tape, ad_shape(6), values, gradient.data()));
      ad_real dual = fold(ad_array_dual(tape, ad_shape(6), values, tangents));
      const ad_real both[] = {expected, taped};
      const double seeds[] = {1, 1};
      ASSERT_EQ(ad_backward_seeded(tape, 2, both, seeds), AD_OK) << tape.Message();
      EXPECT_DOUBLE_EQ(ad_value(taped), ad_value(expected));
      EXPECT_DOUBLE_EQ(ad_value(dual), ad_value(expected));
      double tangent = 0;
      for (int k = 0; k < 6; k++) {
        EXPECT_NEAR(gradient[k], ad_adjoint(tape, x[k]), 1e-15);
        tangent += tangents[k] * ad_adjoint(tape, x[k]);
      }
      EXPECT_NEAR(ad_tangent(dual), tangent, 1e-13);
    }
}

TEST_P(Owners, AMinimumOfDualsKeepsItsZerosSign) {
  const double values[] = {2, 0, 1, 3};
  Tape tape(0, executor());
  ad_index i = ad_range(tape, 0, 4);
  ad_array least =
      ad_fold_array(AD_MIN, ad_at(ad_array_dual(tape, ad_shape(4), values, values), i), i);
  EXPECT_EQ(ad_value(ad_fold(AD_SUM, ad_div(1, ad_at(least)))), HUGE_VAL);
}

TEST_P(Owners, AFoldIntoAnArrayNamesItsFaults) {
  Tape tape(0, executor());
  ad_array x = ad_array_filled(tape, ad_shape(3), 1);
  ad_index i = ad_range(tape, 0, 4), j = ad_range(tape, 0, 3);
  for (const ad_reducer *reducer : {AD_SUM, AD_MAX})
    EXPECT_EQ(ad_array_status(ad_fold_array(reducer, ad_at(x, i), i)), AD_ERROR_RANGE);
  EXPECT_EQ(ad_array_status(ad_fold_array(AD_SUM, ad_at(x, j), i)), AD_ERROR_SHAPE);
  EXPECT_EQ(ad_array_status(ad_fold_array(nullptr, ad_at(x, j), j)), AD_ERROR_ARGUMENT);
}

TEST_P(Owners, TheFirstNanWinsAnExtremeIntoOneElement) {
  const double values[] = {1, NAN, 5, NAN};
  for (double old : {2.0, static_cast<double>(NAN)}) {
    Tape tape(0, executor());
    Numbers gradient(4);
    double by_old = -1;
    ad_array x = ad_array_input(tape, ad_shape(4), values, gradient.data());
    ad_array top = ad_array_input(tape, ad_shape{}, &old, &by_old);
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, AD_MAX, ad_at(x, ad_range(tape, 0, 4)), top);
    ad_kernel_run(kernel);
    ad_real result = ad_fold(AD_SUM, ad_at(top));
    ASSERT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
    EXPECT_TRUE(std::isnan(ad_value(result)));
    EXPECT_EQ(by_old, std::isnan(old));
    EXPECT_EQ(gradient, (Numbers{0, 1 - by_old, 0, 0}));
  }
}

}  // namespace
