// Checkpointed loops, drivers and the workload `burgers`, over ranks.
#ifndef ADFOLD_TESTS_MPI_LOOPS_HPP
#define ADFOLD_TESTS_MPI_LOOPS_HPP

#include <adfold/adfold.hpp>

#include "burgers.h"
#include "failures.hpp"
#include "traffic.h"

using Step = std::function<ad_status(ad_step *)>;

inline ad_status RunLoop(ad_tape *tape, ad_buffer state, size_t budget, const Step &step) {
  ad_time_loop loop{};
  loop.size = sizeof loop;
  loop.step = [](ad_step *s, void *data) { return (*static_cast<Step *>(data))(s); };
  loop.destroy = [](void *data) { delete static_cast<Step *>(data); };
  loop.budget = budget;
  loop.state_count = 1;
  loop.state = &state;
  return ad_checkpoint_loop(tape, &loop, nullptr, nullptr, new Step(step));
}

enum { kSteps = 60, kWidth = 2000 };

inline ad_real Mixed(ad_real own, ad_real passed, ad_real total) {
  return ad_add(own, ad_mul(0.02, ad_mul(passed, ad_cos(total))));
}

inline ad_status Mix(ad_step *step) {
  ad_real &x = step->state->scalars[0];
  ad_real passed = Passed(step->tape, x);
  x = Mixed(x, passed, Total(step->tape, x));
  step->done = step->number == kSteps - 1;
  return AD_OK;
}

// The ranks' states differ in size, so alone each would keep another number of checkpoints.
inline Program MixingLoop(const Step &step) {
  return {Noisy(1),
          [=](ad_tape *tape, Values x) {
            x.resize(static_cast<size_t>(kWidth) * (rank == last ? 4 : 1 + rank % 3));
            EXPECT_EQ(RunLoop(tape, ad_buffer_scalars(Count(x), x.data()), 2000000, step), AD_OK)
                << ad_tape_message(tape);
            return Values{x[0]};
          },
          [](const std::vector<Values> &all, int owner) {
            Values x = Joined(all), next = x;
            for (int k = 0; k < kSteps; k++, x = next)
              for (int r = 0; r < size; r++)
                next[r] = Mixed(x[r], x[(r + last) % size], ad_reduce(AD_SUM, size, x.data()));
            return Values{x[owner]};
          }};
}

TEST(TimeLoop, RunsTracedLoopsAndMessagesOnAModelsOwnViews) {
  struct Model {
    ad_tape *tape;
    adfold::view<adfold::real> own, passed;
    adfold::time_loop loop;
  };
  std::unique_ptr<Model> kept;
  const int steps = 3;
  Compare({Noisy(2),
           [&](ad_tape *tape, const Values &x) {
             kept = std::make_unique<Model>();
             Model &m = *kept;
             m.tape = tape;
             m.own = adfold::view<adfold::real>(Pack(tape, x));
             m.passed = {tape, 2};
             m.loop.state(m.own).work(m.passed).tape_pointer(m.tape);
             m.loop.run(tape, 2000000, [&m](ad_step &step) {
               ad_mpi_sendrecv(m.tape, WORLD, ad_mpi_array(m.own.array()), Next(),
                               ad_mpi_array(m.passed.array()), Previous(), 0);
               adfold::parallel_for(m.tape, adfold::box(0, 2),
                                    [&](adfold::index i) { m.own(i) *= sin(m.passed(1 - i)); });
               step.done = step.number + 1 == steps;
             });
             return Unpack(m.own.array(), 2);
           },
           [](std::vector<Values> all, int owner) {
             std::vector<Values> next = all;
             for (int k = 0; k < steps; k++, all = next)
               for (int r = 0; r < size; r++)
                 for (int i = 0; i < 2; i++)
                   next[r][i] = ad_mul(all[r][i], ad_sin(Of(all, r - 1)[1 - i]));
             return all[owner];
           }});
}

TEST(TimeLoop, KeepsOneScheduleAndOneModeOnAllRanks) {
  int replays = 0;
  Program program = MixingLoop([&](ad_step *step) {
    replays += step->is_replay;
    return Mix(step);
  });
  for (Mode mode : {kForward, kReverse}) CompareIn(mode, size > 1 ? 0 : -1, program);
  EXPECT_GT(replays, 3 * kSteps) << "two sweeps take fewer if every state is kept";
}

TEST(TimeLoop, TriesAgainOnAllRanksWhenOneNeedsMoreMemory) {
  for (bool in_replay : {false, true}) {
    int refusals = 0;
    CompareIn(kReverse, -1, MixingLoop([&](ad_step *step) {
                if (rank == last && step->number == kSteps - 5 && step->is_replay == in_replay)
                  refusals +=
                      ad_array_status(ad_array_filled(step->tape, ad_shape(80000), 0)) != AD_OK;
                return Mix(step);
              }));
    EXPECT_TRUE(rank != last || refusals > 0);
  }
}

TEST(TimeLoop, EndsOnAllRanksWhenOneLeavesAStep) {
  for (bool in_replay : {false, true})
    ExpectFailure(AD_ERROR_CALLBACK, "step 7", [=](ad_tape *tape, ad_real x) {
      ad_status status = RunLoop(tape, ad_buffer_scalars(1, &x), 1 << 20, [=](ad_step *step) {
        bool leaves = rank == last && step->number == 7 && step->is_replay == in_replay;
        return leaves ? AD_ERROR_CALLBACK : Mix(step);
      });
      EXPECT_EQ(status, in_replay ? AD_OK : AD_ERROR_CALLBACK);
      return x;
    });
}

TEST(TimeLoop, FailsOnAllRanksWhenOneCannotStartOrSweep) {
  ExpectFailure(AD_ERROR_MEMORY, "budget", [](ad_tape *tape, ad_real x) {
    EXPECT_EQ(RunLoop(tape, ad_buffer_scalars(1, &x), rank == last ? 100 : 1 << 20, Mix),
              AD_ERROR_MEMORY);
    return x;
  });
  ExpectFailure(AD_ERROR_STALE, "stale", [](ad_tape *tape, ad_real x) {
    EXPECT_EQ(RunLoop(tape, ad_buffer_scalars(1, &x), 1 << 20, Mix), AD_OK);
    MPI_Barrier(WORLD);
    return rank == last ? Stale(1) : x;
  });
  if (size == 1) return;
  ExpectFailure(AD_ERROR_MPI, "some ranks are done", [](ad_tape *tape, ad_real x) {
    RunLoop(tape, ad_buffer_scalars(1, &x), 1 << 20, [](ad_step *step) {
      step->done = rank == last;
      return AD_OK;
    });
    return x;
  });
}

// The last rank's input reaches the others, which may have none of their own.
inline void SquareOfLast(ad_tape *tape, int64_t n, const ad_real *x, int64_t, ad_real *y,
                         void *spoils) {
  *y = n > 0 ? ad_square(*x) : ad_constant(0);
  if (spoils && rank == last)
    *y = Stale(1);
  else
    ad_mpi_broadcast(tape, WORLD, One(*y), last);
}

TEST(Drivers, RunTogetherAndFailTogether) {
  Tape tape;
  double x = 3, one = 1, seed = rank + 1, y = 0, product = 0;
  int64_t n = rank == last;
  EXPECT_EQ(ad_vector_jacobian(tape, SquareOfLast, n, &x, 1, &seed, &y, &product, &x),
            AD_ERROR_STALE);
  EXPECT_EQ(ad_jacobian_vector(tape, SquareOfLast, n, &x, 1, &one, &y, &product, nullptr), AD_OK);
  EXPECT_TRUE(y == 9 && product == 6);
  EXPECT_EQ(ad_vector_jacobian(tape, SquareOfLast, n, &x, 1, &seed, &y, &product, nullptr), AD_OK);
  EXPECT_TRUE(n == 0 || product == 3 * size * (size + 1));
}

// Rank 0 holds the sums of the ranks' squares and cubes.
inline void Moments(ad_tape *tape, int64_t, const ad_real *x, int64_t, ad_real *y, void *) {
  const ad_real own[] = {ad_square(*x), ad_mul(*x, ad_square(*x))};
  y[0] = y[1] = ad_constant(0);
  ad_mpi_reduce(tape, WORLD, AD_SUM, ad_mpi_scalars(2, own), ad_mpi_scalars(2, y), 0);
}

TEST(Drivers, GiveEachRankTheJacobianByItsOwnInputs) {
  Tape tape;
  double x = rank + 2, y[2], jacobian[2];
  EXPECT_EQ(ad_jacobian(tape, Moments, 1, &x, 2, y, jacobian, nullptr), AD_OK);
  ExpectAgreement({jacobian[0], jacobian[1]}, {2 * x, 3 * x * x}, "entry");
}

struct Burgers {
  explicit Burgers(const char *scale)
      : row(expected_read(BENCH_FOLDER "/expected.csv", "burgers", scale)),
        p(burgers_create(row.n)),
        band(burgers_band_of(WORLD, row.n)),
        gradient(static_cast<size_t>(row.n)) {}
  Burgers(const Burgers &) = delete;
  Burgers &operator=(const Burgers &) = delete;
  ~Burgers() { problem_destroy(&p); }

  // The whole gradient, and then the value.
  Numbers Check(ad_real cost) {
    EXPECT_EQ(ad_mpi_backward(tape, cost), AD_OK) << ad_tape_message(tape);
    reverse = take_traffic();
    burgers_share(&band, gradient.data());
    EXPECT_LE(expected_error(row, ad_value(cost), gradient.data(), row.n), TOLERANCE);
    Numbers all = gradient;
    all.push_back(ad_value(cost));
    return all;
  }

  expected row;
  problem p;
  burgers_band band;
  Numbers gradient;
  traffic reverse{};
  Tape tape;
};

inline void CheckBurgers(const char *scale) {
  Burgers b(scale);
  Numbers first;
  for (int run = 0; run < 2; run++) {
    ad_tape_reset(b.tape);
    double start = MPI_Wtime();
    MPI_Barrier(WORLD);
    take_traffic();
    ad_real cost = burgers_record(b.tape, &b.band, &b.p, b.gradient.data());
    traffic forward = take_traffic();
    Numbers all = b.Check(cost);
    if (run == 0) first = all;
    EXPECT_EQ(std::memcmp(all.data(), first.data(), all.size() * sizeof(double)), 0);
    EXPECT_GE(b.reverse.messages, 2 * BURGERS_STEPS);
    EXPECT_LE(b.reverse.messages, forward.messages);
    EXPECT_LE(forward.collectives + b.reverse.collectives, 2 + PollsSince(start));
  }
}

TEST(BurgersOnRanks, IsRightRepeatsItsBitsAndSendsNoMoreInReverse) { CheckBurgers("small"); }

TEST(BurgersOnRanks, IsSoWhenLarge) { CheckBurgers("cpu"); }

TEST(BurgersOnRanks, IsRightInACheckpointedLoop) {
  Burgers b("small");
  ad_array field = burgers_start(b.tape, &b.band, &b.p, b.gradient.data());
  RunLoop(b.tape, ad_buffer_arrays(1, &field), 600000, [&](ad_step *step) {
    *step->state->arrays = burgers_step(step->tape, &b.band, *step->state->arrays);
    step->done = step->number == BURGERS_STEPS - 1;
    return AD_OK;
  });
  b.Check(burgers_cost(b.tape, &b.band, field));
}

#endif
