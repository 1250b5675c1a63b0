/* Dense operations on directed values. The bases go through the operation itself, and the slopes
 * through its tangent, written once more in calls that a sweep can differentiate. */
#ifndef ADFOLD_LAPACK_SLOPES_H
#define ADFOLD_LAPACK_SLOPES_H

#include "lapack/dense.h"

/* The scalars of an operation. An output that was declined is there too. */
typedef struct adf_dense_parts {
  ad_tape *tape;
  adf_extents e;
  ad_real *inputs[ADF_HOST_OPERANDS], *input_slopes[ADF_HOST_OPERANDS];
  ad_real *outputs[ADF_HOST_OPERANDS], *slopes[ADF_HOST_OPERANDS];
  ad_real *scratch; /* as many as the first output has, and at least as many as a square input */
} adf_dense_parts;

/* Each writes `slopes`, and may overwrite the inputs' slopes. */
ad_status adf_product_slopes(const adf_dense_parts *parts);
ad_status adf_solve_slopes(const adf_dense_parts *parts);
ad_status adf_log_determinant_slopes(const adf_dense_parts *parts);
ad_status adf_cholesky_slopes(const adf_dense_parts *parts);
ad_status adf_eigen_slopes(const adf_dense_parts *parts);

/* Runs a call whose operands are set, and have yet to be read, if one of them has slopes. */
bool adf_dense_run_with_slopes(adf_host_call *call, const adf_dense_operation *operation,
                               adf_extents e, void *argument);

#endif
