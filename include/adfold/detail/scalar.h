/* Expands the intrinsics into the inline operations on ad_real, named ad_detail_NAME. */
#ifndef ADFOLD_DETAIL_SCALAR_H
#define ADFOLD_DETAIL_SCALAR_H

#include <adfold/detail/intrinsics.h>
#include <adfold/real.h>

/* The strong product of a scale and a partial. A literal partial needs no test of the scale. */
AD_DETAIL_INLINE double ad_detail_scaled(double scale, double partial) {
  if (__builtin_constant_p(partial) && partial != 0 && isless(fabs(partial), HUGE_VAL))
    return scale * partial;
  if (AD_DETAIL_LIKELY(islessgreater(scale, 0.0) && islessgreater(partial, 0.0)))
    return scale * partial;
  AD_DETAIL_KEEP_BRANCH();
  return ad_detail_strong(scale, partial);
}

/* The result z of an operation whose only operand with a derivative is x. */
AD_DETAIL_INLINE ad_real ad_detail_follow(double z, ad_real x, double by_x) {
  return ad_detail_make(z, ad_detail_scaled(x.scale, by_x), x.id | AD_DETAIL_DERIVED);
}

/* The result z of an operation on two operands with derivatives. */
AD_DETAIL_INLINE ad_real ad_detail_join(double z, ad_real x, double by_x, ad_real y, double by_y) {
  by_x = ad_detail_scaled(x.scale, by_x);
  by_y = ad_detail_scaled(y.scale, by_y);
  if ((x.id ^ y.id) <= AD_DETAIL_DERIVED) {
    AD_DETAIL_KEEP_BRANCH();
    return ad_detail_make(z, by_x + by_y, x.id | AD_DETAIL_DERIVED);
  }
  return ad_detail_make(z, 1.0, ad_detail_record(x.id, by_x, y.id, by_y));
}

/* The result z of an operation on any two operands that are not special. */
AD_DETAIL_INLINE ad_real ad_detail_combine(double z, ad_real x, double by_x, ad_real y,
                                           double by_y) {
  if (y.id == 0) return x.id == 0 ? ad_constant(z) : ad_detail_follow(z, x, by_x);
  return x.id == 0 ? ad_detail_follow(z, y, by_y) : ad_detail_join(z, x, by_x, y, by_y);
}

/* The same where z is one of the operands, so that only a tie needs a statement. */
AD_DETAIL_INLINE ad_real ad_detail_pick(double z, ad_real x, ad_real y, double by_x) {
  if (x.id == 0 || y.id == 0 || (x.id ^ y.id) <= AD_DETAIL_DERIVED || by_x == 0.5)
    return ad_detail_combine(z, x, by_x, y, 1 - by_x);
  if (by_x == 0) return ad_detail_make(z, y.scale, ad_detail_keep(y.id, x.id));
  return ad_detail_make(z, x.scale, ad_detail_keep(x.id, y.id));
}

AD_DETAIL_INLINE ad_real ad_detail_special(int operation, double z, ad_real x, ad_real y,
                                           ad_real w) {
  return ad_detail_make(z, 1.0,
                        ad_detail_special_v1(operation, x.value, x.scale, x.id, y.value, y.scale,
                                             y.id, w.value, w.scale, w.id));
}

#define AD_OP(name, ...) ad_detail_value_##name(__VA_ARGS__)
#define AD_NUMBER(literal) (literal)

/* Each operation starts so. Its operands are a, b and c, and their numbers x, y and w. */
#define AD_DETAIL_BEGIN(name, a, b, c, ...)                                         \
  __attribute__((unused)) const double x = (a).value, y = (b).value, w = (c).value; \
  const double z = ad_detail_value_##name(__VA_ARGS__);                             \
  if (AD_DETAIL_UNLIKELY(ad_detail_is_special((a).id | (b).id | (c).id)))           \
  return ad_detail_special(AD_DETAIL_OP_##name, z, a, b, c)

/* A partial is computed only if its operand has a derivative. */
#define AD_DETAIL_SCALAR_UNARY(name, value, by_x)                     \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a) {              \
    AD_DETAIL_BEGIN(name, a, ad_constant(0.0), ad_constant(0.0), x);  \
    return a.id == 0 ? ad_constant(z) : ad_detail_follow(z, a, by_x); \
  }
#define AD_DETAIL_SCALAR_BINARY(name, value, by_x, by_y)                                   \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b) {                        \
    AD_DETAIL_BEGIN(name, a, b, ad_constant(0.0), x, y);                                   \
    if (b.id == 0) return a.id == 0 ? ad_constant(z) : ad_detail_follow(z, a, by_x);       \
    return a.id == 0 ? ad_detail_follow(z, b, by_y) : ad_detail_join(z, a, by_x, b, by_y); \
  }
#define AD_DETAIL_SCALAR_TERNARY(name, value, by_x, by_y, by_w)                \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b, ad_real c) { \
    AD_DETAIL_BEGIN(name, a, b, c, x, y, w);                                   \
    ad_real first = ad_detail_combine(z, a, by_x, b, by_y);                    \
    if (ad_detail_is_special(first.id)) return first;                          \
    return ad_detail_combine(z, first, 1.0, c, by_w);                          \
  }
#define AD_DETAIL_SCALAR_PICK(name, value, by_x)                    \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b) { \
    AD_DETAIL_BEGIN(name, a, b, ad_constant(0.0), x, y);            \
    return ad_detail_pick(z, a, b, by_x);                           \
  }
#define AD_DETAIL_SCALAR_TEST(name, operands, value) AD_DETAIL_SCALAR_TEST_##operands(name)
#define AD_DETAIL_SCALAR_TEST_1(name)                                \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a) {             \
    AD_DETAIL_BEGIN(name, a, ad_constant(0.0), ad_constant(0.0), x); \
    return ad_constant(z);                                           \
  }
#define AD_DETAIL_SCALAR_TEST_2(name)                               \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b) { \
    AD_DETAIL_BEGIN(name, a, b, ad_constant(0.0), x, y);            \
    return ad_constant(z);                                          \
  }
#define AD_DETAIL_SKIP(...)

AD_DETAIL_INTRINSICS(AD_DETAIL_SCALAR_UNARY, AD_DETAIL_SCALAR_BINARY, AD_DETAIL_SCALAR_TERNARY,
                     AD_DETAIL_SCALAR_PICK, AD_DETAIL_SCALAR_TEST, AD_DETAIL_SKIP)

#undef AD_OP
#undef AD_NUMBER

/* The operations that are made of intrinsics. */

AD_DETAIL_INLINE ad_real ad_detail_select(ad_real condition, ad_real x, ad_real y) {
  ad_real chosen = condition.value != 0 ? x : y;
  if (AD_DETAIL_UNLIKELY(ad_detail_is_special(condition.id)))
    return ad_detail_special(AD_DETAIL_OP_choose, chosen.value, condition, x, y);
  if (chosen.id != 0) chosen.id |= AD_DETAIL_DERIVED;
  return chosen;
}

AD_DETAIL_INLINE ad_real ad_detail_clamp(ad_real x, ad_real low, ad_real high) {
  return ad_detail_at_most(ad_detail_at_least(x, low), high);
}

#endif
