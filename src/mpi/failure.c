/* Stops a call, and tells the other ranks. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/messages.h"

/* Every rank hears directly, since one that was to pass the word on may be busy with other work. */
static void send_notices(adf_mpi_world *world) {
  const adf_mpi_channel *team = adf_mpi_team_channel(world);
  for (int rank = 0; rank < team->size; rank++) {
    MPI_Request request;
    if (rank == team->rank || MPI_Isend(&world->failure, sizeof world->failure, MPI_BYTE, rank,
                                        ADF_NOTICE_TAG, team->own, &request))
      continue;
    /* The notice stays as it is until an agreement has seen it received. */
    MPI_Request_free(&request);
    world->balance++;
  }
}

static bool has_failed(const adf_mpi_call *call) {
  adf_mpi_world *world = call->world;
  if (world->failure.status != AD_OK) return true;
  world->failure_depth = adf_core->depth_of(call->tape);
  MPI_Comm comm = adf_mpi_team_channel(world)->own;
  MPI_Status found;
  int is_there = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, ADF_NOTICE_TAG, comm, &is_there, &found);
  if (!is_there) return false;
  MPI_Recv(&world->failure, sizeof world->failure, MPI_BYTE, found.MPI_SOURCE, ADF_NOTICE_TAG, comm,
           MPI_STATUS_IGNORE);
  world->balance--;
  world->is_echo = true;
  return true;
}

bool adf_mpi_call_listen(adf_mpi_call *call) {
  if (call->failure != AD_OK) return false;
  if (!has_failed(call)) return true;
  const adf_mpi_notice *failure = &call->world->failure;
  call->failure = adf_core->fail(call->tape, (ad_status)failure->status, "%s", failure->cause);
  return false;
}

bool adf_mpi_call_check(adf_mpi_call *call, ad_status status) {
  if (call->failure != AD_OK || status == AD_OK) return call->failure == AD_OK;
  call->failure = adf_core->fail(call->tape, status, "%s", ad_status_message(status));
  adf_mpi_world *world = call->world;
  if (has_failed(call)) return false;
  world->failure.status = call->failure;
  snprintf(world->failure.cause, sizeof world->failure.cause, "rank %d: %s",
           adf_mpi_team_channel(world)->rank, adf_core->cause_of(call->tape, call->failure));
  send_notices(world);
  return false;
}

bool adf_mpi_call_stop(adf_mpi_call *call, ad_status status, const char *format, ...) {
  if (call->failure != AD_OK) return false;
  char cause[ADF_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return adf_mpi_call_check(call,
                            adf_core->fail(call->tape, status, "%s: %s", call->caller, cause));
}

bool adf_mpi_call_check_code(adf_mpi_call *call, int code) {
  if (code == MPI_SUCCESS) return call->failure == AD_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, text, &length);
  return adf_mpi_call_stop(call, AD_ERROR_MPI, "%s", text);
}

void *adf_mpi_call_allocate(adf_mpi_call *call, int64_t count, size_t size) {
  void *memory = call->failure == AD_OK ? calloc((size_t)count + 1, size) : NULL;
  if (!memory) adf_mpi_call_stop(call, AD_ERROR_MEMORY, "there is no memory for its buffers");
  return memory;
}
