/* See sets.h. Listing the members of each partial sum would take quadratic time, so a union at
 * first only names its two parts. It is listed once that would cost more than about twice its size.
 */
#include "tape/patterns/sets.h"

#include <string.h>

enum { SLACK = 32 };

typedef struct {
  uint32_t count;  /* of a list's members; a union has at least as many */
  uint32_t weight; /* 0 for a list; for a union, the members and unions that a walk meets */
  uint32_t at[];   /* the members, or the two parts */
} record;

static const record *record_of(const ad_tape *tape, adf_set_id set) {
  return adf_record_at(&tape->directed, set);
}

static uint32_t weight_of(const record *r) { return r->weight ? r->weight : r->count; }

static adf_set_id store(ad_tape *tape, uint32_t count, uint32_t weight, uint32_t length,
                        const uint32_t *at) {
  const adf_set_id set = adf_new_record(tape, 1 + ((uint64_t)length + 1) / 2);
  if (set == 0) {
    adf_break(tape, AD_ERROR_MEMORY);
    return 0;
  }
  record *r = adf_record_at(&tape->directed, set);
  r->count = count;
  r->weight = weight;
  memcpy(r->at, at, length * sizeof *at);
  return set;
}

adf_set_id adf_set_of_one(ad_tape *tape, uint32_t input) { return store(tape, 1, 0, 1, &input); }

static uint32_t end_of_run(const uint32_t *numbers, uint32_t begin, uint32_t count) {
  uint32_t end = begin + (begin < count);
  while (end < count && numbers[end - 1] < numbers[end]) end++;
  return end;
}

/* Merges neighbouring runs of rising numbers, drops repeats, and returns how many are left. */
static uint32_t merge_runs(const uint32_t *from, uint32_t count, uint32_t *to) {
  uint32_t made = 0;
  for (uint32_t a = 0; a < count;) {
    const uint32_t middle = end_of_run(from, a, count), end = end_of_run(from, middle, count);
    for (uint32_t b = middle; a < middle || b < end;) {
      const uint32_t x = a < middle ? from[a] : UINT32_MAX, y = b < end ? from[b] : UINT32_MAX;
      to[made++] = x < y ? x : y;
      a += x <= y;
      b += y <= x;
    }
    a = end;
  }
  return made;
}

/* Lists the union of two sets, whose weights add up to at most `weight`. */
static void list_union(ad_tape *tape, const adf_set_id *parts, uint32_t weight,
                       adf_members *members) {
  uint32_t *numbers = members->few;
  if (weight > ADF_FEW_MEMBERS)
    numbers = members->many = adf_take(&tape->pool, 2 * (size_t)weight, sizeof *numbers);
  if (!numbers) {
    adf_break(tape, adf_note(tape, AD_ERROR_MEMORY));
    return;
  }
  uint32_t *spare = numbers + weight, waiting = 2, count = 0, most = 0;
  spare[0] = parts[1];
  spare[1] = parts[0];
  while (waiting > 0) {
    const adf_set_id set = spare[--waiting];
    const record *r = record_of(tape, set);
    if (r->weight) {
      spare[waiting++] = r->at[1];
      spare[waiting++] = r->at[0];
      continue;
    }
    memcpy(numbers + count, r->at, r->count * sizeof *numbers);
    count += r->count;
    if (r->count > most) most = r->count, members->equal = set;
  }
  while (end_of_run(numbers, 0, count) < count) {
    uint32_t *merged = spare;
    count = merge_runs(numbers, count, merged);
    spare = numbers;
    numbers = merged;
  }
  members->at = numbers;
  members->count = count;
  if (count > most) members->equal = 0;
}

static void clear(adf_members *members) {
  members->at = members->many = NULL;
  members->count = members->equal = 0;
}

void adf_list_members(ad_tape *tape, adf_set_id set, adf_members *members) {
  clear(members);
  if (set == 0) return;
  const record *r = record_of(tape, set);
  if (r->weight) {
    list_union(tape, r->at, r->weight, members);
    return;
  }
  members->at = r->at;
  members->count = r->count;
  members->equal = set;
}

void adf_members_free(ad_tape *tape, const adf_members *members) {
  if (members->many) adf_give(&tape->pool, members->many);
}

adf_set_id adf_unite(ad_tape *tape, adf_set_id a, adf_set_id b) {
  if (a == 0 || b == 0 || a == b) return a ? a : b;
  const record *x = record_of(tape, a), *y = record_of(tape, b);
  const adf_set_id parts[] = {a, b};
  const uint32_t weight = weight_of(x) + weight_of(y) + 1;
  const uint32_t least = x->count > y->count ? x->count : y->count;
  if (weight <= 2 * least + SLACK) return store(tape, least, weight, 2, parts);
  adf_members members;
  clear(&members);
  list_union(tape, parts, weight, &members);
  adf_set_id set = members.equal;
  if (set == 0 && members.at) set = store(tape, members.count, 0, members.count, members.at);
  adf_members_free(tape, &members);
  return set;
}
