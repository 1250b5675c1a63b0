/* Indices, which kernels run over. An ad_real that depends on one is a node of an expression.
 * Wherever a macro takes an index it also takes a C integer. Errors travel with indices. */
#ifndef ADFOLD_INDEX_H
#define ADFOLD_INDEX_H

#include <adfold/array.h>

/* Plain data, with private fields. All-zero bytes are the constant 0. Indices stay within 2^50 of
 * zero: arithmetic that could leave that range gives AD_ERROR_LIMIT. */
typedef struct ad_index {
  int64_t offset;
  uint64_t id;
} ad_index;

/* An index that runs over [begin, end), which is empty unless end is above begin. It belongs to the
 * tape, until it is released or the tape is reset. */
AD_API ad_index ad_range(ad_tape *tape, int64_t begin, int64_t end);

/* A ragged range, whose bounds depend on other indices. Those cannot be bound before it is. */
AD_API ad_index ad_between(ad_tape *tape, ad_index begin, ad_index end);

/* Makes a range, and everything that depends on it, stale, and frees those expressions. A long loop
 * makes and releases its ranges in each step. */
AD_API ad_status ad_index_release(ad_index range);

/* The error that an index carries, or AD_OK. */
AD_API ad_status ad_index_status(ad_index index);

/* index + distance. */
AD_API ad_index ad_shift(ad_index index, int64_t distance);

/* The remainder in [0, period), and the quotient rounded down. Both divisors are positive. */
AD_API ad_index ad_wrap(ad_index index, int64_t period);
AD_API ad_index ad_index_div(ad_index index, int64_t divisor);

/* The sum, difference, product, lesser and greater of two indices. */
AD_API ad_index ad_index_add(ad_index i, ad_index j);
AD_API ad_index ad_index_sub(ad_index i, ad_index j);
AD_API ad_index ad_index_mul(ad_index i, ad_index j);
AD_API ad_index ad_index_min(ad_index i, ad_index j);
AD_API ad_index ad_index_max(ad_index i, ad_index j);

/* i / j and i % j as in C: the quotient is rounded towards zero, and the remainder has the sign of
 * i. A divisor of 0 is like a read out of range: it gives AD_ERROR_RANGE, unless it is masked. */
AD_API ad_index ad_index_quotient(ad_index i, ad_index j);
AD_API ad_index ad_index_remainder(ad_index i, ad_index j);

/* i & j, i | j and i ^ j, in two's complement. */
AD_API ad_index ad_index_and(ad_index i, ad_index j);
AD_API ad_index ad_index_or(ad_index i, ad_index j);
AD_API ad_index ad_index_xor(ad_index i, ad_index j);

/* i << j and i >> j: i times 2^j, and i over 2^j rounded down. A count outside [0, 63] is like a
 * divisor of 0. */
AD_API ad_index ad_index_shift_left(ad_index i, ad_index j);
AD_API ad_index ad_index_shift_right(ad_index i, ad_index j);

/* i where the condition is not 0, else j. */
AD_API ad_index ad_index_select(ad_real condition, ad_index i, ad_index j);

/* A number rounded down, such as the cell that a particle is in. NaN, and any number beyond 2^40,
 * gives an index that is outside every array. */
AD_API ad_index ad_index_floor(ad_real x);

/* The same, rounded towards zero, as a cast in C does. */
AD_API ad_index ad_index_trunc(ad_real x);

/* An index as a number, for formulas and comparisons. */
AD_API ad_real ad_index_value(ad_index index);

/* ad_over(x, i, ...) is x, as a node that also depends on the ranges that it names. So a store or
 * an ad_kernel_fold of it runs at each of their points. It costs nothing when the kernel runs. */
AD_API ad_real ad_over_n(ad_real x, int count, const ad_index *ranges);
#define ad_over(...) \
  ad_over_n(AD_DETAIL_REAL(AD_DETAIL_FIRST(__VA_ARGS__)), AD_DETAIL_INDICES(__VA_ARGS__))

/* ad_lookup(map, i, ...) is an element of an index map. */
AD_API ad_index ad_lookup_n(ad_array map, int count, const ad_index *indices);
#define ad_lookup(...) ad_lookup_n(AD_DETAIL_FIRST(__VA_ARGS__), AD_DETAIL_INDICES(__VA_ARGS__))

/* The rest lets the macros take C integers. */

AD_DETAIL_CONVERSION(ad_index, int64_t, 0)
#define AD_DETAIL_INDEX(...) AD_DETAIL_CONVERT(ad_index, __VA_ARGS__)

typedef struct ad_detail_index_list {
  ad_index at[AD_MAX_RANK];
} ad_detail_index_list;

AD_DETAIL_INLINE ad_detail_index_list ad_detail_list(ad_index a, ad_index b, ad_index c, ad_index d,
                                                     ad_index e, ad_index f) {
  ad_detail_index_list list = {{a, b, c, d, e, f}};
  return list;
}

/* The count and the array of the arguments that follow the first. */
#define AD_DETAIL_INDICES(...) \
  AD_DETAIL_REST_COUNT(__VA_ARGS__), ad_detail_list(AD_DETAIL_REST(AD_DETAIL_INDEX, __VA_ARGS__)).at

#define ad_between(tape, begin, end) \
  (ad_between)(tape, AD_DETAIL_INDEX(begin), AD_DETAIL_INDEX(end))
#define ad_shift(index, distance) (ad_shift)(AD_DETAIL_INDEX(index), distance)
#define ad_wrap(index, period) (ad_wrap)(AD_DETAIL_INDEX(index), period)
#define ad_index_div(index, divisor) (ad_index_div)(AD_DETAIL_INDEX(index), divisor)
#define ad_index_add(i, j) (ad_index_add)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_sub(i, j) (ad_index_sub)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_mul(i, j) (ad_index_mul)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_min(i, j) (ad_index_min)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_max(i, j) (ad_index_max)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_quotient(i, j) (ad_index_quotient)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_remainder(i, j) (ad_index_remainder)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_and(i, j) (ad_index_and)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_or(i, j) (ad_index_or)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_xor(i, j) (ad_index_xor)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_shift_left(i, j) (ad_index_shift_left)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_shift_right(i, j) (ad_index_shift_right)(AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_select(condition, i, j) \
  (ad_index_select)(AD_DETAIL_REAL(condition), AD_DETAIL_INDEX(i), AD_DETAIL_INDEX(j))
#define ad_index_value(...) (ad_index_value)(AD_DETAIL_INDEX(__VA_ARGS__))

#endif
