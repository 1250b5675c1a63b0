/* The workloads in the scalar form: the user's own OpenMP loops, on ad_real in place of double. */
#include <math.h>

#include "models.h"

static ad_real max_model(model *m) {
  const ad_real *x = m->x;
  int64_t n = m->p->n;
  ad_real top = ad_constant(-INFINITY);
#pragma omp parallel for reduction(ad_maximum : top)
  for (int64_t i = 0; i < n; i++) top = ad_max(top, x[i]);
  return top;
}

static ad_real cfl_model(model *m) {
  int64_t cells = m->p->n * m->p->n;
  const ad_real *h = m->x, *hu = h + cells, *hv = hu + cells;
  ad_real top = ad_constant(-INFINITY);
#pragma omp parallel for reduction(ad_maximum : top)
  for (int64_t k = 0; k < cells; k++) top = ad_max(top, wave_speed(h[k], hu[k], hv[k]));
  return top;
}

static ad_real rosenbrock_model(model *m) {
  const ad_real *x = m->x;
  int64_t n = m->p->n;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n - 1; i++) sum = ad_add(sum, rosenbrock_term(x[i], x[i + 1]));
  return sum;
}

static ad_real lse_model(model *m) {
  const ad_real *x = m->x;
  int64_t n = m->p->n;
  ad_real top = max_model(m), sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++) sum = ad_add(sum, ad_exp(ad_sub(x[i], top)));
  return ad_add(top, ad_log(sum));
}

static ad_real fit_model(model *m) {
  const ad_real *parameters = m->x;
  const double *t = m->p->t, *y = m->p->y;
  int64_t n = m->p->n;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++) sum = ad_add(sum, fit_term(parameters, t[i], y[i]));
  return sum;
}

static ad_real springs_model(model *m) {
  const ad_real *x = m->x;
  const int32_t *a = m->p->a, *b = m->p->b;
  int64_t nodes = m->p->n * m->p->n, edges = m->p->edges;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t e = 0; e < edges; e++)
    sum = ad_add(sum, spring_energy(distance_squared(x, nodes, a[e], b[e])));
  return sum;
}

static ad_real pairs_model(model *m) {
  const ad_real *x = m->x;
  int64_t n = m->p->n;
  ad_real sum = ad_constant(0.0);
#pragma omp parallel for reduction(ad_sum : sum)
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++)
      if (j != i) sum = ad_add(sum, pair_energy(distance_squared(x, n, i, j)));
  return sum;
}

static ad_real burgers_model(model *m) {
  int64_t n = m->p->n;
  double dx = 1.0 / (double)n;
  ad_real *v = m->cell, *flux = m->face;
#pragma omp parallel for
  for (int64_t i = 0; i < n; i++) v[i] = m->x[i];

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

static ad_real ocean_model(model *m) {
  int64_t cells = m->p->n * m->p->n;
#pragma omp parallel for
  for (int64_t c = 0; c < cells; c++) ocean_cell_energy(m, c);
#pragma omp parallel for
  for (int64_t e = 0; e < m->p->edges; e++) ocean_edge_flux(m, e);
  ad_real top = ad_constant(-INFINITY), squares = ad_constant(0.0);
#pragma omp parallel for reduction(ad_maximum : top) reduction(ad_sum : squares)
  for (int64_t c = 0; c < cells; c++) ocean_cell_totals(m, c, &top, &squares);
  return ad_add(top, ad_div(squares, (double)cells));
}

static ad_real pendulum_model(model *m) {
  const double dt = 1e-4;
  ad_real theta = m->x[0], omega = m->x[1], g = m->x[2], c = m->x[3], cost = ad_constant(0.0);
  for (int64_t step = 0, steps = m->p->n; step < steps; step++) {
    ad_real torque = ad_sub(ad_mul(ad_neg(g), ad_sin(theta)), ad_mul(c, omega));
    omega = ad_add(omega, ad_mul(dt, torque));
    theta = ad_add(theta, ad_mul(dt, omega));
    cost = ad_add(cost, ad_mul(ad_square(theta), dt));
  }
  return cost;
}

WORKLOADS(MODEL_EVALUATE)

static const form_entry entries[] = {
    {"max", model_setup, max_evaluate, model_teardown},
    {"cfl", model_setup, cfl_evaluate, model_teardown},
    {"rosenbrock", model_setup, rosenbrock_evaluate, model_teardown},
    {"lse", model_setup, lse_evaluate, model_teardown},
    {"fit", model_setup, fit_evaluate, model_teardown},
    {"springs", model_setup, springs_evaluate, model_teardown},
    {"pairs", model_setup, pairs_evaluate, model_teardown},
    {"burgers", model_setup_burgers, burgers_evaluate, model_teardown},
    {"ocean", model_setup_ocean, ocean_evaluate, model_teardown},
    {"pendulum", model_setup, pendulum_evaluate, model_teardown},
    {0},
};

const form scalar_form = {.name = "scalar", .entries = entries};
