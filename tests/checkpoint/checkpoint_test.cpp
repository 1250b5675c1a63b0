// Checkpointed loops against the same steps stored whole, their schedule, and their failures.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

#include "support/tape.hpp"

namespace {

constexpr size_t kAmple = size_t{64} << 20;

// What the user's tape takes to record and sweep any external function.
constexpr size_t kOwnSweep = 30000;

// A loop whose callbacks are closures.
struct Loop {
  std::function<ad_status(ad_step *)> step;
  std::function<ad_status(const ad_progress &)> progress;
  std::vector<ad_buffer> state, parameters;
  size_t budget = kAmple;
  ad_real cost = {};
  int64_t steps = 0, checkpoints = 0, destroyed = 0;

  ad_time_loop Describe() const {
    ad_time_loop loop = {};
    loop.size = sizeof loop;
    loop.budget = budget;
    loop.state_count = static_cast<int64_t>(state.size());
    loop.state = state.data();
    loop.parameter_count = static_cast<int64_t>(parameters.size());
    loop.parameters = parameters.data();
    loop.step = [](ad_step *s, void *data) { return static_cast<Loop *>(data)->step(s); };
    loop.progress = [](const ad_progress *p, void *data) {
      Loop *self = static_cast<Loop *>(data);
      self->checkpoints = p->checkpoints;
      return self->progress ? self->progress(*p) : AD_OK;
    };
    loop.destroy = [](void *data) { static_cast<Loop *>(data)->destroyed++; };
    return loop;
  }

  ad_status Run(ad_tape *tape) {
    ad_time_loop loop = Describe();
    return ad_checkpoint_loop(tape, &loop, &cost, &steps, this);
  }

  // The same steps, straight on the user's tape and buffers.
  ad_status RunWhole(ad_tape *tape) {
    ad_status status = AD_OK;
    cost = ad_constant(0);
    for (bool done = false; !done && status == AD_OK; steps++) {
      ad_step s = {tape, steps, false, state.data(), parameters.data(), {}, false};
      status = step(&s);
      cost = ad_add(cost, s.cost);
      done = s.done;
    }
    return status;
  }
};

ad_real Total(ad_tape *tape, ad_array array) {
  ad_index i = ad_range(tape, 0, ad_array_shape(array).extents[0]);
  return ad_fold(AD_SUM, ad_square(ad_at(array, i)), i);
}

// A leapfrog wave in all three forms: two arrays that swap, scalars, a clock in bytes, a mesh, and
// parameters of each kind. How long it runs depends on its state.
struct Wave {
  static constexpr int64_t kCells = 600, kInputs = 3 * kCells + 3;
  ad_array fields[2] = {}, medium[2] = {}, neighbor = {};
  ad_real probes[2] = {}, constants[2] = {};
  double clock = 0, end = 2;
  Loop loop;

  explicit Wave(ad_tape *tape) {
    std::vector<int32_t> next(kCells);
    for (int k = 0; k < kCells; k++) next[k] = static_cast<int32_t>((7 * k + 1) % kCells);
    neighbor = ad_array_int32(tape, ad_shape(kCells), next.data());
    loop.state = {ad_buffer_arrays(2, fields), ad_buffer_bytes(sizeof clock, &clock),
                  ad_buffer_scalars(2, probes)};
    loop.parameters = {ad_buffer_scalars(2, constants), ad_buffer_arrays(2, medium),
                       ad_buffer_bytes(sizeof end, &end)};
    loop.step = [this](ad_step *s) { return Step(s); };
  }

  static ad_real Swell(const ad_point *point, void *data) {
    return ad_sin(ad_mul(*static_cast<ad_real *>(data), static_cast<double>(point->index[0])));
  }

  ad_status Step(ad_step *s) const {
    ad_array *u = s->state[0].arrays;
    ad_real *probe = s->state[2].scalars;
    const ad_real *c = s->parameters[0].scalars;
    const ad_array *m = s->parameters[1].arrays;
    ad_index i = ad_range(s->tape, 0, kCells);
    ad_real here = ad_at(u[1], i), pull = ad_sub(ad_at(u[1], ad_lookup(neighbor, i)), here);
    ad_real push = ad_mul(ad_mul(ad_at(m[0], i), ad_at(m[1], i)), ad_mul(c[0], ad_sin(pull)));
    ad_array next = ad_map(ad_add(ad_mul(0.5, ad_add(here, ad_at(u[0], i))), push), i);
    ad_kernel boundary = ad_kernel_begin(s->tape);
    ad_store(boundary, probe[0], u[1], 0);
    ad_kernel_run(boundary);
    u[0] = u[1];
    u[1] = next;

    ad_real swell = ad_parallel_reduce(s->tape, AD_SUM, ad_box_1d(0, 5), Swell, &probe[1]);
    probe[1] = ad_add(ad_mul(c[1], probe[1]), ad_mul(0.01, ad_at(next, 3)));
    probe[0] = ad_mul(0.1, ad_mul(swell, c[0]));
    s->cost = ad_mul(probe[1], Total(s->tape, next));
    double *time = static_cast<double *>(s->state[1].bytes);
    *time += 0.05 + 0.01 * std::fabs(ad_value(probe[0]));
    s->done = *time >= *static_cast<const double *>(s->parameters[2].bytes);
    return AD_OK;
  }

  // One parameter is borrowed backwards. With no gradient the inputs are duals or constants.
  void Start(ad_tape *tape, const double *x, double *gradient, const double *tangents) {
    ad_array *arrays[] = {&fields[0], &fields[1], &medium[0]};
    for (int k = 0; k < 3; k++) {
      ad_shape shape = k < 2 ? ad_shape(kCells) : ad_shape_strided(ad_shape(kCells), -1);
      int64_t first = k < 2 ? k * kCells : 3 * kCells - 1;
      *arrays[k] =
          tangents ? ad_array_dual(tape, shape, x + first, tangents + first)
                   : ad_array_borrow(tape, shape, x + first, gradient ? gradient + first : nullptr);
    }
    medium[1] = ad_array_filled(tape, ad_shape(kCells), 0.5);
    ad_real *scalars[] = {&probes[1], &constants[0], &constants[1]};
    for (int64_t k = 3 * kCells; k < kInputs; k++)
      *scalars[k - 3 * kCells] = tangents   ? ad_dual(x[k], tangents[k])
                                 : gradient ? ad_input(tape, x[k])
                                            : ad_constant(x[k]);
  }

  ad_real Result(ad_tape *tape) const {
    ad_real last = ad_add(Total(tape, fields[0]), ad_mul(3, Total(tape, fields[1])));
    return ad_add(ad_add(last, ad_mul(probes[0], probes[1])), loop.cost);
  }
};

std::vector<double> Numbers(int64_t count, double phase) {
  std::vector<double> x(count);
  for (int64_t k = 0; k < count; k++) x[k] = 0.5 + 0.3 * std::sin(phase * static_cast<double>(k));
  return x;
}

struct Outcome {
  ad_status status;
  double value, clock;
  std::vector<double> gradient;
  int64_t steps, checkpoints;
};

// A budget of 0 stores the loop whole.
Outcome WaveGradient(size_t budget, const char *executor = nullptr, int threads = 0) {
  std::vector<double> x = Numbers(Wave::kInputs, 1.7), gradient(Wave::kInputs);
  Tape tape(threads, executor);
  Wave wave(tape);
  wave.Start(tape, x.data(), gradient.data(), nullptr);
  ad_real scalars[] = {wave.probes[1], wave.constants[0], wave.constants[1]};
  wave.loop.budget = budget;
  ad_status status = budget ? wave.loop.Run(tape) : wave.loop.RunWhole(tape);
  ad_real result = wave.Result(tape);
  if (status == AD_OK) status = ad_backward(tape, result);
  ad_adjoints(tape, 3, scalars, &gradient[3 * Wave::kCells]);
  Outcome outcome = {status,   ad_value(result), wave.clock,
                     gradient, wave.loop.steps,  wave.loop.checkpoints};
  ad_tape_reset(tape);
  return outcome;
}

void ExpectSame(const Outcome &got, const Outcome &whole) {
  ASSERT_EQ(got.status, AD_OK);
  ASSERT_EQ(whole.status, AD_OK);
  EXPECT_EQ(got.steps, whole.steps);
  EXPECT_EQ(got.clock, whole.clock);
  EXPECT_EQ(got.value, whole.value);
  for (size_t k = 0; k < whole.gradient.size(); k++)
    ASSERT_NEAR(got.gradient[k], whole.gradient[k], 1e-12 * (1 + std::fabs(whole.gradient[k])))
        << k;
}

TEST(Checkpoint, GivesTheGradientOfTheLoopStoredWhole) {
  Outcome whole = WaveGradient(0);
  EXPECT_GT(whole.steps, 30);
  ExpectSame(WaveGradient(kAmple), whole);
}

TEST(Checkpoint, LargeEveryBudgetGivesTheSameBitsOrANamedError) {
  Outcome ample = WaveGradient(kAmple, "simd", 1);
  int refused = 0, tight = 0;
  for (size_t budget = 1000; tight < 4 && budget < kAmple; budget += budget / 16) {
    Outcome got = WaveGradient(budget, "simd", 2);
    refused += got.status == AD_ERROR_MEMORY;
    if (got.status == AD_ERROR_MEMORY) continue;
    ASSERT_EQ(got.status, AD_OK) << budget;
    EXPECT_EQ(got.gradient, ample.gradient) << budget;
    EXPECT_LT(got.checkpoints, got.steps);
    tight++;
  }
  EXPECT_GT(refused, 0);
  EXPECT_EQ(tight, 4);
}

TEST(Checkpoint, LargeRunsOnTheOtherHostExecutors) {
  Outcome whole = WaveGradient(0, "reference");
  ExpectSame(WaveGradient(kAmple, "reference"), whole);
  ExpectSame(WaveGradient(kAmple, "jit"), WaveGradient(0, "jit"));
}

TEST(Checkpoint, RunsOnTheGpu) {
  if (!ad_tape_executor(Tape(0, "cuda"))) GTEST_SKIP() << "there is no GPU";
  ExpectSame(WaveGradient(kAmple, "cuda"), WaveGradient(0, "cuda"));
}

TEST(Checkpoint, PlainAndForwardModesAgreeWithReverse) {
  Outcome whole = WaveGradient(0);
  std::vector<double> x = Numbers(Wave::kInputs, 1.7), direction = Numbers(Wave::kInputs, 0.9);
  double slope = 0;
  for (size_t k = 0; k < x.size(); k++) slope += whole.gradient[k] * direction[k];
  for (bool forward : {false, true}) {
    Tape tape;
    Wave wave(tape);
    wave.Start(tape, x.data(), nullptr, forward ? direction.data() : nullptr);
    ASSERT_EQ(wave.loop.Run(tape), AD_OK) << tape.Message();
    EXPECT_EQ(wave.loop.destroyed, 1);
    ad_real result = wave.Result(tape);
    EXPECT_NEAR(ad_value(result), whole.value, 1e-12 * whole.value);
    EXPECT_NEAR(ad_tangent(result), forward ? slope : 0, 1e-11 * std::fabs(slope));
  }
}

// x becomes rate * x in each step. Ballast in the state sets what a checkpoint costs.
struct Growth {
  ad_real x, rate;
  std::vector<char> ballast;
  int64_t length, calls = 0, first_runs = 0;
  Loop loop;
  Tape tape;  // last, since its destruction calls the loop back
  ad_real start;

  explicit Growth(int64_t steps, size_t ballast_bytes = 0) : ballast(ballast_bytes), length(steps) {
    start = x = ad_input(tape, 2);
    rate = ad_input(tape, 1.01);
    loop.state = {ad_buffer_scalars(1, &x),
                  ad_buffer_bytes(static_cast<int64_t>(ballast_bytes), ballast.data())};
    loop.parameters = {ad_buffer_scalars(1, &rate)};
    loop.step = [this](ad_step *s) { return Step(s); };
  }

  ad_status Step(ad_step *s) {
    calls++;
    first_runs += !s->is_replay;
    s->cost = *s->state[0].scalars;
    *s->state[0].scalars = ad_mul(s->cost, *s->parameters[0].scalars);
    s->done = s->number + 1 == length;
    return AD_OK;
  }

  // Runs the loop with something more at the end of each step.
  ad_status RunWith(const std::function<ad_status(ad_step *)> &more) {
    loop.step = [this, more](ad_step *s) { return Step(s), more(s); };
    return loop.Run(tape);
  }

  void ExpectGradient() {
    ASSERT_EQ(ad_backward(tape, x), AD_OK) << tape.Message();
    double n = static_cast<double>(length), power = std::pow(1.01, n);
    EXPECT_NEAR(ad_adjoint(tape, start), power, 1e-11 * power);
    EXPECT_NEAR(ad_adjoint(tape, rate), 2 * n * power / 1.01, 1e-11 * n * power);
  }
};

TEST(Checkpoint, SweepsCanBeRepeatedFromAnyOutput) {
  for (int64_t length : {1, 2, 50}) {
    Growth g(length);
    ASSERT_EQ(g.loop.Run(g.tape), AD_OK);
    g.ExpectGradient();
    ASSERT_EQ(ad_backward(g.tape, g.loop.cost), AD_OK);
    EXPECT_NEAR(ad_adjoint(g.tape, g.start), (std::pow(1.01, length) - 1) / 0.01, 1e-10);
    g.ExpectGradient();
    EXPECT_EQ(g.first_runs, length);
    EXPECT_EQ(g.loop.destroyed, 0);
    ad_tape_reset(g.tape);
    EXPECT_EQ(g.loop.destroyed, 1);
  }
}

// The fewest unrecorded steps that reverse a loop, by trying every place for every checkpoint.
int64_t FewestAdvances(int64_t length, int64_t slots) {
  std::vector<int64_t> best(length + 1);
  for (int64_t n = 1; n <= length; n++) best[n] = n * (n - 1) / 2;
  for (int64_t s = 2; s <= slots; s++) {
    std::vector<int64_t> fewer = best;
    for (int64_t n = 2; n <= length; n++)
      for (int64_t m = 1; m < n; m++) best[n] = std::min(best[n], m + best[m] + fewer[n - m]);
  }
  return best[length];
}

int64_t Repetitions(int64_t length, int64_t slots) {
  int64_t r = 0;
  for (int64_t reach = 1; reach < length; reach = reach * (slots + r) / r) r++;
  return r;
}

TEST(Checkpoint, LargeSchedulesMeetTheBinomialBound) {
  for (size_t budget : {450000, 600000, 1000000, 2000000}) {
    for (int64_t length : {3, 17, 120}) {
      Growth g(length, 60000);
      std::vector<int64_t> runs(length);
      g.loop.budget = budget;
      size_t before = ad_tape_bytes(g.tape);
      ASSERT_EQ(g.RunWith([&](ad_step *s) { return runs[s->number]++, AD_OK; }), AD_OK);
      g.ExpectGradient();
      int64_t slots = g.loop.checkpoints;
      EXPECT_LE(ad_tape_peak_bytes(g.tape), before + budget + kOwnSweep);
      EXPECT_GE(slots * 65000 + 500000, budget);

      // Placing checkpoints online repeats no step more often than knowing the length would.
      for (int64_t count : runs) EXPECT_LE(count - 1, Repetitions(length + 1, slots));
      EXPECT_LE(g.calls - 2 * length, FewestAdvances(length, slots));
      g.calls = 0;
      g.ExpectGradient();
      EXPECT_EQ(g.calls - length, FewestAdvances(length, slots)) << slots;
    }
  }
}

TEST(Checkpoint, ReportsBothDirectionsAndStopsWhenAsked) {
  Growth g(30, 10000);
  g.loop.budget = 200000;
  std::vector<int64_t> seen[3];
  g.loop.progress = [&](const ad_progress &p) {
    seen[p.phase].push_back(p.step);
    EXPECT_EQ(p.steps, p.phase == AD_PHASE_FIRST_RUN && p.step < 29 ? 0 : 30);
    EXPECT_LE(p.bytes, g.loop.budget);
    return AD_OK;
  };
  ASSERT_EQ(g.loop.Run(g.tape), AD_OK);
  g.ExpectGradient();
  ASSERT_EQ(seen[AD_PHASE_FIRST_RUN].size(), 30U);
  ASSERT_EQ(seen[AD_PHASE_REVERSE].size(), 30U);
  for (int k = 0; k < 30; k++) {
    EXPECT_EQ(seen[AD_PHASE_FIRST_RUN][k], k);
    EXPECT_EQ(seen[AD_PHASE_REVERSE][k], 29 - k);
  }
  EXPECT_EQ(static_cast<int64_t>(seen[AD_PHASE_REPLAY].size()), g.calls - 60);

  g.loop.progress = [](const ad_progress &p) { return p.step == 7 ? AD_ERROR_CALLBACK : AD_OK; };
  EXPECT_EQ(ad_backward(g.tape, g.x), AD_ERROR_CALLBACK);
  EXPECT_TRUE(g.tape.Says("step 7: the progress callback")) << g.tape.Message();
  g.loop.progress = nullptr;
  g.ExpectGradient();
}

TEST(Checkpoint, CheckpointsMakeWayForAStepThatNeedsMore) {
  for (bool only_recorded : {false, true}) {
    Growth g(60, 20000);
    g.loop.budget = 1000000;
    size_t before = ad_tape_bytes(g.tape);
    auto hungry = [=](ad_step *s) {
      ad_real x = *s->state[0].scalars, unused = x;
      for (int k = 0; s->number == 57 && only_recorded && k < 9000; k++)
        unused = ad_mul(unused, *s->parameters[0].scalars);
      if (s->number == 57 && !only_recorded) ad_array_filled(s->tape, ad_shape(50000), 0);
      return ad_real_status(unused);
    };
    ASSERT_EQ(g.RunWith(hungry), AD_OK) << g.tape.Message();
    g.ExpectGradient();
    EXPECT_LT(g.loop.checkpoints, 25);
    EXPECT_LE(ad_tape_peak_bytes(g.tape), before + g.loop.budget + kOwnSweep);
  }
}

TEST(Checkpoint, ABudgetBelowTheMinimumIsRefusedAtOnce) {
  for (size_t budget : {1, 50000, 250000}) {
    Growth g(1000, 100000);
    g.loop.budget = budget;
    EXPECT_EQ(g.loop.Run(g.tape), AD_ERROR_MEMORY);
    EXPECT_TRUE(g.tape.Says("budget of " + std::to_string(budget))) << g.tape.Message();
    EXPECT_LE(g.calls, 1);
    EXPECT_EQ(ad_real_status(g.x), AD_ERROR_MEMORY);
    EXPECT_EQ(g.loop.destroyed, 1);
  }
}

TEST(Checkpoint, StaysWithinTheTapesMemoryLimit) {
  Growth g(100, 20000);
  Tape limited(0, nullptr, 600000);
  ad_real start = g.x = ad_input(limited, 2);
  g.rate = ad_constant(1.01);
  ASSERT_EQ(g.loop.Run(limited), AD_OK) << limited.Message();
  ASSERT_EQ(ad_backward(limited, g.x), AD_OK) << limited.Message();
  EXPECT_NEAR(ad_adjoint(limited, start), std::pow(1.01, 100), 1e-11);
  EXPECT_GT(ad_tape_peak_bytes(limited), 400000U);
  EXPECT_LE(ad_tape_peak_bytes(limited), 600000U);
}

TEST(Checkpoint, AReplayThatDiffersFailsTheSweep) {
  enum { kScalar, kByte, kCost, kDone, kArray, kKinds };
  for (int kind = 0; kind < kKinds; kind++) {
    Growth g(20, 3);
    ad_array field = ad_array_filled(g.tape, ad_shape(5000), 1);
    g.loop.state.push_back(ad_buffer_arrays(1, &field));
    bool differs = false;
    auto drift = [&](ad_step *s) {
      bool now = differs && s->number == 11;
      ad_real *x = s->state[0].scalars;
      if (now && kind == kScalar) *x = ad_mul(*x, 1 + 1e-15);
      if (now && kind == kCost) s->cost = ad_constant(0);
      if (now && kind == kDone) s->done = true;
      static_cast<char *>(s->state[1].bytes)[2] = static_cast<char>(now && kind == kByte);
      ad_kernel kernel = ad_kernel_begin(s->tape);
      ad_store(kernel, now && kind == kArray ? -0.0 : 0.0, *s->state[2].arrays, 4999);
      return ad_kernel_run(kernel);
    };
    ASSERT_EQ(g.RunWith(drift), AD_OK) << g.tape.Message();
    differs = true;
    for (int sweep = 0; sweep < 2; sweep++)
      EXPECT_EQ(ad_backward(g.tape, g.x), AD_ERROR_CHANGED) << kind;
    EXPECT_TRUE(g.tape.Says("step 11: the replay")) << g.tape.Message();
    EXPECT_TRUE(std::isnan(ad_adjoint(g.tape, g.start)));
    differs = false;
    g.ExpectGradient();
  }
}

// Outside a loop, these sums would take their gradients in a recorded forward pass, in other tiles.
TEST(Checkpoint, LargeSumsKeepTheirBitsWhetherAStepIsRecordedOrNot) {
  for (int64_t n : {333, 40001}) {
    std::vector<double> values(n), gradient(n);
    for (int64_t k = 0; k < n; k++) values[k] = std::sin(1.7 * static_cast<double>(k));
    Tape tape;
    ad_array x = ad_array_input(tape, ad_shape(n), values.data(), gradient.data());
    Loop loop;
    loop.budget = 1 << 26;
    loop.state = {ad_buffer_arrays(1, &x)};
    loop.step = [n](ad_step *s) {
      ad_array &u = s->state[0].arrays[0];
      ad_index i = ad_range(s->tape, 0, n), j = ad_range(s->tape, 0, n < 1000 ? n : 1);
      ad_real other = ad_at(u, n < 1000 ? j : ad_wrap(ad_index_mul(i, i), n));
      s->cost = ad_fold(AD_SUM, ad_square(ad_sub(ad_at(u, i), ad_mul(0.7, other))), i, j);
      u = ad_map(ad_mul(0.9, ad_at(u, i)), i);
      s->done = s->number == 5;
      return AD_OK;
    };
    ASSERT_EQ(loop.Run(tape), AD_OK) << tape.Message();
    ASSERT_EQ(ad_backward(tape, loop.cost), AD_OK) << tape.Message();
    double product = 0;  // the cost is a quadratic form
    for (int64_t k = 0; k < n; k++) product += values[k] * gradient[k];
    EXPECT_NEAR(product, 2 * ad_value(loop.cost), 1e-10 * product);
  }
}

TEST(Checkpoint, AnUndeclaredValueIsANamedError) {
  enum { kOperand, kCost, kInKernel, kArray, kAsState, kInBody, kKinds };
  for (int kind = 0; kind < 4 * kKinds; kind++) {
    Growth g(5);
    bool plain = kind % 2 != 0, late = kind / 2 % 2 != 0;
    if (plain) g.x = g.rate = ad_constant(1);
    double one = 1, gradient = 0;
    ad_real hidden = ad_input(g.tape, 3);
    ad_array array = ad_array_input(g.tape, ad_shape(1), &one, &gradient),
             field = ad_array_filled(g.tape, ad_shape(1), 0);
    g.loop.state.push_back(ad_buffer_arrays(1, &field));
    auto capture = [&](ad_step *s) {
      if (late && s->number < 3) return AD_OK;
      ad_index i = ad_range(s->tape, 0, 1);
      ad_array *own = s->state[2].arrays;
      if (kind / 4 == kOperand) *s->state[0].scalars = ad_mul(*s->state[0].scalars, hidden);
      if (kind / 4 == kCost) s->cost = hidden;
      if (kind / 4 == kInKernel) *own = ad_map(ad_mul(ad_at(*own, i), hidden), i);
      if (kind / 4 == kArray) s->cost = ad_fold(AD_SUM, ad_at(array, i), i);
      if (kind / 4 == kAsState) *own = array;
      if (kind / 4 == kInBody)
        s->cost = ad_parallel_reduce(s->tape, AD_SUM, ad_box_1d(0, 3), Wave::Swell, &hidden);
      return AD_OK;
    };
    EXPECT_EQ(g.RunWith(capture), AD_ERROR_TAPE) << kind;
    EXPECT_EQ(ad_array_status(field), AD_ERROR_TAPE);
    EXPECT_EQ(ad_backward(g.tape, g.loop.cost), AD_ERROR_TAPE);
    EXPECT_TRUE(g.tape.Says("list it among the parameters")) << kind << g.tape.Message();
  }
}

TEST(Checkpoint, AStepsErrorTravelsWithItsCause) {
  Growth g(9);
  auto stray = [](ad_step *s) {
    s->cost = ad_at(ad_array_filled(s->tape, ad_shape(4), 1), s->number);
    return AD_OK;
  };
  EXPECT_EQ(g.RunWith(stray), AD_ERROR_RANGE);
  EXPECT_EQ(g.loop.steps, 4);
  EXPECT_TRUE(g.tape.Says("step 4: ad_at")) << g.tape.Message();
  EXPECT_EQ(ad_backward(g.tape, ad_sin(g.x)), AD_ERROR_RANGE);
  EXPECT_EQ(ad_backward(g.tape, g.rate), AD_OK);

  g.calls = 0;
  EXPECT_EQ(g.loop.Run(g.tape), AD_ERROR_RANGE);  // its state now carries the error
  EXPECT_EQ(g.calls, 0);

  Growth refusing(9);
  EXPECT_EQ(refusing.RunWith([](ad_step *) { return AD_ERROR_CALLBACK; }), AD_ERROR_CALLBACK);
}

TEST(Checkpoint, AStepMayNotChangeAParameter) {
  for (int kind = 0; kind < 3; kind++) {
    Growth g(3);
    ad_array array = ad_array_filled(g.tape, ad_shape(2), 1);
    char flag = 0;
    g.loop.parameters.push_back(ad_buffer_arrays(1, &array));
    g.loop.parameters.push_back(ad_buffer_bytes(1, &flag));
    auto change = [=](ad_step *s) {
      if (kind == 0) *s->parameters[0].scalars = ad_constant(1);
      if (kind == 1) *static_cast<char *>(s->parameters[2].bytes) = 1;
      ad_kernel kernel = ad_kernel_begin(s->tape);
      if (kind == 2) ad_store(kernel, 5, *s->parameters[1].arrays, 0);
      return ad_kernel_run(kernel);
    };
    EXPECT_EQ(g.RunWith(change), AD_ERROR_ARGUMENT);
    EXPECT_TRUE(g.tape.Says("move that buffer into the state")) << g.tape.Message();
    EXPECT_EQ(ad_value(ad_at(array, 0)), 1);
  }
}

TEST(Checkpoint, BadArgumentsAreRefused) {
  const std::function<void(Growth &, ad_time_loop &)> faults[] = {
      [](Growth &, ad_time_loop &loop) { loop.step = nullptr; },
      [](Growth &, ad_time_loop &loop) { loop.budget = 0; },
      [](Growth &, ad_time_loop &loop) { loop.state = nullptr; },
      [](Growth &, ad_time_loop &loop) { loop.parameter_count = -1; },
      [](Growth &g, ad_time_loop &) { g.loop.state[0].count = -1; },
      [](Growth &g, ad_time_loop &) { g.loop.state[0].count = INT64_MAX; },
      [](Growth &g, ad_time_loop &) { g.loop.state[0].bytes = &g; },
      [](Growth &g, ad_time_loop &) { g.loop.parameters[0].scalars = nullptr; }};
  for (const auto &fault : faults) {
    Growth g(3);
    ad_time_loop loop = g.loop.Describe();
    fault(g, loop);
    EXPECT_EQ(ad_checkpoint_loop(g.tape, &loop, &g.loop.cost, nullptr, &g.loop), AD_ERROR_ARGUMENT);
    EXPECT_TRUE(g.tape.Says("ad_checkpoint_loop"));
    EXPECT_EQ(ad_real_status(g.loop.cost), AD_ERROR_ARGUMENT);
    EXPECT_EQ(g.loop.destroyed, 1);
  }
  Growth g(3);
  ad_time_loop unsized = {};
  EXPECT_EQ(ad_checkpoint_loop(g.tape, &unsized, nullptr, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_checkpoint_loop(g.tape, nullptr, nullptr, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(Growth(3).loop.Run(nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(Growth(3).loop.Run(g.tape), AD_ERROR_TAPE);
  g.rate = ad_dual(1, 1);
  EXPECT_EQ(g.loop.Run(g.tape), AD_ERROR_MODE);

  Growth stale(3);
  ad_array released = ad_array_filled(stale.tape, ad_shape(2), 1);
  ad_array_release(released);
  stale.loop.parameters.push_back(ad_buffer_arrays(1, &released));
  EXPECT_EQ(stale.loop.Run(stale.tape), AD_ERROR_STALE);
}

// The state takes a parameter's elements, holds one array twice, and changes its shape.
TEST(Checkpoint, ArraysMayBeSharedAndChangeShape) {
  std::vector<double> x = Numbers(6, 1.1), gradients[2];
  for (int whole = 0; whole < 2; whole++) {
    Loop loop;
    gradients[whole].resize(6);
    Tape tape;
    ad_array source = ad_array_input(tape, ad_shape(3), &x[0], &gradients[whole][0]);
    ad_array first = ad_array_input(tape, ad_shape(3), &x[3], &gradients[whole][3]);
    ad_array state[] = {first, first, source};
    loop.state = {ad_buffer_arrays(3, state)};
    loop.parameters = {ad_buffer_arrays(1, &source)};
    loop.step = [](ad_step *s) {
      ad_array *u = s->state[0].arrays;
      ad_index i = ad_range(s->tape, 0, 4 + s->number), j = ad_wrap(i, 3);
      ad_real mixed = ad_mul(ad_at(u[1], j), ad_at(*s->parameters[0].arrays, j));
      u[0] = ad_map(ad_add(ad_mul(ad_at(u[0], j), ad_at(u[2], j)), mixed), i);
      u[1] = ad_array_copy(u[0]);
      u[2] = s->number % 3 == 1 ? u[0] : *s->parameters[0].arrays;
      s->done = s->number == 6;
      return AD_OK;
    };
    ASSERT_EQ(whole ? loop.RunWhole(tape) : loop.Run(tape), AD_OK) << tape.Message();
    EXPECT_EQ(ad_array_shape(state[1]).extents[0], 10);
    ad_real sum = ad_add(ad_add(Total(tape, state[1]), Total(tape, state[2])), Total(tape, first));
    ASSERT_EQ(ad_backward(tape, sum), AD_OK) << tape.Message();
  }
  for (int k = 0; k < 6; k++) EXPECT_NEAR(gradients[0][k], gradients[1][k], 1e-12);
}

// The state is one number of rank 0 and an empty array. A map gives each step its power.
TEST(Checkpoint, AReplayReadsIndexMapsAtFixedPlaces) {
  const int32_t powers[] = {2, 1, 3};
  double x = 1.1, gradient = 0;
  Loop loop;
  Tape tape;
  ad_array map = ad_array_int32(tape, ad_shape(3), powers);
  ad_array state[] = {ad_array_input(tape, ad_shape{}, &x, &gradient),
                      ad_array_filled(tape, ad_shape(0), 0)};
  loop.state = {ad_buffer_arrays(2, state)};
  loop.step = [&](ad_step *s) {
    ad_real power = ad_index_value(ad_lookup(map, s->number)), value;
    ad_array_unpack(s->state[0].arrays[0], &value);
    value = ad_pow(value, power);
    s->state[0].arrays[0] = ad_array_pack(s->tape, ad_shape{}, &value);
    s->done = s->number + 1 == ad_array_shape(map).extents[0];
    return AD_OK;
  };
  ASSERT_EQ(loop.Run(tape), AD_OK) << tape.Message();
  ad_real result;
  ad_array_unpack(state[0], &result);
  ASSERT_EQ(ad_backward(tape, result), AD_OK) << tape.Message();
  EXPECT_NEAR(gradient, 6 * std::pow(x, 5), 1e-13);
  ad_array_release(map);
  EXPECT_EQ(ad_backward(tape, result), AD_ERROR_STALE);
}

TEST(Checkpoint, LoopsNest) {
  Growth g(12);
  auto twice = [](ad_step *s) {
    *s->state[0].scalars = ad_mul(*s->state[0].scalars, *s->parameters[0].scalars);
    s->done = s->number == 1;
    return AD_OK;
  };
  Loop inner;
  inner.step = twice;
  inner.budget = 200000;
  g.loop.step = [&](ad_step *s) {
    inner.state = {s->state[0]};
    inner.parameters = {s->parameters[0]};
    s->done = s->number == 5;
    return inner.Run(s->tape);
  };
  ASSERT_EQ(g.loop.Run(g.tape), AD_OK) << g.tape.Message();
  g.ExpectGradient();
  ad_tape_reset(g.tape);
}

// The buffers and the loop's struct are gone by the time of the sweep.
ad_real Pendulum(ad_tape *tape, int64_t, const ad_real *x, void *) {
  ad_real motion[] = {x[0], x[1]}, cost;
  ad_buffer state = ad_buffer_scalars(2, motion), parameters = ad_buffer_scalars(1, x + 2);
  ad_time_loop loop = {sizeof loop, nullptr, kAmple, 1, &state, 1, &parameters, nullptr, nullptr};
  loop.step = [](ad_step *s, void *) {
    ad_real *y = s->state[0].scalars;
    y[1] = ad_sub(y[1], ad_mul(0.01, ad_mul(*s->parameters[0].scalars, ad_sin(y[0]))));
    y[0] = ad_add(y[0], ad_mul(0.01, y[1]));
    s->cost = ad_square(y[0]);
    s->done = s->number == 39;
    return AD_OK;
  };
  ad_checkpoint_loop(tape, &loop, &cost, nullptr, nullptr);
  return ad_add(cost, motion[1]);
}

TEST(Checkpoint, PassesTheFiniteDifferenceCheck) {
  Tape tape;
  const double x[] = {1, 0.2, 9.81};
  ad_gradient_report result;
  ASSERT_EQ(ad_check_gradient(tape, Pendulum, 3, x, nullptr, &result, nullptr), AD_OK);
  EXPECT_EQ(result.verdict, AD_CHECK_PASSED) << result.message;
}

TEST(Checkpoint, AnEnsembleOfLoopsRunsInAParallelLoop) {
  struct Ensemble {
    Tape tape{2};
    ad_real x[3], results[8];
  } e;
  const double x[] = {1, 0.2, 9.81};
  double alone[3];
  ASSERT_EQ(ad_gradient(e.tape, Pendulum, 3, x, nullptr, alone, nullptr), AD_OK);
  ad_inputs(e.tape, 3, x, e.x);
  auto member = [](const ad_point *point, void *data) {
    Ensemble *all = static_cast<Ensemble *>(data);
    all->results[point->index[0]] = Pendulum(all->tape, 3, all->x, nullptr);
  };
  ASSERT_EQ(ad_parallel_for(e.tape, ad_box_1d(0, 8), member, &e), AD_OK);
  ASSERT_EQ(ad_backward(e.tape, ad_reduce(AD_SUM, 8, e.results)), AD_OK) << e.tape.Message();
  for (int k = 0; k < 3; k++) EXPECT_NEAR(ad_adjoint(e.tape, e.x[k]), 8 * alone[k], 1e-11);
}

// The drivers share the loop's private tapes.

ad_real Gathered(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  ad_index i = ad_range(tape, 0, 3);
  ad_index where = ad_lookup(*static_cast<ad_array *>(data), i);
  return ad_fold(AD_SUM, ad_square(ad_at(ad_array_pack(tape, ad_shape(n), x), where)), i);
}

TEST(PrivateTape, ADriverSparesArraysRangesAndKernelsAndReadsIndexMaps) {
  enum { kNothing, kArray, kRange, kKernel, kKinds };
  for (int kind = 0; kind < kKinds; kind++) {
    const int32_t places[] = {1, 0, 1};
    double x[] = {2, 5}, gradient[2], own_gradient[2];
    Tape tape;
    ad_array map = ad_array_int32(tape, ad_shape(3), places), array = {};
    ad_index range = {};
    if (kind == kArray) array = ad_array_filled(tape, ad_shape(2), 3);
    if (kind >= kRange) range = ad_range(tape, 0, 2);
    if (kind == kKernel)
      array = ad_map(ad_mul(3, ad_at(ad_array_input(tape, ad_shape(2), x, own_gradient), range)),
                     range);

    ASSERT_EQ(ad_gradient(tape, Gathered, 2, x, nullptr, gradient, &map), AD_OK) << tape.Message();
    EXPECT_EQ(gradient[0], 4);
    EXPECT_EQ(gradient[1], 20);
    EXPECT_EQ(ad_index_status(range), AD_OK);
    if (kind != kArray && kind != kKernel) continue;
    ASSERT_EQ(ad_array_status(array), AD_OK);
    ASSERT_EQ(ad_backward(tape, Total(tape, array)), AD_OK);
    EXPECT_TRUE(kind == kArray || own_gradient[1] == 90);
  }
}

}  // namespace
