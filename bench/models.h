/* What the scalar and loop forms share: the user's arrays of ad_real, and the formulas. */
#ifndef ADFOLD_BENCH_MODELS_H
#define ADFOLD_BENCH_MODELS_H

#include "form.h"

typedef ad_real column[OCEAN_LEVELS];

/* Fields that a workload does not use are null. */
typedef struct {
  const problem *p;
  ad_tape *tape;
  ad_real *x;            /* the inputs */
  ad_real *cell, *face;  /* burgers, ocean: work fields */
  int64_t *first, *edge; /* ocean: cell c has the edges edge[first[c]] to edge[first[c + 1] - 1] */
} model;

void *model_setup(const problem *p, ad_tape *tape);
void *model_setup_burgers(const problem *p, ad_tape *tape);
void *model_setup_ocean(const problem *p, ad_tape *tape);
void model_teardown(void *state);

/* The value and gradient of a model, from plain arrays to plain arrays. */
double model_differentiate(ad_real (*function)(model *), model *m, double *gradient);

/* Defines NAME_evaluate, for a form's entry, from NAME_model. */
#define MODEL_EVALUATE(name)                                                                      \
  static double name##_evaluate(void *state, const problem *p, ad_tape *tape, double *gradient) { \
    model *m = state;                                                                             \
    m->p = p;                                                                                     \
    m->tape = tape;                                                                               \
    return model_differentiate(name##_model, m, gradient);                                        \
  }

static inline ad_real wave_speed(ad_real h, ad_real hu, ad_real hv) {
  ad_real flow = ad_div(ad_sqrt(ad_add(ad_square(hu), ad_square(hv))), h);
  return ad_add(flow, ad_sqrt(ad_mul(9.81, h)));
}

static inline ad_real rosenbrock_term(ad_real x, ad_real next) {
  return ad_add(ad_mul(100, ad_square(ad_sub(next, ad_square(x)))), ad_square(ad_sub(1, x)));
}

static inline ad_real fit_term(const ad_real *parameters, double t, double y) {
  ad_real envelope = ad_mul(parameters[0], ad_exp(ad_mul(ad_neg(parameters[1]), t)));
  ad_real wave = ad_mul(envelope, ad_sin(ad_add(ad_mul(parameters[2], t), parameters[3])));
  return ad_square(ad_sub(wave, y));
}

static inline ad_real distance_squared(const ad_real *x, int64_t points, int64_t i, int64_t j) {
  const ad_real *y = x + points, *z = y + points;
  ad_real dx = ad_sub(x[i], x[j]), dy = ad_sub(y[i], y[j]), dz = ad_sub(z[i], z[j]);
  return ad_add(ad_add(ad_square(dx), ad_square(dy)), ad_square(dz));
}

static inline ad_real spring_energy(ad_real length_squared) {
  return ad_square(ad_sub(ad_sqrt(length_squared), 1));
}

static inline ad_real pair_energy(ad_real length_squared) {
  ad_real inverse2 = ad_div(1, length_squared);
  ad_real inverse6 = ad_mul(ad_mul(inverse2, inverse2), inverse2);
  return ad_mul(2, ad_sub(ad_square(inverse6), inverse6));
}

static inline ad_real burgers_flux(ad_real l, ad_real r) {
  ad_real mean = ad_div(ad_add(ad_square(l), ad_square(r)), 4);
  return ad_sub(mean, ad_div(ad_mul(ad_max(ad_abs(l), ad_abs(r)), ad_sub(r, l)), 2));
}

/* The ocean's three stages. As threaded ocean models do, each cell gathers from its edges, so that
 * no two threads race. */
void ocean_cell_energy(const model *m, int64_t cell);
void ocean_edge_flux(const model *m, int64_t edge);
void ocean_cell_totals(const model *m, int64_t cell, ad_real *top, ad_real *squares);

#endif
