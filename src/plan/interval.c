/* Interval arithmetic, for the intrinsics that indices are made of. */
#include "plan/interval.h"

#include <adfold/operations.h>

/* Keeping bounds small means that their own arithmetic can raise no trap. */
static bool is_bounded(adf_interval x) { return x.low > -0x1p200 && x.high < 0x1p200; }

adf_interval adf_interval_of_number(double number) {
  return isless(fabs(number), 0x1p200) ? (adf_interval){number, number} : ADF_ANY_NUMBER;
}

static adf_interval between(double a, double b) { return (adf_interval){fmin(a, b), fmax(a, b)}; }

static adf_interval arithmetic(int operation, adf_interval x, adf_interval y) {
  switch (operation) {
    case AD_DETAIL_OP_add:
      return (adf_interval){x.low + y.low, x.high + y.high};
    case AD_DETAIL_OP_sub:
      return (adf_interval){x.low - y.high, x.high - y.low};
    case AD_DETAIL_OP_mul:
      return adf_hull(between(x.low * y.low, x.low * y.high),
                      between(x.high * y.low, x.high * y.high));
    case AD_DETAIL_OP_div:
      if (y.low < 1) return ADF_ANY_NUMBER;
      return adf_hull(between(x.low / y.low, x.low / y.high),
                      between(x.high / y.low, x.high / y.high));
    case AD_DETAIL_OP_min:
    case AD_DETAIL_OP_fmin:
      return (adf_interval){fmin(x.low, y.low), fmin(x.high, y.high)};
    case AD_DETAIL_OP_max:
    case AD_DETAIL_OP_fmax:
      return (adf_interval){fmax(x.low, y.low), fmax(x.high, y.high)};
    default:
      return ADF_ANY_NUMBER;
  }
}

adf_interval adf_interval_of(int operation, const adf_interval *operands) {
  adf_interval x = operands[0];
  if (operation == AD_DETAIL_OP_choose) return adf_hull(operands[1], operands[2]);
  /* These skip a NaN, so they bound anything on one side. */
  if ((operation == AD_DETAIL_OP_fmax || operation == AD_DETAIL_OP_fmin) && is_bounded(operands[1]))
    return arithmetic(operation, x, operands[1]);
  if (!is_bounded(x)) return ADF_ANY_NUMBER;
  if (operation == AD_DETAIL_OP_floor) return (adf_interval){floor(x.low), floor(x.high)};
  if (operation == AD_DETAIL_OP_neg) return (adf_interval){-x.high, -x.low};
  return is_bounded(operands[1]) ? arithmetic(operation, x, operands[1]) : ADF_ANY_NUMBER;
}
