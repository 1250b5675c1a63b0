/* The pressure forces on a mesh of n^3 hexahedra. Each gathers its eight nodes and scatters three
 * forces to each. The result is the sum of the squared forces, plus the least time step among the
 * elements under pressure, plus the pressure where that is. The inputs are X, Y, Z and the
 * pressures. */
#include <stdlib.h>
#include <string.h>

#include "models.h"

enum { CORNERS = 8, AXES = 3 };
static const double least_pressure = 0.75;

static int64_t elements_of(const problem *p) { return p->n * p->n * p->n; }
static int64_t nodes_of(const problem *p) { return (p->n + 1) * (p->n + 1) * (p->n + 1); }

/* A corner's weight in the derivative along one direction, at the element's centre. */
static double weight(int corner, int direction) { return corner >> direction & 1 ? 0.25 : -0.25; }

static problem create(int64_t n) {
  problem p = {.n = n};
  int64_t nodes = nodes_of(&p), elements = elements_of(&p), side = n + 1;
  p.inputs = AXES * nodes + elements;
  p.x = allocate(p.inputs, sizeof *p.x);
  p.a = allocate(CORNERS * elements, sizeof *p.a);
  p.scratch = allocate(AXES * nodes, sizeof *p.scratch);
  for (int64_t k = 0; k < nodes; k++) {
    int64_t place[AXES] = {k % side, k / side % side, k / side / side};
    for (int axis = 0; axis < AXES; axis++)
      p.x[axis * nodes + k] = (double)place[axis] + 0.3 * golden(3 * k + axis);
  }
  for (int64_t e = 0; e < elements; e++) {
    int64_t first = e % n + side * (e / n % n + side * (e / n / n));
    p.x[AXES * nodes + e] = 0.5 + golden(e);
    for (int c = 0; c < CORNERS; c++)
      p.a[e * CORNERS + c] = (int32_t)(first + (c & 1) + side * ((c >> 1 & 1) + side * (c >> 2)));
  }
  return p;
}

/* Adds an element's forces to its nodes', and returns its volume. */
static double plain_element(const problem *p, const int32_t *corners, double pressure) {
  int64_t nodes = nodes_of(p);
  double jacobian[AXES][AXES] = {{0}}, volume = 0;
  for (int a = 0; a < AXES; a++)
    for (int d = 0; d < AXES; d++)
      for (int c = 0; c < CORNERS; c++)
        jacobian[a][d] += weight(c, d) * p->x[a * nodes + corners[c]];
  for (int a = 0; a < AXES; a++) {
    const double *u = jacobian[(a + 1) % AXES], *v = jacobian[(a + 2) % AXES];
    double area[AXES];
    for (int d = 0; d < AXES; d++) {
      area[d] = u[(d + 1) % AXES] * v[(d + 2) % AXES] - u[(d + 2) % AXES] * v[(d + 1) % AXES];
      if (a == 0) volume += jacobian[0][d] * area[d];
    }
    for (int c = 0; c < CORNERS; c++)
      p->scratch[a * nodes + corners[c]] +=
          pressure * (weight(c, 0) * area[0] + weight(c, 1) * area[1] + weight(c, 2) * area[2]);
  }
  return volume;
}

static double plain(const problem *p) {
  int64_t nodes = nodes_of(p), where = 0;
  const double *pressures = p->x + AXES * nodes;
  double least = INFINITY, total = 0;
  memset(p->scratch, 0, (size_t)(AXES * nodes) * sizeof *p->scratch);
  for (int64_t e = 0; e < elements_of(p); e++) {
    double volume = plain_element(p, p->a + e * CORNERS, pressures[e]);
    double step = pressures[e] > least_pressure ? volume / sqrt(pressures[e]) : (double)INFINITY;
    if (step < least) least = step, where = e;
  }
  for (int64_t k = 0; k < AXES * nodes; k++) total += p->scratch[k] * p->scratch[k];
  return total + least + pressures[where];
}

/* Writes an element's forces, and returns its time step. */
static ad_real element(ad_real positions[AXES][CORNERS], ad_real pressure,
                       ad_real forces[AXES][CORNERS]) {
  ad_real jacobian[AXES][AXES], volume = ad_constant(0);
  for (int a = 0; a < AXES; a++)
    for (int d = 0; d < AXES; d++) {
      jacobian[a][d] = ad_constant(0);
      for (int c = 0; c < CORNERS; c++)
        jacobian[a][d] = ad_add(jacobian[a][d], ad_mul(weight(c, d), positions[a][c]));
    }
  for (int a = 0; a < AXES; a++) {
    const ad_real *u = jacobian[(a + 1) % AXES], *v = jacobian[(a + 2) % AXES];
    ad_real area[AXES];
    for (int d = 0; d < AXES; d++) {
      area[d] = ad_sub(ad_mul(u[(d + 1) % AXES], v[(d + 2) % AXES]),
                       ad_mul(u[(d + 2) % AXES], v[(d + 1) % AXES]));
      if (a == 0) volume = ad_add(volume, ad_mul(jacobian[0][d], area[d]));
    }
    for (int c = 0; c < CORNERS; c++) {
      ad_real sum = ad_add(ad_mul(weight(c, 0), area[0]), ad_mul(weight(c, 1), area[1]));
      forces[a][c] = ad_mul(pressure, ad_add(sum, ad_mul(weight(c, 2), area[2])));
    }
  }
  return ad_select(ad_greater(pressure, least_pressure), ad_div(volume, ad_sqrt(pressure)),
                   INFINITY);
}

static ad_real scalar(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  const problem *p = data;
  (void)tape, (void)n;
  int64_t nodes = nodes_of(p), where = 0;
  const ad_real *pressures = x + AXES * nodes;
  ad_real *sums = allocate(AXES * nodes, sizeof *sums), least = ad_constant(INFINITY);
  memset(sums, 0, (size_t)(AXES * nodes) * sizeof *sums);
  for (int64_t e = 0; e < elements_of(p); e++) {
    const int32_t *corners = p->a + e * CORNERS;
    ad_real positions[AXES][CORNERS], forces[AXES][CORNERS];
    for (int a = 0; a < AXES; a++)
      for (int c = 0; c < CORNERS; c++) positions[a][c] = x[a * nodes + corners[c]];
    ad_real step = element(positions, pressures[e], forces);
    for (int a = 0; a < AXES; a++)
      for (int c = 0; c < CORNERS; c++)
        sums[a * nodes + corners[c]] = ad_add(sums[a * nodes + corners[c]], forces[a][c]);
    if (ad_value(step) < ad_value(least)) least = step, where = e;
  }
  ad_real total = ad_add(least, pressures[where]);
  for (int64_t k = 0; k < AXES * nodes; k++) total = ad_add(total, ad_square(sums[k]));
  free(sums);
  return total;
}

static void *setup(const problem *p, ad_tape *tape) {
  ad_array *mesh = allocate(1, sizeof *mesh);
  *mesh = ad_array_int32(tape, ad_shape(elements_of(p), CORNERS), p->a);
  return mesh;
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  int64_t nodes = nodes_of(p), where = 0;
  ad_array pressures =
      borrow(tape, p, ad_shape(elements_of(p)), p->x + AXES * nodes, gradient + AXES * nodes);
  ad_index e = ad_range(tape, 0, elements_of(p)), corners[CORNERS];
  ad_real positions[AXES][CORNERS], forces[AXES][CORNERS], least;
  for (int c = 0; c < CORNERS; c++) corners[c] = ad_lookup(*(ad_array *)state, e, c);
  for (int a = 0; a < AXES; a++) {
    ad_array axis = borrow(tape, p, ad_shape(nodes), p->x + a * nodes, gradient + a * nodes);
    for (int c = 0; c < CORNERS; c++) positions[a][c] = ad_at(axis, corners[c]);
  }
  ad_real step = element(positions, ad_at(pressures, e), forces);

  ad_array sums[AXES];
  ad_kernel scatter = ad_kernel_begin(tape);
  for (int a = 0; a < AXES; a++) {
    sums[a] = ad_array_filled(tape, ad_shape(nodes), 0);
    for (int c = 0; c < CORNERS; c++)
      ad_store_with(scatter, AD_SUM, forces[a][c], sums[a], corners[c]);
  }
  ad_kernel_run(scatter);
  ad_fold_loc(AD_MIN, 1, &step, &least, &where, e);

  ad_index k = ad_range(tape, 0, nodes);
  ad_real squares = ad_constant(0);
  for (int a = 0; a < AXES; a++) squares = ad_add(squares, ad_square(ad_at(sums[a], k)));
  return swept(tape, ad_add(ad_fold(AD_SUM, squares, k), ad_add(least, ad_at(pressures, where))));
}

const model hexahedra_model = {3, 64, create, plain, scalar, {"hexahedra", setup, kernel, free}};
