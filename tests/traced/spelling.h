/* Traced loops as C spells them. */
#ifndef ADFOLD_TESTS_TRACED_SPELLING_H
#define ADFOLD_TESTS_TRACED_SPELLING_H

#include <adfold/adfold.h>

#ifdef __cplusplus
extern "C" {
#endif

/* y[i] += x[i + 1] - x[i] where that is positive, and then the sum of y's squares. */
ad_real rises_in_c(ad_tape *tape, ad_array x, ad_array y);

/* The sum of table[(int)x[i]] * x[i], which asks for numbers and so cannot be traced. */
ad_real table_in_c(ad_tape *tape, ad_array x, const double *table);

#ifdef __cplusplus
}
#endif

#endif
