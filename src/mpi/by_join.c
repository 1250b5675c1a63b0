/* A reduction with any join, made of sends, receives and the join's own operations. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/reduce.h"
#include "mpi/rounds.h"

/* The largest element is a location's: a full width, a rank and an index in two halves. */
enum { WIDEST = AD_MAX_WIDTH + 3 };

static void join_all(adf_mpi_call *call, const ad_reducer *reducer, const adf_mpi_round *round,
                     ad_real *own, const ad_real *other) {
  const ad_real unwritten = adf_error_value(NAN, AD_OK); /* no operation makes this error */
  for (int64_t first = 0; first < round->kept.count; first += reducer->width) {
    ad_real joined[WIDEST];
    for (int k = 0; k < reducer->width; k++) joined[k] = unwritten;
    reducer->join((round->is_lower ? own : other) + first, (round->is_lower ? other : own) + first,
                  joined, reducer->data);
    for (int k = 0; k < reducer->width; k++)
      if (joined[k].id == unwritten.id)
        adf_mpi_call_stop(call, AD_ERROR_CALLBACK,
                          "the join of the reducer %s did not write result %d; write all %d",
                          reducer->name, k, reducer->width);
    memcpy(own + first, joined, (size_t)reducer->width * sizeof *own);
  }
}

static adf_mpi_values values_in(adf_mpi_slice slice, const ad_real *x) {
  return adf_mpi_scalars(slice.count, x + slice.begin);
}

void adf_mpi_reduce_by_join(adf_mpi_call *call, const ad_reducer *reducer, int64_t elements,
                            ad_real *x) {
  if (call->failure != AD_OK) return;
  adf_mpi_rounds rounds;
  adf_mpi_plan_rounds(&rounds, call->channel->rank, call->channel->size, elements, reducer->width);
  ad_real *other =
      adf_mpi_call_allocate(call, rounds.count ? rounds.at->kept.count : 0, sizeof *other);

  for (const adf_mpi_round *round = rounds.at; other && round < rounds.at + rounds.count; round++) {
    adf_mpi_address peer = adf_mpi_collective_address(call, round->peer);
    if (round->gives) adf_mpi_send_values(call, values_in(round->given, x), peer);
    if (round->keeps) adf_mpi_receive_values(call, adf_mpi_scalars(round->kept.count, other), peer);
    if (call->failure == AD_OK) join_all(call, reducer, round, x + round->kept.begin, other);
  }
  free(other);

  for (int k = rounds.count - 1; k >= 0; k--) {
    const adf_mpi_round *round = &rounds.at[k];
    adf_mpi_address peer = adf_mpi_collective_address(call, round->peer);
    if (round->keeps) adf_mpi_send_values(call, values_in(round->kept, x), peer);
    if (round->gives) adf_mpi_receive_values(call, values_in(round->given, x), peer);
  }
}
