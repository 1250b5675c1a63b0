/* Inclusive and exclusive scans. */
#include "reducers/arrays/scan.h"

#include <adfold/detail/strong.h>
#include <adfold/scans.h>
#include <string.h>

#include "reducers/arrays/joins.h"
#include "reducers/arrays/linear.h"
#include "reducers/arrays/serial.h"

enum { LONGEST_SCALED_SCAN_OF_NODES = 256 };

static void scan_numbers(const adf_rules *rules, int64_t count, const ad_real *x,
                         ad_real *results) {
  /* From the first NaN on, a scaled reducer has NaN partials even by terms that had no weight. */
  int64_t first_nan = 0;
  while (rules->nan_spreads && first_nan < count && !isnan(x[first_nan].value)) first_nan++;
  ad_real before_nan = ad_constant(0.0), previous = ad_constant(0.0);
  for (int64_t k = 0; first_nan < count && k < first_nan; k++)
    before_nan = adf_add_derivative(before_nan, NAN, x[k]);

  adf_summary prefix = {0, 0};
  for (int64_t k = 0; k < count; k++) {
    double partial, weights[2] = {0, 1};
    adf_summary term = rules->summarize(1, &x[k].value, &partial);
    prefix = k > 0 ? rules->merge(prefix, term, weights) : term;
    ad_real result = adf_add_derivative(ad_constant(rules->value(prefix)), weights[0],
                                        k == first_nan ? before_nan : previous);
    partial = rules->nan_spreads && k >= first_nan ? NAN : ad_detail_strong(partial, weights[1]);
    result = adf_add_derivative(result, partial, x[k]);
    results[k] = previous = adf_mark_if_shared(rules, prefix, result);
  }
}

static ad_status scan_builtin(adf_call *call, ad_real *results) {
  const adf_rules *rules = call->reducer.detail;
  ad_status status = AD_OK;
  if (call->count > ADF_FEW_TERMS && adf_scan_by_rules(call, results, &status)) return status;
  if (!adf_has_node(call->count, (adf_terms){call->x, NULL, 1})) {
    fenv_t traps = adf_mask_traps();
    scan_numbers(rules, call->count, call->x, results);
    adf_restore_traps(&traps);
  } else if (!rules->nan_spreads || call->count <= LONGEST_SCALED_SCAN_OF_NODES) {
    adf_scan_nodes(&call->reducer, call->count, call->x, results);
  } else {
    status = adf_fail(call->tape, AD_ERROR_LIMIT,
                      "%s: %s scans at most %d of a kernel's nodes, not %" PRId64
                      "; use a recurrence along an index",
                      call->caller, call->reducer.name, LONGEST_SCALED_SCAN_OF_NODES, call->count);
    return adf_call_refuse(call, status, call->count, results);
  }
  return adf_first_error(call->count, results);
}

typedef struct {
  const adf_call *call;
  ad_real *totals; /* of each run, and then of all up to its end */
  ad_real *results;
} job;

/* Scans from `before`, which may be null. The results may be x. */
static void scan_with_join(const ad_reducer *reducer, const ad_real *before, int64_t count,
                           const ad_real *x, ad_real *results) {
  int width = reducer->width;
  for (int64_t k = 0; k < count; k++) {
    ad_real joined[AD_MAX_WIDTH];
    if (before) reducer->join(before, x + k * width, joined, reducer->data);
    before = memmove(results + k * width, before ? joined : x, (size_t)width * sizeof *results);
  }
}

static void total_run(int64_t run, void *data) {
  const job *j = data;
  int width = j->call->reducer.width;
  adf_join_tree(&j->call->reducer, ADF_JOIN_RUN,
                (adf_terms){j->call->x + run * ADF_JOIN_RUN * width, NULL, width},
                j->totals + run * width);
}

static void scan_run(int64_t run, void *data) {
  const job *j = data;
  int64_t width = j->call->reducer.width, first = run * ADF_JOIN_RUN;
  scan_with_join(&j->call->reducer, run > 0 ? j->totals + (run - 1) * width : NULL,
                 adf_lesser(ADF_JOIN_RUN, j->call->count - first), j->call->x + first * width,
                 j->results + first * width);
}

static bool scan_by_joins(adf_call *call, ad_real *results) {
  int64_t runs = adf_pieces(call->count, ADF_JOIN_RUN);
  adf_mode mode;
  if (runs < ADF_FEW_JOIN_TASKS || !adf_join_mode(call, &mode)) return false;
  job j = {call, adf_call_take(call, runs * call->reducer.width, sizeof *results), results};
  if (!j.totals || adf_run_joins(mode, runs - 1, total_run, &j) != AD_OK) return false;
  scan_with_join(&call->reducer, NULL, runs - 1, j.totals, j.totals);
  return adf_run_joins(mode, runs, scan_run, &j) == AD_OK;
}

static ad_status scan(adf_call *call, ad_real *results) {
  if (call->reducer.detail) return scan_builtin(call, results);
  if (!scan_by_joins(call, results))
    scan_with_join(&call->reducer, NULL, call->count, call->x, results);
  return adf_first_error(call->count * call->reducer.width, results);
}

/* The inclusive scan of all but the last element, one place up. */
static ad_status scan_exclusively(adf_call *call, ad_real *results) {
  int width = call->reducer.width;
  call->count--;
  bool in_place = call->x == results;
  ad_status status = scan(call, in_place ? results : results + width);
  if (in_place) memmove(results + width, results, (size_t)(call->count * width) * sizeof *results);
  adf_join_tree(&call->reducer, 0, (adf_terms){call->x, NULL, width}, results);
  return status;
}

static ad_status run(const char *caller, ad_status (*form)(adf_call *, ad_real *),
                     const ad_reducer *reducer, int64_t count, const ad_real *x, ad_real *results) {
  adf_call call;
  ad_status status = adf_call_begin(&call, caller, reducer, count, x);
  if (status == AD_OK && results != x) status = adf_call_results(&call, count, results);
  if (status != AD_OK)
    adf_call_refuse(&call, status, count, results);
  else if (count > 0)
    status = form(&call, results);
  adf_call_end(&call);
  return status;
}

ad_status ad_scan_inclusive(const ad_reducer *reducer, int64_t count, const ad_real *x,
                            ad_real *results) {
  return run("ad_scan_inclusive", scan, reducer, count, x, results);
}

ad_status ad_scan_exclusive(const ad_reducer *reducer, int64_t count, const ad_real *x,
                            ad_real *results) {
  return run("ad_scan_exclusive", scan_exclusively, reducer, count, x, results);
}
