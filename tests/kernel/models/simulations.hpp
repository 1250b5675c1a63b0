// Kernels as whole programs use them.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_SIMULATIONS_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_SIMULATIONS_HPP

#include "kernel/models/models.hpp"
#include "support/reducer_cases.hpp"

namespace models {

class Simulations : public Models {};
ON_EVERY_EXECUTOR(Simulations);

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

}  // namespace models

#endif
