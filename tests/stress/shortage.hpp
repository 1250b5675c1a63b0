// Memory runs out, at each allocation in turn.
#ifndef ADFOLD_TESTS_STRESS_SHORTAGE_HPP
#define ADFOLD_TESTS_STRESS_SHORTAGE_HPP

#include <omp.h>
#include <sys/resource.h>

#include <fstream>

#include "stress/support.hpp"

// What is amiss after a job that may have run short, or "". It resets the tape.
inline std::string Amiss(job *j, ad_tape *tape, outcome got, bool ran_short) {
  std::string amiss = got.fault ? got.fault : "";
  if (got.status != AD_OK && (got.status != AD_ERROR_MEMORY || !ran_short))
    amiss.append(" ").append(ad_status_name(got.status)).append(ad_tape_message(tape));
  ad_tape_reset(tape);
  if (std::exchange(j->undestroyed, 0) != 0) amiss += " a destructor did not run exactly once";
  return amiss;
}

// A thread keeps its lane of a destroyed tape until it records again, so each is left with one.
inline int64_t SettledBlocks(int threads) {
  {
    Tape tape;
#pragma omp parallel num_threads(threads)
    (void)ad_input(tape, 0);
  }
  return LiveBlocks();
}

// One life of a tape. `ran_short` tells whether it came to allocation number `first`.
inline std::string LiveThroughShortage(const Case &c, job *j, int64_t first, bool lasts,
                                       bool &ran_short) {
  const ad_tape_options options = c.Options();
  shortage_begin(first, lasts);
  ad_tape *tape = ad_tape_create(&options);
  const outcome got = tape ? job_run(j, tape) : outcome{AD_ERROR_MEMORY, nullptr};
  if (lasts) ad_tape_reset(tape);
  ran_short = shortage_end();
  std::string amiss = Amiss(j, tape, got, ran_short);
  if (tape && job_run(j, tape).status != AD_OK) amiss += " a reset did not cure the tape";
  ad_tape_destroy(tape);
  return amiss;
}

inline void FailEach(const Case &c, int64_t quick_stride) {
  auto j = c.Job();
  ASSERT_TRUE(IsRight(c));
  const int64_t blocks = SettledBlocks(c.threads), stride = QuickOrFull(quick_stride, 1);
  int64_t shortages = 0;
  for (bool lasts : {false, true}) {
    bool ran_short = true;
    for (int64_t first = lasts ? stride / 2 : 0; ran_short; first += stride) {
      std::string amiss = LiveThroughShortage(c, j.get(), first, lasts, ran_short);
      if (SettledBlocks(c.threads) != blocks) amiss += " memory leaked";
      ASSERT_EQ(amiss, "") << c << ", at allocation " << first << (lasts ? " and after" : "");
      shortages += ran_short;
    }
  }
  EXPECT_GT(shortages, 0) << c;
  Tally("shortages", shortages);
}

inline bool IsInterpreted(const Case &c) { return c.IsOn("simd") || c.IsOn("reference"); }

class Shortage : public EachCase {};

TEST_P(Shortage, IsNamedOrHarmless) { FailEach(GetParam(), 23); }

TEST_P(Shortage, IsNamedOrHarmlessAtEveryAllocationLarge) { FailEach(GetParam(), 1); }

TEST_P(Shortage, IsNamedOrHarmlessWithEveryReducerAndModeLarge) {
  if (!QuickOrFull(IsInterpreted(GetParam()), true)) return FailEach(In(LABELLED, GetParam()), 3);
  for (const Case &c : WithEachReducer(GetParam()))
    for (mode in : {REVERSE, FORWARD, LABELLED}) FailEach(In(in, c), 7);
  for (mode in : {FROM_AN_ARRAY, GRADIENT, JACOBIAN}) FailEach(In(in, GetParam()), 5);
  FailEach(In(CHECK, GetParam()), 101);
}

TEST_P(Shortage, OfATapesOwnLimitIsNamedOrHarmlessLarge) {
  for (mode in : {REVERSE, LABELLED, JACOBIAN}) {
    const Case c = In(in, GetParam());
    auto j = c.Job();
    ad_tape_options options = c.Options();
    ASSERT_TRUE(IsRight(c));
    const int64_t blocks = SettledBlocks(1);
    outcome got = {AD_ERROR_MEMORY, nullptr};
    for (size_t limit = 1; got.status != AD_OK; limit += 256 + limit / QuickOrFull(20, 1000)) {
      options.memory_limit = limit;
      Tape tape(options);
      got = job_run(j.get(), tape);
      ASSERT_EQ(Amiss(j.get(), tape, got, true), "") << c << ", at a limit of " << limit;
      ASSERT_LE(ad_tape_peak_bytes(tape), limit) << c;
      ASSERT_TRUE(limit > 1 || got.status != AD_OK) << c;
    }
    EXPECT_EQ(SettledBlocks(1), blocks) << c;
  }
}

FOR_EVERY_FORM(Shortage);

TEST(ShortageOnThreads, IsNamedOrHarmlessLarge) {
  for (const char *name : {"WholeArray", "Scans", "Partial", "Loop", "ReducingLoop", "Fold",
                           "Scatter", "Stores", "Recurrence", "CheckpointedKernels"})
    for (const Case &c : WithEachReducer({Named(name)}))
      if (QuickOrFull(c.by == SUM, true)) FailEach(OnThreads(c), 19);
}

// The system itself refuses. What the tape kept from the recording must then go to the array.
TEST(ShortageOfTheSystem, IsNamedAndCuredByAResetLarge) {
  auto trial = [] {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * getpagesize() + (96 << 20);
    const rlimit room = {bytes, bytes};
    Tape tape(1, "simd");
    ad_real x = ad_input(tape, 1), sum = x;
    double terms = 1;
    if (setrlimit(RLIMIT_AS, &room) != 0) return kCannotRun;
    while (ad_real_status(sum) == AD_OK) sum = ad_add(sum, ad_watch(ad_neg(ad_neg(x)))), terms++;
    if (ad_backward(tape, sum) != AD_ERROR_MEMORY || ad_value(sum) != terms) return kWrong;
    ad_tape_reset(tape);
    return ad_array_status(ad_array_filled(tape, ad_shape(4 << 20), 0)) == AD_OK ? kRight : kWrong;
  };
  EXPECT_EQ(InAChild(trial), kRight);
}

#endif
