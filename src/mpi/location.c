/* The largest or smallest of the ranks' candidates, with its place and its payload. */
#include <math.h>
#include <string.h>

#include "mpi/reduce.h"
#include "reducers/rules.h"

/* These follow a candidate's values. The index goes in halves, which doubles hold exactly. */
enum { RANK, INDEX_HIGH, INDEX_LOW, PLACE_VALUES };

typedef struct {
  int width;
  double sign;
} contest;

static void pick(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  const contest *c = data;
  bool has_left = left[c->width + RANK].value >= 0, has_right = right[c->width + RANK].value >= 0;
  double first = c->sign * left->value, second = c->sign * right->value;
  bool left_wins = !has_right || (has_left && (isnan(first) || isgreaterequal(first, second)));
  memcpy(result, left_wins ? left : right, (size_t)(c->width + PLACE_VALUES) * sizeof *result);
}

ad_status ad_mpi_allreduce_loc(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer, int width,
                               const ad_real *candidate, int64_t index, ad_real *winner,
                               ad_mpi_loc *where) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_LOCATION);
  contest c = {width, adf_locator_sign(reducer)};
  if (where) *where = (ad_mpi_loc){-1, -1};
  if (c.width < 1 || c.width > AD_MAX_WIDTH) {
    adf_mpi_call_stop(&call, c.width < 1 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                      "a candidate has 1 to %d values, not %d", AD_MAX_WIDTH, c.width);
    return call.failure;
  }
  if (c.sign == 0)
    adf_mpi_call_stop(&call, AD_ERROR_ARGUMENT, "the reducer must be AD_MAX or AD_MIN");
  call.signature.count = c.width;
  call.signature.detail = c.sign > 0;
  adf_mpi_values results = adf_mpi_measure(&call, ad_mpi_scalars(c.width, winner));
  ad_real x[AD_MAX_WIDTH + PLACE_VALUES] = {0}, *place = x + c.width;
  adf_mpi_values element = adf_mpi_scalars(c.width, x);

  /* A search that failed gives no index, and its error must still reach all. */
  if (index >= 0 || candidate)
    adf_mpi_copy_values(&call, adf_mpi_measure(&call, ad_mpi_scalars(c.width, candidate)), element);
  if (call.failure != AD_OK) return adf_mpi_call_end(&call, results.buffer);
  if (index < 0) {
    memset(x, 0, sizeof x);
    x[0] = ad_constant(-c.sign * HUGE_VAL);
  }
  place[RANK] = ad_constant(index < 0 ? -1 : call.channel->rank);
  place[INDEX_HIGH] = ad_constant((double)((uint64_t)index >> 32));
  place[INDEX_LOW] = ad_constant((double)(index & UINT32_MAX));

  ad_reducer picker = {
      .name = call.caller, .width = c.width + PLACE_VALUES, .join = pick, .data = &c};
  adf_mpi_reduce_by_join(&call, &picker, 1, x);
  adf_mpi_copy_values(&call, element, results);
  ad_status status = adf_mpi_call_end(&call, results.buffer);
  if (status == AD_OK) *winner = adf_core->as_extreme(*winner);
  if (where && call.failure == AD_OK && place[RANK].value >= 0)
    *where = (ad_mpi_loc){(int)place[RANK].value,
                          (int64_t)place[INDEX_HIGH].value << 32 | (int64_t)place[INDEX_LOW].value};
  return status;
}
