// Implicit functions on a tape that ranks share. Each rank solves alone.
#ifndef ADFOLD_TESTS_MPI_SOLVERS_HPP
#define ADFOLD_TESTS_MPI_SOLVERS_HPP

#include "support.hpp"

// Makes x the roots of p, which is 4, through the given residual.
inline ad_status Roots(ad_tape *tape, ad_equations residual, const ad_real &p, Values &x) {
  const ad_buffer parameters = ad_buffer_scalars(1, &p);
  ad_implicit_function function{};
  function.size = sizeof function;
  function.residual = residual;
  function.parameter_count = 1;
  function.parameters = &parameters;
  return ad_implicit(tape, &function, Count(x), Numbers(x.size(), 2).data(), x.data(), nullptr);
}

inline ad_status Squares(ad_evaluation *at, void * /*data*/) {
  for (int64_t k = 0; k < at->n; k++)
    at->y[k] = ad_sub(ad_square(at->x[k]), *at->parameters->scalars);
  return AD_OK;
}

// The ranks sweep their Jacobians different numbers of times.
TEST(Solvers, TakeSystemsOfDifferentSizesOnEachRank) {
  const Tape tape;
  const ad_real p = ad_input(tape, 4);
  Values x(1 + 110 * static_cast<size_t>(rank));
  EXPECT_EQ(Roots(tape, Squares, p, x), AD_OK);
  EXPECT_EQ(ad_backward(tape, x.back()), AD_OK) << ad_tape_message(tape);
  EXPECT_TRUE(Agree(ad_adjoint(tape, p), 0.25));
}

TEST(Solvers, RefuseEquationsThatCommunicate) {
  auto shared = [](ad_evaluation *at, void *) {
    Squares(at, nullptr);
    return ad_mpi_allreduce(at->tape, WORLD, AD_SUM, One(at->y[0]), One(at->y[0]));
  };
  for (const size_t n : {1, 20}) {
    const Tape tape;
    Values x(n);
    EXPECT_NE(Roots(tape, shared, ad_input(tape, 4), x), AD_OK);
    EXPECT_NE(ad_backward(tape, x[0]), AD_OK);
    EXPECT_TRUE(tape.Says("cannot communicate")) << ad_tape_message(tape);
  }
}

#endif
