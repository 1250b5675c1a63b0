// Which ranks seed a sweep, and the refusal to count a replicated result once for each.
#ifndef ADFOLD_TESTS_MPI_SEEDING_HPP
#define ADFOLD_TESTS_MPI_SEEDING_HPP

#include "loops.hpp"

inline void ExpectAmbiguous(const Tape &tape, ad_status status, const char *cure) {
  EXPECT_EQ(status, size > 1 ? AD_ERROR_ARGUMENT : AD_OK) << ad_tape_message(tape);
  EXPECT_TRUE(size == 1 || tape.Says(cure)) << ad_tape_message(tape);
}

// `replicate` makes a result of the ranks' inputs, which are 1, 2 and so on, with this slope.
inline void ExpectOnlyDeclaredSweeps(double slope,
                                     const std::function<ad_real(ad_tape *, ad_real)> &replicate) {
  Tape tape;
  double number = rank + 1, gradient = 0;
  ad_real y = replicate(tape, ad_at(ad_array_input(tape, ad_shape(1), &number, &gradient), 0));
  ExpectAmbiguous(tape, ad_backward(tape, y), "ad_mpi_backward_sum");
  EXPECT_TRUE(size == 1 || std::isnan(gradient));
  EXPECT_EQ(ad_mpi_backward(tape, y), AD_OK) << ad_tape_message(tape);
  ExpectAgreement({gradient}, {slope}, "the result's slope");
  EXPECT_EQ(ad_mpi_backward_sum(tape, y), AD_OK);
  ExpectAgreement({gradient}, {size * slope}, "the sum's slope");
  EXPECT_EQ(ad_backward(tape, rank == last ? y : ad_constant(ad_value(y))), AD_OK);
  ExpectAgreement({gradient}, {slope}, "one rank's slope");
}

TEST(Seeding, RefusesTheResultOfEveryCollectiveThatReplicates) {
  ExpectOnlyDeclaredSweeps(1, Total);
  ExpectOnlyDeclaredSweeps(1, [](ad_tape *tape, ad_real x) {
    ad_reducer by_join = *AD_SUM;
    by_join.detail = nullptr;
    ad_mpi_allreduce(tape, WORLD, &by_join, One(x), One(x));
    return x;
  });
  ExpectOnlyDeclaredSweeps(rank == last, [](ad_tape *tape, ad_real x) {
    ad_mpi_fold_buffer(tape, WORLD, AD_MAX, One(x), &x);
    return x;
  });
  ExpectOnlyDeclaredSweeps(rank == 0, [](ad_tape *tape, ad_real x) {
    ad_mpi_allreduce_loc(tape, WORLD, AD_MIN, 1, &x, 0, &x, nullptr);
    return x;
  });
  ExpectOnlyDeclaredSweeps(rank == last, [](ad_tape *tape, ad_real x) {
    ad_mpi_broadcast(tape, WORLD, One(x), last);
    return x;
  });
}

TEST(Seeding, RefusesWhatIsComputedFromAReplicatedResult) {
  ExpectOnlyDeclaredSweeps(2 / (size * (size + 1.0)), [](ad_tape *tape, ad_real x) {
    return ad_mul(1 + 1e-14 * rank,
                  ad_log(Total(tape, x)));  // as if processors rounded differently
  });
  ExpectOnlyDeclaredSweeps(
      1, [](ad_tape *tape, ad_real x) { return ad_add(Total(tape, x), static_cast<double>(NAN)); });
}

TEST(Seeding, RefusesTheCostOfALoopWhoseStepsReplicateIt) {
  ExpectOnlyDeclaredSweeps(3, [](ad_tape *tape, ad_real x) {
    Values state = {x, ad_constant(0)};
    RunLoop(tape, ad_buffer_scalars(2, state.data()), 1 << 20, [](ad_step *step) {
      ad_real *now = step->state->scalars;
      now[1] = ad_add(now[1], Total(step->tape, now[0]));
      step->done = step->number == 2;
      return AD_OK;
    });
    return state[1];
  });
}

TEST(Seeding, RefusesAResultThatOnlySomeRanksShare) {
  MPI_Comm pair;
  MPI_Comm_split(WORLD, rank / 2, 0, &pair);
  Tape tape;
  ad_mpi_attach(tape, pair);
  ad_real x = ad_input(tape, rank + 1), y;
  ad_mpi_allreduce(tape, pair, AD_SUM, One(x), One(y));
  PMPI_Comm_free(&pair);
  ExpectAmbiguous(tape, ad_backward(tape, y), "ad_mpi_backward");
  EXPECT_EQ(ad_backward(tape, rank % 2 == 0 ? y : ad_constant(0)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 1);
  y = Total(tape, x);
  ExpectAmbiguous(tape, ad_backward(tape, rank < 2 ? y : ad_constant(0)), "ad_mpi_backward");
}

TEST(Seeding, RefusesSeveralOutputsOnlyIfTheirSeedsAreEqualToo) {
  Tape tape;
  ad_real x = ad_input(tape, 1), total = Total(tape, x);
  const Values y = {total, ad_mul(3, total)};
  const Numbers equal = {1, 2}, own = {1. * rank, 1};
  ExpectAmbiguous(tape, ad_backward_seeded(tape, 2, y.data(), equal.data()), "ad_mpi_backward");
  EXPECT_EQ(ad_mpi_backward_sum_seeded(tape, 2, y.data(), equal.data()), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 7 * size);
  EXPECT_EQ(ad_backward_seeded(tape, 2, y.data(), own.data()), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), size * last / 2.0 + 3 * size);
}

TEST(Seeding, SumsTermsThatDifferOrOweNothingToACollective) {
  Tape tape;
  ad_real x = ad_input(tape, 2), total = Total(tape, x), halo = Passed(tape, x);
  EXPECT_EQ(ad_backward(tape, ad_mul(rank + 1, total)), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), size * (size + 1) / 2.0);
  EXPECT_EQ(ad_backward(tape, ad_mul(x, halo)), AD_OK) << "equal terms, and a total that is unused";
  EXPECT_EQ(ad_adjoint(tape, x), 4);
  EXPECT_EQ(ad_backward(tape, ad_square(ad_sub(total, 2 * size))), AD_OK) << "an exact fit";
  EXPECT_EQ(ad_adjoint(tape, x), 0);
}

// The sum of the squares of all ranks' inputs, on all ranks, or else on the rank that `data` names.
inline ad_real SumOfSquares(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  ad_real own = ad_constant(0);
  for (int64_t k = 0; k < n; k++) own = ad_add(own, ad_square(x[k]));
  ad_real total = Total(tape, own);
  return !data || rank == *static_cast<int *>(data) ? total : ad_constant(0);
}

TEST(Seeding, InADriverNeedsAReplicatedResultOnOneRank) {
  Tape tape;
  double x = rank + 1, value, gradient;
  ExpectAmbiguous(tape, ad_gradient(tape, SumOfSquares, 1, &x, &value, &gradient, nullptr),
                  "on one rank");
  EXPECT_EQ(ad_gradient(tape, SumOfSquares, 1, &x, &value, &gradient, &last), AD_OK);
  EXPECT_EQ(gradient, 2 * x);
}

TEST(Check, PassesTheSumOfTheRanksResultsByAllTheirInputs) {
  Tape tape;
  Numbers x = Noisy([](int owner) { return (owner + 2) % 3; })(rank);
  auto n = static_cast<int64_t>(x.size());
  ad_gradient_report report;
  ExpectAmbiguous(tape,
                  ad_check_gradient(tape, SumOfSquares, n, x.data(), nullptr, &report, nullptr),
                  "on one rank");
  EXPECT_EQ(ad_check_gradient(tape, SumOfSquares, n, x.data(), nullptr, &report, &last), AD_OK);
  EXPECT_EQ(report.verdict, AD_CHECK_PASSED) << report.message;
}

TEST(Check, NamesTheSameWrongEntryOnEveryRank) {
  Tape tape;
  const double x[] = {1, 3};
  ad_function loses_a_slope = [](ad_tape *given, int64_t, const ad_real *own, void *) {
    const ad_real seen[] = {own[0], rank == last ? ad_constant(ad_value(own[1])) : own[1]};
    return SumOfSquares(given, 2, seen, &last);
  };
  ad_gradient_report report;
  EXPECT_EQ(ad_check_gradient(tape, loses_a_slope, 2, x, nullptr, &report, nullptr),
            AD_ERROR_CHECK);
  EXPECT_EQ(report.index, 2 * last + 1);
  EXPECT_EQ(report.derivative, 0);
  EXPECT_NEAR(report.difference, 6, 1e-6);
}

TEST(Check, EndsOnAllRanksWhenOneCannotRunIt) {
  Tape tape;
  const double x = 1;
  const ad_check_options no_size{};
  for (bool in_options : {false, true}) {
    ad_gradient_report report;
    EXPECT_EQ(ad_check_gradient(tape, SumOfSquares, 1, rank == last && !in_options ? nullptr : &x,
                                rank == last && in_options ? &no_size : nullptr, &report, &last),
              AD_ERROR_ARGUMENT);
    EXPECT_EQ(report.verdict, AD_CHECK_UNDECIDED);
    EXPECT_NE(std::strstr(report.message, in_options ? "options" : "null"), nullptr)
        << report.message;
    ExpectRecovery(tape);
  }
}

#endif
