/* The gradient, the Jacobian and its products. */
#include <inttypes.h>

#include "drivers/pass.h"
#include "tape/base/threads.h"
#include "tape/team.h"

/* Makes the inputs duals of one direction, or constants if `tangents` is null. */
static void set_inputs(adf_pass *pass, const double *x, const double *tangents, uint64_t id) {
  int threads = adf_threads(pass->tape, pass->n / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int64_t k = 0; k < pass->n; k++)
    pass->x[k] = tangents ? (ad_real){x[k], tangents[k], id} : ad_constant(x[k]);
}

static ad_status evaluate(adf_pass *pass, const double *x) {
  set_inputs(pass, x, NULL, 0);
  return adf_pass_run(pass, 0);
}

/* Inputs that could not be made carry their error, and the function still gives its values. */
static ad_status record(adf_pass *pass, const double *x) {
  ad_status made = ad_inputs(pass->tape, pass->n, x, pass->x);
  ad_status status = adf_pass_run(pass, pass->n > 0 ? pass->x[0].id : 0);
  return made != AD_OK ? made : status;
}

static ad_status sweep(adf_pass *pass, int64_t count, const ad_real *outputs, const double *seeds,
                       double *adjoints) {
  ad_status status = ad_backward_seeded(pass->tape, count, outputs, seeds);
  return status != AD_OK ? status : ad_adjoints(pass->tape, pass->n, pass->x, adjoints);
}

static ad_status sweep_row(adf_pass *pass, int64_t row, double *adjoints) {
  const double one = 1;
  return sweep(pass, 1, &pass->y[row], &one, adjoints);
}

typedef struct {
  ad_function f;
  void *data;
} scalar_function;

static void call_scalar(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                        void *data) {
  const scalar_function *scalar = data;
  (void)m;
  *y = scalar->f(tape, n, x, scalar->data);
}

static adf_pass pass_for(const char *caller, ad_tape *tape, ad_vector_function f, int64_t n,
                         int64_t m, double *values, void *data) {
  return (adf_pass){
      .caller = caller, .given = tape, .f = f, .n = n, .m = m, .values = values, .data = data};
}

ad_status ad_gradient(ad_tape *tape, ad_function f, int64_t n, const double *x, double *value,
                      double *gradient, void *data) {
  scalar_function scalar = {f, data};
  adf_pass pass = pass_for(__func__, tape, f ? call_scalar : NULL, n, 1, value, &scalar);
  ad_status status = adf_pass_begin(&pass, x, true);
  if (status == AD_OK) status = gradient ? record(&pass, x) : evaluate(&pass, x);
  if (status == AD_OK && gradient) status = sweep_row(&pass, 0, gradient);
  return adf_pass_end(&pass, status, n, gradient);
}

ad_status ad_jacobian_vector(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, const double *direction, double *values, double *product,
                             void *data) {
  adf_pass pass = pass_for(__func__, tape, f, n, m, values, data);
  ad_status status = adf_pass_begin(&pass, x, (direction || n == 0) && (product || m == 0));
  if (status == AD_OK) {
    uint64_t id = adf_begin_direction(pass.tape->base);
    set_inputs(&pass, x, direction, id);
    status = adf_pass_run(&pass, id);
  }
  for (int64_t k = 0; status == AD_OK && product && k < m; k++) product[k] = ad_tangent(pass.y[k]);
  return adf_pass_end(&pass, status, m, product);
}

ad_status ad_vector_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, const double *seeds, double *values, double *product,
                             void *data) {
  adf_pass pass = pass_for(__func__, tape, f, n, m, values, data);
  ad_status status = adf_pass_begin(&pass, x, (seeds || m == 0) && (product || n == 0));
  if (status == AD_OK) status = record(&pass, x);
  if (status == AD_OK) status = sweep(&pass, m, pass.y, seeds, product);
  return adf_pass_end(&pass, status, n, product);
}

/* The other inputs stay constants, so a pass computes no partial that its column does not need. */
static ad_status by_columns(adf_pass *pass, const double *x, double *jacobian) {
  set_inputs(pass, x, NULL, 0);
  for (int64_t column = 0; column < pass->n; column++) {
    ad_real constant = pass->x[column];
    pass->x[column] = (ad_real){constant.value, 1, adf_begin_direction(pass->tape->base)};
    ad_status status = adf_pass_run(pass, pass->x[column].id);
    if (status != AD_OK) return status;
    for (int64_t row = 0; row < pass->m; row++)
      jacobian[row * pass->n + column] = ad_tangent(pass->y[row]);
    pass->x[column] = constant;
    adf_pass_clear(pass);
  }
  return AD_OK;
}

static ad_status by_rows(adf_pass *pass, const double *x, double *jacobian) {
  ad_status status = record(pass, x);
  for (int64_t row = 0; row < pass->m && status == AD_OK; row++)
    status = sweep_row(pass, row, jacobian + row * pass->n);
  return status;
}

static ad_status by_cheaper_mode(adf_pass *pass, const double *x, double *jacobian) {
  /* A forward pass would move an input on every rank at once, and mix their derivatives. */
  if (adf_team_size(pass->tape) > 1) return by_rows(pass, x, jacobian);
  bool forward = pass->n <= pass->m;
  ad_status status = forward ? by_columns(pass, x, jacobian) : by_rows(pass, x, jacobian);
  if (status != AD_ERROR_UNSUPPORTED) return status;
  adf_pass_clear(pass);
  return forward ? by_rows(pass, x, jacobian) : by_columns(pass, x, jacobian);
}

ad_status ad_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x, int64_t m,
                      double *values, double *jacobian, void *data) {
  int64_t count = 0;
  if (n > 0 && m > 0 && __builtin_mul_overflow(n, m, &count))
    return adf_show(tape, adf_fail(tape, AD_ERROR_OVERFLOW,
                                   "ad_jacobian: %" PRId64 " by %" PRId64
                                   " entries do not fit 64 bits; take products with it instead",
                                   m, n));
  adf_pass pass = pass_for(__func__, tape, f, n, m, values, data);
  ad_status status = adf_pass_begin(&pass, x, jacobian || count == 0);
  if (status == AD_OK)
    status = count > 0 && jacobian ? by_cheaper_mode(&pass, x, jacobian) : evaluate(&pass, x);
  return adf_pass_end(&pass, status, count, jacobian);
}
