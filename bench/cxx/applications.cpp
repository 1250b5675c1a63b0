// The six applications as ordinary loops, written once for any `Machine`, as the workloads of
// loop_bodies.hpp are. The C files in extra/applications describe them.
#include <array>

#include "extra/applications/applications.h"
#include "plain_machine.hpp"
#include "traced_machine.hpp"

namespace loop_bodies {
namespace {

using adfold::box;
using std::abs, std::exp, std::log, std::max, std::min, std::sqrt;

template <class Machine>
struct applications {
  using Real = typename Machine::Real;
  using Index = typename Machine::Index;
  using Field = typename Machine::Field;
  using Map = typename Machine::Map;

  static Real seismic(Machine &on, const problem &p) {
    const int64_t n = p.n, end = n - SEISMIC_HALO;
    const box<3> inside({SEISMIC_HALO, SEISMIC_HALO, SEISMIC_HALO}, {end, end, end});
    const Field speed = on.inputs(n, n, n);
    Field u = on.data(p.t, n, n, n), old = u;
    for (int step = 0; step < SEISMIC_STEPS; step++) {
      const Field next(on, n, n, n);
      parallel_for(on, inside, [=](Index i, Index j, Index k) {
        const auto ring = [&](int d) {
          return u(i - d, j, k) + u(i + d, j, k) + u(i, j - d, k) + u(i, j + d, k) +
                 u(i, j, k - d) + u(i, j, k + d);
        };
        const Real laplacian = -7.5 * u(i, j, k) + 4.0 / 3 * ring(1) - 1.0 / 12 * ring(2);
        next(i, j, k) = 2 * u(i, j, k) - old(i, j, k) + speed(i, j, k) * laplacian;
      });
      old = std::exchange(u, next);
    }
    return parallel_reduce(on, AD_SUM, inside,
                           [=](Index i, Index j, Index k) { return u(i, j, k) * u(i, j, k); });
  }

  using State = std::array<Real, EULER_FIELDS>;

  static Real half_slope(const Real &left, const Real &here, const Real &right) {
    const Real a = here - left, b = right - here, zero = 0;
    return 0.5 * (max(min(a, b), zero) + min(max(a, b), zero));
  }

  // Returns the fastest wave's speed.
  static Real flux_of(const State &q, int axis, State &flux) {
    const Real inverse = 1 / q[0], velocity = q[1 + axis] * inverse;
    const Real pressure = (EULER_GAS - 1) * (q[3] - 0.5 * (q[1] * q[1] + q[2] * q[2]) * inverse);
    for (int f = 0; f < EULER_FIELDS; f++) flux[f] = q[f] * velocity;
    flux[1 + axis] += pressure;
    flux[3] += pressure * velocity;
    return abs(velocity) + sqrt(EULER_GAS * pressure * inverse);
  }

  // Twice the flux between the cells at(f, 0) and at(f, 1) of a line.
  template <class Line>
  static State face_flux(const Line &at, int axis) {
    State left, right, from_left, from_right, flux;
    for (int f = 0; f < EULER_FIELDS; f++) {
      left[f] = at(f, 0) + half_slope(at(f, -1), at(f, 0), at(f, 1));
      right[f] = at(f, 1) - half_slope(at(f, 0), at(f, 1), at(f, 2));
    }
    const Real left_speed = flux_of(left, axis, from_left);
    const Real speed = max(left_speed, flux_of(right, axis, from_right));
    for (int f = 0; f < EULER_FIELDS; f++)
      flux[f] = from_left[f] + from_right[f] - speed * (right[f] - left[f]);
    return flux;
  }

  static Real euler(Machine &on, const problem &p) {
    const int64_t n = p.n;
    const box<2> cells({0, 0}, {n, n});
    std::array<Field, EULER_FIELDS> q = {on.inputs(n, n), on.inputs(n, n), on.inputs(n, n),
                                         on.inputs(n, n)};
    for (int step = 0; step < EULER_STEPS; step++) {
      const std::array<Field, EULER_FIELDS> next = {Field(on, n, n), Field(on, n, n),
                                                    Field(on, n, n), Field(on, n, n)};
      parallel_for(on, cells, [=](Index i, Index j) {
        for (int f = 0; f < EULER_FIELDS; f++) next[f](i, j) = q[f](i, j);
        for (int axis = 0; axis < 2; axis++)
          for (int face = -1; face < 1; face++) {
            const auto at = [&](int f, int k) {
              return axis ? q[f](i, (j + n + face + k) % n) : q[f]((i + n + face + k) % n, j);
            };
            const State flux = face_flux(at, axis);
            for (int f = 0; f < EULER_FIELDS; f++)
              next[f](i, j) -= (face + 0.5) * EULER_RATIO * flux[f];
          }
      });
      q = next;
    }
    return parallel_reduce(on, AD_SUM, cells,
                           [=](Index i, Index j) { return q[1](i, j) * q[1](i, j); });
  }

  static Real conjugate(Machine &on, const problem &p) {
    const int64_t n = p.n * p.n;
    const box rows(0, n);
    const Map offsets = on.map(p.a, n + 1), columns = on.map(p.b, p.edges);
    const Field entries = on.inputs(p.edges), residual = on.inputs(n);
    const Field x(on, n), product(on, n), direction = on.copy(residual);
    const auto dot = [&](const Field &a, const Field &b) {
      return parallel_reduce(on, AD_SUM, rows, [=](Index i) { return a(i) * b(i); });
    };
    Real squares = dot(residual, residual);
    for (int iteration = 0; iteration < CONJUGATE_ITERATIONS; iteration++) {
      parallel_for(on, rows, [&](Index i) {
        product(i) = parallel_reduce(on, AD_SUM, box(offsets(i), offsets(i + 1)),
                                     [&](Index k) { return entries(k) * direction(columns(k)); });
      });
      const Real alpha = squares / dot(direction, product);
      parallel_for(on, rows, [=](Index i) {
        x(i) += alpha * direction(i);
        residual(i) -= alpha * product(i);
      });
      const Real earlier = std::exchange(squares, dot(residual, residual));
      const Real beta = squares / earlier;
      parallel_for(on, rows, [=](Index i) { direction(i) = residual(i) + beta * direction(i); });
    }
    return dot(x, x);
  }

  static Real network(Machine &on, const problem &p) {
    Field values = on.data(p.t, p.n, network_widths[0]);
    for (int layer = 0; layer < NETWORK_LAYERS; layer++) {
      const int64_t from = network_widths[layer], to = network_widths[layer + 1];
      const Field weights = on.inputs(from, to), biases = on.inputs(to), next(on, p.n, to);
      parallel_for(on, box<2>({0, 0}, {p.n, to}), [&](Index s, Index j) {
        const Real out = biases(j) + parallel_reduce(on, AD_SUM, box(0, from), [&](Index k) {
                           return values(s, k) * weights(k, j);
                         });
        next(s, j) = layer == NETWORK_LAYERS - 1 ? out : max(out, Real(0));
      });
      values = next;
    }
    return parallel_reduce(on, AD_SUM, box<2>({0, 0}, {p.n, network_widths[NETWORK_LAYERS]}),
                           [=](Index s, Index j) { return values(s, j) * values(s, j); });
  }

  static Real clusters(Machine &on, const problem &p) {
    const Field centres = on.inputs(CLUSTERS_CENTRES, CLUSTERS_DIMENSIONS);
    const Field points = on.data(p.t, p.n, CLUSTERS_DIMENSIONS);
    return parallel_reduce(on, AD_SUM, box(0, p.n), [&](Index i) {
      return parallel_reduce(on, AD_MIN, box(0, CLUSTERS_CENTRES), [&](Index c) {
        Real squares = 0;
        for (int d = 0; d < CLUSTERS_DIMENSIONS; d++) {
          const Real offset = points(i, d) - centres(c, d);
          squares += offset * offset;
        }
        return squares;
      });
    });
  }

  static Real gaussians(Machine &on, const problem &p) {
    const int64_t count = GAUSSIANS_COMPONENTS, rank = GAUSSIANS_DIMENSIONS;
    const box components(0, count), dimensions(0, rank);
    const Field weights = on.inputs(count), means = on.inputs(count, rank);
    const Field factors = on.inputs(count, rank, rank), points = on.data(p.t, p.n, rank);
    const Field terms(on, p.n, count);
    parallel_for(on, box<2>({0, 0}, {p.n, count}), [&](Index i, Index k) {
      const Real squares = parallel_reduce(on, AD_SUM, dimensions, [&](Index row) {
        const Real whitened = parallel_reduce(on, AD_SUM, dimensions, [&](Index c) {
          return factors(k, row, c) * (points(i, c) - means(k, c));
        });
        return whitened * whitened;
      });
      terms(i, k) = weights(k) - 0.5 * squares;
    });
    return parallel_reduce(on, AD_SUM, box(0, p.n), [&](Index i) {
      const Real top =
          parallel_reduce(on, AD_MAX, components, [&](Index k) { return terms(i, k); });
      return top + log(parallel_reduce(on, AD_SUM, components,
                                       [&](Index k) { return exp(terms(i, k) - top); }));
    });
  }
};

template <auto Model>
double on_doubles(const problem *p) {
  plain_machine on(*p);
  return Model(on, *p);
}

}  // namespace

#define LOOPS(name)                                              \
  {                                                              \
    on_doubles<&applications<plain_machine>::name>,              \
        traced_entry<&applications<traced_machine>::name>(#name) \
  }
extern "C" const application_loops loops_of_applications[] = {LOOPS(seismic),   LOOPS(euler),
                                                              LOOPS(conjugate), LOOPS(network),
                                                              LOOPS(clusters),  LOOPS(gaussians)};

}  // namespace loop_bodies
