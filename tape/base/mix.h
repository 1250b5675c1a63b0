/* Mixes bits, for digests and for pseudo-random numbers. */
#ifndef ADFOLD_TAPE_BASE_MIX_H
#define ADFOLD_TAPE_BASE_MIX_H

#include <stdint.h>

/* One-to-one in each argument, so a single word that differs always shows. */
static inline uint64_t adf_digest_word(uint64_t digest, uint64_t word) {
  digest ^= word;
  return (digest << 29 | digest >> 35) * UINT64_C(0x9E3779B97F4A7C15);
}

/* Random bits that depend on the two numbers alone, so that none has to be stored. */
static inline uint64_t adf_random(uint64_t seed, int64_t k) {
  uint64_t bits = seed + ((uint64_t)k + 1) * UINT64_C(0x9E3779B97F4A7C15); /* SplitMix64 */
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

#endif
