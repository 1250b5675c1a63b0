/* The chain rule in a plan. */
#ifndef ADFOLD_KERNEL_LOWERING_CHAIN_H
#define ADFOLD_KERNEL_LOWERING_CHAIN_H

#include "plan/builder.h"

/* Arithmetic on derivatives, in which ADF_NONE is zero and zero is strong. */
int32_t adf_derivative_sum(adf_plan *plan, int32_t a, int32_t b);
int32_t adf_derivative_product(adf_plan *plan, int32_t derivative, int32_t partial);
int32_t adf_derivative_where(adf_plan *plan, int32_t mask, int32_t derivative);

/* What an intrinsic's operand and result pass to each other of a derivative, in either mode. */
int32_t adf_chain(adf_plan *plan, int operation, int operand, const int32_t *operands,
                  int32_t result, int32_t derivative);

#endif
