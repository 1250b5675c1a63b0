/* Cuts a pass into tiles, and settles how they share each buffer that they write. */
#include "executors/cpu/schedule.h"

#include <inttypes.h>
#include <string.h>

#include "executors/cpu/bands.h"
#include "tape/base/threads.h"

enum {
  POINTS_WORTH_A_TILE = 4096,
  MOST_SHARING_TILES = 64, /* one bit each */
  ENOUGH_TILES = 32,
  FEW_BUFFERS = 8,
  MOST_COPIES = 32,
  COPIED_PER_POINT = 4 /* elements of private copies that a point's work pays for */
};

/* Nearly every pass writes a few buffers, for which a search is quicker than a set. */
int adf_find_written(const adf_schedule *schedule, const void *buffer) {
  for (int k = 0; k < schedule->written_count && k < FEW_BUFFERS; k++)
    if (schedule->written[k].buffer == buffer) return k;
  int32_t further = adf_set_find(&schedule->further_buffers, (const void *)&buffer);
  return further == ADF_NONE ? ADF_NONE : FEW_BUFFERS + further;
}

static bool list_written(adf_schedule *schedule) {
  const adf_plan *plan = schedule->plan;
  schedule->further_buffers =
      (adf_set){.pool = plan->instructions.pool, .record_size = sizeof(void *)};
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store)) continue;
    const adf_access *access = adf_access_of(plan, store);
    int found = adf_find_written(schedule, access->buffer);
    if (found == ADF_NONE) {
      if (schedule->written_count >= FEW_BUFFERS &&
          adf_set_add(&schedule->further_buffers, &access->buffer) == ADF_NONE)
        return false;
      found = schedule->written_count++;
      schedule->written[found] =
          (adf_written){.buffer = access->buffer, .size = access->size, .code = store->code};
    }
    schedule->written[found].store_count++;
    schedule->written[found].fresh |= access->fresh != 0;
  }
  return true;
}

/* Marks the buffers that tiles along an axis would share, and returns how many there are. */
static int find_shared(adf_schedule *schedule, int axis) {
  const adf_plan *plan = schedule->plan;
  int shared = 0;
  for (int k = 0; k < schedule->written_count; k++) schedule->written[k].sharing = ADF_OWNED;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store) || store->code == ADF_ASSIGN) continue;
    const adf_access *access = adf_access_of(plan, store);
    adf_written *written = &schedule->written[adf_find_written(schedule, access->buffer)];
    bool owned = written->store_count == 1 && adf_address_of(store) == ADF_NONE &&
                 access->strides[axis] != 0 && adf_is_one_to_one(access, &plan->box);
    shared += !owned && written->sharing == ADF_OWNED;
    if (!owned) written->sharing = ADF_COLOURED;
  }
  return shared;
}

static void choose_axis(adf_schedule *schedule, const adf_pass *pass) {
  const adf_box *box = &schedule->plan->box;
  int64_t wanted = adf_lesser(adf_points(box) / POINTS_WORTH_A_TILE, ADF_MOST_TILES), best = 0;
  for (int axis = schedule->plan->order != 0; axis < box->rank && wanted > 1; axis++) {
    if (pass->turning->count > 0 && axis != pass->column_axis) continue;
    int64_t granule = axis != pass->column_axis ? 1
                      : schedule->is_in_strips  ? ADF_STRIP
                                                : ADF_BLOCK;
    int64_t tiles = adf_lesser(wanted, adf_pieces(adf_extent(box, axis), granule));
    int64_t score = 4 * adf_lesser(tiles, ENOUGH_TILES) + 2 * (find_shared(schedule, axis) == 0) +
                    (axis != pass->column_axis);
    if (score <= best) continue;
    best = score;
    schedule->axis = axis;
    schedule->granule = granule;
    schedule->tile_count = (int)tiles;
  }
  if (schedule->tile_count > 1) schedule->tile_count &= ~1; /* so that a ring needs two colours */
}

adf_box adf_tile_box(const adf_schedule *schedule, int tile) {
  adf_box box = schedule->plan->box;
  int64_t begin = box.begin[schedule->axis], end = box.end[schedule->axis];
  int64_t granules = adf_pieces(end - begin, schedule->granule);
  box.begin[schedule->axis] = begin + granules * tile / schedule->tile_count * schedule->granule;
  box.end[schedule->axis] =
      adf_lesser(end, begin + granules * (tile + 1) / schedule->tile_count * schedule->granule);
  return box;
}

static void colour(adf_schedule *schedule) {
  uint64_t rivals[MOST_SHARING_TILES] = {0};
  int64_t ends[MOST_SHARING_TILES] = {0}; /* of each tile's windows so far, in this buffer */
  for (int64_t k = 0; k < schedule->window_count; k++) {
    const adf_window *window = &schedule->windows[k];
    if (k > 0 && window->buffer != window[-1].buffer) memset(ends, 0, sizeof ends);
    for (int tile = 0; tile < schedule->tile_count; tile++) {
      if (ends[tile] <= window->low) continue;
      rivals[tile] |= UINT64_C(1) << window->tile;
      rivals[window->tile] |= UINT64_C(1) << tile;
    }
    ends[window->tile] = adf_greater(ends[window->tile], window->high + 1);
  }
  for (int tile = 0; tile < schedule->tile_count; tile++) {
    uint64_t taken = 0;
    for (int other = 0; other < tile; other++)
      if (rivals[tile] >> other & 1) taken |= UINT64_C(1) << schedule->colours[other];
    schedule->colours[tile] = (uint8_t)__builtin_ctzll(~taken);
    if (schedule->colours[tile] >= schedule->colour_count) schedule->colour_count++;
  }
}

/* Tiles that overlap too much get copies instead, as many as the work pays for. */
static bool use_private_copies(adf_schedule *schedule) {
  int64_t elements = 0;
  for (int k = 0; k < schedule->written_count; k++)
    if (schedule->written[k].sharing != ADF_OWNED) elements += schedule->written[k].size;
  int64_t affordable =
      COPIED_PER_POINT * adf_points(&schedule->plan->box) / adf_greater(elements, 1);
  int64_t tiles =
      adf_greater(1, adf_lesser(adf_lesser(affordable, MOST_COPIES), schedule->tile_count));
  schedule->tile_count = 1 << (63 - __builtin_clzll((uint64_t)tiles));
  schedule->colour_count = 1;
  schedule->window_count = 0;
  memset(schedule->colours, 0, sizeof schedule->colours);
  for (int k = 0; k < schedule->written_count; k++) {
    adf_written *written = &schedule->written[k];
    if (written->sharing == ADF_OWNED) continue;
    written->sharing = ADF_PRIVATE;
    written->copies =
        adf_take(schedule->plan->instructions.pool,
                 (size_t)written->size * (size_t)(schedule->tile_count - 1), sizeof(double));
    if (!written->copies) return false;
  }
  return true;
}

static bool share(adf_schedule *schedule) {
  if (schedule->tile_count == 1 || find_shared(schedule, schedule->axis) == 0) {
    for (int k = 0; k < schedule->written_count; k++) schedule->written[k].sharing = ADF_OWNED;
    return true;
  }
  schedule->tile_count = (int)adf_lesser(schedule->tile_count, MOST_SHARING_TILES);
  if (!adf_plan_bands(schedule)) return false;
  if (schedule->slices_at_once > 0) return true;
  if (!adf_find_windows(schedule)) return false;
  colour(schedule);
  bool too_many = schedule->colour_count > ADF_MOST_COLOURS ||
                  2 * schedule->colour_count > schedule->tile_count;
  return !too_many || use_private_copies(schedule);
}

static void explain(const adf_schedule *schedule, const adf_pass *pass, FILE *text) {
  static const char *const sharings[] = {"directly", "directly, with overlapping tiles in turns",
                                         "through a sliding band, which is streamed out",
                                         "through a private copy for each tile"};
  fprintf(text, "  vectors along axis %d; %d tiles along axis %d, in %d turns\n", pass->column_axis,
          schedule->tile_count, schedule->axis, schedule->colour_count);
  const adf_plan *plan = schedule->plan;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (i->code != ADF_LOAD && !adf_is_store(i)) continue;
    const adf_access *access = adf_access_of(plan, i);
    int64_t stride = access->strides[pass->column_axis];
    int32_t address = adf_address_of(i);
    bool scattered = address != ADF_NONE && adf_is_cell(pass, address);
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
              sharings[schedule->written[adf_find_written(schedule, access->buffer)].sharing]);
    fputc('\n', text);
  }
}

bool adf_schedule_make(adf_schedule *schedule, const adf_pass *pass) {
  const adf_plan *plan = pass->turning->original;
  *schedule = (adf_schedule){.plan = plan,
                             .is_in_strips = adf_runs_in_strips(pass),
                             .tile_count = 1,
                             .colour_count = 1,
                             .granule = 1};
  schedule->written =
      adf_take(plan->instructions.pool, (size_t)plan->accesses.count, sizeof(adf_written));
  if (!schedule->written || !list_written(schedule)) return false;
  choose_axis(schedule, pass);
  if (!share(schedule)) return false;
  if (plan->explanation) explain(schedule, pass, plan->explanation);
  return true;
}

void adf_schedule_free(adf_schedule *schedule) {
  adf_pool *pool = schedule->plan->instructions.pool;
  for (int k = 0; k < schedule->written_count; k++) adf_give(pool, schedule->written[k].copies);
  adf_give(pool, schedule->written);
  adf_set_free(&schedule->further_buffers);
  adf_give(pool, schedule->windows);
}
