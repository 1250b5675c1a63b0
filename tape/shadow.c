/* Makes and recycles shadows. */
#include "tape/shadow.h"

#include <string.h>

enum { SLAB_SHADOWS = 15 };

typedef struct adf_shadow_slab {
  struct adf_shadow_slab *next;
  int used;
  adf_shadow shadows[SLAB_SHADOWS];
} slab;

static slab *slab_with_room(adf_shadows *shadows) {
  slab *current = shadows->current_slab;
  if (current && current->used < SLAB_SHADOWS) return current;
  slab **next = current ? &current->next : &shadows->slabs;
  if (!*next) {
    if (shadows->out_of_memory) return NULL;
    *next = adf_take(shadows->pool, 1, sizeof(slab));
    if (!*next) return NULL;
    (*next)->next = NULL;
  }
  (*next)->used = 0;
  return shadows->current_slab = *next;
}

adf_shadow *adf_shadow_create(adf_shadows *shadows, uint32_t block) {
  slab *source = slab_with_room(shadows);
  if (!source) {
    shadows->out_of_memory = true;
    return &shadows->overflow;
  }
  adf_shadow *shadow = &source->shadows[source->used++];
  memset(shadow->adjoints, 0, sizeof shadow->adjoints);
  shadow->block = block;
  shadow->next = shadows->made;
  if (shadows->by_block) shadows->by_block[block] = shadow;
  return shadows->made = shadow;
}

adf_shadow *adf_shadows_detach(adf_shadows *shadows) {
  adf_shadow *made = shadows->made;
  for (const adf_shadow *shadow = made; shadow && shadows->by_block; shadow = shadow->next)
    shadows->by_block[shadow->block] = NULL;
  shadows->made = NULL;
  return made;
}

void adf_shadows_recycle(adf_shadows *shadows) { shadows->current_slab = NULL; }

void adf_shadows_free(adf_shadows *shadows) {
  for (slab *held = shadows->slabs, *next; held; held = next) {
    next = held->next;
    adf_give(shadows->pool, held);
  }
  adf_give(shadows->pool, shadows->by_block);
}
