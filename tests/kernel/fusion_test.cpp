// Kernels that wait, and are fused with later ones. That must show only in the explanation.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "kernel/executors.hpp"
#include "kernel/twin.hpp"

namespace {

using namespace twin;

// In an array of the larger size, a small store saves a patch.
constexpr int64_t kSize = 70, kPatchedSize = 1030;

class Fusion : public OnExecutor {
 protected:
  Fusion() { setenv("ADFOLD_REWRITES", "always", 1); }
  ~Fusion() override { unsetenv("ADFOLD_REWRITES"); }

  static bool Explains(ad_tape *tape, const std::string &words) {
    return std::string(ad_tape_explanation(tape)).find(words) != std::string::npos;
  }

  // So many earlier calls must be in one pass, or with 0, none in any.
  static Numbers Check(int calls, const Model &model, int threads = 1) {
    auto explained = [&](Twin &t) {
      ad_tape_explain(t.tape(), true);
      model(t);
      EXPECT_EQ(Explains(t.tape(), "fused with " + (calls ? std::to_string(calls) : "")), calls > 0)
          << ad_tape_explanation(t.tape());
    };
    return Compare(executor(), explained, threads);
  }
};

class FusionOnHost : public Fusion {};

TEST_P(Fusion, AMapRunsWithTheMaxOfItsResult) {
  Check(1, [](Twin &t) {
    Index i = t.Range(kSize);
    Array u = t.Input({kSize});
    for (int step = 0; step < 3; step++) {
      Real speed = t.Fold(AD_MAX, Sin(u[i]), {i});
      u = t.Tabulate(u[i] - (u[(i + 1) % kSize] - u[i]) * 0.3 / speed, {i});
    }
    t.Keep(u);
  });
}

TEST_P(Fusion, UpdatesInPlaceRunWithTheirDotProduct) {
  Check(2, [](Twin &t) {
    Index i = t.Range(kSize);
    Array x = t.Filled({kSize}, 0), r = t.Input({kSize}), d = t.Input({kSize});
    Real step = t.Parameter(0.3);
    for (int round = 0; round < 3; round++) {
      t.Run({{AD_SUM, step * d[i], &x, {i}}});
      t.Run({{AD_SUM, step * -0.5 * d[i], &r, {i}}});
      step = t.Sum(r[i] * r[i], {i}) / kSize;
    }
    t.Keep(x), t.Keep(r);
  });
}

TEST_P(Fusion, AFoldThatStaysInAnArrayRunsWithItsProducer) {
  for (const ad_reducer *reducer : {AD_MAX, AD_SUM}) {
    Tape tape(1, executor());
    ad_tape_explain(tape, true);
    double x[] = {1, -3, 2}, gradient[3];
    ad_index i = ad_range(tape, 0, 3);
    ad_array squares =
        ad_map(ad_square(ad_at(ad_array_input(tape, ad_shape(3), x, gradient), i)), i);
    ad_real top = ad_at_n(ad_fold_array(reducer, ad_at(squares, i), i), 0, nullptr);
    EXPECT_TRUE(Explains(tape, "fused with 1"));
    ad_real result = ad_fold(AD_SUM, ad_mul(top, ad_at(squares, i)), i);
    ASSERT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
    // 9 * 14 with the partial 2 x (9 + 14) at the winner, or 14 * 14.
    EXPECT_EQ(ad_value(result), reducer == AD_MAX ? 126 : 196);
    EXPECT_EQ(Numbers(gradient, gradient + 3),
              reducer == AD_MAX ? Numbers({18, -138, 36}) : Numbers({56, -168, 112}));
  }
}

TEST_P(FusionOnHost, AnArrayThatIsStoredIntoAgainKeepsItsEarlierVersions) {
  Check(1, [](Twin &t) {
    Index i = t.Range(kPatchedSize);
    Array y = t.Filled({kPatchedSize}, 0), x = t.Input({kPatchedSize});
    Real factor = t.Parameter(1);
    for (int round = 0; round < 2; round++) {
      t.Run({{nullptr, Sin(factor * x[i]), &y, {i}}});
      factor = t.Sum(y[i], {i}) / kPatchedSize;
      t.Keep(t.Sum(y[(i + 1) % kPatchedSize] * y[i], {i}));
    }
  });
}

TEST_P(FusionOnHost, TiesShareTheAdjointThroughTheProducer) {
  Check(1, [](Twin &t) {
    Index i = t.Range(5);
    Array x = t.Input({5}, {1, -2, 2, 0, 2}), y = t.Tabulate(x[i] * x[i], {i});
    t.Keep(t.Fold(AD_MAX, y[i], {i})), t.Keep(y);
  });
}

TEST_P(FusionOnHost, AnAdjointReadsBackOnlyAValueThatIsStillThere) {
  for (int fate = 0; fate < 4; fate++)
    Check(1, [fate](Twin &t) {
      Index i = t.Range(kPatchedSize), few = t.Range(3);
      Array x = t.Input({kPatchedSize}), y = t.Tabulate(Sin(x[i]) * x[i], {i});
      t.Keep(t.Sum(y[i] * y[i], {i}));
      if (fate == 1) ad_array_release(y.handle);
      if (fate == 2) t.Keep(t.Sum(Sin(y[few]), {few}));  // so that the store saves a patch
      if (fate >= 2) t.Run({{nullptr, x[few], &y, {few}}}), t.Keep(y);
    });
}

TEST_P(FusionOnHost, AStencilWithGuardedReadsRunsWithItsFold) {
  Check(1, [](Twin &t) {
    Index i = t.Range(9);
    Array u = t.Input({9});
    Array v = t.Tabulate(u[i] - Select(0 < Value(i), Sin(u[i - 1]), 0), {i});
    t.Keep(t.Sum(v[i] * v[i], {i}));
  });
}

TEST_P(FusionOnHost, AnAdditionToAnArrayThatItReadsCopiesNothing) {
  Compare(executor(), [](Twin &t) {
    Index i = t.Range(kSize);
    Array u = t.Input({kSize});
    ad_tape_explain(t.tape(), true);
    for (int step = 0; step < 2; step++) t.Run({{AD_SUM, Sin(u[(i + 1) % kSize]), &u, {i}}});
    EXPECT_FALSE(Explains(t.tape(), "copy"));
    t.Keep(u);
  });
}

TEST_P(FusionOnHost, AnAssignmentThatAddsToItsOwnElementWorksInPlace) {
  for (int way = 0; way < 4; way++)
    Compare(executor(), [way](Twin &t) {
      Index i = t.Range(kSize);
      Array u = t.Input({kSize});
      Real step = Sin(t.Input({kSize})[i]);
      ad_tape_explain(t.tape(), true);
      const Real values[] = {u[i] + step, step + u[i], u[i] - step, step - u[i]};
      t.Run({{nullptr, values[way], &u, {i}}});
      EXPECT_EQ(Explains(t.tape(), "adds to"), way < 3);
      t.Keep(u);
    });
}

TEST_P(FusionOnHost, AnInteriorKeepsItsMargins) {
  for (const ad_reducer *reducer : {static_cast<const ad_reducer *>(nullptr), AD_SUM})
    Check(1, [reducer](Twin &t) {
      Index i = t.Between(1, 39), j = t.Between(2, 30);
      Array u = t.Input({40, 32}), v = t.Input({40, 32});
      t.Run({{reducer, u.At({i - 1, j}) * u.At({i, j + 1}), &v, {i, j}}});
      t.Keep(t.Tabulate(t.Sum(Sin(v.At({i, j})), {j}), {i})), t.Keep(v);
    });
}

TEST_P(FusionOnHost, AnotherPointsElementIsReadFromMemory) {
  Check(0, [](Twin &t) {
    Index i = t.Range(6), j = t.Range(6);
    Array a = t.Tabulate(Sin(t.Input({6, 6}).At({i, j})), {i, j});
    Array b = t.Tabulate(a.At({i, j}) * a.At({j, i}), {i, j});
    t.Keep(t.Sum(b.At({i, j}) * b.At({i, (j + 1) % 6}), {i, j}));
  });
}

// Each statement reads and writes a few arrays, mostly at its own point.
void RandomStatements(Twin &t, unsigned seed) {
  std::mt19937 random(seed);
  const int64_t size = seed % 4 ? 12 : kPatchedSize, margin = seed % 3 == 0;
  std::vector<Array> arrays = {t.Input({size}), t.Constant({size}), t.Filled({size}, 0.5),
                               seed % 5 ? t.Input({size}) : t.Borrowed({size})};
  Real number = t.Parameter(0.7);
  Map order = t.RandomMap(size, size);
  for (int statement = 0; statement < 14; statement++) {
    Index i = t.Between(margin, size - margin);
    auto read = [&] {
      unsigned way = random() % 24;
      return arrays[random() % 4][way == 0 ? (i + 1) % size : way == 1 ? order[i] : i];
    };
    Real first = read(), second = read();
    Real value = random() % 2 ? Sin(first) * second : first * 0.5 + number * second * 0.25;
    Array &array = arrays[random() % 4], &other = arrays[random() % 4];
    switch (random() % 10) {
      case 0:
        number =
            Sin(t.Fold(random() % 2 ? AD_SUM : AD_MAX, value, {i}) / static_cast<double>(size));
        break;
      case 1:
        if (&array != &other) array = Twin::Copy(other);
        break;
      case 2:
        t.Run({{AD_SUM, value * 0.1, &array, {order[i]}}});
        break;
      case 3:
        number = Sin(t.Run({{nullptr, value, &array, {i}}, {AD_SUM, first * 0.01}})[0]);
        break;
      case 4:
      case 5:
        if (margin == 0) {
          Array mapped = t.Tabulate(value, {i});
          if (random() % 2) ad_array_release(array.handle);
          array = mapped;
        }
        break;
      case 6:
        t.Run({{nullptr, array[i] - value, &array, {i}}});
        break;
      default:
        t.Run({{random() % 2 ? AD_SUM : nullptr, value, &array, {i}}});
    }
  }
  t.Keep(number);
  for (const Array &array : arrays)
    if (random() % 2) t.Keep(array);
}

TEST_P(FusionOnHost, AFewRandomStatementsAgreeWithTheScalarForm) {
  for (unsigned seed : {1, 2, 3, 5})
    Compare(executor(), [seed](Twin &t) { RandomStatements(t, seed); });
}

TEST_P(FusionOnHost, RandomStatementsAgreeWithTheScalarFormFusedOrNotLarge) {
  const char *wanted = std::getenv("ADFOLD_TEST_COUNT");
  const unsigned count = wanted ? static_cast<unsigned>(std::stoul(wanted)) : 40;
  for (const char *rewrites : {"always", "never"}) {
    setenv("ADFOLD_REWRITES", rewrites, 1);
    unsigned fused = 0;
    for (unsigned seed = 0; seed < count && !HasFailure(); seed++) {
      SCOPED_TRACE(seed);
      bool is_fused = false;
      Compare(executor(), [&](Twin &t) {
        ad_tape_explain(t.tape(), true);
        RandomStatements(t, seed);
        is_fused = Explains(t.tape(), "fused with");
      });
      fused += is_fused;
    }
    EXPECT_EQ(fused > count / 2, rewrites[0] == 'a');
    EXPECT_EQ(fused == 0, rewrites[0] == 'n');
  }
}

TEST_P(FusionOnHost, TheBitsAreTheSameOnAnyThreads) {
  Model model = [](Twin &t) {
    Index i = t.Range(600);
    Array x = t.Input({600}), y = t.Tabulate(Sin(x[(i + 1) % 600]) * t.Parameter(2), {i});
    t.Keep(t.Sum(y[i] * x[i], {i}));
  };
  EXPECT_TRUE(SameBits(Check(1, model, 1), Check(1, model, 3)));
}

TEST_P(FusionOnHost, ReleasedTemporariesAndTheirAdjointsTakeNoMemory) {
  constexpr int64_t size = 1 << 15;
  Tape tape(1, executor());
  Numbers x(size, 1), gradient(size);
  ad_index i = ad_range(tape, 0, size);
  ad_array u = ad_array_input(tape, ad_shape(size), x.data(), gradient.data());
  for (int step = 0; step < 6; step++) {
    ad_array next = ad_map(ad_square(ad_at(u, i)), i);
    ad_array_release(u);
    u = next;
  }
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(u, i), i)), AD_OK);
  EXPECT_EQ(gradient, Numbers(size, 64));
  EXPECT_LT(ad_tape_peak_bytes(tape), 3 * size * sizeof(double));  // the input and the last
}

TEST_P(FusionOnHost, AResultThatIsReleasedUnreadIsNotComputed) {
  Tape tape(1, executor());
  ad_tape_explain(tape, true);
  ad_index i = ad_range(tape, 0, 8);
  ad_array_release(ad_map(ad_index_value(i), i));
  EXPECT_STREQ(ad_tape_explanation(tape), "");
}

TEST_P(FusionOnHost, BorrowedMemoryIsReadWithinTheCall) {
  Tape tape(1, executor());
  double x[] = {1, 2, 3}, values[3];
  ad_index i = ad_range(tape, 0, 3);
  ad_array doubled = ad_map(ad_mul(2, ad_at(ad_array_borrow(tape, ad_shape(3), x, nullptr), i)), i);
  x[0] = 10;
  ad_array sums = ad_array_borrow(tape, ad_shape(3), x, nullptr);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_with(kernel, AD_SUM, ad_at(doubled, i), sums, i);
  ad_kernel_run(kernel);
  x[1] = 20;
  ASSERT_EQ(ad_array_values(sums, values), AD_OK);
  EXPECT_EQ(Numbers(values, values + 3), Numbers({12, 6, 9}));
}

TEST_P(FusionOnHost, AConsumerThatFailsLeavesItsProducerWhole) {
  Tape tape(1, executor());
  double x[] = {1, 2, 3}, gradient[3];
  ad_index i = ad_range(tape, 0, 3);
  ad_array input = ad_array_input(tape, ad_shape(3), x, gradient);
  ad_array squares = ad_map(ad_square(ad_at(input, i)), i);
  ad_real stray = ad_mul(ad_at(squares, i), ad_at(input, ad_shift(i, 1)));
  EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, stray, i)), AD_ERROR_RANGE);
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(squares, i), i)), AD_OK);
  EXPECT_EQ(Numbers(gradient, gradient + 3), Numbers({2, 4, 6}));
}

TEST_P(FusionOnHost, DualsAndTapedValuesMayAlternate) {
  Tape tape(1, executor());
  double x[] = {1, 2}, gradient[2], tangents[2];
  ad_index i = ad_range(tape, 0, 2);
  ad_array dual = ad_array_dual(tape, ad_shape(2), x, x);
  ad_array taped = ad_array_input(tape, ad_shape(2), x, gradient);
  dual = ad_map(ad_square(ad_at(dual, i)), i);
  taped = ad_map(ad_square(ad_at(taped, i)), i);
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(taped, i), i)), AD_OK) << tape.Message();
  ASSERT_EQ(ad_array_tangents(dual, tangents), AD_OK);
  EXPECT_EQ(Numbers(gradient, gradient + 2), Numbers({2, 4}));
  EXPECT_EQ(Numbers(tangents, tangents + 2), Numbers({2, 8}));
}

TEST_P(FusionOnHost, AKernelThatRunsOutOfMemoryLaterSpoilsItsArraysAndIsNamed) {
  constexpr int64_t size = 1 << 20;
  for (bool is_fused : {false, true}) {
    Tape tape(1, executor(), size);
    ad_index i = ad_range(tape, 0, size), j = ad_range(tape, 0, is_fused ? size : 2);
    ad_array large = ad_map(ad_index_value(i), i), copy = ad_array_copy(large);
    ad_real element = ad_at(large, j);
    for (int attempt = 0; attempt < 2; attempt++)
      EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, element, j)), AD_ERROR_MEMORY);
    EXPECT_EQ(ad_array_status(large), AD_ERROR_MEMORY);
    EXPECT_EQ(ad_array_status(copy), AD_ERROR_MEMORY);
  }
}

TEST_P(FusionOnHost, AKernelMayBeLeftWaitingAtASweepAResetAndTheEnd) {
  Tape tape(1, executor());
  for (int round = 0; round < 4; round++) {
    ad_tape_reset(tape);
    ad_real x = ad_input(tape, 3);
    ad_index i = ad_range(tape, 0, 4);
    ad_array first = ad_map(ad_mul(x, ad_index_value(i)), i);
    ASSERT_EQ(ad_backward(tape, ad_square(x)), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x), 6);
    ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(first, i), i)), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x), 6);
    ad_map(ad_mul(round % 2 ? x : ad_constant(2), ad_index_value(i)), i);
  }
}

TEST_P(FusionOnHost, SeveralDirectionsPassThroughAFusedKernel) {
  Tape tape(1, executor());
  double x[] = {1, 2}, gradient[2], identity[] = {1, 0, 0, 1}, one = 1, found[2];
  ad_index i = ad_range(tape, 0, 2);
  ad_array input = ad_array_input(tape, ad_shape(2), x, gradient);
  ad_array squares = ad_map(ad_square(ad_at(input, i)), i);
  ad_real sum = ad_fold(AD_SUM, ad_square(ad_at(squares, i)), i);
  const ad_buffer inputs = ad_buffer_arrays(1, &input), outputs = ad_buffer_scalars(1, &sum);
  ASSERT_EQ(ad_forward_many(tape, 2, 1, &inputs, identity, 1, &outputs, found), AD_OK);
  EXPECT_EQ(Numbers(found, found + 2), Numbers({4, 32}));
  ASSERT_EQ(ad_backward_many(tape, 1, 1, &outputs, &one, 1, &inputs, found), AD_OK);
  EXPECT_EQ(Numbers(found, found + 2), Numbers({4, 32}));
}

// Its first run looks at the array between the store and the sum, and its replays do not.
ad_status StepThatPeeks(ad_step *step, void *looks) {
  ad_array &u = step->state[0].arrays[0];
  ad_index i = ad_range(step->tape, 0, kSize);
  u = ad_map(ad_sin(ad_mul(3, ad_at(u, ad_wrap(ad_shift(i, 3), kSize)))), i);
  if (!step->is_replay && *static_cast<bool *>(looks)) ad_array_values(u, Numbers(kSize).data());
  step->cost = ad_fold(AD_SUM, ad_at(u, i), i);
  u = ad_map(ad_mul(0.9, ad_at(u, i)), i);
  step->cost = ad_add(step->cost, ad_fold(AD_MAX, ad_at(u, i), i));
  step->done = step->number == 5;
  return AD_OK;
}

TEST_P(FusionOnHost, AStepHasTheSameBitsWhetherOrNotItLooksAtItsArrays) {
  Numbers costs;
  for (bool looks : {false, true}) {
    Tape tape(1, executor());
    Numbers x(kSize), gradient(kSize);
    std::iota(x.begin(), x.end(), 0);
    ad_array u = ad_array_input(tape, ad_shape(kSize), x.data(), gradient.data());
    const ad_buffer state = ad_buffer_arrays(1, &u);
    ad_time_loop loop = {};
    loop.size = sizeof loop, loop.step = StepThatPeeks, loop.budget = 1 << 22;
    loop.state_count = 1, loop.state = &state;
    ad_real cost;
    ASSERT_EQ(ad_checkpoint_loop(tape, &loop, &cost, nullptr, &looks), AD_OK) << tape.Message();
    EXPECT_EQ(ad_backward(tape, cost), AD_OK) << tape.Message();
    costs.push_back(ad_value(cost));
  }
  EXPECT_EQ(costs[0], costs[1]);
}

INSTANTIATE_TEST_SUITE_P(, Fusion, testing::Values("simd", "cuda"), ExecutorName);
INSTANTIATE_TEST_SUITE_P(, FusionOnHost, testing::Values("simd"), ExecutorName);

}  // namespace
