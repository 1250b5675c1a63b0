/* Keeps functions, those derived from them, and their plans, so that a kernel which has run before
 * is neither differentiated nor lowered again. A cache serves one tape, and outlives its resets.
 *
 * Like compiled code, what it keeps does not count as the tape's memory, and so it is bounded. A
 * function for which it has no room takes the tape's memory, and lasts only while it is held. */
#ifndef ADFOLD_PLAN_LOWERING_CACHE_H
#define ADFOLD_PLAN_LOWERING_CACHE_H

#include "plan/lowering/lowering.h"

typedef struct adf_function_cache adf_function_cache;

typedef struct adf_cached {
  adf_function *function;
  bool is_costly;          /* see adf_function_is_costly */
  uint64_t explained_in;   /* the number of the last explanation that has printed it, or 0 */
  bool *is_read_in_sweeps; /* by array; null, or a piece of `home`: see runtime/retention.h */

  /* The rest is the cache's own. */
  adf_function_cache *cache;
  adf_pool *home;
  adf_lowered *plans;
  struct adf_cached *derived, *next;
  int64_t holders;
  size_t key_bytes;
  char key[];
} adf_cached;

/* `pool` is the tape's. Here and below, null means that memory ran out. */
adf_function_cache *adf_function_cache_create(adf_pool *pool);

/* No function may still be held. Null is ignored. */
void adf_function_cache_destroy(adf_function_cache *cache);

/* Holds the cache's function that equals this one, which is copied if it is new. */
adf_cached *adf_cached_hold(adf_function_cache *cache, const adf_function *function);
void adf_cached_drop(adf_cached *cached);

/* A derived function is known by some bytes, and lasts as long as its source. The first gives null
 * if there is none yet, and the second copies one. */
adf_cached *adf_cached_find_derived(adf_cached *source, const void *key, size_t key_bytes);
adf_cached *adf_cached_add_derived(adf_cached *source, const void *key, size_t key_bytes,
                                   const adf_function *function);

/* A plan of the function, bound. It lasts until the next call for that function. */
adf_lowered *adf_cached_plan(adf_cached *cached, const adf_binding *binding);

#endif
