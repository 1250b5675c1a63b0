/* A fold with any join, in order. The terms are stored, and passes that each join neighbours shrink
 * them. Those are ordinary maps, so every mode and executor comes for free. */
#include <string.h>

#include "kernel/graph/indices.h"
#include "kernel/requests/listing.h"

enum { RADIX = 4 };

bool adf_join_nodes(adf_workspace *workspace, const ad_reducer *reducer, adf_node *const *left,
                    adf_node *const *right, adf_node **result) {
  ad_real x[AD_MAX_WIDTH], y[AD_MAX_WIDTH], joined[AD_MAX_WIDTH];
  for (int k = 0; k < reducer->width; k++) {
    x[k] = adf_real_of_node(workspace, left[k]);
    y[k] = adf_real_of_node(workspace, right[k]);
    joined[k] = ADF_UNWRITTEN;
  }
  if (workspace->status == AD_OK) reducer->join(x, y, joined, reducer->data);
  adf_check(workspace, workspace->tape->broken);
  for (int k = 0; k < reducer->width; k++) {
    if (joined[k].id == ADF_UNWRITTEN.id)
      adf_refuse(workspace, AD_ERROR_CALLBACK,
                 "the join of the reducer %s did not write result %d; write all %d", reducer->name,
                 k, reducer->width);
    result[k] = adf_node_of_real(workspace, joined[k]);
  }
  return workspace->status == AD_OK;
}

/* One array for each component, with a row of `length` elements for each group. */
typedef struct {
  adf_grouping *grouping;
  const ad_reducer *reducer;
  int64_t length;
  adf_node *arrays[AD_MAX_WIDTH];
} level;

static void read_element(const level *from, adf_node *position, adf_node **element) {
  adf_grouping *grouping = from->grouping;
  adf_node *indices[ADF_MAX_AXES + 1];
  memcpy(indices, grouping->indices, sizeof grouping->indices);
  indices[grouping->rank] = position;
  for (int k = 0; k < from->reducer->width; k++)
    element[k] = adf_settle(grouping->workspace, adf_read_node(grouping->workspace, from->arrays[k],
                                                               indices, grouping->fault));
}

/* Makes a level from the values at the points of `along`, in row-major order. */
static level store_level(level made, const adf_axes *along, adf_node *const *values) {
  adf_grouping *grouping = made.grouping;
  adf_workspace *workspace = grouping->workspace;
  adf_write writes[AD_MAX_WIDTH];
  adf_request request = {.axes = grouping->axes,
                         .write_count = made.reducer->width,
                         .writes = writes,
                         .fills_padding = true,
                         .ignores_faults = grouping->ignores_faults};
  request.axes.rank = grouping->free_count;
  for (int d = 0; d < along->rank; d++) adf_add_axis(workspace, &request.axes, along->at[d]);

  int64_t extents[ADF_MAX_AXES + 1];
  adf_node *indices[ADF_MAX_AXES + 1];
  memcpy(extents, grouping->extents, sizeof grouping->extents);
  memcpy(indices, grouping->indices, sizeof grouping->indices);
  extents[grouping->rank] = made.length = adf_axes_points(workspace, along);
  indices[grouping->rank] = adf_position_node(workspace, along);
  for (int k = 0; k < made.reducer->width; k++) {
    made.arrays[k] =
        adf_temporary(workspace, grouping->rank + 1, extents, grouping->anchor, &grouping->axes);
    writes[k] = (adf_write){.code = ADF_ASSIGN,
                            .value = values[k],
                            .place = adf_read_node(workspace, made.arrays[k], indices, NULL)};
  }
  adf_run(workspace, &request);
  return made;
}

static level shrink(const level *from) {
  adf_workspace *workspace = from->grouping->workspace;
  adf_axes along = {1, {adf_axis_node(workspace, from->length / RADIX)}};
  adf_node *joined[AD_MAX_WIDTH] = {0}, *next[AD_MAX_WIDTH] = {0};
  adf_node *first = adf_scaled_node(workspace, along.at[0], RADIX);
  read_element(from, first, joined);
  for (int k = 1; k < RADIX; k++) {
    read_element(from, adf_shifted_node(workspace, first, k), next);
    adf_join_nodes(workspace, from->reducer, joined, next, joined);
  }
  return workspace->status == AD_OK ? store_level(*from, &along, joined) : (level){0};
}

/* For rows of very different lengths, which are not worth padding to the longest. */
static bool join_listed(adf_grouping *grouping, adf_slots slots, const ad_reducer *reducer,
                        adf_node **terms) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *groups[AD_MAX_WIDTH] = {0};
  for (int k = 0; k < reducer->width; k++)
    groups[k] = adf_group_array(grouping, reducer->identity[k]);
  adf_join_listed(grouping, slots, reducer, terms, groups);
  for (int k = 0; k < reducer->width; k++)
    terms[k] = adf_settle(workspace,
                          adf_read_node(workspace, groups[k], grouping->indices, grouping->fault));
  return workspace->status == AD_OK;
}

bool adf_group_join(adf_grouping *grouping, const ad_reducer *reducer, adf_node **terms) {
  adf_workspace *workspace = grouping->workspace;
  adf_slots slots = adf_axes_mask(workspace, &grouping->axes)
                        ? adf_slots_of(workspace, &grouping->axes)
                        : (adf_slots){0};
  if (slots.skips_padding) return join_listed(grouping, slots, reducer, terms);
  adf_axes bound = {0};
  for (int d = grouping->free_count; d < grouping->axes.rank; d++)
    adf_add_axis(workspace, &bound, grouping->axes.at[d]);
  adf_node *live = adf_axes_mask(workspace, &bound), *padded[AD_MAX_WIDTH];
  /* Empty groups hold the identity, so that the results still depend on the free ranges. */
  bool is_empty = !grouping->is_total && adf_axes_points(workspace, &bound) == 0;
  if (is_empty) bound.rank = 0, live = NULL;
  for (int k = 0; k < reducer->width; k++) {
    adf_node *term = terms[k];
    terms[k] = adf_number_node(workspace, reducer->identity[k]);
    if (is_empty) term = terms[k];
    padded[k] = live ? ADF_NODE(workspace, choose, live, term, terms[k]) : term;
  }
  level rest = store_level((level){.grouping = grouping, .reducer = reducer}, &bound, padded);

  /* A level's last few elements do not fill a group of RADIX. They come after all that the next
   * level holds, so the result is built up from right to left. */
  for (bool has_result = false; rest.length > 0 && workspace->status == AD_OK;) {
    for (int64_t k = rest.length - 1; k >= rest.length / RADIX * RADIX; k--) {
      adf_node *element[AD_MAX_WIDTH] = {0};
      read_element(&rest, adf_number_node(workspace, (double)k), has_result ? element : terms);
      if (has_result) adf_join_nodes(workspace, reducer, element, terms, terms);
      has_result = true;
    }
    if (rest.length < RADIX) break;
    rest = shrink(&rest);
  }
  return workspace->status == AD_OK;
}
