/* Writes the arguments of a run into a plan. */
#include <string.h>

#include "math/operations.h"
#include "plan/builder.h"
#include "plan/lowering/lowering.h"

static double evaluate(const adf_term *term, const double *earlier, const adf_binding *binding) {
  switch (term->kind) {
    case ADF_TERM_LITERAL:
      return term->literal;
    case ADF_TERM_NUMBER:
      return binding->numbers[term->detail];
    case ADF_TERM_EXTENT:
      return (double)binding->arrays[term->detail].extents[term->dimension];
    case ADF_TERM_STRIDE:
      return (double)binding->arrays[term->detail].strides[term->dimension];
    default: /* an operand that the intrinsic does not have is term 0 */
      return adf_operation_at(term->detail)
          ->value(earlier[term->operands[0]], earlier[term->operands[1]],
                  earlier[term->operands[2]]);
  }
}

/* An index is in range, so only a factor of a counter that stays 0 can be too large. */
static int64_t whole(const adf_lowered *lowered, int32_t term) {
  double number = term == ADF_NONE ? 0 : lowered->uniforms[term];
  return fabs(number) < 0x1p56 ? (int64_t)number : 0;
}

/* Returns a bit for each axis along which the access moves. */
static uint8_t bind_access(const adf_lowered *lowered, const adf_access_source *source,
                           const adf_binding *binding, adf_access *access) {
  const adf_bound_array *array = &binding->arrays[source->array];
  access->buffer = array->buffer;
  access->size = array->size;
  access->summary = array->summary;
  access->map = array->map;
  access->fresh = array->fresh && source->is_first_store;
  access->offset = whole(lowered, source->offset);
  unsigned axes = 0;
  for (int d = 0; d < binding->box.rank; d++) {
    int64_t stride = whole(lowered, source->strides[d]);
    int64_t period = whole(lowered, source->periods[d]);
    if (period == 1 || stride == 0) period = stride = 0;
    access->strides[d] = stride;
    access->periods[d] = period;
    access->phases[d] = period ? (whole(lowered, source->phases[d]) % period + period) % period : 0;
    axes |= (unsigned)(stride != 0) << d;
  }
  return (uint8_t)axes;
}

/* Returns false if some access moves along other axes than it did. */
static bool bind_accesses(adf_lowered *lowered, const adf_binding *binding, bool specialises) {
  adf_plan *plan = &lowered->plan;
  plan->box = binding->box;
  plan->kept = binding->kept;
  plan->stated_cost = binding->stated_cost;
  memcpy(plan->weights, binding->weights, sizeof plan->weights);
  for (int32_t k = 0; k < lowered->prologue_count; k++)
    lowered->uniforms[k] = evaluate(&lowered->prologue[k], lowered->uniforms, binding);
  for (int32_t k = 0; k < plan->accesses.count; k++) {
    adf_access_source *source = &lowered->accesses[k];
    uint8_t axes = bind_access(lowered, source, binding, (adf_access *)plan->accesses.records + k);
    if (specialises) source->axes = axes;
    if (axes != source->axes) return false;
  }
  return true;
}

/* An addition that alone covers a fresh buffer needs no zeros under it. */
static adf_code code_of_only_store(const adf_plan *plan, const adf_instruction *store) {
  adf_access *access = adf_access_of(plan, store);
  if (!access->fresh || !adf_covers(plan, store)) return ADF_ADD;
  access->fresh = false;
  return ADF_ASSIGN;
}

static bool is_only_store(const adf_lowered *lowered, const adf_instruction *i) {
  return adf_is_store(i) && lowered->accesses[i->detail].is_only_store;
}

bool adf_bind(adf_lowered *lowered, const adf_binding *binding) {
  const adf_plan *plan = &lowered->plan;
  if (!bind_accesses(lowered, binding, false)) return false;
  for (int32_t k = 0, call = 0; k < plan->instructions.count; k++) {
    adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_unknown_number(i)) i->number = lowered->uniforms[adf_name_of_number(i)];
    if (i->code == ADF_CALL) i->primitive = &binding->primitives[lowered->primitive_slots[call++]];
    if (is_only_store(lowered, i) && i->code != code_of_only_store(plan, i)) return false;
  }
  return true;
}

void adf_specialise(adf_lowered *lowered, const adf_binding *binding) {
  const adf_plan *plan = &lowered->plan;
  bind_accesses(lowered, binding, true);
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_access(i)) i->axes |= lowered->accesses[i->detail].axes;
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE) i->axes |= adf_instruction_at(plan, i->operands[n])->axes;
    if (is_only_store(lowered, i)) i->code = (uint8_t)code_of_only_store(plan, i);
  }
}
