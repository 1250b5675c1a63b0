/* Settles how the products in a plan's derivatives are computed, so that executors agree on it. */
#include "plan/products.h"

#include <adfold/operations.h>
#include <string.h>

bool adf_is_strong(const adf_instruction *i) {
  return adf_is_operation(i, AD_DETAIL_OP_strong) ||
         (i->code == ADF_MULTIPLY_ADD && (i->detail & ADF_STRONG_PRODUCT) != 0);
}

/* Counts each instruction's users, and marks all that depends on a strong product. Only derivatives
 * hold those. */
static void mark_derivatives(adf_plan *plan, int32_t *uses) {
  memset(uses, 0, (size_t)plan->instructions.count * sizeof *uses);
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    adf_instruction *i = adf_instruction_at(plan, k);
    i->is_speculative = adf_is_strong(i);
    for (int n = 0; n < i->count; n++) {
      if (i->operands[n] == ADF_NONE) continue;
      uses[i->operands[n]]++;
      i->is_speculative |= adf_instruction_at(plan, i->operands[n])->is_speculative;
    }
  }
}

/* A product with other users stays apart, so that it cancels exactly against itself. So does one
 * that can be hoisted out of a loop that the sum is in. */
static bool fuse(adf_plan *plan, adf_instruction *sum, int operand, const int32_t *uses) {
  const adf_instruction *product = adf_instruction_at(plan, sum->operands[operand]);
  bool is_strong = adf_is_operation(product, AD_DETAIL_OP_strong);
  if (!(is_strong || (product->is_speculative && adf_is_operation(product, AD_DETAIL_OP_mul))) ||
      uses[sum->operands[operand]] != 1 || product->axes != sum->axes)
    return false;
  int sign = sum->detail == AD_DETAIL_OP_add ? 0 : operand ? ADF_MINUS_PRODUCT : ADF_MINUS_ADDEND;
  sum->operands[2] = sum->operands[!operand];
  memcpy(sum->operands, product->operands, 2 * sizeof *sum->operands);
  sum->code = ADF_MULTIPLY_ADD;
  sum->count = 3;
  sum->detail = sign | (is_strong ? ADF_STRONG_PRODUCT : 0);
  return true;
}

bool adf_fuse_products(adf_plan *plan, int32_t *scratch) {
  bool has_fused = false;
  mark_derivatives(plan, scratch);
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_operation(i, AD_DETAIL_OP_add) || adf_is_operation(i, AD_DETAIL_OP_sub))
      has_fused |= fuse(plan, i, 1, scratch) || fuse(plan, i, 0, scratch);
  }
  return has_fused;
}

/* True if a NaN in an operand either shows in the result, or makes no difference to it. */
static bool propagates_nan(const adf_instruction *i, int operand) {
  if (i->code == ADF_MULTIPLY_ADD) return true;
  if (i->code != ADF_OPERATION)
    return adf_is_effect(i) && i->code < ADF_TOTAL_MAX && operand == ADF_VALUE;
  return i->detail == AD_DETAIL_OP_add || i->detail == AD_DETAIL_OP_sub ||
         i->detail == AD_DETAIL_OP_mul || i->detail == AD_DETAIL_OP_neg ||
         i->detail == AD_DETAIL_OP_strong || i->detail == AD_DETAIL_OP_ceil ||
         (i->detail == AD_DETAIL_OP_choose && operand > 0);
}

void adf_mark_speculation(adf_plan *plan, int32_t *scratch) {
  int32_t count = plan->instructions.count, *may_hide_nan = scratch;
  memset(may_hide_nan, 0, (size_t)count * sizeof *may_hide_nan);
  if (plan->live != ADF_NONE) may_hide_nan[plan->live] = true;
  if (plan->ragged_axis != ADF_NONE)
    may_hide_nan[plan->ragged_first] = may_hide_nan[plan->ragged_last] = true;
  for (int32_t k = count - 1; k >= 0; k--) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE)
        may_hide_nan[i->operands[n]] |= may_hide_nan[k] || !propagates_nan(i, n);
  }
  for (int32_t k = 0; k < count; k++) {
    adf_instruction *i = adf_instruction_at(plan, k);
    i->is_speculative =
        (adf_is_strong(i) || adf_is_operation(i, AD_DETAIL_OP_max_share)) && !may_hide_nan[k];
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE)
        i->is_speculative |= adf_instruction_at(plan, i->operands[n])->is_speculative;
  }
}
