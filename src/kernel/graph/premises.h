/* What follows for indices where some conditions hold, as in one arm of a select. A premise narrows
 * the counter of an axis. */
#ifndef ADFOLD_KERNEL_GRAPH_PREMISES_H
#define ADFOLD_KERNEL_GRAPH_PREMISES_H

#include "kernel/graph/graph.h"

/* True if a fault is 0 wherever a condition has this truth, as that of u[i - 1] is where i > 0. */
bool adf_excludes_fault(const adf_node *condition, bool truth, const adf_node *fault);

/* True if an index is its axis's counter plus one number, for all the counters in an interval. That
 * number goes into `shift`. */
bool adf_is_shift_within(const adf_node *index, const adf_node *axis, adf_interval counters,
                         double *shift);

/* Bounds on an index for those counters. */
adf_interval adf_bounds_within(const adf_node *index, const adf_node *axis, adf_interval counters);

#endif
