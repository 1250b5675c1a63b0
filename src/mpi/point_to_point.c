/* Sends and receives between two ranks. */
#include <search.h>
#include <stdlib.h>

#include "mpi/values.h"

static const ad_mpi_buffer nothing;

/* False if there is nothing to do. */
static bool find_peer(adf_mpi_call *call, int peer, int tag, adf_mpi_address *address) {
  if (call->failure != AD_OK || peer == MPI_PROC_NULL) return false;
  if (peer == MPI_ANY_SOURCE || tag < 0)
    return adf_mpi_call_stop(
        call, AD_ERROR_ARGUMENT,
        "give a rank and a tag of at least 0: with a wildcard, runs would differ");
  *address = (adf_mpi_address){call->channel->users, peer, tag};
  return adf_mpi_check_rank(call, "peer", peer);
}

/* Each of these gives the message that is under way, or null. */
static adf_mpi_message *begin_send(adf_mpi_call *call, ad_mpi_buffer buffer, int to, int tag) {
  adf_mpi_address address = {0};
  if (!find_peer(call, to, tag, &address)) return NULL;
  return adf_mpi_post_values(call, adf_mpi_measure(call, buffer), address);
}

static adf_mpi_message *begin_receive(adf_mpi_call *call, ad_mpi_buffer buffer, int from, int tag) {
  adf_mpi_address address = {0};
  if (!find_peer(call, from, tag, &address)) return NULL;
  return adf_mpi_begin_receive(call, address, adf_mpi_measure(call, buffer).count);
}

static void finish_receive(adf_mpi_call *call, adf_mpi_message *message, ad_mpi_buffer buffer) {
  if (!message) return;
  adf_mpi_values values = adf_mpi_measure(call, buffer);
  adf_mpi_unpack_values(call, adf_mpi_finish_receive(call, message, values.count), values);
}

static void receive(adf_mpi_call *call, ad_mpi_buffer buffer, int from, int tag) {
  finish_receive(call, begin_receive(call, buffer, from, tag), buffer);
}

ad_status ad_mpi_send(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int to, int tag) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_POINT_TO_POINT);
  begin_send(&call, buffer, to, tag);
  return adf_mpi_call_end(&call, nothing);
}

ad_status ad_mpi_recv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int from, int tag) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_POINT_TO_POINT);
  receive(&call, buffer, from, tag);
  return adf_mpi_call_end(&call, buffer);
}

ad_status ad_mpi_sendrecv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer sent, int to,
                          ad_mpi_buffer received, int from, int tag) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_POINT_TO_POINT);
  begin_send(&call, sent, to, tag);
  ad_status of_sent = call.carried; /* which is not the received values' */
  call.carried = AD_OK;
  receive(&call, received, from, tag);
  ad_status status = adf_mpi_call_end(&call, received);
  return status != AD_OK ? status : of_sent;
}

/* Requests */

/* What stands behind the user's handle. */
typedef struct {
  uint64_t ticket; /* of the call that began it */
  const ad_tape *tape;
  adf_mpi_channel *channel;
  adf_mpi_message *message;
  ad_mpi_buffer destination; /* empty for a send */
} open_request;

static int by_ticket(const void *a, const void *b) {
  uint64_t first = ((const open_request *)a)->ticket, second = ((const open_request *)b)->ticket;
  return (first > second) - (first < second);
}

static adf_mpi_call begin_with_request(ad_tape *tape, MPI_Comm comm, const char *caller,
                                       ad_mpi_request *request) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, caller, ADF_POINT_TO_POINT);
  if (!request) adf_mpi_call_stop(&call, AD_ERROR_ARGUMENT, "the request is a null pointer");
  return call;
}

static void keep_open(adf_mpi_call *call, adf_mpi_message *message, ad_mpi_buffer destination) {
  open_request *request = adf_mpi_call_allocate(call, 0, sizeof *request);
  if (!request) return;
  *request = (open_request){call->ticket, call->tape, call->channel, message, destination};
  message->has_request = true;
  if (tsearch(request, &call->world->requests, by_ticket)) return;
  free(request);
  adf_mpi_call_stop(call, AD_ERROR_MEMORY, "there is no memory for a request");
}

/* The handle of a request that could not begin holds the error, for ad_mpi_wait to return. */
static ad_status hand_over(adf_mpi_call *call, adf_mpi_message *message, ad_mpi_buffer destination,
                           ad_mpi_request *request) {
  if (message) keep_open(call, message, destination);
  if (request)
    request->id = call->failure != AD_OK ? adf_error_id(call->failure) : message ? call->ticket : 0;
  return call->failure != AD_OK ? call->failure : call->carried;
}

ad_status ad_mpi_isend(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int to, int tag,
                       ad_mpi_request *request) {
  adf_mpi_call call = begin_with_request(tape, comm, __func__, request);
  return hand_over(&call, begin_send(&call, buffer, to, tag), nothing, request);
}

ad_status ad_mpi_irecv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int from, int tag,
                       ad_mpi_request *request) {
  adf_mpi_call call = begin_with_request(tape, comm, __func__, request);
  adf_mpi_message *message = begin_receive(&call, buffer, from, tag);
  ad_status status = hand_over(&call, message, buffer, request);
  if (call.failure != AD_OK)
    adf_mpi_spoil(&call, buffer, call.failure);
  else if (message && buffer.kind == AD_DETAIL_PART_SCALARS)
    adf_mpi_spoil(&call, buffer, AD_ERROR_MPI);
  return status;
}

/* Takes the request with this ticket from the world. False if there is none. */
static bool take_request(adf_mpi_world *world, open_request *request) {
  open_request **found = (open_request **)tfind(request, &world->requests, by_ticket);
  if (!found) return false;
  open_request *kept = *found;
  *request = *kept;
  tdelete(kept, &world->requests, by_ticket);
  free(kept);
  return true;
}

static ad_status wait_for(ad_tape *tape, uint64_t id) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, "ad_mpi_wait");
  if (adf_is_error(id)) return adf_error_status(id);
  if (!call.world) return call.failure;
  open_request request = {.ticket = id};
  if (!take_request(call.world, &request)) {
    adf_mpi_call_stop(&call, AD_ERROR_STALE, "a request has already ended, or is not this tape's");
    return call.failure;
  }
  if (request.tape != tape)
    adf_mpi_call_stop(&call, AD_ERROR_TAPE, "a request began on another tape; give that one");
  call.channel = request.channel;
  if (request.message->is_receive)
    finish_receive(&call, request.message, request.destination);
  else
    adf_mpi_await_send(&call, request.message);
  return adf_mpi_call_end(&call, request.destination);
}

ad_status ad_mpi_wait(ad_tape *tape, int64_t count, ad_mpi_request *requests) {
  if (count < 0 || (count > 0 && !requests)) {
    adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
    adf_mpi_call_stop(&call, AD_ERROR_ARGUMENT,
                      "the requests are null, or their count is negative");
    return call.failure;
  }
  ad_status first = AD_OK;
  for (int64_t k = 0; k < count; k++) {
    ad_status status = requests[k].id ? wait_for(tape, requests[k].id) : AD_OK;
    requests[k].id = 0;
    if (first == AD_OK) first = status;
  }
  return first;
}
