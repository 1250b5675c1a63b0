/* Bessel functions of any real order, with their partials by the order and by x. See texts.h.
 *
 * The trapezoid rule gives two neighbouring orders below 2, and the recurrence in the order carries
 * them upwards. That is stable for K and Y, and for J while it oscillates. Otherwise J and I come
 * from a continued fraction and the Wronskian. Every step carries its derivative by the order. */

#define BESSEL_PI 3.14159265358979323846
#define BESSEL_ROOT_HALF_PI 1.2533141373155003
#define BESSEL_LARGEST_ORDER 1048576.0 /* since time grows with the order */

/* The numbering of the kinds is that of special_intrinsics.h. */
enum { BESSEL_J, BESSEL_Y, BESSEL_I, BESSEL_K };
enum { BESSEL_VALUE, BESSEL_BY_ORDER, BESSEL_BY_X };

/* The function f, x times that of the next order g, and their derivatives by the order. All four
 * are to be multiplied by 2^exponent, which keeps the steps in range. */
typedef struct {
  double f, g, df, dg, exponent;
} bessel_pair;

typedef struct {
  double x, y;
} bessel_complex;

AD_DETAIL_FUNCTION bessel_complex bessel_make(double x, double y) {
  const bessel_complex z = {x, y};
  return z;
}

AD_DETAIL_FUNCTION bessel_complex bessel_times(bessel_complex a, bessel_complex b) {
  return bessel_make(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

AD_DETAIL_FUNCTION bessel_complex bessel_plus(bessel_complex a, bessel_complex b) {
  return bessel_make(a.x + b.x, a.y + b.y);
}

AD_DETAIL_FUNCTION double bessel_shifted(double x, double exponent) {
  return ldexp(x, exponent > 4096 ? 4096 : exponent < -4096 ? -4096 : (int)exponent);
}

AD_DETAIL_FUNCTION bessel_pair bessel_scaled(bessel_pair p, double factor, double shift) {
  const bessel_pair scaled = {p.f * factor, p.g * factor, p.df * factor, p.dg * factor,
                              p.exponent + shift};
  return scaled;
}

/* The pair times exp(power). */
ADF_APART bessel_pair bessel_grown(bessel_pair p, double power) {
  const double ln2 = 0.69314718055994531, rest_of_ln2 = 2.3190468138462996e-17;
  const double shift = rint(power / ln2);
  return bessel_scaled(p, exp(fma(-shift, ln2, power) - shift * rest_of_ln2), shift);
}

/* K(x) is the integral of exp(-x cosh w) cosh(order w) over w from 0 up. For J + iY, K is taken at
 * -ix, along the path w = t + i gd(t), on which the exponential falls and does not turn. The sums
 * are those of a pair, in its order, and leave out the exponential at w = 0. */
AD_DETAIL_FUNCTION void bessel_integrate(double order, double x, bool turns, bessel_complex *sums) {
  const double step = 1 / (4.5 + 1.9 * sqrt(x));
  for (int k = 0; k < 4; k++) sums[k] = bessel_make(0, 0);
  double fall = 0;
  for (int k = 0; fall < 48; k++) {
    const double t = k * step, grown = expm1(t), sinh_t = grown * (grown + 2) / (grown + 1) / 2;
    const double cosh_t = grown + 1 - sinh_t, tanh_t = sinh_t / cosh_t;
    fall = x * sinh_t * (turns ? tanh_t : grown / (grown + 2));
    const double size = exp(order * t - fall) * (k ? step : step / 2);
    const double odd = -expm1(-2 * order * t) / 2, even = 1 - odd;
    const bessel_complex w = bessel_make(t, turns ? atan(sinh_t) : 0);
    const double cosine = turns ? cos(order * w.y) : 1, sine = turns ? sin(order * w.y) : 0;
    const bessel_complex dw = bessel_make(size, turns ? size / cosh_t : 0);
    const bessel_complex c = bessel_times(dw, bessel_make(even * cosine, odd * sine));
    const bessel_complex s = bessel_times(dw, bessel_make(odd * cosine, even * sine));
    const bessel_complex x_cosh = turns ? bessel_make(x, fall) : bessel_make(x * cosh_t, 0);
    const bessel_complex x_sinh =
        turns ? bessel_make(x * tanh_t, x * sinh_t) : bessel_make(x * sinh_t, 0);
    sums[0] = bessel_plus(sums[0], c);
    sums[1] = bessel_plus(sums[1], bessel_plus(bessel_times(x_cosh, c), bessel_times(x_sinh, s)));
    sums[2] = bessel_plus(sums[2], bessel_times(w, s));
    sums[3] = bessel_plus(
        sums[3], bessel_times(w, bessel_plus(bessel_times(x_cosh, s), bessel_times(x_sinh, c))));
  }
}

/* The pair of J, Y or K at an order from 0 to 1. */
AD_DETAIL_FUNCTION bessel_pair bessel_start(int kind, double order, double x) {
  bessel_complex sums[4];
  bessel_integrate(order, x, kind != BESSEL_K, sums);
  if (kind == BESSEL_K) {
    const bessel_pair p = {sums[0].x, sums[1].x, sums[2].x, sums[3].x, 0};
    return bessel_grown(p, -x);
  }
  /* J + iY is the integral times 2 / (pi i) exp(ix - i order pi / 2). Y is the real part over i. */
  const double quarter = BESSEL_PI / 2, angle = order * quarter;
  bessel_complex phase = bessel_times(bessel_make(cos(x) / quarter, sin(x) / quarter),
                                      bessel_make(-sin(angle), -cos(angle)));
  if (kind == BESSEL_Y) phase = bessel_make(phase.y, -phase.x);
  const bessel_complex f = bessel_times(phase, sums[0]), g = bessel_times(phase, sums[1]);
  const bessel_pair p = {f.x, g.y, bessel_times(phase, sums[2]).x + quarter * f.y,
                         bessel_times(phase, sums[3]).y - quarter * g.x, 0};
  return p;
}

/* The same at the order 1/2, where it is elementary, without the derivatives by the order. */
AD_DETAIL_FUNCTION bessel_pair bessel_start_at_half(int kind, double x) {
  const double size = (kind == BESSEL_K ? BESSEL_ROOT_HALF_PI : 1 / BESSEL_ROOT_HALF_PI) / sqrt(x);
  const double f = kind == BESSEL_K ? 1 : kind == BESSEL_J ? sin(x) : -cos(x);
  const double minus_slope = kind == BESSEL_K ? 1 : kind == BESSEL_J ? -cos(x) : -sin(x);
  const bessel_pair p = {size * f, size * (f + x * minus_slope), 0, 0, 0};
  return kind == BESSEL_K ? bessel_grown(p, -x) : p;
}

/* Takes such a pair of Y or K from a tiny x to one that is exp(depth) times smaller. There x^2 is
 * nothing, and Bessel's equation has powers of x for its solutions. */
AD_DETAIL_FUNCTION bessel_pair bessel_descend(bessel_pair p, double order, double depth) {
  const double y = 2 * order * depth, kept = exp(-y), mean = y < 1e-17 ? 1 : -expm1(-y) / y;
  const double mean_by_y =
      y < 1e-3 ? y * (1.0 / 3 - y * (1.0 / 8 - y / 30)) - 0.5 : (kept - mean) / y;
  const double f = p.f * kept + p.g * depth * mean;
  const double df =
      (p.df - 2 * depth * p.f) * kept + depth * (p.dg * mean + 2 * depth * p.g * mean_by_y);
  const bessel_pair lower = {f, p.g, df + depth * f, p.dg + depth * p.g, p.exponent};
  return bessel_grown(lower, order * depth);
}

/* x without its exponent if that is negative, so that dividing by it cannot overflow. */
AD_DETAIL_FUNCTION double bessel_divisor(double x, int *shift) {
  *shift = 0;
  return x < 0.5 ? frexp(x, shift) : x;
}

/* The pair of J, Y or K at any order that is not negative. */
ADF_APART bessel_pair bessel_climb(int kind, int what, double order, double x) {
  const double tiny = 1e-10, base = order - floor(order);
  const double first = x < tiny ? tiny : x;
  bessel_pair p = base == 0.5 && what != BESSEL_BY_ORDER ? bessel_start_at_half(kind, first)
                                                         : bessel_start(kind, base, first);
  if (x < tiny) p = bessel_descend(p, base, log(tiny) - log(x));
  int shift;
  const double divisor = bessel_divisor(x, &shift);
  const double coupling = ldexp(kind == BESSEL_K ? x : -x, shift);
  for (int k = 1; k <= order; k++) {
    const double f = p.g / divisor, df = p.dg / divisor;
    const bessel_pair next = {f, 2 * (base + k) * f + coupling * p.f, df,
                              2 * ((base + k) * df + f) + coupling * p.df, p.exponent - shift};
    p = fabs(next.g) > 0x1p600 ? bessel_scaled(next, 0x1p-300, 300) : next;
  }
  return p;
}

/* J beyond its oscillations, or I. The continued fraction gives the ratio of the next order's. */
AD_DETAIL_FUNCTION double bessel_by_wronskian(int kind, int what, double order, double x) {
  const double sign = kind == BESSEL_I ? 1 : -1;
  double ratio = 0, ratio_by_order = 0;
  for (int k = 16 + (int)(7 * sqrt(x)); k > 0; k--) {
    const double reciprocal = 1 / (2 * (order + k) + sign * x * ratio);
    ratio = x * reciprocal;
    ratio_by_order = -ratio * reciprocal * (2 + sign * x * ratio_by_order);
  }
  const bessel_pair p = bessel_climb(kind + 1, what, order, x);
  const double wronskian = x * ratio * p.f + sign * p.g;
  const double value = (kind == BESSEL_I ? 1 : 2 / BESSEL_PI) / wronskian;
  if (what == BESSEL_VALUE) return bessel_shifted(value, -p.exponent);
  if (what == BESSEL_BY_ORDER)
    return bessel_shifted(
        -value * ((x * (ratio_by_order * p.f + ratio * p.df) + sign * p.dg) / wronskian),
        -p.exponent);
  int shift, size;
  const double divisor = bessel_divisor(x, &shift), fraction = frexp(value, &size);
  return bessel_shifted(fraction * order / divisor, size - shift - p.exponent) +
         sign * bessel_shifted(fraction * ratio, size - p.exponent);
}

/* The power series of I, or of J where its terms hardly cancel, or of their slopes. */
AD_DETAIL_FUNCTION double bessel_series(int kind, int what, double order, double x) {
  const double factor = (kind == BESSEL_I ? x : -x) * x / 4;
  double term = 1, sum = 1, slope = order;
  for (int k = 1; fabs(term) > 1e-18 * fabs(sum); k++) {
    term *= factor / (k * (order + k));
    sum += term;
    slope += term * (order + 2 * k);
  }
  return pow(x / 2, order) / tgamma(order + 1) * (what == BESSEL_VALUE ? sum : slope / x);
}

AD_DETAIL_FUNCTION double bessel_at_zero(int kind, int what, double order) {
  if (kind == BESSEL_Y || kind == BESSEL_K)
    return (kind == BESSEL_K) == (what != BESSEL_BY_X) ? HUGE_VAL : -HUGE_VAL;
  if (what != BESSEL_BY_X) return order == 0 ? 1 : 0;
  return order == 1 ? 0.5 : order > 0 && order < 1 ? HUGE_VAL : 0;
}

/* For an order that is not negative. */
ADF_APART double bessel_of(int kind, int what, double order, double x) {
  /* At order 0, the partial by the order is a multiple of the other solution. */
  double factor = 1;
  if (order == 0 && what == BESSEL_BY_ORDER) {
    if (kind == BESSEL_K) return 0;
    factor = kind == BESSEL_J ? BESSEL_PI / 2 : kind == BESSEL_Y ? -BESSEL_PI / 2 : -1;
    kind ^= 1;
    what = BESSEL_VALUE;
  }
  if (x == 0) return factor * bessel_at_zero(kind, what, order);
  if (x == HUGE_VAL || (kind >= BESSEL_I && x > 2 * BESSEL_LARGEST_ORDER))
    return kind != BESSEL_I ? 0 : what == BESSEL_BY_ORDER ? -HUGE_VAL : HUGE_VAL;
  if (what != BESSEL_BY_ORDER && order <= 30 && x > 1e-3 &&
      (kind == BESSEL_I ? x < 100 : kind == BESSEL_J && x < 2 * sqrt(order + 1)))
    return factor * bessel_series(kind, what, order, x);
  if (kind == BESSEL_I || (kind == BESSEL_J && x < order + 2))
    return factor * bessel_by_wronskian(kind, what, order, x);
  const bessel_pair p = bessel_climb(kind, what, order, x);
  if (what != BESSEL_BY_X)
    return factor * bessel_shifted(what == BESSEL_VALUE ? p.f : p.df, p.exponent);
  int shift;
  const double divisor = bessel_divisor(x, &shift);
  return bessel_shifted((order * p.f - p.g) / divisor, p.exponent - shift);
}

/* The function of the order -n is a weighted sum of the two solutions of the order n. Y or K comes
 * first, since at 0 its infinity is the larger. By the order, the weights' derivatives count too.
 */
AD_DETAIL_FUNCTION double bessel_reflected(int kind, int what, double n, double x) {
  const double pi = BESSEL_PI, offset = n - rint(n), parity = fmod(rint(n), 2) == 0 ? 1 : -1;
  const double s = parity * sin(pi * offset), c = parity * sin(pi * (0.5 - fabs(offset)));
  const double weights[4][4] = {
      {-s, -pi * c, c, -pi * s}, {c, -pi * s, s, pi * c}, {2 / pi * s, 2 * c, 1, 0}, {1, 0, 0, 0}};
  double sum = 0;
  for (int k = 0; k < 4 && fabs(sum) != HUGE_VAL; k += what == BESSEL_BY_ORDER ? 1 : 2)
    if (weights[kind][k] != 0)
      sum += weights[kind][k] *
             bessel_of(k < 2 ? kind | 1 : kind & 2, k % 2 ? BESSEL_VALUE : what, n, x);
  return what == BESSEL_BY_ORDER ? -sum : sum;
}

ADF_SPECIAL double ad_detail_bessel_cylinder_v2(double order, double x, double kind, int what) {
  if (!islessequal(fabs(order), BESSEL_LARGEST_ORDER) || !isgreaterequal(x, 0.0) ||
      !islessequal(fabs(kind - 1.5), 1.5))
    return AD_DETAIL_NAN;
  return order < 0 ? bessel_reflected((int)kind, what, -order, x)
                   : bessel_of((int)kind, what, order, x);
}

/* The J of order n + 1/2 underflows before j does, so a tiny x takes the first term of the series.
 */
ADF_SPECIAL double ad_detail_bessel_spherical_v2(double n, double x, int kind) {
  if (!isless(fabs(n), BESSEL_LARGEST_ORDER) || !isgreaterequal(x, 0.0)) return AD_DETAIL_NAN;
  if (kind == BESSEL_J && x < 1e-8) {
    double product = 1;
    for (int k = 1; k <= n && product != 0; k++) product *= x / (2 * k + 1);
    return product;
  }
  if (x == 0) return -HUGE_VAL;
  return ad_detail_bessel_cylinder_v2(n + 0.5, x, kind, BESSEL_VALUE) *
         (BESSEL_ROOT_HALF_PI / sqrt(x));
}

/* POSIX's functions of a whole order. CUDA's promise an absolute error of only 5e-12. */
#ifndef __CUDACC__
double jn(int n, double x), yn(int n, double x); /* which standard C does not declare */
#endif

ADF_SPECIAL double ad_detail_bessel_whole_v2(double n, double x, int kind) {
  if (!islessequal(fabs(n), BESSEL_LARGEST_ORDER) || x != x) return AD_DETAIL_NAN;
#ifdef __CUDACC__
  const double sign = kind == BESSEL_J && x < 0 && fmod(n, 2) != 0 ? -1 : 1;
  return sign * ad_detail_bessel_cylinder_v2(n, kind == BESSEL_J ? fabs(x) : x, kind, BESSEL_VALUE);
#else
  return kind == BESSEL_J ? jn((int)n, x) : yn((int)n, x);
#endif
}
