// The derivatives of linear solves, against those of substitution.
#ifndef ADFOLD_TESTS_SOLVERS_LINEAR_HPP
#define ADFOLD_TESTS_SOLVERS_LINEAR_HPP

#include "solvers/problems.hpp"

namespace solvers {

enum Way { by_default, direct, krylov, by_user };
constexpr Way ways[] = {by_default, direct, krylov, by_user};

// These serve every test, and so many calls each.
inline const ad_solver *SolverFor(Way way) {
  static const adfold::solver own(Iterate);
  static const ad_solver methods[] = {WithMethod(AD_METHOD_DEFAULT), WithMethod(AD_METHOD_DIRECT),
                                      WithMethod(AD_METHOD_KRYLOV)};
  return way == by_user ? own : &methods[way];
}

TEST(Solve, TakesCompressedRowsInEveryWay) {
  for (const size_t n : {1, 7, 205})
    for (const Way way : ways) {
      const Bidiagonal system(n);
      auto f = [&](ad_tape *tape, const Reals &all) {
        Reals x = system.Side(all);
        ad_solve(tape, SolverFor(way), system.Csr(Buffer(system.Entries(all))), x.data(), x.data());
        return Mixed(x);
      };
      EXPECT_TRUE(HasGradient(f, system.inputs, system.Gradient())) << n << ", " << way;
    }
}

// The first pivot is zero, and the zeros have derivatives like any other entry.
TEST(Solve, DifferentiatesByEveryEntryOfADenseMatrix) {
  auto f = [](ad_tape *tape, const Reals &all) {
    Reals x(3);
    ad_solve(tape, nullptr, ad_matrix_dense(3, ad_buffer_scalars(9, all.data())), &all[9],
             x.data());
    return Mixed(x);
  };
  EXPECT_TRUE(MatchesDifferences(f, {0, 2, 1, 1, 0, 3, 4, 1, 0, 1, 0, -2}));
}

TEST(Solve, GivesADenseMatrixToTheUsersSolver) {
  auto f = [](ad_tape *tape, const Reals &all) {
    const adfold::solver solver([](const ad_system &s) {
      const double *a = s.numbers, determinant = a[0] * a[3] - a[1] * a[2];
      s.x[0] = (a[3] * s.b[0] - a[s.transposed ? 2 : 1] * s.b[1]) / determinant;
      s.x[1] = (a[0] * s.b[1] - a[s.transposed ? 1 : 2] * s.b[0]) / determinant;
    });
    Reals x(2);
    ad_solve(tape, solver, ad_matrix_dense(2, ad_buffer_scalars(4, all.data())), &all[4], x.data());
    return x[0];
  };
  EXPECT_TRUE(HasGradient(f, {2, 1, 0, 4, 4, 8}, {-0.5, -1, 0.125, 0.25, 0.5, -0.125}));
}

TEST(Solve, TakesPlainEntriesNarrowIndicesAndEntriesThatShareAPlace) {
  auto f = [](ad_tape *tape, const Reals &b) {
    const int32_t offsets[] = {0, 3, 4}, columns[] = {1, 0, 0, 1};
    const double entries[] = {1, 1.5, 0.5, 4};
    Reals x(2);
    ad_solve(tape, nullptr,
             ad_matrix_csr_int32(2, offsets, columns, ad_buffer_bytes(sizeof entries, entries)),
             b.data(), x.data());
    return x[0];
  };
  EXPECT_TRUE(HasGradient(f, {4, 8}, {0.5, -0.125}));
  EXPECT_TRUE(HasGradient(f, {0, 0}, {0.5, -0.125}));
}

TEST(Solve, TakesAnOperatorInEveryWay) {
  for (const size_t n : {2, 12})
    for (const Way way : ways) {
      const Bidiagonal system(n);
      auto product = [n](const real *x, const real *a, real *y) {
        for (size_t k = 0; k < n; k++)
          y[k] = a[2 * k] * x[k] + (k > 0 ? a[2 * k - 1] * x[k - 1] : real(0));
      };
      auto f = [&](ad_tape *tape, const Reals &all) {
        return Mixed(
            adfold::solve(tape, SolverFor(way), product, system.Entries(all), system.Side(all)));
      };
      EXPECT_TRUE(HasGradient(f, system.inputs, system.Gradient())) << n << ", " << way;
    }
}

// The solver would stop at once on the seed as it is.
TEST(Solve, GivesTheUsersSolverAnAdjointOfOrdinarySize) {
  const Tape tape;
  const adfold::solver solver([](const ad_system &s) {
    if (std::abs(s.b[0]) > 1e-10) s.x[0] = s.b[0] / s.numbers[0];
  });
  const Reals all = Inputs(tape, {2, 6});
  real x;
  ad_solve(tape, solver, ad_matrix_dense(1, ad_buffer_scalars(1, all.data())), &all[1], &x);
  ASSERT_EQ(ad_backward(tape, 1e-200 * x), AD_OK) << tape.Message();
  EXPECT_DOUBLE_EQ(ad_adjoint(tape, all[1]), 0.5e-200);
}

TEST(Solve, TakesAnEmptySystem) {
  const Tape tape;
  EXPECT_EQ(ad_solve(tape, nullptr, ad_matrix_dense(0, {}), nullptr, nullptr), AD_OK);
  const ad_array b = ad_array_dual(tape, ad_shape(0), nullptr, nullptr);
  EXPECT_EQ(ad_array_status(ad_solve_array(tape, nullptr, ad_matrix_dense(0, {}), b)), AD_OK);
  EXPECT_TRUE(adfold::implicit(tape, SquareResidual, {}, {}).empty());
}

using SolveInKernels = OnExecutor;

// Either of the matrix and b may be an array, and the other scalars.
TEST_P(SolveInKernels, MixesArraysAndScalars) {
  const Bidiagonal system(6);
  for (const int arrays : {1, 2, 3}) {
    auto f = [&](ad_tape *tape, const Reals &all) {
      const Reals entries = system.Entries(all);
      Reals x = system.Side(all);
      const ad_array packed = Pack(tape, entries);
      const ad_matrix a = system.Csr(arrays & 1 ? ad_buffer_arrays(1, &packed) : Buffer(entries));
      const adfold::solver solver(Iterate);
      if (arrays & 2) return Mixed(Unpack(ad_solve_array(tape, solver, a, Pack(tape, x)), 6));
      ad_solve(tape, solver, a, x.data(), x.data());
      return Mixed(x);
    };
    EXPECT_TRUE(HasGradient(f, system.inputs, system.Gradient(), 1e-10, executor())) << arrays;
  }
}

TEST_P(SolveInKernels, TakesAKernelAsTheOperator) {
  const Bidiagonal system(5);
  auto product = [](ad_evaluation &at) {
    const ad_array a = at.parameters->arrays[0];
    const ad_index k = ad_range(at.tape, 0, at.n), diagonal = ad_index_mul(k, 2);
    const real below =
        adfold::at(a, ad_shift(diagonal, -1)) * adfold::at(at.x_array, ad_shift(k, -1));
    const real own = adfold::at(a, diagonal) * adfold::at(at.x_array, k);
    return ad_map(ad_add(own, ad_select(ad_greater(ad_index_value(k), 0), below, 0)), k);
  };
  for (const Way way : {Way::direct, Way::krylov}) {
    auto f = [&](ad_tape *tape, const Reals &all) {
      const ad_array a = Pack(tape, system.Entries(all)), b = Pack(tape, system.Side(all));
      return Mixed(
          Unpack(adfold::solve(tape, SolverFor(way), product, {ad_buffer_arrays(1, &a)}, b), 5));
    };
    EXPECT_TRUE(HasGradient(f, system.inputs, system.Gradient(), 1e-10, executor())) << way;
  }
}

// The matrix is stored by columns, and both it and the solution are overwritten before the sweep.
TEST_P(SolveInKernels, KeepsItsOperandsFromLaterStores) {
  const Tape tape(0, executor());
  const double by_columns[] = {2, 0, 1, 4}, side[] = {4, 8};
  Numbers by_matrix(4), by_side(2);
  const ad_array a =
      ad_array_input(tape, ad_shape_strided(ad_shape(2, 2), 1, 2), by_columns, by_matrix.data());
  const ad_array b = ad_array_borrow(tape, ad_shape(2), side, by_side.data());
  const ad_array x = ad_solve_array(tape, nullptr, ad_matrix_dense(2, ad_buffer_arrays(1, &a)), b);
  const ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, 7, a, 0, 0);
  ad_store(kernel, 7, x, 1);
  ad_kernel_run(kernel);
  ad_array_release(b);
  const ad_index k = ad_range(tape, 0, 2);
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(x, k), k)), AD_OK) << tape.Message();
  EXPECT_EQ(by_matrix, (Numbers{-0.5, 0.125, -1, 0.25}));
  EXPECT_EQ(by_side, (Numbers{0.5, -0.125}));
}

ON_EVERY_EXECUTOR(SolveInKernels);

}  // namespace solvers

#endif
