/* See digest.h. */
#include "arrays/digest.h"

#include <string.h>

#include "tape/base/threads.h"
#include "tape/tape.h"

/* Separate chains hide the latency of the multiplications. */
enum { CHAINS = 8, ROW_BYTES = CHAINS * sizeof(uint64_t), TILE_BYTES = 1 << 15, THREAD_TILES = 4 };

static uint64_t word_at(const char *bytes, size_t count) {
  uint64_t word = 0;
  memcpy(&word, bytes, count);
  return word;
}

static uint64_t digest_tile(uint64_t digest, size_t count, const char *bytes) {
  uint64_t chains[CHAINS] = {1, 2, 3, 4, 5, 6, 7, 8};
  for (; count >= ROW_BYTES; count -= ROW_BYTES, bytes += ROW_BYTES)
#pragma GCC unroll 8
    for (size_t k = 0; k < CHAINS; k++)
      chains[k] = adf_digest_word(chains[k], word_at(bytes + k * sizeof digest, sizeof digest));
  for (; count >= sizeof digest; count -= sizeof digest, bytes += sizeof digest)
    digest = adf_digest_word(digest, word_at(bytes, sizeof digest));
  digest = adf_digest_word(digest, word_at(bytes, count));
#pragma GCC unroll 8
  for (size_t k = 0; k < CHAINS; k++) digest = adf_digest_word(digest, chains[k]);
  return digest;
}

uint64_t adf_digest(const ad_tape *tape, uint64_t digest, size_t count, const void *bytes) {
  if (count == 0) return digest;
  if (count <= TILE_BYTES) return digest_tile(digest, count, bytes);
  int64_t tiles = adf_pieces((int64_t)count, TILE_BYTES);
  uint64_t sum = 0;
#pragma omp parallel for num_threads(adf_team_for(tiles / THREAD_TILES, adf_threads(tape, ADF_MAX_THREADS))) reduction(+ : sum)
  for (int64_t tile = 0; tile < tiles; tile++) {
    int64_t first = tile * TILE_BYTES, length = adf_lesser(TILE_BYTES, (int64_t)count - first);
    sum += digest_tile((uint64_t)tile, (size_t)length, (const char *)bytes + first);
  }
  return adf_digest_word(digest, sum);
}
