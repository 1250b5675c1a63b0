// The report of close calls, and the names that the finite-difference check gives.
#ifndef ADFOLD_TESTS_BRANCHES_REPORTS_HPP
#define ADFOLD_TESTS_BRANCHES_REPORTS_HPP

#include "branches/support.hpp"

namespace reports {

inline adfold::tape Reporting(double margin = 0) {
  ad_tape_options options = {};
  options.report_branches = true;
  options.branch_margin = margin;
  return adfold::tape(options);
}

constexpr int kUpwindLine = __LINE__ + 3;
inline Real Upwind(Real u) {
  if (u > 100) return 0;
  return u > 0 ? 2 * u : 3 * u;
}

TEST(Report, ListsTheLinesAtOrNearTheirBoundary) {
  adfold::tape tape = Reporting();
  int line = 0;
  for (Real u : tape.inputs({0, 0, 3e-8, 1, -2})) {
    Upwind(u);
    with_cut_off(u, &line);
  }
  Upwind(0);  // a constant is not counted
  const ad_branch_site *upwind = ad_tape_branch(tape, 0), *cut_off = ad_tape_branch(tape, 1);
  ASSERT_TRUE(upwind && cut_off);
  EXPECT_EQ(Place(upwind->file, upwind->line), Place(__FILE__, kUpwindLine));
  EXPECT_EQ((std::vector{upwind->decisions, upwind->taken, upwind->ties, upwind->near_ties}),
            (std::vector<int64_t>{5, 2, 2, 1}));
  EXPECT_EQ(upwind->nearest, 0);
  EXPECT_TRUE(Has(Place(cut_off->file, cut_off->line), Place("spelling.c", line)));
  EXPECT_EQ((std::vector{cut_off->decisions, cut_off->taken, cut_off->ties, cut_off->near_ties}),
            (std::vector<int64_t>{5, 3, 0, 3}));
  EXPECT_NEAR(cut_off->nearest, 7e-8, 1e-14);
  EXPECT_EQ(ad_tape_branch(tape, 2), nullptr);
  EXPECT_EQ(ad_tape_branch(tape, -1), nullptr);
  ad_tape_forget_branches(tape);
  EXPECT_EQ(ad_tape_branch(tape, 0), nullptr);
}

TEST(Report, IsEmptyWithoutTheOptionAndFollowsTheMargin) {
  adfold::tape plain, wide = Reporting(0.25);
  Upwind(plain.input(0));
  EXPECT_EQ(ad_tape_branch(plain, 0), nullptr);
  Upwind(wide.input(90));
  ASSERT_NE(ad_tape_branch(wide, 0), nullptr);
  EXPECT_EQ(ad_tape_branch(wide, 0)->line, kUpwindLine - 1);
  EXPECT_DOUBLE_EQ(ad_tape_branch(wide, 0)->nearest, 0.1);
  EXPECT_EQ(Reporting(-1).backward(0), AD_ERROR_ARGUMENT);
}

TEST(Report, CountsThreadsAndOutlastsADriverOnABusyTape) {
  adfold::tape tape = Reporting();
  Model model = [](ad_tape *own, const Reals &x) {
    return adfold::parallel_reduce(own, AD_SUM, adfold::box(0, 3000),
                                   [&](int64_t) { return Upwind(x[0] * x[1]); });
  };
  double x[] = {0, 1}, gradient[2];
  ASSERT_EQ(ad_gradient(tape, CallModel, 2, x, nullptr, gradient, &model), AD_OK);
  tape.input(1);
  ASSERT_EQ(ad_gradient(tape, CallModel, 2, x, nullptr, gradient, &model), AD_OK);
  ASSERT_NE(ad_tape_branch(tape, 0), nullptr);
  EXPECT_EQ(ad_tape_branch(tape, 0)->ties, 6000);
}

TEST(Flips, AKinkNamesTheComparisonThatMadeItAndNoOther) {
  adfold::tape tape;
  Model model = [](ad_tape *, const Reals &x) { return Upwind(x[0]) + Upwind(x[1]); };
  const double x[] = {5, 0};
  ad_gradient_report report;
  ASSERT_EQ(ad_check_gradient(tape, CallModel, 2, x, nullptr, &report, &model), AD_OK);
  EXPECT_EQ(report.verdict, AD_CHECK_KINK);
  EXPECT_TRUE(Has(report.message, Place("reports.hpp", kUpwindLine))) << report.message;
  EXPECT_FALSE(Has(report.message, Place("reports.hpp", kUpwindLine - 1))) << report.message;
}

// The gradient is 0 at the origin, where two one-sided tests skip a term that has a slope.
TEST(Flips, AFailureNamesThemOnAnObjectivesOwnTape) {
  constexpr int line = __LINE__ + 5;
  const ad_objective objective = [](int64_t n, const double *numbers, double *gradient, void *) {
    Recording r(std::vector<double>(numbers, numbers + n));
    Real sum = 0;
    for (Real weight : r.x)
      if (weight > 0 || weight < 0) sum += 5 * weight;
    if (gradient && r.tape.backward(sum) == AD_OK) ad_adjoints(r.tape, n, r.x.data(), gradient);
    return sum.value();
  };
  const std::vector<double> x(2, 0.0);
  ad_gradient_report report;
  EXPECT_EQ(ad_check_objective(objective, 2, x.data(), nullptr, &report, nullptr), AD_ERROR_CHECK);
  EXPECT_TRUE(Has(report.message, "flipped comparisons at")) << report.message;
  EXPECT_TRUE(Has(report.message, Place("reports.hpp", line))) << report.message;
}

TEST(Flips, NoneAreNamedWhereTheFaultIsNoBranch) {
  adfold::tape tape;
  Model model = [](ad_tape *, const Reals &x) { return Upwind(x[0]) * x[0].value(); };
  const double x[] = {5};
  ad_gradient_report report;
  EXPECT_EQ(ad_check_gradient(tape, CallModel, 1, x, nullptr, &report, &model), AD_ERROR_CHECK);
  EXPECT_FALSE(Has(report.message, "flipped")) << report.message;
}

}  // namespace reports

#endif
