/* A hash that tells whether a replay gave the same bits. It runs at the speed of the cache. */
#ifndef ADFOLD_DRIVERS_CHECKPOINT_DIGEST_H
#define ADFOLD_DRIVERS_CHECKPOINT_DIGEST_H

#include <adfold/tape.h>

/* One-to-one in each argument, so a single word that differs always shows. */
static inline uint64_t adf_digest_word(uint64_t digest, uint64_t word) {
  digest ^= word;
  return (digest << 29 | digest >> 35) * UINT64_C(0x9E3779B97F4A7C15);
}

/* Adds bytes to a digest, on the tape's threads. The result does not depend on how many. */
uint64_t adf_digest(const ad_tape *tape, uint64_t digest, size_t count, const void *bytes);

#endif
