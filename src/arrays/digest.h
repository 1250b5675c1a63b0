/* A hash that tells whether some memory has the same bits as before. It runs at the speed of the
 * cache. */
#ifndef ADFOLD_ARRAYS_DIGEST_H
#define ADFOLD_ARRAYS_DIGEST_H

#include <adfold/tape.h>

#include "tape/base/mix.h"

/* Adds bytes to a digest, on the tape's threads. The result does not depend on how many. */
uint64_t adf_digest(const ad_tape *tape, uint64_t digest, size_t count, const void *bytes);

#endif
