/* The vector code for one tile of a plain array. */
#ifndef ADFOLD_EXECUTORS_CPU_TILES_H
#define ADFOLD_EXECUTORS_CPU_TILES_H

#include "executors/plain.h"

/* Every instruction set works in the same lanes, and so rounds alike. */
enum { ADF_TILE_LANES = 16, ADF_TILE = 4096 };

/* Tallies `count` elements from `begin`: a positive multiple of the lanes, and at most a tile. A
 * min or max is not searched for: its index is `begin`, and a zero or NaN stands for any. */
typedef adf_tally adf_tile_function(const adf_plain *plain, int64_t begin, int count);

adf_tile_function adf_tally_tile_baseline, adf_tally_tile_avx2, adf_tally_tile_avx512;

#endif
