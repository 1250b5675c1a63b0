/* Partials come from the list of intrinsics. Signs and numeric factors
 * are moved outwards, where they fold into each other and cost nothing. */
#include "kernel/lowering/chain.h"

static bool is_literal(const adf_instruction *i, double number) {
  return i->code == ADF_LITERAL && i->number == number;
}

static bool is_one(const adf_instruction *i) { return adf_is_uniform(i) && i->number == 1; }

/* A number by which plain multiplication is already strong. */
static bool is_ordinary(const adf_instruction *i) {
  return adf_is_uniform(i) && i->number != 0 && isfinite(i->number);
}

/* One so near 1 that moving it across other factors changes no more than rounding. */
static bool is_moderate(const adf_instruction *i) {
  return adf_is_uniform(i) && fabs(i->number) >= 0x1p-20 && fabs(i->number) <= 0x1p20;
}

static int32_t negative(adf_plan *plan, int32_t x) {
  if (x == ADF_NONE) return x;
  adf_instruction i = *adf_instruction_at(plan, x);
  return adf_is_operation(&i, AD_DETAIL_OP_neg) ? i.operands[0] : ADF_OPERATE(plan, neg, x);
}

static bool is_zero_at(const adf_plan *plan, const adf_instruction *choice, int arm) {
  return is_literal(adf_instruction_at(plan, choice->operands[arm]), 0);
}

/* Derivatives under one mask are joined before it, and the two arms of a choice make a whole. */
static int32_t joined(adf_plan *plan, int operation, int32_t a, int32_t b) {
  adf_instruction x = *adf_instruction_at(plan, a), y = *adf_instruction_at(plan, b);
  bool share_a_mask = adf_is_operation(&x, AD_DETAIL_OP_choose) &&
                      adf_is_operation(&y, AD_DETAIL_OP_choose) && x.operands[0] == y.operands[0];
  if (share_a_mask && is_zero_at(plan, &x, 2) && is_zero_at(plan, &y, 2))
    return adf_derivative_where(
        plan, x.operands[0],
        adf_operate(plan, operation, (const int32_t[3]){x.operands[1], y.operands[1]}));
  for (int arm = 1; arm <= 2 && share_a_mask && operation == AD_DETAIL_OP_add; arm++)
    if (x.operands[arm] == y.operands[3 - arm] && is_zero_at(plan, &x, 3 - arm) &&
        is_zero_at(plan, &y, arm))
      return x.operands[arm];
  return adf_operate(plan, operation, (const int32_t[3]){a, b});
}

int32_t adf_derivative_sum(adf_plan *plan, int32_t a, int32_t b) {
  if (a == ADF_NONE || b == ADF_NONE) return a == ADF_NONE ? b : a;
  adf_instruction x = *adf_instruction_at(plan, a), y = *adf_instruction_at(plan, b);
  bool minus_a = adf_is_operation(&x, AD_DETAIL_OP_neg),
       minus_b = adf_is_operation(&y, AD_DETAIL_OP_neg);
  if (minus_a && minus_b)
    return negative(plan, joined(plan, AD_DETAIL_OP_add, x.operands[0], y.operands[0]));
  if (minus_a) return joined(plan, AD_DETAIL_OP_sub, b, x.operands[0]);
  if (minus_b) return joined(plan, AD_DETAIL_OP_sub, a, y.operands[0]);
  return joined(plan, AD_DETAIL_OP_add, a, b);
}

/* True for a moderate number times something. */
static bool has_factor(const adf_plan *plan, const adf_instruction *i) {
  return adf_is_operation(i, AD_DETAIL_OP_mul) &&
         is_moderate(adf_instruction_at(plan, i->operands[0]));
}

static int32_t scaled(adf_plan *plan, int32_t number, int32_t x) {
  adf_instruction factor = *adf_instruction_at(plan, number), i = *adf_instruction_at(plan, x);
  if (is_literal(&factor, 1)) return x;
  if (is_literal(&factor, -1)) return negative(plan, x);
  if (!is_ordinary(&factor)) return ADF_OPERATE(plan, strong, number, x);
  if (is_moderate(&factor) && has_factor(plan, &i))
    return ADF_OPERATE(plan, mul, ADF_OPERATE(plan, mul, number, i.operands[0]), i.operands[1]);
  return ADF_OPERATE(plan, mul, number, x);
}

static int32_t unsigned_product(adf_plan *plan, int32_t derivative, int32_t partial) {
  adf_instruction d = *adf_instruction_at(plan, derivative);
  adf_instruction p = *adf_instruction_at(plan, partial);
  if (is_literal(&d, 0) || is_literal(&p, 0)) return ADF_NONE;
  if (adf_is_uniform(&p)) return scaled(plan, partial, derivative);
  if (adf_is_uniform(&d)) return scaled(plan, derivative, partial);
  /* The 2 of a square goes to the derivative, which the terms of a sum of squares share. */
  if (has_factor(plan, &p) && adf_instruction_at(plan, p.operands[0])->code == ADF_LITERAL)
    return ADF_OPERATE(plan, strong, scaled(plan, p.operands[0], derivative), p.operands[1]);
  return ADF_OPERATE(plan, strong, derivative, partial);
}

int32_t adf_derivative_product(adf_plan *plan, int32_t derivative, int32_t partial) {
  if (derivative == ADF_NONE) return ADF_NONE;
  int32_t factors[] = {derivative, partial};
  bool minus = false;
  for (int k = 0; k < 2; k++) {
    const adf_instruction *factor = adf_instruction_at(plan, factors[k]);
    if (!adf_is_operation(factor, AD_DETAIL_OP_neg)) continue;
    factors[k] = factor->operands[0];
    minus = !minus;
  }
  for (int k = 0; k < 2 && minus; k++) {
    if (adf_instruction_at(plan, factors[k])->code != ADF_NUMBER) continue;
    factors[k] = negative(plan, factors[k]);
    minus = false;
  }
  int32_t product = unsigned_product(plan, factors[0], factors[1]);
  return minus ? negative(plan, product) : product;
}

int32_t adf_derivative_where(adf_plan *plan, int32_t mask, int32_t derivative) {
  if (mask == ADF_NONE || derivative == ADF_NONE) return derivative;
  return ADF_OPERATE(plan, choose, mask, derivative, adf_literal(plan, 0));
}

#define AD_OP(name, ...) ADF_OPERATE(plan, name, __VA_ARGS__)
#define AD_NUMBER(literal) adf_literal(plan, literal)

#define DEFINE(name, operand, formula)                                                             \
  static int32_t name##_by_##operand(adf_plan *plan, int32_t x, int32_t y, int32_t w, int32_t z) { \
    (void)plan, (void)x, (void)y, (void)w, (void)z;                                                \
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
static int32_t (*const partials[AD_DETAIL_OPERATIONS][3])(adf_plan *, int32_t, int32_t, int32_t,
                                                          int32_t) = {
    AD_DETAIL_INTRINSICS(ROW_1, ROW_2, ROW_3, ROW_2, AD_DETAIL_SKIP, AD_DETAIL_SKIP)};

int32_t adf_chain(adf_plan *plan, int operation, int operand, const int32_t *operands,
                  int32_t result, int32_t derivative) {
  if (derivative == ADF_NONE) return ADF_NONE;
  if (operation == AD_DETAIL_OP_choose && operand == 1)
    return adf_derivative_where(plan, operands[0], derivative);
  if (operation == AD_DETAIL_OP_choose && operand == 2)
    return AD_OP(choose, operands[0], AD_NUMBER(0.0), derivative);
  if (!partials[operation][operand]) return ADF_NONE;
  /* For z = number / y, the partial -z / y needs no second division. */
  if (operation == AD_DETAIL_OP_div && operand == 1 &&
      is_one(adf_instruction_at(plan, operands[0])))
    return adf_derivative_product(plan, derivative, AD_OP(neg, AD_OP(square, result)));
  if (operation == AD_DETAIL_OP_div && operand == 1 &&
      is_moderate(adf_instruction_at(plan, operands[0]))) {
    int32_t less_reciprocal = AD_OP(mul, AD_OP(div, AD_NUMBER(-1.0), operands[0]), result);
    return adf_derivative_product(plan, derivative, AD_OP(mul, less_reciprocal, result));
  }
  return adf_derivative_product(
      plan, derivative,
      partials[operation][operand](plan, operands[0], operands[1], operands[2], result));
}
