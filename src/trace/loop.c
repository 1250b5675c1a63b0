/* ad_trace: checks a loop, traces it, and runs it in whichever way it can be run. */
#include "trace/loop.h"

#include <stdio.h>
#include <string.h>

#include "arrays/arrays.h"
#include "reducers/rules.h"
#include "tape/lane.h"
#include "tape/loop_reports.h"
#include "trace/plan.h"

ad_points ad_points_n(int count, const ad_index *bounds) {
  ad_points points = {.rank = bounds && count % 2 == 0 && count <= AD_MAX_RANK ? count / 2 : 0};
  for (ptrdiff_t d = 0; d < points.rank; d++) {
    points.begin[d] = bounds[2 * d];
    points.end[d] = bounds[2 * d + 1];
  }
  return points;
}

int64_t adf_count_points(const ad_points *points) {
  for (int d = 0; d < points->rank; d++)
    if (points->end[d].offset <= points->begin[d].offset) return 0;
  int64_t size = 1, extent;
  for (int d = 0; d < points->rank; d++)
    if (__builtin_sub_overflow(points->end[d].offset, points->begin[d].offset, &extent) ||
        __builtin_mul_overflow(size, extent, &size))
      return -1;
  return size;
}

/* How many values a reduction was meant to have, even if it is bad. */
static int width_of(const ad_reduction *reduction) {
  int width = reduction->width     ? reduction->width
              : reduction->reducer ? reduction->reducer->width
                                   : 1;
  return width >= 1 && width <= AD_MAX_WIDTH ? width : 1;
}

static ad_status check_reduction(adf_checked_loop *loop, const ad_reduction *given,
                                 adf_traced_reducer *checked) {
  ad_status status = adf_check_reducer(loop->tape, loop->name, given->reducer, &checked->reducer);
  if (status == AD_OK && given->located)
    status = adf_check_locator(loop->tape, loop->name, &checked->reducer);
  if (status != AD_OK) return status;
  const ad_reducer *reducer = &checked->reducer;
  checked->width = width_of(given);
  checked->is_located = given->located;
  if (checked->width != (given->located ? given->width : reducer->width))
    return adf_fail(loop->tape, AD_ERROR_SHAPE, "%s: the reducer %s cannot give %d values",
                    loop->name, reducer->name, given->width);
  if (!given->result)
    return adf_fail(loop->tape, AD_ERROR_ARGUMENT, "%s: the result of %s is a null pointer",
                    loop->name, reducer->name);
  if (loop->value_count + checked->width > AD_MAX_TERMS)
    return adf_fail(loop->tape, AD_ERROR_LIMIT,
                    "%s: the reductions have more than %d terms in all; split the loop", loop->name,
                    AD_MAX_TERMS);
  for (int k = 0; k < checked->width; k++)
    loop->identities[loop->value_count++] = k < reducer->width ? reducer->identity[k] : 0;
  return AD_OK;
}

static ad_status check_values(adf_checked_loop *loop) {
  const ad_traced_loop *given = &loop->given;
  bool is_scan = given->values == AD_LOOP_CARRIED;
  int most = is_scan ? AD_MAX_WIDTH : AD_MAX_REDUCTIONS;
  if (given->count < is_scan || given->count > most || (unsigned)given->values > AD_LOOP_CARRIED ||
      (given->count > 0 && (is_scan ? !given->carried : !given->reductions)))
    return adf_fail(loop->tape, given->count > most ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                    "%s: %d %s, a null pointer, or an unknown kind of values; give %d to %d",
                    loop->name, given->count, is_scan ? "carried values" : "reductions", is_scan,
                    most);
  if (is_scan) loop->value_count = given->count;
  ad_status status = AD_OK;
  for (int k = 0; k < given->count && !is_scan && status == AD_OK; k++)
    status = check_reduction(loop, &given->reductions[k], &loop->reducers[loop->reduction_count++]);
  return status;
}

static ad_status check_points(const adf_checked_loop *loop) {
  const ad_points *points = &loop->given.points;
  int most = loop->given.values == AD_LOOP_CARRIED ? 1 : AD_MAX_RANK;
  if (points->rank < 1 || points->rank > most || !loop->given.body)
    return adf_fail(loop->tape, points->rank > AD_MAX_RANK ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                    "%s: the loop has rank %d, or no body; give it 1 to %d pairs of bounds",
                    loop->name, points->rank, most);
  if (adf_tracing) return AD_OK;
  for (int d = 0; d < 2 * points->rank; d++) {
    uint64_t id = (d % 2 ? points->end : points->begin)[d / 2].id;
    if (id != 0)
      return adf_fail(loop->tape, adf_is_error(id) ? adf_error_status(id) : AD_ERROR_NODE,
                      "%s: a bound is no plain number; only a loop inside a traced body can have "
                      "such bounds",
                      loop->name);
  }
  if (adf_count_points(points) >= 0) return AD_OK;
  return adf_fail(loop->tape, AD_ERROR_OVERFLOW, "%s: the number of points overflows 64 bits",
                  loop->name);
}

/* `results` is null for a failure. */
static void deliver(const adf_checked_loop *loop, const ad_real *results, ad_status status) {
  const ad_traced_loop *given = &loop->given;
  const ad_real failed = adf_error_value(NAN, status);
  if (given->values == AD_LOOP_CARRIED) {
    for (int k = 0; k < given->count && k < AD_MAX_WIDTH && given->carried; k++)
      given->carried[k] = results ? results[k] : failed;
    return;
  }
  for (int k = 0, first = 0; k < given->count && given->reductions; k++) {
    const ad_reduction *reduction = &given->reductions[k];
    for (int n = 0; n < width_of(reduction) && reduction->result; n++)
      reduction->result[n] = results ? results[first++] : failed;
    for (int d = 0; d < given->points.rank && d < AD_MAX_RANK && reduction->index; d++)
      reduction->index[d] = results ? (int64_t)results[adf_place_of_winner(loop, k) + d].value : -1;
  }
}

static void trace_inside(adf_tracer *t, const adf_checked_loop *loop, ad_real *results) {
  adf_symbol *symbols[ADF_MOST_RESULTS];
  int count = adf_result_count(loop);
  if (loop->tape != t->tape)
    adf_abandon(t, "a nested loop is given another tape; give it this one");
  if (count > loop->value_count)
    adf_abandon(t, "a nested loop asks for `where`; make the index a part of the winner");
  adf_trace_loop(t, loop, symbols);
  for (int k = 0; k < count; k++)
    results[k] = k < loop->value_count ? adf_real_of_symbol(t, symbols[k]) : ad_constant(-1.0);
}

/* Each array asks for another tracing at most once. */
static void trace_and_run(adf_tracer *t, const adf_checked_loop *loop, ad_real *results) {
  adf_symbol *symbols[ADF_MOST_RESULTS];
  adf_tracer_open(t);
  for (bool is_outdated = true; is_outdated;) {
    adf_scope outermost = {.choices = 1};
    adf_loop_plan plan = {.result_count = adf_result_count(loop), .results = symbols};
    is_outdated = false;
    t->scope = &outermost;
    t->log.count = t->effects.count = t->totals.count = 0;
    t->paths = t->stage = 0;
    memset(t->versions, 0, sizeof t->versions);
    adf_tracing = &adf_tracer_hooks;
    adf_trace_loop(t, loop, symbols);
    adf_tracing = NULL;
    t->scope = NULL;
    if (!t->is_abandoned && t->failure == AD_OK) adf_plan_loop(t, &plan);
    if (!t->is_abandoned && t->failure == AD_OK) adf_run_loop_plan(t, &plan, results, &is_outdated);
  }
}

/* No variable of this frame changes between the setjmp and a longjmp. */
static __attribute__((noinline)) void run_tracer(adf_tracer *t, const adf_checked_loop *loop,
                                                 ad_real *results) {
  adf_tracer *const outer = adf_current_tracer;
  adf_current_tracer = t;
  t->outermost_frame = (uintptr_t)__builtin_frame_address(0);
  if (setjmp(t->exit) == 0) trace_and_run(t, loop, results);
  adf_tracing = NULL;
  adf_current_tracer = outer;
}

/* Sets `reason` if the loop must run point by point instead. */
static ad_status try_as_kernels(const adf_checked_loop *loop, adf_loop_row *row, ad_real *results,
                                char *reason) {
  const ad_traced_loop *given = &loop->given;
  adf_tracer t = {.tape = loop->tape,
                  .name = loop->name,
                  .where = {row->report.file, given->line, NULL},
                  .unwinds = given->unwinds,
                  .caller_frame = (uintptr_t)loop->caller_frame,
                  .known_paths = row->traced_paths};
  if (!adf_ids_open(t.tape, &t.base))
    return adf_fail(t.tape, AD_ERROR_LIMIT, "%s: a tracing counts as a tape, and %d are alive",
                    t.name, ADF_MAX_TAPES);
  run_tracer(&t, loop, results);
  if (t.failure == AD_OK && t.is_abandoned && t.tape->options.require_tracing)
    t.failure = adf_fail(t.tape, AD_ERROR_UNSUPPORTED, "%s: the loop cannot be traced: %s", t.name,
                         t.reason);
  for (size_t k = 0; k < t.arrays.count && t.failure != AD_OK; k++)
    if (t.arrays.at[k].is_stored) adf_spoil_array(t.arrays.at[k].handle, t.failure);
  if (t.is_abandoned) memcpy(reason, t.reason, sizeof t.reason);
  adf_count_loop(t.tape, row, t.failure == AD_OK && !t.is_abandoned, t.paths, reason);
  adf_tracer_close(&t);
  return t.failure;
}

static ad_status run_outermost(const adf_checked_loop *loop, adf_loop_row *row, ad_real *results) {
  char reason[ADF_REASON_BYTES] = "";
  ad_status status = AD_OK;
  bool is_empty = adf_count_points(&loop->given.points) == 0;
  if (adf_in_loop()) {
    strcpy(reason, "it is inside a loop that is not traced; give that one's body indices too");
    if (loop->tape->options.require_tracing)
      status = adf_fail(loop->tape, AD_ERROR_UNSUPPORTED, "%s: the loop cannot be traced: %s",
                        loop->name, reason);
  }
  if (is_empty || reason[0]) adf_count_loop(loop->tape, row, !reason[0], 0, reason);
  const adf_profile_part timed = adf_profile_begin(loop->tape, loop->name);
  if (!is_empty && !reason[0]) status = try_as_kernels(loop, row, results, reason);
  if (status == AD_OK && reason[0]) adf_profile_pointwise(&timed, reason);
  if (status == AD_OK && (is_empty || reason[0])) status = adf_run_by_point(loop, results);
  adf_profile_end(&timed);
  return status;
}

ad_status ad_trace(ad_tape *tape, const ad_traced_loop *given, void *data) {
  adf_checked_loop loop;
  if (!given || !adf_copy_sized(&loop.given, sizeof loop.given, given,
                                ADF_SIZE_THROUGH(ad_traced_loop, unwinds))) {
    adf_break(tape, adf_fail(tape, AD_ERROR_ARGUMENT,
                             "ad_trace: set the loop's size to sizeof(ad_traced_loop)"));
    return AD_ERROR_ARGUMENT;
  }
  bool is_inner = adf_tracing || adf_runs_by_point();
  adf_loop_row *row =
      tape && !is_inner ? adf_loop_row_at(tape, loop.given.file, loop.given.line) : NULL;
  loop.data = data;
  loop.caller_frame = __builtin_dwarf_cfa();
  loop.tape = tape;
  loop.name = row ? row->name : adf_tracing ? adf_current_tracer->name : adf_name_of_run();
  loop.reduction_count = loop.value_count = 0;

  ad_real results[ADF_MOST_RESULTS];
  ad_status status = adf_check_open(tape, loop.name);
  if (status == AD_OK && !is_inner && !row) status = adf_note(tape, AD_ERROR_MEMORY);
  if (status == AD_OK) status = check_points(&loop);
  if (status == AD_OK) status = check_values(&loop);
  if (status == AD_OK && adf_tracing)
    trace_inside(adf_current_tracer, &loop, results);
  else if (status == AD_OK)
    status = row ? run_outermost(&loop, row, results) : adf_run_by_point(&loop, results);

  if (status != AD_OK && adf_tracing)
    adf_fail_tracing(adf_current_tracer, status, "a nested loop has a bad argument");
  if (status != AD_OK) adf_fail_point(status, "a nested loop failed", "");
  deliver(&loop, status == AD_OK ? results : NULL, status);
  adf_break(tape, status);
  return status;
}
