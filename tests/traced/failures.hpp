// What must be an error, and not a wrong number.
#include "traced/support.hpp"

TEST_F(Traced, ABodyThatCountsItsCallsIsAnError) {
  Reals x;
  int calls = 0;
  Real total;
  ad_tape *t = tape;
  const auto fails = [&](const auto &body) {
    tape.reset();
    x = Input({1, -2});
    Reals y(t, 2);
    EXPECT_EQ(parallel_for(t, box(0, 2), [&](Index i) { y(i) = 1, body(y(i), i); }),
              AD_ERROR_CHANGED);
    EXPECT_TRUE(Says("called again"));
  };
  fails([&](Real &y, Index) { y = calls++; });
  fails([&](Real &y, Index i) { y = x(i) > 0 ? x(i) : x(i) * ++calls; });
  fails([&](Real &, Index i) { total += x(i); });
  fails([&](Real &y, Index) {
    const int call = calls++;
    y = parallel_reduce(t, AD_SUM, box(0, 2), [&](Index k) { return x(k) * call; });
  });
  EXPECT_EQ(tape.backward(0), AD_ERROR_CHANGED);
}

// AddressSanitizer would move the counter to the heap.
template <class Number>
__attribute__((no_sanitize("address"))) static ad_status CountWet(ad_tape *t, const Reals &h,
                                                                  Number step) {
  Number wet = 0;
  return parallel_for(t, box(0, 3), [&](Index i) {
    if (h(i) > 0) wet += step;
  });
}

TEST_F(Traced, ACounterThatTheBodyNeverReadsIsAnErrorInEveryCall) {
  const auto fails = [&](auto step) {
    tape.reset();
    EXPECT_EQ(CountWet(tape, Input({1, -2, 3}), step), AD_ERROR_CHANGED) << +step;
    EXPECT_TRUE(Says("adds to a plain variable"));
  };
  fails(1), fails(-1), fails(size_t{3}), fails(1.0), fails(0.01);
}

TEST_F(Traced, ScratchSpaceOutsideTheBodyIsNoCounter) {
  Reals x = Input({1, -2});
  const Real a = tape.input(2), b = tape.input(3);
  Real weight, element, term;
  Index place;
  int k;
  std::vector<double> ones;
  const Real sum = parallel_reduce(tape, AD_SUM, box(0, 2), [&](Index i) {
    ones = std::vector<double>(2, 1);
    weight = a * b, place = i, element = x(i), term = 0;
    for (k = 0; k < 2; k++) term += x(place) > 0 ? ones[1] * weight * element : element;
    return term;
  });
  EXPECT_EQ(sum.value(), 8) << tape.message();
  EXPECT_EQ(Gradient(sum), (Numbers{12, 2}));
}

TEST_F(Traced, AValueThatLeavesTheBodyCarriesAnError) {
  Reals x = Input({1, 2});
  Real first;
  parallel_for(tape, box(0, 2), [&](Index i) {
    if (i == 0) first = x(i);
  });
  EXPECT_EQ(tape.backward(first + 1), AD_ERROR_STALE);
}

TEST_F(Traced, PointsThatMeetInAnElementAreAnError) {
  ad_tape *t = tape;
  const auto fails = [&](const char *words, const auto &body) {
    tape.reset();
    const Reals u = Input({1, 2, 3, 4});
    const Integers map = Map({0, 0, 2});
    EXPECT_EQ(parallel_for(t, box(0, 3), [&](Index i) { body(u, map, i); }), AD_ERROR_RANGE);
    EXPECT_TRUE(Says(words));
    EXPECT_EQ(u.status(), AD_ERROR_RANGE);
  };
  fails("assigned 2 times", [](const Reals &u, const Integers &map, Index i) { u(map(i)) = i; });
  fails("assigned 3 times", [](const Reals &u, const Integers &, Index) { u(0) = 1; });
  fails("the point (1) uses", [](const Reals &u, const Integers &, Index i) { u(i + 1) = u(i); });
  fails("the point (0) uses",
        [](const Reals &u, const Integers &map, Index i) { u(map(i)) += sin(u(map(i))); });
  fails("the point (0) uses", [](const Reals &u, const Integers &, Index i) {
    if (u(i) > 0) u(i) = u(i + 1);
  });
  fails("the point (0, 1) uses", [=](const Reals &u, const Integers &, Index i) {
    if (i == 0) parallel_for(t, box(0, 3), [&](Index k) { u(k + 1) = u(k); });
  });
  fails("uses an element",
        [](const Reals &u, const Integers &, Index i) { u(i) = i == 0 ? u(3) : u(i - 1); });
  fails("index 4 is outside", [](const Reals &u, const Integers &, Index i) { u(i + 2) = 0; });
}

TEST_F(Traced, ARequirementNamesTheLoopTheTextAndThePoint) {
  Reals volume = Input({1, 2, 0, -1}, ad_shape(2, 2)), y(tape, 2, 2);
  const auto invert = [=](Index i, Index j) {
    adfold::require(volume(i, j) > 0, "a volume is not positive: 100%s");
    y(i, j) = 1 / volume(i, j);
  };
  EXPECT_EQ(parallel_for(tape, box<2>({0, 0}, {1, 2}), invert), AD_OK);
  EXPECT_EQ(Values(y), (Numbers{1, 0.5, 0, 0}));
  EXPECT_EQ(parallel_for(tape, box<2>({0, 0}, {2, 2}), invert), AD_ERROR_REQUIREMENT);
  EXPECT_TRUE(Says("failures.hpp:"));
  EXPECT_TRUE(Says("at (1, 0): a volume is not positive: 100%s"));
  EXPECT_EQ(y.status(), AD_ERROR_REQUIREMENT);
  EXPECT_THROW(adfold::require(false, "outside"), std::runtime_error);
}

TEST_F(Traced, AShortCutAtAnExactTieIsAnError) {
  const auto sweep = [&](const Numbers &weights, Real (*tested)(Real, Real)) {
    tape.reset();
    Reals w = Input(weights);
    const Real top = parallel_reduce(tape, AD_MAX, box(0, 2), [=](Index i) { return w(i); });
    return tape.backward(parallel_reduce(tape, AD_SUM, box(0, 2), [=](Index i, Real &sum) {
      if (tested(w(i), top) != 0) sum += 3 * w(i);
    }));
  };
  EXPECT_EQ(sweep({1, 0}, [](Real w, Real) { return w; }), AD_ERROR_BRANCH);
  EXPECT_TRUE(Says("failures.hpp:"));
  EXPECT_EQ(sweep({1, 2}, [](Real w, Real) { return w; }), AD_OK);
  EXPECT_EQ(sweep({1, -2}, [](Real w, Real) { return max(w, 0); }), AD_OK);
  EXPECT_EQ(sweep({1, 0}, [](Real w, Real) { return stop_derivative(w); }), AD_OK);
  EXPECT_EQ(sweep({1, 2}, [](Real w, Real top) { return Real(w == top); }), AD_OK);
}

TEST_F(Traced, TheOptionMakesAnUntracedLoopAnError) {
  Reals x = Input({1, 2});
  Real sum = parallel_reduce(tape, AD_SUM, box(0, 2), [=](Index i) { return x(i).value(); });
  EXPECT_EQ(sum.status(), AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(Says("cannot be traced: the body asks a real for its number"));
}

TEST_F(Traced, AnArraysErrorReachesWhatTheLoopWrites) {
  Reals stale(tape, 2);
  tape.reset();
  Reals y(tape, 2);
  EXPECT_EQ(parallel_for(tape, box(0, 2), [=](Index i) { y(i) = stale(i); }), AD_ERROR_STALE);
  EXPECT_EQ(y.status(), AD_ERROR_STALE);
  tape.reset();
  Reals z(tape, 2);
  EXPECT_EQ(parallel_for(tape, box(0, 2), [=](Index i) { z(i, i) = 1; }), AD_ERROR_SHAPE);
}

TEST_F(Traced, BadArgumentsAreRefused) {
  const auto term = [](Index i) { return i; };
  EXPECT_EQ(parallel_reduce(nullptr, AD_SUM, box(0, 2), term).status(), AD_ERROR_ARGUMENT);
  EXPECT_EQ(parallel_reduce(tape, nullptr, box(0, 2), term).status(), AD_ERROR_ARGUMENT);
  tape.reset();
  EXPECT_EQ(parallel_reduce(tape, AD_SUM, box(0, Index(ad_range(tape, 0, 2))), term).status(),
            AD_ERROR_NODE);
  tape.reset();
  EXPECT_EQ(parallel_reduce(tape, AD_SUM, box(INT64_MIN, INT64_MAX), term).status(),
            AD_ERROR_OVERFLOW);
  tape.reset();
  EXPECT_EQ(ad_traced_for(tape, ad_points(0, 1), nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_trace(tape, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_merged(nullptr, 0, nullptr, nullptr), AD_ERROR_ARGUMENT);
}

TEST_F(Traced, EveryShortageOfMemoryIsANamedError) {
  const double values[] = {1, -2, 3};
  double gradient[3];
  ad_status status = AD_ERROR_MEMORY;
  for (size_t limit = 1; status == AD_ERROR_MEMORY; limit += limit / 16 + 1000) {
    ad_tape_options options = Options(true);
    options.memory_limit = limit;
    const adfold::tape small(options);
    const Reals x(ad_array_input(small, ad_shape(3), values, gradient));
    x(0) *= 2;
    parallel_for(small, box(0, 3), [&](Index i) {
      if (x(i) < 0) x(i) *= x(i);
    });
    status =
        small.backward(parallel_reduce(small, AD_SUM, box(0, 3), [&](Index i) { return x(i); }));
  }
  ASSERT_EQ(status, AD_OK);
  EXPECT_EQ(Numbers(gradient, gradient + 3), (Numbers{2, -4, 1}));
}
