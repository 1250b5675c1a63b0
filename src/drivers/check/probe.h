/* Puts one entry of a gradient, or its product with a random direction, to the test. */
#ifndef ADFOLD_DRIVERS_CHECK_PROBE_H
#define ADFOLD_DRIVERS_CHECK_PROBE_H

#include <adfold/check.h>

/* The function and the gradient under test. */
typedef struct adf_subject {
  ad_objective f;
  void *data;
  int64_t n;
  const double *x, *gradient;
  double *moved; /* a copy of x, which each probe changes and restores */
  double value, tolerance;
  int threads;
  int64_t evaluations;
  double weightiest, total_weight; /* the largest, and the sum, of |x[k] gradient[k]| */
} adf_subject;

typedef struct adf_probe {
  ad_check_verdict verdict;
  int64_t index; /* -1 for a direction */
  double derivative, difference, error;
} adf_probe;

/* The function at `moved`. */
double adf_subject_value(adf_subject *subject);

/* Sets the weights, once the gradient is there. Returns whether any input is near zero. */
bool adf_subject_weigh(adf_subject *subject);

/* An input that is not finite leaves it undecided. */
adf_probe adf_probe_entry(adf_subject *subject, int64_t index);

/* Moves every input in proportion to its size, or else only those near zero, which that barely
 * moves. A failure is traced to an entry if it can be. */
adf_probe adf_probe_direction(adf_subject *subject, uint64_t seed, bool near_zero);

/* Random bits that depend on the two numbers alone, so that no direction has to be stored. */
static inline uint64_t adf_random(uint64_t seed, int64_t k) {
  uint64_t bits = seed + ((uint64_t)k + 1) * UINT64_C(0x9E3779B97F4A7C15); /* SplitMix64 */
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

#endif
