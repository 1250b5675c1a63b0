/* Reduces a plain array on threads. Its parts and their chunks depend on its length alone. */
#include "executors/cpu/reduction.h"

#include "executors/cpu/cpu.h"
#include "tape/base/threads.h"

enum { MOST_PARTS = 256, SMALLEST_PART = 8 * ADF_CHUNK };

static adf_chunk_function *chunk_function_for(const adf_isa *isa) {
#ifdef __x86_64__
  if (isa == &adf_isa_avx512) return adf_tally_chunk_avx512;
  if (isa == &adf_isa_avx2) return adf_tally_chunk_avx2;
#endif
  (void)isa;
  return adf_tally_chunk_baseline;
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the range
static adf_tally tally_range(const adf_plain *plain, adf_chunk_function *chunk, int64_t begin,
                             int64_t end) {
  int64_t count = end - begin;
  if (count < ADF_CHUNK_LANES) return adf_tally_in_order(plain, begin, end);
  if (count <= ADF_CHUNK && count % ADF_CHUNK_LANES == 0) return chunk(plain, begin, (int)count);
  int64_t middle = count <= ADF_CHUNK ? end - count % ADF_CHUNK_LANES
                                      : begin + adf_pieces(count, ADF_CHUNK) / 2 * ADF_CHUNK;
  adf_tally left = tally_range(plain, chunk, begin, middle);
  return adf_join_tallies(plain, left, tally_range(plain, chunk, middle, end));
}

/* Only the chunk that won is searched. */
static adf_tally find_winner(const adf_plain *plain, adf_tally best) {
  adf_tally found = adf_tally_at(plain, best.index);
  while (found.index + 1 < plain->count && !isnan(found.real) &&
         (found.integer != best.integer || found.real != best.real))
    found = adf_tally_at(plain, found.index + 1);
  return found;
}

ad_status adf_cpu_reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally) {
  adf_chunk_function *chunk = chunk_function_for(adf_isa_of(engine));
  int64_t length = SMALLEST_PART * adf_pieces(plain->count, MOST_PARTS * SMALLEST_PART);
  int64_t count = adf_pieces(plain->count, length);
  int threads = adf_team_for(count, engine->threads);
  adf_tally parts[MOST_PARTS];
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    fenv_t traps = adf_mask_traps();
#pragma omp for schedule(static) nowait
    for (int64_t k = 0; k < count; k++)
      parts[k] = tally_range(plain, chunk, k * length, adf_lesser((k + 1) * length, plain->count));
    adf_restore_traps(&traps);
  }
  *tally = adf_join_pairwise(plain, count, parts);
  if (adf_selects(plain)) *tally = find_winner(plain, *tally);
  return AD_OK;
}
