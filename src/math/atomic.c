/* ad_atomic_add. No processor adds to 24 bytes atomically, so addresses share a few locks. */
#include <adfold/operations.h>
#include <pthread.h>

#include "tape/base/pool.h"

enum { STRIPES = 251 };

static struct { _Alignas(ADF_CACHE_LINE) pthread_mutex_t lock; } stripes[STRIPES];

static void create_locks(void) {
  for (int k = 0; k < STRIPES; k++) pthread_mutex_init(&stripes[k].lock, NULL);
}

/* A child of fork has none of the threads that may have held one, so it starts with new locks. */
__attribute__((constructor)) static void keep_locks_free(void) {
  create_locks();
  pthread_atfork(NULL, NULL, create_locks);
}

ad_status(ad_atomic_add)(ad_real *target, ad_real term) {
  if (!target) return AD_ERROR_ARGUMENT;
  pthread_mutex_t *lock = &stripes[(uintptr_t)target % STRIPES].lock;
  pthread_mutex_lock(lock);
  *target = ad_add(*target, term);
  pthread_mutex_unlock(lock);
  return AD_OK;
}
