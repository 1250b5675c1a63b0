// What C++20 adds, in a program that has macros and functions of its own with our names.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

// NOLINTBEGIN
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min std::min
#define Complex 0
#define y1 my_y1
#define softplus(x) log1p(exp(x))
// NOLINTEND
#include <adfold/adfold.hpp>
static_assert(max(1, 2) == 2 && min(1, 2) == 1 && Complex == 0);
#undef max
#undef min
#undef Complex
#undef y1
#undef softplus

#include "support/gradient.hpp"

namespace {

using Real = adfold::real;

static_assert(std::numbers::pi_v<Real>.value() == M_PI &&
              std::numbers::egamma_v<Real>.value() == std::numbers::egamma);
static_assert(
    (std::complex<Real>(1, 2) * std::complex(3.0, 4.0) / std::complex<Real>(0, 5)).real().value() ==
    2);

TEST(Cxx20, LerpAndMidpointHaveTheStandardValues) {
  using std::lerp, std::midpoint;
  const double numbers[] = {-DBL_MAX, -3.3, -0.1, 0, DBL_TRUE_MIN, 0.1, 0.7, 1e17, DBL_MAX};
  for (double a : numbers)
    for (double b : numbers) {
      EXPECT_EQ(midpoint(Real(a), Real(b)).value(), midpoint(a, b)) << a << ' ' << b;
      for (double t : {-0.5, 0.0, 0.3, 1 - 0x1p-53, 1.0, 1.5})
        EXPECT_EQ(lerp(Real(a), b, t).value(), lerp(a, b, t)) << a << ' ' << b << ' ' << t;
    }
}

TEST(Cxx20, LerpKeepsItsSlopesAtTheEndsAndBetweenEqualNumbers) {
  for (double t : {0.0, 0.25, 1.0})
    for (double b : {1, 3}) {
      Recording r({1, b, t});
      EXPECT_TRUE(r.Gives(lerp(r.x[0], r.x[1], r.x[2]), 1 + t * (b - 1), {1 - t, t, b - 1}));
      EXPECT_TRUE(r.Gives(midpoint(r.x[0], r.x[1]), (1 + b) / 2, {0.5, 0.5}));
    }
  Recording r({1, 3});
  const ad_index i = ad_range(r.tape, 0, 3);
  const Real term = lerp(r.x[0], r.x[1], midpoint(adfold::index_value(i), 0));
  EXPECT_TRUE(r.Gives(adfold::fold(AD_SUM, term, i), 6, {1.5, 1.5}));
}

TEST(Cxx20, SpecialFunctionsAreFoundBesideTheStandardOnes) {
  using std::cyl_bessel_i, std::sph_bessel;
  Recording r({1.5, 2});
  const Real x = r.x[0], two = r.x[1];
  EXPECT_TRUE(r.Gives(j0(x) + jn(0, x), 2 * j0(1.5), {-2 * j1(1.5)}));
  EXPECT_TRUE(r.Gives(exp10(two), 100, {0, 100 * M_LN10}));
  EXPECT_TRUE(r.Gives(cyl_bessel_i(0, x), cyl_bessel_i(0, 1.5), {cyl_bessel_i(1, 1.5)}));
  EXPECT_TRUE(r.Gives(sph_bessel(0, x), sin(1.5) / 1.5, {-sph_bessel(1, 1.5)}));
  EXPECT_TRUE(r.Gives(ibeta(two, 1, 0.5), 0.25, {0, -0.25 * M_LN2}));
}

namespace own {

template <class Scalar>
Scalar lerp(Scalar, Scalar, Scalar) {
  return -1;
}
Real midpoint(const Real &, const Real &) { return -2; }

template <class Scalar>
Scalar logistic(const Scalar &x) {
  return 4 * x * (1 - x);
}
double softplus(double) { return -3; }
Real digamma(Real) { return -4; }
ad_real xlogy(ad_real, ad_real) { return ad_constant(-5); }

TEST(Cxx20, AProgramsOwnFunctionsWin) {
  using namespace adfold;
  const Real x = 1;
  EXPECT_EQ(logistic(x).value(), 0);
  EXPECT_EQ(softplus(1), -3);
  EXPECT_EQ(softplus(x - 1).value(), M_LN2);
  EXPECT_EQ(digamma(x).value() + digamma(1.0).value(), -8);
  EXPECT_EQ(xlogy(x, x).value, -5);
  EXPECT_EQ(lerp(x, x, x).value(), -1);
  EXPECT_EQ(midpoint(x, 0.5).value(), -2);
}

}  // namespace own
}  // namespace
