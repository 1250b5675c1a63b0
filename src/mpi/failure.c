/* Stops a call, and tells the other ranks. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "mpi/world.h"

enum { NOTICE_WORDS = sizeof(adf_mpi_notice) / sizeof(int64_t) };

/* Every rank is told directly, since one that was to pass the notice on may be busy elsewhere. */
static void send_notices(adf_mpi_world *world) {
  for (int rank = 0; rank < world->team.size; rank++) {
    MPI_Request request;
    if (rank == world->team.rank ||
        MPI_Isend(&world->failure, NOTICE_WORDS, MPI_INT64_T, rank, ADF_NOTICE_TAG,
                  adf_mpi_team_channel(world)->own, &request))
      continue;
    /* The notice stays as it is until an agreement has seen it received. */
    MPI_Request_free(&request);
    world->in_transit++;
  }
}

int adf_mpi_expect_notice(adf_mpi_world *world) {
  if (world->notice_request != MPI_REQUEST_NULL) return MPI_SUCCESS;
  return MPI_Irecv(&world->incoming, NOTICE_WORDS, MPI_INT64_T, MPI_ANY_SOURCE, ADF_NOTICE_TAG,
                   adf_mpi_team_channel(world)->own, &world->notice_request);
}

bool adf_mpi_test_for_notice(adf_mpi_world *world) {
  int has_come = 0;
  if (world->notice_request != MPI_REQUEST_NULL)
    MPI_Test(&world->notice_request, &has_come, MPI_STATUS_IGNORE);
  if (has_come) world->in_transit--;
  return has_come;
}

static bool has_failed(const adf_mpi_call *call) {
  adf_mpi_world *world = call->world;
  if (world->failure.status != AD_OK) return true;
  world->failure_depth = adf_core->depth_of(call->tape);
  if (!adf_mpi_test_for_notice(world)) return false;
  world->failure = world->incoming;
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
  snprintf(world->failure.cause, sizeof world->failure.cause, "rank %d: %s", world->team.rank,
           adf_core->cause_of(call->tape, call->failure));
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
