/* A user's primitive, in each mode. */
#include "math/operations.h"
#include "math/special.h"
#include "tape/mode.h"

/* The tape on which to explain a fault. */
static ad_tape *tape_among(int count, const ad_real *operands) {
  ad_tape *tape = NULL;
  for (int k = 0; k < count && !tape; k++) tape = adf_tape_of(operands[k].id);
  return tape;
}

/* Until the count is known to be sound, only the first operand is sure to be there. */
static ad_status check(const ad_primitive *given, const ad_real *operands, ad_primitive *checked) {
  if (!adf_copy_sized(checked, sizeof *checked, given, ADF_SIZE_THROUGH(ad_primitive, data)))
    return adf_fail(tape_among(1, operands), AD_ERROR_ARGUMENT,
                    "ad_primitive_call: set the primitive's size to sizeof(ad_primitive)");
  if (!checked->name) checked->name = "with no name";
  if (checked->operand_count < 1 || checked->operand_count > AD_MAX_OPERANDS)
    return adf_fail(
        tape_among(checked->operand_count > 0, operands),
        checked->operand_count > 0 ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
        "ad_primitive_call: the primitive %s has %d operands; give it 1 to %d, or make it an "
        "external function",
        checked->name, checked->operand_count, AD_MAX_OPERANDS);
  if (!checked->value || !checked->partials)
    return adf_fail(tape_among(checked->operand_count, operands), AD_ERROR_ARGUMENT,
                    "ad_primitive_call: the primitive %s needs both its value and its partials",
                    checked->name);
  return AD_OK;
}

ad_real ad_primitive_call(const ad_primitive *primitive, const ad_real *operands) {
  ad_primitive checked;
  ad_status status =
      primitive && operands ? check(primitive, operands, &checked) : AD_ERROR_ARGUMENT;
  if (status != AD_OK) return adf_error_value(NAN, status);

  double x[AD_MAX_OPERANDS], partials[AD_MAX_OPERANDS];
  uint64_t ids = 0;
  bool has_node = false;
  for (int k = 0; k < checked.operand_count; k++) {
    x[k] = operands[k].value;
    partials[k] = NAN; /* shows, if the callback leaves one out */
    ids |= operands[k].id;
    has_node |= ad_detail_is_node(operands[k].id);
  }
  double value = has_node ? (double)NAN : checked.value(x, checked.data);
  if (ad_detail_is_special(ids))
    return (ad_real){value, 1, adf_special(0, &checked, checked.operand_count, operands)};

  ad_real result = ad_constant(value);
  if (ids != 0) checked.partials(x, value, partials, checked.data);
  for (int k = 0; k < checked.operand_count && !adf_is_error(result.id); k++)
    result = ad_detail_combine(value, result, 1, operands[k], partials[k]);
  return result;
}
