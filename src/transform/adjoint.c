/* Reverse mode. The adjoint of a store is a read of the target's adjoint, and the adjoint of a read
 * is an addition to the source's: each access is transposed. */
#include "transform/derivation.h"

/* Takes the adjoints that have been seeded down to the leaves, and leaves all of them zero. Those
 * of the active numbers go to the totals from `slot` on. Returns the slot after those. */
static int32_t sweep_terms(adf_derivation *d, int32_t slot) {
  adf_builder *b = &d->builder;
  const adf_function *f = d->source;
  int32_t *adjoints = d->derivatives;
  for (int32_t k = f->signature.term_count; k-- > 0;) {
    const adf_term *term = &f->terms[k];
    if (adjoints[k] == ADF_NONE || !adf_is_active(term)) continue;
    if (term->kind == ADF_TERM_READ)
      adf_build_store(b, ADF_ADD, adf_derivative_place(d, term), adjoints[k], ADF_NONE);
    for (int n = 0; n < term->count; n++)
      adjoints[term->operands[n]] =
          adf_derivative_sum(b, adjoints[term->operands[n]], adf_chain(d, k, n, adjoints[k]));
  }
  for (int32_t k = 0; k < f->signature.term_count; k++) {
    bool is_parameter = f->terms[k].kind == ADF_TERM_NUMBER && adf_is_active(&f->terms[k]);
    if (is_parameter && adjoints[k] != ADF_NONE)
      adf_build_total(b, ADF_TOTAL_SUM, slot, adjoints[k], ADF_NONE);
    slot += is_parameter;
    adjoints[k] = ADF_NONE;
  }
  return b->signature.total_count = slot;
}

static int32_t seed_of(adf_derivation *d, const adf_output *output) {
  if (!adf_writes_total(output))
    return adf_build(&d->builder, adf_derivative_place(d, &output->place));
  return adf_build_number(&d->builder,
                          adf_slot_of_seed(&d->source->signature, output->place.detail));
}

/* Builds the values again, on top of reads of those that were stored. */
static void read_stored_values(adf_derivation *d, uint32_t stored) {
  const adf_function *f = d->source;
  int32_t *reads = d->derivatives;
  for (const adf_output *o = f->outputs; stored != 0; o++, stored >>= 1)
    if (stored & 1 && f->terms[o->value].kind == ADF_TERM_OPERATION)
      reads[o->value] = adf_build(&d->builder, adf_copied_term(d->values, &o->place));
  for (int32_t k = 0; k < f->signature.term_count; k++) {
    d->values[k] = reads[k] != ADF_NONE
                       ? reads[k]
                       : adf_build(&d->builder, adf_copied_term(d->values, &f->terms[k]));
    reads[k] = ADF_NONE;
  }
}

adf_function *adf_adjoint(adf_pool *pool, const adf_function *f, adf_selection selection) {
  adf_derivation d;
  if (!adf_derivation_begin(&d, pool, f)) return NULL;
  if (selection.stored) read_stored_values(&d, selection.stored);
  adf_builder *b = &d.builder;
  b->signature.order = -f->signature.order;
  for (int32_t k = 0; k < f->signature.output_count; k++) {
    const adf_output *output = &f->outputs[k];
    if (!adf_is_selected(f, selection, k) || !adf_has_active_value(f, output)) continue;
    int32_t mask = adf_selected_points(&d, selection, output);
    int32_t seed = adf_derivative_where(b, mask, seed_of(&d, output));
    d.derivatives[output->value] = adf_derivative_sum(b, d.derivatives[output->value], seed);
  }
  sweep_terms(&d, adf_slot_of_parameter(&f->signature, 0));
  return adf_derivation_end(&d);
}

adf_function *adf_partials(adf_pool *pool, const adf_function *f) {
  adf_derivation d;
  if (!adf_derivation_begin(&d, pool, f)) return NULL;
  int32_t slot = adf_slot_of_parameter(&f->signature, 0), one = adf_build_literal(&d.builder, 1);
  for (int32_t k = 0; k < f->signature.output_count; k++) {
    const adf_output *output = &f->outputs[k];
    d.derivatives[output->value] =
        adf_derivative_where(&d.builder, adf_copied(d.values, output->mask), one);
    slot = sweep_terms(&d, slot);
  }
  return adf_derivation_end(&d);
}

adf_function *adf_erasure(adf_pool *pool, const adf_function *f, adf_selection selection) {
  adf_derivation d;
  if (!adf_derivation_begin(&d, pool, f)) return NULL;
  d.builder.signature.order = 0;
  for (int32_t k = 0; k < f->signature.output_count; k++) {
    const adf_output *output = &f->outputs[k];
    if (output->code == ADF_ASSIGN && adf_is_selected(f, selection, k))
      adf_build_store(&d.builder, ADF_ASSIGN, adf_derivative_place(&d, &output->place),
                      adf_build_literal(&d.builder, 0), adf_copied(d.values, output->mask));
  }
  return adf_derivation_end(&d);
}
