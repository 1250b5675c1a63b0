/* The second part of the list in intrinsics.h: the functions that C11 lacks. Their values are too
 * long to be inline, and lie in src/math/functions. Partials are made of differentiable operations,
 * some of them private, except those by a shape or an order. */
#ifndef ADFOLD_DETAIL_SPECIAL_INTRINSICS_H
#define ADFOLD_DETAIL_SPECIAL_INTRINSICS_H

#include <adfold/detail/config.h>

AD_API double ad_detail_elementary_exp10_v2(double x);
AD_API double ad_detail_elementary_logistic_v2(double x);
AD_API double ad_detail_elementary_softplus_v2(double x);
AD_API double ad_detail_elementary_lead_v2(double x, double y);
AD_API double ad_detail_elementary_logaddexp_v2(double x, double y);
AD_API double ad_detail_elementary_xlogy_v2(double x, double y);
AD_API double ad_detail_normal_erfcx_v2(double x, double order);
AD_API double ad_detail_normal_erfinv_v2(double x);
AD_API double ad_detail_normal_cdf_v2(double x);
AD_API double ad_detail_normal_log_cdf_v2(double x);
AD_API double ad_detail_normal_quantile_v2(double p);
AD_API double ad_detail_gamma_digamma_v2(double x);
AD_API double ad_detail_gamma_rise_v2(double x, double step);
AD_API double ad_detail_gamma_slope_v2(double x, double z);
AD_API double ad_detail_gamma_zeta_v2(double x, double power);
AD_API double ad_detail_gamma_log_beta_v2(double a, double b);
AD_API double ad_detail_incomplete_gamma_v2(double a, double x, int which);
AD_API double ad_detail_incomplete_beta_v2(double a, double b, double x, int which);
AD_API double ad_detail_bessel_cylinder_v2(double order, double x, double kind, int what);
AD_API double ad_detail_bessel_spherical_v2(double n, double x, int kind);
AD_API double ad_detail_bessel_whole_v2(double n, double x, int kind);

// clang-format off
#define AD_DETAIL_PLUS(x, number) AD_OP(add, x, AD_NUMBER(number))
#define AD_DETAIL_TIMES(number, x) AD_OP(mul, AD_NUMBER(number), x)
#define AD_DETAIL_TRIGAMMA(x) AD_OP(zeta, x, AD_NUMBER(2.0))
/* number / x, which is 0 if the number is, and else infinite at 0. */
#define AD_DETAIL_STRONG_OVER(number, x) \
  AD_OP(quotient, number, AD_OP(choose, number, AD_OP(abs, x), AD_DETAIL_ONE))

/* Bessel functions have the kinds 0 to 3: J, Y, I and K. */
#define AD_DETAIL_BY_ORDER(kind) AD_OP(bessel_by_order, x, y, AD_NUMBER(kind))
#define AD_DETAIL_BY_X(kind) AD_OP(bessel_slope, x, y, AD_NUMBER(kind))
/* A derivative by x is half the sum of the neighbouring orders, with signs that the kind sets. */
#define AD_DETAIL_NEIGHBOUR(name, step, kind, half) \
  AD_OP(mul, AD_OP(choose, AD_OP(equal, w, AD_NUMBER(kind)), AD_NUMBER(-(half)), AD_NUMBER(half)), \
        AD_OP(name, AD_DETAIL_PLUS(x, step), y, w))
#define AD_DETAIL_NEIGHBOURS(name) \
  AD_OP(add, AD_DETAIL_NEIGHBOUR(name, -1.0, 3.0, 0.5), AD_DETAIL_NEIGHBOUR(name, 1.0, 2.0, -0.5))
/* The slope of a Y, from the order below, which at 0 must not cancel the larger infinity. */
#define AD_DETAIL_NEUMANN_SLOPE(below, factor, x) \
  AD_OP(sub, AD_OP(at_least, below, AD_NUMBER(-DBL_MAX)), \
        AD_DETAIL_STRONG_OVER(AD_OP(strong, factor, z), x))

#define AD_DETAIL_SPECIAL_INTRINSICS(UNARY, BINARY, TERNARY, HELPER)                               \
  UNARY(exp10, ad_detail_elementary_exp10_v2(x), AD_DETAIL_TIMES(2.3025850929940457, z))           \
  UNARY(logistic, ad_detail_elementary_logistic_v2(x),                                             \
        AD_OP(mul, z, AD_OP(logistic, AD_OP(neg, x))))                                             \
  UNARY(softplus, ad_detail_elementary_softplus_v2(x), AD_OP(logistic, x))                         \
  BINARY(logaddexp, ad_detail_elementary_logaddexp_v2(x, y),                                       \
         AD_OP(logistic, AD_OP(lead, x, y)), AD_OP(logistic, AD_OP(lead, y, x)))                   \
  BINARY(lead, ad_detail_elementary_lead_v2(x, y), AD_DETAIL_ONE, AD_NUMBER(-1.0))                 \
  BINARY(xlogy, ad_detail_elementary_xlogy_v2(x, y),                                               \
         AD_DETAIL_OR_NAN(AD_OP(choose, y, AD_OP(log, AD_OP(choose, y, y, AD_DETAIL_ONE)),         \
                                AD_NUMBER(-HUGE_VAL))),                                            \
         AD_DETAIL_OR_NAN(AD_OP(quotient, x, AD_OP(choose, AD_OP(logical_or, x, y),                \
                                                   AD_OP(abs, y), AD_DETAIL_ONE))))                \
                                                                                                   \
  UNARY(erfcx, ad_detail_normal_erfcx_v2(x, 0), AD_OP(erfcx_derivative, x, AD_DETAIL_ONE))         \
  BINARY(erfcx_derivative, ad_detail_normal_erfcx_v2(x, y),                                        \
         AD_OP(erfcx_derivative, x, AD_DETAIL_PLUS(y, 1.0)), AD_DETAIL_ZERO)                       \
  UNARY(erfinv, ad_detail_normal_erfinv_v2(x),                                                     \
        AD_DETAIL_TIMES(0.88622692545275801, AD_OP(exp, AD_OP(square, z))))                        \
  UNARY(normal_cdf, ad_detail_normal_cdf_v2(x), AD_DETAIL_TIMES(0.39894228040143268, AD_OP(exp,    \
        AD_DETAIL_TIMES(-0.5, AD_OP(square, AD_OP(min, AD_OP(abs, x), AD_NUMBER(40.0)))))))        \
  /* The density over the distribution, which is subnormal where erfcx would overflow. */          \
  UNARY(normal_log_cdf, ad_detail_normal_log_cdf_v2(x),                                            \
        AD_OP(quotient, AD_DETAIL_TIMES(0.79788456080286536, AD_OP(less, x, AD_NUMBER(37.65))),    \
              AD_OP(erfcx, AD_DETAIL_TIMES(-0.70710678118654752,                                   \
                                           AD_OP(at_most, x, AD_NUMBER(37.65))))))                 \
  UNARY(normal_quantile, ad_detail_normal_quantile_v2(x), AD_DETAIL_TIMES(2.5066282746310005,      \
        AD_OP(exp, AD_DETAIL_TIMES(0.5, AD_OP(square, z)))))                                       \
                                                                                                   \
  UNARY(digamma, ad_detail_gamma_digamma_v2(x), AD_DETAIL_OR_NAN(AD_DETAIL_TRIGAMMA(x)))           \
  BINARY(zeta, ad_detail_gamma_zeta_v2(x, y),                                                      \
         AD_OP(mul, AD_OP(neg, y), AD_OP(zeta, x, AD_DETAIL_PLUS(y, 1.0))), AD_DETAIL_ZERO)        \
  BINARY(lbeta, ad_detail_gamma_log_beta_v2(x, y),                                                 \
         AD_DETAIL_OR_NAN(AD_OP(neg, AD_OP(digamma_rise, x, y))),                                  \
         AD_DETAIL_OR_NAN(AD_OP(neg, AD_OP(digamma_rise, y, x))))                                  \
  BINARY(digamma_rise, ad_detail_gamma_rise_v2(x, y),                                              \
         AD_OP(sub, AD_DETAIL_TRIGAMMA(AD_OP(add, x, y)), AD_DETAIL_TRIGAMMA(x)),                  \
         AD_DETAIL_TRIGAMMA(AD_OP(add, x, y)))                                                     \
                                                                                                   \
  BINARY(gamma_p, ad_detail_incomplete_gamma_v2(x, y, 0),                                          \
         AD_OP(gamma_p_by_shape, x, y), AD_OP(gamma_density, x, y))                                \
  BINARY(gamma_q, ad_detail_incomplete_gamma_v2(x, y, 1),                                          \
         AD_OP(neg, AD_OP(gamma_p_by_shape, x, y)), AD_OP(neg, AD_OP(gamma_density, x, y)))        \
  HELPER(gamma_p_by_shape, 2, ad_detail_incomplete_gamma_v2(x, y, 2))                              \
  BINARY(gamma_density, ad_detail_incomplete_gamma_v2(x, y, 3),                                    \
         AD_OP(strong, z, AD_OP(sub, AD_OP(log, y), AD_OP(digamma, x))),                           \
         AD_OP(strong, z, AD_DETAIL_PLUS(AD_DETAIL_STRONG_OVER(AD_DETAIL_PLUS(x, -1.0), y), -1.0)))\
  TERNARY(ibeta, ad_detail_incomplete_beta_v2(x, y, w, 0), AD_OP(ibeta_by_a, x, y, w),             \
          AD_OP(ibeta_by_b, x, y, w), AD_OP(beta_density, x, y, w))                                \
  HELPER(ibeta_by_a, 3, ad_detail_incomplete_beta_v2(x, y, w, 1))                                  \
  HELPER(ibeta_by_b, 3, ad_detail_incomplete_beta_v2(x, y, w, 2))                                  \
  TERNARY(beta_density, ad_detail_incomplete_beta_v2(x, y, w, 3),                                  \
          AD_OP(strong, z, AD_OP(add, AD_OP(log, w), AD_OP(digamma_rise, x, y))),                  \
          AD_OP(strong, z, AD_OP(add, AD_OP(log1p, AD_OP(neg, w)), AD_OP(digamma_rise, y, x))),    \
          AD_OP(strong, z, AD_OP(sub, AD_DETAIL_STRONG_OVER(AD_DETAIL_PLUS(x, -1.0), w),           \
                AD_DETAIL_STRONG_OVER(AD_DETAIL_PLUS(y, -1.0), AD_DETAIL_PLUS(w, -1.0)))))         \
                                                                                                   \
  BINARY(cyl_bessel_j, ad_detail_bessel_cylinder_v2(x, y, 0, 0),                                   \
         AD_DETAIL_BY_ORDER(0.0), AD_DETAIL_BY_X(0.0))                                             \
  BINARY(cyl_neumann, ad_detail_bessel_cylinder_v2(x, y, 1, 0),                                    \
         AD_DETAIL_BY_ORDER(1.0), AD_DETAIL_BY_X(1.0))                                             \
  BINARY(cyl_bessel_i, ad_detail_bessel_cylinder_v2(x, y, 2, 0),                                   \
         AD_DETAIL_BY_ORDER(2.0), AD_DETAIL_BY_X(2.0))                                             \
  BINARY(cyl_bessel_k, ad_detail_bessel_cylinder_v2(x, y, 3, 0),                                   \
         AD_DETAIL_BY_ORDER(3.0), AD_DETAIL_BY_X(3.0))                                             \
  TERNARY(bessel_slope, ad_detail_bessel_cylinder_v2(x, y, w, 2),                                  \
          AD_DETAIL_NEIGHBOURS(bessel_by_order), AD_DETAIL_NEIGHBOURS(bessel_slope),               \
          AD_DETAIL_ZERO)                                                                          \
  UNARY(j0, ad_detail_bessel_whole_v2(0, x, 0), AD_OP(neg, AD_OP(j1, x)))                          \
  UNARY(j1, ad_detail_bessel_whole_v2(1, x, 0),                                                    \
        AD_DETAIL_TIMES(0.5, AD_OP(sub, AD_OP(j0, x), AD_OP(whole_j, AD_NUMBER(2.0), x))))         \
  UNARY(y0, ad_detail_bessel_whole_v2(0, x, 1), AD_OP(neg, AD_OP(y1, x)))                          \
  UNARY(y1, ad_detail_bessel_whole_v2(1, x, 1),                                                    \
        AD_DETAIL_NEUMANN_SLOPE(AD_OP(y0, x), AD_DETAIL_ONE, x))                                   \
  /* jn, yn, sph_bessel and sph_neumann, with a whole number from 0 up for x. */                   \
  BINARY(whole_j, ad_detail_bessel_whole_v2(x, y, 0), AD_DETAIL_ZERO,                              \
         AD_DETAIL_TIMES(0.5, AD_OP(sub, AD_OP(whole_j, AD_DETAIL_PLUS(x, -1.0), y),               \
                                    AD_OP(whole_j, AD_DETAIL_PLUS(x, 1.0), y))))                   \
  BINARY(whole_y, ad_detail_bessel_whole_v2(x, y, 1), AD_DETAIL_ZERO,                              \
         AD_DETAIL_NEUMANN_SLOPE(AD_OP(whole_y, AD_DETAIL_PLUS(x, -1.0), y), x, y))                \
  BINARY(spherical_j, ad_detail_bessel_spherical_v2(x, y, 0), AD_DETAIL_ZERO,                      \
         AD_OP(div, AD_OP(sub, AD_OP(mul, x, AD_OP(spherical_j,                                    \
                                                   AD_OP(abs, AD_DETAIL_PLUS(x, -1.0)), y)),       \
                          AD_OP(mul, AD_DETAIL_PLUS(x, 1.0),                                       \
                                AD_OP(spherical_j, AD_DETAIL_PLUS(x, 1.0), y))),                   \
               AD_DETAIL_PLUS(AD_DETAIL_TIMES(2.0, x), 1.0)))                                      \
  BINARY(spherical_y, ad_detail_bessel_spherical_v2(x, y, 1), AD_DETAIL_ZERO,                      \
         AD_DETAIL_NEUMANN_SLOPE(AD_OP(spherical_y, AD_DETAIL_PLUS(x, -1.0), y),                   \
                                 AD_DETAIL_PLUS(x, 1.0), y))
// clang-format on

#endif
