/* Transposed maps: for each value of an index, the points at which it has that value, in order. An
 * index that depends only on counters and index maps never changes, so its list is kept. */
#ifndef ADFOLD_EXECUTORS_CUDA_LISTS_H
#define ADFOLD_EXECUTORS_CUDA_LISTS_H

#include "executors/cuda/launch.h"

typedef struct adf_gpu_list {
  int64_t rows, entries;
  bool omits_padding;   /* it has only the points that are live */
  bool has_shared_rows; /* some row has several entries */
  /* Row r has the entries [starts[r], starts[r + 1]) of `order`, which are row-major positions
   * along the index's axes. If the index only ever rises, `order` is null: each entry is its own
   * position. */
  int32_t *starts, *order;

  struct adf_gpu_list *next;
  const void *map; /* the buffer of an index map that it was made from, or null */
  size_t name_bytes;
  char name[];
} adf_gpu_list;

/* The list for an instruction. It is null if a value is negative or not below `most_rows`, or if a
 * row is too long for one thread. It lasts at least until the next call below. */
ad_status adf_gpu_list_for(const adf_gpu_pass *pass, int32_t key, int64_t most_rows,
                           const adf_gpu_list **list);

/* Frees all lists but the `kept` that were used last, and in any case those of a map's buffer. */
void adf_gpu_drop_lists(adf_engine *engine, int kept, const void *buffer);

#endif
