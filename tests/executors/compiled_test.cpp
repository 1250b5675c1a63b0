// What compiled code must have in common with the interpreter.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernel/executors.hpp"

namespace {

using Numbers = std::vector<double>;

TEST(Compiled, LogGammaLeavesSigngamAlone) {
  UseTheBuildsCache();
  Tape tape(1, "jit");
  const Numbers values(4, -0.5);
  ad_index i = ad_range(tape, 0, 4);
  ad_real x = ad_at(ad_array_constant(tape, ad_shape(4), values.data()), i);
  signgam = 7;
  EXPECT_NEAR(ad_value(ad_fold(AD_SUM, ad_lgamma(x), i)), 4 * std::log(2 * std::sqrt(M_PI)), 1e-14);
  EXPECT_EQ(signgam, 7);
}

}  // namespace
