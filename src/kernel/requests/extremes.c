/* See extremes.h. */
#include "kernel/requests/extremes.h"

#include "arrays/history.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/ties.h"

/* A max with its derivative, and how many points share it. */
typedef struct {
  adf_node *value, *winners;
} extreme;

bool adf_is_extreme(const ad_reducer *reducer, const adf_axes *axes) {
  bool has_points = axes->rank > 0;
  for (int d = 0; d < axes->rank; d++) has_points &= axes->at[d]->extent > 0;
  return has_points && adf_locator_sign(reducer) != 0;
}

bool adf_is_extreme_into_one(const adf_store_item *item) {
  bool is_one = !item->place->fault && !item->mask;
  for (int d = 0; d < item->rank; d++) is_one &= item->place->operands[d]->kind == ADF_NODE_SCALAR;
  return is_one && adf_is_extreme(&item->reducer, &item->axes);
}

static extreme find_on_host(adf_workspace *workspace, const adf_axes *axes, adf_node *key) {
  adf_write write = {.code = ADF_TOTAL_MAX, .value = key};
  adf_run(workspace, &(adf_request){.axes = *axes, .write_count = 1, .writes = &write});
  return (extreme){adf_scalar_node(workspace, write.result),
                   adf_number_node(workspace, (double)write.winners)};
}

/* Gives `top` the mean of the winners' derivatives. With a single winner, a window on axis 0
 * confines the pass to that winner's row, and the host need not know which row that is. */
static void add_derivative(adf_workspace *workspace, const adf_axes *axes, adf_node *key,
                           adf_node *const *kept, adf_node *top) {
  adf_node *zero = adf_literal_node(workspace, 0), *one = adf_literal_node(workspace, 1);
  adf_node *is_sole = ADF_NODE(workspace, equal, kept[ADF_KEPT_COUNT], one);
  int64_t rows = axes->at[0]->extent, row_points = adf_axes_points(workspace, axes) / rows;
  adf_node *row = ADF_NODE(workspace, floor,
                           ADF_NODE(workspace, div, kept[ADF_KEPT_POSITION],
                                    adf_number_node(workspace, (double)row_points)));
  adf_node *is_there =
      ADF_NODE(workspace, equal, adf_position_node(workspace, axes), kept[ADF_KEPT_POSITION]);
  adf_node *share = adf_share_node(workspace, kept[ADF_KEPT_COUNT]);
  adf_write write = {.code = ADF_ADD,
                     .value = ADF_NODE(workspace, linearized, zero, share, key),
                     .place = adf_read_node(workspace, top, NULL, NULL)};
  adf_request request = {.axes = *axes,
                         .write_count = 1,
                         .writes = &write,
                         .ignores_faults = true,
                         .only_derivatives = true};
  request.mask = ADF_NODE(workspace, choose, is_sole, is_there,
                          ADF_NODE(workspace, equal, key, kept[ADF_KEPT_VALUE]));
  request.window[0] = ADF_NODE(workspace, choose, is_sole, row, zero);
  request.window[1] = ADF_NODE(workspace, choose, is_sole, ADF_NODE(workspace, add, row, one),
                               adf_number_node(workspace, (double)rows));
  adf_run(workspace, &request);
}

static adf_node *unset_array(adf_workspace *workspace, int rank, int64_t extent) {
  adf_node *array = adf_temporary(workspace, rank, &extent, NULL, NULL);
  if (array) array->data->values = adf_buffer_create(array->data);
  return array;
}

/* The max is a read of an array of rank 0. */
static extreme find_on_device(adf_workspace *workspace, const adf_axes *axes, adf_node *key) {
  adf_node *all = unset_array(workspace, 1, ADF_KEPT_ELEMENTS), *top = unset_array(workspace, 0, 0);
  if (workspace->status != AD_OK) return (extreme){0};
  adf_write write = {.code = ADF_TOTAL_MAX, .value = adf_passive_node(workspace, key)};
  adf_run(workspace, &(adf_request){.axes = *axes,
                                    .write_count = 1,
                                    .writes = &write,
                                    .kept = {top->data->values, all->data->values}});
  adf_node *kept[ADF_KEPT_ELEMENTS];
  for (int k = 0; k < ADF_KEPT_ELEMENTS; k++)
    kept[k] = adf_read_node(workspace, all, (adf_node *[]){adf_number_node(workspace, k)}, NULL);
  if (workspace->status == AD_OK && key->is_active) add_derivative(workspace, axes, key, kept, top);
  return (extreme){adf_read_node(workspace, top, NULL, NULL), kept[ADF_KEPT_COUNT]};
}

static extreme find(adf_workspace *workspace, const adf_axes *axes, adf_node *key) {
  const adf_engine *engine = adf_engine_of(workspace);
  if (!engine) return (extreme){0};
  /* A trace follows scalars, and slopes need to know whether there was a tie. */
  bool on_host =
      engine->executor->on_host || workspace->tape->trace || adf_has_directed(workspace->tape);
  return (on_host ? find_on_host : find_on_device)(workspace, axes, key);
}

/* Joins the element's old value with the max of the points. In a tie it counts as one more
 * winner. */
static adf_node *join_with_old(adf_workspace *workspace, adf_node *old, extreme found) {
  adf_node *zero = adf_literal_node(workspace, 0), *one = adf_literal_node(workspace, 1);
  adf_node *stays = ADF_NODE(workspace, logical_or, ADF_NODE(workspace, greater, old, found.value),
                             ADF_NODE(workspace, not_equal, old, old));
  adf_node *tied = adf_share_node(workspace, ADF_NODE(workspace, add, found.winners, one));
  adf_node *share =
      ADF_NODE(workspace, choose, ADF_NODE(workspace, equal, old, found.value), tied, stays);
  adf_node *derivative = ADF_NODE(
      workspace, add, ADF_NODE(workspace, linearized, zero, share, old),
      ADF_NODE(workspace, linearized, zero, ADF_NODE(workspace, sub, one, share), found.value));
  return ADF_NODE(workspace, linearized, ADF_NODE(workspace, max, old, found.value), one,
                  derivative);
}

static adf_node *negated_if(adf_workspace *workspace, bool negates, adf_node *x) {
  return negates ? ADF_NODE(workspace, neg, x) : x;
}

adf_node *adf_extreme_node(adf_workspace *workspace, const ad_reducer *reducer,
                           const adf_axes *axes, adf_node *term) {
  bool is_min = adf_locator_sign(reducer) < 0;
  return negated_if(workspace, is_min,
                    find(workspace, axes, negated_if(workspace, is_min, term)).value);
}

void adf_store_extreme(adf_workspace *workspace, const adf_store_item *item, adf_node *array) {
  bool is_min = adf_locator_sign(&item->reducer) < 0;
  adf_node *key = negated_if(workspace, is_min, item->term);
  extreme found = find(workspace, &item->axes, key);
  adf_write write = {.code = ADF_ASSIGN, .place = adf_place_in(workspace, item, array)};
  adf_node *old = negated_if(workspace, is_min, write.place);
  write.value = negated_if(workspace, is_min, join_with_old(workspace, old, found));
  /* A kernel that reads its own target would have to copy it. */
  if (adf_is_small_store(1, array->data->size))
    write.value = adf_read_node(
        workspace, adf_stored_array(workspace, &(adf_axes){0}, write.value, NULL), NULL, NULL);
  adf_run(workspace, &(adf_request){.write_count = 1, .writes = &write});
}
