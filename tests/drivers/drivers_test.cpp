// The gradient, the Jacobian and its products.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/tape.hpp"

namespace {

using Numbers = std::vector<double>;

ad_real SumOfSquares(ad_tape *, int64_t n, const ad_real *x, void *) {
  ad_real total = ad_constant(0);
  for (int64_t k = 0; k < n; k++) total = (ad_add)(total, (ad_square)(x[k]));
  return total;
}

ad_real TimesData(ad_tape *, int64_t, const ad_real *x, void *data) {
  return (ad_mul)(x[0], *static_cast<ad_real *>(data));
}

// y[i] is (i + 1) x[i % n] x[n - 1]. It counts its calls.
void Products(ad_tape *, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data) {
  for (int64_t i = 0; i < m; i++)
    y[i] = (ad_mul)(ad_constant(static_cast<double>(i + 1)), (ad_mul)(x[i % n], x[n - 1]));
  if (data) ++*static_cast<int *>(data);
}

TEST(Gradient, GivesTheValueAndEveryDerivative) {
  Tape tape;
  const Numbers x = {1, -2, 3};
  Numbers gradient(3);
  double value = 0;
  ASSERT_EQ(ad_gradient(tape, SumOfSquares, 3, x.data(), &value, gradient.data(), nullptr), AD_OK);
  EXPECT_EQ(value, 14);
  EXPECT_EQ(gradient, (Numbers{2, -4, 6}));
  EXPECT_EQ(ad_gradient(tape, SumOfSquares, 0, nullptr, &value, gradient.data(), nullptr), AD_OK);
  EXPECT_EQ(value, 0);
}

TEST(Gradient, RecordsNothingWithoutAGradient) {
  Tape tape;
  auto f = [](ad_tape *, int64_t, const ad_real *x, void *) {
    return ad_constant(ad_tangent(x[0]) + ad_value(x[0]));  // NaN for a taped value
  };
  double x = 2, value = 0;
  ASSERT_EQ(ad_gradient(tape, f, 1, &x, &value, nullptr, nullptr), AD_OK);
  EXPECT_EQ(value, 2);
}

TEST(Gradient, AnOptimisersLoopKeepsAFlatMemoryUse) {
  Tape tape;
  Numbers x(2000, 1.5), gradient(2000);
  size_t peak = 0;
  for (int round = 0; round < 20; round++) {
    double *wanted = round % 3 == 1 ? nullptr : gradient.data();
    ASSERT_EQ(ad_gradient(tape, SumOfSquares, 2000, x.data(), nullptr, wanted, nullptr), AD_OK);
    if (round == 2) peak = ad_tape_peak_bytes(tape);
  }
  EXPECT_EQ(ad_tape_peak_bytes(tape), peak);
}

TEST(Gradient, LeavesAUsersRecordingAlone) {
  Tape tape;
  ad_real a = ad_input(tape, 3), b = ad_input(tape, 4), product = (ad_mul)(a, b);
  ASSERT_EQ(ad_backward(tape, product), AD_OK);
  double x = 5, gradient = 0;
  ASSERT_EQ(ad_gradient(tape, SumOfSquares, 1, &x, nullptr, &gradient, nullptr), AD_OK);
  EXPECT_EQ(gradient, 10);
  EXPECT_EQ(ad_adjoint(tape, a), 4);
  EXPECT_EQ(ad_gradient(tape, TimesData, 1, &x, nullptr, &gradient, &a), AD_ERROR_TAPE);
  EXPECT_TRUE(tape.Says("another tape"));
  ASSERT_EQ(ad_backward(tape, product), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, b), 3);
}

TEST(Gradient, AFailureKeepsTheValueAndItsCauseUntilTheNextCall) {
  Tape tape;
  ad_real stale = ad_input(tape, 3);
  ad_tape_reset(tape);
  double x = 5, value = 0, gradient = 0;
  EXPECT_EQ(ad_gradient(tape, TimesData, 1, &x, &value, &gradient, &stale), AD_ERROR_STALE);
  EXPECT_EQ(value, 15);
  EXPECT_TRUE(std::isnan(gradient));
  EXPECT_TRUE(tape.Says("stale"));
  EXPECT_EQ(ad_gradient(tape, SumOfSquares, 1, &x, &value, &gradient, nullptr), AD_OK);
  EXPECT_EQ(tape.Message(), "");
}

TEST(Gradient, NanIsAResultAndNoFailure) {
  Tape tape;
  const Numbers x = {NAN, 1};
  Numbers gradient(2);
  double value = 0;
  ASSERT_EQ(ad_gradient(tape, SumOfSquares, 2, x.data(), &value, gradient.data(), nullptr), AD_OK);
  EXPECT_TRUE(std::isnan(value) && std::isnan(gradient[0]));
  EXPECT_EQ(gradient[1], 2);
}

TEST(Gradient, WorksAgainAfterMemoryRanOut) {
  Tape tape(1, nullptr, 400000);
  Numbers x(50000, 1), gradient(50000);
  for (int64_t n : {50000, 10000}) {
    EXPECT_EQ(ad_gradient(tape, SumOfSquares, n, x.data(), nullptr, gradient.data(), nullptr),
              AD_ERROR_MEMORY);
    EXPECT_TRUE(tape.Says("memory"));
    EXPECT_TRUE(std::isnan(gradient[n - 1]));
  }
  EXPECT_EQ(ad_gradient(tape, SumOfSquares, 9, x.data(), nullptr, gradient.data(), nullptr), AD_OK);
}

TEST(Drivers, NameBadArguments) {
  Tape tape;
  double x = 1, y = 0, d = 0;
  EXPECT_EQ(ad_gradient(nullptr, SumOfSquares, 1, &x, &y, &d, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(std::isnan(y) && std::isnan(d));
  EXPECT_EQ(ad_gradient(tape, nullptr, 1, &x, &y, &d, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_gradient(tape, SumOfSquares, 1, nullptr, &y, &d, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_gradient(tape, SumOfSquares, -7, &x, &y, &d, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(tape.Says("ad_gradient: a count is negative (-7"));
  EXPECT_EQ(ad_jacobian_vector(tape, Products, 1, &x, 1, nullptr, &y, &d, nullptr),
            AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_vector_jacobian(tape, Products, 1, &x, 1, nullptr, &y, &d, nullptr),
            AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_jacobian(tape, Products, 1, &x, 1, &y, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_jacobian(tape, Products, INT64_MAX, &x, 2, &y, &d, nullptr), AD_ERROR_OVERFLOW);
  Tape bad(-1);
  EXPECT_EQ(ad_gradient(bad, SumOfSquares, 1, &x, &y, &d, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(bad.Says("-1 threads"));
}

TEST(Jacobian, ProductsMatchTheMatrix) {
  Tape tape;
  const Numbers x = {2, 3}, direction = {1, 10}, seeds = {1, 10, 100};
  Numbers values(3), right(3), left(2);  // the rows are (3, 2), (0, 12) and (9, 6)
  ASSERT_EQ(ad_jacobian_vector(tape, Products, 2, x.data(), 3, direction.data(), values.data(),
                               right.data(), nullptr),
            AD_OK);
  EXPECT_EQ(values, (Numbers{6, 18, 18}));
  EXPECT_EQ(right, (Numbers{23, 120, 69}));
  ASSERT_EQ(ad_vector_jacobian(tape, Products, 2, x.data(), 3, seeds.data(), nullptr, left.data(),
                               nullptr),
            AD_OK);
  EXPECT_EQ(left, (Numbers{903, 722}));
}

TEST(Jacobian, TakesTheCheaperMode) {
  Tape tape;
  const Numbers x = {2, 3, 5};
  Numbers jacobian(6);
  int calls = 0;
  ASSERT_EQ(ad_jacobian(tape, Products, 2, x.data(), 3, nullptr, jacobian.data(), &calls), AD_OK);
  EXPECT_EQ(jacobian, (Numbers{3, 2, 0, 12, 9, 6}));
  EXPECT_EQ(calls, 2);
  ASSERT_EQ(ad_jacobian(tape, Products, 3, x.data(), 2, nullptr, jacobian.data(), &calls), AD_OK);
  EXPECT_EQ(jacobian, (Numbers{5, 0, 2, 0, 10, 6}));
  EXPECT_EQ(calls, 3);
}

TEST(Jacobian, TakesTheModeThatAnExternalFunctionHas) {
  auto triple = [](ad_tape *, int64_t, const ad_real *x, int64_t, ad_real *y, void *) {
    ad_external function = {};
    function.size = sizeof function;
    function.reverse = [](ad_sweep *sweep, void *) {
      ad_sweep_add_input_adjoint(sweep, 0, 3 * ad_sweep_output_adjoint(sweep, 0));
      return AD_OK;
    };
    double value = 3 * ad_value(x[0]);
    ad_external_call(&function, 1, x, 1, &value, y, nullptr);
  };
  Tape tape;
  double x = 2, jacobian = 0;
  ASSERT_EQ(ad_jacobian(tape, triple, 1, &x, 1, nullptr, &jacobian, nullptr), AD_OK);
  EXPECT_EQ(jacobian, 3);
}

TEST(Jacobian, NoOtherTangentLeaksIntoAPass) {
  auto remembers = [](ad_tape *, int64_t, const ad_real *x, int64_t, ad_real *y, void *data) {
    ad_real &kept = *static_cast<ad_real *>(data);
    y[0] = kept;
    kept = x[0];
  };
  Tape tape;
  double x = 2, one = 1, product = 0;
  ad_real kept = ad_dual(1, 1);
  for (const char *source : {"the user's dual", "the last pass's"}) {
    EXPECT_EQ(ad_jacobian_vector(tape, remembers, 1, &x, 1, &one, nullptr, &product, &kept),
              AD_ERROR_MODE)
        << source;
    EXPECT_TRUE(std::isnan(product));
  }
}

TEST(Jacobian, NamesAResultThatWasNotWritten) {
  auto lazy = [](ad_tape *, int64_t, const ad_real *x, int64_t, ad_real *y, void *) { *y = *x; };
  Tape tape;
  double x = 2, jacobian[2];
  EXPECT_EQ(ad_jacobian(tape, lazy, 1, &x, 2, nullptr, jacobian, nullptr), AD_ERROR_CALLBACK);
  EXPECT_TRUE(tape.Says("did not write result 1 of 2"));
}

}  // namespace
