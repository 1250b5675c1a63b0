/* See messages.h. */
#include "mpi/messages.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tape/base/threads.h"

/* Memory. The C library gives large blocks back to the system, and the page faults that follow cost
 * more than the transfer. So the world keeps the last few for the next messages. */

enum { SMALLEST_SPARE = 16 << 10, MOST_SPARES = 64, MOST_SPARE_BYTES = 64 << 20 };

static adf_mpi_message *take_spare(adf_mpi_world *world, adf_mpi_message *spare) {
  TAILQ_REMOVE(&world->spares, spare, link);
  world->spare_count--;
  world->spare_bytes -= spare->bytes;
  return spare;
}

void adf_mpi_message_free(adf_mpi_world *world, adf_mpi_message *message) {
  if (!message || message->bytes < SMALLEST_SPARE || message->bytes > MOST_SPARE_BYTES) {
    free(message);
    return;
  }
  TAILQ_INSERT_HEAD(&world->spares, message, link);
  world->spare_count++;
  world->spare_bytes += message->bytes;
  for (adf_mpi_message *oldest = TAILQ_LAST(&world->spares, adf_mpi_messages), *newer;
       oldest != message &&
       (world->spare_count > MOST_SPARES || world->spare_bytes > MOST_SPARE_BYTES);
       oldest = newer) {
    newer = TAILQ_PREV(oldest, adf_mpi_messages, link);
    free(take_spare(world, oldest));
  }
}

/* A message with room for so many numbers and for their pieces' requests, or null. */
static adf_mpi_message *allocate(adf_mpi_call *call, int64_t numbers) {
  if (call->failure != AD_OK) return NULL;
  size_t bytes = sizeof(adf_mpi_message) + (size_t)numbers * sizeof(double) +
                 (size_t)adf_mpi_pieces_for(numbers) * sizeof(MPI_Request);
  adf_mpi_message *message = TAILQ_FIRST(&call->world->spares);
  while (message && (message->bytes < bytes || message->bytes > bytes + bytes / 2))
    message = TAILQ_NEXT(message, link);
  if (message) bytes = message->bytes;
  message = message ? take_spare(call->world, message) : malloc(bytes);
  if (!message) {
    adf_mpi_call_stop(call, AD_ERROR_MEMORY, "there is no memory for a message");
    return NULL;
  }
  *message = (adf_mpi_message){.bytes = bytes,
                               .ticket = call->ticket,
                               .words = ADF_HEADER_WORDS + numbers,
                               .requests = (MPI_Request *)(message->numbers + numbers)};
  return message;
}

/* Sends */

/* SplitMix64's bijection. It scatters the keys, so that those of different messages do not cancel
 * in a tape's checksum. */
static uint64_t next_key(adf_mpi_world *world) {
  uint64_t bits = ++world->messages_made * (uint64_t)world->team.size + (uint64_t)world->team.rank;
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

adf_mpi_message *adf_mpi_message_create(adf_mpi_call *call, int64_t count, int64_t numbers) {
  adf_mpi_message *message = allocate(call, numbers);
  if (message)
    message->header = (adf_mpi_header){
        .signature = call->signature, .count = count, .key = next_key(call->world)};
  return message;
}

/* A user's receive is posted before anyone knows whether tangents will come with the values. So
 * such a message always has the pieces for both, and the last of them may be empty. */
static int64_t pieces_with_tangents(int64_t count) { return adf_mpi_pieces_for(2 * count); }

static void drop_send(adf_mpi_world *world, adf_mpi_message *message) {
  TAILQ_REMOVE(&world->sends, message, link);
  adf_mpi_message_free(world, message);
}

adf_mpi_message *adf_mpi_post(adf_mpi_call *call, adf_mpi_message *message, int64_t numbers,
                              adf_mpi_address to) {
  if (!message || call->failure != AD_OK) {
    free(message);
    return NULL;
  }
  adf_mpi_world *world = call->world;
  message->address = to;
  message->header.numbers = numbers;
  message->words = ADF_HEADER_WORDS + numbers;
  TAILQ_INSERT_TAIL(&world->sends, message, link);
  adf_mpi_begin_pieces(call, message,
                       to.comm == call->channel->users ? pieces_with_tangents(message->header.count)
                                                       : adf_mpi_pieces_for(numbers));

  /* Nothing waits for the adjoints that a sweep sends back, so finished sends are freed here. */
  for (adf_mpi_message *oldest = TAILQ_FIRST(&world->sends), *next;
       oldest != message && !oldest->has_request && adf_mpi_test_pieces(call, oldest);
       oldest = next) {
    next = TAILQ_NEXT(oldest, link);
    drop_send(world, oldest);
  }
  return message;
}

void adf_mpi_await_send(adf_mpi_call *call, adf_mpi_message *message) {
  message->has_request = false;
  if (adf_mpi_await_pieces(call, message, message->begun)) drop_send(call->world, message);
}

void adf_mpi_await_sends(adf_mpi_call *call) {
  if (call->failure != AD_OK) return;
  for (adf_mpi_message *message = TAILQ_LAST(&call->world->sends, adf_mpi_messages), *earlier;
       message && message->ticket == call->ticket; message = earlier) {
    earlier = TAILQ_PREV(message, adf_mpi_messages, link);
    adf_mpi_await_send(call, message);
  }
}

/* Receives */

static adf_mpi_message *post_receive(adf_mpi_call *call, adf_mpi_message *message,
                                     adf_mpi_address from) {
  if (!message) return NULL;
  message->address = from;
  message->is_receive = true;
  TAILQ_INSERT_TAIL(&call->world->receives, message, link);
  adf_mpi_begin_pieces(call, message, adf_mpi_pieces_for(message->words - ADF_HEADER_WORDS));
  return message;
}

static adf_mpi_message *receive_pieces(adf_mpi_call *call, adf_mpi_address from, int64_t pieces) {
  return post_receive(call, allocate(call, pieces * ADF_PIECE_WORDS - ADF_HEADER_WORDS), from);
}

/* Waits for all the pieces that have begun, and takes the message from the world. */
static adf_mpi_message *await_receive(adf_mpi_call *call, adf_mpi_message *message) {
  if (!message || !adf_mpi_await_pieces(call, message, message->begun)) return NULL;
  TAILQ_REMOVE(&call->world->receives, message, link);
  return message;
}

static bool check_header(adf_mpi_call *call, const adf_mpi_message *message, int64_t count) {
  const adf_mpi_header *header = &message->header;
  adf_mpi_signature theirs = header->signature, ours = call->signature;
  int peer = message->address.peer;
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

adf_mpi_message *adf_mpi_begin_receive(adf_mpi_call *call, adf_mpi_address from, int64_t count) {
  return receive_pieces(call, from, pieces_with_tangents(count));
}

/* The header is checked first, since the other pieces of a message that is too short never come. */
adf_mpi_message *adf_mpi_finish_receive(adf_mpi_call *call, adf_mpi_message *message,
                                        int64_t count) {
  if (!message || !adf_mpi_await_pieces(call, message, 1) || !check_header(call, message, count))
    return NULL;
  return await_receive(call, message);
}

/* The next message with one of the library's tags. Its first piece says how many follow. */
static adf_mpi_message *receive_next(adf_mpi_call *call, adf_mpi_address from) {
  adf_mpi_message *first = await_receive(call, receive_pieces(call, from, 1));
  adf_mpi_message *message = first ? allocate(call, first->header.numbers) : NULL;
  if (message) {
    int64_t arrived = adf_lesser(message->words, first->words) - ADF_HEADER_WORDS;
    message->header = first->header;
    memcpy(message->numbers, first->numbers, (size_t)arrived * sizeof(double));
    message->begun = message->finished = 1;
  }
  adf_mpi_message_free(call->world, first);
  return await_receive(call, post_receive(call, message, from));
}

static adf_mpi_message *checked(adf_mpi_call *call, adf_mpi_message *message, int64_t count) {
  if (message && check_header(call, message, count)) return message;
  free(message);
  return NULL;
}

adf_mpi_message *adf_mpi_receive(adf_mpi_call *call, adf_mpi_address from, int64_t count) {
  return checked(call, receive_next(call, from), count);
}

/* Plain numbers */

static adf_mpi_message *pack(adf_mpi_call *call, const double *numbers, int64_t count) {
  adf_mpi_message *message = adf_mpi_message_create(call, count, count);
  if (message) memcpy(message->numbers, numbers, (size_t)count * sizeof *numbers);
  return message;
}

static void unpack(adf_mpi_call *call, adf_mpi_message *message, double *numbers, int64_t count) {
  if (message) memcpy(numbers, message->numbers, (size_t)count * sizeof *numbers);
  adf_mpi_message_free(call->world, message);
}

void adf_mpi_send_numbers(adf_mpi_call *call, const double *numbers, int64_t count,
                          adf_mpi_address to) {
  adf_mpi_post(call, pack(call, numbers, count), count, to);
}

void adf_mpi_receive_numbers(adf_mpi_call *call, double *numbers, int64_t count,
                             adf_mpi_address from) {
  unpack(call, adf_mpi_receive(call, from, count), numbers, count);
}

/* Adjoints. They come back in the reverse of the order in which the receives ended, which need not
 * be that of the sends. All have one tag, and those that come early wait in a tree, by their keys.
 */

static adf_mpi_address adjoint_address(const adf_mpi_call *call, int peer) {
  return (adf_mpi_address){call->channel->own, peer, ADF_ADJOINT_TAG};
}

void adf_mpi_send_adjoints(adf_mpi_call *call, const double *adjoints, int64_t count, int peer,
                           uint64_t key) {
  adf_mpi_message *message = pack(call, adjoints, count);
  if (message) message->header.key = key;
  adf_mpi_post(call, message, count, adjoint_address(call, peer));
}

static int by_key(const void *a, const void *b) {
  uint64_t first = ((const adf_mpi_message *)a)->header.key;
  uint64_t second = ((const adf_mpi_message *)b)->header.key;
  return (first > second) - (first < second);
}

static adf_mpi_message *find_adjoints(adf_mpi_call *call, int peer, uint64_t key) {
  void **early = &call->world->early_adjoints;
  const adf_mpi_message wanted = {.header.key = key};
  adf_mpi_message **found = (adf_mpi_message **)tfind(&wanted, early, by_key), *message;
  if (found) {
    message = *found;
    tdelete(message, early, by_key);
    return message;
  }
  while ((message = receive_next(call, adjoint_address(call, peer))) &&
         message->header.key != key) {
    if (tsearch(message, early, by_key)) continue;
    free(message);
    adf_mpi_call_stop(call, AD_ERROR_MEMORY, "there is no memory for a message");
  }
  return message;
}

void adf_mpi_receive_adjoints(adf_mpi_call *call, double *adjoints, int64_t count, int peer,
                              uint64_t key) {
  if (call->failure == AD_OK)
    unpack(call, checked(call, find_adjoints(call, peer, key), count), adjoints, count);
}

void adf_mpi_messages_clear(adf_mpi_world *world) {
  adf_mpi_clear_transfers(world);
  tdestroy(world->requests, free);
  tdestroy(world->early_adjoints, free);
  world->requests = world->early_adjoints = NULL;
}

void adf_mpi_spares_free(adf_mpi_world *world) {
  for (adf_mpi_message *spare = TAILQ_FIRST(&world->spares), *next; spare; spare = next) {
    next = TAILQ_NEXT(spare, link);
    free(spare);
  }
}
