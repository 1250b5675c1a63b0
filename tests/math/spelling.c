/* The C spelling, which must compile without a warning. */
#include "spelling.h"

const double static_traits[13] = {
    AD_NAN,          AD_INFINITY,           AD_NEGATIVE_INFINITY, AD_EPSILON,       AD_HIGHEST,
    AD_LOWEST,       AD_SMALLEST,           AD_IDENTITY_SUM,      AD_IDENTITY_PROD, AD_IDENTITY_MAX,
    AD_IDENTITY_MIN, AD_IDENTITY_LOGSUMEXP, AD_IDENTITY_NORM2};
const ad_real static_peak = AD_CONSTANT_INIT(AD_IDENTITY_MAX);

static ad_real f(ad_real x, ad_real y) { return ad_max(ad_sin(x), ad_mul(2.0, ad_mul(x, y))); }

first_results first_program(void) {
  ad_real plain = f(ad_constant(1.0), ad_constant(3.0));
  ad_real dual = f(ad_dual(1.0, 1.0), ad_constant(3.0));

  ad_tape *tape = ad_tape_create(NULL);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0);
  ad_status status = ad_backward(tape, f(x, y));
  double dy = ad_adjoint(tape, y);
  size_t bytes = ad_tape_bytes(tape);
  ad_tape_reset(tape);
  ad_tape_destroy(tape);
  return (first_results){ad_value(plain), ad_tangent(dual), dy, status, bytes};
}

ad_real times_every_type(ad_real x) {
  enum { TWO = 2 };
  const volatile double changing = 2;
  x = ad_mul((char)2, ad_mul((signed char)2, ad_mul((unsigned char)2, x)));
  x = ad_mul(ad_mul(x, (short)2), (unsigned short)2);
  x = ad_mul(ad_mul(x, 2), 2U);
  x = ad_mul(ad_mul(ad_mul(ad_mul(x, 2L), 2UL), 2LL), 2ULL);
  x = ad_mul(2.0F, ad_mul(changing, ad_mul(2.0L, ad_mul(TWO, x))));
  return ad_add(x, (bool)true);
}

int count_evaluations(void) {
  int counts[12] = {0}, total = 0;
  ad_real x[] = {ad_dual(counts[0]++, counts[1]++), ad_constant(counts[2]++)};
  ad_real y = ad_fma(x[counts[3]++], counts[4]++, ad_sin(x[counts[5]++]));
  y = ad_select(counts[6]++, ad_max(x[counts[7]++], counts[8]++), ad_ldexp(y, counts[9]++));
  ad_atomic_add(&x[counts[10]++], y);
  (void)ad_value(x[counts[11]++]);
  for (int k = 0; k < 12; k++) total += counts[k];
  return total;
}

// clang-format off
ad_real nested_sines(ad_real x) {
  return ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(
    ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(
    ad_sin(ad_sin(ad_sin(ad_sin(ad_sin(x))))))))))))))))))))))))))))));
}

ad_real nested_sums(ad_real x) {
  return ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(
    1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(
    1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(1.0, ad_add(ad_add(
    1.0, x), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1)), 1);
}
// clang-format on

void reduce_on_threads(int64_t n, const ad_real *x, ad_real results[9]) {
  ad_real peak = ad_constant(-INFINITY), total = ad_constant(0.0);
#pragma omp parallel for reduction(ad_maximum : peak) reduction(ad_sum : total)
  for (int64_t i = 0; i < n; i++) {
    peak = ad_max(peak, x[i]);
    total = ad_add(total, ad_square(x[i]));
  }
  ad_real least = ad_constant(INFINITY), product = ad_constant(1), shared = ad_constant(0);
#pragma omp parallel for num_threads(3) reduction(ad_minimum                    \
                                                  : least) reduction(ad_product \
                                                                     : product)
  for (int64_t i = 0; i < n; i++) {
    least = ad_min(least, x[i]);
    product = ad_mul(product, x[i]);
    ad_atomic_add(&shared, x[i]);
  }
  ad_real sum = ad_constant(0), times = ad_constant(1);
  ad_real high = ad_constant(-INFINITY), low = ad_constant(INFINITY);
#pragma omp parallel for num_threads(7) reduction(+ : sum) reduction(* : times) reduction(max : high) reduction(min : low)
  for (int64_t i = 0; i < n; i++) {
    sum = ad_add(sum, ad_square(x[i]));
    times = ad_mul(times, x[i]);
    high = ad_max(high, x[i]);
    low = ad_min(low, x[i]);
  }
  const ad_real all[] = {total, product, peak, least, sum, times, high, low, shared};
  for (int k = 0; k < 9; k++) results[k] = all[k];
}
