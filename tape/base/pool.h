/* A tape's memory. Everything comes from here, so that it is counted, limited, and reused by the
 * next recording. Any thread may take and give. */
#ifndef ADFOLD_TAPE_BASE_POOL_H
#define ADFOLD_TAPE_BASE_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A piece is fastest if it is this much less than a power of two, since that is its header. */
enum { ADF_CACHE_LINE = 64, ADF_POOL_CLASSES = 16 * 40 };

typedef struct adf_pool {
  pthread_mutex_t lock;
  size_t limit, held, idle_bytes, peak;
  uint64_t round;
  size_t *account; /* if not null, counts the bytes of the pieces taken now, until they are given */
  uint32_t huge_pieces;  /* that it has allocated so far */
  int class_limit;       /* no piece has been of this class or a larger one */
  struct adf_slab *slab; /* from which pieces are being cut, or null */
  struct adf_piece *idle[ADF_POOL_CLASSES];
} adf_pool;

/* The pool must be zeroed. A limit of 0 is none. */
void adf_pool_init(adf_pool *pool, size_t limit);

/* Frees the idle pieces. All others must have been given back. */
void adf_pool_destroy(adf_pool *pool);

/* Uninitialised memory on a cache line's boundary, or null. */
void *adf_take(adf_pool *pool, size_t count, size_t size);

/* Says that a team of threads is about to fill pieces, so it may as well fault in those to come. */
void adf_pool_touch_ahead(adf_pool *pool, int threads);

/* Returns memory to its pool. Null is ignored. */
void adf_give(adf_pool *pool, void *memory);

/* Returns `items` if it has room for `count`, else a larger piece with the same contents. On
 * failure it returns null, and `items` is untouched. */
void *adf_grow(adf_pool *pool, void *items, size_t count, size_t size);

/* Takes a piece, which may be null, off its account. */
void adf_pool_disown(adf_pool *pool, void *memory);

/* Moves a piece to the account of another. */
void adf_pool_charge_like(adf_pool *pool, void *memory, const void *other);

/* Counts memory that lives outside the pool. Returns false, counting nothing, past the limit. */
bool adf_pool_charge(adf_pool *pool, size_t bytes);
void adf_pool_refund(adf_pool *pool, size_t bytes);

/* A new limit is never below what the pool holds. */
void adf_pool_set_limit(adf_pool *pool, size_t limit);

/* Forgets the peak so far, and returns what the pool holds. */
size_t adf_pool_restart_peak(adf_pool *pool);

/* Ends a recording: frees what has been idle for all of it. No other thread may be using the pool.
 */
void adf_pool_end_round(adf_pool *pool);

size_t adf_pool_limit(adf_pool *pool);
size_t adf_pool_used(adf_pool *pool);
size_t adf_pool_peak(adf_pool *pool);

#endif
