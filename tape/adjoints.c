/* See adjoints.h. */
#include "tape/adjoints.h"

#include <string.h>

#include "tape/base/threads.h"
#include "tape/lane.h"

/* So many blocks of adjoints fit the cache as they are. Slabs double up to a huge page. */
enum { MOST_BLOCKS_ALL_KEPT = 64, FIRST_SLAB_PAGES = 16, MOST_SLAB_PAGES = 1024, FIRST_BATCH = 8 };

/* A thread's need rises and falls with the loops of a time step. Pages that changed hands in every
 * step, and so caches, would make a sweep on two threads take half as long again. */
enum { LEVELS_BETWEEN_TRIMS = 64 };

typedef struct adf_idle_page {
  struct adf_idle_page *next;
} idle_page;

/* Its header and the pool's take the place of one page. */
typedef struct adf_page_slab {
  struct adf_page_slab *next;
  _Alignas(ADF_CACHE_LINE) double pages[][ADF_BLOCK_IDS];
} slab;

/* The first lane's ids that it has yet to hand out cannot get adjoints, and need no clearing. */
static void leave_out(ad_tape *tape, uint64_t next_id) {
  const uint64_t index = adf_index_of(tape, next_id);
  if (next_id != 0 && index % ADF_BLOCK_IDS != 0)
    tape->pages.used[index / ADF_BLOCK_IDS] = index % ADF_BLOCK_IDS;
}

static void use_built_in(ad_tape *tape, size_t blocks) {
  adf_pages *pages = &tape->pages;
  for (size_t block = 0; block < blocks; block++) {
    memset(pages->built_in + block * ADF_BLOCK_IDS, 0, pages->used[block] * sizeof(double));
    pages->used[block] = ADF_BLOCK_IDS;
  }
  if (tape->lane_count == 0) return;
  leave_out(tape, tape->lanes[0]->front.next_input);
  leave_out(tape, tape->lanes[0]->front.next_id);
}

static void clear(const ad_tape *tape, double *adjoints, int64_t count) {
  int threads = adf_threads(tape, count / (4 * ADF_GRAIN));
  if (threads == 1) {
    memset(adjoints, 0, (size_t)count * sizeof *adjoints);
    return;
  }
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < threads; part++) {
    int64_t begin = count * part / threads, end = count * (part + 1) / threads;
    memset(adjoints + begin, 0, (size_t)(end - begin) * sizeof *adjoints);
  }
}

/* Marks the kept blocks' entries with any pointer, and counts them. */
static size_t mark_kept(ad_tape *tape, size_t blocks) {
  double **by_block = tape->pages.by_block, *mark = tape->pages.built_in;
  for (size_t k = 0; k < tape->watched.count; k++)
    adf_block_at(&tape->blocks, tape->watched.indices[k] / ADF_BLOCK_IDS)->is_kept = true;
  size_t count = 0;
  for (size_t block = 0; block < blocks; block++) {
    const bool is_kept = adf_block_at(&tape->blocks, block)->is_kept;
    by_block[block] = is_kept ? mark : NULL;
    count += is_kept;
  }
  return count;
}

static void *take(ad_tape *tape, size_t count, size_t size) {
  void *memory = adf_take(&tape->pool, count, size);
  adf_pool_disown(&tape->pool, memory);
  return memory;
}

ad_status adf_adjoints_begin(ad_tape *tape) {
  adf_pages *pages = &tape->pages;
  const size_t blocks = pages->kept_count = tape->id_count / ADF_BLOCK_IDS;
  adf_adjoints_free(tape);
  if (blocks <= ADF_BUILT_IN_BLOCKS) {
    use_built_in(tape, blocks);
    return AD_OK;
  }
  if (blocks > MOST_BLOCKS_ALL_KEPT && !tape->trace) {
    pages->by_block = take(tape, blocks, sizeof *pages->by_block);
    if (!pages->by_block) return adf_note(tape, AD_ERROR_MEMORY);
    pages->kept_count = mark_kept(tape, blocks);
  }
  double *kept = tape->adjoints = take(tape, pages->kept_count * ADF_BLOCK_IDS, sizeof *kept);
  if (!kept) return adf_note(tape, AD_ERROR_MEMORY);
  clear(tape, kept, (int64_t)pages->kept_count * ADF_BLOCK_IDS);
  for (size_t block = 0; pages->by_block && block < blocks; block++) {
    if (!pages->by_block[block]) continue;
    pages->by_block[block] = kept;
    kept += ADF_BLOCK_IDS;
  }
  return AD_OK;
}

ad_status adf_adjoints_end(ad_tape *tape) {
  adf_pages *pages = &tape->pages;
  if (!pages->by_block) return AD_OK;
  for (slab *held = pages->slabs, *next; held; held = next) {
    next = held->next;
    adf_give(&tape->pool, held);
  }
  pages->slabs = NULL;
  pages->idle = NULL;
  pages->slab_pages = pages->uncut_pages = 0;
  return atomic_exchange(&pages->out_of_memory, false) ? adf_note(tape, AD_ERROR_MEMORY) : AD_OK;
}

void adf_adjoints_free(ad_tape *tape) {
  if (tape->adjoints != tape->pages.built_in) adf_give(&tape->pool, tape->adjoints);
  if (tape->pages.by_block) adf_give(&tape->pool, tape->pages.by_block);
  tape->adjoints = tape->pages.built_in;
  tape->pages.by_block = NULL;
}

static bool add_slab(ad_tape *tape) {
  adf_pages *pages = &tape->pages;
  size_t size = pages->slab_pages == 0 ? FIRST_SLAB_PAGES : 2 * pages->slab_pages;
  if (size > MOST_SLAB_PAGES) size = MOST_SLAB_PAGES;
  slab *added = pages->out_of_memory
                    ? NULL
                    : take(tape, 1, sizeof *added + (size - 1) * sizeof *added->pages);
  if (!added) return false;
  added->next = pages->slabs;
  pages->slabs = added;
  pages->slab_pages = size;
  pages->uncut_pages = size - 1;
  return true;
}

static void push(idle_page **list, void *page) {
  ((idle_page *)page)->next = *list;
  *list = page;
}

static void *pop(idle_page **list) {
  idle_page *page = *list;
  *list = page->next;
  return page;
}

/* Batches grow, so that a thread's pages lie together, and its prefetches leave others' alone. */
static void restock(ad_tape *tape, adf_spares *spares) {
  adf_pages *pages = &tape->pages;
  const size_t batch =
      (size_t)adf_lesser(FIRST_BATCH + (int64_t)spares->taken / 2, MOST_SLAB_PAGES / 4);
  pthread_mutex_lock(&pages->lock);
  for (; spares->count < batch && pages->idle; spares->count++)
    push(&spares->first, pop(&pages->idle));
  if (spares->count == 0 && pages->uncut_pages == 0 && !add_slab(tape)) pages->out_of_memory = true;
  for (; spares->count < batch && pages->uncut_pages > 0; spares->count++)
    push(&spares->first, pages->slabs->pages[--pages->uncut_pages]);
  pthread_mutex_unlock(&pages->lock);
  spares->taken += spares->count;
}

double *adf_page_for(ad_tape *tape, adf_spares *spares, uint32_t block) {
  if (!tape->pages.by_block) return tape->adjoints + (size_t)block * ADF_BLOCK_IDS;
  double **page = &tape->pages.by_block[block];
  if (*page) return *page;
  if (spares->count == 0) restock(tape, spares);
  if (!spares->first) return NULL;
  if (--spares->count < spares->unused) spares->unused = spares->count;

  /* Given a constant size, gcc writes an instruction that takes twice as long as libc's loop. */
  const volatile size_t bytes = ADF_BLOCK_IDS * sizeof **page;
  return *page = memset(pop(&spares->first), 0, bytes);
}

bool adf_page_release(ad_tape *tape, adf_spares *spares, uint32_t block) {
  adf_pages *pages = &tape->pages;
  double *page = pages->by_block ? pages->by_block[block] : NULL;
  const size_t kept_bytes = pages->kept_count * ADF_BLOCK_IDS * sizeof *page;
  if (!page || (uintptr_t)page - (uintptr_t)tape->adjoints < kept_bytes) return false;
  push(&spares->first, page);
  spares->count++;
  pages->by_block[block] = NULL;
  return true;
}

static void return_spares(adf_pages *pages, adf_spares *spares, size_t count) {
  if (count == 0) return;
  idle_page *first = spares->first, *last = first;
  for (size_t k = 1; k < count; k++) last = last->next;
  spares->first = last->next;
  spares->count -= count;
  pthread_mutex_lock(&pages->lock);
  last->next = pages->idle;
  pages->idle = first;
  pthread_mutex_unlock(&pages->lock);
}

void adf_spares_return(ad_tape *tape, adf_spares *spares) {
  return_spares(&tape->pages, spares, spares->count);
  spares->unused = 0;
}

void adf_spares_trim(ad_tape *tape, adf_spares *spares) {
  if (++spares->levels < LEVELS_BETWEEN_TRIMS) return;
  spares->levels = 0;
  return_spares(&tape->pages, spares, spares->unused);
  spares->unused = spares->count;
}
