/* Three dense layers on a batch of n samples. The inputs are each layer's weights and biases, and
 * the result is the outputs' sum of squares. */
#include "applications.h"

enum { LAYERS = NETWORK_LAYERS, WIDEST = NETWORK_WIDEST, SAMPLES_AT_ONCE = 4 };
const int network_widths[LAYERS + 1] = {128, WIDEST, WIDEST, 10};

static problem create(int64_t n) {
  problem p = {.n = n};
  for (int layer = 0; layer < LAYERS; layer++)
    p.inputs += (network_widths[layer] + 1) * network_widths[layer + 1];
  p.x = allocate(p.inputs, sizeof(double));
  p.data = n * network_widths[0];
  p.t = allocate(p.data, sizeof(double));
  for (int64_t k = 0; k < p.inputs; k++) p.x[k] = 0.2 * (golden(k * k % 10007) - 0.5);
  for (int64_t k = 0; k < n * network_widths[0]; k++) p.t[k] = 2 * golden(3 * k) - 1;
  return p;
}

/* A few samples share each row of weights. */
static double plain_samples(const problem *p, int64_t first) {
  double values[2][SAMPLES_AT_ONCE][WIDEST] = {0}, sum = 0;
  int count = (int)(p->n - first < SAMPLES_AT_ONCE ? p->n - first : SAMPLES_AT_ONCE);
  for (int s = 0; s < count; s++)
    for (int k = 0; k < network_widths[0]; k++)
      values[0][s][k] = p->t[(first + s) * network_widths[0] + k];
  const double *weights = p->x;
  for (int layer = 0; layer < LAYERS; layer++) {
    int from = network_widths[layer], to = network_widths[layer + 1];
    double(*in)[WIDEST] = values[layer % 2], (*out)[WIDEST] = values[1 - layer % 2];
    for (int s = 0; s < SAMPLES_AT_ONCE; s++)
      for (int j = 0; j < to; j++) out[s][j] = weights[from * to + j];
    for (int k = 0; k < from; k += 2)
#pragma omp simd
      for (int j = 0; j < to; j++)
        for (int s = 0; s < SAMPLES_AT_ONCE; s++)
          out[s][j] += in[s][k] * weights[k * to + j] + in[s][k + 1] * weights[(k + 1) * to + j];
    for (int s = 0; s < count; s++)
      for (int j = 0; j < to; j++) {
        if (layer == LAYERS - 1) sum += out[s][j] * out[s][j];
        out[s][j] = out[s][j] > 0 ? out[s][j] : 0;
      }
    weights += (from + 1) * to;
  }
  return sum;
}

static double plain(const problem *p) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int64_t first = 0; first < p->n; first += SAMPLES_AT_ONCE) sum += plain_samples(p, first);
  return sum;
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array values = borrow(tape, p, ad_shape(p->n, network_widths[0]), p->t, NULL);
  ad_index sample = ad_range(tape, 0, p->n);
  for (int layer = 0, first = 0;; layer++) {
    int from = network_widths[layer], to = network_widths[layer + 1];
    ad_array weights = borrow(tape, p, ad_shape(from, to), p->x + first, gradient + first);
    first += from * to;
    ad_array biases = borrow(tape, p, ad_shape(to), p->x + first, gradient + first);
    first += to;
    ad_index k = ad_range(tape, 0, from), j = ad_range(tape, 0, to);
    ad_real out = ad_add(ad_fold(AD_SUM, ad_mul(ad_at(values, sample, k), ad_at(weights, k, j)), k),
                         ad_at(biases, j));
    if (layer == LAYERS - 1) return swept(tape, ad_fold(AD_SUM, ad_square(out), sample, j));
    values = ad_map(ad_max(out, 0), sample, j);
  }
}

const application network_application = {create, plain, {"network", NULL, kernel, NULL}};
