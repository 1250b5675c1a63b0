/* Makes, merges and recycles shadows. */
#include "tape/shadow.h"

#include <string.h>

enum { SLAB_SHADOWS = 15 };

typedef struct adf_shadow_slab {
  struct adf_shadow_slab *next;
  int used;
  adf_shadow shadows[SLAB_SHADOWS];
} slab;

static slab *slab_with_room(adf_adder *adder) {
  slab *current = adder->current_slab;
  if (current && current->used < SLAB_SHADOWS) return current;
  slab **next = current ? &current->next : &adder->slabs;
  if (!*next) {
    if (adder->out_of_memory) return NULL;
    *next = adf_take(&adder->tape->pool, 1, sizeof(slab));
    if (!*next) return NULL;
    (*next)->next = NULL;
  }
  (*next)->used = 0;
  return adder->current_slab = *next;
}

adf_shadow *adf_shadow_create(adf_adder *adder, uint32_t block) {
  slab *source = slab_with_room(adder);
  if (!source) {
    adder->out_of_memory = true;
    return &adder->overflow;
  }
  adf_shadow *shadow = &source->shadows[source->used++];
  memset(shadow->adjoints, 0, sizeof shadow->adjoints);
  shadow->block = block;
  shadow->next = adder->made;
  return adder->by_block[block] = adder->made = shadow;
}

adf_shadow *adf_shadows_detach(adf_adder *adder) {
  adf_shadow *made = adder->made;
  for (const adf_shadow *shadow = made; shadow; shadow = shadow->next)
    adder->by_block[shadow->block] = NULL;
  adder->made = NULL;
  return made;
}

void adf_shadows_merge(const adf_shadow *shadows, double *adjoints, int thread, int threads) {
  for (const adf_shadow *shadow = shadows; shadow; shadow = shadow->next) {
    if (shadow->block % (unsigned)threads != (unsigned)thread) continue;
    double *target = adjoints + (size_t)shadow->block * ADF_BLOCK_IDS;
#pragma omp simd
    for (int k = 0; k < ADF_BLOCK_IDS; k++) target[k] += shadow->adjoints[k];
  }
}

void adf_shadows_recycle(adf_adder *adder) { adder->current_slab = NULL; }

void adf_shadows_free(adf_adder *adder) {
  for (slab *held = adder->slabs, *next; held; held = next) {
    next = held->next;
    adf_give(&adder->tape->pool, held);
  }
  adf_give(&adder->tape->pool, adder->by_block);
}
