/* The partials of the intrinsics and of primitives, as ordinary values that can be differentiated.
 * Operands may be scalars or a kernel's nodes, and none is directed. */
#ifndef ADFOLD_MATH_SECOND_PARTIALS_H
#define ADFOLD_MATH_SECOND_PARTIALS_H

#include "math/operations.h"
#include "tape/tape.h"

/* Any entry of the list of intrinsics. A helper that is part of a partial has its derivative. */
ad_real adf_apply_intrinsic(int operation, const ad_real *x);

#define ADF_APPLY(name, ...) \
  adf_apply_intrinsic(AD_DETAIL_OP_##name, (const ad_real[3]){__VA_ARGS__})

/* The partial of z = operation(x) by one operand. */
ad_real adf_partial(int operation, int operand, const ad_real *x, ad_real z);

/* False for a shape or an order whose partial has no derivative here. */
bool adf_has_second_partial(int operation, int operand);

/* The same as adf_partial for a primitive that has second partials. */
ad_real adf_primitive_partial(ad_tape *tape, const ad_primitive *primitive, int operand,
                              const ad_real *x);

/* x, without a derivative if it is a scalar. It serves where only a node's value is used. */
static inline ad_real adf_number_or_node(ad_real x) {
  return ad_detail_may_have_ranges(x.id) ? x : ad_constant(x.value);
}

// NOLINTBEGIN(misc-no-recursion): `linearized` is no helper, so it does not come back here
/* The number 0, whose derivative is `partial` times that of x. */
static inline ad_real adf_change(ad_real partial, ad_real x) {
  return ADF_APPLY(linearized, ad_constant(0.0), adf_number_or_node(partial), x);
}

/* The number of `value`, with the derivative of x. */
static inline ad_real adf_with_derivative(ad_real value, ad_real x) {
  return ADF_APPLY(linearized, adf_number_or_node(value), ad_constant(1.0), x);
}
// NOLINTEND(misc-no-recursion)

#endif
