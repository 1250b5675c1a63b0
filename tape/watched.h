/* The variables, besides the inputs, whose adjoints a user may read. Any other's would pass for the
 * gradient by an input that the model has overwritten with it. */
#ifndef ADFOLD_TAPE_WATCHED_H
#define ADFOLD_TAPE_WATCHED_H

#include <adfold/tape.h>

typedef struct adf_watched {
  uint32_t *indices; /* under the tape's lock */
  size_t count, capacity;
  uint8_t *bits; /* by index, as of the last sweep; null if there were none */
} adf_watched;

/* Fixes the bits, before a sweep. */
ad_status adf_watched_fix(ad_tape *tape);

static inline bool adf_is_watched(const adf_watched *watched, uint64_t index) {
  return watched->bits && (watched->bits[index / 8] >> index % 8 & 1) != 0;
}

void adf_watched_clear(ad_tape *tape);

#endif
