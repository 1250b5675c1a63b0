/* Traces a loop or a merged function inside the current scope. A loop's points become axes, its
 * reductions folds, and what it carries a scan. The outermost loop lies in an empty scope. */
#include <string.h>

#include "reducers/rules.h"
#include "trace/cells.h"
#include "trace/chains.h"
#include "trace/frames.h"
#include "trace/indices.h"
#include "trace/loop.h"
#include "trace/paths.h"

typedef struct {
  adf_exploration exploration;
  const adf_checked_loop *loop;
  adf_symbol *axes[AD_MAX_RANK];
  adf_symbol *first[AD_MAX_WIDTH]; /* the values that a scan starts from */
  adf_frames frames;
} traced_loop;

static adf_symbol *given(adf_tracer *t, adf_symbol *axis, int number) {
  return adf_intern(t, ADF_SYMBOL_GIVEN, number, 0, 1, &axis);
}

/* An index travels as a real, so one that the body left alone comes back converted. */
static adf_symbol *value_of_body(adf_tracer *t, ad_real x) {
  adf_symbol *s = adf_symbol_of_real(t, x);
  bool is_converted = s->kind == ADF_SYMBOL_WHOLE && s->operands[0]->kind == ADF_SYMBOL_GIVEN;
  return is_converted ? s->operands[0] : s;
}

/* On each path a winner brings its whole payload, and a loser none of it. */
// NOLINTBEGIN(clang-analyzer-core.*): the reducers' widths add up to the count of values
static void check_payloads(adf_tracer *t, const traced_loop *self, adf_symbol *const *values) {
  adf_symbol *axis = self->exploration.axis;
  for (int k = 0, first = 0; k < self->loop->reduction_count; k++) {
    const adf_traced_reducer *reducer = &self->loop->reducers[k];
    bool wins = values[first] != given(t, axis, first);
    for (int n = first + 1; n < first + reducer->width && reducer->is_located; n++)
      if (wins ? values[n]->free & adf_given_bit(axis->detail) : values[n] != given(t, axis, n))
        adf_abandon(t, "a winner's value and its place are not set together; set both in one `if`");
    first += reducer->width;
  }
}
// NOLINTEND(clang-analyzer-core.*)

static void run_body(adf_tracer *t, const adf_exploration *exploration) {
  const traced_loop *self = (const traced_loop *)exploration;
  const adf_checked_loop *loop = self->loop;
  ad_index point[AD_MAX_RANK];
  ad_real values[AD_MAX_TERMS];
  adf_symbol *symbols[AD_MAX_TERMS];
  for (int d = 0; d < loop->given.points.rank; d++)
    point[d] = adf_index_of_symbol(t, self->axes[d]);
  for (int k = 0; k < loop->value_count; k++)
    values[k] = loop->given.values == AD_LOOP_TERMS
                    ? ad_constant(loop->identities[k])
                    : adf_real_of_symbol(t, given(t, exploration->axis, k));
  t->scope->frames = &self->frames;
  t->scope->body_frame = adf_stack_here();
  loop->given.body(point, values, loop->data);
  adf_check_frames(t, &self->frames);
  if (adf_is_idle(t)) return;
  for (int k = 0; k < loop->value_count; k++)
    adf_add_result(t, k, symbols[k] = value_of_body(t, values[k]));
  if (loop->given.values == AD_LOOP_ACCUMULATORS) check_payloads(t, self, symbols);
}

static int slot_of_reducer(adf_tracer *t, const adf_traced_reducer *wanted) {
  const ad_reducer *reducer = &wanted->reducer;
  size_t bytes = (size_t)reducer->width * sizeof(double);
  for (size_t k = 0; k < t->reducers.count; k++) {
    const adf_traced_reducer *known = &t->reducers.at[k];
    if (known->reducer.join == reducer->join && known->reducer.data == reducer->data &&
        known->width == wanted->width && known->is_located == wanted->is_located &&
        memcmp(known->reducer.identity, reducer->identity, bytes) == 0)
      return (int)k;
  }
  if (adf_is_in_body_frame(t, reducer->data) || adf_is_in_body_frame(t, reducer->name))
    adf_abandon(t, "the data of a reducer is a variable of the body; move it outside");
  adf_traced_reducer copy = *wanted;
  if (adf_is_in_body_frame(t, reducer->identity))
    copy.reducer.identity = memcpy(adf_tracer_take(t, bytes), reducer->identity, bytes);
  ADF_APPEND(t, t->reducers, copy);
  return (int)t->reducers.count - 1;
}

static adf_symbol *result_of(adf_tracer *t, adf_symbol *whole, int number) {
  return adf_intern(t, ADF_SYMBOL_RESULT, number, 0, 1, &whole);
}

/* Replaces the terms with their fold's results, and returns the fold. */
static adf_symbol *fold(adf_tracer *t, const traced_loop *self, adf_traced_reducer reducer,
                        adf_symbol **terms) {
  adf_symbol *operands[] = {self->exploration.axis, adf_list_symbol(t, reducer.width, terms)};
  adf_symbol *whole = adf_intern(t, ADF_SYMBOL_FOLD, slot_of_reducer(t, &reducer),
                                 self->loop->given.points.rank, 2, operands);
  for (int k = 0; k < reducer.width; k++) terms[k] = result_of(t, whole, k);
  return whole;
}

adf_symbol *adf_sum_symbol(adf_tracer *t, adf_symbol *axis, adf_symbol *term) {
  const int slot = slot_of_reducer(t, &(adf_traced_reducer){*AD_SUM, 1, false});
  adf_symbol *operands[] = {axis, adf_list_symbol(t, 1, &term)};
  return result_of(t, adf_intern(t, ADF_SYMBOL_FOLD, slot, 1, 2, operands), 0);
}

/* A located fold finds the first winner. The last is the latest point that equals the extreme. */
static adf_symbol *fold_to_last_winner(adf_tracer *t, const traced_loop *self,
                                       adf_traced_reducer reducer, adf_symbol **terms) {
  adf_symbol *key = terms[0], *top = ADF_SYMBOL(t, linearized, key, t->zero, t->zero);
  adf_symbol *never = adf_number_symbol(t, -HUGE_VAL), *all[AD_MAX_WIDTH + 1];
  fold(t, self, (adf_traced_reducer){reducer.reducer, 1, false}, &top);
  adf_symbol *wins =
      ADF_SYMBOL(t, logical_or, ADF_SYMBOL(t, equal, key, top), ADF_SYMBOL(t, not_equal, key, key));
  all[0] = ADF_SYMBOL(t, choose, wins, adf_point_number(t, self->exploration.axis), never);
  for (int k = 0; k < reducer.width; k++) all[k + 1] = terms[k];
  adf_symbol *whole = fold(t, self, (adf_traced_reducer){*AD_MAX, reducer.width + 1, true}, all);
  for (int k = 0; k < reducer.width; k++) terms[k] = all[k + 1];
  terms[0] = ADF_SYMBOL(t, choose, ADF_SYMBOL(t, equal, all[0], never),
                        adf_number_symbol(t, reducer.reducer.identity[0]), terms[0]);
  return whole;
}

static bool is_given(const adf_symbol *s) { return s->kind == ADF_SYMBOL_GIVEN; }

/* A payload may depend on the accumulator only through the contests that choose the winner. Those
 * lie under the key too, so the payload may add nothing to them but selects. */
static bool follows_winner(adf_tracer *t, adf_symbol *key, adf_symbol *payload) {
  t->visit++;
  t->list.count = 0;
  adf_list_under(t, key, adf_uses_given);
  size_t of_key = t->list.count;
  adf_list_under(t, payload, adf_uses_given);
  for (size_t k = of_key; k < t->list.count; k++) {
    const adf_symbol *s = t->list.at[k];
    if (!is_given(s) && s->kind != ADF_SYMBOL_WHOLE && !adf_applies(s, AD_DETAIL_OP_choose))
      return false;
  }
  return true;
}

/* Turns the last values of a reduction's accumulators into the terms of one point, and returns the
 * rule for ties. A user's reducer is taken at its word, as it is for being associative. */
static adf_tie_rule find_terms(adf_tracer *t, const traced_loop *self, int number, int first,
                               adf_symbol **values) {
  const adf_checked_loop *loop = self->loop;
  const adf_traced_reducer *reducer = &loop->reducers[number];
  adf_symbol *axis = self->exploration.axis, *identities[AD_MAX_TERMS];
  for (int k = 0; k < loop->value_count; k++) {
    bool is_own = k >= first && k < first + reducer->width;
    identities[k] = is_own ? adf_number_symbol(t, loop->identities[k]) : given(t, axis, k);
  }
  adf_chain chain = {given(t, axis, first), NULL, ADF_TIES_SHARE, NULL};
  if (reducer->reducer.detail) {
    t->visit++;
    t->list.count = 0;
    adf_list_under(t, values[first], adf_uses_given);
    adf_find_chains(t, is_given);
    chain = adf_chain_of(t, values[first]);
  }
  bool is_sound = chain.origin == given(t, axis, first) &&
                  (!chain.reducer || chain.reducer->join == reducer->reducer.join);
  for (int k = first + 1; k < first + reducer->width && reducer->is_located; k++)
    is_sound &= follows_winner(t, values[first], values[k]);
  for (int k = first; k < first + reducer->width; k++) {
    values[k] = k == first && chain.reducer ? chain.terms
                                            : adf_replace_given(t, values[k], axis, identities);
    is_sound &= !(values[k]->free & adf_given_bit(axis->detail));
  }
  if (!is_sound)
    adf_abandon(t,
                "the accumulator of the reducer %.60s is not only joined with terms by that "
                "reducer; write `sum += x`, `most = max(most, x)` or `if (x > most) most = x`, "
                "or use a scan",
                reducer->reducer.name);
  return chain.ties;
}

/* Nothing but the reductions may depend on what the points before have accumulated. */
static void check_effects(adf_tracer *t, const adf_symbol *axis, size_t first_effect) {
  for (size_t k = first_effect; k < t->effects.count; k++) {
    adf_effect *effect = &t->effects.at[k];
    uint32_t bit = adf_given_bit(axis->detail);
    if (effect->kind == ADF_EFFECT_ACCESS && effect->mask->free & bit) effect->mask = t->one;
    uint32_t used = effect->site->free | effect->mask->free | effect->axis->free;
    if ((used | (effect->value ? effect->value->free : 0)) & bit)
      adf_abandon(t, "a store or a branch depends on the accumulator of a reduction; use a scan");
  }
}

static void finish_reductions(adf_tracer *t, const adf_exploration *exploration,
                              size_t first_effect, adf_symbol **values) {
  const traced_loop *self = (const traced_loop *)exploration;
  const adf_checked_loop *loop = self->loop;
  bool accumulates = loop->given.values == AD_LOOP_ACCUMULATORS;
  check_effects(t, exploration->axis, first_effect);
  for (int k = 0, first = 0; k < loop->reduction_count && !t->is_abandoned; k++) {
    adf_traced_reducer reducer = loop->reducers[k];
    int width = reducer.width,
        places = loop->given.reductions[k].index ? loop->given.points.rank : 0;
    adf_tie_rule ties = accumulates ? find_terms(t, self, k, first, values) : ADF_TIES_SHARE;
    if (width + places + (ties == ADF_LAST_WINS) > AD_MAX_WIDTH)
      adf_abandon(t, "a winner and its place are over %d numbers; carry fewer", AD_MAX_WIDTH);
    if (t->is_abandoned) return;

    /* A place is one more payload. It is counted from the begin, so that none, which is 0, shows.
     */
    adf_symbol *terms[AD_MAX_WIDTH];
    memcpy((void *)terms, (const void *)(values + first), (size_t)width * sizeof(adf_symbol *));
    for (int d = 0; d < places; d++)
      terms[reducer.width++] = adf_shifted_symbol(t, self->axes[d], 1 - self->axes[d]->bounds.low);
    reducer.is_located |= ties != ADF_TIES_SHARE;
    adf_symbol *whole =
        (ties == ADF_LAST_WINS ? fold_to_last_winner : fold)(t, self, reducer, terms);
    if (!t->scope->outer->outer) ADF_APPEND(t, t->totals, whole);
    memcpy((void *)(values + first), (const void *)terms, (size_t)width * sizeof(adf_symbol *));
    for (int d = 0; d < places; d++) {
      adf_symbol *place = terms[width + d];
      adf_symbol *none = accumulates ? ADF_SYMBOL(t, equal, terms[0],
                                                  adf_number_symbol(t, loop->identities[first]))
                                     : ADF_SYMBOL(t, equal, place, t->zero);
      place = ADF_SYMBOL(t, add, place, adf_number_symbol(t, self->axes[d]->bounds.low - 1));
      values[adf_place_of_winner(loop, k) + d] =
          ADF_SYMBOL(t, choose, none, adf_number_symbol(t, -1), place);
    }
    first += width;
  }
}

/* A kernel's recurrence cannot hold a fold, or a range, that depends on its previous values. */
static void check_scanned(adf_tracer *t, adf_symbol *root, const adf_symbol *axis) {
  t->visit++;
  t->list.count = 0;
  adf_list_under(t, root, adf_uses_given);
  for (size_t k = 0; k < t->list.count; k++) {
    const adf_symbol *s = t->list.at[k];
    bool binds =
        s->kind == ADF_SYMBOL_AXIS || s->kind == ADF_SYMBOL_FOLD || s->kind == ADF_SYMBOL_SCAN;
    if (binds && s->free & adf_given_bit(axis->detail))
      adf_abandon(t, "a loop inside a scan depends on what the scan carries; unroll that loop");
  }
}

static void finish_scan(adf_tracer *t, const adf_exploration *exploration, size_t first_effect,
                        adf_symbol **values) {
  const traced_loop *self = (const traced_loop *)exploration;
  int count = self->loop->value_count;
  adf_symbol *axis = exploration->axis, *previous[AD_MAX_WIDTH];
  adf_symbol *operands[] = {axis, adf_list_symbol(t, count, self->first), NULL};
  operands[2] = adf_list_symbol(t, count, values);
  check_scanned(t, operands[2], axis);
  adf_symbol *scan = adf_intern(t, ADF_SYMBOL_SCAN, count, 0, 3, operands);
  for (int k = 0; k < count; k++) {
    previous[k] = adf_intern(t, ADF_SYMBOL_PREVIOUS, k, 0, 1, &scan);
    values[k] = result_of(t, scan, k);
  }
  for (size_t k = first_effect; k < t->effects.count; k++) {
    adf_effect *effect = &t->effects.at[k];
    const adf_symbol *site = effect->site;
    adf_symbol **parts[] = {&effect->axis, &effect->site, &effect->mask, &effect->value};
    for (size_t n = 0; n < sizeof parts / sizeof *parts; n++) {
      check_scanned(t, *parts[n], axis);
      if (!t->is_abandoned) *parts[n] = adf_replace_given(t, *parts[n], axis, previous);
    }
    /* The scan's own step reads at the carried index too. */
    effect->site->has_stand_in |= effect->kind == ADF_EFFECT_ACCESS && effect->site != site;
  }
}

/* False if the loop has no points, or the tracing is given up. */
static bool make_axes(adf_tracer *t, traced_loop *self) {
  const ad_traced_loop *loop = &self->loop->given;
  adf_symbol *outer = t->scope->axis;
  for (int d = 0; d < loop->points.rank; d++) {
    adf_symbol *bounds[] = {adf_symbol_of_index(t, loop->points.begin[d]), NULL, outer};
    bounds[1] = adf_symbol_of_index(t, loop->points.end[d]);
    if (bounds[1]->bounds.high <= bounds[0]->bounds.low) return false;
    /* A ragged range reads its bounds at every point, also where this path is not taken. */
    for (int k = 0; k < 2; k++)
      if (bounds[k]->traits & ADF_MAY_FAULT)
        bounds[k] = ADF_SYMBOL(t, choose, adf_path_condition(t), bounds[k],
                               adf_index_number_symbol(t, bounds[0]->bounds.low));
    int level = outer ? outer->detail + 1 : 0;
    if (level == AD_MAX_RANK)
      adf_abandon(t, "the nested loops have over %d dimensions; unroll the innermost", AD_MAX_RANK);
    if (t->is_abandoned) return false;
    outer = adf_intern(t, ADF_SYMBOL_AXIS, level, loop->values == AD_LOOP_CARRIED, outer ? 3 : 2,
                       bounds);
    self->axes[d] = adf_log(t, outer);
  }
  self->exploration.axis = outer;
  if (!t->scope->outer) t->outermost_axis = outer;
  return true;
}

void adf_trace_loop(adf_tracer *t, const adf_checked_loop *loop, adf_symbol **results) {
  bool is_scan = loop->given.values == AD_LOOP_CARRIED;
  traced_loop self;
  self.exploration = (adf_exploration){.count = adf_result_count(loop),
                                       .run = run_body,
                                       .finish = is_scan ? finish_scan : finish_reductions};
  self.loop = loop;
  for (int k = 0; k < self.exploration.count; k++) results[k] = t->unknown;
  if (t->scope->is_function)
    adf_abandon(t, "a merged function has a nested loop; call it directly");
  if (adf_is_idle(t)) return;
  for (int k = 0; k < loop->value_count; k++)
    results[k] = is_scan ? self.first[k] = adf_log(t, adf_symbol_of_real(t, loop->given.carried[k]))
                         : adf_number_symbol(t, loop->identities[k]);
  if (!make_axes(t, &self)) return;
  adf_flush_cells(t, self.axes[0]);
  adf_watch_frames(t, &self.frames, (uintptr_t)loop->caller_frame);
  if (!t->is_abandoned) adf_explore(t, &self.exploration, results);
}

typedef struct {
  adf_exploration exploration;
  void (*function)(ad_real *results, const void *data);
  const void *data;
} traced_function;

static void run_function(adf_tracer *t, const adf_exploration *exploration) {
  const traced_function *self = (const traced_function *)exploration;
  ad_real values[AD_MAX_WIDTH];
  for (int k = 0; k < exploration->count; k++) values[k] = adf_real_of_symbol(t, t->unknown);
  self->function(values, self->data);
  for (int k = 0; k < exploration->count && !adf_is_idle(t); k++)
    adf_add_result(t, k, adf_symbol_of_real(t, values[k]));
}

void adf_trace_function(adf_tracer *t, void (*function)(ad_real *results, const void *data),
                        int count, ad_real *results, const void *data) {
  traced_function self = {{t->scope->axis, true, count, run_function, NULL}, function, data};
  adf_symbol *symbols[AD_MAX_WIDTH];
  bool is_idle = adf_is_idle(t);
  if (!is_idle) adf_explore(t, &self.exploration, symbols);
  for (int k = 0; k < count; k++)
    results[k] = adf_real_of_symbol(t, is_idle ? t->unknown : symbols[k]);
}
