// Checks a result of adfold::real against its value and gradient from mathematics.
#ifndef ADFOLD_TESTS_SUPPORT_GRADIENT_HPP
#define ADFOLD_TESTS_SUPPORT_GRADIENT_HPP

#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <vector>

class Recording {
 public:
  explicit Recording(const std::vector<double> &numbers) : x(tape.inputs(numbers)) {}

  __attribute__((noinline)) testing::AssertionResult Gives(
      adfold::real result, double value, std::initializer_list<double> gradient) const {
    return Gives(result, value, std::vector<double>(gradient));
  }

  // A gradient that is shorter than x ends in zeros.
  testing::AssertionResult Gives(adfold::real result, double value,
                                 std::vector<double> gradient) const {
    if (tape.backward(result) != AD_OK) return testing::AssertionFailure() << tape.message();
    if (!IsNear(result.value(), value))
      return testing::AssertionFailure() << "the value is " << result.value() << ", not " << value;
    gradient.resize(x.size());
    const std::vector<double> found = tape.adjoints(x);
    for (size_t k = 0; k < x.size(); k++)
      if (!IsNear(found[k], gradient[k]))
        return testing::AssertionFailure()
               << "derivative " << k << " is " << found[k] << ", not " << gradient[k];
    return testing::AssertionSuccess();
  }

  adfold::tape tape;
  std::vector<adfold::real> x;

 private:
  static bool IsNear(double found, double wanted) {
    return found == wanted || std::abs(found - wanted) <= 1e-12 * (1 + std::abs(wanted));
  }
};

#endif
