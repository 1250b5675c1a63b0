/* A tape's world, which is all that it keeps of MPI, and a call in progress.
 *
 * No rank may wait for one that has given up. So a rank that cannot do its part sends a notice to
 * all the others, and every wait watches for one. The team's next agreement then fails, and
 * discards the messages that were under way. */
#ifndef ADFOLD_MPI_WORLD_H
#define ADFOLD_MPI_WORLD_H

#include <adfold/mpi.h>
#include <sys/queue.h>

#include "mpi/poll.h"
#include "mpi_support/exports.h"

#define adf_core (ad_detail_exports_for_mpi_v2())

/* The tags on a channel's own communicator. */
enum { ADF_NOTICE_TAG, ADF_COLLECTIVE_TAG, ADF_ADJOINT_TAG };

/* The most that one MPI message holds, in words of 8 bytes; see pieces.h. Every open receive
 * reserves this much. But Open MPI's time grows with the square of the number of open sends, so
 * smaller pieces would slow the longest buffers. */
enum { ADF_PIECE_WORDS = 16384 };

/* An attached communicator, with private copies whose errors return. */
typedef struct adf_mpi_channel {
  TAILQ_ENTRY(adf_mpi_channel) link;
  struct adf_mpi_world *world;
  MPI_Comm given;      /* MPI_COMM_NULL once the user has freed it */
  MPI_Comm users, own; /* for messages with the user's tags, and with the library's */
  int rank, size;
  bool is_recorded;     /* a sweep may need it, until the tape is reset */
  bool has_equal_seeds; /* in a sweep: its ranks seeded the same numbers. See seeding.c. */
} adf_mpi_channel;

/* The team's first failure, as this rank knows it. It is also the body of a notice. */
typedef struct adf_mpi_notice {
  int64_t status;
  char cause[ADF_MESSAGE_BYTES];
} adf_mpi_notice;

typedef TAILQ_HEAD(adf_mpi_messages, adf_mpi_message) adf_mpi_messages;

/* What the user's call said of the outputs of the sweep in hand, and what that sweep has found. */
typedef struct adf_mpi_seeding {
  const ad_tape *declared_on; /* the tape of an ad_mpi_backward or an ad_mpi_backward_sum */
  double replicated_output;   /* that of the former, or NaN */
  const ad_tape *suspect;     /* the tape in whose sweep channels may have equal seeds */
  bool is_ambiguous;          /* and such seeds have reached the result of a collective */
} adf_mpi_seeding;

typedef struct adf_mpi_world {
  adf_team team;
  ad_tape *tape;
  TAILQ_HEAD(, adf_mpi_channel) channels; /* in the order of attachment, so the team's is first */
  int channel_key; /* on attached communicators, to learn when they are freed */
  int closing_key; /* on MPI_COMM_SELF, so that MPI_Finalize closes the world */
  bool is_closed;

  adf_mpi_messages sends, receives; /* those that are under way, oldest first */
  void *requests;                   /* a search tree of the user's open ones, by ticket */
  void *early_adjoints;             /* a search tree of messages, by key */
  uint64_t tickets, messages_made;
  adf_mpi_messages spares; /* memory for later messages, the last freed first */
  size_t spare_count, spare_bytes;
  bool buffers_sends; /* a send does not wait for its receive. See poll.c. */

  /* What polls need to know. */
  adf_mpi_poll poll;
  TAILQ_HEAD(, adf_mpi_unmatched) set_aside; /* see pieces.c */
  int64_t set_aside_count;
  int64_t in_transit; /* pieces that this rank has sent, less those that have reached it */
  int64_t activity;   /* counts the pieces begun, the pieces that arrived, and the waits */

  adf_mpi_notice failure, incoming;
  MPI_Request notice_request; /* the receive into `incoming` */
  bool is_echo;               /* this rank's errors came from another */
  bool is_settled;            /* all ranks have agreed on the failure */
  bool is_disbanded;          /* a rank has destroyed its tape, so the failure is final */
  int failure_depth; /* of the tape on which this rank met the failure, and then the least of all */

  adf_mpi_seeding seeding;
  int64_t
      scrap[ADF_PIECE_WORDS]; /* takes the pieces that are dropped, even if memory has run out */
} adf_mpi_world;

typedef enum adf_mpi_operation {
  ADF_POINT_TO_POINT,
  ADF_REDUCTION,
  ADF_REDUCTION_TO_ROOT,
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
      carried;    /* the first error that came with a value; the call goes on, and passes it on */
  int64_t origin; /* the team's rank at which that arose */
} adf_mpi_call;

/* In world.c. */

/* A call on the team's communicator, and on any that is attached. */
adf_mpi_call adf_mpi_call_on_team(ad_tape *tape, const char *caller);
adf_mpi_call adf_mpi_call_on(ad_tape *tape, MPI_Comm comm, const char *caller,
                             adf_mpi_operation operation);

/* A call of the library's own, in a sweep or an agreement. It fails at once if `status` is an error
 * or a request is open, since a rank would then wait for adjoints that never come. */
adf_mpi_call adf_mpi_call_after_recording(ad_tape *tape, adf_mpi_channel *channel,
                                          ad_status status);

/* In channels.c. Those that return an int give MPI's code. */

static inline adf_mpi_channel *adf_mpi_team_channel(const adf_mpi_world *world) {
  return TAILQ_FIRST(&world->channels);
}

int adf_mpi_channels_open(adf_mpi_world *world);
void adf_mpi_channels_close(adf_mpi_world *world);

/* The channel of an attached communicator, or null. */
adf_mpi_channel *adf_mpi_channel_find(const adf_mpi_world *world, MPI_Comm comm);

/* Gives a communicator a channel. All its ranks call this, with `status` AD_OK if they are ready,
 * and all get the same result. The world may be null if the status is an error. */
ad_status adf_mpi_channel_add(adf_mpi_world *world, ad_tape *tape, MPI_Comm comm, ad_status status);

/* False if the user has freed a channel's communicator, and no sweep needs the channel. */
bool adf_mpi_needs_all_channels(const adf_mpi_world *world);

/* Frees the channels that none of their ranks needs. The team calls this after an agreement. */
int adf_mpi_channels_release(adf_mpi_world *world);

/* In failure.c. Those that take a call and return a bool give true if the call can go on. */

/* Posts the receive for a notice, unless it is open. Returns MPI's code. */
int adf_mpi_expect_notice(adf_mpi_world *world);

/* True if that receive has just finished. */
bool adf_mpi_test_for_notice(adf_mpi_world *world);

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

/* In agreement.c and seeding.c: the functions of adf_team. */

ad_status adf_mpi_world_agree(adf_team *team, ad_tape *tape, adf_occasion occasion,
                              ad_status status, adf_votes *votes);
bool adf_mpi_world_resume(adf_team *team, int depth);
ad_status adf_mpi_world_sum(adf_team *team, ad_tape *tape, ad_status status, int64_t count,
                            double *numbers);
ad_status adf_mpi_world_begin_sweep(adf_team *team, ad_tape *tape, ad_status status, int64_t count,
                                    const ad_real *outputs, const double *seeds);
ad_status adf_mpi_world_end_sweep(adf_team *team, ad_tape *tape, ad_status status);

/* In seeding.c. */

/* Whether the ends of a range of the ranks' numbers differ by more than rounding explains. Ranks on
 * different processors may round a replicated result differently. */
bool adf_mpi_numbers_differ(double low, double high);

/* Whether the call is a collective that gives every rank the same results. */
bool adf_mpi_call_replicates(const adf_mpi_call *call);

/* The sweep calls this with the adjoints that have reached such a collective. */
void adf_mpi_note_replicated_adjoints(adf_mpi_channel *channel, int64_t count,
                                      const double *adjoints);

#endif
