/* Reductions on the calling thread, in ordinary operations. They need no memory and take any
 * values, so they serve a few terms, a loop body's locals, a kernel's nodes, and arrays that hold
 * errors. */
#ifndef ADFOLD_REDUCERS_ARRAYS_SERIAL_H
#define ADFOLD_REDUCERS_ARRAYS_SERIAL_H

#include "reducers/arrays/call.h"

/* With a built-in reducer. */
ad_real adf_reduce_serially(const ad_reducer *reducer, int64_t count, adf_terms terms);

/* With a built-in reducer, where there is at least one node. */
ad_real adf_reduce_nodes(const ad_reducer *reducer, int64_t count, adf_terms terms);

/* The same for every prefix. `results` may be x. */
void adf_scan_nodes(const ad_reducer *reducer, int64_t count, const ad_real *x, ad_real *results);

/* With any reducer's join, in the pairwise tree. `result` overlaps no term. */
void adf_join_tree(const ad_reducer *reducer, int64_t count, adf_terms terms, ad_real *result);

#endif
