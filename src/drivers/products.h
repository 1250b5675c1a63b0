/* The products that Hessians and sparse matrices are made of. Each runs a driver's function on its
 * workspace, and leaves that cleared if it succeeds. */
#ifndef ADFOLD_DRIVERS_PRODUCTS_H
#define ADFOLD_DRIVERS_PRODUCTS_H

#include "drivers/call.h"

/* The Hessian of the sum of the results, each with its weight, times a direction. `gradient` gets
 * that sum's, and may be null. */
ad_status adf_hessian_product(adf_driver_call *call, const double *x, const double *weights,
                              const double *direction, double *gradient, double *product);

/* That gradient alone, by the rules for first derivatives. */
ad_status adf_weighted_gradient(adf_driver_call *call, const double *x, const double *weights,
                                double *gradient);

#endif
