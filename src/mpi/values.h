/* Sends, receives and copies that have derivatives. Each goes on the tape by itself, so a call that
 * is made of them needs no adjoint of its own. Once a call has failed, they do nothing.
 *
 * The sweep sends a message's adjoints back where the message was received, and waits for them
 * where its send began. Those are the same events in the opposite order, so it cannot deadlock. */
#ifndef ADFOLD_MPI_VALUES_H
#define ADFOLD_MPI_VALUES_H

#include "mpi/messages.h"

/* A buffer that has been checked, with its number of values. */
typedef struct adf_mpi_values {
  ad_mpi_buffer buffer;
  int64_t count;
} adf_mpi_values;

adf_mpi_values adf_mpi_measure(adf_mpi_call *call, ad_mpi_buffer buffer);

static inline adf_mpi_values adf_mpi_scalars(int64_t count, const ad_real *x) {
  return (adf_mpi_values){ad_mpi_scalars(count, x), count};
}

static inline bool adf_mpi_are_scalars(adf_mpi_values values) {
  return values.buffer.kind == AD_DETAIL_PART_SCALARS;
}

/* Stops the call unless this is a rank of its communicator. */
bool adf_mpi_check_rank(adf_mpi_call *call, const char *role, int rank);

/* Copies the numbers out. Any error joins those that the call carries. */
adf_flavour adf_mpi_read(adf_mpi_call *call, adf_mpi_values from, double *numbers,
                         double *tangents);

/* If a message brought an error, the call carries it from now on. */
void adf_mpi_carry(adf_mpi_call *call, const adf_mpi_header *header);

/* Writes results that depend on another rank's values. */
void adf_mpi_write(adf_mpi_call *call, adf_transfer transfer);

/* Notes that a sweep will retrace some messages. `keys` is the sum of the keys of those that were
 * sent, less those of the received. */
void adf_mpi_note_recorded(const adf_mpi_call *call, uint64_t keys);

/* Both begin a send. The first gives its message, or null, for a request to wait for. */
adf_mpi_message *adf_mpi_post_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_address to);
void adf_mpi_send_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_address to);

/* Writes the values of a message that has arrived, and frees it. Null is ignored. */
void adf_mpi_unpack_values(adf_mpi_call *call, adf_mpi_message *message, adf_mpi_values to);

/* Receives a message with one of the library's tags, and unpacks it. */
void adf_mpi_receive_values(adf_mpi_call *call, adf_mpi_values to, adf_mpi_address from);

/* Within this rank. The counts are the same. */
void adf_mpi_copy_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_values to);

/* Makes a buffer carry an error, unless the buffer itself is invalid. */
void adf_mpi_spoil(const adf_mpi_call *call, ad_mpi_buffer buffer, ad_status status);

/* Waits for the call's sends, and returns its status. A failure spoils the results. */
ad_status adf_mpi_call_end(adf_mpi_call *call, ad_mpi_buffer results);

#endif
