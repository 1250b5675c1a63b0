/* Expands the intrinsics into the inline operations on ad_real, named ad_detail_NAME. */
#ifndef ADFOLD_DETAIL_SCALAR_H
#define ADFOLD_DETAIL_SCALAR_H

#include <adfold/detail/decision.h>
#include <adfold/detail/intrinsics.h>
#include <adfold/detail/statement.h>
#include <adfold/real.h>

/* The strong product of a scale and a partial. A literal partial needs no test of the scale. */
AD_DETAIL_INLINE double ad_detail_scaled(double scale, double partial) {
  if (__builtin_constant_p(partial) && partial != 0 && isless(fabs(partial), HUGE_VAL))
    return scale * partial;
#ifdef __NO_TRAPPING_MATH__
  double product = scale * partial;
  if (AD_DETAIL_LIKELY(product == product)) return product;
#else
  if (AD_DETAIL_LIKELY(islessgreater(scale, 0.0) && islessgreater(partial, 0.0)))
    return scale * partial;
#endif
  AD_DETAIL_KEEP_BRANCH();
  return ad_detail_strong(scale, partial);
}

/* True for a dual or a variable: neither a constant nor special. */
AD_DETAIL_INLINE bool ad_detail_is_active(uint64_t id) { return id - 1 < INT64_MAX; }

/* True where the compiler sees that an operand is a constant. */
AD_DETAIL_INLINE bool ad_detail_is_literal(uint64_t id) {
  return __builtin_constant_p(id) && id == 0;
}

AD_DETAIL_INLINE bool ad_detail_differ(uint64_t x, uint64_t y) {
  return (x ^ y) > AD_DETAIL_DERIVED;
}

/* The result z of an operation whose only operand with a derivative is x. */
AD_DETAIL_INLINE ad_real ad_detail_follow(double z, ad_real x, double by_x) {
  return ad_detail_make(z, ad_detail_scaled(x.scale, by_x), x.id | AD_DETAIL_DERIVED);
}

/* The result z of an operation on any two operands that are not special, given its derivatives by
 * their ids. That by a constant's is not used. */
AD_DETAIL_INLINE ad_real ad_detail_join(double z, uint64_t x, double by_x, uint64_t y,
                                        double by_y) {
  if (y == 0) return x == 0 ? ad_constant(z) : ad_detail_make(z, by_x, x | AD_DETAIL_DERIVED);
  if (x == 0) return ad_detail_make(z, by_y, y | AD_DETAIL_DERIVED);
  if (ad_detail_differ(x, y)) return ad_detail_make(z, 1.0, ad_detail_record_v2(x, by_x, y, by_y));
  AD_DETAIL_KEEP_BRANCH();
  return ad_detail_make(z, by_x + by_y, x | AD_DETAIL_DERIVED);
}

/* The same, given its partials by the operands themselves. */
AD_DETAIL_INLINE ad_real ad_detail_combine(double z, ad_real x, double by_x, ad_real y,
                                           double by_y) {
  by_x = x.id == 0 ? 0 : ad_detail_scaled(x.scale, by_x);
  by_y = y.id == 0 ? 0 : ad_detail_scaled(y.scale, by_y);
  return ad_detail_join(z, x.id, by_x, y.id, by_y);
}

/* The same where z is one of the operands, so that only a tie needs a statement. The other operand
 * is still checked, because no zero clears an error. */
AD_DETAIL_INLINE ad_real ad_detail_pick(double z, ad_real x, ad_real y, double by_x) {
  if (x.id == 0 || y.id == 0 || !ad_detail_differ(x.id, y.id)) {
    ad_real picked = ad_detail_combine(z, x, by_x, y, 1 - by_x);
    /* A dual's id says if it is the mean of different tangents, and a winner goes on saying so. */
    const uint64_t winner = by_x == 0 ? y.id : x.id;
    if (picked.id >> AD_DETAIL_KIND_SHIFT != AD_DETAIL_KIND_DUAL) return picked;
    if (by_x == 0.5 && (x.scale != y.scale || x.id != y.id))
      picked.id ^= AD_DETAIL_DERIVED;
    else if (winner != 0)
      picked.id = winner;
    return picked;
  }
  if (by_x == 0.5) return ad_detail_make(z, 1.0, ad_detail_share_v2(x.id, x.scale, y.id, y.scale));
  if (by_x == 0) return ad_detail_make(z, y.scale, ad_detail_keep_v2(y.id, x.id));
  return ad_detail_make(z, x.scale, ad_detail_keep_v2(x.id, y.id));
}

AD_DETAIL_INLINE ad_real ad_detail_derived(ad_real x) {
  return ad_detail_make(x.value, x.scale, x.id | AD_DETAIL_DERIVED);
}

AD_DETAIL_INLINE bool ad_detail_are_current(uint64_t x, uint64_t y) {
  const ad_detail_lane *lane = ad_detail_lane_v2;
  return ad_detail_is_current(lane, x) && ad_detail_is_current(lane, y);
}

AD_DETAIL_INLINE ad_real ad_detail_special(int operation, double z, ad_real x, ad_real y,
                                           ad_real w) {
  const ad_detail_derivative d = ad_detail_special_v2(operation, z, x.value, x.scale, x.id, y.value,
                                                      y.scale, y.id, w.value, w.scale, w.id);
  return ad_detail_make(z, d.scale, d.id);
}

/* True if a product or a quotient z cannot multiply 0 by infinity in scaling its partials. A test
 * of the partials for 0 would be mispredicted where a model's numbers are often 0. A product lets
 * scales of 0 pass too, since in forward mode most tangents may be. */
AD_DETAIL_INLINE bool ad_detail_needs_no_guard(int operation, double z, ad_real x, ad_real y) {
  const uint64_t least = operation != AD_DETAIL_OP_mul;
  const uint64_t a = (ad_detail_bits(x.scale) << 1) - least,
                 b = (ad_detail_bits(y.scale) << 1) - least;
  const uint64_t c = least ? 0 : ad_detail_bits(z) << 1, larger = a > b ? a : b;
  return (larger > c ? larger : c) < (UINT64_C(0x7ff) << 53) - least;
}

#define AD_DETAIL_IS_ARITHMETIC(name) \
  (AD_DETAIL_OP_##name >= AD_DETAIL_OP_add && AD_DETAIL_OP_##name <= AD_DETAIL_OP_div)

/* The result z of +, -, * or /, by way of the library. */
AD_DETAIL_INLINE ad_real ad_detail_arithmetic(int operation, double z, ad_real x, ad_real y) {
  const ad_detail_derivative d = (operation == AD_DETAIL_OP_add   ? ad_detail_add_v2
                                  : operation == AD_DETAIL_OP_sub ? ad_detail_sub_v2
                                  : operation == AD_DETAIL_OP_mul ? ad_detail_mul_v2
                                                                  : ad_detail_div_v2)(
      x.value, x.scale, x.id, y.value, y.scale, y.id);
  return ad_detail_make(z, d.scale, d.id);
}

#ifdef AD_DETAIL_RECORDS_IN_PLACE
/* Records one of those four, given its derivatives by the two ids. Returns an id, or else 0. */
AD_DETAIL_INLINE uint64_t ad_detail_try(int operation, ad_real x, double by_x, ad_real y,
                                        double by_y) {
  if (operation == AD_DETAIL_OP_add) return ad_detail_try_sum(x.id, x.scale, y.id, y.scale);
  if (operation == AD_DETAIL_OP_sub) return ad_detail_try_difference(x.id, x.scale, y.id, y.scale);
  return ad_detail_try_product(x.id, by_x, y.id, by_y);
}

/* Returns from one of those four, if its operands a and b are of the commonest kinds: a literal and
 * an active value, two variables, or two with one id. Code for more would slow the compiler. */
#define AD_DETAIL_TRY_IN_PLACE(name, by_x, by_y)                                                   \
  const bool is_sum = AD_DETAIL_OP_##name <= AD_DETAIL_OP_sub;                                     \
  if (ad_detail_is_literal(b.id)) {                                                                \
    if (AD_DETAIL_LIKELY(!ad_detail_is_special(a.id))) return ad_detail_follow(z, a, by_x);        \
  } else if (ad_detail_is_literal(a.id)) {                                                         \
    if (AD_DETAIL_LIKELY(!ad_detail_is_special(b.id))) return ad_detail_follow(z, b, by_y);        \
  } else if (is_sum || AD_DETAIL_LIKELY(ad_detail_needs_no_guard(AD_DETAIL_OP_##name, z, a, b))) { \
    if (!is_sum) AD_DETAIL_KEEP_BRANCH();                                                          \
    const double by_a = a.scale * (by_x), by_b = b.scale * (by_y);                                 \
    if (AD_DETAIL_LIKELY(a.id != b.id)) {                                                          \
      const uint64_t id = ad_detail_try(AD_DETAIL_OP_##name, a, by_a, b, by_b);                    \
      if (AD_DETAIL_LIKELY(id != 0)) return ad_detail_make(z, 1.0, id);                            \
    } else if (AD_DETAIL_LIKELY(!ad_detail_is_special(a.id))) {                                    \
      AD_DETAIL_KEEP_BRANCH();                                                                     \
      return ad_detail_make(z, by_a + by_b, a.id | AD_DETAIL_DERIVED);                             \
    }                                                                                              \
  }
#else
#define AD_DETAIL_TRY_IN_PLACE(name, by_x, by_y)
#endif

#define AD_OP(name, ...) ad_detail_value_##name(__VA_ARGS__)
#define AD_NUMBER(literal) (literal)

/* Each operation starts so. Its operands are a, b and c, and their numbers x, y and w. */
#define AD_DETAIL_VALUES(name, a, b, c, ...)                                        \
  __attribute__((unused)) const double x = (a).value, y = (b).value, w = (c).value; \
  const double z = ad_detail_value_##name(__VA_ARGS__)
#define AD_DETAIL_PASS_SPECIAL(name, a, b, c)                             \
  if (AD_DETAIL_UNLIKELY(ad_detail_is_special((a).id | (b).id | (c).id))) \
  return ad_detail_special(AD_DETAIL_OP_##name, z, a, b, c)
#define AD_DETAIL_BEGIN(name, a, b, c, ...)     \
  AD_DETAIL_VALUES(name, a, b, c, __VA_ARGS__); \
  AD_DETAIL_PASS_SPECIAL(name, a, b, c)

/* Each tries the case of reverse mode first, since its tests rule out the others. A partial is
 * computed only if its operand has a derivative. */
#define AD_DETAIL_SCALAR_UNARY(name, value, by_x)                                         \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a) {                                  \
    AD_DETAIL_VALUES(name, a, ad_constant(0.0), ad_constant(0.0), x);                     \
    if (AD_DETAIL_LIKELY(ad_detail_is_active(a.id))) return ad_detail_follow(z, a, by_x); \
    AD_DETAIL_PASS_SPECIAL(name, a, ad_constant(0.0), ad_constant(0.0));                  \
    return ad_constant(z);                                                                \
  }
#define AD_DETAIL_SCALAR_BINARY(name, value, by_x, by_y)                                  \
  AD_DETAIL_INLINE ad_real ad_detail_general_##name(ad_real a, ad_real b) {               \
    AD_DETAIL_BEGIN(name, a, b, ad_constant(0.0), x, y);                                  \
    return ad_detail_join(z, a.id, a.id == 0 ? 0 : ad_detail_scaled(a.scale, by_x), b.id, \
                          b.id == 0 ? 0 : ad_detail_scaled(b.scale, by_y));               \
  }                                                                                       \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b) {                       \
    if (!AD_DETAIL_IS_ARITHMETIC(name)) return ad_detail_general_##name(a, b);            \
    AD_DETAIL_VALUES(name, a, b, ad_constant(0.0), x, y);                                 \
    if ((a.id | b.id) == 0) return ad_constant(z);                                        \
    AD_DETAIL_TRY_IN_PLACE(name, by_x, by_y)                                              \
    return ad_detail_arithmetic(AD_DETAIL_OP_##name, z, a, b);                            \
  }
#define AD_DETAIL_SCALAR_TERNARY(name, value, by_x, by_y, by_w)                   \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b, ad_real c) {    \
    AD_DETAIL_BEGIN(name, a, b, c, x, y, w);                                      \
    ad_real first = ad_detail_combine(z, a, a.id ? by_x : 0, b, b.id ? by_y : 0); \
    if (ad_detail_is_special(first.id)) return first;                             \
    return ad_detail_combine(z, first, 1.0, c, c.id ? by_w : 0);                  \
  }
#define AD_DETAIL_SCALAR_PICK(name, value, by_x)                                         \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b) {                      \
    AD_DETAIL_VALUES(name, a, b, ad_constant(0.0), x, y);                                \
    if (!ad_detail_is_literal(a.id) && !ad_detail_is_literal(b.id) &&                    \
        AD_DETAIL_LIKELY(ad_detail_are_current(a.id, b.id))) {                           \
      const bool larger_wins = ad_detail_value_##name(1.0, 0.0) == 1;                    \
      if (isgreater(x, y)) return ad_detail_derived(larger_wins ? a : b);                \
      if (AD_DETAIL_LIKELY(isless(x, y))) return ad_detail_derived(larger_wins ? b : a); \
    }                                                                                    \
    AD_DETAIL_PASS_SPECIAL(name, a, b, ad_constant(0.0));                                \
    return ad_detail_pick(z, a, b, by_x);                                                \
  }
#define AD_DETAIL_SCALAR_TEST(name, operands, value) AD_DETAIL_SCALAR_TEST_##operands(name)
#define AD_DETAIL_SCALAR_TEST_1(name)                                                   \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a) {                                \
    return ad_detail_condition(AD_DETAIL_OP_##name, ad_detail_value_##name(a.value), a, \
                               ad_constant(0.0));                                       \
  }
#define AD_DETAIL_SCALAR_TEST_2(name)                                                            \
  AD_DETAIL_INLINE ad_real ad_detail_##name(ad_real a, ad_real b) {                              \
    return ad_detail_condition(AD_DETAIL_OP_##name, ad_detail_value_##name(a.value, b.value), a, \
                               b);                                                               \
  }

AD_DETAIL_INTRINSICS(AD_DETAIL_SCALAR_UNARY, AD_DETAIL_SCALAR_BINARY, AD_DETAIL_SCALAR_TERNARY,
                     AD_DETAIL_SCALAR_PICK, AD_DETAIL_SCALAR_TEST, AD_DETAIL_SKIP)

#undef AD_OP
#undef AD_NUMBER

/* The operations that are made of intrinsics. */

/* A node in the arm not taken still lends the result its ranges, over which a store runs. So
 * one that failed cannot be left out. */
AD_DETAIL_INLINE ad_real ad_detail_select(ad_real condition, ad_real x, ad_real y) {
  ad_real chosen = condition.value != 0 ? x : y;
  if (AD_DETAIL_UNLIKELY(ad_detail_is_special(condition.id | x.id | y.id)) &&
      (ad_detail_is_special(condition.id) ||
       ad_detail_may_have_ranges(condition.value != 0 ? y.id : x.id)))
    return ad_detail_special(AD_DETAIL_OP_choose, chosen.value, condition, x, y);
  if (chosen.id != 0) chosen.id |= AD_DETAIL_DERIVED;
  return chosen;
}

AD_DETAIL_INLINE ad_real ad_detail_clamp(ad_real x, ad_real low, ad_real high) {
  return ad_detail_at_most(ad_detail_at_least(x, low), high);
}

#endif
