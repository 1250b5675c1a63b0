/* Arrays of directed values. See kernel/second/second.h. */
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/directed.h"
#include "kernel/graph/indices.h"
#include "kernel/second/second.h"
#include "tape/patterns/dependence.h"

/* A new version with the same bases and no slopes. It has one reader, which is the caller. */
static adf_data *copy_bases(adf_workspace *workspace, adf_data *data) {
  const uint64_t first_serial = workspace->serials_used;
  adf_data_add_reader(data);
  adf_node *source = adf_array_node(workspace, data, 0, NULL);
  adf_write write = {.code = ADF_ASSIGN};
  adf_request request = {.write_count = 1, .writes = &write};
  for (int d = 0; d < data->shape.rank; d++)
    adf_add_axis(workspace, &request.axes, adf_axis_node(workspace, data->shape.extents[d]));
  adf_node *copy = adf_temporary(workspace, data->shape.rank, data->shape.extents, NULL, NULL);
  write.value = adf_read_node(workspace, source, request.axes.at, NULL);
  write.place = adf_read_node(workspace, copy, request.axes.at, NULL);
  adf_data *bases = adf_run_undirected(workspace, request) ? copy->data : NULL;
  if (bases) adf_data_add_reader(bases);
  adf_graph_release_since(workspace, first_serial);
  return bases;
}

static bool have_same_extents(const ad_shape *a, const ad_shape *b) {
  return a->rank == b->rank &&
         memcmp(a->extents, b->extents, (size_t)a->rank * sizeof *a->extents) == 0;
}

static void direct(const adf_visit *visit, ad_array array, ad_array direction, bool is_users) {
  adf_workspace *workspace = visit->workspace;
  adf_node *handle = adf_node_of_array(workspace, array);
  adf_data *slopes = adf_directed_data_of(visit, direction);
  if (!handle || !slopes) return;
  if (adf_is_directed_data(handle->data) || adf_is_directed_data(slopes) ||
      (is_users && workspace->tape->directed.is_drivers))
    adf_refuse(workspace, AD_ERROR_UNSUPPORTED,
               "an array has a direction already, or a driver has given the tape one; there are no "
               "third derivatives");
  else if (!have_same_extents(&handle->data->shape, &slopes->shape))
    adf_refuse(workspace, AD_ERROR_SHAPE, "the array and its direction differ in their extents");
  if (workspace->status != AD_OK) return;
  adf_direct_tape(workspace->tape);
  adf_data_add_reader(slopes);
  adf_data *own =
      adf_has_one_handle(handle->data) ? handle->data : copy_bases(workspace, handle->data);
  if (!own) {
    adf_data_drop_reader(slopes);
    return;
  }
  if (own != handle->data) adf_array_renew(workspace, handle, own);
  own->slopes = slopes;
}

static ad_status enter_and_direct(ad_array array, ad_array direction, bool is_users) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_direct");
  if (visit.workspace) direct(&visit, array, direction, is_users);
  /* No value carries this failure, and the array would pass for one whose slopes are 0. */
  if (visit.workspace) adf_break(visit.workspace->tape, visit.workspace->status);
  return adf_leave(&visit);
}

ad_status ad_array_direct(ad_array array, ad_array direction) {
  return enter_and_direct(array, direction, true);
}

ad_status adf_direct_array(ad_array array, ad_array slopes) {
  return enter_and_direct(array, slopes, false);
}

static adf_data *data_with_slopes(const adf_visit *visit, ad_array array) {
  adf_data *data = adf_directed_data_of(visit, array);
  return data && data->dependences ? adf_data_of(visit, array) : data;
}

ad_array ad_array_undirected(ad_array array) {
  adf_visit visit = adf_enter_by_id(array.id, __func__);
  adf_data *data = data_with_slopes(&visit, array);
  if (data && data->slopes)
    data = copy_bases(visit.workspace, data);
  else if (data)
    adf_data_add_reader(data);
  return adf_leave_with_array(&visit, data);
}

ad_array ad_array_slope(ad_array array) {
  adf_visit visit = adf_enter_by_id(array.id, __func__);
  adf_data *data = data_with_slopes(&visit, array), *slopes = data ? data->slopes : NULL;
  if (slopes)
    adf_data_add_reader(slopes);
  else if (data)
    slopes = adf_filled_data(visit.workspace, adf_dense(data->shape), 0);
  return adf_leave_with_array(&visit, slopes);
}

bool adf_is_directed_array(ad_array array) {
  adf_visit visit = adf_enter_by_id(array.id, "an array");
  const adf_data *data = adf_directed_data_of(&visit, array);
  const bool is_directed = data && adf_is_directed_data(data);
  adf_leave(&visit);
  return is_directed;
}

static bool has_directed(int64_t count, const ad_real *x) {
  for (int64_t k = 0; k < count; k++)
    if (adf_is_directed(x[k].id)) return true;
  return false;
}

static void pack_dependences(adf_data *data, const ad_real *x, ad_real *bases) {
  adf_workspace *workspace = data->workspace;
  data->dependences = adf_workspace_take(workspace, (size_t)data->size, sizeof(adf_dependence));
  for (int64_t k = 0; k < data->size && data->dependences; k++) {
    const bool is_own = adf_tape_of_directed(x[k].id) == workspace->tape;
    bases[k] = is_own ? ad_constant(x[k].value) : x[k];
    data->dependences[k] = adf_dependence_of(workspace->tape, is_own ? x[k].id : 0);
  }
}

void adf_pack_directed(adf_data *data, const ad_real *x,
                       void (*pack)(adf_data *, const ad_real *)) {
  adf_workspace *workspace = data->workspace;
  if (!has_directed(data->size, x)) {
    pack(data, x);
    return;
  }
  ad_real *parts = adf_workspace_take(workspace, (size_t)data->size, sizeof *parts);
  if (!parts) return;
  if (adf_finds_pattern(workspace->tape))
    pack_dependences(data, x, parts);
  else
    data->slopes = adf_data_create(workspace, data->shape, ADF_FLOAT64);
  if (data->slopes) {
    for (int64_t k = 0; k < data->size; k++) parts[k] = adf_split(workspace->tape, x[k]).slope;
    pack(data->slopes, parts);
    for (int64_t k = 0; k < data->size; k++) parts[k] = adf_split(workspace->tape, x[k]).base;
  }
  if (workspace->status == AD_OK) pack(data, parts);
  adf_workspace_give(workspace, parts);
}

void adf_unpack_directed(adf_data *data, ad_real *x, void (*unpack)(adf_data *, ad_real *)) {
  adf_workspace *workspace = data->workspace;
  ad_real *slopes =
      data->slopes ? adf_workspace_take(workspace, (size_t)data->size, sizeof *slopes) : NULL;
  unpack(data, x);
  if (slopes) unpack(data->slopes, slopes);
  for (int64_t k = 0; k < data->size; k++) {
    if (slopes)
      x[k] = adf_join(workspace->tape, &(adf_pair){x[k], slopes[k], true});
    else if (workspace->status == AD_OK)
      x[k] = adf_dependent(workspace->tape, x[k].value, data->dependences[k]);
    adf_check(workspace, adf_error_status(x[k].id));
  }
  adf_workspace_give(workspace, slopes);
}
