// ad_parallel_reduce with each reducer, and with several at once.
#ifndef ADFOLD_TESTS_LOOP_REDUCE_HPP
#define ADFOLD_TESTS_LOOP_REDUCE_HPP

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "loop/terms.hpp"
#include "support/reducer_cases.hpp"

namespace loops {

inline Reals Terms(const Reals &x) {
  Reals terms;
  for (int64_t k = 0; k < Size(x); k++) terms.push_back(Term(x, k));
  return terms;
}

TEST(Reduce, EachBuiltInReducerAgreesWithTheArrayFormLarge) {
  for (const ad_reducer *reducer : reducer_cases::BuiltInAnd({}))
    for (int n : {1, 5, 1000, 40000}) {
      SCOPED_TRACE(std::string(reducer->name) + " of " + std::to_string(n));
      ExpectSame(
          [&](ad_tape *tape, const Reals &x) {
            return Reduce(tape, reducer, n, [&](int64_t k) { return Term(x, k); });
          },
          [&](ad_tape *, const Reals &x) { return ad_reduce(reducer, n, Terms(x).data()); },
          Scattered(n));
    }
}

TEST(Reduce, ABodyMayReduceALongArrayFromOutsideLarge) {
  Tape tape(2);
  Reals x(40000);
  for (ad_real &element : x) element = ad_input(tape, 1.0);
  ad_real sum =
      Reduce(tape, AD_SUM, 3, [&](int64_t) { return ad_reduce(AD_SUM, Size(x), x.data()); });
  ASSERT_EQ(ad_backward(tape, sum), AD_OK) << tape.Message();
  EXPECT_EQ(ad_value(sum), 3 * 40000);
  for (const ad_real &element : x) ASSERT_EQ(ad_adjoint(tape, element), 3);
}

TEST(Reduce, EveryReducerAgreesWithItsTextbookFormula) {
  const int n = 700;
  for (const ad_reducer *reducer : reducer_cases::All()) {
    SCOPED_TRACE(reducer->name);
    const int width = reducer->width;
    const Numbers values = reducer_cases::Samples(reducer, n), direction = Scattered(n * width);
    reducer_cases::Reference reference(reducer);
    std::vector<reducer_cases::Exact> exact(values.size());
    for (int k = 0; k < n * width; k++) exact[k] = {values[k], direction[k]};
    for (int k = 0; k < n; k++) reference.Add(&exact[k * width]);
    auto last = [&](ad_tape *tape, const Reals &x) {
      Reals result(width);
      ReduceMany(tape, {ad_into(reducer, result.data())}, ad_box_1d(0, n),
                 [&](const ad_point &p, ad_real *terms) {
                   std::copy_n(&x[p.index[0] * width], width, terms);
                 });
      return result.back();
    };
    const auto value = static_cast<double>(reference.Result(width - 1).value);
    const auto slope = static_cast<double>(reference.Result(width - 1).slope);
    const Numbers gradient = Reverse(last, values);
    EXPECT_NEAR(gradient.back(), value, 1e-10 * std::fabs(value));
    EXPECT_NEAR(std::inner_product(direction.begin(), direction.end(), gradient.begin(), 0.0),
                slope, 1e-10 * std::fabs(slope));
    EXPECT_NEAR(ad_tangent(Forward(last, values, direction)), slope, 1e-10 * std::fabs(slope));
  }
}

TEST(Reduce, ScaledReducersKeepEveryPartialAsTheScaleClimbsLarge) {
  const int n = 64 * 1000;
  Numbers exponents(n), powers(n);
  for (int k = 0; k < n; k++) {
    exponents[k] = 0.3 * (k % 1000) + 1e-3 * k;
    powers[k] = std::exp(exponents[k]);
  }
  auto gradient = [](const ad_reducer *reducer, const Numbers &values) {
    return Reverse(
        [&](ad_tape *tape, const Reals &x) {
          return Reduce(tape, reducer, n, [&](int64_t k) { return x[k]; });
        },
        values);
  };
  Numbers shares = gradient(AD_LOGSUMEXP, exponents), cosines = gradient(AD_NORM2, powers);
  for (int k = 0; k < n; k++) {
    ASSERT_TRUE(Matches(shares[k], std::exp(exponents[k] - shares[n]))) << k;
    ASSERT_TRUE(Matches(cosines[k], powers[k] / cosines[n])) << k;
  }
}

// A product of matrices, two built-in reducers and a location with a payload.
inline ad_real Several(ad_tape *tape, const Reals &x) {
  Reals results(9);
  int64_t index = -1;
  EXPECT_EQ(ReduceMany(tape,
                       {ad_into(AD_NORM2, &results[0]), ad_into(&kMatrices, &results[1]),
                        ad_into_loc(AD_MIN, 3, &results[5], &index), ad_into(AD_SUM, &results[8])},
                       ad_box_1d(0, Size(x)),
                       [&](const ad_point &p, ad_real *terms) {
                         terms[0] = terms[5] = Term(x, p.index[0]);
                         Shear(x, p.index[0], terms + 1);
                         terms[6] = x[p.index[0]];
                         terms[7] = ad_mul(terms[0], terms[6]);
                         if (p.index[0] % 3 == 0) terms[8] = terms[7];
                       }),
            AD_OK);
  EXPECT_EQ(ad_value(results[6]), ad_value(x.at(index)));
  return Weighted(results);
}

inline ad_real SeveralByScalars(ad_tape * /*tape*/, const Reals &x) {
  Reals results(9), terms = Terms(x);
  results[1] = results[4] = ad_constant(1.0);
  int64_t lowest = 0;
  for (int64_t k = 0; k < Size(x); k++) {
    results[0] = ad_add(results[0], ad_square(terms[k]));
    ad_real matrix[4], product[4];
    Shear(x, k, matrix);
    kMatrices.join(&results[1], matrix, product, nullptr);
    std::copy(product, product + 4, &results[1]);
    if (ad_value(terms[k]) < ad_value(terms[lowest])) lowest = k;
    if (k % 3 == 0) results[8] = ad_add(results[8], ad_mul(terms[k], x[k]));
  }
  results[0] = ad_sqrt(results[0]);
  results[5] = terms[lowest];
  results[6] = x[lowest];
  results[7] = ad_mul(terms[lowest], x[lowest]);
  return Weighted(results);
}

TEST(Reduce, OnePassFeedsSeveralReducersInOrder) {
  for (int n : {1, 30, 1500}) ExpectSame(Several, SeveralByScalars, Scattered(n));
}

TEST(Reduce, OnePassFeedsSeveralReducersInOrderLarge) {
  ExpectSame(Several, SeveralByScalars, Scattered(30000));
}

TEST(Reduce, ALocationIsTheFirstWinnersPointInEveryDimension) {
  const int64_t begin[] = {-5, 10, -40}, end[] = {20, 50, -10};
  Tape tape(3);
  ad_real a = ad_input(tape, 2.0), b = ad_input(tape, 5.0), winner[3];
  std::array<int64_t, 3> index;
  auto body = [&](const ad_point &p, ad_real *terms) {
    if (p.index[0] < 3 || p.index[1] < 17 || p.index[2] < -33) return;
    terms[0] = ad_abs(ad_sub(a, b));
    terms[1] = ad_mul(a, p.index[1]);
    terms[2] = ad_constant(static_cast<double>(p.index[2]));
  };
  const ad_reduction located = ad_into_loc(AD_MAX, 3, winner, index.data());
  ASSERT_EQ(ReduceMany(tape, {located},
                       ad_box_3d(begin[0], end[0], begin[1], end[1], begin[2], end[2]), body),
            AD_OK);
  EXPECT_EQ(index, (std::array<int64_t, 3>{3, 17, -33}));
  EXPECT_EQ(ad_value(winner[2]), -33);
  ASSERT_EQ(ad_backward(tape, ad_add(winner[0], winner[1])), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, a), 16);
  EXPECT_EQ(ad_adjoint(tape, b), 1);

  ASSERT_EQ(ReduceMany(tape, {located}, ad_box_nd(3, end, begin), body), AD_OK);
  EXPECT_EQ(index, (std::array<int64_t, 3>{-1, -1, -1}));
  EXPECT_EQ(ad_value(winner[0]), -HUGE_VAL);
}

TEST(Reduce, TiesShareAcrossBatchesAndTilesLarge) {
  const int n = 50000;
  Numbers values(n);
  for (int k = 0; k < n; k++) values[k] = k < 1000 ? -1 : k % 5;
  Numbers gradient = Reverse(
      [&](ad_tape *tape, const Reals &x) {
        return Reduce(tape, AD_MAX, n, [&](int64_t k) { return x[k]; });
      },
      values);
  for (int k = 0; k < n; k++) ASSERT_EQ(gradient[k], values[k] == 4 ? 1.0 / 9800 : 0) << k;
}

}  // namespace loops

#endif
