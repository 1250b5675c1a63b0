// The code that jit and cuda generate is the same whatever the memory and the locale. A process
// keeps what it has compiled, so each trial has one of its own. Files in the cache are named for
// their source, so any other source adds one.
#ifndef ADFOLD_TESTS_STRESS_COMPILERS_HPP
#define ADFOLD_TESTS_STRESS_COMPILERS_HPP

#include <clocale>
#include <filesystem>

#include "stress/shortage.hpp"

inline bool UseADecimalComma() {
  setenv("LOCPATH", BUILD_FOLDER, 1);
  return setlocale(LC_NUMERIC, "comma") && std::to_string(0.5) == "0,500000";
}

class Generated : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(cache.data()), nullptr);
    setenv("ADFOLD_CACHE", cache.c_str(), 1);
    const int ending = InAChild([] {
      if (!ad_tape_executor(Tape(GetParam().Options()))) return kCannotRun;
      return IsRight(GetParam()) ? kRight : kWrong;
    });
    if (ending == kCannotRun && GetParam().IsOn("cuda")) GTEST_SKIP() << "no GPU";
    ASSERT_EQ(ending, kRight);
    files = Files();
    ASSERT_GT(files, 0);
  }

  void TearDown() override {
    EXPECT_EQ(Files(), files) << "other code was compiled";
    std::filesystem::remove_all(cache);
  }

  int64_t Files() const { return std::distance(std::filesystem::directory_iterator(cache), {}); }

  std::string cache = testing::TempDir() + "adfold-test-XXXXXX";
  int64_t files = 0;
};

TEST_P(Generated, CodeIsTheSameWithADecimalCommaLarge) {
  EXPECT_EQ(InAChild([] { return UseADecimalComma() && IsRight(GetParam()) ? kRight : kWrong; }),
            kRight);
}

TEST_P(Generated, CodeIsWholeOrNotCompiledIfMemoryRunsOutLarge) {
  if (GetParam().IsOn("cuda") && !getenv("ADFOLD_TEST_STARVE_NVRTC"))
    GTEST_SKIP() << "only the stand-in for NVRTC survives the failure of its own allocations";
  for (bool lasts : {false, true}) {
    int ending = kRanShort;
    for (int64_t first = 0; ending == kRanShort; first++) {
      ending = InAChild([&] {
        auto j = GetParam().Job();
        bool ran_short = ad_tape_executor(Tape(GetParam().Options()));
        watch_libc();
        const std::string amiss = LiveThroughShortage(GetParam(), j.get(), first, lasts, ran_short);
        fputs(amiss.c_str(), stderr);
        return !amiss.empty() ? kWrong : ran_short ? kRanShort : kRight;
      });
      ASSERT_TRUE(ending == kRight || ending == kRanShort) << ending << " at allocation " << first;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Generated,
                         testing::Values(Case{Named("Fold"), "jit", SUM, FORWARD},
                                         Case{Named("Fold"), "cuda", SUM, FORWARD}),
                         NameOf);

// One message from each place that formats a fraction.
inline std::string MessagesWithNumbers() {
  ad_tape_options options = Case{nullptr}.Options();
  options.trace_origins = true;
  Tape tape(options);
  ad_backward(tape, ad_sqrt(ad_input(tape, -1.5)));
  std::string text = ad_tape_origin(tape)->message;
  ad_tape_reset(tape);
  ad_index_mul(ad_range(tape, 0, 16), INT64_C(1000000000000000));
  text += tape.Message();
  ad_reducer_report laws;
  ad_check_reducer(AD_SUM, 1, nullptr, -0.5, &laws);
  const double x = 0.25;
  ad_gradient_report check;
  ad_check_gradient(
      tape, [](ad_tape *, int64_t, const ad_real *at, void *) { return ad_square(*at); }, 1, &x,
      nullptr, &check, nullptr);
  return text + laws.message + check.message;
}

TEST(Messages, AreTheSameWithADecimalCommaLarge) {
  const std::string usual = MessagesWithNumbers();
  for (const char *number : {"(-1.5)", "1.5e+16", "-0.5", "gives 0.5"})
    EXPECT_NE(usual.find(number), std::string::npos) << number << " in " << usual;
  EXPECT_EQ(InAChild([&] {
              const bool same = UseADecimalComma() && MessagesWithNumbers() == usual;
              return same && std::to_string(0.5) == "0,500000" ? kRight : kWrong;
            }),
            kRight);
}

#endif
