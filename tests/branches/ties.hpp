// An equality between equal numbers is an error just where their derivatives differ.
#ifndef ADFOLD_TESTS_BRANCHES_TIES_HPP
#define ADFOLD_TESTS_BRANCHES_TIES_HPP

#include "branches/support.hpp"

namespace ties {

constexpr int kShortCutLine = __LINE__ + 3;
inline Real Weighted(Real weight, Real y) {
  Real sum = 1;
  if (weight != 0) sum += weight * y;
  return sum;
}

// The status of a sweep after the decisions that `decide` makes on inputs with these numbers.
inline ad_status StatusAfter(const std::vector<double> &numbers,
                             const std::function<bool(const Reals &)> &decide) {
  ad_status statuses[2];
  for (bool traces : {false, true}) {
    ad_tape_options options = {};
    options.trace_origins = traces;
    adfold::tape tape(options);
    const Reals x = tape.inputs(numbers);
    EXPECT_TRUE(decide(x)) << "the numbers decide, as for double";
    statuses[traces] = tape.backward(x[0]);
  }
  EXPECT_EQ(statuses[1], statuses[0]) << "on a tape that traces origins";
  return statuses[0];
}

#define STATUS_AFTER(decision, ...) \
  StatusAfter({__VA_ARGS__}, [](const Reals &x) { return bool(decision); })

TEST(Ties, AShortCutFailsEverySweepAndNamesItsLineAndTheCure) {
  Recording r({0, 5});
  const Real sum = Weighted(r.x[0], r.x[1]);
  EXPECT_EQ(sum.value(), 1);
  for (int sweep = 0; sweep < 2; sweep++) EXPECT_EQ(r.tape.backward(sum), AD_ERROR_BRANCH);
  EXPECT_TRUE(Has(r.tape.message(), Place("ties.hpp", kShortCutLine) + ":")) << r.tape.message();
  EXPECT_TRUE(Has(r.tape.message(), "remove the short cut, or compare value(x)"));
  EXPECT_TRUE(std::isnan(r.tape.adjoint(r.x[0])));

  r.tape.reset();
  r.x = r.tape.inputs({2, 5});
  EXPECT_TRUE(r.Gives(Weighted(r.x[0], r.x[1]), 11, {5, 2}));
}

TEST(Ties, ValuesAndKernelsGoOnAfterOne) {
  Recording r({0});
  const Real sum = Weighted(r.x[0], 5);
  const ad_index i = ad_range(r.tape, 0, 4);
  EXPECT_EQ(adfold::fold(AD_SUM, sum * adfold::index_value(i) + r.x[0], i).value(), 6);
}

TEST(Ties, EverySpellingOfEqualityIsRefused) {
  EXPECT_EQ(STATUS_AFTER(x[0] == 0, 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(!(2.0 != x[0]), 2), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(!x[0], 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(x[0] ? 0 : 1, 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(equal(x[0], 1), 1), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(!islessgreater(x[0], 1), 1), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(x[0] == x[1], 3, 3), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(x[0] == -x[0], 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(floor(x[0]) == x[0], 2), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(x[0] * x[1] == x[0] + x[1], 2, 2), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(x[0] * x[1] == 0, 0, 1e-300), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER((x[0] + x[1]) / 2 == x[0], 1, 1), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(max(x[0], x[1]) == x[2], 4, 1, 4), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(max(x[0], x[1]) == 0, 0, 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(max(x[0], x[1]) + x[2] == 0, 0, 0, 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(equal(max(x[0], x[1]) - x[2], 0), 0, 0, 0), AD_ERROR_BRANCH);
  EXPECT_EQ(STATUS_AFTER(Real(ad_reduce(AD_SUM, 2, x.data())) == 0, 1, -1), AD_ERROR_BRANCH);
}

TEST(Ties, ThoseWithOneDerivativePass) {
  // NOLINTBEGIN(misc-redundant-expression)
  EXPECT_EQ(STATUS_AFTER(x[0] == x[0], 1), AD_OK);
  EXPECT_EQ(STATUS_AFTER(x[0] - x[0] == 0, 1), AD_OK);
  EXPECT_EQ(STATUS_AFTER(sqrt(x[0]) == sqrt(x[0]), 0), AD_OK);
  // NOLINTEND(misc-redundant-expression)
  EXPECT_EQ(STATUS_AFTER(stop_derivative(x[0]) == 2, 2), AD_OK);
  EXPECT_EQ(STATUS_AFTER(value(x[0]) == 0, 0), AD_OK);
  EXPECT_EQ(STATUS_AFTER(floor(x[0]) == 2, 2.5), AD_OK);
  EXPECT_EQ(STATUS_AFTER(max(x[0], 0) == 0, -1), AD_OK);
  EXPECT_EQ(STATUS_AFTER(x[0] * x[1] == x[1] * x[0], 3, 7), AD_OK);
  EXPECT_EQ(STATUS_AFTER((x[0] + x[1]) + x[2] == x[0] + (x[1] + x[2]), 1, 2, 3), AD_OK);
  EXPECT_EQ(STATUS_AFTER(0 * x[0] + floor(x[1]) * x[0] == 0, 3, 0.5), AD_OK);
  EXPECT_EQ(STATUS_AFTER(x[0] + 1e-20 * x[1] == x[0], 1, 1), AD_OK);
  EXPECT_EQ(STATUS_AFTER(exp(x[0]) == INFINITY, 1000), AD_OK);
}

TEST(Ties, UpwindingAtRestTakesOneSide) {
  Recording r({0, 2, 3});
  const Real u = r.x[0];
  EXPECT_TRUE(r.Gives(u > 0 ? u * r.x[1] : u * r.x[2], 0, {3}));
  EXPECT_TRUE(r.Gives(u >= 0 ? u * r.x[1] : u * r.x[2], 0, {2}));
}

TEST(Ties, TheOptionAcceptsTheBranchThatRan) {
  ad_tape_options options = {};
  options.accept_ties = true;
  adfold::tape tape(options);
  const Real weight = tape.input(0);
  ASSERT_EQ(tape.backward(Weighted(weight, 5) + weight), AD_OK);
  EXPECT_EQ(tape.adjoint(weight), 1);
}

TEST(Ties, AUsersDualsCarryTheErrorAndLaterOnesAreSound) {
  const Real earlier = adfold::dual(3, 1), sum = Weighted(adfold::dual(0, 1), 5);
  const Real later = Weighted(adfold::dual(2, 1), 5);
  for (Real failed : {sum, earlier, sin(earlier) + later, later * earlier}) {
    EXPECT_TRUE(std::isnan(failed.tangent()));
    EXPECT_EQ(failed.status(), AD_ERROR_BRANCH);
  }
  EXPECT_EQ(sum.value(), 1);
  EXPECT_TRUE(earlier != 3) << "which fails no further direction";
  EXPECT_EQ(later.tangent(), 5);
}

TEST(Ties, DualsWithOneTangentPass) {
  const Real x = adfold::dual(1, 2);
  EXPECT_EQ(Weighted(adfold::dual(0, 0), adfold::dual(5, 1)).tangent(), 0);
  EXPECT_TRUE(x == adfold::dual(1, 2) && adfold::dual(1, NAN) == adfold::dual(1, NAN));
  EXPECT_FALSE(x < 1);
  EXPECT_EQ(x.tangent(), 2);
  EXPECT_TRUE(max(x, x) != adfold::dual(1, 0)) << "a max of equal tangents is no excuse";
  EXPECT_EQ(x.status(), AD_ERROR_BRANCH);
}

TEST(Ties, DriversFailAlikeInBothModesAndKeepTheValues) {
  const ad_vector_function f = [](ad_tape *, int64_t, const ad_real *x, int64_t m, ad_real *y,
                                  void *) {
    for (int64_t k = 0; k < m; k++) y[k] = Real(x[0]) == 0 ? Real(7) : Weighted(x[0], x[1]);
  };
  adfold::tape tape;
  for (int64_t m : {1, 2}) {
    double x[] = {0, 5}, values[2], jacobian[4];
    EXPECT_EQ(ad_jacobian(tape, f, 2, x, m, values, jacobian, nullptr), AD_ERROR_BRANCH);
    EXPECT_TRUE(Has(tape.message(), "ties.hpp:")) << tape.message();
    EXPECT_EQ(values[0], 7);
    x[0] = 1;
    ASSERT_EQ(ad_jacobian(tape, f, 2, x, m, values, jacobian, nullptr), AD_OK);
    EXPECT_EQ(jacobian[0], 5);
  }
}

TEST(Ties, CSpellsThemWithAdBranch) {
  for (int k = 0; k < SPELLINGS; k++) {
    SCOPED_TRACE(k);
    const auto how = static_cast<spelling>(k);
    int line = 0;
    Recording r({2, 2, 5});
    EXPECT_TRUE(
        r.Gives(with_short_cut(how, r.x[0] * r.x[2], r.x[2] * r.x[0], Real(5), &line), 1, {}));
    EXPECT_TRUE(r.Gives(with_short_cut(how, r.x[0], Real(1), r.x[2], &line), 6, {5, 0, 1}));
    const Real sum = with_short_cut(how, r.x[0], r.x[1], r.x[2], &line);
    EXPECT_EQ(sum.value(), 1);
    EXPECT_EQ(r.tape.backward(sum), AD_ERROR_BRANCH);
    EXPECT_TRUE(Has(r.tape.message(), Place("spelling.c", line) + ":")) << r.tape.message();
    EXPECT_EQ(ad_real_status(with_short_cut(how, ad_dual(2, 1), Real(2), Real(5), &line)),
              AD_ERROR_BRANCH);
  }
}

TEST(Ties, OneThatNoBranchRestsOnPasses) {
  Recording r({0, 5});
  EXPECT_TRUE(r.Gives(with_idle_tie(r.x[0], r.x[1]), 0, {5}));
  const Real condition = equal(r.x[0], 0);
  EXPECT_TRUE(r.Gives(select(condition, r.x[1], 0) + condition, 6, {0, 1}));
  EXPECT_EQ((condition * adfold::dual(1, 3)).tangent(), 3) << "a condition is a constant";
}

TEST(Ties, ABranchOnANodeNamesItsLine) {
  adfold::tape tape;
  const Real node = adfold::index_value(ad_range(tape, 0, 4));
  const int line = __LINE__ + 1;
  EXPECT_FALSE(node < 2);
  EXPECT_EQ(tape.backward(0), AD_ERROR_NODE);
  EXPECT_TRUE(Has(tape.message(), Place("ties.hpp", line))) << tape.message();
}

TEST(Ties, ThoseOnThreadsAreJudgedAcrossLanes) {
  for (bool is_harmful : {false, true}) {
    Recording r(std::vector<double>(4000, 1));
    Reals product(4000);
#pragma omp parallel for num_threads(3)
    for (int k = 1; k < 4000; k++) product[k] = r.x[k] * r.x[k - 1];
    int ties = 0;
#pragma omp parallel for num_threads(3) reduction(+ : ties)
    for (int k = 3999; k > 0; k--)
      ties += product[k] + r.x[0] == r.x[0] + r.x[k - 1] * r.x[is_harmful && k == 77 ? 0 : k];
    EXPECT_EQ(ties, 3999);
    EXPECT_EQ(r.tape.backward(product[1]), is_harmful ? AD_ERROR_BRANCH : AD_OK);
  }
}

TEST(Ties, ThoseInTheBodyOfAReductionAreJudgedToo) {
  for (int terms : {1, 3, 1000}) {
    for (double scale : {0.0, 1.0}) {
      Recording r({1, 1});
      const Real outer = scale * r.x[0] - scale * r.x[1];
      const Real sum = adfold::parallel_reduce(r.tape, AD_SUM, adfold::box(0, 9), [&](int64_t) {
        Real weight = 0;
        for (int k = 0; k < terms; k++) weight += (terms < 1000 ? 1 : scale) * (outer * r.x[0]);
        return Weighted(weight, 5) + r.x[0] * r.x[1];
      });
      if (scale == 0)
        EXPECT_TRUE(r.Gives(sum, 18, {9, 9}));
      else
        EXPECT_EQ(r.tape.backward(sum), AD_ERROR_BRANCH);
    }
  }
}

TEST(Ties, OneInACheckpointedStepFailsTheSweep) {
  Recording r({0});
  ad_real state = Real(1);
  ad_buffer states = ad_buffer_scalars(1, &state), parameters = ad_buffer_scalars(1, r.x.data());
  ad_time_loop loop = {};
  loop.size = sizeof loop;
  loop.budget = 1 << 22;
  loop.state_count = loop.parameter_count = 1;
  loop.state = &states;
  loop.parameters = &parameters;
  loop.step = [](ad_step *step, void *) {
    ad_real &u = step->state->scalars[0];
    u = Weighted(step->parameters->scalars[0], u);
    step->done = step->number == 2;
    return AD_OK;
  };
  ad_checkpoint_loop(r.tape, &loop, nullptr, nullptr, nullptr);
  EXPECT_EQ(r.tape.backward(state), AD_ERROR_BRANCH);
  EXPECT_TRUE(Has(r.tape.message(), Place("ties.hpp", kShortCutLine))) << r.tape.message();
}

}  // namespace ties

#endif
