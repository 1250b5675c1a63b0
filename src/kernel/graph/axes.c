/* Walks the graph, and finds the axes that an expression runs over. */
#include <stdlib.h>

#include "kernel/graph/indices.h"
#include "kernel/requests/request.h"

static int by_serial(const void *a, const void *b) {
  uint64_t x = (*(adf_node *const *)a)->serial, y = (*(adf_node *const *)b)->serial;
  return (x > y) - (x < y);
}

/* A breadth-first search finds the nodes nearly from the newest to the oldest, so a short list is
 * reversed and then sorted by insertion. */
static void sort_nodes(adf_node **nodes, int32_t count) {
  enum { LONGEST_SHORT_LIST = 64 };
  if (count > LONGEST_SHORT_LIST) {
    qsort(nodes, (size_t)count, sizeof(adf_node *), by_serial);
    return;
  }
  adf_node *sorted[LONGEST_SHORT_LIST];
  for (int32_t k = 0; k < count; k++) {
    adf_node *node = nodes[count - 1 - k];
    int32_t place = k;
    for (; place > 0 && sorted[place - 1]->serial > node->serial; place--)
      sorted[place] = sorted[place - 1];
    sorted[place] = node;
  }
  for (int32_t k = 0; k < count; k++) nodes[k] = sorted[k];
}

/* The workspace lists its nodes by age, and a kernel's are mostly the newest. So those are picked
 * from that list, and only the older ones are sorted. The nodes are marked with the current visit.
 */
static void order_by_age(const adf_workspace *workspace, adf_node **nodes, int32_t count) {
  enum { SCANNED_FOR_A_NODE = 4 };
  size_t first = workspace->node_count, scanned = SCANNED_FOR_A_NODE * (size_t)count;
  first -= scanned < first ? scanned : first;
  int32_t older = 0;
  for (int32_t k = 0; k < count && first > 0; k++)
    if (nodes[k]->serial < workspace->nodes[first]->serial) nodes[older++] = nodes[k];
  sort_nodes(nodes, older);
  for (size_t k = first; older < count; k++)
    if (workspace->nodes[k]->visit == workspace->visit) nodes[older++] = workspace->nodes[k];
}

static void reach(adf_workspace *workspace, adf_node ***list, int32_t *count, adf_node *node) {
  if (!node || node->visit == workspace->visit || workspace->status != AD_OK) return;
  node->visit = workspace->visit;
  if (adf_is_gone(node)) {
    adf_refuse(workspace, AD_ERROR_STALE,
               "the expression uses a range or an array that has since been released or stored "
               "into; build it again");
    return;
  }
  enum { BATCH = 64 };
  adf_node **grown = *count % BATCH ? *list
                                    : adf_workspace_grow(workspace, *list, (size_t)*count + BATCH,
                                                         sizeof(adf_node *));
  if (!grown) return;
  *list = grown;
  grown[(*count)++] = node;
}

adf_node **adf_nodes_under(adf_workspace *workspace, int root_count, adf_node *const *roots,
                           bool bounds_count, int32_t *count) {
  adf_node **list = NULL;
  *count = 0;
  workspace->visit++;
  for (int k = 0; k < root_count; k++) reach(workspace, &list, count, roots[k]);
  for (int32_t k = 0; k < *count; k++)
    if (bounds_count || list[k]->kind != ADF_NODE_AXIS)
      for (int n = 0; n < list[k]->count; n++) reach(workspace, &list, count, list[k]->operands[n]);

  /* A nested fold's result must count as stale as soon as its anchors are, even before a
   * collection. But the anchors lead back through all earlier folds, so the outcome is cached until
   * the next release or store. */
  int32_t wanted = *count;
  for (int32_t k = 0; k < *count; k++) {
    adf_node *node = list[k];
    if (node->kind == ADF_NODE_READ && node->array && node->array->count > 0 &&
        node->array->valid_until <= workspace->invalidations)
      reach(workspace, &list, count, node->array);
    for (int n = 0; n < node->count && k >= wanted; n++)
      reach(workspace, &list, count, node->operands[n]);
  }
  for (int32_t k = wanted; k < *count && workspace->status == AD_OK; k++) {
    if (list[k]->kind == ADF_NODE_ARRAY) list[k]->valid_until = workspace->invalidations + 1;
    list[k]->visit = 0;
  }
  *count = workspace->status == AD_OK ? wanted : 0;
  order_by_age(workspace, list, *count);
  return list;
}

int adf_find_axis(const adf_axes *axes, const adf_node *axis) {
  for (int d = 0; d < axes->rank; d++)
    if (axes->at[d] == axis) return d;
  return ADF_NONE;
}

bool adf_check_ranges(adf_workspace *workspace, int count) {
  if (count <= AD_MAX_RANK) return true;
  return adf_refuse(workspace, AD_ERROR_LIMIT, "an expression may depend on at most %d ranges",
                    AD_MAX_RANK);
}

bool adf_add_axis(adf_workspace *workspace, adf_axes *axes, adf_node *axis) {
  if (workspace->status != AD_OK || adf_find_axis(axes, axis) != ADF_NONE)
    return workspace->status == AD_OK;
  if (axes->rank == ADF_MAX_AXES) return adf_check_ranges(workspace, axes->rank + 1);
  axes->at[axes->rank++] = axis;
  return true;
}

enum { RECENT_AXES = sizeof((adf_workspace *)0)->recent_axes / sizeof(adf_node *) };

void adf_register_axis(adf_workspace *workspace, adf_node *axis) {
  uint64_t number = workspace->axes_made++;
  workspace->recent_axes[number % RECENT_AXES] = axis;
  axis->axis_bits |= UINT64_C(1) << number % RECENT_AXES;
  if (number < axis->oldest_axis) axis->oldest_axis = number;
}

/* False if the node's bits do not name its axes, or one is stale, which a walk will report. */
static bool add_recent_axes(adf_workspace *workspace, adf_axes *axes, const adf_node *node) {
  if (node->axis_bits == 0) return true;
  if (workspace->axes_made - node->oldest_axis > RECENT_AXES) return false;
  uint64_t bits = node->axis_bits;
  for (uint64_t number = node->oldest_axis; bits != 0; number++) {
    uint64_t bit = UINT64_C(1) << number % RECENT_AXES;
    if (!(bits & bit)) continue;
    bits &= ~bit;
    if (workspace->recent_axes[number % RECENT_AXES]->is_released) return false;
    adf_add_axis(workspace, axes, workspace->recent_axes[number % RECENT_AXES]);
  }
  return true;
}

bool adf_add_free_axes(adf_workspace *workspace, adf_axes *axes, adf_node *node) {
  if (!node || add_recent_axes(workspace, axes, node)) return workspace->status == AD_OK;
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, 1, &node, true, &count);
  for (int32_t k = 0; k < count; k++)
    if (nodes[k]->kind == ADF_NODE_AXIS) adf_add_axis(workspace, axes, nodes[k]);
  adf_workspace_give(workspace, nodes);
  return workspace->status == AD_OK;
}

void adf_sort_axes(adf_axes *axes) { sort_nodes(axes->at, axes->rank); }

adf_node *adf_axes_mask(adf_workspace *workspace, const adf_axes *axes) {
  adf_node *mask = NULL;
  for (int d = 0; d < axes->rank; d++)
    mask = adf_both_masks(workspace, mask, adf_axis_mask(workspace, axes->at[d]));
  return mask;
}

adf_node *adf_position_node(adf_workspace *workspace, const adf_axes *axes) {
  if (axes->rank == 0) return adf_literal_node(workspace, 0);
  adf_node *position = axes->at[0];
  for (int d = 1; d < axes->rank; d++)
    position = ADF_NODE(workspace, add, adf_scaled_node(workspace, position, axes->at[d]->extent),
                        axes->at[d]);
  return position;
}

int64_t adf_axes_points(adf_workspace *workspace, const adf_axes *axes) {
  for (int d = 0; d < axes->rank; d++)
    if (axes->at[d]->extent == 0) return 0;
  int64_t points = 1;
  for (int d = 0; d < axes->rank; d++) {
    if (axes->at[d]->extent > ADF_LARGEST_INDEX / points) {
      adf_refuse(workspace, AD_ERROR_LIMIT, "the ranges span more than 2^50 points");
      return 0;
    }
    points *= axes->at[d]->extent;
  }
  return points;
}

void adf_point_at(const adf_axes *axes, int64_t position, int64_t *point) {
  for (int d = axes->rank - 1; d >= 0; d--) {
    point[d] = position % axes->at[d]->extent;
    position /= axes->at[d]->extent;
  }
}

/* The anchor is a linked list of read nodes, one for each array, which are never evaluated. */
adf_node *adf_anchor_node(adf_workspace *workspace, int root_count, adf_node *const *roots,
                          adf_node *earlier) {
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, root_count, roots, false, &count);
  uint64_t seen = ++workspace->visit;
  for (int32_t k = 0; k < count; k++) {
    const adf_node *read = nodes[k];
    if (read->kind != ADF_NODE_READ) continue;
    if (read->array && (read->array->is_recurring || read->array->visit == seen)) continue;
    if (read->array) read->array->visit = seen;
    earlier = adf_node_create(workspace, ADF_NODE_READ, earlier != NULL, &earlier);
    if (!earlier) break;
    adf_data_hold(earlier->data = read->data);
    earlier->array = read->array;
  }
  adf_workspace_give(workspace, nodes);
  return earlier;
}

adf_node *adf_anchored_array(adf_workspace *workspace, adf_data *data, adf_node *anchor,
                             const adf_axes *axes) {
  workspace->has_made_temporaries = true;
  adf_node *anchors[AD_MAX_OPERANDS] = {anchor};
  int count = anchor != NULL;
  for (int d = 0; axes && d < axes->rank && count < AD_MAX_OPERANDS; d++)
    anchors[count++] = axes->at[d];
  return adf_array_node(workspace, data, count, anchors);
}

adf_node *adf_temporary(adf_workspace *workspace, int rank, const int64_t *extents,
                        adf_node *anchor, const adf_axes *axes) {
  if (!adf_check_ranges(workspace, rank)) return NULL;
  ad_shape shape = {.rank = rank};
  for (int d = 0; d < rank; d++) shape.extents[d] = extents[d];
  return adf_anchored_array(workspace, adf_data_create(workspace, shape, ADF_FLOAT64), anchor,
                            axes);
}

adf_node *adf_stored_array(adf_workspace *workspace, const adf_axes *axes, adf_node *value,
                           adf_node *anchor) {
  int64_t extents[ADF_MAX_AXES];
  if (workspace->status != AD_OK) return NULL;
  for (int d = 0; d < axes->rank; d++) extents[d] = axes->at[d]->extent;
  adf_node *array = adf_temporary(workspace, axes->rank, extents, anchor, axes);
  adf_write write = {
      .code = ADF_ASSIGN, .value = value, .place = adf_read_node(workspace, array, axes->at, NULL)};
  adf_request request = {.axes = *axes, .write_count = 1, .writes = &write, .fills_padding = true};
  return adf_run(workspace, &request) ? array : NULL;
}
