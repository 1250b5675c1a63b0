// Makes GoogleTest's tests of the Fortran subroutines in this folder. harness.f90 is the other
// half.
#include <gtest/gtest.h>

#include <cmath>

extern "C" void register_fortran_tests();

namespace {

int expectations = 0;  // so far in this test, by which a failure is found in the source

class FortranTest : public testing::Test {
 public:
  explicit FortranTest(void (*body)()) : body_(body) {}

  void TestBody() override {
    expectations = 0;
    body_();
    EXPECT_GT(expectations, 0);
  }

 private:
  void (*body_)();
};

const bool registered = [] {
  register_fortran_tests();
  return true;
}();

}  // namespace

extern "C" void add_fortran_test(const char *suite, const char *name, void (*body)()) {
  testing::RegisterTest(suite, name, nullptr, nullptr, __FILE__, __LINE__,
                        [body]() -> testing::Test * { return new FortranTest(body); });
}

extern "C" void expect_fortran_numbers(int count, const double *actual, int expected_count,
                                       const double *expected) {
  expectations++;
  ASSERT_EQ(count, expected_count) << "in expectation " << expectations;
  for (int k = 0; k < count; k++) {
    if (actual[k] == expected[k]) continue;
    EXPECT_NEAR(actual[k], expected[k], 1e-12 * std::fmin(std::fabs(expected[k]) + 1, 1e300))
        << "in expectation " << expectations << ", at element " << k + 1;
  }
}

extern "C" void expect_fortran_truth(bool holds, const char *detail) {
  expectations++;
  EXPECT_TRUE(holds) << "in expectation " << expectations << ": " << detail;
}

// For a program whose main is Fortran's.
extern "C" int run_fortran_tests() {
  testing::InitGoogleTest();
  return RUN_ALL_TESTS();
}
