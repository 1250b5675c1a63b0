/* What a tape keeps of MPI, and a call in progress.
 *
 * No rank may wait for one that has given up. So a rank that cannot do its part sends a notice to
 * all the others, and every wait looks out for one. The team's next agreement then fails, and
 * clears away the messages that were under way. */
#ifndef ADFOLD_MPI_WORLD_H
#define ADFOLD_MPI_WORLD_H

#include <adfold/mpi.h>
#include <sys/queue.h>

#include "mpi_support/exports.h"

#define adf_core (ad_detail_exports_for_mpi_v2())

/* An attached communicator, with private copies whose errors return. */
typedef struct adf_mpi_channel {
  STAILQ_ENTRY(adf_mpi_channel) link;
  struct adf_mpi_world *world;
  MPI_Comm given;      /* MPI_COMM_NULL once the user has freed it */
  MPI_Comm users, own; /* for messages with the user's tags, and with the library's */
  int rank, size;
  int64_t serial; /* of the last taped message that was sent */
} adf_mpi_channel;

/* The team's first failure, as this rank knows it. It is also the body of a notice. */
typedef struct adf_mpi_notice {
  int64_t status;
  char cause[ADF_MESSAGE_BYTES];
} adf_mpi_notice;

typedef struct adf_mpi_world {
  adf_team team;
  ad_tape *tape;
  STAILQ_HEAD(, adf_mpi_channel) channels; /* the team's is first */
  int channel_key;                         /* finds a communicator's channel */
  int closing_key; /* on MPI_COMM_SELF, so that MPI_Finalize closes the world */
  MPI_Datatype ballot_type;
  MPI_Op ballot_join;
  bool is_closed;

  TAILQ_HEAD(, adf_mpi_message) sends;    /* those that MPI has yet to finish */
  TAILQ_HEAD(, adf_mpi_request) requests; /* in the order in which they began */
  uint64_t tickets;
  int64_t balance; /* messages sent less messages received */

  adf_mpi_notice failure;
  bool is_echo;      /* this rank's errors came from another */
  bool is_settled;   /* all ranks have agreed on the failure */
  int failure_depth; /* of the tape on which this rank met the failure, and then the least of all */

  const ad_tape *claim_tape; /* whose sweep has an output that all ranks should share */
  double claim;
} adf_mpi_world;

typedef enum adf_mpi_operation {
  ADF_POINT_TO_POINT,
  ADF_REDUCTION,
  ADF_FOLD,
  ADF_LOCATION,
  ADF_BROADCAST,
  ADF_GATHER,
  ADF_SCATTER,
  ADF_ADJOINTS
} adf_mpi_operation;

/* What both ends of a message must agree on. */
typedef struct adf_mpi_signature {
  int64_t operation, count, root, detail;
} adf_mpi_signature;

typedef struct adf_mpi_call {
  const char *caller;
  ad_tape *tape;
  adf_mpi_world *world;
  adf_mpi_channel *channel;
  adf_mpi_signature signature;
  uint64_t ticket;   /* marks the call's sends */
  ad_status failure; /* once it is set, the call sends and receives nothing */
  ad_status
      carried;    /* the first error that came with a value. The call goes on, and passes it on. */
  int64_t origin; /* the team's rank at which that arose */
} adf_mpi_call;

/* In world.c. */

static inline adf_mpi_channel *adf_mpi_team_channel(const adf_mpi_world *world) {
  return STAILQ_FIRST(&world->channels);
}

/* A call on the team's communicator, and on any that is attached. */
adf_mpi_call adf_mpi_call_on_team(ad_tape *tape, const char *caller);
adf_mpi_call adf_mpi_call_on(ad_tape *tape, MPI_Comm comm, const char *caller,
                             adf_mpi_operation operation);

/* A call of the library's own, in a sweep or an agreement. It fails at once if `status` is an error
 * or a request is open, since a rank would then wait for adjoints that never come. */
adf_mpi_call adf_mpi_call_after_recording(ad_tape *tape, adf_mpi_channel *channel,
                                          ad_status status);

/* In failure.c. All return true if the call can go on. */

/* Unless the status is AD_OK, stops the call and the team. Its cause is already on the tape. */
bool adf_mpi_call_check(adf_mpi_call *call, ad_status status);

/* The same with a cause, which follows the caller's name. */
bool adf_mpi_call_stop(adf_mpi_call *call, ad_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for what an MPI function returned. */
bool adf_mpi_call_check_code(adf_mpi_call *call, int code);

/* Stops the call if the team has failed, or a notice says so. */
bool adf_mpi_call_listen(adf_mpi_call *call);

/* Zeroed memory, to be freed, or null. */
void *adf_mpi_call_allocate(adf_mpi_call *call, int64_t count, size_t size);

/* In agreement.c. */

ad_status adf_mpi_world_agree(adf_team *team, ad_tape *tape, adf_occasion occasion,
                              ad_status status, adf_votes *votes);
bool adf_mpi_world_resume(adf_team *team, int depth);

/* Makes the world's type and operation for agreements, and returns MPI's code. */
int adf_mpi_ballots_open(adf_mpi_world *world);

#endif
