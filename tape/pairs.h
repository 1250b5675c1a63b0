/* Records pairs (pair_statement.h). A directed value whose parts are a pair needs no record in the
 * table: its id is the base's with another kind, and its scale is the slope's number. */
#ifndef ADFOLD_TAPE_PAIRS_H
#define ADFOLD_TAPE_PAIRS_H

#include "tape/lane.h"
#include "tape/pair_statement.h"

/* True if an id is a pair's that the lane may use as it stands. It then sets the base's index. */
AD_DETAIL_INLINE bool adf_find_pair(const adf_lane *lane, uint64_t id, uint32_t *index) {
  return adf_lane_find(lane, adf_base_of_pair(id), index);
}

/* A scratch lane has only whole single statements. */
AD_DETAIL_INLINE bool adf_has_room_for_pair(const adf_lane *lane) {
  const uint64_t next = lane->front.next_id;
  return (next & AD_DETAIL_ID_STEP) == 0 && lane->front.end_id - next >= 2 * AD_DETAIL_ID_STEP &&
         lane->role != ADF_SCRATCH_LANE;
}

/* Fills that room, and returns the new pair's id. */
AD_DETAIL_INLINE uint64_t adf_fill_pair(adf_lane *lane, adf_statement_kind kind, uint32_t x,
                                        uint32_t y, const double *numbers) {
  const uint64_t id = lane->front.next_id;
  char *at = lane->front.next_statement;
  lane->front.next_id = id + 2 * AD_DETAIL_ID_STEP;
  lane->front.next_statement = at + adf_pair_statement_bytes(kind);
  __builtin_prefetch(adf_write_pair_statement(at, kind, x, y, numbers) + 768, 1);
  return adf_pair_of_base(id);
}

/* Makes room on a lane that is no scratch lane. `known` is the index of any variable that it may
 * use. */
ad_status adf_make_room_for_pair(adf_lane *lane, uint32_t known);

/* Lets such a lane use two parts as a pair, and sets its index. They are constants or variables of
 * the lane's tape, and not both constants. Unless they are a pair, this records a copy. */
ad_status adf_admit_as_pair(adf_lane *lane, ad_real base, ad_real slope, bool are_pair,
                            uint32_t *index);

#endif
