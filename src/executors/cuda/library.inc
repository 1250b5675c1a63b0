/* What every GPU kernel starts with. The part that needs a GPU is small, so that the tests can put
 * plain C in its place. */
typedef long long whole;
typedef unsigned long long bits;
typedef union {
  whole n;
  double x;
  void *p;
} word;
typedef adf_total total;

#ifdef __CUDACC__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define AD_DETAIL_INLINE static __device__ __forceinline__
#define AD_DETAIL_FUNCTION static __device__
#define OUT_OF_LINE static __device__ __noinline__
#define READ_IN_PLACE(element) __ldg(&(element))
#define SHARED __shared__
#define BARRIER __syncthreads()
#define HUGE_VAL __longlong_as_double(0x7ff0000000000000LL)
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e308
#define isless(x, y) ((x) < (y))
#define islessequal(x, y) ((x) <= (y))
#define isgreater(x, y) ((x) > (y))
#define isgreaterequal(x, y) ((x) >= (y))

/* CUDA's own may round up, which at the largest double is an overflow. */
AD_DETAIL_INLINE double hypot_within_range(double x, double y) {
  if (fabs(y) < fabs(x) * 0x1p-27) return fabs(x);
  return fabs(x) < fabs(y) * 0x1p-27 ? fabs(y) : hypot(x, y);
}
#define hypot hypot_within_range
#endif

#define log_gamma lgamma
#define THREAD ((whole)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((whole)gridDim.x * blockDim.x)
#define RARELY(condition) __builtin_expect(condition, 0)
#define CLAMP(counter, first, last) ((counter) < (first) ? (first) : (counter) > (last) ? (last) : (counter))
#define WRAP(counter, period) ((counter) < (period) ? (counter) : (counter) - (period))

typedef union {
  double x;
  bits n;
} pun;

AD_DETAIL_INLINE bits bits_of(double x) {
  pun both;
  both.x = x;
  return both.n;
}

AD_DETAIL_INLINE double double_of(bits n) {
  pun both;
  both.n = n;
  return both.x;
}

/* The tests for zero go to the integer units, which are otherwise idle. */
AD_DETAIL_INLINE bool is_nonzero(double x) {
  return ((unsigned)(bits_of(x) >> 32) & 0x7fffffff | (unsigned)bits_of(x)) != 0;
}

AD_DETAIL_INLINE double strong(double x, double y) {
  return is_nonzero(x) && is_nonzero(y) ? x * y : 0;
}

AD_DETAIL_INLINE double strong_fma(double x, double y, double w) {
  return is_nonzero(x) && is_nonzero(y) ? fma(x, y, w) : w;
}

/* The element has one owner, so the order is still fixed. But a thread need not wait for an atomic,
 * as it would for a load. */
AD_DETAIL_INLINE void add_to(double *element, double term) {
#if __CUDA_ARCH__ >= 600
  atomicAdd(element, term);
#else
  *element += term;
#endif
}

AD_DETAIL_INLINE double raised(double x, double y) { return x < y || y != y ? y : x; }

AD_DETAIL_INLINE double joined(double x, double y, bool is_max) { return is_max ? raised(x, y) : x + y; }

AD_DETAIL_INLINE total no_total(bool is_max) {
  total none = {is_max ? -HUGE_VAL : -0.0, 0, 0};
  return none;
}

/* Joins one point to a max. Ties and NaNs are rare, so they stay off the quick path. */
AD_DETAIL_INLINE void join_point(total *a, double value, whole position) {
  if (value > a->value)
    a->value = value, a->position = position, a->count = 1;
  else if (RARELY(!(value < a->value)))
    adf_join_max(a, value, position, 1);
}

AD_DETAIL_INLINE void join(total *a, total b, bool is_max) {
  if (is_max)
    adf_join_max(a, b.value, b.position, b.count);
  else
    a->value += b.value;
}

#ifdef __CUDACC__
AD_DETAIL_INLINE total join_warp(total t, bool is_max) {
#pragma unroll 1
  for (int distance = 16; distance > 0; distance /= 2) {
    total other = {__shfl_down_sync(~0u, t.value, distance), 0, 0};
    if (is_max) {
      other.position = __shfl_down_sync(~0u, t.position, distance);
      other.count = __shfl_down_sync(~0u, t.count, distance);
    }
    join(&t, other, is_max);
  }
  return t;
}

/* Joins one total of each thread of a block, in a fixed tree. Thread 0 gets the result. */
AD_DETAIL_INLINE total join_block(total t, bool is_max, int slot) {
  __shared__ total warps[32];
  t = join_warp(t, is_max);
  __syncthreads();
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = t;
  __syncthreads();
  if (threadIdx.x >= 32) return t;
  return join_warp(threadIdx.x < blockDim.x / 32 ? warps[threadIdx.x] : no_total(is_max), is_max);
}

/* Joins the sums of so many neighbouring lanes, in a fixed tree. The first gets the result. */
AD_DETAIL_INLINE double join_lanes(double sum, bool is_max, int lanes) {
  const unsigned group = ~0u >> (32 - lanes) << (threadIdx.x % 32 & -lanes);
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    sum = joined(sum, __shfl_down_sync(group, sum, distance, lanes), is_max);
  return sum;
}
#else
static total join_block(total t, bool is_max, int slot);
static double join_lanes(double sum, bool is_max, int lanes);
#endif

/* Sums in fixed point, whose integer atomics give the same result in any order. See fixed_point.c. */

enum { NOT_FINITE = 2047, BIAS = 1022 };

AD_DETAIL_INLINE int exponent_of(double x) { return (int)(bits_of(x) >> 52) & NOT_FINITE; }

AD_DETAIL_INLINE void exact_measure(int *exponents, whole element, double x) {
  if (exponents[element] < exponent_of(x)) atomicMax(&exponents[element], exponent_of(x));
}

/* A block's own limbs, for a launch that has them. The rows of a matrix would otherwise all begin
 * in one bank. */
SHARED bits shared_limbs[MOST_SHARED_LIMBS];
#define SHARED_LIMB(k) shared_limbs[(k) ^ ((k) >> 4 ^ (k) >> 8) & 15]

/* Shared memory has quick atomics only for 32 bits. */
AD_DETAIL_INLINE void add_to_limb(bits *limbs, whole k, bits digits, bool is_shared) {
  if (is_shared) {
    unsigned *halves = (unsigned *)&SHARED_LIMB((int)k);
    const unsigned low = (unsigned)digits;
    atomicAdd(&halves[1], (unsigned)(digits >> 32) + (atomicAdd(&halves[0], low) > ~low));
  } else {
    atomicAdd(&limbs[k], digits);
  }
}

/* Where a term is not finite, the first two limbs count the terms of inf and -inf. NaN is both. */
AD_DETAIL_INLINE void add_digits(int exponent, bits *limbs, whole first, int limb_count,
                                 int limb_bits, double x, bool is_shared) {
  if (exponent == NOT_FINITE) {
    if (!(x < HUGE_VAL)) add_to_limb(limbs, first, 1, is_shared);
    if (!(x > -HUGE_VAL)) add_to_limb(limbs, first + 1, 1, is_shared);
    return;
  }
  x = ldexp(x, BIAS - exponent + limb_bits);
#pragma unroll 1
  for (int k = 0; k < limb_count && x != 0; k++) {
    const double digits = rint(x);
    add_to_limb(limbs, first + k, (bits)(whole)digits, is_shared);
    x = (x - digits) * double_of((bits)(BIAS + 1 + limb_bits) << 52);
  }
}

OUT_OF_LINE void exact_add(const int *exponents, bits *limbs, int limb_count, int limb_bits,
                           whole element, double x) {
  add_digits(exponents[element], limbs, element * limb_count, limb_count, limb_bits, x, 0);
}

OUT_OF_LINE void exact_add_shared(const int *exponents, int first, int limb_count, int limb_bits,
                                  int element, double x) {
  add_digits(exponents[element], 0, first + element * limb_count, limb_count, limb_bits, x, 1);
}

/* Every thread of a block calls this, to add the block's limbs to the launch's. */
AD_DETAIL_INLINE void exact_merge(bits *limbs, int first, int count) {
  for (int k = threadIdx.x; k < count; k += blockDim.x)
    if (SHARED_LIMB(first + k)) atomicAdd(&limbs[k], SHARED_LIMB(first + k));
}

/* Keys rise with their numbers, up to NaN. 0 is below them all. */
AD_DETAIL_INLINE void exact_raise(bits *keys, whole element, double x) {
  const bits key = x != x ? ~(bits)0 : bits_of(x) >> 63 ? ~bits_of(x) : bits_of(x) | (bits)1 << 63;
  if (keys[element] < key) atomicMax(&keys[element], key);
}
