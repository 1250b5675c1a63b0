/* Integer arrays. They survive resets, so their ids come from a list of their own. */
#ifndef ADFOLD_KERNEL_INDEX_MAPS_H
#define ADFOLD_KERNEL_INDEX_MAPS_H

#include "kernel/data.h"

enum { ADF_KIND_INDEX_MAP = 10 };

static inline bool adf_is_index_map(uint64_t id) { return adf_kind(id) == ADF_KIND_INDEX_MAP; }

/* The tape that owns a map, or null if it is gone. */
ad_tape *adf_index_map_tape(uint64_t id);

/* A map that this workspace may read. Null fails the call. */
adf_data *adf_index_map_find(adf_workspace *workspace, uint64_t id);

void adf_index_map_release(adf_workspace *workspace, uint64_t id);
void adf_index_maps_clear(adf_workspace *workspace);

#endif
