/* Traced loops: an ordinary loop body, which is called a few times with symbolic indices, once for
 * each path through its branches, and then runs as a kernel. A body that cannot be traced runs
 * point by point instead, in order, on the calling thread. docs/traced.md has the rules. */
#ifndef ADFOLD_TRACED_H
#define ADFOLD_TRACED_H

#include <adfold/kernel.h>
#include <adfold/loop.h>

/* ad_element(array, i, ...) points to an element, which can be read and written. In a traced body
 * the pointer lasts until the body returns. Elsewhere it points into a copy on the host, and lasts
 * until the next loop or call that uses the array. It is never null: an index out of range gives a
 * value that carries the error, and fails the array and the tape. */
AD_API ad_real *ad_element_n(ad_array array, int count, const ad_index *indices);
#define ad_element(...) ad_element_n(AD_DETAIL_FIRST(__VA_ARGS__), AD_DETAIL_INDICES(__VA_ARGS__))

/* ad_map_element(map, i, ...) is the same for an index map. A body that writes one is not traced.
 */
AD_API ad_index *ad_map_element_n(ad_array map, int count, const ad_index *indices);
#define ad_map_element(...) \
  ad_map_element_n(AD_DETAIL_FIRST(__VA_ARGS__), AD_DETAIL_INDICES(__VA_ARGS__))

/* All the elements of an array, row-major, outside traced bodies. They last as ad_element's do.
 * Null if the array carries an error or memory ran out. */
AD_API ad_real *ad_elements(ad_array array);

/* An index as a C integer. A traced body gets a path for each value that the index can have, if
 * those are few, and else is not traced. Any other range has no number: it gives 0, and fails its
 * tape, as an index that carries an error does in a loop. */
AD_API int64_t ad_index_number(ad_index index);

/* The points with begin[d] <= index[d] < end[d], as in an ad_box. The bounds of a loop inside a
 * traced body may depend on that body's indices. */
typedef struct ad_points {
  int rank;
  ad_index begin[AD_MAX_RANK], end[AD_MAX_RANK];
} ad_points;

/* ad_points(begin, end, ...) makes them from one to three pairs of indices or C integers. */
AD_API ad_points ad_points_n(int count, const ad_index *bounds);
#define ad_points(...) ad_points_n(AD_DETAIL_INDICES(0, __VA_ARGS__))

/* What the `values` of a loop's body are. */
typedef enum ad_loop_values {
  /* The terms of the reductions, which start at each point as their identities. */
  AD_LOOP_TERMS,
  /* The results of the reductions so far, into which the body joins its terms. */
  AD_LOOP_ACCUMULATORS,
  /* What a scan carries from each point to the next, which the body may change in any way. */
  AD_LOOP_CARRIED
} ad_loop_values;

/* A loop. Set `size` to sizeof(ad_traced_loop). */
typedef struct ad_traced_loop {
  size_t size;
  const char *file; /* where it is written, for messages and ad_tape_loop; may be null */
  int line;
  ad_points points;
  void (*body)(const ad_index *point, ad_real *values, void *data);
  ad_loop_values values;
  int count;                      /* of the reductions, or of the carried values */
  const ad_reduction *reductions; /* inside a traced body, their `where` must be null */
  ad_real *carried;               /* the first values on entry, and the last on return */
  bool unwinds;                   /* for C++: see ad_detail_is_abandoned_v2. Leave it false. */
} ad_traced_loop;

/* Runs a loop, or inside a traced body makes it a part of that one. A scan has one dimension. If
 * the loop fails, its results and the arrays that it writes carry the error, and every sweep fails
 * until the tape's next reset. */
AD_API ad_status ad_trace(ad_tape *tape, const ad_traced_loop *loop, void *data);

/* ad_traced_for(tape, points, body, data) is ad_trace with no values, and
 * ad_traced_reduce(tape, reducer, points, body, data) reduces the terms that the body returns. */
AD_API ad_status ad_traced_for_at(ad_tape *tape, ad_points points,
                                  void (*body)(const ad_index *point, void *data), void *data,
                                  const char *file, int line);
#define ad_traced_for(...) ad_traced_for_at(__VA_ARGS__, __FILE__, __LINE__)
AD_API ad_real ad_traced_reduce_at(ad_tape *tape, const ad_reducer *reducer, ad_points points,
                                   ad_real (*body)(const ad_index *point, void *data), void *data,
                                   const char *file, int line);
#define ad_traced_reduce(...) ad_traced_reduce_at(__VA_ARGS__, __FILE__, __LINE__)

/* Calls a function that writes up to AD_MAX_WIDTH results, and changes nothing else. In a traced
 * body its paths are explored on their own and merged at its return, so that they add to the body's
 * paths and do not multiply them. Elsewhere this is a plain call. */
AD_API ad_status ad_merged(void (*function)(ad_real *results, const void *data), int count,
                           ad_real *results, const void *data);

/* Returns `holds`. If that is false at a point of an ad_trace, the loop fails with
 * AD_ERROR_REQUIREMENT, the text and that point; the body should then return. */
AD_API bool ad_require(bool holds, const char *text);

/* The rest serves C++. */

/* Says that a body has thrown. True if that was in a tracing, whose path no point may then take.
 * Else the loop ends with AD_ERROR_CALLBACK. */
AD_API bool ad_detail_has_thrown_v2(void);

/* True if the thread is tracing a body; and if it is in the body of an ad_trace, traced or not. */
AD_API bool ad_detail_is_tracing_v2(void);
AD_API bool ad_detail_is_in_trace_v2(void);

/* One of the six comparisons, as a branch whose place is the caller's address. */
AD_API bool ad_detail_compare_indices_v2(int operation, ad_index i, ad_index j);

/* A real that ad_index_value made, as that index again. */
AD_API ad_index ad_detail_index_of_value_v2(ad_real x);

#endif
