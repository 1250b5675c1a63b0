/* See chains.h. */
#include "kernel/requests/chains.h"

#include "kernel/graph/indices.h"
#include "kernel/requests/request.h"

enum { MOST_GENERATIONS = 8, FEWEST_STORED_GENERATIONS = 4 };

/* A kernel over all pairs may span far more points than memory holds. */
static bool is_affordable(adf_workspace *workspace, const adf_axes *axes, int32_t count,
                          adf_node *const *nodes) {
  enum { ALWAYS_AFFORDABLE = 1 << 24, POINTS_FOR_AN_ELEMENT = 4 };
  int64_t most = ALWAYS_AFFORDABLE;
  for (int32_t k = 0; k < count; k++)
    if (nodes[k]->kind == ADF_NODE_READ && POINTS_FOR_AN_ELEMENT * nodes[k]->data->size > most)
      most = POINTS_FOR_AN_ELEMENT * nodes[k]->data->size;
  return axes->rank <= AD_MAX_RANK && adf_axes_points(workspace, axes) <= most;
}

/* The node keeps its bounds and its fault, and goes stale exactly when it would have. */
static void store(adf_workspace *workspace, adf_node *node, int32_t count, adf_node *const *nodes) {
  adf_axes axes = {0};
  node->generation = 0;
  if (!adf_add_free_axes(workspace, &axes, node) || !is_affordable(workspace, &axes, count, nodes))
    return;
  adf_node *fault = node->fault;
  node->fault = NULL; /* a later select may yet mask it */
  adf_node *array =
      adf_stored_array(workspace, &axes, node, adf_anchor_node(workspace, 1, &node, NULL));
  node->fault = fault;
  if (workspace->status != AD_OK) return;
  array->is_exposed = true; /* a collection looks for a node's users among the newer ones only */
  node->kind = ADF_NODE_READ;
  node->operation = 0;
  node->count = (uint8_t)axes.rank;
  for (int d = 0; d < axes.rank; d++) node->operands[d] = axes.at[d];
  node->array = array;
  adf_data_hold(node->data = array->data);
}

static bool is_old_part(const adf_node *node) {
  return node->is_evaluated && node->generation >= FEWEST_STORED_GENERATIONS;
}

/* Stores the largest parts that earlier kernels have evaluated. */
static void shorten(adf_workspace *workspace, adf_node *root) {
  if (!root || root->generation < MOST_GENERATIONS) return;
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, 1, &root, false, &count);
  if (count > 0 && is_old_part(root)) store(workspace, root, count, nodes);
  for (int32_t k = 0; k < count; k++) {
    adf_node *node = nodes[k];
    if (node->is_evaluated || node->generation == 0) continue;
    for (int n = 0; n < node->count; n++)
      if (is_old_part(node->operands[n])) store(workspace, node->operands[n], count, nodes);
    node->generation = adf_generation_over(node->count, node->operands);
  }
  adf_workspace_give(workspace, nodes);
}

void adf_shorten_chains(const adf_visit *visit, ad_real term) {
  adf_workspace *workspace = visit->workspace;
  /* An outer call may free all the nodes that were made within it, and the new arrays with them. */
  if (!workspace || visit->outer_caller || !ad_detail_is_node(term.id) ||
      adf_tape_of(term.id) != workspace->tape)
    return;
  adf_node *node = adf_node_by_serial(workspace, adf_serial(term.id) - workspace->tape->base);
  if (!node || adf_is_gone(node)) return;
  shorten(workspace, node);
  shorten(workspace, node->fault);
}
