/* Gives each complex function its analytic derivative. Differentiating the steps of a formula would
 * lose it wherever one of them overflows, cancels or takes a short cut on an axis. */
#include <adfold/control.h>
#include <adfold/primitive.h>

#include "math/complex/values.h"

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
    return ad_primitive_call(
        &(ad_primitive){sizeof(ad_primitive), name, p.count, value_of_part, partials_of_part, &p},
        operands);
  ad_real change = ad_detail_linearized(ad_constant(0), p.partials[0], operands[0]);
  for (int k = 1; k < p.count; k++)
    change = ad_add(change, ad_detail_linearized(ad_constant(0), p.partials[k], operands[k]));
  return ad_replace_value(change, p.value);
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

  /* The Cauchy-Riemann equations. */
  const int count = functions[function].unary ? 2 : 4;
  const adf_complex s = slopes[0], t = slopes[1];
  const part real = {count, w.x, {s.x, ad_neg(s.y), t.x, ad_neg(t.y)}};
  const part imaginary = {count, w.y, {s.y, s.x, t.y, t.x}};
  return (adf_complex){attach(functions[function].name, real, parts, in_kernel),
                       attach(functions[function].name, imaginary, parts, in_kernel)};
}
