/* Attaches tapes to communicators, and begins calls on them. */
#include "mpi/world.h"

#include <stdlib.h>

static const char attach[] = "ad_mpi_attach";

/* The end of a world */

static int forget_given(MPI_Comm comm, int key, void *channel, void *state) {
  (void)comm, (void)key, (void)state;
  ((adf_mpi_channel *)channel)->given = MPI_COMM_NULL;
  return MPI_SUCCESS;
}

/* Runs at the tape's destruction or in MPI_Finalize, whichever comes first. */
static int close_world(MPI_Comm comm, int key, void *data, void *state) {
  (void)comm, (void)key, (void)state;
  adf_mpi_world *world = data;
  if (adf_mpi_team_channel(world))
    adf_mpi_world_agree(&world->team, world->tape, ADF_AT_THE_END,
                        adf_core->check_open(world->tape, "MPI_Finalize"), NULL);
  adf_mpi_channel *channel;
  STAILQ_FOREACH(channel, &world->channels, link) {
    if (channel->given != MPI_COMM_NULL) MPI_Comm_delete_attr(channel->given, world->channel_key);
    MPI_Comm_free(&channel->users);
    MPI_Comm_free(&channel->own);
  }
  MPI_Comm_free_keyval(&world->channel_key);
  MPI_Comm_free_keyval(&world->closing_key);
  MPI_Op_free(&world->ballot_join);
  MPI_Type_free(&world->ballot_type);
  world->is_closed = world->is_settled = true;
  world->failure = (adf_mpi_notice){AD_ERROR_MPI, "the tape's team ended with MPI_Finalize"};
  return MPI_SUCCESS;
}

static void destroy(adf_team *team) {
  adf_mpi_world *world = (adf_mpi_world *)team;
  if (!world->is_closed) MPI_Comm_delete_attr(MPI_COMM_SELF, world->closing_key);
  for (adf_mpi_channel *channel = adf_mpi_team_channel(world), *next; channel; channel = next) {
    next = STAILQ_NEXT(channel, link);
    free(channel);
  }
  free(world);
}

/* Its beginning */

/* MPI reports failures of these calls to the program's own handler, which by default aborts. */
static adf_mpi_world *world_create(ad_tape *tape) {
  adf_mpi_world *world = malloc(sizeof *world);
  if (!world) return NULL;
  *world =
      (adf_mpi_world){.team = {adf_mpi_world_agree, adf_mpi_world_resume, destroy}, .tape = tape};
  STAILQ_INIT(&world->channels);
  TAILQ_INIT(&world->sends);
  TAILQ_INIT(&world->requests);
  if (adf_mpi_ballots_open(world) ||
      MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_given, &world->channel_key, NULL) ||
      MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_world, &world->closing_key, NULL) ||
      MPI_Comm_set_attr(MPI_COMM_SELF, world->closing_key, world)) {
    free(world);
    return NULL;
  }
  return world;
}

static adf_mpi_channel *find_channel(const adf_mpi_world *world, MPI_Comm comm) {
  adf_mpi_channel *channel = adf_mpi_team_channel(world);
  int found = comm != MPI_COMM_NULL && channel->given == comm;
  if (!found && comm != MPI_COMM_NULL)
    MPI_Comm_get_attr(comm, world->channel_key, &channel, &found);
  return found ? channel : NULL;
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

static int open_channel(adf_mpi_channel *channel, adf_mpi_world *world, MPI_Comm comm) {
  *channel = (adf_mpi_channel){.world = world, .given = comm};
  return MPI_Comm_dup(comm, &channel->own) ||
         MPI_Comm_set_errhandler(channel->own, MPI_ERRORS_RETURN) ||
         MPI_Comm_dup(channel->own, &channel->users) || MPI_Comm_rank(comm, &channel->rank) ||
         MPI_Comm_size(comm, &channel->size) ||
         MPI_Comm_set_attr(comm, world->channel_key, channel);
}

ad_status ad_mpi_attach(ad_tape *tape, MPI_Comm comm) {
  ad_status status = check_comm(tape, comm);
  if (status != AD_OK) return status;
  adf_mpi_world *known = (adf_mpi_world *)adf_core->team_of(tape);
  if (known && find_channel(known, comm)) return AD_OK;

  status = check_tape(tape, known, comm);
  adf_mpi_world *world = known || status != AD_OK ? known : world_create(tape);
  adf_mpi_channel *channel = malloc(sizeof *channel);
  int worst = (int)(status == AD_OK && (!world || !channel) ? AD_ERROR_MEMORY : status);
  if (MPI_Allreduce(MPI_IN_PLACE, &worst, 1, MPI_INT, MPI_MAX, comm)) worst = AD_ERROR_MPI;
  if (worst == AD_OK && world && channel && open_channel(channel, world, comm) == MPI_SUCCESS) {
    STAILQ_INSERT_TAIL(&world->channels, channel, link);
    adf_core->join(tape, &world->team);
    return AD_OK;
  }
  free(channel);
  if (world && !known) destroy(&world->team);
  status = worst == AD_OK ? AD_ERROR_MPI : (ad_status)worst;
  return adf_core->fail(tape, status, "%s failed on some rank: %s", attach,
                        ad_status_message(status));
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
  if (adf_mpi_call_check(&call, status) && !TAILQ_EMPTY(&call.world->requests))
    adf_mpi_call_stop(
        &call, AD_ERROR_MPI,
        "a request is still open; wait for it before the sweep, the loop or the step's end");
  return call;
}

adf_mpi_call adf_mpi_call_on_team(ad_tape *tape, const char *caller) {
  adf_mpi_world *world = (adf_mpi_world *)adf_core->team_of(tape);
  ad_status status = adf_core->check_alone(tape, caller);
  if (status == AD_OK && world) return call_through(tape, adf_mpi_team_channel(world), caller);

  /* Other threads may be here too, so the world is left alone. The next agreement will tell. */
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
      call.world && !call.world->is_closed ? find_channel(call.world, comm) : NULL;
  if (channel)
    call.channel = channel;
  else
    adf_mpi_call_stop(&call, AD_ERROR_ARGUMENT,
                      "the communicator is not attached to the tape; call ad_mpi_attach first");
  return call;
}
