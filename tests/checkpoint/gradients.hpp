// Checkpointed loops against the same steps stored whole.
#ifndef ADFOLD_TESTS_CHECKPOINT_GRADIENTS_HPP
#define ADFOLD_TESTS_CHECKPOINT_GRADIENTS_HPP

#include <cmath>
#include <vector>

#include "checkpoint/support.hpp"

namespace checkpoints {

inline std::vector<double> Numbers(int64_t count, double phase) {
  std::vector<double> x(count);
  for (int64_t k = 0; k < count; k++) x[k] = 0.5 + 0.3 * std::sin(phase * static_cast<double>(k));
  return x;
}

struct Outcome {
  ad_status status;
  double value, clock;
  std::vector<double> gradient;
  int64_t steps, checkpoints;
};

// A budget of 0 stores the loop whole.
inline Outcome WaveGradient(size_t budget, const char *executor = nullptr, int threads = 0) {
  std::vector<double> x = Numbers(Wave::kInputs, 1.7), gradient(Wave::kInputs);
  Tape tape(threads, executor);
  Wave wave(tape);
  wave.Start(tape, x.data(), gradient.data(), nullptr);
  ad_real scalars[] = {wave.probes[1], wave.constants[0], wave.constants[1]};
  wave.loop.budget = budget;
  ad_status status = budget ? wave.loop.Run(tape) : wave.loop.RunWhole(tape);
  ad_real result = wave.Result(tape);
  if (status == AD_OK) status = ad_backward(tape, result);
  ad_adjoints(tape, 3, scalars, &gradient[3 * Wave::kCells]);
  Outcome outcome = {status,   ad_value(result), wave.clock,
                     gradient, wave.loop.steps,  wave.loop.checkpoints};
  ad_tape_reset(tape);
  return outcome;
}

inline void ExpectSame(const Outcome &got, const Outcome &whole) {
  ASSERT_EQ(got.status, AD_OK);
  ASSERT_EQ(whole.status, AD_OK);
  EXPECT_EQ(got.steps, whole.steps);
  EXPECT_EQ(got.clock, whole.clock);
  EXPECT_EQ(got.value, whole.value);
  for (size_t k = 0; k < whole.gradient.size(); k++)
    ASSERT_NEAR(got.gradient[k], whole.gradient[k], 1e-12 * (1 + std::fabs(whole.gradient[k])))
        << k;
}

TEST(Checkpoint, GivesTheGradientOfTheLoopStoredWhole) {
  Outcome whole = WaveGradient(0);
  EXPECT_GT(whole.steps, 30);
  ExpectSame(WaveGradient(kAmple), whole);
}

TEST(Checkpoint, LargeEveryBudgetGivesTheSameBitsOrANamedError) {
  Outcome ample = WaveGradient(kAmple, "simd", 1);
  int refused = 0, tight = 0;
  for (size_t budget = 1000; tight < 4 && budget < kAmple; budget += budget / 16) {
    Outcome got = WaveGradient(budget, "simd", 2);
    refused += got.status == AD_ERROR_MEMORY;
    if (got.status == AD_ERROR_MEMORY) continue;
    ASSERT_EQ(got.status, AD_OK) << budget;
    EXPECT_EQ(got.gradient, ample.gradient) << budget;
    EXPECT_LT(got.checkpoints, got.steps);
    tight++;
  }
  EXPECT_GT(refused, 0);
  EXPECT_EQ(tight, 4);
}

TEST(Checkpoint, LargeRunsOnTheOtherHostExecutors) {
  Outcome whole = WaveGradient(0, "reference");
  ExpectSame(WaveGradient(kAmple, "reference"), whole);
  ExpectSame(WaveGradient(kAmple, "jit"), WaveGradient(0, "jit"));
}

TEST(Checkpoint, RunsOnTheGpu) {
  if (!ad_tape_executor(Tape(0, "cuda"))) GTEST_SKIP() << "there is no GPU";
  ExpectSame(WaveGradient(kAmple, "cuda"), WaveGradient(0, "cuda"));
}

TEST(Checkpoint, PlainAndForwardModesAgreeWithReverse) {
  Outcome whole = WaveGradient(0);
  std::vector<double> x = Numbers(Wave::kInputs, 1.7), direction = Numbers(Wave::kInputs, 0.9);
  double slope = 0;
  for (size_t k = 0; k < x.size(); k++) slope += whole.gradient[k] * direction[k];
  for (bool forward : {false, true}) {
    Tape tape;
    Wave wave(tape);
    wave.Start(tape, x.data(), nullptr, forward ? direction.data() : nullptr);
    ASSERT_EQ(wave.loop.Run(tape), AD_OK) << tape.Message();
    EXPECT_EQ(wave.loop.destroyed, 1);
    ad_real result = wave.Result(tape);
    EXPECT_NEAR(ad_value(result), whole.value, 1e-12 * whole.value);
    EXPECT_NEAR(ad_tangent(result), forward ? slope : 0, 1e-11 * std::fabs(slope));
  }
}

// Outside a loop, these sums would take their gradients in a recorded forward pass, in other tiles.
TEST(Checkpoint, LargeSumsKeepTheirBitsWhetherAStepIsRecordedOrNot) {
  for (int64_t n : {333, 40001}) {
    std::vector<double> values(n), gradient(n);
    for (int64_t k = 0; k < n; k++) values[k] = std::sin(1.7 * static_cast<double>(k));
    Tape tape;
    ad_array x = ad_array_input(tape, ad_shape(n), values.data(), gradient.data());
    Loop loop;
    loop.budget = 1 << 26;
    loop.state = {ad_buffer_arrays(1, &x)};
    loop.step = [n](ad_step *s) {
      ad_array &u = s->state[0].arrays[0];
      ad_index i = ad_range(s->tape, 0, n), j = ad_range(s->tape, 0, n < 1000 ? n : 1);
      ad_real other = ad_at(u, n < 1000 ? j : ad_wrap(ad_index_mul(i, i), n));
      s->cost = ad_fold(AD_SUM, ad_square(ad_sub(ad_at(u, i), ad_mul(0.7, other))), i, j);
      u = ad_map(ad_mul(0.9, ad_at(u, i)), i);
      s->done = s->number == 5;
      return AD_OK;
    };
    ASSERT_EQ(loop.Run(tape), AD_OK) << tape.Message();
    ASSERT_EQ(ad_backward(tape, loop.cost), AD_OK) << tape.Message();
    double product = 0;  // the cost is a quadratic form
    for (int64_t k = 0; k < n; k++) product += values[k] * gradient[k];
    EXPECT_NEAR(product, 2 * ad_value(loop.cost), 1e-10 * product);
  }
}

// The state takes a parameter's elements, holds one array twice, and changes its shape.
TEST(Checkpoint, ArraysMayBeSharedAndChangeShape) {
  std::vector<double> x = Numbers(6, 1.1), gradients[2];
  for (int whole = 0; whole < 2; whole++) {
    Loop loop;
    gradients[whole].resize(6);
    Tape tape;
    ad_array source = ad_array_input(tape, ad_shape(3), &x[0], &gradients[whole][0]);
    ad_array first = ad_array_input(tape, ad_shape(3), &x[3], &gradients[whole][3]);
    ad_array state[] = {first, first, source};
    loop.state = {ad_buffer_arrays(3, state)};
    loop.parameters = {ad_buffer_arrays(1, &source)};
    loop.step = [](ad_step *s) {
      ad_array *u = s->state[0].arrays;
      ad_index i = ad_range(s->tape, 0, 4 + s->number), j = ad_wrap(i, 3);
      ad_real mixed = ad_mul(ad_at(u[1], j), ad_at(*s->parameters[0].arrays, j));
      u[0] = ad_map(ad_add(ad_mul(ad_at(u[0], j), ad_at(u[2], j)), mixed), i);
      u[1] = ad_array_copy(u[0]);
      u[2] = s->number % 3 == 1 ? u[0] : *s->parameters[0].arrays;
      s->done = s->number == 6;
      return AD_OK;
    };
    ASSERT_EQ(whole ? loop.RunWhole(tape) : loop.Run(tape), AD_OK) << tape.Message();
    EXPECT_EQ(ad_array_shape(state[1]).extents[0], 10);
    ad_real sum = ad_add(ad_add(Total(tape, state[1]), Total(tape, state[2])), Total(tape, first));
    ASSERT_EQ(ad_backward(tape, sum), AD_OK) << tape.Message();
  }
  for (int k = 0; k < 6; k++) EXPECT_NEAR(gradients[0][k], gradients[1][k], 1e-12);
}

// The state is one number of rank 0 and an empty array. A map gives each step its power.
TEST(Checkpoint, AReplayReadsIndexMapsAtFixedPlaces) {
  const int32_t powers[] = {2, 1, 3};
  double x = 1.1, gradient = 0;
  Loop loop;
  Tape tape;
  ad_array map = ad_array_int32(tape, ad_shape(3), powers);
  ad_array state[] = {ad_array_input(tape, ad_shape{}, &x, &gradient),
                      ad_array_filled(tape, ad_shape(0), 0)};
  loop.state = {ad_buffer_arrays(2, state)};
  loop.step = [&](ad_step *s) {
    ad_real power = ad_index_value(ad_lookup(map, s->number)), value;
    ad_array_unpack(s->state[0].arrays[0], &value);
    value = ad_pow(value, power);
    s->state[0].arrays[0] = ad_array_pack(s->tape, ad_shape{}, &value);
    s->done = s->number + 1 == ad_array_shape(map).extents[0];
    return AD_OK;
  };
  ASSERT_EQ(loop.Run(tape), AD_OK) << tape.Message();
  ad_real result;
  ad_array_unpack(state[0], &result);
  ASSERT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
  EXPECT_NEAR(gradient, 6 * std::pow(x, 5), 1e-13);
  ad_array_release(map);
  EXPECT_EQ(ad_backward(tape, result), AD_ERROR_STALE);
}

}  // namespace checkpoints

#endif
