/* A slice is the points with one counter of the tiles' axis. Each slice adds to the same run of
 * elements as the one before, moved on by a stride. */
#include "executors/cpu/bands.h"

#include <string.h>

#include "tape/base/threads.h"

enum { STRIDE_AT_ONCE = 1024, WIDEST_SLICE = 1 << 14 };

/* False unless the buffer's stores differ only in their offsets. */
static bool measure(const adf_tiling *tiling, const adf_written *written, adf_band *band) {
  const adf_plan *plan = tiling->plan;
  const adf_instruction *first = NULL;
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store) || adf_access_of(plan, store)->buffer != written->buffer) continue;
    const adf_access *access = adf_access_of(plan, store);
    if (!first) first = store;
    if (adf_address_of(store) != ADF_NONE || !adf_is_shift_of(plan, first, store)) return false;
    for (int axis = 0; axis < plan->box.rank; axis++)
      if (access->periods[axis] || access->strides[axis] < 0) return false;
    low = adf_lesser(low, access->offset);
    high = adf_greater(high, access->offset);
  }
  if (!first) return false;
  const adf_access *like = adf_access_of(plan, first);
  for (int axis = 0; axis < plan->box.rank; axis++) {
    if (axis == tiling->axis) continue;
    low += like->strides[axis] * plan->box.begin[axis];
    high += like->strides[axis] * (plan->box.end[axis] - 1);
  }
  *band = (adf_band){.start = low, .stride = like->strides[tiling->axis], .width = high - low + 1};
  int64_t shortest_tile =
      adf_extent(&plan->box, tiling->axis) / tiling->tile_count - tiling->granule;
  return band->stride > 0 && band->stride <= WIDEST_SLICE && band->width <= WIDEST_SLICE &&
         band->width <= band->stride * shortest_tile;
}

static int64_t room_of(const adf_tiling *tiling, const adf_band *band) {
  return tiling->slices_at_once * band->stride + band->width;
}

/* Every buffer that tiles would share needs one, or nothing is gained over taking turns. */
bool adf_plan_bands(adf_tiling *tiling) {
  int64_t stride = 0;
  for (int k = 0; k < tiling->written_count; k++) {
    adf_written *written = &tiling->written[k];
    if (written->sharing == ADF_OWNED) continue;
    if (!written->fresh || written->size < ADF_STREAMED_ELEMENTS || tiling->is_in_strips ||
        !measure(tiling, written, &written->band))
      return true;
    stride = adf_greater(stride, written->band.stride);
  }
  if (stride == 0) return true;
  tiling->slices_at_once =
      adf_pieces(adf_pieces(STRIDE_AT_ONCE, stride), tiling->granule) * tiling->granule;
  for (int k = 0; k < tiling->written_count; k++) {
    adf_written *written = &tiling->written[k];
    if (written->sharing == ADF_OWNED) continue;
    written->sharing = ADF_BANDED;
    written->fresh = false;
    written->copies = adf_take(tiling->plan->instructions.pool, (size_t)tiling->tile_count,
                               (size_t)room_of(tiling, &written->band) * sizeof(double));
    if (!written->copies) return false;
  }
  return true;
}

static double *band_of(const adf_tiling *tiling, const adf_written *written, int tile) {
  return written->copies + tile * room_of(tiling, &written->band);
}

static int64_t first_element(const adf_written *written, int64_t slice) {
  return written->band.start + slice * written->band.stride;
}

/* Writes out what no later slice reaches, and moves the rest to the front. */
static void slide(const adf_worker *worker, const adf_written *written, double *band, int64_t first,
                  int64_t slices) {
  int64_t element = first_element(written, first), done = slices * written->band.stride;
  worker->pass->isa->stream(written->buffer + element, band,
                            adf_lesser(done, written->size - element));
  memmove(band, band + done, (size_t)written->band.width * sizeof *band);
  memset(band + written->band.width, 0, (size_t)done * sizeof *band);
}

static void begin_tile(const adf_tiling *tiling, const adf_written *written, int tile) {
  const adf_box *box = &tiling->plan->box;
  int64_t before = first_element(written, box->begin[tiling->axis]);
  int64_t after = first_element(written, box->end[tiling->axis]);
  memset(band_of(tiling, written, tile), 0,
         (size_t)room_of(tiling, &written->band) * sizeof(double));
  if (tile == 0) memset(written->buffer, 0, (size_t)before * sizeof(double));
  if (tile == tiling->tile_count - 1 && after < written->size)
    memset(written->buffer + after, 0, (size_t)(written->size - after) * sizeof(double));
}

void adf_run_with_bands(const adf_tiling *tiling, adf_worker *worker, int tile) {
  const adf_written *all = tiling->written, *end = all + tiling->written_count;
  adf_box box = adf_tile_box(tiling, tile), part = box;
  int axis = tiling->axis;
  for (const adf_written *written = all; written < end; written++)
    if (written->sharing == ADF_BANDED) begin_tile(tiling, written, tile);
  for (; part.begin[axis] < box.end[axis]; part.begin[axis] = part.end[axis]) {
    part.end[axis] = adf_lesser(part.begin[axis] + tiling->slices_at_once, box.end[axis]);
    for (const adf_written *written = all; written < end; written++)
      if (written->sharing == ADF_BANDED)
        adf_redirect(worker, written->buffer,
                     band_of(tiling, written, tile) - first_element(written, part.begin[axis]));
    worker->pass->run(worker, &part);
    for (const adf_written *written = all; written < end; written++)
      if (written->sharing == ADF_BANDED)
        slide(worker, written, band_of(tiling, written, tile), part.begin[axis],
              adf_extent(&part, axis));
  }
}

void adf_finish_bands(const adf_tiling *tiling, int tile) {
  adf_box box = adf_tile_box(tiling, tile);
  for (int k = 0; k < tiling->written_count; k++) {
    const adf_written *written = &tiling->written[k];
    if (written->sharing != ADF_BANDED) continue;
    const double *band = band_of(tiling, written, tile);
    int64_t first = first_element(written, box.end[tiling->axis]);
    int64_t count = adf_lesser(written->band.width, written->size - first);
    for (int64_t n = 0; n < count; n++) written->buffer[first + n] += band[n];
  }
}
