/* Bounds on whole numbers. They prove reads to be in range, and find what a scatter can touch. */
#ifndef ADFOLD_PLAN_INTERVAL_H
#define ADFOLD_PLAN_INTERVAL_H

#include <math.h>
#include <stdint.h>

/* Indices are doubles, and stay far inside the range in which those are exact. */
#define ADF_LARGEST_INDEX (INT64_C(1) << 50)

/* Finite bounds also promise that the number is not NaN. */
typedef struct adf_interval {
  double low, high;
} adf_interval;

#define ADF_ANY_NUMBER ((adf_interval){-HUGE_VAL, HUGE_VAL})

static inline adf_interval adf_hull(adf_interval a, adf_interval b) {
  return (adf_interval){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

adf_interval adf_interval_of_number(double number);

/* Bounds on an intrinsic's result, given those of its operands. */
adf_interval adf_interval_of(int operation, const adf_interval *operands);

/* An index map keeps the bounds of each run of this many elements. */
enum { ADF_SUMMARY_RUN = 1024 };

#endif
