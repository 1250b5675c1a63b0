/* What the result of each intrinsic depends on. */
#ifndef ADFOLD_MATH_SECOND_PATTERNS_H
#define ADFOLD_MATH_SECOND_PATTERNS_H

#include <adfold/primitive.h>

#include "tape/patterns/dependence.h"

/* The dependence of an operation, or of a primitive if that is not null. */
adf_dependence adf_dependence_through(ad_tape *tape, int operation, const ad_primitive *primitive,
                                      const adf_dependence *x);

/* The same on scalars. It gives the id of the result. */
uint64_t adf_apply_to_dependences(ad_tape *tape, int operation, const ad_primitive *primitive,
                                  const ad_real *operands);

#endif
