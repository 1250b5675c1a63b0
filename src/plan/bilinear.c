/* See bilinear.h. */
#include "plan/bilinear.h"

#include <string.h>

#include "plan/builder.h"
#include "plan/products.h"

typedef struct {
  const adf_plan *plan;
  int32_t mask;
  bool is_masked, is_negative;
} context;

/* Goes beneath the signs and the mask of a value, and notes them. */
static const adf_instruction *unwrapped(context *c, int32_t number) {
  for (;;) {
    const adf_instruction *i = adf_instruction_at(c->plan, number);
    if (adf_is_operation(i, AD_DETAIL_OP_neg)) {
      c->is_negative = !c->is_negative;
      number = i->operands[0];
      continue;
    }
    if (!adf_is_operation(i, AD_DETAIL_OP_choose) || i->operands[0] != c->mask) return i;
    const adf_instruction *otherwise = adf_instruction_at(c->plan, i->operands[2]);
    if (otherwise->code != ADF_LITERAL || otherwise->number != 0) return i;
    c->is_masked = true;
    number = i->operands[1];
  }
}

static bool is_straight(const adf_plan *plan, const adf_instruction *i) {
  const adf_access *access = adf_access_of(plan, i);
  for (int axis = 0; axis < plan->box.rank; axis++)
    if (access->periods[axis]) return false;
  return access->type == ADF_FLOAT64;
}

/* A masked factor makes only a strong product zero. */
static bool add_product(context c, const adf_instruction *i, adf_bilinear *found) {
  adf_product product = {.is_strong = adf_is_strong(i)};
  bool was_masked = c.is_masked;
  for (int k = 0; k < 2; k++) {
    const adf_instruction *factor = unwrapped(&c, i->operands[k]);
    if (factor->code != ADF_LOAD || !is_straight(c.plan, factor)) return false;
    product.factors[k] = (int32_t)(factor - adf_instruction_at(c.plan, 0));
  }
  product.is_negative = c.is_negative;
  bool is_zero_outside = product.is_strong ? c.is_masked : was_masked;
  if (found->count == ADF_MOST_PRODUCTS || is_zero_outside != (c.mask != ADF_NONE)) return false;
  found->products[found->count++] = product;
  return true;
}

static context negated_if(context c, bool negates) {
  c.is_negative ^= negates;
  return c;
}

// NOLINTNEXTLINE(misc-no-recursion): `room` bounds the depth
static bool add_sum(context c, int32_t number, int room, adf_bilinear *found) {
  const adf_instruction *i = unwrapped(&c, number);
  if (adf_is_operation(i, AD_DETAIL_OP_mul) || adf_is_operation(i, AD_DETAIL_OP_strong))
    return add_product(c, i, found);
  if (room == 1) return false;
  if (i->code == ADF_MULTIPLY_ADD)
    return add_product(negated_if(c, i->detail & ADF_MINUS_PRODUCT), i, found) &&
           add_sum(negated_if(c, i->detail & ADF_MINUS_ADDEND), i->operands[2], room - 1, found);
  bool subtracts = adf_is_operation(i, AD_DETAIL_OP_sub);
  return (subtracts || adf_is_operation(i, AD_DETAIL_OP_add)) &&
         add_sum(c, i->operands[0], room - 1, found) &&
         add_sum(negated_if(c, subtracts), i->operands[1], room - 1, found);
}

bool adf_find_bilinear(const adf_plan *plan, int32_t number, int32_t mask, adf_bilinear *found) {
  const adf_instruction *store = adf_instruction_at(plan, number);
  found->count = 0;
  return store->code == ADF_ADD && !plan->order && is_straight(plan, store) &&
         add_sum((context){.plan = plan, .mask = mask}, store->operands[ADF_VALUE],
                 ADF_MOST_PRODUCTS, found);
}

static adf_set copy_of(const adf_set *set) {
  adf_set copy = {.pool = set->pool,
                  .record_size = set->record_size,
                  .records = adf_take(set->pool, (size_t)set->count, set->record_size),
                  .count = set->count};
  if (copy.records) memcpy(copy.records, set->records, (size_t)set->count * set->record_size);
  return copy;
}

/* Has one store of the first part zero a fresh buffer, and no other. */
static void settle_freshness(adf_plan *part, adf_access *written, bool is_first_part) {
  adf_access *accesses = part->accesses.records;
  bool is_fresh = false;
  for (adf_access *access = accesses; access < accesses + part->accesses.count; access++) {
    if (access->buffer != written->buffer) continue;
    is_fresh |= access->fresh != 0;
    access->fresh = false;
  }
  written->fresh = is_fresh && is_first_part;
}

bool adf_part_of_plan(const adf_plan *plan, bool (*picks)(const adf_plan *, int32_t), bool wanted,
                      adf_plan *part) {
  *part = *plan;
  part->identity = 0;
  part->prepared = NULL;
  part->instructions = copy_of(&plan->instructions);
  part->accesses = copy_of(&plan->accesses);
  if (!part->instructions.records || !part->accesses.records) return false;
  for (int32_t k = plan->instructions.count - 1; k >= 0; k--) {
    adf_instruction *i = adf_instruction_at(part, k);
    if (!adf_is_effect(i)) continue;
    bool is_picked = picks(plan, k);
    if (is_picked) settle_freshness(part, adf_access_of(part, i), wanted);
    if (is_picked != wanted) *i = (adf_instruction){.code = ADF_LITERAL};
  }
  adf_plan_end(part);
  return !part->out_of_memory;
}
