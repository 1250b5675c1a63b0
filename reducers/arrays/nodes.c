/* Reduces an array of a kernel's nodes, with the folds that a built-in reducer gives kernels.
 *
 * A reducer's fold takes one term for a whole range, and here each element is its own. So the fold
 * is replayed: once for each element and each native fold in it, with the earlier native folds'
 * results filled in. */
#define AD_NO_INLINE
#include "reducers/arrays/serial.h"
#include "reducers/builtin.h"

enum { MOST_FOLDS = 4 };

typedef struct {
  adf_folder folder;
  int known, reached; /* native folds whose results are known, and that this replay has come to */
  ad_real results[MOST_FOLDS];
  ad_real term; /* of the first native fold that is not known */
  bool is_max;
} replay;

static ad_real reach(adf_folder *folder, ad_real term, bool is_max) {
  replay *r = (replay *)folder;
  int number = r->reached++;
  if (number < r->known) return r->results[number];
  if (number == r->known) {
    r->term = term;
    r->is_max = is_max;
  }
  return ad_constant(NAN); /* what follows from it is dropped, and a quiet NaN cannot trap */
}

static ad_real reach_sum(adf_folder *folder, ad_real term) { return reach(folder, term, false); }

static ad_real reach_max(adf_folder *folder, ad_real term) { return reach(folder, term, true); }

static ad_real play(replay *r, const adf_rules *rules, ad_real element) {
  r->reached = 0;
  return rules->fold(&r->folder, element);
}

/* A chain of ad_max would share unequally, so the running max counts its ties. */
static ad_real join_max(ad_real top, ad_real term, ad_real *ties) {
  ad_real tied = ad_equal(top, term);
  ad_real stays = ad_logical_or(ad_greater(top, term), ad_not_equal(top, top));
  ad_real all = ad_add(*ties, 1);
  ad_real top_share = ad_select(tied, ad_div(*ties, all), stays);
  ad_real term_share = ad_select(tied, ad_div(1, all), ad_logical_not(stays));
  *ties = ad_select(tied, all, ad_select(stays, *ties, 1));
  ad_real zero = ad_constant(0.0), first = adf_linearized(zero, top_share, top);
  ad_real shares = ad_add(first, adf_linearized(zero, term_share, term));
  return adf_linearized(ad_max(top, term), ad_constant(1.0), shares);
}

ad_real adf_reduce_nodes(const ad_reducer *reducer, int64_t count, adf_terms terms) {
  const adf_rules *rules = reducer->detail;
  if (!rules->fold) {
    ad_real result;
    adf_join_tree(reducer, count, terms, &result);
    return result;
  }
  for (replay r = {.folder = {reach_sum, reach_max}}; r.known < MOST_FOLDS; r.known++) {
    ad_real result = play(&r, rules, *adf_term(terms, 0));
    if (r.reached == r.known) return result;
    ad_real folded = r.term, ties = ad_constant(1.0);
    for (int64_t k = 1; k < count; k++) {
      play(&r, rules, *adf_term(terms, k));
      folded = r.is_max ? join_max(folded, r.term, &ties) : ad_add(folded, r.term);
    }
    r.results[r.known] = folded;
  }
  return adf_error_value(NAN, AD_ERROR_LIMIT);
}

/* The prefixes share the work of a fold that is one native fold between two operations. A scaled
 * fold starts afresh for each prefix, which is why its length has a limit. */
void adf_scan_nodes(const ad_reducer *reducer, int64_t count, const ad_real *x, ad_real *results) {
  const adf_rules *rules = reducer->detail;
  if (rules->nan_spreads) {
    for (int64_t k = count; k > 0; k--)
      results[k - 1] = adf_reduce_nodes(reducer, k, (adf_terms){x, NULL, 1});
    return;
  }
  replay r = {.folder = {reach_sum, reach_max}};
  ad_real ties = ad_constant(1.0);
  for (int64_t k = 0; k < count; k++) {
    ad_real element = x[k];
    if (!rules->selects) {
      if (k > 0)
        reducer->join(&results[k - 1], &x[k], &element, NULL);
      else /* one term need not be its own result */
        element = adf_reduce_nodes(reducer, 1, (adf_terms){x, NULL, 1});
      results[k] = element;
      continue;
    }
    r.known = 0;
    play(&r, rules, element);
    r.results[0] = k > 0 ? join_max(r.results[0], r.term, &ties) : r.term;
    r.known = 1;
    results[k] = play(&r, rules, element);
  }
}
