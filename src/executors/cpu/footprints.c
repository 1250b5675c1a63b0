/* Bounds the elements that each tile can write, without running it. An index map's summary stands
 * in for its elements. */
#include <stdlib.h>
#include <string.h>

#include "executors/cpu/tiling.h"
#include "tape/base/threads.h"

typedef struct {
  const adf_plan *plan;
  adf_box box;
  adf_interval *bounds; /* of each instruction, over the box */
} bounder;

/* The elements that an access reaches. */
static adf_footprint reach_of(const bounder *b, const adf_instruction *i, const adf_box *box) {
  const adf_access *access = adf_access_of(b->plan, i);
  adf_interval reach = {(double)access->offset, (double)access->offset};
  for (int axis = 0; axis < box->rank; axis++) {
    int64_t period = access->periods[axis], first = box->begin[axis], last = box->end[axis] - 1;
    if (period) {
      first = (first + access->phases[axis]) % period;
      last = first + adf_extent(box, axis) - 1;
      if (last >= period) first = 0, last = period - 1;
    }
    reach.low += (double)adf_lesser(first * access->strides[axis], last * access->strides[axis]);
    reach.high += (double)adf_greater(first * access->strides[axis], last * access->strides[axis]);
  }
  if (adf_address_of(i) != ADF_NONE) {
    reach.low += b->bounds[adf_address_of(i)].low;
    reach.high += b->bounds[adf_address_of(i)].high;
  }
  return (adf_footprint){.low = (int64_t)fmax(reach.low, 0),
                         .high = (int64_t)fmin(reach.high, (double)(access->size - 1))};
}

static adf_interval bound_lookup(const bounder *b, const adf_instruction *load) {
  const adf_interval *summary = adf_access_of(b->plan, load)->summary;
  if (!summary) return ADF_ANY_NUMBER;
  adf_footprint read = reach_of(b, load, &b->box);
  adf_interval bounds = summary[read.low / ADF_SUMMARY_RUN];
  for (int64_t run = read.low / ADF_SUMMARY_RUN + 1; run <= read.high / ADF_SUMMARY_RUN; run++)
    bounds = adf_hull(bounds, summary[run]);
  return bounds;
}

static adf_interval bound(const bounder *b, const adf_instruction *i) {
  if (adf_is_uniform(i)) return adf_interval_of_number(i->number);
  if (i->code == ADF_COUNTER)
    return (adf_interval){(double)b->box.begin[i->detail], (double)(b->box.end[i->detail] - 1)};
  if (i->code == ADF_ADDRESS) return b->bounds[i->operands[0]];
  if (i->code == ADF_LOAD) return bound_lookup(b, i);
  if (i->code != ADF_OPERATION) return ADF_ANY_NUMBER;
  adf_interval operands[3] = {ADF_ANY_NUMBER, ADF_ANY_NUMBER, ADF_ANY_NUMBER};
  for (int k = 0; k < i->count; k++) operands[k] = b->bounds[i->operands[k]];
  return adf_interval_of(i->detail, operands);
}

/* The stores of a stencil or an element mostly overlap, and then one footprint serves for them. */
static void add_footprint(adf_tiling *tiling, adf_footprint added) {
  enum { COMPARED = 8 };
  for (int64_t k = tiling->footprint_count - 1; k >= 0 && k >= tiling->footprint_count - COMPARED;
       k--) {
    adf_footprint *known = &tiling->footprints[k];
    if (known->tile != added.tile || known->buffer != added.buffer || known->high < added.low ||
        added.high < known->low)
      continue;
    known->low = adf_lesser(known->low, added.low);
    known->high = adf_greater(known->high, added.high);
    return;
  }
  tiling->footprints[tiling->footprint_count++] = added;
}

/* A footprint of remainders may run past the modulus, and then goes on from 0. */
static void add_remainders(adf_tiling *tiling, adf_footprint added, int64_t modulus) {
  int64_t length = adf_lesser(added.high - added.low + 1, modulus);
  added.low %= modulus;
  added.high = adf_lesser(added.low + length, modulus) - 1;
  add_footprint(tiling, added);
  added.high = added.low + length - 1 - modulus;
  added.low = 0;
  if (added.high >= 0) add_footprint(tiling, added);
}

static bool is_outer_axis(const adf_tiling *tiling, const adf_access *access, int axis) {
  return llabs(access->strides[axis]) > llabs(access->strides[tiling->axis]) &&
         adf_extent(&tiling->plan->box, axis) > 1;
}

/* Tiles along an inner axis each reach nearly all of a buffer, yet in every plane only their own
 * rows. A step along an outer axis changes no remainder by a divisor of its stride, so remainders
 * by the greatest common one show that. */
static void find_moduli(adf_tiling *tiling) {
  enum { NO_MODULUS = 1 };
  const adf_plan *plan = tiling->plan;
  for (int k = 0; k < tiling->written_count; k++) tiling->written[k].modulus = 0;
  for (int32_t k = 0; k < plan->instructions.count && plan->box.rank > 1; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store)) continue;
    const adf_access *access = adf_access_of(plan, store);
    int64_t *modulus = &tiling->written[adf_find_written(tiling, access->buffer)].modulus;
    if (adf_address_of(store) != ADF_NONE || tiling->is_in_strips) *modulus = NO_MODULUS;
    for (int axis = 0; axis < plan->box.rank; axis++)
      if (is_outer_axis(tiling, access, axis))
        *modulus = adf_common_divisor(*modulus, access->strides[axis]);
  }
  for (int k = 0; k < tiling->written_count; k++)
    if (tiling->written[k].modulus == NO_MODULUS) tiling->written[k].modulus = 0;
}

/* A tile that crosses the seam of a ring has a footprint on each side of it. */
static void add_footprints(adf_tiling *tiling, const bounder *b, const adf_instruction *store,
                           int tile) {
  const adf_access *access = adf_access_of(b->plan, store);
  int buffer = adf_find_written(tiling, access->buffer), axis = tiling->axis;
  int64_t modulus = tiling->written[buffer].modulus;
  adf_box box = b->box;
  for (int outer = 0; outer < box.rank && modulus; outer++)
    if (is_outer_axis(tiling, access, outer)) box.end[outer] = box.begin[outer] + 1;
  adf_box parts[2] = {box, box};
  int64_t period = access->periods[axis], seam = b->box.end[axis];
  if (period)
    seam = adf_lesser(
        seam, b->box.begin[axis] + period - (b->box.begin[axis] + access->phases[axis]) % period);
  parts[0].end[axis] = parts[1].begin[axis] = seam;
  for (int k = 0; k < 2 && adf_extent(&parts[k], axis) > 0; k++) {
    adf_footprint footprint = reach_of(b, store, &parts[k]);
    footprint.buffer = buffer;
    footprint.tile = tile;
    if (modulus)
      add_remainders(tiling, footprint, modulus);
    else
      add_footprint(tiling, footprint);
  }
}

static int by_buffer_and_low(const void *a, const void *b) {
  const adf_footprint *x = a, *y = b;
  if (x->buffer != y->buffer) return x->buffer - y->buffer;
  return (x->low > y->low) - (x->low < y->low);
}

/* Lists the stores into shared buffers and all that their addresses are computed from, which in a
 * long plan is a small part. `list` has room for every instruction. */
static int32_t list_relevant(const adf_tiling *tiling, int32_t *list, size_t *stores) {
  const adf_plan *plan = tiling->plan;
  int32_t count = 0,
          *is_relevant = memset(list, 0, (size_t)plan->instructions.count * sizeof *list);
  for (int32_t k = plan->instructions.count - 1; k >= 0; k--) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_store(i)) {
      int buffer = adf_find_written(tiling, adf_access_of(plan, i)->buffer);
      is_relevant[k] = tiling->written[buffer].sharing == ADF_COLOURED;
      *stores += (size_t)is_relevant[k];
    }
    for (int n = adf_is_store(i) ? ADF_PLACE : 0; n < i->count && is_relevant[k]; n++)
      if (i->operands[n] != ADF_NONE) is_relevant[i->operands[n]] = true;
  }
  for (int32_t k = 0; k < plan->instructions.count; k++)
    if (is_relevant[k]) list[count++] = k;
  return count;
}

bool adf_find_footprints(adf_tiling *tiling) {
  const adf_plan *plan = tiling->plan;
  adf_pool *pool = plan->instructions.pool;
  size_t stores = 0;
  bounder b = {.plan = plan,
               .bounds = adf_take(pool, (size_t)plan->instructions.count,
                                  sizeof(adf_interval) + sizeof(int32_t))};
  if (!b.bounds) return false;
  int32_t *relevant = (int32_t *)(b.bounds + plan->instructions.count);
  find_moduli(tiling);
  int32_t count = list_relevant(tiling, relevant, &stores);
  adf_give(pool, tiling->footprints);
  tiling->footprint_count = 0;
  tiling->footprints =
      adf_take(pool, 4 * stores * (size_t)tiling->tile_count, sizeof(adf_footprint));
  for (int tile = 0; tile < tiling->tile_count && tiling->footprints; tile++) {
    b.box = adf_tile_box(tiling, tile);
    for (const int32_t *k = relevant; k < relevant + count; k++) {
      const adf_instruction *i = adf_instruction_at(plan, *k);
      if (adf_is_store(i))
        add_footprints(tiling, &b, i, tile);
      else
        b.bounds[*k] = bound(&b, i);
    }
  }
  adf_give(pool, b.bounds);
  if (!tiling->footprints) return false;
  qsort(tiling->footprints, (size_t)tiling->footprint_count, sizeof(adf_footprint),
        by_buffer_and_low);
  return true;
}
