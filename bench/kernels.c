/* The workloads as kernels, written as their definitions are. */
#include <adfold/adfold.h>
#include <math.h>
#include <stdlib.h>

#include "form.h"
#include "lending.h"

/* The index maps, which are made once. Those that a workload does not have are empty. */
typedef struct {
  ad_array from, to, depth;
} mesh;

static void *setup(const problem *p, ad_tape *tape) {
  mesh *m = allocate(1, sizeof *m);
  m->from = ad_array_int32(tape, ad_shape(p->edges), p->a);
  m->to = ad_array_int32(tape, ad_shape(p->edges), p->b);
  m->depth = ad_array_int32(tape, ad_shape(p->depth ? p->n * p->n : 0), p->depth);
  return m;
}

static double finish(ad_tape *tape, ad_real result) {
  return ad_backward(tape, result) == AD_OK ? ad_value(result) : (double)NAN;
}

/* The inputs as three arrays of one shape and size. */
static void borrow_three(ad_tape *tape, const problem *p, double *gradient, ad_shape shape,
                         ad_array arrays[3]) {
  int64_t size = p->inputs / 3;
  for (int k = 0; k < 3; k++)
    arrays[k] = borrow(tape, p, shape, p->x + k * size, gradient + k * size);
}

static double max_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array x = borrow(tape, p, ad_shape(p->n), p->x, gradient);
  ad_index i = ad_range(tape, 0, p->n);
  return finish(tape, ad_fold(AD_MAX, ad_at(x, i), i));
}

static double cfl_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array fields[3];
  borrow_three(tape, p, gradient, ad_shape(p->n, p->n), fields);
  ad_index i = ad_range(tape, 0, p->n), j = ad_range(tape, 0, p->n);
  ad_real h = ad_at(fields[0], i, j), hu = ad_at(fields[1], i, j), hv = ad_at(fields[2], i, j);
  ad_real flow = ad_div(ad_sqrt(ad_add(ad_square(hu), ad_square(hv))), h);
  return finish(tape, ad_fold(AD_MAX, ad_add(flow, ad_sqrt(ad_mul(9.81, h))), i, j));
}

static double rosenbrock_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array x = borrow(tape, p, ad_shape(p->n), p->x, gradient);
  ad_index i = ad_range(tape, 0, p->n - 1);
  ad_real a = ad_at(x, i), b = ad_at(x, ad_shift(i, 1));
  ad_real term = ad_add(ad_mul(100, ad_square(ad_sub(b, ad_square(a)))), ad_square(ad_sub(1, a)));
  return finish(tape, ad_fold(AD_SUM, term, i));
}

static double lse_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_index i = ad_range(tape, 0, p->n);
  ad_real x = ad_at(borrow(tape, p, ad_shape(p->n), p->x, gradient), i);
  ad_real top = ad_fold(AD_MAX, x, i);
  return finish(tape, ad_add(top, ad_log(ad_fold(AD_SUM, ad_exp(ad_sub(x, top)), i))));
}

static double fit_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_real x[4];
  read_scalars(tape, p, 4, p->x, x);
  ad_index i = ad_range(tape, 0, p->n);
  ad_real t = ad_at(borrow(tape, p, ad_shape(p->n), p->t, NULL), i);
  ad_real y = ad_at(borrow(tape, p, ad_shape(p->n), p->y, NULL), i);
  ad_real decay = ad_mul(x[0], ad_exp(ad_mul(ad_neg(x[1]), t)));
  ad_real model = ad_mul(decay, ad_sin(ad_add(ad_mul(x[2], t), x[3])));
  double value = finish(tape, ad_fold(AD_SUM, ad_square(ad_sub(model, y)), i));
  write_adjoints(tape, p, 4, x, gradient);
  return value;
}

static ad_real distance_squared(const ad_array coordinates[3], ad_index i, ad_index j) {
  ad_real squares[3];
  for (int axis = 0; axis < 3; axis++)
    squares[axis] = ad_square(ad_sub(ad_at(coordinates[axis], i), ad_at(coordinates[axis], j)));
  return ad_add(ad_add(squares[0], squares[1]), squares[2]);
}

static double springs_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  const mesh *m = state;
  ad_array coordinates[3];
  borrow_three(tape, p, gradient, ad_shape(p->n * p->n), coordinates);
  ad_index e = ad_range(tape, 0, p->edges);
  ad_real length =
      ad_sqrt(distance_squared(coordinates, ad_lookup(m->from, e), ad_lookup(m->to, e)));
  return finish(tape, ad_fold(AD_SUM, ad_square(ad_sub(length, 1)), e));
}

static double pairs_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  ad_array coordinates[3];
  borrow_three(tape, p, gradient, ad_shape(p->n), coordinates);
  ad_index i = ad_range(tape, 0, p->n), j = ad_range(tape, 0, p->n);
  ad_real inverse2 = ad_div(1, distance_squared(coordinates, i, j));
  ad_real inverse6 = ad_mul(ad_square(inverse2), inverse2);
  ad_real energy = ad_mul(2, ad_sub(ad_square(inverse6), inverse6));
  ad_real apart = ad_not_equal(ad_index_value(i), ad_index_value(j));
  return finish(tape, ad_fold(AD_SUM, ad_select(apart, energy, 0), i, j));
}

static ad_real burgers_flux(ad_real l, ad_real r) {
  ad_real mean = ad_div(ad_add(ad_square(l), ad_square(r)), 4);
  return ad_sub(mean, ad_div(ad_mul(ad_max(ad_abs(l), ad_abs(r)), ad_sub(r, l)), 2));
}

/* The max stays in an array of rank 0, so that the host never waits for a GPU. */
static double burgers_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  double dx = 1 / (double)p->n;
  ad_array v = borrow(tape, p, ad_shape(p->n), p->x, gradient);
  ad_index i = ad_range(tape, 0, p->n);
  ad_index left = ad_wrap(ad_shift(i, -1), p->n), right = ad_wrap(ad_shift(i, 1), p->n);
  for (int step = 0; step < BURGERS_STEPS; step++) {
    ad_real here = ad_at(v, i);
    ad_real dt = ad_div(0.4 * dx, ad_at(ad_fold_array(AD_MAX, ad_abs(here), i)));
    ad_real outflow =
        ad_sub(burgers_flux(here, ad_at(v, right)), burgers_flux(ad_at(v, left), here));
    v = ad_map(ad_sub(here, ad_mul(ad_div(dt, dx), outflow)), i);
  }
  return finish(tape, ad_mul(dx, ad_fold(AD_SUM, ad_square(ad_sub(ad_at(v, i), 1)), i)));
}

static double ocean_kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  const mesh *m = state;
  int64_t cells = p->n * p->n, first_w = cells * OCEAN_LEVELS;
  ad_array h = borrow(tape, p, ad_shape(cells, OCEAN_LEVELS), p->x, gradient);
  ad_array velocity =
      borrow(tape, p, ad_shape(p->edges, OCEAN_LEVELS), p->x + first_w, gradient + first_w);
  ad_real drag;
  read_scalars(tape, p, 1, p->x + p->inputs - 1, &drag);

  ad_index e = ad_range(tape, 0, p->edges), a = ad_lookup(m->from, e), b = ad_lookup(m->to, e);
  ad_index bottom = ad_index_min(ad_lookup(m->depth, a), ad_lookup(m->depth, b));
  ad_index k = ad_between(tape, 0, bottom);
  ad_real w = ad_at(velocity, e, k), energy = ad_div(ad_square(w), 4);
  ad_array kinetic = ad_array_filled(tape, ad_shape(cells, OCEAN_LEVELS), 0);
  ad_kernel gather_energy = ad_kernel_begin(tape);
  ad_store_with(gather_energy, AD_SUM, energy, kinetic, a, k);
  ad_store_with(gather_energy, AD_SUM, energy, kinetic, b, k);
  ad_kernel_run(gather_energy);

  ad_real speed = ad_sqrt(ad_add(ad_at(kinetic, a, k), ad_at(kinetic, b, k)));
  ad_real lowest = ad_equal(ad_index_value(k), ad_index_value(ad_shift(bottom, -1)));
  ad_real s = ad_select(lowest, ad_sub(w, ad_mul(ad_mul(drag, speed), w)), w);
  ad_real flux =
      ad_mul(ad_mul(0.1, s), ad_select(ad_greater(s, 0), ad_at(h, a, k), ad_at(h, b, k)));
  ad_array next = ad_array_copy(h);
  ad_kernel move_water = ad_kernel_begin(tape);
  ad_store_with(move_water, AD_SUM, ad_neg(flux), next, a, k);
  ad_store_with(move_water, AD_SUM, flux, next, b, k);
  ad_kernel_run(move_water);

  ad_index c = ad_range(tape, 0, cells);
  ad_real thickness = ad_at(next, c, ad_between(tape, 0, ad_lookup(m->depth, c))), top, squares;
  ad_kernel measure = ad_kernel_begin(tape);
  ad_kernel_fold(measure, AD_MAX, thickness, &top);
  ad_kernel_fold(measure, AD_SUM, ad_square(thickness), &squares);
  ad_kernel_run(measure);

  double value = finish(tape, ad_add(top, ad_div(squares, (double)cells)));
  write_adjoints(tape, p, 1, &drag, gradient + p->inputs - 1);
  return value;
}

static const form_entry entries[] = {
    {"max", NULL, max_kernel, NULL},
    {"cfl", NULL, cfl_kernel, NULL},
    {"rosenbrock", NULL, rosenbrock_kernel, NULL},
    {"lse", NULL, lse_kernel, NULL},
    {"fit", NULL, fit_kernel, NULL},
    {"springs", setup, springs_kernel, free},
    {"pairs", NULL, pairs_kernel, NULL},
    {"burgers", NULL, burgers_kernel, NULL},
    {"ocean", setup, ocean_kernel, free},
    {NULL, NULL, NULL, NULL},
};

const form kernel_form = {
    .name = "kernel", .entries = entries, .uses_executor = true, .same_bits = true};
