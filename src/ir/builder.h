/* Builds a function, and simplifies it on the way: common subexpressions are shared, operations on
 * literals are folded, and at the end dead terms are dropped. No rule looks at an argument's value.
 *
 * When memory runs out the functions go on returning term 0, and adf_builder_end gives null. */
#ifndef ADFOLD_IR_BUILDER_H
#define ADFOLD_IR_BUILDER_H

#include <adfold/operations.h>

#include "ir/function.h"

typedef struct adf_builder {
  adf_signature signature;
  adf_set terms;
  adf_output *outputs;
  adf_array_class *arrays;
  bool out_of_memory;
} adf_builder;

/* Begins a function with the slots and the axes of a signature. The caller fills `arrays`. If this
 * returns false there is nothing to free. */
bool adf_builder_begin(adf_builder *builder, adf_pool *pool, const adf_signature *signature);

/* Frees the builder, and gives the function in one piece of its pool. */
adf_function *adf_builder_end(adf_builder *builder);
void adf_builder_free(adf_builder *builder);

/* The pointer lasts until the next term is built. */
static inline const adf_term *adf_built(const adf_builder *builder, int32_t number) {
  return (const adf_term *)builder->terms.records + number;
}

/* Any term. Its traits are inferred, except for a number's activity. */
int32_t adf_build(adf_builder *builder, adf_term term);

int32_t adf_build_literal(adf_builder *builder, double literal);
int32_t adf_build_number(adf_builder *builder, int32_t slot);
int32_t adf_build_operation(adf_builder *builder, int operation, const int32_t *operands);

#define ADF_BUILD(builder, name, ...) \
  adf_build_operation(builder, AD_DETAIL_OP_##name, (const int32_t[3]){__VA_ARGS__})

/* The mask may be ADF_NONE. */
void adf_build_store(adf_builder *builder, adf_code code, adf_term place, int32_t value,
                     int32_t mask);
void adf_build_total(adf_builder *builder, adf_code code, int32_t slot, int32_t value,
                     int32_t mask);

/* Copies all the terms of a function, and takes over its ragged axis and its live term. Returns
 * where each term went, in a list that the caller gives back, or null. */
int32_t *adf_build_terms_of(adf_builder *builder, const adf_function *function);

/* A term, or a term's number, which may be ADF_NONE, of the function that `copies` came from. */
adf_term adf_copied_term(const int32_t *copies, const adf_term *term);

static inline int32_t adf_copied(const int32_t *copies, int32_t number) {
  return number == ADF_NONE ? ADF_NONE : copies[number];
}

void adf_build_copy_of_output(adf_builder *builder, const int32_t *copies,
                              const adf_output *output);

#endif
