/* A linear solver as an external function. The tape never sees its arithmetic: each derivative of
 * A x = b, by the matrix and by the right-hand side, costs one more solve. */
#include <adfold/adfold.h>
#include <stdio.h>
#include <stdlib.h>

/* A is tridiagonal. The inputs are its diagonal and then b; its other entries are fixed. */
enum { N = 3, INPUTS = 2 * N };
static const double below = -2, above = -1;

/* Stands for your solver, on plain numbers: Thomas's algorithm, which turns b into x. */
static void solve(const double *diagonal, bool transposed, double *x) {
  double lower = transposed ? above : below, upper = transposed ? below : above;
  double pivot[N] = {diagonal[0]};
  for (int k = 1; k < N; k++) {
    pivot[k] = diagonal[k] - lower * upper / pivot[k - 1];
    x[k] -= lower * x[k - 1] / pivot[k - 1];
  }
  for (int k = N - 1; k >= 0; k--) x[k] = (x[k] - (k + 1 < N ? upper * x[k + 1] : 0)) / pivot[k];
}

/* What the derivatives need. The inputs may have been overwritten by then. */
typedef struct {
  double diagonal[N], x[N];
} solution;

/* A dx = db - dA x */
static ad_status forward(const double *input_tangents, double *x_tangents, void *data) {
  const solution *s = data;
  for (int k = 0; k < N; k++) x_tangents[k] = input_tangents[N + k] - input_tangents[k] * s->x[k];
  solve(s->diagonal, false, x_tangents);
  return AD_OK;
}

/* The transpose of A, times the adjoint of b, is the adjoint of x. */
static ad_status reverse(ad_sweep *sweep, void *data) {
  const solution *s = data;
  double adjoints[N];
  for (int k = 0; k < N; k++) adjoints[k] = ad_sweep_output_adjoint(sweep, k);
  solve(s->diagonal, true, adjoints);
  for (int k = 0; k < N; k++) {
    ad_sweep_add_input_adjoint(sweep, k, -adjoints[k] * s->x[k]);
    ad_sweep_add_input_adjoint(sweep, N + k, adjoints[k]);
  }
  return AD_OK;
}

/* The sum of the solution. */
static ad_real total(const ad_real *inputs) {
  static const ad_external solver = {.size = sizeof solver,
                                     .name = "tridiagonal solve",
                                     .reverse = reverse,
                                     .forward = forward,
                                     .destroy = free};
  solution *s = malloc(sizeof *s);
  if (!s) abort();
  for (int k = 0; k < N; k++) {
    s->diagonal[k] = ad_value(inputs[k]);
    s->x[k] = ad_value(inputs[N + k]);
  }
  solve(s->diagonal, false, s->x);

  ad_real x[N];
  ad_external_call(&solver, INPUTS, inputs, N, s->x, x, s);
  return ad_reduce(AD_SUM, N, x);
}

int main(void) {
  /* x is (1, 2, 3). Each column of A sums to 1, so the adjoint of b is (1, 1, 1). */
  const double values[INPUTS] = {3, 4, 2, 1, 3, 2};
  ad_tape *tape = ad_tape_create(NULL);
  ad_real inputs[INPUTS];
  ad_inputs(tape, INPUTS, values, inputs);
  ad_real sum = total(inputs);
  ad_status status = ad_backward(tape, sum);
  if (status != AD_OK) fprintf(stderr, "%s\n", ad_tape_message(tape));
  printf("the solution sums to %g\nreverse:", ad_value(sum));
  for (int k = 0; k < INPUTS; k++) printf(" %g", ad_adjoint(tape, inputs[k]));
  ad_tape_destroy(tape);

  printf("\nforward:");
  for (int seeded = 0; seeded < INPUTS; seeded++) {
    for (int k = 0; k < INPUTS; k++) inputs[k] = ad_dual(values[k], k == seeded);
    printf(" %g", ad_tangent(total(inputs)));
  }
  putchar('\n');
  return status != AD_OK;
}
