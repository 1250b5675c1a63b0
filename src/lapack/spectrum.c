/* See spectrum.h. */
#include "lapack/spectrum.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "lapack/routines.h"

/* Eigenvectors are always computed. Without them LAPACK takes another algorithm, and the values'
 * last bits would depend on the mode, which a checkpointed step cannot allow. */
bool adf_symmetric_eigen(adf_host_call *call, int64_t n, double *matrix, double *values) {
  /* The least that dsyevd takes, and room for its reduction to work in blocks of 64. */
  const int order = (int)n, count = 1 + 70 * order + 2 * order * order, integers = 3 + 5 * order;
  double *work = adf_dense_scratch(call, count);
  int *integer_work = adf_calls()->scratch(call, integers, sizeof(int)), info = 0;
  if (!integer_work) return false;
  dsyevd_("V", "U", &order, matrix, &order, values, work, &count, integer_work, &integers, &info, 1,
          1);
  return info == 0 ||
         adf_calls()->fail(call, AD_ERROR_CONVERGENCE,
                           "LAPACK's dsyevd did not converge (its info is %d); scale the matrix",
                           info);
}

/* Whether some eigenvalue is close to zero or to the next one. */
static bool is_crowded(const adf_spectrum *s) {
  for (int64_t k = 0; k < s->extents.rows; k++)
    if (fmin(fabs(s->values[k]), k > 0 ? s->values[k] - s->values[k - 1] : INFINITY) <=
        ADF_CLEAR_GAP * s->norm)
      return true;
  return false;
}

/* A true eigenvalue lies within |A v - value v| of each one, and the rounding of A's elements moves
 * it by a share of |v|^T |A| |v|. A share of the norm would be simpler, but would wipe out the
 * small eigenvalues of a diagonal or graded matrix, which are good. This overwrites a. */
static bool bound_errors(adf_host_call *call, adf_spectrum *s, double *a) {
  int64_t n = s->extents.rows;
  double *work = adf_dense_scratch(call, n * n), *product = adf_dense_scratch(call, n * n);
  if (!product) return false;
  adf_dense_mirror(n, a);
  for (int64_t k = 0; k < n * n; k++) work[k] = -s->values[k / n] * s->basis[k];
  adf_dense_multiply("NN", n, n, n, 1, s->basis, a, work);
  for (int64_t k = 0; k < n * n; k++) {
    s->errors[k / n] = hypot(s->errors[k / n], 2 * work[k]);
    work[k] = fabs(s->basis[k]);
    a[k] = 8 * DBL_EPSILON * fabs(a[k]);
  }
  adf_dense_multiply("NN", n, n, n, 1, work, a, product);
  for (int64_t k = 0; k < n * n; k++) s->errors[k / n] += work[k] * product[k];
  return true;
}

static void swap_with_next(double *x, int64_t count) {
  for (int64_t k = 0; k < count; k++) {
    double first = x[k];
    x[k] = x[count + k];
    x[count + k] = first;
  }
}

/* Otherwise rounding would decide whether a semidefinite matrix has a square root. A new zero may
 * have passed a smaller value that is good, so the order is restored. */
static void round_to_zero(adf_spectrum *s) {
  int64_t n = s->extents.rows;
  for (int64_t k = 0; k < n; k++) {
    if (fabs(s->values[k]) <= s->errors[k]) s->values[k] = 0;
    for (int64_t j = k - 1; j >= 0 && s->values[j] > s->values[j + 1]; j--) {
      swap_with_next(s->values + j, 1);
      swap_with_next(s->errors + j, 1);
      swap_with_next(s->basis + j * n, n);
    }
  }
}

bool adf_spectrum_find(adf_host_call *call) {
  adf_spectrum *s = call->state;
  int64_t n = s->extents.rows;
  s->basis = call->inputs[0].numbers;
  s->values = adf_dense_keep(call, n);
  s->errors = adf_dense_keep(call, n);
  double *a = adf_dense_scratch(call, n * n);
  if (!a) return false;
  memcpy(a, s->basis, (size_t)(n * n) * sizeof *a);
  if (!adf_symmetric_eigen(call, n, s->basis, s->values)) return false;
  s->norm = fmax(-s->values[0], s->values[n - 1]);
  if (is_crowded(s) && isfinite(s->norm) && bound_errors(call, s, a)) round_to_zero(s);
  return call->status == AD_OK;
}

static bool change_basis(adf_host_call *call, const char *first, const char *second,
                         const double *basis, double *x) {
  int64_t n = ((const adf_extents *)call->state)->rows;
  double *half = adf_dense_scratch(call, n * n);
  if (!half) return false;
  adf_dense_multiply(first, n, n, n, 1, basis, x, half);
  adf_dense_multiply(second, n, n, n, 1, half, basis, memset(x, 0, (size_t)(n * n) * sizeof *x));
  return true;
}

bool adf_spectrum_enter(adf_host_call *call, const double *basis, double *x) {
  return change_basis(call, "NN", "NT", basis, x);
}

bool adf_spectrum_leave(adf_host_call *call, const double *basis, double *x) {
  return change_basis(call, "TN", "NN", basis, x);
}
