// Dense algebra: its values by their defining equations, and its derivatives by closed forms and by
// central differences.
#include <adfold/lapack.h>

#include <cfenv>

#include "solvers/support.hpp"

namespace {

Reals Constants(const Numbers &numbers) { return {numbers.begin(), numbers.end()}; }

// Square matrices, in scalar operations.
Reals Times(const Reals &a, const Reals &b, size_t n) {
  Reals c(n * n);
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++)
      for (size_t k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return c;
}

Reals Transposed(Reals a, size_t n) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < i; j++) std::swap(a[i * n + j], a[j * n + i]);
  return a;
}

Reals Mirrored(Reals a, size_t n) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < i; j++) a[j * n + i] = a[i * n + j];
  return a;
}

Numbers Diagonal(const Numbers &elements) {
  const size_t n = elements.size();
  Numbers a(n * n);
  for (size_t k = 0; k < n; k++) a[k * n + k] = elements[k];
  return a;
}

// A matrix with these eigenvalues, up to rounding, by a reflection of the diagonal one.
Numbers WithSpectrum(const Numbers &values) {
  const size_t n = values.size();
  const Numbers normal = Random(n, 11);
  Reals reflection = Constants(Diagonal(Numbers(n, 1)));
  for (size_t k = 0; k < n * n; k++)
    reflection[k] -= 2 * normal[k / n] * normal[k % n] / Along(normal, normal);
  return Values(Times(Times(reflection, Constants(Diagonal(values)), n), reflection, n));
}

testing::AssertionResult AreNear(const Reals &found, const Reals &wanted) {
  for (size_t k = 0; k < wanted.size(); k++)
    if (auto same = IsNear("an element", ad_value(found[k]), ad_value(wanted[k]), 1e-13); !same)
      return same << ", at " << k;
  return testing::AssertionSuccess();
}

ad_real Exp(ad_real x, void *) { return ad_exp(x); }
ad_real Sqrt(ad_real x, void *) { return ad_sqrt(x); }

Reals Of(ad_tape *tape, ad_spectral_function f, Reals a) {
  ad_dense_function(tape, f, std::lround(std::sqrt(a.size())), a.data(), a.data(), nullptr);
  return a;
}

struct Eigenpairs {
  Eigenpairs(ad_tape *tape, const Reals &a, size_t n) : values(n), vectors(n * n) {
    ad_dense_eigen(tape, Count(values), a.data(), values.data(), vectors.data());
  }
  Reals values, vectors;
};

TEST(DenseProduct, AgreesWithTheLoopsWhicheverFactorVaries) {
  const Numbers numbers = Random(2 * 3 + 3 * 4, 1);
  for (const int varying : {1, 2, 3}) {
    auto operands = [&](Reals all) {
      for (size_t k = 0; k < all.size(); k++)
        if (!(varying & (k < 6 ? 1 : 2))) all[k] = numbers[k];
      return all;
    };
    auto by_loops = [&](ad_tape *, const Reals &given) {
      const Reals all = operands(given);
      Reals c(8);
      for (size_t k = 0; k < 24; k++)
        c[k / 3] += all[k / 12 * 3 + k % 3] * all[6 + k % 3 * 4 + k / 3 % 4];
      return Mixed(c);
    };
    auto f = [&](ad_tape *tape, const Reals &given) {
      const Reals all = operands(given);
      Reals c(8);
      ad_dense_product(tape, 2, 3, 4, all.data(), &all[6], c.data());
      return Mixed(c);
    };
    EXPECT_TRUE(HasGradient(f, numbers, GradientOf(by_loops, numbers))) << varying;
  }
}

TEST(DenseProduct, KeepsMemoryInProportionToItsOperands) {
  const Tape tape;
  Reals a = Inputs(tape, Random(100 * 100, 1));
  ad_dense_product(tape, 100, 100, 100, a.data(), a.data(), a.data());
  EXPECT_LT(ad_tape_bytes(tape), 100 * a.size());
}

TEST(DenseSolve, SolvesAndDifferentiatesSeveralSides) {
  Numbers numbers = Random(16 + 8, 2);
  numbers[0] = 0;
  auto f = [](ad_tape *tape, const Reals &all) {
    Reals x(8);
    ad_dense_solve(tape, 4, 2, all.data(), &all[16], x.data());
    return Mixed(x);
  };
  EXPECT_TRUE(MatchesDifferences(f, numbers));

  const Reals a = Constants(Random(16, 3)), b = Constants(Random(16, 4));
  Reals x(16);
  ASSERT_EQ(ad_dense_solve(nullptr, 4, 4, a.data(), b.data(), x.data()), AD_OK);
  EXPECT_TRUE(AreNear(Times(a, x, 4), b));
}

TEST(DenseSolve, DoesNotDependOnUnits) {
  auto f = [](ad_tape *tape, const Reals &all) {
    const Reals a = {1e40 * all[0], 1e10 * all[1], 1e-40 * all[2], 1e-70 * all[3]};
    Reals x = {1e40 * all[4], 1e-40 * all[5]};
    ad_dense_solve(tape, 2, 1, a.data(), x.data(), x.data());
    return x[0];
  };
  EXPECT_TRUE(HasGradient(f, {2, 1, 0, 4, 4, 8}, {-0.5, -1, 0.125, 0.25, 0.5, -0.125}));
}

TEST(DenseCholesky, FactorsTheLowerTriangleAndDifferentiatesIt) {
  Numbers numbers = WithSpectrum({1, 2, 2, 5});
  numbers[1] = 99;
  auto factor = [](ad_tape *tape, Reals a) {
    ad_dense_cholesky(tape, 4, a.data(), a.data());
    return a;
  };
  const Reals l = factor(nullptr, Constants(numbers));
  EXPECT_TRUE(AreNear(Times(l, Transposed(l, 4), 4), Mirrored(Constants(numbers), 4)));
  EXPECT_EQ(ad_value(l[1]), 0);
  auto f = [&](ad_tape *tape, const Reals &a) { return Mixed(factor(tape, a)); };
  EXPECT_TRUE(MatchesDifferences(f, numbers));
  EXPECT_TRUE(MatchesDifferences(f, Diagonal({1, 1, 1, 1})));
}

TEST(DenseCholesky, RefusesASemidefiniteMatrixHoweverItRounds) {
  Reals l(16);
  EXPECT_EQ(ad_dense_cholesky(nullptr, 2, Constants({2, 2, 2, 2}).data(), l.data()),
            AD_ERROR_SINGULAR);
  for (unsigned seed = 0; seed < 200; seed++) {
    Numbers thin = Random(16, seed, -20, 20);
    for (size_t k = 0; k < 16; k++) thin[k] = k % 4 < 3 ? std::round(thin[k]) : 0;
    const Reals a = Times(Constants(thin), Transposed(Constants(thin), 4), 4);
    EXPECT_EQ(ad_dense_cholesky(nullptr, 4, a.data(), l.data()), AD_ERROR_SINGULAR) << seed;
  }
  ASSERT_EQ(ad_dense_cholesky(nullptr, 2, Constants({1e40, 0, 0.6, 1e-40}).data(), l.data()),
            AD_OK);
  EXPECT_NEAR(ad_value(l[3]), 0.8e-20, 1e-34);
}

TEST(DenseLogDeterminant, HasTheInverseTransposeAsItsGradient) {
  int sign = 0;
  auto f = [&](ad_tape *tape, const Reals &a) {
    return ad_dense_log_determinant(tape, 2, a.data(), &sign);
  };
  EXPECT_TRUE(HasGradient(f, {1, 2, 3, 4}, {-2, 1.5, 1, -0.5}));
  EXPECT_EQ(sign, -1);
  EXPECT_DOUBLE_EQ(ad_value(f(nullptr, {0, 2, -3, 0})), std::log(6));
  EXPECT_EQ(sign, 1);
  EXPECT_DOUBLE_EQ(ad_value(f(nullptr, {1e300, 0, 0, -1e200})), 500 * std::log(10));
  EXPECT_EQ(sign, -1);
}

TEST(DenseLogDeterminant, HasAValueButNoDerivativeAtASingularMatrix) {
  const Tape tape;
  int sign = 1;
  const Reals a = Inputs(tape, {1, 2, 2, 4});
  const real result = ad_dense_log_determinant(tape, 2, a.data(), &sign);
  EXPECT_EQ(ad_value(result), -HUGE_VAL);
  EXPECT_EQ(sign, 0);
  EXPECT_EQ(ad_backward(tape, a[0]), AD_OK);
  EXPECT_TRUE(Fails(tape, ad_backward(tape, exp(result)), AD_ERROR_SINGULAR, "has no derivative"));
  const Reals duals = {ad_dual(1, 1), 2, 2, 4};
  EXPECT_EQ(ad_real_status(ad_dense_log_determinant(nullptr, 2, duals.data(), nullptr)),
            AD_ERROR_SINGULAR);
}

TEST(DenseEigen, DecomposesAndDifferentiates) {
  const Numbers numbers = WithSpectrum({3, -1, 0, 7});
  const Eigenpairs e(nullptr, Constants(numbers), 4);
  EXPECT_TRUE(AreNear(e.values, {-1, 0, 3, 7}));
  EXPECT_TRUE(AreNear(Times(Constants(numbers), e.vectors, 4),
                      Times(e.vectors, Constants(Diagonal({-1, 0, 3, 7})), 4)));
  auto f = [](ad_tape *tape, const Reals &a) {
    const Eigenpairs pairs(tape, a, 4);
    return Mixed(pairs.values) + Mixed(pairs.vectors);
  };
  EXPECT_TRUE(MatchesDifferences(f, numbers));
  EXPECT_TRUE(MatchesDifferences(f, Diagonal({3, -1, 0, 7})));
}

// The square of an eigenvector's first element, for [t 1; 1 2], is (1 - sin a) / 2 with
// tan a = (t - 2) / 2.
TEST(DenseEigen, DifferentiatesAnEigenvectorWhoseElementsTie) {
  auto element = [](ad_tape *tape, const Reals &t) {
    return Eigenpairs(tape, {t[0], 1, 1, 2}, 2).vectors[0];
  };
  auto f = [&](ad_tape *tape, const Reals &t) { return real(ad_square(element(tape, t))); };
  EXPECT_TRUE(HasGradient(f, {2}, {-0.25}));
  EXPECT_TRUE(MatchesDifferences(element, {2}));
}

TEST(DenseEigen, IsRightAtARepeatedEigenvalueForWhatIsSmoothThere) {
  for (const Numbers &numbers : {WithSpectrum({2, 2, 5}), Diagonal({2, 2, 5})}) {
    auto f = [](ad_tape *tape, const Reals &a) {
      const Eigenpairs e(tape, a, 3);
      return exp(e.values[0]) + exp(e.values[1]) + e.values[2] * (e.vectors[2] + e.vectors[8]);
    };
    EXPECT_TRUE(MatchesDifferences(f, numbers));
  }
  auto energy = [](ad_tape *tape, const Reals &a) {
    Reals values(3);
    ad_dense_eigen(tape, 3, a.data(), values.data(), nullptr);
    return pow(values[0] - 1, 2) + pow(values[1] - 1, 2) + pow(values[2] - 1, 2);
  };
  EXPECT_TRUE(HasGradient(energy, WithSpectrum({1, 1, 1}), Numbers(9)));
}

TEST(DenseEigen, NamesWhatHasNoDerivativeAtARepeatedEigenvalue) {
  const Tape tape;
  const Reals a = Inputs(tape, WithSpectrum({2, 2, 5}));
  Reals values(3);
  ad_dense_eigen(tape, 3, a.data(), values.data(), nullptr);
  EXPECT_TRUE(Fails(tape, ad_backward(tape, values[1]), AD_ERROR_SINGULAR, "which is which"));
  EXPECT_EQ(ad_backward(tape, Eigenpairs(tape, a, 3).vectors[1]), AD_ERROR_SINGULAR);

  // The eigenvalues of [1 t; t 1] are 1 - |t| and 1 + |t|.
  const Eigenpairs e(nullptr, {1, 0, ad_dual(0, 1), 1}, 2);
  EXPECT_DOUBLE_EQ(ad_tangent(e.values[0]), -1);
  EXPECT_DOUBLE_EQ(ad_tangent(e.values[1]), 1);
  EXPECT_EQ(ad_real_status(e.vectors[0]), AD_ERROR_SINGULAR);
}

TEST(DenseEigen, TellsApartEigenvaluesThatAreOnlySmallBesideAnother) {
  auto f = [](ad_tape *tape, const Reals &t) {
    const Eigenpairs e(tape, {t[0], 0, 0, t[1], 2, 0, 0, 0, 1e12}, 3);
    return e.values[0] + 10 * e.values[1] + e.vectors[1];
  };
  EXPECT_TRUE(HasGradient(f, {1, 0}, {1, 1}));

  const Eigenpairs close(nullptr, {ad_dual(1, 1), 0, 0, 1 + 1e-12}, 2);
  EXPECT_EQ(ad_tangent(close.values[0]), 1);
  EXPECT_EQ(ad_tangent(close.values[1]), 0);
}

// Off the diagonal of the logarithm at the identity, every adjoint of the decomposition is 0.
TEST(DenseEigen, NamesEigenvectorsThatAZeroWouldHide) {
  const Tape tape;
  const Eigenpairs e(tape, Inputs(tape, Diagonal({1, 1})), 2);
  const real corner = e.vectors[2] * log(e.values[0]) * e.vectors[0] +
                      e.vectors[3] * log(e.values[1]) * e.vectors[1];
  EXPECT_EQ(ad_value(corner), 0);
  EXPECT_TRUE(Fails(tape, ad_backward(tape, corner), AD_ERROR_SINGULAR, "their eigenvectors"));
}

// The reference is the power series, which knows nothing of eigenvalues.
TEST(DenseFunction, IsSmoothAtEveryGapBetweenEigenvalues) {
  auto series = [](ad_tape *, const Reals &lower) {
    const Reals a = Mirrored(lower, 3), identity = Constants(Diagonal({1, 1, 1}));
    Reals sum = identity;
    for (int order = 22; order > 0; order--) {
      sum = Times(a, sum, 3);
      for (size_t k = 0; k < 9; k++) sum[k] = identity[k] + sum[k] / order;
    }
    return Mixed(sum);
  };
  auto f = [](ad_tape *tape, const Reals &a) { return Mixed(Of(tape, Exp, a)); };
  for (int digits = 0; digits < 18; digits++) {
    const Numbers spectrum = {0.5, 0.5 + std::pow(10, -digits), -1};
    for (const Numbers &a : {WithSpectrum(spectrum), Diagonal(spectrum)})
      EXPECT_TRUE(HasGradient(f, a, GradientOf(series, a), 2e-10)) << digits;
  }
  EXPECT_TRUE(HasGradient(f, Numbers(9), GradientOf(series, Numbers(9))));
}

TEST(DenseFunction, TakesASquareRootAtTheIdentity) {
  auto f = [](ad_tape *tape, const Reals &a) { return Of(tape, Sqrt, a)[1]; };
  EXPECT_TRUE(HasGradient(f, {1, 0, 0, 1}, {0, 0, 0.5, 0}));
  const Reals a = Constants(WithSpectrum({4, 4, 9})), root = Of(nullptr, Sqrt, a);
  EXPECT_TRUE(AreNear(Times(root, root, 3), a));
}

// Each is the off-diagonal derivative at a diagonal matrix, which is the divided difference.
TEST(DenseFunction, ChoosesWellBetweenSlopesAndQuotients) {
  auto difference = [](ad_spectral_function f, double first, double second) {
    return ad_tangent(Of(nullptr, f, {first, 0, ad_dual(0, 1), second})[2]);
  };
  auto cube = [](ad_real x, void *) -> ad_real { return ad_mul(x, ad_square(x)); };
  auto step = [](ad_real x, void *) -> ad_real { return ad_constant(ad_value(x) > 0); };
  auto cancelling = [](ad_real x, void *) -> ad_real { return ad_sub(ad_exp(x), 1); };
  auto logarithm = [](ad_real x, void *) -> ad_real { return ad_log(x); };
  EXPECT_DOUBLE_EQ(difference(cube, -1, 1), 1);
  EXPECT_DOUBLE_EQ(difference(step, -1, 1), 0.5);
  EXPECT_DOUBLE_EQ(difference(cancelling, -1e-17, 1e-17), 1);
  EXPECT_NEAR(difference(logarithm, 1e-20, 2e-20) / 1e20, std::log(2), 1e-13);
}

// Each function has the same slope at both eigenvalues.
TEST(DenseFunction, DoesNotDependOnUnits) {
  auto inverse = [](ad_real x, void *unit) { return ad_div(*static_cast<real *>(unit), x); };
  auto fermi = [](ad_real x, void *unit) {
    return ad_logistic(ad_div(ad_mul(-10, x), *static_cast<real *>(unit)));
  };
  for (const double size : {1.0, 1e-16, 1.6e-19}) {
    auto difference = [size](ad_spectral_function f) {
      real unit = size, a[] = {-size, 0, ad_dual(0, size), size};
      ad_dense_function(nullptr, f, 2, a, a, &unit);
      return ad_tangent(a[2]);
    };
    EXPECT_NEAR(difference(inverse), 1, 1e-14) << size;
    EXPECT_NEAR(difference(fermi), -std::tanh(5) / 2, 1e-14) << size;
  }
}

// The root of v v^T is that over |v|, and has no derivative.
TEST(DenseFunction, TakesTheRootOfASemidefiniteMatrixHoweverItRounds) {
  for (const double p : {1, 2, 3, 4, 5, 7})
    for (const double q : {1, 2, 3, 4, 5, 7}) {
      const Reals root = Of(nullptr, Sqrt, {ad_dual(p * p, 1), 0, p * q, q * q});
      EXPECT_NEAR(ad_value(root[0]), p * p / std::hypot(p, q), 1e-14) << p << ", " << q;
      EXPECT_EQ(ad_real_status(root[0]), AD_ERROR_SINGULAR) << p << ", " << q;
    }
  EXPECT_DOUBLE_EQ(ad_tangent(Of(nullptr, Sqrt, {ad_dual(1e-40, 1), 0, 0, 1})[0]), 0.5e20);
}

TEST(DenseFunction, NamesAnInfiniteSlopeOnlyIfTheResultDependsOnIt) {
  const Tape tape;
  const Reals a = Inputs(tape, {0, 0, 0, 4}), root = Of(tape, Sqrt, a);
  ASSERT_EQ(ad_backward(tape, root[3]), AD_OK) << tape.Message();
  EXPECT_EQ(ad_adjoint(tape, a[3]), 0.25);
  EXPECT_TRUE(Fails(tape, ad_backward(tape, root[0]), AD_ERROR_SINGULAR, "slope is infinite"));
  const Reals duals = Of(nullptr, Sqrt, {ad_dual(0, 1), 0, 0, ad_dual(4, 1)});
  EXPECT_EQ(ad_real_status(duals[0]), AD_ERROR_SINGULAR);
  EXPECT_EQ(ad_tangent(duals[3]), 0.25);
}

TEST(DenseFunction, RefusesAFunctionWithADerivativeOfItsOwn) {
  for (const bool is_dual : {false, true}) {
    const Tape tape;
    real a = 2, time = is_dual ? ad_dual(1, 1) : ad_input(tape, 1);
    auto f = [](ad_real x, void *t) -> ad_real { return ad_mul(x, *static_cast<real *>(t)); };
    ad_dense_function(tape, f, 1, &a, &a, &time);
    EXPECT_TRUE(Fails(tape, ad_backward(tape, a), AD_ERROR_UNSUPPORTED, "besides the eigenvalue"));
  }
}

// Every operation, one after another.
real Pipeline(ad_tape *tape, const Reals &all) {
  const ad_array a = ad_array_pack(tape, ad_shape(3, 3), all.data());
  const ad_array b = ad_array_pack(tape, ad_shape(3), &all[9]);
  ad_array values, vectors;
  ad_dense_eigen_array(tape, a, &values, &vectors);
  const ad_array factor =
      ad_dense_cholesky_array(tape, ad_dense_function_array(tape, Exp, a, nullptr));
  const ad_array product = ad_dense_product_array(tape, factor, vectors);
  return Mixed(Unpack(ad_dense_solve_array(tape, product, b), 3)) +
         Mixed(Unpack(ad_dense_product_array(tape, product, values), 3)) +
         ad_dense_log_determinant_array(tape, product, nullptr);
}

using DenseArrays = OnExecutor;

TEST_P(DenseArrays, GoThroughEveryOperation) {
  EXPECT_TRUE(MatchesDifferences(Pipeline, Random(12, 5), executor()));
}

ON_EVERY_EXECUTOR(DenseArrays);

TEST(Dense, KeepsTheEigenvaluesOfAnArrayWhoseEigenvectorsHaveNoDerivative) {
  auto f = [](ad_tape *tape, const Reals &a) {
    ad_array values, vectors;
    ad_dense_eigen_array(tape, ad_array_pack(tape, ad_shape(2, 2), a.data()), &values, &vectors);
    EXPECT_EQ(ad_array_status(vectors), ad_tangent(a[0]) == 0 ? AD_OK : AD_ERROR_SINGULAR);
    return adfold::at(values, 0) + adfold::at(values, 1);
  };
  EXPECT_TRUE(HasGradient(f, Diagonal({1, 1}), Diagonal({1, 1})));
}

TEST(Dense, RunsOnThreadsAndInReductions) {
  auto term = [](ad_tape *tape, const Reals &x, int64_t k) {
    const Reals a = {x.data()[k], 0, 0.5, x.back()};
    return real(ad_dense_log_determinant(tape, 2, Of(tape, Exp, a).data(), nullptr));
  };
  auto reduced = [&](ad_tape *tape, const Reals &x) {
    return adfold::parallel_reduce(tape, AD_SUM, adfold::box(0, 200),
                                   [&](int64_t k) { return term(tape, x, k); });
  };
  auto on_threads = [&](ad_tape *tape, const Reals &x) {
    Reals terms(200);
#pragma omp parallel for num_threads(3)
    for (int k = 0; k < 200; k++) terms.data()[k] = term(tape, x, k);
    return real(ad_reduce(AD_SUM, 200, terms.data()));
  };
  // The log-determinant of an exponential is the trace.
  Numbers wanted(201, 1);
  wanted.back() = 200;
  EXPECT_TRUE(HasGradient(reduced, Random(201, 1), wanted));
  EXPECT_TRUE(HasGradient(on_threads, Random(201, 1), wanted));
}

TEST(Dense, RunsInCheckpointedSteps) {
  auto f = [](ad_tape *tape, Reals state) {
    const ad_buffer buffer = Buffer(state);
    ad_time_loop loop = {};
    loop.size = sizeof loop;
    loop.budget = 1 << 22;
    loop.state_count = 1;
    loop.state = &buffer;
    loop.step = [](ad_step *step, void *) {
      ad_real *x = step->state->scalars;
      x[0] = ad_sin(Pipeline(step->tape, Reals(x, x + 12)));
      step->done = step->number == 1;
      return AD_OK;
    };
    ad_checkpoint_loop(tape, &loop, nullptr, nullptr, nullptr);
    return state[0];
  };
  auto unrolled = [](ad_tape *tape, Reals x) {
    for (int step = 0; step < 2; step++) x[0] = sin(Pipeline(tape, x));
    return x[0];
  };
  EXPECT_TRUE(HasGradient(f, Random(12, 5), GradientOf(unrolled, Random(12, 5))));
}

TEST(Dense, LeavesNoFloatingPointFlagOfLapacks) {
  const Reals tiny = {1e-320, 0, 1e-300, 1e300};
  Reals values(2);
  std::feclearexcept(FE_ALL_EXCEPT);
  ad_dense_eigen(nullptr, 2, tiny.data(), values.data(), nullptr);
  EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW | FE_DIVBYZERO | FE_INVALID), 0);
}

TEST(Dense, TakesEmptyMatrices) {
  const Tape tape;
  int sign = 0;
  EXPECT_EQ(ad_value(ad_dense_log_determinant(tape, 0, nullptr, &sign)), 0);
  EXPECT_EQ(sign, 1);
  EXPECT_EQ(ad_dense_eigen(tape, 0, nullptr, nullptr, nullptr), AD_OK);
  Reals c(4, 7), a = Inputs(tape, {1});
  EXPECT_EQ(ad_dense_product(tape, 2, 0, 2, nullptr, nullptr, c.data()), AD_OK);
  EXPECT_EQ(Values(c), Numbers(4));
  EXPECT_EQ(ad_dense_solve(tape, 1, 0, a.data(), nullptr, nullptr), AD_OK);
  EXPECT_EQ(ad_backward(tape, a[0]), AD_OK);
}

TEST(Dense, NamesBadInput) {
  const Tape tape;
  Reals x(4);
  auto fails = [&](ad_status found, ad_status wanted, const char *words) {
    auto result = Fails(tape, found, wanted, words);
    ad_tape_reset(tape);
    return result;
  };
  const Reals singular = {0.1, 0.7, 0.3, 2.1}, indefinite = {1, 0, 2, 1}, nan = {1, NAN, 0, 1};
  EXPECT_TRUE(fails(ad_dense_solve(tape, 2, 1, singular.data(), indefinite.data(), x.data()),
                    AD_ERROR_SINGULAR, "singular to working precision"));
  EXPECT_EQ(ad_real_status(x[1]), AD_ERROR_SINGULAR);
  EXPECT_TRUE(fails(ad_dense_cholesky(tape, 2, indefinite.data(), x.data()), AD_ERROR_SINGULAR,
                    "its first 2 rows"));
  EXPECT_TRUE(fails(ad_dense_solve(tape, 2, 1, nan.data(), indefinite.data(), x.data()),
                    AD_ERROR_ARGUMENT, "element (0, 1)"));
  EXPECT_EQ(ad_dense_cholesky(tape, 2, nan.data(), x.data()), AD_OK);
  EXPECT_TRUE(
      fails(ad_dense_cholesky(tape, -1, nan.data(), x.data()), AD_ERROR_ARGUMENT, "negative"));
  EXPECT_TRUE(
      fails(ad_dense_cholesky(tape, INT64_MAX, nan.data(), x.data()), AD_ERROR_LIMIT, "10^9"));
  EXPECT_TRUE(
      fails(ad_dense_cholesky(tape, 2, nullptr, x.data()), AD_ERROR_ARGUMENT, "a is a null"));
  EXPECT_TRUE(fails(ad_dense_cholesky(tape, 2, nan.data(), nullptr), AD_ERROR_ARGUMENT, "result"));
  EXPECT_TRUE(fails(ad_dense_function(tape, nullptr, 2, nan.data(), x.data(), nullptr),
                    AD_ERROR_ARGUMENT, "function is a null"));

  auto ones = [&](ad_shape shape) { return ad_array_filled(tape, shape, 1); };
  EXPECT_TRUE(fails(ad_array_status(ad_dense_cholesky_array(tape, ones(ad_shape(2, 3)))),
                    AD_ERROR_SHAPE, "must be square"));
  EXPECT_TRUE(fails(ad_array_status(ad_dense_cholesky_array(tape, ones(ad_shape(4)))),
                    AD_ERROR_SHAPE, "a has rank 1"));
  EXPECT_TRUE(
      fails(ad_array_status(ad_dense_product_array(tape, ones(ad_shape(2, 3)), ones(ad_shape(2)))),
            AD_ERROR_SHAPE, "3 columns, but b has 2 rows"));
}

}  // namespace
