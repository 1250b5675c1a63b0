/* A user's primitive, in each mode. */
#include "math/operations.h"
#include "math/special.h"
#include "tape/mode.h"

static ad_real refuse(const char *fault, int count, const ad_real *operands) {
  ad_tape *tape = NULL;
  for (int k = 0; k < count && !tape; k++) tape = adf_tape_of(operands[k].id);
  return adf_error_value(NAN, adf_fail(tape, AD_ERROR_ARGUMENT, "ad_apply: %s", fault));
}

ad_real ad_apply(const ad_primitive *primitive, const ad_real *operands) {
  ad_primitive checked;
  if (!primitive || !operands) return refuse("a null pointer", 0, operands);
  if (!adf_copy_sized(&checked, sizeof checked, primitive, sizeof checked))
    return refuse("set the primitive's size to sizeof(ad_primitive)", 1, operands);
  if (checked.operands < 1 || checked.operands > AD_MAX_OPERANDS)
    return refuse("a primitive takes 1 to AD_MAX_OPERANDS operands", 0, operands);
  if (!checked.value || !checked.partials)
    return refuse("a primitive needs both its value and its partials", checked.operands, operands);
  if (!checked.name) checked.name = "with no name";

  double x[AD_MAX_OPERANDS], partials[AD_MAX_OPERANDS];
  uint64_t ids = 0;
  bool has_node = false;
  for (int k = 0; k < checked.operands; k++) {
    x[k] = operands[k].value;
    partials[k] = NAN; /* shows, if the callback leaves one out */
    ids |= operands[k].id;
    has_node |= ad_detail_is_node(operands[k].id);
  }
  double value = has_node ? (double)NAN : checked.value(x, checked.data);
  if (ad_detail_is_special(ids))
    return (ad_real){value, 1, adf_special(0, &checked, checked.operands, operands)};

  ad_real result = ad_constant(value);
  if (ids != 0) checked.partials(x, value, partials, checked.data);
  for (int k = 0; k < checked.operands && !adf_is_error(result.id); k++)
    result = ad_detail_combine(value, result, 1, operands[k], partials[k]);
  return result;
}
