/* The private copies of attached communicators.
 *
 * An MPI may have only about 2,000 communicators, so the copies must not pile up. But when the user
 * frees the original, messages may still be under way on them, and the sweep has yet to come. So
 * the channel stays until an agreement finds that none of its ranks needs it. Meanwhile it serves
 * the next communicator that is attached with the same ranks. */
#include <stdlib.h>

#include "mpi/pieces.h"

static int forget_given(MPI_Comm comm, int key, void *channel, void *state) {
  (void)comm, (void)key, (void)state;
  ((adf_mpi_channel *)channel)->given = MPI_COMM_NULL;
  return MPI_SUCCESS;
}

int adf_mpi_channels_open(adf_mpi_world *world) {
  TAILQ_INIT(&world->channels);
  return MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_given, &world->channel_key, NULL);
}

adf_mpi_channel *adf_mpi_channel_find(const adf_mpi_world *world, MPI_Comm comm) {
  adf_mpi_channel *channel = adf_mpi_team_channel(world);
  while (channel && channel->given != comm) channel = TAILQ_NEXT(channel, link);
  return comm != MPI_COMM_NULL ? channel : NULL;
}

/* An attribute tells when the user frees a communicator. MPI_COMM_SELF needs none, and must have
 * none: the world closes in the callback of an attribute there, and deleting a second one from that
 * callback corrupts MPICH's list of them. */
static bool has_attribute(const adf_mpi_channel *channel) {
  return channel->given != MPI_COMM_NULL && channel->given != MPI_COMM_SELF;
}

/* Attaching */

/* A channel with the ranks of `comm` whose communicator was freed, or null. `*place` is its place
 * among all the channels with those ranks, which is the same on each of them, or -1. */
static adf_mpi_channel *find_vacant(const adf_mpi_world *world, MPI_Comm comm, int *place) {
  *place = 0;
  for (adf_mpi_channel *channel = world ? adf_mpi_team_channel(world) : NULL; channel;
       channel = TAILQ_NEXT(channel, link)) {
    int likeness = MPI_UNEQUAL;
    MPI_Comm_compare(comm, channel->own, &likeness);
    if (likeness == MPI_CONGRUENT && channel->given == MPI_COMM_NULL) return channel;
    *place += likeness == MPI_CONGRUENT;
  }
  *place = -1;
  return NULL;
}

/* The user's error handler, which by default aborts, is set aside, and the copies inherit the one
 * that takes its place. */
static bool copy_communicator(adf_mpi_channel *channel, MPI_Comm comm) {
  MPI_Errhandler users_handler;
  MPI_Comm_get_errhandler(comm, &users_handler);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  bool has_own = MPI_Comm_dup(comm, &channel->own) == MPI_SUCCESS;
  MPI_Comm_set_errhandler(comm, users_handler);
  MPI_Errhandler_free(&users_handler);
  if (has_own && MPI_Comm_dup(channel->own, &channel->users) == MPI_SUCCESS) return true;
  if (has_own) MPI_Comm_free(&channel->own);
  return false;
}

static ad_status occupy(adf_mpi_channel *channel, MPI_Comm comm) {
  channel->given = comm;
  MPI_Comm_rank(comm, &channel->rank);
  MPI_Comm_size(comm, &channel->size);
  if (has_attribute(channel)) MPI_Comm_set_attr(comm, channel->world->channel_key, channel);
  return AD_OK;
}

ad_status adf_mpi_channel_add(adf_mpi_world *world, ad_tape *tape, MPI_Comm comm,
                              ad_status status) {
  int place;
  adf_mpi_channel *vacant = find_vacant(world, comm, &place), *fresh = malloc(sizeof *fresh);
  int largest[] = {(int)(status == AD_OK && !fresh ? AD_ERROR_MEMORY : status), place, -place};
  MPI_Request request;
  int code = adf_mpi_complete(
      MPI_Iallreduce(MPI_IN_PLACE, largest, 3, MPI_INT, MPI_MAX, comm, &request), &request);
  status = code == MPI_SUCCESS ? (ad_status)largest[0] : AD_ERROR_MPI;
  bool reuses = vacant && largest[1] == -largest[2];
  if (status == AD_OK && !reuses && world && fresh) {
    *fresh = (adf_mpi_channel){.world = world};
    if (copy_communicator(fresh, comm)) {
      TAILQ_INSERT_TAIL(&world->channels, fresh, link);
      return occupy(fresh, comm);
    }
    status = adf_core->fail(tape, AD_ERROR_MPI,
                            "ad_mpi_attach: MPI could not make the two copies of the communicator "
                            "that a tape needs, and may have no communicators left; destroy the "
                            "tapes and free the communicators that are no longer used");
  }
  free(fresh);
  if (status == AD_OK && reuses) return occupy(vacant, comm);
  return adf_core->fail(tape, status, "ad_mpi_attach failed on some rank: %s",
                        ad_status_message(status));
}

/* Releasing */

static void close_channel(adf_mpi_channel *channel) {
  if (has_attribute(channel)) MPI_Comm_delete_attr(channel->given, channel->world->channel_key);
  MPI_Comm_free(&channel->users);
  MPI_Comm_free(&channel->own);
}

static bool is_needed(const adf_mpi_channel *channel) {
  return channel->given != MPI_COMM_NULL || channel->is_recorded;
}

static adf_mpi_channel *first_after_teams(const adf_mpi_world *world) {
  return TAILQ_NEXT(adf_mpi_team_channel(world), link);
}

bool adf_mpi_needs_all_channels(const adf_mpi_world *world) {
  const adf_mpi_channel *channel = first_after_teams(world);
  while (channel && is_needed(channel)) channel = TAILQ_NEXT(channel, link);
  return !channel;
}

int adf_mpi_channels_release(adf_mpi_world *world) {
  int code = MPI_SUCCESS;
  for (adf_mpi_channel *channel = first_after_teams(world), *next; channel && code == MPI_SUCCESS;
       channel = next) {
    next = TAILQ_NEXT(channel, link);
    int stays = is_needed(channel);
    MPI_Request request;
    code = adf_mpi_complete(
        MPI_Iallreduce(MPI_IN_PLACE, &stays, 1, MPI_INT, MPI_MAX, channel->own, &request),
        &request);
    if (code != MPI_SUCCESS || stays) continue;
    close_channel(channel);
    TAILQ_REMOVE(&world->channels, channel, link);
    free(channel);
  }
  return code;
}

void adf_mpi_channels_close(adf_mpi_world *world) {
  for (adf_mpi_channel *channel = adf_mpi_team_channel(world); channel;
       channel = TAILQ_NEXT(channel, link))
    close_channel(channel);
  MPI_Comm_free_keyval(&world->channel_key);
}
