// Second derivatives through each kind of kernel, and through checkpointed loops of them.
#ifndef ADFOLD_TESTS_SECOND_KERNELS_HPP
#define ADFOLD_TESTS_SECOND_KERNELS_HPP

#include "second/support.hpp"

// A step of nonlinear diffusion on a ring, in place.
inline void Diffuse(ad_tape *tape, ad_array u, int64_t n, real rate) {
  const ad_index i = ad_range(tape, 0, n);
  const real here = ad_at(u, i), next = ad_at(u, ad_wrap(ad_shift(i, 1), n));
  const ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, here + rate * (next * next - here * sqrt(here)), u, i);
  ad_kernel_run(kernel);
}

// Inputs 0 and 1 are a rate and a scalar state, and the rest an array's.
inline real CheckpointedDiffusion(ad_tape *tape, const Reals &x, size_t budget = 1 << 22) {
  ad_array u = Pack(tape, Reals(x.begin() + 2, x.end()));
  const ad_array source = Pack(tape, {x[0] * x[1]});
  real level = x[1], cost;
  const int64_t cells = Count(x) - 2;
  const ad_buffer state[] = {ad_buffer_arrays(1, &u), ad_buffer_scalars(1, &level)};
  const ad_buffer parameters[] = {ad_buffer_scalars(1, x.data()), ad_buffer_arrays(1, &source),
                                  ad_buffer_bytes(sizeof cells, &cells)};
  ad_time_loop loop = {};
  loop.size = sizeof loop, loop.budget = budget;
  loop.state_count = 2, loop.state = state, loop.parameter_count = 3, loop.parameters = parameters;
  loop.step = [](ad_step *step, void *) {
    const int64_t n = *static_cast<const int64_t *>(step->parameters[2].bytes);
    const ad_array field = *step->state[0].arrays;
    ad_real &height = *step->state[1].scalars;
    Diffuse(step->tape, field, n, 0.05 * real(*step->parameters[0].scalars));
    height = cos(real(height)) * ad_at(field, 0) + ad_at(*step->parameters[1].arrays, 0);
    step->cost = 0.1 * real(height) * ad_at(field, 1);
    step->done = step->number == 11;
    return AD_OK;
  };
  ad_checkpoint_loop(tape, &loop, &cost, nullptr, nullptr);
  return cost + level * Blend(Unpack(u, cells));
}

class SecondKernels : public OnExecutor {
 protected:
  Tape tape_{0, executor()};
};
ON_INTERPRETERS(SecondKernels);
class SecondKernelsLarge : public SecondKernels {};
ON_EVERY_EXECUTOR(SecondKernelsLarge);

TEST_P(SecondKernelsLarge, PassThroughStoresAndFolds) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    const ad_array u = Pack(tape, x), before = ad_array_copy(u);
    for (int step = 0; step < 2; step++) Diffuse(tape, u, Count(x), 0.1 * x[0]);
    const ad_index i = ad_range(tape, 0, Count(x));
    const real term = real(ad_at(u, i)) * ad_at(before, i);
    return real(ad_fold(AD_MAX, term, i)) * ad_fold(AD_LOGSUMEXP, term, i);
  };
  EXPECT_TRUE(MatchesDifferences(tape_, f, Noise(37)));
}

TEST_P(SecondKernels, PassThroughRecurrencesMasksAndLocations) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    const ad_array u = Pack(tape, x);
    const ad_index i = ad_range(tape, 0, Count(x));
    real element = ad_at(u, i), running;
    const auto step = [](const ad_real *previous, ad_real *next, void *term) {
      *next = sin(real(*previous)) * *static_cast<real *>(term) + 0.3;
    };
    ad_recur(i, AD_DIRECTION_DOWN, 1, x.data(), step, &running, &element);
    const ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_if(kernel, greater(element, 1.01), nullptr, running * running, u, i);
    ad_kernel_run(kernel);
    const real terms[] = {ad_at(u, i), exp(real(ad_at(u, ad_index_sub(Count(x) - 1, i))))};
    real winner[2];
    ad_fold_loc(AD_MIN, 2, terms, winner, nullptr, i);
    return winner[0] * winner[1] + Blend(Unpack(u, x.size()));
  };
  EXPECT_TRUE(MatchesDifferences(tape_, f, Noise(9)));
}

TEST_P(SecondKernels, PassThroughNestedFolds) {
  for (const ad_reducer *reducer : {AD_SUM, AD_PROD, AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2}) {
    const Function f = [&](ad_tape *tape, const Reals &x) {
      const ad_array a = ad_array_pack(tape, ad_shape(3, 4), x.data());
      const ad_index i = ad_range(tape, 0, 3), j = ad_range(tape, 0, 4);
      return ad_fold(AD_SUM, sin(real(ad_fold(reducer, ad_at(a, i, j), j))), i);
    };
    EXPECT_TRUE(MatchesDifferences(tape_, f, Noise(12))) << reducer->name;
  }
}

TEST_P(SecondKernels, PassThroughACheckpointedLoop) {
  EXPECT_TRUE(MatchesDifferences(
      tape_, [](ad_tape *tape, const Reals &x) { return CheckpointedDiffusion(tape, x); },
      Noise(7)));
}

// The sum of x^3 has the Hessian 6 x, and the gradient 3 x^2.
TEST_P(SecondKernels, TakeArraysThatCarryADirection) {
  const Numbers x = {1, 2, 3}, v = {0.5, -1, 2};
  Numbers product(3), gradient(3), slopes(3);
  const ad_array array = ad_array_borrow(tape_, ad_shape(3), x.data(), product.data());
  const ad_array plain = ad_array_copy(array);
  ASSERT_EQ(ad_array_direct(array, ad_array_input(tape_, ad_shape(3), v.data(), gradient.data())),
            AD_OK);
  const ad_index i = ad_range(tape_, 0, 3);
  const ad_array cubes = ad_map(pow(real(ad_at(array, i)), 3), i);
  EXPECT_EQ(ad_backward(tape_, ad_slope(ad_fold(AD_SUM, ad_at(cubes, i), i))), AD_OK);
  EXPECT_TRUE(AreNear(product, {3, -12, 36}));
  EXPECT_TRUE(AreNear(gradient, {3, 12, 27}));
  ad_array_values(ad_array_slope(cubes), slopes.data());
  EXPECT_TRUE(AreNear(slopes, {1.5, -12, 54}));
  ad_array_values(ad_array_slope(plain), slopes.data());
  EXPECT_EQ(slopes, Numbers(3));
  EXPECT_EQ(ad_backward(tape_, ad_fold(AD_SUM, ad_at(ad_array_undirected(cubes), i), i)), AD_OK);
  EXPECT_TRUE(AreNear(product, {3, 12, 27}));
}

TEST_P(SecondKernels, NameAReadOutOfRange) {
  Function f = [](ad_tape *tape, const Reals &x) {
    const ad_index i = ad_range(tape, 0, 3);
    return ad_fold(AD_SUM, exp(real(ad_at(Pack(tape, x), i))), i);
  };
  Numbers x = {1, 2}, hessian(4);
  EXPECT_EQ(ad_hessian(tape_, Call, 2, x.data(), nullptr, nullptr, hessian.data(), &f),
            AD_ERROR_RANGE);
  EXPECT_TRUE(tape_.Says("index 2 is outside")) << tape_.Message();
}

TEST(SecondThreadsLarge, GiveTheSameBitsOnAnyNumber) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    Reals y(x.size());
    adfold::parallel_for(tape, adfold::box(0, Count(x)),
                         [&](int64_t k) { y[k] = sin(x[k] * x[0]); });
    const ad_array u = Pack(tape, x);
    Diffuse(tape, u, Count(x), 0.1);
    const ad_index i = ad_range(tape, 0, Count(x));
    return adfold::parallel_reduce(tape, AD_LOGSUMEXP, adfold::box(1, Count(x)),
                                   [&](int64_t k) { return y[k] * y[k - 1]; }) *
           ad_fold(AD_NORM2, ad_at(u, i), i);
  };
  const Numbers x = Noise(40000), direction = Noise(x.size(), 1);
  EXPECT_EQ(Product(Tape(1, "simd"), f, x, direction), Product(Tape(3, "simd"), f, x, direction));
}

// Every term of the max is x y^2, and so no direction leaves the tie.
TEST_P(SecondKernels, AreFiniteAtATieBetweenCopies) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    const real cubic = x[0] * x[1] * x[1];
    const ad_array copies = Pack(tape, Reals(500, cubic));
    const ad_index i = ad_range(tape, 0, 500);
    return ad_fold(AD_MAX, ad_at(copies, i), i);
  };
  EXPECT_TRUE(AreNear(Hessian(tape_, f, {2, 3}), {0, 6, 6, 4}, 1e-12));
}

// This is 2 x^2. The two points meet the same kink from opposite sides, and their means give x^2.
TEST_P(SecondKernels, NeverLetDoubtsAtAKinkCancel) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    const ad_array u = Pack(tape, {x[0] * x[0], 0});
    const ad_index i = ad_range(tape, 0, 2);
    return ad_fold(AD_SUM, max(real(ad_at(u, i)), real(ad_at(u, ad_index_sub(1, i)))), i);
  };
  const double curvature = Hessian(tape_, f, {0})[0];
  EXPECT_TRUE(std::isnan(curvature) || curvature == 4) << curvature;
}

// This is 5 x^2. The kinks' doubts meet with the weights 1, -1, -1 and 1, and their means give x^2.
TEST_P(SecondKernels, NeverLetDoubtsCancelInAStencil) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    const real square = x[0] * x[0];
    const ad_array u = Pack(tape, {0, square, 0, -square, 0});
    const ad_index i = ad_range(tape, 0, 4);
    return square + ad_fold(AD_SUM, abs(real(ad_at(u, ad_shift(i, 1))) - ad_at(u, i)), i);
  };
  const double curvature = Hessian(tape_, f, {0})[0];
  EXPECT_TRUE(std::isnan(curvature) || curvature == 10) << curvature;
}

#endif
