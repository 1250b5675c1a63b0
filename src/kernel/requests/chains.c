/* See chains.h. */
#include "kernel/requests/chains.h"

#include <unistd.h>

#include "kernel/graph/indices.h"
#include "kernel/requests/request.h"

/* A term is stored every so many generations. That may take far more memory than the arrays do, as
 * in a kernel over all pairs, and then it happens more seldom. */
enum { MOST_GENERATIONS = 8, MOST_GENERATIONS_OF_A_HUGE_TERM = 32 };

static bool is_huge(int64_t points, int32_t count, adf_node *const *nodes) {
  enum { MOST_MODEST_POINTS = 1 << 24, POINTS_FOR_AN_ELEMENT = 4 };
  for (int32_t k = 0; k < count; k++)
    if (nodes[k]->kind == ADF_NODE_READ && points <= POINTS_FOR_AN_ELEMENT * nodes[k]->data->size)
      return false;
  return points > MOST_MODEST_POINTS;
}

/* This goes by all of the machine's memory, and not by what is free, so that results repeat. */
static bool fits_in_memory(int64_t points) {
  enum { SHARE_OF_THE_MEMORY = 16 };
  double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  return (double)points * sizeof(double) * SHARE_OF_THE_MEMORY <= memory;
}

/* The node keeps its bounds and its fault, and goes stale exactly when it would have. */
static void store(adf_workspace *workspace, adf_node *node, int32_t count, adf_node *const *nodes) {
  adf_axes axes = {0};
  node->generation = 0;
  if (!adf_add_free_axes(workspace, &axes, node) || axes.rank > AD_MAX_RANK) return;
  int64_t points = adf_axes_points(workspace, &axes);
  if (is_huge(points, count, nodes) && !fits_in_memory(points)) return;
  adf_node *fault = node->fault;
  node->fault = NULL; /* a later select may yet mask it */
  adf_node *array =
      adf_stored_array(workspace, &axes, node, adf_anchor_node(workspace, 1, &node, NULL));
  node->fault = fault;
  if (workspace->status != AD_OK) return;
  array->is_exposed = true; /* a collection looks for a node's users among the newer ones only */
  node->kind = ADF_NODE_READ;
  node->operation = 0;
  adf_set_operands(node, axes.rank, axes.at);
  node->array = array;
  adf_data_hold(node->data = array->data);
}

static bool is_old_part(const adf_node *node, int period) {
  return node->is_evaluated && node->generation >= period / 2;
}

/* Stores the largest parts that earlier kernels have evaluated. */
static void shorten(adf_workspace *workspace, adf_node *root) {
  if (!root || root->generation < MOST_GENERATIONS) return;
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, 1, &root, false, &count);
  adf_axes axes = {0};
  adf_add_free_axes(workspace, &axes, root);
  int period = is_huge(adf_axes_points(workspace, &axes), count, nodes)
                   ? MOST_GENERATIONS_OF_A_HUGE_TERM
                   : MOST_GENERATIONS;
  if (root->generation < period) count = 0;
  if (count > 0 && is_old_part(root, period)) store(workspace, root, count, nodes);
  for (int32_t k = 0; k < count; k++) {
    adf_node *node = nodes[k];
    if (node->is_evaluated || node->generation == 0) continue;
    for (int n = 0; n < node->count; n++)
      if (is_old_part(node->operands[n], period)) store(workspace, node->operands[n], count, nodes);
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
