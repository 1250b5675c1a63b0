/* Compiler spellings that the public headers share. */
#ifndef ADFOLD_DETAIL_CONFIG_H
#define ADFOLD_DETAIL_CONFIG_H

#ifndef __GNUC__
#error "adfold needs gcc, clang or a compiler that speaks their dialect"
#endif

#ifdef __cplusplus
#define AD_API extern "C" __attribute__((visibility("default")))
#else
#define AD_API extern __attribute__((visibility("default")))
#endif

#define AD_DETAIL_INLINE static inline __attribute__((always_inline, unused))
#define AD_DETAIL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define AD_DETAIL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* For a function that is called so often that the linker's extra jump would show. */
#if __has_attribute(noplt)
#define AD_DETAIL_HOT_CALL __attribute__((noplt, nothrow))
#else
#define AD_DETAIL_HOT_CALL __attribute__((nothrow))
#endif

/* Stands in a branch that guards an operation which could trap. Clang assumes that traps are off,
 * and would otherwise compute both arms and pick one. */
#ifndef AD_DETAIL_KEEP_BRANCH
#define AD_DETAIL_KEEP_BRANCH() __asm__ volatile("")
#endif

/* Flags such as -ffast-math would delete the inline tests for NaN and zero, so under them every
 * operation is a call into the library. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    defined(AD_NO_INLINE)
#define AD_DETAIL_OPERATION(name) (ad_##name)
#else
#define AD_DETAIL_OPERATION(name) ad_detail_##name
#endif

#endif
