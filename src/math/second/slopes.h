/* Forward mode, written in ordinary operations, so that a sweep can differentiate it. The one rule
 * serves scalars and a kernel's nodes. */
#ifndef ADFOLD_MATH_SECOND_SLOPES_H
#define ADFOLD_MATH_SECOND_SLOPES_H

#include "math/second/partials.h"

/* An operation on pairs, or a primitive if that is not null. There are at least three operands, and
 * those that it does not take are zeroed. For scalars, traps must be masked. `partial` is a number
 * from adf_doubt_of, or a node that has such a number at each point. */
adf_pair adf_apply_to_pairs(ad_tape *tape, int operation, const ad_primitive *primitive,
                            const adf_pair *x, ad_real partial);

/* The partial for a kink that the direction runs along. A random one is new in each call. */
double adf_doubt_of(ad_tape *tape);

#endif
