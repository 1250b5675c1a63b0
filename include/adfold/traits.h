/* Numbers that generic code asks for, as compile-time constants. They serve in static initialisers
 * and in device code, and this header needs no other and no library. */
#ifndef ADFOLD_TRAITS_H
#define ADFOLD_TRAITS_H

/* The special numbers and the limits of double. */
#define AD_NAN (__builtin_nan(""))
#define AD_INFINITY (__builtin_huge_val())
#define AD_NEGATIVE_INFINITY (-AD_INFINITY)
#define AD_EPSILON 2.220446049250313e-16    /* from 1 to the next number */
#define AD_HIGHEST 1.7976931348623157e308   /* the highest finite number */
#define AD_LOWEST (-AD_HIGHEST)             /* the lowest finite number */
#define AD_SMALLEST 2.2250738585072014e-308 /* the smallest positive normal number */

/* What each built-in reducer gives for an empty range. */
#define AD_IDENTITY_SUM 0.0
#define AD_IDENTITY_PROD 1.0
#define AD_IDENTITY_MAX AD_NEGATIVE_INFINITY
#define AD_IDENTITY_MIN AD_INFINITY
#define AD_IDENTITY_LOGSUMEXP AD_NEGATIVE_INFINITY
#define AD_IDENTITY_NORM2 0.0

/* Initialises an ad_real to a constant where ad_constant cannot be called:
 *
 *   static ad_real peak = AD_CONSTANT_INIT(AD_IDENTITY_MAX);
 */
#define AD_CONSTANT_INIT(number) \
  { (number), 0.0, 0 }

#endif
