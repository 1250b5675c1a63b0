/* Operations with an operand that inline code does not handle: a node, a traced variable or an
 * error. */
#ifndef ADFOLD_MATH_SPECIAL_H
#define ADFOLD_MATH_SPECIAL_H

#include <adfold/primitive.h>

/* The id of the result. The primitive is null, or stands in place of the operation. */
uint64_t adf_special(int operation, const ad_primitive *primitive, int count,
                     const ad_real *operands);

#endif
