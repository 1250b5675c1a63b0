// Many rounds of recording, sweeping and resetting keep the process's heap flat.
#ifndef ADFOLD_TESTS_STRESS_LONG_RUNS_HPP
#define ADFOLD_TESTS_STRESS_LONG_RUNS_HPP

#include <malloc.h>

#include "stress/support.hpp"

// After the first hundredth of the rounds, the library may hold only a few more blocks: threads'
// lanes wait to be dropped. The bytes in use include up to 256 kB that the C library caches.
template <class Round>
void ExpectFlat(const Case &c, int64_t rounds, Round round) {
  struct mallinfo2 early = {};
  int64_t early_blocks = 0;
  for (int64_t k = 0; k < rounds; k++) {
    if (k == rounds / 100) early = mallinfo2(), early_blocks = LiveBlocks();
    ASSERT_TRUE(round()) << c << ", in round " << k;
  }
  const struct mallinfo2 late = mallinfo2();
  const auto growth = int64_t(late.uordblks + late.hblkhd - early.uordblks - early.hblkhd);
  EXPECT_LE(LiveBlocks(), early_blocks + 64) << c;
  EXPECT_LE(growth, 1 << 18) << c;
  EXPECT_LE(late.arena, early.arena + (2 << 20)) << c << ": the heap is fragmenting";
  Tally("bytes of growth", growth);
}

inline void ExpectFlatOnOneTape(const Case &c, int64_t rounds) {
  auto j = c.Job();
  Tape tape(c.Options());
  ExpectFlat(c, rounds, [&] {
    ad_tape_reset(tape);
    return IsRight(j.get(), tape);
  });
}

class LongRun : public EachCase {};

TEST_P(LongRun, KeepsTheHeapFlatLarge) {
  const Case c = GetParam();
  const bool is_main = c.IsOn("simd") && (c.how == Named("Scalar") || c.how == Named("Fold") ||
                                          c.how == Named("ReducingLoop"));
  ExpectFlatOnOneTape(c, QuickOrFull(is_main ? 100000 : 1000, 100000));
  ExpectFlatOnOneTape(In(LABELLED, c), QuickOrFull(300, 10000));
}

TEST_P(LongRun, OfNewTapesKeepsTheHeapFlatLarge) {
  auto j = GetParam().Job();
  ExpectFlat(GetParam(), QuickOrFull(1000, 100000),
             [&] { return IsRight(j.get(), Tape(GetParam().Options())); });
}

FOR_EVERY_FORM(LongRun);

TEST(LongRuns, OfManyTapesThatEndInTurnKeepTheHeapFlatLarge) {
  const Case c = {Named("Scalar")};
  auto j = c.Job();
  std::unique_ptr<Tape> tapes[40];
  int64_t round = 0;
  ExpectFlat(c, 20000, [&] {
    auto &tape = tapes[round++ % 40] = std::make_unique<Tape>(c.Options());
    return IsRight(j.get(), *tape);
  });
}

#endif
