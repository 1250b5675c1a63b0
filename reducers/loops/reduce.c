/* The arguments of ad_parallel_reduce, and the reductions that need no tiles. */
#include "reducers/loops/reduce.h"

#include <adfold/operations.h>
#include <math.h>

#include "tape/base/threads.h"
#include "tape/origins/origins.h"

enum { VALUES_ON_STACK = 256 };

ad_reduction ad_into(const ad_reducer *reducer, ad_real *result) {
  return (ad_reduction){.reducer = reducer, .result = result};
}

ad_reduction ad_into_loc(const ad_reducer *reducer, int width, ad_real *winner, int64_t *where) {
  return (ad_reduction){reducer, winner, where, width, true};
}

static ad_status check_location(const adf_loop *loop, adf_fold *fold) {
  int width = fold->given.width;
  fold->width = 1;
  if (width < 1 || width > AD_MAX_WIDTH)
    return adf_fail(loop->tape, width < 1 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                    "%s: the width is %d; give 1 to %d", loop->caller, width, AD_MAX_WIDTH);
  fold->width = width;
  return adf_check_locator(loop->tape, loop->caller, &fold->reducer);
}

/* Even on failure it sets the width: whatever was meant, a result has at least one value. */
static ad_status check_fold(const adf_loop *loop, const ad_reduction *given, adf_fold *fold) {
  fold->given = *given;
  fold->width = 1;
  ad_status status = adf_check_reducer(loop->tape, loop->caller, given->reducer, &fold->reducer);
  if (status != AD_OK) return status;
  fold->width = fold->reducer.width;
  if (given->located) status = check_location(loop, fold);
  if (status != AD_OK || given->result) return status;
  return adf_fail(loop->tape, AD_ERROR_ARGUMENT, "%s: the result of %s is a null pointer",
                  loop->caller, fold->reducer.name);
}

/* A winner's values each have a channel. So do the terms whose partial is 0, where a NaN that comes
 * later would spread to them. */
static int count_channels(const adf_fold *fold) {
  if (fold->given.located) return fold->width;
  return fold->reducer.detail && fold->reducer.detail->nan_spreads ? 2 : 1;
}

static ad_status check_folds(adf_reduce_job *job, int count, const ad_reduction *reductions) {
  const adf_loop *loop = &job->loop;
  job->fold_count = job->term_count = job->channel_count = 0;
  if (count < 1 || count > AD_MAX_REDUCTIONS || !reductions)
    return adf_fail(loop->tape, count > AD_MAX_REDUCTIONS ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                    "%s: %d reductions, or a null pointer; give 1 to %d", loop->caller, count,
                    AD_MAX_REDUCTIONS);
  for (; job->fold_count < count; job->fold_count++) {
    adf_fold *fold = &job->folds[job->fold_count];
    ad_status status = check_fold(loop, &reductions[job->fold_count], fold);
    if (status != AD_OK) return status;
    if (job->term_count + fold->width > AD_MAX_TERMS)
      return adf_fail(loop->tape, AD_ERROR_LIMIT,
                      "%s: the reductions have more than %d terms in all; split the loop",
                      loop->caller, AD_MAX_TERMS);
    fold->first_term = job->term_count;
    fold->first_channel = job->channel_count;
    job->channel_count += count_channels(fold);
    for (int k = 0; k < fold->width; k++)
      job->identities[job->term_count++] =
          ad_constant(k < fold->reducer.width ? fold->reducer.identity[k] : 0);
  }
  return AD_OK;
}

void adf_write_location(const adf_loop *loop, int64_t place, int64_t *index) {
  if (!index || loop->box.rank > AD_MAX_RANK) return;
  ad_point point = place < 0 ? (ad_point){0} : adf_loop_point(loop, place, 0);
  for (int axis = 0; axis < loop->box.rank; axis++)
    index[axis] = place < 0 ? -1 : point.index[axis];
}

static void refuse(const adf_loop *loop, int count, const ad_reduction *reductions,
                   ad_status status) {
  for (int k = 0; k < count && reductions; k++) {
    adf_fold fold;
    check_fold(loop, &reductions[k], &fold);
    for (int part = 0; part < fold.width && fold.given.result; part++)
      fold.given.result[part] = adf_error_value(NAN, status);
    adf_write_location(loop, -1, fold.given.index);
  }
}

/* Each reduction's terms, one array after another. The points come in runs of `run_length`, and a
 * sum keeps only each run's total. */
typedef struct {
  const adf_reduce_job *job;
  int64_t run_length;
  ad_real *values;
  int64_t starts[AD_MAX_REDUCTIONS + 1];
} stored_terms;

static bool is_sum(const adf_fold *fold) { return fold->reducer.join == AD_SUM->join; }

static int64_t count_stored(const stored_terms *stored, const adf_fold *fold) {
  return adf_pieces(stored->job->loop.size, is_sum(fold) ? stored->run_length : 1);
}

static void reduce_array(const adf_loop *loop, const adf_fold *fold, int64_t count,
                         const ad_real *terms) {
  if (!fold->given.located) {
    ad_reduce_wide(&fold->reducer, count, terms, fold->given.result);
    return;
  }
  int64_t place = -1;
  ad_reduce_loc(&fold->reducer, fold->width, count, terms, 1, &count, fold->given.result, &place);
  adf_write_location(loop, place, fold->given.index);
}

/* Moves the point past the run. */
static void store_run(const stored_terms *stored, int64_t run, ad_point *point) {
  const adf_reduce_job *job = stored->job;
  const int64_t first = run * stored->run_length;
  const int64_t end = first + adf_lesser(stored->run_length, job->loop.size - first);
  for (int64_t place = first; place < end; place++) {
    ad_real terms[AD_MAX_TERMS];
    adf_call_body(job, point, terms);
    adf_point_advance(&job->loop.box, point);
    for (int k = 0; k < job->fold_count; k++) {
      const adf_fold *fold = &job->folds[k];
      const ad_real *term = &terms[fold->first_term];
      ad_real *array = stored->values + stored->starts[k];
      if (is_sum(fold))
        array[run] = place == first ? *term : ad_add(array[run], *term);
      else
        for (int part = 0; part < fold->width; part++)
          array[place * fold->width + part] = term[part];
    }
  }
}

static void store_numbered_run(const ad_point *run, void *data) {
  const stored_terms *stored = data;
  ad_point point = adf_loop_point(&stored->job->loop, run->index[0] * stored->run_length, 0);
  point.scratch = run->scratch;
  store_run(stored, run->index[0], &point);
}

static ad_status store_on_threads(stored_terms *stored) {
  const adf_loop *loop = &stored->job->loop;
  ad_box runs = ad_box_1d(0, adf_pieces(loop->size, stored->run_length));
  runs.scratch_bytes = loop->box.scratch_bytes;
  return ad_parallel_for(loop->tape, runs, store_numbered_run, stored);
}

static void store_in_order(const stored_terms *stored) {
  const adf_loop *loop = &stored->job->loop;
  ad_point point = loop->size > 0 ? adf_loop_point(loop, 0, 0) : (ad_point){0};
  const adf_body outer = adf_trace_enter(loop->tape, point.index, loop->box.rank, true);
  for (int64_t place = 0; place < loop->size; place++) store_run(stored, place, &point);
  adf_trace_leave(loop->tape, outer);
}

/* A loop inside another's body records on that one's lane, and reduces its terms as arrays. So does
 * a traced one, whose statements must last until the sweep shows which of them matter. On a tape
 * with directed values the terms are stored too, but on threads. */
static ad_status reduce_in_place(const adf_reduce_job *job) {
  enum { FEWEST_RUNS = 4096, LONGEST_RUN = 256 };
  const adf_loop *loop = &job->loop;
  const bool is_threaded = !loop->nested && adf_has_directed(loop->tape) && !loop->tape->trace;
  stored_terms stored = {job, .run_length = 1};
  if (is_threaded) stored.run_length = adf_lesser(loop->size / FEWEST_RUNS + 1, LONGEST_RUN);
  if (loop->size > INT64_MAX / AD_MAX_TERMS) return adf_note(loop->tape, AD_ERROR_MEMORY);
  for (int k = 0; k < job->fold_count; k++)
    stored.starts[k + 1] =
        stored.starts[k] + count_stored(&stored, &job->folds[k]) * job->folds[k].width;
  const int64_t count = stored.starts[job->fold_count];
  ad_real few[VALUES_ON_STACK];
  stored.values = count > VALUES_ON_STACK ? adf_take(loop->pool, (size_t)count, sizeof *few) : few;
  if (!stored.values) return adf_note(loop->tape, AD_ERROR_MEMORY);

  const ad_status status = is_threaded ? store_on_threads(&stored) : AD_OK;
  if (!is_threaded) store_in_order(&stored);
  for (int k = 0; k < job->fold_count && status == AD_OK; k++)
    reduce_array(loop, &job->folds[k], count_stored(&stored, &job->folds[k]),
                 stored.values + stored.starts[k]);
  if (stored.values != few) adf_give(loop->pool, stored.values);
  return status;
}

static ad_status reduce_in_tiles(adf_reduce_job *job) {
  adf_loop *loop = &job->loop;
  size_t count = (size_t)loop->tiles * (size_t)job->fold_count;
  job->outcomes = adf_take(loop->pool, count, sizeof *job->outcomes);
  if (!job->outcomes) return adf_note(loop->tape, AD_ERROR_MEMORY);
  job->failure = loop->tape ? adf_check_open(loop->tape, loop->caller) : AD_OK;
  for (int tile = 0; tile < loop->tiles; tile++) atomic_init(&job->arrivals[tile], 0);
  adf_loop_run(loop, adf_reduce_tiles, job);
  for (int fold = 0; fold < job->fold_count; fold++) adf_combine_tiles(job, fold);
  adf_give(loop->pool, job->outcomes);
  return AD_OK;
}

static ad_status reduce(adf_reduce_job *job, const char *caller, ad_tape *tape, int count,
                        const ad_reduction *reductions, const ad_box *box) {
  adf_loop *loop = &job->loop;
  ad_status status = adf_loop_begin(loop, caller, tape, box,
                                    job->returning_body || job->writing_body, ADF_MOST_TILES);
  if (status == AD_OK) status = check_folds(job, count, reductions);
  if (status == AD_OK)
    status = loop->nested || loop->size == 0 || (tape && tape->trace) || adf_has_directed(tape)
                 ? reduce_in_place(job)
                 : reduce_in_tiles(job);
  if (status != AD_OK) refuse(loop, count, reductions, status);
  adf_loop_end(loop);
  if (status != AD_OK) return status;
  for (const adf_fold *fold = job->folds; fold < job->folds + job->fold_count; fold++)
    for (int k = 0; k < fold->width; k++)
      if (adf_is_error(fold->given.result[k].id)) return adf_error_status(fold->given.result[k].id);
  return AD_OK;
}

ad_real ad_parallel_reduce(ad_tape *tape, const ad_reducer *reducer, ad_box box,
                           ad_real (*body)(const ad_point *point, void *data), void *data) {
  const char *caller = "ad_parallel_reduce";
  ad_reducer checked;
  ad_status status = adf_check_reducer(tape, caller, reducer, &checked);
  if (status == AD_OK && checked.width != 1)
    status = adf_fail(tape, AD_ERROR_SHAPE,
                      "%s: the reducer %s has width %d; use ad_parallel_reduce_many", caller,
                      checked.name, checked.width);
  ad_real result = adf_error_value(NAN, status);
  if (status != AD_OK) return result;

  adf_reduce_job job;
  job.returning_body = body;
  job.writing_body = NULL;
  job.data = data;
  const ad_reduction reduction = ad_into(reducer, &result);
  reduce(&job, caller, tape, 1, &reduction, &box);
  return result;
}

ad_status ad_parallel_reduce_many(ad_tape *tape, int count, const ad_reduction *reductions,
                                  ad_box box,
                                  void (*body)(const ad_point *point, ad_real *terms, void *data),
                                  void *data) {
  adf_reduce_job job;
  job.returning_body = NULL;
  job.writing_body = body;
  job.data = data;
  return reduce(&job, "ad_parallel_reduce_many", tape, count, reductions, &box);
}
