/* Tallies one chunk of a plain array, on vectors. */
#include "executors/cpu/isa/isa.h"
/* After isa.h, which must come before any public header. */
#include "executors/cpu/reduction.h"

enum { VECTORS = ADF_CHUNK_LANES / LANES };

typedef uint64_t bits __attribute__((vector_size(sizeof(vector))));

static adf_tally sum_of_doubles(const double *x, int count) {
  vector sums[VECTORS];
  for (int v = 0; v < VECTORS; v++) sums[v] = splat(-0.0);
  for (int k = 0; k < count; k += ADF_CHUNK_LANES)
    for (int v = 0; v < VECTORS; v++) sums[v] += vector_at(x + k + v * LANES);
  double sum = -0.0;
  for (int v = 0; v < VECTORS; v++)
    for (int lane = 0; lane < LANES; lane++) sum += sums[v][lane];
  return (adf_tally){.real = sum};
}

/* Multiplies fractions in [1, 2) and adds exponents, which is right for normal numbers alone. */
static adf_tally product_of_doubles(const adf_plain *plain, int64_t begin, int count) {
  enum { FRACTION_BITS = DBL_MANT_DIG - 1, BIAS = DBL_MAX_EXP - 1 };
  _Static_assert(ADF_CHUNK / ADF_CHUNK_LANES < DBL_MAX_EXP, "a lane's product must stay finite");
  const uint64_t field = (uint64_t)(2 * BIAS + 1) << FRACTION_BITS;
  const double *x = (const double *)plain->x + begin;
  vector products[VECTORS];
  bits exponents = {0};
  mask abnormal = {0};
  for (int v = 0; v < VECTORS; v++) products[v] = splat(1);
  for (int k = 0; k < count; k += ADF_CHUNK_LANES)
    for (int v = 0; v < VECTORS; v++) {
      bits number = (bits)vector_at(x + k + v * LANES);
      vector power = (vector)(number & field);
      abnormal |= (power == 0) | (power == HUGE_VAL);
      exponents += (number & field) >> FRACTION_BITS;
      products[v] *= (vector)((number & ~field) | (uint64_t)BIAS << FRACTION_BITS);
    }
  if (any(abnormal)) return adf_tally_in_order(plain, begin, begin + count);
  adf_tally tally = {.integer = -BIAS * count, .real = 1};
  for (int lane = 0; lane < LANES; lane++) tally.integer += exponents[lane];
  for (int v = 0; v < VECTORS; v++)
    for (int lane = 0; lane < LANES; lane++)
      tally = adf_join_tallies(plain, tally, (adf_tally){.real = products[v][lane]});
  return tally;
}

/* A min is the max of the negatives. */
static adf_tally extreme_of_doubles(const double *x, int count, double sign) {
  vector tops[VECTORS];
  mask unordered = {0};
  for (int v = 0; v < VECTORS; v++) tops[v] = splat(-HUGE_VAL);
  for (int k = 0; k < count; k += ADF_CHUNK_LANES)
    for (int v = 0; v < VECTORS; v++) {
      vector term = sign * vector_at(x + k + v * LANES);
      mask higher = term > tops[v];
      unordered |= is_nan(term);
      tops[v] = (vector)((higher & (mask)term) | (~higher & (mask)tops[v]));
    }
  double top = -HUGE_VAL;
  for (int v = 0; v < VECTORS; v++)
    for (int lane = 0; lane < LANES; lane++) top = tops[v][lane] > top ? tops[v][lane] : top;
  return (adf_tally){.real = any(unordered) ? (double)NAN : sign * top};
}

static adf_tally tally_doubles(const adf_plain *plain, int64_t begin, int count) {
  const double *x = (const double *)plain->x + begin;
  if (plain->code == ADF_PLAIN_SUM) return sum_of_doubles(x, count);
  if (plain->code == ADF_PLAIN_PRODUCT) return product_of_doubles(plain, begin, count);
  return extreme_of_doubles(x, count, plain->code == ADF_PLAIN_MAX ? 1 : -1);
}

/* The functions on integers are inlined once for each type. */
AD_DETAIL_INLINE int64_t integer_at(adf_type type, const void *x, int k) {
  return type == ADF_INT32 ? ((const int32_t *)x)[k] : ((const int64_t *)x)[k];
}

/* The sum modulo 2^64 and the sum of the upper halves together give the exact one. */
AD_DETAIL_INLINE adf_wide sum_of_integers(adf_type type, const void *x, int count) {
  uint64_t wrapped = 0;
  int64_t upper = 0;
#pragma omp simd reduction(+ : wrapped, upper)
  for (int k = 0; k < count; k++) {
    wrapped += (uint64_t)integer_at(type, x, k);
    if (type == ADF_INT64) upper += integer_at(type, x, k) >> 32;
  }
  if (type == ADF_INT32) return (int64_t)wrapped;
  return upper * ((adf_wide)1 << 32) + (wrapped - ((uint64_t)upper << 32));
}

/* Nearly every chunk is settled by counting: it has a zero, only ones, or 64 larger factors. */
AD_DETAIL_INLINE adf_wide product_of_integers(adf_type type, const void *x, int count) {
  int64_t zeros = 0, negatives = 0, larger = 0;
#pragma omp simd reduction(+ : zeros, negatives, larger)
  for (int k = 0; k < count; k++) {
    int64_t factor = integer_at(type, x, k);
    zeros += factor == 0;
    negatives += factor < 0;
    larger += (factor > 1) | (factor < -1);
  }
  if (zeros > 0) return 0;
  if (larger == 0) return negatives % 2 ? -1 : 1;
  if (larger >= 64) return ADF_TOO_LARGE;
  return adf_tally_in_order(&(adf_plain){ADF_PLAIN_PRODUCT, type, count, x}, 0, count).integer;
}

/* A min is the max of the complements, so `flip` is -1 for that, and else 0. */
AD_DETAIL_INLINE adf_wide extreme_of_integers(adf_type type, const void *x, int count, int flip) {
  int32_t narrow = INT32_MIN;
  int64_t top = INT64_MIN;
#pragma omp simd reduction(max : narrow, top)
  for (int k = 0; k < count; k++) {
    if (type == ADF_INT32) {
      int32_t term = ((const int32_t *)x)[k] ^ flip;
      narrow = term > narrow ? term : narrow;
    } else {
      int64_t term = ((const int64_t *)x)[k] ^ flip;
      top = term > top ? term : top;
    }
  }
  return (type == ADF_INT32 ? narrow : top) ^ flip;
}

AD_DETAIL_INLINE adf_tally tally_integers(adf_type type, const adf_plain *plain, int64_t begin,
                                          int count) {
  const void *x = (const char *)plain->x + (size_t)begin * adf_type_size(type);
  adf_plain_code code = plain->code;
  return (adf_tally){.integer =
                         code == ADF_PLAIN_SUM ? sum_of_integers(type, x, count)
                         : code == ADF_PLAIN_PRODUCT
                             ? product_of_integers(type, x, count)
                             : extreme_of_integers(type, x, count, code == ADF_PLAIN_MIN ? -1 : 0)};
}

adf_tally ADF_FOR_ISA(adf_tally_chunk)(const adf_plain *plain, int64_t begin, int count) {
  adf_tally tally = plain->type == ADF_FLOAT64 ? tally_doubles(plain, begin, count)
                    : plain->type == ADF_INT32 ? tally_integers(ADF_INT32, plain, begin, count)
                                               : tally_integers(ADF_INT64, plain, begin, count);
  tally.index = begin;
  return tally;
}
