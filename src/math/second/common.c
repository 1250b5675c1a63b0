/* See common.h. The general rule looks each step of a partial up in a table, which takes several
 * times as long as recording does. Whether an operation comes here depends on its numbers alone. */
#include "math/second/common.h"

#include <adfold/operations.h>

#include "tape/directed_records.h"

#define OPERANDS double x, double x_scale, uint64_t x_id, double y, double y_scale, uint64_t y_id

/* The tape of the directed one of two ids, unless it finds a pattern or traces origins. */
AD_DETAIL_INLINE ad_tape *tape_of(uint64_t x, uint64_t y) {
  ad_tape *tape = adf_tape_of(adf_is_directed(x) ? x : y);
  return tape && tape->directed.purpose == ADF_SLOPES && !tape->trace ? tape : NULL;
}

/* False for a special operand that is not one of the tape's directed values. */
AD_DETAIL_INLINE bool split(const ad_tape *tape, double value, double scale, uint64_t id,
                            adf_pair *pair) {
  *pair = adf_unpaired((ad_real){value, scale, id});
  if (!ad_detail_is_special(id)) return true;
  const adf_pair_record *record = adf_pair_record_of(tape, id);
  if (!record) return false;
  pair->base = (ad_real){value, record->base_scale, record->base_id};
  pair->has_slope = record->slope.id != ADF_NO_SLOPE;
  if (pair->has_slope) pair->slope = record->slope;
  return true;
}

#define SPLIT_OPERANDS                 \
  ad_tape *tape = tape_of(x_id, y_id); \
  adf_pair a, b;                       \
  if (!tape || !split(tape, x, x_scale, x_id, &a) || !split(tape, y, y_scale, y_id, &b)) return 0

/* A slope times a partial. Its derivative is a product's, and its zero is strong. */
AD_DETAIL_INLINE ad_real times(ad_real slope, ad_real partial) {
  if (slope.id == 0 || partial.id == 0) {
    const double z = ad_detail_strong(slope.value, partial.value);
    if (slope.id != 0) return ad_detail_follow(z, slope, partial.value);
    return partial.id != 0 ? ad_detail_follow(z, partial, slope.value) : ad_constant(z);
  }
  const double first = slope.value, second = partial.value;
  if (AD_DETAIL_LIKELY(islessgreater(first, 0.0) && islessgreater(second, 0.0)))
    return ad_mul(slope, partial);
  return ad_detail_combine(ad_detail_strong(first, second), slope, second, partial, first);
}

/* A constant changes neither part's derivative, nor the slope. */
uint64_t adf_directed_add(OPERANDS) {
  SPLIT_OPERANDS;
  if (x_id == 0 || y_id == 0) return x_id | y_id;
  const ad_real slope = !a.has_slope ? b.slope : !b.has_slope ? a.slope : ad_add(a.slope, b.slope);
  return adf_pair_id(tape, ad_add(a.base, b.base), slope, a.has_slope || b.has_slope);
}

uint64_t adf_directed_sub(OPERANDS) {
  SPLIT_OPERANDS;
  if (y_id == 0) return x_id;
  const ad_real slope = !b.has_slope   ? a.slope
                        : !a.has_slope ? ad_neg(b.slope)
                                       : ad_sub(a.slope, b.slope);
  return adf_pair_id(tape, ad_sub(a.base, b.base), slope, a.has_slope || b.has_slope);
}

uint64_t adf_directed_mul(OPERANDS) {
  SPLIT_OPERANDS;
  ad_real slope = a.has_slope ? times(a.slope, b.base) : a.slope;
  if (b.has_slope) {
    const ad_real term = times(b.slope, a.base);
    slope = a.has_slope ? ad_add(slope, term) : term;
  }
  return adf_pair_id(tape, ad_mul(a.base, b.base), slope, a.has_slope || b.has_slope);
}

/* A number whose cube and its reciprocal are normal, and so raise no trap. */
AD_DETAIL_INLINE bool is_moderate(double x) {
  return isgreater(fabs(x), 0x1p-300) && isless(fabs(x), 0x1p300);
}

uint64_t adf_directed_div(OPERANDS) {
  if (!is_moderate(y) || (x != 0 && !is_moderate(x))) return 0;
  SPLIT_OPERANDS;
  const ad_real z = ad_div(a.base, b.base);
  if (adf_is_error(z.id)) return z.id;
  ad_real rise = a.slope;
  if (b.has_slope) rise = ad_sub(rise, times(b.slope, z));
  if (adf_is_error(rise.id)) return rise.id;
  return adf_pair_id(tape, z, ad_div(rise, b.base), a.has_slope || b.has_slope);
}

/* Sets the first and second derivatives of a function of one number. False if it is none of these,
 * or the number is at an edge. */
AD_DETAIL_INLINE bool differentiate(int operation, double x, double *first, double *second) {
  if (!is_moderate(x)) return false;
  switch (operation) {
    case AD_DETAIL_OP_neg:
      return *first = -1, *second = 0, true;
    case AD_DETAIL_OP_abs:
    case AD_DETAIL_OP_fabs:
      return *first = copysign(1.0, x), *second = 0, true;
    case AD_DETAIL_OP_square:
      return *first = 2 * x, *second = 2, true;
    case AD_DETAIL_OP_sqrt:
      return x > 0 && (*first = 0.5 / sqrt(x), *second = -0.5 * *first / x, true);
    case AD_DETAIL_OP_log:
      return x > 0 && (*first = 1 / x, *second = -*first * *first, true);
    case AD_DETAIL_OP_exp:
      return x < 200 && (*first = *second = exp(x), true);
    case AD_DETAIL_OP_sin:
      return *first = cos(x), *second = -sin(x), true;
    case AD_DETAIL_OP_cos:
      return *first = -sin(x), *second = -cos(x), true;
    default:
      return false;
  }
}

static uint64_t pick(bool is_max, OPERANDS) {
  if (!islessgreater(x, y)) return 0;
  SPLIT_OPERANDS;
  const ad_real base = is_max ? ad_max(a.base, b.base) : ad_min(a.base, b.base);
  return (x > y) == is_max ? adf_pair_id(tape, base, a.slope, a.has_slope)
                           : adf_pair_id(tape, base, b.slope, b.has_slope);
}

uint64_t adf_directed_function(int operation, OPERANDS) {
  const bool is_max = operation == AD_DETAIL_OP_max || operation == AD_DETAIL_OP_fmax;
  if (is_max || operation == AD_DETAIL_OP_min || operation == AD_DETAIL_OP_fmin)
    return pick(is_max, x, x_scale, x_id, y, y_scale, y_id);
  SPLIT_OPERANDS;
  double first, second;
  if (!differentiate(operation, x, &first, &second)) return 0;
  const bool is_constant = a.base.id == 0;
  const ad_real base = is_constant ? a.base : ad_detail_follow(0, a.base, first);
  const ad_real partial =
      is_constant || second == 0 ? ad_constant(first) : ad_detail_follow(first, a.base, second);
  return adf_pair_id(tape, base, a.has_slope ? times(a.slope, partial) : a.slope, a.has_slope);
}
