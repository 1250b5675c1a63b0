/* A max or a min of many points into one element. It takes one pass, and a device keeps the result,
 * so that a time loop with a max in each step need not wait for the host. */
#ifndef ADFOLD_KERNEL_REQUESTS_EXTREMES_H
#define ADFOLD_KERNEL_REQUESTS_EXTREMES_H

#include "kernel/requests/stores.h"

/* True for AD_MAX or AD_MIN over axes that span some points. */
bool adf_is_extreme(const ad_reducer *reducer, const adf_axes *axes);

/* Such a fold, as a node that depends on no range. */
adf_node *adf_extreme_node(adf_workspace *workspace, const ad_reducer *reducer,
                           const adf_axes *axes, adf_node *term);

/* The same for a store whose place is the same at every point, which runs on `array`. */
bool adf_is_extreme_into_one(const adf_store_item *item);
void adf_store_extreme(adf_workspace *workspace, const adf_store_item *item, adf_node *array);

#endif
