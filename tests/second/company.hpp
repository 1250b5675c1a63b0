// Second derivatives through threads, reducers, callbacks, solves and dense algebra.
#ifndef ADFOLD_TESTS_SECOND_COMPANY_HPP
#define ADFOLD_TESTS_SECOND_COMPANY_HPP

#ifdef ADFOLD_HAVE_LAPACK
#include <adfold/lapack.h>
#endif

#include <stdexcept>

#include "second/support.hpp"

// f = x^2 y at (3, 5).
TEST(SecondOrder, ATapeOfOnesOwnTakesDirectedInputs) {
  Tape tape;
  const real x = ad_input(tape, 3), y = ad_input(tape, 5), along = ad_input(tape, 2);
  const real a = ad_directed(tape, x, along), b = ad_directed(tape, y, -1), f = a * a * b;
  EXPECT_EQ(f.value(), 45);
  EXPECT_EQ(ad_value(ad_slope(f)), 30 * 2 - 9);
  ASSERT_EQ(ad_backward(tape, ad_slope(f)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 10 * 2 - 6);
  EXPECT_EQ(ad_adjoint(tape, y), 6 * 2);
  EXPECT_EQ(ad_adjoint(tape, along), 30);
  ASSERT_EQ(ad_backward(tape, ad_undirected(f)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, y), 9);
}

TEST(SecondOrder, TheDriverGivesTheValueAndTheGradientToo) {
  Function f = [](ad_tape *, const Reals &x) { return x[0] * x[0] * x[1]; };
  Numbers x = {3, 5}, gradient(2), hessian(4);
  double value = 0;
  EXPECT_EQ(ad_hessian(Tape(), Call, 2, x.data(), &value, gradient.data(), hessian.data(), &f),
            AD_OK);
  EXPECT_EQ(value, 45);
  EXPECT_EQ(gradient, (Numbers{30, 9}));
  EXPECT_EQ(hessian, (Numbers{10, 6, 6, 0}));
}

TEST(SecondOrder, PassesThroughTheUsersThreads) {
  const Function f = [](ad_tape *, const Reals &x) {
    ad_real sum = ad_constant(0), top = ad_constant(-HUGE_VAL), shared = ad_constant(0);
#pragma omp parallel for num_threads(3) reduction(+ : sum) reduction(max : top)
    for (size_t k = 1; k < x.size(); k++) {
      sum = sum + sin(x[k] * x[k - 1]);
      top = ad_max(top, x[k] * static_cast<double>(k * k));
      ad_atomic_add(&shared, x[k] / x[0]);
    }
    return real(sum) * top * shared;
  };
  EXPECT_TRUE(MatchesDifferences(Tape(), f, Noise(300)));
}

TEST(SecondOrder, PassesThroughEveryReducerOfArrays) {
  static const double identity = 0;
  ad_reducer own = {};
  own.size = sizeof own, own.width = 1, own.identity = &identity;
  own.join = [](const ad_real *a, const ad_real *b, ad_real *c, void *) {
    *c = real(*a) + *b + 0.1 * real(*a) * *b;
  };
  const ad_reducer *const reducers[] = {AD_SUM,       AD_PROD,  AD_MAX, AD_MIN,
                                        AD_LOGSUMEXP, AD_NORM2, &own};
  for (const ad_reducer *reducer : reducers) {
    const Function f = [&](ad_tape *, const Reals &x) {
      const int64_t offsets[] = {0, 1, 1, 16};
      Reals y(x.size() + 4);
      ad_scan_inclusive(reducer, 16, x.data(), y.data());
      ad_reduce_segments(reducer, 16, x.data(), 3, offsets, &y[16]);
      y[17] = ad_reduce(reducer, 16, x.data());
      y[19] = ad_maxloc(16, x.data()).value;
      for (real &element : y) element = atan(element);
      return Blend(y);
    };
    EXPECT_TRUE(MatchesDifferences(Tape(), f, Noise(16)))
        << (reducer->name ? reducer->name : "own");
  }
}

// x^2 y, as a primitive.
inline ad_primitive SquareTimes() {
  ad_primitive f = {};
  f.size = sizeof f, f.name = "square_times", f.operand_count = 2;
  f.value = [](const double *x, void *) { return x[0] * x[0] * x[1]; };
  f.partials = [](const double *x, double, double *by, void *) {
    by[0] = 2 * x[0] * x[1], by[1] = x[0] * x[0];
  };
  f.second_partials = [](const double *x, double, double *by, void *) {
    by[0] = 2 * x[1], by[1] = by[2] = 2 * x[0], by[3] = 0;
  };
  return f;
}

TEST(SecondOrder, APrimitiveSuppliesIt) {
  const ad_primitive primitive = SquareTimes();
  for (bool in_kernel : {false, true}) {
    const Function f = [&](ad_tape *tape, Reals x) {
      const ad_index i = ad_range(tape, 0, 1);
      if (in_kernel) x[1] = ad_at(Pack(tape, {x[1]}), i);
      return ad_fold(AD_SUM, ad_primitive_call(&primitive, x.data()), i);
    };
    EXPECT_EQ(Hessian(Tape(), f, {3, 5}), (Numbers{10, 6, 6, 0}));
  }
}

// exp(x), as an external function that counts the data that is alive.
inline int live_exponentials = 0;
inline real ExternalExp(real x, bool has_slopes = true) {
  ad_external f = {};
  f.size = sizeof f, f.name = "outside_exp";
  f.reverse = [](ad_sweep *sweep, void *y) {
    ad_sweep_add_input_adjoint(sweep, 0,
                               *static_cast<double *>(y) * ad_sweep_output_adjoint(sweep, 0));
    return AD_OK;
  };
  f.destroy = [](void *y) { delete static_cast<double *>(y), live_exponentials--; };
  if (has_slopes)
    f.slopes = [](const ad_real *, const ad_real *y, const ad_real *slope, ad_real *result,
                  void *) {
      *result = real(*y) * *slope;
      return AD_OK;
    };
  auto *value = new double(std::exp(x.value()));
  live_exponentials++;
  ad_external_call(&f, 1, &x, 1, value, &x, value);
  return x;
}

TEST(SecondOrder, AnExternalFunctionSuppliesIt) {
  const Function f = [](ad_tape *, const Reals &x) { return ExternalExp(x[0] * x[1]); };
  const double e = std::exp(2);
  EXPECT_TRUE(AreNear(Hessian(Tape(), f, {1, 2}), {4 * e, 3 * e, 3 * e, e}));
  EXPECT_EQ(live_exponentials, 0);
}

// The root of x^2 = p, as a residual or as Heron's map, has the second derivative -p^-1.5 / 4.
inline real ImplicitRoot(ad_tape *tape, real p, bool is_map, bool is_array,
                         const ad_solver *solver) {
  const ad_array held = Pack(tape, {p});
  const ad_buffer parameter = is_array ? ad_buffer_arrays(1, &held) : ad_buffer_scalars(1, &p);
  ad_implicit_function f = {};
  f.size = sizeof f, f.parameter_count = 1, f.parameters = &parameter, f.solver = solver;
  (is_map ? f.map : f.residual) = [](ad_evaluation *at, void *as_map) {
    const ad_index i = ad_range(at->tape, 0, 1);
    const real x = at->x ? *at->x : ad_at(at->x_array, i);
    const real q = at->x ? *at->parameters->scalars : ad_at(*at->parameters->arrays, i);
    const real y = *static_cast<bool *>(as_map) ? (x + q / x) / 2 : x * x - q;
    if (at->x) *at->y = y;
    if (!at->x) at->y_array = ad_map(y, i);
    return AD_OK;
  };
  const double root = std::sqrt(p.value());
  if (is_array) return ad_at(ad_implicit_array(tape, &f, ad_shape(1), &root, &is_map), 0);
  real x;
  ad_implicit(tape, &f, 1, &root, &x, &is_map);
  return x;
}

TEST(SecondOrder, PassesThroughImplicitFunctions) {
  for (int way = 0; way < 4; way++) {
    const Function f = [&](ad_tape *tape, const Reals &p) {
      return ImplicitRoot(tape, p[0], way & 1, way & 2, nullptr);
    };
    EXPECT_TRUE(AreNear(Hessian(Tape(), f, {4}), {-1.0 / 32})) << way;
  }
}

TEST(SecondOrder, AUsersSolverSeesThePointAndIsDestroyedOnce) {
  int users = 0;
  ad_solver solver = {};
  solver.size = sizeof solver, solver.data = &users;
  solver.retain = [](void *count) { ++*static_cast<int *>(count); };
  solver.destroy = [](void *count) { --*static_cast<int *>(count); };
  solver.solve = [](const ad_system *system, void *) {
    EXPECT_EQ(*system->numbers, 4);
    *system->x = *system->b / (2 * *system->point);
    return AD_OK;
  };
  const Function f = [&](ad_tape *tape, const Reals &p) {
    return ImplicitRoot(tape, p[0], false, false, &solver);
  };
  EXPECT_TRUE(AreNear(Hessian(Tape(), f, {4}), {-1.0 / 32}));
  EXPECT_EQ(users, 0);
}

// A well-conditioned 2 by 2 matrix, and a right-hand side.
inline Numbers SmallSystem() { return {3, 0.7, -0.4, 2, 1, -2}; }

inline real SolveSmallSystem(ad_tape *tape, const Reals &x, int way) {
  static const int64_t offsets[] = {0, 2, 4}, columns[] = {0, 1, 0, 1};
  const ad_array entries = Pack(tape, Reals(x.begin(), x.begin() + 4));
  const ad_buffer scalars = ad_buffer_scalars(4, x.data());
  const auto product = [](ad_evaluation *at, void *) {
    const ad_real *a = at->parameters->scalars;
    for (int64_t i = 0; i < 2; i++)
      at->y[i] = real(a[2 * i]) * at->x[0] + real(a[2 * i + 1]) * at->x[1];
    return AD_OK;
  };
  if (way == 2)
    return Blend(
        Unpack(ad_solve_array(tape, nullptr,
                              ad_matrix_csr(2, offsets, columns, ad_buffer_arrays(1, &entries)),
                              Pack(tape, {x[4], x[5]})),
               2));
  Reals solution(2);
  ad_solve(
      tape, nullptr,
      way == 0 ? ad_matrix_dense(2, scalars) : ad_matrix_operator(2, product, 1, &scalars, nullptr),
      &x[4], solution.data());
  return Blend(solution);
}

TEST(SecondOrder, PassesThroughLinearSolves) {
  for (int way = 0; way < 3; way++)
    EXPECT_TRUE(MatchesDifferences(
        Tape(), [&](ad_tape *tape, const Reals &x) { return SolveSmallSystem(tape, x, way); },
        SmallSystem()))
        << way;
}

#ifdef ADFOLD_HAVE_LAPACK
TEST(SecondOrder, PassesThroughDenseAlgebra) {
  for (int way = 0; way < 7; way++) {
    const Function f = [&](ad_tape *tape, const Reals &x) -> real {
      Reals y(6);
      const ad_array a = ad_array_pack(tape, ad_shape(2, 2), x.data());
      if (way == 0) ad_dense_product(tape, 2, 2, 1, x.data(), &x[4], y.data());
      if (way == 1) ad_dense_solve(nullptr, 2, 1, x.data(), &x[4], y.data());
      if (way == 2) ad_dense_cholesky(tape, 2, x.data(), y.data());
      if (way == 3) ad_dense_eigen(tape, 2, x.data(), y.data(), &y[2]);
      if (way == 4) ad_dense_eigen(tape, 2, x.data(), y.data(), nullptr);
      if (way == 5) return ad_dense_log_determinant_array(tape, a, nullptr);
      if (way == 6) y = Unpack(ad_dense_solve_array(tape, a, Pack(tape, {x[4], x[5]})), 2);
      return Blend(y);
    };
    EXPECT_TRUE(MatchesDifferences(Tape(), f, SmallSystem())) << way;
  }
}
#endif

TEST(SecondOrder, TheCheckFindsAWrongSecondPartial) {
  ad_primitive primitive = SquareTimes();
  Function f = [&](ad_tape *, const Reals &x) { return ad_primitive_call(&primitive, x.data()); };
  const Numbers x = {3, 5}, direction = {1, -2};
  Tape tape;
  ad_gradient_report report;
  EXPECT_EQ(
      ad_check_hessian_vector(tape, Call, 2, x.data(), direction.data(), nullptr, &report, &f),
      AD_OK);
  EXPECT_EQ(report.verdict, AD_CHECK_PASSED) << report.message;
  primitive.second_partials = [](const double *at, double, double *by, void *) {
    by[0] = 2 * at[1], by[1] = by[2] = 2 * at[0], by[3] = 0.001;
  };
  EXPECT_EQ(
      ad_check_hessian_vector(tape, Call, 2, x.data(), direction.data(), nullptr, &report, &f),
      AD_ERROR_CHECK);
  EXPECT_EQ(report.index, 1);
  EXPECT_EQ(ad_check_hessian_vector(tape, Call, 2, x.data(), nullptr, nullptr, &report, &f),
            AD_ERROR_ARGUMENT);
}

// The second result is tiny beside the first, and one of its modes may be wrong.
TEST(SecondOrder, TheCheckFindsAWrongRowOfAJacobian) {
  const auto f = [](ad_tape *, int64_t, const ad_real *x, int64_t, ad_real *y, void *factors) {
    ad_external copy = {};
    copy.size = sizeof copy;
    copy.forward = [](const double *in, double *out, void *by) {
      return *out = *in * static_cast<double *>(by)[0], AD_OK;
    };
    copy.reverse = [](ad_sweep *sweep, void *by) {
      ad_sweep_add_input_adjoint(sweep, 0,
                                 ad_sweep_output_adjoint(sweep, 0) * static_cast<double *>(by)[1]);
      return AD_OK;
    };
    y[0] = 1e9 * real(x[0]) * x[1];
    const real small = 1e-9 * sin(real(x[1]));
    const double value = small.value();
    ad_external_call(&copy, 1, &small, 1, &value, &y[1], factors);
  };
  const Numbers x = {3, 0.5};
  for (Numbers factors : {Numbers{1, 1}, {1.01, 1}, {1, 1.01}}) {
    ad_gradient_report report;
    const bool is_right = factors[0] == factors[1];
    EXPECT_EQ(ad_check_jacobian(Tape(), f, 2, x.data(), 2, nullptr, &report, factors.data()),
              is_right ? AD_OK : AD_ERROR_CHECK);
    EXPECT_EQ(report.verdict, is_right ? AD_CHECK_PASSED : AD_CHECK_FAILED) << report.message;
  }
}

TEST(SecondInCxx, TakeAnyCallableAndPassItsExceptionOn) {
  Tape tape;
  const auto cubic = [](ad_tape *, const Reals &x) {
    if (ad_value(x[0]) < 0) throw std::domain_error("negative");
    return x[0] * x[1] * x[1];
  };
  Numbers numbers, gradient;
  double value = 0;
  EXPECT_THROW(adfold::hessian(tape, cubic, {-2, 3}, numbers), std::domain_error);
  EXPECT_EQ(adfold::hessian_vector(tape, cubic, {2, 3}, {1}, numbers), AD_ERROR_ARGUMENT);
  EXPECT_EQ(adfold::hessian_vector(tape, cubic, {2, 3}, {1, -1}, numbers, &value, &gradient),
            AD_OK);
  EXPECT_EQ(numbers, (Numbers{-6, 2}));
  EXPECT_EQ(gradient, (Numbers{9, 12}));
  EXPECT_EQ(value, 18);
  EXPECT_EQ(adfold::hessian(tape, cubic, {2, 3}, numbers), AD_OK);
  EXPECT_EQ(numbers, (Numbers{0, 6, 6, 4}));
}

#endif
