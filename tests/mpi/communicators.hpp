// The copies that a tape makes of its communicators.
#ifndef ADFOLD_TESTS_MPI_COMMUNICATORS_HPP
#define ADFOLD_TESTS_MPI_COMMUNICATORS_HPP

#include "failures.hpp"
#include "traffic.h"

// Attaches a new communicator, in which the ranks start from `first`, broadcasts, and frees it.
inline ad_real FromRank(ad_tape *tape, int first, ad_real x) {
  MPI_Comm comm;
  MPI_Comm_split(WORLD, 0, (rank - first + size) % size, &comm);
  EXPECT_EQ(ad_mpi_attach(tape, comm), AD_OK) << ad_tape_message(tape);
  EXPECT_EQ(ad_mpi_broadcast(tape, comm, One(x), 0), AD_OK);
  PMPI_Comm_free(&comm);
  return x;
}

TEST(Communicators, ThatWereFreedServeTheSweepAndLaterAttachments) {
  int64_t before = copied_communicators();
  Tape tape;
  ad_real x = ad_input(tape, rank), total = ad_constant(0);
  for (int k = 0; k < 6; k++) total = ad_add(total, FromRank(tape, last, x));
  EXPECT_EQ(copied_communicators() - before, 4);
  EXPECT_EQ(ad_mpi_agree(tape, AD_OK), AD_OK);
  EXPECT_EQ(ad_mpi_backward(tape, total), AD_OK) << ad_tape_message(tape);
  EXPECT_EQ(ad_adjoint(tape, x), rank == last ? 6 : 0);
}

TEST(Communicators, AreReleasedOnceNoSweepNeedsThem) {
  int64_t before = copied_communicators();
  {
    Tape tape;
    for (int first = 0; first < size; first++) {
      ad_tape_reset(tape);
      EXPECT_EQ(ad_mpi_backward(tape, FromRank(tape, first, ad_input(tape, rank))), AD_OK);
      EXPECT_LE(copied_communicators() - before, 4);
    }
    ExpectRecovery(tape);
    EXPECT_EQ(copied_communicators() - before, 2);
  }
  EXPECT_EQ(copied_communicators(), before);
}

TEST(Communicators, ThatRunOutAreANamedError) {
  int64_t before = copied_communicators();
  for (int64_t left : {0, 1}) {
    ad_tape *tape = ad_tape_create(nullptr);
    limit_communicators(before + left);
    EXPECT_EQ(ad_mpi_attach(tape, WORLD), AD_ERROR_MPI);
    EXPECT_NE(std::strstr(ad_tape_message(tape), "no communicators left"), nullptr);
    EXPECT_EQ(copied_communicators(), before);
    limit_communicators(INT64_MAX);
    EXPECT_EQ(ad_mpi_attach(tape, WORLD), AD_OK);
    ExpectRecovery(tape);
    ad_tape_destroy(tape);
  }
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(WORLD, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL) << "the program's own handler is back";
  MPI_Errhandler_free(&handler);
}

#endif
