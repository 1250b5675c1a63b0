// The workloads in Adept 2, as its users write them: the plain serial loops on adouble, with whole
// formulas as single statements so that its expression templates can work.
#include <adept.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "form.h"

namespace {

using adept::adouble;

struct Work {
  adept::Stack stack;
  std::vector<adouble> x, first, second;  // the inputs, and two work fields

  Work(int64_t inputs, int64_t field) : x(inputs), first(field), second(field) {}
};

adouble Max(const problem &p, Work &work) {
  adouble top = -INFINITY;
  for (int64_t i = 0; i < p.n; i++) top = max(top, work.x[i]);
  return top;
}

adouble Cfl(const problem &p, Work &work) {
  int64_t cells = p.n * p.n;
  const adouble *h = work.x.data(), *hu = h + cells, *hv = hu + cells;
  adouble top = -INFINITY;
  for (int64_t k = 0; k < cells; k++)
    top = max(top, sqrt(hu[k] * hu[k] + hv[k] * hv[k]) / h[k] + sqrt(9.81 * h[k]));
  return top;
}

adouble Rosenbrock(const problem &p, Work &work) {
  const adouble *x = work.x.data();
  adouble sum = 0.0;
  for (int64_t i = 0; i < p.n - 1; i++) {
    adouble valley = x[i + 1] - x[i] * x[i];
    sum += 100.0 * valley * valley + (1.0 - x[i]) * (1.0 - x[i]);
  }
  return sum;
}

adouble Lse(const problem &p, Work &work) {
  adouble top = Max(p, work), sum = 0.0;
  for (int64_t i = 0; i < p.n; i++) sum += exp(work.x[i] - top);
  return top + log(sum);
}

adouble Fit(const problem &p, Work &work) {
  const adouble &a = work.x[0], &b = work.x[1], &c = work.x[2], &d = work.x[3];
  adouble sum = 0.0;
  for (int64_t i = 0; i < p.n; i++) {
    adouble residual = a * exp(-b * p.t[i]) * sin(c * p.t[i] + d) - p.y[i];
    sum += residual * residual;
  }
  return sum;
}

adouble Springs(const problem &p, Work &work) {
  int64_t nodes = p.n * p.n;
  const adouble *x = work.x.data(), *y = x + nodes, *z = y + nodes;
  adouble sum = 0.0;
  for (int64_t e = 0; e < p.edges; e++) {
    int a = p.a[e], b = p.b[e];
    adouble dx = x[a] - x[b], dy = y[a] - y[b], dz = z[a] - z[b];
    adouble stretch = sqrt(dx * dx + dy * dy + dz * dz) - 1.0;
    sum += stretch * stretch;
  }
  return sum;
}

adouble Pairs(const problem &p, Work &work) {
  const adouble *x = work.x.data(), *y = x + p.n, *z = y + p.n;
  adouble sum = 0.0;
  for (int64_t i = 0; i < p.n; i++)
    for (int64_t j = 0; j < p.n; j++) {
      if (j == i) continue;
      adouble dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
      adouble inverse2 = 1.0 / (dx * dx + dy * dy + dz * dz);
      adouble inverse6 = inverse2 * inverse2 * inverse2;
      sum += 2.0 * (inverse6 * inverse6 - inverse6);
    }
  return sum;
}

adouble Burgers(const problem &p, Work &work) {
  int64_t n = p.n;
  double dx = 1.0 / static_cast<double>(n);
  adouble *v = work.first.data(), *flux = work.second.data();
  for (int64_t i = 0; i < n; i++) v[i] = work.x[i];
  for (int step = 0; step < BURGERS_STEPS; step++) {
    adouble top = 0.0;
    for (int64_t i = 0; i < n; i++) top = max(top, abs(v[i]));
    adouble dt = 0.4 * dx / top, ratio = dt / dx;
    for (int64_t i = 0; i < n; i++) {
      const adouble &l = v[i], &r = v[i + 1 < n ? i + 1 : 0];
      flux[i] = (l * l + r * r) / 4.0 - max(abs(l), abs(r)) * (r - l) / 2.0;
    }
    for (int64_t i = 0; i < n; i++) v[i] -= ratio * (flux[i] - flux[i > 0 ? i - 1 : n - 1]);
  }
  adouble sum = 0.0;
  for (int64_t i = 0; i < n; i++) sum += (v[i] - 1.0) * (v[i] - 1.0);
  return dx * sum;
}

adouble Ocean(const problem &p, Work &work) {
  int64_t cells = p.n * p.n;
  auto at = [](int64_t column, int level) { return OCEAN_LEVELS * column + level; };
  auto open_levels = [&p](int64_t e) { return std::min(p.depth[p.a[e]], p.depth[p.b[e]]); };
  const adouble *h = work.x.data(), *w = h + at(cells, 0), &drag = work.x.back();
  adouble *kinetic = work.first.data(), *next = work.second.data();
  for (int64_t c = 0; c < cells; c++)
    for (int l = 0; l < p.depth[c]; l++) {
      kinetic[at(c, l)] = 0.0;
      next[at(c, l)] = h[at(c, l)];
    }

  for (int64_t e = 0; e < p.edges; e++)
    for (int l = 0, bottom = open_levels(e); l < bottom; l++) {
      adouble energy = w[at(e, l)] * w[at(e, l)] / 4.0;
      kinetic[at(p.a[e], l)] += energy;
      kinetic[at(p.b[e], l)] += energy;
    }

  for (int64_t e = 0; e < p.edges; e++)
    for (int l = 0, bottom = open_levels(e); l < bottom; l++) {
      int64_t a = at(p.a[e], l), b = at(p.b[e], l);
      adouble slowed = w[at(e, l)];
      // Adept has no strong zero, so water at rest needs a guard.
      if (l == bottom - 1 && kinetic[a] + kinetic[b] > 0.0)
        slowed -= drag * sqrt(kinetic[a] + kinetic[b]) * slowed;
      adouble flux = 0.1 * slowed * h[slowed > 0.0 ? a : b];
      next[a] -= flux;
      next[b] += flux;
    }

  adouble top = -INFINITY, sum = 0.0;
  for (int64_t c = 0; c < cells; c++)
    for (int l = 0; l < p.depth[c]; l++) {
      top = max(top, next[at(c, l)]);
      sum += next[at(c, l)] * next[at(c, l)];
    }
  return top + sum / static_cast<double>(cells);
}

adouble Pendulum(const problem &p, Work &work) {
  const double dt = 1e-4;
  const adouble &g = work.x[2], &c = work.x[3];
  adouble theta = work.x[0], omega = work.x[1], cost = 0.0;
  for (int64_t step = 0; step < p.n; step++) {
    omega += dt * (-g * sin(theta) - c * omega);
    theta += dt * omega;
    cost += theta * theta * dt;
  }
  return cost;
}

template <adouble (*Model)(const problem &, Work &)>
double Evaluate(void *state, const problem *p, ad_tape * /*tape*/, double *gradient) {
  Work &work = *static_cast<Work *>(state);
  auto inputs = static_cast<adept::Index>(p->inputs);
  adept::set_values(work.x.data(), inputs, p->x);
  work.stack.new_recording();
  adouble result = Model(*p, work);
  result.set_gradient(1.0);
  work.stack.compute_adjoint();
  adept::get_gradients(work.x.data(), inputs, gradient);
  return result.value();
}

void *Setup(const problem *p, ad_tape * /*tape*/) { return new Work(p->inputs, 0); }
void *BurgersSetup(const problem *p, ad_tape * /*tape*/) { return new Work(p->inputs, p->n); }
void *OceanSetup(const problem *p, ad_tape * /*tape*/) {
  return new Work(p->inputs, OCEAN_LEVELS * p->n * p->n);
}
void Teardown(void *state) { delete static_cast<Work *>(state); }
size_t Bytes(const void *state) { return static_cast<const Work *>(state)->stack.memory(); }

const form_entry entries[] = {
    {"max", Setup, Evaluate<Max>, Teardown},
    {"cfl", Setup, Evaluate<Cfl>, Teardown},
    {"rosenbrock", Setup, Evaluate<Rosenbrock>, Teardown},
    {"lse", Setup, Evaluate<Lse>, Teardown},
    {"fit", Setup, Evaluate<Fit>, Teardown},
    {"springs", Setup, Evaluate<Springs>, Teardown},
    {"pairs", Setup, Evaluate<Pairs>, Teardown},
    {"burgers", BurgersSetup, Evaluate<Burgers>, Teardown},
    {"ocean", OceanSetup, Evaluate<Ocean>, Teardown},
    {"pendulum", Setup, Evaluate<Pendulum>, Teardown},
    {},
};

}  // namespace

extern "C" const form adept_form = {"adept",
                                    entries,
                                    /*uses_executor=*/false,
                                    /*same_bits=*/false,
                                    /*serial=*/true,
                                    Bytes};
