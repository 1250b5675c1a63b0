/* Between arrays and scalars, so that a code can convert one loop at a time. */
#include "arrays/arrays.h"
#include "arrays/directed.h"
#include "arrays/gradients.h"
#include "arrays/planes.h"
#include "runtime/origins/origins.h"
#include "tape/entry.h"

static double *host_buffer(const adf_data *data) {
  return adf_workspace_take(data->workspace, (size_t)data->size, sizeof(double));
}

static void drop(void *data) { adf_data_drop(data); }

static ad_status reverse_pack(ad_sweep *sweep, void *held) {
  adf_data *data = held;
  if (!data->adjoint) return AD_OK;
  adf_visit visit = adf_enter_unchecked(data->workspace, "ad_backward");
  double *adjoints = host_buffer(data);
  if (adjoints && adf_buffer_download(data, &data->shape, adjoints, data->adjoint))
    ad_sweep_add_input_adjoints(sweep, adjoints);
  if (data->workspace->tape->trace) adf_trace_reverse_pack(data, sweep);
  adf_workspace_give(data->workspace, adjoints);
  adf_adjoint_pass_on(data, NULL);
  return adf_leave(&visit);
}

static ad_status reverse_unpack(ad_sweep *sweep, void *held) {
  adf_data *data = held;
  adf_visit visit = adf_enter_unchecked(data->workspace, "ad_backward");
  ad_shape dense = adf_dense(data->shape);
  adf_data scalars = {.workspace = data->workspace, .size = data->size};
  scalars.adjoint = adf_buffer_upload(data, &dense, adf_output_adjoints(sweep));
  adf_adjoint_pass_on(&scalars, data);
  if (data->workspace->tape->trace) adf_trace_reverse_unpack(data, sweep);
  return adf_leave(&visit);
}

/* Records a step between an array and its scalars: the inputs, or else the outputs. */
static const adf_entry *record(adf_data *data, const ad_real *inputs) {
  adf_workspace *workspace = data->workspace;
  ad_external function = {.name = workspace->caller,
                          .reverse = inputs ? reverse_pack : reverse_unpack,
                          .destroy = drop};
  adf_entry *entry = NULL;
  if (workspace->status != AD_OK ||
      !adf_check(workspace, adf_entry_create(workspace->tape, &function, data,
                                             inputs ? data->size : 0, &entry)))
    return NULL;
  entry->batch_rules = inputs ? &adf_rules_of_packing : &adf_rules_of_unpacking;
  if (inputs) adf_entry_bind_all(entry, inputs);
  if (!adf_check(workspace, adf_entry_commit(entry, inputs ? 0 : data->size))) return NULL;
  adf_data_hold(data);
  adf_gradients_list(data);
  return entry;
}

static void pack(adf_data *data, const ad_real *x) {
  adf_workspace *workspace = data->workspace;
  adf_mode mode = adf_mode_of_all(data->size, x);
  if (!adf_check(workspace, adf_mode_status(mode))) return;
  if (mode.id != 0 && !adf_is_forward(mode) &&
      (!adf_is_reverse(mode) || mode.tape != workspace->tape)) {
    adf_refuse(workspace, AD_ERROR_TAPE, "the scalars belong to another tape, or to a loop's body");
    return;
  }
  double *numbers = host_buffer(data);
  if (!numbers) return;
  data->mode = mode;
  for (int64_t k = 0; k < data->size; k++) numbers[k] = x[k].value;
  data->values = adf_buffer_upload(data, &data->shape, numbers);
  if (adf_is_forward(mode)) {
    for (int64_t k = 0; k < data->size; k++) numbers[k] = ad_tangent(x[k]);
    data->tangents = adf_buffer_upload(data, &data->shape, numbers);
  }
  adf_workspace_give(workspace, numbers);
  if (adf_is_reverse(mode)) record(data, x);
  if (workspace->tape->trace) adf_trace_pack(data, x);
}

ad_array ad_array_pack(ad_tape *tape, ad_shape shape, const ad_real *x) {
  adf_visit visit = adf_enter(tape, "ad_array_pack");
  if (!visit.workspace) return adf_leave_with_array(&visit, NULL);
  if (shape.memory == AD_MEMORY_DEVICE)
    adf_refuse(visit.workspace, AD_ERROR_ARGUMENT, "scalars live on the host; give a host's shape");
  adf_data *data = adf_data_for(visit.workspace, shape, x);
  ad_real *dense = NULL;
  if (data && !adf_is_dense(&data->user_shape)) {
    dense = adf_workspace_take(visit.workspace, (size_t)data->size, sizeof *dense);
    if (dense) adf_pack_strided(&data->user_shape, sizeof *x, dense, x);
  }
  if (data && visit.workspace->status == AD_OK && adf_has_directed(tape))
    adf_pack_directed(data, dense ? dense : x, pack);
  else if (data && visit.workspace->status == AD_OK)
    pack(data, dense ? dense : x);
  if (dense) adf_workspace_give(visit.workspace, dense);
  return adf_leave_with_array(&visit, data);
}

static void unpack(adf_data *data, ad_real *x) {
  adf_workspace *workspace = data->workspace;
  double *numbers = host_buffer(data);
  bool has_values = numbers && adf_read_values(data, numbers);
  for (int64_t k = 0; k < data->size; k++)
    x[k] = ad_constant(has_values ? numbers[k] : (double)NAN);
  if (has_values && data->tangents &&
      adf_buffer_download(data, &data->shape, numbers, data->tangents))
    for (int64_t k = 0; k < data->size; k++)
      x[k] = (ad_real){x[k].value, numbers[k], data->mode.id};
  adf_workspace_give(workspace, numbers);

  const adf_entry *entry = adf_is_reverse(data->mode) ? record(data, NULL) : NULL;
  for (int64_t k = 0; k < data->size && entry; k++) x[k] = adf_entry_output(entry, k, x[k].value);
  if (workspace->status == AD_OK && workspace->tape->trace) adf_trace_unpack(data, x);
  for (int64_t k = 0; k < data->size && workspace->status != AD_OK; k++)
    x[k] = adf_error_value(x[k].value, workspace->status);
}

ad_status ad_array_unpack(ad_array array, ad_real *x) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_unpack");
  adf_data *data = adf_data_to_read(&visit, array, x, sizeof *x);
  if (data && adf_is_directed_data(data))
    adf_unpack_directed(data, x, unpack);
  else if (data)
    unpack(data, x);
  return adf_leave(&visit);
}
