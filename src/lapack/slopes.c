/* See slopes.h. The formulas are those at the top of each operation's file. */
#include "lapack/slopes.h"

#include <adfold/directed.h>
#include <adfold/operations.h>
#include <math.h>
#include <string.h>

static void mirror(int64_t n, ad_real *a) {
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < i; j++) a[j * n + i] = a[i * n + j];
}

static ad_real *transposed(int64_t n, const ad_real *a, ad_real *room) {
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++) room[j * n + i] = a[i * n + j];
  return room;
}

/* A call that fails leaves its error in its results, so only the last one's status is needed. */
static ad_status multiply(const adf_dense_parts *p, const ad_real *a, const ad_real *b,
                          ad_real *c) {
  return ad_dense_product(p->tape, p->e.rows, p->e.inner, p->e.columns, a, b, c);
}

static ad_status solve(const adf_dense_parts *p, const ad_real *a, const ad_real *b, ad_real *x) {
  return ad_dense_solve(p->tape, p->e.rows, p->e.columns, a, b, x);
}

ad_status adf_product_slopes(const adf_dense_parts *p) {
  multiply(p, p->input_slopes[0], p->inputs[1], p->scratch);
  const ad_status status = multiply(p, p->inputs[0], p->input_slopes[1], p->slopes[0]);
  for (int64_t k = 0; k < p->e.rows * p->e.columns; k++)
    p->slopes[0][k] = ad_add(p->slopes[0][k], p->scratch[k]);
  return status;
}

ad_status adf_solve_slopes(const adf_dense_parts *p) {
  multiply(p, p->input_slopes[0], p->outputs[0], p->scratch);
  for (int64_t k = 0; k < p->e.rows * p->e.columns; k++)
    p->scratch[k] = ad_sub(p->input_slopes[1][k], p->scratch[k]);
  return solve(p, p->inputs[0], p->scratch, p->slopes[0]);
}

ad_status adf_log_determinant_slopes(const adf_dense_parts *p) {
  const ad_status status = solve(p, p->inputs[0], p->input_slopes[0], p->scratch);
  for (int64_t k = 0; k < p->e.rows; k++)
    *p->slopes[0] = ad_add(*p->slopes[0], p->scratch[k * p->e.rows + k]);
  return status;
}

ad_status adf_cholesky_slopes(const adf_dense_parts *p) {
  const int64_t n = p->e.rows;
  ad_real *x = p->input_slopes[0];
  mirror(n, x);
  solve(p, p->outputs[0], x, x);
  solve(p, p->outputs[0], transposed(n, x, p->scratch), x);
  for (int64_t i = 0; i < n; i++) {
    x[i * n + i] = ad_mul(0.5, x[i * n + i]);
    for (int64_t j = i + 1; j < n; j++) x[i * n + j] = ad_constant(0.0);
  }
  return multiply(p, p->outputs[0], x, p->slopes[0]);
}

/* Where eigenvalues repeat, their vectors carry an error, and so do the slopes. */
ad_status adf_eigen_slopes(const adf_dense_parts *p) {
  const int64_t n = p->e.rows;
  const ad_real *values = p->outputs[0], *vectors = p->outputs[1];
  ad_real *b = p->input_slopes[0];
  mirror(n, b);
  multiply(p, b, vectors, b);
  multiply(p, transposed(n, vectors, p->scratch), b, b);
  for (int64_t i = 0; i < n; i++) {
    p->slopes[0][i] = b[i * n + i];
    for (int64_t j = 0; j < n; j++)
      b[i * n + j] = i == j ? ad_constant(0.0) : ad_div(b[i * n + j], ad_sub(values[j], values[i]));
  }
  return multiply(p, vectors, b, p->slopes[1]);
}

static ad_real *take(adf_host_call *call, int64_t count) {
  return adf_calls()->scratch(call, count, sizeof(ad_real));
}

static void split(adf_host_call *call, int k, int64_t count, adf_dense_parts *p) {
  const adf_host_operand *input = &call->inputs[k];
  ad_real *bases = p->inputs[k] = take(call, count),
          *slopes = p->input_slopes[k] = take(call, count);
  if (!slopes) return;
  if (input->array) adf_calls()->check(call, ad_array_unpack(*input->array, bases));
  for (int64_t j = 0; j < count; j++) {
    const ad_real x = input->array ? bases[j] : input->scalars[j];
    bases[j] = ad_undirected(x);
    slopes[j] = ad_slope(x);
  }
}

static void deliver(adf_host_call *call, int k, const adf_dense_parts *p) {
  const adf_host_operand *output = &call->outputs[k];
  ad_real *x = p->outputs[k];
  for (int64_t j = 0; j < output->count && call->status == AD_OK; j++) {
    x[j] = adf_calls()->join(p->tape, x[j], p->slopes[k][j]);
    adf_calls()->check(call, ad_real_status(x[j]));
  }
  if (call->status != AD_OK) return;
  if (output->scalars) memcpy(output->scalars, x, (size_t)output->count * sizeof *x);
  if (!output->array) return;
  *output->array = ad_array_pack(p->tape, *output->shape, x);
  adf_calls()->check(call, ad_array_status(*output->array));
}

bool adf_dense_run_with_slopes(adf_host_call *call, const adf_dense_operation *operation,
                               adf_extents e, void *argument) {
  adf_dense_parts p = {.tape = adf_calls()->tape_with_slopes(call), .e = e};
  if (!p.tape) return false;
  if (!call->tape) call->tape = p.tape;
  if (!operation->slopes)
    adf_calls()->fail(call, AD_ERROR_UNSUPPORTED,
                      "this has no second derivatives; where no eigenvalue repeats, ad_dense_eigen "
                      "has");
  split(call, 0, e.rows * e.inner, &p);
  if (operation->takes_b) split(call, 1, e.inner * e.columns, &p);
  for (int k = 0; k < ADF_HOST_OPERANDS; k++) {
    p.outputs[k] = take(call, adf_dense_count_of(operation->results[k], e));
    p.slopes[k] = take(call, adf_dense_count_of(operation->results[k], e));
  }
  p.scratch = take(call, e.rows * e.columns);
  if (p.scratch && operation->slopes &&
      adf_calls()->check(
          call, adf_dense_on_scalars(p.tape, call->caller, operation, e,
                                     (const ad_real *const *)p.inputs, p.outputs, argument)))
    adf_calls()->check(call, operation->slopes(&p));
  for (int k = 0; k < ADF_HOST_OPERANDS; k++) deliver(call, k, &p);
  adf_calls()->end(call);
  return true;
}
