/* How a pass is shared among threads. It is cut into tiles along one axis, by the plan alone, and a
 * tile runs its points in order. So the order of addition never depends on the number of threads.
 */
#ifndef ADFOLD_EXECUTORS_CPU_TILING_H
#define ADFOLD_EXECUTORS_CPU_TILING_H

#include "executors/cpu/strips.h"

enum { ADF_MOST_TILES = 256, ADF_MOST_COLOURS = 4 };

/* Tiles that share a buffer are fewer, so that a set of them has a bit for each. */
enum { ADF_MOST_SHARING_TILES = 64 };

/* The work at a point, in instructions. */
static inline int64_t adf_cost_of(const adf_plan *plan) {
  return plan->stated_cost ? plan->stated_cost : plan->instructions.count;
}

/* A tile has 4,096 light points, or fewer heavy ones. Where rewrites are forced it has very few, so
 * that small programs try the ways in which tiles share arrays. */
static inline int64_t adf_points_worth_a_tile(const adf_plan *plan) {
  if (plan->rewriting == ADF_REWRITE_ALWAYS) return 8;
  int64_t points = 4096;
  while (points > ADF_STRIP && points * adf_cost_of(plan) > 1 << 18) points /= 2;
  return points;
}

/* How tiles keep out of each other's way in a buffer. */
typedef enum adf_sharing {
  ADF_OWNED,    /* each element is written by one tile */
  ADF_COLOURED, /* tiles that may touch the same elements have different colours, and take turns */
  ADF_PRIVATE   /* tiles of one colour have a copy each, and those are merged in order */
} adf_sharing;

/* The points with counter c along the tiles' axis store into elements from start + c * stride on,
 * and short of those of the next counter. */
typedef struct adf_slab_layout {
  int64_t start, stride;
} adf_slab_layout;

typedef struct adf_written {
  double *buffer;
  int64_t size;
  adf_code code;
  adf_sharing sharing;
  bool fresh;
  bool is_zeroed_by_tiles; /* it was fresh, and each tile zeroes what it is the first to reach */
  uint8_t sweep;   /* 1 + its place among the swept buffers, if it is left to the run; else 0 */
  int64_t modulus; /* if not 0, its footprints hold the remainders of its elements by this */
  int store_count;
  adf_slab_layout slabs; /* if it is owned, and zeroed by tiles */
  double *copies;        /* from the second on, since the first is the buffer */
} adf_written;

/* The elements [low, high] of a written buffer, which one tile may touch. */
typedef struct adf_footprint {
  int64_t low, high;
  int32_t buffer, tile;
} adf_footprint;

typedef struct adf_tiling {
  const adf_plan *plan; /* as it was before any array was transposed */
  bool is_in_strips;
  int axis, tile_count, colour_count;
  int64_t granule;
  uint8_t colours[ADF_MOST_TILES];
  /* By tile: those that may touch the same elements, and of those the ones of earlier colours. */
  uint64_t rivals[ADF_MOST_SHARING_TILES], awaited[ADF_MOST_SHARING_TILES];
  int copy_count;
  uint8_t copies[ADF_MOST_SHARING_TILES]; /* by tile: which private copy it adds to */
  uint64_t copy_starters;                 /* the tiles that are the first to use theirs */
  int written_count;
  adf_written *written;
  adf_set further_buffers;   /* those of `written` after the first few */
  adf_footprint *footprints; /* of the coloured buffers, by buffer and then from the lowest */
  int64_t footprint_count;
} adf_tiling;

/* False if memory ran out. Either way, the tiling must be freed. */
bool adf_tiling_make(adf_tiling *tiling, const adf_cpu_pass *pass);
void adf_tiling_free(adf_tiling *tiling);

adf_box adf_tile_box(const adf_tiling *tiling, int tile);

/* The position of a buffer among the written ones, or ADF_NONE. */
int adf_find_written(const adf_tiling *tiling, const void *buffer);

/* Lists the footprints of every store into a coloured buffer. False if memory ran out. */
bool adf_find_footprints(adf_tiling *tiling);

/* Settles the colours and the private copies for the buffers that are not owned, which may leave
 * fewer tiles. False if memory ran out. */
bool adf_plan_turns(adf_tiling *tiling);

/* The same, unless the turns in the slot, which may be null, still hold. */
bool adf_recall_or_plan_turns(adf_tiling *tiling, struct adf_kept_turns **slot);

/* Chooses the fresh buffers that are zeroed by tiles. The others are a tile's part in that, before
 * and after it runs. */
void adf_plan_zeroing(adf_tiling *tiling, const adf_cpu_pass *pass);
void adf_zero_for_tile(const adf_tiling *tiling, int tile, adf_worker *worker);
void adf_zero_what_is_left(adf_worker *worker);

#endif
