// The benchmark's templates on double. tests/workloads runs them on adfold::real, as the form cxx.
#include "templates.hpp"

#include <gtest/gtest.h>

#include "trial.h"

namespace {

using models = templates::models<double>;

TEST(Templates, GiveTheExpectedValuesWithDouble) {
#define MODEL(name) &models::name##_model,
  double (models::*const all[])() = {WORKLOADS(MODEL)};
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    const expected row = expected_read(BENCH_FOLDER "/expected.csv", workloads[k].name, "small");
    problem p = workloads[k].create(row.n);
    models m(p);
    m.x.assign(p.x, p.x + p.inputs);
    EXPECT_NEAR((m.*all[k])(), row.value, TOLERANCE * std::abs(row.value)) << workloads[k].name;
    problem_destroy(&p);
  }
}

}  // namespace
