// What a reduction keeps.
#ifndef ADFOLD_TESTS_LOOP_MEMORY_HPP
#define ADFOLD_TESTS_LOOP_MEMORY_HPP

#include <string>

#include "loop/terms.hpp"

namespace loops {

TEST(Memory, ALimitGivesTheRightAnswerOrSaysSoLarge) {
  auto function = [](ad_tape *tape, const Reals &x) {
    Reals y = x, results(7);
    For(tape, ad_box_1d(0, 12), [&](const ad_point &p) { y[p.index[0]] = Term(x, p.index[0]); });
    ReduceMany(tape,
               {ad_into(AD_LOGSUMEXP, &results[0]), ad_into(&kMatrices, &results[1]),
                ad_into_loc(AD_MAX, 2, &results[5], nullptr)},
               ad_box_1d(0, Size(x)), [&](const ad_point &p, ad_real *terms) {
                 terms[0] = terms[5] = Term(y, p.index[0]);
                 terms[6] = ExternalProduct(terms[0], x[1], AD_EXTERNAL_THREAD_SAFE);
                 Shear(y, p.index[0], terms + 1);
               });
    return Weighted(results);
  };
  const Numbers values = Scattered(600), expected = Reverse(function, values);
  int failures = 0, successes = 0;
  for (size_t limit = 20000; limit < 2000000; limit += limit / 100) {
    Tape tape(2, nullptr, limit);
    Reals x = Inputs(tape, values);
    ad_status status = ad_backward(tape, function(tape, x));
    ASSERT_TRUE(status == AD_OK || status == AD_ERROR_MEMORY) << limit << tape.Message();
    (status == AD_OK ? successes : failures)++;
    for (size_t k = 0; k < x.size() && status == AD_OK; k++)
      ASSERT_EQ(ad_adjoint(tape, x[k]), expected[k]) << limit;
  }
  EXPECT_GT(failures, 50);
  EXPECT_GT(successes, 10);
  EXPECT_EQ(live_products, 0);
}

// Reads every variable.
inline ad_real DenseTerm(const Reals &x, int64_t k) {
  ad_real sum = ad_constant(0.0);
  for (int64_t j = 0; j < Size(x); j++)
    sum = ad_add(sum, ad_mul(static_cast<double>((j + k) % 7 - 3) / 64, x[j]));
  return ad_exp(sum);
}

TEST(Memory, VariablesThatEveryTileReadsAreKeptOnceLarge) {
  const int parameters = 3000;
  for (const ad_reducer *reducer : {AD_SUM, AD_LOGSUMEXP, AD_NORM2})
    for (int n : {11, 64}) {
      SCOPED_TRACE(std::string(reducer->name) + " of " + std::to_string(n));
      auto loop = [&](ad_tape *tape, const Reals &x) {
        size_t before = ad_tape_bytes(tape);
        ad_real result = Reduce(tape, reducer, n, [&](int64_t k) { return DenseTerm(x, k); });
        EXPECT_LT(ad_tape_bytes(tape) - before, 5 * sizeof(double) * parameters);
        return result;
      };
      auto scalar = [&](ad_tape *, const Reals &x) {
        Reals terms(n);
        for (int k = 0; k < n; k++) terms[k] = DenseTerm(x, k);
        return ad_reduce(reducer, n, terms.data());
      };
      ExpectSame(loop, scalar, Scattered(parameters));
    }
}

TEST(Memory, AReductionKeepsOnlyItsGradient) {
  for (const ad_reducer *reducer : {AD_SUM, AD_MAX, AD_LOGSUMEXP}) {
    Tape tape(1);
    Reals x = Inputs(tape, {0.3, 0.7});
    size_t peak = 0;
    for (int64_t n : {20000, 20000, 60000}) {
      peak = ad_tape_peak_bytes(tape);
      Reduce(tape, reducer, n, [&](int64_t k) { return ad_add(ad_mul(k % 3, x[0]), x[1]); });
    }
    EXPECT_LT(ad_tape_peak_bytes(tape) - peak, 40000U) << reducer->name;
  }
}

}  // namespace loops

#endif
