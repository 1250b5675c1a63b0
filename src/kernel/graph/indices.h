/* Ranges, index arithmetic and reads, as nodes. */
#ifndef ADFOLD_KERNEL_GRAPH_INDICES_H
#define ADFOLD_KERNEL_GRAPH_INDICES_H

#include "kernel/graph/graph.h"

static inline bool adf_fits_an_index(int64_t number) {
  return number >= -ADF_LARGEST_INDEX && number <= ADF_LARGEST_INDEX;
}

static inline ad_index adf_failed_index(ad_status status) {
  return (ad_index){0, adf_failed_id(status)};
}

static inline ad_index adf_constant_index(double number) {
  return fabs(number) <= (double)ADF_LARGEST_INDEX ? (ad_index){(int64_t)number, 0}
                                                   : adf_failed_index(AD_ERROR_LIMIT);
}

adf_node *adf_axis_node(adf_workspace *workspace, int64_t extent);

/* One that is live in [bounds[0], bounds[1]). */
adf_node *adf_ragged_axis_node(adf_workspace *workspace, int64_t extent, adf_node *const *bounds);

/* Where a ragged axis is live. Null for any other. */
adf_node *adf_axis_mask(adf_workspace *workspace, adf_node *axis);

adf_node *adf_node_of_index(adf_workspace *workspace, ad_index index);
ad_index adf_index_of_node(adf_workspace *workspace, adf_node *node);

/* An index modulo a positive period. */
adf_node *adf_wrap_node(adf_workspace *workspace, adf_node *index, int64_t period);

/* ad_wrap and ad_index_div, for a divisor that is a plain number in an index. */
ad_index adf_wrap_by_index(ad_index index, ad_index period);
ad_index adf_div_by_index(ad_index index, ad_index divisor);

/* Enters the workspace of whichever index has one. */
adf_visit adf_enter_by_indices(ad_index i, ad_index j, const char *caller);

/* The node of a range, whose `axis` is set. Any other index fails the call. */
adf_node *adf_node_of_range(adf_workspace *workspace, ad_index range);

/* node + distance, and node * factor. */
adf_node *adf_shifted_node(adf_workspace *workspace, adf_node *node, int64_t distance);
adf_node *adf_scaled_node(adf_workspace *workspace, adf_node *node, int64_t factor);

/* x, kept within [0, high]. */
adf_node *adf_clamped_node(adf_workspace *workspace, adf_node *x, int64_t high);

/* The handle of an array of doubles, which carries no error. */
adf_node *adf_node_of_array(adf_workspace *workspace, ad_array array);

/* A handle for a version of an array. It takes over one of the references that the caller counted
 * as readers, even if it fails, and goes stale when any of the anchors does. */
adf_node *adf_array_node(adf_workspace *workspace, adf_data *data, int anchor_count,
                         adf_node *const *anchors);

/* An element of an array. `fault` may be null, or is added to the read's own. */
adf_node *adf_read_node(adf_workspace *workspace, adf_node *array, adf_node *const *indices,
                        adf_node *fault);

/* The same for any version, at indices that are known to be in range. */
adf_node *adf_proven_read_node(adf_workspace *workspace, adf_node *array, adf_data *data,
                               adf_node *const *indices);

/* An element of a user's array or index map. */
adf_node *adf_user_read_node(adf_workspace *workspace, ad_array array, int count,
                             const ad_index *indices);

/* Evaluates a read at constant indices, and gives its value as a scalar node. Any other read is
 * returned as it is. */
adf_node *adf_settle(adf_workspace *workspace, adf_node *read);

#endif
