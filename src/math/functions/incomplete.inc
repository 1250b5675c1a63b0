/* The regularised incomplete gamma and beta functions, with all their partials. See texts.h.
 *
 * Each is the mass in a tail of a distribution of t. In the variable log(t) for gamma, and
 * log(t / (1 - t)) for beta, the density is smooth and log-concave whatever the shapes. So one
 * Gauss-Legendre march, outwards from x, serves small and huge shapes alike. The partial by a shape
 * is the same integral, weighted by the score: the derivative of the density's logarithm by that
 * shape. Of the two tails, it takes the one in which nothing cancels. Moderate shapes take
 * a continued fraction instead. */

/* A beta distribution is mirrored so that x is at most 1/2. A gamma distribution has a b of 0. */
typedef struct {
  double a, b, x;
  double slope; /* of the density's logarithm at x: a - x, or a - (a + b) x */
} incomplete_start;

enum { INCOMPLETE_MASS, INCOMPLETE_BY_A, INCOMPLETE_BY_B };

/* x - log(1 + x), for x from -2/3 to 2, by the series of atanh. */
ADF_APART double incomplete_log_excess(double x) {
  const double v = x / (2 + x);
  double sum = x * v, power = 2 * v;
  for (int k = 3; fabs(power) > 1e-17 * sum; k += 2) {
    power *= v * v;
    sum -= power / k;
  }
  return sum;
}

/* exp(s) - 1 - s, given exp(s) - 1. */
AD_DETAIL_FUNCTION double incomplete_exp_excess(double s, double growth) {
  return fabs(s) < 0.03 ? incomplete_log_excess(growth) : growth - s;
}

/* log(n x / a), given n x - a. */
ADF_APART double incomplete_log_ratio(double a, double n, double x, double gap) {
  if (fabs(gap) < a / 2) return log1p(gap / a);
  const double mean = n * x;
  if (mean > 1e-150 && mean < 1e150 && a > 1e-150 && a < 1e150) return log(mean / a);
  return log(n) + log(x) - log(a);
}

/* gap - a log(n x / a), by which the logarithm of the density lies below its peak. */
AD_DETAIL_FUNCTION double incomplete_deviance(double a, double n, double x, double gap) {
  if (gap / 2 < a && gap > -a / 1.5) return a * incomplete_log_excess(gap / a);
  return a > 1e300 ? HUGE_VAL : gap - a * incomplete_log_ratio(a, n, x, gap);
}

/* The logarithm of x^a exp(-x) / gamma(a), or of x^a (1 - x)^b / beta(a, b). */
ADF_APART double incomplete_log_density(incomplete_start p) {
  if (p.b == 0) return gamma_remainder(p.a) - incomplete_deviance(p.a, 1, p.x, -p.slope);
  const double n = p.a + p.b;
  return gamma_remainder(p.a) + gamma_remainder(p.b) - gamma_remainder(n) -
         incomplete_deviance(p.a, n, p.x, -p.slope) - incomplete_deviance(p.b, n, 1 - p.x, p.slope);
}

/* The score at x. For the mass, it is the distance of x beyond the mean of the variable. */
ADF_APART double incomplete_score(incomplete_start p, int kind) {
  const double n = p.a + p.b;
  if (p.b == 0 && p.a < GAMMA_LARGE)
    return p.a < DBL_MIN ? DBL_MAX : log(p.x) - ad_detail_gamma_digamma_v2(p.a);
  if (p.b == 0) return incomplete_log_ratio(p.a, 1, p.x, -p.slope) + gamma_shortfall(p.a);
  double by_a, by_b;
  if (p.a < GAMMA_LARGE || p.b < GAMMA_LARGE) {
    by_a = log(p.x) + ad_detail_gamma_rise_v2(p.a < DBL_MIN ? DBL_MIN : p.a, p.b);
    by_b = log1p(-p.x) + ad_detail_gamma_rise_v2(p.b < DBL_MIN ? DBL_MIN : p.b, p.a);
  } else {
    by_a =
        incomplete_log_ratio(p.a, n, p.x, -p.slope) + (gamma_shortfall(p.a) - gamma_shortfall(n));
    by_b = incomplete_log_ratio(p.b, n, 1 - p.x, p.slope) +
           (gamma_shortfall(p.b) - gamma_shortfall(n));
  }
  return kind == INCOMPLETE_MASS ? by_a - by_b : kind == INCOMPLETE_BY_A ? by_a : by_b;
}

/* What has changed, a distance s from x. */
typedef struct {
  double log_density, log_t, log_rest; /* the rest is 1 - t */
} incomplete_change;

ADF_APART incomplete_change incomplete_at(incomplete_start p, double s) {
  const double growth = expm1(s < 700 ? s : 700), rise = p.x * growth;
  const double beyond = s < 700 ? 0 : log(p.x) + s; /* the logarithm of a rise too large for that */
  incomplete_change c = {0, s, 0};
  if (p.b == 0) {
    c.log_density = fabs(s) < 1 ? p.slope * s - p.x * incomplete_exp_excess(s, growth)
                                : p.a * s - (s < 700 ? rise : exp(beyond));
    return c;
  }
  c.log_rest = s < 700 ? -log1p(rise) : beyond > 40 ? -beyond : -log1p(exp(beyond));
  c.log_t = s < 1 ? s + c.log_rest : -log(p.x + (1 - p.x) * exp(-s));
  if (fabs(s) < 0.03)
    c.log_density = p.slope * s - (p.a + p.b) * (p.x * incomplete_log_excess(growth) -
                                                 incomplete_log_excess(rise));
  else
    c.log_density = p.a * c.log_t + p.b * c.log_rest;
  return c;
}

/* The weight of a point, which has one sign all along the tail. */
AD_DETAIL_FUNCTION double incomplete_weight(incomplete_change c, int kind, double score) {
  if (kind == INCOMPLETE_MASS) return 1;
  return fabs(score + (kind == INCOMPLETE_BY_A ? c.log_t : c.log_rest));
}

/* Gauss and Legendre's rule of 16 points, from s to s + width. Weights count in `unit`. */
AD_DETAIL_FUNCTION double incomplete_panel(incomplete_start p, int kind, double score, double s,
                                           double width, double unit) {
  const double nodes[] = {0.09501250983763744, 0.2816035507792589, 0.45801677765722737,
                          0.6178762444026438,  0.755404408355003,  0.8656312023878318,
                          0.9445750230732326,  0.9894009349916499};
  const double weights[] = {0.1894506104550685,   0.18260341504492358, 0.16915651939500254,
                            0.14959598881657674,  0.12462897125553388, 0.09515851168249279,
                            0.062253523938647894, 0.027152459411754096};
  double sum = 0;
  for (int k = 0; k < 16; k++) {
    const incomplete_change c =
        incomplete_at(p, s + width / 2 * (1 + (k % 2 ? nodes[k / 2] : -nodes[k / 2])));
    sum += weights[k / 2] / 2 * exp(c.log_density) * (incomplete_weight(c, kind, score) / unit);
  }
  return sum * fabs(width);
}

/* The logarithm of the integral over the tail in a direction, 1 or -1, with the density at x as 1.
 * A panel is as wide as the slope and the curvature of the density's logarithm allow. Far from the
 * bend where t or 1 - t comes to matter, that logarithm is straight, and the rest is exact. */
AD_DETAIL_FUNCTION double incomplete_march(incomplete_start p, int kind, double score,
                                           double direction) {
  const double n = p.a + p.b, unit = kind == INCOMPLETE_MASS ? 1 : 1 + fabs(score);
  const double start = p.b == 0 ? log(p.x) : log(p.x / (1 - p.x));
  const double bend = p.b != 0 && n > 1 ? log(n) : 0;
  double s = 0, sum = 0;
  for (;;) {
    const incomplete_change c = incomplete_at(p, s);
    if (!isgreater(c.log_density, -42.0)) return log(sum) + log(unit);
    const double distance = (p.b == 0 ? -(start + s) : fabs(start + s)) - bend;
    if (distance > 42 && fabs(s) > 42 && direction * (start + s) > 0) {
      const double rate = direction < 0 ? p.a : p.b;
      double weight = incomplete_weight(c, kind, score) / unit;
      if (kind == (direction < 0 ? INCOMPLETE_BY_A : INCOMPLETE_BY_B)) weight += 1 / unit / rate;
      return log(sum * rate + exp(c.log_density) * weight) - log(rate) + log(unit);
    }
    const double t = exp(log(p.x) + c.log_t), rest = (1 - p.x) * exp(c.log_rest);
    const double curvature = p.b == 0 ? t : n * t * rest;
    const double slope = fabs(s) < 0.03 ? p.slope - curvature * s
                         : p.b == 0     ? p.a - t
                                        : p.a * rest - p.b * t;
    const double width =
        direction / (fabs(slope) / 20 + sqrt(curvature) / 5 + (distance > 6 ? 2 / distance : 0.33));
    sum += incomplete_panel(p, kind, score, s, width, unit);
    s += width;
  }
}

/* A continued fraction 1 / (1 + d[1] / (1 + d[2] / ...)), times the density at x, is the mass of a
 * lower tail times a, or of a gamma distribution's upper tail times x. */
typedef struct {
  double a, b, x;
  bool is_upper_gamma;
} incomplete_fraction;

/* d[k], and its derivative by a shape. */
AD_DETAIL_FUNCTION double incomplete_term(incomplete_fraction f, int k, int kind, double *slope) {
  const int m = k / 2;
  if (f.is_upper_gamma) {
    *slope = k % 2 ? -1 / f.x : 0;
    return (k % 2 ? m + 1 - f.a : m) / f.x;
  }
  const double over = 1 / ((f.a + k - 1) * (f.a + k)), factor = k % 2 ? -(f.a + m) : m;
  const double of_b = f.b == 0 ? 1 : k % 2 ? f.a + f.b + m : f.b - m;
  const double term = factor * of_b * f.x * over;
  *slope = factor * f.x * over;
  if (kind == INCOMPLETE_BY_A)
    *slope = (k % 2 ? (f.b == 0 ? 0 : *slope) - of_b * f.x * over : 0) -
             term * (2 * (f.a + k) - 1) * over;
  return term;
}

/* Steed's method, which sums the differences of the convergents. Gives the fraction, or its
 * derivative plus `weight` times itself. */
ADF_APART double incomplete_sum(incomplete_fraction f, int kind, double weight) {
  double ratio = 1, change = 1, sum = 1, ratio_slope = 0, change_slope = 0, sum_slope = 0;
  for (int k = 1; fabs(change) + fabs(change_slope) > 1e-17 * sum && k < 1000; k++) {
    double term_slope;
    const double term = incomplete_term(f, k, kind, &term_slope), product = term * ratio;
    const double next = 1 / (1 + product);
    if (kind != INCOMPLETE_MASS) {
      ratio_slope = -next * next * (term_slope * ratio + term * ratio_slope);
      change_slope = change * ratio_slope - change_slope * product * next;
      sum_slope += change_slope;
    }
    ratio = next;
    change *= -product * next;
    sum += change;
  }
  return kind == INCOMPLETE_MASS ? sum : sum_slope + weight * sum;
}

/* As incomplete_integral, several times as fast, for shapes at which a fraction keeps its digits.
 */
AD_DETAIL_FUNCTION double incomplete_by_fraction(incomplete_start p, int kind, double side) {
  const bool is_upper = p.b == 0 ? p.x > p.a && p.x > 1.2 : p.x * (p.a + p.b + 2) > p.a + 1;
  const bool mirrors = is_upper && p.b != 0;
  const incomplete_fraction f = {mirrors ? p.b : p.a, mirrors ? p.a : p.b, mirrors ? 1 - p.x : p.x,
                                 is_upper && p.b == 0};
  const int own =
      kind == INCOMPLETE_MASS || !mirrors ? kind : INCOMPLETE_BY_A + INCOMPLETE_BY_B - kind;
  double weight = kind == INCOMPLETE_MASS ? 0 : incomplete_score(p, kind);
  if (own == INCOMPLETE_BY_A && !f.is_upper_gamma) weight -= 1 / f.a;
  const double tail = exp(incomplete_log_density(p)) *
                      (incomplete_sum(f, own, weight) / (f.is_upper_gamma ? f.x : f.a));
  if (is_upper == (side > 0)) return tail;
  return kind == INCOMPLETE_MASS ? 1 - tail : -tail;
}

/* The mass below x if `side` is -1, or above it if 1, or that mass's partial by a shape. Less than
 * 1 - 1/e of a log-concave mass lies beyond its mean, so the complement keeps its digits. */
ADF_APART double incomplete_integral(incomplete_start p, int kind, double side) {
  if (p.a >= 0.5 && p.a <= 100 && (p.b == 0 || (p.b >= 0.5 && p.b <= 100)))
    return incomplete_by_fraction(p, kind, side);
  const double score = incomplete_score(p, kind), log_density = incomplete_log_density(p);
  const double direction = (score > 0) == (kind != INCOMPLETE_BY_B) ? 1 : -1;
  const double tail =
      log_density < -2300 ? 0 : exp(log_density + incomplete_march(p, kind, score, direction));
  if (kind == INCOMPLETE_MASS) return direction == side ? tail : 1 - tail;
  return (score > 0 ? tail : -tail) * direction * side;
}

/* The density at 0, given its limit for a shape of 1. */
AD_DETAIL_FUNCTION double incomplete_at_edge(double shape, double limit) {
  return shape < 1 ? HUGE_VAL : shape == 1 ? limit : 0;
}

/* `which` is 0 for P, 1 for Q, 2 for P's partial by a, and 3 for that by x. */
ADF_SPECIAL double ad_detail_incomplete_gamma_v2(double a, double x, int which) {
  if (!isgreater(a, 0.0) || !isgreaterequal(x, 0.0) || (a == HUGE_VAL && x == HUGE_VAL))
    return AD_DETAIL_NAN;
  if (x == 0 || x == HUGE_VAL || a == HUGE_VAL) {
    if (which == 0 || which == 1) return (x == HUGE_VAL) == (which == 0) ? 1 : 0;
    return which == 3 && x == 0 ? incomplete_at_edge(a, 1) : 0;
  }
  const incomplete_start p = {a, 0, x, a - x};
  if (which == 3) return exp(incomplete_log_density(p) - log(x));
  return incomplete_integral(p, which == 2 ? INCOMPLETE_BY_A : INCOMPLETE_MASS,
                             which == 1 ? 1 : -1);
}

/* `which` is 0 for the value, and 1 to 3 for the partial by that operand. */
ADF_SPECIAL double ad_detail_incomplete_beta_v2(double a, double b, double x, int which) {
  if (!isgreater(a, 0.0) || !isgreater(b, 0.0) || !isgreaterequal(x, 0.0) || x > 1 ||
      a / 2 + b / 2 > DBL_MAX / 2)
    return AD_DETAIL_NAN;
  const bool mirrors = x > 0.5;
  incomplete_start p = {mirrors ? b : a, mirrors ? a : b, mirrors ? 1 - x : x, 0};
  if (p.x == 0) return which == 0 ? x : which == 3 ? incomplete_at_edge(p.a, p.b) : 0;

  /* Large shapes magnify an error in the slope, so those of its products are kept. */
  const double product = p.a * p.x, difference = p.a - product;
  p.slope = fma(-p.b, p.x, difference) + (p.a - difference - product - fma(p.a, p.x, -product));
  if (which == 3) return exp(incomplete_log_density(p) - log(p.x) - log1p(-p.x));
  const int kind = which == 0                ? INCOMPLETE_MASS
                   : (which == 1) != mirrors ? INCOMPLETE_BY_A
                                             : INCOMPLETE_BY_B;
  return incomplete_integral(p, kind, mirrors ? 1 : -1);
}
