/* Puts an index that was out of range into words. */
#include <inttypes.h>

#include "kernel/requests/request.h"

static const char cure[] =
    "mask the read with ad_select, or with `if` in a traced loop, or shorten the range";

static bool follows_a_recurrence(adf_workspace *workspace, adf_node *read) {
  int32_t count;
  bool follows = false;
  adf_node **nodes = adf_nodes_under(workspace, 1, &read, false, &count);
  for (int32_t k = 0; k < count; k++)
    follows |= nodes[k]->kind == ADF_NODE_READ && nodes[k]->array && nodes[k]->array->is_recurring;
  adf_workspace_give(workspace, nodes);
  return follows;
}

/* The indices of a read at the point of a fault. False where they are no longer known: inside a
 * nested fold, or if they come from a recurrence's previous values. */
static bool indices_at(adf_workspace *workspace, const adf_request *request, int64_t position,
                       adf_node *read, adf_write *indices) {
  adf_axes axes = request->axes;
  if (follows_a_recurrence(workspace, read)) return false;
  if (!adf_add_free_axes(workspace, &axes, read) || axes.rank > request->axes.rank) return false;
  int64_t point[ADF_MAX_AXES];
  adf_point_at(&axes, position, point);
  for (int d = 0; d < read->count && d < AD_MAX_RANK; d++)
    indices[d] = (adf_write){.code = ADF_TOTAL_SUM, .value = read->operands[d]};
  return adf_run(workspace, &(adf_request){.axes = axes,
                                           .write_count = read->count,
                                           .writes = indices,
                                           .point = point,
                                           .ignores_faults = true});
}

void adf_report_fault(adf_workspace *workspace, const adf_request *request, adf_total fault) {
  adf_node *read = adf_node_by_serial(workspace, (uint64_t)fault.value - 1);
  if (!read || adf_is_gone(read)) {
    adf_refuse(workspace, AD_ERROR_RANGE, "an index is outside its array; %s", cure);
    return;
  }
  if (read->kind != ADF_NODE_READ) {
    adf_refuse(workspace, AD_ERROR_RANGE,
               "an index is divided by 0, or shifted by a count outside [0, 63]; mask that with "
               "ad_select");
    return;
  }
  adf_write indices[AD_MAX_RANK];
  bool known = indices_at(workspace, request, fault.position, read, indices);
  for (int d = 0; d < read->count; d++) {
    int64_t extent = read->data->shape.extents[d];
    adf_interval index = read->operands[d]->bounds;
    if (known) index.low = index.high = indices[d].result.value;
    if (index.low >= 0 && index.high < (double)extent) continue;
    char place[64], text[64];
    snprintf(place, sizeof place,
             read->count > 1 ? "dimension %d of an array, which has" : "an array of", d);
    snprintf(text, sizeof text, known ? "index %.0f" : "an index between %.0f and %.0f", index.low,
             index.high);
    adf_refuse(workspace, AD_ERROR_RANGE, "%s is outside %s %" PRId64 " elements; %s", text, place,
               extent, cure);
  }
  adf_refuse(workspace, AD_ERROR_RANGE, "an index is outside its array; %s", cure);
}
