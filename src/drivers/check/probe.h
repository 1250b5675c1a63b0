/* Puts one entry of a gradient, or its product with a random direction, to the test. */
#ifndef ADFOLD_DRIVERS_CHECK_PROBE_H
#define ADFOLD_DRIVERS_CHECK_PROBE_H

#include <adfold/check.h>

#include "tape/base/mix.h"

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
  double reach;  /* the longest step that went into the difference */
  uint64_t seed; /* of a direction, and whether it moves only the inputs near zero */
  bool near_zero;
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

/* Sets `moved` to the inputs, a step along a probe's entry or direction. */
void adf_probe_move(adf_subject *subject, const adf_probe *probe, double step);

#endif
