/* Several directions in one pass over a recording, forward or in reverse, for a code that owns its
 * tape. For a whole function, see ad_jacobian_matrix and ad_matrix_jacobian.
 *
 * Inputs and outputs are lists of buffers, of scalars or of arrays. A direction has one number for
 * each of their elements, in order, with an array's by rows. The directions follow each other, in
 * the host's memory, and what a call reads must not overlap what it writes. An input is a scalar
 * from ad_input or its kin, or an array that was given a gradient and has not been stored into;
 * keep an ad_array_copy of one that will be.
 *
 * Like ad_backward, each call can be repeated, and recording can go on afterwards. On failure all
 * that it writes is NaN. */
#ifndef ADFOLD_MANY_H
#define ADFOLD_MANY_H

#include <adfold/checkpoint.h>

/* Writes the outputs' tangents in so many directions, given the inputs'. Inputs that are not listed
 * stay put. A recording with an external function, a solve, a checkpointed loop or a message gives
 * AD_ERROR_UNSUPPORTED. */
AD_API ad_status ad_forward_many(ad_tape *tape, int64_t directions, int64_t input_count,
                                 const ad_buffer *inputs, const double *tangents,
                                 int64_t output_count, const ad_buffer *outputs, double *products);

/* Writes the inputs' adjoints for so many sets of the outputs' seeds. A watched scalar may be among
 * the inputs. It takes any recording: one with those four is swept once for each direction.
 * Afterwards ad_adjoint gives NaN, and the gradients that inputs were given hold nothing of use. */
AD_API ad_status ad_backward_many(ad_tape *tape, int64_t directions, int64_t output_count,
                                  const ad_buffer *outputs, const double *seeds,
                                  int64_t input_count, const ad_buffer *inputs, double *adjoints);

#endif
