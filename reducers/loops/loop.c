/* Boxes, their tiles, and ad_parallel_for. */
#include "reducers/loops/loop.h"

#include <inttypes.h>
#include <string.h>

#include "tape/base/threads.h"
#include "tape/origins/origins.h"

enum { FEWEST_TILES = 16, LONG_TILE = 4096 };

ad_box ad_box_1d(int64_t begin, int64_t end) {
  return (ad_box){.rank = 1, .begin = {begin}, .end = {end}};
}

ad_box ad_box_2d(int64_t begin_0, int64_t end_0, int64_t begin_1, int64_t end_1) {
  return (ad_box){.rank = 2, .begin = {begin_0, begin_1}, .end = {end_0, end_1}};
}

ad_box ad_box_3d(int64_t begin_0, int64_t end_0, int64_t begin_1, int64_t end_1, int64_t begin_2,
                 int64_t end_2) {
  return (ad_box){.rank = 3, .begin = {begin_0, begin_1, begin_2}, .end = {end_0, end_1, end_2}};
}

ad_box ad_box_nd(int rank, const int64_t *begin, const int64_t *end) {
  ad_box box = {.rank = begin && end ? rank : 0};
  for (int axis = 0; axis < box.rank && rank <= AD_MAX_RANK; axis++) {
    box.begin[axis] = begin[axis];
    box.end[axis] = end[axis];
  }
  return box;
}

static ad_status measure(adf_loop *loop) {
  const ad_box *box = &loop->box;
  if (box->rank < 1 || box->rank > AD_MAX_RANK)
    return adf_fail(loop->tape, box->rank < 1 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                    "%s: the box has rank %d; give 1 to %d, with bounds that are not null",
                    loop->caller, box->rank, AD_MAX_RANK);
  for (int axis = 0; axis < box->rank; axis++)
    if (box->end[axis] <= box->begin[axis]) return AD_OK;
  int64_t size = 1, extent;
  for (int axis = 0; axis < box->rank; axis++)
    if (__builtin_sub_overflow(box->end[axis], box->begin[axis], &extent) ||
        __builtin_mul_overflow(size, extent, &size))
      return adf_fail(loop->tape, AD_ERROR_OVERFLOW,
                      "%s: the box's size overflows 64 bits at axis %d, from %" PRId64
                      " to %" PRId64,
                      loop->caller, axis, box->begin[axis], box->end[axis]);
  loop->size = size;
  return AD_OK;
}

/* About the square root, but at least a few: costly points each get a tile, and cheap ones do not
 * pay for many. The last doubling is only for tiles that stay long. */
static int count_tiles(int64_t size, int most) {
  int64_t tiles = size / most < LONG_TILE ? ADF_CREW_LANES : most;
  while (tiles > FEWEST_TILES && tiles * tiles > size) tiles /= 2;
  return (int)adf_lesser(tiles, size);
}

static ad_status take_scratch(adf_loop *loop) {
  size_t bytes = loop->box.scratch_bytes;
  if (bytes == 0 || loop->size == 0) return AD_OK;
  loop->scratch_stride = ((bytes - 1) / ADF_CACHE_LINE + 1) * ADF_CACHE_LINE;
  if (loop->scratch_stride >= bytes)
    loop->scratch = adf_take(loop->pool, (size_t)loop->threads, loop->scratch_stride);
  if (loop->scratch) return AD_OK;
  return adf_fail(loop->tape, AD_ERROR_MEMORY,
                  "%s: no memory for %zu bytes of scratch space on each of %d threads; ask for "
                  "less, or raise the tape's memory_limit",
                  loop->caller, bytes, loop->threads);
}

ad_status adf_loop_begin(adf_loop *loop, const char *caller, ad_tape *tape, const ad_box *box,
                         bool has_body, int most_tiles) {
  memset(loop, 0, tape ? offsetof(adf_loop, own_pool) : sizeof *loop);
  loop->caller = caller;
  loop->tape = tape;
  loop->pool = tape ? &tape->pool : &loop->own_pool;
  loop->box = *box;
  loop->nested = adf_in_loop();
  if (!tape) adf_pool_init(loop->pool, 0);
  if (tape) tape->running_loops++;
  loop->timed = adf_profile_begin(tape, caller);
  adf_profile_pointwise(&loop->timed, NULL);

  if (!has_body) return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: the body is a null pointer", caller);
  ad_status status = measure(loop);
  if (status != AD_OK) return status;
  loop->tiles = count_tiles(loop->size, most_tiles);
  loop->threads = adf_threads(tape, loop->tiles);
  return take_scratch(loop);
}

void adf_loop_end(adf_loop *loop) {
  adf_give(loop->pool, loop->scratch);
  adf_profile_end(&loop->timed);
  if (loop->tape)
    loop->tape->running_loops--;
  else
    adf_pool_destroy(loop->pool);
}

int64_t adf_tile_begin(const adf_loop *loop, int tile) {
  return loop->size / loop->tiles * tile + adf_lesser(loop->size % loop->tiles, tile);
}

ad_point adf_loop_point(const adf_loop *loop, int64_t place, int thread) {
  ad_point point = {0};
  if (loop->scratch) point.scratch = loop->scratch + (size_t)thread * loop->scratch_stride;
  for (int axis = loop->box.rank - 1; axis >= 0; axis--) {
    int64_t extent = loop->box.end[axis] - loop->box.begin[axis];
    point.index[axis] = loop->box.begin[axis] + place % extent;
    place /= extent;
  }
  return point;
}

void adf_loop_run(adf_loop *loop, void (*work)(int thread, adf_share *tiles, void *data),
                  void *data) {
#pragma omp parallel num_threads(loop->threads) if (loop->threads > 1)
  {
    int thread = omp_get_thread_num();
    adf_share tiles = adf_share_of(loop->tiles, loop->taken, thread, omp_get_num_threads());
    work(thread, &tiles, data);
  }
}

typedef struct {
  adf_loop loop;
  adf_crew *crew;
  void (*body)(const ad_point *point, void *data);
  void *data;
} job;

static void run_points(const job *j, int64_t begin, int64_t end, int thread) {
  void (*body)(const ad_point *point, void *data) = j->body;
  void *data = j->data;
  const ad_box *box = &j->loop.box;
  ad_point point = adf_loop_point(&j->loop, begin, thread);
  int64_t *index = &point.index[box->rank - 1];
  const adf_body outer = adf_trace_enter(j->loop.tape, point.index, box->rank, false);
  while (begin < end) {
    int64_t length = adf_run_length(box, &point, end - begin);
    for (int64_t next = *index, stop = next + length; next < stop; next++) {
      *index = next;
      body(&point, data);
    }
    adf_point_advance(box, &point);
    begin += length;
  }
  adf_trace_leave(j->loop.tape, outer);
}

static void run_tiles(int thread, adf_share *tiles, void *data) {
  job *j = data;
  for (int tile; (tile = adf_next_task(tiles)) >= 0;) {
    adf_crew_begin_tile(j->crew, tile);
    run_points(j, adf_tile_begin(&j->loop, tile), adf_tile_begin(&j->loop, tile + 1), thread);
    adf_leave_loop();
  }
}

static ad_status run(job *j) {
  adf_loop *loop = &j->loop;
  if (loop->nested) {
    run_points(j, 0, loop->size, 0);
    return AD_OK;
  }

  /* On a tape that takes no more, the values still get their numbers, and carry its error. */
  if (loop->tape && adf_check_open(loop->tape, loop->caller) == AD_OK) {
    ad_status status = adf_crew_hire(loop->tape, loop->tiles, &j->crew);
    if (status != AD_OK) return status;
  }
  adf_loop_run(loop, run_tiles, j);
  if (j->crew) adf_crew_dismiss(loop->tape, loop->tiles, j->crew);
  return AD_OK;
}

ad_status ad_parallel_for(ad_tape *tape, ad_box box,
                          void (*body)(const ad_point *point, void *data), void *data) {
  job j;
  j.crew = NULL;
  j.body = body;
  j.data = data;
  ad_status status =
      adf_loop_begin(&j.loop, "ad_parallel_for", tape, &box, body != NULL, ADF_CREW_LANES);
  if (status == AD_OK && body && j.loop.size > 0) status = run(&j);

  /* No value carries the failure of a loop that never ran, and what it should have stored is old.
   */
  adf_break(tape, status);
  adf_loop_end(&j.loop);
  return status;
}
