/* Conjugate gradients on a CSR matrix: the nine-point graph of a square of n^2 nodes. The inputs
 * are the entries and then the right-hand side, and the result is the solution's sum of squares. */
#include <stdlib.h>

#include "applications.h"

enum { ITERATIONS = CONJUGATE_ITERATIONS, NEIGHBOURS = 9 };

/* `a` has the rows' offsets, and `b` the columns. */
static problem create(int64_t n) {
  int64_t rows = n * n;
  problem p = {.n = n};
  p.a = allocate(rows + 1, sizeof(int32_t));
  p.b = allocate(NEIGHBOURS * rows, sizeof(int32_t));
  p.x = allocate((NEIGHBOURS + 1) * rows, sizeof(double));
  p.scratch = allocate(4 * rows, sizeof(double));
  for (int64_t row = 0; row < rows; row++) {
    p.a[row] = (int32_t)p.edges;
    for (int k = 0; k < NEIGHBOURS; k++) {
      int64_t i = row / n + k / 3 - 1, j = row % n + k % 3 - 1, column = i * n + j;
      if (i < 0 || i >= n || j < 0 || j >= n) continue;
      p.b[p.edges] = (int32_t)column;
      p.x[p.edges++] = column == row ? 8.1 : -0.8 - 0.2 * golden(row + column);
    }
  }
  p.a[rows] = (int32_t)p.edges;
  p.inputs = p.edges + rows;
  for (int64_t row = 0; row < rows; row++) p.x[p.edges + row] = golden(3 * row) - 0.3;
  return p;
}

static double plain(const problem *p) {
  int64_t rows = p->n * p->n;
  double *x = p->scratch, *residual = x + rows, *direction = residual + rows;
  double *product = direction + rows, squares = 0, sum = 0;
#pragma omp parallel for simd reduction(+ : squares)
  for (int64_t row = 0; row < rows; row++) {
    x[row] = 0;
    residual[row] = direction[row] = p->x[p->edges + row];
    squares += residual[row] * residual[row];
  }
  for (int iteration = 0; iteration < ITERATIONS; iteration++) {
    double curvature = 0, next_squares = 0;
#pragma omp parallel for reduction(+ : curvature)
    for (int64_t row = 0; row < rows; row++) {
      double entry = 0;
      for (int32_t k = p->a[row]; k < p->a[row + 1]; k++) entry += p->x[k] * direction[p->b[k]];
      product[row] = entry;
      curvature += entry * direction[row];
    }
    double alpha = squares / curvature;
#pragma omp parallel for simd reduction(+ : next_squares)
    for (int64_t row = 0; row < rows; row++) {
      x[row] += alpha * direction[row];
      residual[row] -= alpha * product[row];
      next_squares += residual[row] * residual[row];
    }
    double beta = next_squares / squares;
#pragma omp parallel for simd
    for (int64_t row = 0; row < rows; row++) direction[row] = residual[row] + beta * direction[row];
    squares = next_squares;
  }
#pragma omp parallel for simd reduction(+ : sum)
  for (int64_t row = 0; row < rows; row++) sum += x[row] * x[row];
  return sum;
}

typedef struct {
  ad_array offsets, columns;
} pattern;

static void *setup(const problem *p, ad_tape *tape) {
  pattern *matrix = allocate(1, sizeof *matrix);
  matrix->offsets = ad_array_int32(tape, ad_shape(p->n * p->n + 1), p->a);
  matrix->columns = ad_array_int32(tape, ad_shape(p->edges), p->b);
  return matrix;
}

static ad_real dot(ad_array a, ad_array b, ad_index row) {
  return ad_fold(AD_SUM, ad_mul(ad_at(a, row), ad_at(b, row)), row);
}

/* a + factor * b */
static ad_array combined(ad_array a, ad_real factor, ad_array b, ad_index row) {
  return ad_map(ad_add(ad_at(a, row), ad_mul(factor, ad_at(b, row))), row);
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  const pattern *matrix = state;
  int64_t rows = p->n * p->n;
  ad_array entries = borrow(tape, p, ad_shape(p->edges), p->x, gradient);
  ad_array residual = borrow(tape, p, ad_shape(rows), p->x + p->edges, gradient + p->edges);
  ad_array x = ad_array_filled(tape, ad_shape(rows), 0), direction = residual;
  ad_index row = ad_range(tape, 0, rows);
  ad_index k = ad_between(tape, ad_lookup(matrix->offsets, row),
                          ad_lookup(matrix->offsets, ad_shift(row, 1)));
  ad_real squares = dot(residual, residual, row);
  for (int iteration = 0; iteration < ITERATIONS; iteration++) {
    ad_real term = ad_mul(ad_at(entries, k), ad_at(direction, ad_lookup(matrix->columns, k)));
    ad_array product = ad_map(ad_fold(AD_SUM, term, k), row);
    ad_real alpha = ad_div(squares, dot(direction, product, row));
    x = combined(x, alpha, direction, row);
    residual = combined(residual, ad_neg(alpha), product, row);
    ad_real next_squares = dot(residual, residual, row);
    direction = combined(residual, ad_div(next_squares, squares), direction, row);
    squares = next_squares;
  }
  return swept(tape, dot(x, x, row));
}

const application conjugate_application = {create, plain, {"conjugate", setup, kernel, free}};
