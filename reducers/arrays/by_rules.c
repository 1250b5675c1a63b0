/* Reduces groups with a built-in reducer. Runs are summarised, long groups merge theirs, and in
 * reverse mode one entry takes the terms, each with its partial: for a max, only the winners. */
#include <adfold/detail/strong.h>

#include "reducers/arrays/groups.h"
#include "reducers/arrays/linear.h"

typedef struct {
  adf_call *call;
  const adf_rules *rules;
  const adf_groups *groups;
  adf_mode mode;
  ad_real *results;
  int64_t term_count, windows;
  int threads;

  /* By slot. */
  adf_summary *summaries;
  double *weights, *tangents;

  /* The entry's inputs: the terms by place, or the winners by position. */
  int64_t *first_winner; /* by window; it starts as the number of winners there */
  ad_real *winners;
  double *partials;
  uint32_t *outputs; /* null if there is one group */
} job;

static bool run_windows(job *j, bool (*task)(int64_t, void *)) {
  return adf_run_tasks(j->threads, j->windows, task, j);
}

static bool summarize_window(int64_t window, void *data) {
  const job *j = data;
  bool forward = adf_is_forward(j->mode);
  double values[ADF_RUN], partials[ADF_RUN];
  int64_t winners = 0;
  for (adf_run run = adf_runs_of(j->groups, ADF_RUN, window); adf_next_run(j->groups, &run);) {
    if (!adf_gather(j->mode, run.count, run.terms, values)) return false;
    adf_summary summary =
        j->rules->summarize(run.count, values, forward || j->partials ? partials : NULL);
    double tangent = forward ? adf_tangent_of(run.count, run.terms, partials) : 0;
    for (int64_t k = 0; j->partials && k < run.count; k++)
      j->partials[adf_place(j->groups->terms, run.first + k)] = partials[k];
    if (run.is_whole) {
      const ad_real result = {j->rules->value(summary), tangent, forward ? j->mode.id : 0};
      j->results[run.group] = adf_mark_if_shared(j->rules, summary, result);
      if (j->first_winner) winners += (int64_t)summary.total;
    } else {
      j->summaries[run.slot] = summary;
      j->tangents[run.slot] = tangent;
    }
  }
  if (j->first_winner) j->first_winner[window] = winners;
  return true;
}

static bool merge_group(const job *j, const adf_run *first, int64_t window) {
  int64_t runs = adf_pieces(adf_group_length(j->groups, first->group), ADF_RUN);
  const adf_summary *summaries = j->summaries + first->slot;
  double *weights = j->weights + first->slot, tangent = 0;
  adf_summary whole = adf_merge_all(j->rules, runs, summaries, j->mode.id ? weights : NULL);
  ad_real result = ad_constant(j->rules->value(whole));
  if (adf_is_forward(j->mode)) {
    for (int64_t k = 0; k < runs; k++)
      tangent += ad_detail_strong(weights[k], j->tangents[first->slot + k]);
    result = adf_mark_if_shared(j->rules, whole, (ad_real){result.value, tangent, j->mode.id});
  }
  j->results[first->group] = result;

  /* For a max, a run's weight becomes each of its winners' share. */
  for (int64_t k = 0; j->first_winner && k < runs; k++) {
    if (weights[k] == 0) continue;
    weights[k] = 1 / whole.total;
#pragma omp atomic
    j->first_winner[window + k] += (int64_t)summaries[k].total;
  }
  return j->mode.id == 0 || !j->rules->nan_spreads || !isnan(result.value);
}

static bool merge_window(int64_t window, void *data) {
  const job *j = data;
  for (adf_run run = adf_runs_of(j->groups, ADF_RUN, window); adf_next_run(j->groups, &run);)
    if (run.is_first && !run.is_whole && !merge_group(j, &run, window)) return false;
  return true;
}

static bool weigh_window(int64_t window, void *data) {
  const job *j = data;
  for (adf_run run = adf_runs_of(j->groups, ADF_RUN, window); adf_next_run(j->groups, &run);)
    for (int64_t k = 0; k < run.count; k++) {
      int64_t place = adf_place(j->groups->terms, run.first + k);
      if (j->outputs) j->outputs[place] = (uint32_t)run.group;
      if (j->partials && !run.is_whole)
        j->partials[place] = ad_detail_strong(j->partials[place], j->weights[run.slot]);
    }
  return true;
}

static bool list_winners(int64_t window, void *data) {
  const job *j = data;
  double values[ADF_RUN], partials[ADF_RUN];
  int64_t next = j->first_winner[window];
  for (adf_run run = adf_runs_of(j->groups, ADF_RUN, window); adf_next_run(j->groups, &run);) {
    if (!run.is_whole && j->weights[run.slot] == 0) continue;
    adf_gather(j->mode, run.count, run.terms, values);
    j->rules->summarize(run.count, values, partials);
    for (int64_t k = 0; k < run.count; k++) {
      if (partials[k] == 0) continue;
      if (j->outputs) j->outputs[next] = (uint32_t)run.group;
      j->partials[next] = run.is_whole ? partials[k] : j->weights[run.slot];
      j->winners[next++] = *adf_term(run.terms, k);
    }
  }
  return true;
}

/* An entry with several outputs. */
typedef struct {
  ad_tape *tape;
  int64_t count;
  uint32_t outputs[]; /* by input */
} recording;

static ad_status reverse_by_group(ad_sweep *sweep, void *data) {
  const recording *r = data;
  const double *from = adf_output_adjoints(sweep);
  int threads = adf_threads(r->tape, r->count / ADF_GRAIN);
  if (threads == 1) {
    for (int64_t k = 0; k < r->count; k++)
      ad_sweep_add_input_adjoint(sweep, k, from[r->outputs[k]]);
    return AD_OK;
  }
  double *adjoints = adf_take(&r->tape->pool, (size_t)r->count, sizeof *adjoints);
  if (!adjoints) return AD_ERROR_MEMORY;
#pragma omp parallel for num_threads(threads)
  for (int64_t k = 0; k < r->count; k++) adjoints[k] = from[r->outputs[k]];
  ad_sweep_add_input_adjoints(sweep, adjoints);
  adf_give(&r->tape->pool, adjoints);
  return AD_OK;
}

static ad_status push_by_group(const adf_entry *entry, adf_batch *batch) {
  const recording *r = entry->data;
  for (int64_t k = 0; k < entry->output_count; k++)
    *adf_output_bundle(batch, entry, k) = (adf_bundle){{0}};
  for (int64_t k = 0; k < r->count; k++)
    adf_add_input_tangents(batch, entry, k, adf_output_bundle(batch, entry, r->outputs[k]));
  return AD_OK;
}

static ad_status pull_by_group(const adf_entry *entry, adf_batch *batch) {
  const recording *r = entry->data;
  for (int64_t k = 0; k < r->count; k++)
    adf_add_input_adjoints(batch, entry, k, adf_output_bundle(batch, entry, r->outputs[k]));
  return AD_OK;
}

static const adf_linear_rules rules_by_group = {reverse_by_group,
                                                {push_by_group, pull_by_group, NULL, true}};

/* Turns the windows' numbers of winners into their first places, and returns the total. */
static int64_t place_winners(const job *j) {
  int64_t total = 0;
  for (int64_t window = 0; window < j->windows; window++) {
    int64_t count = j->first_winner[window];
    j->first_winner[window] = total;
    total += count;
  }
  return total;
}

static ad_status make_entry(job *j, adf_entry **entry) {
  adf_call *call = j->call;
  bool selects = j->rules->selects, several = j->groups->count > 1;
  int64_t count = selects ? place_winners(j) : j->term_count;
  ad_status status = adf_linear_entry(
      call, several ? &rules_by_group : &adf_rules_of_one_sum,
      several ? sizeof(recording) + (size_t)count * sizeof(uint32_t) : 0, count, entry);
  if (status != AD_OK) return status;
  if (several) {
    recording *r = (*entry)->data;
    *r = (recording){call->tape, count};
    j->outputs = r->outputs;
  }
  if (selects) {
    j->winners = adf_call_take(call, count, sizeof *j->winners);
    j->partials = adf_call_take(call, count, sizeof *j->partials);
    if (!j->winners || !j->partials) return adf_note(call->tape, AD_ERROR_MEMORY);
  }
  if (j->partials || j->outputs) run_windows(j, selects ? list_winners : weigh_window);
  return adf_linear_commit(*entry, selects ? j->winners : j->groups->terms.x, j->partials,
                           j->groups->count);
}

static ad_status record(job *j) {
  adf_entry *entry = NULL;
  ad_status status = make_entry(j, &entry);
  int threads = adf_threads(j->call->tape, j->groups->count / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int64_t group = 0; group < j->groups->count; group++)
    if (adf_group_length(j->groups, group) > 0)
      j->results[group] = adf_linear_output(entry, status, group, j->results[group].value);
  return status;
}

static bool take_scratch(job *j) {
  j->summaries = adf_call_take(j->call, 2 * j->windows, sizeof *j->summaries);
  j->weights = adf_call_take(j->call, 4 * j->windows, sizeof *j->weights);
  if (!j->summaries || !j->weights) return false;
  j->tangents = j->weights + 2 * j->windows;
  if (!adf_is_reverse(j->mode) || j->rules->unit_partials) return true;
  if (j->rules->selects)
    j->first_winner = adf_call_take(j->call, j->windows, sizeof *j->first_winner);
  else
    j->partials = adf_call_take(j->call, j->term_count, sizeof *j->partials);
  return j->first_winner || j->partials;
}

bool adf_reduce_by_rules(adf_call *call, const adf_groups *groups, ad_real *results,
                         ad_status *status) {
  job j = {.call = call,
           .rules = call->reducer.detail,
           .groups = groups,
           .results = results,
           .term_count = adf_group_start(groups, groups->count)};
  j.windows = adf_pieces(j.term_count, ADF_RUN);
  j.threads = adf_threads(call->tape, j.term_count / ADF_GRAIN);
  if (!adf_call_mode(call, &j.mode) || !take_scratch(&j) || !run_windows(&j, summarize_window))
    return false;
  bool merged =
      groups->count == 1 ? adf_run_tasks(1, 1, merge_window, &j) : run_windows(&j, merge_window);
  if (!merged) return false;
  *status = adf_is_reverse(j.mode) ? record(&j) : AD_OK;
  return true;
}
