/* Lets a macro take an ad_real or any C number, and expands the argument once. _Generic would
 * expand it twice, which doubles the text at each level of nesting. */
#ifndef ADFOLD_DETAIL_CONVERT_H
#define ADFOLD_DETAIL_CONVERT_H

#if defined(__cplusplus) || defined(__clang__)

#ifdef __cplusplus
#define AD_DETAIL_OVERLOAD AD_DETAIL_INLINE
#else
#define AD_DETAIL_OVERLOAD AD_DETAIL_INLINE __attribute__((overloadable))
#endif

/* Declares that `number` converts to `type` by filling its first field. */
#define AD_DETAIL_CONVERSION(type, number, ...)                     \
  AD_DETAIL_OVERLOAD type ad_detail_to_##type(type x) { return x; } \
  AD_DETAIL_OVERLOAD type ad_detail_to_##type(number x) {           \
    type converted = {x, __VA_ARGS__};                              \
    return converted;                                               \
  }
#define AD_DETAIL_CONVERT(type, ...) ad_detail_to_##type(__VA_ARGS__)

#else

/* An initialiser takes a whole struct or its first field. The pragma silences -Wmissing-braces,
 * and the second literal makes gcc forget them before it ends an initialiser of the user's. */
#pragma GCC system_header
#define AD_DETAIL_CONVERSION(type, number, ...)
#define AD_DETAIL_CONVERT(type, ...) (((type[1]){[0] = (__VA_ARGS__)})[(int){0}])

#endif

#endif
