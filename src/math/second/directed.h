/* Operations and decisions with an operand that is a directed scalar. See tape/directed.h. */
#ifndef ADFOLD_MATH_SECOND_DIRECTED_H
#define ADFOLD_MATH_SECOND_DIRECTED_H

#include <adfold/primitive.h>

#include "math/decisions.h"

/* The id of the result. The primitive is null, or stands in place of the operation. No operand is a
 * node, and only an arm of a select may be an error. */
uint64_t adf_apply_directed(int operation, const ad_primitive *primitive, int count,
                            const ad_real *operands);

/* A comparison or a logical operation, whose number is z, as an ordinary condition. */
ad_real adf_directed_condition(int operation, double z, ad_real x, ad_real y);

/* The outcome of a comparison that steers the user's code. */
bool adf_compare_directed(int operation, ad_real x, ad_real y, adf_source_line where);

/* A value as a condition that is not directed. */
ad_real adf_undirected_condition(ad_real x);

#endif
