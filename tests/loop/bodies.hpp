// What the body of a loop may call.
#ifndef ADFOLD_TESTS_LOOP_BODIES_HPP
#define ADFOLD_TESTS_LOOP_BODIES_HPP

#include "loop/terms.hpp"

namespace loops {

// Calls an external function, reduces an array from outside, and runs loops of its own.
inline ad_real BusyTerm(ad_tape *tape, const Reals &x, int64_t k, unsigned flags) {
  Reals row(3);
  For(tape, ad_box_1d(0, 3), [&](const ad_point &p) {
    row[p.index[0]] = ExternalProduct(Term(x, k), x[p.index[0]], flags);
  });
  ad_real outer = ad_reduce(AD_NORM2, 20, &x[k % (Size(x) - 20)]);
  return Reduce(tape, AD_LOGSUMEXP, 3, [&](int64_t j) { return ad_mul(row[j], outer); });
}

inline ad_real BusyByScalars(ad_tape * /*tape*/, const Reals &x) {
  Reals terms;
  for (int64_t k = 0; k < Size(x); k++) {
    ad_real squares = {}, sum = {};
    for (int j = 0; j < 20; j++) squares = ad_add(squares, ad_square(x[k % (Size(x) - 20) + j]));
    for (int j = 0; j < 3; j++)
      sum = ad_add(sum, ad_exp(ad_mul(ad_mul(Term(x, k), x[j]), ad_sqrt(squares))));
    terms.push_back(ad_log(sum));
  }
  return Weighted(terms);
}

TEST(Bodies, MayCallExternalFunctionsReducersAndLoops) {
  const Numbers values = Scattered(100);
  ExpectSame(
      [](ad_tape *tape, const Reals &x) {
        return Reduce(tape, AD_SUM, Size(x), [&](int64_t k) {
          return ad_mul(1 + k % 5, BusyTerm(tape, x, k, AD_EXTERNAL_THREAD_SAFE));
        });
      },
      BusyByScalars, values);
  for (unsigned flags : {0U, unsigned{AD_EXTERNAL_THREAD_SAFE}})
    ExpectSame(
        [&](ad_tape *tape, const Reals &x) {
          Reals terms(x.size());
          For(tape, ad_box_1d(0, Size(x)),
              [&](const ad_point &p) { terms[p.index[0]] = BusyTerm(tape, x, p.index[0], flags); });
          return Weighted(terms);
        },
        BusyByScalars, values);
  EXPECT_EQ(live_products, 0);
}

TEST(Bodies, OfAReductionRefuseAFunctionThatIsNotThreadSafe) {
  Tape tape;
  ad_real x = ad_input(tape, 3.0);
  ad_real sum = Reduce(tape, AD_SUM, 10, [&](int64_t) { return ExternalProduct(x, x, 0); });
  EXPECT_EQ(ad_value(sum), 90);
  EXPECT_EQ(ad_backward(tape, sum), AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(tape.Says("product is not thread-safe"));
  EXPECT_EQ(live_products, 0);
}

TEST(Bodies, MayUseATapeOfTheirOwnButNotSweepTheLoops) {
  Tape tape(2);
  ad_real x = ad_input(tape, 3.0), y = ad_input(tape, 1.0);
  ad_real sum = Reduce(tape, AD_SUM, 20, [&](int64_t k) {
    ad_real before = ad_mul(x, y);
    Tape own;
    ad_real a = ad_input(own, 1.0);
    EXPECT_EQ(ad_backward(own, ad_mul(a, ad_input(own, static_cast<double>(k)))), AD_OK);
    EXPECT_EQ(ad_backward(tape, before), AD_ERROR_BUSY);
    return ad_mul(ad_adjoint(own, a), ad_add(before, x));
  });
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 380);
}

TEST(Bodies, RunBesideOtherThreadsLoopsOnOneTape) {
  Tape tape(2);
  const int n = 2000, threads = 4;
  Reals x = Inputs(tape, Numbers(n, 2));
  ad_real total = ad_constant(0.0);
#pragma omp parallel for num_threads(threads) reduction(+ : total)
  for (int thread = 0; thread < threads; thread++) {
    Reals y(n);
    For(tape, ad_box_1d(0, n),
        [&](const ad_point &p) { y[p.index[0]] = ad_mul(x[p.index[0]], x[n - 1 - p.index[0]]); });
    total = ad_add(total, Reduce(tape, AD_SUM, n, [&](int64_t k) { return ad_add(y[k], x[k]); }));
  }
  ASSERT_EQ(ad_backward(tape, total), AD_OK);
  for (ad_real input : x) ASSERT_EQ(ad_adjoint(tape, input), 5 * threads);
}

}  // namespace loops

#endif
