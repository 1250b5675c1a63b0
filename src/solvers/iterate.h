/* Solves by GMRES or by the user's solver, and checks what comes back. */
#ifndef ADFOLD_SOLVERS_ITERATE_H
#define ADFOLD_SOLVERS_ITERATE_H

#include "solvers/inverse.h"

/* b is finite and not all zero, and x starts as zeros. Every failure fails the call. */
void adf_iterate(adf_host_call *call, adf_inverse *inverse, adf_purpose purpose, const double *b,
                 double *x);

#endif
