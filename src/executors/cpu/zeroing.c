/* Has the tiles zero a fresh buffer, each the part that it is the first to reach. A tile then finds
 * that part in the cache, and waits for no other. Compiled code needs no zeros in a swept buffer
 * (pass.h), so most of such a part is left to it. */
#include <string.h>

#include "executors/cpu/tiling.h"
#include "tape/base/threads.h"

enum { LARGEST_SLAB = 1 << 16, MOST_FOOTPRINTS = 512, ELEMENTS_FOR_A_STORE = 2 };

/* The elements that a tile's one store reaches lie together if no other axis spans a stride of the
 * tiles' own. */
static bool has_slabs(const adf_tiling *tiling, const adf_instruction *store,
                      adf_slab_layout *slabs) {
  const adf_box *box = &tiling->plan->box;
  const adf_access *access = adf_access_of(tiling->plan, store);
  *slabs = (adf_slab_layout){access->offset, access->strides[tiling->axis]};
  int64_t width = 1;
  for (int axis = 0; axis < box->rank; axis++) {
    if (access->periods[axis] || access->strides[axis] < 0) return false;
    if (axis == tiling->axis) continue;
    slabs->start += access->strides[axis] * box->begin[axis];
    width += access->strides[axis] * (adf_extent(box, axis) - 1);
  }
  return adf_address_of(store) == ADF_NONE && width <= slabs->stride;
}

/* What lies between the footprints falls to a few tiles, so it must be the lesser part. */
static bool has_close_footprints(const adf_tiling *tiling, int buffer) {
  int64_t covered = 0, end = 0;
  for (int64_t k = 0; k < tiling->footprint_count; k++) {
    const adf_footprint *f = &tiling->footprints[k];
    if (f->buffer != buffer || f->high < end) continue;
    covered += f->high + 1 - adf_greater(f->low, end);
    end = f->high + 1;
  }
  return 2 * covered > tiling->written[buffer].size;
}

static bool can_be_zeroed_by_tiles(adf_tiling *tiling, const adf_instruction *store, int buffer) {
  adf_written *written = &tiling->written[buffer];
  if (written->size / ELEMENTS_FOR_A_STORE / written->store_count > adf_points(&tiling->plan->box))
    return false;
  if (written->sharing == ADF_COLOURED)
    return !tiling->is_in_strips && written->modulus == 0 &&
           tiling->footprint_count <= MOST_FOOTPRINTS && has_close_footprints(tiling, buffer);
  return written->sharing == ADF_OWNED && written->store_count == 1 &&
         (written->sweep || written->size <= (int64_t)LARGEST_SLAB * tiling->tile_count) &&
         has_slabs(tiling, store, &written->slabs);
}

void adf_plan_zeroing(adf_tiling *tiling, const adf_cpu_pass *pass) {
  const adf_plan *plan = tiling->plan;
  int32_t firsts[ADF_MOST_SWEPT];
  for (int n = pass->sweeps ? adf_find_swept(pass, firsts) : 0; n > 0; n--) {
    const void *buffer = adf_access_of(plan, adf_instruction_at(plan, firsts[n - 1]))->buffer;
    tiling->written[adf_find_written(tiling, buffer)].sweep = (uint8_t)n;
  }
  for (int32_t k = 0; k < plan->instructions.count && tiling->tile_count > 1; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store) || !adf_access_of(plan, store)->fresh) continue;
    int buffer = adf_find_written(tiling, adf_access_of(plan, store)->buffer);
    adf_written *written = &tiling->written[buffer];
    written->is_zeroed_by_tiles = can_be_zeroed_by_tiles(tiling, store, buffer);
    written->fresh &= !written->is_zeroed_by_tiles;
  }
}

static void zero_now(double *const range[2]) {
  if (range[0] != range[1]) memset(range[0], 0, (size_t)(range[1] - range[0]) * sizeof(double));
}

/* The longest range of a swept buffer is left unset. */
static void zero(adf_worker *worker, const adf_written *written, int64_t begin, int64_t end) {
  if (end <= begin) return;
  double *range[2] = {written->buffer + begin, written->buffer + end};
  double **unset = written->sweep ? worker->unset[written->sweep - 1] : NULL;
  bool is_longest = unset && (!unset[0] || end - begin > unset[1] - unset[0]);
  zero_now(is_longest ? unset : range);
  if (is_longest) unset[0] = range[0], unset[1] = range[1];
}

void adf_zero_what_is_left(adf_worker *worker) {
  for (int n = 0; n < ADF_MOST_SWEPT; n++) {
    if (!worker->unset[n][0]) continue;
    zero_now(worker->unset[n]);
    worker->unset[n][0] = worker->unset[n][1] = NULL;
    worker->pass->isa->end_streams(); /* before a rival goes on from here */
  }
}

/* The first element of a tile's slab. The slabs cover the buffer. */
static int64_t slab_of(const adf_tiling *tiling, const adf_written *written, int tile) {
  if (tile == 0 || tile == tiling->tile_count) return tile ? written->size : 0;
  return written->slabs.start +
         adf_tile_box(tiling, tile).begin[tiling->axis] * written->slabs.stride;
}

/* Zeroes a footprint, less those of its buffer, in [first, end), that are zeroed before it. */
static void zero_footprint(const adf_tiling *tiling, adf_worker *worker, const adf_footprint *own,
                           const adf_footprint *first, const adf_footprint *end) {
  const adf_written *written = &tiling->written[own->buffer];
  int64_t next = own->low;
  for (const adf_footprint *f = first; f < end && f->low <= own->high; f++) {
    if (f->tile == own->tile ? f >= own : !(tiling->awaited[own->tile] >> f->tile & 1)) continue;
    zero(worker, written, next, f->low);
    next = adf_greater(next, f->high + 1);
  }
  zero(worker, written, next, own->high + 1);
}

/* A gap goes with the footprint after it, and the last gap with the last footprint. */
static void zero_footprints(const adf_tiling *tiling, int tile, adf_worker *worker,
                            const adf_footprint *first, const adf_footprint *end) {
  const adf_written *written = &tiling->written[first->buffer];
  int64_t covered = 0;
  for (const adf_footprint *f = first; f < end; f++) {
    if (f->tile == tile) zero(worker, written, covered, f->low);
    if (f->tile == tile) zero_footprint(tiling, worker, f, first, end);
    covered = adf_greater(covered, f->high + 1);
  }
  if (end[-1].tile == tile) zero(worker, written, covered, written->size);
}

void adf_zero_for_tile(const adf_tiling *tiling, int tile, adf_worker *worker) {
  for (const adf_written *w = tiling->written; w < tiling->written + tiling->written_count; w++)
    if (w->is_zeroed_by_tiles && w->sharing == ADF_OWNED)
      zero(worker, w, slab_of(tiling, w, tile), slab_of(tiling, w, tile + 1));
  const adf_footprint *all = tiling->footprints;
  for (int64_t first = 0, end = 0; first < tiling->footprint_count; first = end) {
    while (end < tiling->footprint_count && all[end].buffer == all[first].buffer) end++;
    if (tiling->written[all[first].buffer].is_zeroed_by_tiles)
      zero_footprints(tiling, tile, worker, all + first, all + end);
  }
}
