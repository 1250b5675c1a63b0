/* The commonest operations on directed scalars, away from their edges. Each records one statement,
 * which makes a pair (tape/pairs.h). Whatever else they meet they leave to the general rule in
 * slopes.c. */
#ifndef ADFOLD_MATH_SECOND_COMMON_H
#define ADFOLD_MATH_SECOND_COMMON_H

#include <adfold/real.h>

/* For +, -, * and /, of which an operand is special. Other operations come by ad_detail_special_v2.
 */
#define ADF_DECLARE(name)                                                                    \
  ad_detail_derivative adf_special_##name(double x, double x_scale, uint64_t x_id, double y, \
                                          double y_scale, uint64_t y_id);
ADF_DECLARE(add)
ADF_DECLARE(sub)
ADF_DECLARE(mul)
ADF_DECLARE(div)
#undef ADF_DECLARE

#endif
