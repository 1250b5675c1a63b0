// The fixture of the tests of errors.
#ifndef ADFOLD_TESTS_KERNEL_ERRORS_WITH_INPUT_HPP
#define ADFOLD_TESTS_KERNEL_ERRORS_WITH_INPUT_HPP

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "kernel/executors.hpp"

namespace errors {

using Numbers = std::vector<double>;

// A tape with an input x = (1, 2, ..., 10), and a range i over it.
class WithInput : public OnExecutor {
 protected:
  void SetUp() override {
    OnExecutor::SetUp();
    Restart();
  }

  void Restart() {
    ad_tape_reset(tape);
    x = ad_array_input(tape, ad_shape(10), values.data(), gradient.data());
    i = ad_range(tape, 0, 10);
  }

  // Checks an error and its message, and starts again.
  testing::AssertionResult Refused(ad_status status, ad_status expected, const char *words = "") {
    std::string message = tape.Message();
    Restart();
    if (status == expected && message.find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << ad_status_name(status) << ": " << message;
  }
  testing::AssertionResult Refused(ad_real y, ad_status expected, const char *words = "") {
    return Refused(ad_real_status(y), expected, words);
  }
  testing::AssertionResult Refused(ad_array y, ad_status expected, const char *words = "") {
    return Refused(ad_array_status(y), expected, words);
  }
  testing::AssertionResult Refused(ad_index y, ad_status expected, const char *words = "") {
    return Refused(ad_index_status(y), expected, words);
  }

  ad_status Store(const ad_reducer *reducer, ad_real value, ad_array array, ad_index place) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, reducer, value, array, place);
    return ad_kernel_run(kernel);
  }

  ad_array MapOf(const std::vector<int32_t> &numbers) {
    return ad_array_int32(tape, ad_shape(numbers.size()), numbers.data());
  }

  ad_real Sum(ad_real term) const { return ad_fold(AD_SUM, term, i); }
  ad_real Element(ad_index k) const { return ad_at(x, k); }

  bool GradientIsNan() const {
    return std::all_of(gradient.begin(), gradient.end(), [](double g) { return std::isnan(g); });
  }

  Tape tape{0, executor()};
  Numbers values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, gradient = Numbers(10);
  ad_array x = {};
  ad_index i = {};
};

inline void Accumulate(const ad_real *previous, ad_real *next, void *term) {
  *next = ad_add(*previous, *static_cast<ad_real *>(term));
}

inline ad_real PrefixSums(ad_index range, ad_real term, ad_real initial = ad_constant(0)) {
  ad_real sums;
  ad_recur(range, AD_DIRECTION_UP, 1, &initial, Accumulate, &sums, &term);
  return sums;
}

}  // namespace errors

#endif
