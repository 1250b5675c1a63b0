// Views, and their elements outside loops.
#include <numeric>

#include "traced/support.hpp"

TEST_F(Traced, SetUpCodeReadsAndWritesSingleElements) {
  Reals x = Input({1, 2, 3}), y(tape, 3);
  Integers order(tape, 3);
  for (int k = 0; k < 3; k++) order(k) = 2 - k;
  y(1) = x(0) * x(2);
  parallel_for(tape, box(0, 3), [=](Index i) { y(i) += x(order(i)); });
  const int first = static_cast<int>(order(0));
  y(first) *= y(1);
  order(0) = 1;
  EXPECT_EQ(Values(y), (Numbers{3, 5, 5})) << tape.message();
  EXPECT_EQ(ad_lookup(order.array(), 0).offset, 1);
  EXPECT_EQ(Gradient(Weighted(y)), (Numbers{2 * 3 + 3 * (5 + 3), 2 + 3, 1 + 2 + 3}));
}

TEST_F(Traced, ACopyOfAViewSharesItsArrayAndAMapOutlivesResets) {
  Integers map(tape, 2);
  map(1) = 1;
  ad_array array;
  {
    const Reals a(tape, 2), b(a.array());
    const adfold::view<const Real> c = a;
    b(1) = 5;
    EXPECT_EQ(c(1).value(), 5);
    array = a.array();
  }
  EXPECT_EQ(ad_array_status(array), AD_ERROR_STALE);
  tape.reset();
  EXPECT_EQ(parallel_reduce(tape, AD_SUM, box(0, 2), [=](Index i) { return map(i); }).value(), 1);
  EXPECT_TRUE(std::isnan(Reals::unset(tape, 1)(0).value()));
}

TEST_F(Traced, SubviewsOfSixDimensionsReachTheRightElements) {
  Numbers values(64);
  std::iota(values.begin(), values.end(), 0);
  const Reals x = Input(values, ad_shape(2, 2, 2, 2, 2, 2));
  const Reals part = x.subview(1, adfold::all, 0, std::pair(1, 2), 1);
  ASSERT_EQ(part.rank(), 3);
  EXPECT_EQ(part.size(), 4);
  EXPECT_EQ(part(1, 0, 1).value(), 32 + 16 + 4 + 2 + 1);
  Real sum =
      parallel_reduce(tape, AD_SUM, box(0, 2), [=](Index i) { return part.subview(i, 0)[i]; });
  EXPECT_EQ(sum.value(), 38 + 55) << tape.message();
}

TEST_F(Traced, OneElementOfALongHistoryCostsLittleMemory) {
  const int steps = 40, width = 5000;
  Reals history(tape, steps + 1, width);
  const Real rate = tape.input(1);
  history(0, 7) = 1;
  size_t bytes = 0;
  for (int s = 0; s < steps; s++) {
    if (s == 1) bytes = tape.bytes();
    parallel_for(tape, box(7, 8), [=](Index j) { history(s + 1, j) = history(s, j) * rate; });
    history(s + 1, 7) += rate;
  }
  EXPECT_LT(tape.bytes() - bytes, size_t{8} * steps * width * 10);
  ASSERT_EQ(tape.backward(history(steps, 7)), AD_OK) << tape.message();
  EXPECT_EQ(tape.adjoint(rate), steps + steps * (steps + 1) / 2);
}

TEST_F(Traced, APointerThatRunsOnInALargeArrayIsCaught) {
  Reals x(tape, 100000), y(tape, 100000);
  std::fill_n(y.data(), 100000, Real(1));
  EXPECT_EQ(Values(y), Numbers(100000, 1));
  EXPECT_EQ((&x(0))[50000].status(), AD_ERROR_STALE);
  std::fill_n(&x(0), 100000, Real(1));
  EXPECT_EQ(Weighted(x).status(), AD_ERROR_RANGE);
  EXPECT_TRUE(Says("data()"));
}

TEST_F(Traced, AnElementOutOfRangeFailsItsArrayAndTheTape) {
  Reals x = Input({1, 2});
  x(2) = 5;
  EXPECT_TRUE(Says("index 2 is outside dimension 0 of an array, which has 2 elements"));
  EXPECT_EQ(x.status(), AD_ERROR_RANGE);
  EXPECT_EQ(tape.backward(0), AD_ERROR_RANGE);
  tape.reset();
  EXPECT_EQ(Reals(tape, 2, 2).subview(0)(0, 0).status(), AD_ERROR_SHAPE);
  tape.reset();
  EXPECT_EQ(Reals(Map({1}).array())(0).status(), AD_ERROR_ARGUMENT);
  EXPECT_EQ(Reals()(0).status(), AD_ERROR_ARGUMENT);
}

TEST_F(Traced, AReferenceOutlastsALoopThatReadsItsArray) {
  Reals u = Input({2, 3, 0});
  const Real &first = u(0);
  Real &last = u(2);
  parallel_reduce(
      tape, box(0, 2), [=](Index i, Real &sum) { sum += u(i); }, adfold::into(AD_SUM, last));
  EXPECT_EQ(first.value(), 2);
  EXPECT_EQ(Values(u), (Numbers{2, 3, 5}));
  parallel_for(tape, box(0, 1), [=](Index i) { u(i) *= 2; });
  EXPECT_EQ(first.status(), AD_ERROR_STALE);
  EXPECT_EQ(Gradient(u(0) + u(2)), (Numbers{3, 1, 0}));
}
