/* Attaches tapes to communicators, and begins calls on them. */
#include "mpi/world.h"

#include <stdlib.h>

#include "mpi/messages.h"

static const char attach[] = "ad_mpi_attach";

/* The end of a world */

/* Runs at the tape's destruction or in MPI_Finalize, whichever comes first. The last agreement is
 * held even after a failure, since some ranks may have reset their tapes and gone on. */
static int close_world(MPI_Comm comm, int key, void *data, void *state) {
  (void)comm, (void)key, (void)state;
  adf_mpi_world *world = data;
  if (adf_mpi_team_channel(world)) {
    adf_mpi_world_resume(&world->team, 0);
    adf_mpi_world_agree(&world->team, world->tape, ADF_AT_THE_END,
                        adf_core->check_open(world->tape, "MPI_Finalize"), NULL);
  }
  if (world->notice_request != MPI_REQUEST_NULL)
    adf_mpi_complete(MPI_Cancel(&world->notice_request), &world->notice_request);
  adf_mpi_channels_close(world);
  adf_mpi_poll_close(&world->poll);
  MPI_Comm_free_keyval(&world->closing_key);
  world->is_closed = world->is_disbanded = world->is_settled = true;
  world->failure = (adf_mpi_notice){AD_ERROR_MPI, "the tape's team ended with MPI_Finalize"};
  return MPI_SUCCESS;
}

static void destroy(adf_team *team) {
  adf_mpi_world *world = (adf_mpi_world *)team;
  if (!world->is_closed) MPI_Comm_delete_attr(MPI_COMM_SELF, world->closing_key);
  for (adf_mpi_channel *channel = adf_mpi_team_channel(world), *next; channel; channel = next) {
    next = TAILQ_NEXT(channel, link);
    free(channel);
  }
  adf_mpi_spares_free(world);
  free(world);
}

static void reset(adf_team *team) {
  for (adf_mpi_channel *channel = adf_mpi_team_channel((adf_mpi_world *)team); channel;
       channel = TAILQ_NEXT(channel, link))
    channel->is_recorded = false;
  adf_mpi_world_resume(team, 0);
}

/* Its beginning */

/* MPI reports failures of these calls to the program's own handler, which by default aborts. */
static adf_mpi_world *world_create(ad_tape *tape, MPI_Comm comm) {
  adf_mpi_world *world = calloc(1, sizeof *world);
  if (!world) return NULL;
  world->team = (adf_team){.agree = adf_mpi_world_agree,
                           .begin_sweep = adf_mpi_world_begin_sweep,
                           .end_sweep = adf_mpi_world_end_sweep,
                           .sum = adf_mpi_world_sum,
                           .resume = adf_mpi_world_resume,
                           .reset = reset,
                           .destroy = destroy};
  world->tape = tape;
  world->notice_request = MPI_REQUEST_NULL;
  TAILQ_INIT(&world->sends);
  TAILQ_INIT(&world->receives);
  TAILQ_INIT(&world->spares);
  TAILQ_INIT(&world->set_aside);
  if (MPI_Comm_rank(comm, &world->team.rank) || MPI_Comm_size(comm, &world->team.size) ||
      adf_mpi_poll_open(&world->poll) || adf_mpi_channels_open(world) ||
      MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_world, &world->closing_key, NULL) ||
      MPI_Comm_set_attr(MPI_COMM_SELF, world->closing_key, world)) {
    free(world);
    return NULL;
  }
  return world;
}

static bool lies_within(MPI_Comm part, MPI_Comm whole) {
  MPI_Group groups[3];
  int outside = 0;
  MPI_Comm_group(part, &groups[0]);
  MPI_Comm_group(whole, &groups[1]);
  MPI_Group_difference(groups[0], groups[1], &groups[2]);
  MPI_Group_size(groups[2], &outside);
  for (int k = 0; k < 3; k++)
    if (groups[k] != MPI_GROUP_EMPTY) MPI_Group_free(&groups[k]);
  return outside == 0;
}

static ad_status check_comm(ad_tape *tape, MPI_Comm comm) {
  int has_begun = 0, has_ended = 0, joins_two_groups = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  if (!has_begun || has_ended)
    return adf_core->fail(tape, AD_ERROR_MPI, "%s: call this between MPI_Init and MPI_Finalize",
                          attach);
  if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &joins_two_groups);
  if (comm != MPI_COMM_NULL && !joins_two_groups) return AD_OK;
  return adf_core->fail(tape, AD_ERROR_ARGUMENT,
                        "%s: the communicator is null, or an intercommunicator", attach);
}

static ad_status check_tape(ad_tape *tape, const adf_mpi_world *world, MPI_Comm comm) {
  ad_status status = adf_core->check_alone(tape, attach);
  if (status != AD_OK || !tape) return tape ? status : AD_ERROR_ARGUMENT;
  if (adf_core->depth_of(tape) > 0)
    return adf_core->fail(tape, AD_ERROR_ARGUMENT,
                          "%s: this tape works for another; attach that one, before the loop or "
                          "the driver",
                          attach);
  if (!world || lies_within(comm, adf_mpi_team_channel(world)->own)) return AD_OK;
  return adf_core->fail(tape, AD_ERROR_ARGUMENT,
                        "%s: this communicator has ranks that the tape's first has not; attach the "
                        "widest one first",
                        attach);
}

ad_status ad_mpi_attach(ad_tape *tape, MPI_Comm comm) {
  ad_status status = check_comm(tape, comm);
  if (status != AD_OK) return status;
  adf_mpi_world *known = (adf_mpi_world *)adf_core->team_of(tape);
  if (known && adf_mpi_channel_find(known, comm)) return AD_OK;
  status = check_tape(tape, known, comm);
  if (known || status != AD_OK) return adf_mpi_channel_add(known, tape, comm, status);

  adf_mpi_world *world = world_create(tape, comm);
  status = adf_mpi_channel_add(world, tape, comm, world ? AD_OK : AD_ERROR_MEMORY);
  if (!world || status != AD_OK) {
    if (world) destroy(&world->team);
    return status;
  }
  adf_core->join(tape, &world->team);
  adf_mpi_call call = adf_mpi_call_on_team(tape, attach);
  adf_mpi_call_check_code(&call, adf_mpi_expect_notice(world));
  return call.failure;
}

/* Calls */

static adf_mpi_call call_through(ad_tape *tape, adf_mpi_channel *channel, const char *caller) {
  adf_mpi_world *world = channel->world;
  adf_mpi_call call = {.caller = caller,
                       .tape = tape,
                       .world = world,
                       .channel = channel,
                       .ticket = ++world->tickets};
  if (world->failure.status != AD_OK) adf_mpi_call_listen(&call);
  return call;
}

adf_mpi_call adf_mpi_call_after_recording(ad_tape *tape, adf_mpi_channel *channel,
                                          ad_status status) {
  adf_mpi_call call = call_through(tape, channel, "adfold_mpi");
  if (adf_mpi_call_check(&call, status) && call.world->requests)
    adf_mpi_call_stop(
        &call, AD_ERROR_MPI,
        "a request is still open; wait for it before the sweep, the loop or the step's end");
  return call;
}

adf_mpi_call adf_mpi_call_on_team(ad_tape *tape, const char *caller) {
  adf_mpi_world *world = (adf_mpi_world *)adf_core->team_of(tape);
  ad_status status = adf_core->check_alone(tape, caller);
  if (status == AD_OK && world) return call_through(tape, adf_mpi_team_channel(world), caller);

  /* Other threads may be here too, so the world is not touched. The next agreement fails instead.
   */
  if (status != AD_OK && world) adf_core->fail_sweeps(tape, status);
  if (status == AD_OK)
    status = adf_core->fail(tape, AD_ERROR_ARGUMENT,
                            "%s: the tape has no communicator; call ad_mpi_attach first", caller);
  return (adf_mpi_call){.caller = caller, .tape = tape, .failure = status};
}

adf_mpi_call adf_mpi_call_on(ad_tape *tape, MPI_Comm comm, const char *caller,
                             adf_mpi_operation operation) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, caller);
  call.signature.operation = operation;
  adf_mpi_channel *channel =
      call.world && !call.world->is_closed ? adf_mpi_channel_find(call.world, comm) : NULL;
  if (channel)
    call.channel = channel;
  else
    adf_mpi_call_stop(&call, AD_ERROR_ARGUMENT,
                      "the communicator is not attached to the tape; call ad_mpi_attach first");
  return call;
}
