/* The cost of k-means: the sum over n points of the least squared distance to a centre. The inputs
 * are the centres. */
#include "applications.h"

enum { CENTRES = CLUSTERS_CENTRES, DIMENSIONS = CLUSTERS_DIMENSIONS };

static problem create(int64_t n) {
  problem p = {.n = n, .inputs = CENTRES * DIMENSIONS};
  p.x = allocate(p.inputs, sizeof(double));
  p.data = n * DIMENSIONS;
  p.t = allocate(p.data, sizeof(double));
  for (int64_t k = 0; k < p.inputs; k++) p.x[k] = golden(k * k % 1009);
  for (int64_t k = 0; k < n * DIMENSIONS; k++) p.t[k] = golden(k * k % 100003);
  return p;
}

static double plain(const problem *p) {
  double centres[DIMENSIONS][CENTRES], sum = 0;
  for (int k = 0; k < CENTRES * DIMENSIONS; k++) centres[k % DIMENSIONS][k / DIMENSIONS] = p->x[k];
#pragma omp parallel for reduction(+ : sum)
  for (int64_t i = 0; i < p->n; i++) {
    double squares[CENTRES] = {0};
#pragma GCC unroll 8
    for (int d = 0; d < DIMENSIONS; d++)
#pragma omp simd simdlen(8)
      for (int c = 0; c < CENTRES; c++) {
        double offset = p->t[i * DIMENSIONS + d] - centres[d][c];
        squares[c] += offset * offset;
      }
#pragma GCC unroll 5
    for (int half = CENTRES / 2; half > 0; half /= 2)
#pragma omp simd
      for (int c = 0; c < half; c++)
        squares[c] = squares[c + half] < squares[c] ? squares[c + half] : squares[c];
    sum += squares[0];
  }
  return sum;
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array centres = borrow(tape, p, ad_shape(CENTRES, DIMENSIONS), p->x, gradient);
  ad_array points = borrow(tape, p, ad_shape(p->n, DIMENSIONS), p->t, NULL);
  ad_index i = ad_range(tape, 0, p->n), c = ad_range(tape, 0, CENTRES);
  ad_index d = ad_range(tape, 0, DIMENSIONS);
  ad_real squares =
      ad_fold(AD_SUM, ad_square(ad_sub(ad_at(points, i, d), ad_at(centres, c, d))), d);
  return swept(tape, ad_fold(AD_SUM, ad_fold(AD_MIN, squares, c), i));
}

const application clusters_application = {create, plain, {"clusters", NULL, kernel, NULL}};
