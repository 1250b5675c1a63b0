/* The normal distribution, and the relatives of the error function that libm lacks. See texts.h. */

#define NORMAL_ROOT_HALF 0.70710678118654752
#define NORMAL_ERF_SLOPE 1.1283791670955126 /* at 0, which is 2 / sqrt(pi) */

/* The derivative of a whole order, 0 to 8, of erfcx(x) = exp(x^2) erfc(x). They obey
 * d[k + 1] = 2 x d[k] + 2 k d[k - 1], which cancels for large x. There it is run backwards, as a
 * continued fraction for the ratios. */
ADF_SPECIAL double ad_detail_normal_erfcx_v2(double x, double order) {
  if (x != x || !islessequal(fabs(order - 4), 4.0)) return AD_DETAIL_NAN;
  const int n = (int)order;
  if (x > (n == 0 ? 25 : 4)) {
    double ratio = 0, product = 1;
    for (int k = n + 8 + (int)(400 / x / x); k > 0; k--) {
      ratio = k / (ratio / 2 - x);
      if (k <= n) product *= ratio;
    }
    return product * (NORMAL_ERF_SLOPE / 2) / (x - ratio / 2);
  }
  if (x < -27) return n % 2 ? -HUGE_VAL : HUGE_VAL;
  const double square = x * x; /* whose rounding error the exponential would magnify */
  double here = exp(square) * (1 + fma(x, x, -square)) * erfc(x), before = 0;
  for (int k = 0; k < n; k++) {
    const double next = 2 * x * here + (k == 0 ? -NORMAL_ERF_SLOPE : 2 * k * before);
    before = here;
    here = next;
  }
  return here;
}

ADF_SPECIAL double ad_detail_normal_cdf_v2(double x) { return erfc(-x * NORMAL_ROOT_HALF) / 2; }

ADF_SPECIAL double ad_detail_normal_log_cdf_v2(double x) {
  if (!isless(x, 0.0)) return log1p(-ad_detail_normal_cdf_v2(-x));
  if (x == -HUGE_VAL) return x;
  return log(ad_detail_normal_erfcx_v2(-x * NORMAL_ROOT_HALF, 0) / 2) - x / 2 * x;
}

/* Winitzki's estimate of erfinv(x), which has nearly 3 digits, from log(1 - x^2). */
AD_DETAIL_FUNCTION double normal_estimate(double logarithm) {
  const double b = 4.3307467508 + logarithm / 2, c = -logarithm / 0.147;
  return sqrt(c / (sqrt(b * b + c) + b));
}

/* erfinv(x) for |x| up to 1/2. Each step of Halley's method triples the digits. */
ADF_APART double normal_invert_centre(double x) {
  if (fabs(x) < 1e-9) return x / NORMAL_ERF_SLOPE;
  double z = copysign(normal_estimate(log1p(-x * x)), x);
  for (int k = 0; k < 2; k++) {
    const double step = (erf(z) - x) / (NORMAL_ERF_SLOPE * exp(-z * z));
    z -= step / (1 + z * step);
  }
  return z;
}

/* The z whose erfc is q, for q up to 1/2. It solves for the logarithm, which never underflows. */
ADF_APART double normal_invert_tail(double q) {
  if (q <= 0) return q == 0 ? HUGE_VAL : AD_DETAIL_NAN;
  const double target = log(q);
  double z = normal_estimate(target + log(2 - q));
  for (int k = 0; k < 2; k++) {
    const double scaled = ad_detail_normal_erfcx_v2(z, 0), fall = NORMAL_ERF_SLOPE / scaled;
    const double step = (log(scaled) - fma(z, z, target)) / fall;
    z += step / (1 + step * (fall / 2 - z));
  }
  return z;
}

ADF_SPECIAL double ad_detail_normal_erfinv_v2(double x) {
  if (x != x) return x;
  return fabs(x) <= 0.5 ? normal_invert_centre(x) : copysign(normal_invert_tail(1 - fabs(x)), x);
}

ADF_SPECIAL double ad_detail_normal_quantile_v2(double p) {
  if (!isgreaterequal(p, 0.0) || p > 1) return AD_DETAIL_NAN;
  if (p < 0.25) return -normal_invert_tail(2 * p) / NORMAL_ROOT_HALF;
  return (p > 0.75 ? normal_invert_tail(2 * (1 - p)) : normal_invert_centre(2 * p - 1)) /
         NORMAL_ROOT_HALF;
}
