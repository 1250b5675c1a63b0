/* See planes.h. */
#include "arrays/planes.h"

#include <string.h>

#include "arrays/history.h"

bool adf_planes_begin(adf_data *data, int width, bool *fresh) {
  *fresh = !data->planes;
  if (data->planes) return true;
  data->planes = adf_workspace_take(data->workspace, ADF_BATCH, sizeof *data->planes);
  for (int d = 0; d < ADF_BATCH && data->planes; d++)
    data->planes[d] = d < width ? adf_buffer_create(data) : NULL;
  if (data->workspace->status != AD_OK) adf_planes_free(data);
  return data->planes != NULL;
}

double **adf_planes_of(adf_data *data, int width) {
  bool fresh, is_sound = adf_planes_begin(data, width, &fresh);
  for (int d = 0; d < width && fresh && is_sound; d++)
    is_sound = adf_buffer_fill(data, data->planes[d], 0);
  return is_sound ? data->planes : NULL;
}

void adf_planes_free(adf_data *data) {
  if (!data->planes) return;
  for (int d = 0; d < ADF_BATCH; d++) adf_buffer_release(data, data->planes[d]);
  adf_workspace_give(data->workspace, (void *)data->planes);
  data->planes = NULL;
}

bool adf_planes_pass_on(adf_data *from, adf_data *to, int width) {
  bool passed = true;
  if (to && !to->planes) {
    to->planes = from->planes;
    from->planes = NULL;
  }
  for (int d = 0; d < width && from->planes && to && passed; d++)
    passed = adf_buffer_add(to, to->planes[d], from->planes[d]);
  adf_planes_free(from);
  return passed;
}

/* A stand-in for a version, to hold planes that are then passed on to it. */
static adf_data like(const adf_data *data) {
  return (adf_data){.workspace = data->workspace,
                    .type = data->type,
                    .shape = adf_dense(data->shape),
                    .size = data->size};
}

bool adf_planes_add(adf_data *data, int width, const double *numbers, int64_t stride) {
  adf_data added = like(data);
  added.planes = adf_workspace_take(data->workspace, ADF_BATCH, sizeof *added.planes);
  for (int d = 0; d < ADF_BATCH && added.planes; d++)
    added.planes[d] =
        d < width ? adf_buffer_upload(data, &added.shape, numbers + d * stride) : NULL;
  const bool is_sound = data->workspace->status == AD_OK;
  return adf_planes_pass_on(&added, is_sound ? data : NULL, width) && is_sound;
}

bool adf_planes_read(const adf_data *data, int width, double *numbers, int64_t stride) {
  const ad_shape dense = adf_dense(data->shape);
  bool is_sound = true;
  for (int d = 0; d < width && is_sound; d++) {
    if (data->planes)
      is_sound = adf_buffer_download(data, &dense, numbers + d * stride, data->planes[d]);
    else
      memset(numbers + d * stride, 0, (size_t)data->size * sizeof *numbers);
  }
  return is_sound;
}

ad_status adf_planes_end(adf_attachment *attachment, ad_status status) {
  adf_workspace *workspace = (adf_workspace *)attachment;
  const adf_visit visit = adf_enter_unchecked(workspace, "a batch of directions");
  workspace->status = status;
  adf_histories_restore(workspace);
  for (adf_data *data = workspace->listed; data; data = data->next_listed) adf_planes_free(data);
  workspace->sweeps++;
  return adf_leave(&visit);
}

/* Between planes and the bundles of an entry's scalars, which are its inputs or else its outputs.
 * The host's own planes are used where they lie, and a device's go through a copy. */

static ad_status scalars_to_planes(const adf_entry *entry, adf_batch *batch) {
  adf_data *data = entry->data, made = like(data);
  const adf_visit visit = adf_enter_unchecked(data->workspace, entry->function.name);
  const bool on_host = data->workspace->engine.executor->on_host;
  const int width = batch->width;
  bool fresh;
  double *rows[ADF_BATCH], *copy = on_host ? NULL
                                           : adf_workspace_take(data->workspace, (size_t)data->size,
                                                                (size_t)width * sizeof *copy);
  if (on_host ? !adf_planes_begin(&made, width, &fresh) : !copy) return adf_leave(&visit);
  for (int d = 0; d < width; d++) rows[d] = copy ? copy + d * data->size : made.planes[d];
  for (int64_t k = 0; k < data->size; k++) {
    adf_bundle bundle = {{0}};
    if (entry->input_count > 0)
      adf_add_input_tangents(batch, entry, k, &bundle);
    else
      bundle = *adf_output_bundle(batch, entry, k);
    for (int d = 0; d < width; d++) rows[d][k] = bundle.at[d];
  }
  if (copy)
    adf_planes_add(data, width, copy, data->size);
  else
    adf_planes_pass_on(&made, data, width);
  adf_workspace_give(data->workspace, copy);
  return adf_leave(&visit);
}

static ad_status planes_to_scalars(const adf_entry *entry, adf_batch *batch) {
  adf_data *data = entry->data;
  const bool is_packing = entry->input_count > 0;
  if (is_packing && !data->planes) return AD_OK;
  const adf_visit visit = adf_enter_unchecked(data->workspace, entry->function.name);
  const int width = data->planes ? batch->width : 0;
  double *rows[ADF_BATCH], *copy = NULL;
  if (width > 0 && !data->workspace->engine.executor->on_host)
    copy = adf_workspace_take(data->workspace, (size_t)data->size, (size_t)width * sizeof *copy);
  if (copy) adf_planes_read(data, width, copy, data->size);
  for (int d = 0; d < width; d++) rows[d] = copy ? copy + d * data->size : data->planes[d];
  for (int64_t k = 0; k < data->size && data->workspace->status == AD_OK; k++) {
    adf_bundle bundle = {{0}};
    for (int d = 0; d < width; d++) bundle.at[d] = rows[d][k];
    if (is_packing)
      adf_add_input_adjoints(batch, entry, k, &bundle);
    else
      *adf_output_bundle(batch, entry, k) = bundle;
  }
  adf_workspace_give(data->workspace, copy);
  if (is_packing || data->last_reader == entry) adf_planes_free(data);
  return adf_leave(&visit);
}

static void announce_reader(const adf_entry *entry, struct adf_route *route) {
  (void)route;
  ((adf_data *)entry->data)->last_reader = entry;
}

const adf_batch_rules adf_rules_of_packing = {scalars_to_planes, planes_to_scalars, NULL, false};
const adf_batch_rules adf_rules_of_unpacking = {planes_to_scalars, scalars_to_planes,
                                                announce_reader, false};
