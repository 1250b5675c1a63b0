/* The inline half of the table of directed values, for the commonest operations. */
#ifndef ADFOLD_TAPE_DIRECTED_RECORDS_H
#define ADFOLD_TAPE_DIRECTED_RECORDS_H

#include "tape/tape.h"

/* The base's number is the directed value's own. */
typedef struct adf_pair_record {
  double base_scale;
  uint64_t base_id;
  ad_real slope;
} adf_pair_record;

/* In place of the id of a slope that is absent. No operation makes this error. */
#define ADF_NO_SLOPE adf_error_id(AD_OK)

/* The words that a thread has reserved. A recording's base is never used again, so it tells whether
 * they are still good. */
typedef struct adf_word_batch {
  uint64_t base, next, end;
} adf_word_batch;
extern __thread adf_word_batch adf_batch __attribute__((tls_model("initial-exec")));

/* The place of a new record in the thread's batch, or 0 if that has no room. */
static inline uint32_t adf_record_in_batch(const ad_tape *tape, uint64_t words) {
  if (adf_batch.base != tape->base || adf_batch.next + words > adf_batch.end) return 0;
  adf_batch.next += words;
  return (uint32_t)(adf_batch.next - words);
}

/* The record of a directed value of a tape with slopes, or null for any other id. */
static inline const adf_pair_record *adf_pair_record_of(const ad_tape *tape, uint64_t id) {
  const uint64_t place = (id - adf_id(ADF_KIND_DIRECTED, tape->base)) / AD_DETAIL_ID_STEP;
  return place < atomic_load_explicit(&tape->directed.used, memory_order_relaxed)
             ? adf_record_at(&tape->directed, place)
             : NULL;
}

/* The id of the directed value with these parts, or the first error that they carry. */
static inline uint64_t adf_pair_id(ad_tape *tape, ad_real base, ad_real slope, bool has_slope) {
  if (AD_DETAIL_UNLIKELY(adf_is_error(base.id))) return base.id;
  if (AD_DETAIL_UNLIKELY(adf_is_error(slope.id))) return slope.id;
  const uint64_t words = sizeof(adf_pair_record) / sizeof(uint64_t);
  uint32_t place = adf_record_in_batch(tape, words);
  if (AD_DETAIL_UNLIKELY(place == 0)) place = adf_new_record(tape, words);
  if (AD_DETAIL_UNLIKELY(place == 0)) return adf_error_id(AD_ERROR_MEMORY);
  adf_pair_record *record = adf_record_at(&tape->directed, place);
  record->base_scale = base.scale;
  record->base_id = base.id;
  record->slope.value = slope.value;
  record->slope.scale = slope.scale;
  record->slope.id = has_slope ? slope.id : ADF_NO_SLOPE;
  return adf_id(ADF_KIND_DIRECTED, tape->base + place);
}

#endif
