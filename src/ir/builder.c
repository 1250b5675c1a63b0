/* See builder.h. */
#include "ir/builder.h"

#include <string.h>

#include "math/operations.h"

bool adf_builder_begin(adf_builder *b, adf_pool *pool, const adf_signature *signature) {
  *b = (adf_builder){.signature = *signature,
                     .terms = {.pool = pool, .record_size = sizeof(adf_term)},
                     .arrays = adf_take(pool, (size_t)signature->array_count, sizeof *b->arrays)};
  b->signature.output_count = 0;
  adf_build_literal(b, 0);
  if (b->arrays && !b->out_of_memory) return true;
  adf_builder_free(b);
  return false;
}

void adf_builder_free(adf_builder *b) {
  adf_give(b->terms.pool, b->outputs);
  adf_give(b->terms.pool, b->arrays);
  adf_set_free(&b->terms);
}

static int32_t add(adf_builder *b, adf_term term) {
  if (term.kind != ADF_TERM_NUMBER) term.traits = 0;
  if (term.kind == ADF_TERM_READ && b->arrays[term.detail].is_active) term.traits = ADF_IS_ACTIVE;
  adf_infer_traits(&term, b->terms.records);
  int32_t number = adf_set_add(&b->terms, &term);
  b->out_of_memory |= number == ADF_NONE;
  return number == ADF_NONE ? 0 : number;
}

int32_t adf_build(adf_builder *b, adf_term term) {
  if (term.kind == ADF_TERM_OPERATION) return adf_build_operation(b, term.detail, term.operands);
  if (term.kind == ADF_TERM_READ && b->arrays[term.detail].is_empty) return adf_build_literal(b, 0);
  return add(b, term);
}

int32_t adf_build_literal(adf_builder *b, double literal) {
  adf_term term = {.kind = ADF_TERM_LITERAL};
  term.literal = literal;
  return add(b, term);
}

int32_t adf_build_number(adf_builder *b, int32_t slot) {
  return add(b, (adf_term){.kind = ADF_TERM_NUMBER, .detail = slot, .traits = ADF_IS_ACTIVE});
}

int32_t adf_build_operation(adf_builder *b, int operation, const int32_t *operands) {
  /* Its other operands only serve to make derivatives, which are spelt out from here on. */
  if (operation == AD_DETAIL_OP_linearized) return operands[0];
  const adf_term *first = adf_built(b, operands[0]);
  if (operation == AD_DETAIL_OP_choose && first->kind == ADF_TERM_LITERAL)
    return operands[first->literal != 0 ? 1 : 2];
  /* Traps are masked in kernels, so a quotient needs no guard. */
  if (operation == AD_DETAIL_OP_quotient) operation = AD_DETAIL_OP_div;

  const adf_operation *rule = adf_operation_at(operation);
  adf_term term = {
      .kind = ADF_TERM_OPERATION, .count = (uint8_t)rule->operands, .detail = operation};
  enum { MOST_OPERANDS = 3 };
  double x[MOST_OPERANDS] = {0};
  bool folds = true;
  for (int k = 0; k < rule->operands && k < MOST_OPERANDS; k++) {
    const adf_term *operand = adf_built(b, term.operands[k] = operands[k]);
    folds &= operand->kind == ADF_TERM_LITERAL;
    if (folds) x[k] = operand->literal;
  }
  return folds ? adf_build_literal(b, rule->value(x[0], x[1], x[2])) : add(b, term);
}

static void add_output(adf_builder *b, adf_output output) {
  adf_output *grown =
      adf_grow(b->terms.pool, b->outputs, (size_t)b->signature.output_count + 1, sizeof *grown);
  b->out_of_memory |= !grown;
  if (!grown) return;
  b->outputs = grown;
  grown[b->signature.output_count++] = output;
}

void adf_build_store(adf_builder *b, adf_code code, adf_term place, int32_t value, int32_t mask) {
  place.traits = 0;
  if (!b->arrays[place.detail].is_empty) add_output(b, (adf_output){code, value, mask, place});
}

void adf_build_total(adf_builder *b, adf_code code, int32_t slot, int32_t value, int32_t mask) {
  add_output(b, (adf_output){code, value, mask, {.detail = slot}});
}

adf_term adf_copied_term(const int32_t *copies, const adf_term *term) {
  adf_term copy = *term;
  for (int k = 0; k < term->count; k++) copy.operands[k] = copies[term->operands[k]];
  return copy;
}

static void copy_bounds(adf_signature *to, const adf_signature *from, const int32_t *copies) {
  to->live = adf_copied(copies, from->live);
  to->ragged_first = adf_copied(copies, from->ragged_first);
  to->ragged_last = adf_copied(copies, from->ragged_last);
}

int32_t *adf_build_terms_of(adf_builder *b, const adf_function *f) {
  int32_t *copies = adf_take(b->terms.pool, (size_t)f->signature.term_count, sizeof *copies);
  b->out_of_memory |= !copies;
  if (!copies) return NULL;
  for (int32_t k = 0; k < f->signature.term_count; k++)
    copies[k] = adf_build(b, adf_copied_term(copies, &f->terms[k]));
  copy_bounds(&b->signature, &f->signature, copies);
  return copies;
}

void adf_build_copy_of_output(adf_builder *b, const int32_t *copies, const adf_output *output) {
  int32_t value = copies[output->value], mask = adf_copied(copies, output->mask);
  if (adf_writes_total(output))
    adf_build_total(b, (adf_code)output->code, output->place.detail, value, mask);
  else
    adf_build_store(b, (adf_code)output->code, adf_copied_term(copies, &output->place), value,
                    mask);
}

static void mark(int32_t *is_used, int32_t number) {
  if (number != ADF_NONE) is_used[number] = 1;
}

static void mark_operands(int32_t *is_used, const adf_term *term) {
  for (int k = 0; k < term->count; k++) mark(is_used, term->operands[k]);
}

/* `places` first says which terms are used, and then where those went. */
static void drop_dead_terms(adf_builder *b, int32_t *places) {
  adf_signature *s = &b->signature;
  adf_term *terms = b->terms.records;
  memset(places, 0, (size_t)b->terms.count * sizeof *places);
  mark(places, s->live), mark(places, s->ragged_first), mark(places, s->ragged_last);
  for (int32_t k = 0; k < s->output_count; k++) {
    mark(places, b->outputs[k].value), mark(places, b->outputs[k].mask);
    mark_operands(places, &b->outputs[k].place);
  }
  for (int32_t k = b->terms.count; k-- > 0;)
    if (places[k]) mark_operands(places, &terms[k]);

  s->term_count = 0;
  for (int32_t k = 0; k < b->terms.count; k++) {
    if (!places[k]) continue;
    terms[s->term_count] = adf_copied_term(places, &terms[k]);
    places[k] = s->term_count++;
  }
  copy_bounds(s, s, places);
  for (int32_t k = 0; k < s->output_count; k++) {
    adf_output *output = &b->outputs[k];
    *output = (adf_output){output->code, places[output->value], adf_copied(places, output->mask),
                           adf_copied_term(places, &output->place)};
  }
}

adf_function *adf_builder_end(adf_builder *b) {
  adf_pool *pool = b->terms.pool;
  int32_t *places =
      b->out_of_memory ? NULL : adf_take(pool, (size_t)b->terms.count, sizeof *places);
  adf_function *function = NULL;
  if (places) {
    drop_dead_terms(b, places);
    function = adf_function_copy(
        pool, &(adf_function){b->signature, b->terms.records, b->outputs, b->arrays});
  }
  adf_give(pool, places);
  adf_builder_free(b);
  return function;
}
