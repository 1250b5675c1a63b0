/* Memory on huge pages, for pieces that are smaller than one. A long recording is mostly arrays of
 * that size, and touching them for the first time a small page at a time would cost more than the
 * arithmetic that fills them. The caller holds its pool's lock. */
#ifndef ADFOLD_TAPE_BASE_SLABS_H
#define ADFOLD_TAPE_BASE_SLABS_H

#include <stddef.h>

enum { ADF_HUGE_PAGE = 2 << 20 };

typedef struct adf_slab adf_slab;

/* Cuts whole cache lines from `*current`, which may be null, or from a new slab that takes its
 * place. Null if memory ran out. */
void *adf_slab_cut(adf_slab **current, size_t bytes);

/* Lets a team share the first touch of the pages that have not been cut yet. The system clears a
 * whole huge page for the one thread that touches it, while the others wait for their next pass. */
void adf_slab_touch(adf_slab *slab, int threads);

/* Gives a piece back for good. Being `*current` counts as holding a piece of no bytes. */
void adf_slab_return(adf_slab *slab, void *piece, size_t bytes);

#endif
