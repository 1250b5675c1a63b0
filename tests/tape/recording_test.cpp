// One thread's recording: sweeps, resets, misuse, and what a tape holds.
#define AD_NO_INLINE
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "support/tape.hpp"

namespace {

ad_real Model(ad_real x, ad_real y) { return ad_max(ad_sin(x), ad_mul(2.0, ad_mul(x, y))); }

// The sum of k x y over k below count, whose derivative by x is y count (count - 1) / 2.
ad_real Series(ad_real x, ad_real y, int count) {
  ad_real sum = ad_constant(0.0);
  for (int k = 0; k < count; k++) sum = ad_add(sum, ad_mul(ad_mul(k, x), y));
  return sum;
}

void ExpectUsable(ad_tape *tape) {
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0);
  ASSERT_EQ(ad_backward(tape, Model(x, y)), AD_OK) << ad_tape_message(tape);
  EXPECT_EQ(ad_adjoint(tape, x), 6);
  EXPECT_EQ(ad_adjoint(tape, y), 2);
}

TEST(Recording, OneFunctionServesEveryMode) {
  EXPECT_EQ(ad_value(Model(ad_constant(1.0), ad_constant(3.0))), 6);
  EXPECT_EQ(ad_tangent(Model(ad_dual(1.0, 1.0), ad_constant(3.0))), 6);
  ExpectUsable(Tape());
}

TEST(Recording, ARealIsPlainData) {
  Tape tape;
  ad_real x = ad_input(tape, 2.0), copy, zero;
  std::memcpy(&copy, &x, sizeof x);
  std::memset(&zero, 0, sizeof zero);
  ASSERT_EQ(ad_backward(tape, ad_add(ad_mul(copy, x), zero)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 4);
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, zero)));
  EXPECT_EQ(ad_tangent(zero), 0);
  EXPECT_TRUE(std::isnan(ad_tangent(x)));
}

TEST(Recording, OnlyInputsAndWatchedValuesHaveAdjoints) {
  Tape tape;
  const ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 2.0), product = ad_mul(x, y);
  const std::vector<ad_real> terms(1000, x);
  const ad_real sum = ad_reduce(AD_SUM, 1000, terms.data()), watched = ad_watch(ad_add(x, y));
  ASSERT_EQ(ad_backward(tape, ad_add(ad_add(ad_square(product), sum), ad_mul(5, watched))), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 8 + 1000 + 5);
  EXPECT_EQ(ad_adjoint(tape, ad_watch(x)), 8 + 1000 + 5);
  EXPECT_EQ(ad_adjoint(tape, watched), 5);
  for (ad_real overwritten : {product, sum, ad_max(x, y), ad_mul(1, x), ad_constant(1.0)}) {
    EXPECT_TRUE(std::isnan(ad_adjoint(tape, overwritten)));
    const ad_real both[] = {y, overwritten};
    double adjoints[2];
    EXPECT_EQ(ad_adjoints(tape, 2, both, adjoints), AD_ERROR_ARGUMENT);
    EXPECT_EQ(adjoints[0], 4 + 5);
    EXPECT_TRUE(std::isnan(adjoints[1]));
  }
  EXPECT_TRUE(tape.Says("value 1 is neither an input nor watched")) << tape.Message();
}

TEST(Recording, GradientBuffersThatOverlapAreRefusedAndLeftAlone) {
  const double values[] = {1, 2, 3};
  enum Other { kScalars, kGradientOfArray, kBorrowedValues };
  for (Other other : {kScalars, kGradientOfArray, kBorrowedValues}) {
    for (int offset : {0, 2, 3}) {
      Tape tape;
      std::vector<double> buffer(6, 7.0);
      ad_real x[3], y[3];
      ad_inputs_with_gradient(tape, 3, values, x, buffer.data());
      ASSERT_EQ(ad_backward(tape, ad_mul(7, ad_reduce(AD_SUM, 3, x))), AD_OK);
      if (other == kScalars) ad_inputs_with_gradient(tape, 3, values, y, &buffer[offset]);
      if (other == kGradientOfArray) ad_array_input(tape, ad_shape(3), values, &buffer[offset]);
      if (other == kBorrowedValues) {
        const ad_array borrowed = ad_array_borrow(tape, ad_shape(3), &buffer[offset], nullptr);
        const ad_index i = ad_range(tape, 0, 3);
        ad_map(ad_mul(x[0], ad_at(borrowed, i)), i);
      }
      EXPECT_EQ(ad_backward(tape, x[2]), offset < 3 ? AD_ERROR_ARGUMENT : AD_OK);
      EXPECT_EQ(tape.Says("gradient buffer overlaps"), offset < 3) << tape.Message();
      EXPECT_EQ(buffer[2], offset < 3 ? 7 : 1);
    }
  }
}

TEST(Recording, EachSweepStartsFromZeroAndRecordingGoesOn) {
  Tape tape;
  ad_real x = ad_input(tape, 2.0), y = ad_input(tape, 3.0), sum = ad_constant(0.0);
  for (int round = 1; round <= 40; round++) {
    sum = ad_add(sum, Series(x, y, 20));
    ad_real late = ad_input(tape, 1.0);
    EXPECT_FALSE(std::fabs(ad_adjoint(tape, late)) > 0);
    for (int sweep = 0; sweep < 2; sweep++) {
      ASSERT_EQ(ad_backward(tape, ad_mul(sum, late)), AD_OK);
      ASSERT_EQ(ad_adjoint(tape, x), round * 3 * 190);
      ASSERT_EQ(ad_adjoint(tape, late), round * 6 * 190);
    }
  }
}

TEST(Recording, ASweepMayStartFromAnEarlyValueAConstantOrSeeds) {
  Tape tape;
  ad_real x = ad_input(tape, 2.0), y = ad_input(tape, 3.0);
  const ad_real outputs[] = {ad_mul(x, y), ad_constant(1.0), ad_square(x), ad_div(x, ad_sub(y, 3))};
  ASSERT_EQ(ad_backward(tape, outputs[0]), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 3);
  ASSERT_EQ(ad_backward(tape, outputs[1]), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 0);
  const double seeds[] = {10, 5, 100, 0};
  ASSERT_EQ(ad_backward_seeded(tape, 4, outputs, seeds), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 430);
  EXPECT_EQ(ad_adjoint(tape, y), 20);
}

TEST(Recording, ADerivedValueHasAnAdjointOnlyOnceWatched) {
  Tape tape;
  ad_real x = ad_input(tape, 2.0), derived = ad_square(x), watched = ad_watch(derived);
  ASSERT_EQ(ad_backward(tape, ad_mul(5, watched)), AD_OK);
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, derived)));
  EXPECT_EQ(ad_adjoint(tape, watched), 5);
  EXPECT_EQ(ad_adjoint(tape, x), 20);
  double adjoint = 0;
  EXPECT_EQ(ad_adjoints(tape, 1, &derived, &adjoint), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(std::isnan(adjoint));
  EXPECT_TRUE(tape.Says("ad_watch"));
}

TEST(Recording, ArraysOfInputsHaveTheirOwnAdjoints) {
  for (int count : {0, 1, 255, 256, 257, 40000}) {
    Tape tape(2);
    std::vector<double> values(count), adjoints(count);
    for (int k = 0; k < count; k++) values[k] = k;
    std::vector<ad_real> x(count);
    ASSERT_EQ(ad_inputs(tape, count, values.data(), x.data()), AD_OK);
    ad_real sum = ad_constant(0.0);
    for (ad_real element : x) sum = ad_add(sum, ad_square(element));
    ASSERT_EQ(ad_backward(tape, sum), AD_OK);
    ASSERT_EQ(ad_adjoints(tape, count, x.data(), adjoints.data()), AD_OK);
    for (int k = 0; k < count; k++) ASSERT_EQ(adjoints[k], 2 * k);
  }
}

TEST(Recording, EachSweepWritesTheGradientOfInputsThatWereOverwrittenLarge) {
  for (int count : {1, 200, 5000, 2100000}) {
    Tape tape(2);
    ad_real y = ad_input(tape, 3.0);
    for (int k = 0; k < 100; k++) ad_input(tape, 0.0);
    std::vector<double> values(count, 2), gradient(count, -1), expected(count);
    std::vector<ad_real> x(count);
    ASSERT_EQ(ad_inputs_with_gradient(tape, count, values.data(), x.data(), gradient.data()),
              AD_OK);
    for (int sweep = 1; sweep <= 2; sweep++) {
      x.back() = ad_mul(x.back(), y);
      ASSERT_EQ(ad_backward(tape, x.back()), AD_OK);
      expected.back() = std::pow(3, sweep);
      ASSERT_TRUE(gradient == expected) << count;
    }
    EXPECT_EQ(ad_backward(tape, ad_dual(1.0, 1.0)), AD_ERROR_MODE);
    EXPECT_TRUE(std::isnan(gradient[0]) && std::isnan(gradient.back()));
    ad_tape_reset(tape);
    ExpectUsable(tape);
    EXPECT_TRUE(std::isnan(gradient[0]));
    EXPECT_EQ(ad_inputs_with_gradient(tape, 1, values.data(), x.data(), nullptr),
              AD_ERROR_ARGUMENT);
  }
}

TEST(Misuse, AValueFromBeforeAResetIsStaleWhereverItGoes) {
  Tape tape;
  ad_real old = ad_input(tape, 3.0), old_product = ad_mul(old, ad_input(tape, 1.0));
  ad_tape_reset(tape);
  ad_real x = ad_input(tape, 5.0), sound = ad_mul(x, ad_input(tape, 2.0));
  for (ad_real bad : {old, old_product, ad_mul(0, old), ad_mul(old, old), ad_mul(x, old),
                      ad_max(x, old), ad_min(x, old), ad_fma(x, x, old), ad_floor(old),
                      ad_watch(ad_neg(old)), ad_mul(0, ad_add(old_product, x))}) {
    EXPECT_EQ(ad_real_status(bad), AD_ERROR_STALE);
    EXPECT_EQ(ad_backward(tape, bad), AD_ERROR_STALE);
    EXPECT_TRUE(tape.Says("reset"));
    EXPECT_TRUE(std::isnan(ad_adjoint(tape, x)));
    EXPECT_TRUE(std::isnan(ad_tangent(bad)));
    ASSERT_EQ(ad_backward(tape, sound), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x), 2);
    EXPECT_TRUE(std::isnan(ad_adjoint(tape, bad)));
  }
  EXPECT_EQ(ad_value(ad_mul(x, old)), 15);
}

TEST(Misuse, AValueOfADestroyedTapeIsStaleOnTheNextOne) {
  ad_real old = ad_constant(0.0);
  for (int round = 0; round < 50; round++) {
    Tape tape;
    ad_real x = ad_input(tape, 1.0);
    EXPECT_EQ(ad_backward(tape, ad_add(x, old)), round == 0 ? AD_OK : AD_ERROR_STALE);
    old = ad_mul(x, ad_input(tape, 2.0));
  }
}

TEST(Misuse, TapesAndModesDoNotMix) {
  Tape tape, other;
  ad_real x = ad_input(tape, 2.0), foreign = ad_input(other, 3.0), dual = ad_dual(4.0, 1.0);
  EXPECT_EQ(ad_value(ad_mul(x, foreign)), 6);
  EXPECT_EQ(ad_backward(tape, ad_mul(x, foreign)), AD_ERROR_TAPE);
  EXPECT_TRUE(tape.Says("another tape"));
  EXPECT_EQ(ad_backward(other, ad_max(foreign, x)), AD_ERROR_TAPE);
  EXPECT_EQ(ad_backward(tape, foreign), AD_ERROR_TAPE);
  EXPECT_EQ(ad_backward(tape, ad_mul(dual, x)), AD_ERROR_MODE);
  EXPECT_TRUE(tape.Says("dual"));
  EXPECT_EQ(ad_backward(tape, dual), AD_ERROR_MODE);
  EXPECT_TRUE(std::isnan(ad_tangent(ad_max(dual, x))));
  ExpectUsable(tape);
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, foreign)));
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, dual)));
  ad_tape_reset(tape);
  EXPECT_EQ(tape.Message(), "");
}

TEST(Misuse, NullPointersAndNegativeCountsAreNamed) {
  ad_tape_reset(nullptr);
  ad_tape_destroy(nullptr);
  EXPECT_EQ(ad_tape_bytes(nullptr), 0U);
  EXPECT_NE(std::string(ad_tape_message(nullptr)).find("null"), std::string::npos);
  EXPECT_EQ(ad_backward(nullptr, ad_constant(1.0)), AD_ERROR_ARGUMENT);
  ad_real orphan = ad_input(nullptr, 2.0), x = ad_constant(0.0);
  EXPECT_EQ(ad_value(orphan), 2);
  EXPECT_TRUE(std::isnan(ad_adjoint(nullptr, orphan)));

  Tape tape;
  double number = 1;
  EXPECT_EQ(ad_backward(tape, ad_mul(orphan, ad_input(tape, 1.0))), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_inputs(tape, -1, &number, &x), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_inputs(tape, 1, nullptr, &x), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_inputs(tape, 1, &number, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_inputs(nullptr, 1, &number, &x), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(x), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_backward_seeded(tape, -1, &x, &number), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_backward_seeded(tape, 1, nullptr, &number), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_adjoints(tape, 1, &x, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_adjoints(nullptr, 1, &x, &number), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_atomic_add(nullptr, x), AD_ERROR_ARGUMENT);
  ExpectUsable(tape);
}

TEST(Misuse, GarbageIdsGiveANamedError) {
  Tape tape;
  std::mt19937_64 random(1);
  ad_real x = ad_input(tape, 2.0);
  ad_add(x, ad_input(tape, 1.0));
  for (uint64_t kind = 0; kind < 16; kind++) {
    const uint64_t all = (UINT64_C(1) << 60) - 1;
    for (uint64_t rest : {UINT64_C(0), UINT64_C(1), UINT64_C(512), all, random() & all}) {
      ad_real garbage = {1, 1, kind << 60 | rest};
      if (garbage.id == 0) continue;
      for (ad_real bad : {garbage, ad_mul(x, garbage), ad_max(x, garbage), ad_sin(garbage)}) {
        ad_status status = ad_backward(tape, bad);
        EXPECT_NE(status, AD_OK) << std::hex << garbage.id;
        EXPECT_STRNE(ad_status_name(status), "unknown status");
      }
      EXPECT_NE(ad_real_status(ad_add(garbage, x)), AD_OK) << std::hex << garbage.id;
      ASSERT_EQ(ad_backward(tape, x), AD_OK);
      EXPECT_TRUE(std::isnan(ad_adjoint(tape, garbage)));
    }
  }
}

TEST(Misuse, BadOptionsFailEveryRecordingAndSayWhy) {
  ad_tape_options unsized = {};
  Tape no_size(unsized), negative(-1), too_many(1 << 20);
  for (const Tape *tape : {&no_size, &negative, &too_many}) {
    for (int round = 0; round < 2; round++) {
      EXPECT_EQ(ad_backward(*tape, ad_input(*tape, 1.0)),
                tape == &too_many ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT);
      EXPECT_TRUE(tape->Says(tape == &no_size ? "sizeof(ad_tape_options)" : "threads"));
      ad_tape_reset(*tape);
    }
  }
}

TEST(Misuse, EveryStatusHasItsOwnNameAndMessage) {
  std::set<std::string> texts;
  for (int status = AD_OK; status <= AD_ERROR_MPI; status++) {
    EXPECT_TRUE(texts.insert(ad_status_name(static_cast<ad_status>(status))).second);
    EXPECT_TRUE(texts.insert(ad_status_message(static_cast<ad_status>(status))).second);
  }
  EXPECT_STREQ(ad_status_name(AD_ERROR_STALE), "AD_ERROR_STALE");
}

// Two threads record, so that shadows need memory too.
ad_status SweepTwoSeries(ad_tape *tape, int count, double *by_x) {
  ad_real x = ad_input(tape, 2.0), y = ad_input(tape, 3.0), other;
  ad_real own = Series(x, y, count);
  std::thread([&] { other = Series(x, y, count); }).join();
  ad_real sum = ad_add(own, other);
  EXPECT_EQ(ad_value(sum), 6.0 * count * (count - 1));
  ad_status status = ad_backward(tape, sum);
  *by_x = ad_adjoint(tape, x);
  return status;
}

TEST(Memory, ALimitGivesTheRightAnswerOrSaysSoLarge) {
  const int count = 2500;
  int failures = 0, successes = 0;
  for (size_t limit = 1; limit < 1200000; limit += 1000 + limit / 100) {
    Tape tape(2, nullptr, limit);
    double by_x = 0;
    ad_status status = SweepTwoSeries(tape, count, &by_x);
    EXPECT_LE(ad_tape_peak_bytes(tape), limit);
    if (status == AD_OK) {
      successes++;
      ASSERT_EQ(by_x, 3.0 * count * (count - 1)) << limit;
      continue;
    }
    failures++;
    ASSERT_EQ(status, AD_ERROR_MEMORY) << limit;
    EXPECT_TRUE(std::isnan(by_x));
    EXPECT_TRUE(tape.Says("memory_limit"));
    ad_tape_reset(tape);
    if (limit > 64000) ExpectUsable(tape);
  }
  EXPECT_GT(failures, 50);
  EXPECT_GT(successes, 20);
}

TEST(Memory, RoundsOfRecordingKeepItFlat) {
  Tape tape;
  size_t early_peak = 0;
  for (int round = 0; round < 600; round++) {
    ad_real x = ad_input(tape, 2.0), y = ad_input(tape, 3.0);
    const int count = 100 + round % 5 * 100;
    ASSERT_EQ(ad_backward(tape, Series(x, y, count)), AD_OK);
    ASSERT_EQ(ad_adjoint(tape, y), count * (count - 1));
    size_t recorded = ad_tape_bytes(tape);
    ad_tape_reset(tape);
    ASSERT_LT(ad_tape_bytes(tape), recorded);
    if (round == 20) early_peak = ad_tape_peak_bytes(tape);
  }
  EXPECT_EQ(ad_tape_peak_bytes(tape), early_peak);
}

TEST(Memory, OperationsWithOneTapedOperandRecordNothing) {
  Tape tape;
  ad_real x = ad_input(tape, 0.5);
  size_t before = ad_tape_bytes(tape);
  for (int k = 0; k < 10000; k++) x = ad_add(ad_mul(x, x), 0.25);
  EXPECT_EQ(ad_tape_bytes(tape), before);
}

TEST(Tapes, HundredsTakeTurnsOnOneThread) {
  const int count = 300;
  std::vector<Tape> tapes(count);
  std::vector<ad_real> x, y, sum(count, ad_constant(0.0));
  for (int k = 0; k < count; k++) x.push_back(ad_input(tapes[k], 1.0));
  for (int k = 0; k < count; k++) y.push_back(ad_input(tapes[k], k));
  for (int round = 0; round < 5; round++)
    for (int k = 0; k < count; k++) sum[k] = ad_add(sum[k], ad_mul(x[k], y[k]));
  for (int k = 0; k < count; k++) {
    ASSERT_EQ(ad_backward(tapes[k], sum[k]), AD_OK);
    EXPECT_EQ(ad_adjoint(tapes[k], x[k]), 5 * k);
  }
}

}  // namespace
