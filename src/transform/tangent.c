/* Forward mode. */
#include "transform/derivation.h"

static int32_t tangent_of(adf_derivation *d, int32_t number) {
  adf_builder *b = &d->builder;
  const adf_term *term = &d->source->terms[number];
  if (term->kind == ADF_TERM_NUMBER)
    return adf_build_number(b, adf_slot_of_tangent(&d->source->signature, term->detail));
  if (term->kind == ADF_TERM_READ) return adf_build(b, adf_derivative_place(d, term));
  int32_t sum = ADF_NONE;
  for (int k = 0; k < term->count; k++)
    sum = adf_derivative_sum(b, sum, adf_chain(d, number, k, d->derivatives[term->operands[k]]));
  return sum;
}

static void add_tangent_output(adf_derivation *d, adf_selection selection,
                               const adf_output *output) {
  adf_builder *b = &d->builder;
  const adf_signature *s = &d->source->signature;
  int32_t tangent = d->derivatives[output->value], slot = output->place.detail;
  int32_t mask = adf_selected_points(d, selection, output);
  /* The tangent of a max is the mean of its winners'. */
  if (output->code == ADF_TOTAL_MAX)
    tangent = adf_derivative_product(b, tangent, adf_build_number(b, adf_slot_of_seed(s, slot)));
  if (output->code == ADF_ASSIGN && tangent == ADF_NONE) tangent = adf_build_literal(b, 0);
  if (tangent == ADF_NONE) return;
  if (adf_writes_total(output))
    adf_build_total(b, ADF_TOTAL_SUM, adf_slot_of_total_tangent(s, slot), tangent, mask);
  else if (d->source->arrays[slot].is_active)
    adf_build_store(b, (adf_code)output->code, adf_derivative_place(d, &output->place), tangent,
                    mask);
}

adf_function *adf_tangent(adf_pool *pool, const adf_function *f, adf_selection selection) {
  adf_derivation d;
  if (!adf_derivation_begin(&d, pool, f)) return NULL;
  for (int32_t k = 0; k < f->signature.term_count; k++)
    if (adf_is_active(&f->terms[k])) d.derivatives[k] = tangent_of(&d, k);
  for (int32_t k = 0; k < f->signature.output_count; k++)
    if (adf_is_selected(f, selection, k)) add_tangent_output(&d, selection, &f->outputs[k]);
  return adf_derivation_end(&d);
}
