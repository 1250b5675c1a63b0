// Traced loops over Kokkos's policies, and views of its Views.
#ifndef ADFOLD_TESTS_KOKKOS_TRACED_HPP
#define ADFOLD_TESTS_KOKKOS_TRACED_HPP

#include <gtest/gtest.h>

#include <adfold/kokkos.hpp>

namespace traced_tests {

using Real = adfold::real;
using Index = adfold::index;
using Field = adfold::view<Real>;
using Host = Kokkos::DefaultHostExecutionSpace;
using Numbers = std::vector<double>;

// An input of 2 x 3, in Fortran's order, with x(i, j) = 3 i + j + 1.
class KokkosTraced : public testing::Test {
 protected:
  KokkosTraced() {
    for (int k = 0; k < 6; k++) values(k / 3, k % 3) = k + 1;
    x = adfold::view_of(tape, values, gradient);
  }

  // Row by row. Every loop so far must have been traced.
  Numbers GradientOf(Real cost) {
    EXPECT_EQ(tape.backward(cost), AD_OK) << tape.message();
    for (int64_t k = 0; const ad_loop_report *loop = ad_tape_loop(tape, k); k++)
      EXPECT_EQ(loop->traced, loop->calls) << loop->line << ": " << loop->reason;
    Numbers found(6);
    for (int k = 0; k < 6; k++) found[k] = gradient(k / 3, k % 3);
    return found;
  }

  Kokkos::View<double **, Kokkos::LayoutLeft, Host> values{"x", 2, 3}, gradient{"gradient", 2, 3};
  const Kokkos::MDRangePolicy<Host, Kokkos::Rank<2>> both{{0, 0}, {2, 3}};
  adfold::tape tape;
  Field x;
};

struct Doubling {};
struct Tagged {
  Field u;
  void operator()(Doubling /*tag*/, Index j) const { u(1, j) *= 2; }
};

TEST_F(KokkosTraced, TakesEachPolicyWithALabelOrWithout) {
  ad_tape_profile(tape, true);
  const Field u = x, y(tape, 2, 3);
  adfold::parallel_for(
      tape, "square", both, KOKKOS_LAMBDA(Index i, Index j) { y(i, j) = u(i, j) * u(i, j); });
  adfold::parallel_for(tape, Kokkos::RangePolicy<Host, Doubling>(1, 3), Tagged{y});
  adfold::parallel_for(
      tape, size_t{1}, KOKKOS_LAMBDA(const Index &i) { y(i, 0) = 0; });
  Real sum;
  adfold::parallel_reduce(
      tape, std::string("sum"), both, KOKKOS_LAMBDA(Index i, Index j, Real & s) { s += y(i, j); },
      sum);
  EXPECT_EQ(sum.value(), 4 + 9 + 16 + 50 + 72);
  EXPECT_EQ(GradientOf(sum), (Numbers{0, 4, 6, 8, 20, 24}));
  EXPECT_EQ(std::string(ad_tape_profile_row(tape, 1)->name).rfind("square, traced.hpp:", 0), 0U);
}

TEST_F(KokkosTraced, TakesSeveralReducersAtOnce) {
  const Field u = x;
  Real product, least;
  Kokkos::MinMax<Real>::value_type span;
  using Peak = Kokkos::MaxLoc<Real, Index>;
  Peak::value_type peak;
  int large = -1;
  Index last;
  const ad_status status = adfold::parallel_reduce(
      tape, 3,
      KOKKOS_LAMBDA(Index j, Real & p, Real & low, Kokkos::MinMax<Real>::value_type & s,
                    Peak::value_type & best, int &count, Index &place) {
        p *= u(0, j);
        if (u(1, j) < low) low = u(1, j);
        s.min_val = min(s.min_val, u(0, j));
        s.max_val = max(s.max_val, u(1, j));
        const Real bump = u(0, j) * (4.5 - u(0, j));
        if (bump > best.val) best.val = bump, best.loc = j;
        if (u(1, j) > 4.5) count++;
        if (u(0, j) < 2.5) place = max(place, j);
      },
      Kokkos::Prod<Real>(product), Kokkos::Min<Real>(least), Kokkos::MinMax<Real>(span), Peak(peak),
      large, Kokkos::Max<Index>(last));
  ASSERT_EQ(status, AD_OK) << tape.message();
  EXPECT_EQ(large, 2);
  EXPECT_EQ(last.number(), 1);
  EXPECT_EQ(peak.loc.number(), 1);
  EXPECT_EQ(GradientOf(product), (Numbers{6, 3, 2, 0, 0, 0}));
  EXPECT_EQ(GradientOf(least + span.max_val - span.min_val + peak.val),
            (Numbers{-1, 0.5, 0, 1, 0, 1}));
}

TEST_F(KokkosTraced, FindsBothPlacesAndTellsIfAllOrAnyHold) {
  const Field u = x;
  using Span = Kokkos::MinMaxLoc<Real, Index>;
  Span::value_type span;
  int all = -1, any = -1;
  for (const double bound : {0.5, 1.5, 3.5}) {
    adfold::parallel_reduce(
        tape, 3,
        KOKKOS_LAMBDA(Index j, Span::value_type & s, int &each, int &some) {
          const Real bump = u(0, j) * (4.5 - u(0, j));
          if (bump < s.min_val) s.min_val = bump, s.min_loc = j;
          if (bump > s.max_val) s.max_val = bump, s.max_loc = j;
          each = each && u(0, j) > bound;
          some = some || u(0, j) > bound;
        },
        Span(span), Kokkos::LAnd<int>(all), Kokkos::LOr<int>(any));
    EXPECT_EQ(all, bound < 1);
    EXPECT_EQ(any, bound < 3);
  }
  EXPECT_EQ(span.min_loc.number(), 0);
  EXPECT_EQ(span.max_loc.number(), 1);
  EXPECT_EQ(GradientOf(span.max_val - span.min_val), (Numbers{-2.5, 0.5, 0, 0, 0, 0}));
}

TEST_F(KokkosTraced, GivesAnIntegersIdentityAndRefusesItsOverflow) {
  int most = 0;
  adfold::parallel_reduce(
      tape, 0, KOKKOS_LAMBDA(Index, int &m) { m = 1; }, Kokkos::Max<int>(most));
  EXPECT_EQ(most, std::numeric_limits<int>::lowest());
  EXPECT_EQ(adfold::parallel_reduce(
                tape, 4, KOKKOS_LAMBDA(Index, int &sum) { sum += 1 << 30; }, most),
            AD_ERROR_OVERFLOW);
}

TEST_F(KokkosTraced, Scans) {
  const Field u = x, before(tape, 3);
  Real total;
  const auto body = KOKKOS_LAMBDA(Index j, Real & sum, bool is_final) {
    if (is_final) before(j) = sum;
    sum += u(0, j);
  };
  adfold::parallel_scan(tape, "exclusive", 3, body);
  adfold::parallel_scan(tape, Kokkos::RangePolicy<Host>(1, 3), body, total);
  EXPECT_EQ(total.value(), 5);
  EXPECT_EQ(GradientOf(total + 10 * before(2)), (Numbers{0, 11, 1, 0, 0, 0}));
}

TEST_F(KokkosTraced, NestsATeamsRaggedLoops) {
  const Kokkos::View<unsigned *, Host> counts("levels", 2);
  counts(0) = 3, counts(1) = 2;
  const auto levels = adfold::view_of(tape, counts);
  const Field u = x, squares(tape, 2, 3), column(tape, 2);
  const Kokkos::TeamPolicy<Host> teams(2, Kokkos::AUTO);
  adfold::parallel_for(
      tape, teams, KOKKOS_LAMBDA(const adfold::team &team) {
        const Index i = team.league_rank();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, levels(i)),
                             [&](Index k) { squares(i, k) = u(i, k) * u(i, k); });
        Real sum;
        Kokkos::parallel_reduce(
            Kokkos::ThreadVectorRange(team, 1, levels(i)), [&](Index k, Real &s) { s += u(i, k); },
            sum);
        Kokkos::single(Kokkos::PerTeam(team), [&] { column(i) = sum; });
      });
  Real cost;
  adfold::parallel_reduce(
      tape, teams,
      KOKKOS_LAMBDA(const adfold::team &team, Real &s) {
        const Index i = team.league_rank();
        s += column(i) + squares(i, 0) + squares(i, 2);
      },
      cost);
  EXPECT_EQ(cost.value(), 5 + 1 + 9 + 5 + 16);
  EXPECT_EQ(GradientOf(cost), (Numbers{2, 1, 7, 8, 1, 0}));
}

TEST_F(KokkosTraced, CopiesBetweenViewsOfBothKinds) {
  const Field y(tape, 2, 3);
  const adfold::view<const Real> same = y;
  EXPECT_EQ(Kokkos::deep_copy(y, x), AD_OK);
  EXPECT_EQ(Kokkos::deep_copy(Kokkos::subview(y, Kokkos::ALL, 0), 7), AD_OK);
  EXPECT_EQ(Kokkos::deep_copy(Kokkos::subview(y, 0, Kokkos::make_pair(1, 3)),
                              Kokkos::subview(x, Kokkos::ALL, 2)),
            AD_OK);
  const decltype(values) back("back", 2, 3);
  EXPECT_EQ(Kokkos::deep_copy(back, same), AD_OK);
  EXPECT_EQ(Numbers(back.data(), back.data() + 6), (Numbers{7, 7, 3, 5, 6, 6}));
  EXPECT_EQ(Kokkos::deep_copy(Kokkos::subview(back, 1, Kokkos::ALL), x.subview(0)), AD_OK);
  EXPECT_EQ(Numbers(back.data(), back.data() + 6), (Numbers{7, 1, 3, 2, 6, 3}));
  EXPECT_EQ(GradientOf(y(0, 0) + y(0, 1) + y(0, 2) + y(1, 2)), (Numbers{0, 0, 1, 0, 0, 2}));
  EXPECT_EQ(Kokkos::deep_copy(y, back), AD_OK);
  EXPECT_EQ(same(1, 1).value(), 2);

  EXPECT_EQ(Kokkos::deep_copy(back, Field(tape, 3, 2)), AD_ERROR_SHAPE);
  EXPECT_TRUE(std::isnan(back(0, 0)));
  EXPECT_EQ(tape.backward(1), AD_ERROR_SHAPE);
}

}  // namespace traced_tests

#endif
