/* See counters.h. */
#include "trace/counters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "tape/ids.h"
#include "trace/frames.h"

/* Another thread may count in a variable on this stack too, but not in step with so many runs. */
enum { RUNS_OF_PROOF = 12, MOST_BYTES = 1 << 15 };

/* Only the unwinder knows where the frames end, and thread-local storage may lie right above. */
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *tracer) {
  adf_tracer *t = tracer;
  const uintptr_t end = _Unwind_GetCFA(frame);
  if (end <= t->caller_frame) return _URC_NO_REASON;
  t->caller_bytes = end - t->caller_frame < MOST_BYTES ? end - t->caller_frame : MOST_BYTES;
  return t->caller_bytes < MOST_BYTES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A real that serves as scratch space gets a new id in each run. */
static bool is_id(const adf_tracer *t, uint64_t word) {
  return adf_serial(word) - t->base < ADF_MAX_IDS || adf_tape_of(word);
}

/* A step that is a multiple of 8 may be that of a pointer to fresh scratch space. */
static bool counts_as_integer(const uint64_t *history, int runs, int shift) {
  const uint32_t step = (uint32_t)((history[1] >> shift) - (history[0] >> shift));
  for (int run = 2; run < runs; run++)
    if ((uint32_t)((history[run] >> shift) - (history[run - 1] >> shift)) != step) return false;
  return step % 8 != 0;
}

/* Only numbers within 2^-255 to 2^256 are tried, so that no other bits can raise a trap. */
static bool counts_as_double(const uint64_t *history, int runs) {
  double sums[RUNS_OF_PROOF];
  memcpy(sums, history, (size_t)runs * sizeof *sums);
  for (int run = 0; run < runs; run++)
    if ((history[run] >> 52 & 0x7ff) - 0x300 >= 0x200) return false;
  const double step = sums[1] - sums[0];
  for (int run = 2; run < runs; run++)
    if (fabs(sums[run] - sums[run - 1] - step) > 1e-6 * fabs(step)) return false;
  return true;
}

static bool has_counter(const adf_tracer *t, size_t words, int runs) {
  const uint64_t *copies = t->caller_copies;
  for (size_t k = 0; k < words; k++) {
    if (copies[k] == copies[words + k] || is_id(t, copies[k])) continue;
    uint64_t history[RUNS_OF_PROOF] = {0};
    for (int run = 0; run < runs; run++) history[run] = copies[(size_t)run * words + k];
    if (counts_as_integer(history, runs, 0) || counts_as_integer(history, runs, 32) ||
        counts_as_double(history, runs))
      return true;
  }
  return false;
}

bool adf_suspects_counter(adf_tracer *t, int runs) {
  if (t->caller_bytes == 0) _Unwind_Backtrace(take_frame, t);
  const size_t words = t->caller_bytes / sizeof(uint64_t);
  if (words == 0) return false;
  if (!t->caller_copies) t->caller_copies = malloc(RUNS_OF_PROOF * words * sizeof(uint64_t));
  if (!t->caller_copies) {
    adf_fail_tracing(t, AD_ERROR_MEMORY, "there is no memory for copies of the stack");
    return false;
  }
  uint64_t *copy = t->caller_copies + (size_t)(runs - 1) * words;
  if (!adf_copy_stack(t->caller_frame, words * sizeof *copy, copy)) return false;
  if (runs > 1 && !has_counter(t, words, runs)) return false;
  if (runs < RUNS_OF_PROOF) return true;
  adf_fail_tracing(t, AD_ERROR_CHANGED,
                   "the body adds to a plain variable outside it, which would count the paths of "
                   "the tracing and not the points; make it a reduction, or take int64_t indices");
  return false;
}
