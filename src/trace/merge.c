/* See merge.h.
 *
 * After an `if`, both arms go on to compute the same formulas from different values. So
 * select(c, f(a), f(b)) is rewritten as f(select(c, a, b)), from the results down. Without that the
 * merged expression would be as large as the tree of paths. */
#include "trace/merge.h"

#include <stdlib.h>
#include <string.h>

#include "trace/periodic.h"

/* Below this depth a select stays where it is, so that the stack stays small. */
enum { DEEPEST_LIFT = 600, FEW_EFFECTS = 48 };

static int order_of(uint32_t a, uint32_t b) { return (a > b) - (a < b); }

static int compare_effects(const void *left, const void *right) {
  const adf_effect *a = left, *b = right;
  if (a->kind != b->kind) return order_of(a->kind, b->kind);
  if (a->site != b->site) return order_of(a->site->serial, b->site->serial);
  if (a->stage != b->stage) return a->stage - b->stage;
  return order_of(a->axis->serial, b->axis->serial);
}

/* Effects come nearly in order, and a path has few. */
static void sort(adf_effect *effects, size_t count) {
  if (count > FEW_EFFECTS) {
    qsort(effects, count, sizeof *effects, compare_effects);
    return;
  }
  for (size_t k = 1; k < count; k++) {
    adf_effect moved = effects[k];
    size_t place = k;
    for (; place > 0 && compare_effects(&moved, &effects[place - 1]) < 0; place--)
      effects[place] = effects[place - 1];
    effects[place] = moved;
  }
}

void adf_sort_effects(adf_tracer *t, size_t first) {
  if (t->effects.count == first) return;
  adf_effect *effects = t->effects.at;
  sort(effects + first, t->effects.count - first);
  size_t kept = first + 1;
  for (size_t k = kept; k < t->effects.count; k++) {
    if (compare_effects(&effects[kept - 1], &effects[k]) != 0)
      effects[kept++] = effects[k];
    else
      effects[kept - 1].mask = adf_either_holds(t, effects[kept - 1].mask, effects[k].mask);
  }
  t->effects.count = kept;
}

/* Such a symbol is computed on both arms anyway. */
static bool precedes(const adf_tracer *t, const adf_fork *fork, const adf_symbol *s) {
  return s->position < fork->position && t->log.at[s->position].symbol == s;
}

static bool have_one_form(const adf_symbol *a, const adf_symbol *b) {
  if (a->kind != b->kind || a->detail != b->detail || a->count != b->count) return false;
  if (a->kind == ADF_SYMBOL_RESULT) {
    const adf_symbol *x = a->operands[0], *y = b->operands[0];
    return x->kind == ADF_SYMBOL_FOLD && y->kind == ADF_SYMBOL_FOLD && x->detail == y->detail &&
           x->number.value == y->number.value && x->operands[0] == y->operands[0];
  }
  /* The shape of an accumulator's update must survive, and selects on unlike tests share little. */
  for (int k = 0; k < a->count && adf_uses_given(a) && adf_uses_given(b); k++)
    if (adf_uses_given(a->operands[k]) != adf_uses_given(b->operands[k])) return false;
  if (adf_applies(a, AD_DETAIL_OP_choose) && a->operands[0]->detail != b->operands[0]->detail)
    return false;
  /* A read at a selected index would be a gather, where the two may each be contiguous. */
  return a->kind == ADF_SYMBOL_OPERATION || a->kind == ADF_SYMBOL_PRIMITIVE;
}

static void pair(const adf_tracer *t, adf_symbol *s, adf_symbol *partner, bool arm,
                 adf_symbol *merged) {
  if (s->visit == t->visit) return;
  s->visit = t->visit;
  s->partner = partner;
  s->tag = arm;
  s->image = merged;
}

static adf_symbol *merge(adf_tracer *t, const adf_fork *fork, adf_symbol *a, adf_symbol *b,
                         int depth);

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static __attribute__((noinline)) adf_symbol *merge_folds(adf_tracer *t, const adf_fork *fork,
                                                         adf_symbol *a, adf_symbol *b, int depth) {
  adf_symbol *terms[AD_MAX_WIDTH];
  int count = 0;
  for (adf_symbol *x = a->operands[1], *y = b->operands[1]; x && y;
       x = adf_rest_of(x), y = adf_rest_of(y))
    terms[count++] = merge(t, fork, x->operands[0], y->operands[0], depth + 4);
  return adf_rebuild(t, a, (adf_symbol *[]){a->operands[0], adf_list_symbol(t, count, terms)});
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static adf_symbol *merge(adf_tracer *t, const adf_fork *fork, adf_symbol *a, adf_symbol *b,
                         int depth) {
  if (a == b) return a;
  bool is_a_paired = a->visit == t->visit, is_b_paired = b->visit == t->visit;
  if (is_a_paired && a->partner == b && a->tag) return a->image;
  if (is_b_paired && b->partner == a && !b->tag) return b->image;
  /* Each lift pairs a symbol for the first time, so the result is no larger than the two arms. */
  if (!have_one_form(a, b) || (is_a_paired && is_b_paired) || depth > DEEPEST_LIFT ||
      precedes(t, fork, a) || precedes(t, fork, b)) {
    adf_symbol *read = adf_periodic_read(t, fork->condition, a, b);
    return read ? read : ADF_SYMBOL(t, choose, fork->condition, a, b);
  }
  adf_symbol *operands[AD_MAX_OPERANDS];
  if (a->kind == ADF_SYMBOL_RESULT)
    operands[0] = merge_folds(t, fork, a->operands[0], b->operands[0], depth);
  else
    for (int k = 0; k < a->count; k++)
      operands[k] = merge(t, fork, a->operands[k], b->operands[k], depth + 1);
  adf_symbol *merged = adf_rebuild(t, a, operands);
  pair(t, a, b, true, merged);
  pair(t, b, a, false, merged);
  return merged;
}

/* An effect of one arm alone. If the other is a dead end, the loop fails wherever that is taken, so
 * a store need not be masked. */
static adf_effect on_one_arm(adf_tracer *t, const adf_fork *fork, adf_effect effect, bool arm,
                             bool is_other_dead_end) {
  if (is_other_dead_end && effect.kind <= ADF_EFFECT_STORE) return effect;
  effect.mask = ADF_SYMBOL(t, choose, fork->condition, arm ? effect.mask : t->zero,
                           arm ? t->zero : effect.mask);
  return effect;
}

void adf_merge_arms(adf_tracer *t, const adf_fork *fork, size_t second, bool is_second_dead_end) {
  size_t a = fork->first_effect, b = second, end = t->effects.count;
  if (a == end) return;
  ADF_RESERVE(t, t->effects, 2 * end - a);
  adf_effect *effects = t->effects.at, *out = effects + end;
  t->visit++;
  while (a < second || b < end) {
    int order = a == second ? 1 : b == end ? -1 : compare_effects(&effects[a], &effects[b]);
    if (order < 0) {
      *out++ = on_one_arm(t, fork, effects[a++], true, is_second_dead_end);
    } else if (order > 0) {
      *out++ = on_one_arm(t, fork, effects[b++], false, fork->is_dead_end);
    } else {
      *out = effects[a];
      out->mask = merge(t, fork, effects[a].mask, effects[b].mask, 0);
      if (out->value) out->value = merge(t, fork, effects[a].value, effects[b].value, 0);
      out++, a++, b++;
    }
  }
  size_t count = (size_t)(out - (effects + end));
  memmove(effects + fork->first_effect, effects + end, count * sizeof *effects);
  t->effects.count = fork->first_effect + count;
  adf_charge(t, (int64_t)count / 2);
}
