/* A linear solve with your own solver. The tape never sees its arithmetic: each derivative of
 * A x = b, by the matrix and by the right-hand side, costs one more solve. */
#include <adfold/adfold.h>
#include <stdio.h>

/* A is tridiagonal, in compressed rows. The inputs are its diagonal and then b; its other entries
 * are fixed. */
enum { N = 3, INPUTS = 2 * N, ENTRIES = 3 * N - 2 };
static const int64_t offsets[N + 1] = {0, 2, 5, 7}, columns[ENTRIES] = {0, 1, 0, 1, 2, 1, 2};

/* Stands for your solver, on plain numbers: Thomas's algorithm. The diagonal of row k is entry 3 k,
 * and the two entries after it join row k to the next. */
static ad_status thomas(const ad_system *system, void *data) {
  (void)data;
  const double *a = system->numbers;
  const double *upper = a + (system->transposed ? 2 : 1), *lower = a + (system->transposed ? 1 : 2);
  double *x = system->x, pivot[N] = {a[0]};
  x[0] = system->b[0];
  for (int k = 1; k < N; k++) {
    double multiple = lower[3 * k - 3] / pivot[k - 1];
    pivot[k] = a[3 * k] - multiple * upper[3 * k - 3];
    x[k] = system->b[k] - multiple * x[k - 1];
  }
  for (int k = N - 1; k >= 0; k--)
    x[k] = (x[k] - (k + 1 < N ? upper[3 * k] * x[k + 1] : 0)) / pivot[k];
  return AD_OK;
}

/* The sum of the solution. */
static ad_real total(ad_tape *tape, const ad_real *inputs) {
  ad_real entries[ENTRIES], x[N];
  for (int k = 0; k < ENTRIES; k++)
    entries[k] = k % 3 == 0 ? inputs[k / 3] : ad_constant(k % 3 == 1 ? -1 : -2);
  const ad_solver solver = {.size = sizeof solver, .solve = thomas};
  ad_matrix matrix = ad_matrix_csr(N, offsets, columns, ad_buffer_scalars(ENTRIES, entries));
  ad_solve(tape, &solver, matrix, inputs + N, x);
  return ad_reduce(AD_SUM, N, x);
}

int main(void) {
  /* x is (1, 2, 3). Each column of A sums to 1, so the adjoint of b is (1, 1, 1). */
  const double values[INPUTS] = {3, 4, 2, 1, 3, 2};
  ad_tape *tape = ad_tape_create(NULL);
  ad_real inputs[INPUTS];
  ad_inputs(tape, INPUTS, values, inputs);
  ad_real sum = total(tape, inputs);
  ad_status status = ad_backward(tape, sum);
  if (status != AD_OK) fprintf(stderr, "%s\n", ad_tape_message(tape));
  printf("the solution sums to %g\nreverse:", ad_value(sum));
  for (int k = 0; k < INPUTS; k++) printf(" %g", ad_adjoint(tape, inputs[k]));
  ad_tape_destroy(tape);

  printf("\nforward:");
  for (int seeded = 0; seeded < INPUTS; seeded++) {
    for (int k = 0; k < INPUTS; k++) inputs[k] = ad_dual(values[k], k == seeded);
    printf(" %g", ad_tangent(total(NULL, inputs)));
  }
  putchar('\n');
  return status != AD_OK;
}
