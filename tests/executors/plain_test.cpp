// Reductions of plain arrays, on every executor.
#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "support/tape.hpp"

namespace {

using Narrow = std::vector<int32_t>;
using Wide = std::vector<int64_t>;
using Doubles = std::vector<double>;
using Whole = std::optional<int64_t>;  // as a result, empty for an overflow
using Real = std::optional<double>;

// Around the lanes, the tiles and the parts.
const int64_t kLengths[] = {3, 15, 16, 17, 100, 4096, 4113, 70001};

template <typename T>
const T *OrNull(const std::optional<T> &initial) {
  return initial ? &*initial : nullptr;
}

template <typename T>
int64_t Size(const std::vector<T> &x) {
  return static_cast<int64_t>(x.size());
}

// The values, as far apart as can be, among a filler.
template <typename T>
std::vector<T> Spread(const std::vector<T> &values, int64_t length, T filler) {
  std::vector<T> x(std::max(length, Size(values)), filler);
  for (int64_t k = 0; k < Size(values); k++) x[k * (Size(x) - 1) / (Size(values) - 1)] = values[k];
  return x;
}

class Plain : public testing::TestWithParam<const char *> {
 protected:
  void SetUp() override {
    setenv("ADFOLD_CACHE", TEST_CACHE, 1);
    if (!ad_tape_executor(tape) && std::strcmp(GetParam(), "cuda") == 0)
      GTEST_SKIP() << tape.Message();
  }

  Whole Outcome(ad_status status, int64_t result) {
    EXPECT_TRUE(status == AD_OK || status == AD_ERROR_OVERFLOW) << tape.Message();
    return status == AD_OK ? Whole(result) : std::nullopt;
  }

  Whole Reduce(const ad_reducer *reducer, const Narrow &x, Whole initial = {}) {
    int64_t result = 0;
    ad_status status =
        ad_plain_reduce_int32(tape, reducer, Size(x), x.data(), OrNull(initial), &result);
    return Outcome(status, result);
  }

  Whole Reduce(const ad_reducer *reducer, const Wide &x, Whole initial = {}) {
    int64_t result = 0;
    ad_status status =
        ad_plain_reduce_int64(tape, reducer, Size(x), x.data(), OrNull(initial), &result);
    return Outcome(status, result);
  }

  double Reduce(const ad_reducer *reducer, const Doubles &x, Real initial = {}) {
    double result = -99;
    Outcome(ad_plain_reduce_float64(tape, reducer, Size(x), x.data(), OrNull(initial), &result), 0);
    return result;
  }

  int64_t Locate(const ad_reducer *reducer, const Narrow &x, Whole initial = {}) {
    int64_t index = -99;
    Outcome(ad_plain_loc_int32(tape, reducer, Size(x), x.data(), OrNull(initial), &index), 0);
    return index;
  }

  int64_t Locate(const ad_reducer *reducer, const Wide &x, Whole initial = {}) {
    int64_t index = -99;
    Outcome(ad_plain_loc_int64(tape, reducer, Size(x), x.data(), OrNull(initial), &index), 0);
    return index;
  }

  int64_t Locate(const ad_reducer *reducer, const Doubles &x, Real initial = {}) {
    int64_t index = -99;
    Outcome(ad_plain_loc_float64(tape, reducer, Size(x), x.data(), OrNull(initial), &index), 0);
    return index;
  }

  // Multiples of `unit`, with many ties in a long array. Their sum is exact in every type.
  template <typename T>
  void ExpectAsTheStandardLibrary(int64_t length, T unit) {
    std::mt19937 random(length);
    std::vector<T> x(length);
    for (T &element : x)
      element = static_cast<T>(static_cast<int>(random() % 20001) - 10000) * unit;
    auto low = std::min_element(x.begin(), x.end()), high = std::max_element(x.begin(), x.end());
    EXPECT_EQ(Reduce(AD_SUM, x), std::accumulate(x.begin(), x.end(), T{0} + int64_t{0}));
    EXPECT_EQ(Reduce(AD_MIN, x), *low);
    EXPECT_EQ(Reduce(AD_MAX, x), *high);
    EXPECT_EQ(Locate(AD_MIN, x), low - x.begin());
    EXPECT_EQ(Locate(AD_MAX, x), high - x.begin());
  }

  Tape tape{2, GetParam()};
};

TEST_P(Plain, GivesTheTotalAndTheLongestRowOfASparseMatrix) {
  const Narrow counts = {3, 0, 7, 2, 7, 1};
  EXPECT_EQ(Reduce(AD_SUM, counts), 20);
  EXPECT_EQ(Reduce(AD_MAX, counts), 7);
  EXPECT_EQ(Locate(AD_MAX, counts), 2);
}

TEST_P(Plain, AgreesWithTheStandardLibrary) {
  for (int64_t length : kLengths) {
    SCOPED_TRACE(length);
    ExpectAsTheStandardLibrary<int32_t>(length, 214741);
    ExpectAsTheStandardLibrary<int64_t>(length, 9876543211);
    ExpectAsTheStandardLibrary<double>(length, 0.125);
  }
}

TEST_P(Plain, AnEmptyArrayGivesTheIdentity) {
  EXPECT_EQ(Reduce(AD_SUM, Narrow{}), 0);
  EXPECT_EQ(Reduce(AD_PROD, Wide{}), 1);
  EXPECT_EQ(Reduce(AD_MIN, Narrow{}), INT32_MAX);
  EXPECT_EQ(Reduce(AD_MAX, Narrow{}), INT32_MIN);
  EXPECT_EQ(Reduce(AD_MIN, Wide{}), INT64_MAX);
  EXPECT_EQ(Reduce(AD_MAX, Wide{}), INT64_MIN);
  EXPECT_EQ(1 / Reduce(AD_SUM, Doubles{}), INFINITY);
  EXPECT_EQ(Reduce(AD_PROD, Doubles{}), 1);
  EXPECT_EQ(Reduce(AD_MIN, Doubles{}), INFINITY);
  EXPECT_EQ(Reduce(AD_MAX, Doubles{}), -INFINITY);
  EXPECT_EQ(Locate(AD_MAX, Doubles{}), -1);
  EXPECT_EQ(Locate(AD_MIN, Narrow{}, 4), -1);
}

TEST_P(Plain, AnArrayOfIdentitiesHasAWinner) {
  for (int64_t length : kLengths) {
    EXPECT_EQ(Locate(AD_MAX, Doubles(length, -HUGE_VAL)), 0);
    EXPECT_EQ(Locate(AD_MIN, Narrow(length, INT32_MAX)), 0);
    EXPECT_EQ(Locate(AD_MAX, Wide(length, INT64_MIN)), 0);
  }
}

TEST_P(Plain, AStartingValueComesFirst) {
  EXPECT_EQ(Reduce(AD_SUM, Narrow{1, 2}, INT64_C(1) << 40), (INT64_C(1) << 40) + 3);
  EXPECT_EQ(Reduce(AD_PROD, Doubles{3, 5}, -2), -30);
  EXPECT_EQ(Reduce(AD_MAX, Narrow{}, INT64_MIN), INT64_MIN);
  EXPECT_EQ(Reduce(AD_MIN, Wide{4, 6}, 5), 4);
  EXPECT_EQ(Locate(AD_MAX, Wide{4, 6}, 5), 1);
  EXPECT_EQ(Locate(AD_MAX, Wide{4, 6}, 6), -1);
  EXPECT_EQ(Locate(AD_MIN, Doubles{1, NAN}, NAN), -1);
  EXPECT_EQ(Reduce(AD_SUM, Wide{1}, INT64_MAX), std::nullopt);
  EXPECT_EQ(Reduce(AD_SUM, Wide{INT64_MAX, 2}, -2), INT64_MAX);
  EXPECT_EQ(Reduce(AD_PROD, Wide{INT64_MAX, INT64_MAX}, 0), 0);
  const int32_t x[] = {2, 3};
  int64_t running = 10;
  EXPECT_EQ(ad_plain_reduce_int32(tape, AD_SUM, 2, x, &running, &running), AD_OK);
  EXPECT_EQ(running, 15);
}

TEST_P(Plain, ASumOverflowsOnlyIfItsResultDoes) {
  for (int64_t length : kLengths) {
    SCOPED_TRACE(length);
    auto sum = [&](const Wide &values) {
      return Reduce(AD_SUM, Spread<int64_t>(values, length, 0));
    };
    EXPECT_EQ(sum({INT64_MAX - 1, 1}), INT64_MAX);
    EXPECT_EQ(sum({INT64_MAX, 1}), std::nullopt);
    EXPECT_EQ(sum({INT64_MIN + 1, -1}), INT64_MIN);
    EXPECT_EQ(sum({INT64_MIN, -1}), std::nullopt);
    EXPECT_EQ(sum({INT64_MAX, INT64_MAX, 2}), std::nullopt);
    Wide halves(2 * length, INT64_MAX);
    std::fill_n(halves.begin(), length, INT64_MIN);
    EXPECT_EQ(Reduce(AD_SUM, halves), -length);
    EXPECT_EQ(Reduce(AD_SUM, Narrow(length, INT32_MIN)), length * INT32_MIN);
  }
  EXPECT_TRUE(tape.Says("ad_plain_reduce_int64: the sum of these 3 integers")) << tape.Message();
}

TEST_P(Plain, AProductOverflowsOnlyIfItsResultDoes) {
  const int64_t half = INT64_C(1) << 62;
  for (int64_t length : kLengths) {
    SCOPED_TRACE(length);
    auto product = [&](const Wide &values) {
      return Reduce(AD_PROD, Spread<int64_t>(values, length, 1));
    };
    EXPECT_EQ(product({half, 2, -1}), INT64_MIN);
    EXPECT_EQ(product({half, 2}), std::nullopt);
    EXPECT_EQ(product({INT64_MIN, -1}), std::nullopt);
    EXPECT_EQ(product({INT64_MIN, -1, -1}), INT64_MIN);
    EXPECT_EQ(product({INT64_MAX / 7, 7}), INT64_MAX);
    EXPECT_EQ(product({half, half, half, -1}), std::nullopt);
    EXPECT_EQ(product(Wide(63, -2)), INT64_MIN);
    EXPECT_EQ(product(Wide(64, -2)), std::nullopt);
    EXPECT_EQ(Reduce(AD_PROD, Narrow(length, -1)), length % 2 ? -1 : 1);
    EXPECT_EQ(Reduce(AD_PROD, Spread<int32_t>({INT32_MIN, INT32_MIN}, length, 1)), half);
    EXPECT_EQ(Reduce(AD_PROD, Spread<int64_t>({INT64_MIN, 0}, length, INT64_MIN)), 0);
    EXPECT_EQ(Reduce(AD_PROD, Spread<int32_t>({0, 9}, length, 9)), 0);
  }
}

TEST_P(Plain, IntegersThatOneDoubleStandsForAreToldApart) {
  for (int64_t length : kLengths) {
    EXPECT_EQ(Locate(AD_MAX, Spread<int64_t>({0, INT64_MAX}, length, INT64_MAX - 1)), length - 1);
    EXPECT_EQ(Reduce(AD_MIN, Spread<int64_t>({INT64_MIN, 0}, length, INT64_MIN + 1)), INT64_MIN);
  }
}

TEST_P(Plain, AProductOfDoublesLeavesTheRangeOnlyIfItsResultDoes) {
  for (int64_t length : kLengths) {
    SCOPED_TRACE(length);
    auto product = [&](const Doubles &values) {
      return Reduce(AD_PROD, Spread(values, length, 1.0));
    };
    EXPECT_EQ(product({1.5, -7, 3}), -31.5);
    EXPECT_EQ(product({0x1p1000, 0x1p1000, 0x3p-1070}), 0x3p930);
    EXPECT_EQ(product({0x1p1000, -0x1p24}), -INFINITY);
    EXPECT_EQ(product({0x1p-1000, 0x1p-74}), 0x1p-1074);
    EXPECT_EQ(product({0x1p-1000, 0x1p-1000, INFINITY}), INFINITY);
    EXPECT_TRUE(std::isnan(product({0, INFINITY})));
    EXPECT_TRUE(std::isnan(product({NAN, 0})));
    EXPECT_EQ(Reduce(AD_PROD, Spread({1e300, 0}, length, 1e300)), 0);
    Doubles alternating(2 * length, 0x1p900);
    for (int64_t k = 0; k < length; k++) alternating[2 * k] = 0x1p-900;
    EXPECT_EQ(Reduce(AD_PROD, alternating), 1);
    EXPECT_NEAR(Reduce(AD_PROD, Doubles(length, 0.9999)) / std::pow(0.9999, length), 1, 1e-10);
  }
}

TEST_P(Plain, TheFirstNanWinsAndRaisesNoTrap) {
  for (int64_t length : kLengths) {
    Doubles x = Spread<double>({INFINITY, NAN, NAN}, length, -HUGE_VAL);
    feclearexcept(FE_ALL_EXCEPT);
    for (const ad_reducer *reducer : {AD_MIN, AD_MAX}) {
      EXPECT_EQ(Locate(reducer, x), (length - 1) / 2);
      EXPECT_TRUE(std::isnan(Reduce(reducer, x, 5)));
    }
    EXPECT_TRUE(std::isnan(Reduce(AD_SUM, x)));
    EXPECT_EQ(fetestexcept(FE_INVALID), 0);
  }
}

TEST_P(Plain, TheFirstOfTwoZerosWins) {
  for (int64_t length : kLengths) {
    EXPECT_TRUE(std::signbit(Reduce(AD_MAX, Spread({-1, -0.0, 0}, length, -1.0))));
    EXPECT_FALSE(std::signbit(Reduce(AD_MIN, Spread({1, 0, -0.0}, length, 1.0))));
    EXPECT_TRUE(std::signbit(Reduce(AD_SUM, Doubles(length, -0.0))));
  }
}

TEST_P(Plain, GivesTheSameBitsOnOneTwoAndSevenThreads) {
  std::mt19937 random(1);
  Doubles x(300007);
  for (double &element : x) element = std::exp(std::normal_distribution<>(0, 0.01)(random));
  for (const ad_reducer *reducer : {AD_SUM, AD_PROD})
    for (int threads : {1, 7}) {
      double result = 0;
      ad_plain_reduce_float64(Tape(threads, GetParam()), reducer, Size(x), x.data(), nullptr,
                              &result);
      EXPECT_EQ(result, Reduce(reducer, x));
    }
}

TEST_P(Plain, ReducesALargeArray) {
  const int64_t length = 9000001;  // more than a GPU takes at once
  Narrow x(length, 1000);
  x[length - 3] = x[length - 1] = 1001;
  EXPECT_EQ(Reduce(AD_SUM, x), 1000 * length + 2);
  EXPECT_EQ(Locate(AD_MAX, x), length - 3);
}

TEST_P(Plain, BadArgumentsAreNamedAndWriteNothing) {
  const int64_t x[] = {INT64_MAX, 1};
  int64_t result = 42;
  auto expect = [&](ad_status status, ad_status wanted, const char *words) {
    EXPECT_EQ(status, wanted);
    EXPECT_TRUE(tape.Says(words)) << tape.Message();
    EXPECT_EQ(result, 42);
    ad_tape_reset(tape);
  };
  auto reduce = [&](const ad_reducer *reducer, int64_t count, const int64_t *array) {
    return ad_plain_reduce_int64(tape, reducer, count, array, nullptr, &result);
  };
  expect(reduce(AD_SUM, 2, x), AD_ERROR_OVERFLOW, "does not fit in 64 bits");
  expect(reduce(AD_SUM, -1, x), AD_ERROR_ARGUMENT, "negative (-1)");
  expect(reduce(AD_SUM, INT64_MAX, x), AD_ERROR_LIMIT, "2^40");
  expect(reduce(AD_SUM, 2, nullptr), AD_ERROR_ARGUMENT, "is null");
  expect(reduce(nullptr, 2, x), AD_ERROR_ARGUMENT, "must be AD_SUM");
  expect(reduce(AD_NORM2, 2, x), AD_ERROR_UNSUPPORTED, "must be AD_SUM");
  expect(ad_plain_loc_int64(tape, AD_SUM, 2, x, nullptr, &result), AD_ERROR_UNSUPPORTED,
         "must be AD_MIN or AD_MAX");
  expect(ad_plain_loc_int64(tape, AD_MAX, 2, x, nullptr, nullptr), AD_ERROR_ARGUMENT, "result");
  expect(ad_plain_reduce_int64(nullptr, AD_MAX, 2, x, nullptr, &result), AD_ERROR_ARGUMENT, "");
}

TEST_P(Plain, AFailureLeavesTheRecordingSound) {
  ad_real x = ad_input(tape, 3), y = ad_square(x);
  EXPECT_EQ(Reduce(AD_SUM, Wide{INT64_MAX, 1}), std::nullopt);
  EXPECT_EQ(ad_backward(tape, y), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 6);
}

std::string Name(const testing::TestParamInfo<const char *> &info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(Host, Plain, testing::Values("reference", "simd", "jit"), Name);
INSTANTIATE_TEST_SUITE_P(Gpu, Plain, testing::Values("cuda"), Name);

}  // namespace
