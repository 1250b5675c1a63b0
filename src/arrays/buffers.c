/* Moves the elements of whole arrays, wherever the executor keeps them. */
#include "arrays/data.h"
#include "runtime/launch.h"

static size_t bytes_of(const adf_data *data) {
  return (size_t)data->size * adf_type_size(data->type);
}

void *adf_buffer_create(const adf_data *data) {
  adf_engine *engine = adf_engine_of(data->workspace);
  void *buffer = NULL;
  atomic_fetch_add_explicit(&data->workspace->tape->array_bytes_made, bytes_of(data),
                            memory_order_relaxed);
  if (engine)
    adf_check_engine(data->workspace, engine->executor->allocate(engine, bytes_of(data), &buffer));
  return buffer;
}

void adf_buffer_release(const adf_data *data, void *buffer) {
  adf_engine *engine = &data->workspace->engine;
  if (buffer) engine->executor->release(engine, buffer);
}

/* Stores the source, or else the number, into every element. A null shape is dense. */
static bool move(const adf_data *data, const char *what, adf_code code, const ad_shape *to_shape,
                 double *buffer, const ad_shape *shape, const double *source, double number) {
  adf_box box = {.rank = 1, .end = {data->size}};
  adf_access to = {.buffer = buffer, .size = data->size, .strides = {1}};
  adf_access from = {.buffer = (double *)source, .type = (int32_t)data->type, .strides = {1}};
  const ad_shape *strided = to_shape ? to_shape : shape;
  if (strided && !adf_is_dense(strided)) {
    ad_shape dense = adf_dense(*strided);
    box.rank = dense.rank;
    for (int d = 0; d < dense.rank; d++) {
      box.end[d] = dense.extents[d];
      to.strides[d] = (to_shape ? to_shape : &dense)->strides[d];
      from.strides[d] = (shape ? shape : &dense)->strides[d];
    }
  }
  return adf_run_move(data->workspace, what, &box, code, &to, &from, number);
}

void *adf_buffer_upload(const adf_data *data, const ad_shape *shape, const void *host) {
  adf_workspace *workspace = data->workspace;
  adf_engine *engine = &workspace->engine;
  void *buffer = adf_buffer_create(data), *packed = NULL;
  if (!buffer || data->size == 0) return buffer;
  if (shape->memory == AD_MEMORY_DEVICE) {
    adf_buffer_copy(data, buffer, shape, host);
    return buffer;
  }
  if (!adf_is_dense(shape)) {
    packed = adf_workspace_take(workspace, bytes_of(data), 1);
    if (packed) adf_pack_strided(shape, adf_type_size(data->type), packed, host);
    host = packed;
  }
  if (host)
    adf_check_engine(workspace, engine->executor->upload(engine, buffer, host, bytes_of(data)));
  adf_workspace_give(workspace, packed);
  return buffer;
}

bool adf_buffer_download(const adf_data *data, const ad_shape *shape, void *host,
                         const void *buffer) {
  adf_workspace *workspace = data->workspace;
  adf_engine *engine = adf_engine_of(workspace);
  if (!engine || data->size == 0) return engine != NULL;
  if (shape->memory == AD_MEMORY_DEVICE)
    return move(data, "copy", ADF_ASSIGN, shape, host, NULL, buffer, 0);
  void *dense = adf_is_dense(shape) ? host : adf_workspace_take(workspace, bytes_of(data), 1);
  bool copied = dense && adf_check_engine(workspace, engine->executor->download(
                                                         engine, dense, buffer, bytes_of(data)));
  if (dense == host) return copied;
  if (copied) adf_unpack_strided(shape, adf_type_size(data->type), host, dense);
  adf_workspace_give(workspace, dense);
  return copied;
}

bool adf_buffer_fill(const adf_data *data, double *buffer, double value) {
  return move(data, "fill", ADF_ASSIGN, NULL, buffer, NULL, NULL, value);
}

bool adf_buffer_copy(const adf_data *data, double *buffer, const ad_shape *shape,
                     const double *source) {
  return move(data, "copy", ADF_ASSIGN, NULL, buffer, shape, source, 0);
}

bool adf_buffer_add(const adf_data *data, double *buffer, const double *source) {
  return move(data, "sum of adjoints", ADF_ADD, NULL, buffer, NULL, source, 0);
}

double *adf_buffer_clone(const adf_data *data, const ad_shape *shape, const double *source) {
  double *buffer = adf_buffer_create(data);
  if (buffer) adf_buffer_copy(data, buffer, shape, source);
  return buffer;
}

bool adf_fill_user(const adf_data *data, const ad_shape *shape, double *buffer, double value) {
  if (shape->memory == AD_MEMORY_DEVICE)
    return move(data, "fill", ADF_ASSIGN, shape, buffer, NULL, NULL, value);
  for (int64_t k = 0; k < data->size; k++) buffer[adf_offset_in(shape, k)] = value;
  return true;
}

uint64_t adf_buffer_digest(const adf_data *data, const ad_shape *shape, const double *buffer) {
  uint64_t digest = 0;
  double *packed = adf_is_dense(shape) ? NULL : adf_buffer_clone(data, shape, buffer);
  adf_engine *engine = adf_engine_of(data->workspace);
  if (engine && data->size > 0)
    adf_check_engine(data->workspace, engine->executor->digest(engine, packed ? packed : buffer,
                                                               data->size, &digest));
  adf_buffer_release(data, packed);
  return digest;
}
