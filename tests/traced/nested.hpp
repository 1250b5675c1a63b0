// Loops, reductions and scans inside a traced body.
#include "traced/support.hpp"

TEST_F(Traced, NestedLoopsHaveRaggedBoundsAndSeeEachOthersStores) {
  Reals u = Input({1, 3, 4, 2, 6, 100}, ad_shape(2, 3)), work(tape, 2, 3), mean(tape, 2);
  Integers depth = Map({3, 2});
  ad_tape *t = tape;
  parallel_for(t, box(0, 2), [=](Index c) {
    const Real surface = u(c, 0);
    Real &average = mean(c);
    average = 1;
    parallel_for(t, box(0, depth(c)), [&](Index k) {
      work(c, k) = u(c, k) - surface;
      if (k > 0) average += u(c, k);
    });
    const Real sum = parallel_reduce(t, AD_SUM, box(1, depth(c)),
                                     [&](Index k) { return work(c, k) - work(c, k - 1); });
    parallel_for(t, box(0, depth(c)), [&](Index k) { u(c, k) = sum * work(c, k); });
    average += surface * u(c, 1);
  });
  EXPECT_EQ(Values(u), (Numbers{0, 6, 9, 0, 16, 100})) << tape.message();
  EXPECT_EQ(Values(mean), (Numbers{14, 39}));
  EXPECT_EQ(Gradient(mean(0) + mean(1)), (Numbers{1, 4, 3, 0, 17, 0}));
  EXPECT_EQ(Report().calls, 1);
}

TEST_F(Traced, ANestedLoopOnOnePathDoesNotReadOnTheOther) {
  Reals x = Input({1, 5, 2, 7}), y(tape, 3);
  Integers offsets = Map({0, 1, 4});
  ad_tape *t = tape;
  parallel_for(t, box(0, 3), [=](Index row) {
    if (row == 2) return;
    const auto best = parallel_reduce(t, AD_MIN, box(offsets(row), offsets(row + 1)),
                                      [&](Index k, adfold::located &low) {
                                        if (x(k) < low.value) low = {x(k), k};
                                      });
    y(row) = best.value * x(best.at + 1);
  });
  EXPECT_EQ(Values(y), (Numbers{5, 14, 0})) << tape.message();
  EXPECT_EQ(Gradient(Weighted(y)), (Numbers{5, 1, 14, 4}));
}

TEST_F(Traced, TwoScansSolveATridiagonalSystemInEachColumn) {
  // The matrix has 2 on its diagonal and -1 beside it, so the solution for ones is a parabola.
  Reals b = Input({1, 1, 1, 1, 1, 0}, ad_shape(2, 3)), upper(tape, 2, 3), x(tape, 2, 3);
  Integers depth = Map({3, 2});
  ad_tape *t = tape;
  parallel_for(t, box(0, 2), [=](Index c) {
    parallel_scan(t, box(0, depth(c)), std::array<Real, 2>{},
                  [&](Index k, std::array<Real, 2> &above) {
                    const Real pivot = 2 + above[0];
                    upper(c, k) = above[0] = -1 / pivot;
                    x(c, k) = above[1] = (b(c, k) + above[1]) / pivot;
                  });
    parallel_scan(t, box(0, depth(c)), 0.0, [&](Index step, Real &below) {
      const Index k = depth(c) - 1 - step;
      x(c, k) = below = x(c, k) - upper(c, k) * below;
    });
  });
  const Numbers solution = Values(x), expected = {1.5, 2, 1.5, 1, 1, 0};
  const Numbers slopes = Gradient(x(0, 1)), inverse = {0.5, 1, 0.5, 0, 0, 0};
  for (size_t k = 0; k < 6; k++) {
    EXPECT_NEAR(solution[k], expected[k], 1e-15) << tape.message();
    EXPECT_NEAR(slopes[k], inverse[k], 1e-15);
  }
}

TEST_F(Traced, AScanBranchesOnWhatItCarriesAndGivesItsLastState) {
  Reals x = Input({2, 3, 4, 1}), before(tape, 4);
  const auto [level, spills] = parallel_scan(tape, box(0, 4), std::tuple(Real(1), Index(0)),
                                             [=](Index i, std::tuple<Real, Index> &state) {
                                               auto &[water, count] = state;
                                               before(i) = water;
                                               water += x(i);
                                               if (water > 5) water /= 2, count++;
                                             });
  EXPECT_EQ(Values(before), (Numbers{1, 3, 3, 3.5})) << tape.message();
  EXPECT_EQ(spills.number(), 2);
  EXPECT_EQ(Gradient(level), (Numbers{0.25, 0.25, 0.5, 1}));
}

TEST_F(Traced, ALongNestedLoopIsNotUnrolled) {
  Reals x(tape, 2, 5000);
  ad_tape *t = tape;
  static int calls;  // on the stack, it would be refused
  calls = 0;
  Real sum = parallel_reduce(t, AD_SUM, box(0, 2), [&](Index c) {
    return parallel_reduce(t, AD_SUM, box(0, 5000), [&](Index k, Real &s) {
      calls++;
      if (k % 2) s += x(c, k) + 1;
    });
  });
  EXPECT_EQ(sum.value(), 5000) << tape.message();
  EXPECT_LT(calls, 10);
}

TEST_F(Traced, ALoopMayOverwriteWhatAnEarlierOneOverTheSameBoundsHasRead) {
  Reals u = Input({1, 2, 5}, ad_shape(1, 3));
  ad_tape *t = tape;
  parallel_for(t, box(0, 1), [=](Index c) {
    const Real rise =
        parallel_reduce(t, AD_SUM, box(1, 3), [&](Index k) { return u(c, k) - u(c, k - 1); });
    parallel_for(t, box(1, 3), [&](Index k) { u(c, k) /= rise; });
  });
  EXPECT_EQ(Values(u), (Numbers{1, 0.5, 1.25})) << tape.message();
}

TEST_F(Traced, AReferenceThatIsHeldOverANestedLoopSeesLaterWrites) {
  Reals u = Input({1, 2, 3, 4}, ad_shape(2, 2)), other(tape, 2, 2), y(tape, 2);
  Integers column = Map({0, 1});
  ad_tape *t = tape;
  parallel_for(t, box(0, 2), [=](Index c) {
    Real &first = u(c, 0);
    const Real &held = u(c, column(c));
    parallel_for(t, box(0, 2), [&](Index k) { other(c, k) = 1; });
    first = 7;
    y(c) = held;
  });
  EXPECT_EQ(Values(y), (Numbers{7, 4})) << tape.message();
}

TEST_F(Traced, CountsAreAccumulatedAndCarriedAsIndices) {
  Reals x = Input({1, -1, 2}), packed(tape, 3);
  const Index count = parallel_scan(tape, box(0, 3), 0, [=](Index i, Index &next) {
    if (x(i) > 0) packed(next++) = x(i);
  });
  EXPECT_EQ(Values(packed), (Numbers{1, 2, 0})) << tape.message();
  EXPECT_EQ(count.number(), 2);
  EXPECT_EQ(parallel_reduce(tape, AD_MAX, box(0, 3),
                            [](Index i, Index &most) { most = max(most, 2 * i); })
                .number(),
            4);
}
