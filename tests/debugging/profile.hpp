// The profile. A sleep lasts at least as long as it was asked to, which bounds a row's time below.
#ifndef ADFOLD_TESTS_DEBUGGING_PROFILE_HPP
#define ADFOLD_TESTS_DEBUGGING_PROFILE_HPP

#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <chrono>
#include <map>
#include <thread>

#include "support/tape.hpp"

namespace profile_tests {

using adfold::label;
using adfold::real;

constexpr double kNap = 0.002;

inline void Nap() { std::this_thread::sleep_for(std::chrono::duration<double>(kNap)); }

// The identity, with a nap in the sweep.
inline real SlowBack(real x, bool is_thread_safe) {
  ad_external function = {};
  function.size = sizeof function;
  function.flags = is_thread_safe ? AD_EXTERNAL_THREAD_SAFE : 0;
  function.reverse = [](ad_sweep *sweep, void *) {
    Nap();
    ad_sweep_add_input_adjoint(sweep, 0, ad_sweep_output_adjoint(sweep, 0));
    return AD_OK;
  };
  real y;
  const double value = x.value();
  ad_external_call(&function, 1, &x, 1, &value, &y, nullptr);
  return y;
}

// The rows by their paths. Checks that each holds the times of those inside it.
inline std::map<std::string, ad_profile_row> Rows(ad_tape *tape) {
  std::map<std::string, ad_profile_row> rows;
  std::vector<std::string> paths;
  std::vector<double> left;
  for (int64_t k = 0; const ad_profile_row *row = ad_tape_profile_row(tape, k); k++) {
    const size_t parent = static_cast<size_t>(row->parent);
    paths.push_back(k == 0 ? "" : paths.at(parent) + "/" + row->name);
    left.push_back(row->forward_time + row->replay_time + row->back_time);
    if (k > 0) left[parent] -= left.back();
    EXPECT_TRUE(rows.emplace(paths.back(), *row).second);
  }
  for (double time : left) EXPECT_GE(time, -1e-9);
  return rows;
}

TEST(Profile, GivesEachLabelItsCallsTimesAndBytes) {
  Tape tape;
  EXPECT_EQ(ad_tape_profile_row(tape, 0), nullptr);
  EXPECT_STREQ(ad_tape_profile_text(tape), "");
  ASSERT_EQ(ad_tape_profile(tape, true), AD_OK);
  real x = ad_input(tape, 3), y = x;
  for (int step = 0; step < 3; step++) {
    const label outer(tape, "step");
    {
      const label inner(tape, "slow forward");
      Nap();
      ad_array_filled(tape, ad_shape(100000), 1);
    }
    const label inner(tape, "slow back");
    y = SlowBack(y * x, true);
  }
  ASSERT_EQ(ad_backward(tape, y), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 4 * 27);

  auto rows = Rows(tape);
  EXPECT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows.at("/step").calls, 3);
  EXPECT_GE(rows.at("/step/slow forward").forward_time, 3 * kNap);
  EXPECT_GE(rows.at("/step/slow forward").bytes, 3 * 800000U);
  EXPECT_GE(rows.at("/step/slow back").back_time, 3 * kNap);
  EXPECT_LT(rows.at("/step/slow back").bytes, 800000U);
  EXPECT_EQ(rows.at("").replay_time, 0);
}

TEST(Profile, SaysHowLoopsAndKernelsRan) {
  for (const std::string executor : {"simd", "jit"}) {
    Tape tape(2, executor.c_str());
    ad_tape_profile(tape, true);
    real x = ad_input(tape, 2), y[2];
    adfold::parallel_for(tape, adfold::box(0, 2), [&](int64_t i) { y[i] = SlowBack(x * x, true); });
    const ad_index i = ad_range(tape, 0, 100);
    ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, (y[0] + y[1]) * ad_index_value(i), i)), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x), 8 * 4950);

    auto rows = Rows(tape);
    EXPECT_EQ(rows.at("/ad_parallel_for").pointwise, 1);
    EXPECT_GE(rows.at("/ad_parallel_for").back_time, kNap);
    const ad_profile_row fold = rows.at("/ad_fold");
    EXPECT_EQ(fold.compiled > 0, executor == "jit");
    EXPECT_EQ(fold.interpreted > 0, executor == "simd");
    const std::string text = ad_tape_profile_text(tape);
    EXPECT_NE(text.find("loop form"), std::string::npos) << text;
    EXPECT_NE(text.find(executor == "jit" ? "compiled" : "interpreted"), std::string::npos) << text;
  }
}

TEST(Profile, TellsAStepsFirstRunFromItsReplays) {
  Tape tape;
  ad_tape_profile(tape, true);
  real x = ad_input(tape, 1);
  int64_t replays = 0;
  const ad_buffer state = ad_buffer_scalars(1, &x);
  ad_time_loop loop = {};
  loop.size = sizeof loop;
  loop.budget = 1 << 24;
  loop.state_count = 1;
  loop.state = &state;
  loop.step = [](ad_step *step, void *data) {
    const label inside(step->tape, "physics");
    Nap();
    *static_cast<int64_t *>(data) += step->is_replay;
    *step->state[0].scalars = SlowBack(*step->state[0].scalars, false);
    step->done = step->number == 3;
    return AD_OK;
  };
  ASSERT_EQ(ad_checkpoint_loop(tape, &loop, nullptr, nullptr, &replays), AD_OK);
  ASSERT_EQ(ad_backward(tape, x), AD_OK);

  const ad_profile_row physics = Rows(tape).at("/ad_checkpoint_loop/a step/physics");
  EXPECT_EQ(physics.calls, 4);
  EXPECT_EQ(physics.replays, replays);
  EXPECT_GE(physics.forward_time, 4 * kNap);
  EXPECT_GE(physics.replay_time, 4 * kNap);
  EXPECT_GE(physics.back_time, 4 * kNap);
}

TEST(Profile, RunsOnOverResetsUntilItIsStoppedOrStartedAgain) {
  Tape tape;
  const label before(tape, "opened before");
  ad_tape_profile(tape, true);
  for (int round = 0; round < 5; round++) {
    ad_tape_reset(tape);
    if (round == 3) ad_tape_profile(tape, false);
    const label part(tape, "part");
    ad_array_filled(tape, ad_shape(100000), 1);
  }
  EXPECT_EQ(Rows(tape).at("/part").calls, 3);
  EXPECT_LT(Rows(tape).at("/part").bytes, 2 * 800000U);
  EXPECT_EQ(Rows(tape).at("").forward_time, Rows(tape).at("").forward_time);
  ad_tape_profile(tape, true);
  EXPECT_EQ(Rows(tape).at("/part").calls, 0);
  adfold::parallel_for(tape, adfold::box(0, 1),
                       [&](int64_t) { EXPECT_EQ(ad_tape_profile(tape, false), AD_ERROR_BUSY); });
}

}  // namespace profile_tests

#endif
