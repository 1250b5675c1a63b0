/* The examples in docs/kernels.md. */
#ifndef ADFOLD_TESTS_KERNEL_MANUAL_H
#define ADFOLD_TESTS_KERNEL_MANUAL_H

#include <adfold/adfold.h>
#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

double rosenbrock(ad_tape *tape, int64_t n, const double *values, double *gradient);
ad_array differences(ad_tape *tape, int64_t n, ad_array u);
ad_array multiply(ad_tape *tape, ad_array offsets, ad_array columns, ad_array entries, ad_array x);
ad_status worst(ad_tape *tape, int64_t n, ad_array a, ad_array b, ad_real found[3], int64_t *where);
ad_real flow(ad_tape *tape, int64_t edges, ad_array from, ad_array to, ad_array height);
ad_status weigh(ad_tape *tape, int64_t columns, ad_array depths, ad_array mass, ad_array pressure);
ad_array smooth(ad_tape *tape, int64_t n, int steps, ad_array u);

#ifdef __cplusplus
}
#endif

#endif
