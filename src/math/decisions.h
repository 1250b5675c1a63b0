/* What the files that take decisions share. */
#ifndef ADFOLD_MATH_DECISIONS_H
#define ADFOLD_MATH_DECISIONS_H

#include <adfold/tape.h>

#include "tape/branches.h"

/* The tape of a variable, or that of the driver that made a dual. Else null. */
ad_tape *adf_deciding_tape(uint64_t id);

/* The outcome of one of the six comparisons, which steers the user's code at `where`. */
bool adf_compare(int operation, ad_real x, ad_real y, adf_source_line where);

#endif
