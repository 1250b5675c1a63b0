/* Cuts a pass into tiles, and settles how they share each buffer that they write. */
#include "executors/cpu/tiling.h"

#include <inttypes.h>

#include "tape/base/threads.h"

enum { ENOUGH_TILES = 32, FEW_BUFFERS = 8, WORK_WORTH_SHARING = 1 << 18 };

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

/* Copies of a very small buffer cost less than tiles along an inner axis, each of which would go
 * through the large arrays from end to end. */
static bool shares_little(adf_tiling *tiling, int axis) {
  enum { POINTS_FOR_A_SHARED_ELEMENT = 1024 };
  int64_t most = adf_points(&tiling->plan->box) / POINTS_FOR_A_SHARED_ELEMENT;
  find_shared(tiling, axis);
  for (int k = 0; k < tiling->written_count; k++)
    if (tiling->written[k].sharing != ADF_OWNED && tiling->written[k].size > most) return false;
  return true;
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
    int64_t score = 4 * adf_lesser(tiles, ENOUGH_TILES) + 2 * shares_little(tiling, axis) +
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

/* Turns and copies only serve threads, which a light pass would gain nothing from. */
static bool share(adf_tiling *tiling, const adf_cpu_pass *pass) {
  const adf_plan *plan = tiling->plan;
  bool is_light = plan->rewriting != ADF_REWRITE_ALWAYS &&
                  adf_points(&plan->box) < WORK_WORTH_SHARING / adf_cost_of(plan);
  if (is_light && tiling->tile_count > 1 && find_shared(tiling, tiling->axis) > 0)
    tiling->tile_count = 1;
  if (tiling->tile_count == 1 || find_shared(tiling, tiling->axis) == 0) {
    for (int k = 0; k < tiling->written_count; k++) tiling->written[k].sharing = ADF_OWNED;
    return true;
  }
  tiling->tile_count = (int)adf_lesser(tiling->tile_count, ADF_MOST_SHARING_TILES);
  return adf_recall_or_plan_turns(tiling, pass->turns);
}

static void explain(const adf_tiling *tiling, const adf_cpu_pass *pass, FILE *text) {
  static const char *const sharings[] = {"directly", "directly, with overlapping tiles in turns",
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
  if (!share(tiling, pass)) return false;
  adf_plan_zeroing(tiling, pass);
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
