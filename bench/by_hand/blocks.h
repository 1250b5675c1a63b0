/* What the hand-written gradients share. They work on small blocks, and prefetch the blocks to
 * come, so that arithmetic and memory traffic overlap. */
#ifndef BLOCKS_H
#define BLOCKS_H

#include <math.h>
#include <omp.h>
#include <sleef.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { BLOCK = 128 };

static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }
static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double square(double x) { return x * x; }

typedef struct {
  int64_t begin, end;
} range;

/* The calling thread's share of [0, n). */
static inline range own_share(int64_t n) {
  int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
  return (range){n * thread / threads, n * (thread + 1) / threads};
}

/* The first index at which a sorted list reaches `key`, or `count`. */
static inline int64_t lower_bound(const int32_t *list, int64_t count, int64_t key) {
  int64_t low = 0, high = count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (list[middle] < key)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* A maximum and the lowest index that attains it. */
typedef struct {
  double value;
  int64_t index;
} peak;

#define NO_PEAK ((peak){-INFINITY, 0})

static inline peak higher(peak a, peak b) {
  return a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b;
}

#pragma omp declare reduction(highest:peak \
                              : omp_out = higher(omp_out, omp_in)) initializer(omp_priv = NO_PEAK)

/* The widest vectors that the compiler targets, with SLEEF's 1-ULP functions on them. */
#if defined(__AVX512F__)
enum { LANES = 8 };
#define vector_exp Sleef_expd8_u10avx512f
#define vector_sincos Sleef_sincosd8_u10avx512f
#define vector_stream _mm512_stream_pd
#define vector_max _mm512_max_pd
#elif defined(__AVX2__)
enum { LANES = 4 };
#define vector_exp Sleef_expd4_u10avx2
#define vector_sincos Sleef_sincosd4_u10avx2
#define vector_stream _mm256_stream_pd
#define vector_max _mm256_max_pd
#else
enum { LANES = 2 };
#define vector_exp Sleef_expd2_u10
#define vector_sincos Sleef_sincosd2_u10
#define vector_stream _mm_stream_pd
#define vector_max _mm_max_pd
#endif

typedef double vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

static inline vector load(const double *x) { return *(const vector *)x; }
static inline void store(double *x, vector v) { *(vector *)x = v; }

/* For an array's last vector: the lanes from `count` on hold `padding`. */
static inline vector load_padded(const double *x, int64_t count, double padding) {
  if (count >= LANES) return load(x);
  vector v = {0};
  for (int lane = 0; lane < LANES; lane++) v[lane] = lane < count ? x[lane] : padding;
  return v;
}

static inline double lane_sum(vector v) {
  double sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += v[lane];
  return sum;
}

/* Two running maxima hide the instruction's latency. */
static inline double block_max(const double *x, int64_t count) {
  vector even = (vector){0} - INFINITY, odd = even;
  int64_t k = 0;
  for (; k + 2 * LANES <= count; k += 2 * LANES) {
    even = vector_max(load(x + k), even);
    odd = vector_max(load(x + k + LANES), odd);
  }
  double top = -INFINITY;
  for (int lane = 0; lane < LANES; lane++) top = larger(larger(even[lane], odd[lane]), top);
  for (; k < count; k++) top = larger(x[k], top);
  return top;
}

/* Lets the block that starts at index `first` challenge `best`. Only a winner is searched. */
static inline void challenge(peak *best, const double *x, int64_t count, int64_t first) {
  double top = block_max(x, count);
  if (top <= best->value) return;
  int64_t k = 0;
  while (x[k] != top) k++;
  *best = (peak){top, first + k};
}

/* Asks for the bytes that lie 2 KiB beyond these. It is harmless past the end of an array. */
static inline void prefetch(const void *now, int64_t bytes) {
  for (int64_t k = 0; k < bytes; k += 64) __builtin_prefetch((void *)((uintptr_t)now + 2048 + k));
}

static inline void prefetch_block(const double *now) { prefetch(now, BLOCK * sizeof *now); }

/* Copies past the cache if `to` is aligned, which saves reading the lines that are about to be
 * overwritten. A thread calls stream_finish before anyone else touches what it streamed. */
static inline void stream(double *to, const double *from, int64_t count) {
  int64_t k = 0;
  if ((uintptr_t)to % sizeof(vector) == 0)
    for (; k + LANES <= count; k += LANES) vector_stream(to + k, load(from + k));
  for (; k < count; k++) to[k] = from[k];
}

static inline void stream_finish(void) { _mm_sfence(); }

#endif
