/* Times sparse Jacobians: a tridiagonal one beside colouring by hand, and a stencil's in two forms.
 */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "second.h"

/* Bratu's equation, on a line and on a square whose side `data` gives. */

static void line(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data) {
  (void)tape, (void)m, (void)data;
  for (int64_t k = 0; k < n; k++) {
    const ad_real sides =
        ad_add(k > 0 ? x[k - 1] : ad_constant(0), k + 1 < n ? x[k + 1] : ad_constant(0));
    y[k] = ad_add(ad_sub(sides, ad_mul(2, x[k])), ad_exp(x[k]));
  }
}

static ad_real residual(ad_real here, const ad_real *around) {
  const ad_real sum = ad_add(ad_add(around[0], around[1]), ad_add(around[2], around[3]));
  return ad_add(ad_sub(sum, ad_mul(4, here)), ad_exp(here));
}

static void square(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data) {
  (void)tape, (void)m;
  const int64_t side = *(const int64_t *)data;
  for (int64_t k = 0; k < n; k++) {
    const int64_t row = k - k % side;
    y[k] =
        residual(x[k], (const ad_real[]){x[(k + side) % n], x[(k + n - side) % n],
                                         x[row + (k + 1) % side], x[row + (k + side - 1) % side]});
  }
}

static void square_as_kernel(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                             void *data) {
  (void)n, (void)m;
  const int64_t side = *(const int64_t *)data;
  const ad_array u = ad_array_pack(tape, ad_shape(side, side), x);
  const ad_index i = ad_range(tape, 0, side), j = ad_range(tape, 0, side);
  const ad_real around[] = {
      ad_at(u, ad_wrap(ad_shift(i, 1), side), j), ad_at(u, ad_wrap(ad_shift(i, -1), side), j),
      ad_at(u, i, ad_wrap(ad_shift(j, 1), side)), ad_at(u, i, ad_wrap(ad_shift(j, -1), side))};
  ad_array_unpack(ad_map(residual(ad_at(u, i, j), around), i, j), y);
}

/* Three products, whose directions each move every third input. */
static double by_hand(ad_tape *tape, int64_t n, const double *x, double *entries) {
  double *direction = allocate(2 * n, sizeof *direction), *product = direction + n,
         least = HUGE_VAL;
  for (int run = 0; run < 50; run++) {
    const double start = omp_get_wtime();
    for (int colour = 0; colour < 3; colour++) {
      for (int64_t k = 0; k < n; k++) direction[k] = k % 3 == colour;
      ad_jacobian_vector(tape, line, n, x, n, direction, NULL, product, NULL);
      for (int64_t k = 0; k < n; k++) entries[3 * k + (colour + 4 - k % 3) % 3] = product[k];
    }
    least = fmin(least, omp_get_wtime() - start);
  }
  free(direction);
  return least;
}

static bool time_one(const char *name, ad_vector_function f, int64_t n, int64_t side) {
  ad_tape *tape = ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .threads = 1});
  double *x = allocate(6 * n, sizeof *x), *entries = x + n, least = HUGE_VAL;
  for (int64_t k = 0; k < n; k++) x[k] = golden(k);
  if (f == line) printf("%-18s %10.3f ms\n", "line, by hand", 1e3 * by_hand(tape, n, x, entries));
  ad_sparse *sparse;
  double start = omp_get_wtime();
  bool is_right = ad_sparse_create(tape, AD_SPARSE_JACOBIAN, f, n, x, n, &sparse, &side) == AD_OK;
  const double creation = omp_get_wtime() - start;
  for (int run = 0; run < (f == line ? 50 : 1) && is_right; run++) {
    start = omp_get_wtime();
    is_right = ad_sparse_jacobian(tape, sparse, f, x, NULL, entries, &side) == AD_OK;
    least = fmin(least, omp_get_wtime() - start);
  }
  const ad_pattern p = ad_sparse_pattern(sparse);
  is_right &= p.entry_count == (f == line ? 3 * n - 2 : 5 * n);
  for (int64_t row = 0; row < n && is_right; row++)
    for (int64_t k = p.offsets[row]; k < p.offsets[row + 1]; k++)
      is_right &=
          fabs(entries[k] - (p.columns[k] != row ? 1 : exp(x[row]) - (f == line ? 2 : 4))) < 1e-13;
  printf("%-18s %10.3f ms, after %.3f for a pattern of %d colours; the tape's peak is %.0f MB%s\n",
         name, 1e3 * least, 1e3 * creation, (int)p.colours, (double)ad_tape_peak_bytes(tape) / 1e6,
         is_right ? "" : "  WRONG");
  ad_sparse_destroy(sparse);
  ad_tape_destroy(tape);
  free(x);
  return is_right;
}

bool time_sparse(bool is_small) {
  const int64_t side = is_small ? 20 : 1000;
  return time_one("line", line, 4 * side, 0) && time_one("square", square, side * side, side) &&
         time_one("square, as a kernel", square_as_kernel, side * side, side);
}
