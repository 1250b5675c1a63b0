/* Broadcast, gather and scatter. They are made of sends and receives, whose adjoints they inherit.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "mpi/values.h"

static adf_mpi_call begin(ad_tape *tape, MPI_Comm comm, const char *caller,
                          adf_mpi_operation operation, int root) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, caller, operation);
  call.signature.root = root;
  adf_mpi_check_rank(&call, "root", root);
  return call;
}

static bool is_root(const adf_mpi_call *call, int root) {
  return call->channel && call->channel->rank == root;
}

/* A binomial tree, in which a rank's place counts from the root. */
ad_status ad_mpi_broadcast(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int root) {
  adf_mpi_call call = begin(tape, comm, __func__, ADF_BROADCAST, root);
  adf_mpi_values values = adf_mpi_measure(&call, buffer);
  if (call.failure == AD_OK) {
    int64_t size = call.channel->size, place = (call.channel->rank - root + size) % size, span = 1;
    while (span < size && !(place & span)) span *= 2;
    if (place > 0)
      adf_mpi_receive_values(
          &call, values, adf_mpi_collective_address(&call, (int)((place - span + root) % size)));
    for (span /= 2; span > 0; span /= 2)
      if (place + span < size)
        adf_mpi_send_values(&call, values,
                            adf_mpi_collective_address(&call, (int)((place + span + root) % size)));
  }
  return adf_mpi_call_end(&call, is_root(&call, root) ? (ad_mpi_buffer){0} : buffer);
}

/* The root's side of a gather or a scatter. The whole buffer is staged in temporary scalars, which
 * can be split at any count, and cannot overlap the root's own part. */
typedef struct {
  adf_mpi_values part, whole;
  const int64_t *counts;
  ad_real *scalars;
  int64_t own_offset;
} hub;

static int64_t count_of(const hub *h, int rank) {
  return h->counts ? h->counts[rank] : h->part.count;
}

static bool open_hub(adf_mpi_call *call, hub *h) {
  int64_t total = 0;
  int own = call->channel->rank;
  for (int rank = 0; rank < call->channel->size; rank++) {
    int64_t count = count_of(h, rank);
    if (count < 0 || count > ADF_MAX_VALUES)
      return adf_mpi_call_stop(call, AD_ERROR_ARGUMENT, "the count for rank %d is %" PRId64, rank,
                               count);
    if (rank == own) h->own_offset = total;
    total += count;
  }
  if (total != h->whole.count || count_of(h, own) != h->part.count)
    return adf_mpi_call_stop(call, AD_ERROR_SHAPE,
                             "the counts give %" PRId64 " values in all and %" PRId64
                             " on the root, but its buffers have %" PRId64 " and %" PRId64,
                             total, count_of(h, own), h->whole.count, h->part.count);
  h->scalars = adf_mpi_call_allocate(call, total, sizeof *h->scalars);
  return h->scalars != NULL;
}

static void visit_others(adf_mpi_call *call, const hub *h,
                         void (*move)(adf_mpi_call *call, adf_mpi_values values,
                                      adf_mpi_address peer)) {
  const ad_real *next = h->scalars;
  for (int rank = 0; rank < call->channel->size; next += count_of(h, rank++))
    if (rank != call->channel->rank)
      move(call, adf_mpi_scalars(count_of(h, rank), next), adf_mpi_collective_address(call, rank));
}

ad_status ad_mpi_gather(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer part, ad_mpi_buffer whole,
                        const int64_t *counts, int root) {
  adf_mpi_call call = begin(tape, comm, __func__, ADF_GATHER, root);
  hub h = {.part = adf_mpi_measure(&call, part), .counts = counts};
  if (!is_root(&call, root)) {
    if (call.failure == AD_OK)
      adf_mpi_send_values(&call, h.part, adf_mpi_collective_address(&call, root));
    return adf_mpi_call_end(&call, (ad_mpi_buffer){0});
  }
  h.whole = adf_mpi_measure(&call, whole);
  if (open_hub(&call, &h)) {
    adf_mpi_copy_values(&call, h.part, adf_mpi_scalars(h.part.count, h.scalars + h.own_offset));
    visit_others(&call, &h, adf_mpi_receive_values);
    adf_mpi_copy_values(&call, adf_mpi_scalars(h.whole.count, h.scalars), h.whole);
  }
  free(h.scalars);
  return adf_mpi_call_end(&call, whole);
}

ad_status ad_mpi_scatter(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer whole, ad_mpi_buffer part,
                         const int64_t *counts, int root) {
  adf_mpi_call call = begin(tape, comm, __func__, ADF_SCATTER, root);
  hub h = {.part = adf_mpi_measure(&call, part), .counts = counts};
  if (!is_root(&call, root)) {
    if (call.failure == AD_OK)
      adf_mpi_receive_values(&call, h.part, adf_mpi_collective_address(&call, root));
    return adf_mpi_call_end(&call, part);
  }
  h.whole = adf_mpi_measure(&call, whole);
  if (open_hub(&call, &h)) {
    adf_mpi_copy_values(&call, h.whole, adf_mpi_scalars(h.whole.count, h.scalars));
    visit_others(&call, &h, adf_mpi_send_values);
    adf_mpi_copy_values(&call, adf_mpi_scalars(h.part.count, h.scalars + h.own_offset), h.part);
  }
  free(h.scalars);
  return adf_mpi_call_end(&call, part);
}
