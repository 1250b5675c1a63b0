/* How a pass is shared among threads. It is cut into tiles along one axis, by the plan alone, and a
 * tile runs its points in order. So the order of addition never depends on the number of threads.
 */
#ifndef ADFOLD_EXECUTORS_CPU_TILING_H
#define ADFOLD_EXECUTORS_CPU_TILING_H

#include "executors/cpu/strips.h"

enum { ADF_MOST_TILES = 256, ADF_MOST_COLOURS = 4 };

/* The work at a point, in instructions. */
static inline int64_t adf_cost_of(const adf_plan *plan) {
  return plan->stated_cost ? plan->stated_cost : plan->instructions.count;
}

/* A tile has 4,096 light points, or fewer heavy ones. */
static inline int64_t adf_points_worth_a_tile(const adf_plan *plan) {
  int64_t points = 4096;
  while (points > ADF_STRIP && points * adf_cost_of(plan) > 1 << 18) points /= 2;
  return points;
}

/* How tiles keep out of each other's way in a buffer. */
typedef enum adf_sharing {
  ADF_OWNED,    /* each element is written by one tile */
  ADF_COLOURED, /* tiles that may touch the same elements have different colours, and take turns */
  ADF_BANDED,   /* each tile sums a sliding band of it */
  ADF_PRIVATE   /* each tile but the first has a copy, and those are merged in order */
} adf_sharing;

/* The points with counter c along the tiles' axis add to `width` elements from start + c * stride.
 */
typedef struct adf_band {
  int64_t start, stride, width;
} adf_band;

typedef struct adf_written {
  double *buffer;
  int64_t size;
  adf_code code;
  adf_sharing sharing;
  bool fresh;
  bool is_zeroed_by_tiles; /* it is fresh and owned, and each tile keeps to a slab of its own */
  int store_count;
  adf_band band;
  double *copies; /* or bands, by tile */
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
  int64_t slices_at_once; /* 0 unless a buffer is banded */
  uint8_t colours[ADF_MOST_TILES];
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

/* The first element of a tile's slab, in a buffer that is zeroed by tiles. The slabs cover it. */
int64_t adf_slab_of(const adf_tiling *tiling, const adf_written *written, int tile);

/* The position of a buffer among the written ones, or ADF_NONE. */
int adf_find_written(const adf_tiling *tiling, const void *buffer);

/* Lists the footprints of every store into a buffer that is not owned. False if memory ran out. */
bool adf_find_footprints(adf_tiling *tiling);

#endif
