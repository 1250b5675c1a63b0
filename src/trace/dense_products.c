/* Finds the unrolled sums whose terms are products of two reads, each a fixed step from the last.
 */
#include "trace/indices.h"
#include "trace/loop.h"
#include "trace/refolding.h"

enum { FEWEST_TERMS = 16 };

/* A sum, as what comes before its last term and that term's factors. */
typedef struct {
  adf_symbol *before, *factors[2];
} link;

static bool is_factor(const adf_tracer *t, const adf_symbol *s) {
  return s->kind == ADF_SYMBOL_READ && !(s->traits & (ADF_MAY_FAULT | ADF_IS_INDEX)) &&
         s->free < adf_axis_bit(t->outermost_axis->detail + 1) &&
         !t->arrays.at[s->detail].is_stored;
}

/* Each factor lacks an axis that the other has. */
static bool is_product(const adf_tracer *t, const adf_symbol *s) {
  if (!adf_applies(s, AD_DETAIL_OP_mul)) return false;
  const adf_symbol *x = s->operands[0], *y = s->operands[1];
  return is_factor(t, x) && is_factor(t, y) && x->free & ~y->free && y->free & ~x->free;
}

static link link_of(const adf_tracer *t, const adf_symbol *s) {
  const bool adds = adf_applies(s, AD_DETAIL_OP_add);
  if (!adds && !adf_applies(s, AD_DETAIL_OP_sub)) return (link){0};
  for (int last = 1; last >= !adds; last--) {
    if (!is_product(t, s->operands[last])) continue;
    adf_symbol *const *x = s->operands[last]->operands;
    const int first = x[0]->free > x[1]->free;
    return (link){s->operands[1 - last], {x[first], x[1 - first]}};
  }
  return (link){0};
}

static double step_between(const link *from, const link *to, int factor, int d) {
  return adf_offset_of(to->factors[factor]->operands[d]) -
         adf_offset_of(from->factors[factor]->operands[d]);
}

/* True if two terms read the same arrays, at indices that differ by numbers. */
static bool are_alike(adf_tracer *t, const link *a, const link *b) {
  double offset;
  for (int k = 0; k < 2; k++) {
    const adf_symbol *x = a->factors[k], *y = b->factors[k];
    if (!adf_read_one_version(x, y)) return false;
    for (int d = 0; d < x->count; d++)
      if (adf_base_of(t, x->operands[d], &offset) != adf_base_of(t, y->operands[d], &offset))
        return false;
  }
  return true;
}

static bool have_equal_steps(const link *a, const link *b, const link *c) {
  for (int k = 0; k < 2; k++)
    for (int d = 0; d < a->factors[k]->count; d++)
      if (step_between(a, b, k, d) != step_between(b, c, k, d)) return false;
  return true;
}

/* Sets `tag` to the count of evenly stepping terms that end a sum, and `partner` to any sum that
 * goes on with them. */
static void count_terms(adf_tracer *t, adf_symbol *s) {
  const link own = link_of(t, s);
  s->tag = own.before != NULL;
  s->partner = NULL;
  if (!own.before || !adf_applies(own.before, s->detail)) return;
  const link earlier = link_of(t, own.before);
  if (!earlier.before || !are_alike(t, &earlier, &own)) return;
  s->tag = 2;
  const link earliest = link_of(t, earlier.before);
  if (own.before->tag < 2 || !earliest.before || !have_equal_steps(&earliest, &earlier, &own))
    return;
  s->tag = own.before->tag + 1;
  own.before->partner = s;
}

static adf_symbol *factor_along(adf_tracer *t, adf_symbol *axis, const link *first,
                                const link *second, int factor) {
  const adf_symbol *read = first->factors[factor];
  adf_symbol *indices[AD_MAX_RANK];
  for (int d = 0; d < read->count; d++) {
    const double step = step_between(first, second, factor, d);
    indices[d] = read->operands[d];
    if (step != 0)
      indices[d] = adf_combined_symbol(
          t, ad_index_add, indices[d],
          adf_combined_symbol(t, ad_index_mul, axis, adf_index_number_symbol(t, step)));
  }
  return adf_rebuild(t, read, indices);
}

static adf_refolded find_product(adf_tracer *t, adf_symbol *s, const void *data) {
  (void)data;
  if (s->tag < FEWEST_TERMS || s->partner) return (adf_refolded){0};
  link first = link_of(t, s), second = first;
  for (int left = s->tag - 1; left > 0 && first.before; left--)
    second = first, first = link_of(t, first.before);
  if (!first.before) return (adf_refolded){0};
  adf_symbol *axis =
      adf_refolded_axis(t, adf_index_number_symbol(t, 0), adf_index_number_symbol(t, s->tag));
  adf_symbol *product = ADF_SYMBOL(t, mul, factor_along(t, axis, &first, &second, 0),
                                   factor_along(t, axis, &first, &second, 1));
  return (adf_refolded){first.before, adf_sum_symbol(t, axis, product), s->detail};
}

void adf_fold_dense_products(adf_tracer *t, adf_loop_plan *plan) {
  int products = 0;
  for (size_t k = 0; k < t->symbols.count; k++) products += is_product(t, t->symbols.at[k]);
  if (products < FEWEST_TERMS || !adf_refolding_pays(t)) return;
  adf_list_needed(t, plan);
  for (size_t k = 0; k < t->list.count; k++) count_terms(t, t->list.at[k]);
  adf_replace_sums(t, plan, find_product, NULL);
}
