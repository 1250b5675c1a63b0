/* Where a sweep keeps its adjoints.
 *
 * Inputs, watched variables and the outputs of external functions need theirs afterwards, or side
 * by side, so their blocks are *kept*: in order, in the tape's array `adjoints`. Any other block
 * gets a page when something is first added to it, and gives that back once it has been swept. So
 * most adjoints never leave the cache, and a block that nothing reaches is skipped.
 *
 * A small or traced recording keeps all its blocks, and needs no table of pages. */
#ifndef ADFOLD_TAPE_ADJOINTS_H
#define ADFOLD_TAPE_ADJOINTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "tape/base/pool.h"
#include "tape/ids.h"

enum { ADF_BUILT_IN_BLOCKS = 4 };

typedef struct adf_pages {
  double **by_block; /* null if all blocks are kept; an entry is null while its adjoints are 0 */
  size_t kept_count; /* of blocks */

  pthread_mutex_t lock;
  struct adf_idle_page *idle;
  struct adf_page_slab *slabs;
  size_t slab_pages, uncut_pages; /* of the newest slab */
  _Atomic bool out_of_memory;

  /* The smallest recordings use this array, which is 0 but for so many at each block's start. */
  size_t used[ADF_BUILT_IN_BLOCKS];
  _Alignas(ADF_CACHE_LINE) double built_in[ADF_BUILT_IN_BLOCKS * ADF_BLOCK_IDS];
} adf_pages;

/* The pages that one thread has at hand. They stay with it, in its cache and under no lock, for as
 * long as it has a use for them. All zero is empty. */
typedef struct adf_spares {
  struct adf_idle_page *first;
  size_t count, unused; /* the latter is the least count in the last `levels` */
  size_t taken;         /* from the shared supply, in all */
  int levels;
} adf_spares;

/* Gives a paused recording adjoints of 0, in place of the last sweep's. */
ad_status adf_adjoints_begin(ad_tape *tape);

/* Ends a sweep, after which only the kept blocks have adjoints. Fails if a page could not be had.
 */
ad_status adf_adjoints_end(ad_tape *tape);

/* Gives the kept adjoints back too. */
void adf_adjoints_free(ad_tape *tape);

/* A block's adjoints, or null if memory ran out. No other thread may be using that block. */
double *adf_page_for(ad_tape *tape, adf_spares *spares, uint32_t block);

/* Takes back the page of a block that has been swept, unless it is kept. True if it did. */
bool adf_page_release(ad_tape *tape, adf_spares *spares, uint32_t block);

/* Lets other threads use all of these pages, or those that have long been unused. The second is
 * called before each level that is swept side by side. */
void adf_spares_return(ad_tape *tape, adf_spares *spares);
void adf_spares_trim(ad_tape *tape, adf_spares *spares);

#endif
