// Each way in which a checkpointed loop can fail gets a named error.
#ifndef ADFOLD_TESTS_CHECKPOINT_FAILURES_HPP
#define ADFOLD_TESTS_CHECKPOINT_FAILURES_HPP

#include <cmath>
#include <functional>

#include "checkpoint/support.hpp"

namespace checkpoints {

TEST(Checkpoint, AReplayThatDiffersFailsTheSweep) {
  enum { kScalar, kByte, kCost, kDone, kArray, kKinds };
  for (int kind = 0; kind < kKinds; kind++) {
    Growth g(20, 3);
    ad_array field = ad_array_filled(g.tape, ad_shape(5000), 1);
    g.loop.state.push_back(ad_buffer_arrays(1, &field));
    bool differs = false;
    auto drift = [&](ad_step *s) {
      bool now = differs && s->number == 11;
      ad_real *x = s->state[0].scalars;
      if (now && kind == kScalar) *x = ad_mul(*x, 1 + 1e-15);
      if (now && kind == kCost) s->cost = ad_constant(0);
      if (now && kind == kDone) s->done = true;
      static_cast<char *>(s->state[1].bytes)[2] = static_cast<char>(now && kind == kByte);
      ad_kernel kernel = ad_kernel_begin(s->tape);
      ad_store(kernel, now && kind == kArray ? -0.0 : 0.0, *s->state[2].arrays, 4999);
      return ad_kernel_run(kernel);
    };
    ASSERT_EQ(g.RunWith(drift), AD_OK) << g.tape.Message();
    differs = true;
    for (int sweep = 0; sweep < 2; sweep++)
      EXPECT_EQ(ad_backward(g.tape, g.x), AD_ERROR_CHANGED) << kind;
    EXPECT_TRUE(g.tape.Says("step 11: the replay")) << g.tape.Message();
    EXPECT_TRUE(std::isnan(ad_adjoint(g.tape, g.start)));
    differs = false;
    g.ExpectGradient();
  }
}

TEST(Checkpoint, AnUndeclaredValueIsANamedError) {
  enum { kOperand, kCost, kInKernel, kArray, kAsState, kInBody, kKinds };
  for (int kind = 0; kind < 4 * kKinds; kind++) {
    Growth g(5);
    bool plain = kind % 2 != 0, late = kind / 2 % 2 != 0;
    if (plain) g.x = g.rate = ad_constant(1);
    double one = 1, gradient = 0;
    ad_real hidden = ad_input(g.tape, 3);
    ad_array array = ad_array_input(g.tape, ad_shape(1), &one, &gradient),
             field = ad_array_filled(g.tape, ad_shape(1), 0);
    g.loop.state.push_back(ad_buffer_arrays(1, &field));
    auto capture = [&](ad_step *s) {
      if (late && s->number < 3) return AD_OK;
      ad_index i = ad_range(s->tape, 0, 1);
      ad_array *own = s->state[2].arrays;
      if (kind / 4 == kOperand) *s->state[0].scalars = ad_mul(*s->state[0].scalars, hidden);
      if (kind / 4 == kCost) s->cost = hidden;
      if (kind / 4 == kInKernel) *own = ad_map(ad_mul(ad_at(*own, i), hidden), i);
      if (kind / 4 == kArray) s->cost = ad_fold(AD_SUM, ad_at(array, i), i);
      if (kind / 4 == kAsState) *own = array;
      if (kind / 4 == kInBody)
        s->cost = ad_parallel_reduce(s->tape, AD_SUM, ad_box_1d(0, 3), Wave::Swell, &hidden);
      return AD_OK;
    };
    EXPECT_EQ(g.RunWith(capture), AD_ERROR_TAPE) << kind;
    EXPECT_EQ(ad_array_status(field), AD_ERROR_TAPE);
    EXPECT_EQ(ad_backward(g.tape, g.loop.cost), AD_ERROR_TAPE);
    EXPECT_TRUE(g.tape.Says("list it among the parameters")) << kind << g.tape.Message();
    EXPECT_FALSE(g.tape.Says("its number")) << g.tape.Message();
  }
}

TEST(Checkpoint, AValueLeftOutOfTheStateIsToldToJoinIt) {
  for (bool reaches_the_cost : {true, false}) {
    Growth g(5);
    ad_real total = ad_constant(0);
    g.RunWith([&](ad_step *s) {
      total = ad_add(total, *s->state[0].scalars);
      if (reaches_the_cost) s->cost = total;
      return AD_OK;
    });
    EXPECT_EQ(ad_backward(g.tape, ad_add(g.loop.cost, total)), AD_ERROR_STALE);
    EXPECT_TRUE(g.tape.Says("put it in the")) << g.tape.Message();
    EXPECT_FALSE(g.tape.Says("its number")) << g.tape.Message();
  }
}

TEST(Checkpoint, AStepsErrorTravelsWithItsCause) {
  Growth g(9);
  auto stray = [](ad_step *s) {
    s->cost = ad_at(ad_array_filled(s->tape, ad_shape(4), 1), s->number);
    return AD_OK;
  };
  EXPECT_EQ(g.RunWith(stray), AD_ERROR_RANGE);
  EXPECT_EQ(g.loop.steps, 4);
  EXPECT_TRUE(g.tape.Says("step 4: ad_at")) << g.tape.Message();
  EXPECT_EQ(ad_backward(g.tape, ad_sin(g.x)), AD_ERROR_RANGE);
  EXPECT_EQ(ad_backward(g.tape, g.rate), AD_OK);

  g.calls = 0;
  EXPECT_EQ(g.loop.Run(g.tape), AD_ERROR_RANGE);  // its state now carries the error
  EXPECT_EQ(g.calls, 0);

  Growth refusing(9);
  EXPECT_EQ(refusing.RunWith([](ad_step *) { return AD_ERROR_CALLBACK; }), AD_ERROR_CALLBACK);
}

TEST(Checkpoint, AStepMayNotChangeAParameter) {
  for (int kind = 0; kind < 3; kind++) {
    Growth g(3);
    ad_array array = ad_array_filled(g.tape, ad_shape(2), 1);
    char flag = 0;
    g.loop.parameters.push_back(ad_buffer_arrays(1, &array));
    g.loop.parameters.push_back(ad_buffer_bytes(1, &flag));
    auto change = [=](ad_step *s) {
      if (kind == 0) *s->parameters[0].scalars = ad_constant(1);
      if (kind == 1) *static_cast<char *>(s->parameters[2].bytes) = 1;
      ad_kernel kernel = ad_kernel_begin(s->tape);
      if (kind == 2) ad_store(kernel, 5, *s->parameters[1].arrays, 0);
      return ad_kernel_run(kernel);
    };
    EXPECT_EQ(g.RunWith(change), AD_ERROR_ARGUMENT);
    EXPECT_TRUE(g.tape.Says("move that buffer into the state")) << g.tape.Message();
    EXPECT_EQ(ad_value(ad_at(array, 0)), 1);
  }
}

TEST(Checkpoint, BadArgumentsAreRefused) {
  const std::function<void(Growth &, ad_time_loop &)> faults[] = {
      [](Growth &, ad_time_loop &loop) { loop.step = nullptr; },
      [](Growth &, ad_time_loop &loop) { loop.budget = 0; },
      [](Growth &, ad_time_loop &loop) { loop.state = nullptr; },
      [](Growth &, ad_time_loop &loop) { loop.parameter_count = -1; },
      [](Growth &g, ad_time_loop &) { g.loop.state[0].count = -1; },
      [](Growth &g, ad_time_loop &) { g.loop.state[0].bytes = &g; },
      [](Growth &g, ad_time_loop &) { g.loop.parameters[0].scalars = nullptr; }};
  for (const auto &fault : faults) {
    Growth g(3);
    ad_time_loop loop = g.loop.Describe();
    fault(g, loop);
    EXPECT_EQ(ad_checkpoint_loop(g.tape, &loop, &g.loop.cost, nullptr, &g.loop), AD_ERROR_ARGUMENT);
    EXPECT_TRUE(g.tape.Says("ad_checkpoint_loop"));
    EXPECT_EQ(ad_real_status(g.loop.cost), AD_ERROR_ARGUMENT);
    EXPECT_EQ(g.loop.destroyed, 1);
  }
  Growth g(3);
  ad_time_loop unsized = {};
  EXPECT_EQ(ad_checkpoint_loop(g.tape, &unsized, nullptr, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_checkpoint_loop(g.tape, nullptr, nullptr, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(Growth(3).loop.Run(nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(Growth(3).loop.Run(g.tape), AD_ERROR_TAPE);
  g.rate = ad_dual(1, 1);
  EXPECT_EQ(g.loop.Run(g.tape), AD_ERROR_MODE);

  Growth stale(3);
  ad_array released = ad_array_filled(stale.tape, ad_shape(2), 1);
  ad_array_release(released);
  stale.loop.parameters.push_back(ad_buffer_arrays(1, &released));
  EXPECT_EQ(stale.loop.Run(stale.tape), AD_ERROR_STALE);
}

}  // namespace checkpoints

#endif
