/* See adder.h. */
#include "tape/adder.h"

#include <string.h>

/* So many strays take half the memory of a shadow. */
enum { MOST_STRAYS_IN_BLOCK = 64, FIRST_CAPACITY = 64 };

/* A list with room for one more item, or null. */
static void *with_room(adf_side *side, void *items, size_t count, size_t *capacity, size_t size) {
  if (count < *capacity) return items;
  void *larger = adf_grow(&side->adder.tape->pool, items, count + count / 2 + FIRST_CAPACITY, size);
  if (larger) *capacity = count + count / 2 + FIRST_CAPACITY;
  side->shadows.out_of_memory |= !larger;
  return larger;
}

static bool reach(adf_side *side, uint32_t block) {
  uint32_t *reached =
      with_room(side, side->reached, side->reached_count, &side->reached_capacity, sizeof *reached);
  if (!reached) return false;
  side->reached = reached;
  reached[side->reached_count++] = block;
  return true;
}

static void add_stray(adf_side *side, uint32_t index, double adjoint) {
  adf_stray *strays =
      with_room(side, side->strays, side->stray_count, &side->stray_capacity, sizeof *strays);
  if (!strays) return;
  side->strays = strays;
  strays[side->stray_count++] = (adf_stray){adjoint, index};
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
  } else if (*additions == MOST_STRAYS_IN_BLOCK) {
    page = adf_shadow_create(&side->shadows, block)->adjoints;
  } else {
    add_stray(side, index, adjoint);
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
  side->stray_count = 0;
  adf_shadows_recycle(&side->shadows);
}

static void clear_tables(adf_side *side) {
  memset(side->adder.pages, 0, blocks_of(side) * sizeof *side->adder.pages);
  memset(side->additions, 0, blocks_of(side) * sizeof *side->additions);
}

void adf_side_free(adf_side *side) {
  adf_shadows_free(&side->shadows);
  void *owned[] = {side->adder.pages, side->additions, side->reached, side->strays};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(side->shadows.pool, owned[k]);
}

adf_deferred adf_side_begin_lane(adf_side *side, uint16_t lane) {
  if (side->lane == 0) clear_tables(side);
  side->lane = lane;
  return (adf_deferred){.side = side, .first_stray = side->stray_count};
}

void adf_side_end_lane(adf_side *side, adf_deferred *deferred) {
  for (size_t k = 0; k < side->reached_count; k++) {
    side->adder.pages[side->reached[k]] = NULL;
    side->additions[side->reached[k]] = 0;
  }
  side->reached_count = 0;
  deferred->end_stray = side->stray_count;
  deferred->shadows = adf_shadows_detach(&side->shadows);
}

void adf_side_merge(adf_side *side, const adf_deferred *deferred, unsigned thread,
                    unsigned threads) {
  ad_tape *tape = side->adder.tape;
  const adf_adder direct = {.tape = tape,
                            .adjoints = tape->adjoints,
                            .pages = tape->pages.by_block,
                            .spares = &side->spares};
  const adf_stray *strays = deferred->side->strays;
  for (size_t k = deferred->first_stray; k < deferred->end_stray; k++)
    if (adf_thread_of_block(strays[k].index / ADF_BLOCK_IDS, threads) == thread)
      adf_add(&direct, strays[k].index, strays[k].partial);
  for (const adf_shadow *shadow = deferred->shadows; shadow; shadow = shadow->next) {
    if (adf_thread_of_block(shadow->block, threads) != thread) continue;
    double *target = adf_page_for(tape, &side->spares, shadow->block);
    if (!target) return;
#pragma omp simd
    for (int k = 0; k < ADF_BLOCK_IDS; k++) target[k] += shadow->adjoints[k];
  }
}
