/* The sea bed, and what a design costs. */
#include "coast.h"

#include <math.h>

static const double shore_length = 3000, sea_depth = 30, wall_depth = 12;
static const double first_mound = 1900, mound_spacing = 200;
static const double sand_price = 0.01; /* metres of wave for a mean square change of 1 m^2 */

coast coast_on_grid(int64_t rows, team members, ad_tape *tape) {
  int64_t first = rows * members.rank / members.size;
  model m = {.rows = rows,
             .columns = rows * 4 / 3,
             .first = first,
             .owned = rows * (members.rank + 1) / members.size - first,
             .spacing = shore_length / (double)rows,
             .deepest = sea_depth + 2,
             .duration = 410,
             .wave_height = 0.5,
             .wave_duration = 60};
  return (coast){.model = m, .tape = tape};
}

static ad_real bell(ad_real x, ad_real middle, double width) {
  return ad_exp(ad_mul(-0.5 / (width * width), ad_square(ad_sub(x, middle))));
}

/* The middle of a cell, in metres, from an index that counts the halo. */
static ad_real position(const model *m, ad_index index, int64_t first) {
  return ad_mul(m->spacing, ad_add(ad_index_value(index), (double)first - 0.5));
}

static ad_real natural_depth(ad_real x, ad_real y) {
  ad_real slope = ad_sub(sea_depth, ad_mul((sea_depth - wall_depth) / 4000, x));
  return ad_sub(
      slope, ad_mul(15, ad_mul(bell(x, ad_constant(1000), 350), bell(y, ad_constant(1750), 420))));
}

/* A mound's profile. A row of them adds up to 1, so the bed moves no further than its mounds. */
static ad_real mound(ad_real x, ad_index number, double first) {
  ad_real middle = ad_add(first, ad_mul(mound_spacing, ad_index_value(number)));
  return ad_div(bell(x, middle, 0.6 * mound_spacing), 0.6 * sqrt(2 * acos(-1)));
}

/* The depths under a design, with their halo, and how far it raises the bed. */
static ad_array shape_bed(const model *m, ad_tape *tape, ad_array mounds, ad_array *rise) {
  ad_index i = ad_range(tape, 0, m->owned + 2), j = ad_range(tape, 0, m->columns + 2);
  ad_index a = ad_range(tape, 0, MOUND_ROWS), b = ad_range(tape, 0, MOUND_COLUMNS);
  ad_real x = position(m, j, 0), y = position(m, i, m->first);
  ad_real ridge = ad_fold(AD_SUM, ad_mul(ad_at(mounds, a, b), mound(x, b, first_mound)), b);
  *rise = ad_map(ad_fold(AD_SUM, ad_mul(ridge, mound(y, a, 0)), a), i, j);
  return ad_map(ad_sub(natural_depth(x, y), ad_at(*rise, i, j)), i, j);
}

static ad_real mean_square(const model *m, ad_tape *tape, ad_array field) {
  ad_index i = ad_range(tape, 1, m->owned + 1), j = ad_range(tape, 1, m->columns + 1);
  ad_real own = ad_fold(AD_SUM, ad_square(ad_at(field, i, j)), i, j);
  return ad_div(team_reduce(tape, AD_SUM, own), (double)(m->rows * m->columns));
}

/* Runs the wave, and gives the largest height along the shore, softened. The max over time is
 * always exact. */
static ad_real largest_height(coast *c, const model *m, ad_array depth, double softness) {
  ad_array shore = model_highest_water(m, c->tape, depth, 1);
  ad_index i = ad_range(c->tape, 0, m->owned);
  ad_real height = ad_at(shore, i, 0);
  ad_real largest = team_reduce(c->tape, AD_MAX, ad_fold(AD_MAX, height, i));
  c->largest = ad_value(largest);
  if (softness == 0) return largest;
  ad_real own = ad_fold(AD_LOGSUMEXP, ad_div(height, softness), i);
  return ad_mul(softness, team_reduce(c->tape, AD_LOGSUMEXP, own));
}

double coast_cost(int64_t n, const double *mounds, double *gradient, void *data) {
  coast *c = data;
  ad_tape_reset(c->tape);
  ad_array design = ad_array_input(c->tape, ad_shape(MOUND_ROWS, MOUND_COLUMNS), mounds, gradient);
  ad_array rise, depth = shape_bed(&c->model, c->tape, design, &rise);
  ad_real cost = largest_height(c, &c->model, depth, c->softness);
  cost = ad_add(cost, ad_mul(sand_price, mean_square(&c->model, c->tape, rise)));

  /* Without a gradient the cost is a constant, and the sweep only gives its status. */
  c->status = team_backward(c->tape, cost);
  if (gradient) team_add_up(n, gradient);
  return c->status ? (double)NAN : ad_value(cost);
}

ad_status coast_survey(coast *c, const double *mounds, double *maps) {
  /* Twice the time would expose a design that only delays the wave. */
  model longer = c->model, *m = &longer;
  longer.duration *= 2;
  int64_t cells = m->rows * m->columns;
  double *band = maps + m->first * m->columns;
  ad_tape_reset(c->tape);
  ad_array design = ad_array_constant(c->tape, ad_shape(MOUND_ROWS, MOUND_COLUMNS), mounds);
  ad_array rise, depth = shape_bed(m, c->tape, design, &rise);
  ad_array highest = model_highest_water(m, c->tape, depth, m->columns);
  ad_array_values(highest, band + MAP_HIGHEST * cells);

  /* A further rise of 0 in every cell is the input whose gradient is the sensitivity map. */
  ad_array nudge = ad_array_input(c->tape, ad_shape(m->owned, m->columns), band + MAP_DEPTH * cells,
                                  band + MAP_SENSITIVITY * cells);
  ad_index i = ad_range(c->tape, 0, m->owned), j = ad_range(c->tape, 0, m->columns);
  ad_index row = ad_shift(i, 1), column = ad_shift(j, 1);
  ad_array_values(ad_map(ad_at(depth, row, column), i, j), band + MAP_DEPTH * cells);
  ad_kernel kernel = ad_kernel_begin(c->tape);
  ad_store_with(kernel, AD_SUM, ad_neg(ad_at(nudge, i, j)), depth, row, column);
  ad_kernel_run(kernel);
  team_exchange(c->tape, 1, &depth);

  c->status = team_backward(c->tape, largest_height(c, m, depth, 0));
  team_add_up(MAPS * cells, maps);
  return c->status;
}
