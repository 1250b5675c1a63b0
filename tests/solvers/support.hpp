// Compares both modes of a function with a known gradient, or with central differences.
#ifndef ADFOLD_TESTS_SOLVERS_SUPPORT_HPP
#define ADFOLD_TESTS_SOLVERS_SUPPORT_HPP

#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "kernel/executors.hpp"

using adfold::real;
using Numbers = std::vector<double>;
using Reals = std::vector<real>;
using Function = std::function<real(ad_tape *, const Reals &)>;

template <class Vector>
int64_t Count(const Vector &vector) {
  return static_cast<int64_t>(vector.size());
}

inline ad_buffer Buffer(const Reals &x) { return ad_buffer_scalars(Count(x), x.data()); }

inline Numbers Random(size_t count, unsigned seed, double least = -1, double most = 1) {
  std::mt19937 engine(seed);
  Numbers numbers(count);
  for (double &number : numbers) number = std::uniform_real_distribution(least, most)(engine);
  return numbers;
}

inline Numbers Values(const Reals &x) {
  Numbers values;
  values.reserve(x.size());
  for (const real &element : x) values.push_back(ad_value(element));
  return values;
}

inline Reals Inputs(ad_tape *tape, const Numbers &values) {
  Reals x(values.size());
  ad_inputs(tape, Count(x), values.data(), x.data());
  return x;
}

// A result that depends on every element in its own way.
inline real Mixed(const Reals &x) {
  real sum = 0;
  for (size_t k = 0; k < x.size(); k++) sum += std::cos(k + 1) * x[k] + 0.1 * x[k] * x[k];
  return sum;
}

inline ad_array Pack(ad_tape *tape, const Reals &x) {
  return ad_array_pack(tape, ad_shape(Count(x)), x.data());
}

// The elements carry the array's error, if it has one.
inline Reals Unpack(ad_array array, size_t count) {
  Reals x(count);
  if (ad_array_unpack(array, x.data()) != AD_OK) x.assign(count, ad_at(array, 0));
  return x;
}

inline double Along(const Numbers &gradient, const Numbers &direction) {
  double sum = 0;
  for (size_t k = 0; k < gradient.size(); k++) sum += gradient[k] * direction[k];
  return sum;
}

inline testing::AssertionResult IsNear(const char *what, double found, double wanted,
                                       double error) {
  if (std::abs(found - wanted) <= error * (1 + std::abs(wanted)))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << what << " is " << found << ", not " << wanted;
}

// The gradient is from a second sweep, and the tangent is along one random direction.
inline testing::AssertionResult HasGradient(const Function &f, const Numbers &x,
                                            const Numbers &wanted, double error = 1e-10,
                                            const char *executor = nullptr) {
  const Tape tape(0, executor);
  const Reals inputs = Inputs(tape, x);
  const real result = f(tape, inputs);
  for (int sweep = 0; sweep < 2; sweep++)
    if (ad_backward(tape, result) != AD_OK) return testing::AssertionFailure() << tape.Message();
  for (size_t k = 0; k < x.size(); k++)
    if (auto same = IsNear("an adjoint", ad_adjoint(tape, inputs[k]), wanted[k], error); !same)
      return same << ", at " << k;

  const Numbers direction = Random(x.size(), 99);
  Reals duals;
  duals.reserve(x.size());
  for (size_t k = 0; k < x.size(); k++) duals.emplace_back(ad_dual(x[k], direction[k]));
  const real dual = f(tape, duals), plain = f(tape, Reals(x.begin(), x.end()));
  if (ad_real_status(dual + plain) != AD_OK) return testing::AssertionFailure() << tape.Message();
  if (auto same = IsNear("the value", ad_value(plain), ad_value(result), 1e-14); !same) return same;
  return IsNear("the tangent", ad_tangent(dual), Along(wanted, direction), 10 * error);
}

inline testing::AssertionResult MatchesDifferences(const Function &f, const Numbers &x,
                                                   const char *executor = nullptr) {
  const Tape tape;
  const double step = 1e-5;
  Numbers wanted;
  for (size_t k = 0; k < x.size(); k++) {
    Reals up(x.begin(), x.end()), down = up;
    up[k] += step;
    down[k] -= step;
    wanted.push_back((ad_value(f(tape, up)) - ad_value(f(tape, down))) / (2 * step));
    ad_tape_reset(tape);
  }
  return HasGradient(f, x, wanted, 1e-7, executor);
}

// The gradient of a function that needs nothing of the solvers.
inline Numbers GradientOf(const Function &f, const Numbers &x) {
  const Tape tape;
  const Reals inputs = Inputs(tape, x);
  Numbers gradient(x.size());
  EXPECT_EQ(ad_backward(tape, f(tape, inputs)), AD_OK) << tape.Message();
  ad_adjoints(tape, Count(x), inputs.data(), gradient.data());
  return gradient;
}

inline testing::AssertionResult Fails(const Tape &tape, ad_status found, ad_status wanted,
                                      const char *words) {
  if (found == wanted && tape.Says(words)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << ad_status_name(found) << ": " << tape.Message();
}

#endif
