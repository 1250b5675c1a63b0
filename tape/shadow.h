/* How lanes that are swept side by side add to the same adjoints, with no atomics. Each block has
 * one lane that writes to it directly. Any other adds into a private shadow of the block, and the
 * shadows are merged in lane order when the level ends. */
#ifndef ADFOLD_TAPE_SHADOW_H
#define ADFOLD_TAPE_SHADOW_H

#include "tape/tape.h"

typedef struct adf_shadow {
  _Alignas(ADF_CACHE_LINE) struct adf_shadow *next;
  uint32_t block;
  uint32_t count; /* for adf_gradient_create */
  _Alignas(ADF_CACHE_LINE) double adjoints[ADF_BLOCK_IDS];
} adf_shadow;

/* One thread's means of adding to adjoints. */
typedef struct adf_adder {
  _Alignas(ADF_CACHE_LINE) ad_tape *tape;
  double *adjoints;
  const uint16_t *writers; /* by block; null while no other lane is being swept */
  uint16_t lane;
  adf_shadow **by_block; /* the lane's shadows */
  adf_shadow *made;      /* the same, as a list */
  struct adf_shadow_slab *slabs, *current_slab;
  bool out_of_memory;
  adf_shadow overflow; /* takes what is added once memory has run out */
} adf_adder;

adf_shadow *adf_shadow_create(adf_adder *adder, uint32_t block);

static inline void adf_add_to_shadow(adf_adder *adder, uint32_t index, double adjoint) {
  adf_shadow *shadow = adder->by_block[index / ADF_BLOCK_IDS];
  if (AD_DETAIL_UNLIKELY(!shadow)) shadow = adf_shadow_create(adder, index / ADF_BLOCK_IDS);
  shadow->adjoints[index % ADF_BLOCK_IDS] += adjoint;
}

static inline void adf_add_beside_others(adf_adder *adder, uint32_t index, double adjoint) {
  if (adder->writers[index / ADF_BLOCK_IDS] == adder->lane)
    adder->adjoints[index] += adjoint;
  else
    adf_add_to_shadow(adder, index, adjoint);
}

/* In a scratch lane, the indices from here on stand for variables from outside the loop. */
#define ADF_OUTER (UINT32_C(1) << 31)

static inline void adf_add_in_scratch(adf_adder *adder, uint32_t index, double adjoint) {
  if (index < ADF_OUTER)
    adder->adjoints[index] += adjoint;
  else
    adf_add_to_shadow(adder, index - ADF_OUTER, adjoint);
}

static inline void adf_add(adf_adder *adder, uint32_t index, double adjoint) {
  if (adder->writers)
    adf_add_beside_others(adder, index, adjoint);
  else if (adder->by_block)
    adf_add_in_scratch(adder, index, adjoint);
  else
    adder->adjoints[index] += adjoint;
}

/* Ends a lane's part of a level, and returns its shadows. */
adf_shadow *adf_shadows_detach(adf_adder *adder);

/* Adds one thread's share of a lane's shadows to the adjoints. */
void adf_shadows_merge(const adf_shadow *shadows, double *adjoints, int thread, int threads);

/* Reuses the memory of all the shadows that an adder has made. */
void adf_shadows_recycle(adf_adder *adder);

void adf_shadows_free(adf_adder *adder);

#endif
