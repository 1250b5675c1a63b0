/* Merges the effects of a fork's two arms into one list, with selects on its condition. */
#ifndef ADFOLD_TRACE_MERGE_H
#define ADFOLD_TRACE_MERGE_H

#include "trace/tracer.h"

/* Orders the last effects, from `first` on, and joins those that are alike. */
void adf_sort_effects(adf_tracer *t, size_t first);

/* The true arm's effects are followed by the false arm's, which start at `second` and are the last.
 * Both are sorted, and so is what replaces them. The log must still reach the fork. */
void adf_merge_arms(adf_tracer *t, const adf_fork *fork, size_t second, bool is_second_dead_end);

#endif
