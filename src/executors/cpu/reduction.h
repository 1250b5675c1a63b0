/* The vector code for one chunk of a plain array. */
#ifndef ADFOLD_EXECUTORS_CPU_REDUCTION_H
#define ADFOLD_EXECUTORS_CPU_REDUCTION_H

#include "executors/plain.h"

/* Every instruction set works in the same lanes, and so rounds alike. */
enum { ADF_CHUNK_LANES = 16, ADF_CHUNK = 4096 };

/* Tallies `count` elements from `begin`: a positive multiple of the lanes, and at most a chunk. A
 * min or max is not searched for: its index is `begin`, and a zero or NaN stands for any. */
typedef adf_tally adf_chunk_function(const adf_plain *plain, int64_t begin, int count);

adf_chunk_function adf_tally_chunk_baseline, adf_tally_chunk_avx2, adf_tally_chunk_avx512;

#endif
