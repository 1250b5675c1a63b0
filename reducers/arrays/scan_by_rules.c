/* Scans with a built-in reducer. A prefix merges the one before it with one term, so its derivative
 * is `carry` times that prefix's plus `partial` times the term's. That recurrence is solved upwards
 * for tangents, and downwards for adjoints. */
#include <adfold/detail/strong.h>
#include <string.h>

#include "reducers/arrays/linear.h"
#include "reducers/arrays/scan.h"

/* What a run does to the number that enters it. */
typedef struct {
  double factor, sum;
} transfer;

/* In place: terms[k] += carries[k] * terms[k - 1], or terms[k] += carries[k + 1] * terms[k + 1]. */
typedef struct {
  int64_t count;
  const double *carries; /* null if all are 1 */
  double *terms;
  transfer *transfers; /* by run, in the order of solving */
  bool downwards, writing;
} recurrence;

static bool solve_run(int64_t run, void *data) {
  const recurrence *r = data;
  transfer t = {1, r->writing ? r->transfers[run].sum : 0};
  for (int64_t step = run * ADF_RUN; step < adf_lesser(r->count, (run + 1) * ADF_RUN); step++) {
    int64_t k = r->downwards ? r->count - 1 - step : step;
    if (r->carries && step > 0) {
      double carry = r->carries[k + r->downwards];
      t = (transfer){ad_detail_strong(t.factor, carry), ad_detail_strong(t.sum, carry)};
    }
    t.sum += r->terms[k];
    if (r->writing) r->terms[k] = t.sum;
  }
  r->transfers[run] = t;
  return true;
}

static void solve(const ad_tape *tape, recurrence r) {
  int64_t runs = adf_pieces(r.count, ADF_RUN);
  int threads = adf_threads(tape, r.count / ADF_GRAIN);
  adf_run_tasks(threads, runs - 1, solve_run, &r);
  double entering = 0;
  for (int64_t run = 0; run < runs - 1; run++) {
    transfer t = r.transfers[run];
    r.transfers[run].sum = entering;
    entering = ad_detail_strong(t.factor, entering) + t.sum;
  }
  r.transfers[runs - 1].sum = entering;
  r.writing = true;
  adf_run_tasks(threads, runs, solve_run, &r);
}

typedef struct {
  ad_tape *tape;
  int64_t count;
  bool has_carries;
  double carries[];
} recording;

static ad_status reverse(ad_sweep *sweep, void *data) {
  const recording *r = data;
  double *adjoints = adf_take(&r->tape->pool, (size_t)r->count, sizeof *adjoints);
  transfer *transfers =
      adf_take(&r->tape->pool, (size_t)adf_pieces(r->count, ADF_RUN), sizeof *transfers);
  ad_status status = adjoints && transfers ? AD_OK : AD_ERROR_MEMORY;
  if (status == AD_OK) {
    memcpy(adjoints, adf_output_adjoints(sweep), (size_t)r->count * sizeof *adjoints);
    solve(r->tape, (recurrence){r->count, r->has_carries ? r->carries : NULL, adjoints, transfers,
                                true, false});
    ad_sweep_add_input_adjoints(sweep, adjoints);
  }
  adf_give(&r->tape->pool, adjoints);
  adf_give(&r->tape->pool, transfers);
  return status;
}

/* Takes a bundle across the step between prefixes k - 1 and k. */
static void carry(adf_bundle *bundle, const recording *r, int64_t k) {
  const adf_bundle before = *bundle;
  *bundle = (adf_bundle){{0}};
  adf_add_multiple(bundle, r->has_carries ? r->carries[k] : 1, &before);
}

static ad_status push(const adf_entry *entry, adf_batch *batch) {
  adf_bundle prefix = {{0}};
  for (int64_t k = 0; k < entry->input_count; k++) {
    carry(&prefix, entry->data, k);
    adf_add_input_tangents(batch, entry, k, &prefix);
    *adf_output_bundle(batch, entry, k) = prefix;
  }
  return AD_OK;
}

static ad_status pull(const adf_entry *entry, adf_batch *batch) {
  adf_bundle suffix = {{0}};
  for (int64_t k = entry->input_count; k-- > 0;) {
    adf_add_multiple(&suffix, 1, adf_output_bundle(batch, entry, k));
    adf_add_input_adjoints(batch, entry, k, &suffix);
    carry(&suffix, entry->data, k);
  }
  return AD_OK;
}

static const adf_linear_rules rules_of_scan = {reverse, {push, pull, NULL, true}};

typedef struct {
  adf_call *call;
  const adf_rules *rules;
  adf_mode mode;
  adf_summary *summaries;              /* of each run, and then of all up to its end */
  double *values, *carries, *partials; /* forward, the partials become the tangents */
  adf_entry *entry;
  ad_status status;
  ad_real *results;
} job;

static int64_t run_end(const job *j, int64_t run) {
  return adf_lesser(j->call->count, (run + 1) * ADF_RUN);
}

static bool summarize_run(int64_t run, void *data) {
  const job *j = data;
  int64_t first = run * ADF_RUN, count = run_end(j, run) - first;
  if (!adf_gather(j->mode, count, (adf_terms){j->call->x + first, NULL, 1}, j->values + first))
    return false;
  j->summaries[run] = j->rules->summarize(count, j->values + first, NULL);
  return !j->rules->nan_spreads || !isnan(j->rules->value(j->summaries[run]));
}

static bool scan_run(int64_t run, void *data) {
  const job *j = data;
  adf_summary prefix = j->summaries[run > 0 ? run - 1 : 0];
  for (int64_t k = run * ADF_RUN; k < run_end(j, run); k++) {
    double partial, weights[2] = {0, 1};
    adf_summary term = j->rules->summarize(1, &j->values[k], &partial);
    prefix = k > 0 ? j->rules->merge(prefix, term, weights) : term;
    j->values[k] = j->rules->value(prefix);
    if (j->carries) j->carries[k] = weights[0];
    if (!j->partials) continue;
    j->partials[k] = ad_detail_strong(partial, weights[1]);
    if (adf_is_forward(j->mode))
      j->partials[k] = ad_detail_strong(j->partials[k], j->call->x[k].scale);
  }
  return true;
}

static bool write_run(int64_t run, void *data) {
  const job *j = data;
  const ad_real dual = {0, 0, j->mode.id};
  const uint64_t direction = j->rules->selects && !j->entry ? adf_as_extreme(dual).id : dual.id;
  for (int64_t k = run * ADF_RUN; k < run_end(j, run); k++)
    j->results[k] = j->entry      ? adf_linear_output(j->entry, j->status, k, j->values[k])
                    : j->partials ? (ad_real){j->values[k], j->partials[k], direction}
                                  : ad_constant(j->values[k]);
  return true;
}

/* Takes the memory for the derivative. */
static bool prepare(job *j) {
  adf_call *call = j->call;
  bool unit = j->rules->unit_partials, forward = adf_is_forward(j->mode);
  if (j->mode.id == 0) return true;
  if (forward || !unit) {
    j->partials = adf_call_take(call, call->count, sizeof(double));
    if (!j->partials) return false;
  }
  if (forward) {
    if (!unit) j->carries = adf_call_take(call, call->count, sizeof(double));
    return unit || j->carries;
  }
  size_t bytes = sizeof(recording) + (unit ? 0 : (size_t)call->count * sizeof(double));
  if (adf_linear_entry(call, &rules_of_scan, bytes, call->count, &j->entry) != AD_OK) return false;
  recording *r = j->entry->data;
  *r = (recording){call->tape, call->count, !unit};
  if (!unit) j->carries = r->carries;
  return true;
}

bool adf_scan_by_rules(adf_call *call, ad_real *results, ad_status *status) {
  job j = {.call = call, .rules = call->reducer.detail, .results = results};
  if (!adf_call_mode(call, &j.mode)) return false;
  int64_t runs = adf_pieces(call->count, ADF_RUN);
  int threads = adf_threads(call->tape, call->count / ADF_GRAIN);
  j.summaries = adf_call_take(call, runs, sizeof *j.summaries);
  j.values = adf_call_take(call, call->count, sizeof *j.values);
  transfer *transfers = adf_call_take(call, runs, sizeof *transfers);
  if (!j.summaries || !j.values || !transfers || !adf_run_tasks(threads, runs, summarize_run, &j) ||
      !prepare(&j))
    return false;

  fenv_t traps = adf_mask_traps();
  double weights[2];
  for (int64_t run = 1; run < runs; run++)
    j.summaries[run] = j.rules->merge(j.summaries[run - 1], j.summaries[run], weights);
  adf_run_tasks(threads, runs, scan_run, &j);
  if (adf_is_forward(j.mode))
    solve(NULL, (recurrence){call->count, j.carries, j.partials, transfers, false, false});
  if (j.entry) j.status = adf_linear_commit(j.entry, call->x, j.partials, call->count);
  adf_run_tasks(threads, runs, write_run, &j);
  adf_restore_traps(&traps);
  *status = j.status;
  return true;
}
