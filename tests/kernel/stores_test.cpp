// Strides of arrays, and stores that share an element.
#include <cmath>

#include "kernel/executors.hpp"

namespace {

using Numbers = std::vector<double>;

class Strides : public OnExecutor {};
class SharedElements : public OnExecutor {};
ON_INTERPRETERS(Strides);
ON_INTERPRETERS(SharedElements);

TEST_P(Strides, StridesOfZeroRepeatOneElement) {
  Tape tape(0, executor());
  Numbers x = {5, 6, 7, 8, 9, 10}, gradient(6), copied(6);
  const int32_t places[] = {1, 2, 3, 4, 5, 6};
  for (ad_shape shape :
       {ad_shape_strided(ad_shape(6), 0), ad_shape_strided(ad_shape(2, 3), 0, 0)}) {
    for (ad_array array :
         {ad_array_constant(tape, shape, x.data()), ad_array_borrow(tape, shape, x.data(), nullptr),
          ad_array_dual(tape, shape, x.data(), x.data())}) {
      ASSERT_EQ(ad_array_values(array, copied.data()), AD_OK) << tape.Message();
      EXPECT_EQ(copied, Numbers(6, 5));
      ad_array dense = ad_array_constant(tape, ad_array_shape(array), x.data());
      ASSERT_EQ(ad_array_values(dense, copied.data()), AD_OK);
      EXPECT_EQ(copied, x);
    }
    EXPECT_EQ(ad_array_status(ad_array_input(tape, shape, x.data(), gradient.data())),
              AD_ERROR_SHAPE);
  }
  ad_index i = ad_range(tape, 0, 6);
  ad_array map = ad_array_int32(tape, ad_shape_strided(ad_shape(6), 0), places);
  EXPECT_EQ(ad_value(ad_fold(AD_SUM, ad_index_value(ad_lookup(map, i)), i)), 6);
}

// The old value and three stores over other ranges have 1, 2, 0 and 1 infinite terms.
TEST_P(SharedElements, InfiniteTermsCountAsEqualAcrossStores) {
  for (const ad_reducer *reducer : {AD_LOGSUMEXP, AD_NORM2}) {
    Tape tape(0, executor());
    const double sign = reducer == AD_NORM2 ? -1 : 1, share = reducer == AD_NORM2 ? 0.5 : 0.25;
    Numbers x = {HUGE_VAL, 1, sign * HUGE_VAL, 2, 3, HUGE_VAL}, gradient(6);
    double old = HUGE_VAL, old_gradient = 0;
    ad_array terms = ad_array_input(tape, ad_shape(6), x.data(), gradient.data());
    ad_array target = ad_array_input(tape, ad_shape(1), &old, &old_gradient);
    ad_kernel kernel = ad_kernel_begin(tape);
    for (ad_index i : {ad_range(tape, 0, 3), ad_range(tape, 3, 5), ad_range(tape, 5, 6)})
      ad_store_with(kernel, reducer, ad_at(terms, i), target, 0);
    ad_kernel_run(kernel);
    ASSERT_EQ(ad_backward(tape, ad_at(target, 0)), AD_OK) << tape.Message();
    const Numbers expected = {share, 0, sign * share, 0, 0, share};
    for (size_t k = 0; k < x.size(); k++) EXPECT_NEAR(gradient[k], expected[k], 1e-15) << k;
    EXPECT_NEAR(old_gradient, share, 1e-15);
  }
}

}  // namespace
