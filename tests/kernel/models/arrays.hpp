// Arrays' layouts and lifetimes.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_ARRAYS_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_ARRAYS_HPP

#include "kernel/models/models.hpp"

namespace models {

class Arrays : public Models {};
ON_INTERPRETERS(Arrays);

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

}  // namespace models

#endif
