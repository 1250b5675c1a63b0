/* A stencil's adjoint that is too large for the cache, and starts from zero. A tile sums it in a
 * small band that slides along, and streams out each element once it is complete. So the array is
 * written once, and never zeroed or read. What reaches into the next tile is added afterwards. */
#ifndef ADFOLD_EXECUTORS_CPU_BANDS_H
#define ADFOLD_EXECUTORS_CPU_BANDS_H

#include "executors/cpu/tiling.h"

/* Gives a band to each written buffer that suits one. False if memory ran out. */
bool adf_plan_bands(adf_tiling *tiling);

/* Runs a tile of a tiling that has bands. */
void adf_run_with_bands(const adf_tiling *tiling, adf_worker *worker, int tile);

/* Once every tile has run, adds what this one left for the elements after its own. */
void adf_finish_bands(const adf_tiling *tiling, int tile);

#endif
