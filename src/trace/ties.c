/* A branch on an equality loses a derivative at the points where it holds. Those points are found
 * by a kernel, and then stand as one comparison of scalars, which is judged as any other tie is
 * (tape/ties.h). That sees a kernel's result as independent of all else, so the points at which the
 * body itself has removed the derivative, as max(h, 0) does, are left out here. */
#include "math/operations.h"
#include "reducers/rules.h"
#include "trace/emit.h"
#include "trace/indices.h"
#include "trace/plan.h"

static bool is_active_operation(const adf_symbol *s) {
  return s->kind == ADF_SYMBOL_OPERATION && s->traits & ADF_HAS_DERIVATIVE;
}

static adf_symbol *slope_of(const adf_tracer *t, const adf_symbol *s) {
  return is_active_operation(s) ? s->image : s->traits & ADF_HAS_DERIVATIVE ? t->one : t->zero;
}

/* Where an operation's partial by one operand may be other than 0. */
static adf_symbol *passes(adf_tracer *t, adf_symbol *s, int k) {
  const adf_operation *operation = adf_operation_at(s->detail);
  if (!(operation->differentiable >> k & 1)) return t->zero;
  if (s->detail == AD_DETAIL_OP_choose)
    return adf_operation_symbol(t, k == 1 ? AD_DETAIL_OP_not_equal : AD_DETAIL_OP_equal,
                                (adf_symbol *[]){s->operands[0], t->zero, NULL});
  if (operation->picks) return ADF_SYMBOL(t, equal, s, s->operands[k]);
  if (s->detail != AD_DETAIL_OP_mul && s->detail != AD_DETAIL_OP_square) return t->one;
  return ADF_SYMBOL(t, not_equal, s->operands[s->count - 1 - k], t->zero);
}

/* Where a symbol may have a derivative. */
static adf_symbol *where_it_slopes(adf_tracer *t, adf_symbol *root) {
  t->visit++;
  t->list.count = 0;
  adf_list_under(t, root, is_active_operation);
  for (size_t n = 0; n < t->list.count; n++) {
    adf_symbol *s = t->list.at[n], *any = t->zero;
    for (int k = 0; k < s->count; k++)
      if (slope_of(t, s->operands[k]) != t->zero)
        any = adf_either_holds(t, adf_both_hold(t, passes(t, s, k), slope_of(t, s->operands[k])),
                               any);
    s->image = any;
  }
  return slope_of(t, root);
}

static bool is_extreme(const adf_tracer *t, const adf_symbol *s) {
  if (s->kind == ADF_SYMBOL_OPERATION) return adf_operation_at(s->detail)->picks;
  return s->kind == ADF_SYMBOL_RESULT && s->detail == 0 &&
         s->operands[0]->kind == ADF_SYMBOL_FOLD &&
         adf_locator_sign(&t->reducers.at[s->operands[0]->detail].reducer) != 0;
}

void adf_plan_tie(adf_tracer *t, adf_loop_plan *plan, const adf_effect *tie) {
  adf_symbol *x = tie->site->operands[0], *y = tie->site->operands[1];
  bool seeks_a_winner =
      x->traits & y->traits & ADF_HAS_DERIVATIVE && (is_extreme(t, x) || is_extreme(t, y));
  if (seeks_a_winner) return;
  /* Equal infinities, whose difference is NaN, are no tie. */
  adf_symbol *difference = ADF_SYMBOL(t, sub, x, y);
  adf_symbol *mask =
      adf_both_hold(t, ADF_SYMBOL(t, equal, difference, t->zero), where_it_slopes(t, difference));
  mask = adf_both_hold(t, tie->mask, mask);
  /* The weights keep the derivatives of different points from cancelling. */
  adf_symbol *weight = ADF_SYMBOL(t, add, adf_number_symbol(t, 2),
                                  ADF_SYMBOL(t, sin, adf_point_number(t, tie->axis)));
  ADF_APPEND(t, plan->ties,
             (adf_tie_check){.axis = tie->axis,
                             .mask = mask,
                             .difference = ADF_SYMBOL(
                                 t, choose, mask, ADF_SYMBOL(t, mul, weight, difference), t->zero),
                             .scalar = x->kind == ADF_SYMBOL_SCALAR   ? x
                                       : y->kind == ADF_SYMBOL_SCALAR ? y
                                                                      : NULL,
                             .where = tie->where.file ? tie->where : t->where,
                             .step = tie->step});
}

void adf_check_tie(adf_tracer *t, const adf_tie_check *check) {
  if (!adf_holds_anywhere(t, check->mask, check->axis, NULL)) return;
  ad_index ranges[AD_MAX_RANK];
  int rank = adf_emit_ranges(t, check->axis, ranges);
  ad_real difference = ad_fold_n(AD_SUM, adf_emit_real(t, check->difference), rank, ranges);
  if (!adf_check_emitted(t, ad_real_status(difference))) return;
  /* The scalar stands as itself, since a max is excused when its winner is sought. */
  bool has_scalar = check->scalar && !ad_detail_is_node(check->scalar->number.id);
  ad_real y = has_scalar ? check->scalar->number : ad_constant(0.0), x = ad_add(y, difference);
  ad_detail_compare_v2(AD_DETAIL_OP_equal, x.value, x.scale, x.id, y.value, y.scale, y.id,
                       check->where.file, check->where.line);
}
