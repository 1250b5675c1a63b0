/* What every threaded loop of the library shares. */
#ifndef ADFOLD_TAPE_BASE_THREADS_H
#define ADFOLD_TAPE_BASE_THREADS_H

#include <fenv.h>
#include <omp.h>
#include <stdint.h>

enum { ADF_MAX_THREADS = 4096 };

/* Elements that are worth waking a thread for, in a loop that does little with each. */
enum { ADF_GRAIN = 1 << 14 };

static inline int64_t adf_lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t adf_greater(int64_t a, int64_t b) { return a > b ? a : b; }

/* How many pieces of `size` cover `count`. */
static inline int64_t adf_pieces(int64_t count, int64_t size) {
  return count / size + (count % size > 0);
}

/* Traps belong to a thread, so each thread of a team masks and restores its own. */
static inline fenv_t adf_mask_traps(void) {
  fenv_t saved;
  feholdexcept(&saved);
  return saved;
}

static inline void adf_restore_traps(const fenv_t *saved) { fesetenv(saved); }

#endif
