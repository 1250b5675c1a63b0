/* See listing.h. */
#include "kernel/requests/listing.h"

#include <string.h>

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/second/second.h"

/* A listed term costs several times as much as a padded one. */
enum { FEWEST_POINTS_TO_MEASURE = 1 << 16, PADDING_WORTH_SKIPPING = 16 };

/* Of a term: the reducer's, and perhaps its mask. */
enum { MOST_VALUES = AD_MAX_WIDTH + 1 };

adf_node *adf_lookup_node(adf_workspace *workspace, int64_t count, const int64_t *numbers,
                          adf_node *at, int64_t limit) {
  adf_data *map = at ? adf_data_create(workspace, ad_shape(count), ADF_INT64) : NULL;
  if (!map) return NULL;
  map->values = adf_buffer_upload(map, &map->shape, numbers);
  map->bounds = (adf_interval){0, (double)(limit - 1)};
  return adf_read_node(workspace, adf_array_node(workspace, map, 0, NULL), &at, NULL);
}

static adf_node *lookup(adf_workspace *workspace, const int64_t *numbers, adf_node *along,
                        int64_t limit) {
  return along ? adf_lookup_node(workspace, along->extent, numbers, along, limit) : NULL;
}

static adf_slots padded_slots(adf_workspace *workspace, const adf_axes *axes) {
  return (adf_slots){adf_position_node(workspace, axes), adf_axes_points(workspace, axes), false};
}

/* Stores values in new arrays. A slot that no live point has may hold `blank`. */
static void store(adf_workspace *workspace, adf_request request, adf_slots slots, double blank,
                  adf_node *const *values, adf_node **arrays) {
  adf_write writes[MOST_VALUES];
  for (int k = 0; k < request.write_count; k++) {
    adf_node *array =
        slots.skips_padding
            ? adf_array_node(workspace, adf_filled_data(workspace, ad_shape(slots.count), blank), 0,
                             NULL)
            : adf_temporary(workspace, 1, &slots.count, NULL, NULL);
    writes[k] = (adf_write){.code = ADF_ASSIGN,
                            .value = values[k],
                            .place = adf_read_node(workspace, array, &slots.place, NULL)};
    arrays[k] = array;
  }
  request.writes = writes;
  request.fills_padding = !slots.skips_padding;
  adf_run(workspace, &request);
}

/* Splits the axes around the longest ragged one, and returns it. Null unless its bounds, and those
 * of the outer axes, depend on the outer axes alone. */
static adf_node *split(adf_workspace *workspace, const adf_axes *axes, adf_axes *outer,
                       adf_axes *inner) {
  int longest = ADF_NONE;
  for (int d = 0; d < axes->rank; d++)
    if (axes->at[d]->count > 0 &&
        (longest == ADF_NONE || axes->at[d]->extent > axes->at[longest]->extent))
      longest = d;
  if (longest == ADF_NONE) return NULL;
  adf_axes used = {0};
  for (int d = 0; d < axes->rank; d++) {
    if (d != longest) adf_add_axis(workspace, d < longest ? outer : inner, axes->at[d]);
    if (d <= longest) adf_add_free_axes(workspace, &used, axes->at[d]);
  }
  return used.rank == longest + 1 ? axes->at[longest] : NULL;
}

/* Where each row starts, and then their total, if they follow each other. The caller gives it back.
 */
static int64_t *row_starts(adf_workspace *workspace, const adf_axes *outer, adf_slots rows,
                           adf_node *length) {
  adf_node *lengths = NULL;
  rows.skips_padding = true;
  store(workspace, (adf_request){.axes = *outer, .write_count = 1, .ignores_faults = true}, rows, 0,
        &length, &lengths);
  double *numbers = adf_workspace_take(workspace, (size_t)rows.count, sizeof *numbers);
  int64_t *starts = numbers && adf_read_values(lengths->data, numbers)
                        ? adf_workspace_take(workspace, (size_t)rows.count + 1, sizeof *starts)
                        : NULL;
  if (starts) starts[0] = 0;
  for (int64_t k = 0; starts && k < rows.count; k++)
    starts[k + 1] = starts[k] + (int64_t)numbers[k];
  adf_workspace_give(workspace, numbers);
  return starts;
}

adf_slots adf_slots_along(adf_workspace *workspace, const adf_axes *outer, adf_node *ragged,
                          const adf_axes *inner, int64_t **starts) {
  adf_slots rows = padded_slots(workspace, outer), within = padded_slots(workspace, inner);
  double points = (double)rows.count * (double)ragged->extent * (double)within.count;
  *starts = NULL;
  if (points < FEWEST_POINTS_TO_MEASURE || ragged->extent <= PADDING_WORTH_SKIPPING)
    return (adf_slots){0};
  adf_node *first = adf_clamped_node(workspace, ragged->operands[0], ragged->extent);
  adf_node *last = adf_clamped_node(workspace, ragged->operands[1], ragged->extent);
  *starts = row_starts(
      workspace, outer, rows,
      adf_clamped_node(workspace, ADF_UNCHECKED_NODE(workspace, sub, last, first), ragged->extent));
  int64_t live = *starts ? (*starts)[rows.count] + 1 : 0; /* one more, so that there is a slot */
  if (!*starts || PADDING_WORTH_SKIPPING * live >= rows.count * ragged->extent)
    return (adf_slots){0};
  adf_node *start = adf_lookup_node(workspace, rows.count, *starts, rows.place, live);
  adf_node *step =
      ADF_UNCHECKED_NODE(workspace, add, start, ADF_UNCHECKED_NODE(workspace, sub, ragged, first));
  step = adf_scaled_node(workspace, adf_clamped_node(workspace, step, live - 1), within.count);
  return (adf_slots){ADF_UNCHECKED_NODE(workspace, add, step, within.place), live * within.count,
                     true};
}

adf_slots adf_slots_of(adf_workspace *workspace, const adf_axes *axes) {
  adf_slots padded = padded_slots(workspace, axes);
  adf_axes outer = {0}, inner = {0};
  adf_node *ragged =
      padded.count < FEWEST_POINTS_TO_MEASURE ? NULL : split(workspace, axes, &outer, &inner);
  if (!ragged) return padded;
  int64_t *starts;
  adf_slots packed = adf_slots_along(workspace, &outer, ragged, &inner, &starts);
  adf_workspace_give(workspace, starts);
  return packed.skips_padding ? packed : padded;
}

/* A pattern must hold wherever a mask that varies with the inputs may be true. There the masked
 * points are listed too, each with its mask as one more value, and a join selects by those. */
typedef struct {
  adf_workspace *workspace;
  const ad_reducer *reducer;
  int value_count;
  adf_node *terms[MOST_VALUES]; /* an array for each value */
  int64_t count;
  int64_t *elements; /* of each listed term, in rising order */
  int64_t *left, *right;
} listing;

/* Reads the terms at `places[along]`, and returns that index. */
static adf_node *read_terms(const listing *list, const int64_t *places, adf_node *along,
                            adf_node **terms) {
  if (list->workspace->status != AD_OK || !list->terms[0]) return NULL;
  adf_node *place = lookup(list->workspace, places, along, list->terms[0]->data->size);
  for (int k = 0; k < list->value_count; k++)
    terms[k] = adf_read_node(list->workspace, list->terms[k], &place, NULL);
  return place;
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

static bool join_terms(const listing *list, adf_node *const *left, adf_node *const *right,
                       adf_node **joined) {
  adf_workspace *workspace = list->workspace;
  const int width = list->reducer->width;
  if (!adf_join_nodes(workspace, list->reducer, left, right, joined)) return false;
  if (list->value_count == width) return true;
  for (int k = 0; k < width; k++)
    joined[k] = ADF_NODE(workspace, choose, left[width],
                         ADF_NODE(workspace, choose, right[width], joined[k], left[k]), right[k]);
  joined[width] = ADF_NODE(workspace, logical_or, left[width], right[width]);
  return true;
}

/* Joins neighbours that share an element. Returns false once there are none. */
static bool join_pairs(listing *list) {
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

  adf_node *along = adf_axis_node(workspace, kept);
  adf_node *left[MOST_VALUES] = {0}, *right[MOST_VALUES] = {0}, *joined[MOST_VALUES] = {0};
  adf_node *at_left = read_terms(list, list->left, along, left);
  adf_node *alone =
      ADF_NODE(workspace, equal, at_left, read_terms(list, list->right, along, right));
  if (!join_terms(list, left, right, joined)) return false;
  for (int k = 0; k < list->value_count; k++)
    joined[k] = ADF_NODE(workspace, choose, alone, left[k], joined[k]);
  store(workspace, (adf_request){.axes = {1, {along}}, .write_count = list->value_count},
        (adf_slots){along, kept, false}, 0, joined, list->terms);
  for (int64_t k = 0; k < kept; k++) list->left[k] = k;
  return workspace->status == AD_OK;
}

static void join_into_old(const listing *list, adf_node *const *arrays) {
  adf_workspace *workspace = list->workspace;
  int width = list->reducer->width;
  ad_shape shape = adf_dense(arrays[0]->data->shape);
  adf_node *along = adf_axis_node(workspace, list->count), *indices[AD_MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    for (int64_t k = 0; k < list->count; k++)
      list->right[k] = list->elements[k] / shape.strides[d] % shape.extents[d];
    indices[d] = lookup(workspace, list->right, along, shape.extents[d]);
  }
  adf_node *old[AD_MAX_WIDTH] = {0}, *joined[MOST_VALUES] = {0};
  for (int k = 0; k < width; k++) old[k] = adf_read_node(workspace, arrays[k], indices, NULL);
  read_terms(list, list->left, along, joined);
  if (!adf_join_nodes(workspace, list->reducer, old, joined, joined)) return;
  adf_write writes[AD_MAX_WIDTH];
  for (int k = 0; k < width; k++)
    writes[k] =
        (adf_write){.code = ADF_ASSIGN, .value = joined[k], .place = old[k], .mask = joined[width]};
  adf_run(workspace, &(adf_request){.axes = {1, {along}}, .write_count = width, .writes = writes});
}

/* The key of a masked point, whose element may be out of range without a fault. */
static adf_node *masked_key(const adf_grouping *grouping, const ad_shape *shape, adf_node *key) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *inside = adf_literal_node(workspace, 1), *zero = adf_literal_node(workspace, 0);
  for (int d = 0; d < shape->rank; d++) {
    adf_node *index = grouping->indices[d];
    adf_node *extent = adf_number_node(workspace, (double)shape->extents[d]);
    inside = ADF_UNCHECKED_NODE(
        workspace, logical_and, inside,
        ADF_UNCHECKED_NODE(workspace, logical_and,
                           ADF_UNCHECKED_NODE(workspace, greater_equal, index, zero),
                           ADF_UNCHECKED_NODE(workspace, less, index, extent)));
  }
  return ADF_UNCHECKED_NODE(workspace, choose, inside, key, adf_literal_node(workspace, -1));
}

/* The row-major position of a point's element, or -1 where it is not listed. */
static adf_node *key_of(adf_grouping *grouping, adf_node *array, bool lists_masked) {
  adf_workspace *workspace = grouping->workspace;
  const adf_node *place = adf_read_node(workspace, array, grouping->indices, NULL);
  if (!place) return NULL;
  ad_shape shape = adf_dense(array->data->shape);
  adf_node *key = adf_literal_node(workspace, 0);
  adf_node *live = adf_both_masks(workspace, adf_axes_mask(workspace, &grouping->axes),
                                  lists_masked ? NULL : grouping->mask);
  for (int d = 0; d < shape.rank; d++)
    key = ADF_NODE(workspace, add, key,
                   adf_scaled_node(workspace, grouping->indices[d], shape.strides[d]));
  adf_node *masked = lists_masked ? masked_key(grouping, &shape, key) : NULL;
  if (key) key->fault = place->fault;
  if (masked) key = ADF_NODE(workspace, choose, grouping->mask, key, masked);
  return live ? ADF_NODE(workspace, choose, live, key, adf_literal_node(workspace, -1)) : key;
}

void adf_join_listed(adf_grouping *grouping, adf_slots slots, const ad_reducer *reducer,
                     adf_node *const *terms, adf_node *const *arrays) {
  adf_workspace *workspace = grouping->workspace;
  const bool lists_masked = adf_finds_pattern(workspace->tape) && grouping->mask &&
                            adf_varies_with_inputs(workspace, grouping->mask);
  listing list = {workspace, reducer, .value_count = reducer->width + lists_masked};
  adf_node *values[MOST_VALUES];
  for (int k = 0; k < reducer->width; k++) values[k] = terms[k];
  values[reducer->width] = grouping->mask;
  adf_request request = {
      .axes = grouping->axes, .write_count = 1, .ignores_faults = grouping->ignores_faults};
  adf_node *key = key_of(grouping, arrays[0], lists_masked), *keys = NULL;
  store(workspace, request, slots, -1, &key, &keys);
  request.write_count = list.value_count;
  store(workspace, request, slots, 0, values, list.terms);

  list.elements = adf_workspace_take(workspace, (size_t)slots.count, sizeof(int64_t[3]));
  if (!list.elements) return;
  list.left = list.elements + slots.count;
  list.right = list.left + slots.count;
  sort_points(&list, keys->data, arrays[0]->data->size);
  while (join_pairs(&list)) continue;
  if (list.count > 0 && workspace->status == AD_OK) join_into_old(&list, arrays);
  adf_workspace_give(workspace, list.elements);
}
