/* Control of the derivative, in every mode and form. To sweep from several outputs, see
 * ad_backward_seeded, and to keep an array over a reset, ad_array_detach. */
#ifndef ADFOLD_CONTROL_H
#define ADFOLD_CONTROL_H

#include <adfold/real.h>

/* The number of x, with no derivative. Unlike ad_value, it takes a kernel's node, and keeps an
 * error that x carries. */
AD_API ad_real ad_stop_derivative(ad_real x);

/* The number of `value`, with the derivative of x. An error in either is carried by the result. */
AD_API ad_real ad_replace_value(ad_real x, ad_real value);

/* Stops the derivative of each x[k] in place, so that state can go on into the next recording. It
 * works after the reset too. Returns the first error that an element carries; a node gets one. */
AD_API ad_status ad_detach(int64_t count, ad_real *x);

/* The rest lets the above take C numbers. */

#define ad_stop_derivative(...) (ad_stop_derivative)(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_replace_value(x, value) (ad_replace_value)(AD_DETAIL_REAL(x), AD_DETAIL_REAL(value))

#endif
