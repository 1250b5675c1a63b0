/* A plan's sums and maxima, and the rule for a max's ties. GPU kernels hold this file's text. */
#ifndef ADFOLD_PLAN_TOTALS_H
#define ADFOLD_PLAN_TOTALS_H

#ifdef __CUDACC__
#define ADF_EVERYWHERE static __device__ __forceinline__
#define ADF_WHOLE long long
#else
#define ADF_WHOLE __INT64_TYPE__
#define ADF_EVERYWHERE static inline
#endif

/* For a max: the position of the first winner, and how many tie with it. A NaN ties with nothing.
 * With no point at all, the count is 0. */
typedef struct adf_total {
  double value;
  ADF_WHOLE position, count;
} adf_total;

/* Joins a part to a max. The first NaN wins, and else the largest number, which of two zeros has
 * the sign of the first. The order of these joins changes nothing. */
ADF_EVERYWHERE void adf_join_max(adf_total *max, double value, ADF_WHOLE position,
                                 ADF_WHOLE count) {
  if (count == 0 || value < max->value) return;
  // NOLINTNEXTLINE(misc-redundant-expression): the GPU's source has no math.h
  const int is_number = max->value == max->value;
  if (max->count > 0 && value == max->value) {
    max->count += count;
    if (position < max->position) max->value = value, max->position = position;
  } else if (max->count == 0 || is_number || (value != value && position < max->position)) {
    max->value = value, max->position = position, max->count = count;
  }
}

#endif
