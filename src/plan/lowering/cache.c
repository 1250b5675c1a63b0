/* See cache.h. */
#include "plan/lowering/cache.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1024, MOST_BYTES = 32 << 20, MOST_TERMS = 1 << 16, MOST_PLANS = 8 };

struct adf_function_cache {
  adf_pool own, *tapes;
  bool has_unheld; /* false if an eviction would find nothing */
  adf_cached *buckets[BUCKETS];
};

adf_function_cache *adf_function_cache_create(adf_pool *pool) {
  adf_function_cache *cache = calloc(1, sizeof *cache);
  if (!cache) return NULL;
  adf_pool_init(&cache->own, 0);
  cache->tapes = pool;
  return cache;
}

static void free_plans(adf_pool *home, adf_lowered *plans) {
  for (adf_lowered *next; plans; plans = next) {
    next = plans->next;
    adf_plan_forget(&plans->plan);
    adf_give(home, plans);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as derivations are nested
static void free_cached(adf_cached *cached) {
  for (adf_cached *derived = cached->derived, *next; derived; derived = next) {
    next = derived->next;
    free_cached(derived);
  }
  free_plans(cached->home, cached->plans);
  adf_give(cached->home, cached->is_read_in_sweeps);
  adf_give(cached->home, cached->function);
  adf_give(cached->home, cached);
}

static void evict_unheld(adf_function_cache *cache) {
  for (int bucket = 0; bucket < BUCKETS; bucket++) {
    for (adf_cached **link = &cache->buckets[bucket]; *link;) {
      adf_cached *cached = *link;
      if (cached->holders > 0) {
        link = &cached->next;
        continue;
      }
      *link = cached->next;
      free_cached(cached);
    }
  }
  cache->has_unheld = false;
  /* The first round marks the pieces as old, and the second frees them. */
  adf_pool_end_round(&cache->own);
  adf_pool_end_round(&cache->own);
}

void adf_function_cache_destroy(adf_function_cache *cache) {
  if (!cache) return;
  evict_unheld(cache);
  adf_pool_destroy(&cache->own);
  free(cache);
}

static adf_cached *create(adf_function_cache *cache, adf_pool *home, const adf_function *function,
                          size_t key_bytes) {
  adf_cached *cached = adf_take(home, sizeof *cached + key_bytes, 1);
  adf_function *copy = cached ? adf_function_copy(home, function) : NULL;
  if (!copy) {
    adf_give(home, cached);
    return NULL;
  }
  *cached = (adf_cached){.function = copy,
                         .is_costly = adf_function_is_costly(copy),
                         .cache = cache,
                         .home = home,
                         .key_bytes = key_bytes};
  return cached;
}

static bool make_room(adf_function_cache *cache, const adf_function *function) {
  if (function->signature.term_count > MOST_TERMS) return false;
  if (cache->has_unheld && adf_pool_used(&cache->own) > MOST_BYTES) evict_unheld(cache);
  return adf_pool_used(&cache->own) <= MOST_BYTES;
}

adf_cached *adf_cached_hold(adf_function_cache *cache, const adf_function *function) {
  adf_cached **bucket = &cache->buckets[(adf_function_hash(function) >> 32) % BUCKETS];
  adf_cached *cached = *bucket;
  while (cached && !adf_functions_equal(cached->function, function)) cached = cached->next;
  if (!cached) {
    bool is_kept = make_room(cache, function);
    cached = create(cache, is_kept ? &cache->own : cache->tapes, function, 0);
    if (!cached) return NULL;
    if (is_kept) cached->next = *bucket, *bucket = cached;
  }
  cached->holders++;
  return cached;
}

void adf_cached_drop(adf_cached *cached) {
  if (!cached || --cached->holders > 0) return;
  if (cached->home == cached->cache->tapes)
    free_cached(cached);
  else
    cached->cache->has_unheld = true;
}

adf_cached *adf_cached_find_derived(adf_cached *source, const void *key, size_t key_bytes) {
  adf_cached *derived = source->derived;
  while (derived && (derived->key_bytes != key_bytes || memcmp(derived->key, key, key_bytes) != 0))
    derived = derived->next;
  return derived;
}

adf_cached *adf_cached_add_derived(adf_cached *source, const void *key, size_t key_bytes,
                                   const adf_function *function) {
  adf_cached *derived = create(source->cache, source->home, function, key_bytes);
  if (!derived) return NULL;
  memcpy(derived->key, key, key_bytes);
  derived->next = source->derived;
  return source->derived = derived;
}

adf_lowered *adf_cached_plan(adf_cached *cached, const adf_binding *binding) {
  adf_lowered **link = &cached->plans;
  for (int tried = 1; *link; tried++, link = &(*link)->next) {
    if (adf_bind(*link, binding)) return *link;
    if (tried < MOST_PLANS) continue;
    free_plans(cached->home, *link);
    *link = NULL;
    break;
  }
  adf_lowered *lowered = adf_lower(cached->home, cached->cache->tapes, cached->function, binding);
  if (!lowered) return NULL;
  lowered->next = cached->plans;
  return cached->plans = lowered;
}
