/* Copies an index map once, and keeps its bounds, so that kernels need not check each lookup. */
#include "kernel/arrays/index_maps.h"

#include <inttypes.h>
#include <string.h>

#include "tape/base/threads.h"

typedef struct listing {
  uint64_t id;
  adf_data *data;
  struct listing *next;
} listing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static listing *maps;
static uint64_t maps_made;

static adf_data *find(uint64_t id, ad_tape **tape) {
  pthread_mutex_lock(&lock);
  const listing *map = maps;
  while (map && map->id != id) map = map->next;
  adf_data *data = map ? map->data : NULL;
  *tape = data ? data->workspace->tape : NULL;
  pthread_mutex_unlock(&lock);
  return data;
}

ad_tape *adf_index_map_tape(uint64_t id) {
  ad_tape *tape;
  find(id, &tape);
  return tape;
}

adf_data *adf_index_map_find(adf_workspace *workspace, uint64_t id) {
  ad_tape *tape;
  adf_data *data = find(id, &tape);
  if (!data)
    return adf_refuse(workspace, AD_ERROR_STALE,
                      "the index map or detached array has been released");
  for (const adf_workspace *reader = workspace; reader; reader = reader->parent)
    if (reader->tape == tape) return data;
  return adf_refuse(workspace, AD_ERROR_TAPE,
                    "the index map or detached array belongs to another tape");
}

/* Removes one of a workspace's maps, or all of them for an id of 0. */
void adf_index_map_release(adf_workspace *workspace, uint64_t id) {
  pthread_mutex_lock(&lock);
  for (listing **link = &maps; *link;) {
    listing *map = *link;
    if (map->data->workspace != workspace || (id != 0 && map->id != id)) {
      link = &map->next;
      continue;
    }
    *link = map->next;
    map->data->released = true;
    adf_data_drop_reader(map->data);
    adf_workspace_give(workspace, map);
  }
  pthread_mutex_unlock(&lock);
}

void adf_index_maps_clear(adf_workspace *workspace) { adf_index_map_release(workspace, 0); }

static void summarize(adf_data *data, const void *dense) {
  int64_t runs = adf_pieces(data->size, ADF_SUMMARY_RUN);
  data->summary = adf_workspace_take(data->workspace, (size_t)runs, sizeof *data->summary);
  for (int64_t run = 0; run < runs && data->summary; run++) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t k = run * ADF_SUMMARY_RUN; k < adf_lesser((run + 1) * ADF_SUMMARY_RUN, data->size);
         k++) {
      int64_t value =
          data->type == ADF_INT32 ? ((const int32_t *)dense)[k] : ((const int64_t *)dense)[k];
      low = adf_lesser(low, value);
      high = adf_greater(high, value);
    }
    if (low < -ADF_LARGEST_INDEX || high > ADF_LARGEST_INDEX)
      adf_refuse(data->workspace, AD_ERROR_OVERFLOW, "%" PRId64 " is too large for an index",
                 high > ADF_LARGEST_INDEX ? high : low);
    data->summary[run] = (adf_interval){(double)low, (double)high};
    data->bounds = run ? adf_hull(data->bounds, data->summary[run]) : data->summary[0];
  }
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
    (shape.memory == AD_DEVICE ? copy_from_device : copy_in)(data, values);
  return adf_leave_with_listed(&visit, data);
}

ad_array adf_leave_with_listed(const adf_visit *visit, adf_data *data) {
  listing *map = data ? adf_workspace_take(visit->workspace, 1, sizeof *map) : NULL;
  uint64_t id = 0;
  if (map) {
    pthread_mutex_lock(&lock);
    id = adf_id(ADF_KIND_INDEX_MAP, ++maps_made);
    if (data->type != ADF_FLOAT64) data->map = id;
    *map = (listing){id, data, maps};
    maps = map;
    pthread_mutex_unlock(&lock);
  } else {
    adf_data_drop_reader(data);
  }
  ad_status status = adf_leave(visit);
  return (ad_array){status == AD_OK ? id : adf_error_id(status)};
}

ad_array ad_array_int32(ad_tape *tape, ad_shape shape, const int32_t *values) {
  return create(tape, "ad_array_int32", shape, ADF_INT32, values);
}

ad_array ad_array_int64(ad_tape *tape, ad_shape shape, const int64_t *values) {
  return create(tape, "ad_array_int64", shape, ADF_INT64, values);
}
