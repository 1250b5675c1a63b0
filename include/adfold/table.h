/* Math as a table. A model that calls through an ad_math can have any function
 * replaced (a smooth max, a vendor's cos) in any mode and form. Nothing here is process-wide:
 * ad_max and the reducers never change. */
#ifndef ADFOLD_TABLE_H
#define ADFOLD_TABLE_H

#include <adfold/detail/hide_macros.h>
#include <adfold/detail/public.h>
#include <adfold/real.h>
#include <stddef.h>

/* The types of the entries. */
typedef ad_real (*ad_unary)(ad_real x);
typedef ad_real (*ad_binary)(ad_real x, ad_real y);
typedef ad_real (*ad_ternary)(ad_real x, ad_real y, ad_real w);

#define AD_DETAIL_ENTRY_1 ad_unary
#define AD_DETAIL_ENTRY_2 ad_binary
#define AD_DETAIL_ENTRY_3 ad_ternary
#define AD_DETAIL_VISIT(name, operands) AD_DETAIL_ENTRY_##operands name;

/* One entry for each operation of operations.h and special_functions.h that takes ad_real alone,
 * named without its ad_: `ad_unary sin`, `ad_binary max`, `ad_ternary select` and so on. New
 * entries are added at the end. An entry that is written in ad_real operations runs on every
 * executor. */
typedef struct ad_math {
  size_t size; /* of the library's own table */
  AD_DETAIL_PUBLIC_OPERATIONS
} ad_math;

#undef AD_DETAIL_VISIT
#include <adfold/detail/restore_macros.h>

/* The table of ad_sin, ad_max and the rest, which is static. Copy it to replace entries. */
AD_API const ad_math *ad_math_standard(void);

#endif
