/* LU factors of a small dense matrix. They are here so that the core needs no LAPACK. */
#ifndef ADFOLD_SOLVERS_LINEAR_LU_H
#define ADFOLD_SOLVERS_LINEAR_LU_H

#include "solvers/call/call.h"

/* The factors are those of the matrix with its rows and columns scaled, so that whether it counts
 * as singular does not depend on the units of the equations or of the unknowns. */
typedef struct adf_lu {
  double *factors; /* by rows */
  double *row_scales, *column_scales;
  int64_t *pivots;
  bool is_of_map; /* the caller formed the matrix as I - J */
  bool is_finite, is_regular;
} adf_lu;

/* Factors the n by n matrix that lies in `lu->factors`. The call keeps the rest. */
void adf_lu_factor(adf_host_call *call, adf_lu *lu, int64_t n);

/* Turns a right-hand side into the solution. The matrix must be regular. */
void adf_lu_solve(const adf_lu *lu, int64_t n, bool transposed, double *x);

#endif
