/* Finds a plain counter or sum that a body adds to and never reads, as in `if (h(i) > 0) wet++`. It
 * would count the runs of the tracing and not the points, and no symbol shows that. So the stack of
 * the loop's caller is compared between runs of one path. Scratch space stays as it is from one run
 * to the next, where a counter takes the same step each time. */
#ifndef ADFOLD_TRACE_COUNTERS_H
#define ADFOLD_TRACE_COUNTERS_H

#include "trace/tracer.h"

/* Call it after each run of a path of the outermost body. True if the path must run once more to
 * decide. If it finds a counter, the tracing fails. */
bool adf_suspects_counter(adf_tracer *t, int runs);

#endif
