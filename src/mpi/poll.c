/* See poll.h. */
#include "mpi/poll.h"

#include <math.h>
#include <stdio.h>

#include "mpi/pieces.h"
#include "tape/base/threads.h"

static void join_ballots(void *given, void *joined, int *count, MPI_Datatype *type) {
  (void)type;
  const adf_mpi_ballot *a = given;
  for (adf_mpi_ballot *b = joined, *end = b + *count; b < end; a++, b++) {
    for (size_t k = 0; k < sizeof b->votes.least / sizeof *b->votes.least; k++)
      b->votes.least[k] = adf_lesser(a->votes.least[k], b->votes.least[k]);
    b->failure = adf_lesser(a->failure, b->failure);
    b->blocked_receiver = adf_lesser(a->blocked_receiver, b->blocked_receiver);
    b->blocked_sender = adf_lesser(a->blocked_sender, b->blocked_sender);
    b->needs_all_channels = adf_lesser(a->needs_all_channels, b->needs_all_channels);
    for (int k = 0; k < 2; k++) {
      b->depth[k] = adf_lesser(a->depth[k], b->depth[k]);
      b->occasion[k] = adf_lesser(a->occasion[k], b->occasion[k]);
      b->replicated_output[k] = fmin(a->replicated_output[k], b->replicated_output[k]);
    }
    b->in_transit += a->in_transit;
    b->set_aside += a->set_aside;
    b->activity += a->activity;
    b->checksum += a->checksum;
  }
}

int adf_mpi_poll_open(adf_mpi_poll *poll) {
  poll->request = MPI_REQUEST_NULL;
  return MPI_Type_contiguous(sizeof(adf_mpi_ballot), MPI_BYTE, &poll->type) ||
         MPI_Type_commit(&poll->type) || MPI_Op_create(join_ballots, 1, &poll->join);
}

void adf_mpi_poll_close(adf_mpi_poll *poll) {
  MPI_Op_free(&poll->join);
  MPI_Type_free(&poll->type);
}

int adf_mpi_poll_join(adf_mpi_world *world, adf_mpi_ballot ballot) {
  adf_mpi_poll *poll = &world->poll;
  ballot.in_transit = world->in_transit;
  ballot.set_aside = world->set_aside_count;
  ballot.activity = world->activity;
  poll->own = poll->all = ballot;
  return MPI_Iallreduce(&poll->own, &poll->all, 1, poll->type, poll->join,
                        adf_mpi_team_channel(world)->own, &poll->request);
}

/* Reads the result of a poll that has ended. Returns the rank that is to report a deadlock, or
 * ADF_NO_RANK.
 *
 * A send holds a copy of its values, so it need not wait. Where one is part of a deadlock, as when
 * two ranks both send before they receive, sends stop waiting and the program goes on. */
static int64_t conclude(adf_mpi_world *world) {
  adf_mpi_poll *poll = &world->poll;
  poll->is_quiet = poll->all.activity == poll->last_activity;
  poll->last_activity = poll->all.activity;
  if (!poll->is_quiet || poll->all.in_transit != 0) return ADF_NO_RANK;
  if (poll->all.blocked_sender == ADF_NO_RANK) return poll->all.blocked_receiver;
  world->buffers_sends = true;
  return ADF_NO_RANK;
}

int adf_mpi_poll_collect(adf_mpi_world *world) {
  if (world->poll.request == MPI_REQUEST_NULL) return MPI_SUCCESS;
  int code = adf_mpi_complete(MPI_SUCCESS, &world->poll.request);
  conclude(world);
  return code;
}

static void report_deadlock(adf_mpi_call *call, adf_mpi_address from) {
  char tag[32] = "";
  bool is_users = from.comm == call->channel->users;
  if (is_users) snprintf(tag, sizeof tag, " with tag %d", from.tag);
  adf_mpi_call_stop(call, AD_ERROR_MPI,
                    "deadlock: it waits for a message from rank %d%s, but all ranks are waiting or "
                    "have gone on to a sweep, ad_mpi_agree or the tape's end; %s",
                    from.peer, tag,
                    is_users ? "give each receive a send with its tag"
                             : "make the same collective calls on all ranks");
}

bool adf_mpi_watch_for_deadlock(adf_mpi_call *call, const adf_mpi_message *awaited,
                                int64_t pieces) {
  adf_mpi_world *world = call->world;
  int rank = world->team.rank, has_ended = 0;
  if (world->poll.request != MPI_REQUEST_NULL) {
    adf_mpi_call_check_code(call, MPI_Test(&world->poll.request, &has_ended, MPI_STATUS_IGNORE));
    if (has_ended && conclude(world) == rank) report_deadlock(call, awaited->address);
    return false;
  }
  adf_mpi_count_arrivals(call);
  if (awaited->finished >= pieces || call->failure != AD_OK) return false;
  adf_mpi_ballot ballot = {.blocked_receiver = awaited->is_receive ? rank : ADF_NO_RANK,
                           .blocked_sender = awaited->is_receive ? ADF_NO_RANK : rank};
  return adf_mpi_call_check_code(call, adf_mpi_poll_join(world, ballot));
}
