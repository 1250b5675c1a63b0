/* The slow halves of recording pairs. See pairs.h. */
#include "tape/pairs.h"

#include "tape/record.h"

ad_status adf_open_for_pair(adf_lane *lane, uint32_t known) {
  ad_status status = AD_OK;
  while (status == AD_OK && !adf_has_room_for_pair(lane)) {
    const uint64_t next = lane->front.next_id;
    if ((next & AD_DETAIL_ID_STEP) != 0 && next != lane->front.end_id)
      adf_fill((adf_room){lane, known, known}, ADF_SUM, 1, 1); /* a variable that nothing uses */
    else
      status = adf_lane_open(lane);
  }
  return status;
}

ad_real adf_join_as_pair(ad_tape *tape, const adf_pair *pair) {
  const double value = pair->base.value, slope = pair->slope.value;
  if (!adf_takes_pairs(tape) || !pair->has_slope || !adf_is_part_for(tape, pair->base.id) ||
      !adf_is_part_for(tape, pair->slope.id))
    return adf_join(tape, pair);
  if ((pair->base.id | pair->slope.id) == 0)
    return (ad_real){value, slope, adf_constant_pair_id(tape)};
  adf_lane *lane = NULL;
  uint32_t index = 0;
  ad_status status = adf_check_open(tape, "an operation");
  if (status == AD_OK) status = adf_lane_of_thread(tape, &lane);
  if (status != AD_OK || !lane) return adf_error_value(value, status);
  if (lane->role == ADF_SCRATCH_LANE) return adf_join(tape, pair);
  status = adf_copy_to_pair(lane, pair, &index);
  return status == AD_OK ? (ad_real){value, slope, adf_pair_of_base(adf_variable_id(tape, index))}
                         : adf_error_value(value, status);
}
