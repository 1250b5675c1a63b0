/* A library that holds a copy of adfold which nothing else sees. */
#include <adfold/adfold.h>

ad_real product(ad_real x, ad_real y);

ad_real product(ad_real x, ad_real y) { return ad_mul(x, y); }
