/* Sorts a plan's stores by buffer, and gathers each buffer's into stencils. */
#include "plan/stencils.h"

#include <stdlib.h>
#include <string.h>

#include "plan/records.h"

/* The search is cubic at worst, so a buffer with more stores than this has no stencil. */
enum { MOST_SEARCHED = 128 };

typedef struct {
  uintptr_t buffer;
  int64_t start;
  int32_t number, place; /* the second is the first number in its record, or else its own */
} store;

bool adf_is_shift_of(const adf_plan *plan, const adf_instruction *a, const adf_instruction *b) {
  const adf_access *x = adf_access_of(plan, a), *y = adf_access_of(plan, b);
  return a->code == b->code && x->buffer == y->buffer && adf_address_of(a) == adf_address_of(b) &&
         memcmp(x->strides, y->strides, sizeof x->strides) == 0;
}

int64_t adf_start_of(const adf_access *access) {
  int64_t start = access->offset;
  for (int axis = 0; axis < ADF_MAX_AXES; axis++) {
    int64_t phase = access->phases[axis], period = access->periods[axis];
    start += (2 * phase > period ? phase - period : phase) * access->strides[axis];
  }
  return start;
}

static bool adds_contiguously(const adf_plan *plan, const adf_instruction *i, int axis) {
  int32_t address = adf_address_of(i);
  return i->code == ADF_ADD && adf_access_of(plan, i)->strides[axis] == 1 &&
         (address == ADF_NONE || !(adf_instruction_at(plan, address)->axes >> axis & 1));
}

/* Moves the first store's stencil to the front, from its highest element down. Returns its size. */
static int32_t gather_stencil(const adf_plan *plan, store *stores, int32_t count, int reach) {
  const adf_instruction *first = adf_instruction_at(plan, stores[0].number);
  int32_t size = 1;
  for (int32_t k = 1; k < count; k++) {
    store candidate = stores[k];
    if (candidate.start >= stores[0].start + reach ||
        candidate.start <= stores[size - 1].start - reach ||
        !adf_is_shift_of(plan, first, adf_instruction_at(plan, candidate.number)))
      continue;
    int32_t place = size;
    while (place > 0 && stores[place - 1].start < candidate.start) place--;
    memmove(stores + place + 1, stores + place, (size_t)(k - place) * sizeof *stores);
    stores[place] = candidate;
    k = size++; /* the stencil is wider now, and may reach one that was passed over */
  }
  return size;
}

static void order_buffer(const adf_plan *plan, int axis, int reach, store *stores, int32_t count,
                         adf_store_order *orders) {
  for (int32_t k = 0, size = 1; k < count && count <= MOST_SEARCHED; k += size) {
    bool may_lead = adds_contiguously(plan, adf_instruction_at(plan, stores[k].number), axis);
    size = may_lead ? gather_stencil(plan, stores + k, count - k, reach) : 1;
    const store *lowest = &stores[k + size - 1];
    for (int32_t n = k; n < k + size && may_lead; n++) {
      orders[stores[n].number].lowest = lowest->number;
      orders[stores[n].number].distance = (int32_t)(stores[n].start - lowest->start);
    }
  }
  for (int32_t k = 0; k < count; k++) {
    orders[stores[k].number].first = stores[0].number;
    orders[stores[k].number].next = k + 1 < count ? stores[k + 1].number : ADF_NONE;
  }
}

static int by_buffer(const void *left, const void *right) {
  const store *a = left, *b = right;
  if (a->buffer != b->buffer) return a->buffer < b->buffer ? -1 : 1;
  return a->place == b->place ? a->number - b->number : a->place - b->place;
}

/* Leaves in the `first` of each record's additions the first of those. */
static void mark_records(const adf_plan *plan, int axis, int widest, adf_store_order *orders) {
  adf_record records[ADF_MOST_RECORDS];
  int count = adf_find_records(plan, ADF_ADD, axis, widest, records);
  for (const adf_record *r = records; r < records + count; r++)
    for (int n = 0; n < r->width; n++) orders[r->fields[n]].first = adf_first_of_record(r);
}

bool adf_order_stores(const adf_plan *plan, int axis, int reach, adf_store_order *orders) {
  int32_t count = 0;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    orders[k] = (adf_store_order){ADF_NONE, ADF_NONE, ADF_NONE, ADF_NONE};
    count += adf_is_store(adf_instruction_at(plan, k));
  }
  if (count == 0) return true;
  store *stores = adf_take(plan->instructions.pool, (size_t)count, sizeof *stores);
  if (!stores) return false;
  mark_records(plan, axis, reach, orders);
  for (int32_t k = 0, listed = 0; listed < count; k++) {
    if (!adf_is_store(adf_instruction_at(plan, k))) continue;
    const adf_access *access = adf_access_of(plan, adf_instruction_at(plan, k));
    stores[listed++] = (store){(uintptr_t)access->buffer, adf_start_of(access), k,
                               orders[k].first == ADF_NONE ? k : orders[k].first};
  }
  qsort(stores, (size_t)count, sizeof *stores, by_buffer);
  for (int32_t first = 0, end = 0; first < count; first = end) {
    while (end < count && stores[end].buffer == stores[first].buffer) end++;
    order_buffer(plan, axis, reach, stores + first, end - first, orders);
  }
  adf_give(plan->instructions.pool, stores);
  return true;
}
