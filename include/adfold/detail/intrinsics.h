/* Every intrinsic, defined once. The scalar operations, the math table, the vector loops, the
 * kernels' derivatives and the generated code are all expanded from this list.
 *
 * Operands are x, y and w. A value is a C expression. A partial is written in operations of this
 * list, as AD_OP(name, operands) and AD_NUMBER(literal), and may use the result z.
 *
 *   UNARY(name, value, by x)
 *   BINARY(name, value, by x, by y)
 *   TERNARY(name, value, by x, by y, by w)
 *   PICK(name, value, by x)     the value is x or y, and the partial by y is the rest of 1
 *   TEST(name, operands, value) gives 0 or 1, and has no derivative
 *   HELPER(name, operands, value) only appears in partials
 *
 * Compiled programs hold positions in this list, so new entries go at its end, which is in
 * special_intrinsics.h. */
#ifndef ADFOLD_DETAIL_INTRINSICS_H
#define ADFOLD_DETAIL_INTRINSICS_H

#include <adfold/detail/config.h>
#include <adfold/detail/special_intrinsics.h>
#include <adfold/detail/strong.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>

#define AD_DETAIL_FUNCTION static inline __attribute__((unused))
#define AD_DETAIL_NAN __builtin_nan("")

/* Under -ffast-math these are never called, so clang's warning about their NaNs is no concern. */
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wnan-infinity-disabled"
#endif
#include <adfold/detail/helpers.h>
#ifdef __clang__
#pragma clang diagnostic pop
#endif

/* lgamma, without the write to the global signgam that makes threads race. */
AD_API double ad_detail_log_gamma_v2(double x);

// clang-format off
#define AD_DETAIL_ZERO AD_NUMBER(0.0)
#define AD_DETAIL_ONE AD_NUMBER(1.0)
#define AD_DETAIL_OR_NAN(partial) AD_OP(unless_nan, z, partial)
#define AD_DETAIL_OVER(number, divisor) AD_OP(quotient, AD_NUMBER(number), divisor)
#define AD_DETAIL_LOG_PARTIAL(number) AD_DETAIL_OR_NAN(AD_DETAIL_OVER(number, AD_OP(abs, x)))
#define AD_DETAIL_ONE_LESS_SQUARE \
  AD_OP(mul, AD_OP(sub, AD_DETAIL_ONE, x), AD_OP(add, AD_DETAIL_ONE, x))
#define AD_DETAIL_GAUSSIAN(number) AD_OP(mul, AD_NUMBER(number), \
  AD_OP(exp, AD_OP(neg, AD_OP(square, AD_OP(min, AD_OP(abs, x), AD_NUMBER(30.0))))))
#define AD_DETAIL_DECAY AD_OP(exp, AD_OP(neg, AD_OP(abs, x)))
#define AD_DETAIL_LESS_QUOTIENT AD_OP(rint, AD_OP(sub, AD_OP(div, z, y), AD_OP(div, x, y)))

#define AD_DETAIL_INTRINSICS(UNARY, BINARY, TERNARY, PICK, TEST, HELPER)   \
  AD_DETAIL_BASIC_INTRINSICS(UNARY, BINARY, TERNARY, PICK, TEST, HELPER) \
  AD_DETAIL_SPECIAL_INTRINSICS(UNARY, BINARY, TERNARY, HELPER)

#define AD_DETAIL_BASIC_INTRINSICS(UNARY, BINARY, TERNARY, PICK, TEST, HELPER)                     \
  HELPER(strong, 2, ad_detail_strong(x, y))                                                        \
  HELPER(quotient, 2, ad_detail_quotient(x, y))                                                    \
  HELPER(unless_nan, 2, x != x ? x : y)                                                            \
  HELPER(sign, 1, isgreater(x, 0.0) ? 1 : isless(x, 0.0) ? -1 : x)                                 \
  HELPER(choose, 3, x != 0 ? y : w)                                                                \
  HELPER(max_share, 2, ad_detail_max_share(x, y))                                                  \
  HELPER(fmax_share, 2, ad_detail_fmax_share(x, y))                                                \
  HELPER(div_partial, 3, ad_detail_div_partial(x, y, w))                                           \
  HELPER(atan_partial, 1, ad_detail_atan_partial(x))                                               \
  HELPER(atan2_partial, 2, ad_detail_atan2_partial(x, y))                                          \
  HELPER(hypot_partial, 3, ad_detail_hypot_partial(x, y, w))                                       \
  HELPER(pow_base_partial, 3, ad_detail_pow_base_partial(x, y, w))                                 \
  HELPER(pow_exponent_partial, 3, ad_detail_pow_exponent_partial(x, y, w))                         \
  HELPER(bessel_by_order, 3, ad_detail_bessel_cylinder_v2(x, y, w, 1))                             \
  HELPER(tgamma_partial, 2, ad_detail_gamma_slope_v2(x, y))                                        \
                                                                                                   \
  TEST(less, 2, isless(x, y) ? 1 : 0)                                                              \
  TEST(less_equal, 2, islessequal(x, y) ? 1 : 0)                                                   \
  TEST(greater, 2, isgreater(x, y) ? 1 : 0)                                                        \
  TEST(greater_equal, 2, isgreaterequal(x, y) ? 1 : 0)                                             \
  TEST(equal, 2, x == y ? 1 : 0)                                                                   \
  TEST(not_equal, 2, x != y ? 1 : 0)                                                               \
  TEST(logical_and, 2, x != 0 && y != 0 ? 1 : 0)                                                   \
  TEST(logical_or, 2, x != 0 || y != 0 ? 1 : 0)                                                    \
  TEST(logical_not, 1, x == 0 ? 1 : 0)                                                             \
                                                                                                   \
  BINARY(add, x + y, AD_DETAIL_ONE, AD_DETAIL_ONE)                                                 \
  BINARY(sub, x - y, AD_DETAIL_ONE, AD_NUMBER(-1.0))                                               \
  BINARY(mul, x * y, y, x)                                                                         \
  BINARY(div, x / y, AD_DETAIL_OVER(1.0, y), AD_OP(div_partial, x, y, z))                          \
  UNARY(neg, -x, AD_NUMBER(-1.0))                                                                  \
  UNARY(square, x * x, AD_OP(mul, AD_NUMBER(2.0), x))                                              \
  UNARY(abs, fabs(x), AD_OP(sign, x))                                                              \
  UNARY(fabs, fabs(x), AD_OP(sign, x))                                                             \
  TERNARY(fma, fma(x, y, w),                                                                       \
          AD_DETAIL_OR_NAN(y), AD_DETAIL_OR_NAN(x), AD_DETAIL_OR_NAN(AD_DETAIL_ONE))               \
  /* The value x, with y for its partial by w: the way to give a formula a better derivative. */   \
  TERNARY(linearized, x, AD_DETAIL_ZERO, AD_DETAIL_ZERO, y)                                        \
                                                                                                   \
  PICK(max, isless(x, y) || y != y ? y : x, AD_OP(max_share, x, y))                                \
  PICK(min, isgreater(x, y) || y != y ? y : x, AD_OP(max_share, AD_OP(neg, x), AD_OP(neg, y)))     \
  PICK(fmax, isless(x, y) || x != x ? y : x, AD_OP(fmax_share, x, y))                              \
  PICK(fmin, isgreater(x, y) || x != x ? y : x, AD_OP(fmax_share, AD_OP(neg, x), AD_OP(neg, y)))   \
  /* The halves of a clamp: max and min, where x takes all of a tie. */                            \
  PICK(at_least, isless(x, y) || y != y ? y : x, AD_OP(ceil, AD_OP(max_share, x, y)))              \
  PICK(at_most, isgreater(x, y) || y != y ? y : x,                                                 \
       AD_OP(ceil, AD_OP(max_share, AD_OP(neg, x), AD_OP(neg, y))))                                \
  BINARY(fdim, fdim(x, y), AD_DETAIL_OR_NAN(AD_OP(max_share, x, y)),                               \
         AD_DETAIL_OR_NAN(AD_OP(neg, AD_OP(max_share, x, y))))                                     \
                                                                                                   \
  UNARY(sqrt, sqrt(x), AD_DETAIL_OVER(0.5, AD_OP(abs, z)))                                         \
  UNARY(cbrt, cbrt(x), AD_DETAIL_OVER(0.33333333333333333, AD_OP(square, z)))                      \
  BINARY(hypot, hypot(x, y), AD_OP(hypot_partial, x, y, z), AD_OP(hypot_partial, y, x, z))         \
  BINARY(pow, pow(x, y), AD_OP(pow_base_partial, x, y, z),                                         \
         AD_OP(pow_exponent_partial, x, z,                                                         \
               AD_OP(log, AD_OP(fmax, x, AD_NUMBER(4.9406564584124654e-324)))))                    \
  UNARY(exp, exp(x), z)                                                                            \
  UNARY(exp2, exp2(x), AD_OP(mul, AD_NUMBER(0.69314718055994531), z))                              \
  UNARY(expm1, expm1(x), AD_OP(exp, x))                                                            \
  UNARY(log, log(x), AD_DETAIL_LOG_PARTIAL(1.0))                                                   \
  UNARY(log2, log2(x), AD_DETAIL_LOG_PARTIAL(1.4426950408889634))                                  \
  UNARY(log10, log10(x), AD_DETAIL_LOG_PARTIAL(0.43429448190325183))                               \
  UNARY(log1p, log1p(x), AD_DETAIL_OR_NAN(AD_DETAIL_OVER(1.0, AD_OP(add, AD_DETAIL_ONE, x))))      \
                                                                                                   \
  UNARY(sin, sin(x), AD_OP(cos, x))                                                                \
  UNARY(cos, cos(x), AD_OP(neg, AD_OP(sin, x)))                                                    \
  UNARY(tan, tan(x), AD_OP(add, AD_DETAIL_ONE, AD_OP(square, z)))                                  \
  UNARY(asin, asin(x), AD_DETAIL_OVER(1.0, AD_OP(sqrt, AD_DETAIL_ONE_LESS_SQUARE)))                \
  UNARY(acos, acos(x), AD_DETAIL_OVER(-1.0, AD_OP(sqrt, AD_DETAIL_ONE_LESS_SQUARE)))               \
  UNARY(atan, atan(x), AD_OP(atan_partial, x))                                                     \
  BINARY(atan2, atan2(x, y), AD_OP(atan2_partial, y, x), AD_OP(neg, AD_OP(atan2_partial, x, y)))   \
  UNARY(sinh, sinh(x), AD_OP(cosh, x))                                                             \
  UNARY(cosh, cosh(x), AD_OP(sinh, x))                                                             \
  UNARY(tanh, tanh(x), /* 1 - z^2 cancels in the tails */                                          \
        AD_OP(square, AD_OP(div, AD_OP(mul, AD_NUMBER(2.0), AD_DETAIL_DECAY),                      \
                            AD_OP(add, AD_DETAIL_ONE, AD_OP(square, AD_DETAIL_DECAY)))))           \
  UNARY(asinh, asinh(x), AD_OP(div, AD_DETAIL_ONE, AD_OP(hypot, AD_DETAIL_ONE, x)))                \
  UNARY(acosh, acosh(x), AD_DETAIL_OR_NAN(                                                         \
        AD_OP(quotient, AD_DETAIL_OVER(1.0, AD_OP(sqrt, AD_OP(add, x, AD_DETAIL_ONE))),            \
              AD_OP(sqrt, AD_OP(sub, x, AD_DETAIL_ONE)))))                                         \
  UNARY(atanh, atanh(x), AD_DETAIL_OR_NAN(AD_DETAIL_OVER(1.0, AD_DETAIL_ONE_LESS_SQUARE)))         \
                                                                                                   \
  UNARY(erf, erf(x), AD_DETAIL_GAUSSIAN(1.1283791670955126))                                       \
  UNARY(erfc, erfc(x), AD_DETAIL_GAUSSIAN(-1.1283791670955126))                                    \
  UNARY(lgamma, ad_detail_log_gamma_v2(x), AD_OP(digamma, x))                                         \
  UNARY(tgamma, tgamma(x), AD_OP(tgamma_partial, x, z))                                            \
                                                                                                   \
  UNARY(floor, floor(x), AD_DETAIL_ZERO)                                                           \
  UNARY(ceil, ceil(x), AD_DETAIL_ZERO)                                                             \
  UNARY(trunc, trunc(x), AD_DETAIL_ZERO)                                                           \
  UNARY(round, round(x), AD_DETAIL_ZERO)                                                           \
  UNARY(rint, rint(x), AD_DETAIL_ZERO)                                                             \
  UNARY(nearbyint, nearbyint(x), AD_DETAIL_ZERO)                                                   \
  UNARY(logb, logb(x), AD_DETAIL_ZERO)                                                             \
  BINARY(fmod, fmod(x, y), AD_DETAIL_OR_NAN(AD_DETAIL_ONE), AD_DETAIL_LESS_QUOTIENT)               \
  BINARY(remainder, remainder(x, y), AD_DETAIL_OR_NAN(AD_DETAIL_ONE), AD_DETAIL_LESS_QUOTIENT)     \
  BINARY(copysign, copysign(x, y), AD_OP(mul, AD_OP(sign, x), AD_OP(sign, z)),                     \
         AD_DETAIL_OR_NAN(AD_DETAIL_ZERO))                                                         \
  BINARY(nextafter, nextafter(x, y),                                                               \
         AD_DETAIL_OR_NAN(AD_DETAIL_ONE), AD_DETAIL_OR_NAN(AD_DETAIL_ZERO))                        \
  /* ldexp, with a whole number for y. */                                                          \
  BINARY(shifted, ldexp(x, fabs(y) < 4096 ? (int)y : y > 0 ? 4096 : -4096),                        \
         AD_DETAIL_OR_NAN(AD_OP(shifted, AD_DETAIL_ONE, y)), AD_DETAIL_ZERO)                       \
  /* The fraction that modf returns. */                                                            \
  UNARY(fraction, copysign(fabs(x) == HUGE_VAL ? 0 : x - trunc(x), x),                             \
        AD_DETAIL_OR_NAN(AD_DETAIL_ONE))                                                           \
  HELPER(bit_and, 2, ad_detail_bit_and(x, y))                                                      \
  HELPER(digest, 3, ad_detail_digest(x, y, w))
// clang-format on

#define AD_DETAIL_SKIP(...)

/* Numbers the operations, and declares ad_detail_value_NAME for each, on doubles. */

#define AD_DETAIL_NUMBERED(name, ...) AD_DETAIL_OP_##name,
typedef enum ad_detail_operation {
  AD_DETAIL_INTRINSICS(AD_DETAIL_NUMBERED, AD_DETAIL_NUMBERED, AD_DETAIL_NUMBERED,
                       AD_DETAIL_NUMBERED, AD_DETAIL_NUMBERED, AD_DETAIL_NUMBERED)
      AD_DETAIL_OPERATIONS
} ad_detail_operation;

#define AD_DETAIL_OPERANDS_1 double x
#define AD_DETAIL_OPERANDS_2 double x, double y
#define AD_DETAIL_OPERANDS_3 \
  double x, __attribute__((unused)) double y, __attribute__((unused)) double w
#define AD_DETAIL_VALUE(name, operands, value) \
  AD_DETAIL_INLINE double ad_detail_value_##name(AD_DETAIL_OPERANDS_##operands) { return value; }
#define AD_DETAIL_VALUE_1(name, value, ...) AD_DETAIL_VALUE(name, 1, value)
#define AD_DETAIL_VALUE_2(name, value, ...) AD_DETAIL_VALUE(name, 2, value)
#define AD_DETAIL_VALUE_3(name, value, ...) AD_DETAIL_VALUE(name, 3, value)
AD_DETAIL_INTRINSICS(AD_DETAIL_VALUE_1, AD_DETAIL_VALUE_2, AD_DETAIL_VALUE_3, AD_DETAIL_VALUE_2,
                     AD_DETAIL_VALUE, AD_DETAIL_VALUE)

#endif
