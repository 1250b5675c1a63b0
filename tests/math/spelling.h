/* Programs written in C, whose results the tests judge. */
#ifndef ADFOLD_TESTS_MATH_SPELLING_H
#define ADFOLD_TESTS_MATH_SPELLING_H

#include <adfold/adfold.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct first_results {
  double plain, tangent, adjoint;
  ad_status status;
  size_t bytes;
} first_results;

first_results first_program(void);

/* x times 2 in each of C's 15 number types, and then plus `true`. */
ad_real times_every_type(ad_real x);

/* How often the arguments of macros with 12 operands in all were evaluated. */
int count_evaluations(void);

/* 30 times sin, and 30 times a sum with 1, nested. */
ad_real nested_sines(ad_real x);
ad_real nested_sums(ad_real x);

/* The sum of squares, product, max and min by adfold's names; the same by OpenMP's; and the sum by
 * ad_atomic_add. */
void reduce_on_threads(int64_t n, const ad_real *x, ad_real results[9]);

/* NaN, the infinities, epsilon, highest, lowest, smallest, and then the identities. */
extern const double static_traits[13];
extern const ad_real static_peak;

#ifdef __cplusplus
}
#endif

#endif
