/* The derivatives of +, -, * and /, in the cases that inline code leaves to the library. */
#include <adfold/operations.h>

#include "math/second/common.h"
#include "tape/record.h"

typedef ad_detail_derivative derivative;

#define OPERANDS double x, double x_scale, uint64_t x_id, double y, double y_scale, uint64_t y_id

/* The commoner cases come first, in a function that needs few registers. `by_x` and `by_y` hold
 * where `is_simple` does. */
#define DEFINE(name, is_simple, by_x, by_y, fill)                                           \
  static __attribute__((noinline)) derivative general_##name(OPERANDS) {                    \
    const ad_real z =                                                                       \
        ad_detail_general_##name((ad_real){x, x_scale, x_id}, (ad_real){y, y_scale, y_id}); \
    return (derivative){z.scale, z.id};                                                     \
  }                                                                                         \
  derivative ad_detail_##name##_v2(OPERANDS) {                                              \
    if (ad_detail_is_special(x_id | y_id))                                                  \
      return adf_special_##name(x, x_scale, x_id, y, y_scale, y_id);                        \
    adf_room room;                                                                          \
    if (x_id != 0 && y_id != 0 && (is_simple)) {                                            \
      if (!ad_detail_differ(x_id, y_id))                                                    \
        return (derivative){(by_x) + (by_y), x_id | AD_DETAIL_DERIVED};                     \
      if (adf_find_room(x_id, y_id, &room)) return (derivative){1, fill};                   \
    }                                                                                       \
    return general_##name(x, x_scale, x_id, y, y_scale, y_id);                              \
  }
#define DEFINE_PRODUCT(name, by_x, by_y)                                                         \
  DEFINE(name, adf_is_finite_and_not_zero(x_scale) && adf_is_finite_and_not_zero(y_scale), by_x, \
         by_y, adf_fill(room, ADF_TWO_PARTIALS, by_x, by_y))

// clang-format off
DEFINE(add, true, x_scale, y_scale, adf_fill_sum(room, x_scale, y_scale, false))
DEFINE(sub, true, x_scale, -y_scale, adf_fill_sum(room, x_scale, y_scale, true))
DEFINE_PRODUCT(mul, x_scale * y, y_scale * x)
DEFINE_PRODUCT(div, x_scale * ad_detail_quotient(1, y), y_scale * ad_detail_div_partial(x, y, x / y))
// clang-format on
