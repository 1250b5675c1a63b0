// External functions: their derivatives, the order and thread of their callbacks, and failures.
#define AD_NO_INLINE
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <cmath>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "support/tape.hpp"

namespace {

// Solves A x = b, for the inputs a00, a01, a10, a11, b0 and b1.
struct Solver {
  std::array<double, 4> a;
  std::array<double, 2> x;

  std::array<double, 2> Solve(double b0, double b1, bool transposed) const {
    double upper = a[transposed ? 2 : 1], lower = a[transposed ? 1 : 2];
    double determinant = a[0] * a[3] - upper * lower;
    return {(a[3] * b0 - upper * b1) / determinant, (a[0] * b1 - lower * b0) / determinant};
  }
};

ad_status SolverReverse(ad_sweep *sweep, void *data) {
  const Solver &solver = *static_cast<Solver *>(data);
  auto by_b =
      solver.Solve(ad_sweep_output_adjoint(sweep, 0), ad_sweep_output_adjoint(sweep, 1), true);
  for (int k = 0; k < 4; k++) ad_sweep_add_input_adjoint(sweep, k, -by_b[k / 2] * solver.x[k % 2]);
  for (int k = 0; k < 2; k++) ad_sweep_add_input_adjoint(sweep, 4 + k, by_b[k]);
  return AD_OK;
}

ad_status SolverForward(const double *in, double *out, void *data) {
  const Solver &solver = *static_cast<Solver *>(data);
  auto x = solver.x;
  auto tangents =
      solver.Solve(in[4] - in[0] * x[0] - in[1] * x[1], in[5] - in[2] * x[0] - in[3] * x[1], false);
  out[0] = tangents[0];
  out[1] = tangents[1];
  return AD_OK;
}

// Overwrites b with x.
void Solve(std::array<ad_real, 6> &system) {
  const ad_external function = {sizeof function,
                                "solve",
                                SolverReverse,
                                SolverForward,
                                [](void *data) { delete static_cast<Solver *>(data); },
                                0,
                                nullptr};
  auto *solver = new Solver;
  for (int k = 0; k < 4; k++) solver->a[k] = ad_value(system[k]);
  solver->x = solver->Solve(ad_value(system[4]), ad_value(system[5]), false);
  EXPECT_EQ(ad_external_call(&function, 6, system.data(), 2, solver->x.data(), &system[4], solver),
            AD_OK);
}

// The system [[p, 1], [q^2, 3]] x = (p, q), where x0 + 2 x1 is (3p - q + 2pq - 2pq^2) / (3p - q^2).
ad_real ThroughSolver(ad_real p, ad_real q) {
  std::array<ad_real, 6> system = {p, ad_constant(1.0), ad_square(q), ad_constant(3.0), p, q};
  Solve(system);
  return ad_add(system[4], ad_mul(2, system[5]));
}

TEST(External, ALinearSolverServesEveryMode) {
  const double value = -4.0 / 2, by_p = (-1 * 2 + 4 * 3) / 4.0, by_q = (-13 * 2 - 4 * 4) / 4.0;
  ad_real plain = ThroughSolver(ad_constant(2.0), ad_constant(2.0));
  EXPECT_EQ(ad_value(plain), value);
  EXPECT_EQ(ad_tangent(plain), 0);
  EXPECT_EQ(ad_tangent(ThroughSolver(ad_dual(2.0, 1.0), ad_dual(2.0, 10.0))), by_p + 10 * by_q);
  Tape tape;
  ad_real p = ad_input(tape, 2.0), q = ad_input(tape, 2.0), result = ThroughSolver(p, q);
  for (int sweep = 0; sweep < 2; sweep++) {
    ASSERT_EQ(ad_backward(tape, result), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, p), by_p);
    EXPECT_EQ(ad_adjoint(tape, q), by_q);
  }
}

// Doubles its input, and runs a test's own code in its callbacks.
struct Probe {
  std::function<ad_status(ad_sweep *)> in_reverse = [](ad_sweep *) { return AD_OK; };
  std::function<void()> in_destroy = [] {};
  std::atomic<int> destroyed{0};
  ad_external function = {sizeof function, "probe", Reverse, nullptr, Destroy, 0, nullptr};

  ad_real Twice(ad_real x) {
    double value = 2 * ad_value(x);
    ad_external_call(&function, 1, &x, 1, &value, &x, this);
    return x;
  }
  static ad_status Reverse(ad_sweep *sweep, void *data) {
    ad_sweep_add_input_adjoint(sweep, 0, 2 * ad_sweep_output_adjoint(sweep, 0));
    return static_cast<Probe *>(data)->in_reverse(sweep);
  }
  static void Destroy(void *data) {
    static_cast<Probe *>(data)->destroyed++;
    static_cast<Probe *>(data)->in_destroy();
  }
};

TEST(External, CallbacksRunOnTheSweepingThreadInReverseOrder) {
  const int threads = 4, calls = 20;
  std::vector<Probe> probes(threads * calls);
  Tape tape(threads);
  std::vector<int> next(threads, calls - 1);
  const std::thread::id sweeper = std::this_thread::get_id();
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0), sum = ad_constant(0.0);
#pragma omp parallel for num_threads(threads) reduction(+ : sum)
  for (int thread = 0; thread < threads; thread++)
    for (int call = 0; call < calls; call++) {
      Probe &probe = probes[thread * calls + call];
      probe.in_reverse = [&next, sweeper, thread, call](ad_sweep *) {
        EXPECT_EQ(std::this_thread::get_id(), sweeper);
        EXPECT_EQ(next[thread]--, call);
        return AD_OK;
      };
      sum = ad_add(sum, probe.Twice(ad_mul(x, y)));
    }
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 6 * threads * calls);
  EXPECT_EQ(next, std::vector<int>(threads, -1));
}

TEST(External, ThreadSafeCallbacksShareInputs) {
  Probe probe;
  probe.function.flags = AD_EXTERNAL_THREAD_SAFE;
  const int calls = 4000;
  Tape tape(3);
  ad_real x = ad_watch(ad_mul(ad_input(tape, 1.0), ad_input(tape, 1.0))), sum = ad_constant(0.0);
#pragma omp parallel for num_threads(5) reduction(+ : sum)
  for (int call = 0; call < calls; call++) sum = ad_add(sum, probe.Twice(probe.Twice(x)));
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 4 * calls);
  ad_tape_reset(tape);
  EXPECT_EQ(probe.destroyed, 2 * calls);
}

ad_status Reversal(ad_sweep *sweep, void *data) {
  std::vector<double> adjoints(*static_cast<int *>(data));
  const auto count = static_cast<int64_t>(adjoints.size());
  for (int64_t k = 0; k < count; k++) adjoints[k] = ad_sweep_output_adjoint(sweep, count - 1 - k);
  ad_sweep_add_input_adjoints(sweep, adjoints.data());
  return AD_OK;
}

TEST(External, ManyInputsMayRepeatOrBeConstants) {
  for (int count : {3, 255, 300, 40000}) {
    Tape tape(2);
    ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 1.0);
    const ad_real kinds[] = {ad_mul(2, x), ad_constant(1.0), ad_mul(x, y)};
    std::vector<ad_real> array(count);
    std::vector<double> values(count);
    double by_x = 0;
    for (int k = 0; k < count; k++) {
      array[k] = kinds[k % 3];
      values[count - 1 - k] = ad_value(array[k]);
      by_x += (count - 1 - k) * (k % 3 == 0 ? 2 : k % 3 - 1);
    }
    const ad_external function = {sizeof function, "reversal", Reversal, nullptr,
                                  nullptr,         0,          nullptr};
    ASSERT_EQ(ad_external_call(&function, count, array.data(), count, values.data(), array.data(),
                               &count),
              AD_OK);
    ad_real sum = ad_constant(0.0);
#pragma omp parallel for num_threads(3) reduction(+ : sum)
    for (int k = 0; k < count; k++) sum = ad_add(sum, ad_mul(k, array[k]));
    ASSERT_EQ(ad_backward(tape, sum), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x), by_x);
  }
}

TEST(External, TheDestructorRunsOnceWhateverHappens) {
  Probe probe;
  {
    Tape tape;
    ad_real x = ad_input(tape, 1.0);
    probe.Twice(x);
    EXPECT_EQ(probe.destroyed, 0);
    ad_tape_reset(tape);
    EXPECT_EQ(probe.destroyed, 1);
    EXPECT_EQ(ad_real_status(probe.Twice(x)), AD_ERROR_STALE);
    EXPECT_EQ(ad_real_status(probe.Twice(ad_constant(1.0))), AD_OK);
    EXPECT_EQ(ad_real_status(probe.Twice(ad_dual(1.0, 1.0))), AD_ERROR_UNSUPPORTED);
    EXPECT_EQ(ad_external_call(&probe.function, -1, &x, 0, nullptr, nullptr, &probe),
              AD_ERROR_ARGUMENT);
    EXPECT_EQ(probe.destroyed, 5);
    probe.Twice(ad_input(tape, 1.0));
  }
  EXPECT_EQ(probe.destroyed, 6);

  for (size_t limit = 10000; limit < 100000; limit += 2000) {
    probe.destroyed = 0;
    Tape tape(1, nullptr, limit);
    ad_real input = ad_input(tape, 1.0), x = input;
    for (int call = 0; call < 200; call++) x = probe.Twice(x);
    EXPECT_EQ(ad_value(x), std::ldexp(1, 200));
    ad_status status = ad_backward(tape, x);
    EXPECT_TRUE(status == AD_OK ? ad_adjoint(tape, input) == ad_value(x)
                                : status == AD_ERROR_MEMORY);
    ad_tape_reset(tape);
    EXPECT_EQ(probe.destroyed, 200) << limit;
  }
}

TEST(External, AFailedCallbackFailsOnlyThatSweep) {
  Probe probe;
  Tape tape;
  ad_real x = ad_input(tape, 1.0), y = probe.Twice(x);
  probe.in_reverse = [](ad_sweep *) { return AD_ERROR_CALLBACK; };
  EXPECT_EQ(ad_backward(tape, y), AD_ERROR_CALLBACK);
  EXPECT_TRUE(tape.Says("probe"));
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, x)));
  probe.in_reverse = [](ad_sweep *sweep) {
    EXPECT_TRUE(std::isnan(ad_sweep_output_adjoint(sweep, 1)));
    ad_sweep_add_input_adjoint(sweep, -1, 1);
    return AD_OK;
  };
  EXPECT_EQ(ad_backward(tape, y), AD_ERROR_RANGE);
  EXPECT_TRUE(tape.Says("used output 1, but it has 1"));
  probe.in_reverse = [](ad_sweep *) { return AD_OK; };
  ASSERT_EQ(ad_backward(tape, y), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 2);
}

TEST(External, AMissingOrFailingModeIsCarriedByTheOutputs) {
  Probe probe;
  Tape tape;
  probe.function.forward = [](const double *, double *, void *) { return AD_ERROR_RANGE; };
  EXPECT_EQ(ad_real_status(probe.Twice(ad_dual(1.0, 1.0))), AD_ERROR_RANGE);
  probe.function.reverse = nullptr;
  ad_real y = probe.Twice(ad_input(tape, 4.0));
  EXPECT_EQ(ad_value(y), 8);
  EXPECT_EQ(ad_backward(tape, y), AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(tape.Says("reverse callback"));
  probe.function.size = 0;
  EXPECT_EQ(ad_real_status(probe.Twice(ad_input(tape, 4.0))), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_external_call(nullptr, 0, nullptr, 0, nullptr, nullptr, nullptr), AD_ERROR_ARGUMENT);
}

TEST(External, ACallbackMayUseAnyTapeButItsOwn) {
  Probe probe;
  Tape tape;
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0), z = probe.Twice(ad_mul(x, y));
  auto use_both = [&] {
    EXPECT_EQ(ad_real_status(ad_mul(x, y)), AD_ERROR_BUSY);
    EXPECT_EQ(ad_real_status(ad_input(tape, 1.0)), AD_ERROR_BUSY);
    EXPECT_EQ(ad_backward(tape, x), AD_ERROR_BUSY);
    Tape inner;
    ad_real a = ad_input(inner, 2.0);
    EXPECT_EQ(ad_backward(inner, ad_mul(a, ad_input(inner, 7.0))), AD_OK);
    EXPECT_EQ(ad_adjoint(inner, a), 7);
  };
  probe.in_reverse = [&](ad_sweep *) { return use_both(), AD_OK; };
  probe.in_destroy = use_both;
  ASSERT_EQ(ad_backward(tape, z), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 6);
  for (auto end : {ad_tape_reset, ad_tape_destroy}) {
    probe.in_reverse = [&](ad_sweep *) { return end(tape), AD_OK; };
    EXPECT_EQ(ad_backward(tape, z), AD_ERROR_BUSY);
    ad_tape_reset(tape);
    x = ad_input(tape, 1.0), y = ad_input(tape, 3.0), z = probe.Twice(ad_mul(x, y));
  }
  ad_tape_reset(tape);
}

TEST(External, ASweepMasksTrapsAndRestoresThem) {
  Probe probe;
  Tape tape;
  ad_real y = probe.Twice(ad_input(tape, 1.0));
  probe.in_reverse = [](ad_sweep *) { return fegetexcept() == 0 ? AD_OK : AD_ERROR_CALLBACK; };
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID);
  const int enabled = fegetexcept();
  ad_status status = ad_backward(tape, y);
  EXPECT_EQ(fegetexcept(), enabled);
  fedisableexcept(FE_ALL_EXCEPT);
  EXPECT_EQ(status, AD_OK);
}

}  // namespace
