// Bad input gets a named error, memory stays in bounds, and kernels work with the rest of the tape.
#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <thread>
#include <utility>

#include "kernel/executors.hpp"
#include "support/reducer_cases.hpp"

namespace {

using Numbers = std::vector<double>;

// A tape with an input x = (1, 2, ..., 10), and a range i over it.
class WithInput : public OnExecutor {
 protected:
  void SetUp() override {
    OnExecutor::SetUp();
    Restart();
  }

  void Restart() {
    ad_tape_reset(tape);
    x = ad_array_input(tape, ad_shape(10), values.data(), gradient.data());
    i = ad_range(tape, 0, 10);
  }

  // Checks an error and its message, and starts again.
  testing::AssertionResult Refused(ad_status status, ad_status expected, const char *words = "") {
    std::string message = tape.Message();
    Restart();
    if (status == expected && message.find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << ad_status_name(status) << ": " << message;
  }
  testing::AssertionResult Refused(ad_real y, ad_status expected, const char *words = "") {
    return Refused(ad_real_status(y), expected, words);
  }
  testing::AssertionResult Refused(ad_array y, ad_status expected, const char *words = "") {
    return Refused(ad_array_status(y), expected, words);
  }
  testing::AssertionResult Refused(ad_index y, ad_status expected, const char *words = "") {
    return Refused(ad_index_status(y), expected, words);
  }

  ad_status Store(const ad_reducer *reducer, ad_real value, ad_array array, ad_index place) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, reducer, value, array, place);
    return ad_kernel_run(kernel);
  }

  ad_array MapOf(const std::vector<int32_t> &numbers) {
    return ad_array_int32(tape, ad_shape(numbers.size()), numbers.data());
  }

  ad_real Sum(ad_real term) const { return ad_fold(AD_SUM, term, i); }
  ad_real Element(ad_index k) const { return ad_at(x, k); }

  bool GradientIsNan() const {
    return std::all_of(gradient.begin(), gradient.end(), [](double g) { return std::isnan(g); });
  }

  Tape tape{0, executor()};
  Numbers values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, gradient = Numbers(10);
  ad_array x = {};
  ad_index i = {};
};

class Faults : public WithInput {};
class BadInput : public WithInput {};
class Memory : public WithInput {};
class Company : public WithInput {};
ON_EVERY_EXECUTOR(Faults);
ON_INTERPRETERS(BadInput);
ON_INTERPRETERS(Memory);
ON_INTERPRETERS(Company);

void Accumulate(const ad_real *previous, ad_real *next, void *term) {
  *next = ad_add(*previous, *static_cast<ad_real *>(term));
}

ad_real PrefixSums(ad_index range, ad_real term, ad_real initial = ad_constant(0)) {
  ad_real sums;
  ad_recur(range, AD_DIRECTION_UP, 1, &initial, Accumulate, &sums, &term);
  return sums;
}

TEST_P(Faults, AReadOutOfRangeNamesItsIndex) {
  EXPECT_TRUE(Refused(Sum(Element(ad_shift(i, 1))), AD_ERROR_RANGE,
                      "index 10 is outside an array of 10 elements; mask the read"));
  ad_array map = MapOf({0, 1, 2, -2000000000, 4, 5, 6, 7, 8, 9});
  ad_real y = Sum(Element(ad_lookup(map, i)));
  EXPECT_EQ(ad_backward(tape, y), AD_ERROR_RANGE);
  EXPECT_TRUE(GradientIsNan());
  EXPECT_TRUE(Refused(y, AD_ERROR_RANGE, "index -2000000000 is outside"));
}

TEST_P(Faults, AStoreOutOfRangeSpoilsItsArray) {
  ad_array map = MapOf({0, 1, 2, 2000000000, 4, 5, 6, 7, 8, 9});
  EXPECT_EQ(Store(AD_SUM, Element(i), x, ad_lookup(map, i)), AD_ERROR_RANGE);
  EXPECT_TRUE(Refused(x, AD_ERROR_RANGE, "index 2000000000 is outside"));
}

TEST_P(BadInput, EveryWayOfReadingFindsAnIndexOutOfRange) {
  for (const ad_reducer *reducer : {AD_SUM, AD_PROD, AD_MIN, AD_LOGSUMEXP}) {
    SCOPED_TRACE(reducer->name);
    EXPECT_TRUE(Refused(ad_fold(reducer, Element(ad_shift(i, -1)), i), AD_ERROR_RANGE, "index -1"));
    ad_index j = ad_range(tape, 0, 2);
    EXPECT_TRUE(Refused(Sum(ad_fold(reducer, Element(ad_index_add(i, j)), j)), AD_ERROR_RANGE,
                        "outside an array of 10"));
    EXPECT_TRUE(Refused(Store(reducer, Element(i), x, ad_shift(i, 1)), AD_ERROR_RANGE, "index 10"));
    EXPECT_TRUE(Refused(Store(reducer, Element(ad_shift(i, 1)), x, i), AD_ERROR_RANGE, "index 10"));
  }
  EXPECT_TRUE(Refused(ad_at(x, 10), AD_ERROR_RANGE, "ad_at: index 10"));
  EXPECT_TRUE(Refused(ad_lookup(MapOf({1}), -3), AD_ERROR_RANGE, "ad_lookup: index -3"));
  EXPECT_TRUE(Refused(ad_map(Element(ad_lookup(MapOf({}), i)), i), AD_ERROR_RANGE, "of 0 elem"));
  EXPECT_TRUE(Refused(Store(nullptr, Element(i), x, ad_shift(i, 1)), AD_ERROR_RANGE, "index 10"));
  EXPECT_TRUE(Refused(Sum(Element(ad_index_floor(ad_log(ad_neg(Element(i)))))), AD_ERROR_RANGE));
  EXPECT_TRUE(Refused(ad_between(tape, 0, ad_lookup(MapOf({1}), i)), AD_ERROR_RANGE, "outside"));
  EXPECT_TRUE(Refused(PrefixSums(i, Element(ad_shift(i, 1))), AD_ERROR_RANGE, "index 10"));
  ad_real key = Element(ad_shift(i, 1)), top;
  EXPECT_TRUE(Refused(ad_fold_loc(AD_MAX, 1, &key, &top, nullptr, i), AD_ERROR_RANGE, "index 10"));
  ad_array grid = ad_array_filled(tape, ad_shape(20, 9), 0);
  EXPECT_TRUE(Refused(Sum(ad_at(grid, i, i)), AD_ERROR_RANGE,
                      "index 9 is outside dimension 1 of an array, which has 9"));
}

TEST_P(BadInput, AnIndexThatARecurrenceCarriesMayGoOutOfRange) {
  auto follow = [](const ad_real *previous, ad_real *next, void *array) {
    *next = ad_at(*static_cast<ad_array *>(array), ad_index_floor(*previous));
  };
  ad_real start = ad_constant(5), chain;
  EXPECT_TRUE(Refused(ad_recur(i, AD_DIRECTION_UP, 1, &start, follow, &chain, &x), AD_ERROR_RANGE,
                      "outside an array of 10"));
}

TEST_P(BadInput, AnElementMayNotBeAssignedTwice) {
  EXPECT_TRUE(Refused(Store(nullptr, Element(i), x, ad_index_div(i, 2)), AD_ERROR_RANGE,
                      "element 0 of an array is assigned 2 times"));
  EXPECT_TRUE(Refused(Store(nullptr, Element(i), x, ad_wrap(i, 9)), AD_ERROR_RANGE, "2 times"));
  EXPECT_TRUE(Refused(Store(nullptr, Element(i), x, {3, 0}), AD_ERROR_RANGE, "10 times"));
  EXPECT_TRUE(Refused(Store(nullptr, Element(i), x, ad_index_mul(i, 0)), AD_ERROR_RANGE, "10 t"));
  ad_index j = ad_range(tape, 0, 3), k = ad_range(tape, 0, 3);
  EXPECT_TRUE(Refused(Store(nullptr, ad_constant(1), x, ad_index_add(ad_index_mul(j, 2), k)),
                      AD_ERROR_RANGE, "element 2"));
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, 1, x, i);
  ad_store(kernel, 2, x, 9);
  EXPECT_TRUE(Refused(ad_kernel_run(kernel), AD_ERROR_RANGE, "element 9"));
  kernel = ad_kernel_begin(tape);
  ad_store(kernel, 1, x, 0);
  ad_store_with(kernel, AD_SUM, 2, x, 9);
  EXPECT_TRUE(Refused(ad_kernel_run(kernel), AD_ERROR_ARGUMENT, "two ways"));
}

TEST_P(BadInput, LinearStoresAreRefusedExactlyWhenTheyCollide) {
  for (int trial = 0; trial < 7 * 7 * 9; trial++) {
    const int64_t a = trial % 7 - 3, b = trial / 7 % 7 * 2 - 4, gap = trial / 49;
    ad_array y = ad_array_filled(tape, ad_shape(80), 0);
    ad_index j = ad_range(tape, 0, 3), k = ad_range(tape, 1, 3);
    ad_index place = ad_index_sub(ad_index_mul(a, j), ad_shift(ad_index_mul(k, b), -40));
    ad_kernel kernel = ad_kernel_begin(tape);
    std::set<int64_t> hit;
    for (int64_t offset = 0; offset <= gap; offset += std::max<int64_t>(gap, 1)) {
      ad_store(kernel, 1, y, ad_shift(place, offset));
      for (int64_t n = 0; n < 6; n++) hit.insert(a * (n / 2) - b * (1 + n % 2) + offset);
    }
    bool collides = hit.size() < (gap ? 12U : 6U);
    EXPECT_TRUE(Refused(ad_kernel_run(kernel), collides ? AD_ERROR_RANGE : AD_OK)) << trial;
  }
}

TEST_P(BadInput, AKernelsLocationFailsWithIt) {
  ad_real terms[] = {Element(i), Element(ad_shift(i, 1))}, winner[2];
  int64_t where = 0;
  ad_kernel kernel = ad_kernel_begin(tape);
  EXPECT_EQ(ad_kernel_fold_loc(kernel, AD_MAX, 2, terms, winner, &where, i), AD_OK);
  EXPECT_TRUE(Refused(ad_kernel_run(kernel), AD_ERROR_RANGE, "index 10"));
  EXPECT_EQ(ad_real_status(winner[1]), AD_ERROR_RANGE);
  EXPECT_EQ(where, -1);
  kernel = ad_kernel_begin(tape);
  EXPECT_EQ(ad_kernel_fold_loc(kernel, AD_SUM, 2, terms, winner, &where, i), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(Refused(ad_kernel_run(kernel), AD_ERROR_ARGUMENT, "AD_MAX or AD_MIN"));
  terms[0] = Element(i);
  kernel = ad_kernel_begin(tape);
  ad_kernel_fold_loc(kernel, AD_MAX, 1, terms, winner, &where, ad_range(tape, 0, 2));
  EXPECT_TRUE(Refused(ad_kernel_run(kernel), AD_ERROR_SHAPE, "not named"));
}

TEST_P(BadInput, ShapesAndRangesMustAgree) {
  EXPECT_TRUE(Refused(ad_at(x, i, i), AD_ERROR_SHAPE, "2 indices for an array of rank 1"));
  EXPECT_TRUE(Refused(ad_at(x, i, i, i, i, i, i, i), AD_ERROR_SHAPE, "7 indices"));
  EXPECT_TRUE(Refused(ad_map(Element(i), ad_range(tape, 0, 2)), AD_ERROR_SHAPE, "not named"));
  EXPECT_TRUE(Refused(ad_map(1, i, ad_between(tape, 0, i)), AD_ERROR_SHAPE, "ragged"));
  EXPECT_TRUE(Refused(Sum(Element(ad_between(tape, 0, i))), AD_ERROR_SHAPE, "ragged"));
  EXPECT_TRUE(Refused(ad_fold(AD_SUM, 1, i, i), AD_ERROR_ARGUMENT, "twice"));
  EXPECT_TRUE(Refused(ad_fold(AD_SUM, 1, ad_shift(i, 1)), AD_ERROR_ARGUMENT, "a range is needed"));
  EXPECT_TRUE(Refused(ad_fold(AD_SUM, Element(i), 3), AD_ERROR_ARGUMENT, "a range is needed"));
  EXPECT_TRUE(Refused(ad_fold(AD_SUM, 1, i, i, i, i, i, i, i), AD_ERROR_LIMIT, "not 7"));
  EXPECT_TRUE(Refused(ad_fold(&reducer_cases::kMoments, 1, i), AD_ERROR_SHAPE, "width 3"));
  EXPECT_TRUE(Refused(Store(&reducer_cases::kMoments, Element(i), x, i), AD_ERROR_SHAPE, "width"));
  EXPECT_TRUE(Refused(PrefixSums(i, Element(i), Element(i)), AD_ERROR_SHAPE, "initial"));
  EXPECT_TRUE(Refused(ad_lookup(x, i), AD_ERROR_ARGUMENT, "holds doubles"));
  EXPECT_TRUE(Refused(Store(nullptr, Element(i), MapOf({1}), i), AD_ERROR_ARGUMENT, "index map"));
  for (int ranges : {7, 12}) {
    ad_real term = Element(i);
    for (int d = 1; d < ranges; d++) term = ad_add(term, Element(ad_range(tape, 0, 2)));
    EXPECT_TRUE(Refused(Sum(term), AD_ERROR_LIMIT, "at most 6 ranges"));
  }
}

TEST_P(BadInput, SizesAndIndicesHaveLimits) {
  const int64_t huge = INT64_C(1) << 45;
  EXPECT_TRUE(Refused(ad_array_filled(tape, ad_shape(3, -1), 0), AD_ERROR_ARGUMENT, "negative"));
  EXPECT_TRUE(Refused(ad_array_filled(tape, ad_shape(huge, huge), 0), AD_ERROR_OVERFLOW, "2^40"));
  EXPECT_TRUE(Refused(ad_array_filled(tape, ad_shape(1, 1, 1, 1, 1, 1, 1), 0), AD_ERROR_SHAPE));
  EXPECT_TRUE(
      Refused(ad_array_filled(tape, ad_shape_strided(ad_shape(2), 1, 1), 0), AD_ERROR_SHAPE));
  EXPECT_TRUE(
      Refused(ad_array_constant(tape, ad_shape_strided(ad_shape(2), INT64_MIN), values.data()),
              AD_ERROR_OVERFLOW, "stride"));
  EXPECT_TRUE(Refused(ad_range(tape, INT64_MIN, INT64_MAX), AD_ERROR_OVERFLOW, "2^50"));
  EXPECT_TRUE(Refused(ad_shift(i, INT64_MAX), AD_ERROR_OVERFLOW));
  EXPECT_TRUE(Refused(ad_index_mul(ad_index_mul(i, huge), huge), AD_ERROR_OVERFLOW, "2^50"));
  EXPECT_TRUE(Refused(ad_wrap(i, 0), AD_ERROR_ARGUMENT, "divisor"));
  EXPECT_TRUE(Refused(ad_index_div(7, -1), AD_ERROR_ARGUMENT));
  EXPECT_TRUE(Refused(ad_fold(AD_SUM, 1, ad_range(tape, 0, huge), ad_range(tape, 0, huge)),
                      AD_ERROR_OVERFLOW, "2^50 points"));
  EXPECT_TRUE(Refused(ad_map(1, ad_range(tape, 0, huge)), AD_ERROR_OVERFLOW, "2^40"));
  const int64_t far = INT64_MAX;
  EXPECT_TRUE(Refused(ad_array_int64(tape, ad_shape(1), &far), AD_ERROR_OVERFLOW, "too large"));
}

TEST_P(BadInput, NullPointersAreRefused) {
  const ad_status bad = AD_ERROR_ARGUMENT;
  ad_real one = ad_constant(1), result;
  EXPECT_TRUE(Refused(ad_array_input(nullptr, ad_shape(1), values.data(), nullptr), bad));
  EXPECT_TRUE(Refused(ad_array_borrow(tape, ad_shape(1), nullptr, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_array_dual(tape, ad_shape(1), values.data(), nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_array_int32(tape, ad_shape(1), nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_array_pack(tape, ad_shape(1), nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_array_unpack(x, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_array_values(x, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_array_tangents(x, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_range(nullptr, 0, 1), bad));
  EXPECT_TRUE(Refused(ad_between(nullptr, 0, i), bad));
  EXPECT_TRUE(Refused(ad_at_n(x, 1, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_at(ad_array{}, i), bad));
  EXPECT_TRUE(Refused(ad_fold(nullptr, 1, i), bad, "null"));
  EXPECT_TRUE(Refused(ad_fold_n(AD_SUM, Element(i), 1, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_fold_wide(AD_SUM, nullptr, &result, i), bad, "null"));
  EXPECT_TRUE(Refused(ad_fold_wide(AD_SUM, &one, nullptr, i), bad, "null"));
  EXPECT_TRUE(Refused(ad_fold_loc(AD_SUM, 1, &one, &result, nullptr, i), bad, "AD_MAX or AD_MIN"));
  EXPECT_TRUE(Refused(ad_fold_loc(AD_MAX, 0, &one, &result, nullptr, i), bad, "not 0"));
  EXPECT_TRUE(
      Refused(ad_recur(i, AD_DIRECTION_UP, 1, &one, nullptr, &result, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_kernel_fold(ad_kernel_begin(tape), AD_SUM, one, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_store_n(ad_kernel_begin(tape), nullptr, one, x, 1, nullptr), bad, "null"));
  EXPECT_TRUE(Refused(ad_kernel_run(ad_kernel_begin(nullptr)), bad));
  EXPECT_TRUE(Refused(ad_kernel_run(ad_kernel{x.id}), bad, "ad_kernel_begin"));
  EXPECT_EQ(ad_tape_executor(nullptr), nullptr);
  EXPECT_STREQ(ad_tape_explanation(nullptr), "");
}

TEST_P(BadInput, WhatIsReleasedOverwrittenOrResetIsStale) {
  const std::function<void()> endings[] = {[&] { ad_array_release(x); },
                                           [&] { ad_index_release(i); },
                                           [&] {
                                             Store(nullptr, ad_constant(0), x, {0, 0});
                                           },
                                           [&] { ad_tape_reset(tape); }};
  for (const auto &end : endings) {
    for (int trial = 0; trial < 6; trial++) {
      SCOPED_TRACE(trial);
      const int form = trial % 3, crowd = trial / 3 * 500;
      ad_index j = ad_range(tape, 0, 2);
      ad_real term = ad_sin(ad_mul(Element(i), ad_index_value(j)));
      term = form == 0 ? term : form == 1 ? ad_fold(AD_SUM, term, j) : PrefixSums(j, term);
      for (int idle = 0; idle < crowd; idle++) ad_range(tape, 0, 1);
      ad_index_release(ad_range(tape, 0, 1));  // a crowd puts off the next collection
      end();
      EXPECT_TRUE(Refused(ad_fold(AD_SUM, term, i, j), AD_ERROR_STALE));
    }
  }
  ad_array_release(x);
  EXPECT_TRUE(Refused(ad_array_release(x), AD_ERROR_STALE, "released"));
  ad_array map = MapOf({1, 2});
  ad_index k = ad_lookup(map, ad_wrap(i, 2));
  ad_array_release(map);
  EXPECT_EQ(ad_array_shape(map).rank, -1);
  EXPECT_TRUE(Refused(Sum(Element(k)), AD_ERROR_STALE, "released"));
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, 1, x, i);
  ad_index_release(i);
  EXPECT_EQ(ad_kernel_run(kernel), AD_ERROR_STALE);
  EXPECT_TRUE(Refused(ad_kernel_run(kernel), AD_ERROR_STALE));
}

TEST_P(BadInput, HandlesOutliveTheirTapeHarmlessly) {
  ad_tape *brief = ad_tape_create(nullptr);
  const int32_t zero = 0;
  ad_array array = ad_array_filled(brief, ad_shape(10), 1);
  ad_array map = ad_array_int32(brief, ad_shape(1), &zero);
  ad_real node = ad_at(array, ad_range(brief, 0, 10));
  ad_tape_destroy(brief);
  EXPECT_TRUE(Refused(ad_at(array, i), AD_ERROR_STALE));
  EXPECT_TRUE(Refused(ad_lookup(map, i), AD_ERROR_STALE));
  EXPECT_TRUE(Refused(Sum(ad_sin(node)), AD_ERROR_STALE));
}

TEST_P(BadInput, TapesAndModesMayNotMix) {
  Tape other(0, executor());
  const int32_t zero = 0;
  EXPECT_TRUE(Refused(Element(ad_range(other, 0, 2)), AD_ERROR_TAPE, "two tapes"));
  EXPECT_TRUE(Refused(Sum(ad_mul(Element(i), ad_input(other, 1))), AD_ERROR_TAPE));
  EXPECT_TRUE(Refused(ad_lookup(ad_array_int32(other, ad_shape(1), &zero), i), AD_ERROR_TAPE));
  EXPECT_TRUE(Refused(Sum(ad_mul(Element(i), ad_dual(1, 1))), AD_ERROR_MODE, "two modes"));
  EXPECT_TRUE(Refused(Store(nullptr, ad_dual(1, 1), x, i), AD_ERROR_MODE, "two modes"));
  const ad_real mixed[] = {ad_dual(1, 1), ad_input(tape, 1)}, foreign = ad_input(other, 1);
  EXPECT_TRUE(Refused(ad_array_pack(tape, ad_shape(2), mixed), AD_ERROR_MODE));
  EXPECT_TRUE(Refused(ad_array_pack(tape, ad_shape(1), &foreign), AD_ERROR_TAPE));
  EXPECT_TRUE(Refused(ad_array_tangents(x, gradient.data()), AD_ERROR_MODE, "ad_array_dual"));
}

TEST_P(BadInput, ANodeIsNoNumber) {
  ad_real y = Sum(ad_value(Element(i)) > 0 ? Element(i) : ad_constant(0));
  EXPECT_TRUE(Refused(ad_backward(tape, y), AD_ERROR_NODE, "ad_select"));
  EXPECT_TRUE(GradientIsNan());
  EXPECT_TRUE(Refused(ad_backward(tape, Element(i)), AD_ERROR_NODE, "ad_fold"));
  ad_real node = Element(i), top;
  EXPECT_TRUE(Refused(ad_array_pack(tape, ad_shape(1), &node), AD_ERROR_NODE));
  int64_t where = 0;
  node = Element(i);
  EXPECT_TRUE(Refused(ad_fold_loc(AD_MAX, 1, &node, &top, &where, ad_range(tape, 0, 2)),
                      AD_ERROR_NODE, "no one location"));
}

TEST_P(BadInput, CallbacksMustKeepToTheirRules) {
  const double zero = 0;
  ad_reducer reducer = {sizeof reducer, "mine", 1, &zero, nullptr, nullptr, nullptr, nullptr};
  reducer.join = [](const ad_real *a, const ad_real *b, ad_real *z, void *) {
    *z = ad_value(*a) > ad_value(*b) ? *a : *b;
  };
  EXPECT_TRUE(Refused(ad_fold(&reducer, Element(i), i), AD_ERROR_NODE, "ad_select"));
  reducer.join = [](const ad_real *, const ad_real *, ad_real *, void *) {};
  EXPECT_TRUE(Refused(ad_fold(&reducer, Element(i), i), AD_ERROR_CALLBACK, "mine"));
  ad_real start = ad_constant(0), result;
  auto lazy = [](const ad_real *, ad_real *, void *) {};
  EXPECT_TRUE(Refused(ad_recur(i, AD_DIRECTION_UP, 1, &start, lazy, &result, nullptr),
                      AD_ERROR_CALLBACK, "did not write"));
  auto folding = [](const ad_real *previous, ad_real *next, void *on) {
    *next = ad_fold(AD_SUM, *previous, ad_range(static_cast<ad_tape *>(on), 0, 2));
  };
  EXPECT_TRUE(Refused(ad_recur(i, AD_DIRECTION_UP, 1, &start, folding, &result, tape),
                      AD_ERROR_UNSUPPORTED, "previous"));
}

TEST_P(BadInput, AFailedSweepLeavesNanUntilAGoodOne) {
  ad_real good = Sum(ad_square(Element(i))), bad = Sum(Element(ad_shift(i, 1)));
  EXPECT_EQ(ad_backward(tape, ad_add(good, ad_mul(0, bad))), AD_ERROR_RANGE);
  EXPECT_TRUE(GradientIsNan());
  EXPECT_EQ(ad_backward(tape, good), AD_OK);
  EXPECT_EQ(gradient, Numbers({2, 4, 6, 8, 10, 12, 14, 16, 18, 20}));
  EXPECT_EQ(ad_backward(tape, ad_constant(1)), AD_OK);
  EXPECT_EQ(gradient, Numbers(10, 0));
}

TEST_P(BadInput, GradientsMayInterleaveButNotOverlap) {
  Numbers buffer(40, 5);
  auto sweep_with = [&](int64_t stride, int offset, bool lends) {
    ad_shape shape = ad_shape_strided(ad_shape(5), stride),
             evens = ad_shape_strided(ad_shape(5), 2);
    ad_array_input(tape, evens, values.data(), &buffer[10]);
    ad_array lent = ad_array_borrow(tape, shape, &buffer[offset], nullptr);
    ad_array y =
        lends ? lent : ad_array_input(tape, shape, Numbers(40).data() + 20, &buffer[offset]);
    return ad_backward(tape, Sum(ad_mul(Element(i), ad_at(y, ad_wrap(i, 5)))));
  };
  for (bool lends : {false, true}) {
    EXPECT_TRUE(Refused(sweep_with(2, 11, lends), AD_OK));
    EXPECT_TRUE(Refused(sweep_with(-2, 19, lends), AD_OK));
    EXPECT_TRUE(Refused(sweep_with(1, 19, lends), AD_OK));
    buffer.assign(40, 5);
    EXPECT_TRUE(Refused(sweep_with(2, 10, lends), AD_ERROR_ARGUMENT, "overlaps"));
    EXPECT_TRUE(Refused(sweep_with(2, 12, lends), AD_ERROR_ARGUMENT, "overlaps"));
    EXPECT_TRUE(Refused(sweep_with(1, 18, lends), AD_ERROR_ARGUMENT, "overlaps"));
    EXPECT_TRUE(Refused(sweep_with(-3, 30, lends), AD_ERROR_ARGUMENT, "overlaps"));
    EXPECT_EQ(buffer, Numbers(40, 5));
  }
  EXPECT_TRUE(Refused(
      ad_array_input(tape, ad_shape_strided(ad_shape(3, 3), 1, 2), values.data(), &buffer[0]),
      AD_ERROR_SHAPE, "overlap"));
}

TEST_P(BadInput, AChangeToBorrowedValuesIsFound) {
  const Tape checking(
      ad_tape_options{sizeof(ad_tape_options), 0, true, false, executor(), 0, 0, nullptr});
  ad_index k = ad_range(checking, 0, 10);
  ad_array lent = ad_array_borrow(checking, ad_shape(10), values.data(), gradient.data());
  ad_real y = ad_fold(AD_SUM, ad_square(ad_at(lent, k)), k);
  EXPECT_EQ(ad_backward(checking, y), AD_OK);
  std::swap(values[2], values[7]);
  EXPECT_EQ(ad_backward(checking, y), AD_ERROR_CHANGED);
  EXPECT_TRUE(checking.Says("ad_array_input"));
  EXPECT_TRUE(GradientIsNan());
}

TEST(Executors, AnUnknownOneIsNamed) {
  Tape tape(0, "abacus");
  EXPECT_EQ(ad_tape_executor(tape), nullptr);
  EXPECT_TRUE(tape.Says("\"abacus\""));
  EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, 1, ad_range(tape, 0, 3))), AD_ERROR_EXECUTOR);
}

struct Mesh {
  Mesh(ad_tape *tape, ad_array map, int64_t n)
      : i(ad_range(tape, 0, n)),
        j(ad_between(tape, 0, ad_wrap(i, 3))),
        neighbour(ad_wrap(ad_index_add(i, j), n)),
        opposite(ad_lookup(map, i)) {}
  ad_index i, j, neighbour, opposite;
};

// A step that uses every kind of kernel, and gives a new array.
ad_array Step(ad_tape *tape, const Mesh &mesh, ad_array u) {
  const auto [i, j, neighbour, opposite] = mesh;
  ad_real here = ad_at(u, i), near = ad_at(u, neighbour), terms[] = {here, ad_sin(here)}, winner[2];
  ad_fold_loc(AD_MAX, 2, terms, winner, nullptr, i);
  ad_real blend = ad_add(ad_exp(ad_fold(AD_MAX, near, j)), ad_fold(AD_PROD, ad_cos(near), j));
  ad_array next = ad_map(ad_sin(ad_add(ad_mul(blend, winner[1]), PrefixSums(i, here))), i);
  for (const ad_reducer *reducer :
       {AD_PROD, AD_LOGSUMEXP, static_cast<const ad_reducer *>(nullptr)}) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, reducer, ad_cos(ad_at(next, i)), next, opposite);
    ad_kernel_run(kernel);
  }
  return next;
}

ad_array Reversal(ad_tape *tape, int32_t n) {
  std::vector<int32_t> order(n);
  for (int32_t k = 0; k < n; k++) order[k] = n - 1 - k;
  return ad_array_int32(tape, ad_shape(n), order.data());
}

TEST_P(Memory, RunningOutAnywhereIsAnErrorThatAResetCuresLarge) {
  const int32_t n = 150;
  auto evaluate = [&](ad_tape *on, Numbers &by_start) {
    Numbers start = reducer_cases::Samples(AD_SUM, n);
    std::vector<ad_real> scalars(n);
    ad_array map = Reversal(on, n),
             u = ad_array_input(on, ad_shape(n), start.data(), by_start.data());
    Mesh mesh(on, map, n);
    ad_status status = ad_array_unpack(Step(on, mesh, u), scalars.data());
    if (status == AD_OK) u = ad_array_pack(on, ad_shape(n), scalars.data());
    if (status == AD_OK) status = ad_backward(on, ad_fold(AD_NORM2, ad_at(u, mesh.i), mesh.i));
    ad_array_release(map);
    return status;
  };
  Numbers expected(n);
  ASSERT_EQ(evaluate(tape, expected), AD_OK) << tape.Message();
  size_t peak = ad_tape_peak_bytes(tape), failures = 0;
  for (size_t limit = 1; limit < peak + peak / 4; limit += peak / 400) {
    Numbers by_start(n);
    Tape tight(0, executor(), limit);
    ad_status status = evaluate(tight, by_start);
    ASSERT_TRUE(status == AD_OK ? by_start == expected : status == AD_ERROR_MEMORY)
        << ad_status_name(status) << " at a limit of " << limit << ": " << tight.Message();
    failures += status != AD_OK;
    ad_tape_reset(tight);
    if (limit < peak / 2) continue;
    EXPECT_EQ(ad_value(ad_fold(AD_SUM, 2, ad_range(tight, 0, 3))), 6) << limit;
  }
  EXPECT_GT(failures, 100U);
  EXPECT_LT(failures, 450U);
}

TEST_P(Memory, ATimeLoopThatRecordsNothingStaysFlatLarge) {
  const int32_t n = 40;
  ad_array map = Reversal(tape, n);
  for (bool keeps_its_ranges : {false, true}) {
    Numbers start(n, 0.5);
    ad_array u = ad_array_dual(tape, ad_shape(n), start.data(), Numbers(n).data());
    Mesh mesh(tape, map, n);
    size_t early = 0;
    for (int step = 0; step < 300; step++) {
      ad_array next = Step(tape, mesh, u);
      ASSERT_EQ(ad_array_release(std::exchange(u, next)), AD_OK) << tape.Message();
      if (!keeps_its_ranges) ad_index_release(std::exchange(mesh, Mesh(tape, map, n)).i);
      if (step == 30) early = ad_tape_peak_bytes(tape);
    }
    EXPECT_EQ(ad_array_status(u), AD_OK);
    EXPECT_LE(ad_tape_peak_bytes(tape), early + early / 8) << keeps_its_ranges;
  }
}

TEST_P(Memory, AFoldTakesNoMoreForMorePointsLarge) {
  const int64_t few = GetParam() == "reference" ? 4000 : 40000;
  auto peak_for = [&](int64_t n) {
    Tape on(2, executor());
    ad_index k = ad_range(on, 0, n);
    ad_real term = ad_mul(ad_input(on, 1e-3), ad_index_value(ad_wrap(k, 100)));
    term = ad_add(term, ad_at(ad_array_input(on, ad_shape(10), values.data(), gradient.data()),
                              ad_wrap(k, 10)));
    ad_real y = ad_constant(0);
    for (const ad_reducer *reducer : {AD_SUM, AD_MAX, AD_LOGSUMEXP, AD_NORM2})
      y = ad_add(y, ad_fold(reducer, term, k));
    EXPECT_EQ(ad_backward(on, y), AD_OK);
    return ad_tape_peak_bytes(on);
  };
  EXPECT_LT(peak_for(10 * few), peak_for(few) + 2 * few);
}

// Padded to its longest row, this matrix would have 10^10 entries.
TEST(SparseMatrices, OneHugeRowCostsOnlyItsEntriesLarge) {
  const int32_t n = 100000;
  Tape tape(0, "simd", 64 << 20);
  std::vector<int32_t> offsets(n + 1);
  for (int32_t row = 0; row < n; row++) offsets[row + 1] = offsets[row] + (row == 500 ? n + 1 : 1);
  Numbers values(2 * n, 3), gradient(2 * n);
  ad_array map = ad_array_int32(tape, ad_shape(n + 1), offsets.data());
  ad_array a = ad_array_input(tape, ad_shape(2 * n), values.data(), gradient.data());
  ad_index row = ad_range(tape, 0, n);
  ad_index k = ad_between(tape, ad_lookup(map, row), ad_lookup(map, ad_shift(row, 1)));
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, ad_mul(2, ad_at(a, k)), a, k);
  ad_kernel_run(kernel);
  ad_real entry = ad_at(a, k),
          by_row = ad_add(ad_fold(AD_SUM, entry, k), ad_fold(AD_MAX, entry, k));
  ad_real y = ad_add(ad_fold(AD_SUM, by_row, row), ad_fold(AD_SUM, entry, k, row));
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(y), 30.0 * n);
  EXPECT_EQ(gradient[0], 6);
  EXPECT_DOUBLE_EQ(gradient[9999], 4 + 2.0 / (n + 1));
}

TEST_P(Memory, AChainOfAMillionNodesRunsLarge) {
  ad_index k = ad_range(tape, 0, 2);
  ad_real first = Element(k), sum = first;
  for (int node = 1; node < 1000000; node++) sum = ad_add(sum, first);
  ad_real y = ad_fold(AD_SUM, sum, k);
  if (ad_real_status(y) == AD_ERROR_LIMIT && GetParam() != "simd" && GetParam() != "reference")
    GTEST_SKIP() << tape.Message();
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(y), 3e6);
  EXPECT_EQ(gradient, Numbers({1e6, 1e6, 0, 0, 0, 0, 0, 0, 0, 0}));
}

TEST(Graphs, OnePastTheLimitIsRefusedLarge) {
  Tape tape;
  ad_real node = ad_index_value(ad_range(tape, 0, 2));
  for (int k = 0; k < 1 << 22; k++) node = ad_neg(node);
  EXPECT_EQ(ad_real_status(node), AD_ERROR_LIMIT);
  EXPECT_TRUE(tape.Says("4194304 nodes")) << tape.Message();
}

// The sum of x[k] times the square of x[map[k]].
ad_real Coupled(ad_tape *tape, int64_t n, const ad_real *scalars, void *map) {
  ad_array x = ad_array_pack(tape, ad_shape(n), scalars);
  ad_index k = ad_range(tape, 0, n);
  ad_real partner = ad_at(x, ad_lookup(*static_cast<ad_array *>(map), k));
  return ad_fold(AD_SUM, ad_mul(ad_at(x, k), ad_square(partner)), k);
}

TEST_P(Company, DriversRunKernelsWithMapsThatWereMadeBefore) {
  ad_array map = MapOf({1, 2, 0});
  auto as_vector = [](ad_tape *on, int64_t n, const ad_real *scalars, int64_t, ad_real *y,
                      void *data) { *y = Coupled(on, n, scalars, data); };
  for (bool holds_a_recording : {false, true}) {
    SCOPED_TRACE(holds_a_recording);
    if (holds_a_recording) ad_input(tape, 1);
    double value = 0, slope = 0;
    Numbers by_x(3);
    ad_gradient_report check;
    ASSERT_EQ(ad_gradient(tape, Coupled, 3, values.data(), &value, by_x.data(), &map), AD_OK)
        << tape.Message();
    EXPECT_EQ(value, 25);
    EXPECT_EQ(by_x, Numbers({10, 13, 13}));
    ASSERT_EQ(ad_jacobian_vector(tape, as_vector, 3, values.data(), 1, values.data(), nullptr,
                                 &slope, &map),
              AD_OK);
    EXPECT_EQ(slope, 75);
    ASSERT_EQ(ad_check_gradient(tape, Coupled, 3, values.data(), nullptr, &check, &map), AD_OK);
    EXPECT_EQ(check.verdict, AD_CHECK_PASSED) << check.message;
  }
}

TEST_P(Company, ASweepsCallbackMayReadAnIndexMapButNotReleaseIt) {
  ad_array map = MapOf({4, 7});
  ad_external function = {};
  function.size = sizeof function;
  function.reverse = [](ad_sweep *sweep, void *data) {
    ad_array read = *static_cast<ad_array *>(data);
    EXPECT_EQ(ad_array_release(read), AD_ERROR_BUSY);
    ad_sweep_add_input_adjoint(sweep, 0,
                               ad_value(ad_at(read, ad_array_shape(read).extents[0] - 1)));
    return ad_array_status(read);
  };
  ad_real input = ad_input(tape, 1), output;
  ASSERT_EQ(ad_external_call(&function, 1, &input, 1, values.data(), &output, &map), AD_OK);
  ASSERT_EQ(ad_backward(tape, output), AD_OK) << tape.Message();
  EXPECT_EQ(ad_adjoint(tape, input), 7);
}

TEST_P(Company, ThreadsBuildKernelsOnOneTape) {
  ad_real parts[4];
  ad_array squares = ad_map(ad_square(Element(i)), i);
  std::vector<std::thread> threads;
  for (ad_real &part : parts)
    threads.emplace_back([&] {
      part = ad_constant(0);
      for (int round = 0; round < 25; round++) {
        ad_index k = ad_range(tape, 0, 10);
        ad_array halves = ad_map(ad_mul(0.5, ad_at(squares, k)), k);
        part = ad_add(part, ad_fold(AD_SUM, ad_at(halves, k), k));
        ad_array_release(halves);
        ad_index_release(k);
      }
    });
  for (std::thread &thread : threads) thread.join();
  ASSERT_EQ(ad_backward(tape, ad_reduce(AD_SUM, 4, parts)), AD_OK) << tape.Message();
  for (int k = 0; k < 10; k++) EXPECT_EQ(gradient[k], 100 * values[k]);
}

TEST_P(Company, ALoopsBodyMayRunKernelsUnlessItIsSweptAtOnce) {
  std::vector<ad_real> powers(3);
  std::function<ad_real(int64_t)> power_sum = [&](int64_t k) {
    return Sum(ad_pow(Element(i), static_cast<double>(k)));
  };
  std::function<void(int64_t)> keep = [&](int64_t k) { powers[k] = power_sum(k); };
  auto body = [](const ad_point *point, void *f) {
    (*static_cast<decltype(keep) *>(f))(*point->index);
  };
  ASSERT_EQ(ad_parallel_for(tape, ad_box_1d(0, 3), body, &keep), AD_OK);
  ASSERT_EQ(ad_backward(tape, ad_reduce(AD_SUM, 3, powers.data())), AD_OK) << tape.Message();
  for (int k = 0; k < 10; k++) EXPECT_DOUBLE_EQ(gradient[k], 1 + 2 * values[k]);
  auto term = [](const ad_point *point, void *f) {
    return (*static_cast<decltype(power_sum) *>(f))(*point->index);
  };
  EXPECT_TRUE(Refused(ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, 3), term, &power_sum),
                      AD_ERROR_UNSUPPORTED, "before the loop"));
}

TEST_P(Company, ARecordingGoesOnAfterASweep) {
  ad_array squares = ad_map(ad_square(Element(i)), i);
  ad_real first = Sum(ad_at(squares, i));
  ASSERT_EQ(ad_backward(tape, first), AD_OK);
  ASSERT_EQ(Store(AD_SUM, first, squares, i), AD_OK);
  for (int sweep = 0; sweep < 2; sweep++) {
    ASSERT_EQ(ad_backward(tape, Sum(ad_at(squares, i))), AD_OK);
    for (int k = 0; k < 10; k++) EXPECT_EQ(gradient[k], 22 * values[k]);
  }
  ASSERT_EQ(ad_backward(tape, first), AD_OK);
  for (int k = 0; k < 10; k++) EXPECT_EQ(gradient[k], 2 * values[k]);
}

TEST(Explanations, ListThePassesOfAKernelAndItsSweep) {
  Tape tape(0, "simd");
  Numbers values(300, 1), gradient(300);
  ad_array x = ad_array_input(tape, ad_shape(300), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, 300);
  EXPECT_STREQ(ad_tape_explanation(tape), "");
  ASSERT_EQ(ad_tape_explain(tape, true), AD_OK);
  ad_array y = ad_map(ad_sin(ad_at(x, ad_index_div(i, 2))), i);
  ASSERT_EQ(ad_backward(tape, ad_at(y, 0)), AD_OK);
  std::string text = ad_tape_explanation(tape);
  for (const char *words : {"ad_map, values", "ad_map, adjoint", "300 points"})
    EXPECT_NE(text.find(words), std::string::npos) << text;
  ASSERT_EQ(ad_tape_explain(tape, false), AD_OK);
  EXPECT_STREQ(ad_tape_explanation(tape), "");
}

}  // namespace
