/* Restarted, flexible GMRES: the Krylov method for any regular matrix, with a preconditioner that
 * may differ from one use to the next, as an inexact solver does. */
#ifndef ADFOLD_SOLVERS_LINEAR_GMRES_H
#define ADFOLD_SOLVERS_LINEAR_GMRES_H

#include "solvers/call/call.h"

/* A callback returns false once it has failed the call. */
typedef struct adf_gmres {
  int64_t n;
  bool (*multiply)(void *data, const double *vector, double *product);
  bool (*precondition)(void *data, const double *vector, double *result); /* may be null */
  void *data;
  double aim,
      tolerance; /* relative residuals: where to stop, and what will do if progress stalls */
  int64_t max_iterations;

  /* What came of it. */
  int64_t iterations;
  double residual; /* relative, and computed anew from the solution */
  bool is_singular;
} adf_gmres;

/* b is finite and not all zero, and x starts as zeros. Not converging does not fail the call. */
void adf_gmres_solve(adf_host_call *call, adf_gmres *gmres, const double *b, double *x);

#endif
