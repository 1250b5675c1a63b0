/* See periodic.h. */
#include "trace/periodic.h"

#include "kernel/graph/indices.h"
#include "trace/indices.h"

/* The one dimension in which two reads differ, or -1. */
static int sole_difference(const adf_symbol *a, const adf_symbol *b) {
  if (a->kind != ADF_SYMBOL_READ || b->kind != ADF_SYMBOL_READ || a->detail != b->detail ||
      a->number.value != b->number.value)
    return -1;
  int found = -1, count = 0;
  for (int d = 0; d < a->count; d++)
    if (a->operands[d] != b->operands[d]) found = d, count++;
  return count == 1 ? found : -1;
}

/* The shift for which an index is base + shift, wrapped, while the base is in a range. Else NaN. */
static double shift_of(adf_tracer *t, adf_symbol *index, const adf_symbol *base, adf_interval range,
                       double period) {
  bool wraps = index->kind == ADF_SYMBOL_INTEGER && adf_function_of(index) == adf_wrap_by_index &&
               index->operands[1]->number.value == period;
  if (wraps) index = index->operands[0];
  double shift = index->number.value - range.low;
  bool is_one_number = adf_is_number_symbol(index) && range.low == range.high;
  if (!is_one_number && adf_base_of(t, index, &shift) != base) return NAN;
  return wraps || (range.low + shift >= 0 && range.high + shift < period) ? shift : (double)NAN;
}

adf_symbol *adf_periodic_read(adf_tracer *t, const adf_symbol *condition, adf_symbol *a,
                              adf_symbol *b) {
  bool is_equality = adf_applies(condition, AD_DETAIL_OP_equal);
  int d = sole_difference(a, b);
  if (d < 0 || (!is_equality && !adf_applies(condition, AD_DETAIL_OP_less)) ||
      !adf_is_index_symbol(condition->operands[0]) || !adf_is_number_symbol(condition->operands[1]))
    return NULL;

  /* The condition must cut the base's range into a lower and an upper part. */
  adf_symbol *base = condition->operands[0], *indices[AD_MAX_RANK];
  double limit = condition->operands[1]->number.value, low = base->bounds.low;
  double high = base->bounds.high, period = (double)t->arrays.at[a->detail].shape.extents[d];
  if (period < 1 || limit != floor(limit) || (is_equality && limit != low && limit != high))
    return NULL;
  bool is_true_above = is_equality && limit != low;
  double cut = is_equality && limit == low ? limit + 1 : limit;
  double below =
      shift_of(t, (is_true_above ? b : a)->operands[d], base, (adf_interval){low, cut - 1}, period);
  double above =
      shift_of(t, (is_true_above ? a : b)->operands[d], base, (adf_interval){cut, high}, period);
  if (fmod(below - above, period) != 0) return NULL;

  for (int k = 0; k < a->count; k++) indices[k] = a->operands[k];
  adf_symbol *shifted = adf_shifted_symbol(t, base, fabs(above) < fabs(below) ? above : below);
  indices[d] = adf_wrapped_symbol(t, shifted, period);
  a->has_stand_in = b->has_stand_in = true;
  return adf_rebuild(t, a, indices);
}
