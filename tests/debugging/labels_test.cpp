// Labels, and what the tape holds for each.
#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <map>

#include "debugging/profile.hpp"
#include "support/tape.hpp"

namespace {

using adfold::label;
using adfold::real;

// Checks that the rows add up, too.
std::map<std::string, ad_usage> Usage(ad_tape *tape) {
  std::map<std::string, ad_usage> rows;
  size_t bytes = 0;
  for (int64_t k = 0; const ad_usage *row = ad_tape_usage(tape, k); k++) {
    EXPECT_TRUE(rows.emplace(row->label, *row).second);
    EXPECT_LE(row->bytes, ad_tape_bytes(tape));
    bytes += row->bytes;
  }
  EXPECT_EQ(bytes, ad_tape_bytes(tape));
  return rows;
}

void Record(ad_tape *tape, int statements) {
  real x = ad_input(tape, 1), y = ad_input(tape, 1);
  for (int k = 0; k < statements; k++) y = sin(x * y);
}

TEST(Labels, CountStatementsExactlyOnEveryThread) {
  Tape tape(3);
  Record(tape, 2);
  for (int step = 0; step < 3; step++) {
    label outer(tape, "step");
    Record(tape, 5);
    {
      label inner(tape, "threads");
#pragma omp parallel for num_threads(3)
      for (int k = 0; k < 7; k++) Record(tape, 100);
    }
    label inner(tape, "loop");
    ad_parallel_for(
        tape, ad_box_1d(0, 50),
        [](const ad_point *, void *data) { Record(static_cast<ad_tape *>(data), 3); }, tape);
  }
  auto rows = Usage(tape);
  EXPECT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows[""].statements, 2);
  EXPECT_EQ(rows["step"].statements, 15);
  EXPECT_EQ(rows["step/threads"].statements, 2100);
  EXPECT_EQ(rows["step/loop"].statements, 450);
  EXPECT_GE(rows["step/threads"].bytes, 2100U * 24);
  EXPECT_STREQ(ad_tape_usage(tape, 2)->label, "step/threads");
}

TEST(Labels, HoldArraysUntilTheirStorageReturns) {
  enum { N = 100000, BYTES = 8 * N };
  Tape tape(1, "simd");
  ad_index i = ad_range(tape, 0, N);
  real p = ad_input(tape, 2);
  ad_label_begin(tape, "made");
  ad_array a = ad_map(p * adfold::index_value(i), i), b = ad_array_filled(tape, ad_shape(N), 1);
  ad_label_end(tape);
  ad_label_begin(tape, "summed");
  ASSERT_EQ(ad_backward(tape, adfold::fold(AD_SUM, square(adfold::at(a, i)), i)), AD_OK);
  ad_label_end(tape);

  auto rows = Usage(tape);
  EXPECT_EQ(rows["made"].externals, 1);
  EXPECT_EQ(rows["summed"].externals, 1);
  EXPECT_EQ(rows["summed"].statements, 0);
  EXPECT_NEAR(static_cast<double>(rows["made"].bytes), 2.2 * BYTES, 0.2 * BYTES);
  ad_array_release(b);
  EXPECT_NEAR(static_cast<double>(Usage(tape)["made"].bytes), 1.15 * BYTES, 0.15 * BYTES);
}

TEST(Labels, AResetKeepsThoseThatAreOpenOrHoldMemory) {
  Tape tape;
  const int32_t cells[] = {1, 0};
  ad_tape_executor(tape);
  Record(tape, 1);
  ad_label_begin(tape, "mesh");
  ad_array_int32(tape, ad_shape(2), cells);
  ad_label_end(tape);
  label open(tape, "run");
  for (int round = 0; round < 3; round++) {
    label inner(tape, std::to_string(round).c_str());
    Record(tape, 1);
  }
  Record(tape, 9);
  ad_tape_reset(tape);
  Record(tape, 4);
  auto rows = Usage(tape);
  EXPECT_EQ(rows.size(), 3U);
  EXPECT_GT(rows["mesh"].bytes, 0U);
  EXPECT_EQ(rows["run"].statements, 4);
  EXPECT_EQ(rows[""].statements, 0);
}

TEST(Labels, BadOnesAreRefusedAndStillPairWithTheirEnds) {
  Tape tape;
  EXPECT_EQ(ad_label_end(tape), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_label_begin(nullptr, "a"), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_tape_usage(nullptr, 0), nullptr);
  EXPECT_EQ(ad_tape_usage(tape, -1), nullptr);
  label outer(tape, "a");
  const std::string longest(AD_MAX_LABEL_BYTES - 2, 'x');
  for (auto [text, status] : {std::pair<const char *, ad_status>{nullptr, AD_ERROR_ARGUMENT},
                              {"", AD_ERROR_ARGUMENT},
                              {longest.c_str(), AD_OK}}) {
    EXPECT_EQ(ad_label_begin(tape, text), status);
    EXPECT_EQ(ad_label_end(tape), AD_OK);
  }
  EXPECT_EQ(ad_label_begin(tape, (longest + "x").c_str()), AD_ERROR_LIMIT);
  EXPECT_EQ(ad_label_end(tape), AD_OK);
  auto body = [](const ad_point *, void *data) {
    EXPECT_EQ(ad_label_begin(static_cast<ad_tape *>(data), "b"), AD_ERROR_BUSY);
    EXPECT_EQ(ad_label_end(static_cast<ad_tape *>(data)), AD_ERROR_BUSY);
  };
  ad_parallel_for(tape, ad_box_1d(0, 1), body, tape);
  Record(tape, 1);
  EXPECT_EQ(Usage(tape)["a"].statements, 1);
}

}  // namespace
