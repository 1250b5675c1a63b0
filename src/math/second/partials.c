/* Expands the partials in the list of intrinsics once more, on ad_real. The helpers in them have no
 * derivatives of their own, and get them here. */
#include "math/second/partials.h"

#include "math/special.h"
#include "tape/lane.h"

#define AD_OP(name, ...) ADF_APPLY(name, __VA_ARGS__)
#define AD_NUMBER(literal) ad_constant(literal)

static bool has_node(const ad_real *x) {
  return ad_detail_may_have_ranges(x[0].id) || ad_detail_may_have_ranges(x[1].id) ||
         ad_detail_may_have_ranges(x[2].id);
}

static ad_real value_of_helper(int operation, const ad_real *x) {
  const adf_operation *rule = adf_operation_at(operation);
  if (has_node(x)) return (ad_real){NAN, 1, adf_special(operation, NULL, rule->operands, x)};
  return ad_constant(rule->value(x[0].value, x[1].value, x[2].value));
}

/* In these, x, y and w are a helper's operands without their derivatives, and z is its value. Where
 * an operand is the result of the intrinsic, as w is for a power, it may be left out. */
// NOLINTBEGIN(misc-no-recursion): a helper's partials are numbers, so this goes one level deep
static int partials_of_helper(int operation, ad_real x, ad_real y, ad_real w, ad_real z,
                              ad_real *by) {
  const ad_real one = AD_NUMBER(1.0);
#define VALUE(name, ...) value_of_helper(AD_DETAIL_OP_##name, (const ad_real[3]){__VA_ARGS__})
  switch (operation) {
    case AD_DETAIL_OP_quotient:
      by[0] = VALUE(quotient, one, y);
      by[1] = AD_OP(neg, VALUE(strong, z, by[0]));
      return 3;
    case AD_DETAIL_OP_unless_nan:
      by[1] = VALUE(unless_nan, x, one);
      return 2;
    case AD_DETAIL_OP_div_partial:
      by[2] = VALUE(quotient, AD_NUMBER(-1.0), y);
      by[1] = VALUE(strong, z, by[2]);
      return 6;
    case AD_DETAIL_OP_atan_partial:
      by[0] = AD_OP(mul, AD_NUMBER(-2.0), VALUE(strong, VALUE(strong, x, z), z));
      return 1;
    case AD_DETAIL_OP_atan2_partial: {
      const ad_real other = VALUE(atan2_partial, y, x);
      by[0] = AD_OP(mul, AD_OP(sub, other, z), AD_OP(add, other, z));
      by[1] = AD_OP(mul, AD_OP(mul, AD_NUMBER(-2.0), z), other);
      return 3;
    }
    case AD_DETAIL_OP_hypot_partial: {
      const ad_real other = VALUE(hypot_partial, y, x, w);
      const ad_real bend = VALUE(strong, other, VALUE(quotient, one, w));
      by[0] = VALUE(strong, other, bend);
      by[1] = AD_OP(neg, VALUE(strong, z, bend));
      return 3;
    }
    case AD_DETAIL_OP_pow_base_partial: {
      const ad_real lower = AD_OP(sub, y, one), power = AD_OP(pow, x, lower);
      by[0] = VALUE(strong, y, VALUE(pow_base_partial, x, lower, power));
      by[1] = VALUE(strong, power, AD_OP(add, one, VALUE(strong, y, AD_OP(log, x))));
      return 3;
    }
    case AD_DETAIL_OP_pow_exponent_partial:
      by[1] = AD_OP(log, x);
      by[2] = y;
      return 6;
    case AD_DETAIL_OP_tgamma_partial:
      by[0] = VALUE(strong, y, AD_OP(zeta, x, AD_NUMBER(2.0)));
      by[1] = AD_OP(digamma, x);
      return 3;
    default:
      return 0;
  }
#undef VALUE
}

static ad_real strong_product(const ad_real *x) {
  const ad_real z = value_of_helper(AD_DETAIL_OP_strong, x);
  return adf_with_derivative(z, AD_OP(mul, x[0], x[1]));
}

ad_real adf_apply_intrinsic(int operation, const ad_real *x) {
  const adf_operation *rule = adf_operation_at(operation);
  if (rule->apply) return rule->apply(x);
  if (operation == AD_DETAIL_OP_strong) return strong_product(x);
  const ad_real z = value_of_helper(operation, x);
  if ((x[0].id | x[1].id | x[2].id) == 0) return z;
  ad_real by[3], change = ad_constant(0.0);
  const int operands =
      partials_of_helper(operation, adf_number_or_node(x[0]), adf_number_or_node(x[1]),
                         adf_number_or_node(x[2]), z, by);
  for (int k = 0; k < 3; k++) {
    if (!(operands >> k & 1) || x[k].id == 0) continue;
    const ad_real term = adf_change(by[k], x[k]);
    change = change.id == 0 ? term : AD_OP(add, change, term);
  }
  return change.id == 0 ? z : adf_with_derivative(z, change);
}
// NOLINTEND(misc-no-recursion)

/* A partial takes a magnitude only to clear the sign of a zero, or where its result is even. Either
 * way the derivative from above is the right one at 0. */
static ad_real operate_in_partial(int operation, const ad_real *x) {
  if (operation != AD_DETAIL_OP_abs) return adf_apply_intrinsic(operation, x);
  const ad_real number = adf_number_or_node(*x);
  const ad_real sign =
      AD_OP(choose, AD_OP(less, number, AD_NUMBER(0.0)), AD_NUMBER(-1.0), AD_NUMBER(1.0));
  return AD_OP(linearized, AD_OP(abs, number), sign, *x);
}

#undef AD_OP
#define AD_OP(name, ...) operate_in_partial(AD_DETAIL_OP_##name, (const ad_real[3]){__VA_ARGS__})

#define DEFINE(name, operand, formula)                                             \
  static ad_real name##_by_##operand(ad_real x, ad_real y, ad_real w, ad_real z) { \
    (void)x, (void)y, (void)w, (void)z;                                            \
    return formula;                                                                \
  }
#define DEFINE_1(name, value, by_x) DEFINE(name, x, by_x)
#define DEFINE_2(name, value, by_x, by_y) DEFINE(name, x, by_x) DEFINE(name, y, by_y)
#define DEFINE_3(name, value, by_x, by_y, by_w) \
  DEFINE(name, x, by_x) DEFINE(name, y, by_y) DEFINE(name, w, by_w)
AD_DETAIL_INTRINSICS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_1, AD_DETAIL_SKIP, AD_DETAIL_SKIP)

#define ROW_1(name, ...) [AD_DETAIL_OP_##name] = {name##_by_x},
#define ROW_2(name, ...) [AD_DETAIL_OP_##name] = {name##_by_x, name##_by_y},
#define ROW_3(name, ...) [AD_DETAIL_OP_##name] = {name##_by_x, name##_by_y, name##_by_w},

/* Functions whose second derivative is odd, and would cancel near 0 if taken from their partial's
 * formula. */
static bool is_odd(int operation) {
  return operation == AD_DETAIL_OP_tanh || operation == AD_DETAIL_OP_atanh ||
         operation == AD_DETAIL_OP_asin || operation == AD_DETAIL_OP_acos;
}

static ad_real odd_curvature(int operation, ad_real x, ad_real z, ad_real partial) {
  if (operation == AD_DETAIL_OP_tanh) return AD_OP(mul, AD_OP(mul, AD_NUMBER(-2.0), z), partial);
  const ad_real factor = operation == AD_DETAIL_OP_atanh ? AD_NUMBER(2.0) : partial;
  return AD_OP(mul, AD_OP(mul, x, factor), AD_OP(square, partial));
}

ad_real adf_partial(int operation, int operand, const ad_real *x, ad_real z) {
  static ad_real (*const partials[AD_DETAIL_OPERATIONS][3])(ad_real, ad_real, ad_real, ad_real) = {
      AD_DETAIL_INTRINSICS(ROW_1, ROW_2, ROW_3, ROW_1, AD_DETAIL_SKIP, AD_DETAIL_SKIP)};
  if (!is_odd(operation)) return partials[operation][operand](x[0], x[1], x[2], z);
  const ad_real number = adf_number_or_node(*x), height = adf_number_or_node(z);
  const ad_real partial = partials[operation][0](number, x[1], x[2], height);
  return AD_OP(linearized, partial, odd_curvature(operation, number, height, partial), *x);
}

bool adf_has_second_partial(int operation, int operand) {
  switch (operation) {
    case AD_DETAIL_OP_gamma_p:
    case AD_DETAIL_OP_gamma_q:
    case AD_DETAIL_OP_cyl_bessel_j:
    case AD_DETAIL_OP_cyl_neumann:
    case AD_DETAIL_OP_cyl_bessel_i:
    case AD_DETAIL_OP_cyl_bessel_k:
      return operand == 1;
    case AD_DETAIL_OP_ibeta:
      return operand == 2;
    default:
      return true;
  }
}

/* A primitive's partial is a primitive too, whose partials are a row of the second ones. */
typedef struct {
  ad_primitive primitive;
  int operand;
} row;

static double value_of_row(const double *x, void *data) {
  const row *r = data;
  const ad_primitive *f = &r->primitive;
  double partials[AD_MAX_OPERANDS];
  partials[r->operand] = NAN;
  f->partials(x, f->value(x, f->data), partials, f->data);
  return partials[r->operand];
}

static void partials_of_row(const double *x, double value, double *partials, void *data) {
  (void)value;
  const row *r = data;
  const ad_primitive *f = &r->primitive;
  const int count = f->operand_count;
  double second[AD_MAX_OPERANDS * AD_MAX_OPERANDS];
  for (int k = 0; k < count; k++) second[r->operand * count + k] = NAN;
  f->second_partials(x, f->value(x, f->data), second, f->data);
  for (int k = 0; k < count; k++) partials[k] = second[r->operand * count + k];
}

ad_real adf_primitive_partial(ad_tape *tape, const ad_primitive *primitive, int operand,
                              const ad_real *x) {
  row own = {*primitive, operand}, *data = &own;
  bool is_in_kernel = false;
  for (int k = 0; k < primitive->operand_count; k++) is_in_kernel |= ad_detail_is_node(x[k].id);
  if (is_in_kernel) { /* its adjoint calls the primitive again */
    adf_lane *lane = NULL;
    data = adf_lane_of_thread(tape, &lane) == AD_OK ? adf_lane_allocate(lane, 1, sizeof own) : NULL;
    if (!data) return adf_error_value(NAN, adf_note(tape, AD_ERROR_MEMORY));
    *data = own;
  }
  const ad_primitive partial = {.size = sizeof partial,
                                .name = primitive->name,
                                .operand_count = primitive->operand_count,
                                .value = value_of_row,
                                .partials = partials_of_row,
                                .data = data};
  return ad_primitive_call(&partial, x);
}
