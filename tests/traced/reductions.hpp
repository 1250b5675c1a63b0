// Reductions by accumulators and by terms.
#include <algorithm>

#include "traced/support.hpp"

TEST_F(Traced, AnAccumulatorIsRecognisedForEachBuiltInReducer) {
  Reals x = Input({3, -1, 4});
  const auto reduce = [&](const ad_reducer *reducer, Real (*join)(Real, Real)) {
    return parallel_reduce(tape, reducer, box(0, 3), [=](Index i, Real &total) {
      if (x(i) > 0) total = join(total, x(i));
    });
  };
  EXPECT_EQ(reduce(AD_SUM, [](Real t, Real v) { return 2 * v + t - v; }).value(), 7)
      << tape.message();
  EXPECT_EQ(Gradient(reduce(AD_PROD, [](Real t, Real v) { return t * v; })), (Numbers{4, 0, 3}));
  EXPECT_EQ(reduce(AD_MIN, [](Real t, Real v) { return fmin(v, t); }).value(), 3);
  EXPECT_DOUBLE_EQ(reduce(AD_NORM2, [](Real t, Real v) { return hypot(t, v); }).value(), 5);
  EXPECT_DOUBLE_EQ(reduce(AD_LOGSUMEXP, [](Real t, Real v) { return logaddexp(t, v); }).value(),
                   std::log(std::exp(3) + std::exp(4)));
}

TEST_F(Traced, AMaxKeepsTheTieRuleOfItsSpelling) {
  Reals x = Input({5, 1, NAN, 5, 2});
  const auto winners = [&](int end, Real (*join)(Real, Real)) {
    return Gradient(parallel_reduce(tape, AD_MAX, box(0, end), [=](Index i, Real &most) {
      if (end == 5 || i != 2) most = join(most, x(i));
    }));
  };
  EXPECT_EQ(winners(5, [](Real most, Real v) { return v > most ? v : most; }),
            (Numbers{1, 0, 0, 0, 0}));
  EXPECT_EQ(winners(5, [](Real most, Real v) { return std::max(most, v); }),
            (Numbers{1, 0, 0, 0, 0}));
  EXPECT_EQ(winners(5, [](Real most, Real v) { return v >= most ? v : most; }),
            (Numbers{0, 0, 0, 1, 0}));
  EXPECT_EQ(winners(4, [](Real most, Real v) { return most > v ? most : v; }),
            (Numbers{0, 0, 0, 1, 0}));
  EXPECT_EQ(winners(4, [](Real most, Real v) { return max(most, v); }),
            (Numbers{0.5, 0, 0, 0.5, 0}));
}

TEST_F(Traced, AMinMayFollowOtherBranches) {
  Reals x = Input({-3, 0.5, 2, 4});
  Real least = parallel_reduce(tape, AD_MIN, box(0, 4), [=](Index i, Real &low) {
    Real limit = x(i);
    if (x(i) < 0) limit *= x(i);
    if (x(i) < 0 || x(i) > 1)
      if (limit < low) low = limit;
  });
  EXPECT_EQ(Gradient(least), (Numbers{0, 0, 1, 0}));
}

TEST_F(Traced, APointMayOfferSeveralCandidates) {
  Reals x = Input({1, 7, 2, 9, 3, 7}, ad_shape(2, 3));
  const adfold::located best =
      parallel_reduce(tape, AD_MAX, box(0, 2), [=](Index c, adfold::located &top) {
        for (int k = 0; k < 3; k++)
          if (x(c, k) < 8 && x(c, k) > top.value) top = {x(c, k), 3 * c + k};
      });
  EXPECT_EQ(best.at.number(), 1) << tape.message();
  EXPECT_EQ(Gradient(best.value), (Numbers{0, 1, 0, 0, 0, 0}));
  const adfold::located none =
      parallel_reduce(tape, AD_MIN, box(0, 2), [=](Index c, adfold::located &low) {
        if (x(c, 0) < low.value && x(c, 0) < 0) low = {x(c, 0), c};
      });
  EXPECT_EQ(none.at.number(), -1) << tape.message();
  EXPECT_EQ(none.value.value(), HUGE_VAL);
}

inline void Compose(const ad_real *left, const ad_real *right, ad_real *result, void * /*data*/) {
  result[0] = Real(left[0]) * right[0];
  result[1] = Real(left[1]) * right[0] + right[1];
}

TEST_F(Traced, SeveralReductionsShareALoopWithItsStores) {
  const double identity[] = {1, 0};
  const ad_reducer affine{sizeof affine, "affine", 2, identity, Compose, nullptr, nullptr, nullptr};
  Reals x = Input({2, -3, 4});
  Real sum;
  Index positive;
  std::array<Real, 2> map;
  const auto body = [=](Index i, Real &s, Index &n, std::array<Real, 2> &f) {
    s += x(i);
    if (x(i) > 0) n++;
    f = {f[0] * x(i), f[1] * x(i) + 1};
    x(i) = 0;
  };
  ASSERT_EQ(parallel_reduce(tape, box(0, 3), body, adfold::into(AD_SUM, sum),
                            adfold::into(AD_SUM, positive), adfold::into(&affine, map)),
            AD_OK)
      << tape.message();
  EXPECT_EQ(sum.value(), 3);
  EXPECT_EQ(positive.number(), 2);
  EXPECT_EQ(Values(x), (Numbers{0, 0, 0}));
  EXPECT_EQ(map[1].value(), -7);
  EXPECT_EQ(Gradient(map[0] + map[1]), (Numbers{-12, 12, -8}));
}

TEST_F(Traced, TermsComeWithAWinnersPlaceAndPayload) {
  Reals x = Input({1, 2, 6, 3}, ad_shape(2, 2));
  Real count, winner[2];
  int64_t where[2];
  adfold::parallel_reduce_many(tape,
                               {ad_into(AD_SUM, &count), ad_into_loc(AD_MAX, 2, winner, where)},
                               box<2>({5, -1}, {7, 1}), [=](Index i, Index j, Real *terms) {
                                 terms[0] = 1;
                                 terms[1] = x(i - 5, j + 1);
                                 terms[2] = terms[1] * terms[1];
                               });
  EXPECT_EQ(count.value(), 4) << tape.message();
  EXPECT_EQ(where[0], 6);
  EXPECT_EQ(where[1], -1);
  EXPECT_EQ(Gradient(winner[1]), (Numbers{0, 0, 12, 0}));
}

TEST_F(Traced, AnEmptyBoxGivesTheIdentity) {
  EXPECT_EQ(parallel_reduce(tape, AD_MIN, box(3, 3), [](Index i) { return i; }).value(), HUGE_VAL);
  EXPECT_EQ(parallel_scan(tape, box(3, 0), 7.0, [](Index, Real &s) { s *= 2; }).value(), 7);
}
