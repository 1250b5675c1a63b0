/* What every threaded loop of the library shares. */
#ifndef ADFOLD_TAPE_BASE_THREADS_H
#define ADFOLD_TAPE_BASE_THREADS_H

#include <fenv.h>
#include <omp.h>
#include <stdbool.h>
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

/* The size of the team for a loop that can use `busy` of the `allowed` threads. GCC's runtime ends
 * the threads that a smaller team leaves out, and creates them again for the next larger one, which
 * takes longer than most loops do. So a team has one thread or all. */
static inline int adf_team_for(int64_t busy, int allowed) { return busy > 1 ? allowed : 1; }

#if defined(__x86_64__) && defined(__GLIBC__)
/* Saving and loading the whole environment takes as long as a small gradient. But traps are nearly
 * always masked already, and then only the flags need to be put back. */
enum { ADF_X87_EXCEPTIONS = 0x3f, ADF_SSE_MASKS = 0x1f80 };

static inline void adf_read_float_state(fenv_t *state) {
  __asm__ volatile("fnstcw %0\n\tfnstsw %1\n\tstmxcsr %2"
                   : "=m"(state->__control_word), "=m"(state->__status_word), "=m"(state->__mxcsr)
                   :
                   : "memory");
}

static inline bool adf_masks_all_traps(const fenv_t *state) {
  return (state->__control_word & ADF_X87_EXCEPTIONS) == ADF_X87_EXCEPTIONS &&
         (state->__mxcsr & ADF_SSE_MASKS) == ADF_SSE_MASKS;
}

/* Traps belong to a thread, so each thread of a team masks and restores its own. */
static inline fenv_t adf_mask_traps(void) {
  fenv_t saved = {0}, whole;
  adf_read_float_state(&saved);
  if (!adf_masks_all_traps(&saved)) feholdexcept(&whole);
  return saved;
}

static inline void adf_restore_traps(const fenv_t *saved) {
  fenv_t now;
  adf_read_float_state(&now);
  if (now.__control_word != saved->__control_word ||
      ((now.__status_word ^ saved->__status_word) & ADF_X87_EXCEPTIONS) != 0) {
    fegetenv(&now);
    now.__control_word = saved->__control_word;
    now.__status_word = saved->__status_word;
    now.__mxcsr = saved->__mxcsr;
    fesetenv(&now);
  } else if (now.__mxcsr != saved->__mxcsr) {
    __asm__ volatile("ldmxcsr %0" : : "m"(saved->__mxcsr) : "memory");
  }
}
#else
static inline fenv_t adf_mask_traps(void) {
  fenv_t saved;
  feholdexcept(&saved);
  return saved;
}

static inline void adf_restore_traps(const fenv_t *saved) { fesetenv(saved); }
#endif

#endif
