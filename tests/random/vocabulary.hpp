// The operations and reducers of random programs: each as the library has it, and as the oracle
// knows it.
#ifndef ADFOLD_TESTS_RANDOM_VOCABULARY_HPP
#define ADFOLD_TESTS_RANDOM_VOCABULARY_HPP

#ifndef AD_NO_INLINE
#define AD_NO_INLINE
#endif
#include <adfold/adfold.h>

#include <array>
#include <string_view>
#include <vector>

namespace random_programs {

using Triple = std::array<double, 3>;

struct Local {
  double value;
  Triple partials;
};

struct Operation {
  enum Class {
    kArithmetic,  // rounds correctly, and keeps its partials where it gives NaN
    kRounded,     // rounds correctly, and has NaN partials where it gives NaN
    kLibm,        // the same, but is a few units off in the last place
    kGamma,       // and loses digits near its zeros, and those of its derivative
    kStep,        // has no derivative
    kControl      // has a derivative that is not the slope of its value
  };
  // Where the first operand, or for kDivisor the second, keeps the result finite and moderate.
  enum Domain { kAny, kPositive, kUnit, kAboveOne, kSmall, kDivisor };

  const char *name;
  int operands;
  Class kind;
  Domain domain;
  ad_real (*apply)(const ad_real *x);
  Local (*textbook)(double x, double y, double w);
};

const std::vector<Operation> &Operations();
const Operation &Named(std::string_view name);

// One term of a bilinear join: result[to] += sign * left[from_left] * right[from_right], where -1
// stands for a factor of 1.
struct Monomial {
  int to, from_left, from_right;
  double sign = 1;
};

struct Reducer {
  enum Kind { kSum, kMax, kMin, kProduct, kLogSumExp, kNorm, kLastNonzero, kBilinear };
  Kind kind;
  const ad_reducer *library;
  std::vector<Monomial> monomials = {};

  int width() const { return library->width; }
  bool selects() const { return kind == kMax || kind == kMin; }
};

// The first ones stand at the place of their kind, and those of width 1 come before the others.
const std::vector<Reducer> &Reducers();
enum { kNarrowReducers = 8, kWidest = 4 };

// The join of a user's reducer, on the library's numbers or the oracle's.
template <class Algebra, class Number>
void Join(Algebra &algebra, const Reducer &reducer, const Number *left, const Number *right,
          Number *result) {
  static const Operation &add = Named("add"), &sub = Named("sub"), &mul = Named("mul"),
                         &select = Named("select");
  for (int k = 0; k < reducer.width(); k++) result[k] = algebra.Constant(0);
  if (reducer.kind == Reducer::kLastNonzero)
    *result = algebra.Apply(select, {*right, *right, *left});
  for (const Monomial &m : reducer.monomials) {
    Number term = m.from_left < 0    ? right[m.from_right]
                  : m.from_right < 0 ? left[m.from_left]
                                     : algebra.Apply(mul, {left[m.from_left], right[m.from_right]});
    result[m.to] = algebra.Apply(m.sign > 0 ? add : sub, {result[m.to], term});
  }
}

// The library's numbers, in any mode, or its nodes.
struct Scalars {
  using Number = ad_real;
  static ad_real Constant(double value) { return ad_constant(value); }
  static ad_real Apply(const Operation &operation, const std::array<ad_real, 3> &x,
                       int /*serial*/ = 0) {
    return operation.apply(x.data());
  }
  static double Decide(ad_real x) { return ad_value(x); }
  static void Reduce(const Reducer &reducer, const std::vector<ad_real> &terms, ad_real *result);
  static void Locate(const Reducer &reducer, int width, const std::vector<ad_real> &terms,
                     ad_real *winner);
};

}  // namespace random_programs

#endif
