// ad_parallel_for and ad_parallel_reduce.
#define AD_NO_INLINE
#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <numeric>
#include <thread>

#include "loop/support.hpp"
#include "support/edge_cases.hpp"
#include "support/reducer_cases.hpp"

namespace {

int64_t Size(const Reals &x) { return static_cast<int64_t>(x.size()); }

ad_real Weighted(const Reals &x) {
  ad_real sum = ad_constant(0.0);
  for (int64_t k = 0; k < Size(x); k++) sum = ad_add(sum, ad_mul(1 + k % 5, x[k]));
  return sum;
}

// Near 1, and reads an element of its own, a far one and a shared one.
ad_real Term(const Reals &x, int64_t k) {
  ad_real mixed = ad_add(ad_mul(x[k], x[k * 7919 % Size(x)]), x[0]);
  return ad_add(1, ad_mul(0.01, ad_sin(ad_mul(9, mixed))));
}

Reals Terms(const Reals &x) {
  Reals terms;
  for (int64_t k = 0; k < Size(x); k++) terms.push_back(Term(x, k));
  return terms;
}

const std::array<const ad_reducer *, 6> kBuiltIn = {AD_SUM, AD_PROD,      AD_MAX,
                                                    AD_MIN, AD_LOGSUMEXP, AD_NORM2};

TEST(For, VisitsEachPointOfAnyBoxOnce) {
  const int64_t begin[] = {-3, 5, INT64_MAX - 2, 0, INT64_MIN, -1};
  const int64_t end[] = {4, 8, INT64_MAX, 1, INT64_MIN + 3, 4};
  Tape tape(3);
  int64_t size = 1;
  for (int rank = 1; rank <= AD_MAX_RANK; rank++) {
    size *= end[rank - 1] - begin[rank - 1];
    std::vector<std::atomic<int>> visits(size);
    auto visit = [&](const ad_point &point) {
      int64_t place = 0;
      for (int d = 0; d < rank; d++)
        place = place * (end[d] - begin[d]) + (point.index[d] - begin[d]);
      visits.at(place)++;
    };
    EXPECT_EQ(
        For(rank % 2 ? nullptr : static_cast<ad_tape *>(tape), ad_box_nd(rank, begin, end), visit),
        AD_OK);
    for (const auto &count : visits) ASSERT_EQ(count, 1);
  }
}

TEST(For, ATenByTenSumIsExactBothWays) {
  Tape tape;
  Reals cells(100), results(3);
  const ad_box box = ad_box_2d(0, 10, 0, 10);
  auto cell = [&](const ad_point &p) -> ad_real & { return cells[10 * p.index[0] + p.index[1]]; };
  For(tape, box, [&](const ad_point &p) {
    cell(p) = ad_input(tape, 0.5 * static_cast<double>(p.index[0] * p.index[1]));
  });
  ASSERT_EQ(ReduceMany(tape, {ad_into(AD_SUM, &results[1])}, box,
                       [&](const ad_point &p, ad_real *term) { *term = cell(p); }),
            AD_OK);
  for (ad_real sum : {results[1], Reduce(tape, AD_SUM, 100, [&](int64_t k) { return cells[k]; })}) {
    EXPECT_EQ(ad_value(sum), 1012.5);
    ASSERT_EQ(ad_backward(tape, sum), AD_OK);
    for (ad_real x : cells) EXPECT_EQ(ad_adjoint(tape, x), 1);
  }
}

// Steps whose sizes differ, so that tiles read what other tiles made, and are still making.
ad_real Steps(ad_tape *tape, const Reals &x, bool as_loops) {
  Reals state = x, next = x;
  for (int64_t step = 0; step < 4; step++) {
    const int64_t n = Size(x) - step * Size(x) / 9;
    ad_real rate = ad_mul(state[step], state[n - 1]);
    auto update = [&](int64_t k) { next[k] = ad_mul(Term(state, k), ad_add(rate, state[k])); };
    if (as_loops) For(tape, ad_box_1d(0, n), [&](const ad_point &p) { update(p.index[0]); });
    for (int64_t k = 0; k < n && !as_loops; k++) update(k);
    state = next;
  }
  return Weighted(state);
}

TEST(For, TimeStepsGiveTheSameBitsOnAnyThreads) {
  for (int n : {9, 300, 2000})
    ExpectSame([](ad_tape *tape, const Reals &x) { return Steps(tape, x, true); },
               [](ad_tape *tape, const Reals &x) { return Steps(tape, x, false); }, Scattered(n));
}

TEST(For, ABodyHasScratchSpaceOfItsOwn) {
  Tape tape(4);
  ad_box box = ad_box_1d(0, 500);
  box.scratch_bytes = 30 * sizeof(ad_real);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 2.0), sum;
  auto fill = [&](const ad_point &p) {
    auto *row = static_cast<ad_real *>(p.scratch);
    for (int k = 0; k < 30; k++) row[k] = ad_mul(ad_mul(x, p.index[0]), y);
    std::this_thread::yield();
    return ad_reduce(AD_SUM, 30, row);
  };
  Reals rows(500);
  For(tape, box, [&](const ad_point &p) { rows[p.index[0]] = fill(p); });
  ReduceMany(tape, {ad_into(AD_SUM, &sum)}, box,
             [&](const ad_point &p, ad_real *term) { *term = ad_add(fill(p), rows[p.index[0]]); });
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 2 * 2 * 30 * (499 * 250));
}

TEST(Reduce, EachBuiltInReducerAgreesWithTheArrayFormLarge) {
  for (const ad_reducer *reducer : kBuiltIn)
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

const ad_reducer &kMatrices = reducer_cases::kMatrixProduct;

void Shear(const Reals &x, int64_t k, ad_real *matrix) {
  matrix[0] = matrix[3] = ad_constant(1.0);
  matrix[1] = ad_sub(Term(x, k), 1);
  matrix[2] = ad_mul(0.01, ad_sub(0.5, x[k]));
}

// A product of matrices, two built-in reducers and a location with a payload.
ad_real Several(ad_tape *tape, const Reals &x) {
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

ad_real SeveralByScalars(ad_tape * /*tape*/, const Reals &x) {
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

void ExpectEdge(const Function &function, const Numbers &inputs, double value,
                const Numbers &gradient) {
  Numbers found = Reverse(function, inputs);
  EXPECT_PRED2(Matches, found.back(), value);
  EXPECT_PRED2(Matches, ad_value(Forward(function, inputs, {})), value);
  for (size_t k = 0; k < inputs.size(); k++) {
    Numbers direction(inputs.size());
    direction[k] = 1;
    EXPECT_PRED2(Matches, found[k], gradient[k]) << k;
    EXPECT_PRED2(Matches, ad_tangent(Forward(function, inputs, direction)), gradient[k]) << k;
  }
}

TEST(Edges, ScalarRulesHoldInBodiesLarge) {
  for (const EdgeCase &edge : EdgeCases()) {
    SCOPED_TRACE(edge.name);
    auto reduced = [&](ad_tape *tape, const Reals &x) {
      return Reduce(tape, AD_SUM, 1, [&](int64_t) { return edge.function(x.data()); });
    };
    auto stored = [&](ad_tape *tape, const Reals &x) {
      ad_real result = {};
      For(tape, ad_box_1d(0, 1), [&](const ad_point &) { result = edge.function(x.data()); });
      return result;
    };
    ExpectEdge(reduced, edge.inputs, edge.value, edge.gradient);
    ExpectEdge(stored, edge.inputs, edge.value, edge.gradient);
  }
}

TEST(Edges, AnEmptyBoxGivesTheIdentityAsAConstant) {
  const double identities[] = {0, 1, -HUGE_VAL, HUGE_VAL, -HUGE_VAL, 0};
  Tape tape;
  for (size_t k = 0; k < kBuiltIn.size(); k++) {
    ad_real result = Reduce(tape, kBuiltIn[k], -3, nullptr);
    EXPECT_EQ(ad_value(result), identities[k]);
    EXPECT_EQ(ad_tangent(result), 0);
    EXPECT_EQ(ad_backward(tape, result), AD_OK);
  }
  EXPECT_EQ(For(tape, ad_box_2d(INT64_MIN, INT64_MAX, 4, 4), nullptr), AD_OK);
}

// The identities between the terms put them in one batch, in several, or in several tiles.
TEST(Edges, ReducersRulesHoldHoweverTermsAreSpreadLarge) {
  for (const reducer_cases::Edge &edge : reducer_cases::Edges()) {
    SCOPED_TRACE(std::string(edge.reducer->name) + testing::PrintToString(edge.x));
    for (int64_t gap : {0, 1, 300}) {
      if (gap > 0 && edge.value == *edge.reducer->identity) continue;
      auto function = [&](ad_tape *tape, const Reals &x) {
        return Reduce(tape, edge.reducer, gap == 0 ? Size(x) : 64 * 1000, [&](int64_t k) {
          if (gap == 0) return x[k];
          return k % gap == 0 && k / gap < Size(x) ? x[k / gap]
                                                   : ad_constant(*edge.reducer->identity);
        });
      };
      ExpectEdge(function, edge.x, edge.value, edge.gradient);
    }
  }
}

TEST(Edges, ALocationPicksTheFirstNaNOrTie) {
  for (const Numbers &x :
       {Numbers{1, 3, 3}, Numbers{1, NAN, 5, NAN}, Numbers{-HUGE_VAL, -HUGE_VAL}}) {
    const int64_t first = x.size() == 2 ? 0 : 1;
    auto function = [&](ad_tape *tape, const Reals &keys) {
      ad_real winner = {};
      int64_t index = -1;
      ReduceMany(tape, {ad_into_loc(AD_MAX, 1, &winner, &index)}, ad_box_1d(0, Size(keys)),
                 [&](const ad_point &p, ad_real *key) { *key = keys[p.index[0]]; });
      EXPECT_EQ(index, first);
      return winner;
    };
    Numbers gradient(x.size());
    gradient[first] = 1;
    ExpectEdge(function, x, x[first], gradient);
  }
}

TEST(Edges, PartialsRaiseNoTrap) {
  Tape tape(1);
  Reals x = Inputs(tape, {1e200, 1e-200, 1e200, 0});
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
  ad_real product = Reduce(tape, AD_PROD, 3, [&](int64_t k) { return x[k]; });
  ad_real root = Reduce(tape, AD_SUM, 1, [&](int64_t) { return ad_sqrt(ad_mul(x[3], x[0])); });
  fedisableexcept(FE_ALL_EXCEPT);
  ASSERT_EQ(ad_backward(tape, ad_add(product, root)), AD_OK);
  EXPECT_PRED2(Matches, ad_adjoint(tape, x[0]), 1);
  EXPECT_EQ(ad_adjoint(tape, x[1]), HUGE_VAL);
}

// The product of two values, as an external function that counts its live instances.
std::atomic<int> live_products;

ad_real ExternalProduct(ad_real x, ad_real y, unsigned flags) {
  using Pair = std::array<double, 2>;
  auto reverse = [](ad_sweep *sweep, void *data) {
    for (int k : {0, 1})
      ad_sweep_add_input_adjoint(
          sweep, k, ad_sweep_output_adjoint(sweep, 0) * (*static_cast<Pair *>(data))[1 - k]);
    return AD_OK;
  };
  auto forward = [](const double *in, double *out, void *data) {
    *out = in[0] * (*static_cast<Pair *>(data))[1] + in[1] * (*static_cast<Pair *>(data))[0];
    return AD_OK;
  };
  auto destroy = [](void *data) {
    delete static_cast<Pair *>(data);
    live_products--;
  };
  const ad_external function = {sizeof function, "product", reverse, forward, destroy, flags};
  const ad_real inputs[] = {x, y};
  const double value = ad_value(x) * ad_value(y);
  live_products++;
  ad_external_call(&function, 2, inputs, 1, &value, &x, new Pair{ad_value(x), ad_value(y)});
  return x;
}

// Calls an external function, reduces an array from outside, and runs loops of its own.
ad_real BusyTerm(ad_tape *tape, const Reals &x, int64_t k, unsigned flags) {
  Reals row(3);
  For(tape, ad_box_1d(0, 3), [&](const ad_point &p) {
    row[p.index[0]] = ExternalProduct(Term(x, k), x[p.index[0]], flags);
  });
  ad_real outer = ad_reduce(AD_NORM2, 20, &x[k % (Size(x) - 20)]);
  return Reduce(tape, AD_LOGSUMEXP, 3, [&](int64_t j) { return ad_mul(row[j], outer); });
}

ad_real BusyByScalars(ad_tape * /*tape*/, const Reals &x) {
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

TEST(Errors, AValueThatOutlivesItsCallHasEscaped) {
  Tape tape(1);
  ad_real x = ad_input(tape, 2.0), y = ad_input(tape, 3.0), kept = ad_constant(0.0);
  // The next call finds it in the same batch, and for some lengths of body in the same block.
  for (int statements : {1, 100, 300})
    for (bool returned : {false, true}) {
      ad_real sum = Reduce(tape, AD_SUM, 640, [&](int64_t k) {
        ad_real own = x, earlier = kept;
        for (int j = 0; j < (k < 4 ? statements : 1); j++) own = ad_add(own, y);
        kept = own;
        return k != 1 ? ad_constant(1.0) : returned ? earlier : ad_mul(earlier, own);
      });
      EXPECT_GT(ad_value(sum), 639);
      EXPECT_EQ(ad_backward(tape, sum), AD_ERROR_ESCAPED);
      EXPECT_TRUE(tape.Says("outlived"));
    }
  for (ad_real late : {kept, ad_mul(kept, x), ad_max(x, kept), ad_reduce(AD_SUM, 1, &kept),
                       Reduce(tape, AD_MAX, 9, [&](int64_t) { return ad_mul(x, kept); })})
    EXPECT_EQ(ad_backward(tape, late), AD_ERROR_ESCAPED);
  EXPECT_EQ(ad_backward(tape, ad_mul(x, y)), AD_OK);
}

TEST(Errors, OfATermReachOnlyItsOwnResultEvenFromALoser) {
  Tape tape(2), other;
  ad_real stale = ad_input(tape, -1.0);
  ad_tape_reset(tape);
  Reals x = Inputs(tape, Scattered(600));
  const std::pair<ad_real, ad_status> faults[] = {{stale, AD_ERROR_STALE},
                                                  {ad_input(other, -1.0), AD_ERROR_TAPE},
                                                  {ad_dual(-1.0, 1.0), AD_ERROR_MODE}};
  for (const auto &fault : faults) {
    Reals results(8);
    auto body = [&](const ad_point &p, ad_real *terms) {
      terms[0] = x[p.index[0]];
      terms[1] = terms[2] = terms[4] = p.index[0] == 333 ? fault.first : terms[0];
    };
    EXPECT_EQ(
        ReduceMany(tape,
                   {ad_into(AD_SUM, &results[0]), ad_into(AD_MAX, &results[1]),
                    ad_into_loc(AD_MAX, 2, &results[2], nullptr), ad_into(&kMatrices, &results[4])},
                   ad_box_1d(0, 600), body),
        fault.second);
    EXPECT_GT(ad_value(results[1]), 0.99);
    for (int k : {1, 2, 3, 4}) EXPECT_EQ(ad_backward(tape, results[k]), fault.second) << k;
    ASSERT_EQ(ad_backward(tape, results[0]), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x[333]), 1);
  }
  ad_real no_tape = Reduce(nullptr, AD_SUM, 600, [&](int64_t k) { return ad_mul(x[k], x[0]); });
  EXPECT_EQ(ad_real_status(no_tape), AD_ERROR_TAPE);
}

TEST(Errors, BadBoxesAreNamedAndNeverRun) {
  const int64_t zeros[8] = {};
  ad_box greedy = ad_box_1d(0, 4);
  greedy.scratch_bytes = SIZE_MAX;
  const struct {
    ad_box box;
    ad_status status;
    const char *words;
  } cases[] = {{ad_box{}, AD_ERROR_ARGUMENT, "rank 0"},
               {ad_box_nd(2, nullptr, zeros), AD_ERROR_ARGUMENT, "null"},
               {ad_box_nd(7, zeros, zeros), AD_ERROR_LIMIT, "rank 7"},
               {ad_box_1d(-1, INT64_MAX), AD_ERROR_OVERFLOW, "axis 0"},
               {ad_box_2d(0, 1LL << 32, 0, 1LL << 32), AD_ERROR_OVERFLOW, "axis 1"},
               {greedy, AD_ERROR_MEMORY, "scratch"}};
  for (const auto &bad : cases) {
    Tape tape;
    ad_real result = {};
    EXPECT_EQ(ReduceMany(tape, {ad_into(AD_SUM, &result)}, bad.box, nullptr), bad.status);
    EXPECT_TRUE(std::isnan(ad_value(result)));
    EXPECT_EQ(ad_real_status(result), bad.status);
    EXPECT_TRUE(tape.Says(bad.words)) << tape.Message();
    EXPECT_EQ(For(tape, bad.box, nullptr), bad.status);
    EXPECT_EQ(ad_backward(tape, ad_constant(1.0)), bad.status);
  }
}

TEST(Errors, BadReductionsAreNamed) {
  Tape tape;
  const ad_box box = ad_box_1d(0, 4);
  ad_real results[AD_MAX_WIDTH];
  EXPECT_EQ(ad_real_status(Reduce(tape, nullptr, 4, nullptr)), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(Reduce(tape, &kMatrices, 4, nullptr)), AD_ERROR_SHAPE);
  EXPECT_EQ(ad_real_status(ad_parallel_reduce(tape, AD_SUM, box, nullptr, nullptr)),
            AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_parallel_for(nullptr, box, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ReduceMany(tape, {}, box, nullptr), AD_ERROR_ARGUMENT);
  for (const ad_reduction &bad :
       {ad_into(AD_SUM, nullptr), ad_into(nullptr, results),
        ad_into_loc(AD_SUM, 1, results, nullptr), ad_into_loc(AD_MAX, 0, results, nullptr)})
    EXPECT_EQ(ReduceMany(tape, {bad}, box, nullptr), AD_ERROR_ARGUMENT);
  const ad_reduction wide = ad_into_loc(AD_MAX, AD_MAX_WIDTH, results, nullptr);
  EXPECT_EQ(ReduceMany(tape, {wide, wide}, box, [](const ad_point &, ad_real *) {}), AD_OK);
  EXPECT_EQ(ReduceMany(tape, {wide, wide, wide}, box, nullptr), AD_ERROR_LIMIT);
  EXPECT_EQ(ReduceMany(tape, {AD_MAX_REDUCTIONS + 1, ad_into(AD_SUM, results)}, box, nullptr),
            AD_ERROR_LIMIT);
}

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
ad_real DenseTerm(const Reals &x, int64_t k) {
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

}  // namespace
