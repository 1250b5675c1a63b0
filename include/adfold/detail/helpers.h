/* The plain functions that intrinsics.h builds values and partials from: whatever needs a branch to
 * keep its digits, to take a limit, or to avoid a floating-point trap.
 *
 * Generated code contains this file's text, so it includes nothing and is both C and CUDA C++. */
#ifndef ADFOLD_DETAIL_HELPERS_H
#define ADFOLD_DETAIL_HELPERS_H

/* x / y, for an x that is not zero, without the trap at a pole. */
AD_DETAIL_INLINE double ad_detail_quotient(double x, double y) {
  if (AD_DETAIL_UNLIKELY(y == 0)) {
    AD_DETAIL_KEEP_BRANCH();
    return x * copysign(HUGE_VAL, y);
  }
  return x / y;
}

/* The partial of z = x / y by y. If z is subnormal, its digits are taken from x again. */
AD_DETAIL_INLINE double ad_detail_div_partial(double x, double y, double z) {
  bool coarse = isless(fabs(z), DBL_MIN) && z != 0 && isless(fabs(y), 1.0);
  if (AD_DETAIL_UNLIKELY(coarse)) {
    AD_DETAIL_KEEP_BRANCH();
    z = x;
    y *= y;
  }
  return -z / y;
}

/* The partial of max(x, y) by x: ties share, and the first NaN wins. */
AD_DETAIL_INLINE double ad_detail_max_share(double x, double y) {
  return isgreater(x, y) || x != x ? 1 : x == y ? 0.5 : 0;
}

/* The same for fmax, which skips a NaN. */
AD_DETAIL_INLINE double ad_detail_fmax_share(double x, double y) {
  return isgreater(x, y) || y != y ? 1 : x == y ? 0.5 : 0;
}

/* 1 / (1 + x^2), where the square may overflow. */
AD_DETAIL_INLINE double ad_detail_atan_partial(double x) {
  if (AD_DETAIL_UNLIKELY(isgreater(fabs(x), 1e100))) {
    AD_DETAIL_KEEP_BRANCH();
    return 1 / x / x;
  }
  return 1 / (1 + x * x);
}

/* Exact. C++ before 17 has no hexadecimal floating literals. */
#define AD_DETAIL_TWO_TO_600 4.149515568880993e+180

/* x / (x^2 + y^2), which is 0 at the origin and at infinity. */
AD_DETAIL_FUNCTION double ad_detail_atan2_partial(double x, double y) {
  if (x != x || y != y) return x + y;
  double larger = fabs(x) > fabs(y) ? fabs(x) : fabs(y);
  if (larger > 1e-100 && larger < 1e100) {
    AD_DETAIL_KEEP_BRANCH();
    return x / (x * x + y * y);
  }
  if (larger == 0 || larger == HUGE_VAL) return 0;
  AD_DETAIL_KEEP_BRANCH();
  double scale = larger > 1 ? 1 / AD_DETAIL_TWO_TO_600 : AD_DETAIL_TWO_TO_600, small_x = x * scale,
         small_y = y * scale;
  double squares = small_x * small_x + small_y * small_y;
  return (larger > 1 ? x / squares * scale : small_x / squares) * scale;
}

/* The partial of z = hypot(x, y) by x. Infinite operands count as equal. */
AD_DETAIL_FUNCTION double ad_detail_hypot_partial(double x, double y, double z) {
  if (AD_DETAIL_LIKELY(isgreater(z, 1e-290) && isless(z, HUGE_VAL))) {
    AD_DETAIL_KEEP_BRANCH();
    return x / z;
  }
  if (z == 0 || z != z) return z;
  if (fabs(x) == HUGE_VAL) return copysign(fabs(y) == HUGE_VAL ? 0.70710678118654752 : 1.0, x);
  if (fabs(y) == HUGE_VAL) return x != x ? x : 0;
  AD_DETAIL_KEEP_BRANCH();
  double scale = z > 1 ? 0.25 : AD_DETAIL_TWO_TO_600;
  return x * scale / hypot(x * scale, y * scale);
}

/* The partial of z = pow(x, y) by x, which is y x^(y-1). */
AD_DETAIL_FUNCTION double ad_detail_pow_base_partial(double x, double y, double z) {
  if (y == 0) return 0;
  if (z != z || x != x || y != y) return x + y + z;
  if (fabs(z) >= DBL_MIN && fabs(z) < HUGE_VAL && x != 0 && fabs(x) < HUGE_VAL) {
    AD_DETAIL_KEEP_BRANCH();
    bool small = fabs(y) < 1;
    return (small ? y : 1) * z / x * (small ? 1 : y);
  }
  /* z has lost its digits, or is a limit: take the power again, in halves that stay in range. */
  double sign = copysign(1.0, z) * copysign(1.0, x);
  if (x == 0 && y < 1) return copysign(HUGE_VAL, y) * (y == floor(y) ? sign : 1);
  double half = pow(fabs(x), (y - 1) / 2);
  return ad_detail_strong(ad_detail_strong(sign * y, half), half);
}

/* The partial of z = pow(x, y) by y, given the logarithm of x where x is positive. */
AD_DETAIL_INLINE double ad_detail_pow_exponent_partial(double x, double z, double logarithm) {
  if (x == 0) return z != z ? z : fabs(z) == HUGE_VAL ? -z : 0;
  return isgreater(x, 0.0) && z == z ? ad_detail_strong(z, logarithm) : AD_DETAIL_NAN;
}

/* The bitwise and of two whole numbers within 2^50 of zero, in two's complement. Adding 1.5 * 2^52
 * puts such a number in a double's lowest bits, which needs no conversion, and so vectorises. */
AD_DETAIL_INLINE double ad_detail_bit_and(double x, double y) {
  union {
    double number;
    unsigned long long bits;
  } left, right, bias;
  bias.number = 6755399441055744.0;
  left.number = x + bias.number;
  right.number = y + bias.number;
  left.bits = ((left.bits - bias.bits) & (right.bits - bias.bits)) + bias.bits;
  return left.number - bias.number;
}

/* A hash of the bits of x under the key y, as the fraction of a number with a fixed exponent. Only
 * the bits that are set in w are kept. The product of the two halves makes it far from linear, so
 * that changes in several numbers do not cancel in a sum of hashes. */
AD_DETAIL_INLINE double ad_detail_digest(double x, double y, double w) {
  union {
    double number;
    unsigned long long bits;
  } input, key, mask;
  input.number = x;
  key.number = y;
  mask.number = w;
  unsigned long long both = input.bits ^ key.bits, product = (both & 0xffffffffULL) * (both >> 32);
  mask.bits = ((product ^ product << 32) & mask.bits) | 0x2A5ULL << 52;
  return mask.number;
}

#endif
