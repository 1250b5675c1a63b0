// Bad input gets a named error.
#ifndef ADFOLD_TESTS_KERNEL_ERRORS_BAD_INPUT_HPP
#define ADFOLD_TESTS_KERNEL_ERRORS_BAD_INPUT_HPP

#include <algorithm>
#include <functional>
#include <set>

#include "kernel/errors/with_input.hpp"
#include "support/reducer_cases.hpp"

namespace errors {

class Faults : public WithInput {};
class BadInput : public WithInput {};
ON_EVERY_EXECUTOR(Faults);
ON_INTERPRETERS(BadInput);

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
  EXPECT_TRUE(Refused(ad_array_filled(tape, ad_shape(huge, huge), 0), AD_ERROR_LIMIT, "2^40"));
  EXPECT_TRUE(Refused(ad_array_filled(tape, ad_shape(1, 1, 1, 1, 1, 1, 1), 0), AD_ERROR_LIMIT));
  EXPECT_TRUE(
      Refused(ad_array_filled(tape, ad_shape_strided(ad_shape(2), 1, 1), 0), AD_ERROR_SHAPE));
  EXPECT_TRUE(
      Refused(ad_array_constant(tape, ad_shape_strided(ad_shape(2), INT64_MIN), values.data()),
              AD_ERROR_LIMIT, "stride"));
  EXPECT_TRUE(Refused(ad_range(tape, INT64_MIN, INT64_MAX), AD_ERROR_LIMIT, "2^50"));
  EXPECT_TRUE(Refused(ad_shift(i, INT64_MAX), AD_ERROR_LIMIT));
  EXPECT_TRUE(Refused(ad_index_mul(ad_index_mul(i, huge), huge), AD_ERROR_LIMIT, "2^50"));
  EXPECT_TRUE(Refused(ad_wrap(i, 0), AD_ERROR_ARGUMENT, "divisor"));
  EXPECT_TRUE(Refused(ad_index_div(7, -1), AD_ERROR_ARGUMENT));
  EXPECT_TRUE(Refused(ad_fold(AD_SUM, 1, ad_range(tape, 0, huge), ad_range(tape, 0, huge)),
                      AD_ERROR_LIMIT, "2^50 points"));
  EXPECT_TRUE(Refused(ad_map(1, ad_range(tape, 0, huge)), AD_ERROR_LIMIT, "2^40"));
  const int64_t far = INT64_MAX;
  EXPECT_TRUE(Refused(ad_array_int64(tape, ad_shape(1), &far), AD_ERROR_LIMIT, "too large"));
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
  const Tape checking(ad_tape_options{sizeof(ad_tape_options), 0, true, false, executor(), 0, 0,
                                      nullptr, false, false, 0, false});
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

}  // namespace errors

#endif
