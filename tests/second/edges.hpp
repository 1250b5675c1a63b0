// The rules for second derivatives in docs/edges.md, in every form.
#ifndef ADFOLD_TESTS_SECOND_EDGES_HPP
#define ADFOLD_TESTS_SECOND_EDGES_HPP

#include <cfenv>

#include "second/support.hpp"

using Formula = std::function<real(const Reals &x)>;

class SecondEdges : public OnExecutor {
 protected:
  // On scalars, in a loop's body, and at a point of a kernel.
  static std::vector<Function> FormsOf(const Formula &f) {
    return {[f](ad_tape *, const Reals &x) { return f(x); },
            [f](ad_tape *tape, const Reals &x) {
              return adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, 1),
                                             [&](int64_t) { return f(x); });
            },
            [f](ad_tape *tape, const Reals &x) {
              const ad_array array = Pack(tape, x);
              const ad_index i = ad_range(tape, 0, 1);
              Reals nodes;
              for (int64_t k = 0; k < Count(x); k++) nodes.push_back(ad_at(array, ad_shift(i, k)));
              return adfold::fold(AD_SUM, f(nodes), i);
            }};
  }

  // A reduction of all the inputs, in each way, and then a function of its result.
  static std::vector<Function> FoldsOf(const ad_reducer *reducer, real (*finish)(real)) {
    std::vector<Function> forms =
        FormsOf([=](const Reals &x) { return finish(ad_reduce(reducer, Count(x), x.data())); });
    forms.emplace_back([=](ad_tape *, Reals x) {
      ad_scan_inclusive(reducer, Count(x), x.data(), x.data());
      return finish(x.back());
    });
    forms.emplace_back([=](ad_tape *tape, const Reals &x) {
      return finish(adfold::parallel_reduce(tape, reducer, adfold::box(0, Count(x)),
                                            [&](int64_t k) { return x[k]; }));
    });
    for (int way = 0; way < 4; way++)
      forms.emplace_back([=](ad_tape *tape, const Reals &x) -> real {
        const ad_index row = ad_range(tape, 0, 1), i = ad_range(tape, 0, Count(x));
        const ad_array array = Pack(tape, x);
        if (way == 0) return finish(ad_fold(reducer, ad_at(array, i), i));
        if (way == 1) return finish(Unpack(ad_fold_array(reducer, ad_at(array, i), i), 1)[0]);
        const real term = ad_at(array, ad_index_add(row, i));
        if (way == 2) return ad_fold(AD_SUM, finish(ad_fold(reducer, term, i)), row);
        const ad_array bins = ad_array_filled(tape, ad_shape(1), *reducer->identity);
        const ad_kernel kernel = ad_kernel_begin(tape);
        ad_store_with(kernel, reducer, term, bins, row);
        ad_kernel_run(kernel);
        return finish(ad_at(bins, 0));
      });
    return forms;
  }

  // The whole Hessian, and its products with directions to either side.
  void Expect(const std::vector<Function> &forms, const Numbers &x, const Numbers &wanted,
              bool may_be_nan = false) {
    auto unless_nan = [&](Numbers found, const Numbers &right) {
      for (size_t k = 0; k < found.size() && may_be_nan; k++)
        if (std::isnan(found[k])) found[k] = right[k];
      return AreNear(found, right);
    };
    for (size_t form = 0; form < forms.size(); form++) {
      EXPECT_TRUE(unless_nan(Hessian(tape_, forms[form], x), wanted)) << "form " << form;
      for (double sign : {1, -1}) {
        Numbers direction = Noise(x.size()), product(x.size()), gradient;
        for (double &component : direction) component *= sign;
        for (size_t k = 0; k < wanted.size(); k++)
          product[k / x.size()] += wanted[k] * direction[k % x.size()];
        EXPECT_TRUE(unless_nan(Product(tape_, forms[form], x, direction, &gradient), product))
            << "form " << form << ", sign " << sign;
      }
    }
  }

  void Expect(const Formula &f, const Numbers &x, const Numbers &wanted, bool may_be_nan = false) {
    Expect(FormsOf(f), x, wanted, may_be_nan);
  }

  static real Same(real y) { return y; }
  static real Squared(real y) { return y * y; }

  Tape tape_{0, executor()};
};
ON_INTERPRETERS(SecondEdges);

TEST_P(SecondEdges, SmoothFunctionsAtZero) {
  Expect([](const Reals &x) { return pow(x[0], 2.0); }, {0}, {2});
  Expect([](const Reals &x) { return exp(sin(x[0])); }, {0}, {1});
  Expect([](const Reals &x) { return x[0] * x[1]; }, {0, 0}, {0, 1, 1, 0});
  Expect([](const Reals &x) { return select(greater(x[0], 0), sqrt(x[0]), x[0] * x[0]); }, {-1},
         {2});
}

TEST_P(SecondEdges, AProductWithTwoZeros) {
  Expect(FoldsOf(AD_PROD, Same), {0, 0, 3}, {0, 3, 0, 3, 0, 0, 0, 0, 0});
}

TEST_P(SecondEdges, ScaledReducersKeepTheirCurvature) {
  Expect(FoldsOf(AD_LOGSUMEXP, Same), {500, 500}, {0.25, -0.25, -0.25, 0.25});
  Expect(FoldsOf(AD_LOGSUMEXP, Squared), {-HUGE_VAL, 2}, {0, 0, 0, 2});
  Expect(FoldsOf(AD_NORM2, Same), {3e100, 4e100},
         {0.128e-100, -0.096e-100, -0.096e-100, 0.072e-100});
  Expect(FoldsOf(AD_NORM2, [](real y) { return y * y * y; }), {-2}, {12});
}

TEST_P(SecondEdges, ASquaredNormIsSmoothAtTheOrigin) {
  Expect(FoldsOf(AD_NORM2, Squared), {0, 0, 0}, {2, 0, 0, 0, 2, 0, 0, 0, 2});
  Expect([](const Reals &x) { return Squared(hypot(x[0], x[1])); }, {0, 0}, {2, 0, 0, 2});
}

TEST_P(SecondEdges, TheDirectionBreaksTies) {
  Expect([](const Reals &x) { return max(x[0], 0) + log1p(exp(-abs(x[0]))); }, {0}, {0.25});
  Expect([](const Reals &x) { return Squared(abs(x[0])); }, {0}, {2});
  Expect([](const Reals &x) { return Squared(fmax(x[0], 0) + fmin(x[0], 0)); }, {0}, {2});
  Expect([](const Reals &x) { return Squared(fdim(x[0], 1)) + Squared(fdim(1, x[0])); }, {1}, {2});
  Expect([](const Reals &x) { return x[0] * copysign(x[0], x[0]); }, {0}, {2});
  Expect([](const Reals &x) { return max(x[0], x[1]) * min(x[0], x[1]); }, {1, 1}, {0, 1, 1, 0});
}

TEST_P(SecondEdges, TheDirectionBreaksTheTiesOfAFold) {
  for (const ad_reducer *reducer : {AD_MAX, AD_MIN}) {
    std::vector<Function> forms;
    for (const Function &fold : FoldsOf(reducer, Squared))
      forms.emplace_back([fold](ad_tape *tape, const Reals &x) {
        return fold(tape, {x[0], -x[0]});
      });
    Expect(forms, {0}, {2});
  }
}

TEST_P(SecondEdges, ATrueKinkGivesOneSide) {
  for (const Function &f : FormsOf([](const Reals &x) { return Squared(max(x[0], 0)); })) {
    EXPECT_EQ(Product(tape_, f, {0}, {1}), Numbers{2});
    EXPECT_EQ(Product(tape_, f, {0}, {-1}), Numbers{0});
  }
  // This direction runs along the kink.
  for (const Function &f : FormsOf([](const Reals &x) { return max(x[0] * x[0], x[1] * x[1]); })) {
    const Numbers product = Product(tape_, f, {1, 1}, {1, 1});
    EXPECT_TRUE(AreNear(product, {2, 0}, 1e-12) || AreNear(product, {0, 2}, 1e-12));
  }
}

TEST_P(SecondEdges, WhatNoDirectionSettlesIsRightOrNan) {
  Expect([](const Reals &x) { return abs(x[0] * x[0]); }, {0}, {2}, true);
  Expect([](const Reals &x) { return max(x[0] * x[0], 0); }, {0}, {2}, true);
  Expect([](const Reals &x) { return Squared(sqrt(x[0] * x[0] + x[1] * x[1])); }, {0, 0},
         {2, 0, 0, 2}, true);
  Expect([](const Reals &x) { return Squared(acos(cos(x[0]))); }, {0}, {2}, true);
  Expect([](const Reals &x) { return hypot(x[0] * x[0], 0); }, {0}, {2}, true);
}

TEST_P(SecondEdges, ADeadRegionStaysFinite) {
  Expect([](const Reals &x) { return x[1] * (x[1] + sqrt(max(x[0], 0))); }, {-1, 3}, {0, 0, 0, 2});
  Expect([](const Reals &x) { return x[1] * (x[1] + max(max(x[0], 0), 0)); }, {-1, 3},
         {0, 0, 0, 2});
}

TEST_P(SecondEdges, AnEdgeOfTheDomainGivesTheLimit) {
  for (const Formula &f : {Formula([](const Reals &x) { return sqrt(x[0]); }),
                           Formula([](const Reals &x) { return log(x[0]); })})
    for (const Function &form : FormsOf(f))
      EXPECT_EQ(Hessian(tape_, form, {0}), Numbers{-HUGE_VAL});
}

TEST_P(SecondEdges, AStoppedDerivativeStaysStopped) {
  Expect([](const Reals &x) { return stop_derivative(x[0]) * x[0] * x[0]; }, {3}, {6});
  Expect([](const Reals &x) { return Squared(replace_value(x[0] * x[0], 5)); }, {1}, {28});
}

// Each is x y. One row's direction runs along the kinks, whose shares do not add up to 1.
TEST_P(SecondEdges, MixedEntriesAreRightAlongAKink) {
  for (const Formula &f : std::vector<Formula>{
           [](const Reals &x) {
             return x[0] * (real(ad_clamp(x[1], 0, 1)) + ad_clamp(x[1], -1, 0));
           },
           [](const Reals &x) { return x[0] * copysign(abs(x[1]), x[1]); },
           [](const Reals &x) { return x[0] * (max(max(x[1], 0), 0) + min(x[1], 0)); }})
    Expect(f, {0, 0}, {0, 1, 1, 0});
  // Here the kink's operands have large slopes, which a turn must not vanish beside.
  Expect([](const Reals &x) { return x[0] * (max(x[0] + x[1], x[0]) + min(x[0] + x[1], x[0])); },
         {1, 0}, {4, 1, 1, 0});
}

TEST_P(SecondEdges, ARetryKeepsSmallEntries) {
  for (const Function &f :
       FormsOf([](const Reals &x) { return 1e-50 * x[0] * x[0] + abs(x[1] * x[1]); }))
    EXPECT_NEAR(Product(tape_, f, {0, 0}, {1, 1})[0], 2e-50, 1e-64);
}

#endif
