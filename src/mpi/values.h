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

/* Has the call carry the error, if any, that came in a message. */
void adf_mpi_carry(adf_mpi_call *call, const adf_mpi_header *header);

/* Writes what another rank had a part in. */
void adf_mpi_write(adf_mpi_call *call, adf_transfer transfer);

void adf_mpi_send_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_address to);
void adf_mpi_finish_receiving(adf_mpi_call *call, adf_mpi_request *request, adf_mpi_values to);
void adf_mpi_receive_values(adf_mpi_call *call, adf_mpi_values to, adf_mpi_address from);

/* Within this rank. The counts are the same. */
void adf_mpi_copy_values(adf_mpi_call *call, adf_mpi_values from, adf_mpi_values to);

/* Makes a buffer, as far as it is sound, carry an error. */
void adf_mpi_spoil(const adf_mpi_call *call, ad_mpi_buffer buffer, ad_status status);

/* Waits for the call's sends, and returns its status. A failure spoils the results. */
ad_status adf_mpi_call_end(adf_mpi_call *call, ad_mpi_buffer results);

#endif
