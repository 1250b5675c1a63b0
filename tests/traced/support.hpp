// What the tests of traced loops share.
#ifndef ADFOLD_TESTS_TRACED_SUPPORT_HPP
#define ADFOLD_TESTS_TRACED_SUPPORT_HPP

#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

using Real = adfold::real;
using Index = adfold::index;
using Reals = adfold::view<Real>;
using Integers = adfold::view<int>;
using Numbers = std::vector<double>;
using adfold::box, adfold::parallel_for, adfold::parallel_reduce, adfold::parallel_scan;

// The interpreter, unless the environment names another.
inline const char *Executor() {
  return std::getenv("ADFOLD_EXECUTOR") ? nullptr : "simd";  // NOLINT(concurrency-mt-unsafe)
}

// A tape on which a loop must be traced, unless the test says otherwise, and its inputs' gradients.
class Traced : public testing::Test {
 protected:
  explicit Traced(bool requires_tracing = true) : tape(Options(requires_tracing)) {}

  static ad_tape_options Options(bool requires_tracing) {
    ad_tape_options options{};
    options.executor = Executor();
    options.require_tracing = requires_tracing;
    return options;
  }

  Reals Input(const Numbers &values) { return Input(values, ad_shape(values.size())); }
  Reals Input(const Numbers &values, ad_shape shape) {
    gradients.emplace_back(values.size());
    return Reals(ad_array_input(tape, shape, values.data(), gradients.back().data()));
  }
  Reals Constant(const Numbers &values) {
    return Reals(ad_array_constant(tape, ad_shape(values.size()), values.data()));
  }
  Integers Map(const std::vector<int> &values) { return Map(values, ad_shape(values.size())); }
  Integers Map(const std::vector<int> &values, ad_shape shape) {
    return Integers(ad_array_int32(tape, shape, values.data()));
  }

  static Numbers Values(const Reals &view) {
    Numbers values(static_cast<size_t>(view.size()), NAN);
    ad_array_values(view.array(), values.data());
    return values;
  }

  // The gradient by an input, in the order in which they were made.
  Numbers Gradient(Real output, size_t input = 0) {
    EXPECT_EQ(tape.backward(output), AD_OK) << tape.message();
    return gradients[input];
  }

  // The sum of (k + 1) times element k.
  Real Weighted(const Reals &x) {
    return parallel_reduce(tape, AD_SUM, box(0, x.size()), [=](Index k) { return (k + 1) * x(k); });
  }

  testing::AssertionResult Says(const std::string &words) const {
    if (std::string(tape.message()).find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << tape.message();
  }

  const ad_loop_report &Report(int row = 0) const { return *ad_tape_loop(tape, row); }

  std::deque<Numbers> gradients;
  adfold::tape tape;
};

#endif
