/* Messages of plain numbers. A receive looks at a message's size before it takes it, because Open
 * MPI writes past a buffer that is too short. Once a call has failed, these do nothing. */
#ifndef ADFOLD_MPI_MESSAGES_H
#define ADFOLD_MPI_MESSAGES_H

#include "mpi/world.h"

/* The tags on a channel's own communicator. Every MPI has those up to 32767. */
enum { ADF_NOTICE_TAG, ADF_COLLECTIVE_TAG, ADF_FIRST_ADJOINT_TAG, ADF_ADJOINT_TAGS = 32000 };

/* The values of one buffer. Four numbers for each must fit MPI's int. */
enum { ADF_MAX_VALUES = 1 << 28 };

typedef struct adf_mpi_header {
  adf_mpi_signature signature;
  int64_t count;          /* of values */
  int64_t flavour;        /* an adf_flavour */
  int64_t status, origin; /* the error that the values carry, and the team's rank where it arose */
  int64_t serial;         /* pairs a taped message with its adjoints */
  int64_t is_empty;       /* in a reduction: the ranks behind the message have no terms */
  double ties;            /* in a reduction's result: the total of the first element's summary */
} adf_mpi_header;

/* MPI carries it from the header on. */
typedef struct adf_mpi_message {
  TAILQ_ENTRY(adf_mpi_message) link;
  MPI_Request request;
  uint64_t ticket;
  adf_mpi_header header;
  double numbers[];
} adf_mpi_message;

typedef struct adf_mpi_address {
  MPI_Comm comm;
  int peer, tag;
} adf_mpi_address;

static inline adf_mpi_address adf_mpi_collective_address(const adf_mpi_call *call, int peer) {
  return (adf_mpi_address){call->channel->own, peer, ADF_COLLECTIVE_TAG};
}

/* A receive that has begun, or a user's send. The world frees those that are left at a failure. */
typedef struct adf_mpi_request {
  TAILQ_ENTRY(adf_mpi_request) link;
  uint64_t ticket; /* of the call that began it */
  adf_mpi_channel *channel;
  const ad_tape *tape;
  bool is_receive;
  adf_mpi_address from;
  adf_mpi_message *message; /* once it is on its way in */
  ad_mpi_buffer buffer;
} adf_mpi_request;

/* A message for so many values, with room for so many numbers, or null. */
adf_mpi_message *adf_mpi_message_create(adf_mpi_call *call, int64_t count, int64_t numbers);

/* Begins to send a message, with so many numbers, and takes it over. Null is ignored. */
void adf_mpi_post(adf_mpi_call *call, adf_mpi_message *message, int64_t numbers,
                  adf_mpi_address to);

/* Waits until MPI has finished the sends that the call with this ticket began. */
void adf_mpi_await_sends(adf_mpi_call *call, uint64_t ticket);

/* A new request, or null. `from` is null for a send. */
adf_mpi_request *adf_mpi_request_create(adf_mpi_call *call, const adf_mpi_address *from);

/* Ends a request. A receive gives its message, to be freed, or null. The message must have the
 * call's signature, and `count` values. */
adf_mpi_message *adf_mpi_request_finish(adf_mpi_call *call, adf_mpi_request *request,
                                        int64_t count);

/* Both of those. */
adf_mpi_message *adf_mpi_receive(adf_mpi_call *call, adf_mpi_address from, int64_t count);

/* Sends and receives `count` plain numbers. A receive that fails leaves them alone. */
void adf_mpi_send_numbers(adf_mpi_call *call, const double *numbers, int64_t count,
                          adf_mpi_address to);
void adf_mpi_receive_numbers(adf_mpi_call *call, double *numbers, int64_t count,
                             adf_mpi_address from);

/* Takes in, and drops, whatever has arrived. */
void adf_mpi_drop_arrivals(adf_mpi_world *world);

/* Frees the requests and the sends, all of whose messages have been received. */
void adf_mpi_messages_clear(adf_mpi_world *world);

#endif
