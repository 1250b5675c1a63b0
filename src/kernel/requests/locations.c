/* Folds that give the place of their winner, and more values from there. */
#include "kernel/graph/indices.h"
#include "kernel/requests/folds.h"
#include "kernel/rewrites/rewrites.h"

int adf_check_location(adf_workspace *workspace, const ad_reducer *reducer, int width,
                       int64_t *where, int count) {
  bool good_width = width >= 1 && width <= AD_MAX_WIDTH;
  for (int d = 0; where && d < count && d < AD_MAX_RANK; d++) where[d] = -1;
  if (workspace && adf_locator_sign(reducer) == 0)
    adf_refuse(workspace, AD_ERROR_ARGUMENT, "the reducer must be AD_MAX or AD_MIN");
  if (workspace && !good_width)
    adf_refuse(workspace, width < 1 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
               "it takes 1 to %d terms, not %d", AD_MAX_WIDTH, width);
  return good_width ? width : 0;
}

adf_write adf_winner_write(adf_workspace *workspace, bool is_min, adf_node *key) {
  if (is_min) key = ADF_NODE(workspace, neg, key);
  return (adf_write){.code = ADF_TOTAL_MAX, .value = adf_passive_node(workspace, key)};
}

void adf_visit_winner(adf_workspace *workspace, const adf_location *location,
                      const adf_write *found) {
  adf_node **terms = location->terms;
  int width = location->width, rank = location->axes->rank;
  if (workspace->status != AD_OK || found->winners == 0) {
    for (int k = 1; k < width; k++) terms[k] = adf_literal_node(workspace, 0);
    terms[0] = adf_number_node(workspace, location->is_min ? HUGE_VAL : -HUGE_VAL);
    return;
  }
  int64_t point[ADF_MAX_AXES];
  adf_point_at(location->axes, found->position, point);
  adf_write writes[AD_MAX_WIDTH + AD_MAX_RANK];
  for (int k = 0; k < width; k++) writes[k] = (adf_write){.code = ADF_TOTAL_SUM, .value = terms[k]};
  for (int d = 0; d < rank; d++)
    writes[width + d] = (adf_write){.code = ADF_TOTAL_SUM,
                                    .value = adf_node_of_range(workspace, location->ranges[d])};
  adf_request request = {
      .axes = *location->axes, .write_count = width + rank, .writes = writes, .point = point};
  if (!adf_run(workspace, &request)) return;
  for (int k = 0; k < width; k++) terms[k] = adf_scalar_node(workspace, writes[k].result);
  for (int d = 0; location->where && d < rank; d++)
    location->where[d] = (int64_t)writes[width + d].result.value;
}

static void locate(adf_workspace *workspace, const adf_location *location) {
  adf_write write = adf_winner_write(workspace, location->is_min, location->terms[0]);
  adf_run(workspace, &(adf_request){.axes = *location->axes, .write_count = 1, .writes = &write});
  adf_visit_winner(workspace, location, &write);
}

static void locate_in_groups(adf_grouping *grouping, bool is_min, int width, adf_node **terms) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *top, *zero = adf_literal_node(workspace, 0);
  adf_node *key = is_min ? ADF_NODE(workspace, neg, terms[0]) : terms[0];
  /* Where no group has ties, its first winner is the max's only one. */
  adf_node *sole =
      width == 1 && adf_is_rewritable(grouping) ? adf_max_by_winners(grouping, key, &top) : NULL;
  if (sole) {
    terms[0] = is_min ? ADF_NODE(workspace, neg, sole) : sole;
    return;
  }
  adf_node *wins = adf_group_first(grouping, adf_group_winners(grouping, key, &top));
  for (int k = 0; k < width; k++)
    terms[k] = adf_group_sum(grouping, ADF_NODE(workspace, choose, wins, terms[k], zero));
  terms[0] = ADF_NODE(workspace, linearized, is_min ? ADF_NODE(workspace, neg, top) : top,
                      adf_literal_node(workspace, 1), terms[0]);
}

ad_status ad_fold_loc_n(const ad_reducer *reducer, int width, const ad_real *terms,
                        ad_real *results, int64_t *where, int count, const ad_index *ranges) {
  adf_visit visit =
      adf_enter_fold("ad_fold_loc", width <= AD_MAX_WIDTH ? width : 0, terms, count, ranges);
  adf_workspace *workspace = visit.workspace;
  uint64_t first_serial = adf_next_serial(workspace);
  width = adf_check_location(workspace, reducer, width, where, count);

  adf_node *nodes[AD_MAX_WIDTH] = {0};
  adf_grouping grouping;
  if (workspace && adf_take_terms(workspace, width, terms, results, nodes) &&
      adf_group_by_free_ranges(&grouping, workspace, width, nodes, count, ranges)) {
    if (grouping.is_total)
      locate(workspace, &(adf_location){adf_locator_sign(reducer) < 0, width, nodes, &grouping.axes,
                                        ranges, where});
    else if (where)
      adf_refuse(workspace, AD_ERROR_NODE,
                 "the terms depend on a range that is not named, so there is no one location; "
                 "name it, or give null for `where` and add ad_index_value to the terms");
    else
      locate_in_groups(&grouping, adf_locator_sign(reducer) < 0, width, nodes);
  }
  ad_status status = adf_leave_with_results(&visit, first_serial, width, nodes, results);
  if (status == AD_OK && results) *results = adf_as_extreme(*results);
  return status;
}
