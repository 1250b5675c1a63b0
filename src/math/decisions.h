/* What the files that take decisions share. */
#ifndef ADFOLD_MATH_DECISIONS_H
#define ADFOLD_MATH_DECISIONS_H

#include <adfold/tape.h>

/* The tape of a variable, or that of the driver that made a dual. Else null. */
ad_tape *adf_deciding_tape(uint64_t id);

#endif
