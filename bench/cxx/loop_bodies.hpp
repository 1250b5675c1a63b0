// The nine parallel workloads as ordinary loop bodies, written once for any `Machine`. That names
// the types, gives the inputs, and is the first argument of each loop: see plain_machine.hpp for
// double, and traced_machine.hpp for adfold.
#ifndef ADFOLD_BENCH_CXX_LOOP_BODIES_HPP
#define ADFOLD_BENCH_CXX_LOOP_BODIES_HPP

#include <adfold/adfold.hpp>
#include <algorithm>
#include <cmath>

#include "form.h"

namespace loop_bodies {

using adfold::box, adfold::into;
using std::abs, std::exp, std::log, std::max, std::min, std::sin, std::sqrt;

template <class Machine>
struct models {
  using Real = typename Machine::Real;
  using Index = typename Machine::Index;
  using Field = typename Machine::Field;
  using Map = typename Machine::Map;

  static Real largest(Machine &on, const Field &x, int64_t n) {
    return parallel_reduce(on, AD_MAX, box(0, n), [=](Index i) { return x(i); });
  }

  static Real max_model(Machine &on, const problem &p) { return largest(on, on.inputs(p.n), p.n); }

  static Real cfl_model(Machine &on, const problem &p) {
    const int64_t n = p.n;
    const Field h = on.inputs(n, n), hu = on.inputs(n, n), hv = on.inputs(n, n);
    return parallel_reduce(on, AD_MAX, box<2>({0, 0}, {n, n}), [=](Index i, Index j) {
      return sqrt(hu(i, j) * hu(i, j) + hv(i, j) * hv(i, j)) / h(i, j) + sqrt(9.81 * h(i, j));
    });
  }

  static Real rosenbrock_model(Machine &on, const problem &p) {
    const Field x = on.inputs(p.n);
    return parallel_reduce(on, AD_SUM, box(0, p.n - 1), [=](Index i, Real &sum) {
      const Real valley = x(i + 1) - x(i) * x(i), offset = 1 - x(i);
      sum += 100 * (valley * valley) + offset * offset;
    });
  }

  static Real lse_model(Machine &on, const problem &p) {
    const Field x = on.inputs(p.n);
    const Real top = largest(on, x, p.n);
    return top + log(parallel_reduce(on, AD_SUM, box(0, p.n),
                                     [=](Index i, Real &sum) { sum += exp(x(i) - top); }));
  }

  static Real fit_model(Machine &on, const problem &p) {
    const Real a = on.input(), b = on.input(), c = on.input(), d = on.input();
    const Field t = on.data(p.t, p.n), y = on.data(p.y, p.n);
    return parallel_reduce(on, AD_SUM, box(0, p.n), [=](Index i, Real &sum) {
      const Real residual = a * exp(-b * t(i)) * sin(c * t(i) + d) - y(i);
      sum += residual * residual;
    });
  }

  struct particles {
    particles(Machine &on, int64_t n) : x(on.inputs(n)), y(on.inputs(n)), z(on.inputs(n)) {}

    Real distance_squared(Index i, Index j) const {
      const Real dx = x(i) - x(j), dy = y(i) - y(j), dz = z(i) - z(j);
      return dx * dx + dy * dy + dz * dz;
    }

    Field x, y, z;
  };

  static Real springs_model(Machine &on, const problem &p) {
    const particles nodes(on, p.n * p.n);
    const Map from = on.map(p.a, p.edges), to = on.map(p.b, p.edges);
    return parallel_reduce(on, AD_SUM, box(0, p.edges), [=](Index e, Real &sum) {
      const Real stretch = sqrt(nodes.distance_squared(from(e), to(e))) - 1;
      sum += stretch * stretch;
    });
  }

  static Real pairs_model(Machine &on, const problem &p) {
    const particles atoms(on, p.n);
    const box<2> pairs({0, 0}, {p.n, p.n});
    return parallel_reduce(on, AD_SUM, pairs, [=](Index i, Index j, Real &sum) {
      if (i == j) return;
      const Real inverse2 = 1 / atoms.distance_squared(i, j);
      const Real inverse6 = inverse2 * inverse2 * inverse2;
      sum += 2 * (inverse6 * inverse6 - inverse6);
    });
  }

  static Real burgers_flux(Real l, Real r) {
    return (l * l + r * r) / 4 - max(abs(l), abs(r)) * (r - l) / 2;
  }

  static Real burgers_model(Machine &on, const problem &p) {
    const int64_t n = p.n;
    const double dx = 1.0 / static_cast<double>(n);
    const box cells(0, n);
    Field v = on.inputs(n);
    for (int step = 0; step < BURGERS_STEPS; step++) {
      const Real top = parallel_reduce(on, AD_MAX, cells, [=](Index i) { return abs(v(i)); });
      const Real dt = 0.4 * dx / top;
      const Field next(on, n);
      parallel_for(on, cells, [=](Index i) {
        const Real left = v((i + n - 1) % n), right = v((i + 1) % n);
        next(i) = v(i) - dt / dx * (burgers_flux(v(i), right) - burgers_flux(left, v(i)));
      });
      v = next;
    }
    return dx * parallel_reduce(on, AD_SUM, cells,
                                [=](Index i, Real &sum) { sum += (v(i) - 1) * (v(i) - 1); });
  }

  static Real ocean_model(Machine &on, const problem &p) {
    const int64_t cells = p.n * p.n;
    const Field h = on.inputs(cells, OCEAN_LEVELS), w = on.inputs(p.edges, OCEAN_LEVELS);
    const Real drag = on.input();
    const Map from = on.map(p.a, p.edges), to = on.map(p.b, p.edges);
    const Map depth = on.map(p.depth, cells);
    const box<2> faces({0, 0}, {p.edges, OCEAN_LEVELS}), volumes({0, 0}, {cells, OCEAN_LEVELS});

    const Field kinetic(on, cells, OCEAN_LEVELS);
    parallel_for(on, faces, [=](Index e, Index k) {
      const Index a = from(e), b = to(e);
      if (k >= min(depth(a), depth(b))) return;
      const Real energy = w(e, k) * w(e, k) / 4;
      kinetic(a, k) += energy;
      kinetic(b, k) += energy;
    });

    const Field next = on.copy(h);
    parallel_for(on, faces, [=](Index e, Index k) {
      const Index a = from(e), b = to(e), bottom = min(depth(a), depth(b));
      if (k >= bottom) return;
      Real s = w(e, k);
      if (k == bottom - 1) s -= drag * sqrt(kinetic(a, k) + kinetic(b, k)) * s;
      const Real flux = 0.1 * s * (s > 0 ? h(a, k) : h(b, k));
      next(a, k) -= flux;
      next(b, k) += flux;
    });

    Real top, squares;
    const auto measure = [=](Index c, Index k, Real &most, Real &sum) {
      if (k >= depth(c)) return;
      most = max(most, next(c, k));
      sum += next(c, k) * next(c, k);
    };
    parallel_reduce(on, volumes, measure, into(AD_MAX, top), into(AD_SUM, squares));
    return top + squares / static_cast<double>(cells);
  }
};

// X(name) for each of them.
#define PARALLEL_WORKLOADS(X) \
  X(max) X(cfl) X(rosenbrock) X(lse) X(fit) X(springs) X(pairs) X(burgers) X(ocean)

}  // namespace loop_bodies

#endif
