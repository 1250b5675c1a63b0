/* ad_kernel: collects stores and folds. */
#include "kernel/requests/stores.h"

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/chains.h"

enum { MOST_ITEMS = 4096 };

typedef struct adf_store_list {
  ad_status status;
  int count;
  adf_store_item items[];
} store_list;

ad_kernel ad_kernel_begin(ad_tape *tape) {
  adf_visit visit = adf_enter(tape, "ad_kernel_begin");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return (ad_kernel){adf_error_id(visit.status)};
  adf_node *node = adf_node_create(workspace, ADF_NODE_STORES, 0, NULL);
  if (node) node->stores = adf_workspace_take(workspace, 1, sizeof(store_list));
  if (node && node->stores) *node->stores = (store_list){AD_OK, 0};
  ad_kernel kernel = {adf_expose(workspace, node)};
  adf_leave(&visit);
  return kernel;
}

static adf_node *node_of_kernel(adf_workspace *workspace, ad_kernel kernel) {
  adf_node *node = workspace ? adf_node_by_id(workspace, kernel.id, AD_DETAIL_KIND_HANDLE) : NULL;
  if (!node || node->kind == ADF_NODE_STORES) return node;
  return adf_refuse(workspace, AD_ERROR_ARGUMENT, "a kernel from ad_kernel_begin is needed");
}

static void resolve_mask(adf_workspace *workspace, adf_store_item *item) {
  adf_node *mask = item->mask = adf_node_of_real(workspace, item->condition);
  if (!mask || !mask->fault) return;
  item->term = ADF_NODE(workspace, choose, mask, item->term, adf_literal_node(workspace, 0));
  item->mask = ADF_UNCHECKED_NODE(workspace, logical_or, mask, mask->fault);
}

void adf_resolve_item(adf_workspace *workspace, adf_store_item *item) {
  item->reducer.identity = &item->identity;
  item->term = (item->is_masked ? adf_node_of_operand : adf_node_of_real)(workspace, item->value);
  if (item->is_masked) resolve_mask(workspace, item);
  if (item->result || item->is_requirement) return;
  item->handle = adf_node_of_array(workspace, item->array);
  item->place = adf_user_read_node(workspace, item->array, item->rank, item->indices);
}

/* If a store cannot be listed, its array must not look as if it had been done. */
static void spoil(const adf_store_item *item, ad_status status) {
  if (item->result) *item->result = adf_error_value(NAN, status);
  for (int d = 0; item->where && d < item->rank; d++) item->where[d] = -1;
  adf_spoil_array(item->array, status);
}

static void append(adf_workspace *workspace, adf_node *node, adf_store_item *item,
                   const ad_reducer *reducer) {
  if (reducer || item->result) adf_take_narrow_reducer(workspace, reducer, &item->reducer);
  if (workspace->status == AD_OK && item->reducer.join) item->identity = *item->reducer.identity;
  adf_resolve_item(workspace, item);
  if (node->stores->count == MOST_ITEMS)
    adf_refuse(workspace, AD_ERROR_LIMIT, "a kernel holds at most %d stores and folds", MOST_ITEMS);
  size_t bytes = sizeof(store_list) + ((size_t)node->stores->count + 1) * sizeof *item;
  store_list *list = adf_workspace_grow(workspace, node->stores, bytes, 1);
  if (!list) return;
  node->stores = list;
  list->items[list->count++] = *item;
}

static ad_status add_item(const char *caller, ad_kernel kernel, adf_store_item item,
                          const ad_reducer *reducer, bool has_null) {
  adf_visit visit = adf_enter_by_id(kernel.id, caller);
  adf_workspace *workspace = visit.workspace;
  adf_node *node = node_of_kernel(workspace, kernel);
  if (node && has_null) adf_refuse(workspace, AD_ERROR_ARGUMENT, "an argument is a null pointer");
  if (node) adf_shorten_chains(&visit, item.value);
  if (node) adf_shorten_chains(&visit, item.condition);
  if (node) append(workspace, node, &item, reducer);
  ad_status status = workspace ? workspace->status : visit.status;
  if (node && node->stores->status == AD_OK) node->stores->status = status;
  adf_leave(&visit);
  if (status != AD_OK) spoil(&item, status);
  return status;
}

static ad_status add_store(const char *caller, ad_kernel kernel, ad_real condition,
                           const ad_reducer *reducer, ad_real value, ad_array array, int count,
                           const ad_index *indices) {
  adf_store_item item = {.value = value, .condition = condition, .array = array, .rank = count};
  item.is_masked = condition.id != 0 || condition.value == 0;
  for (int d = 0; d < count && d < AD_MAX_RANK && indices; d++) item.indices[d] = indices[d];
  return add_item(caller, kernel, item, reducer, count > 0 && !indices);
}

ad_status ad_store_n(ad_kernel kernel, const ad_reducer *reducer, ad_real value, ad_array array,
                     int count, const ad_index *indices) {
  return add_store("ad_store", kernel, ad_constant(1), reducer, value, array, count, indices);
}

ad_status ad_store_if_n(ad_kernel kernel, ad_real condition, const ad_reducer *reducer,
                        ad_real value, ad_array array, int count, const ad_index *indices) {
  return add_store("ad_store_if", kernel, condition, reducer, value, array, count, indices);
}

ad_status ad_kernel_require(ad_kernel kernel, ad_real condition, const char *text) {
  adf_store_item item = {.value = condition, .is_requirement = true};
  for (int k = 0; text && k < ADF_REQUIREMENT_BYTES && text[k]; k++) item.text[k] = text[k];
  return add_item("ad_kernel_require", kernel, item, NULL, !text);
}

/* What a fold's result holds until the kernel has run. */
static ad_real unrun_result(ad_status status) {
  return adf_error_value(NAN, status == AD_OK ? AD_ERROR_ARGUMENT : status);
}

ad_status ad_kernel_fold(ad_kernel kernel, const ad_reducer *reducer, ad_real term,
                         ad_real *result) {
  if (result) *result = unrun_result(AD_OK);
  return add_item("ad_kernel_fold", kernel, (adf_store_item){.value = term, .result = result},
                  reducer, !result);
}

ad_status ad_kernel_fold_loc_n(ad_kernel kernel, const ad_reducer *reducer, int width,
                               const ad_real *terms, ad_real *results, int64_t *where, int count,
                               const ad_index *ranges) {
  const char *caller = "ad_kernel_fold_loc";
  adf_visit visit = adf_enter_by_id(kernel.id, caller);
  adf_workspace *workspace = visit.workspace;
  adf_node *node = node_of_kernel(workspace, kernel), *nodes[AD_MAX_WIDTH];
  width = adf_check_location(workspace, reducer, width, where, count);
  if (node && adf_take_terms(workspace, width, terms, results, nodes))
    adf_name_ranges(workspace, count, ranges, &(adf_axes){0});
  for (int k = 0; k < width && node && workspace->status == AD_OK; k++) {
    adf_store_item item = {.value = terms[k], .result = &results[k], .is_done = k > 0};
    if (k == 0) item.located = width, item.where = where, item.rank = count;
    for (int d = 0; d < item.rank; d++) item.indices[d] = ranges[d];
    append(workspace, node, &item, reducer);
  }
  ad_status status = workspace ? workspace->status : visit.status;
  for (int k = 0; k < width && results; k++) results[k] = unrun_result(status);
  if (node && node->stores->status == AD_OK) node->stores->status = status;
  return adf_leave(&visit);
}

ad_status ad_kernel_run(ad_kernel kernel) {
  adf_visit visit = adf_enter_by_id(kernel.id, "ad_kernel_run");
  adf_workspace *workspace = visit.workspace;
  adf_node *node = node_of_kernel(workspace, kernel);
  if (!node) return adf_leave(&visit);
  uint64_t first_serial = adf_next_serial(workspace);
  store_list *list = node->stores;
  node->stores = NULL; /* a join that is called from here finds the kernel ended */
  adf_node_release(workspace, node);
  adf_check(workspace, list->status);

  adf_run_items(workspace, list->count, list->items);
  for (adf_store_item *item = list->items; item < list->items + list->count; item++) {
    if (workspace->status != AD_OK)
      spoil(item, workspace->status);
    else if (item->result && adf_locator_sign(&item->reducer) != 0) {
      *item->result = adf_as_extreme(*item->result);
      if (item->located) item += item->located - 1; /* a payload is no extreme */
    }
  }
  adf_workspace_give(workspace, list);
  return adf_leave_with_results(&visit, first_serial, 0, NULL, NULL);
}
