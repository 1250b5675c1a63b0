/* The arithmetic on vectors that decides a result's bits. The interpreter includes this file and
 * compiled kernels hold its text, so the two cannot differ. LANES and AD_DETAIL_INLINE come first.
 *
 * It calls the compiler's builtins, since immintrin.h would double the time to compile a kernel. */
#ifndef ADFOLD_EXECUTORS_CPU_VECTORS_H
#define ADFOLD_EXECUTORS_CPU_VECTORS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef double vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef int64_t mask __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef long long builtin_mask __attribute__((vector_size(8 * LANES)));

/* What a store does to its element. */
enum { ASSIGN, ADD, RAISE };

AD_DETAIL_INLINE vector vector_at(const double *x) { return *(const vector *)x; }
AD_DETAIL_INLINE void put_vector(double *x, vector v) { *(vector *)x = v; }
AD_DETAIL_INLINE vector splat(double x) { return x - (vector){0}; }

/* The lanes' own numbers. */
AD_DETAIL_INLINE vector ramp(void) {
  static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return vector_at(numbers);
}

AD_DETAIL_INLINE mask first_lanes(int count) { return (mask)(ramp() < (double)count); }

AD_DETAIL_INLINE mask is_nan(vector x) {
  return (mask)(x != x);  // NOLINT(misc-redundant-expression): vectors have no isnan
}

AD_DETAIL_INLINE vector pick(mask m, vector x, vector y) {
  return (vector)(((mask)x & m) | ((mask)y & ~m));
}

AD_DETAIL_INLINE bool any(mask m) {
#if LANES == 8
  return __builtin_ia32_cvtq2mask512((builtin_mask)m) != 0;
#elif LANES == 4
  return __builtin_ia32_movmskpd256((vector)m) != 0;
#else
  return (m[0] | m[1]) != 0;
#endif
}

/* A whole number plus 1.5 * 2^52 has that number in its lowest bits. */
AD_DETAIL_INLINE mask to_integers(vector x) { return (mask)(x + 0x1.8p52) - (mask)splat(0x1.8p52); }

/* The reciprocal of a power of two, which is exact. Any other number gives 0. */
AD_DETAIL_INLINE double exact_reciprocal(double x) {
  union {
    double number;
    uint64_t bits;
  } both = {x};
  bool is_exact = both.bits << 12 == 0 && (both.bits >> 52 & 2047) - 1 <= 2044;
  both.bits = is_exact ? (UINT64_C(2046) << 52) - both.bits : 0;
  return both.number;
}

/* x / y, as the far quicker product if that has the same bits. */
AD_DETAIL_INLINE vector divided(vector x, double y, double reciprocal) {
  if (reciprocal != 0) return x * reciprocal;
  __asm__ volatile(""); /* or the compiler may compute both */
  return x / y;
}

/* Digests. A point's key is a multiple of its position, so a loop needs one addition for the next.
 * Its hash is the product of the two halves of its bits under that key, as in UMAC's NH. That is
 * far from linear, so changes cancel in a sum of hashes only by a chance of about 2^-32. */

typedef uint64_t words __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

AD_DETAIL_INLINE uint64_t key_step(int64_t positions) {
  return (uint64_t)positions * UINT64_C(0x9E3779B97F4A7C15);
}

/* The keys of a vector of points from this position on, which lie `weight` apart. */
AD_DETAIL_INLINE words keys_from(int64_t position, int64_t weight) {
  static const uint64_t lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return key_step(position + 1) + *(const words *)lanes * key_step(weight);
}

/* gcc does not see that the product needs only one instruction. */
AD_DETAIL_INLINE words hashes(vector x, words keys, mask live) {
  const words both = (words)x ^ keys, high = both >> 32;
#if LANES == 2 || defined(__clang__)
  const words product = (both & 0xffffffff) * high;
#else
  typedef int32_t halves __attribute__((vector_size(8 * LANES)));
#if LANES == 8
  const words product =
      (words)__builtin_ia32_pmuludq512_mask((halves)both, (halves)high, (builtin_mask){0}, 0xff);
#else
  const words product = (words)__builtin_ia32_pmuludq256((halves)both, (halves)high);
#endif
#endif
  return product & (words)live;
}

AD_DETAIL_INLINE int64_t sum_of_words(words x) {
  uint64_t sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += x[lane];
  return (int64_t)sum;
}

/* Products. See plan/products.h. */

/* x * y + w, with one rounding on the instruction sets that have that. */
AD_DETAIL_INLINE vector fused(vector x, vector y, vector w) {
#if LANES > 2 && defined(__clang__) && __clang_major__ >= 18
  return __builtin_elementwise_fma(x, y, w);
#elif LANES == 8
  return __builtin_ia32_vfmaddpd512_mask(x, y, w, 0xff, 4); /* in all lanes, rounding as usual */
#elif LANES == 4
  return __builtin_ia32_vfmaddpd256(x, y, w);
#elif defined(__aarch64__)
  return (vector){__builtin_fma(x[0], y[0], w[0]), __builtin_fma(x[1], y[1], w[1])};
#else
  return x * y + w;
#endif
}

#if LANES == 8 && !defined(__clang__)
/* Guarded products come in chains, so these test the factors while the product is under way. */
AD_DETAIL_INLINE unsigned char has_zero(vector x, vector y) {
  enum { EQUAL = 0 };
  return __builtin_ia32_cmppd512_mask(x, (vector){0}, EQUAL, 0xff, 4) |
         __builtin_ia32_cmppd512_mask(y, (vector){0}, EQUAL, 0xff, 4);
}

AD_DETAIL_INLINE vector strong(vector x, vector y) {
  const builtin_mask nans_to_zero = (builtin_mask){0} + 0x88;
  return __builtin_ia32_fixupimmpd512_mask(x * y, x * y, nans_to_zero, 0, (char)has_zero(x, y), 4);
}

AD_DETAIL_INLINE vector strong_fused(vector x, vector y, vector w) {
  enum { UNORDERED = 3 };
  vector result = fused(x, y, w);
  return __builtin_ia32_blendmpd_512_mask(
      result, w, __builtin_ia32_cmppd512_mask(result, result, UNORDERED, has_zero(x, y), 4));
}
#else
/* The lanes in which a zero factor has met an infinity or a NaN. */
AD_DETAIL_INLINE mask zero_wins(vector x, vector y, vector result) {
  return is_nan(result) & ((mask)(x == 0) | (mask)(y == 0));
}

AD_DETAIL_INLINE vector strong(vector x, vector y) {
  return (vector)((mask)(x * y) & ~zero_wins(x, y, x * y));
}

AD_DETAIL_INLINE vector strong_fused(vector x, vector y, vector w) {
  vector result = fused(x, y, w);
  return pick(zero_wins(x, y, result), w, result);
}
#endif

/* Effects. */

AD_DETAIL_INLINE double join(int effect, double old, double x) {
  return effect == ASSIGN ? x : effect == ADD ? old + x : old < x || x != x ? x : old;
}

AD_DETAIL_INLINE vector join_all(int effect, vector old, vector x) {
  if (effect == RAISE) return pick((mask)(old < x) | is_nan(x), x, old);
  if (effect == ADD) return old + x;
  return x;
}

AD_DETAIL_INLINE vector identity(int effect) { return splat(effect == RAISE ? -HUGE_VAL : -0.0); }

/* Joins the first lanes of a vector to an accumulator. */
AD_DETAIL_INLINE vector join_first(int effect, vector old, vector x, int count) {
  return join_all(effect, old, pick(first_lanes(count), x, identity(effect)));
}

/* Joins an accumulator's lanes in a tree. */
AD_DETAIL_INLINE double join_lanes(int effect, vector x) {
#pragma GCC unroll 8
  for (int half = LANES / 2; half > 0; half /= 2)
#pragma GCC unroll 8
    for (int k = 0; k < half; k++) x[k] = join(effect, x[k], x[k + half]);
  return x[0];
}

AD_DETAIL_INLINE void store(int effect, double *run, vector x) {
  put_vector(run, join_all(effect, vector_at(run), x));
}

/* These two touch the memory of the first 1 to LANES lanes alone. */

AD_DETAIL_INLINE vector load_first(const double *run, int count) {
#if LANES == 8
  return __builtin_ia32_loadupd512_mask(run, (vector){0}, (unsigned char)((1 << count) - 1));
#elif LANES == 4
  return __builtin_ia32_maskloadpd256((const void *)run, (builtin_mask)first_lanes(count));
#else
  return (vector){run[0], run[count - 1]};
#endif
}

AD_DETAIL_INLINE void store_first(int effect, double *run, vector x, int count) {
#if LANES == 8
  /* A load has to wait for a masked store to reach the cache, and the runs between a stencil's
   * seams are mostly of one point. */
  if (count == 1)
    run[0] = join(effect, run[0], x[0]);
  else
    __builtin_ia32_storeupd512_mask(run, join_all(effect, load_first(run, count), x),
                                    (unsigned char)((1 << count) - 1));
#else
  run[0] = join(effect, run[0], x[0]); /* AMD's masked stores are slower than this */
#pragma GCC unroll 4
  for (int k = 1; k < LANES; k++)
    if (k < count) run[k] = join(effect, run[k], x[k]);
#endif
}

#endif
