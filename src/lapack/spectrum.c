/* See spectrum.h. */
#include "lapack/spectrum.h"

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

bool adf_spectrum_find(adf_host_call *call) {
  adf_spectrum *s = call->state;
  int64_t n = s->extents.rows;
  s->basis = call->inputs[0].numbers;
  s->values = adf_dense_keep(call, n);
  if (!s->values || !adf_symmetric_eigen(call, n, s->basis, s->values)) return false;
  s->norm = fmax(-s->values[0], s->values[n - 1]);
  return true;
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
