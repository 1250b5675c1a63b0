/* Splits an element's indices into an affine part, which becomes the strides and the offset of an
 * access, and a rest that must be computed at each point. */
#include "plan/lowering/values.h"

/* Real index expressions are small. Past this many steps, the rest is simply computed. */
enum { MOST_STEPS = 48 };

/* offset + the sum of factors times counters + rest_factor * rest. All but the rest are uniform,
 * and an absent value is 0. */
typedef struct {
  adf_value offset, factors[ADF_MAX_AXES], rest, rest_factor;
} affine;

static bool is_one(const adf_lowering *l, adf_value x) {
  if (x.place != ADF_IN_PROLOGUE) return false;
  const adf_term *term = adf_built(&l->prologue, x.number);
  return term->kind == ADF_TERM_LITERAL && term->literal == 1;
}

static adf_value sum(adf_lowering *l, adf_value x, adf_value y) {
  return !x.place ? y : !y.place ? x : ADF_APPLY(l, add, x, y);
}

static adf_value product(adf_lowering *l, adf_value factor, adf_value x) {
  return !x.place || is_one(l, factor) ? x : is_one(l, x) ? factor : ADF_APPLY(l, mul, factor, x);
}

static affine computed(adf_lowering *l, adf_value x) {
  if (x.place == ADF_IN_PROLOGUE) return (affine){.offset = x};
  return (affine){.rest = x, .rest_factor = adf_literal_value(l, 1)};
}

static affine scaled(adf_lowering *l, adf_value factor, affine form) {
  form.offset = product(l, factor, form.offset);
  form.rest_factor = product(l, factor, form.rest_factor);
  for (int d = 0; d < ADF_MAX_AXES; d++) form.factors[d] = product(l, factor, form.factors[d]);
  return form;
}

static adf_value rest_of(adf_lowering *l, const affine *form) {
  return product(l, form->rest_factor, form->rest);
}

static void add_to(adf_lowering *l, affine *form, affine more) {
  form->offset = sum(l, form->offset, more.offset);
  for (int d = 0; d < ADF_MAX_AXES; d++)
    form->factors[d] = sum(l, form->factors[d], more.factors[d]);
  if (!more.rest.place) return;
  if (form->rest.place) {
    adf_value earlier = rest_of(l, form);
    more = computed(l, sum(l, earlier, rest_of(l, &more)));
  }
  form->rest = more.rest;
  form->rest_factor = more.rest_factor;
}

// NOLINTNEXTLINE(misc-no-recursion): `steps` bounds the depth
static affine decompose(adf_lowering *l, int32_t number, int *steps) {
  const adf_term *term = &l->function->terms[number];
  affine form = {0};
  if (term->kind == ADF_TERM_AXIS) {
    form.factors[term->detail] = adf_literal_value(l, 1);
    return form;
  }
  bool may_split =
      term->kind == ADF_TERM_OPERATION && !adf_is_uniform_term(term) && ++*steps <= MOST_STEPS;
  int operation = may_split ? term->detail : ADF_NONE;
  if (operation == AD_DETAIL_OP_add || operation == AD_DETAIL_OP_sub) {
    form = decompose(l, term->operands[0], steps);
    adf_value sign = adf_literal_value(l, operation == AD_DETAIL_OP_add ? 1 : -1);
    add_to(l, &form, scaled(l, sign, decompose(l, term->operands[1], steps)));
    return form;
  }
  for (int k = 0; k < 2 && operation == AD_DETAIL_OP_mul; k++) {
    adf_value factor = l->values[term->operands[k]];
    if (factor.place == ADF_IN_PROLOGUE)
      return scaled(l, factor, decompose(l, term->operands[1 - k], steps));
  }
  return computed(l, l->values[number]);
}

/* The element's position so far. Along a periodic axis the counter is shifted and wrapped. */
typedef struct {
  affine form;
  adf_value periods[ADF_MAX_AXES], phases[ADF_MAX_AXES];
} position;

/* Tries to make an index, which is one counter plus a number, periodic in the access. */
static bool add_periodic(adf_lowering *l, int32_t index, adf_value period, adf_value stride,
                         position *at) {
  affine form = decompose(l, index, &(int){0});
  int axis = 0, used = 0;
  for (int d = 0; d < ADF_MAX_AXES; d++)
    if (form.factors[d].place) axis = d, used++;
  if (form.rest.place || used != 1 || !is_one(l, form.factors[axis]) ||
      at->form.factors[axis].place)
    return false;
  at->form.factors[axis] = stride;
  at->periods[axis] = period;
  at->phases[axis] = form.offset;
  return true;
}

static bool add_affine(adf_lowering *l, int32_t index, adf_value stride, position *at) {
  affine form = decompose(l, index, &(int){0});
  for (int d = 0; d < ADF_MAX_AXES; d++)
    if (form.factors[d].place && at->periods[d].place) return false;
  add_to(l, &at->form, scaled(l, stride, form));
  return true;
}

/* Nothing depends on what a masked read gives, so an index that may be out of range is wrapped into
 * it, which keeps a shift contiguous, or else clamped. */
static void add_index(adf_lowering *l, int32_t index, bool proven, adf_value extent,
                      adf_value stride, position *at) {
  const adf_term *term = &l->function->terms[index];
  if (!proven && add_periodic(l, index, extent, stride, at)) return;
  if (proven && term->kind == ADF_TERM_WRAP &&
      add_periodic(l, term->operands[0], l->values[term->operands[1]], stride, at))
    return;
  if (proven && add_affine(l, index, stride, at)) return;
  adf_value value = l->values[index];
  if (!proven) {
    value = ADF_APPLY(l, fmax, value, adf_literal_value(l, 0));
    value = ADF_APPLY(l, fmin, value, ADF_APPLY(l, sub, extent, adf_literal_value(l, 1)));
  }
  add_to(l, &at->form, scaled(l, stride, computed(l, value)));
}

static adf_value measure(adf_lowering *l, adf_term_kind kind, int32_t array, int dimension) {
  return adf_uniform_value(
      l, (adf_term){.kind = (uint8_t)kind, .dimension = (uint8_t)dimension, .detail = array});
}

/* A dense array's strides are products of its extents. So its last is known to be 1, and it shares
 * its computed addresses with its derivatives. */
static adf_value stride_of(adf_lowering *l, int32_t slot, int dimension) {
  const adf_array_class *array = &l->function->arrays[slot];
  if (!array->is_dense) return measure(l, ADF_TERM_STRIDE, slot, dimension);
  adf_value stride = adf_literal_value(l, 1);
  for (int d = array->rank - 1; d > dimension; d--)
    stride = product(l, stride, measure(l, ADF_TERM_EXTENT, array->shape_slot, d));
  return stride;
}

static int32_t term_of(adf_value uniform) { return uniform.place ? uniform.number : ADF_NONE; }

int32_t adf_lower_access(adf_lowering *l, const adf_term *element, adf_access *access) {
  const adf_array_class *array = &l->function->arrays[element->detail];
  position at = {0};
  for (int d = 0; d < element->count; d++) {
    adf_value extent = measure(l, ADF_TERM_EXTENT, array->shape_slot, d);
    add_index(l, element->operands[d], !(element->unproven >> d & 1), extent,
              stride_of(l, element->detail, d), &at);
  }

  int32_t number = l->plan.accesses.count;
  adf_access_source *source = &l->accesses[number];
  *source = (adf_access_source){.array = element->detail, .offset = term_of(at.form.offset)};
  for (int d = 0; d < ADF_MAX_AXES; d++) {
    source->strides[d] = term_of(at.form.factors[d]);
    source->periods[d] = term_of(at.periods[d]);
    source->phases[d] = term_of(at.phases[d]);
  }
  /* The offset keeps the stand-in apart from all the others, until it is bound. */
  *access = (adf_access){.offset = number, .type = array->type};
  if (!at.form.rest.place) return ADF_NONE;
  return adf_address(&l->plan, adf_instruction_of(l, rest_of(l, &at.form)));
}
