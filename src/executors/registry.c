/* A hash table whose lists only ever grow, at their heads. */
#include "executors/registry.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUCKETS = 4096 };

static adf_routine *_Atomic buckets[BUCKETS];
static atomic_size_t registry_bytes;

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

static adf_routine *search(adf_routine *routine, const void *key, size_t size) {
  while (routine && (routine->key_size != size || memcmp(routine->key, key, size) != 0))
    routine = routine->next;
  return routine;
}

adf_routine *adf_routine_for(const void *key, size_t size, bool adds) {
  adf_routine *_Atomic *bucket = &buckets[adf_hash(key, size) % BUCKETS];
  adf_routine *head = *bucket, *found = search(head, key, size);
  adf_routine *added = found || !adds ? NULL : calloc(1, sizeof *added + size);
  if (!added) return found;
  memcpy(added->key, key, size);
  added->key_size = size;
  for (; !found; found = search(head, key, size)) {
    added->next = head;
    if (!atomic_compare_exchange_strong(bucket, &head, added)) continue;
    registry_bytes += sizeof *added + size;
    return added;
  }
  free(added);
  return found;
}

size_t adf_registry_bytes(void) { return registry_bytes; }

/* After a fork, the maker is a thread that the child does not have, so the child takes over. */
static bool become_maker(adf_routine *routine) {
  int own = getpid(), maker = routine->maker;
  return maker != own && atomic_compare_exchange_strong(&routine->maker, &maker, own);
}

ad_status adf_code_of(adf_routine *routine, adf_loader *load, void *data, void **code) {
  if (!routine) return AD_ERROR_MEMORY;
  *code = routine->code;
  if (*code) return AD_OK;
  while (!become_maker(routine)) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  *code = routine->code;
  ad_status status = *code ? AD_OK : load(data, code);
  if (status == AD_OK) routine->code = *code;
  routine->maker = 0;
  return status;
}
