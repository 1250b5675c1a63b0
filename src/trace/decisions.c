/* Decides a branch from what the path knows, or forks the path. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/base/mix.h"
#include "trace/indices.h"
#include "trace/paths.h"

/* The ways in which two numbers can stand to each other. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

enum { MOST_IDLE_BRANCHES = 1 << 16, MOST_LINES = 6 };

typedef enum { IS_FALSE, IS_TRUE, IS_OPEN } verdict;

/* Those for which a comparison holds. 0 for any other condition. */
static unsigned relations_of(const adf_symbol *condition) {
  if (adf_applies(condition, AD_DETAIL_OP_less)) return LESS;
  if (adf_applies(condition, AD_DETAIL_OP_less_equal)) return LESS | EQUAL;
  return adf_applies(condition, AD_DETAIL_OP_equal) ? EQUAL : 0;
}

static bool compares_an_index(const adf_symbol *comparison) {
  return adf_is_index_symbol(comparison->operands[0]) &&
         adf_is_index_symbol(comparison->operands[1]) &&
         adf_is_number_symbol(comparison->operands[1]);
}

/* What is known of the operands of a comparison. */
typedef struct {
  unsigned relations;
  adf_interval left; /* of an index */
} knowledge;

static void learn(knowledge *known, const adf_symbol *comparison, const adf_fork *fork) {
  const adf_symbol *fact = fork->condition;
  unsigned relations = relations_of(fact);
  if (relations == 0) return;
  if (!fork->outcome) relations = ~relations;
  adf_symbol *const *x = comparison->operands, *const *y = fact->operands;
  if (x[0] == y[0] && x[1] == y[1]) known->relations &= relations;
  if (x[0] == y[1] && x[1] == y[0])
    known->relations &=
        (relations & (EQUAL | UNORDERED)) | (relations & LESS) << 2 | (relations & GREATER) >> 2;
  if (x[0] != y[0] || !compares_an_index(fact)) return;
  double limit = y[1]->number.value, step = relations & EQUAL ? 0 : 1;
  if (!(relations & LESS) || known->left.low == limit)
    known->left.low = fmax(known->left.low, limit + step);
  if (!(relations & GREATER) || known->left.high == limit)
    known->left.high = fmin(known->left.high, limit - step);
}

static verdict verdict_on(adf_tracer *t, const adf_symbol *condition) {
  if (adf_is_number_symbol(condition)) return condition->number.value != 0 ? IS_TRUE : IS_FALSE;
  unsigned relations = relations_of(condition);
  knowledge known = {LESS | EQUAL | GREATER | UNORDERED, condition->operands[0]->bounds};
  if (relations && condition->operands[0] == condition->operands[1])
    known.relations = EQUAL | UNORDERED;
  for (const adf_scope *scope = t->scope; scope; scope = scope->outer) {
    t->work += (int64_t)(scope->next_fork - scope->first_fork) / 8;
    for (size_t k = scope->first_fork; k < scope->next_fork; k++) {
      const adf_fork *fork = &t->forks.at[k];
      if (fork->condition == condition) return fork->outcome ? IS_TRUE : IS_FALSE;
      if (relations) learn(&known, condition, fork);
    }
  }
  if (relations == 0) return IS_OPEN;
  if (compares_an_index(condition)) {
    double limit = condition->operands[1]->number.value;
    known.relations &= (known.left.low < limit ? LESS : 0U) |
                       (known.left.high > limit ? GREATER : 0U) |
                       (known.left.low <= limit && limit <= known.left.high ? EQUAL : 0U);
  }
  return !(known.relations & relations) ? IS_FALSE
         : known.relations & ~relations ? IS_OPEN
                                        : IS_TRUE;
}

static bool is_same_line(adf_source_line a, adf_source_line b) {
  return a.address == b.address && a.line == b.line && a.file == b.file;
}

/* Any outcome will do once nothing is recorded, but the body must come to its end. So a line that
 * has led this path on and on now goes the other way. If that does not help, chance will. */
static bool idle_outcome(adf_tracer *t, adf_source_line where) {
  if (++t->idle_branches > MOST_IDLE_BRANCHES) {
    adf_abandon(t, "the body does not end after a requirement has failed; return from it there");
    adf_leave_body(t);
  }
  int trend = 0;
  for (size_t k = 0; k < t->forks.count && t->idle_branches < MOST_IDLE_BRANCHES / 16; k++)
    if (is_same_line(t->forks.at[k].where, where))
      trend += t->forks.at[k].outcome != t->forks.at[k].negates ? 1 : -1;
  return trend != 0 ? trend < 0 : adf_random(0, t->idle_branches) >> 63;
}

static bool fork_on(adf_tracer *t, adf_symbol *condition, bool negates, adf_source_line where) {
  adf_scope *scope = t->scope;
  bool is_repeated = scope->next_fork < t->forks.count &&
                     t->forks.at[scope->next_fork].position == scope->position;
  if (is_repeated) return t->forks.at[scope->next_fork++].outcome;
  verdict known = verdict_on(t, condition);
  if (known != IS_OPEN) return known == IS_TRUE;
  if (t->forks.count >= ADF_MOST_FORKS) adf_abandon_as_too_large(t);
  ADF_APPEND(t, t->forks,
             (adf_fork){.condition = condition,
                        .position = scope->position,
                        .where = where,
                        .outcome = true,
                        .negates = negates});
  scope->next_fork = t->forks.count;
  return true;
}

/* Notes the equalities in a condition that could hide a derivative. See ties.c. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static void note_ties(adf_tracer *t, adf_symbol *condition, adf_source_line where, int depth) {
  if (condition->kind != ADF_SYMBOL_OPERATION) return;
  adf_symbol *const *x = condition->operands;
  if (ad_detail_is_logical(condition->detail)) {
    for (int k = 0; k < condition->count && depth > 0; k++) note_ties(t, x[k], where, depth - 1);
  } else if (condition->detail == AD_DETAIL_OP_equal && x[0] != x[1] &&
             (x[0]->traits | x[1]->traits) & ADF_HAS_DERIVATIVE) {
    adf_add_effect(t, ADF_EFFECT_TIE, condition, NULL)->where = where;
  }
}

bool adf_decide(adf_tracer *t, adf_symbol *condition, adf_source_line where) {
  enum { DEEPEST_LOGIC = 8 };
  bool negates = false;
  for (; adf_applies(condition, AD_DETAIL_OP_logical_not); negates = !negates)
    condition = condition->operands[0];
  bool is_logical =
      condition->kind == ADF_SYMBOL_OPERATION && ad_detail_is_logical(condition->detail);
  if (!is_logical && relations_of(condition) == 0) {
    condition = adf_comparison_symbol(t, AD_DETAIL_OP_equal, condition, t->zero);
    negates = !negates;
  }
  if (!adf_is_idle(t)) adf_log(t, condition);
  if (adf_is_idle(t)) return idle_outcome(t, where);
  if (!t->tape->options.accept_ties) note_ties(t, condition, where, DEEPEST_LOGIC);
  return fork_on(t, condition, negates, where) != negates;
}

static double points_around(const adf_symbol *axis) {
  double points = 1;
  for (; axis; axis = adf_outer_axis(axis)) points *= axis->bounds.high - axis->bounds.low + 1;
  return points;
}

bool adf_choose_value(adf_tracer *t, adf_symbol *index, adf_source_line where, double *value) {
  double values[ADF_MOST_VALUES];
  adf_symbol *tests[ADF_MOST_VALUES];
  int count = adf_values_of(t, index, values), open = 0;
  for (int k = 0; k < count; k++) {
    adf_symbol *number = adf_index_number_symbol(t, values[k]);
    tests[open] = adf_comparison_symbol(t, AD_DETAIL_OP_equal, index, number);
    values[open] = values[k];
    open += verdict_on(t, tests[open]) != IS_FALSE;
  }
  /* Numbers that could tell all the points apart may well pick each point's own element of a plain
   * array, and a write to that would be lost. */
  if (open > 1) t->scope->choices *= count;
  if (count == 0 || t->scope->choices >= points_around(t->scope->axis)) {
    char place[ADF_PLACE_BYTES];
    adf_describe_source(where, place, sizeof place);
    adf_abandon(t,
                "an index with too many values becomes a plain number at %s; keep it an index, "
                "read through a view and not a plain array, and write real(i) for a formula",
                place);
    return false;
  }
  int chosen = 0;
  while (chosen + 1 < open && !adf_decide(t, tests[chosen], where)) chosen++;
  *value = values[chosen];
  return !t->is_abandoned;
}

adf_symbol *adf_path_condition(adf_tracer *t) {
  adf_symbol *rest = t->one;
  for (const adf_scope *scope = t->scope; scope; scope = scope->outer)
    for (size_t k = scope->next_fork; k-- > scope->first_fork;) {
      const adf_fork *fork = &t->forks.at[k];
      rest = fork->outcome ? ADF_SYMBOL(t, choose, fork->condition, rest, t->zero)
                           : ADF_SYMBOL(t, choose, fork->condition, t->zero, rest);
    }
  return rest;
}

/* Lists the lines that fork the path in hand most often. */
static void list_lines(const adf_tracer *t, char *text, size_t room) {
  int times[ADF_MOST_FORKS + 1] = {0};
  size_t count = t->forks.count < ADF_MOST_FORKS ? t->forks.count : ADF_MOST_FORKS, used = 0;
  for (size_t k = 0; k < count; k++) {
    size_t first = 0;
    while (!is_same_line(t->forks.at[first].where, t->forks.at[k].where)) first++;
    times[first]++;
  }
  for (int listed = 0; listed <= MOST_LINES && used < room; listed++) {
    size_t most = 0;
    for (size_t k = 1; k < count; k++)
      if (times[k] > times[most]) most = k;
    if (times[most] == 0) return;
    char place[ADF_PLACE_BYTES] = "others";
    if (listed < MOST_LINES) adf_describe_source(t->forks.at[most].where, place, sizeof place);
    const char *name = strrchr(place, '/');
    used += (size_t)snprintf(text + used, room - used, times[most] > 1 ? "%s%s (%d times)" : "%s%s",
                             listed ? ", " : "", name ? name + 1 : place, times[most]);
    times[most] = 0;
  }
}

void adf_abandon_as_too_large(adf_tracer *t) {
  if (t->is_abandoned) return;
  char lines[ADF_REASON_BYTES / 2] = "";
  list_lines(t, lines, sizeof lines);
  if (lines[0])
    adf_abandon(t,
                "the body has too many paths, which multiply at %s; use min, max, clamp or select "
                "there, call that part through `merged`, or make a long inner loop a nested one",
                lines);
  else
    adf_abandon(t, "the body is too long; make its inner loops nested ones, or split it");
}
