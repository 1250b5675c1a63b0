/* The assertions of ad_kernel_require. Each is a max that can join any pass over its ranges. */
#include "kernel/graph/indices.h"
#include "kernel/requests/request.h"

/* Where the condition fails, the value counts the points from there to the end, with the oldest
 * range outermost. So the first failure wins in whatever order the pass runs. A condition that
 * reads out of range is reported as that. */
adf_write adf_requirement_write(adf_workspace *workspace, const adf_axes *axes, adf_node *condition,
                                const char *text) {
  adf_axes sorted = *axes;
  adf_sort_axes(&sorted);
  if (condition && condition->fault)
    condition = ADF_NODE(workspace, logical_or, condition, condition->fault);
  adf_node *remaining =
      ADF_NODE(workspace, sub, adf_number_node(workspace, (double)adf_axes_points(workspace, axes)),
               adf_position_node(workspace, &sorted));
  return (adf_write){
      .code = ADF_TOTAL_MAX,
      .value = ADF_NODE(workspace, choose, condition, adf_literal_node(workspace, 0), remaining),
      .requirement = text};
}

/* The index that the user was given for an axis. */
static adf_node *range_of(const adf_workspace *workspace, adf_node *axis) {
  for (size_t k = workspace->node_count; k-- > 0;)
    if (workspace->nodes[k]->axis == axis) return workspace->nodes[k];
  return axis;
}

void adf_report_requirement(adf_workspace *workspace, const adf_request *request,
                            const adf_write *write, adf_total failure) {
  adf_axes axes = request->axes;
  int64_t point[ADF_MAX_AXES];
  adf_write ranges[ADF_MAX_AXES];
  adf_sort_axes(&axes);
  adf_point_at(&axes, adf_axes_points(workspace, &axes) - (int64_t)failure.value, point);
  for (int d = 0; d < axes.rank; d++)
    ranges[d] = (adf_write){.code = ADF_TOTAL_SUM, .value = range_of(workspace, axes.at[d])};
  if (axes.rank > 0)
    adf_run(workspace, &(adf_request){.axes = axes,
                                      .write_count = axes.rank,
                                      .writes = ranges,
                                      .point = point,
                                      .ignores_faults = true});
  char place[ADF_MAX_AXES * sizeof " at (-1125899906842624)"] = "";
  for (int d = 0, length = 0; d < axes.rank; d++)
    length +=
        snprintf(place + length, sizeof place - (size_t)length, "%s%.0f%s", d == 0 ? " at (" : ", ",
                 ranges[d].result.value + 0.0, d == axes.rank - 1 ? ")" : "");
  adf_refuse(workspace, AD_ERROR_REQUIREMENT, "a requirement failed%s: %s", place,
             write->requirement);
}
