/* Passes an error on, hands a node to the kernel layer, or traces a variable. */
#include "math/special.h"

#include "math/operations.h"
#include "math/second/directed.h"
#include "math/traced.h"
#include "tape/tape.h"
#include "tape/tracing.h"

uint64_t adf_special(int operation, const ad_primitive *primitive, int count,
                     const ad_real *operands) {
  for (int k = 0; k < count && adf_tracing; k++)
    if (ad_detail_may_have_ranges(operands[k].id))
      return adf_tracing->apply(operation, primitive, operands);
  /* An error in the arm that is not taken does no harm. */
  if (!primitive && operation == AD_DETAIL_OP_choose && adf_is_directed(operands[0].id) &&
      !ad_detail_may_have_ranges(operands[1].id) && !ad_detail_may_have_ranges(operands[2].id) &&
      !adf_is_error(operands[operands[0].value != 0 ? 1 : 2].id))
    return adf_apply_directed(operation, NULL, count, operands);
  /* Only an id goes back, so an arm's scale must be on the tape. */
  if (!primitive && operation == AD_DETAIL_OP_choose && adf_is_traced(operands[0].id) &&
      !ad_detail_may_have_ranges(operands[operands[0].value != 0 ? 2 : 1].id)) {
    ad_real arm = operands[operands[0].value != 0 ? 1 : 2];
    if (adf_kind(arm.id) == AD_DETAIL_KIND_DUAL) return adf_error_id(AD_ERROR_MODE);
    if (arm.id != 0 && arm.scale != 1) arm.id = ad_detail_record(arm.id, arm.scale, arm.id, 0);
    return arm.id == 0 ? 0 : arm.id | AD_DETAIL_DERIVED;
  }
  bool has_ranges = false;
  for (int k = 0; k < count; k++) has_ranges |= ad_detail_may_have_ranges(operands[k].id);
  const uint64_t mark = has_ranges ? AD_DETAIL_FAILED_NODE : 0;
  for (int k = 0; k < count; k++)
    if (adf_is_error(operands[k].id) && !(has_ranges && adf_is_stray(operands[k].id)))
      return operands[k].id | mark;
  for (int k = 0; k < count; k++) {
    if (!ad_detail_is_node(operands[k].id)) continue;
    ad_tape *tape = adf_tape_of(operands[k].id);
    adf_attachment *kernels = tape ? tape->attachment : NULL;
    if (kernels) return kernels->apply(kernels, operation, primitive, operands);
  }
  for (int k = 0; k < count && !has_ranges; k++)
    if (adf_is_directed(operands[k].id))
      return adf_apply_directed(operation, primitive, count, operands);
  for (int k = 0; k < count && !has_ranges; k++)
    if (adf_is_traced(operands[k].id))
      return adf_apply_traced(operation, primitive, count, operands);
  int lost = 0;
  while (lost < count - 1 && !ad_detail_is_special(operands[lost].id)) lost++;
  return adf_error_id(adf_why_no_tape(operands[lost].id)) | mark;
}
