/* The intrinsics as a table by number. */
#include "math/operations.h"

#define DEFINE_VALUE(name, operands, ...)                         \
  static double value_##name(double x, double y, double w) {      \
    (void)y, (void)w;                                             \
    return ad_detail_value_##name(ADF_FIRST_##operands(x, y, w)); \
  }
#define DEFINE_BOTH(name, operands, ...)                             \
  DEFINE_VALUE(name, operands, 0)                                    \
  static ad_real apply_##name(const ad_real *x) {                    \
    return ad_detail_##name(ADF_FIRST_##operands(x[0], x[1], x[2])); \
  }
#define DEFINE_1(name, ...) DEFINE_BOTH(name, 1, 0)
#define DEFINE_2(name, ...) DEFINE_BOTH(name, 2, 0)
#define DEFINE_3(name, ...) DEFINE_BOTH(name, 3, 0)
AD_DETAIL_INTRINSICS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_2, DEFINE_BOTH, DEFINE_VALUE)

static ad_real apply_select(const ad_real *x) { return ad_select(x[0], x[1], x[2]); }

static ad_real apply_bit_and(const ad_real *x) {
  return ad_constant(ad_detail_bit_and(x[0].value, x[1].value));
}

#define ROW_1(name, value, ...) {#name, #value, value_##name, apply_##name, 1, 1, false},
#define ROW_2(name, value, ...) {#name, #value, value_##name, apply_##name, 2, 3, false},
#define ROW_3(name, value, ...) {#name, #value, value_##name, apply_##name, 3, 7, false},
#define PICK_ROW(name, value, ...) {#name, #value, value_##name, apply_##name, 2, 3, true},
#define TEST_ROW(name, operands, value) \
  {#name, #value, value_##name, apply_##name, operands, 0, false},
/* Of the helpers, a user's kernel can hold only these two. */
#define IF_IS(name, which, then, otherwise) \
  (AD_DETAIL_OP_##name == AD_DETAIL_OP_##which ? then : otherwise)
#define APPLY_HELPER(name) \
  IF_IS(name, choose, apply_select, IF_IS(name, bit_and, apply_bit_and, NULL))
#define HELPER_ROW(name, operands, value) \
  {#name, #value, value_##name, APPLY_HELPER(name), operands, IF_IS(name, choose, 6, 0), false},

const adf_operation adf_operations[] = {
    AD_DETAIL_INTRINSICS(ROW_1, ROW_2, ROW_3, PICK_ROW, TEST_ROW, HELPER_ROW)};

#define CHEAP(name) [AD_DETAIL_OP_##name] = true

/* The cheap ones are listed, so a new intrinsic counts as costly until someone says otherwise. */
bool adf_is_transcendental(int number) {
  static const bool is_cheap[AD_DETAIL_OPERATIONS] = {
      CHEAP(add),       CHEAP(sub),      CHEAP(mul),       CHEAP(div),     CHEAP(neg),
      CHEAP(square),    CHEAP(abs),      CHEAP(fabs),      CHEAP(fma),     CHEAP(linearized),
      CHEAP(fdim),      CHEAP(sqrt),     CHEAP(floor),     CHEAP(ceil),    CHEAP(trunc),
      CHEAP(round),     CHEAP(rint),     CHEAP(nearbyint), CHEAP(logb),    CHEAP(fmod),
      CHEAP(remainder), CHEAP(copysign), CHEAP(nextafter), CHEAP(shifted), CHEAP(fraction),
      CHEAP(choose)};
  const adf_operation *operation = adf_operation_at(number);
  return !is_cheap[number] && !operation->picks && operation->differentiable != 0;
}
