// One thread's recording: sweeps, resets and what a tape holds.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/tape.hpp"

namespace {

ad_real Model(ad_real x, ad_real y) { return ad_max(ad_sin(x), ad_mul(2.0, ad_mul(x, y))); }

TEST(Recording, OneFunctionServesEveryMode) {
  EXPECT_EQ(ad_value(Model(ad_constant(1.0), ad_constant(3.0))), 6);
  EXPECT_EQ(ad_tangent(Model(ad_dual(1.0, 1.0), ad_constant(3.0))), 6);
  Tape tape;
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0);
  ASSERT_EQ(ad_backward(tape, Model(x, y)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 6);
  EXPECT_EQ(ad_adjoint(tape, y), 2);
}

TEST(Recording, ThreadsShareALoop) {
  const int64_t n = 300000;
  Tape tape(2);
  std::vector<ad_real> x(n);
  for (int64_t i = 0; i < n; i++) x[i] = ad_input(tape, static_cast<double>(i));
  ad_real peak = ad_constant(-INFINITY), total = ad_constant(0.0);
#pragma omp parallel for num_threads(7) reduction(ad_maximum : peak) reduction(ad_sum : total)
  for (int64_t i = 0; i < n; i++) {
    peak = ad_max(peak, x[i]);
    total = ad_add(total, ad_mul(x[i], x[n - 1 - i]));
  }
  ASSERT_EQ(ad_backward(tape, ad_add(peak, total)), AD_OK);
  for (int64_t i = 0; i < n; i++)
    ASSERT_EQ(ad_adjoint(tape, x[i]), 2 * (n - 1 - i) + (i == n - 1)) << i;
}

}  // namespace
