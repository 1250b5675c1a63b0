/* Tapes that work for a user's tape, which must be left as it is. */
#ifndef ADFOLD_DRIVERS_PRIVATE_TAPE_H
#define ADFOLD_DRIVERS_PRIVATE_TAPE_H

#include <adfold/tape.h>

/* True if a reset would be refused, or would lose a variable, an array, a range or a kernel. */
bool adf_is_in_use(const ad_tape *tape);

/* A tape with the options of `parent`, whose index maps it can read, or null. */
ad_tape *adf_private_tape(ad_tape *parent, size_t memory_limit);

#endif
