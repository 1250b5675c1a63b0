/* Puts an index that was out of range into words. */
#include <inttypes.h>

#include "kernel/request.h"

static const char cure[] = "mask the read with ad_select, or shorten the range";

/* The indices of a read at the point of a fault. False for a read inside a nested fold, whose own
 * point is no longer known. */
static bool indices_at(adf_workspace *workspace, const adf_request *request, int64_t position,
                       adf_node *read, adf_write *indices) {
  adf_axes axes = request->axes;
  if (!adf_add_free_axes(workspace, &axes, read) || axes.rank > request->axes.rank) return false;
  int64_t point[ADF_MAX_AXES];
  adf_point_at(&axes, position, point);
  for (int d = 0; d < read->count; d++)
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
