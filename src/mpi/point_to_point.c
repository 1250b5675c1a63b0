/* Sends and receives between two ranks. */
#include <stddef.h>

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

static bool begin_send(adf_mpi_call *call, ad_mpi_buffer buffer, int to, int tag) {
  adf_mpi_address address = {0};
  if (!find_peer(call, to, tag, &address)) return false;
  adf_mpi_send_values(call, adf_mpi_measure(call, buffer), address);
  return true;
}

static adf_mpi_request *begin_receive(adf_mpi_call *call, ad_mpi_buffer buffer, int from, int tag) {
  adf_mpi_address address = {0};
  if (!find_peer(call, from, tag, &address)) return NULL;
  adf_mpi_measure(call, buffer);
  adf_mpi_request *request = adf_mpi_request_create(call, &address);
  if (request) request->buffer = buffer;
  return request;
}

static void receive(adf_mpi_call *call, ad_mpi_buffer buffer, int from, int tag) {
  adf_mpi_request *request = begin_receive(call, buffer, from, tag);
  if (request) adf_mpi_finish_receiving(call, request, adf_mpi_measure(call, buffer));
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

static adf_mpi_call begin_with_request(ad_tape *tape, MPI_Comm comm, const char *caller,
                                       ad_mpi_request *request) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, caller, ADF_POINT_TO_POINT);
  if (!request) adf_mpi_call_stop(&call, AD_ERROR_ARGUMENT, "the request is a null pointer");
  return call;
}

/* The handle of a request that could not begin holds the error, for ad_mpi_wait to return. */
static ad_status hand_over(const adf_mpi_call *call, const adf_mpi_request *begun,
                           ad_mpi_request *request) {
  if (request)
    request->id = begun ? begun->ticket : call->failure ? adf_error_id(call->failure) : 0;
  return call->failure != AD_OK ? call->failure : call->carried;
}

ad_status ad_mpi_isend(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int to, int tag,
                       ad_mpi_request *request) {
  adf_mpi_call call = begin_with_request(tape, comm, __func__, request);
  bool has_begun = begin_send(&call, buffer, to, tag);
  return hand_over(&call, has_begun ? adf_mpi_request_create(&call, NULL) : NULL, request);
}

ad_status ad_mpi_irecv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int from, int tag,
                       ad_mpi_request *request) {
  adf_mpi_call call = begin_with_request(tape, comm, __func__, request);
  const adf_mpi_request *begun = begin_receive(&call, buffer, from, tag);
  if (call.failure != AD_OK)
    adf_mpi_spoil(&call, buffer, call.failure);
  else if (begun && buffer.kind == AD_DETAIL_PART_SCALARS)
    adf_mpi_spoil(&call, buffer, AD_ERROR_MPI);
  return hand_over(&call, begun, request);
}

static ad_status wait_for(ad_tape *tape, uint64_t id) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, "ad_mpi_wait");
  if (adf_is_error(id)) return adf_error_status(id);
  if (!call.world) return call.failure;
  adf_mpi_request *request = TAILQ_FIRST(&call.world->requests);
  while (request && request->ticket != id) request = TAILQ_NEXT(request, link);
  if (!request) {
    adf_mpi_call_stop(&call, AD_ERROR_STALE, "a request has already ended, or is not this tape's");
    return call.failure;
  }
  if (request->tape != tape)
    adf_mpi_call_stop(&call, AD_ERROR_TAPE, "a request began on another tape; give that one");
  call.channel = request->channel;
  ad_mpi_buffer buffer = request->buffer;
  adf_mpi_finish_receiving(&call, request, adf_mpi_measure(&call, buffer));
  return adf_mpi_call_end(&call, buffer);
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
