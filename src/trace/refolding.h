/* A plain inner loop is unrolled by its tracing. Where it is a sum of products, executors have
 * better routines, so it is made a nested fold again. The checks go by the reads as the body made
 * them, so this comes after their planning. */
#ifndef ADFOLD_TRACE_REFOLDING_H
#define ADFOLD_TRACE_REFOLDING_H

#include "trace/plan.h"

void adf_refold(adf_tracer *t, adf_loop_plan *plan);

/* True if the loop is large enough, and has room for one more axis. */
bool adf_refolding_pays(adf_tracer *t);

/* An axis just inside the loop's own. */
adf_symbol *adf_refolded_axis(adf_tracer *t, adf_symbol *begin, adf_symbol *end);

static inline bool adf_read_one_version(const adf_symbol *a, const adf_symbol *b) {
  return a->detail == b->detail && a->number.value == b->number.value;
}

/* An unrolled sum: `start`, plus or minus a fold. `start` is null if the symbol is none. */
typedef struct adf_refolded {
  adf_symbol *start, *fold;
  int operation;
} adf_refolded;

/* Replaces, in the effects' values and in the results, the sums that `find` knows. The tracer's
 * list must hold the needed symbols. */
void adf_replace_sums(adf_tracer *t, adf_loop_plan *plan,
                      adf_refolded (*find)(adf_tracer *t, adf_symbol *s, const void *data),
                      const void *data);

/* rows.c: if a symbol is the length of a CSR matrix's rows, or its negative, refolds their sums:
 *
 *   for (Index k = start(i); k < start(i + 1); ++k) sum += entries(k) * x(columns(k));
 */
void adf_fold_sparse_rows(adf_tracer *t, adf_loop_plan *plan, adf_symbol *difference);

/* dense_products.c: refolds the long sums of a dense matrix product:
 *
 *   for (int k = 0; k < n; k++) sum += a(i, k) * b(k, j);
 */
void adf_fold_dense_products(adf_tracer *t, adf_loop_plan *plan);

#endif
