/* Recognises a periodic neighbour that is written with a branch, as x[i + 1 < n ? i + 1 : 0]. */
#ifndef ADFOLD_TRACE_PERIODIC_H
#define ADFOLD_TRACE_PERIODIC_H

#include "trace/tracer.h"

/* One read at a wrapped index that equals select(condition, a, b), or null. Executors keep it
 * contiguous, and need no bounds check. */
adf_symbol *adf_periodic_read(adf_tracer *t, const adf_symbol *condition, adf_symbol *a,
                              adf_symbol *b);

#endif
