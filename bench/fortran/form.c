/* The scalar form in Fortran: workloads.f90, on the arrays of models.h. */
#include "models.h"

ad_real fortran_cfl(int64_t cells, const ad_real *h, const ad_real *hu, const ad_real *hv);
ad_real fortran_rosenbrock(int64_t n, const ad_real *x);
ad_real fortran_fit(int64_t n, const ad_real *parameters, const double *t, const double *y);
ad_real fortran_springs(int64_t nodes, int64_t edges, const ad_real *x, const ad_real *y,
                        const ad_real *z, const int32_t *a, const int32_t *b);
ad_real fortran_burgers(int64_t n, int64_t steps, const ad_real *x, ad_real *v, ad_real *flux);

static ad_real cfl_model(model *m) {
  const int64_t cells = m->p->n * m->p->n;
  return fortran_cfl(cells, m->x, m->x + cells, m->x + 2 * cells);
}

static ad_real rosenbrock_model(model *m) { return fortran_rosenbrock(m->p->n, m->x); }

static ad_real fit_model(model *m) { return fortran_fit(m->p->n, m->x, m->p->t, m->p->y); }

static ad_real springs_model(model *m) {
  const int64_t nodes = m->p->n * m->p->n;
  return fortran_springs(nodes, m->p->edges, m->x, m->x + nodes, m->x + 2 * nodes, m->p->a,
                         m->p->b);
}

static ad_real burgers_model(model *m) {
  return fortran_burgers(m->p->n, BURGERS_STEPS, m->x, m->cell, m->face);
}

MODEL_EVALUATE(cfl)
MODEL_EVALUATE(rosenbrock)
MODEL_EVALUATE(fit)
MODEL_EVALUATE(springs)
MODEL_EVALUATE(burgers)

static const form_entry entries[] = {
    {"cfl", model_setup, cfl_evaluate, model_teardown},
    {"rosenbrock", model_setup, rosenbrock_evaluate, model_teardown},
    {"fit", model_setup, fit_evaluate, model_teardown},
    {"springs", model_setup, springs_evaluate, model_teardown},
    {"burgers", model_setup_burgers, burgers_evaluate, model_teardown},
    {0},
};

const form fortran_form = {.name = "fortran", .entries = entries};
