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

static inline uint64_t adf_constant_pair_id(const ad_tape *tape) {
  return adf_id(ADF_KIND_CONSTANT_PAIR, tape->base) | AD_DETAIL_DERIVED;
}

/* True if a tape's directed values may be pairs. A traced one must see each part's operations. */
static inline bool adf_takes_pairs(const ad_tape *tape) {
  return tape && tape->directed.purpose == ADF_SLOPES && !tape->trace;
}

/* The rest is for a lane that is no scratch lane. */

/* `known` is the index of any variable that the lane may use. */
ad_status adf_open_for_pair(adf_lane *lane, uint32_t known);

AD_DETAIL_INLINE ad_status adf_make_room_for_pair(adf_lane *lane, uint32_t known) {
  return AD_DETAIL_LIKELY(adf_has_room_for_pair(lane)) ? AD_OK : adf_open_for_pair(lane, known);
}

AD_DETAIL_INLINE ad_status adf_admit_part(adf_lane *lane, uint64_t id, uint32_t *index) {
  if (AD_DETAIL_LIKELY(adf_lane_find(lane, id, index))) return AD_OK;
  uint32_t admitted = 0; /* so that the caller's index can stay in a register */
  const ad_status status = adf_lane_admit(lane, id, &admitted);
  *index = admitted;
  return status;
}

/* Records a pair that is a copy of two parts, and sets its index. They are constants or variables
 * of the lane's tape, and not both constants. */
AD_DETAIL_INLINE ad_status adf_copy_to_pair(adf_lane *lane, const adf_pair *parts,
                                            uint32_t *index) {
  const ad_real *base = &parts->base, *slope = &parts->slope;
  uint32_t x = 0;
  ad_status status = adf_admit_part(lane, base->id ? base->id : slope->id, &x);
  uint32_t y = x;
  if (status == AD_OK && slope->id) status = adf_admit_part(lane, slope->id, &y);
  if (status == AD_OK) status = adf_make_room_for_pair(lane, x);
  if (status != AD_OK) return status;
  const double scales[] = {base->id ? base->scale : 0, slope->id ? slope->scale : 0};
  const uint64_t id = adf_fill_pair(lane, ADF_PAIR_COPY, x, y, scales);
  *index = (uint32_t)adf_index_of(lane->front.tape, adf_base_of_pair(id));
  return AD_OK;
}

static inline bool adf_is_part_for(const ad_tape *tape, uint64_t id) {
  return id == 0 || adf_owns(tape, id);
}

#endif
