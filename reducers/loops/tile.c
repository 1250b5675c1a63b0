/* Reduces tiles. A batch of terms is recorded on a scratch lane, folded into each reduction's
 * outcome, and swept at once with the partials that this gives. */
#include <adfold/detail/strong.h>
#include <math.h>
#include <string.h>

#include "reducers/loops/reduce.h"
#include "tape/base/threads.h"
#include "tape/scratch.h"

/* A batch ends at the first of these limits, so that it stays in the nearest cache. */
enum { BATCH_POINTS = 256, BATCH_VALUES = 1024, BATCH_STATEMENTS = 512 };

/* A channel's gradient is not rescaled as the running value changes: new terms are scaled up
 * instead, by at most this much. After that the gradient is put aside with its weight. */
static const double least_factor = 0x1p-20;

/* A reduction's progress through the tile in hand. */
typedef struct {
  adf_outcome outcome;
  double factor; /* the running value's gradient is this times the channel's */
  bool started, has_unseen;
} progress;

/* Each term of the body has a column, with a row for each point. */
typedef struct {
  adf_reduce_job *job;
  adf_scratch *scratch; /* null if nothing can be recorded */
  int64_t first_place, count, rows;
  double values[BATCH_VALUES], scales[BATCH_VALUES], partials[BATCH_POINTS];
  uint64_t ids[BATCH_VALUES];
  bool taped[AD_MAX_TERMS];     /* a column has a variable */
  adf_mode modes[AD_MAX_TERMS]; /* of the rest of a column */
  progress folds[AD_MAX_REDUCTIONS];
  double bests[AD_MAX_REDUCTIONS]; /* of a max or a min, in any of this thread's tiles */
} batch;

static const double *values_of(const batch *b, int term) { return b->values + term * b->rows; }

static ad_real term_at(const batch *b, int term, int64_t row) {
  int64_t k = term * b->rows + row;
  return (ad_real){b->values[k], b->scales[k], b->ids[k]};
}

static void fail(const batch *b, ad_status status) { adf_keep_first(&b->job->failure, status); }

/* The mode of a value that is neither a constant nor a variable of the call that gave it. */
static adf_mode mode_of_outer(const adf_loop *loop, uint64_t id) {
  adf_mode mode = {adf_error_id(AD_ERROR_ESCAPED), NULL};
  if (adf_kind(id) != AD_DETAIL_KIND_LOCAL) mode = adf_mode_of(id);
  if (adf_is_reverse(mode) && mode.tape != loop->tape) {
    adf_fail(mode.tape, AD_ERROR_TAPE,
             "%s: a term is of this tape, but the loop was given another or none; give it this one",
             loop->caller);
    mode.id = adf_error_id(AD_ERROR_TAPE);
  }
  adf_note(loop->tape, adf_mode_status(mode));
  return mode;
}

/* Notes the mode of a term that may be anything, and returns its id or its error. */
static __attribute__((noinline)) uint64_t examine(batch *b, int term, uint64_t id) {
  adf_mode own = mode_of_outer(&b->job->loop, id);
  b->modes[term] = adf_mode_join(b->modes[term], own);
  return own.id;
}

static bool is_full(const batch *b) {
  return b->scratch && adf_local_index(b->scratch, b->scratch->reach_id) >= BATCH_STATEMENTS;
}

typedef struct {
  uint64_t first, span;
} id_range;

/* Stores a term, given the ids that its call of the body made and those of the tape. */
static inline void store_term(batch *b, int term, int64_t k, const ad_real *x, id_range own,
                              id_range tape) {
  uint64_t id = b->ids[k] = x->id;
  b->values[k] = x->value;
  b->scales[k] = x->scale;
  if (AD_DETAIL_LIKELY(id - own.first < own.span || id - tape.first < tape.span))
    b->taped[term] = true;
  else if (id != 0 && !(adf_is_forward(b->modes[term]) && adf_mode_covers(b->modes[term], id)))
    b->ids[k] = examine(b, term, id);
}

/* Calls the body for up to `limit` points that differ only in their last index, or until the batch
 * has statements enough. It is compiled for each kind of body, with and without a scratch lane. */
static inline __attribute__((always_inline)) void record_run(batch *b, ad_point *point,
                                                             int64_t limit, bool returning,
                                                             adf_scratch *scratch) {
  const adf_reduce_job *job = b->job;
  const ad_tape *tape = job->loop.tape;
  const id_range outer = {tape ? adf_variable_id(tape, 0) : 0,
                          tape ? tape->id_count * AD_DETAIL_ID_STEP : 0};
  int64_t *index = &point->index[job->loop.box.rank - 1], row = b->count;
  const int64_t end = row + limit;
  for (id_range own = {scratch ? scratch->reach_id : 0, 0};; ++*index) {
    ad_real terms[AD_MAX_TERMS];
    if (!returning) adf_call_body(job, point, terms);
    const ad_real term = returning ? job->returning_body(point, job->data) : ad_constant(0.0);
    if (scratch) own.span = scratch->lane.front.next_id - own.first;
    if (returning) store_term(b, 0, row, &term, own, outer);
    for (int k = 0; !returning && k < job->term_count; k++)
      store_term(b, k, k * b->rows + row, &terms[k], own, outer);
    row++;
    if (own.span != 0) {
      own.first += own.span;
      adf_scratch_reach_from(scratch, own.first);
      if (own.first - scratch->batch_id >= BATCH_STATEMENTS * AD_DETAIL_ID_STEP) break;
    }
    if (row == end) break;
  }
  b->count = row;
  adf_point_advance(&job->loop.box, point);
}

static __attribute__((noinline)) void record_batch(batch *b, ad_point *point, int64_t limit) {
  const adf_reduce_job *job = b->job;
  memset(b->taped, 0, (size_t)job->term_count * sizeof *b->taped);
  memset(b->modes, 0, (size_t)job->term_count * sizeof *b->modes);
  b->count = 0;
  while (b->count < limit && !is_full(b)) {
    int64_t run = adf_run_length(&job->loop.box, point, limit - b->count);
    if (!job->returning_body)
      record_run(b, point, run, false, b->scratch);
    else if (b->scratch)
      record_run(b, point, run, true, b->scratch);
    else
      record_run(b, point, run, true, NULL);
  }
}

/* Joins the mode of a column to `mode`. */
static adf_mode mode_with(const batch *b, int term, adf_mode mode) {
  ad_tape *tape = b->job->loop.tape;
  mode = adf_mode_join(mode, b->modes[term]);
  return b->taped[term] ? adf_mode_join(mode, (adf_mode){adf_variable_id(tape, 0), tape}) : mode;
}

/* Sweeps a column, with the batch's partials if `weighted`, and else with ones. */
static void sweep(const batch *b, int channel, int term, bool weighted) {
  const double *scales = b->scales + term * b->rows;
  double seeds[BATCH_POINTS];
  for (int64_t k = 0; weighted && k < b->count; k++)
    seeds[k] = ad_detail_strong(scales[k], b->partials[k]);
  if (b->scratch)
    adf_scratch_sweep(b->scratch, channel, b->count, b->ids + term * b->rows,
                      weighted ? seeds : scales);
}

/* True if the batch cannot change a max or a min. */
static bool is_beaten(const batch *b, const adf_fold *fold) {
  const double *values = values_of(b, fold->first_term);
  const double best = b->bests[fold - b->job->folds];
  int64_t k = 0;
  if (*fold->reducer.identity < 0)
    while (k < b->count && values[k] < best) k++;
  else
    while (k < b->count && values[k] > best) k++;
  return k == b->count;
}

/* Moves a channel's gradient to an outcome. */
static void put_aside(const batch *b, int channel, double weight, int64_t output,
                      adf_outcome *outcome) {
  adf_gradient *gradient = b->scratch ? adf_scratch_take(b->scratch, channel) : NULL;
  if (!gradient) return;
  gradient->weight = weight;
  gradient->output = output;
  gradient->next = outcome->gradients;
  outcome->gradients = gradient;
}

static bool reserve_values(const batch *b, adf_outcome *outcome, int64_t count) {
  const adf_loop *loop = &b->job->loop;
  ad_real *values = adf_grow(loop->pool, outcome->values, (size_t)count, sizeof *values);
  if (values)
    outcome->values = values;
  else
    fail(b, adf_note(loop->tape, AD_ERROR_MEMORY));
  outcome->lost = outcome->lost || !values;
  return !outcome->lost;
}

/* Merges the batch's summary into the tile's. The weights are those of the tile so far and of the
 * batch. */
static void merge(const adf_rules *rules, progress *p, adf_summary summary, double weights[2]) {
  weights[0] = 0;
  weights[1] = 1;
  p->outcome.summary = p->started ? rules->merge(p->outcome.summary, summary, weights) : summary;
}

/* The same for a max or a min. It sets the batch's partials, and returns false if the
 * batch loses. Of a batch that is beaten, any one term serves to show that. */
static bool contest(batch *b, const adf_fold *fold, progress *p, double weights[2]) {
  const adf_rules *rules = fold->reducer.detail;
  const double *values = values_of(b, fold->first_term);
  if (is_beaten(b, fold)) {
    if (!p->started) p->outcome.summary = rules->summarize(1, values, NULL);
    return false;
  }
  merge(rules, p, rules->summarize(b->count, values, b->partials), weights);
  b->bests[fold - b->job->folds] = rules->value(p->outcome.summary);
  return weights[1] != 0;
}

static void fold_tangents(const batch *b, const adf_fold *fold, adf_outcome *outcome,
                          const double weights[2]) {
  double tangent = 0;
  for (int64_t k = 0; k < b->count; k++) {
    const ad_real x = term_at(b, fold->first_term, k);
    if (x.id == 0 || x.scale == 0) continue;
    outcome->has_tangent = true;
    tangent += ad_detail_strong(b->partials[k], x.scale);
  }
  outcome->tangent =
      ad_detail_strong(weights[0], outcome->tangent) + ad_detail_strong(weights[1], tangent);
}

/* The channel holds the sum of the winners' gradients, which share equally in the end. */
static void sweep_winners(batch *b, const adf_fold *fold, const double weights[2]) {
  for (int64_t k = 0; k < b->count; k++) b->partials[k] = b->partials[k] != 0;
  if (weights[0] == 0 && b->scratch) adf_scratch_discard(b->scratch, fold->first_channel);
  sweep(b, fold->first_channel, fold->first_term, true);
}

static void sweep_weighted(batch *b, const adf_fold *fold, progress *p, const double weights[2]) {
  const adf_rules *rules = fold->reducer.detail;
  if (p->started) p->factor = ad_detail_strong(p->factor, weights[0]);
  if (!(p->factor >= least_factor && p->factor <= 1) || (rules->partials_trap && p->factor != 1)) {
    put_aside(b, fold->first_channel, p->factor, 0, &p->outcome);
    p->factor = 1;
  }
  double weight = weights[1] / p->factor;
  bool unseen = false;
  for (int64_t k = 0; k < b->count; k++) {
    b->partials[k] = ad_detail_strong(b->partials[k], weight);
    unseen |= b->partials[k] == 0;
  }
  sweep(b, fold->first_channel, fold->first_term, true);
  if (!unseen || !rules->nan_spreads) return;
  p->has_unseen = true;
  for (int64_t k = 0; k < b->count; k++) b->partials[k] = b->partials[k] == 0;
  sweep(b, fold->first_channel + 1, fold->first_term, true);
}

static void fold_by_rules(batch *b, const adf_fold *fold, progress *p) {
  const adf_rules *rules = fold->reducer.detail;
  adf_mode mode = p->outcome.mode = mode_with(b, fold->first_term, p->outcome.mode);
  bool weighted = adf_is_reverse(mode) && !rules->unit_partials && !rules->selects;
  double weights[2], *partials = weighted || adf_is_forward(mode) ? b->partials : NULL;
  if (!rules->selects)
    merge(rules, p, rules->summarize(b->count, values_of(b, fold->first_term), partials), weights);
  else if (!contest(b, fold, p, weights))
    return;
  if (adf_is_forward(mode))
    fold_tangents(b, fold, &p->outcome, weights);
  else if (weighted)
    sweep_weighted(b, fold, p, weights);
  else if (adf_is_reverse(mode) && rules->selects)
    sweep_winners(b, fold, weights);
  else if (adf_is_reverse(mode))
    sweep(b, fold->first_channel, fold->first_term, false);
}

/* Each gradient's weight is by the value as it stood when the next one began, so they multiply. */
static void finish_by_rules(const batch *b, const adf_fold *fold, progress *p) {
  adf_outcome *outcome = &p->outcome;
  outcome->group = outcome->summary;
  if (!adf_is_reverse(outcome->mode) || !b->scratch) return;
  put_aside(b, fold->first_channel, p->factor, 0, outcome);
  for (adf_gradient *newer = outcome->gradients; newer && newer->next; newer = newer->next)
    newer->next->weight = ad_detail_strong(newer->next->weight, newer->weight);
  if (p->has_unseen) outcome->unseen = adf_scratch_take(b->scratch, fold->first_channel + 1);
}

static void fold_located(batch *b, const adf_fold *fold, progress *p) {
  adf_outcome *outcome = &p->outcome;
  outcome->mode = mode_with(b, fold->first_term, outcome->mode);
  double weights[2];
  if (!contest(b, fold, p, weights) || weights[0] != 0) return;
  if (!reserve_values(b, outcome, fold->width)) return;

  int64_t winner = 0;
  while (b->partials[winner] == 0) winner++;
  outcome->place = b->first_place + winner;
  outcome->value_count = fold->width;
  for (int part = 0; part < fold->width; part++) {
    ad_real x = term_at(b, fold->first_term + part, winner);
    outcome->values[part] = x;
    if (!b->scratch) continue;
    adf_scratch_discard(b->scratch, fold->first_channel + part);
    if (adf_is_taped(x))
      adf_scratch_sweep(b->scratch, fold->first_channel + part, 1, &x.id, &x.scale);
  }
}

static void finish_located(const batch *b, const adf_fold *fold, adf_outcome *outcome) {
  for (int part = 0; part < outcome->value_count; part++)
    if (adf_is_taped(outcome->values[part]))
      put_aside(b, fold->first_channel + part, 1, part, outcome);
}

/* Joins the batch's elements with ordinary operations, and keeps the gradient of each value. */
static void fold_by_joins(batch *b, const adf_fold *fold, adf_outcome *outcome) {
  const int width = fold->width;
  if (!reserve_values(b, outcome, outcome->value_count + width)) return;
  if (b->scratch) adf_scratch_reach_from(b->scratch, b->scratch->batch_id);
  ad_real turns[2][AD_MAX_WIDTH], next[AD_MAX_WIDTH], *joined = turns[0];
  for (int part = 0; part < width; part++) joined[part] = term_at(b, fold->first_term + part, 0);
  for (int64_t k = 1; k < b->count; k++) {
    for (int part = 0; part < width; part++) next[part] = term_at(b, fold->first_term + part, k);
    fold->reducer.join(joined, next, turns[k % 2], fold->reducer.data);
    joined = turns[k % 2];
  }

  for (int part = 0; part < width; part++) {
    ad_real x = joined[part];
    if (x.id != 0 && !(b->scratch && adf_is_in_reach(b->scratch, x.id))) {
      adf_mode mode = mode_of_outer(&b->job->loop, x.id);
      if (adf_is_error(mode.id)) x.id = mode.id;
    }
    if (adf_is_taped(x) && b->scratch) {
      adf_scratch_sweep(b->scratch, fold->first_channel, 1, &x.id, &x.scale);
      put_aside(b, fold->first_channel, 1, outcome->value_count, outcome);
    }
    outcome->values[outcome->value_count++] = x;
  }
}

static void fold_batch(batch *b) {
  fenv_t traps = adf_mask_traps();
  for (int k = 0; k < b->job->fold_count; k++) {
    const adf_fold *fold = &b->job->folds[k];
    if (fold->given.located)
      fold_located(b, fold, &b->folds[k]);
    else if (fold->reducer.detail)
      fold_by_rules(b, fold, &b->folds[k]);
    else
      fold_by_joins(b, fold, &b->folds[k].outcome);
    b->folds[k].started = true;
  }
  adf_restore_traps(&traps);
  if (b->scratch) adf_scratch_end_batch(b->scratch);
}

static void finish_tile(batch *b, int tile) {
  const adf_reduce_job *job = b->job;
  fenv_t traps = adf_mask_traps();
  for (int k = 0; k < job->fold_count; k++) {
    if (job->folds[k].given.located)
      finish_located(b, &job->folds[k], &b->folds[k].outcome);
    else if (job->folds[k].reducer.detail)
      finish_by_rules(b, &job->folds[k], &b->folds[k]);
    *adf_outcome_of(job, tile, k) = b->folds[k].outcome;
  }

  /* A reduction that met an error leaves its channels as they were. */
  for (int channel = 0; channel < job->channel_count && b->scratch; channel++)
    adf_scratch_discard(b->scratch, channel);
  for (int k = 0; k < job->fold_count && b->scratch; k++) {
    const adf_rules *rules = job->folds[k].reducer.detail;
    if (rules && !rules->selects) adf_merge_upward(b->job, b->scratch, tile, k);
  }
  adf_restore_traps(&traps);
}

static void reduce_tile(batch *b, int tile, int thread) {
  const adf_reduce_job *job = b->job;
  int64_t end = adf_tile_begin(&job->loop, tile + 1);
  b->first_place = adf_tile_begin(&job->loop, tile);
  ad_point point = adf_loop_point(&job->loop, b->first_place, thread);
  for (int k = 0; k < job->fold_count; k++) b->folds[k] = (progress){.factor = 1};
  for (; b->first_place < end; b->first_place += b->count) {
    record_batch(b, &point, adf_lesser(b->rows, end - b->first_place));
    fold_batch(b);
  }
  finish_tile(b, tile);
}

void adf_reduce_tiles(int thread, adf_share *tiles, void *job) {
  batch b;
  b.job = job;
  b.scratch = NULL;
  b.rows = adf_lesser(BATCH_POINTS, BATCH_VALUES / b.job->term_count);
  for (int k = 0; k < b.job->fold_count; k++) b.bests[k] = *b.job->folds[k].reducer.identity;
  adf_loop *loop = &b.job->loop;
  if (loop->tape && b.job->failure == AD_OK) {
    b.scratch = adf_scratch_create(loop->tape, b.job->channel_count);
    if (!b.scratch) fail(&b, adf_note(loop->tape, AD_ERROR_MEMORY));
  }

  adf_enter_loop(b.scratch ? &b.scratch->lane : NULL);
  for (int tile; (tile = adf_next_task(tiles)) >= 0;) reduce_tile(&b, tile, thread);
  adf_leave_loop();
  if (b.scratch) fail(&b, b.scratch->failure);
  adf_scratch_destroy(b.scratch);
}
