// Checkpointed loops within each other, drivers and parallel loops.
#ifndef ADFOLD_TESTS_CHECKPOINT_COMPANY_HPP
#define ADFOLD_TESTS_CHECKPOINT_COMPANY_HPP

#include "checkpoint/support.hpp"

namespace checkpoints {

TEST(Checkpoint, LoopsNest) {
  Growth g(12);
  auto twice = [](ad_step *s) {
    *s->state[0].scalars = ad_mul(*s->state[0].scalars, *s->parameters[0].scalars);
    s->done = s->number == 1;
    return AD_OK;
  };
  Loop inner;
  inner.step = twice;
  inner.budget = 200000;
  g.loop.step = [&](ad_step *s) {
    inner.state = {s->state[0]};
    inner.parameters = {s->parameters[0]};
    s->done = s->number == 5;
    return inner.Run(s->tape);
  };
  ASSERT_EQ(g.loop.Run(g.tape), AD_OK) << g.tape.Message();
  g.ExpectGradient();
  ad_tape_reset(g.tape);
}

// The buffers and the loop's struct are gone by the time of the sweep.
inline ad_real Pendulum(ad_tape *tape, int64_t, const ad_real *x, void *) {
  ad_real motion[] = {x[0], x[1]}, cost;
  ad_buffer state = ad_buffer_scalars(2, motion), parameters = ad_buffer_scalars(1, x + 2);
  ad_time_loop loop = {sizeof loop, nullptr, kAmple, 1, &state, 1, &parameters, nullptr, nullptr};
  loop.step = [](ad_step *s, void *) {
    ad_real *y = s->state[0].scalars;
    y[1] = ad_sub(y[1], ad_mul(0.01, ad_mul(*s->parameters[0].scalars, ad_sin(y[0]))));
    y[0] = ad_add(y[0], ad_mul(0.01, y[1]));
    s->cost = ad_square(y[0]);
    s->done = s->number == 39;
    return AD_OK;
  };
  ad_checkpoint_loop(tape, &loop, &cost, nullptr, nullptr);
  return ad_add(cost, motion[1]);
}

TEST(Checkpoint, PassesTheFiniteDifferenceCheck) {
  Tape tape;
  const double x[] = {1, 0.2, 9.81};
  ad_gradient_report result;
  ASSERT_EQ(ad_check_gradient(tape, Pendulum, 3, x, nullptr, &result, nullptr), AD_OK);
  EXPECT_EQ(result.verdict, AD_CHECK_PASSED) << result.message;
}

TEST(Checkpoint, AnEnsembleOfLoopsRunsInAParallelLoop) {
  struct Ensemble {
    Tape tape{2};
    ad_real x[3], results[8];
  } e;
  const double x[] = {1, 0.2, 9.81};
  double alone[3];
  ASSERT_EQ(ad_gradient(e.tape, Pendulum, 3, x, nullptr, alone, nullptr), AD_OK);
  ad_inputs(e.tape, 3, x, e.x);
  auto member = [](const ad_point *point, void *data) {
    Ensemble *all = static_cast<Ensemble *>(data);
    all->results[point->index[0]] = Pendulum(all->tape, 3, all->x, nullptr);
  };
  ASSERT_EQ(ad_parallel_for(e.tape, ad_box_1d(0, 8), member, &e), AD_OK);
  ASSERT_EQ(ad_backward(e.tape, ad_reduce(AD_SUM, 8, e.results)), AD_OK) << e.tape.Message();
  for (int k = 0; k < 3; k++) EXPECT_NEAR(ad_adjoint(e.tape, e.x[k]), 8 * alone[k], 1e-11);
}

inline ad_real Gathered(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  ad_index i = ad_range(tape, 0, 3);
  ad_index where = ad_lookup(*static_cast<ad_array *>(data), i);
  return ad_fold(AD_SUM, ad_square(ad_at(ad_array_pack(tape, ad_shape(n), x), where)), i);
}

TEST(PrivateTape, ADriverSparesArraysRangesAndKernelsAndReadsIndexMaps) {
  enum { kNothing, kArray, kRange, kKernel, kKinds };
  for (int kind = 0; kind < kKinds; kind++) {
    const int32_t places[] = {1, 0, 1};
    double x[] = {2, 5}, gradient[2], own_gradient[2];
    Tape tape;
    ad_array map = ad_array_int32(tape, ad_shape(3), places), array = {};
    ad_index range = {};
    if (kind == kArray) array = ad_array_filled(tape, ad_shape(2), 3);
    if (kind >= kRange) range = ad_range(tape, 0, 2);
    if (kind == kKernel)
      array = ad_map(ad_mul(3, ad_at(ad_array_input(tape, ad_shape(2), x, own_gradient), range)),
                     range);

    ASSERT_EQ(ad_gradient(tape, Gathered, 2, x, nullptr, gradient, &map), AD_OK) << tape.Message();
    EXPECT_EQ(gradient[0], 4);
    EXPECT_EQ(gradient[1], 20);
    EXPECT_EQ(ad_index_status(range), AD_OK);
    if (kind != kArray && kind != kKernel) continue;
    ASSERT_EQ(ad_array_status(array), AD_OK);
    ASSERT_EQ(ad_backward(tape, Total(tape, array)), AD_OK);
    EXPECT_TRUE(kind == kArray || own_gradient[1] == 90);
  }
}

}  // namespace checkpoints

#endif
