/* Solves with directed values. The bases come from an ordinary solve, and the slopes from one more,
 * of the linearised equations. Both are ordinary calls, which a sweep differentiates. */
#ifndef ADFOLD_SOLVERS_DIRECTED_H
#define ADFOLD_SOLVERS_DIRECTED_H

#include <adfold/solvers.h>

/* Some numbers: so many scalars, or else an array. */
typedef struct adf_vector {
  int64_t count;
  ad_real *scalars;
  ad_array *array;
} adf_vector;

/* Each returns false, and does nothing, unless the call has slopes and its arguments are sound. */
bool adf_implicit_with_slopes(ad_tape *tape, const ad_implicit_function *function,
                              const ad_shape *shape, const double *solution, adf_vector x,
                              void *data, ad_status *status);
bool adf_solve_with_slopes(ad_tape *tape, const ad_solver *solver, const ad_matrix *matrix,
                           adf_vector b, adf_vector x, ad_status *status);

#endif
