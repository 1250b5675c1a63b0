/* An expression is computed again by every kernel that uses it. Where each fold's result goes into
 * the next fold's term, as in Sinkhorn's scaling, that makes each kernel repeat all before it. So
 * once an expression has been built on earlier kernels' for some generations, its old parts are
 * stored, and their nodes become reads. */
#ifndef ADFOLD_KERNEL_REQUESTS_CHAINS_H
#define ADFOLD_KERNEL_REQUESTS_CHAINS_H

#include "kernel/graph/graph.h"

/* For a user's term, which may be anything, before a call has made nodes of its own. */
void adf_shorten_chains(const adf_visit *visit, ad_real term);

#endif
