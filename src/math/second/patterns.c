/* See patterns.h. */
#include "math/second/patterns.h"

#include "math/operations.h"

typedef enum { CURVED, FLAT, LINEAR, BILINEAR, QUOTIENT } form;

#define IS(name, its_form) [AD_DETAIL_OP_##name] = its_form

/* Piecewise counts too. A new intrinsic is curved until someone says otherwise. */
static const form forms[AD_DETAIL_OPERATIONS] = {
    IS(floor, FLAT),      IS(ceil, FLAT),       IS(trunc, FLAT),       IS(round, FLAT),
    IS(rint, FLAT),       IS(nearbyint, FLAT),  IS(logb, FLAT),        IS(add, LINEAR),
    IS(sub, LINEAR),      IS(neg, LINEAR),      IS(abs, LINEAR),       IS(fabs, LINEAR),
    IS(max, LINEAR),      IS(min, LINEAR),      IS(fmax, LINEAR),      IS(fmin, LINEAR),
    IS(at_least, LINEAR), IS(at_most, LINEAR),  IS(fdim, LINEAR),      IS(choose, LINEAR),
    IS(copysign, LINEAR), IS(fmod, LINEAR),     IS(remainder, LINEAR), IS(nextafter, LINEAR),
    IS(shifted, LINEAR),  IS(fraction, LINEAR), IS(mul, BILINEAR),     IS(fma, BILINEAR),
    IS(div, QUOTIENT)};

adf_dependence adf_dependence_through(ad_tape *tape, int operation, const ad_primitive *primitive,
                                      const adf_dependence *x) {
  if (!primitive && operation == AD_DETAIL_OP_linearized)
    return adf_with_product(tape, x[2], x[1].inputs, x[2].inputs);
  const form shape = primitive ? CURVED : forms[operation];
  const unsigned operands = primitive ? (1U << primitive->operand_count) - 1
                                      : adf_operation_at(operation)->differentiable;
  adf_dependence z = {0};
  for (int k = 0; operands >> k != 0 && shape != FLAT; k++)
    if (operands >> k & 1) z = adf_either(tape, z, x[k]);
  if (shape == BILINEAR) return adf_with_product(tape, z, x[0].inputs, x[1].inputs);
  if (shape == QUOTIENT) return adf_with_product(tape, z, z.inputs, x[1].inputs);
  return shape == CURVED ? adf_curved(tape, z) : z;
}

uint64_t adf_apply_to_dependences(ad_tape *tape, int operation, const ad_primitive *primitive,
                                  const ad_real *operands) {
  const int count = primitive ? primitive->operand_count : adf_operation_at(operation)->operands;
  adf_dependence x[AD_MAX_OPERANDS] = {{0}};
  for (int k = 0; k < count; k++) {
    if (adf_is_directed(operands[k].id) && adf_tape_of_directed(operands[k].id) != tape)
      return adf_split(tape, operands[k]).base.id;
    x[k] = adf_dependence_of(tape, operands[k].id);
  }
  const adf_dependence z = adf_dependence_through(tape, operation, primitive, x);
  for (int k = 0; k < count; k++)
    if (z.inputs && z.inputs == x[k].inputs && z.curvature == x[k].curvature) return operands[k].id;
  return adf_dependent(tape, 0, z).id;
}
