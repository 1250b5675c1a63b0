// Statements of every size, as inline code writes them, and the adjoints that a sweep recycles.
#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include "support/tape.hpp"

namespace {

using Reals = std::vector<ad_real>;
using Numbers = std::vector<double>;

Reals Inputs(ad_tape *tape, const Numbers &values) {
  Reals x(values.size());
  ad_inputs(tape, static_cast<int64_t>(x.size()), values.data(), x.data());
  return x;
}

// A straight-line program on a few inputs, and its gradient by a plain reverse pass.
struct Program {
  enum Operation { kAdd, kSubtract, kMultiply, kDivide, kSine, kOperations };
  struct Step {
    int operation;
    size_t x, y;
  };
  static constexpr size_t kInputs = 5;
  std::vector<Step> steps;
  Numbers values = {0.3, -0.7, 0.9, 0.4, -0.6}, adjoints;

  // Operands are mostly recent and sometimes far back, and values stay near 1.
  Program(size_t length, unsigned seed) {
    std::mt19937 random(seed);
    auto operand = [&] {
      return values.size() - 1 - random() % (random() % 4 == 0 ? values.size() : 3);
    };
    std::vector<Numbers> partials;
    while (steps.size() < length) {
      const Step step = {static_cast<int>(random() % kOperations), operand(), operand()};
      const double x = values[step.x], y = values[step.y];
      const double rows[][3] = {{x + y, 1, 1},
                                {x - y, 1, -1},
                                {x * y, y, x},
                                {x / y, 1 / y, -x / y / y},
                                {std::sin(x), std::cos(x), 0}};
      const double *row = rows[step.operation];
      if (std::abs(row[0]) < 0.25 || std::abs(row[0]) > 2) continue;
      steps.push_back(step);
      values.push_back(row[0]);
      partials.push_back({row[1], row[2]});
    }
    adjoints.assign(values.size(), 0);
    for (size_t k = values.size(); k-- > kInputs;) {
      adjoints[k] += IsOutput(k);
      adjoints[steps[k - kInputs].x] += adjoints[k] * partials[k - kInputs][0];
      adjoints[steps[k - kInputs].y] += adjoints[k] * partials[k - kInputs][1];
    }
  }

  // A long stretch has none, so that whole blocks have no adjoints.
  bool IsOutput(size_t k) const { return k % 7 == 0 && (k < 4000 || k > 8000); }

  ad_real Run(Reals v, size_t watched = 0, ad_real *watch = nullptr) const {
    ad_real sum = ad_constant(0.0);
    for (const Step &step : steps) {
      const ad_real x = v[step.x], y = v[step.y];
      ad_real z = step.operation == kAdd        ? ad_add(x, y)
                  : step.operation == kSubtract ? ad_sub(x, y)
                  : step.operation == kMultiply ? ad_mul(x, y)
                  : step.operation == kDivide   ? ad_div(x, y)
                                                : ad_sin(x);
      if (v.size() == watched) z = *watch = ad_watch(z);
      if (IsOutput(v.size())) sum = ad_add(sum, z);
      v.push_back(z);
    }
    return sum;
  }

  Reals InputsOn(ad_tape *tape) const {
    return Inputs(tape, Numbers(values.begin(), values.begin() + kInputs));
  }

  void ExpectGradient(ad_tape *tape, const Reals &x, double copies) const {
    double size = 0;
    for (size_t k = 0; k < kInputs; k++) size += copies * std::abs(adjoints[k]);
    ASSERT_TRUE(std::isfinite(size) && size > 0);
    for (size_t k = 0; k < kInputs; k++)
      EXPECT_NEAR(ad_adjoint(tape, x[k]), copies * adjoints[k], 1e-9 * size) << k;
  }
};

TEST(Statements, RecordingsOfEverySizeTakeTurnsOnATape) {
  Tape tape;
  for (size_t length : {20, 700, 9, 3000, 300, 30000, 40}) {
    SCOPED_TRACE(length);
    const Program program(length, static_cast<unsigned>(length));
    size_t watched = length / 2;
    while (program.steps[watched - Program::kInputs + 1].operation == Program::kSine) watched++;
    watched++;
    const Reals x = program.InputsOn(tape);
    ad_real watch = {};
    const ad_real sum = program.Run(x, watched, &watch);
    for (int sweep = 0; sweep < 2; sweep++) {
      ASSERT_EQ(ad_backward(tape, sum), AD_OK);
      program.ExpectGradient(tape, x, 1);
      const double expected = program.adjoints[watched];
      EXPECT_NEAR(ad_adjoint(tape, watch), expected, 1e-9 * (1 + std::abs(expected)));
    }
    EXPECT_EQ(ad_adjoint(tape, ad_input(tape, 1.0)), 0);
    ad_tape_reset(tape);
  }
}

TEST(Statements, LoopsAndThreadsWriteThemToo) {
  const Program program(2500, 1);
  constexpr int kCopies = 8;
  Tape tape(2);
  struct Work {
    const Program &program;
    Reals x, y;
  } work = {program, program.InputsOn(tape), Reals(3 * kCopies / 2)};
  auto term = [](const ad_point *, void *data) {
    return static_cast<Work *>(data)->program.Run(static_cast<Work *>(data)->x);
  };
  auto store = [](const ad_point *point, void *data) {
    Work &w = *static_cast<Work *>(data);
    w.y[static_cast<size_t>(point->index[0])] = w.program.Run(w.x);
  };
  ASSERT_EQ(ad_parallel_for(tape, ad_box_1d(0, kCopies), store, &work), AD_OK);
#pragma omp parallel for num_threads(2)
  for (size_t k = kCopies; k < work.y.size(); k++) work.y[k] = program.Run(work.x);
  ad_real sum = ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, kCopies), term, &work);
  for (const ad_real &y : work.y) sum = ad_add(sum, y);
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  program.ExpectGradient(tape, work.x, 2.5 * kCopies);
}

// The thread that made the inputs has a block ready, which is empty when it first changes level.
TEST(Statements, AnotherThreadMayRecordFirst) {
  Tape tape;
  const Reals x = Inputs(tape, {1, 2});
  ad_real sum = x[0];
  for (int turn = 0; turn < 4; turn++) {
    std::thread([&] { sum = ad_add(sum, x[1]); }).join();
    sum = ad_add(sum, x[1]);
  }
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x[0]), 1);
  EXPECT_EQ(ad_adjoint(tape, x[1]), 8);
}

TEST(Statements, AnInfiniteScaleOrAdjointDoesNotPassAZero) {
  Tape tape;
  const Reals x = Inputs(tape, {0, 0, 3});
  ASSERT_EQ(ad_backward(tape, ad_mul(ad_sqrt(x[0]), x[1])), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x[0]), 0);
  ASSERT_EQ(ad_backward(tape, ad_sqrt(ad_sub(ad_mul(x[0], x[2]), x[1]))), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x[0]), INFINITY);
  EXPECT_EQ(ad_adjoint(tape, x[1]), -INFINITY);
  EXPECT_EQ(ad_adjoint(tape, x[2]), 0);
}

// Adds y so many times to x.
ad_real Chain(const Reals &x, int length) {
  ad_real sum = x[0];
  for (int k = 0; k < length; k++) sum = ad_add(sum, x[1]);
  return sum;
}

TEST(Adjoints, ALongSumNeedsNeitherPartialsNorAnAdjointForEachStep) {
  constexpr int kLength = 220000;
  Tape tape;
  const Reals x = Inputs(tape, {1, 2});
  ASSERT_EQ(ad_backward(tape, Chain(x, kLength)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x[1]), kLength);
  EXPECT_LT(ad_tape_peak_bytes(tape), 11U * kLength);
}

// A step's reduction is the first to reach its adjoints, and the statements' sweep is the last.
TEST(Adjoints, EveryStepOfATimeLoopUsesTheSamePages) {
  constexpr int kCells = 2000, kSteps = 40;
  Tape tape(1);
  Reals x = Inputs(tape, Numbers(kCells, 1));
  const ad_real first = x[0], push = ad_input(tape, 1.0);
  ad_real sum = ad_constant(0.0);
  auto term = [](const ad_point *point, void *data) {
    return static_cast<const ad_real *>(data)[point->index[0]];
  };
  for (int step = 0; step < kSteps; step++) {
    for (ad_real &cell : x) cell = ad_add(cell, push);
    sum = ad_add(sum, ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, kCells), term, x.data()));
  }
  const size_t recorded = ad_tape_peak_bytes(tape);
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, first), kSteps);
  EXPECT_EQ(ad_adjoint(tape, push), kCells * kSteps * (kSteps + 1) / 2);
  EXPECT_LT(ad_tape_peak_bytes(tape) - recorded, sizeof(double) * kCells * kSteps / 2);
}

TEST(Adjoints, ASmallGradientTakesNoMemory) {
  Tape tape;
  ad_input(tape, 1.0);
  const size_t peak = ad_tape_peak_bytes(tape);
  for (int round = 1; round < 4; round++) {
    ad_tape_reset(tape);
    const double values[] = {1, 2};
    double gradient[2];
    Reals x(2);
    ad_inputs_with_gradient(tape, 2, values, x.data(), gradient);
    ASSERT_EQ(ad_backward(tape, Chain(x, 100 * round)), AD_OK);
    EXPECT_EQ(gradient[1], 100 * round);
  }
  EXPECT_EQ(ad_tape_peak_bytes(tape), peak);
}

TEST(Adjoints, ASweepLeavesTheFloatingPointFlagsAlone) {
  Tape tape;
  const Reals x = Inputs(tape, {1e-300, 1e300});
  const ad_real y = ad_mul(1e300, ad_mul(x[0], x[1]));
  std::feclearexcept(FE_ALL_EXCEPT);
  ASSERT_EQ(ad_backward(tape, y), AD_OK);
  EXPECT_EQ(std::fetestexcept(FE_OVERFLOW), 0);
  EXPECT_EQ(ad_adjoint(tape, x[0]), INFINITY);
}

// Two rounds of y[i] = x[i] + x[map[i]], and then a sum. Its gradient is whole numbers.
struct Gather {
  std::vector<size_t> map;
  Numbers expected;
  Reals x, y;

  explicit Gather(size_t count) : map(count), expected(count, 1) {
    std::mt19937 random(7);
    for (size_t &k : map) k = random() % count;
    for (int round = 0; round < 2; round++) {
      const Numbers later = expected;
      for (size_t k = 0; k < count; k++) expected[map[k]] += later[k];
    }
  }

  ad_status Run(ad_tape *tape, Numbers &gradient) {
    const auto count = static_cast<int64_t>(map.size());
    const Numbers ones(map.size(), 1);
    x = y = Reals(map.size());
    gradient = ones;
    ad_inputs_with_gradient(tape, count, ones.data(), x.data(), gradient.data());
    auto body = [](const ad_point *point, void *data) {
      Gather &g = *static_cast<Gather *>(data);
      const auto k = static_cast<size_t>(point->index[0]);
      g.y[k] = ad_add(g.x[k], g.x[g.map[k]]);
    };
    for (int round = 0; round < 2; round++, x.swap(y))
      ad_parallel_for(tape, ad_box_1d(0, count), body, this);
    return ad_backward(tape, ad_reduce(AD_SUM, count, x.data()));
  }
};

// A copy of every block for each of the 64 tiles would take 512 bytes for each variable.
TEST(Adjoints, ARandomGatherTakesMemoryByTheReadOnAnyThreads) {
  Gather gather(60000);
  for (int threads : {1, 2, 16}) {
    Tape tape(threads);
    Numbers gradient;
    ASSERT_EQ(gather.Run(tape, gradient), AD_OK);
    EXPECT_EQ(gradient, gather.expected) << threads;
    EXPECT_LT(ad_tape_peak_bytes(tape), 160 * gather.map.size()) << threads;
  }
}

TEST(Adjoints, ASweepThatRunsOutOfMemorySaysSoLarge) {
  Gather gather(8000);
  int failures = 0, successes = 0;
  for (size_t limit = 600000; limit < 3000000; limit += limit / 30) {
    Tape tape(2, nullptr, limit);
    Numbers gradient;
    const ad_status status = gather.Run(tape, gradient);
    (status == AD_OK ? successes : failures)++;
    if (status == AD_OK) {
      ASSERT_EQ(gradient, gather.expected) << limit;
    } else {
      ASSERT_EQ(status, AD_ERROR_MEMORY) << limit;
      ASSERT_TRUE(std::isnan(gradient[0]));
    }
  }
  EXPECT_GT(failures, 5);
  EXPECT_GT(successes, 5);
}

}  // namespace
