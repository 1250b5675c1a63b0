/* See substitution.h. */
#include "kernel/graph/substitution.h"

#include "kernel/requests/request.h"

static adf_node *copy_with(adf_workspace *workspace, const adf_node *node,
                           adf_node *const *operands) {
  adf_node *copy = adf_node_create(workspace, (adf_node_kind)node->kind, node->count, operands);
  if (!copy) return NULL;
  const adf_node made = *copy;
  *copy = *node;
  copy->serial = made.serial;
  copy->axis_bits = made.axis_bits;
  copy->oldest_axis = made.oldest_axis;
  copy->is_exposed = false;
  copy->fault = copy->axis = NULL;
  for (int k = 0; k < node->count; k++) copy->operands[k] = operands[k];
  if (node->kind == ADF_NODE_READ) adf_data_hold(copy->data);
  return copy;
}

/* A node's `term` is its place in the list, and so that of its copy. */
static void copy_all(adf_workspace *workspace, int32_t count, adf_node *const *nodes,
                     adf_node **copies, adf_substitute_rule rule, void *data) {
  for (int32_t k = 0; k < count && workspace->status == AD_OK; k++) {
    adf_node *node = nodes[k], *operands[AD_MAX_OPERANDS] = {0};
    bool differs = false;
    node->term = k;
    for (int n = 0; n < node->count; n++) {
      operands[n] = copies[node->operands[n]->term];
      differs |= operands[n] != node->operands[n];
    }
    copies[k] = rule(data, node, operands);
    if (!copies[k]) copies[k] = differs ? copy_with(workspace, node, operands) : node;
  }
}

bool adf_substitute(adf_workspace *workspace, int count, adf_node **roots, adf_substitute_rule rule,
                    void *data) {
  adf_node **all = adf_workspace_take(workspace, 2 * (size_t)count, sizeof(adf_node *));
  if (!all) return false;
  for (int k = 0; k < count; k++) {
    all[k] = roots[k];
    all[count + k] = roots[k] ? roots[k]->fault : NULL;
  }
  int32_t node_count;
  adf_node **nodes = adf_nodes_under(workspace, 2 * count, all, true, &node_count);
  adf_node **copies = adf_workspace_take(workspace, (size_t)node_count, sizeof(adf_node *));
  if (copies) copy_all(workspace, node_count, nodes, copies, rule, data);
  for (int k = 0; k < count && copies && workspace->status == AD_OK; k++) {
    if (!all[k]) continue;
    roots[k] = copies[all[k]->term];
    if (all[count + k] && roots[k] != all[k]) roots[k]->fault = copies[all[count + k]->term];
  }
  void *owned[] = {all, nodes, copies};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_workspace_give(workspace, owned[k]);
  return workspace->status == AD_OK;
}
