/* See slabs.h. */
#include "tape/base/slabs.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tape/base/pool.h"

enum { SLAB_PAGES = 9, SLAB_BYTES = SLAB_PAGES * ADF_HUGE_PAGE };

struct adf_slab {
  _Alignas(ADF_CACHE_LINE) size_t used;
  size_t holders;
  bool is_touched;
};

void *adf_slab_cut(adf_slab **current, size_t bytes) {
  adf_slab *slab = *current;
  if (!slab || bytes > SLAB_BYTES - slab->used) {
    void *memory = NULL;
    if (posix_memalign(&memory, ADF_HUGE_PAGE, SLAB_BYTES) != 0) return NULL;
    madvise(memory, SLAB_BYTES, MADV_HUGEPAGE);
    if (slab) adf_slab_return(slab, NULL, 0);
    *(*current = slab = memory) = (adf_slab){sizeof *slab, 1, false};
  }
  slab->holders++;
  slab->used += bytes;
  return (char *)slab + slab->used - bytes;
}

void adf_slab_touch(adf_slab *slab, int threads) {
  if (slab->is_touched) return;
  slab->is_touched = true;
#pragma omp parallel for num_threads(threads)
  for (size_t page = (slab->used + ADF_HUGE_PAGE - 1) / ADF_HUGE_PAGE; page < SLAB_PAGES; page++)
    ((volatile char *)slab)[page * ADF_HUGE_PAGE] = 0;
}

/* One piece that lasts must not keep a whole slab in memory, so the others' pages go at once. */
void adf_slab_return(adf_slab *slab, void *piece, size_t bytes) {
  if (--slab->holders == 0) {
    free(slab);
    return;
  }
  size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)piece % page;
  if (bytes >= before + page)
    madvise((char *)piece + before, (bytes - before) / page * page, MADV_DONTNEED);
}
