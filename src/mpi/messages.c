/* See messages.h. */
#include "mpi/messages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_WORDS = sizeof(adf_mpi_header) / sizeof(int64_t), SPARE_WORDS = 512 };

static adf_mpi_message *allocate(int64_t numbers) {
  return malloc(sizeof(adf_mpi_message) + (size_t)numbers * sizeof(double));
}

adf_mpi_message *adf_mpi_message_create(adf_mpi_call *call, int64_t count, int64_t numbers) {
  adf_mpi_message *message = call->failure == AD_OK ? allocate(numbers) : NULL;
  if (message)
    *message = (adf_mpi_message){.request = MPI_REQUEST_NULL,
                                 .ticket = call->ticket,
                                 .header = {.signature = call->signature, .count = count}};
  else
    adf_mpi_call_stop(call, AD_ERROR_MEMORY, "there is no memory for a message");
  return message;
}

static bool is_finished(adf_mpi_call *call, adf_mpi_message *message) {
  int done = 0;
  adf_mpi_call_check_code(call, MPI_Test(&message->request, &done, MPI_STATUS_IGNORE));
  return done;
}

/* The earliest receive that waits for a message from there. */
static adf_mpi_request *first_in_line(const adf_mpi_world *world, adf_mpi_address from) {
  adf_mpi_request *request = TAILQ_FIRST(&world->requests);
  while (!request->is_receive || request->message || request->from.comm != from.comm ||
         request->from.peer != from.peer || request->from.tag != from.tag)
    request = TAILQ_NEXT(request, link);
  return request;
}

static void take_in(adf_mpi_call *call, adf_mpi_address from) {
  MPI_Status found;
  int is_there = 0, words = 0;
  if (!adf_mpi_call_check_code(call,
                               MPI_Iprobe(from.peer, from.tag, from.comm, &is_there, &found)) ||
      !is_there)
    return;
  MPI_Get_count(&found, MPI_INT64_T, &words);
  adf_mpi_message *message = adf_mpi_message_create(call, 0, words - HEADER_WORDS);
  if (!message) return;
  first_in_line(call->world, from)->message = message;
  if (adf_mpi_call_check_code(call, MPI_Irecv(&message->header, words, MPI_INT64_T, from.peer,
                                              from.tag, from.comm, &message->request)))
    call->world->balance--;
}

/* One round of any wait. All receives move on, since their senders may be waiting. */
static bool make_progress(adf_mpi_call *call) {
  const adf_mpi_request *request;
  TAILQ_FOREACH(request, &call->world->requests, link)
  if (request->is_receive && !request->message) take_in(call, request->from);
  return adf_mpi_call_listen(call);
}

static void drop_send(adf_mpi_world *world, adf_mpi_message *message) {
  TAILQ_REMOVE(&world->sends, message, link);
  free(message);
}

void adf_mpi_post(adf_mpi_call *call, adf_mpi_message *message, int64_t numbers,
                  adf_mpi_address to) {
  if (!message || call->failure != AD_OK ||
      !adf_mpi_call_check_code(
          call, MPI_Isend(&message->header, (int)(HEADER_WORDS + numbers), MPI_INT64_T, to.peer,
                          to.tag, to.comm, &message->request))) {
    free(message);
    return;
  }
  adf_mpi_world *world = call->world;
  TAILQ_INSERT_TAIL(&world->sends, message, link);
  world->balance++;

  /* Nothing waits for the adjoints that a sweep sends back. */
  for (adf_mpi_message *oldest = TAILQ_FIRST(&world->sends), *next;
       oldest != message && is_finished(call, oldest); oldest = next) {
    next = TAILQ_NEXT(oldest, link);
    drop_send(world, oldest);
  }
}

void adf_mpi_await_sends(adf_mpi_call *call, uint64_t ticket) {
  if (call->failure != AD_OK) return;
  /* Tickets rise along the list. */
  for (adf_mpi_message *message = TAILQ_FIRST(&call->world->sends), *next;
       message && message->ticket <= ticket; message = next) {
    next = TAILQ_NEXT(message, link);
    if (message->ticket != ticket) continue;
    while (!is_finished(call, message))
      if (!make_progress(call)) return;
    drop_send(call->world, message);
  }
}

adf_mpi_request *adf_mpi_request_create(adf_mpi_call *call, const adf_mpi_address *from) {
  adf_mpi_request *request = adf_mpi_call_allocate(call, 0, sizeof *request);
  if (!request) return NULL;
  *request = (adf_mpi_request){
      .ticket = call->ticket, .channel = call->channel, .tape = call->tape, .is_receive = from};
  if (from) request->from = *from;
  TAILQ_INSERT_TAIL(&call->world->requests, request, link);
  return request;
}

static bool check_header(adf_mpi_call *call, const adf_mpi_header *header, int peer,
                         int64_t count) {
  adf_mpi_signature theirs = header->signature, ours = call->signature;
  if (theirs.operation != ours.operation || theirs.root != ours.root ||
      theirs.detail != ours.detail)
    return adf_mpi_call_stop(
        call, AD_ERROR_MPI,
        "rank %d is in another call, or gave another root or reducer; make the "
        "same calls in the same order on all ranks",
        peer);
  if (theirs.count == ours.count && header->count == count) return true;
  bool in_all = theirs.count != ours.count;
  return adf_mpi_call_stop(
      call, AD_ERROR_SHAPE, "rank %d gave %" PRId64 " values where rank %d has %" PRId64, peer,
      in_all ? theirs.count : header->count, call->channel->rank, in_all ? ours.count : count);
}

adf_mpi_message *adf_mpi_request_finish(adf_mpi_call *call, adf_mpi_request *request,
                                        int64_t count) {
  if (!request || call->failure != AD_OK) return NULL;
  if (!request->is_receive) adf_mpi_await_sends(call, request->ticket);
  while (request->is_receive && call->failure == AD_OK) {
    if (!request->message) take_in(call, request->from);
    if (request->message && is_finished(call, request->message)) break;
    make_progress(call);
  }
  adf_mpi_message *message = request->message;
  if (call->failure != AD_OK ||
      (message && !check_header(call, &message->header, request->from.peer, count)))
    return NULL;
  TAILQ_REMOVE(&call->world->requests, request, link);
  free(request);
  return message;
}

adf_mpi_message *adf_mpi_receive(adf_mpi_call *call, adf_mpi_address from, int64_t count) {
  return adf_mpi_request_finish(call, adf_mpi_request_create(call, &from), count);
}

void adf_mpi_send_numbers(adf_mpi_call *call, const double *numbers, int64_t count,
                          adf_mpi_address to) {
  adf_mpi_message *message = adf_mpi_message_create(call, count, count);
  if (message) memcpy(message->numbers, numbers, (size_t)count * sizeof *numbers);
  adf_mpi_post(call, message, count, to);
}

void adf_mpi_receive_numbers(adf_mpi_call *call, double *numbers, int64_t count,
                             adf_mpi_address from) {
  adf_mpi_message *message = adf_mpi_receive(call, from, count);
  if (message) memcpy(numbers, message->numbers, (size_t)count * sizeof *numbers);
  free(message);
}

/* All ranks wait until a message is gone, so as a last resort its parts land on top of each other.
 * MPI leaves what they hold undefined. A truncated receive will not do: Open MPI overruns it. */
static void drop_without_memory(MPI_Comm comm, const MPI_Status *found, int count,
                                MPI_Datatype type) {
  int64_t spare[SPARE_WORDS];
  MPI_Datatype parts;
  MPI_Type_create_hvector(count / SPARE_WORDS + 1, SPARE_WORDS, 0, type, &parts);
  MPI_Type_commit(&parts);
  MPI_Recv(spare, 1, parts, found->MPI_SOURCE, found->MPI_TAG, comm, MPI_STATUS_IGNORE);
  MPI_Type_free(&parts);
}

static void drop_arrivals_on(adf_mpi_world *world, MPI_Comm comm) {
  for (;;) {
    MPI_Status found;
    int is_there = 0, count = 0;
    if (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &is_there, &found) || !is_there) return;
    bool is_notice = comm == adf_mpi_team_channel(world)->own && found.MPI_TAG == ADF_NOTICE_TAG;
    MPI_Datatype type = is_notice ? MPI_BYTE : MPI_INT64_T;
    MPI_Get_count(&found, type, &count);
    void *room = malloc((size_t)count * sizeof(int64_t));
    if (room)
      MPI_Recv(room, count, type, found.MPI_SOURCE, found.MPI_TAG, comm, MPI_STATUS_IGNORE);
    else
      drop_without_memory(comm, &found, count, type);
    free(room);
    world->balance--;
  }
}

void adf_mpi_drop_arrivals(adf_mpi_world *world) {
  const adf_mpi_channel *channel;
  STAILQ_FOREACH(channel, &world->channels, link) {
    drop_arrivals_on(world, channel->users);
    drop_arrivals_on(world, channel->own);
  }
}

static void finish_and_free(adf_mpi_message *message) {
  if (message) MPI_Wait(&message->request, MPI_STATUS_IGNORE);
  free(message);
}

void adf_mpi_messages_clear(adf_mpi_world *world) {
  for (adf_mpi_request *request = TAILQ_FIRST(&world->requests), *next; request; request = next) {
    next = TAILQ_NEXT(request, link);
    finish_and_free(request->message);
    free(request);
  }
  for (adf_mpi_message *message = TAILQ_FIRST(&world->sends), *next; message; message = next) {
    next = TAILQ_NEXT(message, link);
    finish_and_free(message);
  }
  TAILQ_INIT(&world->requests);
  TAILQ_INIT(&world->sends);
  world->balance = 0;
}
