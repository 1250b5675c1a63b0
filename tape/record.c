/* The slow halves of recording: they run when a block ends or an operand is new to the lane. */
#include "tape/record.h"

#include "tape/mode.h"
#include "tape/origins/origins.h"

/* Finds the lane on which two variables may be combined. */
static inline __attribute__((always_inline)) ad_status enter(uint64_t x, uint64_t y,
                                                             adf_lane **lane) {
  ad_tape *tape = adf_tape_of(x);
  if (!tape || !adf_owns(tape, x) || !adf_owns(tape, y)) {
    adf_mode mode = adf_mode_with(adf_mode_of(x), y);
    if (!adf_is_reverse(mode)) return adf_mode_status(mode);
    tape = mode.tape;
  }
  ad_status status = adf_check_open(tape, "an operation");
  if (status == AD_OK) status = adf_lane_of_thread(tape, lane);
  if (status == AD_OK && !tape->trace) (*lane)->front.tape_shift = 0 - adf_variable_id(tape, 0);
  return status;
}

static inline ad_status make_room(uint64_t x, uint64_t y, adf_room *room) {
  adf_lane *lane = NULL;
  ad_status status = enter(x, y, &lane);
  if (status != AD_OK || !lane) return status != AD_OK ? status : AD_ERROR_MODE;
  room->lane = lane;
  status = adf_lane_admit(lane, x, &room->x);
  if (status == AD_OK) status = adf_lane_admit(lane, y, &room->y);
  if (status == AD_OK && lane->front.next_id == lane->front.end_id) status = adf_lane_open(lane);
  return status;
}

ad_status adf_make_room(uint64_t x, uint64_t y, adf_room *room) { return make_room(x, y, room); }

static __attribute__((noinline)) uint64_t record_slowly(uint64_t x, double by_x, uint64_t y,
                                                        double by_y) {
  if (AD_DETAIL_UNLIKELY(adf_is_traced(x))) return adf_trace_statement(x, by_x, y, by_y);
  adf_room room = {0};
  ad_status status = make_room(x, y, &room);
  return status == AD_OK ? adf_fill_sum(room, by_x, by_y, false) : adf_error_id(status);
}

uint64_t ad_detail_record_v2(uint64_t x, double by_x, uint64_t y, double by_y) {
  adf_room room;
  if (AD_DETAIL_LIKELY(adf_find_room(x, y, &room))) return adf_fill_sum(room, by_x, by_y, false);
  return record_slowly(x, by_x, y, by_y);
}

uint64_t ad_detail_keep_v2(uint64_t kept, uint64_t dropped) {
  adf_lane *lane = NULL;
  ad_status status = enter(kept, dropped, &lane);
  return status == AD_OK ? kept | AD_DETAIL_DERIVED : adf_error_id(status);
}

uint64_t ad_detail_input_v2(ad_tape *tape) {
  adf_lane *lane = NULL;
  ad_status status = adf_check_open(tape, "ad_input");
  if (status == AD_OK) status = adf_lane_of_thread(tape, &lane);
  if (status == AD_OK) status = adf_lane_open_inputs(lane, 1);
  if (status != AD_OK) return adf_error_id(status);
  lane->front.next_input += AD_DETAIL_ID_STEP;
  return lane->front.next_input - AD_DETAIL_ID_STEP;
}

ad_real(ad_input)(ad_tape *tape, double value) { return ad_input(tape, value); }
