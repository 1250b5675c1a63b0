/* Second derivatives for a code that owns its tape. A directed value carries its slope: its
 * derivative along a direction. A slope is an ordinary taped value, so a sweep from the slope of a
 * result gives the Hessian times the direction. For a whole function, see ad_hessian_vector.
 *
 * Whatever is computed from a directed value is directed. Other values count as having the slope 0.
 * Like any taped value, a directed one is stale after its tape's reset. For arrays, see
 * ad_array_direct. */
#ifndef ADFOLD_DIRECTED_H
#define ADFOLD_DIRECTED_H

#include <adfold/tape.h>

/* x, with `direction` for its slope. Each is a constant or a value of this tape. If the direction
 * is an input, a sweep from a result's slope leaves the gradient in its adjoint. A value that is
 * directed already gives AD_ERROR_UNSUPPORTED. */
AD_API ad_real ad_directed(ad_tape *tape, ad_real x, ad_real direction);

/* Makes x[k] a directed input, with values[k] and the slope direction[k], for k below count. Both
 * of its parts are inputs. Unless `product` is null, each sweep until the next reset writes the
 * values' adjoints to it, as ad_inputs_with_gradient does. This is much faster than ad_directed on
 * each. */
AD_API ad_status ad_directed_inputs(ad_tape *tape, int64_t count, const double *values,
                                    const double *direction, ad_real *x, double *product);

/* The two parts of a scalar, as ordinary values: itself, and its slope. A sweep takes either, and
 * refuses the directed value. A kernel's node gives AD_ERROR_NODE. */
AD_API ad_real ad_undirected(ad_real x);
AD_API ad_real ad_slope(ad_real x);

/* The rest lets the above take C numbers. */

#define ad_directed(tape, x, direction) \
  (ad_directed)(tape, AD_DETAIL_REAL(x), AD_DETAIL_REAL(direction))

#endif
