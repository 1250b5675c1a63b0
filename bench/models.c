/* The arrays of the scalar and loop forms, and the ocean's stages. */
#include "models.h"

#include <math.h>
#include <stdlib.h>

void *model_setup(const problem *p, ad_tape *tape) {
  model *m = allocate(1, sizeof *m);
  *m = (model){.p = p, .tape = tape, .x = allocate(p->inputs, sizeof *m->x)};
  return m;
}

void *model_setup_burgers(const problem *p, ad_tape *tape) {
  model *m = model_setup(p, tape);
  m->cell = allocate(p->n, sizeof *m->cell);
  m->face = allocate(p->n, sizeof *m->face);
  return m;
}

void *model_setup_ocean(const problem *p, ad_tape *tape) {
  int64_t cells = p->n * p->n;
  model *m = model_setup(p, tape);
  m->cell = allocate(OCEAN_LEVELS * cells, sizeof *m->cell);
  m->face = allocate(OCEAN_LEVELS * p->edges, sizeof *m->face);
  m->first = allocate(cells + 1, sizeof *m->first);
  m->edge = allocate(2 * p->edges, sizeof *m->edge);

  /* A counting sort, which fills each cell's list from its end. */
  for (int64_t c = 0; c <= cells; c++) m->first[c] = 0;
  for (int64_t e = 0; e < p->edges; e++) m->first[p->a[e]]++, m->first[p->b[e]]++;
  for (int64_t c = 1; c <= cells; c++) m->first[c] += m->first[c - 1];
  for (int64_t e = p->edges - 1; e >= 0; e--) {
    m->edge[--m->first[p->a[e]]] = e;
    m->edge[--m->first[p->b[e]]] = e;
  }
  return m;
}

void model_teardown(void *state) {
  model *m = state;
  void *owned[] = {m->x, m->cell, m->face, m->first, m->edge, m};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) free(owned[k]);
}

double model_differentiate(ad_real (*function)(model *), model *m, double *gradient) {
  if (ad_inputs_with_gradient(m->tape, m->p->inputs, m->p->x, m->x, gradient)) return NAN;
  ad_real result = function(m);
  return ad_backward(m->tape, result) ? NAN : ad_value(result);
}

static int open_levels(const problem *p, int64_t edge) {
  int a = p->depth[p->a[edge]], b = p->depth[p->b[edge]];
  return a < b ? a : b;
}

static column *thickness(const model *m) { return (column *)m->x; }
static column *velocity(const model *m) { return thickness(m) + m->p->n * m->p->n; }

/* Each edge gives kinetic energy to its two cells. */
void ocean_cell_energy(const model *m, int64_t cell) {
  const problem *p = m->p;
  column *w = velocity(m);
  ad_real *kinetic = m->cell + OCEAN_LEVELS * cell;
  for (int l = 0; l < p->depth[cell]; l++) kinetic[l] = ad_constant(0.0);
  for (int64_t k = m->first[cell]; k < m->first[cell + 1]; k++) {
    int64_t e = m->edge[k];
    for (int l = 0, bottom = open_levels(p, e); l < bottom; l++)
      kinetic[l] = ad_add(kinetic[l], ad_div(ad_square(w[e][l]), 4));
  }
}

/* Drag slows an edge's lowest level, and the upwind thickness moves along the edge. */
void ocean_edge_flux(const model *m, int64_t edge) {
  const problem *p = m->p;
  column *h = thickness(m), *kinetic = (column *)m->cell;
  ad_real *w = velocity(m)[edge], *flux = m->face + OCEAN_LEVELS * edge;
  int a = p->a[edge], b = p->b[edge], bottom = open_levels(p, edge);
  for (int l = 0; l < bottom; l++) {
    ad_real slowed = w[l];
    if (l == bottom - 1) {
      ad_real speed = ad_sqrt(ad_add(kinetic[a][l], kinetic[b][l]));
      slowed = ad_sub(slowed, ad_mul(ad_mul(m->x[p->inputs - 1], speed), slowed));
    }
    flux[l] = ad_mul(ad_mul(0.1, slowed), ad_value(slowed) > 0 ? h[a][l] : h[b][l]);
  }
}

/* Joins a cell's new thicknesses to their largest and to the sum of their squares. */
void ocean_cell_totals(const model *m, int64_t cell, ad_real *top, ad_real *squares) {
  const problem *p = m->p;
  column next, *flux = (column *)m->face;
  for (int l = 0; l < p->depth[cell]; l++) next[l] = thickness(m)[cell][l];
  for (int64_t k = m->first[cell]; k < m->first[cell + 1]; k++) {
    int64_t e = m->edge[k];
    double sign = p->a[e] == cell ? -1 : 1;
    for (int l = 0, bottom = open_levels(p, e); l < bottom; l++)
      next[l] = ad_add(next[l], ad_mul(sign, flux[e][l]));
  }
  ad_real largest = *top, sum = *squares;
  for (int l = 0; l < p->depth[cell]; l++) {
    largest = ad_max(largest, next[l]);
    sum = ad_add(sum, ad_square(next[l]));
  }
  *top = largest;
  *squares = sum;
}
