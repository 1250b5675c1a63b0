/* The rule for the ties of a max, as expressions. plan/totals.h states it. */
#ifndef ADFOLD_KERNEL_REQUESTS_TIES_H
#define ADFOLD_KERNEL_REQUESTS_TIES_H

#include "kernel/graph/graph.h"

/* True where a term wins the max `top`. `is_first_nan` is true at the first point whose term is
 * NaN, and only counts if there is one. */
static inline adf_node *adf_wins_node(adf_workspace *workspace, adf_node *term, adf_node *top,
                                      adf_node *is_first_nan) {
  return ADF_NODE(workspace, choose, ADF_NODE(workspace, equal, term, term),
                  ADF_NODE(workspace, equal, term, top), is_first_nan);
}

/* The share of the derivative that each of so many winners has. With none it is 0. */
static inline adf_node *adf_share_node(adf_workspace *workspace, adf_node *winners) {
  return ADF_NODE(workspace, choose, winners,
                  ADF_NODE(workspace, div, adf_literal_node(workspace, 1), winners),
                  adf_literal_node(workspace, 0));
}

#endif
