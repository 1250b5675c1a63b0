/* See pieces.h. */
#include "mpi/pieces.h"

#include <sched.h>
#include <stdlib.h>

#include "tape/base/threads.h"

/* In seconds: how long a wait spins before it offers its core to other processes, and how long it
 * lets pass between the polls that look for a deadlock. */
static const double SPIN_TIME = 1e-4, POLL_INTERVAL = 0.025;

/* Pieces that no receive has matched */

/* A poll must tell a piece that has arrived unmatched from one that is still on its way. MPI shows
 * only the first unmatched piece from a rank, so each is taken out of MPI's queue, and counted. A
 * receive that comes for it later finds it here. */
typedef struct adf_mpi_unmatched {
  TAILQ_ENTRY(adf_mpi_unmatched) link;
  adf_mpi_address from;
  MPI_Message handle;
} adf_mpi_unmatched;

static void note_arrival(adf_mpi_world *world) {
  world->in_transit--;
  world->activity++;
}

static void set_aside_unmatched(adf_mpi_call *call, MPI_Comm comm) {
  adf_mpi_world *world = call->world;
  for (adf_mpi_unmatched *piece; (piece = adf_mpi_call_allocate(call, 0, sizeof *piece));) {
    MPI_Status found;
    int is_there = 0;
    adf_mpi_call_check_code(
        call, MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &is_there, &piece->handle, &found));
    if (!is_there) {
      free(piece);
      return;
    }
    piece->from = (adf_mpi_address){comm, found.MPI_SOURCE, found.MPI_TAG};
    TAILQ_INSERT_TAIL(&world->set_aside, piece, link);
    world->set_aside_count++;
    note_arrival(world);
  }
}

/* The piece is in transit again until its receive has finished. */
static MPI_Message take_back(adf_mpi_world *world, adf_mpi_unmatched *piece) {
  MPI_Message handle = piece->handle;
  TAILQ_REMOVE(&world->set_aside, piece, link);
  free(piece);
  world->set_aside_count--;
  world->in_transit++;
  return handle;
}

/* Sending and receiving */

static int begin_receive(adf_mpi_world *world, void *room, int words, adf_mpi_address from,
                         MPI_Request *request) {
  adf_mpi_unmatched *piece = TAILQ_FIRST(&world->set_aside);
  while (piece && (piece->from.comm != from.comm || piece->from.peer != from.peer ||
                   piece->from.tag != from.tag))
    piece = TAILQ_NEXT(piece, link);
  if (!piece) return MPI_Irecv(room, words, MPI_INT64_T, from.peer, from.tag, from.comm, request);
  MPI_Message handle = take_back(world, piece);
  return MPI_Imrecv(room, words, MPI_INT64_T, &handle, request);
}

void adf_mpi_begin_pieces(adf_mpi_call *call, adf_mpi_message *message, int64_t pieces) {
  adf_mpi_address peer = message->address;
  for (; message->begun < pieces && call->failure == AD_OK; message->begun++) {
    int64_t first = adf_lesser(message->begun * ADF_PIECE_WORDS, message->words);
    int words = (int)adf_lesser(message->words - first, ADF_PIECE_WORDS);
    char *start = (char *)message + offsetof(adf_mpi_message, header) + first * 8;
    MPI_Request *request = &message->requests[message->begun];
    int code = message->is_receive
                   ? begin_receive(call->world, start, words, peer, request)
                   : MPI_Isend(start, words, MPI_INT64_T, peer.peer, peer.tag, peer.comm, request);
    if (!adf_mpi_call_check_code(call, code)) return;
    call->world->in_transit += !message->is_receive;
    call->world->activity++;
  }
}

bool adf_mpi_test_pieces(adf_mpi_call *call, adf_mpi_message *message) {
  for (; message->finished < message->begun; message->finished++) {
    int is_done = 0;
    adf_mpi_call_check_code(
        call, MPI_Test(&message->requests[message->finished], &is_done, MPI_STATUS_IGNORE));
    if (!is_done) return false;
    if (message->is_receive) note_arrival(call->world);
  }
  return true;
}

/* Waiting */

/* Returns the time since `start`. Some MPIs never yield, so with more ranks than cores each message
 * would otherwise cost a whole time slice. */
static double pause_since(double start) {
  double waited = MPI_Wtime() - start;
  if (waited > SPIN_TIME) sched_yield();
  return waited;
}

bool adf_mpi_await_pieces(adf_mpi_call *call, adf_mpi_message *message, int64_t pieces) {
  if (call->failure != AD_OK) return false;
  call->world->activity++;
  double start = MPI_Wtime(), next_poll = POLL_INTERVAL;
  while (!adf_mpi_test_pieces(call, message) && message->finished < pieces) {
    if (!adf_mpi_call_listen(call) || (!message->is_receive && call->world->buffers_sends))
      return false;
    double waited = pause_since(start);
    if (waited > next_poll && adf_mpi_watch_for_deadlock(call, message, pieces))
      next_poll = waited + POLL_INTERVAL;
  }
  return call->failure == AD_OK;
}

int adf_mpi_complete(int code, MPI_Request *request) {
  double start = MPI_Wtime();
  for (int is_done = 0; code == MPI_SUCCESS; pause_since(start)) {
    code = MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
    if (is_done) break;
  }
  return code;
}

static void test_receives(adf_mpi_call *call) {
  for (adf_mpi_message *message = TAILQ_FIRST(&call->world->receives); message;
       message = TAILQ_NEXT(message, link))
    adf_mpi_test_pieces(call, message);
}

/* Every later receive searches what is set aside, so that is done only if a deadlock is likely. */
void adf_mpi_count_arrivals(adf_mpi_call *call) {
  test_receives(call);
  for (const adf_mpi_channel *channel = adf_mpi_team_channel(call->world);
       channel && call->world->poll.is_quiet; channel = TAILQ_NEXT(channel, link)) {
    set_aside_unmatched(call, channel->users);
    set_aside_unmatched(call, channel->own);
  }
}

/* After a failure */

static void drop(adf_mpi_world *world, MPI_Message handle) {
  MPI_Request request;
  adf_mpi_complete(MPI_Imrecv(world->scrap, ADF_PIECE_WORDS, MPI_INT64_T, &handle, &request),
                   &request);
  note_arrival(world);
}

static void drop_unmatched(adf_mpi_world *world, MPI_Comm comm) {
  MPI_Message handle;
  int is_there = 0;
  while (!MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &is_there, &handle, MPI_STATUS_IGNORE) &&
         is_there)
    drop(world, handle);
}

int adf_mpi_drain(adf_mpi_call *call) {
  adf_mpi_world *world = call->world;
  for (adf_mpi_unmatched *piece = TAILQ_FIRST(&world->set_aside), *next; piece; piece = next) {
    next = TAILQ_NEXT(piece, link);
    drop(world, take_back(world, piece));
  }
  int code = MPI_SUCCESS;
  for (int64_t in_transit = 1; in_transit != 0 && code == MPI_SUCCESS;) {
    test_receives(call);
    adf_mpi_test_for_notice(world);
    for (const adf_mpi_channel *channel = adf_mpi_team_channel(world); channel;
         channel = TAILQ_NEXT(channel, link)) {
      drop_unmatched(world, channel->users);
      drop_unmatched(world, channel->own);
    }
    MPI_Request request;
    code = adf_mpi_complete(MPI_Iallreduce(&world->in_transit, &in_transit, 1, MPI_INT64_T, MPI_SUM,
                                           adf_mpi_team_channel(world)->own, &request),
                            &request);
  }
  return code;
}

/* With nothing in transit, an unfinished send is about to finish, and a receive never will. */
static void clear_list(adf_mpi_messages *list) {
  for (adf_mpi_message *message = TAILQ_FIRST(list), *next; message; message = next) {
    next = TAILQ_NEXT(message, link);
    for (int64_t piece = message->finished; piece < message->begun; piece++) {
      MPI_Request *request = &message->requests[piece];
      adf_mpi_complete(message->is_receive ? MPI_Cancel(request) : MPI_SUCCESS, request);
    }
    free(message);
  }
  TAILQ_INIT(list);
}

void adf_mpi_clear_transfers(adf_mpi_world *world) {
  clear_list(&world->receives);
  clear_list(&world->sends);
  world->in_transit = 0;
}
