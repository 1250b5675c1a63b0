// Programs in which a rank could wait for ever. Each must end, rightly or with a named error.
#ifndef ADFOLD_TESTS_MPI_HANGS_HPP
#define ADFOLD_TESTS_MPI_HANGS_HPP

#include <chrono>
#include <thread>

#include "failures.hpp"

// No MPI sends so many values before their receive has begun.
enum { kLong = 20000 };

inline Values Shifted(const std::vector<Values> &all, int owner) { return Of(all, owner - 1); }

TEST(Progress, OfABegunReceiveGoesOnInTheProgramsOwnCalls) {
  for (Mode mode : {kForward, kReverse})
    CompareIn(mode, -1,
              {Noisy(kLong),
               [](ad_tape *tape, const Values &x) {
                 Values y(x.size());
                 ad_mpi_request request;
                 // The ranks take turns, so the receiver is in the barrier during the send.
                 for (int sender = 0; sender < size; sender++) {
                   if (Previous() == sender) ad_mpi_irecv(tape, WORLD, All(y), sender, 0, &request);
                   if (rank == sender) ad_mpi_send(tape, WORLD, All(x), Next(), 0);
                   MPI_Barrier(WORLD);
                   if (Previous() == sender) ad_mpi_wait(tape, 1, &request);
                 }
                 return y;
               },
               Shifted});
}

TEST(Progress, IsMadeWhenAllRanksSendBeforeTheyReceive) {
  CompareIn(kReverse, -1,
            {Noisy(kLong),
             [](ad_tape *tape, Values x) {
               EXPECT_EQ(ad_mpi_send(tape, WORLD, All(x), Next(), 0), AD_OK);
               EXPECT_EQ(ad_mpi_recv(tape, WORLD, All(x), Previous(), 0), AD_OK);
               return x;
             },
             Shifted});
}

// A token goes along the ranks twice, and each holds it for longer than lies between two polls.
TEST(Deadlock, IsNotFoundWhileARankIsOnlySlow) {
  Tape tape;
  ad_real x = ad_input(tape, 1), token = x, unmatched;
  ad_mpi_send(tape, WORLD, One(x), Next(), 7);
  for (int lap = 0; lap < 2; lap++) {
    if (rank > 0 || lap > 0) ad_mpi_recv(tape, WORLD, One(token), Previous(), 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(rank == 0 && lap == 1 ? 150 : 30));
    if (rank < last || lap == 0) ad_mpi_send(tape, WORLD, One(token), Next(), 0);
  }
  ad_mpi_recv(tape, WORLD, One(unmatched), Previous(), 7);
  EXPECT_EQ(ad_backward(tape, rank == last ? token : ad_constant(0)), AD_OK)
      << ad_tape_message(tape);
  EXPECT_EQ(ad_adjoint(tape, x), rank == 0);
}

TEST(Deadlock, OfAReceiveWithNoSendIsNamed) {
  std::string cause = "ad_mpi_recv: deadlock: it waits for a message from rank 0 with tag 5";
  ExpectFailure(AD_ERROR_MPI, cause, [](ad_tape *tape, ad_real x) {
    EXPECT_TRUE(rank != last || ad_mpi_recv(tape, WORLD, One(x), 0, 5) == AD_ERROR_MPI);
    return x;
  });
}

TEST(Deadlock, OfAllRanksOverAWrongTagIsNamed) {
  ExpectFailure(AD_ERROR_MPI, "with tag 2", [](ad_tape *tape, ad_real x) {
    Values sent(kLong, x);
    ad_mpi_request requests[2];
    ad_mpi_isend(tape, WORLD, All(sent), Next(), 1, &requests[0]);
    ad_mpi_irecv(tape, WORLD, All(sent), Previous(), 2, &requests[1]);
    EXPECT_EQ(ad_mpi_wait(tape, 2, requests), AD_ERROR_MPI);
    return x;
  });
}

TEST(Deadlock, OfACollectiveThatARankSkipsIsNamed) {
  if (size == 1) return;
  for (int skipper : {0, last})
    ExpectFailure(AD_ERROR_MPI, "make the same collective calls",
                  [=](ad_tape *tape, ad_real x) { return rank == skipper ? x : Total(tape, x); });
}

TEST(Sweep, FindsAMessageThatWasNeverReceived) {
  for (size_t count : {size_t{1}, size_t{kLong}})
    ExpectFailure(AD_ERROR_MPI, "not received", [=](ad_tape *tape, ad_real x) {
      if (rank == 0) ad_mpi_send(tape, WORLD, All(Values(count, x)), last, 0);
      return x;
    });
}

// In a ring the rank that resets loses as many sends as receives.
TEST(Sweep, FindsAResetOnSomeRanksOnly) {
  if (size == 1) return;
  for (auto communicate : {Passed, Total}) {
    Tape tape;
    ad_real y = communicate(tape, ad_input(tape, rank));
    if (rank == last) {
      ad_tape_reset(tape);
      y = ad_input(tape, -1);
    }
    EXPECT_EQ(ad_backward(tape, y), AD_ERROR_MPI);
    EXPECT_TRUE(tape.Says("reset the tape on all ranks together")) << ad_tape_message(tape);
    ExpectRecovery(tape);
  }
}

TEST(Sweep, AllowsAResetThatLosesNoMessage) {
  Tape tape;
  if (rank == last) ad_tape_reset(tape);
  ExpectRecovery(tape);
}

TEST(Team, EndsForAllWhenOneRankDestroysItsTape) {
  if (size == 1) return;
  for (bool after_failure : {false, true}) {
    Tape tape;
    if (after_failure) ad_mpi_agree(tape, AD_ERROR_CALLBACK);
    for (int attempt = 0; rank != last && attempt < 2; attempt++) {
      ad_tape_reset(tape);
      EXPECT_EQ(ad_mpi_backward(tape, Total(tape, ad_input(tape, 1))), AD_ERROR_MPI);
    }
  }
}

#endif
