/* The fast half of recording, for the library. <adfold/detail/statement.h> has it in assembly. */
#ifndef ADFOLD_TAPE_RECORD_H
#define ADFOLD_TAPE_RECORD_H

#include "tape/lane.h"

/* Room for a statement, and its operands' indices. */
typedef struct adf_room {
  adf_lane *lane;
  uint32_t x, y;
} adf_room;

/* True if both ids are variables that the thread's lane can record on at once. */
AD_DETAIL_INLINE bool adf_find_room(uint64_t x, uint64_t y, adf_room *room) {
  adf_lane *lane = room->lane = (adf_lane *)ad_detail_lane_v2;
  return adf_lane_find(lane, x, &room->x) && adf_lane_find(lane, y, &room->y) &&
         AD_DETAIL_LIKELY(lane->front.next_id != lane->front.end_id);
}

/* Finds the calling thread's lane for two variables, and makes room there. */
ad_status adf_make_room(uint64_t x, uint64_t y, adf_room *room);

/* Fills the room, and returns the new variable's id. */
AD_DETAIL_INLINE uint64_t adf_fill(adf_room room, adf_statement_kind kind, double by_x,
                                   double by_y) {
  char *at = room.lane->front.next_statement;
  const uint64_t id = room.lane->front.next_id;
  room.lane->front.next_id = id + AD_DETAIL_ID_STEP;
  char *end = room.lane->front.next_statement =
      adf_write_statement(at, kind, room.x, by_x, room.y, by_y);
  __builtin_prefetch(end + 768, 1);
  return id;
}

/* The same with the smallest statement for by_x times x plus or minus by_y times y. */
AD_DETAIL_INLINE uint64_t adf_fill_sum(adf_room room, double by_x, double by_y, bool subtracts) {
  const uint64_t one = room.lane->front.omitted_partial;
  const double signed_by_y = subtracts ? -by_y : by_y;
  if (AD_DETAIL_LIKELY(ad_detail_bits(by_x) == one)) {
    if (AD_DETAIL_LIKELY(ad_detail_bits(by_y) == one))
      return adf_fill(room, subtracts ? ADF_DIFFERENCE : ADF_SUM, by_x, signed_by_y);
    return adf_fill(room, ADF_ONE_PARTIAL, by_x, signed_by_y);
  }
  if (!subtracts && ad_detail_bits(by_y) == one)
    return adf_fill((adf_room){room.lane, room.y, room.x}, ADF_ONE_PARTIAL, 1, by_x);
  return adf_fill(room, ADF_TWO_PARTIALS, by_x, signed_by_y);
}

#endif
