// Time loops that are made of closures.
#ifndef ADFOLD_TESTS_CHECKPOINT_SUPPORT_HPP
#define ADFOLD_TESTS_CHECKPOINT_SUPPORT_HPP

#include <gtest/gtest.h>
#include <cmath>
#include <functional>
#include <vector>

#include "support/tape.hpp"

namespace checkpoints {

inline constexpr size_t kAmple = size_t{64} << 20;

// A loop whose callbacks are closures.
struct Loop {
  std::function<ad_status(ad_step *)> step;
  std::function<ad_status(const ad_progress &)> progress;
  std::vector<ad_buffer> state, parameters;
  size_t budget = kAmple;
  ad_real cost = {};
  int64_t steps = 0, checkpoints = 0, destroyed = 0;

  ad_time_loop Describe() const {
    ad_time_loop loop = {};
    loop.size = sizeof loop;
    loop.budget = budget;
    loop.state_count = static_cast<int64_t>(state.size());
    loop.state = state.data();
    loop.parameter_count = static_cast<int64_t>(parameters.size());
    loop.parameters = parameters.data();
    loop.step = [](ad_step *s, void *data) { return static_cast<Loop *>(data)->step(s); };
    loop.progress = [](const ad_progress *p, void *data) {
      Loop *self = static_cast<Loop *>(data);
      self->checkpoints = p->checkpoints;
      return self->progress ? self->progress(*p) : AD_OK;
    };
    loop.destroy = [](void *data) { static_cast<Loop *>(data)->destroyed++; };
    return loop;
  }

  ad_status Run(ad_tape *tape) {
    ad_time_loop loop = Describe();
    return ad_checkpoint_loop(tape, &loop, &cost, &steps, this);
  }

  // The same steps, straight on the user's tape and buffers.
  ad_status RunWhole(ad_tape *tape) {
    ad_status status = AD_OK;
    cost = ad_constant(0);
    for (bool done = false; !done && status == AD_OK; steps++) {
      ad_step s = {tape, steps, false, state.data(), parameters.data(), {}, false};
      status = step(&s);
      cost = ad_add(cost, s.cost);
      done = s.done;
    }
    return status;
  }
};

inline ad_real Total(ad_tape *tape, ad_array array) {
  ad_index i = ad_range(tape, 0, ad_array_shape(array).extents[0]);
  return ad_fold(AD_SUM, ad_square(ad_at(array, i)), i);
}

// A leapfrog wave in all three forms: two arrays that swap, scalars, a clock in bytes, a mesh, and
// parameters of each kind. How long it runs depends on its state.
struct Wave {
  static constexpr int64_t kCells = 600, kInputs = 3 * kCells + 3;
  ad_array fields[2] = {}, medium[2] = {}, neighbor = {};
  ad_real probes[2] = {}, constants[2] = {};
  double clock = 0, end = 2;
  Loop loop;

  explicit Wave(ad_tape *tape) {
    std::vector<int32_t> next(kCells);
    for (int k = 0; k < kCells; k++) next[k] = static_cast<int32_t>((7 * k + 1) % kCells);
    neighbor = ad_array_int32(tape, ad_shape(kCells), next.data());
    loop.state = {ad_buffer_arrays(2, fields), ad_buffer_bytes(sizeof clock, &clock),
                  ad_buffer_scalars(2, probes)};
    loop.parameters = {ad_buffer_scalars(2, constants), ad_buffer_arrays(2, medium),
                       ad_buffer_bytes(sizeof end, &end)};
    loop.step = [this](ad_step *s) { return Step(s); };
  }

  static ad_real Swell(const ad_point *point, void *data) {
    return ad_sin(ad_mul(*static_cast<ad_real *>(data), static_cast<double>(point->index[0])));
  }

  ad_status Step(ad_step *s) const {
    ad_array *u = s->state[0].arrays;
    ad_real *probe = s->state[2].scalars;
    const ad_real *c = s->parameters[0].scalars;
    const ad_array *m = s->parameters[1].arrays;
    ad_index i = ad_range(s->tape, 0, kCells);
    ad_real here = ad_at(u[1], i), pull = ad_sub(ad_at(u[1], ad_lookup(neighbor, i)), here);
    ad_real push = ad_mul(ad_mul(ad_at(m[0], i), ad_at(m[1], i)), ad_mul(c[0], ad_sin(pull)));
    ad_array next = ad_map(ad_add(ad_mul(0.5, ad_add(here, ad_at(u[0], i))), push), i);
    ad_kernel boundary = ad_kernel_begin(s->tape);
    ad_store(boundary, probe[0], u[1], 0);
    ad_kernel_run(boundary);
    u[0] = u[1];
    u[1] = next;

    ad_real swell = ad_parallel_reduce(s->tape, AD_SUM, ad_box_1d(0, 5), Swell, &probe[1]);
    probe[1] = ad_add(ad_mul(c[1], probe[1]), ad_mul(0.01, ad_at(next, 3)));
    probe[0] = ad_mul(0.1, ad_mul(swell, c[0]));
    s->cost = ad_mul(probe[1], Total(s->tape, next));
    double *time = static_cast<double *>(s->state[1].bytes);
    *time += 0.05 + 0.01 * std::fabs(ad_value(probe[0]));
    s->done = *time >= *static_cast<const double *>(s->parameters[2].bytes);
    return AD_OK;
  }

  // One parameter is borrowed backwards. With no gradient the inputs are duals or constants.
  void Start(ad_tape *tape, const double *x, double *gradient, const double *tangents) {
    ad_array *arrays[] = {&fields[0], &fields[1], &medium[0]};
    for (int k = 0; k < 3; k++) {
      ad_shape shape = k < 2 ? ad_shape(kCells) : ad_shape_strided(ad_shape(kCells), -1);
      int64_t first = k < 2 ? k * kCells : 3 * kCells - 1;
      *arrays[k] =
          tangents ? ad_array_dual(tape, shape, x + first, tangents + first)
                   : ad_array_borrow(tape, shape, x + first, gradient ? gradient + first : nullptr);
    }
    medium[1] = ad_array_filled(tape, ad_shape(kCells), 0.5);
    ad_real *scalars[] = {&probes[1], &constants[0], &constants[1]};
    for (int64_t k = 3 * kCells; k < kInputs; k++)
      *scalars[k - 3 * kCells] = tangents   ? ad_dual(x[k], tangents[k])
                                 : gradient ? ad_input(tape, x[k])
                                            : ad_constant(x[k]);
  }

  ad_real Result(ad_tape *tape) const {
    ad_real last = ad_add(Total(tape, fields[0]), ad_mul(3, Total(tape, fields[1])));
    return ad_add(ad_add(last, ad_mul(probes[0], probes[1])), loop.cost);
  }
};

// x becomes rate * x in each step. Ballast in the state sets what a checkpoint costs.
struct Growth {
  ad_real x, rate;
  std::vector<char> ballast;
  int64_t length, calls = 0, first_runs = 0;
  Loop loop;
  Tape tape;  // last, since its destruction calls the loop back
  ad_real start;

  explicit Growth(int64_t steps, size_t ballast_bytes = 0) : ballast(ballast_bytes), length(steps) {
    start = x = ad_input(tape, 2);
    rate = ad_input(tape, 1.01);
    loop.state = {ad_buffer_scalars(1, &x),
                  ad_buffer_bytes(static_cast<int64_t>(ballast_bytes), ballast.data())};
    loop.parameters = {ad_buffer_scalars(1, &rate)};
    loop.step = [this](ad_step *s) { return Step(s); };
  }

  ad_status Step(ad_step *s) {
    calls++;
    first_runs += !s->is_replay;
    s->cost = *s->state[0].scalars;
    *s->state[0].scalars = ad_mul(s->cost, *s->parameters[0].scalars);
    s->done = s->number + 1 == length;
    return AD_OK;
  }

  // Runs the loop with something more at the end of each step.
  ad_status RunWith(const std::function<ad_status(ad_step *)> &more) {
    loop.step = [this, more](ad_step *s) { return Step(s), more(s); };
    return loop.Run(tape);
  }

  void ExpectGradient() {
    ASSERT_EQ(ad_backward(tape, x), AD_OK) << tape.Message();
    double n = static_cast<double>(length), power = std::pow(1.01, n);
    EXPECT_NEAR(ad_adjoint(tape, start), power, 1e-11 * power);
    EXPECT_NEAR(ad_adjoint(tape, rate), 2 * n * power / 1.01, 1e-11 * n * power);
  }
};

}  // namespace checkpoints

#endif
