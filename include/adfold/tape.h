/* Reverse mode. A tape records whatever is computed from its inputs, on any thread, and a sweep
 * gives the adjoints. There is no current tape: a value knows its own.
 *
 * Any number of threads may record on a tape at once. Only a sweep, a reset and destruction need
 * the other threads to have finished with that tape. */
#ifndef ADFOLD_TAPE_H
#define ADFOLD_TAPE_H

#include <adfold/real.h>
#include <stddef.h>

/* A recording, and the workspace of loops and kernels in every mode. It is opaque. */
typedef struct ad_tape ad_tape;

/* Set `size` to sizeof(ad_tape_options). Zero in any other field means its default. */
typedef struct ad_tape_options {
  size_t size;
  int threads;          /* for all that the library runs; the default is OpenMP's current count */
  bool check_borrowed;  /* fail a sweep for any change to a borrowed array, even a harmless one */
  bool trace_origins;   /* find where NaNs and infinities are born, slowly: see debug.h */
  const char *executor; /* auto, simd, jit, cuda or reference; null is $ADFOLD_EXECUTOR, or auto */
  size_t memory_limit;  /* bytes of host memory, past which work fails with AD_ERROR_MEMORY */
  int device;           /* for cuda: the GPU, as cudaSetDevice numbers them */
  void *stream;         /* for cuda: a cudaStream_t of that GPU, which outlives the tape */
  bool accept_ties;     /* differentiate a branch at an exact tie as it ran: no AD_ERROR_BRANCH */
  bool report_branches; /* count the comparisons at or near their boundary, slowly: see debug.h */
  double branch_margin; /* how near that is; the default is 1e-6 */
  bool require_tracing; /* fail a loop whose body takes indices and cannot be traced */
} ad_tape_options;

/* Where a user's buffers lie. The cuda executor takes either, and the others only the host's. */
typedef enum ad_memory { AD_MEMORY_HOST, AD_MEMORY_DEVICE } ad_memory;

/* Makes a tape, which the caller destroys. `options` may be null, and is copied. Returns null if
 * memory ran out or too many tapes are alive. With bad options, everything done on the tape fails,
 * and its message says why. */
AD_API ad_tape *ad_tape_create(const ad_tape_options *options);

/* Frees a tape. Its values keep their numbers, and are stale from then on. Null is ignored. */
AD_API void ad_tape_destroy(ad_tape *tape);

/* Forgets the recording and any failure, and keeps the memory for the next recording. The old
 * values, arrays and indices are stale from then on. Null is ignored. */
AD_API void ad_tape_reset(ad_tape *tape);

/* The host memory that the current recording holds, adjoints included. 0 for null. */
AD_API size_t ad_tape_bytes(const ad_tape *tape);

/* The most host memory that the tape has held at once, for any purpose. 0 for null. */
AD_API size_t ad_tape_peak_bytes(const ad_tape *tape);

/* What made the last failed sweep fail or, before that, the first failure since the reset: its
 * first cause and the cure. "" if there is none. The tape owns the text until its next reset. */
AD_API const char *ad_tape_message(const ad_tape *tape);

/* A new variable, by which derivatives are wanted. On failure it carries the error. */
AD_API ad_real ad_input(ad_tape *tape, double value);

/* Makes x[k] an input with values[k], for k below count, on the tape's threads. */
AD_API ad_status ad_inputs(ad_tape *tape, int64_t count, const double *values, ad_real *x);

/* As ad_inputs, and each sweep until the next reset also writes these inputs' adjoints to
 * `gradient`, or NaN if it fails. That is faster than ad_adjoints, and x may be overwritten
 * meanwhile. A sweep fails if `gradient` overlaps another input's, or a borrowed array. */
AD_API ad_status ad_inputs_with_gradient(ad_tape *tape, int64_t count, const double *values,
                                         ad_real *x, double *gradient);

/* Sweeps the tape from `output`, starting from zero adjoints. It can be repeated, and recording can
 * go on afterwards. Returns the error that `output` carries, if any. A constant has gradient 0. */
AD_API ad_status ad_backward(ad_tape *tape, ad_real output);

/* As ad_backward, for the sum of seeds[k] times outputs[k]: a vector-Jacobian product. */
AD_API ad_status ad_backward_seeded(ad_tape *tape, int64_t count, const ad_real *outputs,
                                    const double *seeds);

/* The derivative of the last sweep's output by x. It is NaN unless that sweep succeeded and x is an
 * input of this tape or comes from ad_watch. So an input that the model has overwritten, even with
 * a constant, gives NaN: keep a copy of it, or use ad_inputs_with_gradient. */
AD_API double ad_adjoint(const ad_tape *tape, ad_real x);

/* Sets adjoints[k] to the adjoint of x[k], for k below count, on the tape's threads. Fails if any
 * has none; those are NaN. */
AD_API ad_status ad_adjoints(ad_tape *tape, int64_t count, const ad_real *x, double *adjoints);

/* The rest makes ad_input inline. */

AD_DETAIL_INLINE ad_real ad_detail_input(ad_tape *tape, double value) {
  ad_detail_lane *lane = ad_detail_lane_v2;
  if (AD_DETAIL_UNLIKELY(__atomic_load_n(&lane->tape, __ATOMIC_RELAXED) != tape || !tape ||
                         lane->next_input == lane->end_input))
    return ad_detail_make(value, 1.0, ad_detail_input_v2(tape));
  uint64_t id = lane->next_input;
  lane->next_input = id + AD_DETAIL_ID_STEP;
  return ad_detail_make(value, 1.0, id);
}

#define ad_input(tape, ...) ad_detail_input(tape, __VA_ARGS__)

#endif
