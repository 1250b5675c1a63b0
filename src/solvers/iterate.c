/* See iterate.h. A residual's norm sees only the largest equations, such as a penalty's. So where
 * the rows differ in size, it must also be small once they are scaled alike. Neither test alone
 * would do: a row may be large because one unknown is small, and then its scale hides its error. */
#include "solvers/iterate.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "solvers/linear/gmres.h"
#include "solvers/linear/vectors.h"

/* Rows within so many binary orders of the median keep their scale, since their sizes are only
 * estimates, and noisy scales would slow GMRES down. */
enum { EVEN_ORDERS = 6, MOST_PASSES = 16 };

/* One system, which finds this through its `detail`, so that the user may copy it. */
typedef struct {
  ad_system system;
  adf_host_call *call;
  adf_inverse *inverse;
  const char *name;

  double *scales, *column_scales; /* of the rows and of the columns; null where there are none */
  double *residual, *work, *correction;
  adf_gmres gmres;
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

/* Scales */

static bool has_order(double size) { return size > 0 && isfinite(size); }

/* The median of the sizes' binary exponents, by bisection. */
static int median_order(int64_t n, const double *sizes) {
  int64_t count = 0;
  for (int64_t k = 0; k < n; k++) count += has_order(sizes[k]);
  int low = DBL_MIN_EXP, high = DBL_MAX_EXP - 1;
  while (low < high) {
    int middle = low + (high - low) / 2;
    double bound = ldexp(2, middle);
    int64_t below = 0;
    for (int64_t k = 0; k < n; k++) below += sizes[k] > 0 && sizes[k] < bound;
    if (2 * below >= count)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* The scales that even out the rows of the matrix or of its transpose; null if they are even. */
static double *find_scales(const task *t, bool transposed) {
  int64_t n = t->system.n;
  double *sizes = adf_host_scratch(t->call, n, sizeof *sizes);
  if (!sizes || !adf_inverse_size_rows(t->call, t->inverse, transposed, NULL, sizes)) return NULL;
  int median = median_order(n, sizes);
  bool are_even = true;
  for (int64_t k = 0; k < n; k++) {
    int orders = has_order(sizes[k]) ? median - ilogb(sizes[k]) : 0;
    bool is_even = orders >= -EVEN_ORDERS && orders <= EVEN_ORDERS;
    sizes[k] = is_even ? 1 : fmin(fmax(ldexp(1, orders), DBL_MIN), 1 / DBL_MIN);
    are_even &= is_even;
  }
  return are_even ? NULL : sizes;
}

/* Returns a vector of the rows' numbers, scaled. That may lie in `work`. */
static const double *scale_rows(const task *t, const double *vector) {
  if (!t->scales) return vector;
  for (int64_t k = 0; k < t->system.n; k++) t->work[k] = t->scales[k] * vector[k];
  return t->work;
}

static double scaled_norm(const task *t, const double *vector) {
  return adf_norm(t->system.n, scale_rows(t, vector));
}

static bool multiply_scaled(void *data, const double *vector, double *product) {
  const task *t = data;
  if (!multiply(data, vector, product)) return false;
  for (int64_t k = 0; k < t->system.n; k++) product[k] *= t->scales[k];
  return true;
}

static bool precondition_scaled(void *data, const double *vector, double *result) {
  const task *t = data;
  for (int64_t k = 0; k < t->system.n; k++) t->work[k] = vector[k] / t->scales[k];
  return call_solver(data, t->work, result);
}

static bool scale_columns(void *data, const double *vector, double *result) {
  const task *t = data;
  for (int64_t k = 0; k < t->system.n; k++) result[k] = t->column_scales[k] * vector[k];
  return true;
}

/* Solving */

static bool uses_gmres(const task *t) { return t->inverse->solver.method == AD_METHOD_KRYLOV; }

/* Adds the solution for the residual to x. A derivative or a correction may be of any size, which
 * a solver with an absolute tolerance does not expect, so that may be brought near 1. */
static bool correct(task *t, bool normalizes, bool on_scaled_rows, double *x) {
  int64_t n = t->system.n;
  double *b = t->residual, *correction = memset(t->correction, 0, (size_t)n * sizeof *x);
  for (int64_t k = 0; on_scaled_rows && k < n; k++) b[k] *= t->scales[k];
  double largest = adf_largest(n, b), scale = normalizes ? adf_unit_scale(largest) : 1;
  if (!has_order(largest)) return false;
  for (int64_t k = 0; k < n; k++) b[k] *= scale;
  t->gmres.multiply = on_scaled_rows ? multiply_scaled : multiply;
  if (t->inverse->solver.solve)
    t->gmres.precondition = on_scaled_rows ? precondition_scaled : call_solver;
  else if (t->column_scales)
    t->gmres.precondition = scale_columns;
  if (uses_gmres(t))
    adf_gmres_solve(t->call, &t->gmres, b, correction);
  else if (t->inverse->solver.solve)
    call_solver(t, b, correction);
  for (int64_t k = 0; k < n; k++) x[k] += correction[k] / scale;
  return t->call->status == AD_OK;
}

/* Finds the residual, and returns the greater of its shares of b, with and without the scales.
 * Without them, the rounding of a large row does not count, and is left out of the residual. */
static double measure(task *t, const double *b, const double *x, double goal) {
  int64_t n = t->system.n;
  double *r = t->residual, *terms = t->work;
  if (!multiply(t, x, r)) return NAN;
  for (int64_t k = 0; k < n; k++) r[k] = b[k] - r[k];
  double side = adf_norm(n, b), plain = adf_norm(n, r) / side;
  if (!t->scales || !isfinite(plain)) return plain;
  double scaled = scaled_norm(t, r) / scaled_norm(t, b);
  if (scaled <= goal && plain <= goal) return fmax(scaled, plain);
  if (!adf_inverse_size_rows(t->call, t->inverse, t->system.transposed, x, terms)) return NAN;
  for (int64_t k = 0; k < n; k++)
    if (fabs(r[k]) <= 64 * DBL_EPSILON * terms[k]) r[k] = 0;
  plain = adf_norm(n, r) / side;
  return plain > scaled ? plain : scaled;
}

/* Rows that are good enough by both measures would draw a correction's digits from the others. */
static void drop_settled_rows(task *t, const double *b, double goal) {
  int64_t n = t->system.n;
  double share = goal / (2 * sqrt((double)n)), side = adf_norm(n, b), scaled = scaled_norm(t, b);
  for (int64_t k = 0; k < n; k++)
    if (fabs(t->residual[k]) <= share * fmin(side, scaled / t->scales[k])) t->residual[k] = 0;
}

/* Solves from nothing, and returns the measure of the residual. With uneven rows, each further
 * pass solves for what the last one could not see. */
static double refine(task *t, bool normalizes, bool on_scaled_rows, const double *b, double *x) {
  const ad_solver *solver = &t->inverse->solver;
  t->gmres = (adf_gmres){.n = t->system.n,
                         .data = t,
                         .aim = fmax(1e-6 * solver->tolerance, 4 * DBL_EPSILON),
                         .tolerance = solver->tolerance,
                         .max_iterations = solver->max_iterations};
  double goal = fmin(solver->tolerance, uses_gmres(t) ? 100 * t->gmres.aim : 1), error = 1;
  memset(x, 0, (size_t)t->system.n * sizeof *x);
  memcpy(t->residual, b, (size_t)t->system.n * sizeof *b);
  for (int pass = 0; pass < MOST_PASSES; pass++) {
    if (!correct(t, normalizes || pass > 0, on_scaled_rows, x)) break;
    double before = error;
    error = measure(t, b, x, goal);
    bool has_stalled = error <= solver->tolerance && error > before / 2;
    if (!t->scales || !(error > goal) || has_stalled || t->gmres.residual > 0.5) break;
    drop_settled_rows(t, b, goal);
  }
  return error;
}

static void refuse(const task *t, double error) {
  const adf_inverse *m = t->inverse;
  if (t->gmres.is_singular)
    adf_inverse_refuse_singular(t->call, m);
  else if (uses_gmres(t))
    adf_host_fail(t->call, AD_ERROR_CONVERGENCE,
                  "in the %s, %" PRId64
                  " iterations of GMRES left a relative residual of %.3g, above the tolerance of "
                  "%.3g; unless the %s is singular, give a solver or a preconditioner, or raise "
                  "max_iterations",
                  t->name, t->gmres.iterations, error, m->solver.tolerance, adf_matrix_name(m));
  else
    adf_host_fail(t->call, AD_ERROR_CONVERGENCE,
                  "in the %s, your solver left a relative residual of %.3g, above the tolerance of "
                  "%.3g; %s%siterate further, or loosen the tolerance",
                  t->name, error, m->solver.tolerance,
                  t->system.transposed ? "check that it solves with the transpose, " : "",
                  t->scales ? "scale the equations alike, " : "");
}

void adf_iterate(adf_host_call *call, adf_inverse *m, adf_purpose purpose, const double *b,
                 double *x) {
  static const char *const names[] = {"solve", "tangent solve", "adjoint solve"};
  task t = {.system = {.n = m->n,
                       .transposed = purpose == ADF_FOR_ADJOINT,
                       .numbers = adf_has_entries(m) ? m->entries : m->equations.numbers,
                       .offsets = m->offsets,
                       .columns = m->columns,
                       .point = m->kind == ADF_RESIDUAL || m->kind == ADF_MAP ? m->point : NULL},
            .call = call,
            .inverse = m,
            .name = names[purpose]};
  t.residual = adf_host_scratch(call, m->n, sizeof *x);
  t.correction = adf_host_scratch(call, m->n, sizeof *x);
  t.scales = find_scales(&t, t.system.transposed);
  if (t.scales) t.work = adf_host_scratch(call, m->n, sizeof *x);
  if (call->status != AD_OK) return;

  bool normalizes = purpose != ADF_FOR_VALUE, on_scaled_rows = t.scales && uses_gmres(&t);
  double error = refine(&t, normalizes, on_scaled_rows, b, x), tolerance = m->solver.tolerance;

  /* Where it is the columns that are uneven, the rows' scales do GMRES no good. Equations have
   * products in one mode only, so their columns' sizes are not to be had. */
  if (!(error <= tolerance) && call->status == AD_OK) {
    if (adf_has_entries(m) && !m->solver.solve)
      t.column_scales = find_scales(&t, !t.system.transposed);
    if (on_scaled_rows || t.column_scales) error = refine(&t, normalizes, false, b, x);
  }
  if (!(error <= tolerance)) refuse(&t, error);

  /* A map's product is x - J x, so a b below the rounding of x is matched only by accident. */
  if (m->kind == ADF_MAP && 4 * DBL_EPSILON * scaled_norm(&t, x) > scaled_norm(&t, b))
    adf_inverse_refuse_singular(call, m);
}
