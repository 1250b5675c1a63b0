/* See values.h. */
#include "mpi/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

ad_mpi_buffer(ad_mpi_scalars)(int64_t count, const ad_real *x) {
  return (ad_mpi_buffer){.kind = AD_DETAIL_PART_SCALARS, .count = count, .scalars = (ad_real *)x};
}

ad_mpi_buffer ad_mpi_array(ad_array array) {
  return (ad_mpi_buffer){.kind = AD_DETAIL_PART_ARRAY, .array = array};
}

ad_mpi_buffer ad_mpi_region(ad_array array, ad_box box) {
  return (ad_mpi_buffer){.kind = AD_DETAIL_PART_REGION, .array = array, .box = box};
}

adf_mpi_values adf_mpi_measure(adf_mpi_call *call, ad_mpi_buffer buffer) {
  int64_t count = 0;
  if (call->failure == AD_OK &&
      adf_mpi_call_check(call, adf_core->measure(call->tape, call->caller, &buffer, &count)) &&
      count > ADF_MAX_VALUES)
    adf_mpi_call_stop(call, AD_ERROR_LIMIT,
                      "a buffer holds at most 2^28 values, not %" PRId64 "; split it", count);
  return (adf_mpi_values){buffer, call->failure == AD_OK ? count : 0};
}

bool adf_mpi_check_rank(adf_mpi_call *call, const char *role, int rank) {
  if (call->failure != AD_OK) return false;
  return (rank >= 0 && rank < call->channel->size) ||
         adf_mpi_call_stop(call, AD_ERROR_ARGUMENT, "the %s is %d, but the ranks are 0 to %d", role,
                           rank, call->channel->size - 1);
}

static void carry_own(adf_mpi_call *call, ad_status status) {
  if (call->carried != AD_OK || status == AD_OK) return;
  call->carried = adf_core->fail(call->tape, status, "%s", ad_status_message(status));
  call->origin = call->world->team.rank;
}

void adf_mpi_carry(adf_mpi_call *call, const adf_mpi_header *header) {
  if (call->carried != AD_OK || header->status == AD_OK) return;
  ad_status status = (ad_status)header->status;
  call->carried = adf_core->fail(call->tape, status, "%s: an error came from rank %" PRId64 ": %s",
                                 call->caller, header->origin, ad_status_message(status));
  call->origin = header->origin;
  call->world->is_echo |= header->origin != call->world->team.rank;
}

adf_flavour adf_mpi_read(adf_mpi_call *call, adf_mpi_values from, double *numbers,
                         double *tangents) {
  adf_flavour flavour = ADF_CONSTANTS;
  carry_own(call, adf_core->read(call->tape, call->caller, &from.buffer, from.count, numbers,
                                 tangents, &flavour));
  return flavour;
}

void adf_mpi_write(adf_mpi_call *call, adf_transfer transfer) {
  if (call->failure != AD_OK) return;
  ad_status status = adf_core->write(call->tape, call->caller, &transfer);
  /* The other ranks' sweeps would wait for adjoints that this one cannot send. */
  if (transfer.flavour == ADF_TAPED && transfer.reverse) adf_core->fail_sweeps(call->tape, status);
  carry_own(call, status);
}

void adf_mpi_note_recorded(const adf_mpi_call *call, uint64_t keys) {
  *adf_core->checksum_of(call->tape) += keys;
  call->channel->is_recorded = true;
}

/* Messages */

/* What the tape keeps of a send or a receive. */
typedef struct {
  adf_mpi_channel *channel;
  int peer;
  bool is_replicated; /* the receive is part of a collective that gives all ranks its results */
  uint64_t key;
  int64_t count;
} message_note;

static adf_mpi_call begin_adjoints(ad_tape *tape, const message_note *note) {
  adf_mpi_call call = adf_mpi_call_after_recording(tape, note->channel, AD_OK);
  call.signature.operation = ADF_ADJOINTS;
  return call;
}

static ad_status reverse_send(ad_tape *tape, const void *data, double *from, const double *to) {
  (void)to;
  const message_note *note = data;
  adf_mpi_call call = begin_adjoints(tape, note);
  adf_mpi_receive_adjoints(&call, from, note->count, note->peer, note->key);
  return call.failure;
}

static ad_status reverse_receive(ad_tape *tape, const void *data, double *from, const double *to) {
  (void)from;
  const message_note *note = data;
  adf_mpi_call call = begin_adjoints(tape, note);
  if (note->is_replicated) adf_mpi_note_replicated_adjoints(note->channel, note->count, to);
  adf_mpi_send_adjoints(&call, to, note->count, note->peer, note->key);
  return call.failure;
}

static bool is_directed(const adf_mpi_call *call, adf_mpi_values values) {
  return call->failure == AD_OK && values.count > 0 &&
         adf_core->is_directed(call->tape, &values.buffer);
}

/* The bases and then the slopes, to be freed, or null. */
static ad_real *split(adf_mpi_call *call, adf_mpi_values values) {
  ad_real *both = adf_mpi_call_allocate(call, 2 * values.count, sizeof *both);
  if (both) adf_core->split(call->tape, call->caller, &values.buffer, values.count, both);
  return both;
}

static void unsplit(adf_mpi_call *call, ad_real *both, adf_mpi_values to) {
  if (both && call->failure == AD_OK)
    carry_own(call, adf_core->unsplit(call->tape, call->caller, both, to.count, &to.buffer));
  free(both);
}

/* A message has room for two numbers a value, so slopes cannot have tangents too. */
static void fill(adf_mpi_call *call, adf_mpi_message *message, adf_mpi_values from, int peer) {
  adf_mpi_header *header = &message->header;
  bool has_tangents = false;
  for (int64_t k = 0; header->has_slopes && k < from.count; k++)
    has_tangents |= adf_kind(from.buffer.scalars[k].id) == AD_DETAIL_KIND_DUAL;
  if (has_tangents) {
    adf_mpi_call_stop(call, AD_ERROR_MODE, "directed values that are sent cannot be made of duals");
    return;
  }
  adf_flavour flavour = adf_mpi_read(call, from, message->numbers, message->numbers + from.count);
  if (call->carried == AD_OK && flavour == ADF_TAPED && from.count > 0) {
    message_note note = {call->channel, peer, false, header->key, from.count};
    adf_transfer transfer = {.from = &from.buffer,
                             .flavour = flavour,
                             .reverse = reverse_send,
                             .note = &note,
                             .note_bytes = sizeof note};
    carry_own(call, adf_core->write(call->tape, call->caller, &transfer));
  }
  header->flavour = call->carried == AD_OK && from.count > 0 ? flavour : ADF_CONSTANTS;
  header->status = call->carried;
  header->origin = call->origin;
  if (header->flavour == ADF_TAPED) adf_mpi_note_recorded(call, header->key);
}

adf_mpi_message *adf_mpi_post_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_address to) {
  adf_mpi_message *message = adf_mpi_message_create(call, from.count, 2 * from.count);
  if (!message) return NULL;
  ad_real *both = is_directed(call, from) ? split(call, from) : NULL;
  message->header.has_slopes = both != NULL;
  if (both) from = adf_mpi_scalars(2 * from.count, both);
  if (call->failure == AD_OK) fill(call, message, from, to.peer);
  free(both);
  return adf_mpi_post(call, message,
                      message->header.flavour == ADF_DUALS ? 2 * from.count : from.count, to);
}

void adf_mpi_send_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_address to) {
  adf_mpi_post_values(call, from, to);
}

static void write_message(adf_mpi_call *call, const adf_mpi_message *message, adf_mpi_values to) {
  const adf_mpi_header *header = &message->header;
  message_note note = {call->channel, message->address.peer, adf_mpi_call_replicates(call),
                       header->key, to.count};
  adf_mpi_carry(call, header);
  if (header->flavour == ADF_TAPED) adf_mpi_note_recorded(call, -header->key);
  adf_mpi_write(call, (adf_transfer){.to = &to.buffer,
                                     .flavour = (adf_flavour)header->flavour,
                                     .status = (ad_status)header->status,
                                     .values = message->numbers,
                                     .tangents = message->numbers + to.count,
                                     .reverse = reverse_receive,
                                     .note = &note,
                                     .note_bytes = sizeof note});
}

/* The rest of a directed array keeps its slopes, whatever is written into it. */
static bool keeps_slopes(const adf_mpi_call *call, adf_mpi_values to) {
  return !adf_mpi_are_scalars(to) && call->failure == AD_OK &&
         adf_core->is_directed(call->tape, &to.buffer);
}

void adf_mpi_unpack_values(adf_mpi_call *call, adf_mpi_message *message, adf_mpi_values to) {
  if (!message) return;
  const bool has_slopes = message->header.has_slopes != 0;
  if (has_slopes || keeps_slopes(call, to)) {
    ad_real *both = adf_mpi_call_allocate(call, 2 * to.count, sizeof *both);
    if (both) memset(both, 0, 2 * (size_t)to.count * sizeof *both);
    if (both) write_message(call, message, adf_mpi_scalars((1 + has_slopes) * to.count, both));
    unsplit(call, both, to);
  } else {
    write_message(call, message, to);
  }
  adf_mpi_message_free(call->world, message);
}

void adf_mpi_receive_values(adf_mpi_call *call, adf_mpi_values to, adf_mpi_address from) {
  adf_mpi_unpack_values(call, adf_mpi_receive(call, from, to.count), to);
}

/* Copies */

static ad_status reverse_copy(ad_tape *tape, const void *count, double *from, const double *to) {
  (void)tape;
  memcpy(from, to, (size_t) * (const int64_t *)count * sizeof *from);
  return AD_OK;
}

void adf_mpi_copy_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_values to) {
  if (call->carried == AD_OK && (is_directed(call, from) || keeps_slopes(call, to))) {
    unsplit(call, split(call, from), to);
    return;
  }
  double *numbers = adf_mpi_call_allocate(call, 2 * from.count, sizeof *numbers);
  if (!numbers) return;
  adf_flavour flavour = adf_mpi_read(call, from, numbers, numbers + from.count);
  adf_transfer transfer = {.from = &from.buffer,
                           .to = &to.buffer,
                           .flavour = flavour,
                           .status = call->carried,
                           .values = numbers,
                           .tangents = numbers + from.count,
                           .reverse = reverse_copy,
                           .note = &from.count,
                           .note_bytes = sizeof from.count};
  if (call->carried != AD_OK || !adf_mpi_are_scalars(from) || !adf_mpi_are_scalars(to))
    carry_own(call, adf_core->write(call->tape, call->caller, &transfer));
  else if (from.count > 0)
    memmove(to.buffer.scalars, from.buffer.scalars, (size_t)from.count * sizeof(ad_real));
  free(numbers);
}

/* The end of a call */

void adf_mpi_spoil(const adf_mpi_call *call, ad_mpi_buffer buffer, ad_status status) {
  if (buffer.count <= ADF_MAX_VALUES)
    adf_core->write(call->tape, call->caller, &(adf_transfer){.to = &buffer, .status = status});
}

ad_status adf_mpi_call_end(adf_mpi_call *call, ad_mpi_buffer results) {
  adf_mpi_await_sends(call);
  if (call->failure == AD_OK) return call->carried;
  adf_mpi_spoil(call, results, call->failure);
  return call->failure;
}
