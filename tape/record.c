/* The slow halves of recording: they run when a block ends or an operand is new to the lane. */
#include <inttypes.h>

#include "tape/lane.h"
#include "tape/mode.h"
#include "tape/threads.h"

/* Finds the lane on which two variables may be combined, and admits them. */
static ad_status enter(uint64_t x, uint64_t y, adf_lane **lane) {
  adf_mode mode = adf_mode_with(adf_mode_of(x), y);
  if (!adf_is_reverse(mode)) return adf_mode_status(mode);
  ad_status status = adf_check_open(mode.tape, "an operation");
  if (status == AD_OK) status = adf_lane_of_thread(mode.tape, lane);
  if (status == AD_OK) status = adf_lane_admit(*lane, x);
  if (status == AD_OK) status = adf_lane_admit(*lane, y);
  return status;
}

uint64_t ad_detail_record_v1(uint64_t x, double by_x, uint64_t y, double by_y) {
  adf_lane *lane = NULL;
  ad_status status = enter(x, y, &lane);
  if (status == AD_OK && lane && lane->front.next_id == lane->front.end_id)
    status = adf_lane_open(lane);
  if (status != AD_OK || !lane) return adf_error_id(status);
  ad_detail_lane *front = &lane->front;
  *front->next_statement++ = (ad_detail_statement){
      {by_x, by_y},
      {(uint32_t)adf_index_of(front->tape, x), (uint32_t)adf_index_of(front->tape, y)}};
  front->next_id += AD_DETAIL_ID_STEP;
  return front->next_id - AD_DETAIL_ID_STEP;
}

uint64_t ad_detail_keep_v1(uint64_t kept, uint64_t dropped) {
  adf_lane *lane = NULL;
  ad_status status = enter(kept, dropped, &lane);
  return status == AD_OK ? kept | AD_DETAIL_DERIVED : adf_error_id(status);
}

uint64_t ad_detail_input_v1(ad_tape *tape) {
  adf_lane *lane = NULL;
  ad_status status = adf_check_open(tape, "ad_input");
  if (status == AD_OK) status = adf_lane_of_thread(tape, &lane);
  if (status == AD_OK) status = adf_lane_open_inputs(lane);
  if (status != AD_OK) return adf_error_id(status);
  lane->front.next_input += AD_DETAIL_ID_STEP;
  return lane->front.next_input - AD_DETAIL_ID_STEP;
}

ad_real(ad_input)(ad_tape *tape, double value) { return ad_input(tape, value); }

ad_status ad_inputs(ad_tape *tape, int64_t count, const double *values, ad_real *x) {
  if (count < 0 || (count > 0 && (!values || !x)))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "ad_inputs: a null pointer, or a negative count (%" PRId64 ")", count);
  ad_status status = adf_check_open(tape, "ad_inputs");

  /* A few inputs share the lane's block; many get blocks of their own. */
  if (count < ADF_BLOCK_IDS) {
    for (int64_t k = 0; k < count; k++) {
      x[k] = ad_input(tape, values[k]);
      if (status == AD_OK) status = adf_error_status(x[k].id);
    }
    return status;
  }
  uint64_t first = 0, reserved = (uint64_t)count;
  if (status == AD_OK) status = adf_blocks_reserve(tape, 0, &reserved, &first);
  uint64_t id = status == AD_OK ? adf_variable_id(tape, first) : adf_error_id(status);
  uint64_t step = status == AD_OK ? AD_DETAIL_ID_STEP : 0;
  int threads = adf_threads(tape, count / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int64_t k = 0; k < count; k++) x[k] = (ad_real){values[k], 1, id + (uint64_t)k * step};
  return status;
}

ad_real ad_watch(ad_real x) {
  bool own_adjoint = (x.id & AD_DETAIL_DERIVED) == 0;
  if (own_adjoint || ad_detail_is_special(x.id) || adf_kind(x.id) == AD_DETAIL_KIND_DUAL) return x;
  return (ad_real){x.value, 1, ad_detail_record(x.id, x.scale, x.id, 0)};
}
