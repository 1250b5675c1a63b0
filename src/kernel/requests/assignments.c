/* Makes sure that no element is assigned twice: by the form of the indices where that shows it, and
 * else by counting, or by sorting a few points. */
#include <inttypes.h>
#include <string.h>

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/places.h"

enum { MOST_STEPS = 48 };

static bool is_number(const adf_node *node) { return node->kind == ADF_NODE_SCALAR; }

/* The axis of which an index is a one-to-one function, or null. */
static const adf_node *sole_axis(const adf_node *index) {
  while (index->kind != ADF_NODE_AXIS) {
    if (index->kind == ADF_NODE_WRAP) {
      adf_interval inner = index->operands[0]->bounds;
      if (inner.high - inner.low >= (double)index->extent) return NULL;
      index = index->operands[0];
      continue;
    }
    int operation = index->kind == ADF_NODE_OPERATION ? index->operation : ADF_NONE;
    if (operation != AD_DETAIL_OP_add && operation != AD_DETAIL_OP_sub &&
        operation != AD_DETAIL_OP_mul)
      return NULL;
    int numbered = is_number(index->operands[1]);
    const adf_node *number = index->operands[numbered];
    if (!is_number(number) || (operation == AD_DETAIL_OP_mul && number->scalar.value == 0))
      return NULL;
    index = index->operands[1 - numbered];
  }
  return index;
}

static bool has_an_index_for_each_axis(const adf_store_item *item) {
  for (int axis = 0; axis < item->axes.rank; axis++) {
    bool found = false;
    for (int d = 0; d < item->rank; d++)
      found |= sole_axis(item->place->operands[d]) == item->axes.at[axis];
    if (!found) return false;
  }
  return true;
}

/* Adds factor * index to an access. False unless it is a short sum of axes times numbers. */
// NOLINTNEXTLINE(misc-no-recursion): `steps` bounds the depth
static bool add_linear(const adf_axes *axes, const adf_node *index, double factor, int *steps,
                       adf_access *access) {
  double reach = fabs(factor) * (fmax(-index->bounds.low, index->bounds.high) + 1);
  if (--*steps < 0 || reach > (double)ADF_LARGEST_INDEX) return false;
  if (is_number(index)) access->offset += (int64_t)(factor * index->scalar.value);
  if (index->kind == ADF_NODE_AXIS) access->strides[adf_find_axis(axes, index)] += (int64_t)factor;
  if (index->kind != ADF_NODE_OPERATION) return is_number(index) || index->kind == ADF_NODE_AXIS;
  adf_node *const *x = index->operands;
  if (index->operation == AD_DETAIL_OP_mul) {
    int numbered = is_number(x[1]);
    return is_number(x[numbered]) &&
           add_linear(axes, x[1 - numbered], factor * x[numbered]->scalar.value, steps, access);
  }
  bool adds = index->operation == AD_DETAIL_OP_add;
  return (adds || index->operation == AD_DETAIL_OP_sub) &&
         add_linear(axes, x[0], factor, steps, access) &&
         add_linear(axes, x[1], adds ? factor : -factor, steps, access);
}

/* The place's row-major position, as strides along the axes. False if it has none. */
static bool find_strides(const adf_store_item *item, const adf_axes *axes, adf_access *access) {
  ad_shape shape = adf_dense(item->place->data->shape);
  int steps = MOST_STEPS;
  bool found = adf_same_axes(&item->axes, axes);
  *access = (adf_access){0};
  for (int d = 0; d < item->rank && found; d++)
    found = add_linear(axes, item->place->operands[d], (double)shape.strides[d], &steps, access);
  for (int axis = 0; axis < axes->rank; axis++) found &= access->strides[axis] != 0;
  return found;
}

/* True if two stores, which may be one, have the same strides, and their offsets and strides show
 * that no element is hit twice: x[i * n + j], or x[3 * i] and x[3 * i + 1]. */
static bool interleave(const adf_store_item *a, const adf_store_item *b) {
  adf_access first, second;
  if (!find_strides(a, &a->axes, &first) || !find_strides(b, &a->axes, &second) ||
      memcmp(first.strides, second.strides, sizeof first.strides) != 0)
    return false;
  adf_box box = {.rank = a->axes.rank + 1};
  for (int axis = 0; axis < a->axes.rank; axis++) box.end[axis] = a->axes.at[axis]->extent;
  box.end[a->axes.rank] = 2;
  first.strides[a->axes.rank] = first.offset - second.offset;
  return (a == b || first.offset != second.offset) && adf_is_one_to_one(&first, &box);
}

static bool are_apart(const adf_store_item *a, const adf_store_item *b) {
  for (int d = 0; d < a->rank; d++) {
    adf_interval x = a->place->operands[d]->bounds, y = b->place->operands[d]->bounds;
    if (x.high < y.low || y.high < x.low) return true;
  }
  return false;
}

static bool provably_distinct(int count, adf_store_item *const *items) {
  for (int k = 0; k < count; k++) {
    if (!has_an_index_for_each_axis(items[k]) && !interleave(items[k], items[k])) return false;
    for (int other = 0; other < k; other++)
      if (!are_apart(items[k], items[other]) && !interleave(items[k], items[other])) return false;
  }
  return true;
}

static void refuse_repeats(adf_workspace *workspace, int64_t element, int64_t times) {
  if (times > 1)
    adf_refuse(workspace, AD_ERROR_RANGE,
               "element %" PRId64 " of an array is assigned %" PRId64
               " times; assign each element once, or join the values with ad_store_with",
               element, times);
}

static void check_by_sorting(adf_workspace *workspace, int count, adf_store_item *const *items) {
  adf_hits hits = adf_list_hits(workspace, count, items);
  int64_t element = 0, most = 0;
  for (int64_t k = 0, times = 0; k < hits.count; k++) {
    times = k > 0 && hits.sorted[k] == hits.sorted[k - 1] ? times + 1 : 1;
    if (times > most) most = times, element = hits.sorted[k];
  }
  refuse_repeats(workspace, element, most);
  adf_workspace_give(workspace, hits.points);
}

static void check_by_counting(adf_workspace *workspace, int count, adf_store_item *const *items) {
  ad_shape shape = adf_dense(items[0]->place->data->shape);
  adf_node *hits = adf_array_node(workspace, adf_filled_data(workspace, shape, 0), 0, NULL);
  for (int k = 0; k < count; k++) {
    adf_write write = {.code = ADF_ADD,
                       .value = adf_literal_node(workspace, 1),
                       .place = adf_place_in(workspace, items[k], hits)};
    adf_run(workspace, &(adf_request){.axes = items[k]->axes, .write_count = 1, .writes = &write});
  }
  adf_write most = {.code = ADF_TOTAL_MAX};
  adf_request request = {.write_count = 1, .writes = &most};
  for (int d = 0; d < shape.rank; d++)
    adf_add_axis(workspace, &request.axes, adf_axis_node(workspace, shape.extents[d]));
  most.value = adf_read_node(workspace, hits, request.axes.at, NULL);
  if (adf_run(workspace, &request) && most.result.value > 1)
    refuse_repeats(workspace, most.position, (int64_t)most.result.value);
}

void adf_check_assignments(adf_workspace *workspace, int count, adf_store_item *const *items) {
  if (provably_distinct(count, items)) return;
  bool are_few = adf_are_worth_sorting(adf_points_of_items(workspace, count, items),
                                       items[0]->place->data->size);
  (are_few ? check_by_sorting : check_by_counting)(workspace, count, items);
}
