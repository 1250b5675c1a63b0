/* See chains.h. A symbol's `partner` is its origin, its `image` its terms, and its `tag` holds its
 * reducer and its rule for ties. */
#include "trace/chains.h"

#include "trace/indices.h"

enum { NONE, SUM, PROD, MAX, MIN, LOGSUMEXP, NORM2, RULE_SHIFT = 3 };

static const ad_reducer *reducer_of(int tag) {
  const ad_reducer *const reducers[] = {NULL,   AD_SUM,       AD_PROD,  AD_MAX,
                                        AD_MIN, AD_LOGSUMEXP, AD_NORM2, NULL};
  return reducers[tag % (1 << RULE_SHIFT)];
}

static bool is_chain(const adf_tracer *t, const adf_symbol *s) {
  return s->visit == t->visit && s->partner;
}

/* True for a chain to which a join of this kind may add. */
static bool goes_on_with(const adf_tracer *t, const adf_symbol *s, int tag) {
  return is_chain(t, s) && (s->tag == NONE || s->tag == tag);
}

static adf_symbol *terms_of(adf_tracer *t, const adf_symbol *chain, int tag) {
  return chain->tag != NONE ? chain->image : adf_number_symbol(t, reducer_of(tag)->identity[0]);
}

static void extend(adf_symbol *s, const adf_symbol *chain, int tag, adf_symbol *terms) {
  s->partner = chain->partner;
  s->tag = tag;
  s->image = terms;
}

static int join_of(int operation) {
  switch (operation) {
    case AD_DETAIL_OP_add:
    case AD_DETAIL_OP_sub:
      return SUM;
    case AD_DETAIL_OP_mul:
      return PROD;
    case AD_DETAIL_OP_max:
    case AD_DETAIL_OP_fmax:
      return MAX;
    case AD_DETAIL_OP_min:
    case AD_DETAIL_OP_fmin:
      return MIN;
    case AD_DETAIL_OP_logaddexp:
      return LOGSUMEXP;
    default:
      return operation == AD_DETAIL_OP_hypot ? NORM2 : NONE;
  }
}

static void try_join(adf_tracer *t, adf_symbol *s, int operation, adf_symbol *x, adf_symbol *y) {
  int tag = join_of(operation);
  bool is_first = goes_on_with(t, x, tag);
  if (tag == NONE || (!is_first && (operation == AD_DETAIL_OP_sub || !goes_on_with(t, y, tag))))
    return;
  adf_symbol *chain = is_first ? x : y, *term = is_first ? y : x;
  if (operation == AD_DETAIL_OP_sub && chain->tag == NONE)
    term = ADF_SYMBOL(t, neg, term);
  else if (chain->tag != NONE || operation == AD_DETAIL_OP_fmax || operation == AD_DETAIL_OP_fmin)
    term =
        adf_operation_symbol(t, operation, (adf_symbol *[]){terms_of(t, chain, tag), term, NULL});
  extend(s, chain, tag, term);
}

/* A select that takes a term if that beats the chain, perhaps under one more condition. */
static bool try_contest(adf_tracer *t, adf_symbol *s, int keeping_arm) {
  adf_symbol *test = s->operands[0], *chain = s->operands[keeping_arm];
  bool is_strict = adf_applies(test, AD_DETAIL_OP_less);
  if (!is_chain(t, chain) || (!is_strict && !adf_applies(test, AD_DETAIL_OP_less_equal)))
    return false;
  int side = test->operands[1] == chain;
  bool wins_if_true = keeping_arm == 2;
  int tag = ((side == 0) == wins_if_true ? MAX : MIN) |
            (is_strict == wins_if_true ? ADF_FIRST_WINS : ADF_LAST_WINS) << RULE_SHIFT;
  if (test->operands[side] != chain || !goes_on_with(t, chain, tag)) return false;

  adf_symbol *term = test->operands[1 - side], *winner = s->operands[3 - keeping_arm];
  adf_symbol *so_far = terms_of(t, chain, tag);
  if (winner != term) {
    if (!adf_applies(winner, AD_DETAIL_OP_choose)) return false;
    bool takes = winner->operands[1] == term;
    if (winner->operands[2 - takes] != term || winner->operands[1 + takes] != chain) return false;
    winner =
        ADF_SYMBOL(t, choose, winner->operands[0], takes ? term : so_far, takes ? so_far : term);
  }
  test = adf_rebuild(t, test, (adf_symbol *[]){side ? term : so_far, side ? so_far : term, NULL});
  extend(
      s, chain, tag,
      ADF_SYMBOL(t, choose, test, wins_if_true ? winner : so_far, wins_if_true ? so_far : winner));
  return true;
}

static void try_choice(adf_tracer *t, adf_symbol *s) {
  if (try_contest(t, s, 2) || try_contest(t, s, 1)) return;
  const adf_symbol *x = s->operands[1], *y = s->operands[2];
  if (!is_chain(t, x) || !is_chain(t, y) || x->partner != y->partner) return;
  int tag = x->tag != NONE ? x->tag : y->tag;
  if (!goes_on_with(t, y, tag)) return;
  extend(s, x, tag,
         tag == NONE
             ? NULL
             : ADF_SYMBOL(t, choose, s->operands[0], terms_of(t, x, tag), terms_of(t, y, tag)));
}

/* Counts, and their extremes. */
static void try_integer(adf_tracer *t, adf_symbol *s) {
  adf_symbol *const *x = s->operands, *number = adf_number_symbol(t, s->number.value);
  if (s->kind == ADF_SYMBOL_WHOLE && x[0]->kind == ADF_SYMBOL_GIVEN && is_chain(t, x[0]))
    extend(s, x[0], NONE, NULL);
  if (s->kind == ADF_SYMBOL_SHIFT) try_join(t, s, AD_DETAIL_OP_add, x[0], number);
  if (s->kind == ADF_SYMBOL_LINEAR && s->count == 2 && (is_chain(t, x[0]) || is_chain(t, x[1])))
    try_join(t, s, AD_DETAIL_OP_add, x[1],
             number == t->one ? x[0] : ADF_SYMBOL(t, mul, number, x[0]));
  if (s->kind != ADF_SYMBOL_INTEGER) return;
  if (adf_function_of(s) == ad_index_max) try_join(t, s, AD_DETAIL_OP_max, x[0], x[1]);
  if (adf_function_of(s) == ad_index_min) try_join(t, s, AD_DETAIL_OP_min, x[0], x[1]);
}

void adf_find_chains(adf_tracer *t, bool (*is_origin)(const adf_symbol *s)) {
  for (size_t k = 0; k < t->list.count; k++) {
    adf_symbol *s = t->list.at[k], *const *x = s->operands;
    s->partner = is_origin(s) ? s : NULL;
    s->tag = NONE;
    bool has_chain = false;
    for (int n = 0; n < s->count; n++) has_chain |= is_chain(t, x[n]);
    if (s->partner || !has_chain) continue;
    if (s->kind != ADF_SYMBOL_OPERATION)
      try_integer(t, s);
    else if (s->detail == AD_DETAIL_OP_choose)
      try_choice(t, s);
    else if (s->detail == AD_DETAIL_OP_fma && goes_on_with(t, x[2], SUM))
      try_join(t, s, AD_DETAIL_OP_add, x[2], ADF_SYMBOL(t, mul, x[0], x[1]));
    else if (s->count == 2)
      try_join(t, s, s->detail, x[0], x[1]);
  }
}

adf_chain adf_chain_of(const adf_tracer *t, const adf_symbol *s) {
  if (!is_chain(t, s)) return (adf_chain){0};
  return (adf_chain){s->partner, reducer_of(s->tag), (adf_tie_rule)(s->tag >> RULE_SHIFT),
                     s->image};
}
