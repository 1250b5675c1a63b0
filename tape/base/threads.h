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

typedef struct adf_float_state {
  uint16_t control, status;
  uint32_t sse;
} adf_float_state;

static inline adf_float_state adf_read_float_state(void) {
  uint16_t control, status;
  uint32_t sse;
  __asm__ volatile("fnstcw %0\n\tfnstsw %1\n\tstmxcsr %2"
                   : "=m"(control), "=a"(status), "=m"(sse)
                   :
                   : "memory");
  return (adf_float_state){control, status, sse};
}

/* Traps belong to a thread, so each thread of a team masks and restores its own. */
static inline fenv_t adf_mask_traps(void) {
  const adf_float_state now = adf_read_float_state();
  if ((now.control & ADF_X87_EXCEPTIONS) != ADF_X87_EXCEPTIONS ||
      (now.sse & ADF_SSE_MASKS) != ADF_SSE_MASKS) {
    fenv_t whole;
    feholdexcept(&whole);
  }
  return (fenv_t){.__control_word = now.control, .__status_word = now.status, .__mxcsr = now.sse};
}

static inline void adf_restore_traps(const fenv_t *saved) {
  const adf_float_state now = adf_read_float_state();
  const uint32_t sse = saved->__mxcsr;
  if (now.control != saved->__control_word ||
      ((now.status ^ saved->__status_word) & ADF_X87_EXCEPTIONS) != 0) {
    fenv_t whole;
    fegetenv(&whole);
    whole.__control_word = saved->__control_word;
    whole.__status_word = saved->__status_word;
    whole.__mxcsr = sse;
    fesetenv(&whole);
  } else if (now.sse != sse) {
    __asm__ volatile("ldmxcsr %0" : : "m"(sse) : "memory");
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
