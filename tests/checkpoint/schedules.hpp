// Which states are kept within a budget, and how often a step is replayed.
#ifndef ADFOLD_TESTS_CHECKPOINT_SCHEDULES_HPP
#define ADFOLD_TESTS_CHECKPOINT_SCHEDULES_HPP

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "checkpoint/support.hpp"

namespace checkpoints {

// What the user's tape takes to record and sweep any external function.
inline constexpr size_t kOwnSweep = 30000;

TEST(Checkpoint, SweepsCanBeRepeatedFromAnyOutput) {
  for (int64_t length : {1, 2, 50}) {
    Growth g(length);
    ASSERT_EQ(g.loop.Run(g.tape), AD_OK);
    g.ExpectGradient();
    ASSERT_EQ(ad_backward(g.tape, g.loop.cost), AD_OK);
    EXPECT_NEAR(ad_adjoint(g.tape, g.start), (std::pow(1.01, length) - 1) / 0.01, 1e-10);
    g.ExpectGradient();
    EXPECT_EQ(g.first_runs, length);
    EXPECT_EQ(g.loop.destroyed, 0);
    ad_tape_reset(g.tape);
    EXPECT_EQ(g.loop.destroyed, 1);
  }
}

// The fewest unrecorded steps that reverse a loop, by trying every place for every checkpoint.
inline int64_t FewestAdvances(int64_t length, int64_t slots) {
  std::vector<int64_t> best(length + 1);
  for (int64_t n = 1; n <= length; n++) best[n] = n * (n - 1) / 2;
  for (int64_t s = 2; s <= slots; s++) {
    std::vector<int64_t> fewer = best;
    for (int64_t n = 2; n <= length; n++)
      for (int64_t m = 1; m < n; m++) best[n] = std::min(best[n], m + best[m] + fewer[n - m]);
  }
  return best[length];
}

inline int64_t Repetitions(int64_t length, int64_t slots) {
  int64_t r = 0;
  for (int64_t reach = 1; reach < length; reach = reach * (slots + r) / r) r++;
  return r;
}

TEST(Checkpoint, LargeSchedulesMeetTheBinomialBound) {
  for (size_t budget : {450000, 600000, 1000000, 2000000}) {
    for (int64_t length : {3, 17, 120}) {
      Growth g(length, 60000);
      std::vector<int64_t> runs(length);
      g.loop.budget = budget;
      size_t before = ad_tape_bytes(g.tape);
      ASSERT_EQ(g.RunWith([&](ad_step *s) { return runs[s->number]++, AD_OK; }), AD_OK);
      g.ExpectGradient();
      int64_t slots = g.loop.checkpoints;
      EXPECT_LE(ad_tape_peak_bytes(g.tape), before + budget + kOwnSweep);
      EXPECT_GE(slots * 65000 + 500000, budget);

      // Placing checkpoints online repeats no step more often than knowing the length would.
      for (int64_t count : runs) EXPECT_LE(count - 1, Repetitions(length + 1, slots));
      EXPECT_LE(g.calls - 2 * length, FewestAdvances(length, slots));
      g.calls = 0;
      g.ExpectGradient();
      EXPECT_EQ(g.calls - length, FewestAdvances(length, slots)) << slots;
    }
  }
}

TEST(Checkpoint, ReportsBothDirectionsAndStopsWhenAsked) {
  Growth g(30, 10000);
  g.loop.budget = 200000;
  std::vector<int64_t> seen[3];
  g.loop.progress = [&](const ad_progress &p) {
    seen[p.phase].push_back(p.step);
    EXPECT_EQ(p.steps, p.phase == AD_PHASE_FIRST_RUN && p.step < 29 ? 0 : 30);
    EXPECT_LE(p.bytes, g.loop.budget);
    return AD_OK;
  };
  ASSERT_EQ(g.loop.Run(g.tape), AD_OK);
  g.ExpectGradient();
  ASSERT_EQ(seen[AD_PHASE_FIRST_RUN].size(), 30U);
  ASSERT_EQ(seen[AD_PHASE_REVERSE].size(), 30U);
  for (int k = 0; k < 30; k++) {
    EXPECT_EQ(seen[AD_PHASE_FIRST_RUN][k], k);
    EXPECT_EQ(seen[AD_PHASE_REVERSE][k], 29 - k);
  }
  EXPECT_EQ(static_cast<int64_t>(seen[AD_PHASE_REPLAY].size()), g.calls - 60);

  g.loop.progress = [](const ad_progress &p) { return p.step == 7 ? AD_ERROR_CALLBACK : AD_OK; };
  EXPECT_EQ(ad_backward(g.tape, g.x), AD_ERROR_CALLBACK);
  EXPECT_TRUE(g.tape.Says("step 7: the progress callback")) << g.tape.Message();
  g.loop.progress = nullptr;
  g.ExpectGradient();
}

TEST(Checkpoint, CheckpointsMakeWayForAStepThatNeedsMore) {
  for (bool only_recorded : {false, true}) {
    Growth g(60, 20000);
    g.loop.budget = 1000000;
    size_t before = ad_tape_bytes(g.tape);
    auto hungry = [=](ad_step *s) {
      ad_real x = *s->state[0].scalars, unused = x;
      for (int k = 0; s->number == 57 && only_recorded && k < 9000; k++)
        unused = ad_mul(unused, *s->parameters[0].scalars);
      if (s->number == 57 && !only_recorded) ad_array_filled(s->tape, ad_shape(50000), 0);
      return ad_real_status(unused);
    };
    ASSERT_EQ(g.RunWith(hungry), AD_OK) << g.tape.Message();
    g.ExpectGradient();
    EXPECT_LT(g.loop.checkpoints, 25);
    EXPECT_LE(ad_tape_peak_bytes(g.tape), before + g.loop.budget + kOwnSweep);
  }
}

TEST(Checkpoint, ABudgetBelowTheMinimumIsRefusedAtOnce) {
  for (size_t budget : {1, 50000, 250000}) {
    Growth g(1000, 100000);
    g.loop.budget = budget;
    EXPECT_EQ(g.loop.Run(g.tape), AD_ERROR_MEMORY);
    EXPECT_TRUE(g.tape.Says("budget of " + std::to_string(budget))) << g.tape.Message();
    EXPECT_LE(g.first_runs, 1);
    EXPECT_LE(g.calls, 2);
    EXPECT_EQ(ad_real_status(g.x), AD_ERROR_MEMORY);
    EXPECT_EQ(g.loop.destroyed, 1);
  }
}

TEST(Checkpoint, ABudgetThatIsTooSmallSaysWhatIsEnough) {
  for (int64_t hungry_step : {0, 7}) {
    for (bool only_recorded : {false, true}) {
      auto run = [=](size_t budget, std::string &message) {
        Growth g(10, 20000);
        g.loop.budget = budget;
        ad_status status = g.RunWith([=](ad_step *s) {
          ad_real unused = *s->state[0].scalars;
          for (int k = 0; s->number == hungry_step && only_recorded && k < 40000; k++)
            unused = ad_mul(unused, *s->parameters[0].scalars);
          if (s->number == hungry_step && !only_recorded)
            ad_array_filled(s->tape, ad_shape(150000), 0);
          return ad_real_status(unused);
        });
        if (status == AD_OK) status = ad_backward(g.tape, g.x);
        message = g.tape.Message();
        return status;
      };
      std::string message;
      ASSERT_EQ(run(hungry_step ? 500000 : 1, message), AD_ERROR_MEMORY);
      size_t at = message.find("raise it to ");
      ASSERT_NE(at, std::string::npos) << message;
      size_t needed = std::stoul(message.substr(at + 12));
      EXPECT_EQ(run(needed, message), AD_OK) << message;
      EXPECT_EQ(run(needed / 2, message), AD_ERROR_MEMORY);
    }
  }
}

TEST(Checkpoint, StaysWithinTheTapesMemoryLimit) {
  Growth g(100, 20000);
  Tape limited(0, nullptr, 600000);
  ad_real start = g.x = ad_input(limited, 2);
  g.rate = ad_constant(1.01);
  ASSERT_EQ(g.loop.Run(limited), AD_OK) << limited.Message();
  ASSERT_EQ(ad_backward(limited, g.x), AD_OK) << limited.Message();
  EXPECT_NEAR(ad_adjoint(limited, start), std::pow(1.01, 100), 1e-11);
  EXPECT_GT(ad_tape_peak_bytes(limited), 400000U);
  EXPECT_LE(ad_tape_peak_bytes(limited), 600000U);
}

}  // namespace checkpoints

#endif
