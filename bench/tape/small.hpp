// Two small functions, for any scalar type, whose gradients are mostly fixed costs.
#ifndef ADFOLD_BENCH_TAPE_SMALL_HPP
#define ADFOLD_BENCH_TAPE_SMALL_HPP

#include <cmath>

namespace small {

struct product {
  static constexpr int inputs = 2;

  template <class Real>
  static Real of(const Real *x) {
    return x[0] * x[1];
  }
};

// The logarithm of a hierarchical normal density: a mean, a log-deviation and 18 effects, each of
// which has one observation. It takes about 200 operations.
struct density {
  static constexpr int inputs = 20;

  template <class Real>
  static Real of(const Real *x) {
    using std::exp;
    const Real &mean = x[0], &log_deviation = x[1];
    const Real deviation = exp(log_deviation);
    Real sum = -0.02 * mean * mean - 0.5 * log_deviation * log_deviation;
    for (int k = 2; k < inputs; k++) {
      const Real effect = (x[k] - mean) / deviation, error = (0.3 * k - x[k]) * 0.8;
      sum -= 0.5 * effect * effect + log_deviation + 0.5 * error * error;
    }
    return sum;
  }
};

}  // namespace small

#endif
