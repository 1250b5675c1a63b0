/* Makes sure that no element is assigned twice: by the form of the indices where that shows it, and
 * else by counting. */
#include <inttypes.h>

#include "kernel/arrays.h"
#include "kernel/indices.h"
#include "kernel/stores.h"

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

static bool is_one_to_one(const adf_store_item *item) {
  for (int axis = 0; axis < item->axes.rank; axis++) {
    bool found = false;
    for (int d = 0; d < item->rank; d++)
      found |= sole_axis(item->place->operands[d]) == item->axes.at[axis];
    if (!found) return false;
  }
  return true;
}

static bool are_apart(const adf_store_item *a, const adf_store_item *b) {
  for (int d = 0; d < a->rank; d++) {
    adf_interval x = a->place->operands[d]->bounds, y = b->place->operands[d]->bounds;
    if (x.high < y.low || y.high < x.low) return true;
  }
  return false;
}

static bool plainly_distinct(int count, adf_store_item *const *items) {
  for (int k = 0; k < count; k++) {
    if (!is_one_to_one(items[k])) return false;
    for (int other = 0; other < k; other++)
      if (!are_apart(items[k], items[other])) return false;
  }
  return true;
}

void adf_check_assignments(adf_workspace *workspace, int count, adf_store_item *const *items) {
  if (plainly_distinct(count, items)) return;
  ad_shape shape = adf_dense(items[0]->place->data->shape);
  adf_node *hits = adf_array_node(workspace, adf_filled_data(workspace, shape, 0), 0, NULL);
  for (int k = 0; k < count; k++) {
    adf_write write = {.code = ADF_ADD,
                       .value = adf_number_node(workspace, 1),
                       .place = adf_place_in(workspace, items[k], hits)};
    adf_run(workspace, &(adf_request){.axes = items[k]->axes, .write_count = 1, .writes = &write});
  }
  adf_write most = {.code = ADF_TOTAL_MAX};
  adf_request request = {.write_count = 1, .writes = &most};
  for (int d = 0; d < shape.rank; d++)
    adf_add_axis(workspace, &request.axes, adf_axis_node(workspace, shape.extents[d]));
  most.value = adf_read_node(workspace, hits, request.axes.at, NULL);
  if (adf_run(workspace, &request) && most.result.value > 1)
    adf_refuse(workspace, AD_ERROR_RANGE,
               "element %" PRId64
               " of an array is assigned %.0f times; assign each element once, "
               "or join the values with ad_store_with",
               most.position, most.result.value);
}
