/* Kernels on a tape that has directed values (tape/directed.h). The graph holds their bases alone:
 * a scalar's node also names its directed value, and an array's version has a second array for its
 * slopes. Each request becomes an ordinary one just before it runs, so nothing below the front end
 * knows of second derivatives. */
#ifndef ADFOLD_KERNEL_SECOND_SECOND_H
#define ADFOLD_KERNEL_SECOND_SECOND_H

#include "kernel/requests/grouping.h"

/* adf_run on a tape with slopes: the same writes, and beside them those of the slopes. */
bool adf_run_with_slopes(adf_workspace *workspace, const adf_request *request);

/* adf_run on a tape that finds a pattern. */
bool adf_run_for_pattern(adf_workspace *workspace, const adf_request *request);

/* True if a node is made of a directed value, even if only by way of a comparison. */
bool adf_varies_with_inputs(adf_workspace *workspace, adf_node *node);

/* Runs a request on the bases alone. */
static inline bool adf_run_undirected(adf_workspace *workspace, adf_request request) {
  request.is_undirected = true;
  return adf_run(workspace, &request);
}

/* True for a scalar's node or a read that is directed. */
static inline bool adf_is_directed_leaf(const adf_node *node) {
  return node->kind == ADF_NODE_SCALAR
             ? node->directed != 0
             : node->kind == ADF_NODE_READ && adf_is_directed_data(node->data);
}

/* A bit for each operand from which a derivative reaches a node. */
static inline unsigned adf_carrying_operands(const adf_node *node) {
  if (node->kind == ADF_NODE_PRIMITIVE) return ~0U;
  return node->kind == ADF_NODE_OPERATION ? adf_differentiable_operands(node->operation) : 0;
}

/* Any node as an operand of the operations on ad_real. A scalar's then stands for its base. */
static inline ad_real adf_operand_for(const adf_workspace *workspace, const adf_node *node) {
  if (!node) return adf_failed_real(workspace->status);
  return (ad_real){NAN, 1, adf_id(AD_DETAIL_KIND_NODE, workspace->tape->base + node->serial)};
}

/* Those operations make their nodes as a user would. This makes them the library's own, with
 * numbers that are the same in every call. */
void adf_adopt_nodes(adf_workspace *workspace, uint64_t first_serial);

/* True if an array's handle alone keeps its version from being overwritten. */
static inline bool adf_has_one_handle(const adf_data *data) {
  return data->readers == 1 + data->recorded_readers;
}

/* In kinks.c. A fold that ends on a kink goes through its reducer's join, in which the direction
 * picks the side. */

/* True if a directed value's derivative reaches a node. */
bool adf_has_slope(adf_workspace *workspace, adf_node *node);

/* Takes one of a request's writes, which is a max that has a slope. */
void adf_take_max_with_slope(adf_workspace *workspace, const adf_request *request,
                             adf_write *write);

/* True if a built-in fold must be made of joins, for which this may replace the term. */
bool adf_ends_on_kink(adf_grouping *grouping, const ad_reducer *reducer, adf_node **term);

#endif
