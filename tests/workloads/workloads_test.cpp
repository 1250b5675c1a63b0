// Every workload of every form in bench/, against the values that JAX gave.
#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

#include "cxx/loop_bodies.hpp"
#include "cxx/plain_machine.hpp"
#include "trial.h"

namespace {

struct Case {
  const form *way;
  const workload *job;
  const char *size, *executor;
};

std::vector<Case> Cases(const char *size, const std::vector<const char *> &executors) {
  std::vector<Case> cases;
  for (const form *const *way = forms; *way; way++)
    for (const workload &job : workloads) {
      if (!form_find(*way, job.name)) continue;
      // A large cxx or fortran records what a large scalar does, and takes as long.
      const std::string name = (*way)->name;
      if ((name == "cxx" || name == "fortran") && std::string(size) != "small") continue;
      if (!(*way)->uses_executor)
        cases.push_back({*way, &job, size, nullptr});
      else
        for (const char *executor : executors) cases.push_back({*way, &job, size, executor});
    }
  return cases;
}

std::string Name(const testing::TestParamInfo<Case> &info) {
  const Case &c = info.param;
  std::string name = std::string(c.way->name) + "_" + c.job->name;
  return c.executor ? name + "_" + c.executor : name;
}

void PrintTo(const Case &c, std::ostream *stream) { *stream << c.job->name << " at " << c.size; }

class Workload : public testing::TestWithParam<Case> {};

TEST_P(Workload, IsRightOnOneTwoAndSevenThreads) {
  const Case &c = GetParam();
  expected row = expected_read(BENCH_FOLDER "/expected.csv", c.job->name, c.size);
  problem p = c.job->create(row.n);
  std::vector<double> first;
  for (int threads : {1, 2, 7}) {
    SCOPED_TRACE(threads);
    trial t = trial_begin(form_find(c.way, c.job->name), &p, c.executor, threads);
    if (threads == 2) trial_evaluate(&t);  // a tape that was used and reset must be right too
    trial_spoil(&t);
    double value = trial_evaluate(&t);
    EXPECT_LE(expected_error(row, value, t.gradient, p.inputs), TOLERANCE)
        << ad_tape_message(t.tape);
    if (c.way->same_bits) {
      std::vector<double> all(t.gradient, t.gradient + p.inputs);
      all.push_back(value);
      if (first.empty()) first = all;
      EXPECT_EQ(std::memcmp(all.data(), first.data(), all.size() * sizeof(double)), 0)
          << "the bits differ from those on one thread";
    }
    trial_end(&t);
  }
  problem_destroy(&p);
}

INSTANTIATE_TEST_SUITE_P(Small, Workload, testing::ValuesIn(Cases("small", {"reference", "simd"})),
                         Name);
INSTANTIATE_TEST_SUITE_P(Large, Workload, testing::ValuesIn(Cases("cpu", {"simd"})), Name);

TEST(TracedWorkloads, HaveTheSameValuesOnDouble) {
  using loop_bodies::plain_machine;
  const auto check = [](const char *name, auto create, auto model) {
    const expected row = expected_read(BENCH_FOLDER "/expected.csv", name, "small");
    problem p = create(row.n);
    plain_machine machine(p);
    EXPECT_NEAR(model(machine, p), row.value, TOLERANCE * std::abs(row.value)) << name;
    problem_destroy(&p);
  };
#define CHECK(name) check(#name, name##_create, loop_bodies::models<plain_machine>::name##_model);
  PARALLEL_WORKLOADS(CHECK)
#undef CHECK
}

// A loop that fell back to running point by point would be right too.
TEST(TracedWorkloads, RunEveryLoopAsAKernel) {
  const form *const *traced = forms;
  while (*traced && std::string((*traced)->name) != "traced") traced++;
  ASSERT_TRUE(*traced);
  for (const workload &job : workloads) {
    if (std::string(job.name) == "pendulum") continue;
    problem p = job.create(expected_read(BENCH_FOLDER "/expected.csv", job.name, "small").n);
    trial t = trial_begin(form_find(*traced, job.name), &p, "simd", 1);
    trial_evaluate(&t);
    EXPECT_TRUE(ad_tape_loop(t.tape, 0)) << job.name;
    for (int64_t row = 0; const ad_loop_report *loop = ad_tape_loop(t.tape, row); row++)
      EXPECT_EQ(loop->traced, loop->calls) << job.name << ": " << loop->reason;
    trial_end(&t);
    problem_destroy(&p);
  }
}

}  // namespace
