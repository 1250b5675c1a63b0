/* A problem's inputs and gradient, lent to a tape from the host or from a GPU. */
#ifndef ADFOLD_BENCH_LENDING_H
#define ADFOLD_BENCH_LENDING_H

#include "form.h"

#ifdef __cplusplus
extern "C" {
#endif

ad_array borrow(ad_tape *tape, const problem *p, ad_shape shape, const double *values,
                double *gradient);

/* A few inputs are scalars, which live on the host. */
enum { MOST_SCALARS = 4 };

void read_scalars(ad_tape *tape, const problem *p, int count, const double *values, ad_real *x);
void write_adjoints(ad_tape *tape, const problem *p, int count, const ad_real *x, double *gradient);

#ifdef __cplusplus
}
#endif

#endif
