/* Conjugate gradients, preconditioned by modified incomplete Cholesky factors. With L the part of A
 * below its diagonal, these are (D + L) D^-1 (D + L^T), where D gives them the row sums of A. */
#include "conjugate_gradients.h"

#include <stdlib.h>

enum { MOST_ITERATIONS = 10000 };
static const double tolerance = 1e-12;

static double dot(int64_t n, const double *x, const double *y) {
  double sum = 0;
  for (int64_t i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

/* Writes the reciprocals of D. `upper` is room for the rows' sums above the diagonal. */
static void factor(const ad_system *a, double *reciprocals, double *upper) {
  for (int64_t i = 0; i < a->n; i++) {
    double pivot = upper[i] = 0;
    for (int64_t k = a->offsets[i]; k < a->offsets[i + 1]; k++) {
      int64_t j = a->columns[k];
      if (j < i) pivot -= a->numbers[k] * upper[j] * reciprocals[j];
      if (j == i) pivot += a->numbers[k];
      if (j > i) upper[i] += a->numbers[k];
    }
    reciprocals[i] = 1 / pivot;
  }
}

static void precondition(const ad_system *a, const double *reciprocals, const double *r,
                         double *z) {
  for (int64_t i = 0; i < a->n; i++) {
    double sum = r[i];
    for (int64_t k = a->offsets[i]; k < a->offsets[i + 1]; k++)
      if (a->columns[k] < i) sum -= a->numbers[k] * z[a->columns[k]];
    z[i] = sum * reciprocals[i];
  }
  for (int64_t i = a->n - 1; i >= 0; i--) {
    double sum = 0;
    for (int64_t k = a->offsets[i]; k < a->offsets[i + 1]; k++)
      if (a->columns[k] > i) sum += a->numbers[k] * z[a->columns[k]];
    z[i] -= sum * reciprocals[i];
  }
}

/* It need not say whether it converged, since the library checks the residual. */
ad_status conjugate_gradients(const ad_system *system, void *iterations) {
  int64_t n = system->n;
  double *reciprocals = calloc(4 * (size_t)n, sizeof(double));
  if (!reciprocals) return AD_ERROR_MEMORY;
  double *r = reciprocals + n, *z = r + n, *direction = z + n;
  factor(system, reciprocals, z);
  for (int64_t i = 0; i < n; i++) r[i] = system->b[i];

  double goal = tolerance * tolerance * dot(n, r, r), last = 1;
  int iteration = 0;
  for (; iteration < MOST_ITERATIONS && dot(n, r, r) > goal; iteration++) {
    precondition(system, reciprocals, r, z);
    double next = dot(n, r, z), keep = next / last;
    for (int64_t i = 0; i < n; i++) direction[i] = z[i] + keep * direction[i];
    ad_system_multiply(system, direction, z);
    double step = next / dot(n, direction, z);
    for (int64_t i = 0; i < n; i++) {
      system->x[i] += step * direction[i];
      r[i] -= step * z[i];
    }
    last = next;
  }
  *(int *)iterations += iteration;
  free(reciprocals);
  return AD_OK;
}
