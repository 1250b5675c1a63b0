/* Free lists by size, with 16 classes to each power of two. */
#include "tape/base/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tape/base/checkers.h"
#include "tape/base/slabs.h"

enum { SMALLEST_LOG = 8, STEP_BITS = 4, LARGER_CLASSES_TRIED = 3 };
/* Pieces of at least a page are cut from slabs, once a pool holds so much that those waste little.
 */
enum { SMALLEST_CUT = 1 << 12, LARGE_POOL = 1 << 25 };
enum { TRIES_BEFORE_SLEEP = 100 };
/* Intel's processors tell a load from an earlier store by only the low bits of their addresses. If
 * large arrays all began on a huge page, a scatter into three of them would take three times as
 * long. So each begins a few small pages further on than the last. */
enum { LEADS = 16, STEP_OF_A_LEAD = 1 << 12 };
static const size_t largest_piece = (size_t)1 << 47;

typedef struct adf_piece {
  _Alignas(ADF_CACHE_LINE) struct adf_piece *next;
  size_t bytes; /* with this header */
  uint64_t idle_since;
  size_t *account;
  size_t wanted;  /* the bytes after this header that its holder has asked for */
  adf_slab *slab; /* that it was cut from, or null */
  int size_class;
  uint32_t lead;    /* the unused bytes before this header */
  uint64_t fence[]; /* the padding, which nothing may touch */
} piece;

/* The lock is held for far less time than it takes to sleep and wake. */
static void lock(adf_pool *pool) {
  for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++)
    if (pthread_mutex_trylock(&pool->lock) == 0) return;
  pthread_mutex_lock(&pool->lock);
}

/* Rounds a size up to that of its class. */
static int round_to_class(size_t *bytes) {
  if (*bytes < (size_t)1 << SMALLEST_LOG) *bytes = (size_t)1 << SMALLEST_LOG;
  int log = 63 - __builtin_clzll(*bytes), shift = log - STEP_BITS;
  size_t steps = (*bytes + ((size_t)1 << shift) - 1) >> shift;
  *bytes = steps << shift;
  return ((log - SMALLEST_LOG - 1) * (1 << STEP_BITS)) + (int)steps;
}

static void free_idle_before(adf_pool *pool, uint64_t round) {
  for (int size_class = 0; size_class < pool->class_limit; size_class++) {
    for (piece **link = &pool->idle[size_class]; *link;) {
      piece *candidate = *link;
      if (candidate->idle_since >= round) {
        link = &candidate->next;
        continue;
      }
      *link = candidate->next;
      pool->held -= candidate->bytes;
      pool->idle_bytes -= candidate->bytes;
      if (candidate->slab)
        adf_slab_return(candidate->slab, candidate, candidate->bytes);
      else
        free((char *)candidate - candidate->lead);
    }
  }
}

static bool charge(adf_pool *pool, size_t bytes) {
  if (bytes > pool->limit - pool->held) free_idle_before(pool, UINT64_MAX);
  if (bytes > pool->limit - pool->held) return false;
  pool->held += bytes;
  if (pool->held > pool->peak) pool->peak = pool->held;
  return true;
}

/* A checker sees a stale pointer only until its address is used again, so pieces move for it. */
static piece *move(piece *idle) {
  void *moved = NULL;
  if (posix_memalign(&moved, ADF_CACHE_LINE, idle->bytes) != 0) return idle;
  memcpy(moved, idle, offsetof(piece, fence));
  free(idle);
  return moved;
}

static piece *reuse(adf_pool *pool, int size_class) {
  int end = size_class + LARGER_CLASSES_TRIED + 1;
  for (int tried = size_class; tried < end && tried < ADF_POOL_CLASSES; tried++) {
    piece *found = pool->idle[tried];
    if (!found) continue;
    pool->idle[tried] = found->next;
    pool->idle_bytes -= found->bytes;
    return adf_memory_is_checked() ? move(found) : found;
  }
  return NULL;
}

/* Huge pages halve the cost of first touch, and spare the TLB in sweeps. */
static piece *allocate(adf_pool *pool, size_t bytes, int size_class) {
  void *memory = NULL;
  if (!charge(pool, bytes)) return NULL;
  bool is_cut = bytes >= SMALLEST_CUT && bytes < ADF_HUGE_PAGE && pool->held >= LARGE_POOL &&
                pool->limit == SIZE_MAX && !adf_memory_is_checked() &&
                (memory = adf_slab_cut(&pool->slab, bytes));
  bool is_huge = bytes >= ADF_HUGE_PAGE;
  uint32_t lead =
      is_huge && !adf_memory_is_checked() ? pool->huge_pieces++ % LEADS * STEP_OF_A_LEAD : 0;
  while (!is_cut &&
         posix_memalign(&memory, is_huge ? ADF_HUGE_PAGE : ADF_CACHE_LINE, lead + bytes) != 0) {
    if (pool->idle_bytes == 0) {
      pool->held -= bytes;
      return NULL;
    }
    free_idle_before(pool, UINT64_MAX);
  }
  if (is_huge) madvise(memory, lead + bytes, MADV_HUGEPAGE);
  if (size_class >= pool->class_limit) pool->class_limit = size_class + 1;
  piece *fresh = (piece *)((char *)memory + lead);
  *fresh = (piece){
      .bytes = bytes, .slab = is_cut ? pool->slab : NULL, .size_class = size_class, .lead = lead};
  return fresh;
}

void adf_pool_init(adf_pool *pool, size_t limit) {
  pthread_mutex_init(&pool->lock, NULL);
  pool->limit = limit ? limit : SIZE_MAX;
}

void adf_pool_destroy(adf_pool *pool) {
  free_idle_before(pool, UINT64_MAX);
  if (pool->slab) adf_slab_return(pool->slab, NULL, 0);
  pthread_mutex_destroy(&pool->lock);
}

static void *want(piece *held, size_t bytes) {
  if (bytes <= held->wanted) return held + 1;
  adf_allow((char *)(held + 1) + held->wanted, bytes - held->wanted);
  held->wanted = bytes;
  return held + 1;
}

/* A piece with that much room, none of which is wanted yet. */
static piece *take(adf_pool *pool, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > largest_piece) return NULL;
  bytes += sizeof(piece);
  int size_class = round_to_class(&bytes);
  lock(pool);
  size_t peak = pool->peak;
  piece *found = reuse(pool, size_class);
  if (!found) found = allocate(pool, bytes, size_class);
  if (!found) pool->peak = peak;
  if (found && pool->account) *(found->account = pool->account) += found->bytes;
  pthread_mutex_unlock(&pool->lock);
  if (!found) return NULL;
  found->wanted = 0;
  adf_forbid(found->fence, found->bytes - offsetof(piece, fence));
  return found;
}

void *adf_take(adf_pool *pool, size_t count, size_t size) {
  piece *found = take(pool, count, size);
  return found ? want(found, count * size) : NULL;
}

void adf_pool_touch_ahead(adf_pool *pool, int threads) {
  if (threads == 1) return;
  lock(pool);
  if (pool->slab) adf_slab_touch(pool->slab, threads);
  pthread_mutex_unlock(&pool->lock);
}

static void close_account(piece *held) {
  if (!held->account) return;
  *held->account -= held->bytes;
  held->account = NULL;
}

void adf_pool_disown(adf_pool *pool, void *memory) {
  if (!memory || !pool->account) return;
  lock(pool);
  close_account((piece *)memory - 1);
  pthread_mutex_unlock(&pool->lock);
}

void adf_pool_charge_like(adf_pool *pool, void *memory, const void *other) {
  piece *held = (piece *)memory - 1;
  lock(pool);
  close_account(held);
  held->account = ((const piece *)other - 1)->account;
  if (held->account) *held->account += held->bytes;
  pthread_mutex_unlock(&pool->lock);
}

void adf_give(adf_pool *pool, void *memory) {
  if (!memory) return;
  piece *given = (piece *)memory - 1;
  adf_forbid(memory, given->wanted);
  lock(pool);
  close_account(given);
  given->idle_since = pool->round;
  given->next = pool->idle[given->size_class];
  pool->idle[given->size_class] = given;
  pool->idle_bytes += given->bytes;
  pthread_mutex_unlock(&pool->lock);
}

void *adf_grow(adf_pool *pool, void *items, size_t count, size_t size) {
  piece *held = items ? (piece *)items - 1 : NULL;
  if (held && count * size <= held->bytes - sizeof(piece)) return want(held, count * size);
  piece *found = take(pool, count + count / 2, size);
  if (!found) return NULL;
  void *larger = want(found, count * size);
  if (held) memcpy(larger, items, held->wanted);
  adf_give(pool, items);
  return larger;
}

bool adf_pool_charge(adf_pool *pool, size_t bytes) {
  lock(pool);
  bool fits = charge(pool, bytes);
  pthread_mutex_unlock(&pool->lock);
  return fits;
}

void adf_pool_refund(adf_pool *pool, size_t bytes) {
  lock(pool);
  pool->held -= bytes;
  pthread_mutex_unlock(&pool->lock);
}

void adf_pool_set_limit(adf_pool *pool, size_t limit) {
  lock(pool);
  pool->limit = limit > pool->held ? limit : pool->held;
  pthread_mutex_unlock(&pool->lock);
}

size_t adf_pool_restart_peak(adf_pool *pool) {
  lock(pool);
  size_t held = pool->peak = pool->held;
  pthread_mutex_unlock(&pool->lock);
  return held;
}

void adf_pool_end_round(adf_pool *pool) {
  if (pool->idle_bytes > 0) free_idle_before(pool, pool->round);
  pool->round++;
}

size_t adf_pool_limit(adf_pool *pool) {
  lock(pool);
  size_t limit = pool->limit;
  pthread_mutex_unlock(&pool->lock);
  return limit;
}

size_t adf_pool_used(adf_pool *pool) {
  lock(pool);
  size_t used = pool->held - pool->idle_bytes;
  pthread_mutex_unlock(&pool->lock);
  return used;
}

size_t adf_pool_peak(adf_pool *pool) {
  lock(pool);
  size_t peak = pool->peak;
  pthread_mutex_unlock(&pool->lock);
  return peak;
}
