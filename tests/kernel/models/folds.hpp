// Folds with each reducer, nested and located.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_FOLDS_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_FOLDS_HPP

#include "kernel/models/models.hpp"
#include "support/reducer_cases.hpp"

namespace models {

class Folds : public Models {};
ON_INTERPRETERS(Folds);

TEST_P(Folds, EveryReducerAgreesWithItsArrayForm) {
  for (const ad_reducer *reducer : reducer_cases::All()) {
    SCOPED_TRACE(reducer->name);
    AtSizes({0, 1, 2, 3, 4, 5, 16, 19, 129, 343}, [reducer](Twin &t, int64_t n) {
      Index i = t.Range(n);
      t.Keep(t.FoldWide(reducer, Components(Samples(t, reducer, {n}), {i}), {i}));
    });
  }
}

TEST_P(Folds, EveryReducerKeepsTheOrderOfItsRanges) {
  for (const ad_reducer *reducer : reducer_cases::All()) {
    SCOPED_TRACE(reducer->name);
    Check([reducer](Twin &t) {
      Index i = t.Range(3), j = t.Between(1, 6), k = t.Range(2);
      t.Keep(t.FoldWide(reducer, Components(Samples(t, reducer, {3, 6}), {i, j}), {j, k, i}));
    });
  }
}

TEST_P(Folds, EveryReducerNestsAlongEitherAxis) {
  for (const ad_reducer *reducer : reducer_cases::All()) {
    SCOPED_TRACE(reducer->name);
    AtSizes({0, 1, 6, 131}, [reducer](Twin &t, int64_t n) {
      Index i = t.Range(5), j = t.Range(n);
      Reals terms = Components(Samples(t, reducer, {5, n}), {i, j});
      for (const Real &row : t.FoldWide(reducer, terms, {j})) t.Keep(t.Tabulate(row, {i}));
      for (const Real &column : t.FoldWide(reducer, terms, {i})) t.Keep(t.Tabulate(column, {j}));
    });
  }
}

TEST_P(Folds, ANestedFoldMayMeetItsOwnRangeAgain) {
  AtSizes(kFew, [](Twin &t, int64_t n) {
    Array a = t.Input({4, n}), b = t.Input({n, 3});
    Index i = t.Range(4), j = t.Range(n), k = t.Range(3);
    Real softmax = Apply(ad_exp, a.At({i, j}) - t.Fold(AD_LOGSUMEXP, a.At({i, j}), {j}));
    Real product = t.Sum(softmax * b.At({j, k}), {j});
    t.Keep(t.Tabulate(product, {i, k}));
    t.Keep(t.Fold(AD_MIN, t.Fold(AD_MAX, product, {k}), {i}));
  });
}

TEST_P(Folds, ATermNeedNotDependOnItsRange) {
  for (const ad_reducer *reducer : NarrowReducers()) {
    SCOPED_TRACE(reducer->name);
    Check([reducer](Twin &t) {
      Array x = t.Input({4});
      Index i = t.Range(4), j = t.Range(9);
      t.Keep(t.Fold(reducer, t.Parameter(1.25), {j}));
      t.Keep(t.Fold(reducer, 1.5, {i, j}));
      t.Keep(t.Tabulate(t.Fold(reducer, x[i], {j}), {i}));
      t.Keep(t.Fold(reducer, t.Parameter(1.5), {}));
    });
  }
}

TEST_P(Folds, AnOuterMaskCoversANestedFoldThatIsOutOfRange) {
  for (const ad_reducer *reducer : NarrowReducers()) {
    SCOPED_TRACE(reducer->name);
    Check([reducer](Twin &t) {
      Array x = t.Input({20});
      Index i = t.Range(20), j = t.Range(5);
      t.Keep(t.Tabulate(Select(Inside(i, 16), t.Fold(reducer, x[i + j], {j}), x[i]), {i}));
    });
  }
}

TEST_P(Folds, ALocationBringsItsPayload) {
  AtSizes({0, 1, 9, 131}, [](Twin &t, int64_t n) {
    Array a = Samples(t, AD_MAX, {7, n}), b = t.Input({7, n});
    Index i = t.Range(7), j = t.Range(n);
    Reals terms = {Apply(ad_abs, a.At({i, j, 0})), b.At({i, j}) * t.Parameter(2), Value(j), 3.0};
    for (const ad_reducer *reducer : {AD_MAX, AD_MIN}) {
      t.Keep(t.Locate(reducer, terms, {i, j}));
      t.Keep(t.Locate(reducer, terms, {j, i}));
      for (const Real &row : t.Locate(reducer, terms, {j})) t.Keep(t.Tabulate(row, {i}));
    }
  });
}

TEST_P(Folds, AnyNumberOfParametersGetTheirAdjoints) {
  AtSizes({1, 4, 16, 17, 40}, [](Twin &t, int64_t count) {
    Array x = t.Constant({131});
    Index i = t.Range(131);
    Real first = t.Parameter(0.7), sum = first * first;
    for (int64_t k = 1; k < count; k++) sum = Sin(sum) * x[i] + t.Parameter(0.1) * 3.0;
    t.Keep(t.Sum(sum, {i}));
    t.Keep(t.Fold(AD_MAX, sum * x[i], {i}));
    t.Keep(t.Run({{AD_SUM, sum * x[i]}, {AD_SUM, first * x[i]}, {AD_MAX, x[i]}}));
  });
}

}  // namespace models

#endif
