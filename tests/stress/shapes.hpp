// Very deep and very wide programs need no more stack than small ones. At the full size, one that
// took quadratic time would not end.
#ifndef ADFOLD_TESTS_STRESS_SHAPES_HPP
#define ADFOLD_TESTS_STRESS_SHAPES_HPP

#include <pthread.h>

#include "stress/support.hpp"

inline void *RunShape(void *data) {
  const Case &c = *static_cast<const Case *>(data);
  auto j = c.Job();
  Tape tape(c.Options());
  const outcome got = job_run(j.get(), tape);
  EXPECT_EQ(got.fault, nullptr) << c;
  EXPECT_TRUE(got.status == AD_OK || (got.status == AD_ERROR_LIMIT && c.IsOn("cuda")))
      << c << ": " << tape.Message();
  return nullptr;
}

inline void ExpectToFitASmallStack(Case c) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // The stand-in for a GPU runs each kernel on this stack too.
  if (!c.IsOn("cuda")) pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, RunShape, &c), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

class Shapes : public EachCase {};

TEST_P(Shapes, FitASmallStackLarge) {
  Case c = GetParam();
  c.n = GROUPS;
  c.size = QuickOrFull(1 << 14, 1 << 20);
  for (mode in : {REVERSE, FORWARD, LABELLED}) ExpectToFitASmallStack(In(in, c));
}

inline std::vector<Case> LargeCases() {
  std::vector<Case> cases;
  for (const char *executor : {"simd", "reference", "jit", "cuda"})
    for (const Case &c : CasesOf(large_forms, executor))
      if (QuickOrFull(c.IsOn("simd") || c.IsOn("reference"), true)) cases.push_back(c);
  return cases;
}

INSTANTIATE_TEST_SUITE_P(, Shapes, testing::ValuesIn(LargeCases()), NameOf);

#endif
