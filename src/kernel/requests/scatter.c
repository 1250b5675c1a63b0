/* A scatter with a reducer other than a sum. Each element's old value is one more term of its
 * group, and one point of the group assigns the result. */
#include <string.h>

#include "kernel/arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/extremes.h"

static adf_node *is_at(adf_workspace *workspace, adf_node *axis, int counter) {
  return ADF_NODE(workspace, equal, axis, adf_number_node(workspace, counter));
}

/* Puts several stores along one more axis, so that their ties are shared evenly. */
static adf_node *group_by_element(adf_grouping *grouping, int count, adf_store_item *const *items) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *term = items[0]->term, *which = count > 1 ? adf_axis_node(workspace, count) : NULL;
  grouping->axes = items[0]->axes;
  grouping->rank = items[0]->rank;
  memcpy(grouping->extents, items[0]->place->data->shape.extents, sizeof(int64_t[AD_MAX_RANK]));
  memcpy(grouping->indices, items[0]->place->operands, sizeof(adf_node *[AD_MAX_RANK]));
  if (which) adf_add_axis(workspace, &grouping->axes, which);
  for (int k = 1; k < count; k++) {
    adf_node *chosen = is_at(workspace, which, k);
    term = ADF_NODE(workspace, choose, chosen, items[k]->term, term);
    for (int d = 0; d < grouping->rank; d++)
      grouping->indices[d] =
          ADF_NODE(workspace, choose, chosen, items[k]->place->operands[d], grouping->indices[d]);
  }
  return term;
}

static void scatter_by_folds(adf_grouping *grouping, const ad_reducer *reducer, adf_node *term,
                             adf_node *array, adf_node *ties) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *first = adf_group_first(grouping, NULL);
  adf_node *old = adf_read_node(workspace, array, grouping->indices, NULL);
  adf_node *old_ties = ties ? adf_read_node(workspace, ties, grouping->indices, NULL) : NULL;
  adf_request request = {.axes = grouping->axes, .write_count = ties ? 2 : 1, .mask = first};

  adf_node *is_new = adf_axis_node(workspace, 2);
  if (!adf_add_axis(workspace, &grouping->axes, is_new)) return;
  grouping->free_count = grouping->axes.rank; /* no group that is read is empty */
  grouping->mask = ADF_NODE(workspace, logical_or, is_new, first);
  if (ties)
    grouping->ties = ADF_NODE(workspace, choose, is_new, adf_number_node(workspace, 1), old_ties);
  adf_node *joined =
      adf_group_reduce(grouping, reducer, ADF_NODE(workspace, choose, is_new, term, old));
  request.writes = (adf_write[]){{.code = ADF_ASSIGN, .value = joined, .place = old},
                                 {.code = ADF_ASSIGN, .value = grouping->ties, .place = old_ties}};
  adf_run(workspace, &request);
}

/* For a join that must keep its order, the terms are listed by element, on the host. */
typedef struct {
  adf_workspace *workspace;
  adf_node *terms;
  int64_t count;
  int64_t *elements; /* of each listed term, in rising order */
  int64_t *left, *right;
} listing;

static adf_node *stored_flat(adf_grouping *grouping, adf_node *value) {
  adf_workspace *workspace = grouping->workspace;
  int64_t points = adf_axes_points(workspace, &grouping->axes);
  adf_node *array = adf_temporary(workspace, 1, &points, NULL, NULL);
  adf_node *position = adf_position_node(workspace, &grouping->axes);
  adf_write write = {.code = ADF_ASSIGN,
                     .value = value,
                     .place = adf_read_node(workspace, array, &position, NULL)};
  adf_run(workspace,
          &(adf_request){
              .axes = grouping->axes, .write_count = 1, .writes = &write, .fills_padding = true});
  return array;
}

/* Reads `numbers[along]`, which lie in [0, limit). */
static adf_node *lookup(adf_workspace *workspace, const int64_t *numbers, adf_node *along,
                        int64_t limit) {
  adf_data *map = along ? adf_data_create(workspace, ad_shape(along->extent), ADF_INT64) : NULL;
  if (!map) return NULL;
  map->values = adf_buffer_upload(map, &map->shape, numbers);
  map->bounds = (adf_interval){0, (double)(limit - 1)};
  return adf_read_node(workspace, adf_array_node(workspace, map, 0, NULL), &along, NULL);
}

static adf_node *listed_term(const listing *list, const int64_t *places, adf_node *along) {
  if (list->workspace->status != AD_OK) return NULL;
  adf_node *place = lookup(list->workspace, places, along, list->terms->data->size);
  return adf_read_node(list->workspace, list->terms, &place, NULL);
}

/* A stable counting sort of the points by element. `left` gets their positions. */
static void sort_points(listing *list, const adf_data *keys, int64_t elements) {
  adf_workspace *workspace = list->workspace;
  double *key = adf_workspace_take(workspace, (size_t)keys->size, sizeof *key);
  int64_t *ends = adf_workspace_take(workspace, (size_t)elements + 1, sizeof *ends);
  if (ends && adf_read_values(keys, key)) {
    memset(ends, 0, ((size_t)elements + 1) * sizeof *ends);
    for (int64_t k = 0; k < keys->size; k++)
      if (key[k] >= 0) ends[(int64_t)key[k] + 1]++;
    for (int64_t e = 0; e < elements; e++) ends[e + 1] += ends[e];
    list->count = ends[elements];
    for (int64_t k = 0; k < keys->size; k++) {
      if (key[k] < 0) continue;
      int64_t at = ends[(int64_t)key[k]]++;
      list->elements[at] = (int64_t)key[k];
      list->left[at] = k;
    }
  }
  adf_workspace_give(workspace, key);
  adf_workspace_give(workspace, ends);
}

/* Joins neighbours that share an element. Returns false once there are none. */
static bool join_pairs(listing *list, const ad_reducer *reducer) {
  adf_workspace *workspace = list->workspace;
  int64_t kept = 0, count = list->count;
  for (int64_t k = 0; k < count; k++) {
    bool paired = k + 1 < count && list->elements[k + 1] == list->elements[k];
    list->elements[kept] = list->elements[k];
    list->right[kept] = list->left[k + paired];
    list->left[kept++] = list->left[k];
    k += paired;
  }
  if (kept == count) return false;
  list->count = kept;

  adf_grouping flat;
  adf_grouping_init(&flat, workspace);
  adf_node *along = adf_axis_node(workspace, kept), *joined = NULL;
  adf_node *left = listed_term(list, list->left, along),
           *right = listed_term(list, list->right, along);
  if (!adf_add_axis(workspace, &flat.axes, along) ||
      !adf_join_nodes(workspace, reducer, &left, &right, &joined))
    return false;
  adf_node *alone = ADF_NODE(workspace, equal, left->operands[0], right->operands[0]);
  list->terms = stored_flat(&flat, ADF_NODE(workspace, choose, alone, left, joined));
  for (int64_t k = 0; k < kept; k++) list->left[k] = k;
  return workspace->status == AD_OK;
}

static void join_into_old(const listing *list, const ad_reducer *reducer, adf_node *array) {
  adf_workspace *workspace = list->workspace;
  ad_shape shape = adf_dense(array->data->shape);
  adf_node *along = adf_axis_node(workspace, list->count), *indices[AD_MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    for (int64_t k = 0; k < list->count; k++)
      list->right[k] = list->elements[k] / shape.strides[d] % shape.extents[d];
    indices[d] = lookup(workspace, list->right, along, shape.extents[d]);
  }
  adf_write write = {.code = ADF_ASSIGN, .place = adf_read_node(workspace, array, indices, NULL)};
  adf_node *term = listed_term(list, list->left, along);
  if (adf_join_nodes(workspace, reducer, &write.place, &term, &write.value))
    adf_run(workspace, &(adf_request){.axes = {1, {along}}, .write_count = 1, .writes = &write});
}

static void scatter_by_sorting(adf_grouping *grouping, const ad_reducer *reducer, adf_node *term,
                               adf_node *array) {
  adf_workspace *workspace = grouping->workspace;
  ad_shape shape = adf_dense(array->data->shape);
  adf_node *key = adf_number_node(workspace, 0), *live = adf_axes_mask(workspace, &grouping->axes);
  for (int d = 0; d < shape.rank; d++)
    key = ADF_NODE(workspace, add, key,
                   adf_scaled_node(workspace, grouping->indices[d], shape.strides[d]));
  const adf_node *place = adf_read_node(workspace, array, grouping->indices, NULL);
  if (!place) return;
  key->fault = place->fault;
  adf_node *keys = stored_flat(
      grouping,
      live ? ADF_NODE(workspace, choose, live, key, adf_number_node(workspace, -1)) : key);
  listing list = {.workspace = workspace, .terms = stored_flat(grouping, term)};
  if (workspace->status != AD_OK) return;

  size_t points = (size_t)keys->data->size;
  list.elements = adf_workspace_take(workspace, points, sizeof(int64_t[3]));
  if (!list.elements) return;
  list.left = list.elements + points;
  list.right = list.left + points;
  sort_points(&list, keys->data, array->data->size);
  while (join_pairs(&list, reducer)) continue;
  if (list.count > 0 && workspace->status == AD_OK) join_into_old(&list, reducer, array);
  adf_workspace_give(workspace, list.elements);
}

void adf_scatter(adf_workspace *workspace, int count, adf_store_item *const *items, adf_node *array,
                 adf_node *ties) {
  const ad_reducer *reducer = &items[0]->reducer;
  adf_grouping grouping;
  adf_grouping_init(&grouping, workspace);
  adf_node *term = group_by_element(&grouping, count, items);
  if (workspace->status != AD_OK) return;
  if (count == 1 && !ties && adf_is_extreme_into_one(items[0]))
    adf_store_extreme(workspace, items[0], array);
  else if (reducer->detail && reducer->detail->fold)
    scatter_by_folds(&grouping, reducer, term, array, ties);
  else
    scatter_by_sorting(&grouping, reducer, term, array);
}
