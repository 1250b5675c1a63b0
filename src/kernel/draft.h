/* Turns nodes into the terms of a function, and sorts their numbers, arrays and primitives into
 * argument slots. It eliminates common subexpressions by hash-consing. The function must not depend
 * on what a number happens to be, or each new value would be compiled anew, so there are two rules.
 *
 * Each use of a coefficient has a slot of its own, even if another is equal to it. Only the uses of
 * one taped variable share theirs.
 *
 * The numbers in indices have slots too, but two index expressions are the same if their numbers
 * are equal. So x[i + 1] is read once, however often it is written. */
#ifndef ADFOLD_KERNEL_DRAFT_H
#define ADFOLD_KERNEL_DRAFT_H

#include "ir/function.h"
#include "kernel/graph/graph.h"

typedef struct adf_draft {
  adf_workspace *workspace;
  adf_signature signature;
  adf_term *terms;
  adf_output *outputs;
  adf_array_class *classes;

  /* What fills the slots. */
  ad_real *scalars;
  adf_data **arrays;
  const ad_primitive **primitives;
  int32_t primitive_count, active_count;

  /* A hash table of the expressions so far. A node's `term` is its number there. */
  struct adf_expression *expressions;
  int32_t expression_count, *table;
  uint32_t table_mask;
} adf_draft;

/* Makes room for these nodes, and so many outputs. False fails the call. */
bool adf_draft_begin(adf_draft *draft, adf_workspace *workspace, int32_t count,
                     adf_node *const *nodes, int outputs);
void adf_draft_free(adf_draft *draft);

/* Adds a node, after its operands. `axis` is the number of an axis, and `source` what a read sees.
 */
void adf_draft_node(adf_draft *draft, adf_node *node, int axis, adf_data *source);

/* Gives an array the next slot. */
int32_t adf_draft_array(adf_draft *draft, adf_data *data);

/* The term for one use of a node that has been added, or ADF_NONE for null. */
int32_t adf_draft_use(adf_draft *draft, const adf_node *node);

/* A node's one term, or ADF_NONE for a number in an index, which has one for each use. */
int32_t adf_draft_term_of(const adf_draft *draft, const adf_node *node);

#endif
