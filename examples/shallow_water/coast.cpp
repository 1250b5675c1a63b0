// The sea bed, and what a design costs.
#include "wave.hpp"

extern "C" {
#include "coast.h"
}

static const double shore_length = 3000, sea_depth = 30, wall_depth = 12;
static const double first_mound = 1900, mound_spacing = 200;
static const double sand_price = 0.01;  // metres of wave for a mean square change of 1 m^2

coast coast_on_grid(int64_t rows, team members, ad_tape *tape) {
  model m{};
  m.rows = rows, m.columns = rows * 4 / 3;
  m.first = rows * members.rank / members.size;
  m.owned = rows * (members.rank + 1) / members.size - m.first;
  m.spacing = shore_length / static_cast<double>(rows), m.deepest = sea_depth + 2;
  m.duration = 410, m.wave_height = 0.5, m.wave_duration = 60;
  return {m, tape, 0, 0, AD_OK};
}

namespace {

Real bell(Real x, double width) { return exp(-0.5 / (width * width) * square(x)); }

Real natural_depth(Real x, Real y) {
  const Real slope = sea_depth - (sea_depth - wall_depth) / 4000 * x;
  return slope - 15 * bell(x - 1000, 350) * bell(y - 1750, 420);
}

// A mound's profile. A row of them adds up to 1, so the bed moves no further than its mounds.
Real mound(Real x, Index number) {
  return bell(x - mound_spacing * number, 0.6 * mound_spacing) / (0.6 * sqrt(2 * M_PI));
}

// The depths under a design, with their halo, and how far it raises the bed.
struct sea_bed {
  Field depth, rise;
};

sea_bed shape_bed(const model &m, ad_tape *tape, const Field &mounds) {
  const int64_t rows = m.owned + 2, columns = m.columns + 2;
  const Field ridges(tape, MOUND_ROWS, columns);
  parallel_for(tape, box({0, 0}, {ridges.extent(0), columns}), [&](Index a, Index j) {
    for (int b = 0; b < MOUND_COLUMNS; b++)
      ridges(a, j) += mounds(a, b) * mound(m.spacing * (j - 0.5) - first_mound, b);
  });
  const Field depth(tape, rows, columns), rise(tape, rows, columns);
  parallel_for(tape, box({0, 0}, {rows, columns}), [&](Index i, Index j) {
    const Real x = m.spacing * (j - 0.5), y = m.spacing * (m.first + i - 0.5);
    rise(i, j) = parallel_reduce(tape, AD_SUM, box(0, MOUND_ROWS),
                                 [&](Index a) { return ridges(a, j) * mound(y, a); });
    depth(i, j) = natural_depth(x, y) - rise(i, j);
  });
  return {depth, rise};
}

// Reduces a term over the points of all the team's members.
template <int Rank, class Term>
Real reduce(ad_tape *tape, const ad_reducer *reducer, const box<Rank> &own, const Term &term) {
  return team_reduce(tape, reducer, parallel_reduce(tape, reducer, own, term));
}

// Runs the wave, and gives the largest height along the shore, softened. The max over time is
// always exact.
Real largest_height(coast &c, wave &water, double softness) {
  const Field shore = water.run(c.tape, 1);
  const box rows(0, c.model.owned);
  const Real largest = reduce(c.tape, AD_MAX, rows, [&](Index i) { return shore(i, 0); });
  c.largest = largest.value();
  if (softness == 0) return largest;
  return softness *
         reduce(c.tape, AD_LOGSUMEXP, rows, [&](Index i) { return shore(i, 0) / softness; });
}

}  // namespace

double coast_cost(int64_t n, const double *mounds, double *gradient, void *data) {
  coast &c = *static_cast<coast *>(data);
  const model &m = c.model;
  ad_tape_reset(c.tape);
  const Field design(ad_array_input(c.tape, ad_shape(MOUND_ROWS, MOUND_COLUMNS), mounds, gradient));
  const sea_bed bed = shape_bed(m, c.tape, design);
  const Real sand = reduce(c.tape, AD_SUM, box({1, 1}, {m.owned + 1, m.columns + 1}),
                           [&](Index i, Index j) { return square(bed.rise(i, j)); });
  wave water(m, bed.depth);
  const Real cost = largest_height(c, water, c.softness) +
                    sand_price * sand / static_cast<double>(m.rows * m.columns);

  // Without a gradient the cost is a constant, and the sweep only gives its status.
  c.status = team_backward(c.tape, cost);
  if (gradient) team_add_up(n, gradient);
  return c.status ? NAN : cost.value();
}

ad_status coast_survey(coast *c, const double *mounds, double *maps) {
  // Twice the time would expose a design that only delays the wave.
  model m = c->model;
  m.duration *= 2;
  const int64_t cells = m.rows * m.columns;
  double *band = maps + m.first * m.columns;
  ad_tape_reset(c->tape);
  const Field design(ad_array_constant(c->tape, ad_shape(MOUND_ROWS, MOUND_COLUMNS), mounds));
  const Field depth = shape_bed(m, c->tape, design).depth;
  ad_array_values(wave(m, depth).run(c->tape, m.columns).array(), band + MAP_HIGHEST * cells);

  // A further rise of 0 in every cell is the input whose gradient is the sensitivity map.
  const Field nudge(ad_array_input(c->tape, ad_shape(m.owned, m.columns), band + MAP_DEPTH * cells,
                                   band + MAP_SENSITIVITY * cells));
  const Field own_depth(c->tape, m.owned, m.columns);
  parallel_for(c->tape, box({0, 0}, {m.owned, m.columns}),
               [&](Index i, Index j) { own_depth(i, j) = depth(i + 1, j + 1) -= nudge(i, j); });
  ad_array_values(own_depth.array(), band + MAP_DEPTH * cells);
  team_exchange(c->tape, depth.array());

  wave water(m, depth);
  c->status = team_backward(c->tape, largest_height(*c, water, 0));
  team_add_up(MAPS * cells, maps);
  return c->status;
}
