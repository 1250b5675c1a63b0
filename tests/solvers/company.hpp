// The solvers among threads, loops, checkpoints and drivers.
#ifndef ADFOLD_TESTS_SOLVERS_COMPANY_HPP
#define ADFOLD_TESTS_SOLVERS_COMPANY_HPP

#include "solvers/problems.hpp"

namespace solvers {

// The roots of 1, 2, 3 and so on, with the gradient of their sum.
constexpr int roots = 300;

inline Numbers Ladder(double (*f)(double)) {
  Numbers numbers;
  for (int k = 1; k <= roots; k++) numbers.push_back(f(k));
  return numbers;
}

inline testing::AssertionResult SumsRoots(const Function &f) {
  return HasGradient(f, Ladder([](double p) { return p; }),
                     Ladder([](double p) { return 0.5 / std::sqrt(p); }));
}

TEST(SolversInCompany, RunOnTheUsersThreads) {
  auto f = [](ad_tape *tape, const Reals &p) {
    Reals x(roots);
#pragma omp parallel for num_threads(3)
    for (size_t k = 0; k < roots; k++) x[k] = Root(tape, p[k]);
    return real(ad_reduce(AD_SUM, roots, x.data()));
  };
  EXPECT_TRUE(SumsRoots(f));
}

TEST(SolversInCompany, RunInTheBodiesOfLoops) {
  EXPECT_TRUE(SumsRoots([](ad_tape *tape, const Reals &p) {
    Reals x(roots);
    adfold::parallel_for(tape, adfold::box(0, roots),
                         [&](int64_t k) { x.data()[k] = Root(tape, p.data()[k]); });
    return real(ad_reduce(AD_SUM, roots, x.data()));
  }));
  EXPECT_TRUE(SumsRoots([](ad_tape *tape, const Reals &p) {
    return adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, roots),
                                   [&](int64_t k) { return Root(tape, p.data()[k]); });
  }));
}

// Eight chains of ten, each too long for the user's tape, through each kind of parallel code.
TEST(SolversInCompany, RecordTheirJacobiansOnAnyThread) {
  const Numbers values = Random(80, 1);
  auto piece = [](const Reals &p, int64_t k) {
    return Reals(p.begin() + 10 * k, p.begin() + 10 * k + 10);
  };
  const Numbers wanted = GradientOf(
      [&](ad_tape *, const Reals &p) {
        real sum = 0;
        for (int k = 0; k < 8; k++) sum += Mixed(Chain(piece(p, k)));
        return sum;
      },
      values);
  for (const int way : {0, 1, 2, 3}) {
    auto term = [&](ad_tape *tape, const Reals &all, int64_t k) {
      const Reals p = piece(all, k);
      ad_solver solver = WithMethod(way == 1 ? AD_METHOD_KRYLOV : AD_METHOD_DEFAULT);
      solver.flags = AD_EXTERNAL_THREAD_SAFE;
      const adfold::solver own(SolveChain, solver);
      if (way < 3) return Mixed(ImplicitChain(tape, p, ChainSolution(p), way == 2 ? own : &solver));
      return Mixed(Unpack(ImplicitChainArray(tape, Pack(tape, p), ChainSolution(p)), 10));
    };
    auto on_threads = [&](ad_tape *tape, const Reals &p) {
      real terms[8];
#pragma omp parallel for num_threads(3)
      for (int k = 0; k < 8; k++) terms[k] = term(tape, p, k);
      return real(ad_reduce(AD_SUM, 8, terms));
    };
    auto in_loop = [&](ad_tape *tape, const Reals &p) {
      real terms[8];
      adfold::parallel_for(tape, adfold::box(0, 8),
                           [&](int64_t k) { terms[k] = term(tape, p, k); });
      return real(ad_reduce(AD_SUM, 8, terms));
    };
    auto reduced = [&](ad_tape *tape, const Reals &p) {
      return adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, 8),
                                     [&](int64_t k) { return term(tape, p, k); });
    };
    EXPECT_TRUE(HasGradient(on_threads, values, wanted)) << way;
    EXPECT_TRUE(HasGradient(in_loop, values, wanted)) << way;
    if (way == 3) continue;  // a reduction refuses arrays
    EXPECT_TRUE(HasGradient(reduced, values, wanted)) << way;
  }
}

TEST(SolversInCompany, AreRefusedInAReductionUnlessTheyAreThreadSafe) {
  const Tape tape;
  const Reals p = Inputs(tape, {0.5, 0.25});
  const real sum = adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, 2), [&](int64_t) {
    const adfold::solver solver(SolveChain);
    return ImplicitChain(tape, p, ChainSolution(p), solver)[1];
  });
  EXPECT_TRUE(
      Fails(tape, ad_backward(tape, sum), AD_ERROR_UNSUPPORTED, "ad_implicit is not thread"));
}

TEST(SolversInCompany, CarryASingularJacobianOutOfAReduction) {
  const Tape tape;
  const Reals p = Inputs(tape, {1, 0, 4});
  const real sum = adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, 3),
                                           [&](int64_t k) { return Root(tape, p.data()[k]); });
  EXPECT_TRUE(Fails(tape, ad_backward(tape, sum), AD_ERROR_SINGULAR, "Jacobian is singular"));
}

// Each step takes the state through the chain, and then halves it by a linear solve.
TEST(SolversInCompany, RunInCheckpointedSteps) {
  for (const size_t n : {3, 205}) {
    auto f = [n](ad_tape *tape, const Reals &first) {
      ad_array state = Pack(tape, first);
      const ad_buffer buffer = ad_buffer_arrays(1, &state);
      ad_time_loop loop = {};
      loop.size = sizeof loop;
      loop.budget = 1 << 24;
      loop.state_count = 1;
      loop.state = &buffer;
      loop.step = [](ad_step *step, void *) {
        ad_array &u = step->state->arrays[0];
        Numbers values(static_cast<size_t>(ad_array_shape(u).extents[0]));
        ad_array_values(u, values.data());
        u = ImplicitChainArray(step->tape, u, ChainSolution(Reals(values.begin(), values.end())));
        auto twice = [](ad_evaluation &at) {
          const ad_index k = ad_range(at.tape, 0, at.n);
          return ad_map(2 * adfold::at(at.x_array, k), k);
        };
        u = adfold::solve(step->tape, nullptr, twice, {}, u);
        step->done = step->number == 1;
        return AD_OK;
      };
      ad_checkpoint_loop(tape, &loop, nullptr, nullptr, nullptr);
      return Mixed(Unpack(state, n));
    };
    auto written_out = [](ad_tape *, Reals u) {
      for (int step = 0; step < 2; step++)
        for (real &element : u = Chain(u)) element /= 2;
      return Mixed(u);
    };
    const Numbers first = Random(n, 8);
    EXPECT_TRUE(HasGradient(f, first, GradientOf(written_out, first))) << n;
  }
}

TEST(SolversInCompany, RunInADriversFunction) {
  const Tape tape;
  auto f = [](ad_tape *given, int64_t n, const ad_real *x, int64_t, ad_real *y, void *) {
    const Reals p(x, x + n);
    ad_array_unpack(ImplicitChainArray(given, Pack(given, p), ChainSolution(p)), y);
  };
  const double zeros[2] = {};
  Numbers jacobian(4);
  ASSERT_EQ(ad_jacobian(tape, f, 2, zeros, 2, nullptr, jacobian.data(), nullptr), AD_OK)
      << tape.Message();
  EXPECT_EQ(jacobian, (Numbers{1, 0, 0.5, 1}));
}

TEST(SolversInCompany, RunOnATapeThatTracesOrigins) {
  ad_tape_options options = {};
  options.size = sizeof options;
  options.trace_origins = true;
  const Tape tape(options);
  const Reals p = Inputs(tape, Numbers(10, 0));
  const real reduced = adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, 2), [&](int64_t) {
    return ImplicitChain(tape, p, Numbers(10, 0))[1];
  });
  const real last = ad_at(ImplicitChainArray(tape, Pack(tape, p), Numbers(10, 0)), 1);
  ASSERT_EQ(ad_backward(tape, reduced + last), AD_OK) << tape.Message();
  EXPECT_EQ(ad_adjoint(tape, p[0]), 1.5);
}

}  // namespace solvers

#endif
