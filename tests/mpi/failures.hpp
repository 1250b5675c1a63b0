// A fault on one rank must reach all, and leave none waiting.
#ifndef ADFOLD_TESTS_MPI_FAILURES_HPP
#define ADFOLD_TESTS_MPI_FAILURES_HPP

#include "support.hpp"

inline ad_real Total(ad_tape *tape, ad_real x) {
  ad_mpi_allreduce(tape, WORLD, AD_SUM, One(x), One(x));
  return x;
}

inline ad_real Passed(ad_tape *tape, ad_real x) {
  ad_mpi_sendrecv(tape, WORLD, One(x), Next(), One(x), Previous(), 0);
  return x;
}

inline void ExpectRecovery(ad_tape *tape) {
  ad_tape_reset(tape);
  ad_real x = ad_input(tape, 3);
  EXPECT_EQ(ad_mpi_backward(tape, Total(tape, Passed(tape, ad_square(x)))), AD_OK)
      << ad_tape_message(tape);
  EXPECT_EQ(ad_adjoint(tape, x), 6);
}

// Runs `body` after sound messages, and expects the sweep to fail everywhere.
inline void ExpectFailure(ad_status status, const std::string &cause,
                          const std::function<ad_real(ad_tape *, ad_real)> &body,
                          size_t memory_limit = 0) {
  SCOPED_TRACE(cause);
  Tape tape(memory_limit);
  double number = 2, gradient = 0;
  ad_real x =
      Total(tape, Passed(tape, ad_at(ad_array_input(tape, ad_shape(1), &number, &gradient), 0)));
  MPI_Barrier(WORLD);
  EXPECT_EQ(ad_mpi_backward_sum(tape, x = body(tape, x)), status) << ad_tape_message(tape);
  EXPECT_TRUE(tape.Says(cause)) << ad_tape_message(tape);
  EXPECT_TRUE(std::isnan(gradient));
  EXPECT_EQ(ad_backward(tape, x), status);
  ExpectRecovery(tape);
}

inline ad_real Stale(double number) {
  ad_tape *gone = ad_tape_create(nullptr);
  ad_real x = ad_input(gone, number);
  ad_tape_destroy(gone);
  return x;
}

TEST(Failure, InAValueReachesEveryResultAndKeepsItsNumber) {
  Tape tape;
  ad_reducer own_sum = *AD_SUM;
  own_sum.detail = nullptr;
  ad_real sound = ad_input(tape, 2), x = rank == last ? Stale(2) : sound, y;
  for (const ad_reducer *reducer : {AD_SUM, static_cast<const ad_reducer *>(&own_sum)}) {
    EXPECT_EQ(ad_mpi_allreduce(tape, WORLD, reducer, One(x), One(y)), AD_ERROR_STALE);
    EXPECT_EQ(ad_real_status(y), AD_ERROR_STALE);
    EXPECT_EQ(ad_value(y), 2 * size);
  }
  EXPECT_EQ(ad_mpi_allreduce_loc(tape, WORLD, AD_MAX, 1, &x, 0, &y, nullptr), AD_ERROR_STALE);
  EXPECT_EQ(ad_mpi_broadcast(tape, WORLD, One(x), last), size > 1 ? AD_ERROR_STALE : AD_OK);
  EXPECT_EQ(ad_real_status(x), AD_ERROR_STALE);
  EXPECT_TRUE(rank == last || tape.Says("rank " + std::to_string(last)));

  EXPECT_EQ(ad_mpi_backward(tape, Total(tape, sound)), AD_OK) << "it harms no other result";
  EXPECT_EQ(ad_adjoint(tape, sound), 1);
}

TEST(Failure, OfOneOutputFailsEverySweep) {
  ExpectFailure(AD_ERROR_STALE, "stale",
                [](ad_tape *, ad_real x) { return rank == last ? Stale(1) : x; });
}

TEST(Failure, InTheMiddleOfOneSweepFailsAll) {
  ExpectFailure(AD_ERROR_CALLBACK, "solver", [](ad_tape *tape, ad_real x) {
    ad_external solver{};
    solver.size = sizeof solver;
    solver.name = "solver";
    solver.reverse = [](ad_sweep *, void *) { return rank == last ? AD_ERROR_CALLBACK : AD_OK; };
    ad_external_call(&solver, 1, &x, 1, &x.value, &x, nullptr);
    return Passed(tape, x);
  });
}

TEST(Failure, OfOneTapesMemoryFailsAll) {
  for (bool in_receive : {false, true})
    ExpectFailure(
        AD_ERROR_MEMORY, "memory",
        [=](ad_tape *tape, ad_real x) {
          ad_real filler = x;
          while (rank == last && ad_real_status(filler) == AD_OK)
            filler = ad_add(filler, ad_input(tape, 1));
          Values wide(in_receive ? 20000 : 1, x);
          ad_mpi_broadcast(tape, WORLD, All(wide), 0);
          return Total(tape, in_receive && size > 1 ? x : filler);
        },
        1 << 20);
}

TEST(Failure, OfOneArgumentStopsTheRanksThatWait) {
  const std::function<ad_status(ad_tape *, ad_real &)> faults[] = {
      [](ad_tape *tape, ad_real &x) {
        return ad_mpi_allreduce(tape, WORLD, nullptr, One(x), One(x));
      },
      [](ad_tape *tape, ad_real &x) {
        return ad_mpi_allreduce(tape, WORLD, AD_SUM, ad_mpi_scalars(1, nullptr), One(x));
      },
      [](ad_tape *tape, ad_real &x) { return ad_mpi_broadcast(tape, WORLD, One(x), size); },
      [](ad_tape *tape, ad_real &x) { return ad_mpi_broadcast(tape, MPI_COMM_SELF, One(x), 0); },
      [](ad_tape *tape, ad_real &x) { return ad_mpi_recv(tape, WORLD, One(x), MPI_ANY_SOURCE, 0); },
      [](ad_tape *tape, ad_real &x) { return ad_mpi_isend(tape, WORLD, One(x), 0, 0, nullptr); },
      [](ad_tape *tape, ad_real &x) {
        return ad_mpi_allreduce_loc(tape, WORLD, AD_SUM, 1, &x, 0, &x, nullptr);
      },
      [](ad_tape *tape, ad_real &x) {
        return ad_mpi_allreduce_loc(tape, WORLD, AD_MAX, 0, &x, 0, &x, nullptr);
      }};
  for (const auto &fault : faults)
    ExpectFailure(AD_ERROR_ARGUMENT, "ad_mpi_", [&](ad_tape *tape, ad_real x) {
      EXPECT_TRUE(rank != last || fault(tape, x) == AD_ERROR_ARGUMENT);
      x = Total(tape, x);
      EXPECT_EQ(ad_real_status(x), AD_ERROR_ARGUMENT);
      return x;
    });
}

TEST(Failure, OfAnArrayOrABoxStopsTheRanksThatWait) {
  ExpectFailure(AD_ERROR_RANGE, "outside the array", [](ad_tape *tape, ad_real x) {
    ad_array array = Pack(tape, {x, x});
    ad_mpi_buffer cell =
        ad_mpi_region(array, ad_box_1d(rank == last ? 2 : 0, rank == last ? 3 : 1));
    EXPECT_EQ(ad_mpi_allreduce(tape, WORLD, AD_MAX, cell, cell), AD_ERROR_RANGE);
    EXPECT_EQ(ad_array_status(array), AD_ERROR_RANGE);
    return x;
  });
}

TEST(Failure, ToAgreeOnACountIsNamed) {
  for (size_t count : {2, 20000}) {
    ExpectFailure(AD_ERROR_SHAPE, "values where", [=](ad_tape *tape, ad_real x) {
      Values sent(count, x);
      ad_mpi_sendrecv(tape, WORLD, All(sent), Next(), rank == last ? One(x) : All(sent), Previous(),
                      0);
      return x;
    });
    ExpectFailure(AD_ERROR_SHAPE, "values where", [=](ad_tape *tape, ad_real x) {
      Values room(count, x);
      ad_mpi_sendrecv(tape, WORLD, rank == last ? One(x) : All(room), Next(), All(room), Previous(),
                      0);
      return x;
    });
    if (size == 1) continue;
    ExpectFailure(AD_ERROR_SHAPE, "values where", [=](ad_tape *tape, ad_real x) {
      Values terms(rank == last ? count : count / 2, x);
      EXPECT_EQ(ad_mpi_allreduce(tape, WORLD, AD_SUM, All(terms), All(terms)), AD_ERROR_SHAPE);
      return terms[0];
    });
  }
}

TEST(Failure, ToAgreeOnAModeAReducerOrAnOutputIsNamed) {
  if (size == 1) return;
  ExpectFailure(AD_ERROR_MODE, "dual", [](ad_tape *tape, ad_real x) {
    return Total(tape, rank == last ? ad_dual(1, 1) : x);
  });
  ExpectFailure(AD_ERROR_MPI, "reducer", [](ad_tape *tape, ad_real x) {
    ad_mpi_allreduce(tape, WORLD, rank == last ? AD_MAX : AD_MIN, One(x), One(x));
    return x;
  });
  Tape tape;
  EXPECT_EQ(ad_mpi_backward(tape, ad_input(tape, rank)), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(tape.Says("reduce them first"));
}

TEST(Failure, ToWaitIsNamed) {
  ExpectFailure(AD_ERROR_MPI, "still open", [](ad_tape *tape, ad_real x) {
    ad_real received;
    ad_mpi_request request;
    ad_mpi_irecv(tape, WORLD, One(received), Previous(), 0, &request);
    ad_mpi_send(tape, WORLD, One(x), Next(), 0);
    if (rank != last) ad_mpi_wait(tape, 1, &request);
    return x;
  });
}

TEST(Failure, OfTheProgramsOwnLetsARankSkipAhead) {
  Tape tape;
  ad_status status = rank == last ? AD_ERROR_CALLBACK : ad_real_status(Total(tape, ad_dual(1, 1)));
  EXPECT_EQ(status, AD_ERROR_CALLBACK);
  EXPECT_EQ(ad_mpi_agree(tape, status), AD_ERROR_CALLBACK);
  EXPECT_TRUE(rank == last || tape.Says("rank " + std::to_string(last)));
  ExpectRecovery(tape);
  EXPECT_EQ(ad_mpi_agree(tape, AD_OK), AD_OK);
}

TEST(Failure, ToAttachReachesAll) {
  ad_tape *tape = ad_tape_create(nullptr);
  ad_real x = ad_input(tape, 1);
  EXPECT_EQ(ad_mpi_attach(rank == last ? nullptr : tape, WORLD), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(Total(tape, x)), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_mpi_backward(tape, x), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_mpi_attach(tape, MPI_COMM_SELF), AD_OK);
  EXPECT_EQ(ad_mpi_attach(tape, WORLD), size > 1 ? AD_ERROR_ARGUMENT : AD_OK);
  ad_tape_destroy(tape);
}

TEST(Failure, AwaitsAValueThatCameAsRawBytes) {
  if (size == 1) return;
  Tape tape;
  ad_real x = ad_input(tape, 1);
  MPI_Sendrecv_replace(&x, sizeof x, MPI_BYTE, Next(), 0, Previous(), 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT_EQ(ad_backward(tape, x), AD_ERROR_FOREIGN);
}

#endif
