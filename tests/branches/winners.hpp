// A search for the winner of a max passes in both modes, however the max was found.
#ifndef ADFOLD_TESTS_BRANCHES_WINNERS_HPP
#define ADFOLD_TESTS_BRANCHES_WINNERS_HPP

#include <map>

#include "branches/support.hpp"

namespace winners {

inline int64_t Count(const Reals &terms) { return static_cast<int64_t>(terms.size()); }

inline Real ByKernel(ad_tape *tape, const Reals &terms, int way) {
  const ad_index i = ad_range(tape, 0, Count(terms));
  const Real term = adfold::at(ad_array_pack(tape, ad_shape(Count(terms)), terms.data()), i);
  Real top;
  int64_t where = 0;
  if (way == 0) return adfold::fold(AD_MAX, term, i);
  if (way == 1) ad_fold_loc_n(AD_MAX, 1, &term, &top, &where, 1, &i);
  if (way == 2) {
    const ad_kernel kernel = ad_kernel_begin(tape);
    ad_kernel_fold(kernel, AD_MAX, term, &top);
    ad_kernel_run(kernel);
  }
  return top;
}

inline const std::map<std::string, Model> kMaxima = {
    {"a loop",
     [](ad_tape *, const Reals &terms) {
       Real top = -HUGE_VAL;
       for (Real term : terms) top = max(top, term);
       return top;
     }},
    {"OpenMP",
     [](ad_tape *, const Reals &terms) {
       Real top = -HUGE_VAL;
#pragma omp parallel for num_threads(3) reduction(max : top)
       for (size_t k = 0; k < terms.size(); k++) top = max(top, terms[k]);
       return top;
     }},
    {"an array",
     [](ad_tape *, const Reals &terms) {
       return Real(ad_reduce(AD_MAX, Count(terms), terms.data()));
     }},
    {"a scan",
     [](ad_tape *, const Reals &terms) {
       Reals tops(terms.size());
       ad_scan_inclusive(AD_MAX, Count(terms), terms.data(), tops.data());
       return tops.back();
     }},
    {"the loop form",
     [](ad_tape *tape, const Reals &terms) {
       return adfold::parallel_reduce(tape, AD_MAX, adfold::box(0, Count(terms)),
                                      [&](int64_t k) { return terms[k]; });
     }},
    {"a fold", [](ad_tape *tape, const Reals &terms) { return ByKernel(tape, terms, 0); }},
    {"a location", [](ad_tape *tape, const Reals &terms) { return ByKernel(tape, terms, 1); }},
    {"a kernel", [](ad_tape *tape, const Reals &terms) { return ByKernel(tape, terms, 2); }}};

// Counts the winners among terms that are computed again, in a loop and in a reduction's body.
inline void ExpectWinners(ad_tape *tape, const Model &maximum, const Reals &x, int winners) {
  Reals terms(x.size());
  const auto term = [&](size_t k) { return x[k] * x[0] + x[k]; };
  for (size_t k = 0; k < x.size(); k++) terms[k] = term(k);
  const Real top = maximum(tape, terms);
  int found = 0;
  for (size_t k = 0; k < x.size(); k++) found += term(k) == top && ad_branch(equal(top, terms[k]));
  EXPECT_EQ(found, winners);
  const Real counted = adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, Count(x)),
                                               [&](int64_t k) { return term(k) == top ? 1 : 0; });
  EXPECT_EQ(counted.value(), winners);
}

TEST(Winners, AreFoundByEqualityInEveryFormAndMode) {
  for (const auto &[name, maximum] : kMaxima) {
    for (size_t count : {5, 40, 1100}) {
      for (int winners : {1, 3}) {
        SCOPED_TRACE(name + ", " + std::to_string(winners) + " of " + std::to_string(count));
        std::vector<double> numbers(count, 1);
        for (int k = 0; k < winners; k++) numbers[1 + k * (count / 3)] = 2;
        Recording r(numbers);
        ExpectWinners(r.tape, maximum, r.x, winners);
        EXPECT_EQ(r.tape.backward(r.x[0]), AD_OK) << r.tape.message();

        r.tape.reset();
        for (size_t k = 0; k < count; k++) r.x[k] = adfold::dual(numbers[k], std::sin(k + 1));
        ExpectWinners(r.tape, maximum, r.x, winners);
        EXPECT_EQ(r.x[0].status(), AD_OK);
      }
    }
  }
}

// Without a tie among the terms, the max of an array or a loop has one derivative to compare.
TEST(Winners, AValueThatIsNoTermIsRefused) {
  for (const char *name : {"a loop", "an array", "the loop form"}) {
    for (size_t count : {5, 1100}) {
      std::vector<double> numbers(count, 1);
      numbers[0] = numbers[1] = 2;
      Recording r(numbers);
      EXPECT_TRUE(kMaxima.at(name)(r.tape, Reals(r.x.begin() + 1, r.x.end())) == r.x[0]);
      EXPECT_EQ(r.tape.backward(r.x[0]), AD_ERROR_BRANCH) << name << " of " << count;
    }
  }
}

TEST(Winners, ABodyMayLookForItsOwn) {
  Recording r({2, 2, 3});
  const Real found = adfold::parallel_reduce(r.tape, AD_SUM, adfold::box(0, 3), [&](int64_t) {
    const Real a = r.x[0] * r.x[2], b = r.x[1] * r.x[2], top = max(a, b);
    return (a == top) + ad_branch(equal(top, b));
  });
  EXPECT_TRUE(r.Gives(found, 6, {}));
}

TEST(Ties, ASumByTwoFormsHasOneDerivative) {
  Recording r(std::vector<double>(3000, 1));
  EXPECT_TRUE(Real(ad_reduce(AD_SUM, 3000, r.x.data())) ==
              adfold::parallel_reduce(r.tape, AD_SUM, adfold::box(0, 3000),
                                      [&](int64_t k) { return r.x[k]; }));
  EXPECT_EQ(r.tape.backward(r.x[0]), AD_OK) << r.tape.message();
}

TEST(Winners, AShortCutAtAMaxOfZeroIsStillRefused) {
  for (const auto &[name, maximum] : kMaxima) {
    SCOPED_TRACE(name);
    Recording r({0, -1, 0});
    EXPECT_TRUE(maximum(r.tape, r.x) == 0);
    EXPECT_EQ(r.tape.backward(r.x[0]), AD_ERROR_BRANCH);
    r.tape.reset();
    EXPECT_FALSE(maximum(r.tape, {adfold::dual(0, 1), -1, adfold::dual(0, 2)}) == 0);
  }
}

}  // namespace winners

#endif
