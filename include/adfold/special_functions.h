/* Special functions on ad_real. They are operations like those of operations.h: macros and
 * functions, in every mode, form and executor. Outside its domain each gives NaN. docs/math.md
 * has their edges and their accuracy. */
#ifndef ADFOLD_SPECIAL_FUNCTIONS_H
#define ADFOLD_SPECIAL_FUNCTIONS_H

#include <adfold/operations.h>

/* 10^x, 1 / (1 + exp(-x)), log(1 + exp(x)) and log(exp(x) + exp(y)). None overflows on the way. */
AD_API ad_real ad_exp10(ad_real x);
AD_API ad_real ad_logistic(ad_real x);
AD_API ad_real ad_softplus(ad_real x);
AD_API ad_real ad_logaddexp(ad_real x, ad_real y);

/* x log(y), which is 0 where x is 0. */
AD_API ad_real ad_xlogy(ad_real x, ad_real y);

/* exp(x^2) erfc(x), and the inverse of erf. */
AD_API ad_real ad_erfcx(ad_real x);
AD_API ad_real ad_erfinv(ad_real x);

/* The standard normal distribution function, its logarithm and its inverse. */
AD_API ad_real ad_normal_cdf(ad_real x);
AD_API ad_real ad_normal_log_cdf(ad_real x);
AD_API ad_real ad_normal_quantile(ad_real p);

/* The derivative of lgamma, and the logarithm of the beta function. */
AD_API ad_real ad_digamma(ad_real x);
AD_API ad_real ad_lbeta(ad_real a, ad_real b);

/* The regularised incomplete gamma functions, lower and upper, and the regularised incomplete beta
 * function. They have partials by the shapes a and b too. */
AD_API ad_real ad_gamma_p(ad_real a, ad_real x);
AD_API ad_real ad_gamma_q(ad_real a, ad_real x);
AD_API ad_real ad_ibeta(ad_real a, ad_real b, ad_real x);

/* POSIX's Bessel functions J and Y, of a whole order. */
AD_API ad_real ad_j0(ad_real x);
AD_API ad_real ad_j1(ad_real x);
AD_API ad_real ad_jn(int order, ad_real x);
AD_API ad_real ad_y0(ad_real x);
AD_API ad_real ad_y1(ad_real x);
AD_API ad_real ad_yn(int order, ad_real x);

/* C++17's Bessel functions J, Y, I and K, of any real order, by which they have partials too. */
AD_API ad_real ad_cyl_bessel_j(ad_real order, ad_real x);
AD_API ad_real ad_cyl_neumann(ad_real order, ad_real x);
AD_API ad_real ad_cyl_bessel_i(ad_real order, ad_real x);
AD_API ad_real ad_cyl_bessel_k(ad_real order, ad_real x);

/* C++17's spherical Bessel functions j and y. */
AD_API ad_real ad_sph_bessel(unsigned order, ad_real x);
AD_API ad_real ad_sph_neumann(unsigned order, ad_real x);

/* The rest is the macros. Programs often rename libm's own by macros, so those paste at once. */

#define ad_exp10(...) AD_DETAIL_OPERATION(exp10)(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_j0(...) AD_DETAIL_OPERATION(j0)(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_j1(...) AD_DETAIL_OPERATION(j1)(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_y0(...) AD_DETAIL_OPERATION(y0)(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_y1(...) AD_DETAIL_OPERATION(y1)(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_logistic(...) AD_DETAIL_CALL_1(logistic, __VA_ARGS__)
#define ad_softplus(...) AD_DETAIL_CALL_1(softplus, __VA_ARGS__)
#define ad_erfcx(...) AD_DETAIL_CALL_1(erfcx, __VA_ARGS__)
#define ad_erfinv(...) AD_DETAIL_CALL_1(erfinv, __VA_ARGS__)
#define ad_normal_cdf(...) AD_DETAIL_CALL_1(normal_cdf, __VA_ARGS__)
#define ad_normal_log_cdf(...) AD_DETAIL_CALL_1(normal_log_cdf, __VA_ARGS__)
#define ad_normal_quantile(...) AD_DETAIL_CALL_1(normal_quantile, __VA_ARGS__)
#define ad_digamma(...) AD_DETAIL_CALL_1(digamma, __VA_ARGS__)
#define ad_logaddexp(x, y) AD_DETAIL_CALL_2(logaddexp, x, y)
#define ad_xlogy(x, y) AD_DETAIL_CALL_2(xlogy, x, y)
#define ad_lbeta(x, y) AD_DETAIL_CALL_2(lbeta, x, y)
#define ad_gamma_p(x, y) AD_DETAIL_CALL_2(gamma_p, x, y)
#define ad_gamma_q(x, y) AD_DETAIL_CALL_2(gamma_q, x, y)
#define ad_cyl_bessel_j(x, y) AD_DETAIL_CALL_2(cyl_bessel_j, x, y)
#define ad_cyl_neumann(x, y) AD_DETAIL_CALL_2(cyl_neumann, x, y)
#define ad_cyl_bessel_i(x, y) AD_DETAIL_CALL_2(cyl_bessel_i, x, y)
#define ad_cyl_bessel_k(x, y) AD_DETAIL_CALL_2(cyl_bessel_k, x, y)
#define ad_ibeta(x, y, w) AD_DETAIL_CALL_3(ibeta, x, y, w)
#define ad_jn(order, x) (ad_jn)(order, AD_DETAIL_REAL(x))
#define ad_yn(order, x) (ad_yn)(order, AD_DETAIL_REAL(x))
#define ad_sph_bessel(order, x) (ad_sph_bessel)(order, AD_DETAIL_REAL(x))
#define ad_sph_neumann(order, x) (ad_sph_neumann)(order, AD_DETAIL_REAL(x))

#endif
