/* Gives results their derivatives, once each term's partial is known. */
#ifndef ADFOLD_REDUCERS_ARRAYS_LINEAR_H
#define ADFOLD_REDUCERS_ARRAYS_LINEAR_H

#include "reducers/arrays/call.h"
#include "tape/batch/batch.h"

/* Adds `partial` times the derivative of x to that of `sum`, by an ordinary operation, and keeps
 * the number of `sum`. Neither is a node. A zero partial records nothing, but x is still checked.
 */
ad_real adf_add_derivative(ad_real sum, double partial, ad_real x);

/* The sum of the terms' tangents, each times its partial. */
double adf_tangent_of(int64_t count, adf_terms terms, const double *partials);

/* How an entry is swept in one direction, and in a batch of them. */
typedef struct adf_linear_rules {
  ad_status (*reverse)(ad_sweep *sweep, void *data);
  adf_batch_rules batches;
} adf_linear_rules;

/* Begins an entry with `count` inputs. A small entry is swept beside other lanes, and a large one
 * alone, on all threads. Its data is `data_bytes` of the tape's memory, for the caller to fill. */
ad_status adf_linear_entry(const adf_call *call, const adf_linear_rules *rules, size_t data_bytes,
                           int64_t count, adf_entry **entry);

/* Binds the inputs, each with its partial, or with 1 if `partials` is null, and commits. */
ad_status adf_linear_commit(adf_entry *entry, const ad_real *x, const double *partials,
                            int64_t output_count);

/* Those of an entry with one output and no data. */
extern const adf_linear_rules adf_rules_of_one_sum;

/* The output of an entry that was committed with the given status. */
static inline ad_real adf_linear_output(const adf_entry *entry, ad_status status, int64_t output,
                                        double value) {
  return status == AD_OK ? adf_entry_output(entry, output, value) : adf_error_value(value, status);
}

#endif
