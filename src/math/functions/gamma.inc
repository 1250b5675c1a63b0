/* The derivatives of the gamma function, and the logarithm of the beta function. See texts.h. */

/* From here on the asymptotic series, whose coefficients hold Bernoulli's numbers, have 16 digits.
 */
#define GAMMA_LARGE 12

/* log(x) - digamma(x), for a large x. */
AD_DETAIL_FUNCTION double gamma_shortfall(double x) {
  const double r = 1 / x, s = r * r;
  const double tail = 1.0 / 240 - s * (1.0 / 132 - s * (691.0 / 32760 - s / 12));
  return r / 2 + s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s * tail)));
}

/* x log(x) - x - lgamma(x), for a positive x: the small part that Stirling's formula leaves. */
ADF_APART double gamma_remainder(double x) {
  if (x < GAMMA_LARGE) return x * log(x) - x - ad_detail_log_gamma_v2(x);
  const double r = 1 / x, s = r * r;
  const double tail = 1.0 / 1680 - s * (1.0 / 1188 - s * (691.0 / 360360));
  return log(x * 0.15915494309189534) / 2 -
         r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * tail)));
}

/* digamma(x + step) - digamma(x), for a positive x and sum, with no cancellation at a small step.
 */
ADF_SPECIAL double ad_detail_gamma_rise_v2(double x, double step) {
  if (!isgreaterequal(x, 0.0) || !isgreaterequal(step, -x)) return AD_DETAIL_NAN;
  if (x == HUGE_VAL) return step == HUGE_VAL ? AD_DETAIL_NAN : 0;
  if (x == 0 || step == HUGE_VAL) return HUGE_VAL;
  double sum = 0;
  while (x < GAMMA_LARGE) {
    sum += step / (x + step) / x;
    x += 1;
  }
  /* Each term of the series is a power of 1 / x, less that of `kept` / x. */
  const double terms[] = {1.0 / 12,  -1.0 / 120,       1.0 / 252, -1.0 / 240,
                          1.0 / 132, -691.0 / 32760.0, 1.0 / 12};
  const double ratio = step / x, kept = 1 / (1 + ratio), lost = ratio * kept;
  double power = 1, difference = 0;
  for (int k = 0; k < 7; k++) {
    power = power / x / x;
    difference = difference * kept * kept + lost * (1 + kept);
    sum += terms[k] * power * difference;
  }
  return sum + lost / x / 2 + log1p(ratio);
}

/* The derivative of lgamma. At a negative pole the two sides differ, so it is NaN. */
ADF_SPECIAL double ad_detail_gamma_digamma_v2(double x) {
  const double pi = 3.14159265358979323846;
  const double root = 1.4616321449683622, rest_of_root = 9.549995429965697e-17;
  if (x == 0) return -copysign(HUGE_VAL, x);
  if (x != x || (x < 0 && x == floor(x))) return AD_DETAIL_NAN;
  if (fabs(x - root) < 0.05) return ad_detail_gamma_rise_v2(root, x - root - rest_of_root);
  double sum = 0;
  if (x < 0) {
    const double offset = x - rint(x);
    sum = fabs(offset) < 1e-10 ? -1 / offset : -pi / tan(pi * offset);
    x = 1 - x;
  }
  while (x < GAMMA_LARGE) {
    sum -= 1 / x;
    x += 1;
  }
  return sum + log(x) - gamma_shortfall(x);
}

/* The derivative of z = tgamma(x). Far to the left z is subnormal, so start from further right. */
ADF_SPECIAL double ad_detail_gamma_slope_v2(double x, double z) {
  if (!isless(x, -160.0) || z != z) return z * ad_detail_gamma_digamma_v2(x);
  double partial = tgamma(x + 24) * ad_detail_gamma_digamma_v2(x);
  for (int k = 0; k < 24; k++) partial /= x + k;
  return partial;
}

AD_DETAIL_FUNCTION double gamma_reciprocal_power(double x, int power) {
  double product = 1;
  for (int k = 0; k < power; k++) product /= x;
  return product;
}

/* The sum of (x + k)^-power over all k from 0, for a positive x, by Euler and Maclaurin's formula.
 */
ADF_APART double gamma_sum_of_powers(double x, int power) {
  const double terms[] = {1.0 / 6,  -1.0 / 30,       1.0 / 42, -1.0 / 30,
                          5.0 / 66, -691.0 / 2730.0, 7.0 / 6};
  double sum = 0;
  while (x < GAMMA_LARGE + 2 * power) {
    sum += gamma_reciprocal_power(x, power);
    x += 1;
  }
  double series = 1.0 / (power - 1) + 0.5 / x, factor = 1.0 / (power - 1);
  for (int k = 0; k < 7; k++) {
    factor *= (power + 2 * k - 1) / x / (2 * k + 1) * (power + 2 * k) / x / (2 * k + 2);
    series += terms[k] * factor;
  }
  return sum + series * gamma_reciprocal_power(x, power - 1);
}

/* Hurwitz's zeta function, which is that sum for any x, with a whole power from 2 to 8. It gives
 * every derivative of digamma. The terms left of 0 are the difference of two such sums. */
ADF_SPECIAL double ad_detail_gamma_zeta_v2(double x, double power) {
  if (x != x || !islessequal(fabs(power - 5), 3.0)) return AD_DETAIL_NAN;
  const int n = (int)power;
  const double sign = n % 2 ? -1 : 1;
  if (x > 0) return gamma_sum_of_powers(x, n);
  if (x == 0) return n % 2 ? copysign(HUGE_VAL, x) : HUGE_VAL;
  if (x == floor(x)) return AD_DETAIL_NAN;
  const double offset = x - rint(x);
  const double right = offset > 0 ? offset : 1 + offset, left = offset > 0 ? 1 - offset : -offset;
  return gamma_sum_of_powers(right, n) +
         sign * (gamma_sum_of_powers(left, n) - gamma_sum_of_powers(1 - x, n));
}

/* The three lgamma would cancel where an operand is large, so their leading terms are joined. */
ADF_SPECIAL double ad_detail_gamma_log_beta_v2(double a, double b) {
  if (!isgreaterequal(a, 0.0) || !isgreaterequal(b, 0.0)) return AD_DETAIL_NAN;
  const double small = a < b ? a : b, large = a < b ? b : a;
  if (small == 0) return large == HUGE_VAL ? AD_DETAIL_NAN : HUGE_VAL;
  if (large == HUGE_VAL) return -HUGE_VAL;
  if (large < GAMMA_LARGE)
    return ad_detail_log_gamma_v2(a) + ad_detail_log_gamma_v2(b) - ad_detail_log_gamma_v2(a + b);
  const double ratio = small / large, growth = log1p(ratio);
  const double log_ratio = ratio < DBL_MIN ? log(small) - log(large) : log(ratio);
  const double gain = large > 1e17 ? growth / 2 : gamma_remainder(a + b) - gamma_remainder(large);
  return small * (log_ratio - growth) - large * growth - gamma_remainder(small) + gain;
}
