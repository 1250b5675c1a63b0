/* See adder.h. */
#include "tape/adder.h"

#include <string.h>

/* A shadow is several times as quick, and takes less than three times the memory of these. */
enum { MOST_LISTED_IN_BLOCK = 64, FIRST_CAPACITY = 64 };

static bool reach(adf_side *side, uint32_t block) {
  if (side->reached_count == side->reached_capacity) {
    const size_t capacity = 2 * side->reached_capacity + FIRST_CAPACITY;
    uint32_t *reached = adf_take(side->shadows.pool, capacity, sizeof *reached);
    side->shadows.out_of_memory |= !reached;
    if (!reached) return false;
    if (side->reached) memcpy(reached, side->reached, side->reached_count * sizeof *reached);
    adf_give(side->shadows.pool, side->reached);
    side->reached = reached;
    side->reached_capacity = capacity;
  }
  side->reached[side->reached_count++] = block;
  return true;
}

static void add_to_list(adf_side *side, uint32_t index, double adjoint) {
  if (!side->list || side->list->count == ADF_LISTED_ADDITIONS) {
    side->list = adf_shadow_create(&side->shadows, ADF_NO_BLOCK);
    side->list->count = 0;
  }
  adf_shadow *shadow = side->list;
  shadow->list.adjoints[shadow->count] = adjoint;
  shadow->list.indices[shadow->count++] = index;
}

static void add_beside(adf_side *side, uint32_t index, double adjoint) {
  ad_tape *tape = side->adder.tape;
  const uint32_t block = index / ADF_BLOCK_IDS;
  uint8_t *additions = &side->additions[block];
  if (side->shadows.out_of_memory || (*additions == 0 && !reach(side, block))) return;
  double *page = NULL;
  if (*additions == 0 && adf_writer_of(adf_block_at(&tape->blocks, block)) == side->lane) {
    page = adf_page_for(tape, &side->spares, block);
    side->shadows.out_of_memory |= !page;
    *additions = 1;
  } else if (*additions == MOST_LISTED_IN_BLOCK) {
    page = adf_shadow_create(&side->shadows, block)->adjoints;
  } else {
    add_to_list(side, index, adjoint);
    ++*additions;
  }
  if (!page) return;
  side->adder.pages[block] = page;
  page[index % ADF_BLOCK_IDS] += adjoint;
}

void adf_add_elsewhere(const adf_adder *adder, uint32_t index, double adjoint) {
  if (adder->beside) {
    add_beside(adder->beside, index, adjoint);
    return;
  }
  double *page = adf_page_for(adder->tape, adder->spares, index / ADF_BLOCK_IDS);
  if (page) page[index % ADF_BLOCK_IDS] += adjoint;
}

static size_t blocks_of(const adf_side *side) { return side->adder.tape->id_count / ADF_BLOCK_IDS; }

bool adf_side_create(adf_side *side, ad_tape *tape) {
  *side = (adf_side){.adder = {.tape = tape, .spares = &side->spares, .beside = side},
                     .shadows.pool = &tape->pool};
  side->adder.pages = adf_take(&tape->pool, blocks_of(side), sizeof *side->adder.pages);
  side->additions = adf_take(&tape->pool, blocks_of(side), sizeof *side->additions);
  return side->adder.pages && side->additions;
}

void adf_side_begin_level(adf_side *side) {
  adf_shadows_recycle(&side->shadows);
  adf_spares_trim(side->adder.tape, &side->spares);
}

static void clear_tables(adf_side *side) {
  memset(side->adder.pages, 0, blocks_of(side) * sizeof *side->adder.pages);
  memset(side->additions, 0, blocks_of(side) * sizeof *side->additions);
}

void adf_side_free(adf_side *side) {
  adf_shadows_free(&side->shadows);
  void *owned[] = {side->adder.pages, side->additions, side->reached};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(side->shadows.pool, owned[k]);
}

void adf_side_begin_lane(adf_side *side, uint16_t lane) {
  if (side->lane == 0) clear_tables(side);
  side->lane = lane;
}

const adf_shadow *adf_side_end_lane(adf_side *side) {
  for (size_t k = 0; k < side->reached_count; k++) {
    side->adder.pages[side->reached[k]] = NULL;
    side->additions[side->reached[k]] = 0;
  }
  side->reached_count = 0;
  side->list = NULL;
  return adf_shadows_detach(&side->shadows);
}

/* A branch on whose each addition is would often be mispredicted, so they are picked out first. */
static void merge_list(const adf_adder *direct, const adf_shadow *shadow, unsigned thread,
                       unsigned threads) {
  uint8_t own[ADF_LISTED_ADDITIONS];
  int count = 0;
  for (uint32_t k = 0; k < shadow->count; k++) {
    own[count] = (uint8_t)k;
    count += adf_thread_of_block(shadow->list.indices[k] / ADF_BLOCK_IDS, threads) == thread;
  }
  for (int k = 0; k < count; k++)
    adf_add(direct, shadow->list.indices[own[k]], shadow->list.adjoints[own[k]]);
}

void adf_side_merge(adf_side *side, const adf_shadow *shadows, unsigned thread, unsigned threads) {
  ad_tape *tape = side->adder.tape;
  const adf_adder direct = {.tape = tape,
                            .adjoints = tape->adjoints,
                            .pages = tape->pages.by_block,
                            .spares = &side->spares};
  for (const adf_shadow *shadow = shadows; shadow; shadow = shadow->next) {
    if (shadow->block == ADF_NO_BLOCK) {
      merge_list(&direct, shadow, thread, threads);
      continue;
    }
    if (adf_thread_of_block(shadow->block, threads) != thread) continue;
    double *target = adf_page_for(tape, &side->spares, shadow->block);
    if (!target) return;
#pragma omp simd
    for (int k = 0; k < ADF_BLOCK_IDS; k++) target[k] += shadow->adjoints[k];
  }
}
