/* Keeps tiles that add to one buffer out of each other's way. Where they overlap little they get
 * colours, and take turns. A buffer in which they overlap much gets private copies. */
#include <string.h>

#include "executors/cpu/tiling.h"
#include "tape/base/threads.h"

enum { FEWEST_THICKENED_TILES = 8, ENOUGH_COPIES = 4, MOST_COPIES = 32 };

/* The elements of private copies that a point's work pays for. Copies beyond enough for a few
 * threads must be cheaper, since on a small machine they are only a cost. */
enum { COPIED_PER_POINT = 4, INSTRUCTIONS_FOR_A_COPIED_ELEMENT = 8, FURTHER_COPIES_COST_MORE = 8 };

static uint64_t bit_of(int tile) { return UINT64_C(1) << tile; }

static void make_rivals(adf_tiling *tiling, int a, int b) {
  if (a == b) return;
  tiling->rivals[a] |= bit_of(b);
  tiling->rivals[b] |= bit_of(a);
}

/* Colours greedily the graph in which two tiles are adjacent if their footprints overlap, in one
 * buffer, or for ADF_NONE in any. */
static void colour(adf_tiling *tiling, int buffer) {
  int64_t ends[ADF_MOST_SHARING_TILES] = {0}; /* of each tile's footprints so far, in this buffer */
  memset(tiling->rivals, 0, sizeof tiling->rivals);
  for (int64_t k = 0; k < tiling->footprint_count; k++) {
    const adf_footprint *footprint = &tiling->footprints[k];
    if (buffer != ADF_NONE && footprint->buffer != buffer) continue;
    if (k > 0 && footprint->buffer != footprint[-1].buffer) memset(ends, 0, sizeof ends);
    for (int tile = 0; tile < tiling->tile_count; tile++)
      if (ends[tile] > footprint->low) make_rivals(tiling, tile, footprint->tile);
    ends[footprint->tile] = adf_greater(ends[footprint->tile], footprint->high + 1);
  }
  tiling->colour_count = 1;
  for (int tile = 0; tile < tiling->tile_count; tile++) {
    uint64_t taken = 0;
    for (uint64_t earlier = tiling->rivals[tile] & (bit_of(tile) - 1); earlier;
         earlier &= earlier - 1)
      taken |= bit_of(tiling->colours[__builtin_ctzll(earlier)]);
    tiling->colours[tile] = (uint8_t)__builtin_ctzll(~taken);
    if (tiling->colours[tile] >= tiling->colour_count) tiling->colour_count++;
  }
}

static bool cut_and_colour(adf_tiling *tiling, int64_t tiles) {
  tiling->tile_count = (int)tiles;
  if (!adf_find_footprints(tiling)) return false;
  colour(tiling, ADF_NONE);
  return true;
}

static bool has_too_many_colours(const adf_tiling *tiling) {
  return tiling->colour_count > ADF_MOST_COLOURS || 2 * tiling->colour_count > tiling->tile_count;
}

/* How many tiles would be left if each were thick enough to reach only its neighbours. */
static int thickened_tiles(const adf_tiling *tiling) {
  return tiling->colour_count > 2 ? tiling->tile_count / (tiling->colour_count - 1) & ~1
                                  : tiling->tile_count;
}

static int64_t affordable_copies(const adf_tiling *tiling, int64_t most) {
  int64_t elements = 0;
  for (int k = 0; k < tiling->written_count; k++)
    if (tiling->written[k].sharing == ADF_PRIVATE) elements += tiling->written[k].size;
  int64_t per_point =
      adf_greater(COPIED_PER_POINT,
                  adf_lesser(adf_cost_of(tiling->plan) / INSTRUCTIONS_FOR_A_COPIED_ELEMENT, 1024));
  int64_t copies = per_point * adf_points(&tiling->plan->box) / adf_greater(elements, 1);
  if (copies > ENOUGH_COPIES)
    copies = adf_greater(ENOUGH_COPIES, copies / FURTHER_COPIES_COST_MORE);
  copies = adf_greater(1, adf_lesser(adf_lesser(copies, MOST_COPIES), most));
  return INT64_C(1) << (63 - __builtin_clzll((uint64_t)copies));
}

/* Makes private the buffers that two colours would not serve even on their own. True if that leaves
 * some of each kind, as with a sparse matrix's entries and the vector that it multiplies. */
static bool set_apart_entangled(adf_tiling *tiling) {
  enum { MOST_COMPARED_BUFFERS = 16 };
  bool has_kind[2] = {false, false};
  for (int k = 0; k < tiling->written_count && tiling->written_count <= MOST_COMPARED_BUFFERS;
       k++) {
    if (tiling->written[k].sharing != ADF_COLOURED) continue;
    colour(tiling, k);
    bool is_entangled =
        tiling->colour_count > 2 && thickened_tiles(tiling) < FEWEST_THICKENED_TILES;
    if (is_entangled) tiling->written[k].sharing = ADF_PRIVATE;
    has_kind[is_entangled] = true;
  }
  return has_kind[0] && has_kind[1];
}

/* The nth tile of each colour has copy n, so those tiles are rivals too. */
static bool hand_out_copies(adf_tiling *tiling) {
  for (int turn = 0; turn < tiling->colour_count; turn++)
    for (int tile = 0, copy = 0; tile < tiling->tile_count; tile++) {
      if (tiling->colours[tile] != turn) continue;
      tiling->copies[tile] = (uint8_t)copy++;
      if (copy > tiling->copy_count)
        tiling->copy_count = copy, tiling->copy_starters |= bit_of(tile);
    }
  for (int tile = 0; tile < tiling->tile_count; tile++)
    for (int other = 0; other < tile; other++)
      if (tiling->copies[other] == tiling->copies[tile]) make_rivals(tiling, tile, other);
  for (adf_written *w = tiling->written; w < tiling->written + tiling->written_count; w++) {
    if (w->sharing != ADF_PRIVATE) continue;
    w->copies = adf_take(tiling->plan->instructions.pool,
                         (size_t)w->size * (size_t)(tiling->copy_count - 1), sizeof(double));
    if (!w->copies) return false;
  }
  return true;
}

/* There are only as many copies, and so tiles of a colour, as the work pays for. */
static bool use_private_copies(adf_tiling *tiling) {
  int tiles = tiling->tile_count;
  bool is_mixed = tiles >= 2 * ENOUGH_COPIES && set_apart_entangled(tiling);
  for (int64_t copies = is_mixed ? affordable_copies(tiling, tiles / 2) : 0; copies > 1;
       copies /= 2) {
    if (!cut_and_colour(tiling, 2 * copies)) return false;
    if (tiling->colour_count <= 2) return hand_out_copies(tiling);
  }
  for (int k = 0; k < tiling->written_count; k++)
    if (tiling->written[k].sharing != ADF_OWNED) tiling->written[k].sharing = ADF_PRIVATE;
  tiling->tile_count = (int)affordable_copies(tiling, tiles);
  tiling->footprint_count = 0;
  colour(tiling, ADF_NONE);
  return hand_out_copies(tiling);
}

bool adf_plan_turns(adf_tiling *tiling) {
  if (!cut_and_colour(tiling, tiling->tile_count)) return false;
  int thicker = thickened_tiles(tiling);
  if (thicker < tiling->tile_count && thicker >= FEWEST_THICKENED_TILES &&
      !cut_and_colour(tiling, thicker))
    return false;
  if (has_too_many_colours(tiling) && !use_private_copies(tiling)) return false;
  for (int tile = 0; tile < tiling->tile_count; tile++)
    for (uint64_t rest = tiling->rivals[tile]; rest; rest &= rest - 1)
      if (tiling->colours[__builtin_ctzll(rest)] < tiling->colours[tile])
        tiling->awaited[tile] |= bit_of(__builtin_ctzll(rest));
  return true;
}
