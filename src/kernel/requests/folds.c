/* ad_fold and ad_map. */
#include "kernel/requests/folds.h"

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/chains.h"
#include "kernel/requests/extremes.h"
#include "kernel/rewrites/rewrites.h"
#include "kernel/second/second.h"

adf_visit adf_enter_fold(const char *caller, int width, const ad_real *terms, int count,
                         const ad_index *ranges) {
  uint64_t id = count > 0 && ranges ? ranges[0].id : 0;
  for (int k = 0; k < width && terms && id == 0; k++)
    if (ad_detail_is_special(terms[k].id) || adf_kind(terms[k].id) == AD_DETAIL_KIND_VARIABLE)
      id = terms[k].id;
  adf_visit visit = adf_enter_by_id(id, caller);
  for (int k = 0; k < width && terms; k++) adf_shorten_chains(&visit, terms[k]);
  return visit;
}

ad_status adf_leave_with_results(const adf_visit *visit, uint64_t first_serial, int width,
                                 adf_node *const *nodes, ad_real *results) {
  adf_workspace *workspace = visit->workspace;
  bool gives_nodes = false;
  for (int k = 0; k < width && results; k++) {
    results[k] = workspace ? adf_real_of_node(workspace, nodes[k]) : adf_failed_real(visit->status);
    gives_nodes |= ad_detail_is_node(results[k].id);
  }
  if (workspace && !gives_nodes) adf_graph_release_since(workspace, first_serial);
  if (!gives_nodes) adf_graph_collect(visit);
  return adf_leave(visit);
}

bool adf_take_terms(adf_workspace *workspace, int width, const ad_real *terms,
                    const ad_real *results, adf_node **nodes) {
  if (!terms || !results)
    return adf_refuse(workspace, AD_ERROR_ARGUMENT, "the terms or the results are a null pointer");
  for (int k = 0; k < width; k++) nodes[k] = adf_node_of_real(workspace, terms[k]);
  return workspace->status == AD_OK;
}

bool adf_take_narrow_reducer(adf_workspace *workspace, const ad_reducer *given,
                             ad_reducer *reducer) {
  if (adf_check(workspace, adf_check_reducer(workspace->tape, workspace->caller, given, reducer)) &&
      reducer->width != 1)
    adf_refuse(workspace, AD_ERROR_SHAPE, "the reducer %s has width %d, not 1", reducer->name,
               reducer->width);
  return workspace->status == AD_OK;
}

bool adf_fold_groups(adf_grouping *grouping, const ad_reducer *reducer, adf_node **terms) {
  if (!reducer->detail || !reducer->detail->fold || adf_ends_on_kink(grouping, reducer, terms))
    return adf_group_join(grouping, reducer, terms);
  terms[0] = adf_group_reduce(grouping, reducer, terms[0]);
  return terms[0] != NULL;
}

/* `width` is 1 if the caller has room for no more, and else 0. */
static ad_status fold(const char *caller, const ad_reducer *given, int width, const ad_real *terms,
                      ad_real *results, int count, const ad_index *ranges) {
  adf_visit visit = adf_enter_fold(caller, 1, terms, count, ranges);
  adf_workspace *workspace = visit.workspace;
  uint64_t first_serial = adf_next_serial(workspace);
  ad_reducer reducer;
  ad_status status = adf_check_reducer(workspace ? workspace->tape : NULL, caller, given, &reducer);
  if (status == AD_OK && width == 0) width = reducer.width;

  adf_node *nodes[AD_MAX_WIDTH] = {0};
  adf_grouping grouping;
  if (workspace && adf_check(workspace, status) && width != reducer.width)
    adf_refuse(workspace, AD_ERROR_SHAPE, "the reducer %s has width %d; use ad_fold_wide",
               reducer.name, reducer.width);
  if (workspace && adf_take_terms(workspace, width, terms, results, nodes) &&
      adf_group_by_free_ranges(&grouping, workspace, width, nodes, count, ranges))
    adf_fold_groups(&grouping, &reducer, nodes);
  status = adf_leave_with_results(&visit, first_serial, width, nodes, results);
  if (status == AD_OK && adf_locator_sign(given) != 0) *results = adf_as_extreme(*results);
  return status;
}

ad_real ad_fold_n(const ad_reducer *reducer, ad_real term, int count, const ad_index *ranges) {
  if (count == 0 && !ad_detail_is_node(term.id)) return ad_reduce(reducer, 1, &term);
  ad_real result;
  fold("ad_fold", reducer, 1, &term, &result, count, ranges);
  return result;
}

ad_status ad_fold_wide_n(const ad_reducer *reducer, const ad_real *terms, ad_real *results,
                         int count, const ad_index *ranges) {
  return fold("ad_fold_wide", reducer, 0, terms, results, count, ranges);
}

bool adf_is_stored_fold(adf_workspace *workspace, adf_node *value, const adf_axes *axes) {
  if (workspace->status != AD_OK || value->kind != ADF_NODE_READ || !value->array ||
      value->array->count == 0 || value->array->is_recurring || value->fault ||
      value->count != axes->rank || workspace->tape->trace || adf_has_directed(workspace->tape))
    return false;
  for (int d = 0; d < axes->rank; d++)
    if (value->operands[d] != axes->at[d] || value->data->shape.extents[d] != axes->at[d]->extent)
      return false;
  /* The walk fails if the fold is stale. */
  adf_workspace_give(workspace, adf_nodes_under(workspace, 1, &value, true, &(int32_t){0}));
  return workspace->status == AD_OK;
}

static adf_data *map(adf_workspace *workspace, adf_node *value, int count, const ad_index *ranges) {
  adf_write write = {.code = ADF_ASSIGN, .value = value};
  adf_request request = {.write_count = 1, .writes = &write, .may_wait = true};
  int64_t extents[ADF_MAX_AXES];
  adf_name_ranges(workspace, count, ranges, &request.axes);
  for (int d = 0; d < request.axes.rank; d++) {
    extents[d] = request.axes.at[d]->extent;
    if (request.axes.at[d]->count > 0)
      adf_refuse(workspace, AD_ERROR_SHAPE,
                 "range %d is ragged, so the array has no shape; make one, and use ad_store", d);
  }
  if (adf_is_stored_fold(workspace, value, &request.axes)) {
    adf_data_add_reader(value->data);
    return value->data;
  }
  adf_node *array = adf_temporary(workspace, request.axes.rank, extents, NULL, NULL);
  write.place = adf_read_node(workspace, array, request.axes.at, NULL);
  adf_share_shifts(workspace, &request);
  if (!adf_run(workspace, &request)) return NULL;
  adf_data_add_reader(array->data);
  return array->data;
}

ad_array ad_map_n(ad_real value, int count, const ad_index *ranges) {
  adf_visit visit = adf_enter_fold("ad_map", 1, &value, count, ranges);
  adf_workspace *workspace = visit.workspace;
  uint64_t first_serial = adf_next_serial(workspace);
  adf_data *data =
      workspace ? map(workspace, adf_node_of_real(workspace, value), count, ranges) : NULL;
  if (workspace) adf_graph_release_since(workspace, first_serial);
  return adf_leave_with_array(&visit, data);
}

/* A sum, a max or a min goes straight into its array. Any other fold is a scalar first. */
static adf_data *fold_into_array(adf_workspace *workspace, const ad_reducer *reducer,
                                 adf_node *term, int count, const ad_index *ranges) {
  adf_grouping grouping;
  if (!adf_group_by_free_ranges(&grouping, workspace, 1, &term, count, ranges)) return NULL;
  if (!grouping.is_total)
    return adf_refuse(
        workspace, AD_ERROR_SHAPE,
        "the term depends on a range that is not named; name it, or use ad_map on an ad_fold");
  grouping.is_total = reducer->join != AD_SUM->join;
  if (adf_is_extreme(reducer, &grouping.axes))
    term = adf_extreme_node(workspace, reducer, &grouping.axes, term);
  else
    adf_fold_groups(&grouping, reducer, &term);
  if (workspace->status != AD_OK || term->kind != ADF_NODE_READ || term->count > 0)
    return map(workspace, term, 0, NULL);
  adf_data_add_reader(term->data);
  return term->data;
}

ad_array ad_fold_array_n(const ad_reducer *reducer, ad_real term, int count,
                         const ad_index *ranges) {
  adf_visit visit = adf_enter_fold("ad_fold_array", 1, &term, count, ranges);
  adf_workspace *workspace = visit.workspace;
  uint64_t first_serial = adf_next_serial(workspace);
  ad_reducer checked;
  adf_data *data = NULL;
  if (workspace && adf_take_narrow_reducer(workspace, reducer, &checked))
    data = fold_into_array(workspace, &checked, adf_node_of_real(workspace, term), count, ranges);
  if (workspace) adf_graph_release_since(workspace, first_serial);
  return adf_leave_with_array(&visit, data);
}
