/* ad_kernel: collects stores and folds, and runs those that share their ranges in one pass. */
#include "kernel/stores.h"

#include "kernel/indices.h"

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

static void resolve(adf_workspace *workspace, adf_store_item *item) {
  item->term = adf_node_of_real(workspace, item->value);
  if (item->result) return;
  item->handle = adf_node_of_array(workspace, item->array);
  item->place = adf_user_read_node(workspace, item->array, item->rank, item->indices);
}

/* If a store cannot be listed, its array must not look as if it had been done. */
static void spoil(adf_workspace *workspace, const adf_store_item *item, ad_status status) {
  if (item->result) *item->result = adf_error_value(NAN, status);
  bool is_ours = workspace && adf_kind(item->array.id) == AD_DETAIL_KIND_HANDLE &&
                 adf_tape_of(item->array.id) == workspace->tape;
  adf_node *handle =
      is_ours ? adf_node_by_serial(workspace, adf_serial(item->array.id) - workspace->tape->base)
              : NULL;
  if (handle && handle->kind == ADF_NODE_ARRAY && handle->status == AD_OK) handle->status = status;
}

static void append(adf_workspace *workspace, adf_node *node, adf_store_item *item,
                   const ad_reducer *reducer) {
  if ((reducer || item->result) &&
      adf_check(workspace,
                adf_check_reducer(workspace->tape, workspace->caller, reducer, &item->reducer)) &&
      item->reducer.width != 1)
    adf_refuse(workspace, AD_ERROR_SHAPE, "the reducer %s has width %d, not 1", item->reducer.name,
               item->reducer.width);
  resolve(workspace, item);
  if (node->stores->count == MOST_ITEMS)
    adf_refuse(workspace, AD_ERROR_LIMIT, "a kernel holds at most %d stores and folds", MOST_ITEMS);
  if (workspace->status != AD_OK) return;
  size_t bytes = sizeof(store_list) + ((size_t)node->stores->count + 1) * sizeof *item;
  store_list *list = adf_grow(&workspace->tape->pool, node->stores, bytes, 1);
  if (!adf_check(workspace, list ? AD_OK : AD_ERROR_MEMORY)) return;
  node->stores = list;
  list->items[list->count++] = *item;
}

static ad_status add_item(const char *caller, ad_kernel kernel, adf_store_item item,
                          const ad_reducer *reducer, bool has_null) {
  adf_visit visit = adf_enter_by_id(kernel.id, caller);
  adf_workspace *workspace = visit.workspace;
  adf_node *node = node_of_kernel(workspace, kernel);
  if (node && has_null) adf_refuse(workspace, AD_ERROR_ARGUMENT, "an argument is a null pointer");
  if (node) append(workspace, node, &item, reducer);
  ad_status status = workspace ? workspace->status : visit.status;
  if (status != AD_OK) spoil(workspace, &item, status);
  if (node && node->stores->status == AD_OK) node->stores->status = status;
  return adf_leave(&visit);
}

ad_status ad_store_n(ad_kernel kernel, const ad_reducer *reducer, ad_real value, ad_array array,
                     int count, const ad_index *indices) {
  adf_store_item item = {.value = value, .array = array, .rank = count};
  for (int d = 0; d < count && d < AD_MAX_RANK && indices; d++) item.indices[d] = indices[d];
  return add_item("ad_store", kernel, item, reducer, count > 0 && !indices);
}

ad_status ad_kernel_fold(ad_kernel kernel, const ad_reducer *reducer, ad_real term,
                         ad_real *result) {
  if (result) *result = adf_error_value(NAN, AD_ERROR_ARGUMENT); /* until the kernel has run */
  return add_item("ad_kernel_fold", kernel, (adf_store_item){.value = term, .result = result},
                  reducer, !result);
}

adf_node *adf_place_in(adf_workspace *workspace, const adf_store_item *item, adf_node *array) {
  return adf_read_node(workspace, array, item->place->operands, NULL);
}

static bool reduces_with(const adf_store_item *item, const ad_reducer *reducer) {
  return item->reducer.join == reducer->join && item->reducer.data == reducer->data;
}

/* The effect by which an item goes into a common pass, or ADF_LITERAL if it needs its own. */
static adf_code effect_of(const adf_store_item *item) {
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
  adf_node **arrays; /* the handle that each item writes to */
} runner;

static void find_axes(adf_workspace *workspace, adf_store_item *item) {
  /* Where order is free, the place's axes come first, so that the loops follow the layout. */
  if (item->place) adf_add_free_axes(workspace, &item->axes, item->place);
  adf_add_free_axes(workspace, &item->axes, item->term);
  if (effect_of(item) == ADF_LITERAL) adf_sort_axes(&item->axes);
  if (item->axes.rank > AD_MAX_RANK)
    adf_refuse(workspace, AD_ERROR_LIMIT, "an expression may depend on at most %d ranges",
               AD_MAX_RANK);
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

static void run_common_pass(const runner *r, const adf_axes *axes) {
  adf_workspace *workspace = r->workspace;
  adf_request request = {.axes = *axes, .writes = r->writes};
  for (int k = 0; k < r->count; k++) {
    adf_store_item *item = &r->items[k];
    if (effect_of(item) == ADF_LITERAL || !adf_same_axes(&item->axes, axes)) continue;
    item->is_done = true;
    r->chosen[request.write_count] = item;
    r->writes[request.write_count++] = (adf_write){
        .code = effect_of(item),
        .value = reduces_with(item, AD_MIN) ? ADF_NODE(workspace, neg, item->term) : item->term,
        .place = item->place ? adf_place_in(workspace, item, r->arrays[k]) : NULL};
  }
  adf_run(workspace, &request);
  for (int k = 0; k < request.write_count; k++) {
    ad_real total = r->writes[k].result;
    if (r->chosen[k]->result)
      *r->chosen[k]->result = reduces_with(r->chosen[k], AD_MIN) ? ad_neg(total) : total;
  }
}

static void run_own_pass(const runner *r, int first) {
  adf_store_item *item = &r->items[first];
  if (item->result) {
    adf_grouping grouping;
    adf_grouping_init(&grouping, r->workspace);
    grouping.axes = item->axes;
    grouping.is_plain = true;
    adf_fold_groups(&grouping, &item->reducer, &item->term);
    *item->result = adf_real_of_node(r->workspace, item->term);
    return;
  }
  int count = 0;
  for (int k = first; k < r->count; k++)
    if (r->items[k].handle == item->handle && adf_same_axes(&r->items[k].axes, &item->axes))
      (r->chosen[count++] = &r->items[k])->is_done = true;
  adf_scatter(r->workspace, count, r->chosen, r->arrays[first]);
}

static void run_items(const runner *r) {
  adf_workspace *workspace = r->workspace;
  bool one_pass = true;
  for (int k = 0; k < r->count; k++) {
    resolve(workspace, &r->items[k]);
    find_axes(workspace, &r->items[k]);
    one_pass &= effect_of(&r->items[k]) != ADF_LITERAL &&
                adf_same_axes(&r->items[k].axes, &r->items[0].axes);
    r->arrays[k] = NULL;
  }
  for (int k = 0; k < r->count && workspace->status == AD_OK; k++)
    if (r->items[k].handle && !r->arrays[k]) prepare_array(r, k, one_pass);
  for (int k = 0; k < r->count && workspace->status == AD_OK; k++) {
    if (r->items[k].is_done) continue;
    if (effect_of(&r->items[k]) == ADF_LITERAL)
      run_own_pass(r, k);
    else
      run_common_pass(r, &r->items[k].axes);
  }
  for (int k = 0; k < r->count && workspace->status == AD_OK; k++) {
    adf_node *handle = r->items[k].handle;
    if (!handle) continue;
    adf_data_add_reader(r->arrays[k]->data);
    adf_data_drop_reader(handle->data);
    handle->data = r->arrays[k]->data;
  }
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

  size_t count = (size_t)list->count;
  runner r = {.workspace = workspace, .count = list->count, .items = list->items};
  r.chosen = adf_workspace_take(workspace, count, sizeof(adf_store_item *));
  r.writes = adf_workspace_take(workspace, count, sizeof *r.writes);
  r.arrays = adf_workspace_take(workspace, count, sizeof(adf_node *));
  if (r.arrays) run_items(&r);
  for (int k = 0; k < r.count && workspace->status != AD_OK; k++)
    spoil(workspace, &r.items[k], workspace->status);
  void *owned[] = {r.chosen, r.writes, r.arrays, list};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_workspace_give(workspace, owned[k]);
  return adf_leave_with_results(&visit, first_serial, 0, NULL, NULL);
}
