// Each limit can be reached, and one more is refused by name.
#ifndef ADFOLD_TESTS_STRESS_LIMITS_HPP
#define ADFOLD_TESTS_STRESS_LIMITS_HPP

#include "stress/limits.h"
#include "stress/support.hpp"

class Limit : public testing::TestWithParam<const limit *> {};

TEST_P(Limit, IsReachedAndNotPassed) {
  const limit &tried = *GetParam();
  Tape tape(2, "simd", size_t{1} << 30);
  EXPECT_EQ(tried.attempt(tape, tried.most + 1), AD_ERROR_LIMIT);
  EXPECT_TRUE(tape.Says(tried.words)) << tape.Message();
  Tape other(2, "simd", size_t{1} << 30);
  EXPECT_EQ(tried.attempt(other, tried.most), AD_OK) << other.Message();
}

inline std::vector<const limit *> Limits() {
  std::vector<const limit *> all;
  for (const limit *each = limits; each->name; each++) all.push_back(each);
  return all;
}

INSTANTIATE_TEST_SUITE_P(, Limit, testing::ValuesIn(Limits()),
                         [](const auto &tried) { return tried.param->name; });

TEST(Limits, OfThreads) {
  Case c = {Named("ReducingLoop")};
  c.threads = 4096;
  EXPECT_TRUE(IsRight(c));
  auto j = c.Job();
  Tape tape(4097);
  EXPECT_EQ(job_run(j.get(), tape).status, AD_ERROR_LIMIT);
  EXPECT_TRUE(tape.Says("1 to 4096")) << tape.Message();
}

TEST(Limits, OfTapesLarge) {
  std::vector<Tape> tapes(32768);
  EXPECT_EQ(ad_tape_create(nullptr), nullptr);
  auto j = Case{Named("Scalar")}.Job();
  for (int round = 0; round < 2; round++)
    for (Tape &tape : tapes) {
      const size_t bytes = ad_tape_bytes(tape);
      ASSERT_TRUE(IsRight(j.get(), tape));
      ad_tape_reset(tape);
      ASSERT_TRUE(round == 0 || ad_tape_bytes(tape) == bytes) << "the thread took a second lane";
    }
}

#endif
