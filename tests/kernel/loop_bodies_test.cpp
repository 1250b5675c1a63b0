// What an ordinary loop's body needs of kernels: masked stores, assertions, C's integer operators,
// and a recurrence's previous and last values.
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "kernel/executors.hpp"

namespace {

using Numbers = std::vector<double>;
using Reals = std::vector<ad_real>;

class Bodies : public OnExecutor {};
class BodiesInterpreted : public OnExecutor {};
ON_EVERY_EXECUTOR(Bodies);
ON_INTERPRETERS(BodiesInterpreted);

// A sum of squares with a weight for each place, which is sensitive to every element.
ad_real Score(const Reals &x) {
  ad_real sum = ad_constant(0);
  for (size_t k = 0; k < x.size(); k++) sum = ad_add(sum, ad_mul(1.0 + k % 7, ad_square(x[k])));
  return sum;
}

// Both map an array to the elements that are scored.
using Kernels = std::function<ad_array(ad_tape *, ad_array)>;
using Scalars = std::function<Reals(const Reals &)>;

// Compares values, gradients and tangents, and returns the passes' description.
std::string ExpectSame(const char *executor, int64_t n, const Kernels &kernels,
                       const Scalars &scalars) {
  Numbers x(n), gradient(n), expected(n), direction(n);
  for (int64_t k = 0; k < n; k++) x[k] = std::sin(k + 1), direction[k] = std::cos(2 * k);
  Tape tape(0, executor), plain;
  Reals inputs(n);
  ad_inputs_with_gradient(plain, n, x.data(), inputs.data(), expected.data());
  Reals outputs = scalars(inputs);
  ad_real truth = Score(outputs);
  EXPECT_EQ(ad_backward(plain, truth), AD_OK);
  auto score = [&](ad_array input) {
    EXPECT_EQ(ad_array_unpack(kernels(tape, input), outputs.data()), AD_OK) << tape.Message();
    return Score(outputs);
  };
  ad_tape_explain(tape, true);
  ad_real y = score(ad_array_input(tape, ad_shape(n), x.data(), gradient.data()));
  EXPECT_NEAR(ad_value(y), ad_value(truth), 1e-11 * ad_value(truth));
  EXPECT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  std::string passes = ad_tape_explanation(tape);
  double slope = 0, wrong = 0;
  for (int64_t k = 0; k < n; k++) {
    slope += expected[k] * direction[k];
    wrong += !(std::fabs(gradient[k] - expected[k]) <= 1e-10 * (1 + std::fabs(expected[k])));
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_NEAR(ad_tangent(score(ad_array_dual(tape, ad_shape(n), x.data(), direction.data()))),
              slope, 1e-10 * (1 + std::fabs(slope)));
  return passes;
}

int Count(const std::string &text, const std::string &words) {
  int count = 0;
  for (size_t at = 0; (at = text.find(words, at)) != std::string::npos; at++) count++;
  return count;
}

TEST_P(Bodies, AMaskedPointMayBeOutOfRangeOrNotANumber) {
  constexpr int64_t n = 37;
  std::string passes = ExpectSame(
      executor(), n,
      [](ad_tape *tape, ad_array x) {
        ad_index i = ad_range(tape, -3, n + 3);
        ad_real inside = ad_logical_and(ad_greater_equal(ad_index_value(i), 0),
                                        ad_less(ad_index_value(i), n - 1));
        ad_real next = ad_at(x, ad_shift(i, 1));
        ad_kernel kernel = ad_kernel_begin(tape);
        ad_store_if(kernel, ad_select(inside, ad_greater(next, 0), 0), nullptr,
                    ad_mul(ad_sqrt(next), ad_at(x, i)), x, i);
        ad_kernel_run(kernel);
        return x;
      },
      [](const Reals &x) {
        Reals y = x;
        for (int64_t i = 0; i < n - 1; i++)
          if (ad_value(x[i + 1]) > 0) y[i] = ad_mul(ad_sqrt(x[i + 1]), x[i]);
        return y;
      });
  EXPECT_LE(Count(passes, "ad_kernel_run, values"), 1);
}

void JoinInOrder(const ad_real *a, const ad_real *b, ad_real *result, void *) {
  result[0] = ad_add(ad_add(a[0], b[0]), ad_mul(a[0], b[0]));
}

// The larger array takes the paths for a few points. Both the mask and the indices read the array.
TEST_P(BodiesInterpreted, MaskedScattersWorkWithEveryReducer) {
  static const double zero = 0;
  ad_reducer own = {};
  own.size = sizeof own, own.name = "own", own.width = 1, own.identity = &zero;
  own.join = JoinInOrder;
  for (const ad_reducer *reducer : {AD_SUM, AD_MAX, AD_LOGSUMEXP, AD_PROD, &std::as_const(own)}) {
    for (int64_t n : {20, 3000}) {
      SCOPED_TRACE(reducer->name + std::to_string(n));
      auto kernels = [&](ad_tape *tape, ad_array x) {
        ad_index i = ad_range(tape, 0, 16), place = ad_index_trunc(ad_mul(4, ad_at(x, i)));
        ad_real value = ad_mul(1.5, ad_at(x, ad_shift(i, 1)));
        ad_kernel kernel = ad_kernel_begin(tape);
        ad_store_if(kernel, ad_greater(ad_at(x, i), 0), reducer, value, x, place);
        ad_store_if(kernel, ad_less(ad_at(x, i), 0), reducer, ad_sqrt(ad_neg(ad_at(x, i))), x, 2);
        ad_kernel_run(kernel);
        return x;
      };
      ExpectSame(executor(), n, kernels, [&](const Reals &x) {
        Reals y = x;
        for (int64_t i = 0; i < 16; i++) {
          bool is_positive = ad_value(x[i]) > 0;
          ad_real &element = y[is_positive ? static_cast<int>(4 * ad_value(x[i])) : 2];
          ad_real pair[] = {element, is_positive ? ad_mul(1.5, x[i + 1]) : ad_sqrt(ad_neg(x[i]))};
          element = ad_reduce(reducer, 2, pair);
        }
        return y;
      });
    }
  }
}

TEST_P(BodiesInterpreted, OnlyLivePointsCountAsAssignedOrOutOfRange) {
  for (int64_t n : {8, 3000}) {
    auto run = [&](double live_points, int64_t place, int64_t shift) {
      Tape tape(0, executor());
      ad_array x = ad_array_filled(tape, ad_shape(n), 1), y = ad_array_filled(tape, ad_shape(8), 2);
      ad_index i = ad_range(tape, 0, 8);
      ad_real is_live =
          ad_less(ad_mul(ad_at(y, ad_shift(i, shift)), ad_index_value(i)), 2 * live_points);
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store_if(kernel, is_live, nullptr, 5, x, place);
      ad_store_if(kernel, 0, nullptr, ad_at(y, 8), x, ad_index_quotient(1, 0));
      ad_status status = ad_kernel_run(kernel);
      return status == AD_OK ? std::to_string(ad_value(ad_at(x, 3))) : ad_status_name(status);
    };
    EXPECT_EQ(run(1, 3, 0), "5.000000");
    EXPECT_EQ(run(0, n, 0), "1.000000");
    EXPECT_EQ(run(2, 3, 0), "AD_ERROR_RANGE");
    EXPECT_EQ(run(1, n, 0), "AD_ERROR_RANGE");
    EXPECT_EQ(run(0, 3, 1), "AD_ERROR_RANGE") << "the condition reads out of range";
  }
}

TEST_P(Bodies, AStoreRunsOverTheRangesThatAreNamed) {
  Tape tape(0, executor());
  ad_array count = ad_array_filled(tape, ad_shape(1), 0);
  ad_index i = ad_range(tape, 0, 5), j = ad_between(tape, 0, i);
  ad_real step = ad_input(tape, 3);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_with(kernel, AD_SUM, ad_over(step, j), count, 0);
  ad_kernel_run(kernel);
  ad_real total = ad_at(count, 0);
  ASSERT_EQ(ad_backward(tape, total), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(total), 30);
  EXPECT_EQ(ad_adjoint(tape, step), 10);
}

// Nothing checks the stores, copies the old elements, or erases their adjoints.
TEST_P(Bodies, InterleavedStoresThatCoverAnArrayTakeOnePassEachWay) {
  constexpr int64_t n = 8 * 5;
  std::string passes = ExpectSame(
      executor(), n,
      [](ad_tape *tape, ad_array x) {
        ad_index first = ad_index_shift_left(ad_range(tape, 0, n / 8), 3);
        ad_kernel kernel = ad_kernel_begin(tape);
        for (int k = 0; k < 8; k++)
          ad_store(kernel, ad_sin(ad_at(x, ad_shift(first, 7 - k))), x, ad_shift(first, k));
        ad_kernel_run(kernel);
        return x;
      },
      [](const Reals &x) {
        Reals y(n);
        for (int64_t k = 0; k < n; k++) y[k] = ad_sin(x[k ^ 7]);
        return y;
      });
  EXPECT_LE(Count(passes, "ad_kernel_run, "), 2) << passes;
}

TEST_P(BodiesInterpreted, AnIndexMapWithoutRepeatsNeedsNoCheck) {
  for (int32_t last : {0, 4}) {
    Tape tape(0, executor());
    const int32_t places[] = {4, 7, 2, last};
    ad_array map = ad_array_int32(tape, ad_shape(4), places);
    ad_array x = ad_array_filled(tape, ad_shape(8), 1);
    ad_tape_explain(tape, true);
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store(kernel, 5, x, ad_lookup(map, ad_range(tape, 0, 4)));
    EXPECT_EQ(ad_kernel_run(kernel), last == 0 ? AD_OK : AD_ERROR_RANGE);
    EXPECT_TRUE(last != 0 || Count(ad_tape_explanation(tape), "ad_kernel_run, ") <= 1);
  }
}

TEST_P(Bodies, ARequirementNamesItsTextAndItsFirstPoint) {
  for (bool has_other_ranges : {false, true}) {
    for (double most : {100, 22}) {
      Tape tape(0, executor());
      ad_array x = ad_array_filled(tape, ad_shape(9, 9), 1), y = ad_array_copy(x);
      ad_index i = ad_range(tape, 2, 6), j = ad_between(tape, i, 9);
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store(kernel, 2, x, j, i);
      if (has_other_ranges) ad_store(kernel, 2, y, i, i);
      std::string text = "100%s \"small\"";
      ad_kernel_require(kernel, ad_less(ad_index_value(ad_index_mul(i, j)), most), text.c_str());
      text.assign(text.size(), '?');
      ad_status status = ad_kernel_run(kernel);
      EXPECT_EQ(status, most == 100 ? AD_OK : AD_ERROR_REQUIREMENT);
      EXPECT_EQ(ad_array_status(x), status);
      EXPECT_TRUE(status == AD_OK || tape.Says("at (3, 8): 100%s \"small\"")) << tape.Message();
    }
  }
}

TEST_P(BodiesInterpreted, ARequirementComesBeforeTheReadThatItGuards) {
  Tape tape(0, executor());
  ad_array x = ad_array_filled(tape, ad_shape(4), 1);
  ad_index i = ad_range(tape, 0, 6);
  ad_real sum, is_inside = ad_less(ad_index_value(i), 4);
  auto run = [&](ad_real condition, const char *text) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_kernel_fold(kernel, AD_SUM, ad_at(x, i), &sum);
    ad_kernel_require(kernel, condition, text);
    return ad_kernel_run(kernel);
  };
  EXPECT_EQ(run(is_inside, "inside"), AD_ERROR_REQUIREMENT);
  EXPECT_EQ(ad_real_status(sum), AD_ERROR_REQUIREMENT);
  EXPECT_EQ(run(ad_constant(0), "never"), AD_ERROR_REQUIREMENT);
  EXPECT_EQ(run(ad_mul(is_inside, ad_at(x, i)), "reads too far"), AD_ERROR_RANGE);
  EXPECT_EQ(run(is_inside, nullptr), AD_ERROR_ARGUMENT);
}

struct Operator {
  ad_index (*index)(ad_index, ad_index);
  int64_t (*plain)(int64_t, int64_t);
  bool (*takes)(int64_t);
};

// The results also read an array that is one element too short for them. Bounds that were too tight
// would let that pass.
void ExpectOperator(const char *executor, const Operator &op, int64_t i0, int64_t j0, int64_t j1) {
  constexpr int64_t rows = 21;
  Tape tape(0, executor);
  ad_index i = ad_range(tape, i0, i0 + rows), j = ad_range(tape, j0, j1);
  Numbers is_valid, expected, found(rows * (j1 - j0));
  for (int64_t b = j0; b < j1; b++) is_valid.push_back(op.takes(b));
  for (int64_t a = i0; a < i0 + rows; a++) {
    for (int64_t b = j0; b < j1; b++) {
      expected.push_back(op.takes(b) ? static_cast<double>(op.plain(a, b)) : 0.5);
      ad_index constant = op.index(ad_index{a, 0}, ad_index{b, 0});
      ASSERT_EQ(ad_value(ad_select(op.takes(b), ad_index_value(constant), 0.5)), expected.back());
    }
  }
  ad_real valid =
      ad_at(ad_array_constant(tape, ad_shape(j1 - j0), is_valid.data()), ad_shift(j, -j0));
  ad_index result = op.index(i, j1 == j0 + 1 ? ad_index{j0, 0} : j);
  ad_array_values(ad_map(ad_select(valid, ad_index_value(result), 0.5), i, j), found.data());
  ASSERT_EQ(found, expected) << i0 << " " << j0 << " " << tape.Message();
  bool all_valid = std::count(is_valid.begin(), is_valid.end(), 0) == 0;
  EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, ad_index_value(result), i, j)),
            all_valid ? AD_OK : AD_ERROR_RANGE);
  if (!all_valid) return;
  auto [low, high] = std::minmax_element(expected.begin(), expected.end());
  if (*high - *low > 1000) return;
  ad_array shorter = ad_array_filled(tape, ad_shape(static_cast<int64_t>(*high - *low)), 1);
  for (double origin : {*low, *low + 1}) {
    ad_real read = ad_at(shorter, ad_shift(result, -static_cast<int64_t>(origin)));
    EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, read, i, j)), AD_ERROR_RANGE) << i0 << " " << j0;
  }
}

TEST_P(Bodies, LargeIntegerOperatorsAreThoseOfC) {
  using I = int64_t;
  auto any = [](I) { return true; };
  auto nonzero = [](I b) { return b != 0; };
  auto count = [](I b) { return b >= 0; };
  const Operator operators[] = {
      {ad_index_quotient, [](I a, I b) { return a / b; }, nonzero},
      {ad_index_remainder, [](I a, I b) { return a % b; }, nonzero},
      {ad_index_and, [](I a, I b) { return a & b; }, any},
      {ad_index_or, [](I a, I b) { return a | b; }, any},
      {ad_index_xor, [](I a, I b) { return a ^ b; }, any},
      {ad_index_shift_left, [](I a, I b) { return a * (I{1} << b); }, count},
      {ad_index_shift_right, [](I a, I b) { return a >> b; }, count}};
  bool compiles = GetParam() == "jit" || GetParam() == "cuda";
  for (const Operator &op : operators) {
    ExpectOperator(executor(), op, -9, -5, 8);
    if (compiles) continue;
    for (I i0 : {I{-9}, I{0}, I{3}, I{-40}, I{1} << 41, -(I{1} << 41)})
      for (auto [j0, j1] :
           {std::pair{0, 5}, {1, 7}, {-6, -1}, {-3, 1}, {0, 1}, {3, 4}, {6, 7}, {-2, -1}})
        ExpectOperator(executor(), op, i0, j0, j1);
  }
}

void Decay(const ad_real *previous, ad_real *next, void *term) {
  next[0] = ad_add(ad_mul(0.5, ad_sin(previous[0])), *static_cast<ad_real *>(term));
}

void ExpectBeforeAndLast(const char *executor, const std::vector<int32_t> &lengths) {
  std::vector<int32_t> starts = {0};
  for (int32_t length : lengths) starts.push_back(starts.back() + length);
  const int64_t rows = static_cast<int64_t>(lengths.size()), n = starts.back();
  for (ad_direction direction : {AD_DIRECTION_UP, AD_DIRECTION_DOWN}) {
    auto kernels = [&](ad_tape *tape, ad_array x) {
      ad_array map = ad_array_int32(tape, ad_shape(rows + 1), starts.data());
      ad_index r = ad_range(tape, 0, rows), own = ad_shift(r, n);
      ad_index k = ad_between(tape, ad_lookup(map, r), ad_lookup(map, ad_shift(r, 1)));
      ad_real initial = ad_at(x, own), term = ad_at(x, k), before, last;
      ad_recur_all(k, direction, 1, &initial, Decay, &before, nullptr, &last, &term);
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store(kernel, before, x, k);
      ad_store(kernel, last, x, own);
      ad_kernel_run(kernel);
      return x;
    };
    ExpectSame(executor, n + rows, kernels, [&](Reals x) {
      for (int64_t r = 0; r < rows; r++) {
        for (int32_t step = 0; step < lengths[r]; step++) {
          ad_real &element =
              x[direction == AD_DIRECTION_UP ? starts[r] + step : starts[r + 1] - 1 - step];
          ad_real term = std::exchange(element, x[n + r]);
          Decay(&element, &x[n + r], &term);
        }
      }
      return x;
    });
  }
}

TEST_P(Bodies, ARecurrenceGivesItsPreviousAndLastValues) {
  ExpectBeforeAndLast(executor(), {3, 0, 1, 5, 0});
}

TEST_P(BodiesInterpreted, LargeRowsThatSkipTheirPaddingGiveThemToo) {
  std::vector<int32_t> lengths(260);
  for (size_t r = 0; r < lengths.size(); r++) lengths[r] = r == 7 ? 260 : static_cast<int>(r % 3);
  ExpectBeforeAndLast(executor(), lengths);
}

TEST_P(BodiesInterpreted, TheLastValuesOfALoneRecurrenceAreScalars) {
  Tape tape(0, executor());
  ad_real initial = ad_constant(1), term = ad_constant(2), last;
  for (int steps : {0, 1}) {
    ad_recur_all(ad_range(tape, 0, steps), AD_DIRECTION_DOWN, 1, &initial, Decay, nullptr, nullptr,
                 &last, &term);
    EXPECT_NEAR(ad_value(last), steps ? 0.5 * std::sin(1.0) + 2 : 1, 1e-15) << tape.Message();
  }
}

}  // namespace
