/* Defines the list that VARIANT names. */
#include "variant.h"

#define FIRST_1 x[0]
#define FIRST_2 x[0], x[1]
#define FIRST_3 x[0], x[1], x[2]
#define SKIP(...)

#ifdef __FAST_MATH__

/* Only the public macros are safe under this flag. */
static ad_real peak(const ad_real *x) { return ad_max(x[0], x[1]); }
static ad_real skip_nan(const ad_real *x) { return ad_fmax(x[0], x[1]); }
static ad_real dead_root(const ad_real *x) { return ad_mul(0, ad_sqrt(x[0])); }
static ad_real logarithm(const ad_real *x) { return ad_log(x[0]); }

const compiled VARIANT[] = {{"max", 2, NULL, peak},
                            {"fmax", 2, NULL, skip_nan},
                            {"0 * sqrt", 1, NULL, dead_root},
                            {"log", 1, NULL, logarithm},
                            {0}};

#else

#define DEFINE(name, operands, ...)                                                                \
  static double plain_##name(const double *x) { return ad_detail_value_##name(FIRST_##operands); } \
  static ad_real apply_##name(const ad_real *x) { return ad_detail_##name(FIRST_##operands); }
#define DEFINE_1(name, ...) DEFINE(name, 1, 0)
#define DEFINE_2(name, ...) DEFINE(name, 2, 0)
#define DEFINE_3(name, ...) DEFINE(name, 3, 0)
AD_DETAIL_BASIC_INTRINSICS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_2, DEFINE, SKIP)

#define ROW(name, operands, ...) {#name, operands, plain_##name, apply_##name},
#define ROW_1(name, ...) ROW(name, 1, 0)
#define ROW_2(name, ...) ROW(name, 2, 0)
#define ROW_3(name, ...) ROW(name, 3, 0)
const compiled VARIANT[] = {AD_DETAIL_BASIC_INTRINSICS(ROW_1, ROW_2, ROW_3, ROW_2, ROW, SKIP){0}};

#endif
