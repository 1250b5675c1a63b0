/* One implicit step of vertical diffusion in n ragged columns: a tridiagonal solve in each, and
 * then the sum of the squares. The inputs are the diffusivity above each level, and the tracer. */
#include <stdlib.h>

#include "models.h"

enum { LEVELS = 64 };

static problem create(int64_t n) {
  problem p = {.n = n, .inputs = 2 * n * LEVELS};
  p.x = allocate(p.inputs, sizeof *p.x);
  p.depth = allocate(n, sizeof *p.depth);
  for (int64_t k = 0; k < p.inputs; k++) p.x[k] = 0.5 + golden(k);
  for (int64_t c = 0; c < n; c++) p.depth[c] = 1 + (int32_t)(LEVELS * golden(c));
  return p;
}

static double plain(const problem *p) {
  double total = 0, ratios[LEVELS], values[LEVELS];
  for (int64_t c = 0; c < p->n; c++) {
    const double *mixing = p->x + c * LEVELS, *tracer = mixing + p->n * LEVELS;
    double ratio = 0, value = 0, solution = 0;
    int depth = p->depth[c];
    for (int k = 0; k < depth; k++) {
      double above = k > 0 ? mixing[k] : 0, below = k + 1 < depth ? mixing[k + 1] : 0;
      double pivot = 1 + above + below - above * ratio;
      ratios[k] = ratio = below / pivot;
      values[k] = value = (tracer[k] + above * value) / pivot;
    }
    for (int k = depth; k-- > 0;) {
      solution = values[k] + ratios[k] * solution;
      total += solution * solution;
    }
  }
  return total;
}

typedef struct {
  ad_real above, below, tracer;
} level;

/* Carries the ratio and the value of the Thomas algorithm. */
static void eliminate(const ad_real *previous, ad_real *next, void *data) {
  const level *l = data;
  ad_real pivot = ad_sub(ad_add(ad_add(1, l->above), l->below), ad_mul(l->above, previous[0]));
  next[0] = ad_div(l->below, pivot);
  next[1] = ad_div(ad_add(l->tracer, ad_mul(l->above, previous[1])), pivot);
}

static void substitute(const ad_real *previous, ad_real *next, void *data) {
  const ad_real *eliminated = data;
  *next = ad_add(eliminated[1], ad_mul(eliminated[0], *previous));
}

static ad_real scalar(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  const problem *p = data;
  (void)tape;
  ad_real zero = ad_constant(0), total = zero, eliminated[LEVELS + 1][2] = {{zero, zero}};
  for (int64_t c = 0; c < p->n; c++) {
    const ad_real *mixing = x + c * LEVELS, *tracer = mixing + n / 2;
    int depth = p->depth[c];
    for (int k = 0; k < depth; k++) {
      level l = {k > 0 ? mixing[k] : zero, k + 1 < depth ? mixing[k + 1] : zero, tracer[k]};
      eliminate(eliminated[k], eliminated[k + 1], &l);
    }
    ad_real solution = zero;
    for (int k = depth; k > 0; k--) {
      substitute(&solution, &solution, eliminated[k]);
      total = ad_add(total, ad_square(solution));
    }
  }
  return total;
}

static void *setup(const problem *p, ad_tape *tape) {
  ad_array *depths = allocate(1, sizeof *depths);
  *depths = ad_array_int32(tape, ad_shape(p->n), p->depth);
  return depths;
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  int64_t half = p->inputs / 2;
  ad_array mixing = borrow(tape, p, ad_shape(p->n, LEVELS), p->x, gradient);
  ad_array tracer = borrow(tape, p, ad_shape(p->n, LEVELS), p->x + half, gradient + half);
  ad_index c = ad_range(tape, 0, p->n), depth = ad_lookup(*(ad_array *)state, c);
  ad_index k = ad_between(tape, 0, depth), under = ad_shift(k, 1);
  ad_real has_below = ad_less(ad_index_value(under), ad_index_value(depth));
  ad_real above = ad_select(ad_greater(ad_index_value(k), 0), ad_at(mixing, c, k), 0);
  ad_real below = ad_select(has_below, ad_at(mixing, c, under), 0), here = ad_at(tracer, c, k);
  level l = {above, below, here};

  ad_real zeros[] = {ad_constant(0), ad_constant(0)}, eliminated[2], solution;
  ad_recur(k, AD_DIRECTION_UP, 2, zeros, eliminate, eliminated, &l);
  ad_recur(k, AD_DIRECTION_DOWN, 1, zeros, substitute, &solution, eliminated);
  return swept(tape, ad_fold(AD_SUM, ad_square(solution), c, k));
}

const model columns_model = {11, 50000, create, plain, scalar, {"columns", setup, kernel, free}};
