/* Reductions of plain C arrays, which have no derivative: sum, product, min, max, argmin and
 * argmax. They run on the tape's executor and threads, record nothing, and give the same bits on
 * any number of threads.
 *
 * `x` is ordinary memory, or on cuda the device's, and holds at most 2^40 elements. `initial` is
 * null, or a starting value, which counts as an element before the first. A failure writes nothing
 * and harms nothing on the tape, whose message names the cause. */
#ifndef ADFOLD_PLAIN_H
#define ADFOLD_PLAIN_H

#include <adfold/reducers.h>
#include <adfold/tape.h>

/* Reduces with AD_SUM, AD_PROD, AD_MIN or AD_MAX. `result` may be `initial`.
 *
 * Integers of either width give an exact 64-bit result, or AD_ERROR_OVERFLOW if that does not fit.
 * Only the result counts: terms may overflow and cancel, and a zero makes any product 0. A product
 * of doubles likewise overflows or underflows only if its result does. A min or max is the first
 * NaN, if there is one. With no element, the result is 0, 1, or the far end of the elements' type.
 */
AD_API ad_status ad_plain_reduce_int32(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                       const int32_t *x, const int64_t *initial, int64_t *result);
AD_API ad_status ad_plain_reduce_int64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                       const int64_t *x, const int64_t *initial, int64_t *result);
AD_API ad_status ad_plain_reduce_float64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                         const double *x, const double *initial, double *result);

/* Argmax with AD_MAX, and argmin with AD_MIN: the index of the first NaN, or else of the first
 * winner. It is -1 if the array is empty, or if that element is `initial`. */
AD_API ad_status ad_plain_loc_int32(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                    const int32_t *x, const int64_t *initial, int64_t *where);
AD_API ad_status ad_plain_loc_int64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                    const int64_t *x, const int64_t *initial, int64_t *where);
AD_API ad_status ad_plain_loc_float64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                      const double *x, const double *initial, int64_t *where);

#endif
