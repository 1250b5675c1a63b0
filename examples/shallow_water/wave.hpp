/* The equations, for the surface height h above a bed at depth d, and the velocity (u, v):
 *
 *   dh/dt = -div((d + h) (u, v))
 *   d(u, v)/dt = -g grad h - ((u, v) . grad) (u, v) - drag |(u, v)| (u, v) / (d + h)
 *
 * They are stepped forward and backward on Arakawa's C grid: h lies in the middle of a cell, u on
 * its seaward face, and v on its face towards row 0. Velocities through walls are never stored, and
 * so stay 0. */
#ifndef SHALLOW_WATER_WAVE_HPP
#define SHALLOW_WATER_WAVE_HPP

#include <adfold/adfold.hpp>

extern "C" {
#include "model.h"
#include "team.h"
}

using Real = adfold::real;
using Index = adfold::index;
using Field = adfold::view<Real>;
using adfold::box;

// A place on the grid, and the way that it faces: one formula then serves both directions.
struct place {
  Index row, column;
  bool along_shore;

  Real operator()(const Field &field, int ahead = 0, int aside = 0) const {
    return along_shore ? field(row + ahead, column + aside) : field(row + aside, column + ahead);
  }
};

// A wave over a bed. The fields cover the band and a halo cell all round, so own cells count
// from 1. A sweep runs its steps again, so it must last until then.
class wave {
 public:
  wave(const model &settings, Field bed)
      : m(settings), dt(m.duration / static_cast<double>(model_steps(&m))), depth(std::move(bed)) {}

  // Gives the greatest height that the water reaches in each own cell of the last columns.
  Field run(ad_tape *tape, int64_t watched_columns) {
    for (Field *field : {&height, &u, &v}) *field = Field(tape, m.owned + 2, m.columns + 2);
    highest = Field(tape, m.owned, watched_columns);
    const size_t budget = states_in_budget * 4 * height.size() * sizeof(double) + (4 << 20);
    loop.state(height, u, v, highest).parameters(depth).run(tape, budget, [this](ad_step &step) {
      advance(step.tape, static_cast<double>(step.number + 1) * dt);
      step.done = step.number + 1 == model_steps(&m);
    });
    return highest;
  }

 private:
  // The thickness of the water on the face behind the cell that is `ahead`.
  Real thickness(place at, int ahead) const {
    const Real behind = at(depth, ahead - 1) + at(height, ahead - 1);
    return 0.5 * (behind + (at(depth, ahead) + at(height, ahead)));
  }

  Real outflow(const Field &velocity, place at) const {
    return thickness(at, 1) * at(velocity, 1) - thickness(at, 0) * at(velocity);
  }

  // The next value of the velocity `own`, through a face. `other` is the one along it.
  Real accelerate(const Field &own, const Field &other, place at) const {
    const Real through = at(own);
    const Real along = 0.25 * (at(other, -1) + at(other, -1, 1) + at(other) + at(other, 0, 1));
    const Real pressure = gravity * (at(height) - at(height, -1));
    const Real advection =
        through * (at(own, 1) - at(own, -1)) + along * (at(own, 0, 1) - at(own, 0, -1));
    const Real friction = sqrt(through * through + along * along) * through / thickness(at, 0);
    return through - dt / m.spacing * (pressure + 0.5 * advection) - dt * drag * friction;
  }

  // Flather's open boundary, which lets the wave in and its reflections out.
  Real open_sea(double time, Index i) const {
    const double phase = fmin(time / m.wave_duration, 1);
    const double incoming = m.wave_height * pow(sin(M_PI * phase), 2);
    return sqrt(gravity / depth(i, 1)) * (2 * incoming - height(i, 1));
  }

  void advance(ad_tape *tape, double time) {
    const int64_t rows = m.owned + 1, columns = m.columns + 1, watched = highest.extent(1);
    const Field next(tape, rows + 1, columns + 1);
    parallel_for(tape, box({1, 1}, {rows, columns}), [&](Index i, Index j) {
      const Real loss = outflow(u, {i, j, false}) + outflow(v, {i, j, true});
      next(i, j) = height(i, j) - dt / m.spacing * loss;
    });
    team_exchange(tape, (height = next).array());

    const Field next_u(tape, rows + 1, columns + 1), next_v(tape, rows + 1, columns + 1);
    parallel_for(tape, box(1, rows), [&](Index i) { next_u(i, 1) = open_sea(time, i); });
    parallel_for(tape, box({1, 2}, {rows, columns}), [&](Index i, Index j) {
      next_u(i, j) = accelerate(u, v, {i, j, false});
    });
    parallel_for(tape, box({m.first == 0 ? 2 : 1, 1}, {rows, columns}), [&](Index i, Index j) {
      next_v(i, j) = accelerate(v, u, {i, j, true});
    });
    team_exchange(tape, (u = next_u).array());
    team_exchange(tape, (v = next_v).array());

    parallel_for(tape, box({0, 0}, {m.owned, watched}), [&](Index i, Index k) {
      highest(i, k) = max(highest(i, k), height(i + 1, columns - watched + k));
    });
  }

  static constexpr double drag = 0.0025;
  static constexpr size_t states_in_budget = 100;
  const model m;
  const double dt;
  Field depth, height, u, v, highest;
  adfold::time_loop loop;
};

#endif
