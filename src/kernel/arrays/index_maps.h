/* Integer arrays, and detached ones. They survive resets, so their ids have a list of their own. */
#ifndef ADFOLD_KERNEL_ARRAYS_INDEX_MAPS_H
#define ADFOLD_KERNEL_ARRAYS_INDEX_MAPS_H

#include "kernel/arrays/data.h"

enum { ADF_KIND_INDEX_MAP = 10 };

static inline bool adf_is_index_map(uint64_t id) { return adf_kind(id) == ADF_KIND_INDEX_MAP; }

/* The tape that owns a map, or null if it is gone. */
ad_tape *adf_index_map_tape(uint64_t id);

/* A map that this workspace may read. Null fails the call. */
adf_data *adf_index_map_find(adf_workspace *workspace, uint64_t id);

/* Ends a call that makes an array which survives resets. It takes over the data's one reader. */
ad_array adf_leave_with_listed(const adf_visit *visit, adf_data *data);

void adf_index_map_release(adf_workspace *workspace, uint64_t id);
void adf_index_maps_clear(adf_workspace *workspace);

#endif
