// Hessians from the library, and from differences of its gradient.
#ifndef ADFOLD_TESTS_SECOND_SUPPORT_HPP
#define ADFOLD_TESTS_SECOND_SUPPORT_HPP

#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <cmath>
#include <functional>
#include <vector>

#include "kernel/executors.hpp"

using adfold::real;
using Numbers = std::vector<double>;
using Reals = std::vector<real>;
using Function = std::function<real(ad_tape *tape, const Reals &x)>;

template <class List>
int64_t Count(const List &list) {
  return static_cast<int64_t>(list.size());
}

inline ad_real Call(ad_tape *tape, int64_t n, const ad_real *x, void *f) {
  return (*static_cast<const Function *>(f))(tape, Reals(x, x + n));
}

// Between 0.5 and 1.5, with no pattern.
inline Numbers Noise(size_t count, int salt = 0) {
  Numbers x(count);
  for (size_t k = 0; k < count; k++)
    x[k] = 1 + std::sin(78.233 * static_cast<double>(k) + salt) / 2;
  return x;
}

inline ad_array Pack(ad_tape *tape, const Reals &x) {
  return ad_array_pack(tape, ad_shape(Count(x)), x.data());
}

inline Reals Unpack(ad_array array, size_t count) {
  Reals x(count);
  ad_array_unpack(array, x.data());
  return x;
}

// A function of all its operands that is curved in every pair of them.
inline real Blend(const Reals &y) {
  real sum = 0, weight = 1;
  for (const real &element : y) sum += element * (weight *= -0.9);
  return sin(sum) + sum;
}

inline Numbers Gradient(ad_tape *tape, Function f, const Numbers &x) {
  Numbers gradient(x.size());
  EXPECT_EQ(ad_gradient(tape, Call, Count(x), x.data(), nullptr, gradient.data(), &f), AD_OK)
      << ad_tape_message(tape);
  return gradient;
}

inline Numbers Hessian(ad_tape *tape, Function f, const Numbers &x) {
  Numbers hessian(x.size() * x.size());
  EXPECT_EQ(ad_hessian(tape, Call, Count(x), x.data(), nullptr, nullptr, hessian.data(), &f), AD_OK)
      << ad_tape_message(tape);
  return hessian;
}

inline Numbers Product(ad_tape *tape, Function f, const Numbers &x, const Numbers &direction,
                       Numbers *gradient = nullptr) {
  Numbers product(x.size());
  if (gradient) gradient->resize(x.size());
  EXPECT_EQ(ad_hessian_vector(tape, Call, Count(x), x.data(), direction.data(), nullptr,
                              gradient ? gradient->data() : nullptr, product.data(), &f),
            AD_OK)
      << ad_tape_message(tape);
  return product;
}

inline testing::AssertionResult AreNear(const Numbers &found, const Numbers &wanted,
                                        double tolerance = 1e-13) {
  if (found.size() != wanted.size()) return testing::AssertionFailure() << "the counts differ";
  double size = 0;
  for (double number : wanted)
    size = std::isfinite(number) ? std::fmax(size, std::fabs(number)) : size;
  for (size_t k = 0; k < wanted.size(); k++)
    if (found[k] != wanted[k] && !(std::fabs(found[k] - wanted[k]) <= tolerance * (size + 1e-100)))
      return testing::AssertionFailure()
             << "entry " << k << " is " << found[k] << ", not " << wanted[k];
  return testing::AssertionSuccess();
}

// Holds the product and the gradient that comes with it to first derivatives, which have tests of
// their own: the gradient itself, and its differences of fourth order.
inline testing::AssertionResult MatchesDifferences(ad_tape *tape, const Function &f,
                                                   const Numbers &x) {
  const double step = 1e-4;
  Numbers direction = Noise(x.size(), 7), wanted(x.size()), gradient;
  for (double &component : direction) component -= 0.9;
  for (auto [steps, weight] : {std::pair{-2, 1}, {-1, -8}, {1, 8}, {2, -1}}) {
    Numbers moved = x;
    for (size_t k = 0; k < x.size(); k++) moved[k] += steps * step * direction[k];
    const Numbers there = Gradient(tape, f, moved);
    for (size_t k = 0; k < x.size(); k++) wanted[k] += weight * there[k] / (12 * step);
  }
  if (AreNear(wanted, Numbers(x.size()))) return testing::AssertionFailure() << "f is linear";
  testing::AssertionResult result =
      AreNear(Product(tape, f, x, direction, &gradient), wanted, 1e-7);
  if (result) result = AreNear(gradient, Gradient(tape, f, x), 1e-10) << " in the gradient";
  return result ? AreNear(Product(tape, f, x, direction), wanted, 1e-7) : result;
}

#endif
