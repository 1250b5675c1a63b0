/* A plain inner loop over a row of a CSR matrix is unrolled, with a path for each length of row:
 *
 *   for (Index k = start(i); k < start(i + 1); ++k) sum += entries(k) * x(columns(k));
 *
 * That gathers every entry, and checks each for being in range. So the sum is made a nested fold
 * again, which executors know as a sparse product. */
#ifndef ADFOLD_TRACE_ROWS_H
#define ADFOLD_TRACE_ROWS_H

#include "trace/plan.h"

/* If a symbol is the length of such rows, or its negative, replaces their sums in the effects'
 * values and in the results. */
void adf_fold_sparse_rows(adf_tracer *t, adf_loop_plan *plan, adf_symbol *difference);

#endif
