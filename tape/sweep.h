/* The reverse sweep. */
#ifndef ADFOLD_TAPE_SWEEP_H
#define ADFOLD_TAPE_SWEEP_H

#include <string.h>

#include "tape/entry.h"
#include "tape/shadow.h"

static inline bool adf_is_finite_and_not_zero(double x) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  return (bits << 1) - 1 < (UINT64_C(0x7ff) << 53) - 1;
}

/* Sweeps all the lanes, which are paused, from the seeds that stand in the tape's adjoints. */
ad_status adf_sweep_levels(ad_tape *tape);

/* Runs an external function's reverse callback. */
ad_status adf_sweep_entry(const adf_entry *entry, adf_adder *adder);

#endif
