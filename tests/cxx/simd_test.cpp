// Loops under `omp simd`, compiled as hard as a compiler will. The pragma tells it that iterations
// are independent, though they share the tape, so it must find other reasons to keep their order.
#include "support/gradient.hpp"

namespace {

using Real = adfold::real;

enum { kCount = 1000 };  // several blocks of ids

#ifdef __x86_64__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

// The sum of x[k]^2 x[k + 1], and the largest x[k].
WIDE_VECTORS void Loops(const Real *x, Real *products, Real *results) {
#pragma omp simd
  for (int k = 0; k < kCount - 1; k++) products[k] = x[k] * x[k + 1];
  Real sum = 0, top = 0;
#pragma omp simd reduction(+ : sum) reduction(max : top) simdlen(4)
  for (int k = 0; k < kCount - 1; k++) {
    sum += products[k] * x[k];
    top = max(top, x[k]);
  }
  results[0] = sum, results[1] = top;
}

TEST(OmpSimd, LoopsKeepTheirGradients) {
  std::vector<double> numbers(kCount), gradient(kCount), of_top(kCount);
  for (int k = 0; k < kCount; k++) numbers[k] = k * 377 % kCount;
  double value = 0;
  for (int k = 0; k < kCount - 1; k++) {
    value += numbers[k] * numbers[k] * numbers[k + 1];
    gradient[k] += 2 * numbers[k] * numbers[k + 1];
    gradient[k + 1] += numbers[k] * numbers[k];
    of_top[k] = numbers[k] == kCount - 1;
  }
  Recording r(numbers);
  std::vector<Real> products(kCount);
  Real results[2];
  Loops(r.x.data(), products.data(), results);
  Real shared = 0;
#pragma omp parallel for simd num_threads(3) reduction(+ : shared)
  for (int k = 0; k < kCount - 1; k++) shared += products[k] * r.x[k];
  EXPECT_TRUE(r.Gives(results[0], value, gradient));
  EXPECT_TRUE(r.Gives(results[1], kCount - 1, of_top));
  EXPECT_TRUE(r.Gives(shared, value, gradient));
}

}  // namespace
