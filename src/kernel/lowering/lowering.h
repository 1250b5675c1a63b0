/* Turns a kernel's terms into a plan's instructions. */
#ifndef ADFOLD_KERNEL_LOWERING_LOWERING_H
#define ADFOLD_KERNEL_LOWERING_LOWERING_H

#include "kernel/kernel.h"
#include "kernel/lowering/chain.h"

typedef struct adf_lowering {
  adf_kernel *kernel;
  adf_plan plan;
  int32_t *values;      /* the instruction for each term */
  int32_t *derivatives; /* the same for its tangent or adjoint; ADF_NONE for zero */
  adf_total *totals;    /* what the plan's totals came to */
} adf_lowering;

/* Begins a plan that holds every term's value. It covers the kernel's box, or, if `winner` is not
 * null, just the points that can have won that max. If this fails, there is nothing to free. */
bool adf_lower(adf_lowering *lowering, adf_kernel *kernel, const adf_output *winner);

/* Runs the plan. `totals` lasts until the lowering is freed. */
bool adf_lowering_run(adf_lowering *lowering, const char *what);
void adf_lowering_free(adf_lowering *lowering);

/* The access to the element that a read or a place names, in one of an array's buffers. Returns its
 * address, or ADF_NONE. `dense` is for any buffer but the values. */
int32_t adf_lower_access(adf_lowering *lowering, const adf_term *element, const adf_data *data,
                         void *buffer, bool dense, adf_access *access);

int32_t adf_lower_load(adf_lowering *lowering, const adf_term *element, const adf_data *data,
                       void *buffer, bool dense);

/* Stores through an output's place and mask, into one of its target's buffers. */
void adf_lower_store(adf_lowering *lowering, const adf_output *output, adf_code code, void *buffer,
                     int32_t value);

int32_t adf_lower_mask(const adf_lowering *lowering, const adf_output *output);

/* The mask of the points that share a max, in a plan that was begun for it. */
int32_t adf_lower_winners(adf_lowering *lowering, const adf_output *winner);

/* What passes between a term and one of its operands, of a tangent or an adjoint. */
int32_t adf_lower_chain(adf_lowering *lowering, int32_t term, int operand, int32_t derivative);

/* Takes the adjoints in `derivatives` down to the leaves. Those of reads are added to their arrays'
 * adjoints; those of parameters stay in `derivatives`. */
void adf_lower_adjoints(adf_lowering *lowering);

/* An adjoint that one store covers needs no zeros under it, and is assigned. */
void adf_assign_where_possible(adf_plan *plan);

#endif
