/* What both loops share: a checked box, its tiles, and the threads that work through them. */
#ifndef ADFOLD_REDUCERS_LOOPS_LOOP_H
#define ADFOLD_REDUCERS_LOOPS_LOOP_H

#include <adfold/loop.h>

#include "tape/base/share.h"
#include "tape/crew.h"

enum { ADF_MOST_TILES = 128 };

/* A tile is a run of consecutive points. Their number depends on the box alone. */
typedef struct adf_loop {
  const char *caller;
  ad_tape *tape;  /* may be null */
  adf_pool *pool; /* the tape's, or else `own_pool` */
  ad_box box;
  int64_t size;
  int tiles, threads;
  bool nested;
  adf_profile_part timed;
  char *scratch; /* for each thread in turn */
  size_t scratch_stride;
  _Atomic bool taken[ADF_MOST_TILES];
  adf_pool own_pool;
} adf_loop;

/* Checks the box and the body, and takes the scratch space. The loop must be ended, even after a
 * failure. Until then the tape cannot be swept or reset. */
ad_status adf_loop_begin(adf_loop *loop, const char *caller, ad_tape *tape, const ad_box *box,
                         bool has_body, int most_tiles);
void adf_loop_end(adf_loop *loop);

/* The place of a tile's first point in the box's order. `tile` may be the number of tiles. */
int64_t adf_tile_begin(const adf_loop *loop, int tile);

/* The point at a place, with a thread's scratch space. */
ad_point adf_loop_point(const adf_loop *loop, int64_t place, int thread);

/* How many of the next `limit` points differ only in their last index. */
static inline int64_t adf_run_length(const ad_box *box, const ad_point *point, int64_t limit) {
  int64_t rest = box->end[box->rank - 1] - point->index[box->rank - 1];
  return rest < limit ? rest : limit;
}

/* Moves to the next point. */
static inline void adf_point_advance(const ad_box *box, ad_point *point) {
  int axis = box->rank - 1;
  while (AD_DETAIL_UNLIKELY(++point->index[axis] == box->end[axis]) && axis > 0) {
    point->index[axis] = box->begin[axis];
    axis--;
  }
}

/* Calls `work` on each of the loop's threads, with that thread's share of the tiles. */
void adf_loop_run(adf_loop *loop, void (*work)(int thread, adf_share *tiles, void *data),
                  void *data);

#endif
