// Bodies that cannot be traced are still right, and the tape says why.
#include "traced/spelling.h"
#include "traced/support.hpp"

class Untraced : public Traced {
 protected:
  Untraced() : Traced(false) {}

  testing::AssertionResult WasRefusedFor(const std::string &words, int row = 0) const {
    if (Report(row).traced == 0 && std::string(Report(row).reason).find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the reason is: " << Report(row).reason;
  }
};

TEST_F(Untraced, ABodyMayAskForNumbers) {
  const double table[] = {10, 20, 30};
  Reals x = Input({2.5, 0.5});
  const int line = __LINE__ + 1;
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 2), [&](Index i) {
    const std::vector<Real> owned = {x(i)};
    return table[static_cast<int>(owned[0])] * owned[0];
  });
  EXPECT_EQ(Gradient(sum + table_in_c(tape, x.array(), table)), (Numbers{60, 20}));
  EXPECT_TRUE(WasRefusedFor("asks a real for its number"));
  EXPECT_TRUE(WasRefusedFor("asks a real for its number", 1));
  EXPECT_NEAR(Report().line, line + 1.5, 1.5);  // compilers give a call's first line or its last
}

TEST_F(Untraced, PlainArraysAreWrittenOnceAtEachPoint) {
  std::vector<Real> x = tape.inputs({1, 2, 3}), y = x;
  int visits[3][2] = {};
  parallel_for(tape, box(0, 3), [&](Index i) { y[size_t(i)] *= x[size_t(i)]; });
  parallel_for(tape, box<2>({0, 0}, {3, 2}), [&](Index i, Index j) { visits[i][j]++; });
  ASSERT_EQ(tape.backward(y[0] + y[1] + y[2]), AD_OK) << tape.message();
  EXPECT_EQ(tape.adjoints(x), (Numbers{2, 4, 6}));
  for (const auto &row : visits) EXPECT_EQ(row[0] * row[1], 1);
  EXPECT_TRUE(WasRefusedFor("too many values"));
}

TEST_F(Untraced, ALoopWithNoBoundEndsAndIsNamed) {
  Reals x = Input({9, 3}), y(tape, 2);
  const int line = __LINE__ + 3;
  parallel_for(tape, box(0, 2), [=](Index i) {
    Real v = x(i);
    while (v > 1) v /= 2;
    for (;;) {
      v *= 3;
      if (v > 2 && v > 1.5) break;
    }
    y(i) = v;
  });
  EXPECT_EQ(Gradient(Weighted(y)), (Numbers{9. / 16, 1.5}));
  EXPECT_TRUE(WasRefusedFor("untraced.hpp:" + std::to_string(line) + " (512 times)"));
}

TEST_F(Untraced, TooManyPathsAreToldWhereTheyMultiply) {
  Reals x = Input({1, -1}), y(tape, 1);
  const int line = __LINE__ + 3;
  parallel_for(tape, box(0, 1), [=](Index i) {
    for (int k = 0; k < 20; k++)
      if (x(i + k % 2) * (k + 1) > 0) y(i) += x(i);
  });
  EXPECT_EQ(Gradient(y(0)), (Numbers{10, 0}));
  EXPECT_TRUE(WasRefusedFor("untraced.hpp:" + std::to_string(line) + " ("));
}

TEST_F(Untraced, AnAccumulatorThatIsNoReductionRunsInOrder) {
  Reals x = Input({1, 2, 3}), y(tape, 3);
  Real horner =
      parallel_reduce(tape, AD_SUM, box(0, 3), [=](Index i, Real &s) { s = 2 * s + x(i); });
  parallel_reduce(tape, AD_SUM, box(0, 3), [=](Index i, Real &s) { y(i) = s += x(i); });
  parallel_scan(tape, box(1, 3), 0.0, [=](Index i, Real & /*unused*/) { y(i) += y(i - 1); });
  EXPECT_EQ(Gradient(horner), (Numbers{4, 2, 1}));
  EXPECT_EQ(Values(y), (Numbers{1, 4, 10}));
  EXPECT_TRUE(WasRefusedFor("not only joined"));
  EXPECT_TRUE(WasRefusedFor("depends on the accumulator", 1));
  EXPECT_TRUE(WasRefusedFor("a scan reads", 2));
}

TEST_F(Untraced, ABodyMayWriteIntegersAndWalkALongRow) {
  Reals x = Input(Numbers(400, 2)), y(tape, 2);
  Integers twice(tape, 2);
  parallel_for(tape, box(0, 2), [=](Index i) { twice(i) = 200 * i; });
  parallel_for(tape, box(0, 2), [=](Index i) {
    const Real *row = &x(twice(i));
    for (int k = 0; k < 200; k++) y(i) += row[k];
  });
  EXPECT_EQ(Values(y), (Numbers{400, 400})) << tape.message();
  EXPECT_TRUE(WasRefusedFor("view of integers"));
  EXPECT_TRUE(WasRefusedFor("runs on", 1));
}

TEST_F(Untraced, AnExceptionAtAPointReachesTheCaller) {
  Reals x = Input({4, -9}), y(tape, 2);
  const auto root = [=](Index i) {
    if (x(i) < 0) throw std::domain_error("negative");
    y(i) = sqrt(x(i));
  };
  EXPECT_THROW(parallel_for(tape, box(0, 2), root), std::domain_error);
  EXPECT_EQ(y.status(), AD_ERROR_CALLBACK);
  EXPECT_TRUE(Says("threw an exception at (1)"));
}

TEST_F(Untraced, NestedLoopsTermsAndRequirementsWorkPointByPoint) {
  Reals x = Input({3, 5, 5, 1});
  Real winner;
  int64_t where = 0;
  ad_tape *t = tape;
  const auto body = [=](Index i, Real *terms) {
    adfold::require(x(i).value() > 2, "too small");
    terms[0] = parallel_reduce(t, AD_MAX, box(0, i + 1), [&](Index k) { return x(k); });
  };
  adfold::parallel_reduce_many(t, {ad_into_loc(AD_MAX, 1, &winner, &where)}, box(0, 3), body);
  EXPECT_EQ(where, 1);
  EXPECT_EQ(Gradient(winner), (Numbers{0, 1, 0, 0}));
  EXPECT_EQ(adfold::parallel_reduce_many(t, {ad_into(AD_SUM, &winner)}, box(0, 4), body),
            AD_ERROR_REQUIREMENT);
  EXPECT_TRUE(Says("a requirement failed at (3): too small"));
}

TEST_F(Untraced, ALoopInsideOneThatTakesIntegersRunsInItsBody) {
  Reals x = Input({1, 2, 3, 4}, ad_shape(2, 2));
  ad_tape *t = tape;
  Real sum = parallel_reduce(t, AD_SUM, box(0, 2), [=](int64_t row) {
    return parallel_reduce(t, AD_PROD, box(0, 2), [&](Index k) { return x(row, k); });
  });
  EXPECT_EQ(Gradient(sum), (Numbers{2, 1, 4, 3}));
  EXPECT_TRUE(WasRefusedFor("inside a loop that is not traced"));
}

TEST_F(Untraced, ANestedLoopMaySetAVariableOfTheBodyAroundIt) {
  Reals x = Input({1, 5, 2, 3}, ad_shape(2, 2)), y(tape, 2);
  ad_tape *t = tape;
  // AddressSanitizer would move the variable to the heap.
  parallel_for(
      t, box(0, 2), [=](Index c) __attribute__((no_sanitize("address"))) {
        bool any = false;
        parallel_for(t, box(0, 2), [&](Index k) {
          if (x(c, k) > 4) any = true;
        });
        y(c) = any ? x(c, 0) : -x(c, 0);
      });
  EXPECT_EQ(Values(y), (Numbers{1, -2}));
  EXPECT_TRUE(WasRefusedFor("sets a variable of the body around it"));
}

TEST_F(Untraced, AScanMayReadItsStoresAtACarriedIndex) {
  Reals x = Input({1, 2, 4});
  using State = std::tuple<Index, Real>;
  const State last = parallel_scan(tape, box(0, 3), State{}, [=](Index i, State &state) {
    auto &[previous, sum] = state;
    sum += x(previous);
    x(i) *= 10;
    previous = i;
  });
  EXPECT_EQ(Gradient(std::get<1>(last)), (Numbers{11, 10, 0}));
}

TEST_F(Untraced, AWinnersPlaceMayDependOnTheWinnerBefore) {
  Reals x = Input({1, 5, 5.5});
  const auto best = parallel_reduce(tape, AD_MAX, box(0, 3), [=](Index i, adfold::located &top) {
    const bool is_clear = top.value < x(i) - 1;
    if (x(i) > top.value) top = {x(i), is_clear ? i : Index(0)};
  });
  EXPECT_EQ(best.at.number(), 0);
  const auto clear = parallel_reduce(tape, AD_MAX, box(0, 3), [=](Index i, adfold::located &top) {
    if (x(i) > top.value) top = {x(i), x(i) > top.value + 1 ? i : Index(0)};
  });
  EXPECT_EQ(clear.at.number(), 0);
  Reals tied = Input({1, 5, 5});
  const auto last = parallel_reduce(tape, AD_MAX, box(0, 3), [=](Index i, adfold::located &top) {
    if (tied(i) >= top.value) top = {tied(i), tied(i) > top.value ? i : Index(0)};
  });
  EXPECT_EQ(last.at.number(), 0);
}

// NOLINTNEXTLINE(misc-no-recursion): it halves its argument
inline Real Leaves(Real size, int *alive) {
  if (size < 1) return size;
  const std::shared_ptr<int> held(&++*alive, [](int *count) { --*count; });
  return Leaves(size / 2, alive) + Leaves(size / 2 - 0.125, alive);
}

TEST_F(Untraced, ARecursionWithNoBoundIsLeftWithItsDestructorsRun) {
  Reals x = Input({1.5});
  int alive = 0;
  Real sum =
      parallel_reduce(tape, AD_SUM, box(0, 1), [&](Index i) { return Leaves(x(i), &alive); });
  EXPECT_EQ(Gradient(sum), Numbers{1});
  EXPECT_EQ(alive, 0);
}
