/* Conjugate gradients, preconditioned by a multigrid cycle, with which the number of iterations
 * hardly grows with the plate. */
#include "conjugate_gradients.h"

#include <stdlib.h>

#include "multigrid.h"

enum { MOST_ITERATIONS = 10000 };
static const double tolerance = 1e-12;

static double dot(int64_t n, const double *x, const double *y) {
  double sum = 0;
  for (int64_t i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

/* It need not say whether it converged, since the library checks the residual. */
ad_status conjugate_gradients(const ad_system *system, void *data) {
  square_solver *solver = data;
  int64_t n = system->n;
  double *r = calloc(3 * (size_t)n, sizeof(double));
  grid *grids = r ? multigrid_create(system, solver->side) : NULL;
  if (!grids) {
    free(r);
    return AD_ERROR_MEMORY;
  }
  double *z = r + n, *direction = z + n;
  for (int64_t i = 0; i < n; i++) r[i] = system->b[i];

  double goal = tolerance * tolerance * dot(n, r, r), last = 1;
  int iteration = 0;
  for (; iteration < MOST_ITERATIONS && dot(n, r, r) > goal; iteration++) {
    multigrid_cycle(grids, r, z);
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
  solver->iterations += iteration;
  multigrid_destroy(grids);
  free(r);
  return AD_OK;
}
