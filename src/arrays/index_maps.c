/* Copies an index map once, and keeps its bounds, so that kernels need not check each lookup. */
#include <inttypes.h>
#include <string.h>

#include "arrays/lasting.h"
#include "tape/base/threads.h"

static int64_t element_of(const adf_data *data, const void *dense, int64_t k) {
  return data->type == ADF_INT32 ? ((const int32_t *)dense)[k] : ((const int64_t *)dense)[k];
}

/* An assignment through a map without repeats needs no check when it runs. Repeats are sought with
 * a bit for each possible value, if those take no more memory than a few such maps. */
static bool is_injective(const adf_data *data, const void *dense) {
  enum { MOST_BITS_FOR_AN_ELEMENT = 256 };
  int64_t low = (int64_t)data->bounds.low, span = (int64_t)data->bounds.high - low + 1;
  if (span < data->size || span > MOST_BITS_FOR_AN_ELEMENT * data->size) return false;
  size_t bytes = (size_t)span / 8 + 1;
  uint8_t *seen = adf_workspace_take(data->workspace, bytes, 1);
  if (!seen) return false;
  memset(seen, 0, bytes);
  bool repeats = false;
  for (int64_t k = 0; k < data->size && !repeats; k++) {
    int64_t bit = element_of(data, dense, k) - low;
    repeats = seen[bit / 8] >> bit % 8 & 1;
    seen[bit / 8] |= (uint8_t)(1 << bit % 8);
  }
  adf_workspace_give(data->workspace, seen);
  return !repeats;
}

static void summarize(adf_data *data, const void *dense) {
  int64_t runs = adf_pieces(data->size, ADF_SUMMARY_RUN);
  data->summary = adf_workspace_take(data->workspace, (size_t)runs, sizeof *data->summary);
  for (int64_t run = 0; run < runs && data->summary; run++) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t k = run * ADF_SUMMARY_RUN; k < adf_lesser((run + 1) * ADF_SUMMARY_RUN, data->size);
         k++) {
      int64_t value = element_of(data, dense, k);
      low = adf_lesser(low, value);
      high = adf_greater(high, value);
    }
    if (low < -ADF_LARGEST_INDEX || high > ADF_LARGEST_INDEX)
      adf_refuse(data->workspace, AD_ERROR_LIMIT, "%" PRId64 " is too large for an index",
                 high > ADF_LARGEST_INDEX ? high : low);
    data->summary[run] = (adf_interval){(double)low, (double)high};
    data->bounds = run ? adf_hull(data->bounds, data->summary[run]) : data->summary[0];
  }
}

/* A traced body that makes a plain number of a flag gets a path for each value that occurs. */
static void list_few_values(adf_data *data, const void *dense) {
  double values[ADF_MOST_FEW_VALUES];
  int count = 0, latest = 0;
  for (int64_t k = 0; k < data->size; k++) {
    double value = (double)element_of(data, dense, k);
    if (count > 0 && values[latest] == value) continue;
    for (latest = 0; latest < count && values[latest] != value;) latest++;
    if (latest == ADF_MOST_FEW_VALUES) return;
    if (latest == count) values[count++] = value;
  }
  data->few_values = adf_workspace_take(data->workspace, (size_t)count, sizeof *values);
  if (data->few_values) memcpy(data->few_values, values, (size_t)count * sizeof *values);
  data->few_value_count = data->few_values ? count : 0;
}

static adf_interval steps_of(const adf_data *data, const void *dense) {
  int64_t low = 0, high = 0;
  for (int64_t k = 1; k < data->size && data->workspace->status == AD_OK; k++) {
    int64_t step = element_of(data, dense, k) - element_of(data, dense, k - 1);
    low = k == 1 ? step : adf_lesser(low, step);
    high = k == 1 ? step : adf_greater(high, step);
  }
  return (adf_interval){(double)low, (double)high};
}

static void copy_in(adf_data *data, const void *values) {
  size_t element = adf_type_size(data->type);
  void *packed = NULL;
  if (!adf_is_dense(&data->user_shape)) {
    packed = adf_workspace_take(data->workspace, (size_t)data->size, element);
    if (!packed) return;
    adf_pack_strided(&data->user_shape, element, packed, values);
  }
  summarize(data, packed ? packed : values);
  data->is_injective =
      data->workspace->status == AD_OK && is_injective(data, packed ? packed : values);
  data->steps = steps_of(data, packed ? packed : values);
  if (data->size > 0) list_few_values(data, packed ? packed : values);
  data->values = adf_buffer_upload(data, &data->shape, packed ? packed : values);
  adf_workspace_give(data->workspace, packed);
}

/* The bounds are found on the host. A device's map comes there as doubles, by a kernel that follows
 * its strides, and any number that those would round is too large anyway. */
static void copy_from_device(adf_data *data, const void *values) {
  adf_data numbers = {.workspace = data->workspace, .type = ADF_FLOAT64, .size = data->size};
  double *packed = adf_buffer_create(&numbers);
  char *host = adf_workspace_take(data->workspace, (size_t)data->size, sizeof(double));
  if (host && adf_buffer_copy(data, packed, &data->user_shape, values) &&
      adf_buffer_download(&numbers, &data->shape, host, packed)) {
    size_t element = adf_type_size(data->type);
    for (size_t k = 0; k < (size_t)data->size; k++) {
      double number;
      memcpy(&number, host + k * sizeof number, sizeof number);
      int64_t wide = (int64_t)fmin(number, 0x1p62);
      int32_t narrow = (int32_t)wide;
      memcpy(host + k * element, data->type == ADF_INT32 ? (void *)&narrow : &wide, element);
    }
    data->user_shape = data->shape;
    copy_in(data, host);
  }
  adf_buffer_release(&numbers, packed);
  adf_workspace_give(data->workspace, host);
}

static ad_array create(ad_tape *tape, const char *caller, ad_shape shape, adf_type type,
                       const void *values) {
  adf_visit visit = adf_enter(tape, caller);
  adf_workspace *workspace = visit.workspace;
  adf_data *data = workspace ? adf_data_create(workspace, shape, type) : NULL;
  if (data && adf_check_values(data, values))
    (shape.memory == AD_MEMORY_DEVICE ? copy_from_device : copy_in)(data, values);
  return adf_leave_with_lasting(&visit, data);
}

ad_array ad_array_int32(ad_tape *tape, ad_shape shape, const int32_t *values) {
  return create(tape, "ad_array_int32", shape, ADF_INT32, values);
}

ad_array ad_array_int64(ad_tape *tape, ad_shape shape, const int64_t *values) {
  return create(tape, "ad_array_int64", shape, ADF_INT64, values);
}
