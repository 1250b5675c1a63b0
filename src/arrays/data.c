/* The shapes and lifetimes of arrays' versions. */
#include "arrays/data.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/history.h"
#include "arrays/loans.h"

ad_shape adf_dense(ad_shape shape) {
  int64_t stride = 1;
  shape.memory = AD_MEMORY_HOST;
  for (int d = AD_MAX_RANK - 1; d >= 0; d--) {
    if (d >= shape.rank) shape.extents[d] = 0;
    shape.strides[d] = d < shape.rank ? stride : 0;
    if (d < shape.rank && shape.extents[d] > 0) stride *= shape.extents[d];
  }
  return shape;
}

bool adf_is_dense(const ad_shape *shape) {
  int64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; d--) {
    if (shape->extents[d] <= 1) continue;
    if (shape->strides[d] != stride) return false;
    stride *= shape->extents[d];
  }
  return true;
}

/* Checks a user's shape, fills in its strides, and gives its number of elements. */
static bool check_shape(adf_workspace *workspace, ad_shape *shape, int64_t *size) {
  if (shape->rank < 0 || shape->rank > AD_MAX_RANK)
    return adf_refuse(workspace, shape->rank < 0 ? AD_ERROR_SHAPE : AD_ERROR_LIMIT,
                      "a shape has 0 to %d extents, and as many strides; this has rank %d",
                      AD_MAX_RANK, shape->rank);
  if (shape->memory != AD_MEMORY_HOST && shape->memory != AD_MEMORY_DEVICE)
    return adf_refuse(workspace, AD_ERROR_ARGUMENT,
                      "a shape's memory is AD_MEMORY_HOST or AD_MEMORY_DEVICE, not %d",
                      (int)shape->memory);
  int64_t product = 1; /* of the extents that are not 0 */
  bool strided = shape->strides[0] == AD_DETAIL_REPEATED, empty = false;
  if (strided) shape->strides[0] = 0;
  for (int d = 0; d < shape->rank; d++) {
    int64_t extent = shape->extents[d], stride = shape->strides[d];
    if (extent < 0)
      return adf_refuse(workspace, AD_ERROR_ARGUMENT, "extent %d is negative (%" PRId64 ")", d,
                        extent);
    if (extent > ADF_MAX_ELEMENTS / product)
      return adf_refuse(workspace, AD_ERROR_LIMIT, "an array holds at most 2^40 elements");
    int64_t widest = ADF_LARGEST_INDEX / AD_MAX_RANK / (extent + 1);
    if (stride > widest || stride < -widest)
      return adf_refuse(workspace, AD_ERROR_LIMIT,
                        "stride %d (%" PRId64 ") reaches beyond any memory", d, stride);
    product *= extent ? extent : 1;
    empty |= extent == 0;
    strided |= stride != 0;
  }
  if (!strided) memcpy(shape->strides, adf_dense(*shape).strides, sizeof shape->strides);
  *size = empty ? 0 : product;
  return workspace->status == AD_OK;
}

static void copy_strided(const ad_shape *shape, size_t element, char *to, const int64_t *to_strides,
                         const char *from, const int64_t *from_strides) {
  int64_t at[AD_MAX_RANK] = {0}, to_offset = 0, from_offset = 0;
  for (int d = 0; d < shape->rank; d++)
    if (shape->extents[d] == 0) return;
  for (int d = 0; d >= 0;) {
    memcpy(to + to_offset * (int64_t)element, from + from_offset * (int64_t)element, element);
    for (d = shape->rank - 1; d >= 0; d--) {
      int64_t steps = ++at[d] < shape->extents[d] ? 1 : 1 - at[d];
      to_offset += steps * to_strides[d];
      from_offset += steps * from_strides[d];
      if (steps == 1) break;
      at[d] = 0;
    }
  }
}

void adf_pack_strided(const ad_shape *shape, size_t element, void *dense, const void *strided) {
  copy_strided(shape, element, dense, adf_dense(*shape).strides, strided, shape->strides);
}

void adf_unpack_strided(const ad_shape *shape, size_t element, void *strided, const void *dense) {
  copy_strided(shape, element, strided, shape->strides, dense, adf_dense(*shape).strides);
}

int64_t adf_offset_in(const ad_shape *shape, int64_t position) {
  int64_t offset = 0;
  for (int d = shape->rank - 1; d > 0; d--) {
    offset += position % shape->extents[d] * shape->strides[d];
    position /= shape->extents[d];
  }
  return offset + position * shape->strides[0];
}

void adf_spoil_on_host(ad_shape shape, double *buffer) {
  adf_workspace silent = {.caller = ""};
  int64_t size = 0;
  if (!buffer || !check_shape(&silent, &shape, &size) || shape.memory != AD_MEMORY_HOST) return;
  for (int64_t k = 0; k < size; k++) buffer[adf_offset_in(&shape, k)] = NAN;
}

adf_data *adf_data_create(adf_workspace *workspace, ad_shape shape, adf_type type) {
  int64_t size = 0;
  if (!check_shape(workspace, &shape, &size) || !adf_engine_of(workspace)) return NULL;
  adf_data *data = adf_workspace_take(workspace, 1, sizeof *data);
  if (data)
    *data = (adf_data){.workspace = workspace,
                       .holders = 1,
                       .readers = 1,
                       .causes.label = workspace->tape->labels.text,
                       .type = type,
                       .shape = adf_dense(shape),
                       .user_shape = shape,
                       .size = size};
  return data;
}

void adf_data_hold(adf_data *data) { data->holders++; }

void adf_data_drop(adf_data *data) {
  if (data && --data->holders == 0) adf_workspace_give(data->workspace, data);
}

void adf_data_add_reader(adf_data *data) {
  data->readers++;
  data->holders++;
}

// NOLINTNEXTLINE(misc-no-recursion): slopes have no slopes
void adf_data_drop_reader(adf_data *data) {
  if (data && --data->readers == 0) {
    adf_loan_end(data);
    if (data->history) adf_history_leave(data);
    if (data->values != data->lent) adf_buffer_release(data, data->values);
    adf_buffer_release(data, data->tangents);
    adf_workspace_give(data->workspace, data->summary);
    if (data->dependences) adf_workspace_give(data->workspace, data->dependences);
    if (data->slopes) adf_data_drop_reader(data->slopes);
    data->dependences = NULL;
    data->slopes = NULL;
    adf_workspace_give(data->workspace, data->few_values);
    data->few_values = NULL;
    data->values = data->tangents = NULL;
    data->summary = NULL;
  }
  adf_data_drop(data);
}
