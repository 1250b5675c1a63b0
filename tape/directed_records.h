/* The records of directed values on a tape with slopes. */
#ifndef ADFOLD_TAPE_DIRECTED_RECORDS_H
#define ADFOLD_TAPE_DIRECTED_RECORDS_H

#include "tape/tape.h"

/* The base's number is the directed value's own. */
typedef struct adf_parts_record {
  double base_scale;
  uint64_t base_id;
  ad_real slope;
} adf_parts_record;

/* In place of the id of a slope that is absent. No operation makes this error. */
#define ADF_NO_SLOPE adf_error_id(AD_OK)

/* The record of a directed value of a tape with slopes, or null for any other id. */
static inline const adf_parts_record *adf_parts_record_of(const ad_tape *tape, uint64_t id) {
  const uint64_t place = (id - adf_id(ADF_KIND_DIRECTED, tape->base)) / AD_DETAIL_ID_STEP;
  return place < atomic_load_explicit(&tape->directed.used, memory_order_relaxed)
             ? adf_record_at(&tape->directed, place)
             : NULL;
}

#endif
