/* The equations, for the surface height h above a bed at depth d, and the velocity (u, v):
 *
 *   dh/dt = -div((d + h) (u, v))
 *   d(u, v)/dt = -g grad h - ((u, v) . grad) (u, v) - drag |(u, v)| (u, v) / (d + h)
 *
 * They are stepped forward and backward on Arakawa's C grid: h lies in the middle of a cell, u on
 * its seaward face, and v on its face towards row 0. Velocities through walls are never stored, and
 * so stay 0. */
#include "model.h"

#include <math.h>

#include "team.h"

enum { HEIGHT, U, V, HIGHEST, FIELDS };
static const double gravity = 9.81, drag = 0.0025;
static const double courant = 0.65; /* the scheme is stable below 1 / sqrt(2) */
static const size_t states_in_budget = 100;

int64_t model_steps(const model *m) {
  return (int64_t)ceil(m->duration * sqrt(gravity * m->deepest) / (courant * m->spacing));
}

static double time_step(const model *m) { return m->duration / (double)model_steps(m); }

/* A place on the grid, and the way that it faces: one formula then serves both directions. */
typedef struct {
  ad_index row, column;
  bool along_shore;
} place;

static ad_real at(ad_array field, place p, int ahead, int aside) {
  return ad_at(field, ad_shift(p.row, p.along_shore ? ahead : aside),
               ad_shift(p.column, p.along_shore ? aside : ahead));
}

/* The thickness of the water on the face behind the cell that is `ahead`. */
static ad_real thickness(ad_array depth, ad_array height, place p, int ahead) {
  ad_real behind = ad_add(at(depth, p, ahead - 1, 0), at(height, p, ahead - 1, 0));
  return ad_mul(0.5, ad_add(behind, ad_add(at(depth, p, ahead, 0), at(height, p, ahead, 0))));
}

static ad_real outflow(ad_array depth, ad_array height, ad_array velocity, place p) {
  return ad_sub(ad_mul(thickness(depth, height, p, 1), at(velocity, p, 1, 0)),
                ad_mul(thickness(depth, height, p, 0), at(velocity, p, 0, 0)));
}

/* The next value of the velocity `own`, through the face at p. `other` is the one along it. */
static ad_real accelerate(const model *m, ad_array depth, ad_array height, ad_array own,
                          ad_array other, place p) {
  ad_real through = at(own, p, 0, 0);
  ad_real along = ad_mul(0.25, ad_add(ad_add(at(other, p, -1, 0), at(other, p, -1, 1)),
                                      ad_add(at(other, p, 0, 0), at(other, p, 0, 1))));
  ad_real pressure = ad_mul(gravity, ad_sub(at(height, p, 0, 0), at(height, p, -1, 0)));
  ad_real advection = ad_add(ad_mul(through, ad_sub(at(own, p, 1, 0), at(own, p, -1, 0))),
                             ad_mul(along, ad_sub(at(own, p, 0, 1), at(own, p, 0, -1))));
  ad_real speed = ad_sqrt(ad_add(ad_square(through), ad_square(along)));
  ad_real friction = ad_div(ad_mul(speed, through), thickness(depth, height, p, 0));

  double dt = time_step(m);
  ad_real push = ad_mul(dt / m->spacing, ad_add(pressure, ad_mul(0.5, advection)));
  return ad_sub(through, ad_add(push, ad_mul(dt * drag, friction)));
}

/* Flather's open boundary, which lets the wave in and its reflections out. */
static ad_real open_sea(const model *m, double time, ad_real depth, ad_real height) {
  double phase = fmin(time / m->wave_duration, 1);
  double incoming = m->wave_height * pow(sin(acos(-1) * phase), 2);
  return ad_mul(ad_sqrt(ad_div(gravity, depth)), ad_sub(2 * incoming, height));
}

/* The fields have a halo all round, so own cells count from 1. */
static ad_status move_surface(const model *m, ad_tape *tape, ad_array depth, ad_array *f) {
  ad_index i = ad_range(tape, 1, m->owned + 1), j = ad_range(tape, 1, m->columns + 1);
  ad_real loss = ad_add(outflow(depth, f[HEIGHT], f[U], (place){i, j, false}),
                        outflow(depth, f[HEIGHT], f[V], (place){i, j, true}));
  ad_real next = ad_sub(ad_at(f[HEIGHT], i, j), ad_mul(time_step(m) / m->spacing, loss));
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, next, f[HEIGHT], i, j);
  ad_kernel_run(kernel);
  return team_exchange(tape, 1, &f[HEIGHT]);
}

static ad_status move_water(const model *m, ad_tape *tape, double time, ad_array depth,
                            ad_array *f) {
  ad_index i = ad_range(tape, 1, m->owned + 1), j = ad_range(tape, 1, m->columns + 1);
  ad_index inner_i = ad_range(tape, m->first == 0 ? 2 : 1, m->owned + 1);
  ad_index inner_j = ad_range(tape, 2, m->columns + 1);
  ad_real u = accelerate(m, depth, f[HEIGHT], f[U], f[V], (place){i, inner_j, false});
  ad_real v = accelerate(m, depth, f[HEIGHT], f[V], f[U], (place){inner_i, j, true});
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, u, f[U], i, inner_j);
  ad_store(kernel, v, f[V], inner_i, j);
  ad_store(kernel, open_sea(m, time, ad_at(depth, i, 1), ad_at(f[HEIGHT], i, 1)), f[U], i, 1);
  ad_kernel_run(kernel);
  return team_exchange(tape, 2, &f[U]);
}

static void mark_high_water(const model *m, ad_tape *tape, ad_array *f) {
  int64_t watched = ad_array_shape(f[HIGHEST]).extents[1];
  ad_index i = ad_range(tape, 0, m->owned), k = ad_range(tape, 0, watched);
  ad_real now = ad_at(f[HEIGHT], ad_shift(i, 1), ad_shift(k, m->columns + 1 - watched));
  f[HIGHEST] = ad_map(ad_max(ad_at(f[HIGHEST], i, k), now), i, k);
}

/* A kernel's error travels in its arrays, where the loop finds it. */
static ad_status advance(ad_step *step, void *data) {
  const model *m = data;
  ad_array *fields = step->state[0].arrays, depth = step->parameters[0].arrays[0];
  double time = (double)(step->number + 1) * time_step(m);
  ad_status surface = move_surface(m, step->tape, depth, fields);
  ad_status water = move_water(m, step->tape, time, depth, fields);
  mark_high_water(m, step->tape, fields);
  step->done = step->number + 1 == model_steps(m);
  return surface ? surface : water;
}

ad_array model_highest_water(const model *m, ad_tape *tape, ad_array depth, int64_t watched) {
  ad_array fields[FIELDS];
  for (int f = HEIGHT; f <= V; f++) fields[f] = ad_array_filled(tape, ad_array_shape(depth), 0);
  fields[HIGHEST] = ad_array_filled(tape, ad_shape(m->owned, watched), 0);

  size_t state_bytes = (size_t)(FIELDS * (m->owned + 2) * (m->columns + 2)) * sizeof(double);
  ad_buffer state = ad_buffer_arrays(FIELDS, fields), parameters = ad_buffer_arrays(1, &depth);
  ad_time_loop loop = {.size = sizeof loop,
                       .step = advance,
                       .budget = states_in_budget * state_bytes + (4 << 20),
                       .state_count = 1,
                       .state = &state,
                       .parameter_count = 1,
                       .parameters = &parameters};
  ad_checkpoint_loop(tape, &loop, NULL, NULL, (void *)m);
  return fields[HIGHEST];
}
