// What the tests of the cuda executor share. Without a GPU they are skipped, and run again on the
// stand-in.
#ifndef ADFOLD_TESTS_EXECUTORS_GPU_HPP
#define ADFOLD_TESTS_EXECUTORS_GPU_HPP

#include <gtest/gtest.h>

#include <cstdlib>
#include <vector>

#include "support/tape.hpp"

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    setenv("ADFOLD_CACHE", TEST_CACHE, 1);
    if (!ad_tape_executor(tape)) GTEST_SKIP() << tape.Message();
  }

  Tape tape{0, "cuda"};
};

// The sum of x[i]^2 over 1, 2, 3, and its gradient.
inline void ExpectToWork(const Tape &tape) {
  const double values[] = {1, 2, 3};
  std::vector<double> gradient(3);
  ad_array x = ad_array_input(tape, ad_shape(3), values, gradient.data());
  ad_index i = ad_range(tape, 0, 3);
  ad_real total = ad_fold(AD_SUM, ad_square(ad_at(x, i)), i);
  EXPECT_EQ(ad_backward(tape, total), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(total), 14);
  EXPECT_EQ(gradient, (std::vector<double>{2, 4, 6}));
  ad_tape_reset(tape);
}

#endif
