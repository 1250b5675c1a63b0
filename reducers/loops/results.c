/* Combines the tiles' outcomes, in order, and puts the gradients that matter on the tape. */
#include <adfold/detail/strong.h>
#include <math.h>
#include <string.h>

#include "reducers/loops/reduce.h"
#include "tape/base/threads.h"

/* Gradients in the order in which a sweep adds them. */
typedef struct {
  adf_gradient *first, **end;
} kept;

/* Moves an outcome's gradients, whose outputs count from `first_output`, to the list. Those that
 * can add nothing are freed. */
static void keep(adf_pool *pool, adf_outcome *outcome, int64_t first_output, kept *list) {
  for (adf_gradient *gradient = outcome->gradients, *next; gradient; gradient = next) {
    next = gradient->next;
    if (gradient->weight == 0 || gradient->page_count + gradient->stray_count == 0) {
      adf_give(pool, gradient);
      continue;
    }
    gradient->output += first_output;
    gradient->next = NULL;
    *list->end = gradient;
    list->end = &gradient->next;
  }
  outcome->gradients = NULL;
}

/* Makes each taped value a variable whose gradient is the list's with its place for an output. */
static void record(const adf_reduce_job *job, kept *list, int64_t count, ad_real *values) {
  const adf_loop *loop = &job->loop;
  bool taped = false;
  for (int64_t k = 0; k < count; k++) taped = taped || adf_is_taped(values[k]);
  adf_entry *entry = NULL;
  ad_status status = job->failure;
  if (taped && status == AD_OK)
    status = adf_gradients_record(loop->tape, loop->caller, list->first, count, &entry);
  else
    adf_gradients_free(loop->pool, list->first);
  for (int64_t k = 0; k < count; k++)
    if (adf_is_taped(values[k]))
      values[k] = status == AD_OK && entry ? adf_entry_output(entry, k, values[k].value)
                                           : adf_error_value(values[k].value, status);
}

/* Merges the tiles' summaries and modes, and gives each tile's weight. */
static adf_summary merge_tiles(const adf_reduce_job *job, int fold, adf_mode *mode,
                               double *weights) {
  adf_summary summaries[ADF_MOST_TILES] = {0};
  *mode = (adf_mode){0};
  for (int tile = 0; tile < job->loop.tiles; tile++) {
    summaries[tile] = adf_outcome_of(job, tile, fold)->summary;
    *mode = adf_mode_join(*mode, adf_outcome_of(job, tile, fold)->mode);
  }
  return adf_merge_all(job->folds[fold].reducer.detail, job->loop.tiles, summaries, weights);
}

/* The weight of each tile's gradients, which are by the value of its group. */
static void weigh_groups(const adf_reduce_job *job, int fold, double *weights) {
  const adf_rules *rules = job->folds[fold].reducer.detail;
  adf_summary groups[ADF_MOST_TILES] = {0};
  int count = 0;
  for (int tile = 0; tile < job->loop.tiles; tile++)
    if (!adf_outcome_of(job, tile, fold)->absorbed)
      groups[count++] = adf_outcome_of(job, tile, fold)->group;
  adf_summary whole = adf_merge_all(rules, count, groups, weights);
  for (int tile = job->loop.tiles - 1; tile >= 0; tile--) {
    double weight = adf_outcome_of(job, tile, fold)->absorbed ? 0 : weights[--count];
    weights[tile] = rules->selects && weight != 0 ? 1 / whole.total : weight;
  }
}

static void combine_by_rules(const adf_reduce_job *job, int fold, kept *list) {
  const adf_rules *rules = job->folds[fold].reducer.detail;
  adf_mode mode;
  double weights[ADF_MOST_TILES], tangent = 0;
  const adf_summary whole = merge_tiles(job, fold, &mode, weights);
  double value = rules->value(whole);
  bool all_nan = rules->nan_spreads && isnan(value);
  if (adf_is_reverse(mode)) weigh_groups(job, fold, weights);
  for (int tile = 0; tile < job->loop.tiles; tile++) {
    adf_outcome *outcome = adf_outcome_of(job, tile, fold);
    tangent +=
        all_nan && outcome->has_tangent ? value : ad_detail_strong(weights[tile], outcome->tangent);
    if (outcome->unseen) {
      outcome->unseen->weight = 0;
      outcome->unseen->next = outcome->gradients;
      outcome->gradients = outcome->unseen;
    }
    for (adf_gradient *gradient = outcome->gradients; gradient; gradient = gradient->next)
      gradient->weight = all_nan ? value : ad_detail_strong(gradient->weight, weights[tile]);
    keep(job->loop.pool, outcome, 0, list);
  }
  ad_real *result = job->folds[fold].given.result;
  *result = mode.id == 0 ? ad_constant(value)
                         : (ad_real){value, adf_is_forward(mode) ? tangent : 1, mode.id};
  record(job, list, 1, result);
  *result = adf_mark_if_shared(rules, whole, *result);
}

static void combine_located(const adf_reduce_job *job, int fold, kept *list) {
  const adf_fold *located = &job->folds[fold];
  adf_mode mode;
  double weights[ADF_MOST_TILES];
  const adf_summary whole = merge_tiles(job, fold, &mode, weights);
  int tile = 0;
  while (weights[tile] == 0) tile++;
  adf_outcome *winner = adf_outcome_of(job, tile, fold);
  adf_write_location(&job->loop, winner->place, located->given.index);

  /* A loser's error still counts, since the winner was chosen by it too. */
  ad_real *result = located->given.result;
  memcpy(result, winner->values, (size_t)located->width * sizeof *result);
  for (int part = 0; part < located->width && adf_is_error(mode.id); part++)
    result[part].id = mode.id;
  keep(job->loop.pool, winner, 0, list);
  record(job, list, located->width, result);
  *result = adf_mark_if_shared(located->reducer.detail, whole, *result);
}

static bool combine_by_joins(const adf_reduce_job *job, int fold, kept *list) {
  const adf_loop *loop = &job->loop;
  int64_t count = 0;
  for (int tile = 0; tile < loop->tiles; tile++)
    count += adf_outcome_of(job, tile, fold)->value_count;
  ad_real *values = adf_take(loop->pool, (size_t)count, sizeof *values);
  if (!values) return false;
  count = 0;
  for (int tile = 0; tile < loop->tiles; tile++) {
    adf_outcome *outcome = adf_outcome_of(job, tile, fold);
    memcpy(values + count, outcome->values, (size_t)outcome->value_count * sizeof *values);
    keep(loop->pool, outcome, count, list);
    count += outcome->value_count;
  }
  record(job, list, count, values);
  const adf_fold *joined = &job->folds[fold];
  ad_reduce_wide(&joined->reducer, count / joined->width, values, joined->given.result);
  adf_give(loop->pool, values);
  return true;
}

static bool combine(const adf_reduce_job *job, int fold) {
  for (int tile = 0; tile < job->loop.tiles; tile++)
    if (adf_outcome_of(job, tile, fold)->lost) return false;
  kept list = {NULL, &list.first};
  if (!job->folds[fold].reducer.detail) return combine_by_joins(job, fold, &list);
  fenv_t traps = adf_mask_traps();
  if (job->folds[fold].given.located)
    combine_located(job, fold, &list);
  else
    combine_by_rules(job, fold, &list);
  adf_restore_traps(&traps);
  return true;
}

void adf_combine_tiles(adf_reduce_job *job, int fold) {
  const adf_loop *loop = &job->loop;
  if (!combine(job, fold)) {
    const adf_fold *failed = &job->folds[fold];
    for (int part = 0; part < failed->width; part++)
      failed->given.result[part] = adf_error_value(NAN, adf_note(loop->tape, AD_ERROR_MEMORY));
    adf_write_location(loop, -1, failed->given.index);
  }
  for (int tile = 0; tile < loop->tiles; tile++) {
    adf_gradients_free(loop->pool, adf_outcome_of(job, tile, fold)->gradients);
    adf_give(loop->pool, adf_outcome_of(job, tile, fold)->values);
  }
}
