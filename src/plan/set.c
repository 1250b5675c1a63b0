/* Open addressing over the positions of the records. */
#include "plan/set.h"

#include <string.h>

enum { FIRST_SLOTS = 128 };

static const char *record_at(const adf_set *set, int32_t position) {
  return (const char *)set->records + (size_t)position * set->record_size;
}

static int32_t *slot_for(const adf_set *set, const void *record) {
  uint64_t hash = 0;
  for (size_t k = 0; k < set->record_size; k += sizeof hash) {
    uint64_t word;
    memcpy(&word, (const char *)record + k, sizeof word);
    hash = (hash << 23 | hash >> 41) + word * UINT64_C(0x9E3779B97F4A7C15);
  }
  for (uint32_t k = (uint32_t)((hash ^ hash >> 29) * UINT64_C(0xBF58476D1CE4E5B9) >> 32);; k++) {
    int32_t *slot = &set->slots[k & (set->slot_count - 1)];
    if (*slot == ADF_NONE || memcmp(record_at(set, *slot), record, set->record_size) == 0)
      return slot;
  }
}

static bool grow(adf_set *set) {
  uint32_t slot_count = set->slot_count ? 4 * set->slot_count : FIRST_SLOTS;
  void *records = adf_grow(set->pool, set->records, slot_count / 2, set->record_size);
  if (!records) return false;
  set->records = records;
  int32_t *slots = adf_take(set->pool, slot_count, sizeof *slots);
  if (!slots) return false;
  memset(slots, 0xff, slot_count * sizeof *slots);
  adf_give(set->pool, set->slots);
  set->slots = slots;
  set->slot_count = slot_count;
  for (int32_t k = 0; k < set->count; k++) *slot_for(set, record_at(set, k)) = k;
  return true;
}

int32_t adf_set_add(adf_set *set, const void *record) {
  if ((uint32_t)set->count == set->slot_count / 2 && !grow(set)) return ADF_NONE;
  int32_t *slot = slot_for(set, record);
  if (*slot == ADF_NONE) {
    memcpy((char *)set->records + (size_t)set->count * set->record_size, record, set->record_size);
    *slot = set->count++;
  }
  return *slot;
}

int32_t adf_set_find(const adf_set *set, const void *record) {
  return set->slots ? *slot_for(set, record) : ADF_NONE;
}

void adf_set_close(adf_set *set) {
  adf_give(set->pool, set->slots);
  set->slots = NULL;
  void *tight = set->count ? adf_take(set->pool, (size_t)set->count, set->record_size) : NULL;
  if (!tight) return;
  memcpy(tight, set->records, (size_t)set->count * set->record_size);
  adf_give(set->pool, set->records);
  set->records = tight;
}

void adf_set_free(adf_set *set) {
  adf_give(set->pool, set->slots);
  adf_give(set->pool, set->records);
}
