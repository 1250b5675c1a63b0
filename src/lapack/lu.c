/* What comes from LU factors: the solve, with dX = A^-1 (dB - dA X), and the log-determinant, whose
 * gradient is A^-T.
 *
 * Fortran sees the transpose of A. That is factored with its rows and columns scaled by powers of
 * two, so that whether it counts as singular does not depend on its units. */
#include <adfold/detail/strong.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "lapack/dense.h"
#include "lapack/routines.h"
#include "lapack/slopes.h"

/* The factors take the place of the first input's numbers. */
typedef struct {
  adf_extents extents;
  double *scales[2]; /* of Fortran's rows, and of its columns */
  int *pivots;
  double reciprocal_condition;
  bool has_zero_pivot;
} factors;

/* Scales the matrix, and returns its largest sum of magnitudes in one of Fortran's columns. */
static double scale(const factors *f, double *a) {
  int64_t n = f->extents.rows;
  double norm = 0;
  for (int64_t j = 0; j < n; j++) {
    double sum = 0;
    for (int64_t i = 0; i < n; i++)
      sum += fabs(a[j * n + i] = a[j * n + i] * f->scales[0][i] * f->scales[1][j]);
    norm = fmax(norm, sum);
  }
  return norm;
}

static bool factor(adf_host_call *call) {
  factors *f = call->state;
  const int n = (int)f->extents.rows;
  double *a = call->inputs[0].numbers, *work = adf_dense_scratch(call, 4 * n), unused[3];
  int *integer_work = adf_calls()->scratch(call, n, sizeof(int)), info = 0;
  for (int k = 0; k < 2; k++) f->scales[k] = adf_dense_keep(call, n);
  f->pivots = adf_calls()->keep(call, n, sizeof(int));
  if (!f->pivots) return false;

  dgeequb_(&n, &n, a, &n, f->scales[0], f->scales[1], unused, unused + 1, unused + 2, &info);
  double norm = info == 0 ? scale(f, a) : 0;
  if (info == 0) dgetrf_(&n, &n, a, &n, f->pivots, &info);
  f->has_zero_pivot = info != 0;
  if (info == 0)
    dgecon_("1", &n, a, &n, &norm, &f->reciprocal_condition, work, integer_work, &info, 1);
  return true;
}

static bool check_regular(adf_host_call *call, const char *consequence) {
  const factors *f = call->state;
  return f->reciprocal_condition > 2 * DBL_EPSILON ||
         adf_calls()->fail(call, AD_ERROR_SINGULAR,
                           "the matrix is singular to working precision (its condition number is "
                           "%.3g), so %s",
                           1 / f->reciprocal_condition, consequence);
}

/* Turns x, which is n by `columns`, into A^-1 x or A^-T x. */
static bool substitute(adf_host_call *call, bool transposed, int64_t columns, double *x) {
  const factors *f = call->state;
  const int n = (int)f->extents.rows, sides = (int)columns;
  double *by_columns = adf_dense_scratch(call, n * columns);
  if (!by_columns) return false;
  const double *before = f->scales[!transposed], *after = f->scales[transposed];
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < columns; j++) by_columns[j * n + i] = before[i] * x[i * columns + j];
  int info = 0;
  dgetrs_(transposed ? "N" : "T", &n, &sides, call->inputs[0].numbers, &n, f->pivots, by_columns,
          &n, &info, 1);
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < columns; j++) x[i * columns + j] = after[i] * by_columns[j * n + i];
  return true;
}

/* The solve */

static double *copy(double *to, const adf_host_operand *like, const double *from) {
  return memcpy(to, from, (size_t)like->count * sizeof *to);
}

static void solve_value(adf_host_call *call, void *unused) {
  (void)unused;
  const adf_extents *e = call->state;
  const adf_host_operand *b = &call->inputs[1];
  if (factor(call) && check_regular(call, "the system has no one solution"))
    substitute(call, false, e->columns, copy(call->outputs[0].numbers, b, b->numbers));
}

static void solve_tangent(adf_host_call *call) {
  const adf_extents *e = call->state;
  const adf_host_operand *a = &call->inputs[0], *b = &call->inputs[1], *x = &call->outputs[0];
  if (b->derivatives) copy(x->derivatives, b, b->derivatives);
  if (a->derivatives)
    adf_dense_multiply("NN", e->rows, e->rows, e->columns, -1, a->derivatives, x->numbers,
                       x->derivatives);
  substitute(call, false, e->columns, x->derivatives);
}

static void solve_adjoint(adf_host_call *call) {
  const adf_extents *e = call->state;
  const adf_host_operand *a = &call->inputs[0], *b = &call->inputs[1], *x = &call->outputs[0];
  if (!substitute(call, true, e->columns, x->derivatives)) return;
  if (b->derivatives) copy(b->derivatives, b, x->derivatives);
  if (a->derivatives)
    adf_dense_multiply("NT", e->rows, e->columns, e->rows, -1, x->derivatives, x->numbers,
                       a->derivatives);
}

static const adf_dense_operation solve = {.reading = ADF_SQUARE_MATRIX,
                                          .takes_b = true,
                                          .results = {ADF_MATRIX_RESULT},
                                          .state_bytes = sizeof(factors),
                                          .value = solve_value,
                                          .rule = {solve_tangent, solve_adjoint, NULL},
                                          .slopes = adf_solve_slopes};

ad_status ad_dense_solve(ad_tape *tape, int64_t n, int64_t columns, const ad_real *a,
                         const ad_real *b, ad_real *x) {
  return adf_dense_on_scalars(tape, __func__, &solve, (adf_extents){n, n, columns},
                              (const ad_real *[]){a, b}, &x, NULL);
}

ad_array ad_dense_solve_array(ad_tape *tape, ad_array a, ad_array b) {
  ad_array x;
  adf_dense_on_arrays(tape, __func__, &solve, (ad_array[]){a, b}, (ad_array *[]){&x}, NULL, NULL);
  return x;
}

/* The log-determinant */

/* The exponents are summed as integers, so that the scales cancel with no rounding. */
static void determinant_value(adf_host_call *call, void *argument) {
  const factors *f = call->state;
  int64_t n = f->extents.rows, exponent = 0;
  int *sign = argument;
  if (!factor(call)) return;
  double sum = f->has_zero_pivot ? -HUGE_VAL : 0;
  if (f->has_zero_pivot) *sign = 0;
  for (int64_t k = 0; k < n && !f->has_zero_pivot; k++) {
    double pivot = call->inputs[0].numbers[k * n + k];
    if ((pivot < 0) != (f->pivots[k] != k + 1)) *sign = -*sign;
    sum += log(fabs(pivot));
    exponent += ilogb(f->scales[0][k]) + ilogb(f->scales[1][k]);
  }
  call->outputs[0].numbers[0] = sum - (double)exponent * M_LN2;
  call->has_values = true;
  if (call->mode.id != 0) check_regular(call, "its log-determinant has no derivative");
}

/* Writes `factor` times the gradient over zeros. */
static bool write_gradient(adf_host_call *call, double factor, double *gradient) {
  const adf_extents *e = call->state;
  if (!gradient) return false;
  for (int64_t k = 0; k < e->rows; k++) gradient[k * e->rows + k] = factor;
  return substitute(call, true, e->rows, gradient);
}

static void determinant_tangent(adf_host_call *call) {
  const adf_host_operand *a = &call->inputs[0];
  double *gradient = adf_dense_scratch(call, a->count);
  if (!write_gradient(call, 1, gradient)) return;
  for (int64_t k = 0; k < a->count; k++)
    call->outputs[0].derivatives[0] += ad_detail_strong(gradient[k], a->derivatives[k]);
}

static void determinant_adjoint(adf_host_call *call) {
  write_gradient(call, call->outputs[0].derivatives[0], call->inputs[0].derivatives);
}

static const adf_dense_operation log_determinant = {
    .reading = ADF_SQUARE_MATRIX,
    .results = {ADF_NUMBER_RESULT},
    .state_bytes = sizeof(factors),
    .value = determinant_value,
    .rule = {determinant_tangent, determinant_adjoint, NULL},
    .slopes = adf_log_determinant_slopes};

ad_real ad_dense_log_determinant(ad_tape *tape, int64_t n, const ad_real *a, int *sign) {
  ad_real result;
  int found = 1;
  adf_dense_on_scalars(tape, __func__, &log_determinant, (adf_extents){n, n, n}, &a,
                       (ad_real *[]){&result}, &found);
  if (sign) *sign = isnan(result.value) ? 0 : found;
  return result;
}

ad_real ad_dense_log_determinant_array(ad_tape *tape, ad_array a, int *sign) {
  ad_real result;
  int found = 1;
  adf_dense_on_arrays(tape, __func__, &log_determinant, &a, NULL, &result, &found);
  if (sign) *sign = isnan(result.value) ? 0 : found;
  return result;
}
