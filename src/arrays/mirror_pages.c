/* See mirror_pages.h. */
#include "arrays/mirror_pages.h"

#include <inttypes.h>
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/lasting.h"
#include "kernel/graph/indices.h"
#include "tape/base/threads.h"

void adf_poison_cells(const adf_mirror *mirror, int64_t first, int64_t count) {
  for (int64_t k = first; k < first + count; k++)
    if (mirror->is_map)
      ((ad_index *)mirror->cells)[k] = (ad_index){0, adf_error_id(AD_ERROR_STALE)};
    else
      ((ad_real *)mirror->cells)[k] = adf_error_value(NAN, AD_ERROR_STALE);
}

/* The indices of the element at a row-major position. */
static void place_at(const adf_mirror *mirror, ad_index position, ad_index *indices) {
  for (int d = mirror->shape.rank - 1; d > 0; d--) {
    indices[d] = ad_wrap(position, mirror->shape.extents[d]);
    position = ad_index_div(position, mirror->shape.extents[d]);
  }
  indices[0] = position;
}

static void load_reals(adf_workspace *workspace, const adf_mirror *mirror, int64_t first,
                       int64_t count) {
  ad_real *cells = (ad_real *)mirror->cells + first;
  if (count == mirror->size) {
    adf_check(workspace, ad_array_unpack(mirror->array, cells));
    return;
  }
  ad_index range = ad_range(workspace->tape, first, first + count), indices[AD_MAX_RANK];
  place_at(mirror, range, indices);
  ad_array part = ad_map(ad_at_n(mirror->array, mirror->shape.rank, indices), range);
  if (!adf_check(workspace, ad_array_unpack(part, cells))) return;
  ad_array_release(part);
  ad_index_release(range);
}

/* Elements of an index map, which the caller gives back. */
static void *download_map(adf_workspace *workspace, const adf_data *data, int64_t first,
                          int64_t count) {
  size_t size = adf_type_size(data->type);
  void *numbers = adf_workspace_take(workspace, (size_t)count, size);
  const adf_data part = {.workspace = workspace, .type = data->type, .size = count};
  const ad_shape shape = adf_dense(ad_shape(count));
  if (numbers)
    adf_buffer_download(&part, &shape, numbers, (char *)data->values + (size_t)first * size);
  return numbers;
}

static void load_indices(adf_workspace *workspace, const adf_mirror *mirror, int64_t first,
                         int64_t count) {
  const adf_data *data = adf_lasting_find(workspace, mirror->array.id);
  void *numbers = data ? download_map(workspace, data, first, count) : NULL;
  for (int64_t k = 0; k < count && numbers && workspace->status == AD_OK; k++)
    ((ad_index *)mirror->cells)[first + k] =
        (ad_index){data->type == ADF_INT32 ? ((int32_t *)numbers)[k] : ((int64_t *)numbers)[k], 0};
  adf_workspace_give(workspace, numbers);
}

bool adf_is_poisoned(const adf_mirror *mirror, int64_t position) {
  uint64_t id = mirror->is_map ? ((ad_index *)mirror->cells)[position].id
                               : ((ad_real *)mirror->cells)[position].id;
  return id == adf_error_id(AD_ERROR_STALE);
}

static bool is_absent(const adf_mirror *mirror, int64_t position) {
  return position >= 0 && position < mirror->size &&
         mirror->pages[position / ADF_MIRROR_PAGE] == ADF_PAGE_ABSENT;
}

/* A pointer that has run on past the loaded pages has written the cell beside them. */
static void check_for_overruns(adf_workspace *workspace, const adf_mirror *mirror) {
  for (const adf_mirror_run *run = mirror->runs; run && mirror->loaded > 0; run = run->next)
    for (int side = 0; side < 2; side++) {
      int64_t beside = side ? run->first + run->count : run->first - 1;
      if (is_absent(mirror, beside) && !adf_is_poisoned(mirror, beside))
        adf_refuse(workspace, AD_ERROR_RANGE,
                   "a pointer to an element of a large array has run on to element %" PRId64
                   "; get a pointer to all the elements from data(), or ad_elements",
                   beside);
    }
}

bool adf_add_run(adf_workspace *workspace, const adf_mirror *mirror, adf_mirror_run **list,
                 int64_t first, int64_t count) {
  size_t bytes = (size_t)count * adf_cell_size(mirror);
  adf_mirror_run *run = adf_workspace_take(workspace, sizeof *run + bytes, 1);
  if (!run) return false;
  *run = (adf_mirror_run){*list, first, count};
  memcpy(run + 1, adf_cell_at(mirror, first), bytes);
  *list = run;
  return true;
}

void adf_load_pages(adf_workspace *workspace, adf_mirror *mirror, int64_t first, int64_t end) {
  check_for_overruns(workspace, mirror);
  for (int64_t page = first; page < end && workspace->status == AD_OK; page++) {
    if (mirror->pages[page] != ADF_PAGE_ABSENT) continue;
    int64_t stop = page;
    while (stop < end && mirror->pages[stop] == ADF_PAGE_ABSENT) stop++;
    int64_t start = page * ADF_MIRROR_PAGE,
            count = adf_lesser(stop * ADF_MIRROR_PAGE, mirror->size) - start;
    (mirror->is_map ? load_indices : load_reals)(workspace, mirror, start, count);
    if (!adf_add_run(workspace, mirror, &mirror->runs, start, count)) return;
    mirror->loaded += count;
    for (int64_t k = page; k < stop; k++) mirror->pages[k] = ADF_PAGE_LOADED;
  }
}

static bool is_written(const adf_mirror *mirror, const adf_mirror_run *run, int64_t k) {
  size_t size = adf_cell_size(mirror);
  return memcmp((const char *)(run + 1) + (size_t)k * size, adf_cell_at(mirror, run->first + k),
                size) != 0;
}

int64_t adf_count_written(const adf_mirror *mirror) {
  int64_t count = 0;
  for (const adf_mirror_run *run = mirror->runs; run; run = run->next) {
    if (memcmp(run + 1, adf_cell_at(mirror, run->first),
               (size_t)run->count * adf_cell_size(mirror)) == 0)
      continue;
    for (int64_t k = 0; k < run->count; k++) count += is_written(mirror, run, k);
  }
  return count;
}

static void store_all_reals(adf_workspace *workspace, const adf_mirror *mirror) {
  ad_array packed = ad_array_pack(workspace->tape, mirror->shape, (const ad_real *)mirror->cells);
  adf_node *source = adf_node_of_array(workspace, packed);
  adf_node *target = adf_node_of_array(workspace, mirror->array);
  if (source && target) {
    adf_data_add_reader(source->data);
    adf_array_renew(workspace, target, source->data);
  }
  if (source) adf_node_release(workspace, source);
}

static void scatter_reals(adf_workspace *workspace, const adf_mirror *mirror, int64_t count) {
  ad_tape *tape = workspace->tape;
  ad_real *values = adf_workspace_take(workspace, (size_t)count, sizeof(ad_real) + sizeof(double));
  if (!values) return;
  double *positions = (double *)(values + count);
  int64_t listed = 0;
  for (const adf_mirror_run *run = mirror->runs; run; run = run->next)
    for (int64_t k = 0; k < run->count && listed < count; k++) {
      if (!is_written(mirror, run, k)) continue;
      values[listed] = ((const ad_real *)mirror->cells)[run->first + k];
      positions[listed++] = (double)(run->first + k);
    }
  ad_array packed = ad_array_pack(tape, ad_shape(listed), values);
  ad_array places = ad_array_constant(tape, ad_shape(listed), positions);
  adf_workspace_give(workspace, values);
  ad_index range = ad_range(tape, 0, listed), indices[AD_MAX_RANK];
  place_at(mirror, ad_index_floor(ad_at(places, range)), indices);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_n(kernel, NULL, ad_at(packed, range), mirror->array, mirror->shape.rank, indices);
  if (!adf_check(workspace, ad_kernel_run(kernel))) return;
  ad_array_release(packed);
  ad_array_release(places);
  ad_index_release(range);
}

static void patch_map(adf_workspace *workspace, const adf_mirror *mirror, adf_type type,
                      void *numbers) {
  for (const adf_mirror_run *run = mirror->runs; run; run = run->next)
    for (int64_t k = run->first; k < run->first + run->count; k++) {
      ad_index index = ((const ad_index *)mirror->cells)[k];
      if (index.id != 0 || (type == ADF_INT32 && index.offset != (int32_t)index.offset))
        adf_refuse(workspace, adf_is_error(index.id) ? adf_error_status(index.id) : AD_ERROR_RANGE,
                   "element %" PRId64
                   " of an index map was set to no plain number, or to one that "
                   "its type cannot hold",
                   k);
      else if (type == ADF_INT32)
        ((int32_t *)numbers)[k] = (int32_t)index.offset;
      else
        ((int64_t *)numbers)[k] = index.offset;
    }
}

/* Recorded kernels keep the old map, so a new one takes over its id. */
static void store_indices(adf_workspace *workspace, const adf_mirror *mirror) {
  const adf_data *data = adf_lasting_find(workspace, mirror->array.id);
  void *numbers = data ? download_map(workspace, data, 0, mirror->size) : NULL;
  if (numbers) patch_map(workspace, mirror, data->type, numbers);
  if (numbers && workspace->status == AD_OK) {
    ad_array made = data->type == ADF_INT32
                        ? ad_array_int32(workspace->tape, mirror->shape, numbers)
                        : ad_array_int64(workspace->tape, mirror->shape, numbers);
    if (adf_check(workspace, adf_error_status(made.id)))
      adf_lasting_replace(workspace, mirror->array.id, made.id);
  }
  adf_workspace_give(workspace, numbers);
}

void adf_store_written(adf_workspace *workspace, const adf_mirror *mirror, int64_t count) {
  enum { SHARE_TO_PACK_ALL = 16 };
  check_for_overruns(workspace, mirror);
  if (count == 0 || workspace->status != AD_OK) return;
  if (mirror->is_map)
    store_indices(workspace, mirror);
  else if (mirror->loaded == mirror->size &&
           (count * SHARE_TO_PACK_ALL >= mirror->size || mirror->size <= ADF_MIRROR_PAGE))
    store_all_reals(workspace, mirror);
  else
    scatter_reals(workspace, mirror, count);
}
