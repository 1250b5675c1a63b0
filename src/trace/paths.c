/* The search over a scope's paths. See paths.h. */
#include "trace/paths.h"

#include <string.h>

#include "tape/base/mix.h"
#include "trace/cells.h"
#include "trace/counters.h"
#include "trace/merge.h"

/* A scope that has been explored on the path in hand. When the path is repeated, only the first of
 * this scope's own paths is, as a check, so that the work of the two adds and does not multiply. */
typedef struct adf_inner_scope {
  const struct adf_inner_scope *earlier;
  size_t position; /* within the outer scope's part of the log */
  uint64_t first_hash;
  const struct adf_inner_scope *first_inner;
  size_t effect_count;
  adf_effect *effects;
  adf_symbol *results[];
} inner_scope;

static void refuse_difference(adf_tracer *t) {
  adf_fail_tracing(t, AD_ERROR_CHANGED,
                   "the body did something else when it was called again, so it depends on a "
                   "variable that it changes, such as a counter, a sum or a random generator; "
                   "declare that inside the body, make it a reduction, or take int64_t indices");
}

adf_symbol *adf_log(adf_tracer *t, adf_symbol *s) {
  adf_scope *scope = t->scope;
  scope->hash = adf_digest_word(scope->hash, s->hash);
  if (scope->position < t->log.count) {
    if (t->log.at[scope->position].symbol != s) refuse_difference(t);
  } else {
    if (s->position >= t->log.count || t->log.at[s->position].symbol != s)
      s->position = t->log.count;
    ADF_APPEND(t, t->log, (adf_event){s, 0});
  }
  scope->position++;
  adf_charge(t, 0);
  return s;
}

adf_symbol *adf_log_call(adf_tracer *t, adf_call call, adf_symbol *s) {
  bool is_pure = t->scope->position == call.position && t->effects.count == call.effect_count;
  adf_log(t, s);
  if (is_pure && !t->is_abandoned) t->log.at[call.position].call = call.hash;
  return s;
}

/* A product of two variables gets a new id in each run. If it stands where an equal value stood
 * before, it is that value again. An input is never new, so another is a real difference. */
adf_symbol *adf_log_scalar(adf_tracer *t, ad_real x) {
  size_t known = t->symbols.count, position = t->scope->position;
  adf_symbol *s = adf_scalar_symbol(t, x);
  adf_symbol *expected = position < t->log.count ? t->log.at[position].symbol : NULL;
  bool is_input = adf_owns(t->tape, x.id) && adf_is_input(t->tape, adf_index_of(t->tape, x.id));
  if (s->serial >= known && expected && expected->hash == s->hash && !is_input) s->same = expected;
  return adf_log(t, s->same ? s->same : s);
}

adf_effect *adf_add_effect(adf_tracer *t, adf_effect_kind kind, adf_symbol *site,
                           adf_symbol *value) {
  ADF_APPEND(t, t->effects,
             (adf_effect){.kind = kind,
                          .stage = kind == ADF_EFFECT_RESULT ? 0 : t->stage,
                          .site = site,
                          .axis = t->scope->axis,
                          .mask = t->one,
                          .value = value});
  return &t->effects.at[t->effects.count - 1];
}

void adf_add_result(adf_tracer *t, int number, adf_symbol *value) {
  adf_add_effect(t, ADF_EFFECT_RESULT, adf_number_symbol(t, number), value);
}

void adf_end_path(adf_tracer *t, adf_effect_kind kind, adf_symbol *site) {
  if (adf_is_idle(t)) return;
  adf_add_effect(t, kind, site, NULL);
  t->scope->is_dead_end = true;
}

/* The bits that a symbol may have at the points of an axis. */
static uint32_t bits_within(const adf_symbol *axis) {
  uint32_t axes = 2 * adf_axis_bit(axis->detail) - 1;
  return axes | axes * adf_given_bit(0);
}

static void close_path(adf_tracer *t, adf_scope *scope) {
  size_t kept = scope->first_effect;
  for (size_t k = kept; k < t->effects.count; k++) {
    const adf_effect *effect = &t->effects.at[k];
    if (scope->is_dead_end && effect->kind < ADF_EFFECT_UNMET) continue;
    uint32_t used = effect->site->free | (effect->value ? effect->value->free : 0);
    if (used & ~bits_within(effect->axis))
      adf_abandon(t,
                  "a value of a nested loop is used after that loop; store it in a view, or "
                  "make it the result of a reduction");
    scope->hash = adf_digest_word(scope->hash, effect->site->hash + effect->kind);
    if (effect->value) scope->hash = adf_digest_word(scope->hash, effect->value->hash);
    t->effects.at[kept++] = *effect;
  }
  t->effects.count = kept;
  if (scope->next_fork < t->forks.count) refuse_difference(t);
}

static void run_path(adf_tracer *t, const adf_exploration *exploration, size_t first_effect) {
  adf_scope *scope = t->scope;
  scope->position = scope->first_event;
  scope->next_fork = scope->first_fork;
  t->effects.count = scope->first_effect = first_effect;
  scope->hash = 0;
  scope->choices = scope->outer->choices;
  scope->is_dead_end = false;
  t->run += !scope->outer->outer;
  adf_cells_mark mark;
  adf_begin_cells(t, &mark);
  exploration->run(t, exploration);
  adf_end_cells(t, &mark);
  if (!t->is_abandoned) close_path(t, scope);
}

/* Merges the forks both of whose arms are done, and turns the last other one. False at the end. */
static bool backtrack(adf_tracer *t, size_t first_effect) {
  adf_scope *scope = t->scope;
  bool is_dead_end = scope->is_dead_end;
  for (; t->forks.count > scope->first_fork && !t->is_abandoned; t->forks.count--) {
    adf_fork *fork = &t->forks.at[t->forks.count - 1];
    if (!fork->outcome) {
      adf_merge_arms(t, fork, first_effect, is_dead_end);
      first_effect = fork->first_effect;
      is_dead_end &= fork->is_dead_end;
      continue;
    }
    fork->outcome = false;
    fork->first_effect = first_effect;
    fork->is_dead_end = is_dead_end;
    t->log.count = fork->position;
    while (scope->inner && scope->first_event + scope->inner->position >= fork->position)
      scope->inner = scope->inner->earlier;
    return true;
  }
  return false;
}

/* Each path runs twice, since a body that counts its calls may show that on any one of them.
 * It runs more often only while a variable of the caller looks like a counter. */
static void explore_paths(adf_tracer *t, const adf_exploration *exploration, inner_scope *found) {
  adf_scope *scope = t->scope;
  for (bool is_first = true, goes_on = true; goes_on; is_first = false) {
    size_t first_effect = t->effects.count;
    const bool is_watched = !scope->outer->outer && t->paths >= t->known_paths;
    run_path(t, exploration, first_effect);
    uint64_t hash = scope->hash;
    if (is_first) found->first_hash = hash, found->first_inner = scope->inner;
    for (int runs = 1; !t->is_abandoned; runs++) {
      const bool suspects = is_watched && adf_suspects_counter(t, runs);
      if (t->is_abandoned || (runs > 1 && !suspects)) break;
      run_path(t, exploration, first_effect);
      if (scope->hash != hash) refuse_difference(t);
    }
    if (++t->paths > ADF_MOST_PATHS) adf_abandon_as_too_large(t);
    if (!t->is_abandoned) adf_sort_effects(t, first_effect);
    goes_on = backtrack(t, first_effect);
  }
}

/* Takes the results out of the effects. If every path is a dead end there are none, and any will
 * do. */
static void take_results(adf_tracer *t, size_t first_effect, int count, adf_symbol **results) {
  for (int k = 0; k < count; k++) results[k] = t->zero;
  size_t kept = first_effect;
  for (size_t k = first_effect; k < t->effects.count; k++) {
    const adf_effect *effect = &t->effects.at[k];
    if (effect->kind == ADF_EFFECT_RESULT)
      results[(int)effect->site->number.value] = effect->value;
    else
      t->effects.at[kept++] = *effect;
  }
  t->effects.count = kept;
}

static const inner_scope *explore_anew(adf_tracer *t, const adf_exploration *exploration,
                                       size_t position) {
  size_t first_effect = t->effects.count;
  inner_scope *found =
      adf_tracer_take(t, sizeof *found + (size_t)exploration->count * sizeof(adf_symbol *));
  *found = (inner_scope){.earlier = t->scope->outer->inner, .position = position};
  explore_paths(t, exploration, found);
  if (t->is_abandoned) return NULL;
  take_results(t, first_effect, exploration->count, found->results);
  if (exploration->finish) exploration->finish(t, exploration, first_effect, found->results);
  found->effect_count = t->effects.count - first_effect;
  found->effects = adf_tracer_take(t, found->effect_count * sizeof(adf_effect));
  for (size_t k = 0; k < found->effect_count; k++)
    found->effects[k] = t->effects.at[first_effect + k];
  return t->scope->outer->inner = found;
}

static void repeat(adf_tracer *t, const adf_exploration *exploration, const inner_scope *found) {
  size_t first_effect = t->effects.count;
  t->scope->inner = found->first_inner;
  run_path(t, exploration, first_effect);
  if (t->scope->hash != found->first_hash) refuse_difference(t);
  t->effects.count = first_effect;
  for (size_t k = 0; k < found->effect_count; k++) ADF_APPEND(t, t->effects, found->effects[k]);
}

void adf_explore(adf_tracer *t, const adf_exploration *exploration, adf_symbol **results) {
  adf_scope *outer = t->scope;
  size_t position = outer->position - outer->first_event, first_effect = t->effects.count;
  const inner_scope *found = outer->inner;
  while (found && found->position > position) found = found->earlier;

  adf_scope scope = {.outer = outer,
                     .axis = exploration->axis,
                     .is_function = exploration->is_function,
                     .first_event = t->log.count,
                     .first_fork = t->forks.count};
  t->scope = &scope;
  if (found && found->position == position)
    repeat(t, exploration, found);
  else
    found = explore_anew(t, exploration, position);
  t->scope = outer;
  t->log.count = scope.first_event;
  t->forks.count = scope.first_fork;

  for (int k = 0; k < exploration->count; k++)
    results[k] = t->is_abandoned || !found ? t->unknown : adf_log(t, found->results[k]);
  if (t->is_abandoned) return;
  adf_log(t, exploration->axis); /* so that the next scope has another position */
  adf_advance_stage(t, first_effect);
}
