/* Versions of an array that share one buffer. A recorded kernel needs the version that it read, so
 * a later store would have to copy the whole array. A small store works in place instead, and saves
 * a patch: the elements that it touches, before and after. A sweep applies the patches backwards to
 * get each version that it needs, and at its end forwards again. So outside a sweep the buffer
 * always holds the newest version. */
#ifndef ADFOLD_ARRAYS_HISTORY_H
#define ADFOLD_ARRAYS_HISTORY_H

#include "arrays/data.h"

/* True if saving the elements at so many points is cheaper than copying the array. */
static inline bool adf_is_small_store(int64_t points, int64_t elements) {
  enum { FEWEST_ELEMENTS = 1024, ELEMENTS_FOR_A_POINT = 8 };
  return elements >= FEWEST_ELEMENTS && points <= elements / ELEMENTS_FOR_A_POINT;
}

/* True if only a store's handle and recorded kernels read a version, and it owns its buffer. */
static inline bool adf_can_patch(const adf_data *old) {
  return old->values && !old->lent && !old->tangents && old->readers == 1 + old->recorded_readers;
}

/* Makes `next` the newest version in the buffer of `old`. False fails the call, as it does below.
 */
bool adf_history_extend(adf_data *old, adf_data *next);

/* Before the store that makes the newest version: saves the elements at some row-major positions,
 * of which those below 0 are skipped. It becomes a reader of `positions`. */
bool adf_history_save(adf_data *next, adf_data *positions);

/* After that store. It ignores a version that has no history. */
bool adf_history_commit(const adf_data *old, const adf_data *next);

/* In a sweep: makes a version's buffer hold that version. */
bool adf_history_recall(const adf_data *data);

/* Ends a sweep, even one that failed. */
void adf_histories_restore(adf_workspace *workspace);

/* For a version that has lost its last reader. The last one to leave frees the buffer. */
void adf_history_leave(adf_data *data);

#endif
