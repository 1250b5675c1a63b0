/* Makes arrays from the user's buffers, and copies them back. */
#include <stdlib.h>
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/gradients.h"
#include "arrays/lasting.h"
#include "arrays/loans.h"
#include "arrays/mirror.h"
#include "kernel/graph/indices.h"
#include "tape/tracing.h"

ad_array adf_leave_with_array(const adf_visit *visit, adf_data *data) {
  if (!visit->workspace) return (ad_array){adf_error_id(visit->status)};
  ad_array array = {adf_expose(visit->workspace, adf_array_node(visit->workspace, data, 0, NULL))};
  adf_leave(visit);
  return array;
}

adf_data *adf_data_for(adf_workspace *workspace, ad_shape shape, const void *values) {
  adf_data *data = workspace ? adf_data_create(workspace, shape, ADF_FLOAT64) : NULL;
  if (!data || adf_check_values(data, values)) return data;
  adf_data_drop_reader(data);
  return NULL;
}

static void add_gradient(adf_data *data, double *gradient) {
  adf_box box = {.rank = data->shape.rank};
  adf_access access = {0};
  bool repeats = false;
  for (int d = 0; d < box.rank && data->size > 0; d++) {
    box.end[d] = data->shape.extents[d];
    access.strides[d] = data->user_shape.strides[d];
    repeats |= access.strides[d] == 0 && box.end[d] > 1;
  }
  if (repeats || !adf_is_one_to_one(&access, &box)) {
    adf_refuse(data->workspace, AD_ERROR_SHAPE,
               "with these strides, elements of the gradient could overlap");
    return;
  }
  if (!adf_check_memory(data, gradient, "gradient")) return;
  data->gradient = gradient;
  data->mode = adf_taped_mode(data->workspace);
  adf_gradients_list(data);
}

static void take_values(adf_data *data, const double *values, double *gradient, bool borrows) {
  if (borrows) {
    adf_loan_begin(data, values);
    if (data->workspace->tape->options.check_borrowed) data->checksum = adf_checksum(data);
  }
  if (gradient) add_gradient(data, gradient);
  if (borrows && adf_reaches_user(data)) {
    data->values = (double *)values;
    memcpy(data->shape.strides, data->user_shape.strides, sizeof data->shape.strides);
  } else {
    data->values = adf_buffer_upload(data, &data->user_shape, values);
  }
}

static ad_array input(ad_tape *tape, const char *caller, ad_shape shape, const double *values,
                      double *gradient, bool borrows) {
  adf_visit visit = adf_enter(tape, caller);
  adf_data *data = adf_data_for(visit.workspace, shape, values);
  if (data) take_values(data, values, gradient, borrows && !tape->stands_in_for_duals);
  ad_array array = adf_leave_with_array(&visit, data);
  /* Memory ran out before the array was listed, so no sweep will write this gradient. Fill it with
   * NaN, so that old contents do not pass for a result. */
  if (adf_error_status(array.id) == AD_ERROR_MEMORY) adf_spoil_on_host(shape, gradient);
  return array;
}

ad_array ad_array_input(ad_tape *tape, ad_shape shape, const double *values, double *gradient) {
  return input(tape, "ad_array_input", shape, values, gradient, false);
}

ad_array ad_array_borrow(ad_tape *tape, ad_shape shape, const double *values, double *gradient) {
  return input(tape, "ad_array_borrow", shape, values, gradient, true);
}

ad_array ad_array_constant(ad_tape *tape, ad_shape shape, const double *values) {
  return input(tape, "ad_array_constant", shape, values, NULL, false);
}

ad_array ad_array_dual(ad_tape *tape, ad_shape shape, const double *values,
                       const double *tangents) {
  adf_visit visit = adf_enter(tape, "ad_array_dual");
  adf_data *data = adf_data_for(visit.workspace, shape, values);
  if (data && !tangents && data->size > 0) {
    adf_refuse(visit.workspace, AD_ERROR_ARGUMENT, "the tangents are a null pointer");
  } else if (data && adf_check_memory(data, tangents, "tangents")) {
    data->mode.id = ad_detail_user_direction();
    data->values = adf_buffer_upload(data, &data->user_shape, values);
    data->tangents = adf_buffer_upload(data, &data->user_shape, tangents);
  }
  return adf_leave_with_array(&visit, data);
}

static adf_data *unfilled_data(adf_workspace *workspace, ad_shape shape, double value) {
  adf_data *data = workspace ? adf_data_create(workspace, shape, ADF_FLOAT64) : NULL;
  if (!data) return NULL;
  data->values = adf_buffer_create(data);
  data->is_unfilled = data->values != NULL;
  data->filler = value;
  return data;
}

adf_data *adf_filled_data(adf_workspace *workspace, ad_shape shape, double value) {
  adf_data *data = unfilled_data(workspace, shape, value);
  if (data) adf_finish_fill(data);
  return data;
}

ad_array ad_array_filled(ad_tape *tape, ad_shape shape, double value) {
  adf_visit visit = adf_enter(tape, "ad_array_filled");
  adf_data *data = unfilled_data(visit.workspace, shape, value);
  if (data && !adf_spares_moves(data)) adf_finish_fill(data);
  return adf_leave_with_array(&visit, data);
}

adf_data *adf_version_of(const adf_visit *visit, ad_array array) {
  if (visit->workspace && adf_is_lasting(array.id)) {
    adf_data *listed = adf_lasting_find(visit->workspace, array.id);
    if (!listed || listed->type == ADF_FLOAT64) return listed;
  }
  const adf_node *node = visit->workspace ? adf_node_of_array(visit->workspace, array) : NULL;
  return node ? node->data : NULL;
}

adf_data *adf_directed_data_of(const adf_visit *visit, ad_array array) {
  adf_data *data = adf_version_of(visit, array);
  return data && adf_run_waiting(visit->workspace) && adf_finish_fill(data) ? data : NULL;
}

adf_data *adf_data_of(const adf_visit *visit, ad_array array) {
  adf_data *data = adf_directed_data_of(visit, array);
  if (!data || !adf_is_directed_data(data)) return data;
  adf_check(visit->workspace,
            adf_refuse_directed(visit->workspace->tape, visit->workspace->caller));
  return NULL;
}

ad_array ad_array_copy(ad_array array) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_copy");
  adf_data *data = adf_version_of(&visit, array);
  if (data) adf_data_add_reader(data);
  return adf_leave_with_array(&visit, data);
}

bool adf_read_values(const adf_data *data, double *values) {
  ad_shape dense = adf_dense(data->shape);
  if (adf_is_dense(&data->shape)) return adf_buffer_download(data, &dense, values, data->values);
  if (data->workspace->engine.executor->on_host) {
    adf_pack_strided(&data->shape, sizeof *values, values, data->values);
    return true;
  }
  double *packed = adf_buffer_clone(data, &data->shape, data->values);
  bool read = packed && adf_buffer_download(data, &dense, values, packed);
  adf_buffer_release(data, packed);
  return read;
}

adf_data *adf_data_to_read(const adf_visit *visit, ad_array array, const void *destination,
                           size_t element) {
  adf_data *data = adf_directed_data_of(visit, array);
  if (!data || data->size == 0) return data;
  if (!destination)
    return adf_refuse(visit->workspace, AD_ERROR_ARGUMENT, "the destination is a null pointer");
  return adf_check_destination(visit->workspace, destination, (size_t)data->size * element) ? data
                                                                                            : NULL;
}

ad_status ad_array_values(ad_array array, double *values) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_values");
  const adf_data *data = adf_data_to_read(&visit, array, values, sizeof *values);
  if (data && adf_destination_shape(data, values).memory == AD_MEMORY_DEVICE)
    adf_buffer_copy(data, values, &data->shape, data->values);
  else if (data && visit.workspace->status == AD_OK)
    adf_read_values(data, values);
  return adf_leave(&visit);
}

ad_status ad_array_tangents(ad_array array, double *tangents) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_tangents");
  const adf_data *data = adf_data_to_read(&visit, array, tangents, sizeof *tangents);
  ad_shape shape = data ? adf_destination_shape(data, tangents) : (ad_shape){0};
  if (data && data->tangents && !data->slopes) {
    adf_buffer_download(data, &shape, tangents, data->tangents);
  } else if (data && visit.workspace->status == AD_OK) {
    bool taped = adf_is_reverse(data->mode) || adf_is_directed_data(data);
    adf_fill_user(data, &shape, tangents, taped ? (double)NAN : 0);
    if (taped)
      adf_refuse(visit.workspace, AD_ERROR_MODE,
                 "the array is taped, so it has no tangents; start from ad_array_dual");
  }
  return adf_leave(&visit);
}

adf_data *adf_any_data_of(adf_workspace *workspace, ad_array array) {
  if (adf_is_lasting(array.id)) return adf_lasting_find(workspace, array.id);
  const adf_node *node = adf_node_of_array(workspace, array);
  return node ? node->data : NULL;
}

void adf_refuse_rank(adf_workspace *workspace, int count, int rank) {
  if (count < 0)
    adf_refuse(workspace, AD_ERROR_SHAPE,
               "the wrong number of indices for a part of an array of rank %d", rank);
  else
    adf_refuse(workspace, AD_ERROR_SHAPE, "%d indices for an array of rank %d", count, rank);
}

/* No element is looked at, so a traced body may ask, and references to elements stay good. */
static ad_status describe(ad_array array, const char *caller, ad_shape *shape) {
  const adf_tracing_hooks *tracing = adf_tracing;
  adf_tracing = NULL;
  adf_visit visit = adf_enter_to_read(array, caller);
  if (visit.workspace) {
    visit.workspace->mirror_calls++;
    const adf_data *data = adf_any_data_of(visit.workspace, array);
    visit.workspace->mirror_calls--;
    if (data) *shape = data->shape;
  }
  adf_tracing = tracing;
  return adf_leave(&visit);
}

ad_shape ad_array_shape(ad_array array) {
  ad_shape shape = {.rank = -1};
  describe(array, "ad_array_shape", &shape);
  memset(shape.strides, 0, sizeof shape.strides);
  return shape;
}

ad_status ad_array_status(ad_array array) {
  return describe(array, "ad_array_status", &(ad_shape){0});
}

/* The call that failed may have been on another tape, so the array itself leads to its own. */
void adf_spoil_array(ad_array array, ad_status status) {
  if (status == AD_OK || adf_kind(array.id) != AD_DETAIL_KIND_HANDLE) return;
  adf_visit visit = adf_enter_by_id(array.id, "ad_store");
  adf_workspace *workspace = visit.workspace;
  adf_node *handle =
      workspace ? adf_node_by_serial(workspace, adf_serial(array.id) - workspace->tape->base)
                : NULL;
  if (handle && handle->kind == ADF_NODE_ARRAY && handle->status == AD_OK) handle->status = status;
  adf_leave(&visit);
}

ad_status ad_array_release(ad_array array) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_release");
  adf_workspace *workspace = visit.workspace;
  if (workspace) adf_drop_mirror(workspace, array);
  if (workspace && adf_is_lasting(array.id)) {
    adf_lasting_release(workspace, array.id);
  } else if (workspace) {
    adf_node *node = adf_node_by_id(workspace, array.id, AD_DETAIL_KIND_HANDLE);
    if (node) adf_node_release(workspace, node);
  }
  adf_graph_collect(&visit);
  return adf_leave(&visit);
}
