/* Kernels: expressions over arrays and indices, which run fused and vectorised, on the CPU or a
 * GPU, with no tape for their elements. The operands set the mode.
 *
 * A macro here takes a list of indices. The function behind it, whose name ends in _n, takes their
 * count and an array. */
#ifndef ADFOLD_KERNEL_H
#define ADFOLD_KERNEL_H

#include <adfold/index.h>
#include <adfold/reducers.h>

/* ad_at(array, i, ...) is an element. If the indices are all constant, it is a plain scalar. The
 * element of an array of rank 0 is a node, so that it stays on the device. A read that is out of
 * range fails the kernel, unless it is in the arm that an ad_select does not take. */
AD_API ad_real ad_at_n(ad_array array, int count, const ad_index *indices);
#define ad_at(...) ad_at_n(AD_DETAIL_FIRST(__VA_ARGS__), AD_DETAIL_INDICES(__VA_ARGS__))

/* ad_fold(reducer, term, i, ...) reduces a term over the ranges that it names, in row-major order.
 * If the term depends on no other range, the result is a plain scalar. Else it is a node, so folds
 * nest. A failure gives NaN that carries the error. */
AD_API ad_real ad_fold_n(const ad_reducer *reducer, ad_real term, int count,
                         const ad_index *ranges);
#define ad_fold(reducer, ...) \
  ad_fold_n(reducer, AD_DETAIL_REAL(AD_DETAIL_FIRST(__VA_ARGS__)), AD_DETAIL_INDICES(__VA_ARGS__))

/* ad_fold_array(reducer, term, i, ...) is ad_fold over all of a term's ranges, into a new array of
 * rank 0. With AD_SUM, AD_MAX or AD_MIN, the host does not wait for a GPU. */
AD_API ad_array ad_fold_array_n(const ad_reducer *reducer, ad_real term, int count,
                                const ad_index *ranges);
#define ad_fold_array(reducer, ...)                                      \
  ad_fold_array_n(reducer, AD_DETAIL_REAL(AD_DETAIL_FIRST(__VA_ARGS__)), \
                  AD_DETAIL_INDICES(__VA_ARGS__))

/* ad_fold_wide(reducer, terms, results, i, ...) is ad_fold for a reducer of any width. Its join is
 * called with nodes, so it must branch with ad_select. It may use no other node. */
AD_API ad_status ad_fold_wide_n(const ad_reducer *reducer, const ad_real *terms, ad_real *results,
                                int count, const ad_index *ranges);
#define ad_fold_wide(reducer, terms, results, ...) \
  ad_fold_wide_n(reducer, terms, results, AD_DETAIL_INDICES(0, __VA_ARGS__))

/* ad_fold_loc(reducer, width, terms, winner, where, i, ...) finds the first point at which
 * terms[0] is largest (AD_MAX) or smallest (AD_MIN), and gives all `width` terms there, with their
 * whole derivatives. `where` may be null, or gets that point's value of each range. An empty range
 * gives the identity, zeros, and -1. In a nested fold `where` must be null: add ad_index_value(i)
 * to the terms instead. */
AD_API ad_status ad_fold_loc_n(const ad_reducer *reducer, int width, const ad_real *terms,
                               ad_real *winner, int64_t *where, int count, const ad_index *ranges);
#define ad_fold_loc(reducer, width, terms, winner, where, ...) \
  ad_fold_loc_n(reducer, width, terms, winner, where, AD_DETAIL_INDICES(0, __VA_ARGS__))

/* ad_map(value, i, ...) is a new array with one dimension for each range, which must not be ragged.
 * Element 0 is the value at the range's beginning. */
AD_API ad_array ad_map_n(ad_real value, int count, const ad_index *ranges);
#define ad_map(...) \
  ad_map_n(AD_DETAIL_REAL(AD_DETAIL_FIRST(__VA_ARGS__)), AD_DETAIL_INDICES(__VA_ARGS__))

/* A list of stores and folds that run together. It is a handle, with a private field. */
typedef struct ad_kernel {
  uint64_t id;
} ad_kernel;

/* An empty list, which lives until it runs or the tape is reset. */
AD_API ad_kernel ad_kernel_begin(ad_tape *tape);

/* ad_store(kernel, value, array, i, ...) assigns to an element, at every point of the ranges on
 * which the value and the indices depend. Assigning to one element twice is an error.
 * ad_store_with(kernel, reducer, value, array, i, ...) joins the values into the element instead,
 * with a reducer of width 1: AD_SUM is a scatter-add. The old value comes first, and then the
 * points in row-major order, with the oldest range outermost. A failure here also fails
 * ad_kernel_run. */
AD_API ad_status ad_store_n(ad_kernel kernel, const ad_reducer *reducer, ad_real value,
                            ad_array array, int count, const ad_index *indices);
#define ad_store(kernel, value, ...) ad_store_with(kernel, NULL, value, __VA_ARGS__)
#define ad_store_with(kernel, reducer, value, ...)                                 \
  ad_store_n(kernel, reducer, AD_DETAIL_REAL(value), AD_DETAIL_FIRST(__VA_ARGS__), \
             AD_DETAIL_INDICES(__VA_ARGS__))

/* ad_store_if(kernel, condition, reducer, value, array, i, ...) is ad_store_with, or ad_store if
 * the reducer is null, at the points where the condition is not 0. It runs over the condition's
 * ranges too. At the other points the indices may be out of range, and the value may be anything:
 * nothing is stored, and nothing counts as assigned. */
AD_API ad_status ad_store_if_n(ad_kernel kernel, ad_real condition, const ad_reducer *reducer,
                               ad_real value, ad_array array, int count, const ad_index *indices);
#define ad_store_if(kernel, condition, reducer, value, ...)                        \
  ad_store_if_n(kernel, AD_DETAIL_REAL(condition), reducer, AD_DETAIL_REAL(value), \
                AD_DETAIL_FIRST(__VA_ARGS__), AD_DETAIL_INDICES(__VA_ARGS__))

/* Adds an assertion: if the condition is 0 at any point of its ranges, ad_kernel_run fails with
 * AD_ERROR_REQUIREMENT, and so stores nothing. The message has the text, of which 200 bytes are
 * copied, and the ranges' values at the first such point, with the oldest range outermost. */
AD_API ad_status ad_kernel_require(ad_kernel kernel, ad_real condition, const char *text);

/* Adds a fold, of width 1, over all the ranges on which the term depends. `*result` is written when
 * the kernel runs. */
AD_API ad_status ad_kernel_fold(ad_kernel kernel, const ad_reducer *reducer, ad_real term,
                                ad_real *result);

/* ad_kernel_fold_loc(kernel, reducer, width, terms, winner, where, i, ...) adds an ad_fold_loc,
 * which must name all its ranges. `winner` and `where` are written when the kernel runs. */
AD_API ad_status ad_kernel_fold_loc_n(ad_kernel kernel, const ad_reducer *reducer, int width,
                                      const ad_real *terms, ad_real *winner, int64_t *where,
                                      int count, const ad_index *ranges);
#define ad_kernel_fold_loc(kernel, reducer, width, terms, winner, where, ...) \
  ad_kernel_fold_loc_n(kernel, reducer, width, terms, winner, where,          \
                       AD_DETAIL_INDICES(0, __VA_ARGS__))

/* Runs the list, in one pass for each set of ranges, and ends it. Reads see the arrays as they were
 * before, and elements that are not written stay. Afterwards, the expressions that read a written
 * array are stale. On failure the written arrays and the results carry the error. */
AD_API ad_status ad_kernel_run(ad_kernel kernel);

/* The way that a recurrence runs along its range. */
typedef enum ad_direction { AD_DIRECTION_UP = 1, AD_DIRECTION_DOWN = -1 } ad_direction;

/* Builds one step of a recurrence: writes the `next` values, given the `previous` ones. It is
 * called once, with nodes. It may not fold over anything that depends on `previous`. */
typedef void (*ad_recurrence_step)(const ad_real *previous, ad_real *next, void *data);

/* Carries `width` values along a range, from `initial`, up from its beginning or down from its end.
 * The other ranges run in parallel. Each of `results` is a node: the value after the step at the
 * range's current point. On failure they carry the error. */
AD_API ad_status ad_recur(ad_index range, ad_direction direction, int width, const ad_real *initial,
                          ad_recurrence_step step, ad_real *results, void *data);

/* ad_recur with three sets of results, any of which may be null: the values `before` and `after`
 * the step at the range's current point, and the `last` ones, after all the steps. Where the range
 * is empty those are the initial ones. They are plain scalars if no other range is in play. */
AD_API ad_status ad_recur_all(ad_index range, ad_direction direction, int width,
                              const ad_real *initial, ad_recurrence_step step, ad_real *before,
                              ad_real *after, ad_real *last, void *data);

/* The executor that runs this tape's kernels, as in "simd (avx2, SLEEF)". The tape owns the text.
 * Null if it cannot run here, and then ad_tape_message says why. */
AD_API const char *ad_tape_executor(ad_tape *tape);

/* Starts a new description of the passes that kernels and their sweeps become, or stops it. */
AD_API ad_status ad_tape_explain(ad_tape *tape, bool on);

/* The description so far, for people to read. The tape owns it, until the next kernel or sweep. */
AD_API const char *ad_tape_explanation(ad_tape *tape);

#endif
