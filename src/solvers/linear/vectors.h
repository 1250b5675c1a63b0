/* Arithmetic on plain vectors. It runs on one thread, so its bits depend on nothing but its input.
 */
#ifndef ADFOLD_SOLVERS_LINEAR_VECTORS_H
#define ADFOLD_SOLVERS_LINEAR_VECTORS_H

#include <math.h>
#include <stdint.h>

/* Four running sums let the processor overlap the additions. */
static inline double adf_dot(int64_t n, const double *x, const double *y) {
  double sums[4] = {0};
  int64_t k = 0;
  for (; k + 4 <= n; k += 4)
    for (int lane = 0; lane < 4; lane++) sums[lane] += x[k + lane] * y[k + lane];
  for (; k < n; k++) sums[0] += x[k] * y[k];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* y += factor * x */
static inline void adf_add_multiple(int64_t n, double factor, const double *x, double *y) {
  for (int64_t k = 0; k < n; k++) y[k] += factor * x[k];
}

/* The largest magnitude, or NaN if there is one. */
static inline double adf_largest(int64_t n, const double *x) {
  double largest = 0;
  for (int64_t k = 0; k < n; k++)
    if (fabs(x[k]) > largest || isnan(x[k])) largest = fabs(x[k]);
  return largest;
}

/* The power of two that brings a finite magnitude near 1. Multiplying by it rounds nothing. */
static inline double adf_unit_scale(double magnitude) {
  if (magnitude == 0) return 1;
  int exponent = ilogb(magnitude);
  return ldexp(1, exponent < -1022 ? 1022 : -exponent);
}

/* The Euclidean norm, whose squares neither overflow nor underflow. */
static inline double adf_norm(int64_t n, const double *x) {
  double largest = adf_largest(n, x), sum = 0;
  if (!isfinite(largest)) return largest;
  double scale = adf_unit_scale(largest);
  for (int64_t k = 0; k < n; k++) sum += (scale * x[k]) * (scale * x[k]);
  return sqrt(sum) / scale;
}

/* Element k of a fixed sequence that shares no pattern with any matrix. Its magnitudes lie between
 * 0.5 and 1.5, so every element counts. */
static inline double adf_patternless(int64_t k) {
  uint64_t bits = (uint64_t)k + 1;
  for (int round = 0; round < 3; round++) bits = (bits ^ bits >> 29) * UINT64_C(0x9e3779b97f4a7c15);
  double share = (double)(bits >> 11) * 0x1p-52 - 1;
  return share + copysign(0.5, share);
}

#endif
