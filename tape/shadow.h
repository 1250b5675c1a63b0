/* A shadow is a private copy of one block's adjoints, for a thread that may not add to the block
 * itself. See adder.h and scratch.h. */
#ifndef ADFOLD_TAPE_SHADOW_H
#define ADFOLD_TAPE_SHADOW_H

#include "tape/tape.h"

enum {
  ADF_LISTED_ADDITIONS = ADF_BLOCK_IDS * sizeof(double) / (sizeof(double) + sizeof(uint32_t))
};

/* One whose block is ADF_NO_BLOCK holds a list of `count` additions to any blocks instead. */
#define ADF_NO_BLOCK UINT32_MAX
typedef struct adf_shadow {
  _Alignas(ADF_CACHE_LINE) struct adf_shadow *next;
  uint32_t block;
  uint32_t count; /* otherwise for adf_gradient_create */
  union {
    _Alignas(ADF_CACHE_LINE) double adjoints[ADF_BLOCK_IDS];
    struct {
      double adjoints[ADF_LISTED_ADDITIONS];
      uint32_t indices[ADF_LISTED_ADDITIONS];
    } list;
  };
} adf_shadow;

/* One thread's shadows. */
typedef struct adf_shadows {
  adf_pool *pool;
  adf_shadow **by_block; /* may be null */
  adf_shadow *made;      /* the same, as a list */
  struct adf_shadow_slab *slabs, *current_slab;
  bool out_of_memory;
  adf_shadow overflow; /* takes what is added once memory has run out */
} adf_shadows;

adf_shadow *adf_shadow_create(adf_shadows *shadows, uint32_t block);

static inline void adf_add_to_shadow(adf_shadows *shadows, uint32_t index, double adjoint) {
  adf_shadow *shadow = shadows->by_block[index / ADF_BLOCK_IDS];
  if (AD_DETAIL_UNLIKELY(!shadow)) shadow = adf_shadow_create(shadows, index / ADF_BLOCK_IDS);
  shadow->adjoints[index % ADF_BLOCK_IDS] += adjoint;
}

/* Returns the list, and begins an empty one. */
adf_shadow *adf_shadows_detach(adf_shadows *shadows);

/* Reuses the memory of all that have been made. */
void adf_shadows_recycle(adf_shadows *shadows);

void adf_shadows_free(adf_shadows *shadows);

#endif
