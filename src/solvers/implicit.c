/* Implicit functions. If r(x, p) = 0 and J is the Jacobian of r by x, then dx = -J^-1 dr, where dr
 * is the derivative of r with x held fixed. So the equations run once on the user's own parameters,
 * in whatever mode and form they are, and only the fixed linear map -J^-1 has a rule of its own. */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "solvers/directed.h"
#include "solvers/inverse.h"
#include "solvers/linear/vectors.h"
#include "tape/base/threads.h"
#include "tape/tape.h"

/* The call's input is y: the residual itself, or the map, whose residual is x - y. */
static double sign_of(const adf_inverse *m) { return m->kind == ADF_MAP ? 1 : -1; }

static bool check_step(adf_host_call *call, const adf_inverse *m, double step) {
  if (step <= m->allowance) return true;
  return adf_host_fail(call, AD_ERROR_RESIDUAL,
                       "the residual, of up to %.3g, is not small: a Newton step would move the "
                       "solution by %.3g or more, and the tolerances allow %.3g; iterate further, "
                       "or loosen them",
                       adf_largest(m->n, call->inputs[0].numbers), step, m->allowance);
}

/* The Newton step s solves J s = r, so w . r = (J^T w) . s for any w. That bounds the largest
 * element of s from below, with no solve. */
static bool check_bound(adf_host_call *call, const adf_inverse *m, const double *weights,
                        const double *product) {
  double sum = 0, error = fabs(adf_dot(m->n, weights, call->inputs[0].numbers));
  for (int64_t k = 0; k < m->n; k++) sum += fabs(product[k]);
  return !(error / sum > m->allowance) || check_step(call, m, error / sum);
}

static void tangent(adf_host_call *call) {
  adf_inverse *m = call->state;
  double *x = call->outputs[0].derivatives;
  adf_inverse_apply(call, m, ADF_FOR_TANGENT, call->inputs[0].derivatives, x);
  for (int64_t k = 0; k < m->n; k++) x[k] *= sign_of(m);
}

static void adjoint(adf_host_call *call) {
  adf_inverse *m = call->state;
  const double *x = call->outputs[0].derivatives;
  double *y = call->inputs[0].derivatives;
  if (adf_inverse_apply(call, m, ADF_FOR_ADJOINT, x, y)) check_bound(call, m, y, x);
  for (int64_t k = 0; k < m->n; k++) y[k] *= sign_of(m);
}

static const adf_host_rule rule = {tangent, adjoint, adf_inverse_destroy};

/* With a singular Jacobian the tangent's system may have many solutions, of which an iterative
 * solver would quietly find one. A right-hand side with no pattern has none. */
static void check_regular(adf_host_call *call, adf_inverse *m) {
  double *side = adf_host_scratch(call, 2 * m->n, sizeof *side);
  if (!side) return;
  for (int64_t k = 0; k < m->n; k++) side[k] = adf_patternless(k);
  adf_inverse_apply(call, m, ADF_FOR_TANGENT, side, side + m->n);
}

/* Whether a step moves some unknown by more than its own share, and by more than rounding. */
static bool is_felt(const adf_inverse *m, const double *step) {
  double rounding = 16 * DBL_EPSILON * adf_largest(m->n, m->point);
  for (int64_t k = 0; k < m->n; k++)
    if (fabs(step[k]) > m->tolerance * fabs(m->point[k]) + rounding) return true;
  return false;
}

/* A sweep's products are with the transpose, so there these are the sizes of the columns. */
static bool size_jacobian(adf_host_call *call, adf_inverse *m, const double *point, double *sizes) {
  bool transposed = !adf_is_forward(call->mode);
  m->point = point;
  return (!transposed || adf_inverse_record(call, m, false)) &&
         adf_inverse_size_rows(call, m, transposed, NULL, sizes);
}

/* The allowance lets a small unknown be wholly wrong, as it must for a root at 0. Its derivative
 * is then right only if the Jacobian is nearly the same at the other end of the step. */
static void check_steady(adf_host_call *call, adf_inverse *m, const double *step) {
  if (call->mode.id == 0 || !is_felt(m, step)) return;
  const double *point = m->point;
  double *moved = adf_host_scratch(call, 3 * m->n, sizeof *moved);
  if (!moved) return;
  double *there = moved + m->n, *here = there + m->n;
  for (int64_t k = 0; k < m->n; k++) moved[k] = point[k] - step[k];
  size_jacobian(call, m, moved, there);
  size_jacobian(call, m, point, here); /* last, since sweeps need this recording */
  for (int64_t k = 0; k < m->n && call->status == AD_OK; k++)
    if (!(fabs(there[k] - here[k]) <= 100 * m->tolerance * here[k]))
      adf_host_fail(
          call, AD_ERROR_RESIDUAL,
          "a Newton step of only %.3g would change the Jacobian by %.3g of itself, so the "
          "derivative here is not that at the root; iterate further",
          adf_largest(m->n, step), fabs(there[k] / here[k] - 1));
}

/* Turns J^T w into the shortest step that removes the residual's part along w. */
static void shorten_to_step(int64_t n, const double *weights, const double *residual,
                            double *product) {
  double norm = adf_norm(n, product), length = adf_dot(n, weights, residual) / norm;
  for (int64_t k = 0; k < n; k++) product[k] = product[k] / norm * length;
}

/* Makes the Jacobian ready for solves, and judges the residual by the step that it calls for, since
 * its own size depends on the units of the equations. Constants need the Jacobian only for that. */
static void linearize(adf_host_call *call, adf_inverse *m) {
  double *residual = call->inputs[0].numbers;
  for (int64_t k = 0; m->kind == ADF_MAP && k < m->n; k++) residual[k] = m->point[k] - residual[k];
  double largest = adf_largest(m->n, residual);
  bool is_optional = call->mode.id == 0, is_direct = m->solver.method == AD_METHOD_DIRECT;
  if (!isfinite(largest))
    adf_host_fail(call, AD_ERROR_RESIDUAL, "the residual at the solution is infinite or NaN");
  double *step = adf_host_scratch(call, 2 * m->n, sizeof *step);
  if (!step || (is_optional && largest == 0)) return;
  if (is_direct && !adf_inverse_factor(call, m, is_optional)) return;

  if (is_direct ? m->lu.is_regular : adf_is_forward(call->mode)) {
    if (adf_inverse_apply(call, m, ADF_FOR_TANGENT, residual, step) &&
        check_step(call, m, adf_largest(m->n, step)))
      check_steady(call, m, step);
    if (!is_direct) check_regular(call, m);
  } else if (!adf_is_forward(call->mode) && adf_inverse_record(call, m, is_optional)) {
    double *weights = step + m->n;
    adf_add_multiple(m->n, adf_unit_scale(largest), residual, weights);
    if (adf_inverse_multiply(call, m, true, weights, step) && check_bound(call, m, weights, step) &&
        !is_direct) {
      shorten_to_step(m->n, weights, residual, step);
      check_steady(call, m, step);
    }
  }
  if (is_direct && !is_optional) adf_inverse_check_factors(call, m);
  if (is_direct) adf_equations_close(call, &m->equations);
}

static adf_inverse *open_function(adf_host_call *call, const ad_implicit_function *given, int64_t n,
                                  ad_implicit_function *f) {
  if (!given || !adf_copy_sized(f, sizeof *f, given,
                                ADF_SIZE_THROUGH(ad_implicit_function, absolute_tolerance)))
    adf_host_fail(call, AD_ERROR_ARGUMENT,
                  "the function is null, or its size is not sizeof(ad_implicit_function)");
  if (!f->residual == !f->map)
    adf_host_fail(call, AD_ERROR_ARGUMENT, "give the function either a residual or a map");
  if (!(f->tolerance >= 0 && f->absolute_tolerance >= 0))
    adf_host_fail(call, AD_ERROR_ARGUMENT, "the tolerances (%g and %g) must not be negative",
                  f->tolerance, f->absolute_tolerance);
  if (f->tolerance == 0) f->tolerance = 1e-6;
  if (f->absolute_tolerance == 0) f->absolute_tolerance = 1e-10;
  return adf_inverse_create(call, f->map ? ADF_MAP : ADF_RESIDUAL, n, f->solver);
}

/* The call's output has the solution's numbers, unless the call has failed. */
static ad_status differentiate(adf_host_call *call, const ad_implicit_function *given, void *data) {
  const adf_host_operand *x = &call->outputs[0];
  call->has_values = call->status == AD_OK;
  fenv_t traps = adf_mask_traps();
  ad_implicit_function f = {0};
  adf_inverse *m = open_function(call, given, x->count, &f);
  if (m && m->n > 0) {
    m->point = x->numbers;
    m->tolerance = f.tolerance;
    m->allowance = f.tolerance * adf_largest(m->n, m->point) + f.absolute_tolerance;
    m->equations = (adf_equations){.function = f.map ? f.map : f.residual,
                                   .data = data,
                                   .shape = x->shape,
                                   .n = m->n,
                                   .parameter_count = f.parameter_count,
                                   .parameters = f.parameters};
    if (!isfinite(adf_largest(m->n, m->point)))
      adf_host_fail(call, AD_ERROR_RESIDUAL, "the solution has a number that is infinite or NaN");
    if (adf_equations_open(call, &m->equations) &&
        adf_equations_read(call, &m->equations, m->point))
      linearize(call, m);
  }
  adf_restore_traps(&traps);
  return adf_host_finish(call, &rule);
}

ad_status ad_implicit(ad_tape *tape, const ad_implicit_function *function, int64_t n,
                      const double *solution, ad_real *x, void *data) {
  ad_status status;
  if (adf_implicit_with_slopes(tape, function, NULL, solution, (adf_vector){n, x, NULL}, data,
                               &status))
    return status;
  adf_host_call call = adf_host_begin(tape, __func__);
  if (n < 0 || n > ADF_MAX_NUMBERS || (n > 0 && (!solution || !x)))
    adf_host_fail(&call, n > ADF_MAX_NUMBERS ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                  "the solution or x is a null pointer, or n (%" PRId64 ") is not from 0 to 2^40",
                  n);
  call.outputs[0] = adf_host_scalars(n > ADF_MAX_NUMBERS ? 0 : n, x);
  double *numbers = call.outputs[0].numbers = adf_host_keep(&call, n, sizeof *numbers);
  if (numbers && solution) memcpy(numbers, solution, (size_t)n * sizeof *numbers);
  return differentiate(&call, function, data);
}

ad_array ad_implicit_array(ad_tape *tape, const ad_implicit_function *function, ad_shape shape,
                           const double *solution, void *data) {
  ad_array x = {0};
  ad_status status;
  if (adf_implicit_with_slopes(tape, function, &shape, solution, (adf_vector){.array = &x}, data,
                               &status))
    return x;
  adf_host_call call = adf_host_begin(tape, __func__);
  x = ad_array_constant(tape, shape, solution);
  ad_shape dense = ad_array_shape(x);
  call.outputs[0] = (adf_host_operand){.array = &x, .shape = &dense};
  adf_host_read(&call, &call.outputs[0], "the solution");
  ad_array_release(x);
  differentiate(&call, function, data);
  return x;
}
