/* Runs an ad_kernel's stores and folds. Those that share their ranges go into one pass. */
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/history.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/extremes.h"
#include "kernel/requests/places.h"
#include "kernel/requests/staging.h"
#include "kernel/rewrites/rewrites.h"

adf_node *adf_place_in(adf_workspace *workspace, const adf_store_item *item, adf_node *array) {
  return adf_read_node(workspace, array, item->place->operands, NULL);
}

static bool reduces_with(const adf_store_item *item, const ad_reducer *reducer) {
  return item->reducer.join == reducer->join && item->reducer.data == reducer->data;
}

/* The effect by which an item goes into a common pass, or ADF_LITERAL if it needs its own. */
static adf_code effect_of(const adf_store_item *item) {
  if (item->is_requirement) return ADF_TOTAL_MAX;
  if (reduces_with(item, AD_SUM)) return item->result ? ADF_TOTAL_SUM : ADF_ADD;
  if (!item->result) return item->reducer.join ? ADF_LITERAL : ADF_ASSIGN;
  return reduces_with(item, AD_MAX) || reduces_with(item, AD_MIN) ? ADF_TOTAL_MAX : ADF_LITERAL;
}

typedef struct {
  adf_workspace *workspace;
  int count;
  adf_store_item *items;
  adf_store_item **chosen;
  adf_write *writes;
  adf_node **arrays;  /* the handle that each item writes to */
  bool runs_deferred; /* the items in hand are the deferred ones, or all the others */
} runner;

static bool is_due(const runner *r, const adf_store_item *item) {
  return !item->is_done && item->is_deferred == r->runs_deferred;
}

static void find_axes(adf_workspace *workspace, adf_store_item *item) {
  if (item->located) adf_name_ranges(workspace, item->rank, item->indices, &item->axes);
  if (item->located || item->is_done) return;
  /* Where order is free, the place's axes come first, so that the loops follow the layout. */
  if (item->place) adf_add_free_axes(workspace, &item->axes, item->place);
  adf_add_free_axes(workspace, &item->axes, item->term);
  if (item->mask) adf_add_free_axes(workspace, &item->axes, item->mask);
  if (effect_of(item) == ADF_LITERAL) adf_sort_axes(&item->axes);
  adf_check_ranges(workspace, item->axes.rank);
}

/* Checks the stores into one array, of which `first` is the first. Unless they run in the kernel's
 * only pass, they go into a private copy, so that later passes still read the old version. */
static void prepare_array(const runner *r, int first, bool in_place) {
  adf_workspace *workspace = r->workspace;
  adf_node *handle = r->items[first].handle, *array = handle;
  if (!in_place) {
    adf_data_add_reader(handle->data);
    array = adf_array_node(workspace, handle->data, 0, NULL);
  }
  int count = 0;
  for (int k = first; k < r->count; k++) {
    if (r->items[k].handle != handle) continue;
    r->arrays[k] = array;
    r->chosen[count++] = &r->items[k];
    if (!reduces_with(&r->items[k], &r->items[first].reducer))
      adf_refuse(workspace, AD_ERROR_ARGUMENT,
                 "one array is stored into in two ways; use one reducer, or two kernels");
  }
  if (!r->items[first].reducer.join && workspace->status == AD_OK)
    adf_check_assignments(workspace, count, r->chosen);
}

/* A fold with a location picks the first winner, so it can share a pass only if the axes are in its
 * own order. */
static bool joins_pass(const adf_store_item *item, const adf_axes *axes) {
  if (effect_of(item) == ADF_LITERAL || !adf_same_axes(&item->axes, axes)) return false;
  return !item->located ||
         memcmp(item->axes.at, axes->at, (size_t)axes->rank * sizeof(adf_node *)) == 0;
}

static adf_write write_of(adf_workspace *workspace, const adf_store_item *item, adf_node *array) {
  bool is_min = reduces_with(item, AD_MIN);
  if (item->is_requirement)
    return adf_requirement_write(workspace, &item->axes, item->term, item->text);
  if (item->located) return adf_winner_write(workspace, is_min, item->term);
  return (adf_write){.code = effect_of(item),
                     .value = is_min ? ADF_NODE(workspace, neg, item->term) : item->term,
                     .place = item->place ? adf_place_in(workspace, item, array) : NULL,
                     .mask = item->mask};
}

static void report_fold(adf_workspace *workspace, const adf_store_item *item,
                        const adf_write *write) {
  bool is_min = reduces_with(item, AD_MIN);
  if (!item->located) {
    *item->result = is_min ? ad_neg(write->result) : write->result;
    return;
  }
  adf_node *terms[AD_MAX_WIDTH];
  for (int k = 0; k < item->located; k++) terms[k] = item[k].term;
  adf_location location = {is_min, item->located, terms, &item->axes, item->indices, item->where};
  adf_visit_winner(workspace, &location, write);
  for (int k = 0; k < item->located; k++) *item[k].result = adf_real_of_node(workspace, terms[k]);
}

/* An array that is assigned all of a nested fold takes the fold's own array, in place of a copy. */
static bool adopts_fold(const runner *r, const adf_store_item *item, adf_node *array) {
  if (effect_of(item) != ADF_ASSIGN || item->mask || item->rank != item->axes.rank) return false;
  for (int d = 0; d < item->rank; d++)
    if (item->place->operands[d] != item->axes.at[d] || item->axes.at[d]->count > 0 ||
        array->data->shape.extents[d] != item->axes.at[d]->extent)
      return false;
  for (const adf_store_item *other = r->items; other < r->items + r->count; other++)
    if (other != item && other->handle == item->handle) return false;
  return adf_takes_rewrite(r->workspace, true) &&
         adf_is_stored_fold(r->workspace, item->term, &item->axes);
}

static void run_common_pass(const runner *r, const adf_axes *axes) {
  adf_request request = {.axes = *axes, .writes = r->writes, .may_wait = true};
  for (int k = 0; k < r->count; k++) {
    adf_store_item *item = &r->items[k];
    if (!is_due(r, item) || !joins_pass(item, axes)) continue;
    item->is_done = true;
    if (adopts_fold(r, item, r->arrays[k])) {
      item->adopted = item->term->data;
      continue;
    }
    r->chosen[request.write_count] = item;
    r->writes[request.write_count++] = write_of(r->workspace, item, r->arrays[k]);
  }
  if (request.write_count == 0) return;
  adf_share_shifts(r->workspace, &request);
  adf_settle_updates(r->workspace, &request);
  adf_run(r->workspace, &request);
  for (int k = 0; k < request.write_count; k++)
    if (r->chosen[k]->result) report_fold(r->workspace, r->chosen[k], &r->writes[k]);
}

/* Stores over the same axes run as one scatter, and the scatters run one after another. An array of
 * counts carries the ties from each to the next. */
static void scatter_in_turns(const runner *r, int first, adf_node *array) {
  const adf_store_item *item = &r->items[first];
  ad_shape shape = adf_dense(array->data->shape);
  bool has_turns = false;
  for (int k = first; k < r->count; k++)
    has_turns |=
        r->items[k].handle == item->handle && !adf_same_axes(&r->items[k].axes, &item->axes);
  adf_node *ties = NULL;
  if (has_turns && item->reducer.detail && item->reducer.detail->fold)
    ties = adf_array_node(r->workspace, adf_filled_data(r->workspace, shape, 1), 0, NULL);
  for (int turn = first; turn < r->count && r->workspace->status == AD_OK; turn++) {
    if (r->items[turn].handle != item->handle || r->items[turn].is_done) continue;
    int count = 0;
    for (int k = turn; k < r->count; k++)
      if (r->items[k].handle == item->handle &&
          adf_same_axes(&r->items[k].axes, &r->items[turn].axes))
        (r->chosen[count++] = &r->items[k])->is_done = true;
    adf_scatter(r->workspace, count, r->chosen, array, ties);
  }
}

/* A scatter takes several passes over its whole array. So if it has few points, the elements that
 * they hit are gathered into a small array, and put back afterwards. */
static void scatter_into_array(const runner *r, int first) {
  adf_node *array = r->arrays[first];
  int count = 0;
  for (int k = first; k < r->count; k++)
    if (r->items[k].handle == r->items[first].handle) r->chosen[count++] = &r->items[k];
  int64_t points = adf_points_of_items(r->workspace, count, r->chosen);
  if (!array) return;
  if (points == 0 || !adf_are_worth_sorting(points, array->data->size) ||
      (count == 1 && adf_is_extreme_into_one(&r->items[first]))) {
    scatter_in_turns(r, first, array);
    return;
  }
  adf_extract extract = adf_extract_elements(r->workspace, count, r->chosen, array);
  if (r->workspace->status == AD_OK) scatter_in_turns(r, first, extract.array);
  adf_return_elements(r->workspace, &extract, array);
}

static void run_own_pass(const runner *r, int first) {
  adf_store_item *item = &r->items[first];
  if (item->result) {
    adf_grouping grouping;
    adf_grouping_init(&grouping, r->workspace);
    grouping.axes = item->axes;
    grouping.is_total = true;
    adf_fold_groups(&grouping, &item->reducer, &item->term);
    *item->result = adf_real_of_node(r->workspace, item->term);
  } else {
    scatter_into_array(r, first);
  }
}

static bool is_one_pass(const runner *r) {
  const adf_store_item *first = NULL;
  for (const adf_store_item *item = r->items; item < r->items + r->count; item++) {
    if (!is_due(r, item)) continue;
    if (!first) first = item;
    if (effect_of(item) == ADF_LITERAL || item->located ||
        !adf_same_axes(&item->axes, &first->axes))
      return false;
  }
  return true;
}

static void run_due_items(const runner *r) {
  adf_workspace *workspace = r->workspace;
  bool in_place = r->runs_deferred || is_one_pass(r);
  for (int k = 0; k < r->count; k++) r->arrays[k] = NULL;
  for (int k = 0; k < r->count && workspace->status == AD_OK; k++)
    if (is_due(r, &r->items[k]) && r->items[k].handle && !r->arrays[k])
      prepare_array(r, k, in_place);
  for (int k = 0; k < r->count && workspace->status == AD_OK; k++) {
    if (!is_due(r, &r->items[k])) continue;
    if (effect_of(&r->items[k]) == ADF_LITERAL)
      run_own_pass(r, k);
    else
      run_common_pass(r, &r->items[k].axes);
  }
  for (int k = 0; k < r->count && workspace->status == AD_OK; k++) {
    adf_node *handle = r->items[k].handle;
    if (!handle || !r->arrays[k]) continue;
    adf_data *next = r->items[k].adopted ? r->items[k].adopted : r->arrays[k]->data;
    adf_data_add_reader(next);
    adf_array_renew(workspace, handle, next);
  }
}

/* Requirements join the kernel's pass if it has only one, and else have passes before all others.
 */
static void check_requirements_apart(const runner *r) {
  bool is_apart = !is_one_pass(r);
  for (const adf_store_item *item = r->items; item < r->items + r->count; item++)
    is_apart |= item->handle && adf_is_small_store(adf_axes_points(r->workspace, &item->axes),
                                                   item->handle->data->size);
  for (adf_store_item *item = r->items; item < r->items + r->count && is_apart; item++) {
    if (!item->is_requirement) continue;
    adf_write write = write_of(r->workspace, item, NULL);
    adf_run(r->workspace, &(adf_request){.axes = item->axes, .write_count = 1, .writes = &write});
    item->is_done = true;
  }
}

static void run_items(runner *r) {
  for (int k = 0; k < r->count; k++) {
    adf_resolve_item(r->workspace, &r->items[k]);
    find_axes(r->workspace, &r->items[k]);
  }
  if (r->workspace->status != AD_OK) return;
  check_requirements_apart(r);
  adf_stage_small_stores(r->workspace, r->count, r->items, is_one_pass(r), r->chosen);
  run_due_items(r);
  r->runs_deferred = true;
  run_due_items(r);
}

void adf_run_items(adf_workspace *workspace, int count, adf_store_item *items) {
  runner r = {.workspace = workspace, .count = count, .items = items};
  r.chosen = adf_workspace_take(workspace, (size_t)count, sizeof(adf_store_item *));
  r.writes = adf_workspace_take(workspace, (size_t)count, sizeof *r.writes);
  r.arrays = adf_workspace_take(workspace, (size_t)count, sizeof(adf_node *));
  if (r.chosen && r.writes && r.arrays) run_items(&r);
  void *owned[] = {r.chosen, r.writes, r.arrays};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_workspace_give(workspace, owned[k]);
}
