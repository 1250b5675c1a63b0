// Lambdas as the bodies of loops, and a function's derivatives in each mode.
#ifndef ADFOLD_TESTS_LOOP_SUPPORT_HPP
#define ADFOLD_TESTS_LOOP_SUPPORT_HPP

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "support/tape.hpp"

using Reals = std::vector<ad_real>;
using Numbers = std::vector<double>;

inline ad_status For(ad_tape *tape, const ad_box &box, std::function<void(const ad_point &)> body) {
  auto call = [](const ad_point *point, void *data) {
    (*static_cast<decltype(body) *>(data))(*point);
  };
  return ad_parallel_for(tape, box, call, &body);
}

inline ad_real Reduce(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                      std::function<ad_real(int64_t)> body) {
  auto call = [](const ad_point *point, void *data) {
    return (*static_cast<decltype(body) *>(data))(point->index[0]);
  };
  return ad_parallel_reduce(tape, reducer, ad_box_1d(0, count), call, &body);
}

inline ad_status ReduceMany(ad_tape *tape, const std::vector<ad_reduction> &reductions,
                            const ad_box &box,
                            std::function<void(const ad_point &, ad_real *)> body) {
  auto call = [](const ad_point *point, ad_real *terms, void *data) {
    (*static_cast<decltype(body) *>(data))(*point, terms);
  };
  return ad_parallel_reduce_many(tape, static_cast<int>(reductions.size()), reductions.data(), box,
                                 call, &body);
}

inline Reals Inputs(ad_tape *tape, const Numbers &values) {
  Reals x(values.size());
  ad_inputs(tape, static_cast<int64_t>(x.size()), values.data(), x.data());
  return x;
}

// Numbers in (0, 1) with no pattern that a loop could exploit.
inline Numbers Scattered(int count) {
  Numbers values(count);
  for (int k = 0; k < count; k++) values[k] = std::fmod((k + 1) * 0.6180339887498949, 1);
  return values;
}

using Function = std::function<ad_real(ad_tape *, const Reals &)>;

// The gradient, and then the value.
inline Numbers Reverse(const Function &function, const Numbers &values, int threads = 2) {
  Tape tape(threads);
  Reals x = Inputs(tape, values);
  ad_real result = function(tape, x);
  EXPECT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
  Numbers gradient(x.size());
  ad_adjoints(tape, static_cast<int64_t>(x.size()), x.data(), gradient.data());
  gradient.push_back(ad_value(result));
  return gradient;
}

inline ad_real Forward(const Function &function, const Numbers &values, const Numbers &tangents) {
  Reals x;
  for (size_t k = 0; k < values.size(); k++)
    x.push_back(tangents.empty() ? ad_constant(values[k]) : ad_dual(values[k], tangents[k]));
  return function(nullptr, x);
}

// Checks a loop, in each mode and on several numbers of threads, against the same in scalar form.
inline void ExpectSame(const Function &loop, const Function &scalar, const Numbers &values) {
  const Numbers expected = Reverse(scalar, values, 1), found = Reverse(loop, values, 1);
  const size_t n = values.size();
  const Numbers direction = Scattered(static_cast<int>(n));
  double largest = 0, along = 0, size = 0;
  for (size_t k = 0; k < n; k++) {
    largest = std::fmax(largest, std::fabs(expected[k]));
    along += expected[k] * direction[k];
    size += std::fabs(expected[k]);
  }
  EXPECT_GT(largest, 0);
  for (size_t k = 0; k < n; k++) ASSERT_NEAR(found[k], expected[k], 1e-11 * largest) << k;
  const double tolerance = 1e-11 * std::fabs(expected[n]);
  EXPECT_NEAR(found[n], expected[n], tolerance);
  EXPECT_NEAR(ad_value(Forward(loop, values, {})), expected[n], tolerance);
  EXPECT_NEAR(ad_tangent(Forward(loop, values, direction)), along, 1e-11 * size);
  for (int threads : {2, 7})
    EXPECT_EQ(std::memcmp(Reverse(loop, values, threads).data(), found.data(), 8 * (n + 1)), 0)
        << "other bits on " << threads << " threads";
}

#endif
