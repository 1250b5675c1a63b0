/* Every operation as a real symbol, and the standard table of them. */
#include <adfold/operations.h>
#include <adfold/table.h>

/* These intrinsics are only parts of operations, so they get no symbol and no entry. */
#define PRIVATE_linearized ~, SKIP
#define PRIVATE_at_least ~, SKIP
#define PRIVATE_at_most ~, SKIP
#define PRIVATE_shifted ~, SKIP
#define PRIVATE_fraction ~, SKIP

/* Calls VISIT(name, operands) for every other one, and for the operations that are made of them. A
 * private name expands to two arguments, which moves SKIP into second place. */
#define SKIP(...)
#define SECOND(first, second, ...) second
#define EXPAND_SECOND(...) SECOND(__VA_ARGS__)
#define IF_PUBLIC(name, operands, ...) EXPAND_SECOND(PRIVATE_##name, VISIT, ~)(name, operands)
#define IF_PUBLIC_1(name, ...) IF_PUBLIC(name, 1, ~)
#define IF_PUBLIC_2(name, ...) IF_PUBLIC(name, 2, ~)
#define IF_PUBLIC_3(name, ...) IF_PUBLIC(name, 3, ~)
#define PUBLIC_OPERATIONS                                                                   \
  AD_DETAIL_INTRINSICS(IF_PUBLIC_1, IF_PUBLIC_2, IF_PUBLIC_3, IF_PUBLIC_2, IF_PUBLIC, SKIP) \
  VISIT(select, 3) VISIT(clamp, 3)

#define SYMBOL_1(name) \
  ad_real(ad_##name)(ad_real x) { return ad_detail_##name(x); }
#define SYMBOL_2(name) \
  ad_real(ad_##name)(ad_real x, ad_real y) { return ad_detail_##name(x, y); }
#define SYMBOL_3(name) \
  ad_real(ad_##name)(ad_real x, ad_real y, ad_real w) { return ad_detail_##name(x, y, w); }
#define VISIT(name, operands) SYMBOL_##operands(name)
PUBLIC_OPERATIONS
#undef VISIT

#define VISIT(name, operands) .name = ad_##name,

const ad_math *ad_math_standard(void) {
  static const ad_math table = {.size = sizeof table, PUBLIC_OPERATIONS};
  return &table;
}

ad_real(ad_constant)(double value) { return ad_constant(value); }

ad_real(ad_dual)(double value, double tangent) { return ad_dual(value, tangent); }

double(ad_value)(ad_real x) { return ad_value(x); }

double ad_detail_log_gamma_v1(double x) {
  int sign;
  return lgamma_r(x, &sign);
}
