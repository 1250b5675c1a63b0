/* The Cholesky factor. If A = L L^T, then L^-1 dA L^-T is the sum of the lower triangular L^-1 dL
 * and its transpose. So dL is L times the lower half of that matrix. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "lapack/dense.h"
#include "lapack/routines.h"
#include "lapack/slopes.h"

typedef enum { FROM_THE_LEFT, FROM_THE_RIGHT } side;

/* Multiplies x by the factor, or by its inverse, which `transpose` ("N" or "T") may transpose. To
 * Fortran the factor is upper triangular, and stands on the other side. */
static void apply(const adf_host_call *call, adf_triangular_routine *routine, side from,
                  const char *transpose, double *x) {
  const int n = (int)((const adf_extents *)call->state)->rows;
  const double one = 1;
  routine(from == FROM_THE_LEFT ? "R" : "L", "U", transpose, "N", &n, &n, &one,
          call->outputs[0].numbers, &n, x, &n, 1, 1, 1, 1);
}

static void copy_lower(int64_t n, double *to, const double *from) {
  for (int64_t i = 0; i < n; i++) memcpy(to + i * n, from + i * n, (size_t)(i + 1) * sizeof *to);
}

/* Keeps what lies below the diagonal, and half of the diagonal. */
static void keep_lower_half(int64_t n, double *x) {
  for (int64_t i = 0; i < n; i++) {
    x[i * n + i] /= 2;
    for (int64_t j = i + 1; j < n; j++) x[i * n + j] = 0;
  }
}

/* Rounding may leave a semidefinite matrix positive pivots. Returns how many rows show that, or 0.
 * An earlier small pivot magnifies the rounding of later ones, so the inverse's norm is estimated
 * too, with the matrix scaled to a unit diagonal. */
static int semidefinite_rows(adf_host_call *call, int n) {
  const double *a = call->inputs[0].numbers, *factor = call->outputs[0].numbers, one = 1;
  double *scaled = adf_dense_scratch(call, (int64_t)n * (n + 3)), reciprocal = 0;
  int *integer_work = adf_calls()->scratch(call, n, sizeof(int)), info = 0;
  if (!integer_work) return 0;
  for (int64_t i = 0; i < n; i++) {
    double length = sqrt(a[i * n + i]);
    for (int64_t j = 0; j <= i; j++) scaled[i * n + j] = factor[i * n + j] / length;
    if (scaled[i * n + i] * scaled[i * n + i] <= n * DBL_EPSILON) return (int)i + 1;
  }
  dpocon_("U", &n, scaled, &n, &one, &reciprocal, scaled + (int64_t)n * n, integer_work, &info, 1);
  return reciprocal > 2 * DBL_EPSILON ? 0 : n;
}

static void value(adf_host_call *call, void *unused) {
  (void)unused;
  const int n = (int)((const adf_extents *)call->state)->rows;
  int info = 0;
  copy_lower(n, call->outputs[0].numbers, call->inputs[0].numbers);
  dpotrf_("U", &n, call->outputs[0].numbers, &n, &info, 1);
  if (info == 0) info = semidefinite_rows(call, n);
  if (info != 0)
    adf_calls()->fail(call, AD_ERROR_SINGULAR,
                      "the matrix is not positive definite to working precision, as its first %d "
                      "rows and columns show; "
                      "add to its diagonal, or use ad_dense_solve",
                      info);
}

static void tangent(adf_host_call *call) {
  int64_t n = ((const adf_extents *)call->state)->rows;
  double *x = call->outputs[0].derivatives;
  copy_lower(n, x, call->inputs[0].derivatives);
  adf_dense_mirror(n, x);
  apply(call, dtrsm_, FROM_THE_LEFT, "N", x);
  apply(call, dtrsm_, FROM_THE_RIGHT, "T", x);
  keep_lower_half(n, x);
  apply(call, dtrmm_, FROM_THE_LEFT, "N", x);
}

/* The transposes of the tangent's steps, from the last to the first. */
static void adjoint(adf_host_call *call) {
  int64_t n = ((const adf_extents *)call->state)->rows;
  double *x = call->inputs[0].derivatives;
  copy_lower(n, x, call->outputs[0].derivatives);
  apply(call, dtrmm_, FROM_THE_LEFT, "T", x);
  keep_lower_half(n, x);
  apply(call, dtrsm_, FROM_THE_RIGHT, "N", x);
  apply(call, dtrsm_, FROM_THE_LEFT, "T", x);
  adf_dense_fold(n, x);
}

static const adf_dense_operation cholesky = {.reading = ADF_LOWER_TRIANGLE,
                                             .results = {ADF_MATRIX_RESULT},
                                             .state_bytes = sizeof(adf_extents),
                                             .value = value,
                                             .rule = {tangent, adjoint, NULL},
                                             .slopes = adf_cholesky_slopes};

ad_status ad_dense_cholesky(ad_tape *tape, int64_t n, const ad_real *a, ad_real *factor) {
  return adf_dense_on_scalars(tape, __func__, &cholesky, (adf_extents){n, n, n}, &a, &factor, NULL);
}

ad_array ad_dense_cholesky_array(ad_tape *tape, ad_array a) {
  ad_array factor;
  adf_dense_on_arrays(tape, __func__, &cholesky, &a, (ad_array *[]){&factor}, NULL, NULL);
  return factor;
}
