/* Chooses how an inverse solves, solves, and checks what comes back. See inverse.h. */
#include "solvers/inverse.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "solvers/linear/gmres.h"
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

/* One system, which finds this through its `detail`, so that the user may copy it. */
typedef struct {
  ad_system system;
  adf_host_call *call;
  adf_inverse *inverse;
  const char *name;
} task;

static bool multiply(void *data, const double *vector, double *product) {
  const task *t = data;
  return adf_inverse_multiply(t->call, t->inverse, t->system.transposed, vector, product);
}

ad_status ad_system_multiply(const ad_system *system, const double *vector, double *product) {
  if (!system || !system->detail) return AD_ERROR_ARGUMENT;
  task *t = system->detail;
  if (!vector || !product || vector == product)
    adf_host_fail(t->call, AD_ERROR_ARGUMENT,
                  "ad_system_multiply was given a null pointer, or one buffer for both vectors");
  if (multiply(t, vector, product)) return AD_OK;
  for (int64_t k = 0; product && k < system->n; k++) product[k] = NAN;
  return t->call->status;
}

static bool call_solver(void *data, const double *b, double *x) {
  task *t = data;
  const ad_solver *solver = &t->inverse->solver;
  t->system.detail = t;
  t->system.b = b;
  t->system.x = memset(x, 0, (size_t)t->system.n * sizeof *x);
  ad_status status = solver->solve(&t->system, solver->data);
  if (status != AD_OK)
    adf_host_fail(t->call, status, "your solver failed in the %s: %s", t->name,
                  ad_status_message(status));
  return t->call->status == AD_OK;
}

static void solve_by_user(task *t, const double *b, double *x) {
  int64_t n = t->system.n;
  double *residual = adf_host_scratch(t->call, n, sizeof *residual);
  if (!residual || !call_solver(t, b, x) || !multiply(t, x, residual)) return;
  adf_add_multiple(n, -1, b, residual);
  double share = adf_norm(n, residual) / adf_norm(n, b), tolerance = t->inverse->solver.tolerance;
  if (!(share <= tolerance))
    adf_host_fail(t->call, AD_ERROR_CONVERGENCE,
                  "in the %s, your solver left a relative residual of %.3g, above the tolerance of "
                  "%.3g; %siterate further, or loosen the tolerance",
                  t->name, share, tolerance,
                  t->system.transposed ? "check that it solves with the transpose, " : "");
}

static const char *matrix_name(const adf_inverse *m) {
  return m->kind == ADF_RESIDUAL || m->kind == ADF_MAP ? "Jacobian" : "matrix";
}

static bool refuse_singular(adf_host_call *call, const adf_inverse *m) {
  return adf_host_fail(call, AD_ERROR_SINGULAR,
                       "the %" PRId64 " by %" PRId64
                       " %s is singular to working precision; add an "
                       "equation that fixes what is free, or move away from this point",
                       m->n, m->n, matrix_name(m));
}

bool adf_inverse_check_factors(adf_host_call *call, const adf_inverse *m) {
  if (m->lu.is_finite) return m->lu.is_regular || refuse_singular(call, m);
  return adf_host_fail(call, AD_ERROR_SINGULAR, "the %s has an entry that is infinite or NaN",
                       matrix_name(m));
}

static void solve_by_gmres(task *t, const double *b, double *x) {
  const ad_solver *solver = &t->inverse->solver;
  adf_gmres gmres = {.n = t->system.n,
                     .multiply = multiply,
                     .precondition = solver->solve ? call_solver : NULL,
                     .data = t,
                     .aim = fmax(1e-6 * solver->tolerance, 4 * DBL_EPSILON),
                     .tolerance = solver->tolerance,
                     .max_iterations = solver->max_iterations};
  adf_gmres_solve(t->call, &gmres, b, x);
  if (gmres.residual <= solver->tolerance) return;
  if (gmres.is_singular) refuse_singular(t->call, t->inverse);
  adf_host_fail(t->call, AD_ERROR_CONVERGENCE,
                "in the %s, %" PRId64
                " iterations of GMRES left a relative residual of %.3g, above the tolerance of "
                "%.3g; unless the %s is singular, give a solver or a preconditioner, or raise "
                "max_iterations",
                t->name, gmres.iterations, gmres.residual, solver->tolerance,
                matrix_name(t->inverse));
}

/* A derivative may be of any size, which a solver with an absolute tolerance does not expect. */
static void iterate(task *t, double scale, const double *b, double *x) {
  int64_t n = t->system.n;
  double *scaled = adf_host_scratch(t->call, n, sizeof *scaled);
  if (!scaled) return;
  adf_add_multiple(n, scale, b, scaled);
  (t->inverse->solver.method == AD_METHOD_KRYLOV ? solve_by_gmres : solve_by_user)(t, scaled, x);
  for (int64_t k = 0; k < n; k++) x[k] /= scale;
}

bool adf_inverse_apply(adf_host_call *call, adf_inverse *m, adf_purpose purpose, const double *b,
                       double *x) {
  static const char *const names[] = {"solve", "tangent solve", "adjoint solve"};
  if (call->status != AD_OK || m->n == 0) return call->status == AD_OK;
  task t = {.system = {.n = m->n,
                       .transposed = purpose == ADF_FOR_ADJOINT,
                       .numbers = adf_has_entries(m) ? m->entries : m->equations.numbers,
                       .offsets = m->offsets,
                       .columns = m->columns,
                       .point = m->kind == ADF_RESIDUAL || m->kind == ADF_MAP ? m->point : NULL},
            .call = call,
            .inverse = m,
            .name = names[purpose]};
  bool is_direct = m->solver.method == AD_METHOD_DIRECT;
  double largest = adf_largest(m->n, b);
  if (is_direct && !adf_inverse_check_factors(call, m)) return false;
  if (!isfinite(largest))
    for (int64_t k = 0; k < m->n; k++) x[k] = NAN;
  else if (is_direct)
    adf_lu_solve(&m->lu, m->n, t.system.transposed, memcpy(x, b, (size_t)m->n * sizeof *x));
  else if (largest > 0)
    iterate(&t, purpose == ADF_FOR_VALUE ? 1 : adf_unit_scale(largest), b, x);
  return call->status == AD_OK;
}
