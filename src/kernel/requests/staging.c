/* See staging.h. */
#include "kernel/requests/staging.h"

#include "arrays/history.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/places.h"

/* True if an expression could change or go stale when one of these items stores: it reads such an
 * item's array, or the result of a nested fold, which may have. */
static bool depends_on_stores(adf_workspace *workspace, int root_count, adf_node *const *roots,
                              int count, const adf_store_item *items, bool folds_count) {
  int32_t node_count;
  adf_node **nodes = adf_nodes_under(workspace, root_count, roots, true, &node_count);
  uint64_t stored = ++workspace->visit;
  for (int k = 0; k < count; k++)
    if (items[k].handle) items[k].handle->visit = stored;
  bool depends = false;
  for (int32_t k = 0; k < node_count; k++) {
    const adf_node *array = nodes[k]->kind == ADF_NODE_READ ? nodes[k]->array : NULL;
    depends |= array && (array->visit == stored || (folds_count && array->count > 0));
  }
  adf_workspace_give(workspace, nodes);
  return depends;
}

/* What a store computes at each point: its term, its mask and its indices. Any may be null. */
enum { TERM, MASK, FIRST_INDEX, MOST_PARTS = FIRST_INDEX + AD_MAX_RANK };

static int list_parts(const adf_store_item *item, adf_node **parts) {
  int rank = item->place ? item->rank : 0;
  parts[TERM] = item->term;
  parts[MASK] = item->mask;
  for (int d = 0; d < rank; d++) parts[FIRST_INDEX + d] = item->place->operands[d];
  return FIRST_INDEX + rank;
}

static bool is_read(adf_workspace *workspace, const adf_store_item *store, int count,
                    const adf_store_item *items) {
  adf_node *parts[MOST_PARTS];
  for (int k = 0; k < count; k++)
    if (depends_on_stores(workspace, list_parts(&items[k], parts), parts, 1, store, false))
      return true;
  return false;
}

/* A ragged range's bounds are computed when the store runs, so they must outlast the others. */
static bool can_wait(adf_workspace *workspace, const adf_store_item *store, int count,
                     const adf_store_item *items) {
  return !depends_on_stores(workspace, store->axes.rank, store->axes.at, count, items, true);
}

/* Replaces the parts that the kernel's stores would change with reads of small arrays. Their faults
 * are reported here, so a masked point stages a harmless number. */
static void stage(adf_workspace *workspace, adf_store_item *store, int count,
                  const adf_store_item *items) {
  adf_node *parts[MOST_PARTS];
  for (int k = list_parts(store, parts); k-- > 0 && workspace->status == AD_OK;) {
    if (!depends_on_stores(workspace, 1, &parts[k], count, items, true)) continue;
    adf_node *part = parts[k];
    adf_interval bounds = part->bounds;
    if (store->mask && k != MASK)
      part = ADF_NODE(workspace, choose, store->mask, part,
                      adf_number_node(workspace, k == TERM ? 0 : bounds.low));
    adf_node *staged = adf_stored_array(workspace, &store->axes, part, NULL);
    parts[k] = adf_read_node(workspace, staged, store->axes.at, NULL);
    if (parts[k]) parts[k]->bounds = bounds;
  }
  store->term = parts[TERM];
  store->mask = parts[MASK];
  store->place = adf_read_node(workspace, store->handle, parts + FIRST_INDEX, NULL);
  store->is_deferred = true;
}

/* `chosen` gets the stores into the array of the first. */
static int choose_array(int count, adf_store_item *items, int first, adf_store_item **chosen) {
  int found = 0;
  for (int k = 0; k < count; k++) {
    if (items[k].handle != items[first].handle) continue;
    if (k < first) return 0;
    chosen[found++] = &items[k];
  }
  return found;
}

void adf_stage_small_stores(adf_workspace *workspace, int count, adf_store_item *items,
                            bool is_one_pass, adf_store_item **chosen) {
  for (int first = 0; first < count && workspace->status == AD_OK; first++) {
    const adf_store_item *item = &items[first];
    int64_t elements = item->handle ? item->handle->data->size : 0;
    if (!adf_is_small_store(adf_axes_points(workspace, &item->axes), elements)) continue;
    int found = choose_array(count, items, first, chosen);
    int64_t points = adf_points_of_items(workspace, found, chosen);
    bool is_native = !item->reducer.join || item->reducer.join == AD_SUM->join;
    bool waits = points > 0 &&
                 (is_native ? adf_is_small_store : adf_are_worth_sorting)(points, elements) &&
                 (!is_one_pass || is_read(workspace, item, count, items));
    for (int k = 0; k < found && waits; k++) waits = can_wait(workspace, chosen[k], count, items);
    for (int k = 0; k < found && waits; k++) stage(workspace, chosen[k], count, items);
  }
}
