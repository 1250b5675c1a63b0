/* Chooses how each store is made, and finds the step until which each symbol is needed. */
#include "trace/plan.h"

#include <string.h>

#include "trace/chains.h"
#include "trace/emit.h"
#include "trace/refolding.h"

#define FOR_EFFECTS(effect, t)               \
  for (adf_effect *effect = (t)->effects.at; \
       effect && effect < (t)->effects.at + (t)->effects.count; effect++)

static bool is_stored(const adf_symbol *s) { return s->is_stored; }

static bool may_be_chain(const adf_symbol *s) {
  return s->kind == ADF_SYMBOL_OPERATION || s->is_stored;
}

static bool share_a_kernel(const adf_effect *a, const adf_effect *b) {
  return b->kind == ADF_EFFECT_STORE && a->site->detail == b->site->detail && a->stage == b->stage;
}

/* An element that belongs to one point is assigned, which keeps the order of the body's sums. */
static bool may_be_shared(const adf_tracer *t, const adf_effect *store) {
  if (!adf_is_one_element_for_each_point(t, store->site, store->axis)) return true;
  FOR_EFFECTS(other, t) if (other != store && share_a_kernel(store, other)) return true;
  return false;
}

static const ad_reducer *reducer_of_test(const adf_effect *store, const adf_symbol *test) {
  if (!adf_applies(test, AD_DETAIL_OP_less) && !adf_applies(test, AD_DETAIL_OP_less_equal))
    return NULL;
  if (test->operands[0] == store->site && test->operands[1] == store->value) return AD_MAX;
  return test->operands[1] == store->site && test->operands[0] == store->value ? AD_MIN : NULL;
}

/* `if (x > top(k)) top(k) = x`, perhaps with one more condition, which goes to `*rest`. */
static const ad_reducer *reducer_of_masked(adf_tracer *t, const adf_effect *store,
                                           adf_symbol **rest) {
  adf_symbol *mask = store->mask, *const *x = mask->operands;
  *rest = t->one;
  if (!adf_applies(mask, AD_DETAIL_OP_choose)) return reducer_of_test(store, mask);
  for (int k = 0; k < 3; k++) {
    const ad_reducer *reducer = reducer_of_test(store, x[k]);
    if (!reducer || x[k == 2 ? 1 : 2] != t->zero) continue;
    *rest = ADF_SYMBOL(t, choose, k == 0 ? t->one : x[0], k == 1 ? t->one : x[1],
                       k == 2 ? t->one : x[2]);
    return reducer;
  }
  return NULL;
}

/* A store that joins terms into its element's old value becomes a scatter with that reducer. */
static void find_joins(adf_tracer *t) {
  FOR_EFFECTS(store, t) if (store->kind == ADF_EFFECT_STORE) store->site->is_stored = true;
  t->visit++;
  t->list.count = 0;
  FOR_EFFECTS(store, t)
  if (store->kind == ADF_EFFECT_STORE) adf_list_under(t, store->value, may_be_chain);
  adf_find_chains(t, is_stored);
  FOR_EFFECTS(store, t) {
    if (store->kind != ADF_EFFECT_STORE) continue;
    adf_chain chain = adf_chain_of(t, store->value);
    adf_symbol *rest = NULL;
    const ad_reducer *reducer =
        chain.origin == store->site ? chain.reducer : reducer_of_masked(t, store, &rest);
    if (!reducer || !may_be_shared(t, store)) continue;
    bool is_alike = true;
    for (const adf_effect *other = t->effects.at; other < store; other++)
      is_alike &= !share_a_kernel(store, other) || !other->reducer || other->reducer == reducer;
    t->work += store - t->effects.at;
    if (!is_alike) continue;
    store->reducer = reducer;
    if (chain.origin == store->site) {
      store->value = chain.terms;
    } else {
      store->mask = adf_both_hold(t, rest, ADF_SYMBOL(t, equal, store->value, store->value));
    }
  }
}

static void assign_steps(adf_tracer *t, adf_loop_plan *plan) {
  FOR_EFFECTS(effect, t) {
    effect->step = 2 * effect->stage;
    if (effect->reducer)
      FOR_EFFECTS(other, t) effect->step |= share_a_kernel(effect, other) && !other->reducer;
    bool runs = effect->kind == ADF_EFFECT_STORE || effect->kind == ADF_EFFECT_UNMET;
    if (runs && effect->step > plan->last_step) plan->last_step = effect->step;
  }
  for (size_t k = 0; k < t->totals.count; k++)
    if (2 * t->totals.at[k]->stage > plan->last_step) plan->last_step = 2 * t->totals.at[k]->stage;
}

static void need(adf_tracer *t, adf_symbol *root, int step) {
  size_t first = t->list.count;
  adf_list_under(t, root, NULL);
  for (size_t k = first; k < t->list.count; k++) t->list.at[k]->last_step = step;
}

static void need_place(adf_tracer *t, const adf_symbol *site, int step) {
  for (int d = 0; d < site->count; d++) need(t, site->operands[d], step);
}

static void need_for_kernel(adf_tracer *t, const adf_loop_plan *plan, int step) {
  FOR_EFFECTS(effect, t) {
    if (effect->step != step || effect->kind == ADF_EFFECT_ACCESS) continue;
    need(t, effect->axis, step);
    need(t, effect->mask, step);
    need(t, effect->value, step);
    if (effect->kind == ADF_EFFECT_STORE) need_place(t, effect->site, step);
  }
  for (int k = 0; k < plan->result_count && step == plan->last_step; k++)
    need(t, plan->results[k], step);
}

static void need_for_checks(adf_tracer *t, const adf_loop_plan *plan, int step) {
  for (size_t k = 0; k < plan->guards.count && step == 0; k++) {
    need(t, plan->guards.at[k].axis, 0);
    need(t, plan->guards.at[k].condition, 0);
  }
  for (size_t k = 0; k < plan->conflicts.count; k++) {
    const adf_conflict_check *check = &plan->conflicts.at[k];
    for (size_t n = 0; n < check->use_count && check->step == step; n++) {
      const adf_use *use = &plan->uses.at[check->first_use + n];
      need(t, use->axis, step);
      need(t, use->mask, step);
      need_place(t, use->site, step);
    }
  }
  for (size_t k = 0; k < plan->ties.count; k++) {
    const adf_tie_check *check = &plan->ties.at[k];
    if (check->step != step) continue;
    need(t, check->axis, step);
    need(t, check->mask, step);
    need(t, check->difference, step);
  }
}

/* Lists the symbols that are needed, each with the last step that needs it. */
static void find_last_steps(adf_tracer *t, const adf_loop_plan *plan, bool counts_checks) {
  t->visit++;
  t->list.count = 0;
  for (int step = 2 * t->stage + 1; step >= 0; step--) {
    need_for_kernel(t, plan, step);
    if (counts_checks) need_for_checks(t, plan, step);
  }
}

void adf_list_needed(adf_tracer *t, const adf_loop_plan *plan) { find_last_steps(t, plan, false); }

/* A read that is needed after its array has been stored into goes to a copy. Until the store, that
 * shares the array's memory. So no node of the loop ever goes stale. */
static void plan_snapshot(adf_tracer *t, adf_symbol *read) {
  adf_traced_array *array = &t->arrays.at[read->detail];
  int version = (int)read->number.value;
  if (!array->is_stored || read->last_step <= 2 * version) return;
  FOR_EFFECTS(store, t)
  read->is_from_snapshot |= store->kind == ADF_EFFECT_STORE &&
                            store->site->detail == read->detail && store->stage >= version &&
                            store->step < read->last_step;
  if (!read->is_from_snapshot) return;
  if (!array->snapshots) {
    size_t bytes = (size_t)(t->stage + 1) * sizeof(ad_array);
    array->snapshots = memset(adf_tracer_take(t, bytes), 0, bytes);
  }
  array->snapshots[version] = array->handle;
}

void adf_plan_loop(adf_tracer *t, adf_loop_plan *plan) {
  for (size_t k = 0; k < t->symbols.count; k++) {
    adf_symbol *s = t->symbols.at[k];
    s->is_needed = s->is_emitted = s->is_from_snapshot = false;
    if (s->is_stored && s->has_twin)
      adf_abandon(t,
                  "an element is written, and is also reached through a pointer to a distant one; "
                  "hand the function a subview");
  }
  for (size_t k = 0; k < t->arrays.count; k++) t->arrays.at[k].snapshots = NULL;
  find_joins(t);
  assign_steps(t, plan);
  adf_list_needed(t, plan);
  for (size_t k = 0; k < t->list.count; k++) t->list.at[k]->is_needed = true;
  adf_plan_hazards(t, plan);
  FOR_EFFECTS(effect, t) if (effect->kind == ADF_EFFECT_TIE) adf_plan_tie(t, plan, effect);
  adf_charge(t, 0);
  if (t->is_abandoned) return;

  adf_refold(t, plan);
  if (plan->last_step > 0) find_last_steps(t, plan, true);
  for (size_t k = 0; k < t->list.count && plan->last_step > 0; k++)
    if (t->list.at[k]->kind == ADF_SYMBOL_READ) plan_snapshot(t, t->list.at[k]);
  adf_prepare_to_emit(t);
}
