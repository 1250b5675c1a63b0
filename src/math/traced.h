/* Operations as a traced tape sees them: plain numbers, with their partials apart. */
#ifndef ADFOLD_MATH_TRACED_H
#define ADFOLD_MATH_TRACED_H

#include <adfold/primitive.h>

/* In each, the primitive is null, or stands in place of the operation. */

/* What the user calls it. */
const char *adf_public_name(int operation, const ad_primitive *primitive);

/* Returns the value at x, which has AD_MAX_OPERANDS numbers. Unless `partials` is null, it gets
 * those by the operands that have a bit in `wanted`, and 0 for the rest. Traps must be masked. */
double adf_value_and_partials(int operation, const ad_primitive *primitive, const double *x,
                              unsigned wanted, double *partials);

/* The id of the result, where an operand is a traced variable and none is a node. */
uint64_t adf_apply_traced(int operation, const ad_primitive *primitive, int count,
                          const ad_real *operands);

#endif
