// Recurrences along one range.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_RECURRENCES_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_RECURRENCES_HPP

#include "kernel/models/models.hpp"

namespace models {

class Recurrences : public Models {};
ON_INTERPRETERS(Recurrences);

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

}  // namespace models

#endif
