/* Hands out a recording's blocks. */
#include "tape/blocks.h"

#include <inttypes.h>

#include "tape/tape.h"

static bool add_pages(ad_tape *tape, int last_page) {
  adf_blocks *blocks = &tape->blocks;
  pthread_mutex_lock(&tape->lock);
  int page = blocks->page_count;
  for (; page <= last_page; page++) {
    blocks->pages[page] =
        adf_take(&tape->pool, (size_t)1 << (page + ADF_FIRST_PAGE_BITS), sizeof(adf_block));
    if (!blocks->pages[page]) break;
  }
  blocks->page_count = page;
  pthread_mutex_unlock(&tape->lock);
  return page > last_page;
}

/* Another thread looks at a block only once it has been given one of its ids. So the blocks can be
 * taken first, with no lock, and filled in afterwards. */
ad_status adf_blocks_reserve(ad_tape *tape, uint16_t owner, uint64_t *count, uint64_t *first) {
  const uint64_t wanted = *count == 0 ? 1 : *count;
  uint64_t taken = atomic_load_explicit(&tape->id_count, memory_order_relaxed), end;
  do {
    if (wanted > ADF_MAX_IDS - taken)
      return adf_fail(tape, AD_ERROR_LIMIT,
                      "a recording holds at most %" PRIu64
                      " variables; reset the tape sooner, or use kernels",
                      ADF_MAX_IDS);
    end = (taken + wanted - 1) / ADF_BLOCK_IDS + 1;
    const int page = adf_page_of(end - 1);
    if (page >= tape->blocks.page_count && !add_pages(tape, page))
      return adf_note(tape, AD_ERROR_MEMORY);
  } while (!atomic_compare_exchange_weak(&tape->id_count, &taken, end * ADF_BLOCK_IDS));

  for (uint64_t block = taken / ADF_BLOCK_IDS; block < end; block++)
    *adf_block_at(&tape->blocks, block) =
        (adf_block){.owner = owner, .writer = owner, .full = owner == 0, .is_kept = owner == 0};
  *first = taken;
  *count = end * ADF_BLOCK_IDS - taken;
  return AD_OK;
}

void adf_blocks_init(adf_blocks *blocks) {
  blocks->pages[0] = blocks->first_page;
  blocks->page_count = 1;
}

void adf_blocks_clear(ad_tape *tape) {
  adf_blocks *blocks = &tape->blocks;
  while (blocks->page_count > 1) adf_give(&tape->pool, blocks->pages[--blocks->page_count]);
}
