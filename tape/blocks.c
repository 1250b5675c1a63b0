/* Hands out a recording's blocks. */
#include "tape/blocks.h"

#include <inttypes.h>

#include "tape/tape.h"

static bool add_pages(ad_tape *tape, uint64_t last_block) {
  for (int page = 0; page <= adf_page_of(last_block); page++) {
    adf_block **blocks = &tape->blocks.pages[page];
    if (!*blocks)
      *blocks = adf_take(&tape->pool, (size_t)1 << (page + ADF_FIRST_PAGE_BITS), sizeof **blocks);
    if (!*blocks) return false;
  }
  return true;
}

static ad_status reserve(ad_tape *tape, uint16_t owner, uint64_t *count, uint64_t *first) {
  *first = tape->id_count;
  if (*count > ADF_MAX_IDS - *first)
    return adf_fail(tape, AD_ERROR_LIMIT,
                    "a recording holds at most %" PRIu64
                    " variables; reset the tape sooner, or use kernels",
                    ADF_MAX_IDS);
  uint64_t begin = *first / ADF_BLOCK_IDS, end = (*first + *count - 1) / ADF_BLOCK_IDS + 1;
  if (!add_pages(tape, end - 1)) return adf_note(tape, AD_ERROR_MEMORY);
  for (uint64_t block = begin; block < end; block++)
    *adf_block_at(&tape->blocks, block) =
        (adf_block){.owner = owner, .writer = owner, .full = owner == 0};
  *count = (end - begin) * ADF_BLOCK_IDS;
  atomic_store_explicit(&tape->id_count, *first + *count, memory_order_release);
  return AD_OK;
}

ad_status adf_blocks_reserve(ad_tape *tape, uint16_t owner, uint64_t *count, uint64_t *first) {
  if (*count == 0) *count = 1;
  pthread_mutex_lock(&tape->lock);
  ad_status status = reserve(tape, owner, count, first);
  pthread_mutex_unlock(&tape->lock);
  return status;
}

void adf_blocks_clear(ad_tape *tape) {
  for (int page = 0; page < ADF_BLOCK_PAGES; page++) {
    adf_give(&tape->pool, tape->blocks.pages[page]);
    tape->blocks.pages[page] = NULL;
  }
}
