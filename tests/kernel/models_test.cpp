// All that a kernel can say, against plain loops in the scalar form, in every mode.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernel/executors.hpp"
#include "kernel/twin.hpp"
#include "support/reducer_cases.hpp"

namespace {

using namespace twin;

class Models : public OnExecutor {
 protected:
  static void Check(const Model &model) { Compare(executor(), model); }

  static void AtSizes(const Integers &sizes, const std::function<void(Twin &, int64_t)> &model) {
    for (int64_t n : sizes) {
      SCOPED_TRACE("size " + std::to_string(n));
      if (!HasFailure()) Check([&](Twin &t) { model(t, n); });
    }
  }
};
class Reads : public Models {};
class Folds : public Models {};
class Stores : public Models {};
class Ragged : public Models {};
class Recurrences : public Models {};
class Arrays : public Models {};
class Simulations : public Models {};
ON_INTERPRETERS(Reads);
ON_INTERPRETERS(Folds);
ON_INTERPRETERS(Stores);
ON_INTERPRETERS(Ragged);
ON_INTERPRETERS(Recurrences);
ON_INTERPRETERS(Arrays);
ON_EVERY_EXECUTOR(Simulations);

// Either side of a group of 8, and of a block of 128.
const Integers kAwkward = {1, 2, 7, 9, 127, 128, 129, 261};
const Integers kFew = {1, 5, 67, 131};

// "The last that is not 0" depends on the order.
void JoinLatest(const ad_real *left, const ad_real *right, ad_real *result, void * /*data*/) {
  *result = (ad_select)(*right, *right, *left);
}
constexpr double kZero = 0;
constexpr ad_reducer kLatest = {sizeof(ad_reducer), "Latest", 1,       &kZero,
                                JoinLatest,         nullptr,  nullptr, nullptr};

std::vector<const ad_reducer *> NarrowReducers() {
  return {AD_SUM, AD_PROD, AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2, &kLatest};
}

// An array of a reducer's samples, with the component for its last dimension.
Array Samples(Twin &t, const ad_reducer *reducer, Integers extents) {
  size_t count = std::accumulate(extents.begin(), extents.end(), size_t{1}, std::multiplies<>());
  extents.push_back(reducer->width);
  return t.Input(extents, reducer_cases::Samples(reducer, count));
}

Reals Components(const Array &samples, const Indices &place) {
  Reals terms;
  for (int64_t k = 0; k < samples.extents.back(); k++) {
    Indices indices = place;
    indices.emplace_back(k);
    terms.push_back(samples.At(indices));
  }
  return terms;
}

// Row offsets, with empty rows, and with one row of the given length.
Integers Offsets(Twin &t, int64_t rows, int64_t longest) {
  Integers offsets = {0};
  for (int64_t row = 0; row < rows; row++)
    offsets.push_back(offsets.back() + (row == rows / 3 ? longest : t.Below(5)));
  return offsets;
}

TEST_P(Reads, ShiftsMakeAStencil) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Array x = t.Input({n + 4});
    Index i = t.Between(1, n + 1);
    Real stencil = t.Parameter(0.3) * x[i + -1] * Sin(x[i]) + x[i + 3] / x[i + 1];
    t.Keep(t.Sum(stencil, {i}));
    t.Keep(t.Tabulate(stencil, {i}));
  });
}

TEST_P(Reads, IndicesMayBeReversedStridedOrDivided) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Array x = t.Borrowed({n}), y = t.Input({3 * n}), z = t.Input({n});
    Index i = t.Range(n);
    t.Keep(t.Tabulate(x[Index(n - 1) - i] * y[i * 3 + 2] * z[i / 4], {i}));
    t.Keep(t.Sum(x[i] * x[Index(n - 1) - i] + y[i + i] * y[(i * i) % n], {i}));
  });
}

TEST_P(Reads, RangesMayStartBelowZero) {
  AtSizes(kFew, [](Twin &t, int64_t n) {
    Array x = t.Input({n});
    Index i = t.Between(-n, n);
    t.Keep(t.Tabulate(x[i % n] * x[(i / 3) % n] * Value(i / 2), {i}));
    t.Keep(t.Sum(x[Greater(Lesser(i, n - 1), 0)] * Value(i), {i}));
  });
}

TEST_P(Reads, MatricesMayBeTransposedBroadcastFlattenedOrDiagonal) {
  for (int64_t m : {1, 3, 20}) {
    AtSizes(kFew, [m](Twin &t, int64_t n) {
      Array a = t.Input({m, n}), b = t.Input({n, m}), flat = t.Input({m * n});
      Array row = t.Input({n}), column = t.Input({m}), square = t.Input({m, m});
      Index i = t.Range(m), j = t.Range(n);
      Real product = a.At({i, j}) * b.At({j, i}) * flat[i * n + j];
      t.Keep(t.Tabulate(product + row[j] * column[i] * square.At({i, i}), {i, j}));
      t.Keep(t.Tabulate(product * a.At({0, j}) * b.At({n - 1, i}), {j, i}));
      t.Keep(t.Tabulate(row[j], {i, j}));
      t.Keep(t.Sum(flat[i + j] * column[i], {j, i}));
    });
  }
}

TEST_P(Reads, EveryAxisOfEveryRankCanWrap) {
  const Integers all = {3, 2, 4, 1, 2, 5};
  AtSizes({1, 2, 3, 4, 5, 6}, [&](Twin &t, int64_t rank) {
    Integers extents(all.end() - rank, all.end());
    Array x = t.Input(extents);
    Indices here;
    for (int64_t extent : extents) here.push_back(t.Range(extent));
    Real sum = x.At(here);
    Indices corner = here;
    for (int64_t d = 0; d < rank; d++) {
      Indices there = here;
      corner[d] = there[d] = (here[d] + (d % 2 ? 7 : -1)) % extents[d];
      sum = Sin(sum) * x.At(there);
    }
    t.Keep(t.Tabulate(sum * x.At(corner), here));
    t.Keep(t.Sum(sum, here));
  });
}

TEST_P(Reads, AWrapMayGoRoundManyTimesOrCoverPartOfAnArray) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Array x = t.Input({n + 2}), grid = t.Input({n, n < 10 ? n : 3});
    Index i = t.Range(3 * n + 1);
    t.Keep(t.Tabulate(x[(i + 5) % n] * x[i % n + 2] * x[(i * 2) % n] * x[i % 3], {i}));
    t.Keep(t.Sum(grid.At({(i + 1) % n, i % grid.extents[1]}) * Value(i), {i}));
  });
}

TEST_P(Reads, LookupsGatherAndChain) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Array x = t.Input({n}), table = t.Input({n, 3});
    Map first = t.RandomMap(2 * n, n), second = t.IndexMap(*t.RandomMap(n, n).elements, {}, true);
    Map pairs = t.IndexMap(*first.elements, {n, 2});
    Index e = t.Range(n), k = t.Range(3);
    t.Keep(t.Tabulate(x[first[e]] * x[second[first[e + n]]] * x[pairs.At({e, 1})], {e}));
    t.Keep(t.Tabulate(table.At({first[e], k}) * x[second[0]], {e, k}));
    t.Keep(t.Sum(table.At({first[e], second[e] % 3}) * Value(first[e]), {e}));
  });
}

TEST_P(Reads, AnIndexMayComeFromANumberOrAChoice) {
  AtSizes(kFew, [](Twin &t, int64_t n) {
    Array particles = t.Input({n}), grid = t.Input({17});
    Index p = t.Range(n);
    Real position = particles[p] * 10.0;
    Index cell = Floor(position);
    Real share = position - Value(cell);
    t.Keep(t.Tabulate(grid[cell] * (1.0 - share) + grid[cell + 1] * share, {p}));
    t.Keep(t.Sum(grid[Choose(particles[p] < 1.0, cell, p % 17)] * particles[p], {p}));
  });
}

TEST_P(Reads, AMaskedReadMayBeOutOfRange) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Array x = t.Input({n}), grid = t.Input({3, n}), none = t.Input({0});
    Integers neighbours = *t.RandomMap(n, n + 2).elements;
    for (int64_t &neighbour : neighbours) neighbour--;
    Map map = t.IndexMap(neighbours);
    Index i = t.Range(n), r = t.Range(3);
    auto masked = [&](const Index &k) { return Select(Inside(k, n), Sin(x[k]), 0.5); };
    t.Keep(t.Tabulate(masked(i + -1) * masked(i + 2) * masked(i * 1000) * masked(map[i]), {i}));
    t.Keep(t.Sum(masked(Choose(Inside(i + 1, n), map[i + 1], -5)) * x[i], {i}));
    t.Keep(t.Sum(Select(Inside(i, 0), none[i], x[i]), {i}));
    Real corner = Select(Inside(i + 1, n), grid.At({r + -1, i + 1}), x[i]);
    t.Keep(t.Tabulate(Select(Inside(r + -1, 3), corner, 2.0) * grid.At({r, i}), {r, i}));
  });
}

TEST_P(Reads, ConstantIndicesGiveAScalar) {
  Check([](Twin &t) {
    Array x = t.Input({4, 5});
    Index i = t.Range(4);
    t.Keep(Sin(x.At({3, 4})) * x.At({0, 1}));
    t.Keep(t.Sum(x.At({i, 2}) * x.At({1, 2}), {i}));
  });
}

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

TEST_P(Stores, OnePassGivesSeveralArraysAndFolds) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Array u = t.Input({n}), v = t.Borrowed({n}), w = t.Filled({n}, 2);
    Index i = t.Range(n);
    Real flux = u[i] * v[(i + 1) % n];
    t.Keep(t.Run({{nullptr, v[i] - flux, &u, {i}},
                  {nullptr, Sin(u[(i + -1) % n]), &v, {i}},
                  {AD_SUM, flux, &w, {i}},
                  {AD_MAX, flux},
                  {AD_MIN, flux},
                  {AD_SUM, flux}}));
    for (const Array *array : {&u, &v, &w}) t.Keep(*array);
  });
}

TEST_P(Stores, BoundaryWritesLeaveTheRestAlone) {
  AtSizes({3, 10, 131}, [](Twin &t, int64_t n) {
    Array u = t.Input({4, n}), c = t.Constant({n});
    Index i = t.Between(1, 3), j = t.Between(1, n - 1), edge = t.Range(n);
    t.Run({{nullptr, u.At({i, j + -1}) * u.At({i + 1, j}), &u, {i, j}},
           {nullptr, Sin(u.At({1, edge})), &u, {0, edge}},
           {nullptr, 0.0, &u, {i, 0}},
           {nullptr, t.Parameter(3), &u, {3, n - 1}},
           {nullptr, u.At({2, j}), &c, {j}}});
    t.Keep(u);
    t.Keep(c);
    t.Run({{nullptr, 5.0, &u, {1, edge}}});
    t.Keep(u);
  });
}

TEST_P(Stores, AnAssignmentMayGoThroughAnyOneToOneIndex) {
  AtSizes(kAwkward, [](Twin &t, int64_t n) {
    Integers order(n);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t k = 1; k < n; k++) std::swap(order[k], order[t.Below(k + 1)]);
    Array x = t.Input({n}), y = t.Input({n}), z = t.Input({3 * n}), w = t.Input({2 * n + 1});
    Index i = t.Range(n), k = t.Range(3);
    t.Run({{nullptr, Sin(x[i]), &x, {t.IndexMap(order)[i]}},
           {nullptr, x[i] * y[i], &y, {(i + 3) % n}},
           {nullptr, x[i], &w, {i * 2}},
           {nullptr, y[i], &w, {Index(2 * n - 1) - i * 2}}});
    t.Run({{nullptr, x[i] * Value(k), &z, {k * n + i}}});
    for (const Array *array : {&x, &y, &z, &w}) t.Keep(*array);
  });
}

TEST_P(Stores, AScatterJoinsDuplicatesWithTheOldValue) {
  for (const ad_reducer *reducer : NarrowReducers()) {
    SCOPED_TRACE(reducer->name);
    AtSizes({0, 1, 9, 300}, [reducer](Twin &t, int64_t n) {
      Array x = t.Input({n}), bins = t.Input({23}), grid = t.Filled({5, 4}, 1), one = t.Input({});
      Map a = t.RandomMap(n, 20), b = t.RandomMap(n, 5);
      Index e = t.Range(n), k = t.Range(3);
      t.Run({{reducer, x[e], &bins, {a[e]}}, {reducer, x[e] * bins[b[e]], &bins, {b[e] + 1}}});
      t.Run({{reducer, x[e] + Value(k) * 0.01, &grid, {b[e], k}}, {reducer, x[e], &one, {}}});
      for (const Array *array : {&bins, &grid, &one}) t.Keep(*array);
    });
  }
}

TEST_P(Stores, AScatterKeepsTheOrderInWhichItsRangesWereMade) {
  Check([](Twin &t) {
    Array x = t.Input({6, 9}), bins = t.Filled({3}, 0);
    Index i = t.Range(6), j = t.Range(9);
    t.Keep(t.Run({{&kLatest, x.At({i, j}), &bins, {j % 3}}, {&kLatest, x.At({i, j})}}));
    t.Keep(bins);
  });
}

TEST_P(Stores, AScatteredMaxSharesTiesEvenly) {
  Check([](Twin &t) {
    Array x = t.Input({6}, {3, 3, 1, 3, NAN, NAN}), bins = t.Input({3}, {3, 1, 9});
    Map a = t.IndexMap({0, 0, 1, 0, 2, 2});
    Index e = t.Range(6);
    t.Run({{AD_MAX, x[e], &bins, {a[e]}}, {AD_MAX, t.Parameter(3), &bins, {a[e] / 2}}});
    t.Keep(bins);
  });
}

TEST_P(Stores, PassesOverDifferentRangesAllReadTheOldVersions) {
  for (const ad_reducer *reducer : NarrowReducers()) {
    SCOPED_TRACE(reducer->name);
    Check([reducer](Twin &t) {
      Array x = t.Input({30}), y = t.Input({11});
      Index i = t.Range(30), j = t.Range(11);
      t.Keep(t.Run({{nullptr, y[i % 11] * x[i], &x, {i}},
                    {reducer, x[j] * y[j], &y, {j / 2}},
                    {reducer, x[i], &y, {i % 7}},
                    {reducer, x[i] * y[j] * 0.01 + 1.0}}));
      t.Keep(x);
      t.Keep(y);
    });
  }
}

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

TEST_P(Recurrences, PrefixSumsRunUpAndDown) {
  AtSizes({0, 1, 2, 9, 131}, [](Twin &t, int64_t n) {
    Array x = t.Input({n});
    Index k = t.Between(2, n + 2);
    auto add = [&](const Reals &sum) { return Reals{sum[0] + x[k + -2]}; };
    t.Keep(t.Tabulate(t.Recur(k, AD_DIRECTION_UP, {0.0}, add)[0], {k}));
    t.Keep(t.Tabulate(t.Recur(k, AD_DIRECTION_DOWN, {t.Parameter(2)}, add)[0], {k}));
  });
}

TEST_P(Recurrences, OtherRangesRunInParallelWithSeveralValues) {
  AtSizes({0, 1, 7, 131}, [](Twin &t, int64_t n) {
    Array x = t.Input({n, 6}), start = t.Input({2}), rate = t.Input({6});
    Real damping = t.Parameter(0.8);
    Index i = t.Range(n), k = t.Range(6), m = t.Range(2);
    for (ad_direction direction : {AD_DIRECTION_UP, AD_DIRECTION_DOWN}) {
      Reals carried = t.Recur(k, direction, {start[m], 1.0, 0.0, 4.0}, [&](const Reals &p) {
        return Reals{p[1] * damping, Sin(p[0]) + x.At({i, k}) * rate[k], p[2] + 1.0, 7.0};
      });
      t.Keep(t.Tabulate(carried[0] * carried[2] + carried[3], {i, m, k}));
      t.Keep(t.Sum(carried[1], {k, i, m}));
    }
  });
}

TEST_P(Recurrences, AStepMayFoldMaskAndLookUp) {
  Check([](Twin &t) {
    Array a = t.Input({9, 4}), table = t.Input({3});
    Index k = t.Range(9);
    Reals state = t.Recur(k, AD_DIRECTION_UP, {0.5}, [&](const Reals &p) {
      Index j = t.Range(4);
      Real next = Select(Inside(k + 1, 9), a.At({k + 1, 0}), 0.0);
      return Reals{Sin(p[0] * t.Sum(a.At({k, j}), {j}) + next * table[Floor(p[0] + 1.0)])};
    });
    t.Keep(t.Tabulate(state[0], {k}));
  });
}

TEST_P(Recurrences, SparseRowsEachHaveTheirOwnScan) {
  AtSizes({3, 70}, [](Twin &t, int64_t longest) {
    Map offsets = t.IndexMap(Offsets(t, 80, longest));
    Array x = t.Input({offsets.elements->back()}), y = t.Input({80});
    Index row = t.Range(80), k = t.Between(offsets[row], offsets[row + 1]);
    for (ad_direction direction : {AD_DIRECTION_UP, AD_DIRECTION_DOWN}) {
      auto step = [&](const Reals &p) { return Reals{p[0] * 0.5 + x[k] * y[row]}; };
      t.Run({{nullptr, t.Recur(k, direction, {y[row]}, step)[0], &x, {k}}});
    }
    t.Keep(x);
  });
}

TEST_P(Arrays, StridesMayTransposePadAndReverse) {
  for (const Integers &strides : {Integers{1, 5}, {40, 2}, {-13, 1}, {-1, -7}, {13, 1}}) {
    Check([&](Twin &t) {
      Array lent = t.Borrowed({5, 13}, strides), copied = t.Strided({5, 13}, strides);
      Index i = t.Range(5), j = t.Range(13);
      t.Keep(lent);
      t.Keep(t.Sum(lent.At({i, (j + 1) % 13}) * copied.At({t.RandomMap(5, 5)[i], j}), {i, j}));
      t.Run({{AD_SUM, copied.At({i, 3}), &lent, {i, 2}}});
      t.Keep(lent);
    });
  }
}

TEST_P(Arrays, ScalarsPackAndUnpack) {
  AtSizes({0, 1, 300}, [](Twin &t, int64_t n) {
    Reals scalars;
    Real shared = t.Parameter(2);
    for (int64_t k = 0; k < n; k++)
      scalars.push_back(k % 3 == 0 ? Sin(t.Parameter(0.3)) : k % 3 == 1 ? shared * 2.0 : 4.0);
    Index i = t.Range(n);
    for (int round = 0; round < 2; round++) {
      Array x = t.Pack({n}, scalars);
      scalars = Twin::Unpack(t.Tabulate(x[i] * Sin(x[Index(n - 1) - i]), {i}));
      for (Real &scalar : scalars) scalar = scalar * shared;
    }
    t.Keep(scalars);
  });
}

TEST_P(Arrays, ACopyKeepsItsElementsAndSharesTheDerivative) {
  Check([](Twin &t) {
    Array x = t.Input({20}), y = Twin::Copy(x), z = Twin::Copy(x), unused = t.Input({3});
    Index i = t.Range(10);
    t.Run({{nullptr, Sin(x[i + 3]), &x, {i}}, {AD_SUM, y[i] * z[i], &y, {i * 2}}});
    for (const Array *array : {&x, &y, &z}) t.Keep(*array);
    EXPECT_EQ(ad_array_release(unused.handle), AD_OK);
  });
}

TEST_P(Arrays, ReleaseTakesNothingFromTheSweep) {
  Check([](Twin &t) {
    Array u = t.Input({50});
    for (int step = 0; step < 12; step++) {
      Map map = t.RandomMap(50, 50);
      Index i = t.Range(50), j = t.Between(0, i % 4);
      Array next = t.Tabulate(Sin(u[map[i]]) + t.Sum(u[j] * u[i], {j}) * 0.1, {i});
      EXPECT_EQ(ad_array_release(u.handle), AD_OK);
      EXPECT_EQ(ad_array_release(map.handle), AD_OK);
      EXPECT_EQ(ad_index_release(i.index), AD_OK);
      u = next;
    }
    t.Keep(u);
  });
}

TEST_P(Arrays, EmptyOnesGoThroughEverything) {
  Check([](Twin &t) {
    Array none = t.Input({3, 0}), x = t.Input({3});
    Index i = t.Range(3), j = t.Between(5, 2);
    Array mapped = t.Tabulate(none.At({i, j}) * x[i], {i, j});
    t.Run({{nullptr, x[i], &mapped, {i, j}}, {AD_SUM, mapped.At({i, j}), &x, {t.IndexMap({})[j]}}});
    t.Keep(t.Sum(mapped.At({i, j}), {i, j}));
    t.Keep(mapped);
    t.Keep(x);
  });
}

TEST_P(Simulations, ATimeStepOfRankZeroStaysWithTheExecutor) {
  Check([](Twin &t) {
    Array u = t.Input({150});
    Index i = t.Range(150);
    for (int step = 0; step < 2; step++) {
      Array total = t.Filled({}, 1);
      t.Run({{AD_SUM, u[i], &total, {}}});
      Array dt = t.Tabulate(40.0 / total.At({}), {});
      t.Run({{nullptr, u[i] - dt.At({}) * u[(i + 1) % 150], &u, {i}}});
    }
    t.Keep(u);
  });
}

TEST_P(Simulations, AGaussianMixtureIsATriangleInALogsumexpInASum) {
  Check([](Twin &t) {
    Array x = t.Constant({37, 4}), mean = t.Input({3, 4}), factor = t.Input({3, 4, 4});
    Array weight = t.Input({3});
    Index n = t.Range(37), k = t.Range(3), r = t.Range(4), c = t.Between(0, r + 1);
    Real white = t.Sum(factor.At({k, r, c}) * (x.At({n, c}) - mean.At({k, c})), {c});
    t.Keep(t.Sum(t.Fold(AD_LOGSUMEXP, weight[k] - t.Sum(white * white, {r}) * 0.5, {k}), {n}));
  });
}

TEST_P(Simulations, RaggedColumnsEachSolveATridiagonalSystem) {
  AtSizes({9, 70}, [](Twin &t, int64_t levels) {
    const int64_t columns = 1200 / levels;
    Array off = t.Input({columns, levels}), u = t.Input({columns, levels});
    Index c = t.Range(columns), k = t.Between(0, t.RandomMap(columns, levels + 1)[c]);
    Reals sweep = t.Recur(k, AD_DIRECTION_UP, {0.0, 0.0}, [&](const Reals &above) {
      Real pivot = 4.0 - off.At({c, k}) * above[0];
      return Reals{off.At({c, k}) / pivot, (u.At({c, k}) - off.At({c, k}) * above[1]) / pivot};
    });
    Reals solution = t.Recur(k, AD_DIRECTION_DOWN, {0.0}, [&](const Reals &below) {
      return Reals{sweep[1] - sweep[0] * below[0]};
    });
    t.Run({{nullptr, solution[0], &u, {c, k}}});
    t.Keep(u);
  });
}

TEST_P(Simulations, HexahedraGatherScatterAndFindAMaskedMinimum) {
  Check([](Twin &t) {
    Array x = t.Input({90, 3}), force = t.Filled({90, 3}, 0);
    Map corners = t.IndexMap(*t.RandomMap(8 * 140, 90).elements, {140, 8});
    Index e = t.Range(140), c = t.Range(8), d = t.Range(3), node = corners.At({e, c});
    Real arm = x.At({node, d}) - t.Sum(x.At({node, d}), {c}) / 8.0;
    Real size = t.Sum(arm * arm, {c, d});
    t.Run({{AD_SUM, arm * size, &force, {node, d}}});
    t.Keep(force);
    t.Keep(t.Locate(AD_MIN, {Select(1.5 < size, size, HUGE_VAL), Value(e)}, {e}));
  });
}

TEST_P(Simulations, ASparseMatrixScattersItsLargestEntriesAndMultiplies) {
  Check([](Twin &t) {
    Map offsets = t.IndexMap(Offsets(t, 50, 70));
    int64_t entries = offsets.elements->back();
    Array a = t.Input({entries}), top = t.Input({31});
    Index row = t.Range(50), k = t.Between(offsets[row], offsets[row + 1]);
    Index column = t.RandomMap(entries, 31)[k];
    t.Run({{AD_MAX, a[k], &top, {column}}});
    t.Keep(t.Tabulate(t.Sum(a[k] / top[column], {k}), {row}));
  });
}

TEST_P(Simulations, MatricesMultiplyInOrder) {
  Check([](Twin &t) {
    const ad_reducer *reducer = &reducer_cases::kMatrixProduct;
    Index i = t.Range(256);
    t.Keep(t.FoldWide(reducer, Components(Samples(t, reducer, {256}), {i}), {i}));
  });
}

TEST_P(Simulations, ALargeGridHasWallsAndAPeriodicSide) {
  Check([](Twin &t) {
    const int64_t m = 97, n = 263;
    Array h = t.Borrowed({m, n}), depth = t.Input({n}), wind = t.Input({m});
    Index i = t.Range(m), j = t.Range(n);
    Real north = Select(Inside(i + 1, m), h.At({i + 1, j}), 0.0);
    Real next = h.At({i, (j + -1) % n}) * north + depth[j] * wind[i] * t.Parameter(0.2);
    t.Keep(t.Run({{nullptr, next, &h, {i, j}}, {AD_MAX, next}}));
    t.Keep(t.Tabulate(t.Sum(h.At({i, j}) * h.At({i, j}), {i}), {j}));
  });
}

}  // namespace
