/* Every operation as a real symbol, and the standard table of them. */
#include <adfold/operations.h>
#include <adfold/special_functions.h>
#include <adfold/table.h>

#define SYMBOL_1(name) \
  ad_real(ad_##name)(ad_real x) { return ad_detail_##name(x); }
#define SYMBOL_2(name) \
  ad_real(ad_##name)(ad_real x, ad_real y) { return ad_detail_##name(x, y); }
#define SYMBOL_3(name) \
  ad_real(ad_##name)(ad_real x, ad_real y, ad_real w) { return ad_detail_##name(x, y, w); }
#define AD_DETAIL_VISIT(name, operands) SYMBOL_##operands(name)
AD_DETAIL_PUBLIC_OPERATIONS
#undef AD_DETAIL_VISIT

#define AD_DETAIL_VISIT(name, operands) .name = ad_##name,

const ad_math *ad_math_standard(void) {
  static const ad_math table = {.size = sizeof table, AD_DETAIL_PUBLIC_OPERATIONS};
  return &table;
}

ad_real(ad_constant)(double value) { return ad_constant(value); }

ad_real(ad_dual)(double value, double tangent) { return ad_dual(value, tangent); }

double(ad_value)(ad_real x) { return ad_value(x); }

double ad_detail_log_gamma_v2(double x) {
  int sign;
  return lgamma_r(x, &sign);
}
