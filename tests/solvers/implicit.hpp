// The derivatives of implicit functions.
#ifndef ADFOLD_TESTS_SOLVERS_IMPLICIT_HPP
#define ADFOLD_TESTS_SOLVERS_IMPLICIT_HPP

#include "solvers/problems.hpp"

namespace solvers {

const Function explicit_chain = [](ad_tape *, const Reals &p) { return Mixed(Chain(p)); };

TEST(Implicit, DifferentiatesARootThatNoIterationReached) {
  EXPECT_TRUE(
      HasGradient([](ad_tape *tape, const Reals &p) { return Root(tape, p[0]); }, {4}, {0.25}));
}

TEST(Implicit, NeedsNoTapeForScalars) {
  EXPECT_EQ(ad_tangent(Root(nullptr, ad_dual(4, 1))), 0.25);
  const Numbers p = Random(300, 1);
  auto f = [](ad_tape *, const Reals &x) {
    return Mixed(ImplicitChain(nullptr, x, ChainSolution(x)));
  };
  EXPECT_TRUE(HasGradient(f, p, GradientOf(explicit_chain, p)));
}

TEST(Implicit, IsRightAtEverySizeAndByEveryMethod) {
  for (const size_t n : {1, 3, 9, 40, 260})
    for (const ad_method method : {AD_METHOD_DEFAULT, AD_METHOD_DIRECT, AD_METHOD_KRYLOV}) {
      if (n > 200 && method == AD_METHOD_DIRECT) continue;
      const Numbers p = Random(n, 2);
      const ad_solver solver = WithMethod(method);
      auto f = [&](ad_tape *tape, const Reals &x) {
        return Mixed(ImplicitChain(tape, x, ChainSolution(x), &solver));
      };
      EXPECT_TRUE(HasGradient(f, p, GradientOf(explicit_chain, p))) << n << " by " << method;
    }
}

TEST(Implicit, DifferentiatesAFixedPoint) {
  for (const size_t n : {2, 20, 220}) {
    auto map = [n](const real *x, const real *p, real *y) {
      for (size_t k = 0; k < n; k++) y[k] = asinh(p[k] + (k > 0 ? x[k - 1] / 2 : real(0)));
    };
    auto f = [&](ad_tape *tape, const Reals &p) {
      return Mixed(adfold::fixed_point(tape, map, ChainSolution(p), p));
    };
    const Numbers p = Random(n, 3);
    EXPECT_TRUE(HasGradient(f, p, GradientOf(explicit_chain, p))) << n;
  }
}

// The iteration x = p x^2 runs away from its fixed point 1 / p, and so would that of its adjoint.
TEST(Implicit, DifferentiatesAFixedPointThatRepels) {
  auto f = [](ad_tape *tape, const Reals &given) {
    auto map = [](const real *x, const real *p, real *y) { y[0] = p[0] * x[0] * x[0]; };
    return adfold::fixed_point(tape, map, {0.5}, given)[0];
  };
  EXPECT_TRUE(HasGradient(f, {2}, {-0.25}));
}

TEST(Implicit, TakesTheUsersSolverOnceForEachSweep) {
  const Numbers p = Random(30, 4);
  int transposed = 0;
  auto f = [&](ad_tape *tape, const Reals &x) {
    const adfold::solver solver([&](const ad_system &system) {
      EXPECT_EQ(Numbers(system.numbers, system.numbers + system.n), p);
      transposed += system.transposed;
      SolveChain(system);
    });
    return Mixed(ImplicitChain(tape, x, ChainSolution(x), solver));
  };
  EXPECT_TRUE(HasGradient(f, p, GradientOf(explicit_chain, p)));
  EXPECT_EQ(transposed, 2);
}

TEST(Implicit, TakesARoughSolverAsAPreconditioner) {
  const Numbers p = Random(120, 4);
  auto f = [&](ad_tape *tape, const Reals &x) {
    ad_solver options = WithMethod(AD_METHOD_KRYLOV);
    options.max_iterations = 14;  // too few without one
    auto rough = [](const ad_system &system) {
      SolveChain(system);
      for (int64_t k = 0; k < system.n; k++) system.x[k] *= 1 + 0.1 * std::sin(k);
    };
    const adfold::solver solver(rough, options);
    return Mixed(ImplicitChain(tape, x, ChainSolution(x), solver));
  };
  EXPECT_TRUE(HasGradient(f, p, GradientOf(explicit_chain, p)));
}

// With -x'' = p, x(0) = x(n + 1) = 0, the sum of x has the derivative k (n + 1 - k) / 2 by p[k].
// GMRES needs n / 2 steps for this, and would stall in short cycles.
TEST(Implicit, ConvergesOnAnIllConditionedJacobian) {
  static constexpr size_t n = 210;
  Numbers parabola;
  for (size_t k = 1; k <= n; k++) parabola.push_back(static_cast<double>(k * (n + 1 - k)) / 2);
  auto f = [&](ad_tape *tape, const Reals &given) {
    auto residual = [](const real *x, const real *p, real *y) {
      for (size_t k = 0; k < n; k++)
        y[k] = 2 * x[k] - (k > 0 ? x[k - 1] : real(0)) - (k + 1 < n ? x[k + 1] : real(0)) - p[k];
    };
    return real(ad_reduce(AD_SUM, n, adfold::implicit(tape, residual, parabola, given).data()));
  };
  EXPECT_TRUE(HasGradient(f, Numbers(n, 1), parabola, 1e-8));
}

TEST(Implicit, DoesNotDependOnTheUnitsOfTheEquationsOrTheUnknowns) {
  auto f = [](ad_tape *tape, const Reals &given) {
    auto residual = [](const real *x, const real *p, real *y) {
      y[0] = 1e30 * (x[0] * x[0] - p[0] + 1e-25 * x[1]);
      y[1] = 1e-30 * (1e-25 * x[1] - p[1]);
    };
    const Numbers p = Values(given);
    return adfold::implicit(tape, residual, {std::sqrt(p[0] - p[1]), 1e25 * p[1]}, given)[0];
  };
  EXPECT_TRUE(HasGradient(f, {7, 3}, {0.25, -0.25}));
}

TEST(Implicit, Nests) {
  auto f = [](ad_tape *tape, const Reals &given) {
    auto residual = [](const real *x, const real *p, real *y) {
      y[0] = Root(nullptr, x[0]) - p[0];
    };
    return adfold::implicit(tape, residual, {9}, given)[0];
  };
  EXPECT_TRUE(HasGradient(f, {3}, {6}));
}

TEST(Implicit, TakesAResidualWhoseExternalFunctionHasOnlyAReverse) {
  auto residual = [](const real *x, const real *p, real *y) {
    ad_external triple = {};
    triple.size = sizeof triple;
    triple.reverse = [](ad_sweep *sweep, void *) {
      ad_sweep_add_input_adjoint(sweep, 0, 3 * ad_sweep_output_adjoint(sweep, 0));
      return AD_OK;
    };
    const double value = 3 * ad_value(x[0]);
    ad_external_call(&triple, 1, x, 1, &value, y, nullptr);
    y[0] -= p[0];
  };
  const Tape tape;
  const Reals p = Inputs(tape, {6});
  ASSERT_EQ(ad_backward(tape, adfold::implicit(tape, residual, {2}, p)[0]), AD_OK)
      << tape.Message();
  EXPECT_DOUBLE_EQ(ad_adjoint(tape, p[0]), 1.0 / 3);
}

// The equations' data is gone by the time of the sweep.
TEST(Implicit, NeedsTheEquationsOnlyDuringTheCall) {
  const Tape tape;
  const Reals p = Inputs(tape, Numbers(250, 4));
  Reals x;
  {
    const std::vector<double> factors(250, 2);
    auto residual = [&](const real *u, const real *q, real *y) {
      for (size_t k = 0; k < factors.size(); k++) y[k] = factors[k] * u[k] - q[k];
    };
    x = adfold::implicit(tape, residual, Numbers(250, 2), p);
  }
  ASSERT_EQ(ad_backward(tape, x[7]), AD_OK) << tape.Message();
  EXPECT_NEAR(ad_adjoint(tape, p[7]), 0.5, 1e-14);
}

using ImplicitInKernels = OnExecutor;

TEST_P(ImplicitInKernels, TakesAndGivesArrays) {
  for (const size_t n : {4, 230}) {
    auto f = [n](ad_tape *tape, const Reals &p) {
      return Mixed(Unpack(ImplicitChainArray(tape, Pack(tape, p), ChainSolution(p)), n));
    };
    const Numbers p = Random(n, 6);
    EXPECT_TRUE(HasGradient(f, p, GradientOf(explicit_chain, p), 1e-10, executor())) << n;
  }
}

// One unknown, the root of the mean, from a fold over an array of parameters through an index map.
TEST_P(ImplicitInKernels, ReadsArraysAndIndexMapsForScalarUnknowns) {
  auto f = [](ad_tape *tape, const Reals &p) {
    const int32_t picks[] = {2, 0};
    ad_array map = ad_array_int32(tape, ad_shape(2), picks);
    const ad_array array = Pack(tape, p);
    const ad_buffer parameters = ad_buffer_arrays(1, &array);
    ad_implicit_function function = {};
    function.size = sizeof function;
    function.parameter_count = 1;
    function.parameters = &parameters;
    function.residual = [](ad_evaluation *at, void *data) {
      const ad_index k = ad_range(at->tape, 0, 2);
      const real term =
          ad_at(at->parameters->arrays[0], ad_lookup(*static_cast<ad_array *>(data), k));
      at->y[0] = ad_fold(AD_SUM, real(ad_square(at->x[0])) - term, k);
      return AD_OK;
    };
    const double solution = 2;
    real x;
    ad_implicit(tape, &function, 1, &solution, &x, &map);
    return x;
  };
  EXPECT_TRUE(HasGradient(f, {3, 100, 5}, {0.125, 0, 0.125}, 1e-12, executor()));
}

ON_EVERY_EXECUTOR(ImplicitInKernels);

TEST(Implicit, RunsInConstantMemoryOnConstantArrays) {
  const Tape tape;
  const Reals p(12, 0.5);
  const ad_array array = Pack(tape, p);
  size_t early = 0;
  for (int step = 0; step < 60; step++) {
    ASSERT_EQ(ad_array_release(ImplicitChainArray(tape, array, ChainSolution(p))), AD_OK);
    if (step < 30) early = std::max(early, ad_tape_bytes(tape));
  }
  EXPECT_LE(ad_tape_bytes(tape), early);
}

}  // namespace solvers

#endif
