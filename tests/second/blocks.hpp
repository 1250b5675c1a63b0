// A small Jacobian at each point of a kernel, against ad_jacobian at each.
#ifndef ADFOLD_TESTS_SECOND_BLOCKS_HPP
#define ADFOLD_TESTS_SECOND_BLOCKS_HPP

#include <complex>

#include "second/sparse.hpp"
#include "support/reference.hpp"
#include "support/special_cases.hpp"

// `points` has a row of n inputs for each point.
inline testing::AssertionResult MatchesEachPoint(Tape &tape, VectorFunction f, int64_t n, int64_t m,
                                                 const Numbers &points) {
  const int64_t count = Count(points) / n, width = m * n + m;
  ad_tape_reset(tape);
  const ad_array given = ad_array_constant(tape, ad_shape(count, n), points.data());
  const ad_array blocks = ad_array_filled(tape, ad_shape(count, width), NAN);
  const ad_index i = ad_range(tape, 0, count);
  Reals x(n), row(width);
  for (int64_t k = 0; k < n; k++) x[k] = ad_at(given, i, k);
  ad_point_jacobian(tape, CallVector, n, x.data(), m, &row[m * n], row.data(), &f);
  const ad_kernel kernel = ad_kernel_begin(tape);
  for (int64_t k = 0; k < width; k++) ad_store(kernel, row[k], blocks, i, k);
  Numbers found(count * width), wanted(width);
  if (ad_kernel_run(kernel) != AD_OK || ad_array_values(blocks, found.data()) != AD_OK)
    return testing::AssertionFailure() << tape.Message();
  ad_tape_reset(tape);
  for (int64_t p = 0; p < count; p++) {
    ad_jacobian(tape, CallVector, n, &points[p * n], m, &wanted[m * n], wanted.data(), &f);
    Numbers block(found.begin() + p * width, found.begin() + (p + 1) * width);
    for (int64_t k = 0; k < width; k++)
      if (std::isnan(block[k]) && std::isnan(wanted[k])) block[k] = wanted[k] = 0;
    if (auto result = AreNear(block, wanted, 1e-12); !result) return result << " at point " << p;
  }
  return testing::AssertionSuccess();
}

TEST_P(SecondKernelsLarge, GiveABlockAtEachPoint) {
  const VectorFunction f = [](ad_tape *, const Reals &x) -> Reals {
    const real depth = x[2] + hypot(x[0], x[1]);
    return {x[0] * sin(x[1]) / depth, max(x[1], x[2]) * depth, x[1]};
  };
  EXPECT_TRUE(MatchesEachPoint(tape_, f, 3, 3, Noise(111)));
}

TEST(PointJacobians, FollowEveryIntrinsicAndItsEdges) {
  Tape tape(1, "simd");
  const Numbers points = {0.3, 1.7, -2, -0.62, 0.4, 5, 2, 2, 1, 0, 0, 0, 1, 0, 3, 0, 2, 0.5};
  for (const Intrinsic &f : Intrinsics())
    EXPECT_TRUE(MatchesEachPoint(
        tape, [&](ad_tape *, const Reals &x) { return Reals{f.function(x.data())}; }, 3, 1, points))
        << f.name;
  for (const SpecialFunction &f : SpecialFunctions())
    EXPECT_TRUE(MatchesEachPoint(
        tape, [&](ad_tape *, const Reals &x) { return Reals{f.call(2, x.data())}; }, 3, 1,
        {2, 1.7, 0.4, 1, 0.4, 0.9}))
        << f.name;
}

TEST(PointJacobians, FollowRulesThatAreNoIntrinsics) {
  ad_primitive primitive = SquareTimes();
  primitive.second_partials = nullptr;
  const VectorFunction f = [&](ad_tape *, const Reals &x) -> Reals {
    const std::complex<real> root = sqrt(std::complex<real>(x[0], x[1]));
    return {ad_primitive_call(&primitive, x.data()),
            stop_derivative(x[0]) * x[1],
            ad_replace_value(x[0] * x[1], x[1]),
            select(greater(x[0], 1), sqrt(x[0] - 1), x[1]),
            root.real() - root.imag(),
            7};
  };
  Tape tape(1, "simd");
  EXPECT_TRUE(MatchesEachPoint(tape, f, 2, 6, Noise(20)));
}

// The normal equations of a fit: the inputs are the same at every point, and f reads the data.
TEST(PointJacobians, TakeConstantsAndRepeatedValuesAsIndependent) {
  Tape tape(1, "simd");
  const double times[] = {1, 2, 3};
  const ad_array t = ad_array_constant(tape, ad_shape(3), times);
  const ad_index i = ad_range(tape, 0, 3);
  VectorFunction f = [&](ad_tape *, const Reals &x) -> Reals {
    return {x[0] * x[0] * x[1] *
            ad_select(ad_less(ad_index_value(i), 2), ad_at(t, ad_shift(i, 1)), 0)};
  };
  const Reals x = {5, 5};
  Reals row(2);
  ASSERT_EQ(ad_point_jacobian(tape, CallVector, 2, x.data(), 1, nullptr, row.data(), &f), AD_OK);
  EXPECT_EQ(ad_value(ad_fold(AD_SUM, row[0] * row[1], i)), 50 * 25 * (4 + 9));

  f = [&](ad_tape *, const Reals &at) { return Reals{at[0] + ad_at(t, ad_shift(i, 1))}; };
  ASSERT_EQ(ad_point_jacobian(tape, CallVector, 2, x.data(), 1, nullptr, row.data(), &f), AD_OK);
  EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, row[0], i)), AD_ERROR_RANGE);
}

TEST(PointJacobians, RefuseWhatWouldLoseADerivative) {
  Tape tape(1, "simd");
  ad_index i = {}, j = {};
  const auto refuses = [&](VectorFunction f, ad_status status, const char *words) {
    ad_tape_reset(tape);
    i = ad_range(tape, 0, 3), j = ad_range(tape, 0, 2);
    const real x = ad_index_value(i);
    real y, entry;
    EXPECT_EQ(ad_point_jacobian(tape, CallVector, 1, &x, 1, &y, &entry, &f), status) << words;
    EXPECT_TRUE(tape.Says(words)) << tape.Message();
    EXPECT_TRUE(ad_real_status(y) == status && ad_real_status(entry) == status);
  };
  refuses([&](ad_tape *, const Reals &x) { return Reals{ad_fold(AD_SUM, x[0], i)}; },
          AD_ERROR_UNSUPPORTED, "runs a kernel");
  refuses([&](ad_tape *,
              const Reals &x) { return Reals{ad_fold(AD_MAX, x[0] * ad_index_value(j), j)}; },
          AD_ERROR_UNSUPPORTED, "runs a kernel");
  refuses([](ad_tape *on, const Reals &x) { return Reals{x[0] * ad_input(on, 2)}; },
          AD_ERROR_UNSUPPORTED, "carries a derivative");
  refuses(
      [](ad_tape *on, Reals x) {
        VectorFunction inner = [](ad_tape *, const Reals &at) { return Reals{exp(at[0])}; };
        ad_point_jacobian(on, CallVector, 1, x.data(), 1, nullptr, x.data(), &inner);
        return x;
      },
      AD_ERROR_UNSUPPORTED, "carries a derivative");
  refuses([](ad_tape *, const Reals &) { return Reals{}; }, AD_ERROR_CALLBACK, "did not write");
  real x;
  EXPECT_EQ(ad_point_jacobian(tape, nullptr, 1, &x, 1, &x, &x, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_point_jacobian(tape, CallVector, -1, &x, 1, &x, &x, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_point_jacobian(tape, CallVector, 5000, &x, 1, &x, &x, nullptr), AD_ERROR_LIMIT);
}

#endif
