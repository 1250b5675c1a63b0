/* The mode that a set of operands implies, or the error that they carry or cause. */
#ifndef ADFOLD_TAPE_MODE_H
#define ADFOLD_TAPE_MODE_H

#include "tape/tape.h"

/* A stale variable gives an error, and so does a node. */
adf_mode adf_mode_of(uint64_t id);

/* The first error wins. A new one is noted on the tapes involved. */
adf_mode adf_mode_join(adf_mode first, adf_mode second);

/* True if joining this id would change nothing. It is cheap enough to ask of every element. */
static inline bool adf_mode_covers(adf_mode mode, uint64_t id) {
  if (id == 0) return true;
  if (adf_is_reverse(mode)) return mode.tape && adf_owns(mode.tape, id);
  return mode.id != 0 && (id ^ mode.id) <= AD_DETAIL_DERIVED;
}

static inline adf_mode adf_mode_with(adf_mode mode, uint64_t id) {
  return adf_mode_covers(mode, id) ? mode : adf_mode_join(mode, adf_mode_of(id));
}

/* The mode of an array, found on threads. The result does not depend on how many. */
adf_mode adf_mode_of_all(int64_t count, const ad_real *x);

#endif
