/* The reverse sweep. */
#ifndef ADFOLD_TAPE_SWEEP_H
#define ADFOLD_TAPE_SWEEP_H

#include "tape/adder.h"
#include "tape/entry.h"

/* Sweeps all the lanes, which are paused, from the seeds that `alone` has added. */
ad_status adf_sweep_levels(const adf_adder *alone);

/* Runs an external function's reverse callback. */
ad_status adf_sweep_entry(const adf_entry *entry, const adf_adder *adder);

/* For reverse callbacks: the adder of the thread that called them. */
const adf_adder *adf_adder_of(const ad_sweep *sweep);

/* The error for which a value has no place on this tape, if any. It is noted. */
ad_status adf_check_belongs(ad_tape *tape, uint64_t id);

#endif
