/* See refolding.h. */
#include "trace/refolding.h"

#include "kernel/rewrites/rewrites.h"
#include "trace/loop.h"

enum { FEWEST_POINTS = 1 << 10 };

void adf_refold(adf_tracer *t, adf_loop_plan *plan) {
  for (size_t k = 0, count = t->symbols.count; k < count; k++)
    if (t->symbols.at[k]->kind == ADF_SYMBOL_LINEAR)
      adf_fold_sparse_rows(t, plan, t->symbols.at[k]);
  adf_fold_dense_products(t, plan);
}

bool adf_refolding_pays(adf_tracer *t) {
  if (t->outermost_axis->detail + 1 >= AD_MAX_RANK) return false;
  double points = 1;
  for (const adf_symbol *axis = t->outermost_axis; axis; axis = adf_outer_axis(axis))
    points *= axis->bounds.high - axis->bounds.low + 1;
  adf_visit visit = adf_enter(t->tape, t->name);
  const bool takes = visit.workspace && adf_takes_rewrite(visit.workspace, points >= FEWEST_POINTS);
  adf_leave(&visit);
  return takes;
}

adf_symbol *adf_refolded_axis(adf_tracer *t, adf_symbol *begin, adf_symbol *end) {
  return adf_intern(t, ADF_SYMBOL_AXIS, t->outermost_axis->detail + 1, 0, 3,
                    (adf_symbol *[]){begin, end, t->outermost_axis});
}

static adf_symbol *image_of(const adf_tracer *t, adf_symbol *s) {
  return s && s->visit == t->visit ? s->image : s;
}

/* Indices keep the unrolled sum, since a range that was built again would be another range. */
static bool is_value(const adf_symbol *s) {
  return (s->kind == ADF_SYMBOL_OPERATION || s->kind == ADF_SYMBOL_PRIMITIVE ||
          s->kind == ADF_SYMBOL_LIST || s->kind == ADF_SYMBOL_FOLD ||
          s->kind == ADF_SYMBOL_RESULT) &&
         !adf_is_index_symbol(s) && !adf_uses_given(s);
}

static adf_symbol *rebuilt(adf_tracer *t, adf_symbol *s, adf_refolded sum) {
  if (sum.start == t->zero && sum.operation == AD_DETAIL_OP_add) return sum.fold;
  if (sum.start)
    return adf_operation_symbol(t, sum.operation,
                                (adf_symbol *[]){image_of(t, sum.start), sum.fold, NULL});
  adf_symbol *operands[AD_MAX_OPERANDS] = {0};
  for (int k = 0; k < s->count; k++) operands[k] = image_of(t, s->operands[k]);
  return adf_rebuild(t, s, operands);
}

void adf_replace_sums(adf_tracer *t, adf_loop_plan *plan,
                      adf_refolded (*find)(adf_tracer *t, adf_symbol *s, const void *data),
                      const void *data) {
  for (size_t k = 0; k < t->list.count; k++) {
    adf_symbol *s = t->list.at[k];
    s->image = is_value(s) ? rebuilt(t, s, find(t, s, data)) : s;
  }
  for (size_t k = 0; k < t->effects.count; k++)
    t->effects.at[k].value = image_of(t, t->effects.at[k].value);
  for (size_t k = 0; k < t->totals.count; k++) t->totals.at[k] = image_of(t, t->totals.at[k]);
  for (int k = 0; k < plan->result_count; k++) plan->results[k] = image_of(t, plan->results[k]);
}
