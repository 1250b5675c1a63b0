/* Chooses the arrays to transpose, and runs a box strip by strip. */
#include "executors/cpu/strips.h"

#include <string.h>

#include "tape/base/threads.h"

enum { LINE = ADF_CACHE_LINE / sizeof(double), LONGEST_TRANSPOSED = 256 };
enum { LONGEST_SHORT_AXIS = 32, SHORTEST_LONG_AXIS = 2048, POINTS_FOR_A_COPIED_ELEMENT = 4 };
enum { STEPS_AHEAD = 2, MOST_PREFETCHED = 16 };

static int64_t length_of(const adf_transposed *array) { return array->end - array->begin; }

/* Widens the part of each column that is copied. False if the access goes anywhere else. */
static bool include(adf_transposed *array, const adf_plan *plan, const adf_instruction *i,
                    int column) {
  const adf_access *access = adf_access_of(plan, i);
  int64_t low = access->offset, high = low;
  for (int axis = 0; axis < plan->box.rank; axis++) {
    int64_t period = access->periods[axis], stride = axis == column ? 0 : access->strides[axis];
    if (stride < 0) return false;
    low += stride * (period ? 0 : plan->box.begin[axis]);
    high += stride * ((period ? period : plan->box.end[axis]) - 1);
  }
  array->begin = adf_lesser(array->begin, low);
  array->end = adf_greater(array->end, high + 1);
  array->is_written |= adf_is_store(i);
  return adf_address_of(i) == ADF_NONE && access->type == ADF_FLOAT64 && !access->periods[column] &&
         access->strides[column] == array->stride &&
         length_of(array) <= adf_lesser(array->stride, LONGEST_TRANSPOSED);
}

/* Transposes the array that an instruction is the first to touch, if it can be. */
static void consider(adf_transposition *transposition, const adf_instruction *first, int column) {
  const adf_plan *plan = transposition->original;
  const adf_access *access = adf_access_of(plan, first);
  adf_transposed array = {first->detail, false, access->strides[column], INT64_MAX, INT64_MIN};
  if (array.stride <= 1) return;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (!adf_is_access(i) || adf_access_of(plan, i)->buffer != access->buffer) continue;
    if (i < first || !include(&array, plan, i, column)) return;
  }
  if (length_of(&array) > 2 * (adf_points(&plan->box) / adf_extent(&plan->box, column))) return;
  for (adf_access *a = transposition->accesses; a < transposition->accesses + plan->accesses.count;
       a++) {
    if (a->buffer != access->buffer || a->strides[column] != array.stride) continue;
    a->offset = (a->offset - array.begin) * ADF_STRIP;
    for (int axis = 0; axis < plan->box.rank; axis++) a->strides[axis] *= ADF_STRIP;
    a->strides[column] = 1;
    a->size = 0; /* so that nothing prefetches or streams it */
  }
  transposition->arrays[transposition->count++] = array;
  transposition->bytes += (size_t)length_of(&array) * ADF_STRIP * sizeof(double);
}

static void transpose_all(adf_transposition *transposition, int column) {
  const adf_plan *plan = transposition->original;
  transposition->plan = *plan;
  transposition->plan.accesses.records = memcpy(transposition->accesses, plan->accesses.records,
                                                (size_t)plan->accesses.count * sizeof(adf_access));
  for (int32_t k = 0; k < plan->instructions.count; k++)
    if (adf_is_access(adf_instruction_at(plan, k)))
      consider(transposition, adf_instruction_at(plan, k), column);
}

/* True if every vector is now contiguous, and the copies are used enough to pay for themselves. */
static bool is_profitable(const adf_transposition *transposition, int column) {
  const adf_plan *plan = &transposition->plan;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (!adf_is_access(i)) continue;
    int32_t address = adf_address_of(i);
    int64_t stride = adf_access_of(plan, i)->strides[column];
    if ((stride != 0 && stride != 1) ||
        (address != ADF_NONE && adf_instruction_at(plan, address)->axes >> column & 1))
      return false;
  }
  int64_t copied = (int64_t)(transposition->bytes / (ADF_STRIP * sizeof(double)));
  return copied * POINTS_FOR_A_COPIED_ELEMENT <=
         adf_points(&plan->box) / adf_extent(&plan->box, column);
}

adf_cpu_pass adf_begin_pass(adf_transposition *transposition, const adf_plan *plan,
                            const adf_isa *isa) {
  const adf_box *box = &plan->box;
  int column = adf_column_axis(plan), longest = 0;
  adf_cpu_pass direct = {.original = plan, .plan = plan, .isa = isa, .column_axis = column};
  transposition->original = plan;
  transposition->count = 0;
  transposition->bytes = 0;
  if (box->rank == 1 || plan->accesses.count > ADF_MOST_TRANSPOSED_ACCESSES) return direct;
  for (int axis = 1; axis < box->rank; axis++)
    if (adf_extent(box, axis) > adf_extent(box, longest)) longest = axis;
  if (!plan->order) {
    if (adf_extent(box, column) > LONGEST_SHORT_AXIS ||
        adf_extent(box, longest) < SHORTEST_LONG_AXIS)
      return direct;
    column = longest;
  }
  transpose_all(transposition, column);
  if (transposition->count == 0 || !(plan->order || is_profitable(transposition, column)))
    return direct;
  return (adf_cpu_pass){.original = plan,
                        .plan = &transposition->plan,
                        .transposition = transposition,
                        .isa = isa,
                        .column_axis = column};
}

/* The element may lie beyond the array, which a prefetch allows. */
static void prefetch(const double *buffer, int64_t element) {
  __builtin_prefetch((const char *)buffer + element * (int64_t)sizeof *buffer, 0, 2);
}

/* A line's worth of columns go side by side, so that every line is used whole. */
AD_DETAIL_INLINE void transpose(const adf_transposed *array, double *restrict columns,
                                double *restrict copy, int64_t count, bool back) {
  int64_t stride = array->stride, length = length_of(array);
  for (int64_t first = 0; first < count; first += LINE)
    for (int64_t step = 0, end = adf_lesser(first + LINE, count); step < length; step++) {
      if (!back) prefetch(columns, (first + LINE) * stride + step * LINE);
#pragma GCC unroll 8
      for (int64_t column = first; column < end; column++) {
        double *element = &columns[column * stride + step],
               *copied = &copy[step * ADF_STRIP + column];
        *(back ? element : copied) = *(back ? copied : element);
      }
    }
}

/* Lists one access to each large array that has a run for every step. */
static int find_prefetched(const adf_plan *plan, int32_t *prefetched) {
  const adf_access *all = plan->accesses.records;
  int count = 0;
  for (int32_t k = 0; k < plan->instructions.count && count < MOST_PREFETCHED; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (!adf_is_access(i)) continue;
    const adf_access *access = adf_access_of(plan, i);
    bool is_new = access->strides[1] == 1 && access->strides[0] != 0 &&
                  access->type == ADF_FLOAT64 && access->size >= ADF_PREFETCHED_ELEMENTS;
    for (int n = 0; n < count; n++) is_new &= all[prefetched[n]].buffer != access->buffer;
    if (is_new) prefetched[count++] = i->detail;
  }
  return count;
}

/* A strip's steps touch short runs that lie far apart, which the hardware does not prefetch. */
static void run_in_order(adf_worker *worker, adf_box part) {
  const adf_plan *plan = worker->pass->plan;
  int32_t prefetched[MOST_PREFETCHED];
  int count = part.rank == 2 ? find_prefetched(plan, prefetched) : 0;
  for (int64_t step = 0, begin = part.begin[0], end = part.end[0]; step < end - begin; step++) {
    part.begin[0] = plan->order > 0 ? begin + step : end - 1 - step;
    part.end[0] = part.begin[0] + 1;
    for (int n = 0; n < count; n++) {
      const adf_access *access = (const adf_access *)plan->accesses.records + prefetched[n];
      int64_t row = (part.begin[0] + plan->order * STEPS_AHEAD) * access->strides[0];
      for (int64_t column = part.begin[1]; column < part.end[1]; column += LINE)
        prefetch(worker->buffers[prefetched[n]], access->offset + row + column);
    }
    worker->pass->run(worker, &part);
  }
}

static void run_strip(adf_worker *worker, double *copies, const adf_box *strip) {
  const adf_cpu_pass *pass = worker->pass;
  const adf_transposition *transposition = pass->transposition;
  int64_t first = strip->begin[pass->column_axis], count = adf_extent(strip, pass->column_axis);
  double *buffers[ADF_MOST_TRANSPOSED_ACCESSES];
  int transposed = 0;
  for (; transposition && transposed < transposition->count; transposed++) {
    const adf_transposed *array = &transposition->arrays[transposed];
    buffers[transposed] = worker->buffers[array->access];
    transpose(array, buffers[transposed] + first * array->stride + array->begin, copies, count,
              false);
    adf_redirect(worker, transposition->accesses[array->access].buffer, copies - first);
    copies += length_of(array) * ADF_STRIP;
  }
  if (pass->plan->order)
    run_in_order(worker, *strip);
  else
    pass->run(worker, strip);
  for (int k = transposed - 1; k >= 0; k--) {
    const adf_transposed *array = &transposition->arrays[k];
    copies -= length_of(array) * ADF_STRIP;
    if (array->is_written)
      transpose(array, buffers[k] + first * array->stride + array->begin, copies, count, true);
    adf_redirect(worker, transposition->accesses[array->access].buffer, buffers[k]);
  }
}

void adf_run_in_strips(adf_worker *worker, double *copies, const adf_box *box) {
  if (box->rank == 1) {
    run_in_order(worker, *box);
    return;
  }
  int column = worker->pass->column_axis;
  adf_box strip = *box;
  for (; strip.begin[column] < box->end[column]; strip.begin[column] = strip.end[column]) {
    strip.end[column] = adf_lesser(strip.begin[column] + ADF_STRIP, box->end[column]);
    run_strip(worker, copies, &strip);
  }
}
