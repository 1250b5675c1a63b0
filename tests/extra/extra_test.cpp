// The extra benchmark's problems at small sizes: kernels against the scalar form, plain loops and
// finite differences.
#include <gtest/gtest.h>
#include <omp.h>

#include <cstring>
#include <vector>

#include "extra/applications/applications.h"
#include "support/tape.hpp"

extern "C" const form kernel_form;

namespace {

struct Result {
  double value;
  std::vector<double> gradient;
};

Result Evaluate(const form_entry *entry, const problem &p, const char *executor, int threads) {
  int before = omp_get_max_threads();
  trial t = trial_begin(entry, &p, executor, threads);
  trial_spoil(&t);
  Result result = {trial_evaluate(&t), {}};
  result.gradient.assign(t.gradient, t.gradient + p.inputs);
  EXPECT_STREQ(ad_tape_message(t.tape), "");
  trial_end(&t);
  omp_set_num_threads(before);
  return result;
}

void ExpectClose(const Result &got, const Result &wanted) {
  EXPECT_NEAR(got.value, wanted.value, 1e-11 * fabs(wanted.value));
  for (size_t k = 0; k < wanted.gradient.size(); k++)
    ASSERT_NEAR(got.gradient[k], wanted.gradient[k], 1e-11 * (1 + fabs(wanted.gradient[k]))) << k;
}

void ExpectSameBitsOnAnyThreads(const form_entry *entry, const problem &p) {
  Result one = Evaluate(entry, p, "simd", 1);
  for (int threads : {2, 7}) {
    Result more = Evaluate(entry, p, "simd", threads);
    EXPECT_EQ(more.value, one.value);
    EXPECT_TRUE(more.gradient == one.gradient) << threads << " threads";
  }
}

class Model : public testing::TestWithParam<const model *> {
 protected:
  ~Model() override { problem_destroy(&p_); }

  void ExpectScalarForm(const char *executor) {
    Result scalar = {NAN, std::vector<double>(p_.inputs)};
    ASSERT_EQ(
        ad_gradient(Tape(), m_.scalar, p_.inputs, p_.x, &scalar.value, scalar.gradient.data(), &p_),
        AD_OK);
    EXPECT_NEAR(m_.plain(&p_), scalar.value, 1e-12 * fabs(scalar.value));
    ExpectClose(Evaluate(&m_.kernel, p_, executor, 2), scalar);
  }

  const model &m_ = *GetParam();
  problem p_ = m_.create(m_.small);
};

TEST_P(Model, AgreesWithTheScalarFormOnSimd) { ExpectScalarForm("simd"); }
TEST_P(Model, AgreesWithTheScalarFormOnReference) { ExpectScalarForm("reference"); }
TEST_P(Model, LargeAgreesWithTheScalarFormOnJit) { ExpectScalarForm("jit"); }

TEST_P(Model, AgreesWithTheScalarFormOnTheGpu) {
  if (!ad_tape_executor(Tape(0, "cuda"))) GTEST_SKIP() << "there is no GPU";
  ExpectScalarForm("cuda");
}

TEST_P(Model, LargeAgreesWithFiniteDifferences) {
  auto objective = [](int64_t n, const double *x, double *gradient, void *data) {
    const model &m = *static_cast<const model *>(data);
    problem p = m.create(m.small);
    std::copy(x, x + n, p.x);
    Result result = Evaluate(&m.kernel, p, "simd", 1);
    if (gradient) std::copy(result.gradient.begin(), result.gradient.end(), gradient);
    problem_destroy(&p);
    return result.value;
  };
  ad_gradient_report check;
  model m = m_;
  ASSERT_EQ(ad_check_objective(objective, p_.inputs, p_.x, nullptr, &check, &m), AD_OK);
  EXPECT_EQ(check.verdict, AD_CHECK_PASSED) << check.message;
}

TEST_P(Model, LargeGivesTheSameBitsOnAnyThreads) {
  problem p = m_.create(m_.large < 100 ? m_.large / 3 : m_.large / 20);
  ExpectSameBitsOnAnyThreads(&m_.kernel, p);
  problem_destroy(&p);
}

INSTANTIATE_TEST_SUITE_P(Extra, Model,
                         testing::Values(&mixture_model, &columns_model, &hexahedra_model),
                         [](const auto &test) { return test.param->kernel.workload; });

void ExpectWhatJaxGives(const application &a, const char *executor) {
  expected row = expected_read(APPLICATIONS_EXPECTED, a.kernel.workload, "small");
  problem p = a.create(row.n);
  EXPECT_NEAR(a.plain(&p) / row.value, 1, TOLERANCE);
  const application_loops *loops = loops_of_applications;
  while (strcmp(loops->traced.workload, a.kernel.workload) != 0) loops++;
  EXPECT_NEAR(loops->on_doubles(&p) / row.value, 1, TOLERANCE);
  for (const char *rewrites : {"always", "never"}) {
    setenv("ADFOLD_REWRITES", rewrites, 1);
    for (const form_entry *entry : {&a.kernel, &loops->traced}) {
      Result result = Evaluate(entry, p, executor, 1);
      EXPECT_LE(expected_error(row, result.value, result.gradient.data(), p.inputs), TOLERANCE)
          << rewrites << (entry == &a.kernel ? ", as kernels" : ", traced");
    }
  }
  unsetenv("ADFOLD_REWRITES");
  problem_destroy(&p);
}

class Application : public testing::TestWithParam<const application *> {};

TEST_P(Application, AgreesWithJaxWithAndWithoutRewrites) {
  ExpectWhatJaxGives(*GetParam(), "simd");
}

TEST_P(Application, AgreesWithJaxOnTheGpu) {
  if (!ad_tape_executor(Tape(0, "cuda"))) GTEST_SKIP() << "there is no GPU";
  ExpectWhatJaxGives(*GetParam(), "cuda");
}

INSTANTIATE_TEST_SUITE_P(Large, Application, testing::Values(APPLICATIONS),
                         [](const auto &test) { return test.param->kernel.workload; });

TEST(Springs, LargeAssumesNothingOfTheMesh) {
  const form_entry *entry = form_find(&kernel_form, "springs");
  for (auto change : {springs_shuffle, springs_to_hub}) {
    problem p = springs_create(200);
    Result plain = {NAN, std::vector<double>(p.inputs)};
    double ordered = springs_on_any_mesh(&p, plain.gradient.data());
    change(&p);
    plain.value = springs_on_any_mesh(&p, plain.gradient.data());
    EXPECT_EQ(fabs(plain.value / ordered - 1) < 1e-12, change == springs_shuffle);
    ExpectClose(Evaluate(entry, p, "simd", 2), plain);
    ExpectSameBitsOnAnyThreads(entry, p);
    problem_destroy(&p);
  }
}

TEST(Burgers, LargeCheckpointsGiveTheTabledGradientWithinTheBudget) {
  expected row = expected_read(BENCH_FOLDER "/expected.csv", "burgers", "small");
  problem p = burgers_create(row.n);
  std::vector<double> gradient(p.n);
  Tape tape(2, "simd");
  ad_array v = ad_array_borrow(tape, ad_shape(p.n), p.x, gradient.data());
  const size_t budget = 500000, before = ad_tape_bytes(tape);  // all the states take 800 kB
  double value = swept(tape, burgers_checkpointed(tape, v, BURGERS_STEPS, budget));
  EXPECT_LE(expected_error(row, value, gradient.data(), p.n), TOLERANCE) << tape.Message();
  EXPECT_LE(ad_tape_peak_bytes(tape), before + budget + 100000);
  problem_destroy(&p);
}

}  // namespace
