/* See records.h. */
#include "plan/records.h"

#include <stdlib.h>

#include "plan/stencils.h"

/* The search is quadratic, so it takes only the first so many accesses. */
enum { MOST_SEARCHED = 2 * ADF_MOST_RECORDS };

typedef struct {
  int64_t start;
  int32_t number; /* ADF_NONE once it is in a record */
} candidate;

static bool may_be_a_field(const adf_plan *plan, const adf_instruction *i, int axis) {
  const adf_access *access = adf_access_of(plan, i);
  int32_t address = adf_address_of(i);
  if (access->type != ADF_FLOAT64 || (i->code != ADF_LOAD && i->operands[ADF_MASK] != ADF_NONE))
    return false;
  return llabs(access->strides[axis]) > 1 ||
         (address != ADF_NONE && adf_instruction_at(plan, address)->axes >> axis & 1);
}

static int by_start(const void *left, const void *right) {
  const candidate *a = left, *b = right;
  return a->start == b->start ? a->number - b->number : a->start < b->start ? -1 : 1;
}

static bool wraps_alike(const adf_access *a, const adf_access *b) {
  for (int axis = 0; axis < ADF_MAX_AXES; axis++)
    if (a->periods[axis] != b->periods[axis] || a->phases[axis] != b->phases[axis]) return false;
  return true;
}

/* The widest record whose lowest field is the first candidate. It takes its fields off the list.
 * Strided additions stay narrower than their stride, so that no two points' records overlap. */
static adf_record take_record(const adf_plan *plan, int axis, int widest, candidate *first,
                              const candidate *end) {
  const adf_instruction *lowest = adf_instruction_at(plan, first->number);
  const adf_access *access = adf_access_of(plan, lowest);
  int64_t stride = llabs(access->strides[axis]);
  if (lowest->code == ADF_ADD && stride > 0 && stride < widest) widest = (int)stride;
  candidate *fields[ADF_WIDEST_RECORD] = {first};
  int width = 1;
  for (candidate *c = first + 1; c < end && c->start <= first->start + width; c++) {
    if (c->number == ADF_NONE || c->start != first->start + width) continue;
    const adf_instruction *i = adf_instruction_at(plan, c->number);
    if (width < widest && width < ADF_WIDEST_RECORD && adf_is_shift_of(plan, lowest, i) &&
        wraps_alike(access, adf_access_of(plan, i)))
      fields[width++] = c;
  }
  adf_record record = {.width = width & ~1};
  for (int k = 0; k < record.width; k++) {
    record.fields[k] = fields[k]->number;
    fields[k]->number = ADF_NONE;
  }
  return record;
}

int adf_find_records(const adf_plan *plan, adf_code code, int axis, int widest,
                     adf_record records[ADF_MOST_RECORDS]) {
  candidate list[MOST_SEARCHED];
  int listed = 0, count = 0;
  for (int32_t k = 0; k < plan->instructions.count && listed < MOST_SEARCHED; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (i->code == code && may_be_a_field(plan, i, axis))
      list[listed++] = (candidate){adf_start_of(adf_access_of(plan, i)), k};
  }
  if (listed < 2) return 0;
  qsort(list, (size_t)listed, sizeof *list, by_start);
  for (candidate *first = list; first < list + listed; first++) {
    if (first->number == ADF_NONE) continue;
    adf_record record = take_record(plan, axis, widest, first, list + listed);
    if (record.width > 0) records[count++] = record;
  }
  return count;
}
