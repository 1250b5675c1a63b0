/* External functions: code that adfold does not see into goes on the tape as one entry with its own
 * derivative. For a solver, see solvers.h. */
#ifndef ADFOLD_EXTERNAL_H
#define ADFOLD_EXTERNAL_H

#include <adfold/real.h>
#include <stddef.h>

/* What a reverse callback sees of a sweep. It is valid during that call, on that thread. */
typedef struct ad_sweep ad_sweep;

/* The reverse callback may run on any thread, beside other callbacks. Without this flag, callbacks
 * run one at a time, on the thread that called ad_backward, in the reverse order of recording. */
enum { AD_EXTERNAL_THREAD_SAFE = 1 };

/* Set `size` to sizeof(ad_external). A callback that is null marks a mode as unsupported. A
 * callback that returns an error fails the sweep, or the outputs, with that status. */
typedef struct ad_external {
  size_t size;
  const char *name; /* for messages */
  /* Reads the outputs' adjoints and adds to the inputs'. It runs once in each sweep, even where all
   * of those are zero, with floating-point traps masked. */
  ad_status (*reverse)(ad_sweep *sweep, void *data);
  /* Writes every output's tangent, given every input's. */
  ad_status (*forward)(const double *input_tangents, double *output_tangents, void *data);
  void (*destroy)(void *data);
  uint64_t flags;
  /* For second derivatives: `forward` once more, on ad_real, so that it can be differentiated. It
   * writes every output's slope, given the inputs, the outputs and every input's slope. It may use
   * any operation, and other external functions. It runs before ad_external_call returns. */
  ad_status (*slopes)(const ad_real *inputs, const ad_real *outputs, const ad_real *input_slopes,
                      ad_real *output_slopes, void *data);
} ad_external;

/* Makes `outputs`, whose numbers the caller has computed as `values`, a function of `inputs`. The
 * inputs set the mode. The struct is copied, and the two arrays may overlap.
 *
 * The call takes ownership of `data`, whether or not it succeeds: `destroy` runs exactly once, at
 * the tape's reset or destruction if the call was recorded, and else before the call returns. On
 * failure the outputs have their values, and carry the error. */
AD_API ad_status ad_external_call(const ad_external *function, int64_t input_count,
                                  const ad_real *inputs, int64_t output_count, const double *values,
                                  ad_real *outputs, void *data);

/* The adjoint of an output. An index out of range fails the sweep. */
AD_API double ad_sweep_output_adjoint(ad_sweep *sweep, int64_t output);

/* The adjoints of all outputs, in order. They are the sweep's, and last as long as it does. */
AD_API const double *ad_sweep_output_adjoints(ad_sweep *sweep);

/* Adds to the adjoint of an input. An index out of range fails the sweep. */
AD_API void ad_sweep_add_input_adjoint(ad_sweep *sweep, int64_t input, double adjoint);

/* Adds adjoints[k] to the adjoint of input k, for every input, on the tape's threads. */
AD_API void ad_sweep_add_input_adjoints(ad_sweep *sweep, const double *adjoints);

/* Notes a cause on the tape of the value with this id, and returns the id of an error. */
AD_API uint64_t ad_detail_refuse_v2(uint64_t source, ad_status status, const char *cause);

#endif
