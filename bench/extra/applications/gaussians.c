/* The log-likelihood of n points under a Gaussian mixture in 20 dimensions, less its constant. The
 * inputs are each component's log-weight, its mean, and a full square factor of its precision. */
#include "applications.h"

enum {
  COMPONENTS = GAUSSIANS_COMPONENTS,
  DIMENSIONS = GAUSSIANS_DIMENSIONS,
  MEANS = COMPONENTS,
  FACTORS = MEANS + COMPONENTS * DIMENSIONS,
  INPUTS = FACTORS + COMPONENTS * DIMENSIONS * DIMENSIONS
};

static problem create(int64_t n) {
  problem p = {.n = n, .inputs = INPUTS};
  p.x = allocate(INPUTS, sizeof(double));
  p.data = n * DIMENSIONS;
  p.t = allocate(p.data, sizeof(double));
  for (int64_t k = 0; k < INPUTS; k++)
    p.x[k] = (k < FACTORS ? 1 : 0.4) * (golden(k * k % 10007) - 0.5);
  for (int64_t k = 0; k < n * DIMENSIONS; k++) p.t[k] = 2 * golden(k * k % 100003) - 1;
  return p;
}

static double plain(const problem *p) {
  double transposed[COMPONENTS][DIMENSIONS][DIMENSIONS], total = 0;
  for (int k = 0; k < INPUTS - FACTORS; k++)
    transposed[k / (DIMENSIONS * DIMENSIONS)][k % DIMENSIONS][k / DIMENSIONS % DIMENSIONS] =
        p->x[FACTORS + k];
#pragma omp parallel for reduction(+ : total)
  for (int64_t i = 0; i < p->n; i++) {
    double terms[COMPONENTS], top = -HUGE_VAL, sum = 0;
    for (int k = 0; k < COMPONENTS; k++) {
      double whitened[DIMENSIONS] = {0}, squares = 0;
#pragma GCC unroll 1
      for (int c = 0; c < DIMENSIONS; c++) {
        double offset = p->t[i * DIMENSIONS + c] - p->x[MEANS + k * DIMENSIONS + c];
#pragma omp simd
        for (int row = 0; row < DIMENSIONS; row++) whitened[row] += transposed[k][c][row] * offset;
      }
#pragma omp simd reduction(+ : squares)
      for (int row = 0; row < DIMENSIONS; row++) squares += whitened[row] * whitened[row];
      terms[k] = p->x[k] - 0.5 * squares;
      top = terms[k] > top ? terms[k] : top;
    }
    for (int k = 0; k < COMPONENTS; k++) sum += exp(terms[k] - top);
    total += top + log(sum);
  }
  return total;
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array weights = borrow(tape, p, ad_shape(COMPONENTS), p->x, gradient);
  ad_array means =
      borrow(tape, p, ad_shape(COMPONENTS, DIMENSIONS), p->x + MEANS, gradient + MEANS);
  ad_array factors = borrow(tape, p, ad_shape(COMPONENTS, DIMENSIONS, DIMENSIONS), p->x + FACTORS,
                            gradient + FACTORS);
  ad_array points = borrow(tape, p, ad_shape(p->n, DIMENSIONS), p->t, NULL);
  ad_index i = ad_range(tape, 0, p->n), k = ad_range(tape, 0, COMPONENTS);
  ad_index row = ad_range(tape, 0, DIMENSIONS), c = ad_range(tape, 0, DIMENSIONS);
  ad_real offset = ad_sub(ad_at(points, i, c), ad_at(means, k, c));
  ad_real whitened = ad_fold(AD_SUM, ad_mul(ad_at(factors, k, row, c), offset), c);
  ad_real term = ad_sub(ad_at(weights, k), ad_mul(0.5, ad_fold(AD_SUM, ad_square(whitened), row)));
  return swept(tape, ad_fold(AD_SUM, ad_fold(AD_LOGSUMEXP, term, k), i));
}

const application gaussians_application = {create, plain, {"gaussians", NULL, kernel, NULL}};
