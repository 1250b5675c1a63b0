// Ranges whose bounds depend on other ranges.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_RAGGED_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_RAGGED_HPP

#include "kernel/models/models.hpp"
#include "support/reducer_cases.hpp"

namespace models {

class Ragged : public Models {};
ON_INTERPRETERS(Ragged);

TEST_P(Ragged, TrianglesFoldWithEveryReducerLarge) {
  for (const ad_reducer *reducer : reducer_cases::All()) {
    SCOPED_TRACE(reducer->name);
    AtSizes({1, 6, 67}, [reducer](Twin &t, int64_t n) {
      Array samples = Samples(t, reducer, {2 * n});
      Index i = t.Range(n), below = t.Between(0, i), above = t.Between(i + 1, n);
      t.Keep(t.FoldWide(reducer, Components(samples, {i + below}), {i, below}));
      for (const Real &row : t.FoldWide(reducer, Components(samples, {i + above}), {above}))
        t.Keep(t.Tabulate(row, {i}));
    });
  }
}

TEST_P(Ragged, SparseRowsMayBeEmptyOrHugeLarge) {
  for (const ad_reducer *reducer : NarrowReducers()) {
    SCOPED_TRACE(reducer->name);
    AtSizes({0, 7, 66, 131}, [reducer](Twin &t, int64_t longest) {
      const int64_t rows = longest == 66 ? 45 : 6;
      Map offsets = t.IndexMap(Offsets(t, rows, longest), {}, true);
      int64_t entries = offsets.elements->back();
      Array a = t.Input({entries}), x = t.Input({9}), y = t.Input({9}), b = t.Filled({entries}, 0);
      Map columns = t.RandomMap(entries, 9);
      Index row = t.Range(rows), k = t.Between(offsets[row], offsets[row + 1]);
      Real term = a[k] * x[columns[k]];
      t.Keep(t.Tabulate(t.Fold(reducer, term, {k}), {row}));
      t.Run({{reducer, a[k], &y, {columns[k]}}, {nullptr, term * Value(row), &b, {k}}});
      t.Keep(y);
      t.Keep(b);
    });
  }
}

TEST_P(Ragged, RangesNestAndMayBeNamedInAnyOrder) {
  AtSizes({2, 9, 66}, [](Twin &t, int64_t n) {
    Array x = t.Input({n});
    Index i = t.Between(n > 9 ? n - 2 : 0, n), j = t.Between(1, i + 1), k = t.Between(j + -1, i);
    Real term = x[i] * Sin(x[j] + x[k] * 2.0);
    t.Keep(t.Sum(term, {i, j, k}));
    t.Keep(t.Fold(AD_MAX, term, {k, j, i}));
    t.Keep(t.Sum(x[i] * x[j], {j, i}));
    t.Keep(t.Sum(t.Fold(AD_NORM2, t.Sum(term, {k}) * x[j], {j}), {i}));
    t.Keep(t.Locate(AD_MIN, {term, Value(k)}, {i, j, k}));
    for (const Real &row : t.Locate(AD_MAX, {x[j] * x[i], Value(j)}, {j}))
      t.Keep(t.Tabulate(row, {i}));
  });
}

TEST_P(Ragged, AWindowSlidesAndIsClipped) {
  AtSizes(kFew, [](Twin &t, int64_t n) {
    Array x = t.Input({n});
    Index i = t.Range(n), j = t.Between(Greater(i + -2, 0), Lesser(i + 3, n));
    t.Keep(t.Tabulate(t.Sum(x[j] * x[i], {j}) / t.Sum(1.0, {j}), {i}));
    Index never = t.Between(i + 4, i);
    t.Keep(t.Sum(x[never], {i, never}));
    t.Keep(t.Fold(AD_MAX, x[never], {i, never}));
    t.Keep(t.Fold(AD_LOGSUMEXP, x[never], {i, never}));
    t.Keep(t.Locate(AD_MIN, {x[never], x[i]}, {i, never}));
  });
}

}  // namespace models

#endif
