/* Cuts a pass into tiles, and settles how they share each buffer that they write. */
#include "executors/cpu/tiling.h"

#include <inttypes.h>
#include <string.h>

#include "executors/cpu/bands.h"
#include "tape/base/threads.h"

enum {
  MOST_SHARING_TILES = 64, /* one bit each */
  ENOUGH_TILES = 32,
  FEW_BUFFERS = 8,
  MOST_COPIES = 32,
  /* The elements of private copies that a point's work pays for. */
  COPIED_PER_POINT = 4,
  INSTRUCTIONS_FOR_A_COPIED_ELEMENT = 8,
  FEWEST_THICKENED_TILES = 16,
  LARGEST_SLAB = 1 << 16
};

/* Nearly every pass writes a few buffers, for which a search is quicker than a set. */
int adf_find_written(const adf_tiling *tiling, const void *buffer) {
  for (int k = 0; k < tiling->written_count && k < FEW_BUFFERS; k++)
    if (tiling->written[k].buffer == buffer) return k;
  int32_t further = adf_set_find(&tiling->further_buffers, (const void *)&buffer);
  return further == ADF_NONE ? ADF_NONE : FEW_BUFFERS + further;
}

static bool list_written(adf_tiling *tiling) {
  const adf_plan *plan = tiling->plan;
  tiling->further_buffers =
      (adf_set){.pool = plan->instructions.pool, .record_size = sizeof(void *)};
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store)) continue;
    const adf_access *access = adf_access_of(plan, store);
    int found = adf_find_written(tiling, access->buffer);
    if (found == ADF_NONE) {
      if (tiling->written_count >= FEW_BUFFERS &&
          adf_set_add(&tiling->further_buffers, &access->buffer) == ADF_NONE)
        return false;
      found = tiling->written_count++;
      tiling->written[found] =
          (adf_written){.buffer = access->buffer, .size = access->size, .code = store->code};
    }
    tiling->written[found].store_count++;
    tiling->written[found].fresh |= access->fresh != 0;
  }
  return true;
}

/* Marks the buffers that tiles along an axis would share, and returns how many there are. */
static int find_shared(adf_tiling *tiling, int axis) {
  const adf_plan *plan = tiling->plan;
  int shared = 0;
  for (int k = 0; k < tiling->written_count; k++) tiling->written[k].sharing = ADF_OWNED;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store) || store->code == ADF_ASSIGN) continue;
    const adf_access *access = adf_access_of(plan, store);
    adf_written *written = &tiling->written[adf_find_written(tiling, access->buffer)];
    bool owned = written->store_count == 1 && adf_address_of(store) == ADF_NONE &&
                 access->strides[axis] != 0 && adf_is_one_to_one(access, &plan->box);
    shared += !owned && written->sharing == ADF_OWNED;
    if (!owned) written->sharing = ADF_COLOURED;
  }
  return shared;
}

static void choose_axis(adf_tiling *tiling, const adf_cpu_pass *pass) {
  const adf_box *box = &tiling->plan->box;
  int64_t worth = adf_points_worth_a_tile(tiling->plan), best = 0;
  int64_t wanted = adf_lesser(adf_points(box) / worth, ADF_MOST_TILES);
  int64_t columns = tiling->is_in_strips ? ADF_STRIP : adf_lesser(worth, ADF_BLOCK);
  for (int axis = tiling->plan->order != 0; axis < box->rank && wanted > 1; axis++) {
    if (pass->transposition && axis != pass->column_axis) continue;
    int64_t granule = axis != pass->column_axis ? 1 : columns;
    int64_t tiles = adf_lesser(wanted, adf_pieces(adf_extent(box, axis), granule));
    int64_t score = 4 * adf_lesser(tiles, ENOUGH_TILES) + 2 * (find_shared(tiling, axis) == 0) +
                    (axis != pass->column_axis);
    if (score <= best) continue;
    best = score;
    tiling->axis = axis;
    tiling->granule = granule;
    tiling->tile_count = (int)tiles;
  }
  if (tiling->tile_count > 1) tiling->tile_count &= ~1; /* so that a ring needs two colours */
}

adf_box adf_tile_box(const adf_tiling *tiling, int tile) {
  adf_box box = tiling->plan->box;
  int64_t begin = box.begin[tiling->axis], end = box.end[tiling->axis];
  int64_t granules = adf_pieces(end - begin, tiling->granule);
  box.begin[tiling->axis] = begin + granules * tile / tiling->tile_count * tiling->granule;
  box.end[tiling->axis] =
      adf_lesser(end, begin + granules * (tile + 1) / tiling->tile_count * tiling->granule);
  return box;
}

/* Colours greedily the graph in which two tiles are adjacent if their footprints overlap. */
static void colour(adf_tiling *tiling) {
  tiling->colour_count = 1;
  uint64_t rivals[MOST_SHARING_TILES] = {0};
  int64_t ends[MOST_SHARING_TILES] = {0}; /* of each tile's footprints so far, in this buffer */
  for (int64_t k = 0; k < tiling->footprint_count; k++) {
    const adf_footprint *footprint = &tiling->footprints[k];
    if (k > 0 && footprint->buffer != footprint[-1].buffer) memset(ends, 0, sizeof ends);
    for (int tile = 0; tile < tiling->tile_count; tile++) {
      if (ends[tile] <= footprint->low) continue;
      rivals[tile] |= UINT64_C(1) << footprint->tile;
      rivals[footprint->tile] |= UINT64_C(1) << tile;
    }
    ends[footprint->tile] = adf_greater(ends[footprint->tile], footprint->high + 1);
  }
  for (int tile = 0; tile < tiling->tile_count; tile++) {
    uint64_t taken = 0;
    for (int other = 0; other < tile; other++)
      if (rivals[tile] >> other & 1) taken |= UINT64_C(1) << tiling->colours[other];
    tiling->colours[tile] = (uint8_t)__builtin_ctzll(~taken);
    if (tiling->colours[tile] >= tiling->colour_count) tiling->colour_count++;
  }
}

/* Tiles that overlap too much get copies instead, as many as the work pays for. */
static bool use_private_copies(adf_tiling *tiling) {
  int64_t elements = 0;
  for (int k = 0; k < tiling->written_count; k++)
    if (tiling->written[k].sharing != ADF_OWNED) elements += tiling->written[k].size;
  int64_t per_point =
      adf_greater(COPIED_PER_POINT,
                  adf_lesser(adf_cost_of(tiling->plan) / INSTRUCTIONS_FOR_A_COPIED_ELEMENT, 1024));
  int64_t affordable = per_point * adf_points(&tiling->plan->box) / adf_greater(elements, 1);
  int64_t tiles =
      adf_greater(1, adf_lesser(adf_lesser(affordable, MOST_COPIES), tiling->tile_count));
  tiling->tile_count = 1 << (63 - __builtin_clzll((uint64_t)tiles));
  tiling->colour_count = 1;
  tiling->footprint_count = 0;
  memset(tiling->colours, 0, sizeof tiling->colours);
  for (int k = 0; k < tiling->written_count; k++) {
    adf_written *written = &tiling->written[k];
    if (written->sharing == ADF_OWNED) continue;
    written->sharing = ADF_PRIVATE;
    written->copies =
        adf_take(tiling->plan->instructions.pool,
                 (size_t)written->size * (size_t)(tiling->tile_count - 1), sizeof(double));
    if (!written->copies) return false;
  }
  return true;
}

/* Each turn passes over all of a shared array, so tiles that reach past their neighbours are made
 * thicker, as long as enough of them are left. */
static bool thicken(adf_tiling *tiling) {
  int tiles = tiling->colour_count > 2 ? tiling->tile_count / (tiling->colour_count - 1) & ~1 : 0;
  if (tiles < FEWEST_THICKENED_TILES) return true;
  tiling->tile_count = tiles;
  if (!adf_find_footprints(tiling)) return false;
  colour(tiling);
  return true;
}

static bool share(adf_tiling *tiling) {
  if (tiling->tile_count == 1 || find_shared(tiling, tiling->axis) == 0) {
    for (int k = 0; k < tiling->written_count; k++) tiling->written[k].sharing = ADF_OWNED;
    return true;
  }
  tiling->tile_count = (int)adf_lesser(tiling->tile_count, MOST_SHARING_TILES);
  if (!adf_plan_bands(tiling)) return false;
  if (tiling->slices_at_once > 0) return true;
  if (!adf_find_footprints(tiling)) return false;
  colour(tiling);
  if (!thicken(tiling)) return false;
  bool too_many =
      tiling->colour_count > ADF_MOST_COLOURS || 2 * tiling->colour_count > tiling->tile_count;
  return !too_many || use_private_copies(tiling);
}

/* The elements that a tile's one store reaches lie together if no other axis spans a stride of the
 * tiles' own. */
static bool has_slabs(const adf_tiling *tiling, const adf_instruction *store, adf_band *band) {
  const adf_box *box = &tiling->plan->box;
  const adf_access *access = adf_access_of(tiling->plan, store);
  *band = (adf_band){access->offset, access->strides[tiling->axis], 1};
  for (int axis = 0; axis < box->rank; axis++) {
    if (access->periods[axis] || access->strides[axis] < 0) return false;
    if (axis == tiling->axis) continue;
    band->start += access->strides[axis] * box->begin[axis];
    band->width += access->strides[axis] * (adf_extent(box, axis) - 1);
  }
  return adf_address_of(store) == ADF_NONE && band->width <= band->stride;
}

/* A tile that zeroes its own part of a fresh buffer finds it in the cache, and waits for no other.
 */
static void find_slabs(adf_tiling *tiling) {
  const adf_plan *plan = tiling->plan;
  for (int32_t k = 0; k < plan->instructions.count && tiling->tile_count > 1; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store) || !adf_access_of(plan, store)->fresh) continue;
    adf_written *written =
        &tiling->written[adf_find_written(tiling, adf_access_of(plan, store)->buffer)];
    written->is_zeroed_by_tiles = written->sharing == ADF_OWNED && written->store_count == 1 &&
                                  written->size <= (int64_t)LARGEST_SLAB * tiling->tile_count &&
                                  written->size <= 2 * adf_points(&plan->box) &&
                                  has_slabs(tiling, store, &written->band);
    written->fresh &= !written->is_zeroed_by_tiles;
  }
}

int64_t adf_slab_of(const adf_tiling *tiling, const adf_written *written, int tile) {
  if (tile == 0 || tile == tiling->tile_count) return tile ? written->size : 0;
  return written->band.start +
         adf_tile_box(tiling, tile).begin[tiling->axis] * written->band.stride;
}

static void explain(const adf_tiling *tiling, const adf_cpu_pass *pass, FILE *text) {
  static const char *const sharings[] = {"directly", "directly, with overlapping tiles in turns",
                                         "through a sliding band, which is streamed out",
                                         "through a private copy for each tile"};
  fprintf(text, "  vectors along axis %d; %d tiles along axis %d, in %d turns\n", pass->column_axis,
          tiling->tile_count, tiling->axis, tiling->colour_count);
  const adf_plan *plan = tiling->plan;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (i->code != ADF_LOAD && !adf_is_store(i)) continue;
    const adf_access *access = adf_access_of(plan, i);
    int64_t stride = access->strides[pass->column_axis];
    int32_t address = adf_address_of(i);
    bool scattered = address != ADF_NONE && adf_is_per_point(pass, address);
    fprintf(text, "  %s %" PRId64 " elements: %s%s",
            i->code == ADF_LOAD     ? "reads"
            : i->code == ADF_ASSIGN ? "assigns"
            : i->code == ADF_ADD    ? "adds to"
                                    : "raises",
            access->size,
            scattered     ? "one by one, at computed places"
            : stride == 1 ? "contiguous"
            : stride == 0 ? "one for each row"
            : adf_access_of(pass->plan, i)->strides[pass->column_axis] == 1
                ? "strided, through a transposed copy"
                : "strided",
            address != ADF_NONE && !scattered ? ", in computed rows" : "");
    if (adf_is_store(i))
      fprintf(text, "; %s",
              sharings[tiling->written[adf_find_written(tiling, access->buffer)].sharing]);
    fputc('\n', text);
  }
}

bool adf_tiling_make(adf_tiling *tiling, const adf_cpu_pass *pass) {
  const adf_plan *plan = pass->original;
  *tiling = (adf_tiling){.plan = plan,
                         .is_in_strips = adf_runs_in_strips(pass),
                         .tile_count = 1,
                         .colour_count = 1,
                         .granule = 1};
  tiling->written =
      adf_take(plan->instructions.pool, (size_t)plan->accesses.count, sizeof(adf_written));
  if (!tiling->written || !list_written(tiling)) return false;
  choose_axis(tiling, pass);
  if (!share(tiling)) return false;
  find_slabs(tiling);
  if (plan->explanation) explain(tiling, pass, plan->explanation);
  return true;
}

void adf_tiling_free(adf_tiling *tiling) {
  adf_pool *pool = tiling->plan->instructions.pool;
  for (int k = 0; k < tiling->written_count; k++) adf_give(pool, tiling->written[k].copies);
  adf_give(pool, tiling->written);
  adf_set_free(&tiling->further_buffers);
  adf_give(pool, tiling->footprints);
}
