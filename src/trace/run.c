/* Runs the steps of a loop's plan. */
#include "runtime/workspace.h"
#include "trace/emit.h"
#include "trace/plan.h"

static void add_store(adf_tracer *t, ad_kernel kernel, const adf_effect *store) {
  ad_index place[AD_MAX_RANK];
  int rank = adf_emit_place(t, store->site, place);
  ad_real value =
      adf_emit_over(t, store->value, store->axis, store->site->free | store->mask->free);
  ad_array array = t->arrays.at[store->site->detail].handle;
  if (store->mask == t->one)
    ad_store_n(kernel, store->reducer, value, array, rank, place);
  else
    ad_store_if_n(kernel, adf_emit_real(t, store->mask), store->reducer, value, array, rank, place);
}

/* A fold of the outermost loop goes into the pass of its stores, unless it is wide. */
static void add_total(adf_tracer *t, ad_kernel kernel, adf_symbol *fold) {
  const adf_traced_reducer *reducer = &t->reducers.at[fold->detail];
  adf_symbol *axis = fold->operands[0], *list = fold->operands[1];
  if (fold->is_emitted) return;
  ad_real terms[AD_MAX_WIDTH];
  ad_index ranges[AD_MAX_RANK];
  int rank = adf_emit_ranges(t, axis, ranges), width = adf_emit_list(t, list, terms);
  if (reducer->is_located)
    ad_kernel_fold_loc_n(kernel, &reducer->reducer, width, terms, fold->parts, NULL, rank, ranges);
  else if (width == 1)
    ad_kernel_fold(kernel, &reducer->reducer, adf_emit_over(t, list->operands[0], axis, 0),
                   fold->parts);
  else
    ad_fold_wide_n(&reducer->reducer, terms, fold->parts, rank, ranges);
  fold->is_emitted = true;
}

static void run_kernel(adf_tracer *t, const adf_loop_plan *plan, int step) {
  bool has_work = step == plan->last_step && t->totals.count > 0;
  for (size_t k = 0; k < t->effects.count && !has_work; k++)
    has_work = t->effects.at[k].step == step;
  if (!has_work) return;
  ad_kernel kernel = ad_kernel_begin(t->tape);
  for (size_t k = 0; k < t->effects.count; k++) {
    const adf_effect *effect = &t->effects.at[k];
    if (effect->step != step) continue;
    if (effect->kind == ADF_EFFECT_STORE) add_store(t, kernel, effect);
    if (effect->kind == ADF_EFFECT_UNMET)
      ad_kernel_require(kernel, ad_logical_not(adf_emit_over(t, effect->mask, effect->axis, 0)),
                        t->texts.at[(int)effect->site->number.value]);
  }
  for (size_t k = 0; k < t->totals.count && step == plan->last_step; k++)
    add_total(t, kernel, t->totals.at[k]);
  adf_check_emitted(t, ad_kernel_run(kernel));
}

static void take_snapshots(const adf_tracer *t, int version) {
  for (size_t k = 0; k < t->arrays.count; k++) {
    const adf_traced_array *array = &t->arrays.at[k];
    if (array->snapshots && array->snapshots[version].id)
      array->snapshots[version] = ad_array_copy(array->handle);
  }
}

static void release_snapshots(const adf_tracer *t) {
  for (size_t k = 0; k < t->arrays.count; k++) {
    const adf_traced_array *array = &t->arrays.at[k];
    for (int version = 0; array->snapshots && version <= t->stage; version++)
      if (array->snapshots[version].id && array->snapshots[version].id != array->handle.id)
        ad_array_release(array->snapshots[version]);
  }
}

static bool is_sound(const adf_tracer *t) { return t->failure == AD_OK && !t->is_abandoned; }

static void run_steps(adf_tracer *t, const adf_loop_plan *plan, bool *is_outdated) {
  for (int step = 0; step <= 2 * t->stage + 1 && is_sound(t); step++) {
    if (step % 2 == 0) take_snapshots(t, step / 2);
    if (step == 0 && !adf_check_guards(t, plan, is_outdated)) return;
    for (size_t k = 0; k < plan->conflicts.count && is_sound(t); k++)
      if (plan->conflicts.at[k].step == step) adf_check_conflict(t, plan, &plan->conflicts.at[k]);
    for (size_t k = 0; k < plan->ties.count && is_sound(t); k++)
      if (plan->ties.at[k].step == step) adf_check_tie(t, &plan->ties.at[k]);
    if (is_sound(t) && step <= plan->last_step) run_kernel(t, plan, step);
  }
}

ad_status adf_run_loop_plan(adf_tracer *t, const adf_loop_plan *plan, ad_real *results,
                            bool *is_outdated) {
  adf_visit visit = adf_enter(t->tape, t->name);
  if (adf_check_emitted(t, visit.status)) run_steps(t, plan, is_outdated);
  for (int k = 0; k < plan->result_count && is_sound(t) && !*is_outdated; k++) {
    results[k] = adf_emit_real(t, plan->results[k]);
    adf_check_emitted(t, adf_error_status(results[k].id));
  }
  adf_leave(&visit);
  release_snapshots(t);
  adf_release_emitted(t);
  return t->failure;
}
