/* Stores a workspace's nodes, finds them by id, and frees those that are of no more use. */
#include "arrays/mirror.h"
#include "kernel/graph/graph.h"

/* A collection visits every node, so it waits until this share of them is new. */
enum { SLAB_NODES = 64, NEW_SHARE_TO_COLLECT = 8 };

typedef struct adf_node_slab {
  struct adf_node_slab *next;
  adf_node nodes[SLAB_NODES];
} slab;

static void keep_spare(adf_workspace *workspace, adf_node *node) {
  node->operands[0] = workspace->spare_nodes;
  workspace->spare_nodes = node;
}

bool adf_make_room_for_node(adf_workspace *workspace) {
  if (workspace->node_count >= ADF_MAX_NODES || workspace->serials_used >= ADF_MAX_IDS)
    return adf_refuse(workspace, AD_ERROR_LIMIT,
                      "a tape holds at most %d nodes at once, and 2^32 in a recording; release "
                      "ranges that are done with, or reset the tape",
                      ADF_MAX_NODES);
  adf_node **nodes = adf_grow(&workspace->tape->pool, workspace->nodes,
                              workspace->node_count + SLAB_NODES, sizeof(adf_node *));
  if (!nodes) return adf_check(workspace, AD_ERROR_MEMORY);
  workspace->nodes = nodes;
  workspace->node_room = workspace->node_count + SLAB_NODES;
  if (workspace->node_room > ADF_MAX_NODES) workspace->node_room = ADF_MAX_NODES;
  if (workspace->spare_nodes) return true;
  slab *added = adf_workspace_take(workspace, 1, sizeof *added);
  if (!added) return false;
  added->next = workspace->slabs;
  workspace->slabs = added;
  for (int k = SLAB_NODES - 1; k >= 0; k--) keep_spare(workspace, &added->nodes[k]);
  return true;
}

adf_node *adf_search_nodes(const adf_workspace *workspace, uint64_t serial) {
  size_t low = 0, high = workspace->node_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (workspace->nodes[middle]->serial == serial) return workspace->nodes[middle];
    if (workspace->nodes[middle]->serial < serial)
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

adf_node *adf_refuse_id(adf_workspace *workspace, uint64_t id, unsigned kind) {
  if (!adf_check(workspace, adf_error_status(id))) return NULL;
  if (adf_kind(id) != kind)
    return adf_refuse(workspace, AD_ERROR_ARGUMENT,
                      "an array, index or kernel was not made by adfold, or is of the wrong type");
  ad_tape *tape = adf_tape_of(id);
  if (tape && tape != workspace->tape)
    return adf_refuse(workspace, AD_ERROR_TAPE,
                      "arrays or indices of two tapes met; make them all on one");
  return adf_refuse(workspace, AD_ERROR_STALE,
                    "an array, index or expression is stale: it, or an array or range in it, has "
                    "been released or stored into, or is from before a reset; make it again");
}

void adf_array_renew(adf_workspace *workspace, adf_node *handle, adf_data *next) {
  adf_data_drop_reader(handle->data);
  handle->data = next;
  if (workspace->mirrors && handle->is_exposed)
    adf_outdate_mirror(workspace, (ad_array){adf_id(AD_DETAIL_KIND_HANDLE,
                                                    workspace->tape->base + handle->serial)});
  workspace->invalidations +=
      handle->is_exposed; /* the library writes its own before it reads them */
}

void adf_node_release(adf_workspace *workspace, adf_node *node) {
  if (node->is_released) return;
  node->is_released = true;
  /* Only what a user can release makes expressions stale. A temporary is released together with the
   * expressions that read it. */
  workspace->invalidations +=
      node->kind == ADF_NODE_AXIS || (node->kind == ADF_NODE_ARRAY && node->is_exposed);
  if (node->kind == ADF_NODE_STORES) adf_workspace_give(workspace, node->stores);
  if (node->kind == ADF_NODE_READ) adf_data_drop(node->data);
  if (node->kind == ADF_NODE_ARRAY) {
    adf_data_drop_reader(node->data);
    node->data = NULL;
  }
}

void adf_graph_release_since(adf_workspace *workspace, uint64_t serial) {
  for (size_t k = workspace->node_count; k > 0 && workspace->nodes[k - 1]->serial >= serial; k--)
    adf_node_release(workspace, workspace->nodes[k - 1]);
}

static bool has_lost_a_part(const adf_node *node) {
  for (int k = 0; k < node->count; k++)
    if (node->operands[k]->is_released) return true;
  return adf_is_gone(node) || (node->fault && node->fault->is_released);
}

static void mark_parts(const adf_node *node, uint64_t visit) {
  for (int k = 0; k < node->count; k++) node->operands[k]->visit = visit;
  if (node->fault) node->fault->visit = visit;
  if (node->kind == ADF_NODE_READ && node->array) node->array->visit = visit;
}

void adf_graph_collect(const adf_visit *visit) {
  adf_workspace *workspace = visit->workspace;
  if (!workspace || visit->outer_caller ||
      workspace->nodes_since_collection * NEW_SHARE_TO_COLLECT < workspace->node_count)
    return;
  /* A small graph is left alone, unless it may hold an array that could be freed. */
  if (workspace->node_count < SLAB_NODES && !workspace->has_made_temporaries &&
      workspace->invalidations == workspace->invalidations_at_collection)
    return;
  adf_node **nodes = workspace->nodes;
  /* First spread staleness upwards. Operands are older than their users, so one pass from old to
   * new does that. The exception is the array behind a stored term (see chains.h), which is newer
   * than its read, so losing an array takes another pass. */
  for (bool has_lost_an_array = true; has_lost_an_array;) {
    has_lost_an_array = false;
    for (size_t k = 0; k < workspace->node_count; k++) {
      if (nodes[k]->is_released || !has_lost_a_part(nodes[k])) continue;
      adf_node_release(workspace, nodes[k]);
      has_lost_an_array |= nodes[k]->kind == ADF_NODE_ARRAY;
    }
  }

  /* Then mark and sweep. The roots are the nodes whose ids the user may hold. */
  uint64_t needed = ++workspace->visit;
  for (size_t k = workspace->node_count; k-- > 0;) {
    if (!nodes[k]->is_exposed && nodes[k]->visit != needed) adf_node_release(workspace, nodes[k]);
    if (!nodes[k]->is_released) mark_parts(nodes[k], needed);
  }

  size_t kept = 0;
  for (size_t k = 0; k < workspace->node_count; k++) {
    if (nodes[k]->is_released)
      keep_spare(workspace, nodes[k]);
    else
      nodes[kept++] = nodes[k];
  }
  workspace->node_count = kept;
  workspace->nodes_since_collection = 0;
  workspace->invalidations_at_collection = workspace->invalidations;
  workspace->has_made_temporaries = false;
}

void adf_graph_clear(adf_workspace *workspace) {
  adf_graph_release_since(workspace, 0);
  for (slab *held = workspace->slabs, *next; held; held = next) {
    next = held->next;
    adf_workspace_give(workspace, held);
  }
  adf_workspace_give(workspace, workspace->nodes);
  workspace->nodes = NULL;
  workspace->slabs = NULL;
  workspace->spare_nodes = NULL;
  workspace->node_count = workspace->node_room = workspace->nodes_since_collection = 0;
  workspace->serials_used = 0;
  workspace->invalidations_at_collection = workspace->invalidations;
}
