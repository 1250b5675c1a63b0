// Assignments and scatters.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_STORES_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_STORES_HPP

#include <algorithm>
#include <numeric>

#include "kernel/models/models.hpp"

namespace models {

class Stores : public Models {};
ON_INTERPRETERS(Stores);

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

}  // namespace models

#endif
