/* The commonest operations on directed scalars, away from their edges. Each gives the id of the
 * result, or 0 to leave the operation to the general rule in slopes.c. */
#ifndef ADFOLD_MATH_SECOND_COMMON_H
#define ADFOLD_MATH_SECOND_COMMON_H

#include <stdint.h>

/* For +, -, * and /, of which an operand is directed. */
#define ADF_DECLARE(name)                                                                         \
  uint64_t adf_directed_##name(double x, double x_scale, uint64_t x_id, double y, double y_scale, \
                               uint64_t y_id);
ADF_DECLARE(add)
ADF_DECLARE(sub)
ADF_DECLARE(mul)
ADF_DECLARE(div)
#undef ADF_DECLARE

/* For any other operation, of which one of the first two operands is. */
uint64_t adf_directed_function(int operation, double x, double x_scale, uint64_t x_id, double y,
                               double y_scale, uint64_t y_id);

#endif
