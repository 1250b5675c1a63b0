/* See derivation.h. The chain rule is in chain.c. */
#include "transform/derivation.h"

static void declare_arrays(adf_derivation *d) {
  const adf_signature *s = &d->source->signature;
  for (int32_t k = 0; k < s->array_count; k++) {
    adf_array_class array = d->builder.arrays[k] = d->source->arrays[k];
    array.type = ADF_FLOAT64;
    array.is_dense = true;
    array.is_borrowed = false;
    d->builder.arrays[adf_slot_of_derivative(s, k)] = array;
  }
}

bool adf_derivation_begin(adf_derivation *d, adf_pool *pool, const adf_function *source) {
  const adf_signature *s = &source->signature;
  adf_signature derived = *s;
  derived.array_count = 2 * s->array_count;
  derived.number_count = adf_slot_of_digest_mask(s) + 1;
  derived.total_count = adf_slot_of_parameter(s, 0);
  *d = (adf_derivation){.source = source};
  if (!adf_builder_begin(&d->builder, pool, &derived)) return false;
  declare_arrays(d);
  d->values = adf_build_terms_of(&d->builder, source);
  d->derivatives = adf_take(pool, (size_t)s->term_count, sizeof *d->derivatives);
  for (int32_t k = 0; k < s->term_count && d->derivatives; k++) d->derivatives[k] = ADF_NONE;
  if (d->values && d->derivatives) return true;
  d->builder.out_of_memory = true;
  adf_derivation_end(d);
  return false;
}

adf_function *adf_derivation_end(adf_derivation *d) {
  adf_give(d->builder.terms.pool, d->values);
  adf_give(d->builder.terms.pool, d->derivatives);
  return adf_builder_end(&d->builder);
}

bool adf_is_selected(const adf_function *f, adf_selection selection, int32_t output) {
  if (selection.max != ADF_NONE) return output == selection.max;
  return selection.used ? selection.used[output] : f->outputs[output].code != ADF_TOTAL_MAX;
}

adf_term adf_derivative_place(const adf_derivation *d, const adf_term *element) {
  adf_term place = adf_copied_term(d->values, element);
  place.detail = adf_slot_of_derivative(&d->source->signature, element->detail);
  return place;
}

/* A value has the same bits in every function, so the ties are found by computing it again. */
int32_t adf_selected_points(adf_derivation *d, adf_selection selection, const adf_output *output) {
  adf_builder *b = &d->builder;
  int32_t mask = adf_copied(d->values, output->mask);
  if (output->code != ADF_TOTAL_MAX) return mask;
  if (selection.max != ADF_NONE && !selection.has_ties) return ADF_NONE;
  int32_t top = adf_build_number(b, adf_slot_of_top(&d->source->signature, output->place.detail));
  int32_t ties = ADF_BUILD(b, equal, d->values[output->value], top);
  return mask == ADF_NONE ? ties : ADF_BUILD(b, logical_and, ties, mask);
}
