/* See traced.h. */
#include "math/traced.h"

#include "math/operations.h"
#include "tape/base/threads.h"
#include "tape/mode.h"
#include "tape/origins/origins.h"

const char *adf_public_name(int operation, const ad_primitive *primitive) {
  static const char *const names[AD_DETAIL_OPERATIONS] = {
      [AD_DETAIL_OP_choose] = "select",
      [AD_DETAIL_OP_linearized] = "replace_value",
      [AD_DETAIL_OP_at_least] = "clamp",
      [AD_DETAIL_OP_at_most] = "clamp",
      [AD_DETAIL_OP_shifted] = "ldexp",
      [AD_DETAIL_OP_fraction] = "modf",
      [AD_DETAIL_OP_whole_j] = "jn",
      [AD_DETAIL_OP_whole_y] = "yn",
      [AD_DETAIL_OP_spherical_j] = "sph_bessel",
      [AD_DETAIL_OP_spherical_y] = "sph_neumann"};
  if (primitive) return primitive->name;
  return names[operation] ? names[operation] : adf_operation_at(operation)->name;
}

double adf_value_and_partials(int operation, const ad_primitive *primitive, const double *x,
                              unsigned wanted, double *partials) {
  const adf_operation *rule = adf_operation_at(operation);
  int count = primitive ? primitive->operand_count : rule->operands;
  double value = primitive ? primitive->value(x, primitive->data) : rule->value(x[0], x[1], x[2]);
  if (!partials) return value;
  for (int k = 0; k < count; k++) partials[k] = NAN;
  if (primitive && wanted) primitive->partials(x, value, partials, primitive->data);
  for (int k = 0; k < count; k++) {
    if (!(wanted >> k & 1)) {
      partials[k] = 0;
    } else if (!primitive) {
      ad_real duals[AD_MAX_OPERANDS] = {ad_constant(x[0]), ad_constant(x[1]), ad_constant(x[2])};
      duals[k] = ad_dual(x[k], 1);
      partials[k] = ad_tangent(rule->apply(duals));
    }
  }
  return value;
}

/* A pick between a variable and a constant keeps the variable's id, as it does inline. */
static bool picks(int operation, const ad_real *operands) {
  if (operation == AD_DETAIL_OP_linearized) return operands[0].id != 0 && operands[2].id != 0;
  return adf_operation_at(operation)->picks && operands[0].id != 0 && operands[1].id != 0;
}

uint64_t adf_apply_traced(int operation, const ad_primitive *primitive, int count,
                          const ad_real *operands) {
  if (!primitive) count = adf_operation_at(operation)->operands;
  if (!primitive && !adf_operation_at(operation)->differentiable) return 0;
  adf_mode mode = {0};
  double x[AD_MAX_OPERANDS] = {0}, partials[AD_MAX_OPERANDS];
  unsigned wanted = 0;
  for (int k = 0; k < count; k++) {
    mode = adf_mode_with(mode, operands[k].id);
    x[k] = operands[k].value;
    if (operands[k].id != 0) wanted |= 1U << k;
  }
  if (!adf_is_reverse(mode)) return mode.id;

  fenv_t traps = adf_mask_traps();
  const adf_traced_call call = {
      .name = adf_public_name(operation, primitive),
      .count = count,
      .operands = operands,
      .partials = partials,
      .value = adf_value_and_partials(operation, primitive, x, wanted, partials),
      .picks = !primitive && picks(operation, operands),
      .copies_one = !primitive && operation == AD_DETAIL_OP_linearized};
  uint64_t id = adf_trace_call(mode.tape, &call);
  if (call.picks && partials[0] == 0.5) id = adf_as_extreme((ad_real){call.value, 1, id}).id;
  adf_restore_traps(&traps);
  return id;
}
