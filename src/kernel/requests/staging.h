/* A kernel's reads see its arrays as they were before it, so a store into an array that the kernel
 * also reads, or that other passes follow, needs a copy of that array. For a few points of a large
 * array it is cheaper to copy the points: their values and indices are staged in small arrays
 * first, and stored in place after all the kernel's other work. */
#ifndef ADFOLD_KERNEL_REQUESTS_STAGING_H
#define ADFOLD_KERNEL_REQUESTS_STAGING_H

#include "kernel/requests/stores.h"

/* Finds the stores that are worth it, stages their values, and sets their `is_deferred`. `chosen`
 * is room for a pointer to each item. */
void adf_stage_small_stores(adf_workspace *workspace, int count, adf_store_item *items,
                            bool is_one_pass, adf_store_item **chosen);

#endif
