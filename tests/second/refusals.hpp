// What has no second derivatives, and misuse, give a named error and no number.
#ifndef ADFOLD_TESTS_SECOND_REFUSALS_HPP
#define ADFOLD_TESTS_SECOND_REFUSALS_HPP

#include "second/company.hpp"
#include "second/kernels.hpp"

inline void ExpectRefusal(Function f, const Numbers &x, ad_status status, const char *words) {
  Tape tape;
  Numbers gradient(x.size()), product(x.size());
  EXPECT_EQ(ad_hessian_vector(tape, Call, Count(x), x.data(), Noise(x.size()).data(), nullptr,
                              gradient.data(), product.data(), &f),
            status)
      << words;
  EXPECT_TRUE(tape.Says(words)) << tape.Message();
  EXPECT_TRUE(std::isnan(gradient[0]) && std::isnan(product[0]));
}

TEST(SecondRefusals, NameWhatLacksARule) {
  ad_primitive primitive = SquareTimes();
  primitive.second_partials = nullptr;
  ExpectRefusal([&](ad_tape *, const Reals &x) { return ad_primitive_call(&primitive, x.data()); },
                {1, 2}, AD_ERROR_UNSUPPORTED, "square_times");
  ExpectRefusal(
      [&](ad_tape *tape, Reals x) {
        const ad_index i = ad_range(tape, 0, 2);
        x[0] = ad_at(Pack(tape, x), i);
        return ad_fold(AD_SUM, ad_primitive_call(&primitive, x.data()), i);
      },
      {1, 2}, AD_ERROR_UNSUPPORTED, "square_times");
  ExpectRefusal([](ad_tape *, const Reals &x) { return ExternalExp(x[0], false); }, {1},
                AD_ERROR_UNSUPPORTED, "outside_exp");
  EXPECT_EQ(live_exponentials, 0);
  ExpectRefusal([](ad_tape *, const Reals &x) { return ad_gamma_p(x[0], x[1]); }, {1, 2},
                AD_ERROR_UNSUPPORTED, "gamma_p");
#ifdef ADFOLD_HAVE_LAPACK
  ExpectRefusal(
      [](ad_tape *tape, Reals x) {
        ad_dense_function(
            tape, [](ad_real y, void *) { return ad_exp(y); }, 1, x.data(), x.data(), nullptr);
        return x[0];
      },
      {1}, AD_ERROR_UNSUPPORTED, "ad_dense_function");
#endif
}

// The first two derivatives of x^2 at 0 tell it from the constant, though the first does not.
TEST(SecondRefusals, AShortCutThatLosesOnlyCurvatureIsNamed) {
  ExpectRefusal([](ad_tape *, const Reals &x) { return x[0] * x[0] == 0 ? real(0) : x[0] * x[0]; },
                {0}, AD_ERROR_BRANCH, "refusals.hpp");
  ExpectRefusal(
      [](ad_tape *, const Reals &x) { return ad_branch(x[0] * x[0]) ? x[0] * x[0] : real(0); }, {0},
      AD_ERROR_BRANCH, "refusals.hpp");
  const Function harmless = [](ad_tape *, const Reals &x) {
    return x[0] * x[1] == x[1] * x[0] && x[0] < x[1] ? x[0] * x[0] : real(0);
  };
  EXPECT_EQ(Hessian(Tape(), harmless, {1, 2}), (Numbers{2, 0, 0, 0}));
}

TEST(SecondRefusals, ADriverInsideAnotherIsRightOrNamed) {
  const Function apart = [](ad_tape *tape, const Reals &x) {
    return Hessian(tape, [](ad_tape *, const Reals &y) { return y[0] * y[0] * y[0]; }, {2})[0] *
           x[0] * x[0];
  };
  EXPECT_EQ(Hessian(Tape(), apart, {1}), Numbers{24});
  const Function entangled = [](ad_tape *tape, const Reals &x) {
    Function inner = [&](ad_tape *, const Reals &y) { return x[0] * y[0] * y[0]; };
    double point = 1, hessian = 0;
    EXPECT_EQ(ad_hessian(tape, Call, 1, &point, nullptr, nullptr, &hessian, &inner), AD_ERROR_TAPE);
    EXPECT_NE(ad_gradient(tape, Call, 1, &point, nullptr, &hessian, &inner), AD_OK);
    return x[0];
  };
  Hessian(Tape(), entangled, {1});
  ExpectRefusal([](ad_tape *tape, const Reals &x) { return x[0] * ad_directed(tape, 1, 1); }, {1},
                AD_ERROR_UNSUPPORTED, "third derivatives");
  ExpectRefusal([](ad_tape *, const Reals &x) { return x[0] * ad_dual(1, 1); }, {1}, AD_ERROR_MODE,
                "");
}

TEST(SecondRefusals, ADirectedValueGoesStaleAndIsNotSwept) {
  Tape tape, other;
  const real x = ad_directed(tape, ad_input(tape, 2), 1);
  EXPECT_EQ(x.status(), AD_OK);
  EXPECT_EQ(ad_backward(tape, x * x), AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(tape.Says("ad_slope")) << tape.Message();
  EXPECT_EQ(ad_real_status(ad_directed(tape, x, 1)), AD_ERROR_UNSUPPORTED);
  EXPECT_EQ((x * ad_directed(other, 1, 1)).status(), AD_ERROR_TAPE);
  EXPECT_EQ(ad_real_status(ad_directed(nullptr, 1, 1)), AD_ERROR_ARGUMENT);
  ad_tape_reset(tape);
  const real fresh = ad_directed(tape, ad_input(tape, 2), 1);
  EXPECT_EQ((fresh * x).status(), AD_ERROR_STALE);
  EXPECT_EQ(ad_real_status(ad_slope(x)), AD_ERROR_STALE);
  EXPECT_EQ(
      ad_array_direct(ad_array_filled(tape, ad_shape(2), 0), ad_array_filled(tape, ad_shape(3), 0)),
      AD_ERROR_SHAPE);
}

TEST(SecondRefusals, AnyShortageOfMemoryIsNamedLarge) {
  Function f = [](ad_tape *tape, const Reals &x) {
    return CheckpointedDiffusion(tape, x) * SolveSmallSystem(tape, x, 2);
  };
  const Numbers x = {1.4, 0.7, 0.6, 1.2, 1, 0.8}, wanted = Product(Tape(1, "simd"), f, x, x);
  Numbers product(x.size());
  ad_status status = AD_ERROR_MEMORY;
  for (size_t limit = 1; status == AD_ERROR_MEMORY; limit += 1500 + limit / 100)
    status = ad_hessian_vector(Tape(1, "simd", limit), Call, 6, x.data(), x.data(), nullptr,
                               nullptr, product.data(), &f);
  EXPECT_EQ(status, AD_OK);
  EXPECT_TRUE(AreNear(product, wanted));
}

// The step writes to a scalar parameter, or stores into one that is an array.
TEST(SecondRefusals, AStepMayNotWriteADirectedParameter) {
  for (bool is_array : {false, true})
    ExpectRefusal(
        [&](ad_tape *tape, const Reals &x) {
          real level = x[0];
          const ad_array rates = Pack(tape, {x[1]});
          const ad_buffer state = ad_buffer_scalars(1, &level);
          const ad_buffer rate =
              is_array ? ad_buffer_arrays(1, &rates) : ad_buffer_scalars(1, &x[1]);
          ad_time_loop loop = {};
          loop.size = sizeof loop, loop.budget = 1 << 22;
          loop.state_count = 1, loop.state = &state, loop.parameter_count = 1,
          loop.parameters = &rate;
          loop.step = [](ad_step *step, void *) {
            const ad_buffer given = *step->parameters;
            if (step->number == 2 && given.scalars) *given.scalars = ad_mul(2, *given.scalars);
            if (step->number == 2 && given.arrays) Diffuse(step->tape, *given.arrays, 1, 0.1);
            ad_real &now = *step->state->scalars;
            now = ad_mul(now, given.scalars ? *given.scalars : ad_at(*given.arrays, 0));
            step->done = step->number == 4;
            return AD_OK;
          };
          ad_checkpoint_loop(tape, &loop, nullptr, nullptr, nullptr);
          return level;
        },
        {1, 2}, AD_ERROR_ARGUMENT,
        is_array ? "changed a parameter's array" : "changed a parameter's scalar");
}

// The function passes over the status of ad_array_unpack, which never fails at first order.
TEST(SecondRefusals, AreNotLostInUnpacking) {
  ad_primitive primitive = SquareTimes();
  primitive.second_partials = nullptr;
  Function f = [&](ad_tape *tape, const Reals &x) {
    const ad_index i = ad_range(tape, 0, 1);
    const ad_real operands[] = {ad_at(Pack(tape, {x[0]}), i), ad_constant(1)};
    return Unpack(ad_map(ad_primitive_call(&primitive, operands), i), 1)[0] + x[1] * x[1];
  };
  ExpectRefusal(f, {1, 2}, AD_ERROR_UNSUPPORTED, "square_times");
  EXPECT_EQ(Product(Tape(), f, {1, 2}, {0, 1}), (Numbers{0, 2}));
}

// The root of x + max(x, 0) + x^2 = a. Away from the kink, x'' = -2 / (2 + 2 x)^3.
TEST(SecondRefusals, AnImplicitFunctionAtAKink) {
  const Function f = [](ad_tape *tape, const Reals &a) {
    const ad_buffer parameter = ad_buffer_scalars(1, a.data());
    ad_implicit_function root = {};
    root.size = sizeof root, root.parameter_count = 1, root.parameters = &parameter;
    root.residual = [](ad_evaluation *at, void *) {
      const real x = *at->x;
      *at->y = x + max(x, 0) + x * x - *at->parameters->scalars;
      return AD_OK;
    };
    const double solution = std::sqrt(1 + ad_value(a[0])) - 1;
    real x;
    ad_implicit(tape, &root, 1, &solution, &x, nullptr);
    return x;
  };
  ExpectRefusal(f, {0}, AD_ERROR_UNSUPPORTED, "a kink at the solution");
  EXPECT_TRUE(AreNear(Hessian(Tape(), f, {3}), {-1.0 / 32}, 1e-10));
}

#endif
