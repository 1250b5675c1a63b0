// Each way of indexing an array.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_READS_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_READS_HPP

#include "kernel/models/models.hpp"

namespace models {

class Reads : public Models {};
ON_INTERPRETERS(Reads);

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

}  // namespace models

#endif
