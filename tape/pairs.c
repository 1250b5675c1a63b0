/* The slow halves of recording pairs. See pairs.h. */
#include "tape/pairs.h"

#include "tape/record.h"

ad_status adf_make_room_for_pair(adf_lane *lane, uint32_t known) {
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

ad_status adf_admit_as_pair(adf_lane *lane, ad_real base, ad_real slope, bool are_pair,
                            uint32_t *index) {
  uint32_t x = 0, y = 0;
  if (are_pair) return adf_lane_admit(lane, base.id, index);
  ad_status status = adf_lane_admit(lane, base.id ? base.id : slope.id, &x);
  if (status == AD_OK) status = adf_lane_admit(lane, slope.id ? slope.id : base.id, &y);
  if (status == AD_OK) status = adf_make_room_for_pair(lane, x);
  if (status != AD_OK) return status;
  const double scales[] = {base.id ? base.scale : 0, slope.id ? slope.scale : 0};
  const uint64_t id = adf_fill_pair(lane, ADF_PAIR_COPY, x, y, scales);
  *index = (uint32_t)adf_index_of(lane->front.tape, adf_base_of_pair(id));
  return AD_OK;
}
