// Programs that are meant to break the threaded tape. Most use small integers, so that any order of
// addition gives the exact gradient.
#define AD_NO_INLINE
#include <gtest/gtest.h>
#include <omp.h>

#include <array>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "support/tape.hpp"

namespace {

using Reals = std::vector<ad_real>;

Reals Inputs(ad_tape *tape, int count) {
  Reals x(count);
  for (int k = 0; k < count; k++) x[k] = ad_input(tape, k % 7);
  return x;
}

// Reads an element of its own, a far one, and one that every term reads.
ad_real Term(const Reals &x, int k) { return ad_mul(ad_mul(x[k], x[x.size() - 1 - k]), x[1]); }

void ExpectGradientOfAllTerms(ad_tape *tape, const Reals &x, ad_real sum) {
  ASSERT_EQ(ad_backward(tape, sum), AD_OK) << ad_tape_message(tape);
  for (size_t k = 0; k < x.size(); k++)
    ASSERT_EQ(ad_adjoint(tape, x[k]), 2 * ad_value(x[x.size() - 1 - k]) + (k == 1) * ad_value(sum))
        << k;
}

void OnThreads(int count, const std::function<void(int)> &work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int k = 0; k < count; k++) threads.emplace_back(work, k);
  for (std::thread &thread : threads) thread.join();
}

TEST(Threads, EveryScheduleGivesTheGradient) {
  Tape tape(3);
  const int n = 6000;
  for (omp_sched_t kind : {omp_sched_static, omp_sched_dynamic, omp_sched_guided, omp_sched_auto})
    for (int chunk : {0, 1, 100}) {
      omp_set_schedule(kind, chunk);
      Reals x = Inputs(tape, n);
      ad_real sum = ad_constant(0.0);
#pragma omp parallel for num_threads(chunk == 1 ? 2 : 7) schedule(runtime) reduction(+ : sum)
      for (int k = 0; k < n; k++) sum = ad_add(sum, Term(x, k));
      ExpectGradientOfAllTerms(tape, x, sum);
      ad_tape_reset(tape);
    }
}

TEST(Threads, EachOpenMPReductionHasItsGradient) {
  Tape tape;
  const int n = 40;
  Reals x(n);
  ad_real high = ad_constant(-INFINITY), low = ad_constant(INFINITY), product = ad_constant(1.0);
#pragma omp parallel for num_threads(7) reduction(ad_maximum                                    \
                                                  : high) reduction(ad_minimum                  \
                                                                    : low) reduction(ad_product \
                                                                                     : product)
  for (int k = 0; k < n; k++) {
    x[k] = ad_input(tape, k == 11 ? 4 : k == 30 ? 0.5 : 1);
    high = ad_max(high, x[k]);
    low = ad_min(low, x[k]);
    product = ad_mul(product, x[k]);
  }
  ASSERT_EQ(ad_backward(tape, ad_add(ad_add(ad_mul(10, high), ad_mul(100, low)), product)), AD_OK);
  for (int k = 0; k < n; k++) EXPECT_EQ(ad_adjoint(tape, x[k]), k == 11 ? 10.5 : k == 30 ? 104 : 2);
}

// Each step adds a cell's two neighbours, so an adjoint spreads like a row of Pascal's triangle.
TEST(Threads, BarriersCarryAStencilThroughTime) {
  Tape tape(3);
  const int n = 15000, steps = 6;
  Reals x = Inputs(tape, n);
  std::array<Reals, 2> state = {x, x};
#pragma omp parallel num_threads(3)
  for (int step = 0; step < steps; step++) {
    const Reals &old = state[step % 2];
#pragma omp for
    for (int k = 0; k < n; k++) state[1 - step % 2][k] = ad_add(old[k], old[(k + 1) % n]);
  }
  const double pascal[] = {1, 6, 15, 20, 15, 6, 1};
  for (int cell : {n / 3 - 3, n - 2}) {
    ASSERT_EQ(ad_backward(tape, state[0][cell]), AD_OK);
    for (int k = 0; k < n; k++)
      ASSERT_EQ(ad_adjoint(tape, x[(cell + k) % n]), k <= steps ? pascal[k] : 0);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): a tree of tasks
ad_real SumByTasks(const Reals *x, int begin, int end) {
  if (end - begin == 1) return Term(*x, begin);
  ad_real left, right;
#pragma omp task shared(left) if (end - begin > 8)
  left = SumByTasks(x, begin, (begin + end) / 2);
  right = SumByTasks(x, (begin + end) / 2, end);
#pragma omp taskwait
  return ad_add(left, right);
}

TEST(Threads, TasksFormATree) {
  Tape tape;
  Reals x = Inputs(tape, 5000);
  ad_real sum;
#pragma omp parallel num_threads(5)
#pragma omp single
  sum = SumByTasks(&x, 0, 5000);
  ExpectGradientOfAllTerms(tape, x, sum);
}

TEST(Threads, RegionsNest) {
  Tape tape;
  const int rows = 6, columns = 1000, levels = omp_get_max_active_levels();
  Reals x = Inputs(tape, rows * columns);
  ad_real sum = ad_constant(0.0);
  omp_set_max_active_levels(2);
#pragma omp parallel for num_threads(3) reduction(ad_sum : sum)
  for (int row = 0; row < rows; row++) {
#pragma omp parallel for num_threads(2) reduction(ad_sum : sum)
    for (int k = 0; k < columns; k++) sum = ad_add(sum, Term(x, row * columns + k));
  }
  omp_set_max_active_levels(levels);
  ExpectGradientOfAllTerms(tape, x, sum);
}

TEST(Threads, CriticalSectionsAndAtomicAddsShareASum) {
  Tape tape;
  const int n = 6000;
  Reals x = Inputs(tape, n);
  ad_real locked = ad_constant(0.0), atomic = ad_constant(0.0);
#pragma omp parallel for num_threads(4) schedule(dynamic)
  for (int k = 0; k < n; k++) {
    ad_real term = Term(x, k);
    ad_atomic_add(&atomic, term);
#pragma omp critical
    locked = ad_add(locked, term);
  }
  ExpectGradientOfAllTerms(tape, x, locked);
  ExpectGradientOfAllTerms(tape, x, atomic);
}

TEST(Threads, ALockThatChangesHandsAtEveryStatementCostsLittle) {
  Tape tape;
  const int turns = 3000, threads = 3;
  ad_real x = ad_input(tape, 1.0), sum = ad_input(tape, 0.0);
  std::mutex lock;
  std::condition_variable changed;
  int turn = 0;
  OnThreads(threads, [&](int thread) {
    for (int own = thread; own < turns; own += threads) {
      std::unique_lock<std::mutex> held(lock);
      changed.wait(held, [&] { return turn == own; });
      sum = ad_add(sum, ad_mul(turn++, x));
      changed.notify_all();
    }
  });
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), turns * (turns - 1) / 2);
  EXPECT_LE(ad_tape_peak_bytes(tape), 256U * turns);
}

TEST(Threads, ThoseThatComeAndGoTakeOverIdleLanes) {
  Tape tape;
  const int rounds = 100, threads = 3;
  Reals x = Inputs(tape, rounds * threads), sums(threads, ad_constant(0.0));
  for (int round = 0; round < rounds; round++)
    OnThreads(threads, [&](int thread) {
      ad_real &sum = sums[(thread + round) % threads];
      sum = ad_add(sum, Term(x, round * threads + thread));
    });
  ExpectGradientOfAllTerms(tape, x, ad_add(ad_add(sums[0], sums[1]), sums[2]));
  EXPECT_LT(ad_tape_bytes(tape), 200000U);
}

TEST(Threads, APoolNoticesResetAndDestroyedTapes) {
  const int threads = 4;
  Reals old(threads, ad_constant(0.0));
  for (int life = 0; life < 6; life++) {
    Tape tape;
    for (int round = 0; round < 3; round++) {
      Reals x = Inputs(tape, threads);
      ad_real sum = ad_constant(0.0);
#pragma omp parallel for num_threads(threads) reduction(+ : sum)
      for (int k = 0; k < threads; k++) {
        ad_status expected = life + round == 0 ? AD_OK : AD_ERROR_STALE;
        EXPECT_EQ(ad_real_status(ad_mul(old[k], old[k])), expected);
        EXPECT_EQ(ad_real_status(ad_add(old[k], x[k])), expected);
        old[k] = Term(x, k);
        sum = ad_add(sum, old[k]);
      }
      ExpectGradientOfAllTerms(tape, x, sum);
      if (round < 2) ad_tape_reset(tape);
    }
  }
}

TEST(Threads, HundredsOfTapesLiveAndDieInsideARegion) {
  Tape shared;
  const int count = 200;
  Reals x = Inputs(shared, count);
  std::vector<ad_tape *> tapes(count);
  std::vector<Reals> inputs(count);
  ad_real shared_sum = ad_constant(0.0);
#pragma omp parallel num_threads(5) reduction(+ : shared_sum)
  {
#pragma omp for schedule(dynamic)
    for (int k = 0; k < count; k++) {
      tapes[k] = ad_tape_create(nullptr);
      inputs[k] = Inputs(tapes[k], 10 + k % 9);
    }
#pragma omp for schedule(static, 3)
    for (int k = 0; k < count; k++) {
      ad_real sum = ad_constant(0.0);
      for (int j = 0; j < 10 + k % 9; j++) sum = ad_add(sum, Term(inputs[k], j));
      shared_sum = ad_add(shared_sum, Term(x, k));
      ExpectGradientOfAllTerms(tapes[k], inputs[k], sum);
      ad_tape_destroy(tapes[k]);
    }
  }
  ExpectGradientOfAllTerms(shared, x, shared_sum);
}

TEST(Threads, AllDualsShareADirection) {
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for num_threads(4) reduction(+ : sum)
  for (int k = 0; k < 100; k++) sum = ad_add(sum, ad_square(ad_dual(k, 1.0)));
  EXPECT_EQ(ad_tangent(sum), 9900);
}

// Threads update cells, each under its own lock, and carry a dual beside every taped value. The
// duals are the oracle: they take the same interleaving, and never touch the tape.
class RandomProgram {
 public:
  RandomProgram(ad_tape *tape, unsigned seed) : tape_(tape), seed_(seed), cells_(2 + seed % 600) {
    std::mt19937 random(seed);
    for (Cell &cell : cells_) {
      double value = Uniform(random), tangent = Uniform(random);
      cell.pair = {ad_input(tape, value), ad_dual(value, tangent)};
      inputs_.push_back(cell.pair);
    }
  }

  void Check(int threads, int statements) {
    OnThreads(threads, [&](int thread) { Run(seed_++ * 64 + thread, statements); });
    Pair total = {};
    for (const Cell &cell : cells_)
      for (int mode : {0, 1}) total[mode] = ad_add(total[mode], cell.pair[mode]);
    ASSERT_EQ(ad_backward(tape_, total[0]), AD_OK);
    double along = 0, size = 0;
    for (const Pair &input : inputs_) {
      along += ad_adjoint(tape_, input[0]) * ad_tangent(input[1]);
      size += std::fabs(ad_adjoint(tape_, input[0]));
    }
    EXPECT_GT(size, 1e-3);
    EXPECT_NEAR(along, ad_tangent(total[1]), 1e-10 * size);
  }

 private:
  using Pair = std::array<ad_real, 2>;
  struct Cell {
    std::mutex lock;
    Pair pair;
  };

  static double Uniform(std::mt19937 &random) {
    return std::uniform_real_distribution<double>(-1, 1)(random);
  }

  // Every step keeps most of `own`, so that no early fault fades from the gradient.
  static ad_real Step(unsigned choice, ad_real own, ad_real other) {
    const double weight = 1e-3;
    if (choice == 0) return ad_add(own, ad_mul(weight, ad_sin(ad_mul(own, other))));
    if (choice == 1) return ad_sub(own, ad_mul(weight, ad_max(own, other)));
    return ad_fma(weight, ad_sub(other, own), own);
  }

  void Run(unsigned seed, int statements) {
    std::mt19937 random(seed);
    const unsigned longest_burst = 1U << random() % 12;
    Pair own = inputs_[random() % inputs_.size()];
    for (int done = 0; done < statements;) {
      Cell &cell = cells_[random() % cells_.size()];
      std::unique_lock<std::mutex> held(cell.lock);
      Pair seen = cell.pair;
      for (int mode : {0, 1}) cell.pair[mode] = Step(done % 3, seen[mode], own[mode]);
      held.unlock();
      if (random() % 4 == 0) std::this_thread::yield();
      for (unsigned burst = 1 + random() % longest_burst; burst > 0; burst--, done++) {
        unsigned choice = random() % 3;
        const Pair &other = burst % 2 ? seen : inputs_[random() % inputs_.size()];
        for (int mode : {0, 1}) own[mode] = Step(choice, own[mode], other[mode]);
      }
    }
  }

  ad_tape *tape_;
  std::atomic<unsigned> seed_;
  std::vector<Cell> cells_;
  std::vector<Pair> inputs_;
};

TEST(Threads, RandomProgramsAgreeWithForwardModeLarge) {
  Tape tape(3);
  for (unsigned seed = 0; seed < 24; seed++) {
    SCOPED_TRACE(seed);
    RandomProgram program(tape, seed * seed * 7);
    for (int phase = 0; phase < 2; phase++) program.Check(2 + static_cast<int>(seed % 5), 5000);
    ad_tape_reset(tape);
  }
}

}  // namespace
