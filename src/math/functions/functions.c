/* The library's own copy of the special functions. See texts.h. */
#include <adfold/detail/intrinsics.h>

#define ADF_SPECIAL
#define ADF_APART static

/* In the order in which they call each other. */
// clang-format off
#include "math/functions/elementary.inc"
#include "math/functions/normal.inc"
#include "math/functions/gamma.inc"
#include "math/functions/incomplete.inc"
#include "math/functions/bessel.inc"
// clang-format on
