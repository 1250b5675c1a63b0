/* The symmetric eigenproblem. With B = V^T dA V, eigenvalue j moves by B[j][j], and its eigenvector
 * towards each other one, i, by B[i][j] over the difference of their eigenvalues.
 *
 * A cluster is a run of eigenvalues too close for that division. Its eigenvectors are any basis of
 * its space, so they have no derivative. Those of its eigenvalues that are level have a kink, like
 * those of a sort, which a result that treats them all alike does not see. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "lapack/slopes.h"
#include "lapack/spectrum.h"

/* Where the run ends that begins at this eigenvalue, and whose gaps are at most so many times their
 * rounding errors. */
static int64_t run_end(const adf_spectrum *s, int64_t begin, double times) {
  int64_t end = begin + 1;
  while (end < s->extents.rows &&
         s->values[end] - s->values[end - 1] <=
             fmin(times * (s->errors[end] + s->errors[end - 1]), ADF_CLEAR_GAP * s->norm))
    end++;
  return end;
}

/* A gap within a cluster has fewer than five digits. */
static int64_t cluster_end(const adf_spectrum *s, int64_t begin) { return run_end(s, begin, 1e5); }

/* Eigenvalues that differ by rounding alone become equal. A result that treats them alike then
 * gives them equal adjoints, even at its minimum, where the adjoints are nothing but rounding. */
static void level_clusters(adf_spectrum *s) {
  for (int64_t begin = 0, end; begin < s->extents.rows; begin = end) {
    end = run_end(s, begin, 1);
    if (end - begin == 1) continue;
    double first = s->values[begin], last = s->values[end - 1];
    double level = first <= 0 && last >= 0 ? 0 : first + (last - first) / 2;
    for (int64_t k = begin; k < end; k++) s->values[k] = level;
  }
}

/* The largest element would not do, since symmetry often makes two of them tie. */
static void fix_sign(int64_t n, double *vector) {
  double largest = 0;
  for (int64_t k = 0; k < n; k++) largest = fmax(largest, fabs(vector[k]));
  int64_t first = 0;
  while (fabs(vector[first]) < 0.7 * largest) first++;
  if (vector[first] > 0) return;
  for (int64_t k = 0; k < n; k++) vector[k] = 0 - vector[k];
}

static bool has_vectors(const adf_host_call *call) { return call->outputs[1].count > 0; }

static void withhold_repeated_vectors(adf_host_call *call) {
  const adf_spectrum *s = call->state;
  int64_t n = s->extents.rows;
  for (int64_t begin = 0, end; begin < n; begin = end) {
    end = cluster_end(s, begin);
    if (end - begin == 1) continue;
    char why[200];
    snprintf(why, sizeof why,
             "eigenvalues %" PRId64 " to %" PRId64
             " are all %g, so their eigenvectors have no "
             "derivative; ad_dense_function is smooth there",
             begin, end - 1, s->values[begin]);
    bool *lacks = adf_calls()->withhold(call, &call->outputs[1], why);
    for (int64_t i = 0; lacks && i < n; i++)
      for (int64_t j = begin; j < end; j++) lacks[i * n + j] = true;
  }
}

static void value(adf_host_call *call, void *unused) {
  (void)unused;
  adf_spectrum *s = call->state;
  int64_t n = s->extents.rows;
  if (!adf_spectrum_find(call)) return;
  level_clusters(s);
  for (int64_t j = 0; j < n; j++) {
    call->outputs[0].numbers[j] = s->values[j];
    fix_sign(n, s->basis + j * n);
    for (int64_t i = 0; has_vectors(call) && i < n; i++)
      call->outputs[1].numbers[i * n + j] = s->basis[j * n + i];
  }
  if (has_vectors(call) && call->mode.id != 0) withhold_repeated_vectors(call);
}

/* Divides each column by the gaps from its eigenvalue, and clears those of clusters. */
static void divide_by_gaps(const adf_spectrum *s, double *x) {
  int64_t n = s->extents.rows;
  for (int64_t begin = 0, end; begin < n; begin = end) {
    end = cluster_end(s, begin);
    for (int64_t j = begin; j < end; j++)
      for (int64_t i = 0; i < n; i++)
        x[i * n + j] = end - begin > 1 || i == j ? 0 : x[i * n + j] / (s->values[j] - s->values[i]);
  }
}

/* Along a direction, level eigenvalues split as those of their block of B do. */
static void split_level(adf_host_call *call, const double *b, int64_t begin, int64_t end) {
  int64_t n = ((const adf_extents *)call->state)->rows, size = end - begin;
  double *block = adf_dense_scratch(call, size * size), *tangents = call->outputs[0].derivatives;
  bool is_finite = true;
  for (int64_t k = 0; block && k < size * size; k++)
    is_finite &= isfinite(block[k] = b[(begin + k / size) * n + begin + k % size]) != 0;
  for (int64_t k = begin; k < end; k++) tangents[k] = NAN;
  if (block && is_finite) adf_symmetric_eigen(call, size, block, tangents + begin);
}

static void tangent(adf_host_call *call) {
  const adf_spectrum *s = call->state;
  int64_t n = s->extents.rows;
  double *b = call->inputs[0].derivatives;
  adf_dense_mirror(n, b);
  if (!adf_spectrum_enter(call, s->basis, b)) return;
  for (int64_t begin = 0, end; begin < n; begin = end) {
    end = run_end(s, begin, 0);
    call->outputs[0].derivatives[begin] = b[begin * n + begin];
    if (end - begin > 1) split_level(call, b, begin, end);
  }
  if (!has_vectors(call)) return;
  divide_by_gaps(s, b);
  adf_dense_multiply("TN", n, n, n, 1, s->basis, b, call->outputs[1].derivatives);
}

static void check_treated_alike(adf_host_call *call, const double *adjoints) {
  const adf_spectrum *s = call->state;
  double largest = 0;
  for (int64_t k = 0; k < s->extents.rows; k++) largest = fmax(largest, fabs(adjoints[k]));
  for (int64_t begin = 0, end; begin < s->extents.rows; begin = end) {
    end = cluster_end(s, begin);
    for (int64_t k = begin; k < end; k++)
      if (fabs(adjoints[k] - adjoints[begin]) > 1e-8 * largest)
        adf_calls()->fail(call, AD_ERROR_SINGULAR,
                          "eigenvalues %" PRId64 " to %" PRId64
                          " are all %g, and the result depends on which is which, so it has no "
                          "gradient; treat them alike, as ad_dense_function does",
                          begin, end - 1, s->values[begin]);
  }
}

static void adjoint(adf_host_call *call) {
  const adf_spectrum *s = call->state;
  int64_t n = s->extents.rows;
  const double *values = call->outputs[0].derivatives;
  double *a = call->inputs[0].derivatives;
  check_treated_alike(call, values);
  if (has_vectors(call)) {
    adf_dense_multiply("NN", n, n, n, 1, s->basis, call->outputs[1].derivatives, a);
    divide_by_gaps(s, a);
  }
  for (int64_t k = 0; k < n; k++) a[k * n + k] = values[k];
  if (adf_spectrum_leave(call, s->basis, a)) adf_dense_fold(n, a);
}

static const adf_dense_operation eigen = {.reading = ADF_LOWER_TRIANGLE,
                                          .results = {ADF_VECTOR_RESULT, ADF_MATRIX_RESULT},
                                          .state_bytes = sizeof(adf_spectrum),
                                          .value = value,
                                          .rule = {tangent, adjoint, NULL},
                                          .slopes = adf_eigen_slopes};

ad_status ad_dense_eigen(ad_tape *tape, int64_t n, const ad_real *a, ad_real *values,
                         ad_real *vectors) {
  return adf_dense_on_scalars(tape, __func__, &eigen, (adf_extents){n, n, n}, &a,
                              (ad_real *[]){values, vectors}, NULL);
}

ad_status ad_dense_eigen_array(ad_tape *tape, ad_array a, ad_array *values, ad_array *vectors) {
  return adf_dense_on_arrays(tape, __func__, &eigen, &a, (ad_array *[]){values, vectors}, NULL,
                             NULL);
}
