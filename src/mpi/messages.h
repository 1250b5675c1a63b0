/* Messages of plain numbers. Once a call has failed, these functions do nothing, and give null. The
 * world frees whatever a failure leaves under way. */
#ifndef ADFOLD_MPI_MESSAGES_H
#define ADFOLD_MPI_MESSAGES_H

#include "mpi/pieces.h"

/* The most values in one buffer. */
enum { ADF_MAX_VALUES = 1 << 28 };

static inline adf_mpi_address adf_mpi_collective_address(const adf_mpi_call *call, int peer) {
  return (adf_mpi_address){call->channel->own, peer, ADF_COLLECTIVE_TAG};
}

/* A message for so many values, with a new key, and with room for so many numbers. */
adf_mpi_message *adf_mpi_message_create(adf_mpi_call *call, int64_t count, int64_t numbers);

/* Ends a message that a receive gave. Null is ignored. */
void adf_mpi_message_free(adf_mpi_world *world, adf_mpi_message *message);

/* Begins to send a message with so many numbers, takes it over, and returns it. Null is ignored. A
 * message with a user's tag must have room for two numbers a value. */
adf_mpi_message *adf_mpi_post(adf_mpi_call *call, adf_mpi_message *message, int64_t numbers,
                              adf_mpi_address to);

/* Wait until MPI has finished one send, or all that this call began. */
void adf_mpi_await_send(adf_mpi_call *call, adf_mpi_message *message);
void adf_mpi_await_sends(adf_mpi_call *call);

/* Begins to receive a message of `count` values that has a user's tag. */
adf_mpi_message *adf_mpi_begin_receive(adf_mpi_call *call, adf_mpi_address from, int64_t count);

/* Waits for that receive, which may be null, and gives its message, to be freed. The message must
 * have the call's signature, and `count` values. */
adf_mpi_message *adf_mpi_finish_receive(adf_mpi_call *call, adf_mpi_message *message,
                                        int64_t count);

/* The same in one step, for a message that has one of the library's tags. */
adf_mpi_message *adf_mpi_receive(adf_mpi_call *call, adf_mpi_address from, int64_t count);

/* Sends and receives `count` plain numbers. A receive that fails leaves them alone. */
void adf_mpi_send_numbers(adf_mpi_call *call, const double *numbers, int64_t count,
                          adf_mpi_address to);
void adf_mpi_receive_numbers(adf_mpi_call *call, double *numbers, int64_t count,
                             adf_mpi_address from);

/* The same for the adjoints of the message that had this key. */
void adf_mpi_send_adjoints(adf_mpi_call *call, const double *adjoints, int64_t count, int peer,
                           uint64_t key);
void adf_mpi_receive_adjoints(adf_mpi_call *call, double *adjoints, int64_t count, int peer,
                              uint64_t key);

/* Frees all messages and requests, once no piece is in transit. */
void adf_mpi_messages_clear(adf_mpi_world *world);

/* Frees the memory that was kept for later messages, at the world's end. */
void adf_mpi_spares_free(adf_mpi_world *world);

#endif
