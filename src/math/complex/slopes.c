/* Gives each complex function its analytic derivative. Differentiating the steps of a formula would
 * lose it wherever one of them overflows, cancels or takes a short cut on an axis. */
#include <adfold/control.h>
#include <adfold/primitive.h>

#include "math/complex/values.h"
#include "tape/directed.h"

static adf_complex real_number(double x) { return (adf_complex){ad_constant(x), ad_constant(0)}; }

/* 1 / z. At a pole or a branch point the derivative is infinite, as along the real axis. */
static adf_complex reciprocal(adf_complex z) {
  const adf_complex one = real_number(1);
  if (!ad_detail_complex_has_node(z) && (z.x.value != 0 || z.y.value != 0))
    return adf_complex_div(one, z);
  const ad_real size = adf_complex_size(z);
  return adf_complex_select(size, adf_complex_div(one, adf_complex_select(size, z, one)),
                            real_number(HUGE_VAL));
}

/* A slope that is below the normal range wherever z is larger than `limit`, and is taken for 0. */
static adf_complex within(double limit, adf_complex (*slope)(adf_complex), adf_complex z) {
  const ad_real is_beyond = ad_greater(adf_complex_size(z), limit);
  const adf_complex zero = real_number(0);
  return adf_complex_select(is_beyond, zero, slope(adf_complex_select(is_beyond, zero, z)));
}

/* 1 / sqrt(1 - z^2). The imaginary part of the root cancels where it is the smaller one, and then
 * follows from the product of the two parts, which is -xy. */
static adf_complex over_root(adf_complex z) {
  adf_complex root = adf_complex_mul(adf_complex_sqrt((adf_complex){ad_sub(1, z.x), ad_neg(z.y)}),
                                     adf_complex_sqrt((adf_complex){ad_add(1, z.x), z.y}));
  const ad_real cancels = ad_greater(root.x, ad_abs(root.y));
  const ad_real ratio = ad_div(ad_select(cancels, z.y, 0), ad_select(cancels, root.x, 1));
  root.y = ad_select(cancels, ad_neg(ad_mul(z.x, ratio)), root.y);
  return reciprocal(root);
}

/* 1 / (1 - z^2). */
static adf_complex over_difference(adf_complex z) {
  return reciprocal((adf_complex){ad_add(ad_mul(ad_sub(1, z.x), ad_add(1, z.x)), ad_square(z.y)),
                                  ad_mul(-2, ad_mul(z.x, z.y))});
}

static adf_complex asin_slope(adf_complex z) { return within(0x1p1022, over_root, z); }

static adf_complex atanh_slope(adf_complex z) { return within(0x1p511, over_difference, z); }

/* 1 / cosh(z)^2, which is 0 beyond 400. The usual 1 - tanh(z)^2 cancels in the tails. */
static adf_complex tanh_slope(adf_complex z) {
  const adf_complex secant =
      reciprocal(adf_complex_cosh((adf_complex){ad_clamp(z.x, -400, 400), z.y}));
  return adf_complex_mul(secant, secant);
}

/* At the origin, the slopes of a power are those of a real one. */
static adf_complex pow_by_base(adf_complex z, adf_complex exponent) {
  const ad_real size = adf_complex_size(z);
  const adf_complex lower = {ad_sub(exponent.x, 1), exponent.y};
  const adf_complex power = adf_complex_pow(adf_complex_select(size, z, real_number(1)), lower);
  const ad_real at_origin =
      ad_select(ad_less(lower.x, 0), ad_copysign(HUGE_VAL, exponent.x), ad_equal(lower.x, 0));
  const adf_complex slope = adf_complex_select(size, adf_complex_mul(exponent, power),
                                               (adf_complex){at_origin, ad_constant(0)});
  return adf_complex_select(adf_complex_size(exponent), slope, real_number(0));
}

static adf_complex pow_by_exponent(adf_complex z, adf_complex w) {
  const adf_complex base = adf_complex_select(adf_complex_size(z), z, real_number(1));
  return adf_complex_mul(w, adf_complex_log(base));
}

/* The derivative of w, a function of z alone. */
static adf_complex slope_of(int function, adf_complex z, adf_complex w) {
  switch (function) {
    case AD_DETAIL_COMPLEX_sqrt:
      return reciprocal((adf_complex){ad_mul(2, w.x), ad_mul(2, w.y)});
    case AD_DETAIL_COMPLEX_log:
      return reciprocal(z);
    case AD_DETAIL_COMPLEX_sin:
      return adf_complex_cos(z);
    case AD_DETAIL_COMPLEX_cos:
      return adf_complex_neg(adf_complex_sin(z));
    case AD_DETAIL_COMPLEX_tan:
      return tanh_slope(adf_times_i(z));
    case AD_DETAIL_COMPLEX_sinh:
      return adf_complex_cosh(z);
    case AD_DETAIL_COMPLEX_cosh:
      return adf_complex_sinh(z);
    case AD_DETAIL_COMPLEX_tanh:
      return tanh_slope(z);
    case AD_DETAIL_COMPLEX_asin:
      return asin_slope(z);
    case AD_DETAIL_COMPLEX_acos:
      return adf_complex_neg(asin_slope(z));
    case AD_DETAIL_COMPLEX_atan:
      return atanh_slope(adf_times_i(z));
    case AD_DETAIL_COMPLEX_asinh:
      return asin_slope(adf_times_i(z));
    case AD_DETAIL_COMPLEX_acosh: {
      const adf_complex above = adf_over_i(asin_slope(z));
      return adf_complex_select(ad_less(ad_copysign(1, z.y), 0), adf_complex_neg(above), above);
    }
    case AD_DETAIL_COMPLEX_atanh:
      return atanh_slope(z);
    default: /* exp */
      return w;
  }
}

/* One part of a result, with its partials by the parts of the operands. */
typedef struct {
  int count;
  ad_real value, partials[4];
} part;

static double value_of_part(const double *x, void *data) {
  (void)x;
  return ((const part *)data)->value.value;
}

static void partials_of_part(const double *x, double value, double *partials, void *data) {
  (void)x, (void)value;
  const part *p = data;
  for (int k = 0; k < p->count; k++) partials[k] = p->partials[k].value;
}

static ad_real by_operations(part p, const ad_real *operands) {
  ad_real change = ad_detail_linearized(ad_constant(0), p.partials[0], operands[0]);
  for (int k = 1; k < p.count; k++)
    change = ad_add(change, ad_detail_linearized(ad_constant(0), p.partials[k], operands[k]));
  return ad_replace_value(change, p.value);
}

/* For an error or a traced variable a part is a primitive, so that origins give the function's
 * name. */
AD_DETAIL_INLINE ad_real attach(const char *name, part p, const ad_real *operands, bool in_kernel) {
  if (!ad_detail_is_special(operands[0].id | operands[1].id | operands[2].id | operands[3].id)) {
    const double z = p.value.value;
    const ad_real first =
        ad_detail_combine(z, operands[0], p.partials[0].value, operands[1], p.partials[1].value);
    if (p.count == 2) return first;
    const ad_real second =
        ad_detail_combine(z, operands[2], p.partials[2].value, operands[3], p.partials[3].value);
    if (ad_detail_is_special(first.id | second.id))
      return ad_detail_is_special(first.id) ? first : second;
    return ad_detail_combine(z, first, 1, second, 1);
  }
  if (!in_kernel)
    return ad_primitive_call(&(ad_primitive){sizeof(ad_primitive), name, p.count, value_of_part,
                                             partials_of_part, &p, NULL},
                             operands);
  return by_operations(p, operands);
}

/* The parts of a function of one or two operands, from the Cauchy-Riemann equations. */
static part real_part(int count, adf_complex w, adf_complex s, adf_complex t) {
  return (part){count, w.x, {s.x, ad_neg(s.y), t.x, ad_neg(t.y)}};
}

static part imaginary_part(int count, adf_complex w, adf_complex s, adf_complex t) {
  return (part){count, w.y, {s.y, s.x, t.y, t.x}};
}

static adf_complex holomorphic(int count, adf_complex w, adf_complex s, adf_complex t,
                               const ad_real *operands) {
  return (adf_complex){by_operations(real_part(count, w, s, t), operands),
                       by_operations(imaginary_part(count, w, s, t), operands)};
}

static adf_complex times(double factor, adf_complex a, adf_complex b) {
  const adf_complex product = adf_complex_mul(a, b);
  return (adf_complex){ad_mul(factor, product.x), ad_mul(factor, product.y)};
}

/* The second derivative of w, a function of z alone, whose first is s. */
static adf_complex curvature_of(int function, adf_complex z, adf_complex w, adf_complex s) {
  switch (function) {
    case AD_DETAIL_COMPLEX_sqrt:
      return times(-2, times(1, s, s), s);
    case AD_DETAIL_COMPLEX_log:
      return times(-1, s, s);
    case AD_DETAIL_COMPLEX_sin:
    case AD_DETAIL_COMPLEX_cos:
      return adf_complex_neg(w);
    case AD_DETAIL_COMPLEX_tan:
    case AD_DETAIL_COMPLEX_tanh:
      return times(function == AD_DETAIL_COMPLEX_tan ? 2 : -2, w, s);
    case AD_DETAIL_COMPLEX_asin:
    case AD_DETAIL_COMPLEX_acos:
      return times(1, times(1, times(1, z, s), s), s);
    case AD_DETAIL_COMPLEX_asinh:
    case AD_DETAIL_COMPLEX_acosh:
      return times(-1, times(1, times(1, z, s), s), s);
    case AD_DETAIL_COMPLEX_atan:
    case AD_DETAIL_COMPLEX_atanh:
      return times(function == AD_DETAIL_COMPLEX_atan ? -2 : 2, times(1, z, s), s);
    default: /* exp, sinh and cosh */
      return w;
  }
}

/* The result for directed operands, whose numbers are a and b. Its slopes get their own
 * derivatives, which are the second ones by a, by both and by b. */
static adf_complex with_curvature(int function, adf_complex a, adf_complex b, adf_complex w,
                                  const adf_complex *slopes, const ad_real *operands) {
  const bool is_binary = function == AD_DETAIL_COMPLEX_div || function == AD_DETAIL_COMPLEX_pow;
  adf_complex second[3] = {0};
  if (function == AD_DETAIL_COMPLEX_div) {
    const adf_complex over = reciprocal(b);
    second[1] = times(-1, over, over);
    second[2] = times(-2, slopes[1], over);
  } else if (function == AD_DETAIL_COMPLEX_pow) {
    const adf_complex lower = {ad_sub(b.x, 1), b.y}, logarithm = pow_by_exponent(a, real_number(1));
    const adf_complex rate = adf_complex_mul(b, logarithm), bend = pow_by_base(a, lower);
    second[0] = adf_complex_select(adf_complex_size(b), adf_complex_mul(b, bend), real_number(0));
    second[1] =
        adf_complex_mul(adf_complex_pow(a, lower), (adf_complex){ad_add(1, rate.x), rate.y});
    second[2] = adf_complex_mul(slopes[1], logarithm);
  } else {
    second[0] = curvature_of(function, a, w, slopes[0]);
  }
  const int count = is_binary ? 4 : 2;
  const adf_complex s = holomorphic(count, slopes[0], second[0], second[1], operands);
  const adf_complex t =
      is_binary ? holomorphic(count, slopes[1], second[1], second[2], operands) : s;
  return holomorphic(count, w, s, t, operands);
}

/* Keeps the formulas from recording on the tape. */
static ad_real number_or_node(ad_real x) {
  return ad_detail_may_have_ranges(x.id) ? x : ad_constant(x.value);
}

#define ROW(name) [AD_DETAIL_COMPLEX_##name] = {"complex " #name, adf_complex_##name},

ad_detail_complex ad_detail_complex_call_v2(int function, const ad_detail_complex *operands,
                                            double x, double y) {
  static const struct {
    const char *name;
    adf_complex (*unary)(adf_complex z);
  } functions[] = {[AD_DETAIL_COMPLEX_div] = {"complex div", NULL},
                   [AD_DETAIL_COMPLEX_pow] = {"complex pow", NULL},
                   AD_DETAIL_COMPLEX_UNARY(ROW)};
  const ad_real parts[] = {operands[0].x, operands[0].y, operands[1].x, operands[1].y};
  adf_complex w = {ad_constant(x), ad_constant(y)}, slopes[2] = {0};
  const bool varies[] = {(parts[0].id | parts[1].id) != 0, (parts[2].id | parts[3].id) != 0};
  if (!varies[0] && !varies[1]) return w;

  const adf_complex a = {number_or_node(parts[0]), number_or_node(parts[1])};
  const adf_complex b = {number_or_node(parts[2]), number_or_node(parts[3])};
  const bool in_kernel = ad_detail_complex_has_node(a) || ad_detail_complex_has_node(b);
  if (function == AD_DETAIL_COMPLEX_div) {
    if (in_kernel) w = adf_complex_div(a, b);
    if (varies[0]) slopes[0] = reciprocal(b);
    if (varies[1]) slopes[1] = adf_complex_neg(adf_complex_div(w, b));
  } else if (function == AD_DETAIL_COMPLEX_pow) {
    if (in_kernel) w = adf_complex_pow(a, b);
    if (varies[0]) slopes[0] = pow_by_base(a, b);
    if (varies[1]) slopes[1] = pow_by_exponent(a, w);
  } else {
    if (in_kernel) w = functions[function].unary(a);
    slopes[0] = slope_of(function, a, w);
  }

  for (int k = 0; k < 4; k++)
    if (adf_may_be_directed(parts[k].id)) return with_curvature(function, a, b, w, slopes, parts);
  const int count = functions[function].unary ? 2 : 4;
  const part real = real_part(count, w, slopes[0], slopes[1]);
  const part imaginary = imaginary_part(count, w, slopes[0], slopes[1]);
  return (adf_complex){attach(functions[function].name, real, parts, in_kernel),
                       attach(functions[function].name, imaginary, parts, in_kernel)};
}
