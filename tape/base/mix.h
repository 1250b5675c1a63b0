/* One step of a digest. */
#ifndef ADFOLD_TAPE_BASE_MIX_H
#define ADFOLD_TAPE_BASE_MIX_H

#include <stdint.h>

/* One-to-one in each argument, so a single word that differs always shows. */
static inline uint64_t adf_digest_word(uint64_t digest, uint64_t word) {
  digest ^= word;
  return (digest << 29 | digest >> 35) * UINT64_C(0x9E3779B97F4A7C15);
}

#endif
