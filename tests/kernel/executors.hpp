// The executors that kernels are tested on. Those that compile each plan run only the suites that
// are instantiated with ON_EVERY_EXECUTOR, unless the variable ADFOLD_TEST_EVERYWHERE is set.
#ifndef ADFOLD_TESTS_KERNEL_EXECUTORS_HPP
#define ADFOLD_TESTS_KERNEL_EXECUTORS_HPP

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "support/tape.hpp"

inline std::vector<std::string> Executors(bool compiling_too) {
  if (compiling_too || std::getenv("ADFOLD_TEST_EVERYWHERE"))
    return {"reference", "simd", "jit", "cuda"};
  return {"reference", "simd"};
}

inline std::string ExecutorName(const testing::TestParamInfo<std::string> &info) {
  return info.param == "cuda" ? "Gpu" : info.param;
}

inline void UseTheBuildsCache() { setenv("ADFOLD_CACHE", TEST_CACHE, 1); }

class OnExecutor : public testing::TestWithParam<std::string> {
 protected:
  static const char *executor() { return GetParam().c_str(); }

  void SetUp() override {
    UseTheBuildsCache();
    Tape tape(0, executor());
    if (ad_tape_executor(tape)) return;
    ASSERT_EQ(GetParam(), "cuda") << tape.Message();
    GTEST_SKIP() << tape.Message();
  }
};

#define ON_EVERY_EXECUTOR(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(Executors(true)), ExecutorName)
#define ON_INTERPRETERS(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(Executors(false)), ExecutorName)

#endif
