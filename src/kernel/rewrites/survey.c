/* What the rewrites of nested folds ask about a term. */
#include "kernel/rewrites/rewrites.h"

/* A pattern of non-zeros must have the losers of a max too, and the origin of a NaN must have the
 * user's own operations and ranges. */
bool adf_takes_rewrite(adf_workspace *workspace, bool pays) {
  const adf_engine *engine = adf_engine_of(workspace);
  return engine && !adf_finds_pattern(workspace->tape) && !workspace->tape->trace &&
         adf_rewrites(engine->rewriting, pays);
}

bool adf_is_rewritable(const adf_grouping *grouping) {
  return grouping->workspace->status == AD_OK && grouping->is_nested && !grouping->mask &&
         !grouping->ties && grouping->axes.rank > grouping->free_count &&
         adf_axes_points(grouping->workspace, &grouping->axes) > 0;
}

bool adf_can_afford_a_wait(const adf_grouping *grouping) {
  enum { POINTS_WORTH_A_WAIT = 1 << 22 };
  adf_workspace *workspace = grouping->workspace;
  const adf_engine *engine = adf_engine_of(workspace);
  return engine && (engine->executor->on_host ||
                    adf_takes_rewrite(workspace, adf_axes_points(workspace, &grouping->axes) >=
                                                     POINTS_WORTH_A_WAIT));
}

adf_axes adf_axes_in(const adf_grouping *grouping, unsigned set) {
  adf_axes axes = {0};
  for (int d = 0; d < grouping->axes.rank; d++)
    if (set >> d & 1) axes.at[axes.rank++] = grouping->axes.at[d];
  return axes;
}

int64_t adf_points_in(const adf_grouping *grouping, unsigned set) {
  adf_axes axes = adf_axes_in(grouping, set);
  return adf_axes_points(grouping->workspace, &axes);
}

/* How many of a node's operands its value is made of. */
static int value_operands(const adf_node *node) {
  if (node->kind == ADF_NODE_AXIS) return 0;
  return node->kind == ADF_NODE_OPERATION && node->operation == AD_DETAIL_OP_linearized
             ? 1
             : node->count;
}

static void count_node(adf_survey *survey, const adf_grouping *grouping, const adf_node *node,
                       unsigned axes) {
  if (node->kind == ADF_NODE_SCALAR || node->kind == ADF_NODE_AXIS ||
      value_operands(node) < node->count)
    return;
  unsigned free_axes = adf_free_set(grouping), folded = adf_folded_set(grouping);
  survey->work++;
  survey->folded_work += (axes & folded) != 0;
  if (node->kind != ADF_NODE_READ) return;
  survey->reads_all_free_axes |= (axes & free_axes) == free_axes;
  survey->reads_all_axes |= axes == (free_axes | folded);
  if (node->data->size > survey->largest_array) survey->largest_array = node->data->size;
}

/* Each node's `term` holds its axes, and this bit if the value needs it. */
enum { IS_NEEDED = 1 << ADF_MAX_AXES };

adf_survey adf_survey_of(const adf_grouping *grouping, adf_node *root) {
  int32_t count;
  adf_node **nodes = adf_nodes_under(grouping->workspace, 1, &root, false, &count);
  for (int32_t k = 0; k < count; k++) {
    adf_node *node = nodes[k];
    int axis = node->kind == ADF_NODE_AXIS ? adf_find_axis(&grouping->axes, node) : ADF_NONE;
    node->term = axis == ADF_NONE ? 0 : 1 << axis;
    for (int n = 0; n < node->count && node->kind != ADF_NODE_AXIS; n++)
      node->term |= node->operands[n]->term;
  }
  adf_survey survey = {.axes = count > 0 ? (unsigned)root->term : 0};
  for (int32_t k = count - 1; k >= 0; k--) {
    const adf_node *node = nodes[k];
    if (node != root && !(node->term & IS_NEEDED)) continue;
    for (int n = 0; n < value_operands(node); n++) node->operands[n]->term |= IS_NEEDED;
    count_node(&survey, grouping, node, (unsigned)node->term % IS_NEEDED);
  }
  adf_workspace_give(grouping->workspace, nodes);
  return survey;
}
