/* Folds whose terms have slopes, at a tie or at a norm's origin. See second.h. */
#include <adfold/control.h>

#include "kernel/graph/indices.h"
#include "kernel/second/second.h"

bool adf_has_slope(adf_workspace *workspace, adf_node *node) {
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, 1, &node, false, &count);
  for (int32_t k = 0; k < count; k++) {
    adf_node *x = nodes[k];
    x->term = adf_is_directed_leaf(x);
    for (int n = 0; n < x->count; n++)
      if (adf_carrying_operands(x) >> n & 1) x->term |= x->operands[n]->term;
  }
  adf_workspace_give(workspace, nodes);
  return count > 0 && node->term;
}

static ad_real at_winner(adf_workspace *workspace, const adf_request *request, adf_node *value,
                         int64_t position) {
  int64_t point[ADF_MAX_AXES];
  adf_point_at(&request->axes, position, point);
  adf_write write = {.code = ADF_TOTAL_SUM, .value = value};
  adf_run(workspace, &(adf_request){.axes = request->axes,
                                    .write_count = 1,
                                    .writes = &write,
                                    .point = point,
                                    .ignores_faults = true});
  return write.result;
}

static ad_real by_joins(adf_workspace *workspace, const adf_request *request,
                        const adf_write *write) {
  adf_node *value = write->value, *mask = adf_both_masks(workspace, request->mask, write->mask);
  adf_grouping grouping;
  adf_grouping_init(&grouping, workspace);
  grouping.axes = request->axes;
  grouping.is_total = grouping.ignores_faults = true;
  if (mask)
    value = ADF_NODE(workspace, choose, mask, value, adf_literal_node(workspace, -HUGE_VAL));
  adf_group_join(&grouping, AD_MAX, &value);
  return adf_real_of_node(workspace, value);
}

void adf_take_max_with_slope(adf_workspace *workspace, const adf_request *request,
                             adf_write *write) {
  adf_node *value = write->value;
  adf_request search = *request;
  search.write_count = 1;
  search.writes = write;
  write->value = adf_passive_node(workspace, value);
  const bool has_winner = adf_run_undirected(workspace, search) && write->winners > 0;
  write->value = value;
  if (!has_winner) return;
  const ad_real found = write->winners == 1 || isnan(write->result.value)
                            ? at_winner(workspace, request, value, write->position)
                            : by_joins(workspace, request, write);
  write->result = ad_replace_value(found, write->result);
}

/* The largest, over the groups, of a number that each has. */
static double most_of(const adf_grouping *grouping, adf_node *number) {
  adf_write write = {.code = ADF_TOTAL_MAX, .value = number};
  adf_request request = {
      .axes = grouping->axes, .write_count = 1, .writes = &write, .ignores_faults = true};
  request.axes.rank = grouping->free_count;
  adf_run_undirected(grouping->workspace, request);
  return write.result.value;
}

bool adf_ends_on_kink(adf_grouping *grouping, const ad_reducer *reducer, adf_node **term) {
  adf_workspace *workspace = grouping->workspace;
  const int sign = grouping->is_total ? 0 : adf_locator_sign(reducer);
  const bool is_norm = reducer->join == AD_NORM2->join;
  if (workspace->tape->directed.purpose != ADF_SLOPES || (sign == 0 && !is_norm) ||
      !adf_has_slope(workspace, *term))
    return false;
  if (!is_norm) {
    adf_node *top, *key = sign < 0 ? ADF_NODE(workspace, neg, *term) : *term;
    return most_of(grouping, adf_group_sum(grouping, adf_group_winners(grouping, key, &top))) > 1;
  }
  adf_node *zero = adf_literal_node(workspace, 0);
  adf_node *others = adf_group_sum(grouping, ADF_NODE(workspace, not_equal, *term, zero));
  if (!(most_of(grouping, ADF_NODE(workspace, equal, others, zero)) > 0)) return false;
  *term = ADF_NODE(workspace, abs, *term); /* a lone term is never joined */
  return true;
}
