/* Ranges. A ragged one is a full axis under a mask, which executors may use to skip work. */
#include <inttypes.h>

#include "kernel/graph/indices.h"
#include "kernel/requests/grouping.h"

static adf_node *axis_with(adf_workspace *workspace, int64_t extent, int count,
                           adf_node *const *limits) {
  adf_node *axis = adf_node_create(workspace, ADF_NODE_AXIS, count, limits);
  if (!axis) return NULL;
  axis->extent = extent > 0 ? extent : 0;
  axis->bounds = (adf_interval){0, extent > 0 ? (double)(extent - 1) : 0};
  return axis;
}

adf_node *adf_axis_node(adf_workspace *workspace, int64_t extent) {
  return axis_with(workspace, extent, 0, NULL);
}

adf_node *adf_ragged_axis_node(adf_workspace *workspace, int64_t extent, adf_node *const *bounds) {
  return axis_with(workspace, extent, 2, bounds);
}

adf_node *adf_axis_mask(adf_workspace *workspace, adf_node *axis) {
  if (axis->count == 0) return NULL;
  adf_node *first = axis->operands[0];
  return adf_both_masks(
      workspace,
      first->bounds.high > 0 ? ADF_UNCHECKED_NODE(workspace, less_equal, first, axis) : NULL,
      ADF_UNCHECKED_NODE(workspace, less, axis, axis->operands[1]));
}

static ad_index leave_with_range(const adf_visit *visit, adf_node *index, adf_node *axis) {
  if (index) index->axis = axis;
  ad_index range = adf_index_of_node(visit->workspace, index);
  adf_leave(visit);
  return range;
}

ad_index ad_range(ad_tape *tape, int64_t begin, int64_t end) {
  adf_visit visit = adf_enter(tape, "ad_range");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return (ad_index){0, adf_failed_id(visit.status)};
  if (end <= begin) begin = end = 0;
  if (begin < -ADF_LARGEST_INDEX || end > ADF_LARGEST_INDEX) {
    adf_refuse(workspace, AD_ERROR_LIMIT,
               "[%" PRId64 ", %" PRId64 ") does not lie within 2^50 of zero", begin, end);
    begin = end = 0;
  }
  adf_node *axis = adf_axis_node(workspace, end - begin);
  return leave_with_range(&visit, adf_shifted_node(workspace, axis, begin), axis);
}

/* The axis of an index that is a counter plus numbers, whose sum goes into `shift`, or null. */
static const adf_node *shifted_axis(const adf_node *index, double *shift) {
  for (*shift = 0; index->kind == ADF_NODE_OPERATION && index->operation == AD_DETAIL_OP_add &&
                   index->operands[1]->kind == ADF_NODE_SCALAR;
       index = index->operands[0])
    *shift += index->operands[1]->scalar.value;
  return index->kind == ADF_NODE_AXIS ? index : NULL;
}

/* True for offsets[i] and offsets[i + 1] over all the rows of an index map. */
static bool are_all_rows(const adf_node *begin, const adf_node *end) {
  if (begin->kind != ADF_NODE_READ || end->kind != ADF_NODE_READ || begin->data != end->data ||
      begin->count != 1 || begin->data->type == ADF_FLOAT64)
    return false;
  double first, second;
  const adf_node *rows = shifted_axis(begin->operands[0], &first);
  return rows && rows == shifted_axis(end->operands[0], &second) && rows->count == 0 &&
         !rows->is_released && first == 0 && second == 1 && rows->extent == begin->data->size - 1;
}

/* The greatest length, over all the points of the ranges that it depends on. An index map knows
 * that of its own rows, which spares a pass and a wait for the device. */
static int64_t longest(adf_workspace *workspace, adf_node *length) {
  if (length && are_all_rows(length->operands[1], length->operands[0]))
    return (int64_t)fmax(length->operands[0]->data->steps.high, 0);
  adf_write write = {.code = ADF_TOTAL_MAX, .value = length};
  adf_request request = {.write_count = 1, .writes = &write};
  if (!adf_add_free_axes(workspace, &request.axes, length) || !adf_run(workspace, &request))
    return 0;
  return write.result.value > 0 ? (int64_t)write.result.value : 0;
}

/* A ragged range is a dense axis with a mask. Where the rows overlap, as in a triangle, the axis
 * spans all of them, so that reads stay contiguous across rows. Where they follow each other, as in
 * a CSR matrix, it counts from the start of each row, and is as long as the longest. */
static adf_node *ragged_range(adf_workspace *workspace, adf_node *begin, adf_node *end,
                              adf_node **axis) {
  if (workspace->status != AD_OK) return NULL;
  int64_t low = (int64_t)begin->bounds.low, high = (int64_t)end->bounds.high, span = high - low;
  adf_node *length = ADF_NODE(workspace, sub, end, begin);
  bool known = begin->kind == ADF_NODE_SCALAR && length && !length->fault && span <= 1024;
  int64_t extent = known ? span : longest(workspace, length);
  if (span <= 2 * extent) {
    adf_node *limits[] = {adf_shifted_node(workspace, begin, -low),
                          adf_shifted_node(workspace, end, -low)};
    *axis = axis_with(workspace, span, 2, limits);
    return adf_shifted_node(workspace, *axis, low);
  }
  *axis = axis_with(workspace, extent, 2, (adf_node *[]){adf_literal_node(workspace, 0), length});
  if (begin->kind == ADF_NODE_SCALAR) return adf_shifted_node(workspace, *axis, low);
  return ADF_UNCHECKED_NODE(workspace, min, ADF_UNCHECKED_NODE(workspace, add, begin, *axis),
                            adf_number_node(workspace, (double)(high - 1)));
}

ad_index(ad_between)(ad_tape *tape, ad_index begin, ad_index end) {
  if (begin.id == 0 && end.id == 0) return ad_range(tape, begin.offset, end.offset);
  adf_visit visit = adf_enter(tape, "ad_between");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return (ad_index){0, adf_failed_id(visit.status)};
  adf_node *first = adf_node_of_index(workspace, begin), *axis = NULL;
  adf_node *index = ragged_range(workspace, first, adf_node_of_index(workspace, end), &axis);
  return leave_with_range(&visit, index, axis);
}

adf_node *adf_node_of_range(adf_workspace *workspace, ad_index range) {
  adf_node *node = range.id ? adf_node_by_id(workspace, range.id, AD_DETAIL_KIND_NODE) : NULL;
  if (!node || !node->axis || range.offset != 0)
    return adf_refuse(
        workspace, AD_ERROR_ARGUMENT,
        "a range is needed, as ad_range or ad_between gave it, with no shift or other "
        "arithmetic");
  return node;
}

ad_real ad_over_n(ad_real x, int count, const ad_index *ranges) {
  if (count == 0) return x;
  adf_visit visit = adf_enter_by_id(count > 0 && ranges ? ranges[0].id : 0, "ad_over");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return adf_failed_real(visit.status);
  adf_axes axes = {0};
  adf_name_ranges(workspace, count, ranges, &axes);
  adf_node *node = adf_node_of_operand(workspace, x);
  /* The simplifier drops a select on a literal, and with it the arm that holds the range. */
  for (int d = 0; d < axes.rank; d++)
    node = ADF_NODE(workspace, choose, adf_literal_node(workspace, 1), node, axes.at[d]);
  ad_real result = adf_real_of_node(workspace, node);
  adf_leave(&visit);
  return result;
}

ad_status ad_index_release(ad_index range) {
  adf_visit visit = adf_enter_by_id(range.id, "ad_index_release");
  adf_node *node = visit.workspace ? adf_node_of_range(visit.workspace, range) : NULL;
  if (node) {
    adf_node_release(visit.workspace, node->axis);
    adf_node_release(visit.workspace, node);
    adf_graph_collect(&visit);
  }
  return adf_leave(&visit);
}
