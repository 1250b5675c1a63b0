/* Exact prefix sums of integers. One pass finds every part's sum and extremes, in 128 bits, so that
 * an overflow is known before anything is written. */
#include <adfold/scans.h>

#include "tape/base/threads.h"
#include "tape/tape.h"

enum { MOST_PARTS = 128 };

__extension__ typedef __int128 wide;

typedef struct {
  wide sum, lowest, highest;
  int64_t first; /* its first number, which in place the part before overwrites */
} part;

AD_DETAIL_INLINE int64_t load(const void *x, size_t size, int64_t k) {
  return size == sizeof(int32_t) ? ((const int32_t *)x)[k] : ((const int64_t *)x)[k];
}

AD_DETAIL_INLINE void store(void *sums, size_t size, int64_t k, int64_t sum) {
  if (size == sizeof(int32_t))
    ((int32_t *)sums)[k] = (int32_t)sum;
  else
    ((int64_t *)sums)[k] = sum;
}

static part measure(const void *x, size_t size, int64_t begin, int64_t end) {
  part p = {.first = load(x, size, begin)};
  for (int64_t k = begin; k < end; k++) {
    p.sum += load(x, size, k);
    if (p.sum < p.lowest) p.lowest = p.sum;
    if (p.sum > p.highest) p.highest = p.sum;
  }
  return p;
}

static void write_part(const part *p, const void *x, size_t size, int64_t begin, int64_t end,
                       void *sums) {
  int64_t sum = (int64_t)p->sum + p->first;
  for (int64_t k = begin + 1; k < end; k++) {
    int64_t next = load(x, size, k);
    store(sums, size, k, sum);
    sum += next;
  }
  store(sums, size, end, sum);
}

static bool overlaps_badly(int64_t count, const void *x, const void *sums, size_t size) {
  uintptr_t from = (uintptr_t)x, to = (uintptr_t)sums, bytes = (uintptr_t)count * size;
  return from != to && from != to + size && from < to + bytes + size && to < from + bytes;
}

static ad_status prefix_sums(int64_t count, const void *x, size_t size, int64_t highest,
                             void *sums) {
  if (count < 0 || count > INT64_MAX / MOST_PARTS || !sums ||
      (count > 0 && (!x || overlaps_badly(count, x, sums, size))))
    return AD_ERROR_ARGUMENT;
  part parts[MOST_PARTS];
  int threads = adf_threads(NULL, adf_lesser(count / ADF_GRAIN, MOST_PARTS)),
      used = count > 0 ? threads : 0;
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int k = 0; k < used; k++)
    parts[k] = measure(x, size, count * k / threads, count * (k + 1) / threads);

  wide before = 0;
  for (int k = 0; k < used; k++) {
    if (before + parts[k].highest > highest || before + parts[k].lowest < -highest - 1)
      return AD_ERROR_OVERFLOW;
    before += parts[k].sum;
    parts[k].sum = before - parts[k].sum;
  }
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int k = 0; k < used; k++)
    write_part(&parts[k], x, size, count * k / threads, count * (k + 1) / threads, sums);
  store(sums, size, 0, 0);
  return AD_OK;
}

ad_status ad_prefix_sums_int32(int64_t count, const int32_t *x, int32_t *sums) {
  return prefix_sums(count, x, sizeof *x, INT32_MAX, sums);
}

ad_status ad_prefix_sums_int64(int64_t count, const int64_t *x, int64_t *sums) {
  return prefix_sums(count, x, sizeof *x, INT64_MAX, sums);
}
