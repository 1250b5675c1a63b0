/* The reverse sweep. */
#ifndef ADFOLD_TAPE_SWEEP_H
#define ADFOLD_TAPE_SWEEP_H

#include "tape/entry.h"
#include "tape/shadow.h"

/* Sweeps all the lanes, which are paused, from the seeds that stand in the tape's adjoints. */
ad_status adf_sweep_levels(ad_tape *tape);

/* Runs an external function's reverse callback. */
ad_status adf_sweep_entry(const adf_entry *entry, adf_adder *adder);

#endif
