/* Copies expressions, with other nodes in place of some of their own. */
#ifndef ADFOLD_KERNEL_GRAPH_SUBSTITUTION_H
#define ADFOLD_KERNEL_GRAPH_SUBSTITUTION_H

#include "kernel/graph/graph.h"

/* Gives the node that stands for another, or null to keep that. It is given the substitutes of the
 * node's operands. It may make nodes, but not run kernels, and a substitute must stay within the
 * bounds of the node that it replaces. */
typedef adf_node *(*adf_substitute_rule)(void *data, const adf_node *node,
                                         adf_node *const *operands);

/* Replaces each root, which may be null, with its copy. Faults and the bounds of ragged axes are
 * copied too, and what no substitute reaches is shared. */
bool adf_substitute(adf_workspace *workspace, int count, adf_node **roots, adf_substitute_rule rule,
                    void *data);

#endif
