// What the solvers refuse, and what they say.
#ifndef ADFOLD_TESTS_SOLVERS_FAILURES_HPP
#define ADFOLD_TESTS_SOLVERS_FAILURES_HPP

#include <memory>
#include <stdexcept>

#include "solvers/problems.hpp"

namespace solvers {

TEST(SolverFailure, NamesAResidualThatIsNotSmallInEveryModeAndAtEverySize) {
  for (const size_t n : {1, 20, 250})
    for (const int mode : {0, 1, 2}) {
      const Tape tape;
      Reals p(n, 0.5);
      if (mode > 0) p[0] = mode == 1 ? ad_dual(0.5, 1) : ad_input(tape, 0.5);
      Numbers solution = ChainSolution(p);
      solution[n / 2] += 1e-4;
      const Reals x = ImplicitChain(tape, p, solution);
      EXPECT_TRUE(Fails(tape, ad_real_status(x[0]), AD_ERROR_RESIDUAL, "a Newton step")) << n;
      EXPECT_EQ(Values(x), solution);
    }
}

TEST(SolverFailure, JudgesAResidualByItsStepAndNotByItsSize) {
  const Tape tape;
  auto status = [&](double scale, double solution, double tolerance) {
    auto residual = [=](const real *x, const real *p, real *y) { y[0] = scale * (x[0] - p[0]); };
    ad_implicit_function options = {};
    options.tolerance = tolerance;
    return ad_real_status(
        adfold::implicit(tape, residual, {solution}, Inputs(tape, {2}), options)[0]);
  };
  EXPECT_EQ(status(1e-30, 3, 0), AD_ERROR_RESIDUAL);
  EXPECT_EQ(status(1e30, 2 + 1e-9, 0), AD_OK);
  EXPECT_EQ(status(1, 2.001, 1e-2), AD_OK);
  EXPECT_EQ(status(1, NAN, 0), AD_ERROR_RESIDUAL);
  EXPECT_EQ(status(NAN, 2, 0), AD_ERROR_RESIDUAL);
}

// The stiff equations' rounding hides the error of the soft one, until the adjoint weighs them.
TEST(SolverFailure, FindsInTheSweepAnErrorThatTheResidualHid) {
  const Tape tape;
  auto residual = [](const real *x, const real *p, real *y) {
    for (int k = 0; k < 250; k++) y[k] = (k == 0 ? 1e-12 : 1) * (x[k] - p[k]);
  };
  Numbers solution(250, 1 + 1e-12);
  solution[0] = 2;
  const Reals x = adfold::implicit(tape, residual, solution, Inputs(tape, Numbers(250, 1)));
  EXPECT_EQ(ad_backward(tape, x[1]), AD_OK) << tape.Message();
  EXPECT_TRUE(Fails(tape, ad_backward(tape, x[0]), AD_ERROR_RESIDUAL, "a Newton step"));
}

TEST(SolverFailure, NamesASingularJacobianOnlyIfTheResultDependsOnIt) {
  const Tape tape;
  const Reals p = Inputs(tape, {0});
  const real x = Root(tape, p[0]);
  EXPECT_EQ(ad_backward(tape, 2 * p[0]), AD_OK);
  EXPECT_TRUE(Fails(tape, ad_backward(tape, x + p[0]), AD_ERROR_SINGULAR, "Jacobian is singular"));
  EXPECT_EQ(ad_backward(tape, x * x), AD_ERROR_SINGULAR);  // it is p, though x's adjoint is 0
  EXPECT_EQ(ad_backward(tape, 2 * p[0]), AD_OK);
  EXPECT_EQ(ad_real_status(Root(tape, ad_dual(0, 1))), AD_ERROR_SINGULAR);
  EXPECT_EQ(ad_real_status(Root(tape, 0)), AD_OK);
}

TEST(SolverFailure, NamesALargeSingularJacobian) {
  const Tape tape;
  auto residual = [](const real *x, const real *p, real *y) {
    for (int k = 0; k < 250; k++) SquareResidual(x + k, p + k, y + k);
  };
  Numbers ones(250, 1);
  ones[9] = 0;
  const Reals x = adfold::implicit(tape, residual, ones, Inputs(tape, ones));
  EXPECT_EQ(ad_backward(tape, x[8]), AD_OK) << tape.Message();
  EXPECT_TRUE(Fails(tape, ad_backward(tape, x[9]), AD_ERROR_SINGULAR, "Jacobian is singular"));
  EXPECT_NE(ad_backward(tape, x[8] + x[9]), AD_OK);
}

// Only the differences of the unknowns are fixed, so the tangent's system has many solutions.
TEST(SolverFailure, NamesASingularJacobianWhoseTangentSystemCanBeSolved) {
  auto ring = [](const real *x, const real *p, real *y) {
    for (int k = 0; k < 20; k++) y[k] = x[k] - x[(k + 1) % 20] - (k % 2 ? p[0] : -p[0]);
  };
  const Tape tape;
  const ad_solver solver = WithMethod(AD_METHOD_KRYLOV);
  ad_implicit_function options = {};
  options.solver = &solver;
  const real x = adfold::implicit(tape, ring, Numbers(20), {ad_dual(0, 1)}, options)[0];
  EXPECT_NE(ad_real_status(x), AD_OK);
  EXPECT_TRUE(tape.Says("Jacobian is singular")) << tape.Message();
}

// The last row is a combination of the others, which rounding hides from the pivots.
TEST(SolverFailure, NamesAMatrixThatIsSingularToWorkingPrecision) {
  for (const size_t n : {2, 3, 10, 60})
    for (unsigned seed = 0; seed < 8; seed++) {
      const Tape tape;
      Numbers a = Random(n * (n - 1), seed);
      const Numbers weights = Random(n, seed + 50);
      a.resize(n * n);
      for (size_t k = 0; k < n * (n - 1); k++) a[n * (n - 1) + k % n] += weights[k / n] * a[k];
      Reals x(n, 1);
      const ad_matrix matrix = ad_matrix_dense(Count(x), ad_buffer_bytes(8 * Count(a), a.data()));
      EXPECT_TRUE(Fails(tape, ad_solve(tape, nullptr, matrix, x.data(), x.data()),
                        AD_ERROR_SINGULAR, "matrix is singular"))
          << n << ", " << seed;
    }
}

// In each row the elements are evenly spaced, so the null vector is orthogonal to any straight
// line.
TEST(SolverFailure, NamesASingularMatrixWhoseNullVectorHasAPattern) {
  for (unsigned seed = 0; seed < 300; seed++) {
    Numbers a = seed == 0 ? Numbers{17, -3, 0, 2, 16, 0, 20, 13, 0} : Random(9, seed, -20, 20);
    for (size_t k = 0; k < 9; k++) a[k] = k % 3 < 2 ? std::round(a[k]) : 2 * a[k - 1] - a[k - 2];
    Reals x = {1, 0, 0};
    const ad_matrix matrix = ad_matrix_dense(3, ad_buffer_bytes(8 * Count(a), a.data()));
    EXPECT_EQ(ad_solve(nullptr, nullptr, matrix, x.data(), x.data()), AD_ERROR_SINGULAR) << seed;
  }
}

// Any multiple of a Markov chain's steady state is another. With a leak, only one is left.
TEST(SolverFailure, NamesASingularMapThatIsNearTheIdentity) {
  for (const double rate : {0.1, 1e-3, 1e-4, 1e-8})
    for (const double leak : {0.0, rate}) {
      auto step = [&](const real *x, const real *p, real *y) {
        for (int k = 0; k < 3; k++)
          y[k] = (1 - p[k] - leak) * x[k] + p[(k + 2) % 3] * x[(k + 2) % 3] + leak * (k + 1);
      };
      const Tape tape;
      const Reals p = Inputs(tape, {rate, rate / 2, rate / 3});
      EXPECT_EQ(ad_backward(tape, adfold::fixed_point(tape, step, {1, 2, 3}, p)[0]),
                leak == 0 ? AD_ERROR_SINGULAR : AD_OK)
          << rate;
    }
}

// The slope is 1 but for its rounding.
TEST(SolverFailure, NamesAMapWhoseSlopeOnlyRoundingKeepsFromOne) {
  auto map = [](const real *x, const real *p, real *y) { y[0] = x[0] / 49 * 49 + p[0]; };
  const Tape tape;
  for (const ad_method method : {AD_METHOD_DIRECT, AD_METHOD_KRYLOV}) {
    const ad_solver solver = WithMethod(method);
    ad_implicit_function options = {};
    options.solver = &solver;
    const real x = adfold::fixed_point(tape, map, {0}, Inputs(tape, {0}), options)[0];
    EXPECT_NE(ad_backward(tape, x), AD_OK) << method;
  }
}

TEST(SolverFailure, NamesAnAdjointSolveThatDoesNotConverge) {
  const Tape tape;
  const Reals p = Inputs(tape, Random(250, 1));
  ad_solver solver = WithMethod(AD_METHOD_DEFAULT);
  solver.max_iterations = 3;
  const real result = Mixed(ImplicitChain(tape, p, ChainSolution(p), &solver));
  EXPECT_TRUE(Fails(tape, ad_backward(tape, result), AD_ERROR_CONVERGENCE,
                    "adjoint solve, 3 iterations of GMRES"));
  EXPECT_TRUE(std::isnan(ad_adjoint(tape, p[0])));
}

TEST(SolverFailure, NamesASolverThatIgnoresTheTranspose) {
  const Tape tape;
  const Reals p = Inputs(tape, Random(5, 1));
  const adfold::solver solver([](ad_system system) {
    system.transposed = false;
    SolveChain(system);
  });
  const real result = Mixed(ImplicitChain(tape, p, ChainSolution(p), solver));
  EXPECT_TRUE(Fails(tape, ad_backward(tape, result), AD_ERROR_CONVERGENCE, "with the transpose"));
}

TEST(SolverFailure, NamesASolverThatStopsEarlyOrFails) {
  const Bidiagonal system(4);
  auto fails = [&](const ad_solver *solver, ad_status status, const char *words) {
    const Tape tape;
    const Reals all = Inputs(tape, system.inputs);
    Reals x = system.Side(all);
    ad_solve(tape, solver, system.Csr(Buffer(system.Entries(all))), x.data(), x.data());
    return Fails(tape, ad_backward(tape, x[3]), status, words);
  };
  EXPECT_TRUE(
      fails(adfold::solver([](const ad_system &) {}), AD_ERROR_CONVERGENCE, "residual of 1,"));
  EXPECT_TRUE(fails(adfold::solver([](const ad_system &) { return AD_ERROR_SINGULAR; }),
                    AD_ERROR_SINGULAR, "your solver failed"));
  EXPECT_TRUE(fails(adfold::solver([](const ad_system &) { throw std::range_error(""); }),
                    AD_ERROR_CALLBACK, "your solver failed"));
  EXPECT_TRUE(fails(adfold::solver([](const ad_system &s) { ad_system_multiply(&s, s.x, s.x); }),
                    AD_ERROR_ARGUMENT, "one buffer for both"));
}

TEST(SolverFailure, NamesAParameterThatWasNotListed) {
  for (const size_t n : {1, 20, 250})
    for (const bool is_dual : {false, true}) {
      const Tape tape;
      const real hidden = is_dual ? ad_dual(2, 1) : ad_input(tape, 2);
      auto residual = [&](const real *x, const real *, real *y) {
        for (size_t k = 0; k < n; k++) y[k] = hidden * x[k] - 2;
      };
      const real x = adfold::implicit(tape, residual, Numbers(n, 1), {})[0];
      EXPECT_TRUE(Fails(tape, ad_real_status(x), AD_ERROR_TAPE, "list it among the parameters"))
          << n;
    }
}

TEST(SolverFailure, NamesBadEquations) {
  const Tape tape;
  const Reals p = Inputs(tape, {4, 4});
  const real unwritten = adfold::implicit(tape, SquareResidual, {2, 2}, p)[0];
  EXPECT_TRUE(Fails(tape, ad_backward(tape, unwritten), AD_ERROR_CALLBACK, "result 1 of 2"));

  auto too_many = [](ad_evaluation &at) { return ad_array_filled(at.tape, ad_shape(3), 0); };
  const double zeros[2] = {};
  const ad_array x = adfold::implicit(tape, too_many, ad_shape(2), zeros, {});
  EXPECT_TRUE(Fails(tape, ad_backward(tape, ad_at(x, 0)), AD_ERROR_SHAPE, "3 equations in 2"));

  const real curved = adfold::solve(tape, nullptr, SquareResidual, {0}, {p[0]})[0];
  EXPECT_TRUE(Fails(tape, ad_backward(tape, curved), AD_ERROR_RESIDUAL, "must be linear"));

  auto throws = [](const real *, const real *, real *) { throw std::range_error(""); };
  EXPECT_THROW(adfold::implicit(tape, throws, {2}, p), std::range_error);

  auto resets = [&](const real *u, const real *, real *y) {
    ad_tape_reset(tape);
    y[0] = u[0];
  };
  EXPECT_EQ(ad_real_status(adfold::implicit(tape, resets, {0}, {})[0]), AD_ERROR_BUSY);
}

TEST(SolverFailure, NamesABadMatrixOrSolver) {
  const Reals entries(3, 1);
  auto fails = [](const ad_solver *solver, ad_matrix a, ad_status status, const char *words) {
    const Tape tape;
    Reals x(2, 1);
    const ad_status found = ad_solve(tape, solver, a, x.data(), x.data());
    EXPECT_EQ(ad_real_status(x[1]), a.n == 2 ? found : AD_OK);
    return Fails(tape, found, status, words);
  };
  const int64_t good[] = {0, 1, 3}, falling[] = {0, 4, 3}, short_of[] = {0, 1, 2};
  const int64_t inside[] = {0, 0, 1}, outside[] = {0, 0, 2};
  auto csr = [&](const int64_t *offsets, const int64_t *columns) {
    return ad_matrix_csr(2, offsets, columns, Buffer(entries));
  };
  EXPECT_TRUE(fails(nullptr, csr(falling, inside), AD_ERROR_ARGUMENT, "offset 2 is 3"));
  EXPECT_TRUE(fails(nullptr, csr(short_of, inside), AD_ERROR_SHAPE, "there are 3 entries"));
  EXPECT_TRUE(fails(nullptr, csr(good, outside), AD_ERROR_RANGE, "entry 2 lies in column 2"));
  EXPECT_TRUE(fails(nullptr, csr(good, nullptr), AD_ERROR_ARGUMENT, "null pointer"));
  EXPECT_TRUE(fails(nullptr, ad_matrix_dense(2, Buffer(entries)), AD_ERROR_SHAPE, "2 by 2"));
  EXPECT_TRUE(fails(nullptr, ad_matrix_dense(-1, {}), AD_ERROR_ARGUMENT, "-1 unknowns"));
  EXPECT_TRUE(fails(nullptr, ad_matrix_dense(INT64_MAX, {}), AD_ERROR_LIMIT, "2^40"));
  EXPECT_TRUE(fails(nullptr, ad_matrix{}, AD_ERROR_ARGUMENT, "did not come from"));
  EXPECT_TRUE(fails(nullptr, ad_matrix_operator(2, nullptr, 0, nullptr, nullptr), AD_ERROR_ARGUMENT,
                    "product is a null"));
  const Reals infinite = {1, 0, 0, HUGE_VAL};
  EXPECT_TRUE(fails(nullptr, ad_matrix_dense(2, Buffer(infinite)), AD_ERROR_SINGULAR, "infinite"));

  ad_solver solver = {};
  EXPECT_TRUE(fails(&solver, csr(good, inside), AD_ERROR_ARGUMENT, "sizeof(ad_solver)"));
  solver = WithMethod(AD_METHOD_KRYLOV);
  solver.tolerance = -1;
  EXPECT_TRUE(fails(&solver, csr(good, inside), AD_ERROR_ARGUMENT, "tolerance (-1)"));
  const adfold::solver both(Iterate, WithMethod(AD_METHOD_DIRECT));
  EXPECT_TRUE(fails(both, csr(good, inside), AD_ERROR_ARGUMENT, "AD_METHOD_DIRECT"));
}

TEST(SolverFailure, RefusesMixedModesAndOtherTapes) {
  const Tape tape, other;
  const real taped = ad_input(tape, 2), dual = ad_dual(2, 1);
  const ad_matrix a = ad_matrix_dense(1, ad_buffer_scalars(1, &taped));
  real x;
  EXPECT_EQ(ad_solve(tape, nullptr, a, &dual, &x), AD_ERROR_MODE);
  EXPECT_TRUE(Fails(other, ad_solve(other, nullptr, a, &taped, &x), AD_ERROR_TAPE, "another tape"));
  EXPECT_EQ(
      ad_array_status(ad_solve_array(tape, nullptr, a, ad_array_filled(other, ad_shape(1), 1))),
      AD_ERROR_TAPE);
}

// The limit rises until all fits. The solver's copy of `alive` must go exactly once.
TEST(SolverFailure, IsRightOrOutOfMemoryAtEveryLimit) {
  const Numbers values = Random(12, 1);
  const Numbers wanted =
      GradientOf([](ad_tape *, const Reals &p) { return Mixed(Chain(p)); }, values);
  for (const bool on_arrays : {false, true}) {
    ad_status status = AD_ERROR_MEMORY;
    for (size_t limit = 20000; status == AD_ERROR_MEMORY; limit += limit / 40) {
      const auto alive = std::make_shared<int>();
      const Tape tape(1, nullptr, limit);
      const Reals p = Inputs(tape, values);
      Reals x;
      if (on_arrays) {
        x = Unpack(ImplicitChainArray(tape, Pack(tape, p), ChainSolution(p)), 12);
      } else {
        const adfold::solver solver([alive](const ad_system &s) { SolveChain(s); },
                                    WithMethod(AD_METHOD_KRYLOV));
        x = ImplicitChain(tape, p, ChainSolution(p), solver);
      }
      status = ad_backward(tape, Mixed(x));
      EXPECT_TRUE(status != AD_OK || IsNear("it", ad_adjoint(tape, p[3]), wanted[3], 1e-10));
      ad_tape_reset(tape);
      EXPECT_EQ(alive.use_count(), 1);
    }
    EXPECT_EQ(status, AD_OK);
  }
}

}  // namespace solvers

#endif
