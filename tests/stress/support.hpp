// The jobs of forms.h, for C++.
#ifndef ADFOLD_TESTS_STRESS_SUPPORT_HPP
#define ADFOLD_TESTS_STRESS_SUPPORT_HPP

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stress/allocations.h"
#include "stress/forms/forms.h"
#include "support/tape.hpp"

struct Case {
  const form *how;
  const char *executor = "simd";
  route by = SUM;
  mode in = REVERSE;
  int64_t n = 12;
  int threads = 1;
  bool traced = false;
  int64_t size = 0;

  ad_tape_options Options() const {
    ad_tape_options options = {};
    options.size = sizeof options;
    options.threads = threads;
    options.executor = executor;
    options.trace_origins = traced;
    options.check_borrowed = true;
    return options;
  }

  bool IsOn(const std::string &name) const { return name == executor; }

  std::unique_ptr<job, void (*)(job *)> Job() const {
    job *made = job_create(how, by, in, n);
    made->size = size;
    return {made, job_destroy};
  }
};

inline std::ostream &operator<<(std::ostream &out, const Case &c) {
  return out << c.how->name << " on " << c.executor << ", route " << c.by << ", mode " << c.in
             << ", " << c.n << " elements, " << c.threads << " threads"
             << (c.traced ? ", traced" : "");
}

// The variable ADFOLD_STRESS asks for the whole of what a quick run samples.
inline int64_t QuickOrFull(int64_t quick, int64_t full) {
  return std::getenv("ADFOLD_STRESS") ? full : quick;
}

// A full run prints its counts.
inline void Tally(const char *what, int64_t count) {
  if (QuickOrFull(false, true)) std::cout << what << ": " << count << "\n";
}

inline int64_t LiveBlocks() {
  [[maybe_unused]] static const bool watching = (watch_libc(), true);
  return live_blocks();
}

inline const form *Named(const std::string &name) {
  for (const form *forms : {scalar_forms, kernel_forms})
    for (; forms->name; forms++)
      if (forms->name == name) return forms;
  return nullptr;
}

inline std::vector<Case> CasesOf(const form *forms, const char *executor) {
  std::vector<Case> cases;
  for (; forms->name; forms++) cases.push_back({forms, executor});
  return cases;
}

// Every form, with the sum, in reverse mode.
inline std::vector<Case> InterpretedCases() {
  std::vector<Case> cases = CasesOf(scalar_forms, "simd");
  for (const char *executor : {"simd", "reference"})
    for (const Case &c : CasesOf(kernel_forms, executor)) cases.push_back(c);
  return cases;
}

// A quick run compiles the plans of a few forms. Only the CPU runs a primitive.
inline std::vector<Case> CompiledCases() {
  std::vector<Case> cases;
  for (const char *executor : {"jit", "cuda"})
    for (const Case &c : CasesOf(kernel_forms, executor))
      if (QuickOrFull(c.how == Named("Stores"), c.how != Named("Primitive") || !c.IsOn("cuda")))
        cases.push_back(c);
  return cases;
}

inline std::string NameOf(const testing::TestParamInfo<Case> &info) {
  const Case &c = info.param;
  return c.how->name + std::string("_") + (c.IsOn("cuda") ? "Gpu" : c.executor);
}

// The same case with each reducer that it takes.
inline std::vector<Case> WithEachReducer(Case c) {
  std::vector<Case> cases;
  for (int by = 0; by < (c.how->takes_any_reducer ? ROUTES : 1); by++) {
    c.by = static_cast<route>(by);
    cases.push_back(c);
  }
  return cases;
}

inline Case In(mode in, Case c) {
  c.in = in;
  c.traced = in == LABELLED;
  return c;
}

// So large that the library shares the work among threads. The reference executor has none.
inline Case OnThreads(Case c) {
  c.threads = 2;
  if (!c.IsOn("reference")) c.n = 33000;
  return c;
}

// Without a GPU, the tests of cuda are skipped, and run again on the stand-in.
class EachCase : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    setenv("ADFOLD_CACHE", BUILD_FOLDER "/cache", 1);
    Tape tape(1, GetParam().executor);
    if (GetParam().IsOn("cuda") && !ad_tape_executor(tape)) GTEST_SKIP() << tape.Message();
  }
};

#define FOR_EVERY_FORM(suite)                                                       \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(InterpretedCases()), NameOf); \
  INSTANTIATE_TEST_SUITE_P(LargeCompiled, suite, testing::ValuesIn(CompiledCases()), NameOf)

inline testing::AssertionResult IsRight(job *j, ad_tape *tape) {
  outcome got = job_run(j, tape);
  if (got.status == AD_OK && !got.fault) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << ad_status_name(got.status) << ", " << (got.fault ? got.fault : ad_tape_message(tape));
}

inline testing::AssertionResult IsRight(const Case &c) {
  auto j = c.Job();  // it outlives the tape, whose destructors use it
  return IsRight(j.get(), Tape(c.Options())) << " in " << c;
}

enum Ending { kRight = 0, kWrong, kRanShort, kCannotRun };

// How a trial ends in a process of its own, which has one thread; -1 if it crashes.
template <class Trial>
int InAChild(Trial trial) {
  const pid_t child = fork();
  if (child == 0) _exit(trial());
  int ending = -1;
  waitpid(child, &ending, 0);
  return WIFEXITED(ending) ? WEXITSTATUS(ending) : -1;
}

#endif
