/* Forward mode, written in ordinary operations, so that a sweep can differentiate it. The one rule
 * serves scalars and a kernel's nodes. */
#ifndef ADFOLD_MATH_SECOND_SLOPES_H
#define ADFOLD_MATH_SECOND_SLOPES_H

#include "math/second/partials.h"

/* An operation on pairs, or a primitive if that is not null. There are at least three operands, and
 * those that it does not take are zeroed. For scalars, traps must be masked. */
adf_pair adf_apply_to_pairs(ad_tape *tape, int operation, const ad_primitive *primitive,
                            const adf_pair *x);

#endif
