/* Makes sure that no element is assigned twice: by the form of the indices where that shows it, and
 * else by counting, or by sorting a few points. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/places.h"

enum { MOST_STEPS = 48 };

static bool is_number(const adf_node *node) { return node->kind == ADF_NODE_SCALAR; }

/* Null unless all of a read's indices but one are numbers. */
static const adf_node *only_varying_index(const adf_node *read) {
  const adf_node *varying = NULL;
  for (int d = 0; d < read->count; d++) {
    if (is_number(read->operands[d])) continue;
    if (varying) return NULL;
    varying = read->operands[d];
  }
  return varying;
}

/* The axis of which an index is a one-to-one function, or null. */
static const adf_node *sole_axis(const adf_node *index) {
  while (index->kind != ADF_NODE_AXIS) {
    if (index->kind == ADF_NODE_WRAP) {
      adf_interval inner = index->operands[0]->bounds;
      if (inner.high - inner.low >= (double)index->extent) return NULL;
      index = index->operands[0];
      continue;
    }
    if (index->kind == ADF_NODE_READ) {
      index = index->data->is_injective ? only_varying_index(index) : NULL;
      if (!index) return NULL;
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

bool adf_has_an_index_for_each_axis(const adf_node *place, const adf_axes *axes) {
  for (int axis = 0; axis < axes->rank; axis++) {
    bool found = false;
    for (int d = 0; d < place->count; d++) found |= sole_axis(place->operands[d]) == axes->at[axis];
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
  bool found = true;
  *access = (adf_access){0};
  for (int d = 0; d < item->rank && found; d++)
    found = add_linear(axes, item->place->operands[d], (double)shape.strides[d], &steps, access);
  for (int axis = 0; axis < axes->rank; axis++) found &= access->strides[axis] != 0;
  return found;
}

/* A store's positions, if they are affine in its axes. */
typedef struct {
  adf_access access;
  bool is_affine;
  int64_t spacing; /* the greatest common divisor of the strides */
} lattice;

static lattice lattice_of(const adf_store_item *item, const adf_axes *axes) {
  lattice result = {0};
  result.is_affine = find_strides(item, axes, &result.access);
  for (int axis = 0; axis < axes->rank; axis++)
    result.spacing = adf_common_divisor(result.spacing, result.access.strides[axis]);
  return result;
}

/* True if two lattices over the same axes, which may be one, hit no element twice: x[i * n + j], or
 * x[3 * i] and x[3 * i + 1]. The distance between them is taken as one more axis, of extent 2. */
static bool interleave(const adf_axes *axes, const lattice *a, const lattice *b) {
  if (!a->is_affine || !b->is_affine) return false;
  int64_t distance = a->access.offset - b->access.offset;
  int64_t spacing = adf_common_divisor(a->spacing, b->spacing);
  if (spacing != 0 && distance % spacing != 0) return true;
  if (memcmp(a->access.strides, b->access.strides, sizeof a->access.strides) != 0) return false;
  adf_access both = a->access;
  adf_box box = {.rank = axes->rank + 1};
  for (int axis = 0; axis < axes->rank; axis++) box.end[axis] = axes->at[axis]->extent;
  box.end[axes->rank] = 2;
  both.strides[axes->rank] = distance;
  return (a == b || distance != 0) && adf_is_one_to_one(&both, &box);
}

static bool are_apart(const adf_store_item *a, const adf_store_item *b) {
  for (int d = 0; d < a->rank; d++) {
    adf_interval x = a->place->operands[d]->bounds, y = b->place->operands[d]->bounds;
    if (x.high < y.low || y.high < x.low) return true;
  }
  return false;
}

static bool provably_distinct(adf_workspace *workspace, int count, adf_store_item *const *items) {
  if (count == 1 && adf_has_an_index_for_each_axis(items[0]->place, &items[0]->axes)) return true;
  lattice *lattices = adf_workspace_take(workspace, (size_t)count, sizeof *lattices);
  bool are_distinct = lattices != NULL;
  for (int k = 0; k < count && are_distinct; k++) {
    /* Stores over the same axes list them in one order, so that their strides can be compared. */
    adf_axes axes = items[k]->axes;
    adf_sort_axes(&axes);
    lattices[k] = lattice_of(items[k], &axes);
    are_distinct = adf_has_an_index_for_each_axis(items[k]->place, &axes) ||
                   interleave(&axes, &lattices[k], &lattices[k]);
    for (int other = 0; other < k && are_distinct; other++)
      are_distinct =
          are_apart(items[k], items[other]) || (adf_same_axes(&axes, &items[other]->axes) &&
                                                interleave(&axes, &lattices[k], &lattices[other]));
  }
  adf_workspace_give(workspace, lattices);
  return are_distinct;
}

static void refuse_repeats(adf_workspace *workspace, int64_t element, int64_t times) {
  if (times > 1)
    adf_refuse(workspace, AD_ERROR_RANGE,
               "element %" PRId64 " of an array is assigned %" PRId64
               " times; assign each element once, or join the values with ad_store_with, or with "
               "+= in a traced loop",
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
                       .place = adf_place_in(workspace, items[k], hits),
                       .mask = items[k]->mask};
    /* The pass that stores will report an index that is out of range. */
    adf_run(
        workspace,
        &(adf_request){
            .axes = items[k]->axes, .write_count = 1, .writes = &write, .ignores_faults = true});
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
  if (provably_distinct(workspace, count, items) || workspace->status != AD_OK) return;
  bool are_few = adf_are_worth_sorting(adf_points_of_items(workspace, count, items),
                                       items[0]->place->data->size);
  (are_few ? check_by_sorting : check_by_counting)(workspace, count, items);
}
