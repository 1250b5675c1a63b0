/* Checks in which memory a user's buffers lie, before anything touches them. */
#include "arrays/data.h"

/* Where all that a shape reaches from a buffer lies. Managed memory is wherever it is wanted. */
static ad_memory memory_of(const adf_data *data, const ad_shape *shape, const void *buffer) {
  adf_engine *engine = adf_engine_of(data->workspace);
  if (!engine || engine->executor->on_host) return AD_MEMORY_HOST;
  int64_t below = 0, above = 0, element = (int64_t)adf_type_size(data->type);
  for (int d = 0; d < shape->rank; d++) {
    int64_t reach = (shape->extents[d] - 1) * shape->strides[d];
    *(reach < 0 ? &below : &above) += reach;
  }
  ad_memory memory = shape->memory;
  adf_check_engine(data->workspace,
                   engine->executor->find(engine, (const char *)buffer + below * element,
                                          (size_t)((above - below + 1) * element), &memory));
  return memory;
}

bool adf_check_memory(const adf_data *data, const void *buffer, const char *name) {
  adf_workspace *workspace = data->workspace;
  ad_memory said = data->user_shape.memory;
  if (said == AD_MEMORY_DEVICE && workspace->engine.executor->on_host)
    adf_refuse(
        workspace, AD_ERROR_UNSUPPORTED,
        "the shape says AD_MEMORY_DEVICE, and the %s executor runs on the host; use cuda, or copy "
        "the buffers to the host",
        workspace->engine.executor->name);
  if (buffer && data->size > 0 && memory_of(data, &data->user_shape, buffer) != said)
    adf_refuse(workspace, AD_ERROR_ARGUMENT,
               said == AD_MEMORY_DEVICE
                   ? "the shape says AD_MEMORY_DEVICE, but the buffer of the %s is a host "
                     "pointer; allocate it with cudaMalloc, or drop ad_shape_on_device"
                   : "the buffer of the %s is a device pointer; say so with "
                     "ad_shape_on_device(shape)",
               name);
  return workspace->status == AD_OK;
}

bool adf_check_values(const adf_data *data, const void *values) {
  if (!values && data->size > 0)
    return adf_refuse(data->workspace, AD_ERROR_ARGUMENT, "the values are a null pointer");
  return adf_check_memory(data, values, "values");
}

ad_shape adf_destination_shape(const adf_data *data, const double *destination) {
  ad_shape shape = adf_dense(data->shape);
  if (data->size > 0) shape.memory = memory_of(data, &shape, destination);
  return shape;
}
