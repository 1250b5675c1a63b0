// Each intrinsic's second partials, on scalars and in kernels, against high-precision values.
#ifndef ADFOLD_TESTS_SECOND_INTRINSICS_HPP
#define ADFOLD_TESTS_SECOND_INTRINSICS_HPP

#include <complex>

#include "second/support.hpp"
#include "support/reference.hpp"
#include "support/special_cases.hpp"

// Row `by` of the Hessian, of which only the operands from `first` on are inputs.
inline Numbers SecondPartials(const std::function<ad_real(const ad_real *)> &f, int operands,
                              const double *point, int first, int by, bool in_kernel) {
  static Tape tape(1, "simd");
  const Function whole = [&](ad_tape *on, const Reals &inputs) -> real {
    Reals x(point, point + first);
    x.insert(x.end(), inputs.begin(), inputs.end());
    if (!in_kernel) return f(x.data());
    const ad_index i = ad_range(on, 0, 1);
    for (int k = first; k < operands; k++) x[k] = ad_at(Pack(on, {x[k]}), i);
    return ad_fold(AD_SUM, f(x.data()), i);
  };
  Numbers direction(operands - first);
  direction[by - first] = 1;
  return Product(tape, whole, Numbers(point + first, point + operands), direction);
}

#ifdef ADFOLD_HAVE_MPFR
// A central difference, in so many bits that its step can be tiny. NaN outside the domain.
inline double PreciseSecondPartial(const Intrinsic &f, const double *point, int i, int j) {
  const long bits = 700, exponent = -200;
  reference::Precise sum(bits), value(bits), step(8);
  for (long a : {-1, 1})
    for (long b : {-1, 1}) {
      using reference::Precise;
      Precise x[] = {Precise(bits, point[0]), Precise(bits, point[1]), Precise(bits, point[2])};
      for (auto [operand, sign] : {std::pair{i, a}, {j, b}}) {
        mpfr_set_si_2exp(step.get(), sign, exponent, MPFR_RNDN);
        mpfr_add(x[operand].get(), x[operand].get(), step.get(), MPFR_RNDN);
      }
      f.precise(value.get(), x[0].get(), x[1].get(), x[2].get());
      (a == b ? mpfr_add : mpfr_sub)(sum.get(), sum.get(), value.get(), MPFR_RNDN);
    }
  mpfr_mul_2si(sum.get(), sum.get(), -2 * exponent - 2, MPFR_RNDN);
  return mpfr_get_d(sum.get(), MPFR_RNDN);
}

TEST(SecondPartialsLarge, MatchMpfr) {
  const double points[][3] = {{0.3, 1.7, -2}, {-0.62, 0.4, 5},  {2.6, -1.9, 1},   {17.3, 3.1, 0.1},
                              {1e-7, 2.3, 1}, {-3.3, -1e-4, 2}, {0.999, 41.5, 1}, {1.001, 0.9, 1}};
  for (const Intrinsic &f : Intrinsics()) {
    int compared = 0;
    for (const double *x : points)
      for (int i = 0; i < f.operands; i++)
        for (bool in_kernel : {false, true}) {
          const Numbers row = SecondPartials(f.function, f.operands, x, 0, i, in_kernel);
          for (int j = 0; j < f.operands; j++) {
            const double truth = PreciseSecondPartial(f, x, i, j);
            if (!std::isfinite(truth)) continue;
            compared++;
            EXPECT_NEAR(row[j], truth, 1e-12 * std::fabs(truth) + 1e-70)
                << f.name << " at " << x[0] << ", " << x[1] << " by " << i << " and " << j
                << (in_kernel ? " in a kernel" : "");
          }
        }
    EXPECT_GE(compared, 6) << f.name;
  }
  mpfr_free_cache();
}
#endif

// A row of the table is a name, the counts of its operands and of those that stay constant, the
// operands, and the second partials by the others.
TEST(SecondPartials, OfSpecialFunctionsMatchMpmath) {
  std::ifstream table(TESTS_FOLDER "/support/second_values.txt");
  std::string name, last;
  size_t functions = 0;
  for (int operands = 0, first = 0; table >> name >> operands >> first; last = name) {
    const auto f = std::find_if(SpecialFunctions().begin(), SpecialFunctions().end(),
                                [&](const SpecialFunction &g) { return name == g.name; });
    ASSERT_NE(f, SpecialFunctions().end()) << name;
    functions += name != last;
    double x[3] = {};
    for (int k = 0; k < operands; k++) table >> x[k];
    auto call = [&](const ad_real *reals) { return f->call(static_cast<int>(x[0]), reals); };
    for (int i = first; i < operands; i++) {
      Numbers truth(operands - first);
      for (double &number : truth) table >> number;
      for (bool in_kernel : {false, true})
        EXPECT_TRUE(AreNear(SecondPartials(call, operands, x, first, i, in_kernel), truth, 1e-10))
            << name << " at " << x[0] << ", " << x[1] << " by " << i;
    }
  }
  EXPECT_EQ(functions, SpecialFunctions().size());
}

// The axes are where formulas take short cuts.
TEST(SecondPartials, OfComplexFunctionsMatchDifferencesLarge) {
  using Complex = std::complex<real>;
  using Binary = Complex (*)(Complex, Complex);
  const Binary divide = [](Complex a, Complex b) { return a / b; };
  const Binary power = [](Complex a, Complex b) { return pow(a, b); };
#define ROW(name) [](Complex z, Complex) { return name(z); },
  const Binary functions[] = {AD_DETAIL_COMPLEX_UNARY(ROW) divide, power};
#undef ROW
  Tape tape(1, "simd");
  for (const auto &f : functions)
    for (bool in_kernel : {false, true}) {
      const Function parts = [&](ad_tape *on, Reals x) -> real {
        const ad_index i = ad_range(on, 0, 1);
        for (real &part : x) part = in_kernel ? real(ad_at(Pack(on, {part}), i)) : part;
        const Complex w = f({x[0], x[1]}, {x[2], x[3]});
        return ad_fold(AD_SUM, w.real() + 0.7 * w.imag(), i);
      };
      EXPECT_TRUE(MatchesDifferences(tape, parts, {0.4, -0.8, 1.3, 0.6})) << &f - functions;
      const bool is_on_a_cut = &f - functions == AD_DETAIL_COMPLEX_acosh - AD_DETAIL_COMPLEX_sqrt;
      EXPECT_TRUE(MatchesDifferences(tape, parts, {is_on_a_cut ? 2 : 0.5, 0, 2, 0}))
          << &f - functions;
    }
}

#endif
