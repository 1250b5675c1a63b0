/* A poll is one non-blocking allreduce over the team, to which each rank gives a ballot. Polls
 * serve agreements, and also find deadlocks.
 *
 * A rank joins the next poll when it comes to an agreement, or when it has waited long for a
 * message. In the second case it goes on as soon as the message comes, and collects the result
 * later. An agreement ends with the first poll in which no rank was waiting for a message.
 *
 * The test for deadlock is the four-counter method of termination detection, so no time limit
 * decides it. If two polls in a row show the same activity, and every piece that was sent has
 * arrived, then all ranks were blocked at once, with nothing under way that could wake one. */
#ifndef ADFOLD_MPI_POLL_H
#define ADFOLD_MPI_POLL_H

#include <adfold/mpi.h>

#include "tape/team.h"

typedef struct adf_mpi_ballot {
  /* Each of these becomes the least that any rank gave. A pair holds a number and its negative, and
   * so gives the range. */
  adf_votes votes;
  int64_t failure; /* orders failures: a cause before an echo, and then by rank */
  int64_t depth[2], occasion[2];
  int64_t blocked_receiver, blocked_sender; /* a rank of the team, or ADF_NO_RANK */
  int64_t needs_all_channels;
  double replicated_output[2]; /* that of ad_mpi_backward, or NaN */

  /* These become sums. */
  int64_t in_transit, set_aside, activity;
  uint64_t checksum;
} adf_mpi_ballot;

enum { ADF_NO_RANK = INT32_MAX };

typedef struct adf_mpi_poll {
  MPI_Datatype type;
  MPI_Op join;
  MPI_Request request; /* of the poll that this rank has joined and not yet collected */
  adf_mpi_ballot own, all;
  int64_t last_activity;
  bool is_quiet; /* the last two polls showed the same activity */
} adf_mpi_poll;

struct adf_mpi_call;
struct adf_mpi_message;
struct adf_mpi_world;

/* The functions that return an int give MPI's code. */

int adf_mpi_poll_open(adf_mpi_poll *poll);
void adf_mpi_poll_close(adf_mpi_poll *poll);

/* Joins the next poll. The counts of pieces and of activity are filled in here. */
int adf_mpi_poll_join(struct adf_mpi_world *world, adf_mpi_ballot ballot);

/* Waits for the poll that this rank has joined, if there is one. Its result is then in `all`. */
int adf_mpi_poll_collect(struct adf_mpi_world *world);

/* For a call that has waited long for so many pieces of a message. It stops the call if the team is
 * in a deadlock. Returns true if it joined a new poll. */
bool adf_mpi_watch_for_deadlock(struct adf_mpi_call *call, const struct adf_mpi_message *awaited,
                                int64_t pieces);

#endif
