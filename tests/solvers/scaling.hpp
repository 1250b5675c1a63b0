// Systems whose equations or unknowns are of very different sizes.
#ifndef ADFOLD_TESTS_SOLVERS_SCALING_HPP
#define ADFOLD_TESTS_SOLVERS_SCALING_HPP

#include "solvers/linear.hpp"

namespace solvers {

// -x'' = 0 from x = p to x = 0, just too long for LU factors. Its first equation is a penalty.
struct Rod {
  static constexpr int n = 201;

  explicit Rod(double penalty) {
    for (int i = 0; i < n; i++) {
      const int reach = i == 0 || i == n - 1 ? 0 : 1;
      for (int j = i - reach; j <= i + reach; j++) {
        columns.push_back(j);
        entries.push_back(i == 0 ? penalty : i == j ? 2 : -1);
      }
      offsets.push_back(Count(columns));
      line.push_back(1 - i / (n - 1.0));
    }
  }

  void Scale(int row, int column, double factor) {
    for (int i = 0; i < n; i++)
      for (int64_t k = offsets.data()[i]; k < offsets.data()[i + 1]; k++)
        if (i == row || columns.data()[k] == column) entries.data()[k] *= factor;
    if (column >= 0) line.data()[column] /= factor;
  }

  Reals Solve(ad_tape *tape, real p, const ad_solver *solver = nullptr) const {
    Reals x(n);
    x[0] = entries[0] * p;
    const ad_buffer numbers = ad_buffer_bytes(8 * Count(entries), entries.data());
    ad_solve(tape, solver, ad_matrix_csr(n, offsets.data(), columns.data(), numbers), x.data(),
             x.data());
    return x;
  }

  Reals Implicit(ad_tape *tape, real given) const {
    auto residual = [&](const real *x, const real *p, real *y) {
      for (int i = 0; i < n; i++) {
        y[i] = i == 0 ? -entries[0] * p[0] : real(0);
        for (int64_t k = offsets.data()[i]; k < offsets.data()[i + 1]; k++)
          y[i] += entries.data()[k] * x[columns.data()[k]];
      }
    };
    return adfold::implicit(tape, residual, line, {given});
  }

  std::vector<int64_t> offsets{0}, columns;
  Numbers entries, line;
};

TEST(Scaling, DoesNotHideTheOtherEquationsBehindALargePenalty) {
  for (const double penalty : {1e-13, 1e8, 1e30}) {
    const Rod rod(penalty);
    auto solved = [&](ad_tape *tape, const Reals &p) { return rod.Solve(tape, p[0])[100]; };
    auto implied = [&](ad_tape *tape, const Reals &p) { return rod.Implicit(tape, p[0])[100]; };
    EXPECT_NEAR(ad_value(solved(nullptr, {1})), 0.5, 1e-9) << penalty;
    EXPECT_TRUE(HasGradient(solved, {1}, {0.5}, 1e-8)) << penalty;
    EXPECT_TRUE(HasGradient(implied, {1}, {0.5}, 1e-8)) << penalty;
  }
}

TEST(Scaling, TakesALargeOrSmallRowOrColumn) {
  for (const double factor : {1e-13, 1e13})
    for (const bool is_row : {false, true}) {
      Rod rod(1);
      rod.Scale(is_row ? 50 : -1, is_row ? -1 : 50, factor);
      auto f = [&](ad_tape *tape, const Reals &p) {
        const Reals x = rod.Solve(tape, p[0]);
        return x[100] + (is_row ? 1 : factor) * x[50];
      };
      EXPECT_TRUE(HasGradient(f, {1}, {1.25}, 1e-7)) << factor << ", " << is_row;
    }
}

TEST(Scaling, ScalesRowsAndColumnsUnderGmresAndAPreconditioner) {
  const adfold::solver rough(
      [](const ad_system &s) {
        for (int64_t k = 0; k < s.n; k++) s.x[k] = s.b[k] / s.numbers[2 * k];
      },
      WithMethod(AD_METHOD_KRYLOV));
  const Bidiagonal system(12);
  for (const ad_solver *solver : {SolverFor(krylov), static_cast<const ad_solver *>(rough)})
    for (const double factor : {1e-20, 1e20}) {
      auto f = [&](ad_tape *tape, const Reals &all) {
        Reals a = system.Entries(all), x = system.Side(all);
        for (real *element : {&a[9], &a[10], &x[5]}) *element *= factor;
        ad_solve(tape, solver, system.Csr(Buffer(a)), x.data(), x.data());
        return Mixed(x);
      };
      EXPECT_TRUE(HasGradient(f, system.inputs, system.Gradient(), 1e-8)) << factor;
    }
}

// Conjugate gradients that stop at 1e-8 of b, and so at first see nothing but the penalty.
TEST(Scaling, HasTheUsersSolverCorrectWhatItCouldNotSee) {
  int calls = 0;
  const adfold::solver solver([&](const ad_system &s) {
    calls++;
    Numbers r(s.b, s.b + s.n), direction = r, product = r;
    for (double squares = Along(r, r), goal = 1e-16 * squares; squares > goal;) {
      ad_system_multiply(&s, direction.data(), product.data());
      const double step = squares / Along(direction, product), last = squares;
      for (size_t k = 0; k < r.size(); k++) {
        s.x[k] += step * direction[k];
        r[k] -= step * product[k];
      }
      squares = Along(r, r);
      for (size_t k = 0; k < r.size(); k++) direction[k] = r[k] + squares / last * direction[k];
    }
  });
  for (const double penalty : {1.0, 1e10}) {
    Rod rod(penalty);
    rod.entries[1] = rod.entries[rod.entries.size() - 2] = 0;  // which makes it symmetric
    const ad_buffer numbers = ad_buffer_bytes(8 * Count(rod.entries), rod.entries.data());
    Reals x(Rod::n);
    x[0] = penalty;
    x[1] = 1;
    calls = 0;
    ASSERT_EQ(ad_solve(nullptr, solver,
                       ad_matrix_csr(Rod::n, rod.offsets.data(), rod.columns.data(), numbers),
                       x.data(), x.data()),
              AD_OK);
    EXPECT_NEAR(ad_value(x[100]), 0.5, 1e-6);
    EXPECT_EQ(calls, penalty == 1 ? 1 : 2);
  }
}

// Only the last unknown is small. The others are 1, or else as small as it is.
TEST(Scaling, RefusesASmallRootThatIsWrongWhereTheJacobianFeelsIt) {
  for (const size_t n : {1, 3, 250})
    for (const double others : {1.0, 0.0})
      for (const bool is_dual : {false, true}) {
        const Tape tape;
        auto residual = [&](const real *x, const real *p, real *y) {
          for (size_t k = 0; k + 1 < n; k++) y[k] = x[k] - others;
          SquareResidual(x + n - 1, p, y + n - 1);
        };
        const real p = is_dual ? ad_dual(1e-24, 1) : ad_input(tape, 1e-24);
        Numbers solution(n, others);
        solution.back() = 1e-12;
        const real right = adfold::implicit(tape, residual, solution, {p}).back();
        ASSERT_EQ(is_dual ? ad_real_status(right) : ad_backward(tape, right), AD_OK) << n;
        EXPECT_NEAR(is_dual ? ad_tangent(right) : ad_adjoint(tape, p), 5e11, 1e3);
        solution.back() = 5e-11;
        const real wrong = adfold::implicit(tape, residual, solution, {p}).back();
        EXPECT_TRUE(Fails(tape, ad_real_status(wrong), AD_ERROR_RESIDUAL, "change the Jacobian"));
      }
}

TEST(Scaling, TakesARootAtZeroThatIsOnlyNearlyFound) {
  for (const size_t n : {1, 250})
    for (const double found : {0.0, 1e-17, 5e-11}) {
      auto f = [&](ad_tape *tape, const Reals &given) {
        auto residual = [&](const real *x, const real *p, real *y) {
          for (size_t k = 0; k < n; k++) y[k] = exp(2 * x[k]) - p[0];
        };
        return adfold::implicit(tape, residual, Numbers(n, found), given)[0];
      };
      EXPECT_TRUE(HasGradient(f, {1}, {0.5}, 1e-9)) << n << ", " << found;
    }
}

}  // namespace solvers

#endif
