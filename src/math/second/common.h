/* The commonest operations on directed scalars, away from their edges. Each records one statement,
 * which makes a pair (tape/pairs.h). Whatever else they meet they leave to the general rule in
 * slopes.c. */
#ifndef ADFOLD_MATH_SECOND_COMMON_H
#define ADFOLD_MATH_SECOND_COMMON_H

#include <adfold/real.h>

/* For +, -, * and /, of which an operand is special. */
#define ADF_DECLARE(name)                                                                    \
  ad_detail_derivative adf_special_##name(double x, double x_scale, uint64_t x_id, double y, \
                                          double y_scale, uint64_t y_id);
ADF_DECLARE(add)
ADF_DECLARE(sub)
ADF_DECLARE(mul)
ADF_DECLARE(div)
#undef ADF_DECLARE

/* For any other operation whose third operand is absent or the constant 0. Its number is z. */
ad_detail_derivative adf_directed_function(int operation, double z, double x, double x_scale,
                                           uint64_t x_id, double y, double y_scale, uint64_t y_id);

#endif
