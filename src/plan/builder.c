/* Adds instructions to a plan. */
#include "plan/builder.h"

#include <string.h>

#include "math/operations.h"
#include "plan/products.h"

static int32_t add(adf_plan *plan, adf_instruction instruction) {
  for (int k = 0; k < instruction.count; k++)
    if (instruction.operands[k] != ADF_NONE)
      instruction.axes |= adf_instruction_at(plan, instruction.operands[k])->axes;
  int32_t number = adf_set_add(&plan->instructions, &instruction);
  plan->out_of_memory |= number == ADF_NONE;
  return number == ADF_NONE ? 0 : number;
}

bool adf_plan_begin(adf_plan *plan, adf_pool *pool, const adf_box *box) {
  *plan = (adf_plan){.instructions = {.pool = pool, .record_size = sizeof(adf_instruction)},
                     .accesses = {.pool = pool, .record_size = sizeof(adf_access)},
                     .box = *box,
                     .ragged_axis = ADF_NONE,
                     .live = ADF_NONE};
  adf_literal(plan, 0);
  return !plan->out_of_memory;
}

void adf_plan_free(adf_plan *plan) {
  adf_plan_forget(plan);
  adf_set_free(&plan->instructions);
  adf_set_free(&plan->accesses);
}

int32_t adf_literal(adf_plan *plan, double number) {
  return add(plan, (adf_instruction){.code = ADF_LITERAL, .number = number});
}

int32_t adf_number(adf_plan *plan, double number) {
  return add(plan, (adf_instruction){.code = ADF_NUMBER, .number = number});
}

int32_t adf_unknown_number(adf_plan *plan, int32_t name) {
  return add(plan, (adf_instruction){.code = ADF_NUMBER, .detail = name + 1});
}

int32_t adf_counter(adf_plan *plan, int axis) {
  return add(plan,
             (adf_instruction){.code = ADF_COUNTER, .axes = (uint8_t)(1 << axis), .detail = axis});
}

int32_t adf_address(adf_plan *plan, int32_t offset) {
  return add(plan, (adf_instruction){.code = ADF_ADDRESS, .count = 1, .operands = {offset}});
}

static int32_t add_access(adf_plan *plan, adf_instruction instruction, const adf_access *access) {
  instruction.detail = adf_set_add(&plan->accesses, access);
  plan->out_of_memory |= instruction.detail == ADF_NONE;
  for (int axis = 0; axis < plan->box.rank; axis++)
    if (access->strides[axis]) instruction.axes |= (uint8_t)(1 << axis);
  return plan->out_of_memory ? 0 : add(plan, instruction);
}

int32_t adf_load(adf_plan *plan, const adf_access *access, int32_t address) {
  return add_access(plan, (adf_instruction){.code = ADF_LOAD, .count = 1, .operands = {address}},
                    access);
}

static bool is_known(const adf_instruction *i) {
  return adf_is_uniform(i) && !adf_is_unknown_number(i);
}

static bool has_exact_reciprocal(double x) {
  int exponent;
  return isnormal(x) && fabs(frexp(x, &exponent)) == 0.5 && isnormal(1 / x);
}

int32_t adf_operate(adf_plan *plan, int operation, const int32_t *operands) {
  const adf_instruction *first = adf_instruction_at(plan, operands[0]);
  if (operation == AD_DETAIL_OP_choose && is_known(first))
    return operands[first->number != 0 ? 1 : 2];

  /* A sum starts from 0 only for the sign of a zero, and a square has none. */
  if (operation == AD_DETAIL_OP_add && first->code == ADF_LITERAL && first->number == 0 &&
      adf_is_operation(adf_instruction_at(plan, operands[1]), AD_DETAIL_OP_square))
    return operands[1];

  const adf_operation *rule = adf_operation_at(operation);
  adf_instruction instruction = {
      .code = ADF_OPERATION, .count = (uint8_t)rule->operands, .detail = operation};
  enum { MOST_OPERANDS = 3 };
  double x[MOST_OPERANDS] = {0};
  uint8_t latest_code = ADF_LITERAL;
  for (int k = 0; k < rule->operands && k < MOST_OPERANDS; k++) {
    const adf_instruction *operand = adf_instruction_at(plan, operands[k]);
    instruction.operands[k] = operands[k];
    if (is_known(operand)) x[k] = operand->number;
    uint8_t code = is_known(operand) ? operand->code : ADF_OPERATION;
    if (code > latest_code) latest_code = code;
  }
  if (latest_code > ADF_NUMBER && operation == AD_DETAIL_OP_div && has_exact_reciprocal(x[1])) {
    instruction.detail = AD_DETAIL_OP_mul;
    instruction.operands[1] = operands[0];
    instruction.operands[0] = add(
        plan,
        (adf_instruction){.code = adf_instruction_at(plan, operands[1])->code, .number = 1 / x[1]});
  }
  if (latest_code > ADF_NUMBER) return add(plan, instruction);
  return add(plan, (adf_instruction){.code = latest_code, .number = rule->value(x[0], x[1], x[2])});
}

int32_t adf_call(adf_plan *plan, const ad_primitive *primitive, int partial,
                 const int32_t *operands) {
  adf_instruction call = {.code = ADF_CALL,
                          .count = (uint8_t)primitive->operand_count,
                          .detail = partial,
                          .primitive = primitive};
  memcpy(call.operands, operands, call.count * sizeof *operands);
  return add(plan, call);
}

/* Where it can, a mask turns into the effect's identity. A sign stays outside it, where a
 * flux's two additions share the rest. */
static adf_instruction effect(adf_plan *plan, adf_code code, int32_t value, int32_t mask,
                              int32_t address) {
  if (mask != ADF_NONE && code != ADF_ASSIGN && code < ADF_TOTAL_MAX) {
    int32_t identity = adf_literal(plan, code == ADF_RAISE ? -HUGE_VAL : 0);
    adf_instruction i = *adf_instruction_at(plan, value);
    bool subtracts = code == ADF_ADD && adf_is_operation(&i, AD_DETAIL_OP_neg);
    value = ADF_OPERATE(plan, choose, mask, subtracts ? i.operands[0] : value, identity);
    if (subtracts) value = ADF_OPERATE(plan, neg, value);
    mask = ADF_NONE;
  }
  return (adf_instruction){.code = (uint8_t)code,
                           .count = 3,
                           .operands = {value, mask, address},
                           .sequence = plan->instructions.count};
}

void adf_store(adf_plan *plan, adf_code code, const adf_access *access, int32_t address,
               int32_t value, int32_t mask) {
  add_access(plan, effect(plan, code, value, mask, address), access);
}

int adf_add_total(adf_plan *plan, adf_code code, int32_t value, int32_t mask) {
  adf_instruction total = effect(plan, code, value, mask, ADF_NONE);
  total.detail = plan->total_count++;
  add(plan, total);
  return total.detail;
}

static void drop_unused(adf_plan *plan, int32_t *places) {
  int32_t count = plan->instructions.count, kept = 0;
  memset(places, 0, (size_t)count * sizeof *places);
  bool ragged = plan->ragged_axis != ADF_NONE;
  if (ragged) places[plan->ragged_first] = places[plan->ragged_last] = 1;
  for (int32_t k = count - 1; k >= 0; k--) {
    const adf_instruction *instruction = adf_instruction_at(plan, k);
    places[k] |= adf_is_effect(instruction);
    for (int n = 0; n < instruction->count && places[k]; n++)
      if (instruction->operands[n] != ADF_NONE) places[instruction->operands[n]] = 1;
  }

  if (plan->live != ADF_NONE && !places[plan->live]) plan->live = ADF_NONE;
  for (int32_t k = 0; k < count; k++) {
    if (!places[k]) continue;
    adf_instruction *moved = adf_instruction_at(plan, kept);
    *moved = *adf_instruction_at(plan, k);
    places[k] = kept++;
    for (int n = 0; n < moved->count; n++)
      if (moved->operands[n] != ADF_NONE) moved->operands[n] = places[moved->operands[n]];
  }
  if (ragged) plan->ragged_first = places[plan->ragged_first];
  if (ragged) plan->ragged_last = places[plan->ragged_last];
  if (plan->live != ADF_NONE) plan->live = places[plan->live];
  plan->instructions.count = kept;
}

void adf_plan_end(adf_plan *plan) {
  adf_pool *pool = plan->instructions.pool;
  int32_t *scratch = adf_take(pool, (size_t)plan->instructions.count, sizeof *scratch);
  plan->out_of_memory |= !scratch;
  if (!scratch) return;
  drop_unused(plan, scratch);
  if (adf_fuse_products(plan, scratch)) drop_unused(plan, scratch);
  adf_mark_speculation(plan, scratch);
  adf_give(pool, scratch);
}
