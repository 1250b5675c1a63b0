/* Splits an element's indices into strides along the axes, and a rest that must be computed. */
#include <stdlib.h>
#include <string.h>

#include "kernel/lowering/lowering.h"

/* Real index expressions are small. Past this many steps, the rest is simply computed. */
enum { MOST_STEPS = 48 };

/* Keeps every product of a factor and a counter within 64 bits, and exact as a double. */
static const double largest_reach = 0x1p52;

/* offset + the sum of factors times counters + the instruction `rest`. */
typedef struct {
  int64_t offset, factors[ADF_MAX_AXES];
  int32_t rest;
  int steps;
} linear_form;

static int32_t add_scaled(adf_plan *plan, int32_t sum, int32_t value, int64_t factor) {
  if (factor != 1) value = ADF_OPERATE(plan, mul, adf_number(plan, (double)factor), value);
  return sum == ADF_NONE ? value : ADF_OPERATE(plan, add, sum, value);
}

/* Adds factor * term to a form. It recurses at most MOST_STEPS deep. */
// NOLINTNEXTLINE(misc-no-recursion)
static void decompose(adf_lowering *lowering, int32_t number, int64_t factor, linear_form *form) {
  const adf_term *term = adf_term_at(lowering->kernel, number);
  int operation =
      term->kind == ADF_NODE_OPERATION && form->steps++ < MOST_STEPS ? term->detail : ADF_NONE;
  double size = fabs((double)factor);
  if (term->kind == ADF_NODE_AXIS &&
      size * (double)lowering->kernel->box.end[term->detail] < largest_reach) {
    form->factors[term->detail] += factor;
    return;
  }
  if (term->kind == ADF_NODE_SCALAR && size * fabs(term->scalar.value) < largest_reach) {
    form->offset += factor * (int64_t)term->scalar.value;
    return;
  }
  if (operation == AD_DETAIL_OP_add || operation == AD_DETAIL_OP_sub) {
    decompose(lowering, term->operands[0], factor, form);
    decompose(lowering, term->operands[1], operation == AD_DETAIL_OP_add ? factor : -factor, form);
    return;
  }
  for (int k = 0; k < 2 && operation == AD_DETAIL_OP_mul; k++) {
    const adf_term *by = adf_term_at(lowering->kernel, term->operands[k]);
    if (by->kind != ADF_NODE_SCALAR || size * fabs(by->scalar.value) >= largest_reach) continue;
    decompose(lowering, term->operands[1 - k], factor * (int64_t)by->scalar.value, form);
    return;
  }
  form->rest = add_scaled(&lowering->plan, form->rest, lowering->values[number], factor);
}

static linear_form form_of(adf_lowering *lowering, int32_t term, int64_t factor) {
  linear_form form = {.rest = ADF_NONE};
  decompose(lowering, term, factor, &form);
  return form;
}

/* Tries to make an index, which is one counter plus a number, periodic in the access. */
static bool add_periodic(adf_lowering *lowering, int32_t index, int64_t period, int64_t stride,
                         adf_access *access) {
  linear_form form = form_of(lowering, index, 1);
  int axis = ADF_NONE, used = 0;
  for (int d = 0; d < ADF_MAX_AXES; d++)
    if (form.factors[d]) axis = d, used++;
  if (form.rest != ADF_NONE || used != 1 || form.factors[axis] != 1 || access->strides[axis] != 0)
    return false;
  access->strides[axis] = stride;
  access->periods[axis] = period;
  access->phases[axis] = (form.offset % period + period) % period;
  return true;
}

static bool add_linear(adf_lowering *lowering, int32_t index, int64_t stride, adf_access *access,
                       int32_t *rest) {
  linear_form form = form_of(lowering, index, stride);
  for (int d = 0; d < ADF_MAX_AXES; d++)
    if (form.factors[d] && access->periods[d]) return false;
  for (int d = 0; d < ADF_MAX_AXES; d++) access->strides[d] += form.factors[d];
  access->offset += form.offset;
  if (form.rest != ADF_NONE) *rest = add_scaled(&lowering->plan, *rest, form.rest, 1);
  return true;
}

/* Nothing depends on what a masked read gives, so an index that may be out of range is wrapped into
 * it, which keeps a shift contiguous, or else clamped. */
static void add_index(adf_lowering *lowering, int32_t index, bool proven, int64_t extent,
                      int64_t stride, adf_access *access, int32_t *rest) {
  adf_plan *plan = &lowering->plan;
  const adf_term *term = adf_term_at(lowering->kernel, index);
  bool wraps = term->kind == ADF_NODE_WRAP;
  if (extent == 1 || stride == 0) return;
  if (!proven && add_periodic(lowering, index, extent, stride, access)) return;
  if (proven && wraps &&
      add_periodic(lowering, term->operands[0], (int64_t)term->scalar.value, stride, access))
    return;
  if (proven && add_linear(lowering, index, stride, access, rest)) return;
  int32_t value = lowering->values[index];
  if (!proven)
    value = ADF_OPERATE(plan, fmin, ADF_OPERATE(plan, fmax, value, adf_literal(plan, 0)),
                        adf_number(plan, (double)(extent - 1)));
  *rest = add_scaled(plan, *rest, value, stride);
}

int32_t adf_lower_access(adf_lowering *lowering, const adf_term *element, const adf_data *data,
                         void *buffer, bool dense, adf_access *access) {
  ad_shape shape = dense ? adf_dense(data->shape) : data->shape;
  *access = (adf_access){.buffer = buffer,
                         .size = data->size,
                         .summary = data->summary,
                         .map = data->map,
                         .type = (int32_t)data->type};
  int32_t rest = ADF_NONE;
  for (int d = 0; d < element->count; d++)
    add_index(lowering, element->operands[d], !(element->unproven >> d & 1), shape.extents[d],
              shape.strides[d], access, &rest);
  if (rest == ADF_NONE) return ADF_NONE;
  const adf_instruction *computed = adf_instruction_at(&lowering->plan, rest);
  if (!adf_is_uniform(computed)) return adf_address(&lowering->plan, rest);
  access->offset += (int64_t)computed->number;
  return ADF_NONE;
}
