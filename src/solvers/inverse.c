/* Chooses how an inverse solves, and solves. See inverse.h. */
#include "solvers/inverse.h"

#include <inttypes.h>
#include <string.h>

#include "solvers/iterate.h"
#include "solvers/linear/vectors.h"
#include "tape/tape.h"

/* Up to the first, factors cost less than a Krylov method's products, and cannot fail to converge.
 */
enum { LARGEST_SMALL_SYSTEM = 200, LARGEST_DIRECT_SYSTEM = 1 << 15, DEFAULT_ITERATIONS = 5000 };

static void choose_method(adf_host_call *call, adf_inverse *m) {
  ad_solver *solver = &m->solver;
  if (m->n < 0 || m->n > ADF_MAX_NUMBERS)
    adf_host_fail(call, m->n < 0 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                  "there are %" PRId64 " unknowns; give 0 to 2^40", m->n);
  if (!isgreaterequal(solver->tolerance, 0) || solver->tolerance >= 1 || solver->max_iterations < 0)
    adf_host_fail(call, AD_ERROR_ARGUMENT,
                  "the solver's tolerance (%g) must be from 0 to below 1, and its max_iterations "
                  "(%" PRId64 ") not negative",
                  solver->tolerance, solver->max_iterations);
  if ((unsigned)solver->method > AD_METHOD_KRYLOV ||
      (solver->method == AD_METHOD_DIRECT && solver->solve))
    adf_host_fail(call, AD_ERROR_ARGUMENT,
                  "the solver's method (%d) is unknown, or is AD_METHOD_DIRECT beside a solve of "
                  "your own",
                  (int)solver->method);
  if (solver->tolerance == 0) solver->tolerance = 1e-6;
  if (solver->max_iterations == 0) solver->max_iterations = DEFAULT_ITERATIONS;
  if (solver->method == AD_METHOD_DEFAULT && !solver->solve)
    solver->method =
        m->kind == ADF_DENSE || m->n <= LARGEST_SMALL_SYSTEM ? AD_METHOD_DIRECT : AD_METHOD_KRYLOV;
  if (solver->method == AD_METHOD_DIRECT && m->n > LARGEST_DIRECT_SYSTEM)
    adf_host_fail(call, AD_ERROR_LIMIT,
                  "a direct solve takes at most %d unknowns, not %" PRId64
                  "; give a solver of your own, or AD_METHOD_KRYLOV",
                  LARGEST_DIRECT_SYSTEM, m->n);
}

adf_inverse *adf_inverse_create(adf_host_call *call, adf_matrix_kind kind, int64_t n,
                                const ad_solver *given) {
  ad_solver solver = {0};
  if (given && !adf_copy_sized(&solver, sizeof solver, given, ADF_SIZE_THROUGH(ad_solver, flags)))
    adf_host_fail(call, AD_ERROR_ARGUMENT, "the solver's size is not sizeof(ad_solver)");
  if (solver.retain) solver.retain(solver.data);
  adf_inverse made = {.kind = kind, .n = n, .solver = solver};
  choose_method(call, &made);
  adf_inverse *m = call->state = adf_host_keep(call, 1, sizeof *m);
  if (m) *m = made;
  if (!m && solver.destroy) solver.destroy(solver.data);

  /* A recording of the equations may hold external functions that are not thread-safe. */
  bool runs_users_code =
      solver.solve || (made.solver.method != AD_METHOD_DIRECT && !adf_has_entries(&made));
  call->is_serial = runs_users_code && !(solver.flags & AD_EXTERNAL_THREAD_SAFE);
  return m;
}

void adf_inverse_destroy(adf_host_call *call) {
  adf_inverse *m = call->state;
  if (!m) return;
  adf_equations_close(call, &m->equations);
  if (m->solver.destroy) m->solver.destroy(m->solver.data);
}

bool adf_inverse_refuse_singular(adf_host_call *call, const adf_inverse *m) {
  return adf_host_fail(call, AD_ERROR_SINGULAR,
                       "the %" PRId64 " by %" PRId64
                       " %s is singular to working precision; add an "
                       "equation that fixes what is free, or move away from this point",
                       m->n, m->n, adf_matrix_name(m));
}

bool adf_inverse_check_factors(adf_host_call *call, const adf_inverse *m) {
  if (m->lu.is_finite) return m->lu.is_regular || adf_inverse_refuse_singular(call, m);
  return adf_host_fail(call, AD_ERROR_SINGULAR, "the %s has an entry that is infinite or NaN",
                       adf_matrix_name(m));
}

bool adf_inverse_apply(adf_host_call *call, adf_inverse *m, adf_purpose purpose, const double *b,
                       double *x) {
  if (call->status != AD_OK || m->n == 0) return call->status == AD_OK;
  bool is_direct = m->solver.method == AD_METHOD_DIRECT;
  double largest = adf_largest(m->n, b);
  if (is_direct && !adf_inverse_check_factors(call, m)) return false;
  if (!isfinite(largest))
    for (int64_t k = 0; k < m->n; k++) x[k] = NAN;
  else if (is_direct)
    adf_lu_solve(&m->lu, m->n, purpose == ADF_FOR_ADJOINT, memcpy(x, b, (size_t)m->n * sizeof *x));
  else if (largest > 0)
    adf_iterate(call, m, purpose, b, x);
  return call->status == AD_OK;
}
