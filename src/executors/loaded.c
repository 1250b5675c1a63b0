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

static uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
  return hash ^ hash >> 32;
}

/* Four words are mixed side by side, since each takes a multiplication's time. */
uint64_t adf_hash(const void *bytes, size_t size) {
  uint64_t parts[4] = {0}, words[4], hash = size;
  size_t done = 0;
  for (; done + sizeof words <= size; done += sizeof words) {
    memcpy(words, (const char *)bytes + done, sizeof words);
    for (int k = 0; k < 4; k++) parts[k] = mixed(parts[k], words[k]);
  }
  for (int k = 0; k < 4; k++) hash = mixed(hash, parts[k]);
  for (; done < size; done++) hash = mixed(hash, ((const unsigned char *)bytes)[done]);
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
