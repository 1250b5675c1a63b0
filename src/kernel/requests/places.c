/* See places.h. */
#include "kernel/requests/places.h"

#include <stdlib.h>

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/listing.h"

int64_t adf_points_of_items(adf_workspace *workspace, int count, adf_store_item *const *items) {
  int64_t points = 0;
  for (int k = 0; k < count; k++) points += adf_axes_points(workspace, &items[k]->axes);
  return points;
}

adf_node *adf_positions_of(adf_workspace *workspace, const adf_request *request,
                           const adf_node *place) {
  const adf_axes *axes = &request->axes;
  ad_shape shape = adf_dense(place->data->shape);
  adf_node *position = adf_literal_node(workspace, 0);
  for (int d = 0; d < shape.rank; d++)
    position = ADF_UNCHECKED_NODE(workspace, add, position,
                                  adf_scaled_node(workspace, place->operands[d], shape.strides[d]));
  adf_node *counts = adf_both_masks(workspace, adf_axes_mask(workspace, axes), request->mask);
  if (place->fault)
    counts =
        adf_both_masks(workspace, counts, ADF_UNCHECKED_NODE(workspace, logical_not, place->fault));
  if (counts)
    position =
        ADF_UNCHECKED_NODE(workspace, choose, counts, position, adf_literal_node(workspace, -1));

  int64_t points = adf_axes_points(workspace, axes);
  adf_node *list = adf_temporary(workspace, 1, &points, NULL, NULL);
  adf_node *point = adf_position_node(workspace, axes);
  adf_write write = {
      .code = ADF_ASSIGN, .value = position, .place = adf_read_node(workspace, list, &point, NULL)};
  adf_request listing = {.axes = *axes,
                         .write_count = 1,
                         .writes = &write,
                         .fills_padding = true,
                         .ignores_faults = true};
  return adf_run(workspace, &listing) ? list : NULL;
}

static int by_position(const void *a, const void *b) {
  int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

/* Fails the call if an item's place is out of range at a live point. */
static void check_place(adf_workspace *workspace, const adf_store_item *item) {
  adf_write write = {
      .code = ADF_TOTAL_SUM, .value = adf_literal_node(workspace, 0), .mask = item->mask};
  if (!item->place->fault || !write.value) return;
  write.value->fault = item->place->fault;
  adf_run(workspace, &(adf_request){.axes = item->axes, .write_count = 1, .writes = &write});
}

adf_hits adf_list_hits(adf_workspace *workspace, int count, adf_store_item *const *items) {
  size_t points = (size_t)adf_points_of_items(workspace, count, items);
  adf_hits hits = {.points = adf_workspace_take(workspace, points, sizeof(int64_t[2]))};
  double *numbers = adf_workspace_take(workspace, points, sizeof *numbers);
  if (numbers) hits.sorted = hits.points + points;
  for (int k = 0; k < count && numbers; k++) {
    check_place(workspace, items[k]);
    const adf_node *list = adf_positions_of(
        workspace, &(adf_request){.axes = items[k]->axes, .mask = items[k]->mask}, items[k]->place);
    if (!list || !adf_read_values(list->data, numbers)) break;
    for (int64_t n = 0; n < list->data->size; n++) {
      hits.points[hits.point_count++] = (int64_t)numbers[n];
      if (numbers[n] >= 0) hits.sorted[hits.count++] = (int64_t)numbers[n];
    }
  }
  if (numbers) qsort(hits.sorted, (size_t)hits.count, sizeof *hits.sorted, by_position);
  adf_workspace_give(workspace, numbers);
  return hits;
}

/* Keeps each position once, and has each point name its position's place in that list. With no hit
 * at all it keeps element 0, so that masked points have a place. */
static void number_elements(adf_hits *hits) {
  int64_t distinct = 0;
  for (int64_t k = 0; k < hits->count; k++)
    if (k == 0 || hits->sorted[k] != hits->sorted[distinct - 1])
      hits->sorted[distinct++] = hits->sorted[k];
  if (distinct == 0) hits->sorted[distinct++] = 0;
  hits->count = distinct;
  for (int64_t k = 0; k < hits->point_count; k++) {
    const int64_t *found = bsearch(&hits->points[k], hits->sorted, (size_t)distinct,
                                   sizeof *hits->sorted, by_position);
    hits->points[k] = found ? found - hits->sorted : 0;
  }
}

static void find_indices(adf_workspace *workspace, const adf_hits *hits, ad_shape shape,
                         adf_extract *extract) {
  int64_t *numbers = adf_workspace_take(workspace, (size_t)hits->count, sizeof *numbers);
  for (int d = 0; d < shape.rank && numbers; d++) {
    for (int64_t k = 0; k < hits->count; k++)
      numbers[k] = hits->sorted[k] / shape.strides[d] % shape.extents[d];
    extract->indices[d] =
        adf_lookup_node(workspace, hits->count, numbers, extract->along.at[0], shape.extents[d]);
  }
  adf_workspace_give(workspace, numbers);
}

adf_extract adf_extract_elements(adf_workspace *workspace, int count, adf_store_item *const *items,
                                 adf_node *array) {
  adf_extract extract = {0};
  adf_hits hits = adf_list_hits(workspace, count, items);
  if (workspace->status == AD_OK && hits.sorted) {
    number_elements(&hits);
    extract.along = (adf_axes){1, {adf_axis_node(workspace, hits.count)}};
    find_indices(workspace, &hits, adf_dense(array->data->shape), &extract);
    extract.array = adf_stored_array(workspace, &extract.along,
                                     adf_read_node(workspace, array, extract.indices, NULL), NULL);
  }
  for (int64_t k = 0, first = 0; k < count && workspace->status == AD_OK; k++) {
    int64_t points = adf_axes_points(workspace, &items[k]->axes);
    adf_node *slot = adf_lookup_node(workspace, points, hits.points + first,
                                     adf_position_node(workspace, &items[k]->axes), hits.count);
    items[k]->place = adf_read_node(workspace, extract.array, &slot, NULL);
    items[k]->rank = 1;
    first += points;
  }
  adf_workspace_give(workspace, hits.points);
  return extract;
}

void adf_return_elements(adf_workspace *workspace, const adf_extract *extract, adf_node *array) {
  adf_write write = {.code = ADF_ASSIGN,
                     .value = adf_read_node(workspace, extract->array, extract->along.at, NULL),
                     .place = adf_read_node(workspace, array, extract->indices, NULL)};
  adf_run(workspace, &(adf_request){.axes = extract->along, .write_count = 1, .writes = &write});
}
