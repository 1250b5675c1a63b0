/* Loops that the library runs, with a C function as the body. They use the tape's threads, and give
 * the same value and gradient, bit for bit, on any number of them.
 *
 * The values that a body reads set the mode. `tape` is that of the taped ones, and may be null if
 * there are none. Threads call the body at once, for different points, in no fixed order. A loop
 * inside a body runs on that body's thread. */
#ifndef ADFOLD_LOOP_H
#define ADFOLD_LOOP_H

#include <adfold/limits.h>
#include <adfold/reducers.h>
#include <adfold/tape.h>

/* The points with begin[d] <= index[d] < end[d] for each d below `rank`. They are ordered
 * row-major: the last index runs fastest. The box is empty if any end is not above its begin. */
typedef struct ad_box {
  int rank; /* 1 to AD_MAX_RANK */
  int64_t begin[AD_MAX_RANK], end[AD_MAX_RANK];
  size_t scratch_bytes; /* the scratch space that each call of the body gets */
} ad_box;

/* Boxes with no scratch space. A bad rank or a null array gives a box that every loop refuses. */
AD_API ad_box ad_box_1d(int64_t begin, int64_t end);
AD_API ad_box ad_box_2d(int64_t begin_0, int64_t end_0, int64_t begin_1, int64_t end_1);
AD_API ad_box ad_box_3d(int64_t begin_0, int64_t end_0, int64_t begin_1, int64_t end_1,
                        int64_t begin_2, int64_t end_2);
AD_API ad_box ad_box_nd(int rank, const int64_t *begin, const int64_t *end);

/* What a call of the body is given. It is valid during that call. */
typedef struct ad_point {
  int64_t index[AD_MAX_RANK];
  void *scratch; /* aligned for any type, and uninitialised; null if the box has none */
} ad_point;

/* Calls the body once for each point. The body may store the values that it makes, and these carry
 * any error of their own. If the loop itself fails, the body is never called, and every sweep of
 * the tape fails until its next reset. */
AD_API ad_status ad_parallel_for(ad_tape *tape, ad_box box,
                                 void (*body)(const ad_point *point, void *data), void *data);

/* Reduces the terms that the body returns, in order, with a reducer of width 1.
 *
 * Terms are swept as they are made, and the tape keeps only the result's gradient. So a taped value
 * that the body makes dies with that call: using it later gives AD_ERROR_ESCAPED. An external
 * function that the body calls must be thread-safe. Its callbacks all run before the loop returns,
 * the reverse one any number of times. */
AD_API ad_real ad_parallel_reduce(ad_tape *tape, const ad_reducer *reducer, ad_box box,
                                  ad_real (*body)(const ad_point *point, void *data), void *data);

/* One of several reductions in a pass. Its fields are private: make it with ad_into or ad_into_loc.
 */
typedef struct ad_reduction {
  const ad_reducer *reducer;
  ad_real *result;
  int64_t *index;
  int width;
  bool located;
} ad_reduction;

/* A reduction that takes the reducer's width of terms, and writes as many values to `result`. */
AD_API ad_reduction ad_into(const ad_reducer *reducer, ad_real *result);

/* A reduction with AD_MAX or AD_MIN that takes a key and then `width - 1` further terms. The first
 * NaN wins, and else the first key of those that tie. All of its terms go to `winner`, and its
 * point goes to the box's rank of numbers at `where`, which may be null. An empty box gives the
 * identity, a payload of zeros, and -1 in each dimension. */
AD_API ad_reduction ad_into_loc(const ad_reducer *reducer, int width, ad_real *winner,
                                int64_t *where);

/* As ad_parallel_reduce, for up to AD_MAX_REDUCTIONS reductions of any width. `terms` has those of
 * each in turn, up to AD_MAX_TERMS in all. They start as the identities, so the body may leave some
 * alone. Results are written last, so they may be values that the body reads.
 *
 * Returns the first error that a result carries. A bad argument makes each result a NaN that
 * carries the error, and a lack of memory may do so too. */
AD_API ad_status ad_parallel_reduce_many(
    ad_tape *tape, int count, const ad_reduction *reductions, ad_box box,
    void (*body)(const ad_point *point, ad_real *terms, void *data), void *data);

#endif
