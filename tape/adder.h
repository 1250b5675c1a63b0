/* How a thread adds to adjoints in a sweep, with no atomics.
 *
 * While lanes are swept side by side, each block has one lane that adds to it directly. Any other
 * lists its first additions to the block, and puts the rest into a shadow. So scattered
 * reads cost memory by the read, and not by the block. All these are merged in lane order when the
 * level ends. */
#ifndef ADFOLD_TAPE_ADDER_H
#define ADFOLD_TAPE_ADDER_H

#include "tape/shadow.h"

/* In a scratch lane, the indices from here on stand for variables from outside the loop. */
#define ADF_OUTER (UINT32_C(1) << 31)

typedef struct adf_adder {
  ad_tape *tape;
  double *adjoints; /* by index, unless there are `pages` */
  double **pages;   /* by block; null where adf_add_elsewhere has to decide */
  adf_spares *spares;
  adf_shadows *outer;      /* a scratch lane's adjoints from ADF_OUTER on; else null */
  struct adf_side *beside; /* null while no other lane is being swept */
} adf_adder;

/* What a thread needs to sweep lanes beside other threads. Its adder has pages of its own. */
typedef struct adf_side {
  _Alignas(ADF_CACHE_LINE) adf_adder adder;
  adf_spares spares;
  uint16_t lane; /* in hand; 0 until the first, and the tables are not cleared until then */
  adf_shadows shadows;
  uint8_t
      *additions;    /* by block: 0 until the lane reaches it, and then how many are listed, or 1 */
  uint32_t *reached; /* those blocks */
  size_t reached_count, reached_capacity;
  adf_shadow *list; /* that is being filled, or null */
} adf_side;

void adf_add_elsewhere(const adf_adder *adder, uint32_t index, double adjoint);

/* The adder's `pages` are an argument, so that they stay in a register. */
AD_DETAIL_INLINE void adf_add_by_page(const adf_adder *adder, double *const *pages, uint32_t index,
                                      double adjoint) {
  double *page = pages[index / ADF_BLOCK_IDS];
  if (AD_DETAIL_LIKELY(page))
    page[index % ADF_BLOCK_IDS] += adjoint;
  else
    adf_add_elsewhere(adder, index, adjoint);
}

static inline void adf_add(const adf_adder *adder, uint32_t index, double adjoint) {
  if (adder->pages)
    adf_add_by_page(adder, adder->pages, index, adjoint);
  else if (adder->outer && index >= ADF_OUTER)
    adf_add_to_shadow(adder->outer, index - ADF_OUTER, adjoint);
  else
    adder->adjoints[index] += adjoint;
}

/* An adder for a thread that has the tape's adjoints, or some of their blocks, to itself. */
static inline adf_adder adf_sole_adder(ad_tape *tape, adf_spares *spares) {
  *spares = (adf_spares){0};
  return (adf_adder){
      .tape = tape, .adjoints = tape->adjoints, .pages = tape->pages.by_block, .spares = spares};
}

/* Which of so many threads adds to a block, where each takes its share of the same list. */
static inline unsigned adf_thread_of_block(uint32_t block, unsigned threads) {
  enum { BLOCKS_TOGETHER = 8 };
  return (unsigned)((uint64_t)(block / BLOCKS_TOGETHER * UINT32_C(0x9E3779B1)) * threads >> 32);
}

/* False if memory ran out. The side must be freed either way. */
bool adf_side_create(adf_side *side, ad_tape *tape);
void adf_side_free(adf_side *side);

/* Reuses the shadows and pages of the last level. The side's own thread calls it. */
void adf_side_begin_level(adf_side *side);

/* A lane's part of a level lies between these two. The second returns what it could not add. */
void adf_side_begin_lane(adf_side *side, uint16_t lane);
const adf_shadow *adf_side_end_lane(adf_side *side);

/* Adds one thread's share of that to the adjoints. */
void adf_side_merge(adf_side *side, const adf_shadow *shadows, unsigned thread, unsigned threads);

/* An adder, in a form that stays in registers. */
typedef struct {
  const adf_adder *adder;
  double *adjoints; /* if `pages` is not used */
  double *const *pages;
  bool by_page;
} adf_held_adder;

#endif
