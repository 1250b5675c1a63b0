// A kernel is one function whatever its arguments are, and its adjoint recomputes only from what
// the forward pass saw.
#include <cmath>
#include <functional>

#include "kernel/executors.hpp"

namespace {

using Numbers = std::vector<double>;

class Functions : public OnExecutor {};
class Recomputation : public OnExecutor {};
INSTANTIATE_TEST_SUITE_P(, Functions, testing::Values("simd"), ExecutorName);
ON_INTERPRETERS(Recomputation);

// An explanation prints each function once, where it first runs.
int FunctionsRun(ad_tape *tape) {
  const std::string text = ad_tape_explanation(tape);
  int count = 0;
  for (size_t at = 0; (at = text.find("its function:", at + 1)) != std::string::npos;) count++;
  return count;
}

TEST_P(Functions, AreTheSameWhateverTheNumbersAndSizes) {
  Tape tape(0, executor());
  ad_tape_explain(tape, true);
  const double numbers[] = {0, 1, -1, 2, 0.5, 3};
  int first = 0;
  for (int call = 0; call < 216; call++) {
    const double a = numbers[call % 6], b = numbers[call / 6 % 6], c = numbers[call / 36];
    const int64_t n = 3 + (call % 64 == 63 ? 200 * call : call), shift = 1 + call % 2;
    Numbers x(n + shift, 2), gradient(x.size());
    ad_tape_reset(tape);
    ad_array u = ad_array_input(tape, ad_shape(x.size()), x.data(), gradient.data());
    ad_index i = ad_range(tape, 0, n);
    ad_real here = ad_at(u, i), linear = ad_add(ad_mul(a, here), ad_mul(b, here));
    ad_real sum = ad_fold(AD_SUM, ad_add(linear, ad_div(c, ad_at(u, ad_shift(i, shift)))), i);
    ASSERT_EQ(ad_backward_seeded(tape, 1, &sum, &numbers[1 + call % 5]), AD_OK) << tape.Message();
    const double seed = numbers[1 + call % 5];
    EXPECT_EQ(ad_value(sum), static_cast<double>(n) * (2 * a + 2 * b + c / 2));
    EXPECT_EQ(gradient[0], seed * (a + b));
    EXPECT_EQ(gradient[2], seed * (a + b - c / 4));
    if (call == 0) first = FunctionsRun(tape);
  }
  EXPECT_EQ(first, 2);
  EXPECT_EQ(FunctionsRun(tape), first);
}

TEST_P(Functions, ReadAnElementOnceHoweverOftenItIsWritten) {
  Tape tape(0, executor());
  ad_array u = ad_array_filled(tape, ad_shape(9), 3);
  ad_tape_explain(tape, true);
  ad_index i = ad_range(tape, 0, 8);
  ad_real sum = ad_fold(AD_SUM, ad_mul(ad_at(u, ad_shift(i, 1)), ad_at(u, ad_shift(i, 1))), i);
  EXPECT_EQ(ad_value(sum), 72);
  const std::string text = ad_tape_explanation(tape);
  EXPECT_NE(text.find("a0["), std::string::npos) << text;
  EXPECT_EQ(text.find("a0["), text.rfind("a0[")) << text;
}

TEST_P(Functions, DivideByAConstantWithoutAReciprocal) {
  for (double numerator : {0.0, 3.0, 4e-320, 1e308, HUGE_VAL}) {
    Tape tape(0, executor());
    double x = 0.75, gradient = 0;
    ad_index i = ad_range(tape, 0, 1);
    ad_real y = ad_div(numerator, ad_at(ad_array_input(tape, ad_shape(1), &x, &gradient), i));
    ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, y, i)), AD_OK);
    EXPECT_DOUBLE_EQ(gradient, -numerator / (x * x)) << numerator;
  }
}

using Model = std::function<ad_real(ad_tape *, ad_array, ad_index)>;

// Sums, maps of all and of a few elements, maxima with and without ties, nested folds, computed
// indices and recurrences.
std::vector<Model> Models() {
  auto total = [](ad_array a, ad_index i) { return ad_fold(AD_SUM, ad_at(a, i), i); };
  return {
      [](ad_tape *, ad_array x, ad_index i) { return ad_fold(AD_SUM, ad_square(ad_at(x, i)), i); },
      [=](ad_tape *, ad_array x, ad_index i) {
        return total(ad_map(ad_square(ad_at(x, i)), i), i);
      },
      [=](ad_tape *tape, ad_array x, ad_index) {
        ad_index few = ad_range(tape, 0, 3);
        return total(ad_map(ad_square(ad_at(x, few)), few), few);
      },
      [](ad_tape *, ad_array x, ad_index i) { return ad_fold(AD_MAX, ad_square(ad_at(x, i)), i); },
      [](ad_tape *, ad_array x, ad_index i) {
        return ad_fold(AD_MAX, ad_min(ad_abs(ad_at(x, i)), ad_mul(2, ad_at(x, 0))), i);
      },
      [](ad_tape *tape, ad_array x, ad_index i) {
        ad_index j = ad_range(tape, 0, 3);
        return ad_fold(AD_SUM, ad_fold(AD_MAX, ad_mul(ad_at(x, i), ad_at(x, j)), j), i);
      },
      [=](ad_tape *tape, ad_array x, ad_index i) {
        ad_array y = ad_map(ad_at(x, i), i);
        ad_kernel kernel = ad_kernel_begin(tape);
        ad_index one = ad_range(tape, 2, 3);
        ad_store(kernel, 0, y, ad_index_floor(ad_add(ad_abs(ad_at(x, one)), 1)));
        ad_kernel_run(kernel);
        return total(y, i);
      },
      [](ad_tape *, ad_array x, ad_index i) {
        ad_real start = ad_constant(0), term = ad_at(x, i), sums;
        auto step = [](const ad_real *previous, ad_real *next, void *factor) {
          *next = ad_sin(ad_mul(ad_add(*previous, 1), *static_cast<ad_real *>(factor)));
        };
        ad_recur(i, AD_DIRECTION_UP, 1, &start, step, &sums, &term);
        return ad_fold(AD_SUM, sums, i);
      }};
}

void ExpectRightOrRefused(const char *executor, const Model &model, size_t count) {
  const std::function<void(Numbers &)> changes[] = {
      [](Numbers &x) { x[2] = 4; },
      [](Numbers &x) { x.back() = std::nextafter(x.back(), 0); },
      [](Numbers &x) { x.back() = -x.back(); },
      [](Numbers &x) { x[1] = -x[1], x[2] = -x[2]; },
      [](Numbers &x) { std::swap(x[1], x[2]); },
      [](Numbers &x) { std::fill(x.begin(), x.end(), 0); }};
  Tape tape(0, executor);
  Numbers x(count), gradient(count);
  for (size_t k = 0; k < count; k++) x[k] = static_cast<double>(k + 1);
  const Numbers original = x;
  ad_real y = model(tape, ad_array_borrow(tape, ad_shape(count), x.data(), gradient.data()),
                    ad_range(tape, 0, static_cast<int64_t>(count)));
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  const Numbers expected = gradient;
  for (const auto &change : changes) {
    change(x);
    ad_status status = ad_backward(tape, y);
    EXPECT_TRUE(status == AD_OK ? gradient == expected
                                : status == AD_ERROR_CHANGED && std::isnan(gradient[0]))
        << "change " << &change - changes << ": " << tape.Message();
    std::copy(original.begin(), original.end(), x.begin());
    ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
    EXPECT_TRUE(gradient == expected);
  }
}

TEST_P(Recomputation, AChangedBorrowedArrayGivesTheOldGradientOrAnError) {
  int number = 0;
  for (const Model &model : Models()) {
    SCOPED_TRACE(number++);
    ExpectRightOrRefused(executor(), model, 11);
  }
}

// A stencil hashes one of its reads, and its halo apart. A mesh hashes the array whole.
TEST_P(Functions, NoticeAChangeInAnyElementOfAStencilOrAMesh) {
  constexpr int64_t kRows = 6, kColumns = 131;
  for (int shape = 0; shape < 3; shape++) {
    Tape tape(0, executor());
    Numbers x(kRows * kColumns, 1), gradient(x.size());
    ad_array u = ad_array_borrow(tape, ad_shape(kRows, kColumns), x.data(), gradient.data());
    ad_index i = ad_range(tape, 1, kRows - 1), j = ad_range(tape, 1, kColumns - 1);
    ad_index column = shape == 2 ? ad_between(tape, 1, ad_shift(i, 120)) : j;
    ad_real product = ad_constant(1);
    for (int k = 0; k < 9; k++) {
      ad_index row = ad_shift(i, k / 3 - 1);
      if (shape == 1) row = ad_index_sub(kRows - 1, row);
      product = ad_mul(product, ad_at(u, row, ad_shift(column, k % 3 - 1)));
    }
    ad_real y = ad_fold(AD_SUM, ad_fold(AD_SUM, product, column), i);
    ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
    const Numbers expected = gradient;
    for (size_t k = 0; k < x.size(); k++) {
      size_t from_the_edge = std::min(k % kColumns, kColumns - 1 - k % kColumns);
      if (from_the_edge > 1 && k % (GetParam() == "simd" || GetParam() == "jit" ? 7 : 97) != 0)
        continue;
      x[k] = 2;
      ad_status status = ad_backward(tape, y);
      ASSERT_TRUE(status == AD_OK ? gradient == expected : status == AD_ERROR_CHANGED) << k;
      x[k] = 1;
    }
  }
}

TEST_P(Functions, AreVerifiedOverManyTilesLarge) {
  for (const Model &model : Models()) ExpectRightOrRefused(executor(), model, 140000);
}

// At x = 0 the value of a * x does not show that a has changed.
TEST_P(Recomputation, APrimitiveWhoseDataChangedIsAnError) {
  if (GetParam() == "cuda") return;  // which calls no primitive
  Tape tape(0, executor());
  double a = 3;
  ad_primitive scale = {
      sizeof scale,
      "scale",
      1,
      [](const double *x, void *data) { return *static_cast<double *>(data) * *x; },
      [](const double *, double, double *by, void *data) { *by = *static_cast<double *>(data); },
      &a,
      nullptr};
  Numbers x(4), gradient(4);
  ad_index i = ad_range(tape, 0, 4);
  ad_real element = ad_at(ad_array_input(tape, ad_shape(4), x.data(), gradient.data()), i);
  ad_real y = ad_fold(AD_SUM, ad_at(ad_map(ad_primitive_call(&scale, &element), i), i), i);
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_EQ(gradient, Numbers(4, 3));
  a = 5;
  EXPECT_EQ(ad_backward(tape, y), AD_ERROR_CHANGED);
  EXPECT_TRUE(tape.Says("primitive")) << tape.Message();
}

// The state stays 0, so no replay differs.
TEST_P(Recomputation, ALoopsBorrowedParameterThatChangedIsAnError) {
  Tape tape(0, executor());
  double rate = 3;
  ad_array rates = ad_array_borrow(tape, ad_shape(1), &rate, nullptr);
  ad_real start = ad_input(tape, 0), x = start;
  const ad_buffer state = ad_buffer_scalars(1, &x), parameters = ad_buffer_arrays(1, &rates);
  auto step = [](ad_step *s, void *) {
    *s->state->scalars = ad_mul(*s->state->scalars, ad_at(*s->parameters->arrays, 0));
    s->done = s->number == 1;
    return AD_OK;
  };
  const ad_time_loop loop = {sizeof loop, step, 1 << 24, 1, &state, 1, &parameters, {}, {}};
  ad_checkpoint_loop(tape, &loop, nullptr, nullptr, nullptr);
  ASSERT_EQ(ad_backward(tape, x), AD_OK) << tape.Message();
  EXPECT_EQ(ad_adjoint(tape, start), 9);
  rate = 5;
  ad_status status = ad_backward(tape, x);  // cuda has a copy
  EXPECT_TRUE(status == AD_OK ? ad_adjoint(tape, start) == 9 : status == AD_ERROR_CHANGED);
}

TEST_P(Recomputation, TheLibraryDoesNotWriteIntoWhatItHasBorrowed) {
  Tape tape(0, executor());
  Numbers x = {1, 0, 0, 2, 0, 0}, gradient(6);
  ad_index i = ad_range(tape, 0, 2);
  ad_array lent =
      ad_array_borrow(tape, ad_shape_strided(ad_shape(2), 3), x.data(), gradient.data());
  ad_array squares = ad_map(ad_square(ad_at(lent, i)), i);
  EXPECT_EQ(ad_array_values(squares, &x[2]), AD_ERROR_CHANGED);
  EXPECT_EQ(ad_array_tangents(ad_array_filled(tape, ad_shape(1), 0), &x[0]), AD_ERROR_CHANGED);
  EXPECT_EQ(ad_array_values(squares, &x[1]), AD_OK);
  EXPECT_EQ(x, Numbers({1, 1, 4, 2, 0, 0}));
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(squares, i), i)), AD_OK) << tape.Message();
  EXPECT_EQ(gradient[3], 4);
  EXPECT_EQ(ad_array_values(squares, &x[2]), AD_OK);

  ad_array constant = ad_array_borrow(tape, ad_shape(2), &x[4], nullptr);
  ad_array next = ad_map(ad_add(ad_at(constant, i), 1), i);
  EXPECT_EQ(ad_array_values(next, &x[4]), AD_ERROR_CHANGED);
  ad_array_release(constant);
  EXPECT_EQ(ad_array_values(next, &x[4]), AD_OK);
}

}  // namespace
