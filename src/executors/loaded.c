/* A hash table under one lock. */
#include "executors/loaded.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1024 };

typedef struct loaded {
  struct loaded *next;
  void *code;
  size_t size;
  char key[];
} loaded;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static loaded *buckets[BUCKETS];

uint64_t adf_hash(const void *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t k = 0; k < size; k += sizeof hash) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + k, size - k < sizeof word ? size - k : sizeof word);
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    hash ^= hash >> 32;
  }
  return hash;
}

ad_status adf_find_or_load(const void *key, size_t size, ad_status (*load)(void *data, void **code),
                           void *data, void **code) {
  loaded **bucket = &buckets[adf_hash(key, size) % BUCKETS];
  ad_status status = AD_OK;
  pthread_mutex_lock(&lock);
  loaded *found = *bucket;
  while (found && (found->size != size || memcmp(found->key, key, size) != 0)) found = found->next;
  if (!found) {
    found = malloc(sizeof *found + size);
    status = found ? load(data, &found->code) : AD_ERROR_MEMORY;
    if (status == AD_OK) {
      memcpy(found->key, key, size);
      found->size = size;
      found->next = *bucket;
      *bucket = found;
    } else {
      free(found);
    }
  }
  if (status == AD_OK) *code = found->code;
  pthread_mutex_unlock(&lock);
  return status;
}
