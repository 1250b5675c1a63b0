/* What the tangent and the adjoint share: a builder that holds a copy of the source, and the chain
 * rule. Among derivatives ADF_NONE is zero, and zero is strong: it wins over infinity and NaN. */
#ifndef ADFOLD_TRANSFORM_DERIVATION_H
#define ADFOLD_TRANSFORM_DERIVATION_H

#include "ir/builder.h"
#include "transform/transform.h"

typedef struct adf_derivation {
  const adf_function *source;
  adf_builder builder;
  int32_t *values;      /* the new term for each of the source's */
  int32_t *derivatives; /* the same for its tangent or adjoint; they start as ADF_NONE */
} adf_derivation;

/* If this fails, there is nothing to free. */
bool adf_derivation_begin(adf_derivation *d, adf_pool *pool, const adf_function *source);
adf_function *adf_derivation_end(adf_derivation *d);

bool adf_is_selected(const adf_function *f, adf_selection selection, int32_t output);

/* The place of the derivative of the element that one of the source's reads or places names. */
adf_term adf_derivative_place(const adf_derivation *d, const adf_term *element);

/* The points at which a selected output counts: for a max, its winners. ADF_NONE for all. */
int32_t adf_selected_points(adf_derivation *d, adf_selection selection, const adf_output *output);

/* What passes between one of the source's terms and an operand, of a tangent or an adjoint. */
int32_t adf_chain(adf_derivation *d, int32_t term, int operand, int32_t derivative);

int32_t adf_derivative_sum(adf_builder *builder, int32_t a, int32_t b);
int32_t adf_derivative_product(adf_builder *builder, int32_t derivative, int32_t partial);
int32_t adf_derivative_where(adf_builder *builder, int32_t mask, int32_t derivative);

#endif
