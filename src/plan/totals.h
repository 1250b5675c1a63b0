/* A plan's totals, and the rule for the ties of a max. GPU kernels hold this file's text.
 *
 * The *winners* of a max are the points whose terms equal it. If any term is NaN, the first such
 * point is the only winner. The derivative of the max is the mean of the winners' derivatives, and
 * its location is the first winner's, in row-major order. A min is the max of the negatives.
 * kernel/requests/ties.h has the same rule as expressions, for maxima that stay in arrays. */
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

ADF_EVERYWHERE int adf_is_winner(adf_total max, ADF_WHOLE position, double value) {
  return position == max.position || value == max.value;
}

ADF_EVERYWHERE double adf_winners_share(adf_total max, double derivative) {
  return derivative / (double)max.count;
}

#endif
