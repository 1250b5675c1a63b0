/* The log-likelihood of n points under a Gaussian mixture, less its constant: a triangular fold in
 * a logsumexp in a sum. The inputs are each component's log-weight, its mean, and the
 * lower-triangular factor of its precision. */
#include "models.h"

enum {
  COMPONENTS = 8,
  DIMENSIONS = 16,
  MEANS = COMPONENTS,
  FACTORS = MEANS + COMPONENTS * DIMENSIONS,
  INPUTS = FACTORS + COMPONENTS * DIMENSIONS * DIMENSIONS
};

static int factor_at(int k, int row, int column) {
  return FACTORS + (k * DIMENSIONS + row) * DIMENSIONS + column;
}

static problem create(int64_t n) {
  problem p = {.n = n, .inputs = INPUTS};
  p.x = allocate(INPUTS, sizeof(double));
  p.data = n * DIMENSIONS;
  p.t = allocate(p.data, sizeof(double));
  for (int k = 0; k < INPUTS; k++) p.x[k] = (k < FACTORS ? 1 : 0.2) * (golden(k) - 0.5);
  for (int k = 0; k < COMPONENTS; k++)
    for (int row = 0; row < DIMENSIONS; row++) p.x[factor_at(k, row, row)] += 1;
  for (int64_t k = 0; k < n * DIMENSIONS; k++) p.t[k] = 2 * golden(3 * k) - 1;
  return p;
}

static double logsumexp(const double terms[COMPONENTS]) {
  double top = terms[0], sum = 0;
  for (int k = 1; k < COMPONENTS; k++) top = terms[k] > top ? terms[k] : top;
  for (int k = 0; k < COMPONENTS; k++) sum += exp(terms[k] - top);
  return top + log(sum);
}

static double plain(const problem *p) {
  const double *x = p->x;
  double scales[COMPONENTS], terms[COMPONENTS], total = 0;
  for (int k = 0; k < COMPONENTS; k++) {
    scales[k] = x[k];
    for (int row = 0; row < DIMENSIONS; row++) scales[k] += log(x[factor_at(k, row, row)]);
  }
  for (int64_t i = 0; i < p->n; i++) {
    for (int k = 0; k < COMPONENTS; k++) {
      terms[k] = scales[k];
      for (int row = 0; row < DIMENSIONS; row++) {
        double sum = 0;
        for (int c = 0; c <= row; c++)
          sum +=
              x[factor_at(k, row, c)] * (p->t[i * DIMENSIONS + c] - x[MEANS + k * DIMENSIONS + c]);
        terms[k] -= 0.5 * sum * sum;
      }
    }
    total += logsumexp(terms);
  }
  return total - (double)p->n * logsumexp(x);
}

static ad_real scalar(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  const problem *p = data;
  (void)tape, (void)n;
  ad_real scales[COMPONENTS], terms[COMPONENTS], total = ad_constant(0);
  for (int k = 0; k < COMPONENTS; k++) {
    scales[k] = x[k];
    for (int row = 0; row < DIMENSIONS; row++)
      scales[k] = ad_add(scales[k], ad_log(x[factor_at(k, row, row)]));
  }
  for (int64_t i = 0; i < p->n; i++) {
    for (int k = 0; k < COMPONENTS; k++) {
      terms[k] = scales[k];
      for (int row = 0; row < DIMENSIONS; row++) {
        ad_real sum = ad_constant(0);
        for (int c = 0; c <= row; c++) {
          ad_real offset = ad_sub(p->t[i * DIMENSIONS + c], x[MEANS + k * DIMENSIONS + c]);
          sum = ad_add(sum, ad_mul(x[factor_at(k, row, c)], offset));
        }
        terms[k] = ad_sub(terms[k], ad_mul(0.5, ad_square(sum)));
      }
    }
    total = ad_add(total, ad_reduce(AD_LOGSUMEXP, COMPONENTS, terms));
  }
  return ad_sub(total, ad_mul((double)p->n, ad_reduce(AD_LOGSUMEXP, COMPONENTS, x)));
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
  ad_index row = ad_range(tape, 0, DIMENSIONS), c = ad_between(tape, 0, ad_shift(row, 1));
  ad_real weight = ad_at(weights, k);
  ad_real scale = ad_add(weight, ad_fold(AD_SUM, ad_log(ad_at(factors, k, row, row)), row));
  ad_real offset = ad_sub(ad_at(points, i, c), ad_at(means, k, c));
  ad_real whitened = ad_fold(AD_SUM, ad_mul(ad_at(factors, k, row, c), offset), c);
  ad_real term = ad_sub(scale, ad_mul(0.5, ad_fold(AD_SUM, ad_square(whitened), row)));
  ad_real total = ad_fold(AD_SUM, ad_fold(AD_LOGSUMEXP, term, k), i);
  return swept(tape, ad_sub(total, ad_mul((double)p->n, ad_fold(AD_LOGSUMEXP, weight, k))));
}

const model mixture_model = {7, 10000, create, plain, scalar, {"mixture", NULL, kernel, NULL}};
