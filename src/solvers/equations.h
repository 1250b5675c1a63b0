/* A user's equations. They are evaluated once as the user's own code would be, which gives their
 * derivatives by the parameters, and else with the parameters frozen, which gives products with
 * their Jacobian by the unknowns. Every failure fails the call. */
#ifndef ADFOLD_SOLVERS_EQUATIONS_H
#define ADFOLD_SOLVERS_EQUATIONS_H

#include <adfold/solvers.h>

#include "solvers/call/call.h"

/* What the unknowns are in an evaluation with frozen parameters. */
typedef enum adf_unknowns { ADF_AS_CONSTANTS, ADF_AS_DUALS, ADF_AS_INPUTS } adf_unknowns;

/* The caller fills in the first group, which is of no use once the call has returned. */
typedef struct adf_equations {
  ad_equations function;
  void *data;
  const ad_shape *shape; /* null where the unknowns are scalars */
  int64_t n, parameter_count;
  const ad_buffer *parameters;

  double *numbers;   /* the parameters', end to end */
  ad_buffer *frozen; /* the parameters as constants */
  bool has_arrays;
  ad_real *x, *y;
  ad_tape *tape;  /* private; null until it is needed */
  size_t charged; /* its memory, as the user's tape has counted it */
} adf_equations;

/* Checks the parameters, and copies their numbers. */
bool adf_equations_open(adf_host_call *call, adf_equations *equations);

/* Evaluates them at a point, on the user's tape, and reads the result as the call's first input. */
bool adf_equations_read(adf_host_call *call, adf_equations *equations, const double *point);

/* Evaluates them with frozen parameters, and leaves the results in `y`. Duals have `tangents`.
 * Returns false without failing the call if it `may_decline`, and an external function in the
 * equations lacks that mode. */
bool adf_equations_evaluate(adf_host_call *call, adf_equations *equations, adf_unknowns unknowns,
                            const double *point, const double *tangents, bool may_decline);

/* After an evaluation with inputs: the seeds times the Jacobian. It may be called in a sweep. */
bool adf_equations_sweep(adf_host_call *call, adf_equations *equations, const double *seeds,
                         double *product);

/* Frees the private tape. */
void adf_equations_close(adf_host_call *call, adf_equations *equations);

/* So few duals are evaluated on the user's tape, since a private one would cost more. */
static inline bool adf_equations_are_few(const adf_equations *equations) {
  return equations->n <= 8 && !equations->has_arrays;
}

#endif
