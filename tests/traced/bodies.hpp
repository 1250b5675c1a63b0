// What a body may hold: branches, integers, references, pointers and stores that meet.
#include <algorithm>
#include <thread>

#include "traced/spelling.h"
#include "traced/support.hpp"

TEST_F(Traced, ABodyBranchesReturnsEarlyAndLoopsOverARaggedList) {
  Reals u = Input({1, 2, 4, 8, 16, 32}, ad_shape(3, 2)), next(tape, 3, 2);
  Integers count = Map({1, 2, 0}), neighbour = Map({1, 9, 0, 2, 9, 9}, ad_shape(3, 2));
  Integers depth = Map({2, 2, 1});
  ASSERT_EQ(parallel_for(tape, box<2>({0, 0}, {3, 2}),
                         [=](Index c, Index k) {
                           if (k >= depth(c)) return;
                           next(c, k) = u(c, k);
                           for (int j = 0; j < count(c); j++)
                             next(c, k) -= u(neighbour(c, j), k) / 4;
                           if (next(c, k) < 0) next(c, k) = 0;
                         }),
            AD_OK)
      << tape.message();
  EXPECT_EQ(Values(next), (Numbers{0, 0, 0, 0, 16, 0}));
  Real sum = parallel_reduce(tape, AD_SUM, box<2>({0, 0}, {3, 2}),
                             [=](Index c, Index k) { return next(c, k); });
  EXPECT_EQ(Gradient(sum), (Numbers{1, 1, -0.25, -0.25, 1, 0}));
  EXPECT_EQ(Report().paths, 7);
}

TEST_F(Traced, ALoopOverACompressedRowEndsAtTheLongestRow) {
  std::vector<int> starts(200);
  for (size_t row = 1; row < starts.size(); row++)
    starts[row] = starts[row - 1] + static_cast<int>(row % 3);
  Reals x = Input(Numbers(static_cast<size_t>(starts.back()), 2));
  Integers start = Map(starts);
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 199), [=](Index row, Real &s) {
    for (Index k = start(row); k < start(row + 1); k++) s += x(k);
  });
  EXPECT_EQ(sum.value(), 2 * starts.back()) << tape.message();
  EXPECT_EQ(Report().paths, 3);
}

TEST_F(Traced, TheSameLoopsAreWrittenInC) {
  Reals x = Input({1, 4, 2, 7}), y(tape, 3);
  Real sum = rises_in_c(tape, x.array(), y.array());
  EXPECT_EQ(sum.value(), 34) << tape.message();
  EXPECT_EQ(Gradient(sum), (Numbers{-6, 6, -10, 10}));
  EXPECT_NE(std::string(Report().file).find("spelling.c"), std::string::npos);
}

TEST_F(Traced, IndicesHaveTheOperatorsOfIntegers) {
  const auto formula = [](auto i) {
    decltype(i) j = i * 3 - 7;
    j += i / 2 + j % 4 - (-j) / 3;
    j ^= (i & 5) | (i << 2);
    const decltype(i) before = j++;
    return (~j >> 1) + (i > 4 ? i - 1 : 0) + 100 / (i + 1) + before * i;
  };
  Reals y(tape, 9);
  ASSERT_EQ(parallel_for(tape, box(0, 9), [=](Index i) { y(i) = formula(i) + 0.5; }), AD_OK)
      << tape.message();
  for (int64_t i = 0; i < 9; i++) {
    EXPECT_EQ(y(i).value(), static_cast<double>(formula(i)) + 0.5) << i;
    EXPECT_EQ(formula(Index(i)).number(), formula(i));
  }
}

TEST_F(Traced, AnIndexIsARealInAFormula) {
  Real sum = parallel_reduce(tape, AD_SUM, box(3, 5), [](Index i) {
    return sqrt(i * i) * cos(0 * i) + floor(i / 2.0) + exp2(i);
  });
  EXPECT_EQ(sum.value(), 7 + 3 + 24) << tape.message();
}

TEST_F(Traced, IndicesServeInKernelCalls) {
  Reals x = Input({1, 2, 4, 8});
  Index i = ad_range(tape, 0, 2);
  EXPECT_EQ(adfold::fold(AD_SUM, adfold::at(x.array(), 2 * i + 1) * i, i).value(), 8);
  Real traced = parallel_reduce(tape, AD_SUM, box(0, 2),
                                [=](Index k) { return adfold::at(x.array(), 2 * k + 1) * k; });
  EXPECT_EQ(Gradient(traced), (Numbers{0, 0, 0, 1}));
}

TEST_F(Traced, ASwitchOnAFlagHasAPathForEachValueThatOccurs) {
  Reals x = Input({1, 2, 3, 4, 5}), y(tape, 5);
  Integers flags = Map({0x10, 0x41, 0x10, 0x01, 0x40});
  int defaults = 0;
  parallel_for(tape, box(0, 5), [&](Index i) {
    switch (flags(i) & 0x70) {
      case 0x10:
        y(i) = -x(i);
        break;
      case 0x40:
        y(i) = x(i) * x(i);
        break;
      case 0:
        break;
      default:
        defaults++;
    }
  });
  EXPECT_EQ(Values(y), (Numbers{-1, 4, -3, 0, 25})) << tape.message();
  EXPECT_EQ(defaults, 0);
  EXPECT_EQ(Report().paths, 3);
}

inline void ScaleRow(const int *order, const Real *from, Real *to, Real &last) {
  for (int k = 0; k < 3; k++) to[k] = (k + 1) * from[order[k]];
  last = std::max(to[0], to[2]);
}

TEST_F(Traced, HelpersTakePointersReferencesAndRows) {
  Reals x = Input({1, 2, 3, 0.5, 0, 9}), y(tape, 2, 3), top(tape, 2), sums(tape, 2);
  parallel_for(tape, box(0, 2), [=](Index c) {
    const int order[] = {2, 1, 0};
    ScaleRow(order, &x(3 * c), &y(c, 0), top(c));
    const Reals row = y.subview(c), tail = row.subview(std::pair(1, 3));
    for (int k = 0; k < tail.extent(0); k++) sums(c) += tail[k];
  });
  EXPECT_EQ(Values(y), (Numbers{3, 4, 3, 9, 0, 1.5})) << tape.message();
  EXPECT_EQ(Values(sums), (Numbers{7, 1.5}));
  EXPECT_EQ(Gradient(Weighted(top)), (Numbers{0, 0, 1, 0, 0, 2}));
}

TEST_F(Traced, AnyPointMayAddToAnElement) {
  Reals x = Input({1, 2, 4}), bins = Constant({10, 20}), total(tape, 1), most = Constant({3, 3});
  Integers from = Map({0, 1, 1}), to = Map({1, 1, 0});
  parallel_for(tape, box(0, 3), [=](Index e) {
    bins(from(e)) -= x(e);
    bins(to(e)) += 3 * x(e);
    total(0) += 1;
    if (x(e) > most(to(e))) most(to(e)) = x(e);
  });
  EXPECT_EQ(Values(bins), (Numbers{21, 23})) << tape.message();
  EXPECT_EQ(Values(total), Numbers{3});
  EXPECT_EQ(Values(most), (Numbers{4, 3}));
  EXPECT_EQ(Gradient(Weighted(bins)), (Numbers{5, 4, 1}));
}

TEST_F(Traced, AReadAfterAWriteSeesItWhereTheIndicesMeet) {
  Reals u = Input({1, 2, 3, 4}, ad_shape(2, 2)), y(tape, 2);
  Integers written = Map({0, 1}), read = Map({0, 0});
  parallel_for(tape, box(0, 2), [=](Index c) {
    Real &a = u(c, written(c)), &b = u(c, read(c));
    a = 10 * a;
    y(c) = b;
  });
  EXPECT_EQ(Values(y), (Numbers{10, 3})) << tape.message();
  EXPECT_EQ(Gradient(Weighted(y)), (Numbers{10, 0, 2, 0}));
}

TEST_F(Traced, AnOldValueThatIsPutBackUndoesAWriteToTheSameElement) {
  Reals u = Input({1, 2, 3, 4}, ad_shape(2, 2)), v = Input({1, 2, 3, 4}, ad_shape(2, 2));
  Integers kept = Map({0, 1});
  parallel_for(tape, box(0, 2), [=](Index c) {
    const Real keep = u(c, kept(c));
    u(c, 0) = u(c, 1) = 0;
    u(c, kept(c)) = keep;
  });
  parallel_for(tape, box(0, 2), [=](Index c) {
    const Real a = v(c, 0), b = v(c, kept(c));
    v(c, 0) = a + 10;
    v(c, kept(c)) = b + 100;
  });
  EXPECT_EQ(Values(u), (Numbers{1, 0, 0, 4})) << tape.message();
  EXPECT_EQ(Values(v), (Numbers{101, 2, 13, 104}));
}

TEST_F(Traced, AnyPointMayRaiseAnElementUnderAFurtherCondition) {
  Reals x = Input({1, 9, 4, 2}), most(tape, 2), least = Constant({5, 5});
  Integers bin = Map({0, 0, 0, 1});
  parallel_for(tape, box(0, 4), [=](Index i) {
    if (x(i) < 8 && x(i) >= most(bin(i))) most(bin(i)) = x(i);
  });
  parallel_for(tape, box(0, 4), [=](Index i) {
    if (x(i) < least(bin(i)) && i > 0) least(bin(i)) = x(i);
  });
  EXPECT_EQ(Values(most), (Numbers{4, 2})) << tape.message();
  EXPECT_EQ(Values(least), (Numbers{4, 2}));
}

TEST_F(Traced, AHaloFillAndARedBlackSweepWorkInPlace) {
  Reals u = Input({0, 1, 2, 4, 8, 0, 0, 3, 5, 7, 9, 0});
  parallel_for(tape, box(0, 2), [=](Index row) {
    u(6 * row) = u(6 * row + 4);
    u(6 * row + 5) = u(6 * row + 1);
  });
  EXPECT_EQ(Values(u), (Numbers{8, 1, 2, 4, 8, 1, 9, 3, 5, 7, 9, 3})) << tape.message();
  for (int colour : {1, 0})
    parallel_for(tape, box(1, 5), [=](Index i) {
      if (i % 2 == colour) u(i) = u(i - 1) + u(i + 1);
    });
  EXPECT_EQ(Values(u), (Numbers{8, 10, 20, 10, 11, 1, 9, 3, 5, 7, 9, 3})) << tape.message();
  EXPECT_EQ(Gradient(u(2)), (Numbers{0, 0, 2, 0, 2, 0, 0, 0, 0, 0, 0, 0}));
}

TEST_F(Traced, APeriodicNeighbourIsOneWrappedRead) {
  Reals x = Input({1, 2, 4, 8}), y(tape, 4);
  ad_tape_explain(tape, true);
  parallel_for(tape, box(0, 4),
               [=](Index i) { y(i) = x(i + 1 < 4 ? i + 1 : 0) - x(i == 0 ? 3 : i - 1); });
  EXPECT_EQ(Values(y), (Numbers{-6, 3, 6, -3})) << tape.message();
  EXPECT_EQ(std::string(ad_tape_explanation(tape)).find("choose"), std::string::npos);
}

TEST_F(Traced, TheKernelGrowsWithTheBranchesAndNotWithThePaths) {
  Reals x = Input({0.3, -2}), y(tape, 2);
  const auto formula = [](auto v) {
    for (int k = 0; k < 8; k++) {
      if (v > 0.5 * k) v = v * v - 1;
      v = 0.5 * v + k;
    }
    return v;
  };
  ad_tape_explain(tape, true);
  parallel_for(tape, box(0, 2), [=](Index i) { y(i) = formula(x(i)); });
  const std::string text = ad_tape_explanation(tape);
  EXPECT_EQ(Report().paths, 256);
  EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 80) << text;
  EXPECT_EQ(Values(y), (Numbers{formula(0.3), formula(-2.0)}));
}

inline Real Limited(Real a, Real b) {
  if (a * b <= 0) return 0;
  return abs(a) < abs(b) ? a : b;
}

TEST_F(Traced, ThePathsOfMergedFunctionsAdd) {
  Reals x = Input({1, 2, -3, 4}), y(tape, 2);
  parallel_for(tape, box(0, 2), [=](Index i) {
    for (int k = 0; k < 20; k++) y(i) += adfold::merged(Limited, x(2 * i) + k, x(2 * i + 1));
    const auto [larger, which] = adfold::merged(
        [](const Reals &v, Index j) {
          return v(j) > v(j + 1) ? std::pair(v(j), +j) : std::pair(v(j + 1), j + 1);
        },
        x, 2 * i);
    y(i) += larger * which;
  });
  EXPECT_EQ(Values(y), (Numbers{1 + 19 * 2 + 2, 1 + 2 + 3 + 13 * 4 + 12})) << tape.message();
  EXPECT_EQ(Report().paths, 20 * 3 + 2 + 1);
  EXPECT_EQ(Gradient(y(0) + y(1)), (Numbers{1, 20, 3, 16}));
}

TEST_F(Traced, ScalarsThatTheBodyComputesKeepTheirDerivatives) {
  Reals x = Input({1, -2});
  const Real a = tape.input(3), b = tape.input(3);
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 2), [=](Index i) {
    const Real both = a * b;
    return x(i) > 0 ? both * x(i) : x(i) * (a * a) + both;
  });
  EXPECT_EQ(sum.value(), 0) << tape.message();
  EXPECT_EQ(Gradient(sum), (Numbers{9, 9}));
  EXPECT_EQ(tape.adjoint(a), -6);
  EXPECT_EQ(tape.adjoint(b), 6);
}

TEST_F(Traced, DualsPassThrough) {
  const double values[] = {2, -3}, tangents[] = {1, 10};
  Reals x(ad_array_dual(tape, ad_shape(2), values, tangents));
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 2),
                             [=](Index i) { return x(i) < 0 ? -x(i) : x(i) * x(i); });
  EXPECT_EQ(sum.value(), 7);
  EXPECT_EQ(sum.tangent(), -6);
}

TEST_F(Traced, ScratchOnTheHeapOrInAStaticIsSafe) {
  Reals x = Input({1, -2}), y(tape, 2);
  std::vector<int> sign(1);
  parallel_for(tape, box(0, 2), [&](Index i) {
    static Real kept;
    sign[0] = x(i) < 0 ? -1 : 1;
    kept = x(i) * sign[0];
    if (kept > 1.5) kept *= kept;
    y(i) = kept + sign[0];
  });
  EXPECT_EQ(Values(y), (Numbers{2, 3})) << tape.message();
}

TEST_F(Traced, APathThatThrowsIsHarmlessIfNoPointTakesIt) {
  Reals x = Input({4, 9});
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 2), [=](Index i) {
    if (x(i) < 0 || isnan(x(i))) throw std::domain_error("negative");
    return sqrt(x(i));
  });
  EXPECT_EQ(sum.value(), 5) << tape.message();
}

TEST_F(Traced, ThreadsTraceOnOneTapeAtOnce) {
  Reals x = Input({1, 2, 3});
  Real sums[4];
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int k = 0; k < 4; k++)
    threads.emplace_back([&, k] {
      for (int round = 0; round < 5; round++)
        sums[k] += parallel_reduce(tape, AD_SUM, box(0, 3),
                                   [=](Index i) { return x(i) > k ? x(i) : Real(0); });
    });
  for (std::thread &thread : threads) thread.join();
  EXPECT_EQ(Gradient(sums[0] + sums[1] + sums[2] + sums[3]), (Numbers{5, 10, 15}));
  EXPECT_EQ(Report().traced, 20);
}

TEST_F(Traced, BodiesThatTakeIntegersOrAutoRunAsBefore) {
  std::vector<Real> x = tape.inputs({1, 2});
  Reals y = Input({3, 4});
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 2),
                             [&](auto i) { return x[static_cast<size_t>(i)] * y(i); });
  parallel_for(tape, box(0, 2), [&](int64_t i) { y(i) *= y(i); });
  EXPECT_EQ(ad_tape_loop(tape, 0), nullptr);
  EXPECT_EQ(Gradient(sum + Weighted(y)), (Numbers{7, 18}));
  EXPECT_EQ(tape.adjoints(x), (Numbers{3, 4}));
}
