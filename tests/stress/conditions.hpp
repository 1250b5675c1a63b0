// Every form works inside a parallel region, and with floating-point traps on.
#ifndef ADFOLD_TESTS_STRESS_CONDITIONS_HPP
#define ADFOLD_TESTS_STRESS_CONDITIONS_HPP

#include <omp.h>

#include <cfenv>

#include "stress/support.hpp"

class Conditions : public EachCase {};

// One thread of the three stays out, so a barrier that bound to the user's team would hang.
TEST_P(Conditions, InsideAParallelRegionLarge) {
  const int levels = omp_get_max_active_levels();
  for (const Case &c : WithEachReducer(OnThreads(GetParam()))) {
    if (!QuickOrFull(c.by == SUM, true)) continue;
    for (int allowed : {1, 2}) {
      omp_set_max_active_levels(allowed);
#pragma omp parallel num_threads(3)
      if (omp_get_thread_num() > 0) {
        EXPECT_TRUE(IsRight(c)) << ", with " << allowed << " levels";
      }
    }
  }
  omp_set_max_active_levels(levels);
}

TEST_P(Conditions, WithTrapsOnLarge) {
  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
#pragma omp parallel num_threads(2)
  feenableexcept(traps);
  EXPECT_TRUE(IsRight(OnThreads(GetParam())));
  if (QuickOrFull(GetParam().IsOn("simd") || GetParam().IsOn("reference"), true)) {
    for (const Case &c : WithEachReducer(GetParam()))
      for (int in = 0; in < MODES; in++) EXPECT_TRUE(IsRight(In(static_cast<mode>(in), c)));
  }
#pragma omp parallel num_threads(2)
  EXPECT_EQ(fedisableexcept(traps), traps) << "they are still on";
}

FOR_EVERY_FORM(Conditions);

#endif
