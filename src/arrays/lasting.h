/* The arrays that survive resets: index maps and detached ones. Their ids have a list of their own.
 */
#ifndef ADFOLD_ARRAYS_LASTING_H
#define ADFOLD_ARRAYS_LASTING_H

#include "arrays/data.h"

enum { ADF_KIND_LASTING = 10 };

static inline bool adf_is_lasting(uint64_t id) { return adf_kind(id) == ADF_KIND_LASTING; }

/* The tape that owns one, or null if it is gone. */
ad_tape *adf_lasting_tape(uint64_t id);

/* One that this workspace may read. Null fails the call. */
adf_data *adf_lasting_find(adf_workspace *workspace, uint64_t id);

/* Ends a call that makes one. It takes over the data's one reader. */
ad_array adf_leave_with_lasting(const adf_visit *visit, adf_data *data);

/* Gives an id the contents of another, which is released. */
void adf_lasting_replace(adf_workspace *workspace, uint64_t id, uint64_t other);

void adf_lasting_release(adf_workspace *workspace, uint64_t id);
void adf_lasting_clear(adf_workspace *workspace);

#endif
