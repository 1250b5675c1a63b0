/* Gaussian elimination with partial pivoting. See lu.h. */
#include "solvers/linear/lu.h"

#include <float.h>

#include "solvers/linear/vectors.h"

static void swap(double *a, double *b) {
  double first = *a;
  *a = *b;
  *b = first;
}

/* Returns the largest sum of magnitudes in a row of the scaled matrix. */
static double equilibrate(adf_lu *lu, int64_t n) {
  for (int64_t i = 0; i < n; i++) {
    double *row = lu->factors + i * n;
    lu->row_scales[i] = adf_unit_scale(adf_largest(n, row));
    for (int64_t j = 0; j < n; j++) {
      row[j] *= lu->row_scales[i];
      if (fabs(row[j]) > lu->column_scales[j]) lu->column_scales[j] = fabs(row[j]);
    }
  }
  for (int64_t j = 0; j < n; j++) lu->column_scales[j] = adf_unit_scale(lu->column_scales[j]);
  double norm = 0;
  for (int64_t i = 0; i < n; i++) {
    double sum = 0;
    for (int64_t j = 0; j < n; j++) sum += fabs(lu->factors[i * n + j] *= lu->column_scales[j]);
    norm = fmax(norm, sum);
  }
  return norm;
}

/* False if a pivot is zero. */
static bool eliminate(adf_lu *lu, int64_t n) {
  double *a = lu->factors;
  for (int64_t k = 0; k < n; k++) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; i++)
      if (fabs(a[i * n + k]) > fabs(a[pivot * n + k])) pivot = i;
    if (a[pivot * n + k] == 0) return false;
    lu->pivots[k] = pivot;
    for (int64_t j = 0; pivot != k && j < n; j++) swap(&a[k * n + j], &a[pivot * n + j]);
    for (int64_t i = k + 1; i < n; i++) {
      double multiple = a[i * n + k] /= a[k * n + k];
      if (multiple != 0)
        adf_add_multiple(n - k - 1, -multiple, a + k * n + k + 1, a + i * n + k + 1);
    }
  }
  return true;
}

/* Solves with the scaled matrix. */
static void substitute(const adf_lu *lu, int64_t n, bool transposed, double *x) {
  const double *a = lu->factors;
  if (transposed) {
    for (int64_t i = 0; i < n; i++) {
      x[i] /= a[i * n + i];
      adf_add_multiple(n - i - 1, -x[i], a + i * n + i + 1, x + i + 1);
    }
    for (int64_t i = n - 1; i > 0; i--) adf_add_multiple(i, -x[i], a + i * n, x);
    for (int64_t i = n - 1; i >= 0; i--) swap(&x[i], &x[lu->pivots[i]]);
    return;
  }
  for (int64_t i = 0; i < n; i++) swap(&x[i], &x[lu->pivots[i]]);
  for (int64_t i = 1; i < n; i++) x[i] -= adf_dot(i, a + i * n, x);
  for (int64_t i = n - 1; i >= 0; i--)
    x[i] = (x[i] - adf_dot(n - i - 1, a + i * n + i + 1, x + i + 1)) / a[i * n + i];
}

/* The size of each scaled row, of which its rounding errors are a share. I - J has the errors of
 * |I| + |J|, however much of its diagonal cancels. */
static void size_rows(const adf_lu *lu, int64_t n, double norm, double *sizes) {
  for (int64_t i = 0; i < n; i++) {
    double one = lu->is_of_map ? lu->row_scales[i] * lu->column_scales[i] : 0;
    sizes[i] = fmax(norm, one + fabs(one - lu->factors[i * n + i]));
  }
}

/* Rounding seldom leaves a singular matrix a pivot of exactly zero, and small pivots do not always
 * show one. Inverse iteration estimates, from below, the norm of the inverse times the rows' sizes.
 * If the probe misses the null vector, the first round's rounding gives it to the second. */
static double condition(const adf_lu *lu, int64_t n, const double *sizes, double *x) {
  for (int64_t k = 0; k < n; k++) x[k] = adf_patternless(k);
  double norm = 1;
  for (int solve = 0; solve < 4; solve++) {
    bool transposed = solve % 2 == 0;
    for (int64_t k = 0; k < n; k++) x[k] *= (transposed ? 1 : sizes[k]) / norm;
    substitute(lu, n, transposed, x);
    for (int64_t k = 0; transposed && k < n; k++) x[k] *= sizes[k];
    norm = adf_norm(n, x);
  }
  return norm;
}

void adf_lu_factor(adf_host_call *call, adf_lu *lu, int64_t n) {
  lu->row_scales = adf_host_keep(call, n, sizeof(double));
  lu->column_scales = adf_host_keep(call, n, sizeof(double));
  lu->pivots = adf_host_keep(call, n, sizeof(int64_t));
  double *sizes = adf_host_scratch(call, 2 * n, sizeof(double));
  lu->is_finite = sizes && isfinite(adf_largest(n * n, lu->factors));
  if (!lu->is_finite) return;
  size_rows(lu, n, equilibrate(lu, n), sizes);
  lu->is_regular = eliminate(lu, n) && condition(lu, n, sizes, sizes + n) < 1 / (4 * DBL_EPSILON);
}

void adf_lu_solve(const adf_lu *lu, int64_t n, bool transposed, double *x) {
  const double *before = transposed ? lu->column_scales : lu->row_scales;
  const double *after = transposed ? lu->row_scales : lu->column_scales;
  for (int64_t k = 0; k < n; k++) x[k] *= before[k];
  substitute(lu, n, transposed, x);
  for (int64_t k = 0; k < n; k++) x[k] *= after[k];
}
