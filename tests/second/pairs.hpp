// Directed inputs, and the statements that make a value and its slope together.
#ifndef ADFOLD_TESTS_SECOND_PAIRS_HPP
#define ADFOLD_TESTS_SECOND_PAIRS_HPP

#include "second/support.hpp"

// The sum of x^3 has the Hessian 6 x, and the gradient 3 x^2. An input before them, and ordinary
// statements between theirs, put the pairs at odd places.
TEST(DirectedInputs, GiveTheProductAndTheGradient) {
  for (bool traces : {false, true})
    for (size_t count : {3, 200, 20000}) {
      if (traces && count > 200) continue;
      ad_tape_options options = {};
      options.size = sizeof options, options.trace_origins = traces;
      ad_tape *tape = ad_tape_create(&options);
      const Numbers values = Noise(count), direction = Noise(count, 1);
      Numbers product(count), wanted(count);
      Reals x(count);
      const real one = ad_input(tape, 1), zero = real(ad_input(tape, 0)) * ad_input(tape, 5);
      ASSERT_EQ(ad_directed_inputs(tape, Count(x), values.data(), direction.data(), x.data(),
                                   product.data()),
                AD_OK);
      real sum = 0;
      for (const real &element : x) sum += element * element * element * (one * one + zero);
      EXPECT_EQ(ad_backward(tape, ad_slope(sum)), AD_OK);
      for (size_t k = 0; k < count; k++) wanted[k] = 6 * values[k] * direction[k];
      EXPECT_TRUE(AreNear(product, wanted));
      EXPECT_DOUBLE_EQ(ad_adjoint(tape, ad_undirected(x[2])), wanted[2]);
      EXPECT_DOUBLE_EQ(ad_adjoint(tape, ad_slope(x[2])), 3 * values[2] * values[2]);
      EXPECT_TRUE(std::isnan(ad_adjoint(tape, ad_undirected(x[2] * 2))));
      ad_tape_destroy(tape);
    }
}

TEST(DirectedInputs, GoStaleAndKeepToTheirTape) {
  Tape tape, other;
  const double number = 2;
  real x, y;
  EXPECT_EQ(ad_directed_inputs(tape, 1, &number, nullptr, &x, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_directed_inputs(nullptr, 1, &number, &number, &x, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(x.status(), AD_ERROR_ARGUMENT);
  ad_directed_inputs(tape, 1, &number, &number, &x, nullptr);
  ad_directed_inputs(other, 1, &number, &number, &y, nullptr);
  EXPECT_EQ((x * y).status(), AD_ERROR_TAPE);
  EXPECT_EQ(max(x + 1, y).status(), AD_ERROR_TAPE);
  ad_tape_reset(other);
  EXPECT_EQ(max(x + 1, y).status(), AD_ERROR_STALE);
  EXPECT_EQ(sin(y).status(), AD_ERROR_STALE);
  EXPECT_EQ(ad_real_status(ad_slope(y + 1)), AD_ERROR_STALE);
}

TEST(DirectedConstants, RecordNothingAndStillGoStale) {
  Tape tape, other;
  const real x = ad_directed(tape, 3, 2), cube = x * x * x;
  const size_t bytes = ad_tape_bytes(tape);
  real sum = 0;
  for (int k = 0; k < 10000; k++) sum += max(cube, 1) / 27;
  EXPECT_NEAR(ad_value(ad_slope(sum)), 20000, 1e-8);
  EXPECT_EQ(ad_tape_bytes(tape), bytes);
  EXPECT_EQ((cube * square(real(ad_directed(other, 1, 1)))).status(), AD_ERROR_TAPE);
  ad_tape_reset(tape);
  EXPECT_EQ((cube * cube).status(), AD_ERROR_STALE);
  EXPECT_EQ((cube * ad_directed(tape, 1, 1)).status(), AD_ERROR_STALE);
}

// At 0 both sides of the first tie have the same two derivatives. The second loses a curvature.
TEST(DirectedInputs, AreJudgedAtATieByBothDerivatives) {
  for (bool is_harmless : {true, false}) {
    Function f = [&](ad_tape *, const Reals &x) {
      const real square = x[0] * x[1], other = (is_harmless ? 1 : 2) * (x[1] * x[0]);
      return square == other ? square : other;
    };
    Numbers x = {0, 0}, v = {1, 3}, product(2);
    EXPECT_EQ(ad_hessian_vector(Tape(), Call, 2, x.data(), v.data(), nullptr, nullptr,
                                product.data(), &f),
              is_harmless ? AD_OK : AD_ERROR_BRANCH);
    EXPECT_TRUE(!is_harmless || product == (Numbers{3, 1}));
  }
}

#endif
