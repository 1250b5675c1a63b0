/* Arrays, which kernels read and write. An array belongs to a tape, in every mode, and lives until
 * it is released or the tape is reset. Errors travel with arrays as they do with values. */
#ifndef ADFOLD_ARRAY_H
#define ADFOLD_ARRAY_H

#include <adfold/detail/lists.h>
#include <adfold/limits.h>
#include <adfold/tape.h>

/* A handle, which is plain data. Its field is private. */
typedef struct ad_array {
  uint64_t id;
} ad_array;

/* An array's extents, and the layout of the user's buffers for it. Strides count elements, and may
 * be negative, or 0 to repeat an element. But if all are 0 the buffers are dense and row-major, so
 * to repeat one element everywhere, use ad_shape_strided. All-zero bytes are rank 0. */
typedef struct ad_shape {
  int rank;
  ad_memory memory;
  int64_t extents[AD_MAX_RANK];
  int64_t strides[AD_MAX_RANK];
} ad_shape;

/* A dense shape, as in ad_shape(rows, columns). */
#define ad_shape(...) \
  ad_detail_shape(AD_DETAIL_REST_COUNT(0, __VA_ARGS__), AD_DETAIL_REST((int64_t), 0, __VA_ARGS__))

/* A shape with one stride for each extent, as in ad_shape_strided(ad_shape(rows, columns), 1,
 * rows). The strides hold as they are given, even if all are 0. */
#define ad_shape_strided(shape, ...) ad_detail_strided(shape, ad_shape(__VA_ARGS__))

/* A shape whose buffers are in the memory of the tape's GPU. The library reads and writes them in
 * the order of the tape's stream, and does not wait for that. */
AD_DETAIL_INLINE ad_shape ad_shape_on_device(ad_shape shape) {
  shape.memory = AD_MEMORY_DEVICE;
  return shape;
}

/* An input, copied from `values`. Each sweep overwrites `gradient`, with NaN if it fails, so that
 * buffer must last until the last one. If `gradient` is null, the array is a constant. */
AD_API ad_array ad_array_input(ad_tape *tape, ad_shape shape, const double *values,
                               double *gradient);

/* As ad_array_input, without the copy: `values` must not change or go until the array's last use
 * and the last sweep. A change never gives a wrong gradient: the sweep fails with AD_ERROR_CHANGED
 * if it would. */
AD_API ad_array ad_array_borrow(ad_tape *tape, ad_shape shape, const double *values,
                                double *gradient);

/* A copy of `values`, with no derivative. */
AD_API ad_array ad_array_constant(ad_tape *tape, ad_shape shape, const double *values);

/* An array of duals, for forward mode. Both buffers are copied. */
AD_API ad_array ad_array_dual(ad_tape *tape, ad_shape shape, const double *values,
                              const double *tangents);

/* A constant with the same number everywhere. */
AD_API ad_array ad_array_filled(ad_tape *tape, ad_shape shape, double value);

/* An index map for ad_lookup, copied from `values`, which lie within 2^50 of zero. Unlike other
 * arrays it survives a reset, as a mesh should: it lives until released, or the tape's end. */
AD_API ad_array ad_array_int32(ad_tape *tape, ad_shape shape, const int32_t *values);
AD_API ad_array ad_array_int64(ad_tape *tape, ad_shape shape, const int64_t *values);

/* An array with the same elements and derivatives, which stores into the first leave alone. The
 * elements are shared until then. */
AD_API ad_array ad_array_copy(ad_array array);

/* For second derivatives (see directed.h): gives an array the elements of `direction`, which has
 * the same extents, for its slopes. Like a store, it changes only this handle. Neither array may be
 * directed already. */
AD_API ad_status ad_array_direct(ad_array array, ad_array direction);

/* The two parts of an array, as new arrays that are not directed. */
AD_API ad_array ad_array_undirected(ad_array array);
AD_API ad_array ad_array_slope(ad_array array);

/* A constant copy of an array, which stays in the executor's memory. Like an index map it survives
 * resets, until it is released or the tape ends, and is only read: store into an ad_array_copy. */
AD_API ad_array ad_array_detach(ad_array array);

/* An array of the scalars `x`, in their mode. */
AD_API ad_array ad_array_pack(ad_tape *tape, ad_shape shape, const ad_real *x);

/* Writes an array's elements to `x`, densely, as scalars in the array's mode. This and the next
 * two write nothing if the array carries an error, or the destination overlaps a borrowed array
 * that is still in use. */
AD_API ad_status ad_array_unpack(ad_array array, ad_real *x);

/* Copy out the numbers, or the tangents, densely. A constant's tangents are 0. On cuda the
 * destination may be in the device's memory, and is then written in the order of the stream. */
AD_API ad_status ad_array_values(ad_array array, double *values);
AD_API ad_status ad_array_tangents(ad_array array, double *tangents);

/* The extents, with strides of 0. The rank is -1 if the array carries an error. */
AD_API ad_shape ad_array_shape(ad_array array);

/* The error that an array carries, or AD_OK. */
AD_API ad_status ad_array_status(ad_array array);

/* Makes an array, and the expressions that read it, stale. Its storage returns to the tape once no
 * recorded kernel needs it. An input's gradient is still written. */
AD_API ad_status ad_array_release(ad_array array);

/* The rest serves the macros. */

AD_DETAIL_INLINE ad_shape ad_detail_shape(int rank, int64_t a, int64_t b, int64_t c, int64_t d,
                                          int64_t e, int64_t f) {
  ad_shape shape = {rank, AD_MEMORY_HOST, {a, b, c, d, e, f}, {0, 0, 0, 0, 0, 0}};
  return shape;
}

/* The first stride of a shape whose strides were all given as 0. */
#define AD_DETAIL_REPEATED (INT64_MIN + 1)

AD_DETAIL_INLINE ad_shape ad_detail_strided(ad_shape shape, ad_shape strides) {
  int64_t any = 0;
  for (int d = 0; d < AD_MAX_RANK; d++) any |= shape.strides[d] = strides.extents[d];
  if (any == 0) shape.strides[0] = AD_DETAIL_REPEATED;
  if (strides.rank != shape.rank) shape.rank = -1;
  return shape;
}

#endif
