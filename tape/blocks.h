/* Blocks of 256 ids, and what other lanes need to know of each. */
#ifndef ADFOLD_TAPE_BLOCKS_H
#define ADFOLD_TAPE_BLOCKS_H

#include <adfold/tape.h>
#include <stdatomic.h>

/* Inputs are at level 0. A statement's operands are in its own lane, or at a lower level. */
enum { ADF_FIRST_LEVEL = 1 };

typedef struct adf_block {
  const char *statements; /* where that of its first id begins, if that id has one */
  _Atomic uint32_t level; /* of its newest variable */
  uint16_t owner;         /* the lane that records in it, or 0 for inputs */
  /* The one lane that may add to its adjoints directly while lanes are swept side by side: its
   * owner, or the lowest after the first that uses its inputs, or else 0. See adf_writer_of. */
  _Atomic uint16_t writer;
  _Atomic bool full; /* its level is final */
  /* So many of its ids come from loops that have ended, and are at most at this level. */
  _Atomic uint8_t sealed;
  bool is_kept; /* see adjoints.h */
  _Atomic uint32_t sealed_level;
} adf_block;

/* The first lane has the inputs that no other uses, so it need not claim those that it does. */
static inline uint16_t adf_writer_of(const adf_block *block) {
  uint16_t writer = atomic_load_explicit(&block->writer, memory_order_relaxed);
  return writer ? writer : 1;
}

/* Pages double in size and never move, so that readers need no lock. */
enum { ADF_FIRST_PAGE_BITS = 6, ADF_BLOCK_PAGES = 25 - ADF_FIRST_PAGE_BITS };
typedef struct adf_blocks {
  adf_block *pages[ADF_BLOCK_PAGES];
  _Atomic int page_count;
  _Alignas(64) adf_block first_page[1 << ADF_FIRST_PAGE_BITS];
} adf_blocks;

static inline int adf_page_of(uint64_t block) {
  return 63 - __builtin_clzll(block + (1 << ADF_FIRST_PAGE_BITS)) - ADF_FIRST_PAGE_BITS;
}

static inline adf_block *adf_block_at(const adf_blocks *blocks, uint64_t block) {
  int page = adf_page_of(block);
  return blocks->pages[page] + (block - (((UINT64_C(1) << page) - 1) << ADF_FIRST_PAGE_BITS));
}

/* Takes the blocks for `*count` ids, and rounds the count up to fill them. Sets `*first` to the
 * index of the first. */
ad_status adf_blocks_reserve(ad_tape *tape, uint16_t owner, uint64_t *count, uint64_t *first);

void adf_blocks_init(adf_blocks *blocks);
void adf_blocks_clear(ad_tape *tape);

#endif
