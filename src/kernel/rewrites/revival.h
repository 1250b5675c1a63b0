/* The way back from a captured kernel to nodes, over other axes of the same extents. The kernel has
 * no fault and calls no primitive. */
#ifndef ADFOLD_KERNEL_REWRITES_REVIVAL_H
#define ADFOLD_KERNEL_REWRITES_REVIVAL_H

#include "kernel/requests/request.h"
#include "runtime/kernel.h"

/* True if one of the kernel's reads or places is sure to have these indices at every point. */
bool adf_has_indices(const adf_kernel *kernel, const adf_term *element, const adf_axes *axes,
                     adf_node *const *indices);

typedef struct adf_revival {
  const adf_kernel *kernel;
  adf_node **nodes;   /* by term */
  adf_node **handles; /* by array: new ones, of the sources and of the targets' old versions */
} adf_revival;

/* The caller releases the new nodes. False fails the call, and leaves nothing to end. */
bool adf_revive(adf_revival *revival, const adf_kernel *kernel, const adf_axes *axes);
void adf_revival_end(const adf_revival *revival);

/* A read of the element that a store writes, in its old version. */
adf_node *adf_revived_place(const adf_revival *revival, const adf_output *store);

#endif
