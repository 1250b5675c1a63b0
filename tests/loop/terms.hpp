// The terms, reducers and functions that several topics share.
#ifndef ADFOLD_TESTS_LOOP_TERMS_HPP
#define ADFOLD_TESTS_LOOP_TERMS_HPP

#include <array>
#include <atomic>

#include "loop/support.hpp"
#include "support/reducer_cases.hpp"

namespace loops {

inline int64_t Size(const Reals &x) { return static_cast<int64_t>(x.size()); }

inline ad_real Weighted(const Reals &x) {
  ad_real sum = ad_constant(0.0);
  for (int64_t k = 0; k < Size(x); k++) sum = ad_add(sum, ad_mul(1 + k % 5, x[k]));
  return sum;
}

// Near 1, and reads an element of its own, a far one and a shared one.
inline ad_real Term(const Reals &x, int64_t k) {
  ad_real mixed = ad_add(ad_mul(x[k], x[k * 7919 % Size(x)]), x[0]);
  return ad_add(1, ad_mul(0.01, ad_sin(ad_mul(9, mixed))));
}

inline const ad_reducer &kMatrices = reducer_cases::kMatrixProduct;

inline void Shear(const Reals &x, int64_t k, ad_real *matrix) {
  matrix[0] = matrix[3] = ad_constant(1.0);
  matrix[1] = ad_sub(Term(x, k), 1);
  matrix[2] = ad_mul(0.01, ad_sub(0.5, x[k]));
}

// The product of two values, as an external function that counts its live instances.
inline std::atomic<int> live_products;

inline ad_real ExternalProduct(ad_real x, ad_real y, unsigned flags) {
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
  const ad_external function = {sizeof function, "product", reverse, forward,
                                destroy,         flags,     nullptr};
  const ad_real inputs[] = {x, y};
  const double value = ad_value(x) * ad_value(y);
  live_products++;
  ad_external_call(&function, 2, inputs, 1, &value, &x, new Pair{ad_value(x), ad_value(y)});
  return x;
}

}  // namespace loops

#endif
