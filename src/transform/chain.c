/* The chain rule, with the partials from the list of intrinsics. Signs and literal factors are
 * moved outwards, where they cancel, or fold into a uniform term that is computed once for each
 * run. */
#include "transform/derivation.h"

static bool is_literal(const adf_term *term, double literal) {
  return term->kind == ADF_TERM_LITERAL && term->literal == literal;
}

/* A uniform operation costs nothing at a point, so it is not taken apart. */
static bool is_operation(const adf_term *term, int operation) {
  return term->kind == ADF_TERM_OPERATION && term->detail == operation &&
         !adf_is_uniform_term(term);
}

/* A literal by which plain multiplication is already strong. */
static bool is_ordinary(const adf_term *term) {
  return term->kind == ADF_TERM_LITERAL && term->literal != 0 && isfinite(term->literal);
}

/* One so near 1 that moving it across other factors changes no more than rounding. */
static bool is_moderate(const adf_term *term) {
  return is_ordinary(term) && fabs(term->literal) >= 0x1p-20 && fabs(term->literal) <= 0x1p20;
}

static int32_t negative(adf_builder *b, int32_t x) {
  if (x == ADF_NONE) return x;
  const adf_term *term = adf_built(b, x);
  return is_operation(term, AD_DETAIL_OP_neg) ? term->operands[0] : ADF_BUILD(b, neg, x);
}

static bool is_zero_at(const adf_builder *b, const adf_term *choice, int arm) {
  return is_literal(adf_built(b, choice->operands[arm]), 0);
}

/* Derivatives under one mask are joined before it, and the two arms of a choice make a whole. */
static int32_t joined(adf_builder *b, int operation, int32_t left, int32_t right) {
  adf_term x = *adf_built(b, left), y = *adf_built(b, right);
  bool share_a_mask = is_operation(&x, AD_DETAIL_OP_choose) &&
                      is_operation(&y, AD_DETAIL_OP_choose) && x.operands[0] == y.operands[0];
  if (share_a_mask && is_zero_at(b, &x, 2) && is_zero_at(b, &y, 2))
    return adf_derivative_where(
        b, x.operands[0],
        adf_build_operation(b, operation, (const int32_t[3]){x.operands[1], y.operands[1]}));
  for (int arm = 1; arm <= 2 && share_a_mask && operation == AD_DETAIL_OP_add; arm++)
    if (x.operands[arm] == y.operands[3 - arm] && is_zero_at(b, &x, 3 - arm) &&
        is_zero_at(b, &y, arm))
      return x.operands[arm];
  return adf_build_operation(b, operation, (const int32_t[3]){left, right});
}

int32_t adf_derivative_sum(adf_builder *b, int32_t left, int32_t right) {
  if (left == ADF_NONE || right == ADF_NONE) return left == ADF_NONE ? right : left;
  adf_term x = *adf_built(b, left), y = *adf_built(b, right);
  bool minus_x = is_operation(&x, AD_DETAIL_OP_neg), minus_y = is_operation(&y, AD_DETAIL_OP_neg);
  if (minus_x && minus_y)
    return negative(b, joined(b, AD_DETAIL_OP_add, x.operands[0], y.operands[0]));
  if (minus_x) return joined(b, AD_DETAIL_OP_sub, right, x.operands[0]);
  if (minus_y) return joined(b, AD_DETAIL_OP_sub, left, y.operands[0]);
  return joined(b, AD_DETAIL_OP_add, left, right);
}

/* True for a moderate literal times something. */
static bool has_factor(const adf_builder *b, const adf_term *term) {
  return is_operation(term, AD_DETAIL_OP_mul) && is_moderate(adf_built(b, term->operands[0]));
}

static int32_t scaled(adf_builder *b, int32_t literal, int32_t x) {
  adf_term factor = *adf_built(b, literal), term = *adf_built(b, x);
  if (is_literal(&factor, 1)) return x;
  if (is_literal(&factor, -1)) return negative(b, x);
  if (!is_ordinary(&factor)) return ADF_BUILD(b, strong, literal, x);
  if (is_moderate(&factor) && has_factor(b, &term))
    return ADF_BUILD(b, mul, ADF_BUILD(b, mul, literal, term.operands[0]), term.operands[1]);
  return ADF_BUILD(b, mul, literal, x);
}

static int32_t unsigned_product(adf_builder *b, int32_t derivative, int32_t partial) {
  adf_term d = *adf_built(b, derivative), p = *adf_built(b, partial);
  if (is_literal(&d, 0) || is_literal(&p, 0)) return ADF_NONE;
  if (p.kind == ADF_TERM_LITERAL) return scaled(b, partial, derivative);
  if (d.kind == ADF_TERM_LITERAL) return scaled(b, derivative, partial);
  /* The 2 of a square goes to the derivative, which the terms of a sum of squares share. */
  if (has_factor(b, &p))
    return ADF_BUILD(b, strong, scaled(b, p.operands[0], derivative), p.operands[1]);
  if (adf_is_uniform_term(&p)) return ADF_BUILD(b, strong, partial, derivative);
  return ADF_BUILD(b, strong, derivative, partial);
}

int32_t adf_derivative_product(adf_builder *b, int32_t derivative, int32_t partial) {
  if (derivative == ADF_NONE) return ADF_NONE;
  int32_t factors[] = {derivative, partial};
  bool minus = false;
  for (int k = 0; k < 2; k++) {
    const adf_term *factor = adf_built(b, factors[k]);
    if (!is_operation(factor, AD_DETAIL_OP_neg)) continue;
    factors[k] = factor->operands[0];
    minus = !minus;
  }
  for (int k = 0; k < 2 && minus; k++) {
    const adf_term *factor = adf_built(b, factors[k]);
    if (factor->kind == ADF_TERM_LITERAL || !adf_is_uniform_term(factor)) continue;
    factors[k] = negative(b, factors[k]);
    minus = false;
  }
  int32_t product = unsigned_product(b, factors[0], factors[1]);
  return minus ? negative(b, product) : product;
}

int32_t adf_derivative_where(adf_builder *b, int32_t mask, int32_t derivative) {
  if (mask == ADF_NONE || derivative == ADF_NONE) return derivative;
  return ADF_BUILD(b, choose, mask, derivative, adf_build_literal(b, 0));
}

#define AD_OP(name, ...) ADF_BUILD(b, name, __VA_ARGS__)
#define AD_NUMBER(literal) adf_build_literal(b, literal)

#define DEFINE(name, operand, formula)                                                             \
  static int32_t name##_by_##operand(adf_builder *b, int32_t x, int32_t y, int32_t w, int32_t z) { \
    (void)b, (void)x, (void)y, (void)w, (void)z;                                                   \
    return formula;                                                                                \
  }
#define DEFINE_UNARY(name, value, by_x) DEFINE(name, x, by_x)
#define DEFINE_BINARY(name, value, by_x, by_y) DEFINE(name, x, by_x) DEFINE(name, y, by_y)
#define DEFINE_TERNARY(name, value, by_x, by_y, by_w) \
  DEFINE(name, x, by_x) DEFINE(name, y, by_y) DEFINE(name, w, by_w)
#define DEFINE_PICK(name, value, by_x) \
  DEFINE(name, x, by_x) DEFINE(name, y, AD_OP(sub, AD_NUMBER(1.0), by_x))
AD_DETAIL_INTRINSICS(DEFINE_UNARY, DEFINE_BINARY, DEFINE_TERNARY, DEFINE_PICK, AD_DETAIL_SKIP,
                     AD_DETAIL_SKIP)

#define ROW_1(name, ...) [AD_DETAIL_OP_##name] = {name##_by_x},
#define ROW_2(name, ...) [AD_DETAIL_OP_##name] = {name##_by_x, name##_by_y},
#define ROW_3(name, ...) [AD_DETAIL_OP_##name] = {name##_by_x, name##_by_y, name##_by_w},
static int32_t (*const partials[AD_DETAIL_OPERATIONS][3])(adf_builder *, int32_t, int32_t, int32_t,
                                                          int32_t) = {
    AD_DETAIL_INTRINSICS(ROW_1, ROW_2, ROW_3, ROW_2, AD_DETAIL_SKIP, AD_DETAIL_SKIP)};

/* For z = c / y with a constant c, the partial -z / y is (-z / c) z, which needs no second division
 * at each point. A c of 0 gives 0, or NaN where z is. */
static int32_t partial_by_divisor(adf_builder *b, int32_t c, int32_t z) {
  adf_term term = *adf_built(b, c);
  if (is_literal(&term, 1)) return AD_OP(neg, AD_OP(square, z));
  if (!is_moderate(&term) && (term.kind != ADF_TERM_NUMBER || term.is_extreme)) return ADF_NONE;
  int32_t less_reciprocal = AD_OP(choose, c, AD_OP(div, AD_NUMBER(-1.0), c), AD_NUMBER(0.0));
  return AD_OP(mul, AD_OP(mul, less_reciprocal, z), z);
}

static int32_t chain_of_operation(adf_builder *b, int operation, int operand, const int32_t *x,
                                  int32_t result, int32_t derivative) {
  if (operation == AD_DETAIL_OP_choose && operand == 1)
    return adf_derivative_where(b, x[0], derivative);
  if (operation == AD_DETAIL_OP_choose) return AD_OP(choose, x[0], AD_NUMBER(0.0), derivative);
  int32_t partial = operation == AD_DETAIL_OP_div && operand == 1
                        ? partial_by_divisor(b, x[0], result)
                        : ADF_NONE;
  if (partial == ADF_NONE) partial = partials[operation][operand](b, x[0], x[1], x[2], result);
  return adf_derivative_product(b, derivative, partial);
}

int32_t adf_chain(adf_derivation *d, int32_t number, int operand, int32_t derivative) {
  const adf_term *term = &d->source->terms[number];
  if (derivative == ADF_NONE || !adf_is_active(&d->source->terms[term->operands[operand]]) ||
      !(adf_differentiable_operands_of(term) >> operand & 1))
    return ADF_NONE;
  adf_term copy = adf_copied_term(d->values, term);
  if (term->kind == ADF_TERM_OPERATION)
    return chain_of_operation(&d->builder, term->detail, operand, copy.operands, d->values[number],
                              derivative);
  copy.partial = (uint8_t)(operand + 1);
  return adf_derivative_product(&d->builder, derivative, adf_build(&d->builder, copy));
}
