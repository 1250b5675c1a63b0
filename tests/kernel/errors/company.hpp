// Kernels work with the rest of the tape.
#ifndef ADFOLD_TESTS_KERNEL_ERRORS_COMPANY_HPP
#define ADFOLD_TESTS_KERNEL_ERRORS_COMPANY_HPP

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "kernel/errors/with_input.hpp"

namespace errors {

class Company : public WithInput {};
ON_INTERPRETERS(Company);

// The sum of x[k] times the square of x[map[k]].
inline ad_real Coupled(ad_tape *tape, int64_t n, const ad_real *scalars, void *map) {
  ad_array x = ad_array_pack(tape, ad_shape(n), scalars);
  ad_index k = ad_range(tape, 0, n);
  ad_real partner = ad_at(x, ad_lookup(*static_cast<ad_array *>(map), k));
  return ad_fold(AD_SUM, ad_mul(ad_at(x, k), ad_square(partner)), k);
}

TEST_P(Company, DriversRunKernelsWithMapsThatWereMadeBefore) {
  ad_array map = MapOf({1, 2, 0});
  auto as_vector = [](ad_tape *on, int64_t n, const ad_real *scalars, int64_t, ad_real *y,
                      void *data) { *y = Coupled(on, n, scalars, data); };
  for (bool holds_a_recording : {false, true}) {
    SCOPED_TRACE(holds_a_recording);
    if (holds_a_recording) ad_input(tape, 1);
    double value = 0, slope = 0;
    Numbers by_x(3);
    ad_gradient_report check;
    ASSERT_EQ(ad_gradient(tape, Coupled, 3, values.data(), &value, by_x.data(), &map), AD_OK)
        << tape.Message();
    EXPECT_EQ(value, 25);
    EXPECT_EQ(by_x, Numbers({10, 13, 13}));
    ASSERT_EQ(ad_jacobian_vector(tape, as_vector, 3, values.data(), 1, values.data(), nullptr,
                                 &slope, &map),
              AD_OK);
    EXPECT_EQ(slope, 75);
    ASSERT_EQ(ad_check_gradient(tape, Coupled, 3, values.data(), nullptr, &check, &map), AD_OK);
    EXPECT_EQ(check.verdict, AD_CHECK_PASSED) << check.message;
  }
}

TEST_P(Company, ASweepsCallbackMayReadAnIndexMapButNotReleaseIt) {
  ad_array map = MapOf({4, 7});
  ad_external function = {};
  function.size = sizeof function;
  function.reverse = [](ad_sweep *sweep, void *data) {
    ad_array read = *static_cast<ad_array *>(data);
    EXPECT_EQ(ad_array_release(read), AD_ERROR_BUSY);
    ad_sweep_add_input_adjoint(sweep, 0,
                               ad_value(ad_at(read, ad_array_shape(read).extents[0] - 1)));
    return ad_array_status(read);
  };
  ad_real input = ad_input(tape, 1), output;
  ASSERT_EQ(ad_external_call(&function, 1, &input, 1, values.data(), &output, &map), AD_OK);
  ASSERT_EQ(ad_backward(tape, output), AD_OK) << tape.Message();
  EXPECT_EQ(ad_adjoint(tape, input), 7);
}

TEST_P(Company, ThreadsBuildKernelsOnOneTape) {
  ad_real parts[4];
  ad_array squares = ad_map(ad_square(Element(i)), i);
  std::vector<std::thread> threads;
  for (ad_real &part : parts)
    threads.emplace_back([&] {
      part = ad_constant(0);
      for (int round = 0; round < 25; round++) {
        ad_index k = ad_range(tape, 0, 10);
        ad_array halves = ad_map(ad_mul(0.5, ad_at(squares, k)), k);
        part = ad_add(part, ad_fold(AD_SUM, ad_at(halves, k), k));
        ad_array_release(halves);
        ad_index_release(k);
      }
    });
  for (std::thread &thread : threads) thread.join();
  ASSERT_EQ(ad_backward(tape, ad_reduce(AD_SUM, 4, parts)), AD_OK) << tape.Message();
  for (int k = 0; k < 10; k++) EXPECT_EQ(gradient[k], 100 * values[k]);
}

TEST_P(Company, ALoopsBodyMayRunKernelsUnlessItIsSweptAtOnce) {
  std::vector<ad_real> powers(3);
  std::function<ad_real(int64_t)> power_sum = [&](int64_t k) {
    return Sum(ad_pow(Element(i), static_cast<double>(k)));
  };
  std::function<void(int64_t)> keep = [&](int64_t k) { powers[k] = power_sum(k); };
  auto body = [](const ad_point *point, void *f) {
    (*static_cast<decltype(keep) *>(f))(*point->index);
  };
  ASSERT_EQ(ad_parallel_for(tape, ad_box_1d(0, 3), body, &keep), AD_OK);
  ASSERT_EQ(ad_backward(tape, ad_reduce(AD_SUM, 3, powers.data())), AD_OK) << tape.Message();
  for (int k = 0; k < 10; k++) EXPECT_DOUBLE_EQ(gradient[k], 1 + 2 * values[k]);
  auto term = [](const ad_point *point, void *f) {
    return (*static_cast<decltype(power_sum) *>(f))(*point->index);
  };
  EXPECT_TRUE(Refused(ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, 3), term, &power_sum),
                      AD_ERROR_UNSUPPORTED, "before the loop"));
}

TEST_P(Company, ARecordingGoesOnAfterASweep) {
  ad_array squares = ad_map(ad_square(Element(i)), i);
  ad_real first = Sum(ad_at(squares, i));
  ASSERT_EQ(ad_backward(tape, first), AD_OK);
  ASSERT_EQ(Store(AD_SUM, first, squares, i), AD_OK);
  for (int sweep = 0; sweep < 2; sweep++) {
    ASSERT_EQ(ad_backward(tape, Sum(ad_at(squares, i))), AD_OK);
    for (int k = 0; k < 10; k++) EXPECT_EQ(gradient[k], 22 * values[k]);
  }
  ASSERT_EQ(ad_backward(tape, first), AD_OK);
  for (int k = 0; k < 10; k++) EXPECT_EQ(gradient[k], 2 * values[k]);
}

TEST(Explanations, ListThePassesOfAKernelAndItsSweep) {
  Tape tape(0, "simd");
  Numbers values(300, 1), gradient(300);
  ad_array x = ad_array_input(tape, ad_shape(300), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, 300);
  EXPECT_STREQ(ad_tape_explanation(tape), "");
  ASSERT_EQ(ad_tape_explain(tape, true), AD_OK);
  ad_array y = ad_map(ad_sin(ad_at(x, ad_index_div(i, 2))), i);
  ASSERT_EQ(ad_backward(tape, ad_at(y, 0)), AD_OK);
  std::string text = ad_tape_explanation(tape);
  for (const char *words : {"ad_map, values", "ad_map, adjoint", "300 points"})
    EXPECT_NE(text.find(words), std::string::npos) << text;
  ASSERT_EQ(ad_tape_explain(tape, false), AD_OK);
  EXPECT_STREQ(ad_tape_explanation(tape), "");
}

}  // namespace errors

#endif
