/* The parallel workloads in the loop form: C functions as the bodies of loops that adfold runs. */
#include "models.h"

static ad_real max_body(const ad_point *point, void *data) {
  const model *m = data;
  return m->x[point->index[0]];
}

static ad_real max_model(model *m) {
  return ad_parallel_reduce(m->tape, AD_MAX, ad_box_1d(0, m->p->n), max_body, m);
}

static ad_real cfl_body(const ad_point *point, void *data) {
  const model *m = data;
  int64_t n = m->p->n, k = point->index[0] * n + point->index[1];
  return wave_speed(m->x[k], m->x[n * n + k], m->x[2 * n * n + k]);
}

static ad_real cfl_model(model *m) {
  return ad_parallel_reduce(m->tape, AD_MAX, ad_box_2d(0, m->p->n, 0, m->p->n), cfl_body, m);
}

static ad_real rosenbrock_body(const ad_point *point, void *data) {
  const model *m = data;
  return rosenbrock_term(m->x[point->index[0]], m->x[point->index[0] + 1]);
}

static ad_real rosenbrock_model(model *m) {
  return ad_parallel_reduce(m->tape, AD_SUM, ad_box_1d(0, m->p->n - 1), rosenbrock_body, m);
}

/* A model, and a result of one loop that the next one reads. */
typedef struct {
  const model *m;
  ad_real shared;
} stage;

static ad_real lse_body(const ad_point *point, void *data) {
  const stage *s = data;
  return ad_exp(ad_sub(s->m->x[point->index[0]], s->shared));
}

static ad_real lse_model(model *m) {
  stage s = {m, max_model(m)};
  ad_real sum = ad_parallel_reduce(m->tape, AD_SUM, ad_box_1d(0, m->p->n), lse_body, &s);
  return ad_add(s.shared, ad_log(sum));
}

static ad_real fit_body(const ad_point *point, void *data) {
  const model *m = data;
  return fit_term(m->x, m->p->t[point->index[0]], m->p->y[point->index[0]]);
}

static ad_real fit_model(model *m) {
  return ad_parallel_reduce(m->tape, AD_SUM, ad_box_1d(0, m->p->n), fit_body, m);
}

static ad_real springs_body(const ad_point *point, void *data) {
  const model *m = data;
  const problem *p = m->p;
  int64_t e = point->index[0];
  return spring_energy(distance_squared(m->x, p->n * p->n, p->a[e], p->b[e]));
}

static ad_real springs_model(model *m) {
  return ad_parallel_reduce(m->tape, AD_SUM, ad_box_1d(0, m->p->edges), springs_body, m);
}

static ad_real pairs_body(const ad_point *point, void *data) {
  const model *m = data;
  int64_t i = point->index[0], j = point->index[1];
  return i == j ? ad_constant(0.0) : pair_energy(distance_squared(m->x, m->p->n, i, j));
}

static ad_real pairs_model(model *m) {
  return ad_parallel_reduce(m->tape, AD_SUM, ad_box_2d(0, m->p->n, 0, m->p->n), pairs_body, m);
}

static void burgers_start(const ad_point *point, void *data) {
  const model *m = data;
  m->cell[point->index[0]] = m->x[point->index[0]];
}

static ad_real burgers_speed(const ad_point *point, void *data) {
  const model *m = data;
  return ad_abs(m->cell[point->index[0]]);
}

static void burgers_face(const ad_point *point, void *data) {
  const model *m = data;
  int64_t i = point->index[0];
  m->face[i] = burgers_flux(m->cell[i], m->cell[i + 1 < m->p->n ? i + 1 : 0]);
}

static void burgers_cell(const ad_point *point, void *data) {
  const stage *s = data;
  const model *m = s->m;
  int64_t i = point->index[0];
  ad_real outflow = ad_sub(m->face[i], m->face[i > 0 ? i - 1 : m->p->n - 1]);
  m->cell[i] = ad_sub(m->cell[i], ad_mul(s->shared, outflow));
}

static ad_real burgers_misfit(const ad_point *point, void *data) {
  const model *m = data;
  return ad_square(ad_sub(m->cell[point->index[0]], 1));
}

static ad_real burgers_model(model *m) {
  const ad_box cells = ad_box_1d(0, m->p->n);
  double dx = 1.0 / (double)m->p->n;
  ad_parallel_for(m->tape, cells, burgers_start, m);
  for (int step = 0; step < BURGERS_STEPS; step++) {
    ad_real dt = ad_div(0.4 * dx, ad_parallel_reduce(m->tape, AD_MAX, cells, burgers_speed, m));
    ad_parallel_for(m->tape, cells, burgers_face, m);
    ad_real ratio = ad_div(dt, dx);
    ad_parallel_for(m->tape, cells, burgers_cell, &(stage){m, ratio});
  }
  return ad_mul(dx, ad_parallel_reduce(m->tape, AD_SUM, cells, burgers_misfit, m));
}

static void ocean_energy(const ad_point *point, void *data) {
  ocean_cell_energy(data, point->index[0]);
}

static void ocean_flux(const ad_point *point, void *data) {
  ocean_edge_flux(data, point->index[0]);
}

static void ocean_totals(const ad_point *point, ad_real *terms, void *data) {
  ocean_cell_totals(data, point->index[0], &terms[0], &terms[1]);
}

static ad_real ocean_model(model *m) {
  int64_t cells = m->p->n * m->p->n;
  ad_parallel_for(m->tape, ad_box_1d(0, cells), ocean_energy, m);
  ad_parallel_for(m->tape, ad_box_1d(0, m->p->edges), ocean_flux, m);
  ad_real top, squares;
  const ad_reduction totals[] = {ad_into(AD_MAX, &top), ad_into(AD_SUM, &squares)};
  ad_parallel_reduce_many(m->tape, 2, totals, ad_box_1d(0, cells), ocean_totals, m);
  return ad_add(top, ad_div(squares, (double)cells));
}

MODEL_EVALUATE(max)
MODEL_EVALUATE(cfl)
MODEL_EVALUATE(rosenbrock)
MODEL_EVALUATE(lse)
MODEL_EVALUATE(fit)
MODEL_EVALUATE(springs)
MODEL_EVALUATE(pairs)
MODEL_EVALUATE(burgers)
MODEL_EVALUATE(ocean)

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
    {0},
};

const form loop_form = {.name = "loop", .entries = entries, .same_bits = true};
