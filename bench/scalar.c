/* The workloads in the scalar form: the user's own OpenMP loops, on ad_real in place of double. */
#include <adfold/adfold.h>
#include <math.h>
#include <stdlib.h>

#include "form.h"

/* The user's arrays. Fields that a workload does not use are null. */
typedef struct {
  ad_real *x;            /* the inputs */
  ad_real *cell, *face;  /* burgers, ocean: work fields */
  int64_t *first, *edge; /* ocean: cell c has the edges edge[first[c]] to edge[first[c + 1] - 1] */
} arrays;

static void *setup(const problem *p, ad_tape *tape) {
  (void)tape;
  arrays *s = allocate(1, sizeof *s);
  *s = (arrays){.x = allocate(p->inputs, sizeof *s->x)};
  return s;
}

static void teardown(void *state) {
  arrays *s = state;
  void *owned[] = {s->x, s->cell, s->face, s->first, s->edge, s};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) free(owned[k]);
}

/* The value and gradient of a model, from plain arrays to plain arrays. */
static double differentiate(ad_real (*model)(const problem *, const arrays *), const arrays *s,
                            const problem *p, ad_tape *tape, double *gradient) {
  if (ad_inputs(tape, p->inputs, p->x, s->x)) return NAN;
  ad_real result = model(p, s);
  if (ad_backward(tape, result) || ad_adjoints(tape, p->inputs, s->x, gradient)) return NAN;
  return ad_value(result);
}

static ad_real max_model(const problem *p, const arrays *s) {
  const ad_real *x = s->x;
  int64_t n = p->n;
  ad_real top = ad_constant(-INFINITY);
#pragma omp parallel for reduction(ad_maximum : top)
  for (int64_t i = 0; i < n; i++) top = ad_max(top, x[i]);
  return top;
}

static ad_real cfl_model(const problem *p, const arrays *s) {
  int64_t cells = p->n * p->n;
  const ad_real *h = s->x, *hu = h + cells, *hv = hu + cells;
  ad_real top = ad_constant(-INFINITY);
#pragma omp parallel for reduction(ad_maximum : top)
  for (int64_t k = 0; k < cells; k++) {
    ad_real flow = ad_div(ad_sqrt(ad_add(ad_square(hu[k]), ad_square(hv[k]))), h[k]);
    top = ad_max(top, ad_add(flow, ad_sqrt(ad_mul(9.81, h[k]))));
  }
  return top;
}

static ad_real rosenbrock_model(const problem *p, const arrays *s) {
  const ad_real *x = s->x;
  int64_t n = p->n;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n - 1; i++) {
    ad_real valley = ad_mul(100, ad_square(ad_sub(x[i + 1], ad_square(x[i]))));
    sum = ad_add(sum, ad_add(valley, ad_square(ad_sub(1, x[i]))));
  }
  return sum;
}

static ad_real lse_model(const problem *p, const arrays *s) {
  const ad_real *x = s->x;
  int64_t n = p->n;
  ad_real top = max_model(p, s), sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++) sum = ad_add(sum, ad_exp(ad_sub(x[i], top)));
  return ad_add(top, ad_log(sum));
}

static ad_real fit_model(const problem *p, const arrays *s) {
  const double *t = p->t, *y = p->y;
  int64_t n = p->n;
  ad_real a = s->x[0], b = s->x[1], c = s->x[2], d = s->x[3], sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++) {
    ad_real envelope = ad_mul(a, ad_exp(ad_mul(ad_neg(b), t[i])));
    ad_real wave = ad_mul(envelope, ad_sin(ad_add(ad_mul(c, t[i]), d)));
    sum = ad_add(sum, ad_square(ad_sub(wave, y[i])));
  }
  return sum;
}

static inline ad_real distance_squared(const ad_real *x, int64_t points, int64_t i, int64_t j) {
  const ad_real *y = x + points, *z = y + points;
  ad_real dx = ad_sub(x[i], x[j]), dy = ad_sub(y[i], y[j]), dz = ad_sub(z[i], z[j]);
  return ad_add(ad_add(ad_square(dx), ad_square(dy)), ad_square(dz));
}

static ad_real springs_model(const problem *p, const arrays *s) {
  const ad_real *x = s->x;
  const int32_t *a = p->a, *b = p->b;
  int64_t nodes = p->n * p->n, edges = p->edges;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t e = 0; e < edges; e++) {
    ad_real length = ad_sqrt(distance_squared(x, nodes, a[e], b[e]));
    sum = ad_add(sum, ad_square(ad_sub(length, 1)));
  }
  return sum;
}

static ad_real pairs_model(const problem *p, const arrays *s) {
  const ad_real *x = s->x;
  int64_t n = p->n;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++) {
      if (j == i) continue;
      ad_real inverse2 = ad_div(1, distance_squared(x, n, i, j));
      ad_real inverse6 = ad_mul(ad_mul(inverse2, inverse2), inverse2);
      sum = ad_add(sum, ad_mul(2, ad_sub(ad_square(inverse6), inverse6)));
    }
  return sum;
}

static void *burgers_setup(const problem *p, ad_tape *tape) {
  arrays *s = setup(p, tape);
  s->cell = allocate(p->n, sizeof *s->cell);
  s->face = allocate(p->n, sizeof *s->face);
  return s;
}

static inline ad_real burgers_flux(ad_real l, ad_real r) {
  ad_real mean = ad_div(ad_add(ad_square(l), ad_square(r)), 4);
  return ad_sub(mean, ad_div(ad_mul(ad_max(ad_abs(l), ad_abs(r)), ad_sub(r, l)), 2));
}

static ad_real burgers_model(const problem *p, const arrays *s) {
  int64_t n = p->n;
  double dx = 1.0 / (double)n;
  ad_real *v = s->cell, *flux = s->face;
#pragma omp parallel for
  for (int64_t i = 0; i < n; i++) v[i] = s->x[i];

  for (int step = 0; step < BURGERS_STEPS; step++) {
    ad_real top = ad_constant(0.0);
#pragma omp parallel for reduction(ad_maximum : top)
    for (int64_t i = 0; i < n; i++) top = ad_max(top, ad_abs(v[i]));
    ad_real dt = ad_div(0.4 * dx, top), ratio = ad_div(dt, dx);
#pragma omp parallel for
    for (int64_t i = 0; i < n; i++) flux[i] = burgers_flux(v[i], v[i + 1 < n ? i + 1 : 0]);
#pragma omp parallel for
    for (int64_t i = 0; i < n; i++)
      v[i] = ad_sub(v[i], ad_mul(ratio, ad_sub(flux[i], flux[i > 0 ? i - 1 : n - 1])));
  }

  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++) sum = ad_add(sum, ad_square(ad_sub(v[i], 1)));
  return ad_mul(dx, sum);
}

/* As threaded ocean models do, each cell gathers from its edges, so that no two threads race. */
static void *ocean_setup(const problem *p, ad_tape *tape) {
  int64_t cells = p->n * p->n;
  arrays *s = setup(p, tape);
  s->cell = allocate(OCEAN_LEVELS * cells, sizeof *s->cell);
  s->face = allocate(OCEAN_LEVELS * p->edges, sizeof *s->face);
  s->first = allocate(cells + 1, sizeof *s->first);
  s->edge = allocate(2 * p->edges, sizeof *s->edge);

  /* A counting sort, which fills each cell's list from its end. */
  for (int64_t c = 0; c <= cells; c++) s->first[c] = 0;
  for (int64_t e = 0; e < p->edges; e++) s->first[p->a[e]]++, s->first[p->b[e]]++;
  for (int64_t c = 1; c <= cells; c++) s->first[c] += s->first[c - 1];
  for (int64_t e = p->edges - 1; e >= 0; e--) {
    s->edge[--s->first[p->a[e]]] = e;
    s->edge[--s->first[p->b[e]]] = e;
  }
  return s;
}

typedef ad_real column[OCEAN_LEVELS];

static int open_levels(const problem *p, int64_t edge) {
  int a = p->depth[p->a[edge]], b = p->depth[p->b[edge]];
  return a < b ? a : b;
}

/* Each edge gives kinetic energy to its two cells. */
static void ocean_energy(const problem *p, const arrays *s, column *w, column *kinetic) {
#pragma omp parallel for
  for (int64_t c = 0; c < p->n * p->n; c++) {
    for (int l = 0; l < p->depth[c]; l++) kinetic[c][l] = ad_constant(0.0);
    for (int64_t k = s->first[c]; k < s->first[c + 1]; k++) {
      int64_t e = s->edge[k];
      for (int l = 0, bottom = open_levels(p, e); l < bottom; l++)
        kinetic[c][l] = ad_add(kinetic[c][l], ad_div(ad_square(w[e][l]), 4));
    }
  }
}

/* Drag slows an edge's lowest level, and the upwind thickness moves along the edge. */
static void ocean_fluxes(const problem *p, ad_real drag, column *h, column *w, column *kinetic,
                         column *flux) {
#pragma omp parallel for
  for (int64_t e = 0; e < p->edges; e++) {
    int a = p->a[e], b = p->b[e], bottom = open_levels(p, e);
    for (int l = 0; l < bottom; l++) {
      ad_real slowed = w[e][l];
      if (l == bottom - 1) {
        ad_real speed = ad_sqrt(ad_add(kinetic[a][l], kinetic[b][l]));
        slowed = ad_sub(slowed, ad_mul(ad_mul(drag, speed), slowed));
      }
      flux[e][l] = ad_mul(ad_mul(0.1, slowed), ad_value(slowed) > 0 ? h[a][l] : h[b][l]);
    }
  }
}

static ad_real ocean_model(const problem *p, const arrays *s) {
  int64_t cells = p->n * p->n;
  column *h = (column *)s->x, *w = h + cells;
  column *kinetic = (column *)s->cell, *flux = (column *)s->face;
  ocean_energy(p, s, w, kinetic);
  ocean_fluxes(p, s->x[p->inputs - 1], h, w, kinetic, flux);

  ad_real top = ad_constant(-INFINITY), sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_maximum : top) reduction(ad_sum : sum)
  for (int64_t c = 0; c < cells; c++) {
    column next;
    for (int l = 0; l < p->depth[c]; l++) next[l] = h[c][l];
    for (int64_t k = s->first[c]; k < s->first[c + 1]; k++) {
      int64_t e = s->edge[k];
      double sign = p->a[e] == c ? -1 : 1;
      for (int l = 0, bottom = open_levels(p, e); l < bottom; l++)
        next[l] = ad_add(next[l], ad_mul(sign, flux[e][l]));
    }
    for (int l = 0; l < p->depth[c]; l++) {
      top = ad_max(top, next[l]);
      sum = ad_add(sum, ad_square(next[l]));
    }
  }
  return ad_add(top, ad_div(sum, (double)cells));
}

static ad_real pendulum_model(const problem *p, const arrays *s) {
  const double dt = 1e-4;
  ad_real theta = s->x[0], omega = s->x[1], g = s->x[2], c = s->x[3], cost = ad_constant(0.0);
  for (int64_t step = 0; step < p->n; step++) {
    ad_real torque = ad_sub(ad_mul(ad_neg(g), ad_sin(theta)), ad_mul(c, omega));
    omega = ad_add(omega, ad_mul(dt, torque));
    theta = ad_add(theta, ad_mul(dt, omega));
    cost = ad_add(cost, ad_mul(ad_square(theta), dt));
  }
  return cost;
}

#define EVALUATE(name)                                                                            \
  static double name##_evaluate(void *state, const problem *p, ad_tape *tape, double *gradient) { \
    return differentiate(name##_model, state, p, tape, gradient);                                 \
  }
WORKLOADS(EVALUATE)

static const form_entry entries[] = {
    {"max", setup, max_evaluate, teardown},
    {"cfl", setup, cfl_evaluate, teardown},
    {"rosenbrock", setup, rosenbrock_evaluate, teardown},
    {"lse", setup, lse_evaluate, teardown},
    {"fit", setup, fit_evaluate, teardown},
    {"springs", setup, springs_evaluate, teardown},
    {"pairs", setup, pairs_evaluate, teardown},
    {"burgers", burgers_setup, burgers_evaluate, teardown},
    {"ocean", ocean_setup, ocean_evaluate, teardown},
    {"pendulum", setup, pendulum_evaluate, teardown},
    {0},
};

const form scalar_form = {.name = "scalar", .entries = entries};
