/* The causes of arrays' elements, and their way to and from scalars. */
#include <string.h>

#include "arrays/arrays.h"
#include "runtime/origins/origins.h"
#include "runtime/origins/replay.h"

double *adf_host_copy(adf_workspace *workspace, const adf_data *data, const double *dense) {
  adf_data own = {.workspace = workspace, .type = data->type, .size = data->size};
  ad_shape shape = adf_dense(data->shape);
  double *copy = dense ? adf_workspace_take(workspace, (size_t)data->size, sizeof *copy) : NULL;
  if (copy && adf_buffer_download(&own, &shape, copy, dense)) return copy;
  adf_workspace_give(workspace, copy);
  return NULL;
}

double *adf_host_values(adf_workspace *workspace, const adf_data *data) {
  if (data->type == ADF_FLOAT64 && adf_is_dense(&data->shape))
    return adf_host_copy(workspace, data, data->values);
  if (data->type == ADF_FLOAT64) {
    double *copy = adf_workspace_take(workspace, (size_t)data->size, sizeof *copy);
    if (copy) adf_read_values(data, copy);
    return copy;
  }
  double *copy = adf_host_copy(workspace, data, data->values);
  for (int64_t k = copy ? data->size : 0; k-- > 0;) {
    int32_t narrow;
    int64_t wide;
    if (data->type == ADF_INT32)
      memcpy(&narrow, (char *)copy + (size_t)k * sizeof narrow, sizeof narrow), wide = narrow;
    else
      memcpy(&wide, copy + k, sizeof wide);
    copy[k] = (double)wide;
  }
  return copy;
}

bool adf_all_finite(int64_t count, const double *numbers) {
  for (int64_t k = 0; numbers && k < count; k++)
    if (!isfinite(numbers[k])) return false;
  return true;
}

/* Causes belong to one recording, and those of adjoints to one sweep. */
static bool has_causes(const ad_tape *tape, const adf_data *data, adf_aspect aspect) {
  bool is_old = aspect == ADF_DERIVATIVES && adf_is_reverse(data->mode) &&
                data->causes.sweep != adf_trace_sweeps(tape);
  return data->causes.recording == tape->first_id && data->causes.of[aspect] && !is_old;
}

const adf_cause *adf_element_cause(const ad_tape *tape, const adf_data *data, adf_aspect aspect,
                                   int64_t element) {
  return has_causes(tape, data, aspect) ? data->causes.of[aspect][element] : NULL;
}

adf_traced adf_element(ad_tape *tape, const adf_data *data, adf_aspect aspect, int64_t element,
                       double number) {
  if (isfinite(number)) return (adf_traced){number, NULL};
  const adf_cause *known = adf_element_cause(tape, data, aspect, element);
  if (known) return (adf_traced){number, known};
  int64_t index[AD_MAX_RANK];
  for (int d = data->shape.rank - 1; d >= 0; d--) {
    index[d] = element % data->shape.extents[d];
    element /= data->shape.extents[d];
  }
  bool is_adjoint = aspect == ADF_DERIVATIVES && adf_is_reverse(data->mode);
  const adf_site site = {.name = is_adjoint             ? "sum of adjoints"
                                 : aspect == ADF_VALUES ? "input"
                                                        : "input tangent",
                         .label = data->causes.label,
                         .rank = data->shape.rank,
                         .index = index,
                         .order = is_adjoint ? UINT64_MAX : 0,
                         .is_border = true};
  return (adf_traced){number, adf_trace_birth(tape, &site, ADF_OF_VALUE, number)};
}

void adf_element_set(adf_data *data, adf_aspect aspect, int64_t element, const adf_cause *cause) {
  ad_tape *tape = data->workspace->tape;
  adf_causes *causes = &data->causes;
  if (!has_causes(tape, data, aspect)) {
    if (!cause) return;
    if (causes->recording != tape->first_id) causes->of[0] = causes->of[1] = NULL;
    causes->recording = tape->first_id;
    if (aspect == ADF_DERIVATIVES) causes->sweep = adf_trace_sweeps(tape);
    size_t size = (size_t)data->size;
    if (causes->of[aspect])
      memset((void *)causes->of[aspect], 0, size * sizeof(adf_cause *));
    else
      causes->of[aspect] = adf_trace_take(tape, size, sizeof(adf_cause *));
  }
  if (causes->of[aspect]) causes->of[aspect][element] = cause;
}

void adf_element_blame(adf_data *data, adf_aspect aspect, int64_t element, const adf_cause *cause) {
  const adf_cause *known = adf_element_cause(data->workspace->tape, data, aspect, element);
  adf_element_set(data, aspect, element, adf_earlier(known, cause));
}

void adf_trace_array_gradient(const adf_data *data) {
  ad_tape *tape = data->workspace->tape;
  double *adjoints = adf_host_copy(data->workspace, data, data->adjoint);
  for (int64_t k = 0; adjoints && k < data->size; k++)
    adf_trace_gradient(tape, adf_element(tape, data, ADF_DERIVATIVES, k, adjoints[k]).cause);
  adf_workspace_give(data->workspace, adjoints);
}

void adf_trace_gradients(const adf_workspace *workspace) {
  for (const adf_data *data = workspace->listed; data; data = data->next_listed)
    if (data->gradient) adf_trace_array_gradient(data);
}

void adf_trace_seeded_arrays(adf_workspace *workspace) {
  ad_tape *tape = workspace->tape;
  for (const adf_data *data = workspace->listed; data; data = data->next_listed) {
    double *seeds = data->values ? adf_host_copy(workspace, data, data->adjoint) : NULL;
    double *values = seeds ? adf_host_values(workspace, data) : NULL;
    for (int64_t k = 0; values && k < data->size; k++)
      if (seeds[k] != 0)
        adf_trace_gradient(tape, adf_element(tape, data, ADF_VALUES, k, values[k]).cause);
    adf_workspace_give(workspace, seeds);
    adf_workspace_give(workspace, values);
  }
}

void adf_trace_pack(adf_data *data, const ad_real *x) {
  ad_tape *tape = data->workspace->tape;
  for (int64_t k = 0; k < data->size; k++) {
    adf_element_set(data, ADF_VALUES, k, adf_trace_value(tape, x[k]));
    adf_element_set(data, ADF_DERIVATIVES, k, adf_trace_tangent(tape, x[k]));
  }
}

void adf_trace_unpack(const adf_data *data, const ad_real *x) {
  ad_tape *tape = data->workspace->tape;
  for (int64_t k = 0; k < data->size; k++)
    adf_trace_set(
        tape, x[k], adf_element(tape, data, ADF_VALUES, k, x[k].value).cause,
        data->tangents ? adf_element(tape, data, ADF_DERIVATIVES, k, x[k].scale).cause : NULL);
}

void adf_trace_reverse_pack(const adf_data *data, const ad_sweep *sweep) {
  ad_tape *tape = data->workspace->tape;
  const adf_entry *entry = adf_entry_of(sweep);
  double *adjoints = adf_host_copy(data->workspace, data, data->adjoint);
  for (int64_t k = 0; adjoints && k < data->size; k++)
    if (entry->scales[k] != 0)
      adf_trace_blame(tape, entry->indices[k],
                      adf_element(tape, data, ADF_DERIVATIVES, k, adjoints[k]).cause);
  adf_workspace_give(data->workspace, adjoints);
}

void adf_trace_reverse_unpack(adf_data *data, const ad_sweep *sweep) {
  uint64_t first = adf_entry_of(sweep)->first_output;
  for (int64_t k = 0; k < data->size; k++)
    adf_element_blame(data, ADF_DERIVATIVES, k,
                      adf_trace_adjoint(data->workspace->tape, first + (uint64_t)k));
}
