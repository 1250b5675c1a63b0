// Ties, NaN, empty boxes and traps in loops.
#ifndef ADFOLD_TESTS_LOOP_EDGES_HPP
#define ADFOLD_TESTS_LOOP_EDGES_HPP

#include <cfenv>
#include <string>

#include "loop/terms.hpp"
#include "support/edge_cases.hpp"
#include "support/reducer_cases.hpp"

namespace loops {

inline void ExpectEdge(const Function &function, const Numbers &inputs, double value,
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
  Tape tape;
  for (const reducer_cases::Edge &edge : reducer_cases::Edges()) {
    if (!edge.x.empty()) continue;
    ad_real result = Reduce(tape, edge.reducer, -3, nullptr);
    EXPECT_EQ(ad_value(result), edge.value);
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

}  // namespace loops

#endif
