// The ten workloads, written once for any scalar type: ordinary operators, unqualified math and the
// user's own OpenMP pragmas. The loops are those of scalar.c, so the two forms can be compared.
#ifndef ADFOLD_BENCH_CXX_TEMPLATES_HPP
#define ADFOLD_BENCH_CXX_TEMPLATES_HPP

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "form.h"

namespace templates {

using std::abs, std::exp, std::log, std::max, std::sin, std::sqrt;

template <class Real>
class models {
 public:
  explicit models(const problem &given) : x(given.inputs), p(given) {
    if (p.depth) prepare_ocean();
  }

  std::vector<Real> x;  // the inputs

  Real max_model() {
    Real top = -INFINITY;
#pragma omp parallel for reduction(max : top)
    for (int64_t i = 0; i < p.n; i++) top = max(top, x[i]);
    return top;
  }

  Real cfl_model() {
    const int64_t cells = p.n * p.n;
    const Real *h = x.data(), *hu = h + cells, *hv = hu + cells;
    Real top = -INFINITY;
#pragma omp parallel for reduction(max : top)
    for (int64_t k = 0; k < cells; k++)
      top = max(top, sqrt(hu[k] * hu[k] + hv[k] * hv[k]) / h[k] + sqrt(9.81 * h[k]));
    return top;
  }

  Real rosenbrock_model() {
    Real sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < p.n - 1; i++) {
      const Real valley = x[i + 1] - x[i] * x[i], offset = 1 - x[i];
      sum += 100 * (valley * valley) + offset * offset;
    }
    return sum;
  }

  Real lse_model() {
    const Real top = max_model();
    Real sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < p.n; i++) sum += exp(x[i] - top);
    return top + log(sum);
  }

  Real fit_model() {
    const Real &a = x[0], &b = x[1], &c = x[2], &d = x[3];
    Real sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < p.n; i++) {
      const Real residual = a * exp(-b * p.t[i]) * sin(c * p.t[i] + d) - p.y[i];
      sum += residual * residual;
    }
    return sum;
  }

  Real springs_model() {
    Real sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t e = 0; e < p.edges; e++) {
      const Real stretch = sqrt(distance_squared(p.n * p.n, p.a[e], p.b[e])) - 1;
      sum += stretch * stretch;
    }
    return sum;
  }

  Real pairs_model() {
    Real sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < p.n; i++)
      for (int64_t j = 0; j < p.n; j++) {
        if (j == i) continue;
        const Real inverse2 = 1 / distance_squared(p.n, i, j);
        const Real inverse6 = inverse2 * inverse2 * inverse2;
        sum += 2 * (inverse6 * inverse6 - inverse6);
      }
    return sum;
  }

  Real burgers_model() {
    const int64_t n = p.n;
    const double dx = 1.0 / static_cast<double>(n);
    cell.resize(n), face.resize(n);
    Real *v = cell.data(), *flux = face.data();
#pragma omp parallel for
    for (int64_t i = 0; i < n; i++) v[i] = x[i];

    for (int step = 0; step < BURGERS_STEPS; step++) {
      Real top = 0;
#pragma omp parallel for reduction(max : top)
      for (int64_t i = 0; i < n; i++) top = max(top, abs(v[i]));
      const Real dt = 0.4 * dx / top, ratio = dt / dx;
#pragma omp parallel for
      for (int64_t i = 0; i < n; i++) {
        const Real l = v[i], r = v[i + 1 < n ? i + 1 : 0];
        flux[i] = (l * l + r * r) / 4 - max(abs(l), abs(r)) * (r - l) / 2;
      }
#pragma omp parallel for
      for (int64_t i = 0; i < n; i++) v[i] -= ratio * (flux[i] - flux[i > 0 ? i - 1 : n - 1]);
    }

    Real sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < n; i++) sum += (v[i] - 1) * (v[i] - 1);
    return dx * sum;
  }

  Real ocean_model() {
    const int64_t cells = p.n * p.n;
#pragma omp parallel for
    for (int64_t c = 0; c < cells; c++) gather_energy(c);
#pragma omp parallel for
    for (int64_t e = 0; e < p.edges; e++) move_along(e);

    Real top = -INFINITY, squares = 0;
#pragma omp parallel for reduction(max : top) reduction(+ : squares)
    for (int64_t c = 0; c < cells; c++) {
      Real next[OCEAN_LEVELS];
      std::copy_n(&x[OCEAN_LEVELS * c], p.depth[c], next);
      for (int64_t k = first[c]; k < first[c + 1]; k++) {
        const int64_t e = edge[k];
        const double sign = p.a[e] == c ? -1 : 1;
        for (int l = 0, bottom = open_levels(e); l < bottom; l++)
          next[l] += sign * face[OCEAN_LEVELS * e + l];
      }
      for (int l = 0; l < p.depth[c]; l++) {
        top = max(top, next[l]);
        squares += next[l] * next[l];
      }
    }
    return top + squares / static_cast<double>(cells);
  }

  Real pendulum_model() {
    const double dt = 1e-4;
    Real theta = x[0], omega = x[1], g = x[2], c = x[3], cost = 0;
    for (int64_t step = 0; step < p.n; step++) {
      omega += dt * (-g * sin(theta) - c * omega);
      theta += dt * omega;
      cost += theta * theta * dt;
    }
    return cost;
  }

 private:
  Real distance_squared(int64_t points, int64_t i, int64_t j) const {
    const Real *y = x.data() + points, *z = y + points;
    const Real dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
    return dx * dx + dy * dy + dz * dz;
  }

  void prepare_ocean() {
    cell.resize(OCEAN_LEVELS * p.n * p.n), face.resize(OCEAN_LEVELS * p.edges);
    first.resize(p.n * p.n + 1), edge.resize(2 * p.edges);
    for (int64_t e = 0; e < p.edges; e++) first[p.a[e]]++, first[p.b[e]]++;
    std::partial_sum(first.begin(), first.end(), first.begin());
    for (int64_t e = p.edges - 1; e >= 0; e--) edge[--first[p.a[e]]] = edge[--first[p.b[e]]] = e;
  }

  int open_levels(int64_t e) const { return std::min(p.depth[p.a[e]], p.depth[p.b[e]]); }
  const Real *velocity(int64_t e) const { return &x[OCEAN_LEVELS * (p.n * p.n + e)]; }

  void gather_energy(int64_t c) {
    Real *kinetic = &cell[OCEAN_LEVELS * c];
    std::fill_n(kinetic, p.depth[c], 0);
    for (int64_t k = first[c]; k < first[c + 1]; k++) {
      const Real *w = velocity(edge[k]);
      for (int l = 0, bottom = open_levels(edge[k]); l < bottom; l++) kinetic[l] += w[l] * w[l] / 4;
    }
  }

  void move_along(int64_t e) {
    const int64_t a = OCEAN_LEVELS * p.a[e], b = OCEAN_LEVELS * p.b[e];
    const Real *w = velocity(e), &drag = x.back();
    for (int l = 0, bottom = open_levels(e); l < bottom; l++) {
      Real slowed = w[l];
      if (l == bottom - 1) slowed -= drag * sqrt(cell[a + l] + cell[b + l]) * slowed;
      face[OCEAN_LEVELS * e + l] = 0.1 * slowed * (slowed > 0 ? x[a + l] : x[b + l]);
    }
  }

  const problem p;
  std::vector<Real> cell, face;      // work fields
  std::vector<int64_t> first, edge;  // cell c has edge[first[c]] to edge[first[c + 1] - 1]
};

}  // namespace templates

#endif
