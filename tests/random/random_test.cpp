// Random programs, in every form and on every executor. docs/dev/testing.md has the method, and the
// variables that make a longer run.
#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "kernel/executors.hpp"
#include "random/judge.hpp"
#include "random/many.hpp"
#include "random/second_order.hpp"

namespace {

using namespace random_programs;

char last_words[64];

void SayLastWords(int signal) {
  if (write(STDERR_FILENO, last_words, std::strlen(last_words)) >= 0) std::raise(signal);
}

int64_t Setting(const char *name, int64_t otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoll(text) : otherwise;
}

Tally TrySeeds(Style style, int64_t first, int64_t count, const char *compiler = nullptr) {
  UseTheBuildsCache();
  mallopt(M_MMAP_MAX, 0), mallopt(M_TRIM_THRESHOLD, 1 << 30);  // or page faults take a third
  struct sigaction once = {}, before = {};
  once.sa_handler = SayLastWords, once.sa_flags = SA_RESETHAND;
  sigaction(SIGSEGV, &once, &before);
  first = Setting("ADFOLD_TEST_FIRST", first), count = Setting("ADFOLD_TEST_COUNT", count);
  auto end = std::chrono::steady_clock::now() +
             std::chrono::seconds(Setting("ADFOLD_TEST_SECONDS", 1 << 30));
  int64_t failures_left = Setting("ADFOLD_TEST_FAILURES", 1);
  Tally tally;
  for (int64_t seed = first;
       seed < first + count && failures_left > 0 && std::chrono::steady_clock::now() < end;
       seed++) {
    std::snprintf(last_words, sizeof last_words, "seed %s crashed\n", std::to_string(seed).c_str());
    std::string fault = TrySeed(seed, style, compiler, tally,
                                static_cast<double>(Setting("ADFOLD_TEST_REDUCING", 30)));
    if (!fault.empty()) ADD_FAILURE() << fault, failures_left--;
  }
  sigaction(SIGSEGV, &before, nullptr);
  std::fputs(tally.Table().c_str(), stdout);
  return tally;
}

// These few also run under the checkers.
TEST(RandomPrograms, AFewAgree) { EXPECT_GT(TrySeeds(Style::kAny, 0, 100).adjoints.nonzero, 1000); }

TEST(RandomPrograms, AgreeLarge) {
  Tally tally = TrySeeds(Style::kAny, 100, 6000);
  if (tally.programs < 1000) return;  // too few for the shares to settle
  EXPECT_LT(tally.values.MeanShareSkipped(), 0.03);
  EXPECT_LT(tally.tangents.MeanShareSkipped(), 0.05);
  EXPECT_LT(tally.adjoints.MeanShareSkipped(), 0.05);
  EXPECT_LT(tally.differences.MeanShareSkipped(), 0.3);
}

TEST(RandomPrograms, AgreeOverManyTilesLarge) {
  EXPECT_GT(TrySeeds(Style::kTiled, 0, 30).same_bits, 0);
}

TEST(RandomPrograms, AgreeOnJitLarge) {
  EXPECT_GT(TrySeeds(Style::kCompiled, 0, 12, "jit").adjoints.nonzero, 0);
}

// The programs of the other tests, of which a longer run takes as many as it has time for.
TEST(RandomPrograms, AnyHaveTheSameBitsWhenCompiledLarge) {
  EXPECT_GT(TrySeeds(Style::kAny, 0, 2, "jit").same_bits, 0);
}

TEST(RandomPrograms, ManyTilesHaveTheSameBitsWhenCompiledLarge) {
  EXPECT_GT(TrySeeds(Style::kTiled, 0, 1, "jit").same_bits, 0);
}

TEST(RandomPrograms, AgreeOnGpuLarge) {
  Tape tape(0, "cuda");
  if (!ad_tape_executor(tape)) GTEST_SKIP() << tape.Message();
  EXPECT_GT(TrySeeds(Style::kCompiled, 0, 16, "cuda").adjoints.nonzero, 0);
}

// Puts each seed's program to a trial, but for those of any size that take over `most_room`.
template <class Examiner, class Counts>
Counts TryEach(Style style, int64_t first, int64_t count, const char *compiler, int64_t most_room) {
  UseTheBuildsCache();
  first = Setting("ADFOLD_TEST_FIRST", first), count = Setting("ADFOLD_TEST_COUNT", count);
  int64_t failures_left = Setting("ADFOLD_TEST_FAILURES", 1);
  Counts counts;
  for (int64_t seed = first; seed < first + count && failures_left > 0; seed++) {
    Choices choices(seed);
    const Program program = Write(choices, style);
    if (style == Style::kAny && program.room > most_room) continue;
    const std::string fault = Examiner(program, seed, counts).Run(compiler);
    if (fault.empty()) continue;
    ADD_FAILURE() << "seed " << seed << ": " << fault << "\n" << Describe(program);
    failures_left--;
  }
  return counts;
}

SecondTally TrySecondOrder(Style style, int64_t first, int64_t count,
                           const char *compiler = nullptr) {
  const auto t = TryEach<SecondTrial, SecondTally>(style, first, count, compiler, 1000);
  std::cout << "programs " << t.programs << "\ncompared " << t.compared << "\nnonzero " << t.nonzero
            << "\nnans " << t.nans << "\nskipped " << t.skipped << "\nsymmetries " << t.symmetries
            << "\ncovered " << t.covered << "\n";
  return t;
}

TEST(RandomPrograms, AFewHaveTheRightSecondDerivatives) {
  EXPECT_GT(TrySecondOrder(Style::kAny, 0, 15).nonzero, 10);
}

TEST(RandomPrograms, HaveTheRightSecondDerivativesLarge) {
  const SecondTally tally = TrySecondOrder(Style::kAny, 15, 600);
  EXPECT_GT(tally.symmetries, 0);
  EXPECT_GT(tally.covered, 0);
  EXPECT_LT(tally.nans + tally.skipped, tally.compared / 10);
}

TEST(RandomPrograms, HaveTheRightSecondDerivativesOnJitLarge) {
  EXPECT_GT(TrySecondOrder(Style::kCompiled, 0, 2, "jit").compared, 0);
}

ManyTally TryManyDirections(Style style, int64_t first, int64_t count,
                            const char *compiler = nullptr) {
  const auto t = TryEach<ManyTrial, ManyTally>(style, first, count, compiler, 20000);
  std::cout << "compared " << t.compared << "\nnonzero " << t.nonzero << "\nskipped " << t.skipped
            << "\npushes " << t.pushes << "\nsingle runs " << t.single_runs << "\n";
  return t;
}

TEST(RandomPrograms, AFewAgreeInManyDirections) {
  EXPECT_GT(TryManyDirections(Style::kAny, 0, 15).nonzero, 100);
}

TEST(RandomPrograms, AgreeInManyDirectionsLarge) {
  const ManyTally tally = TryManyDirections(Style::kAny, 15, 500);
  EXPECT_LT(tally.skipped, tally.compared / 100);
  EXPECT_GT(tally.single_runs, tally.pushes * 9 / 10);
}

TEST(RandomPrograms, AgreeInManyDirectionsOverManyTilesLarge) {
  EXPECT_GT(TryManyDirections(Style::kTiled, 0, 2).nonzero, 0);
}

TEST(RandomPrograms, AgreeInManyDirectionsOnJitLarge) {
  EXPECT_GT(TryManyDirections(Style::kCompiled, 0, 1, "jit").nonzero, 0);
}

}  // namespace
