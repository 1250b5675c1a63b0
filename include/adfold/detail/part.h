/* What one message carries: some scalars, an array, or a box within an array. */
#ifndef ADFOLD_DETAIL_PART_H
#define ADFOLD_DETAIL_PART_H

#include <adfold/array.h>
#include <adfold/loop.h>

/* These keep gcc and clang from warning that a destination, given as const, is uninitialised. */
AD_DETAIL_INLINE const ad_real *ad_detail_no_scalars(void) { return NULL; }
#define AD_DETAIL_MAY_BE_WRITTEN(...) (true ? (__VA_ARGS__) : ad_detail_no_scalars())
#if !defined(__clang__) && __GNUC__ >= 11
#define AD_DETAIL_UNREAD(argument) __attribute__((access(none, argument)))
#else
#define AD_DETAIL_UNREAD(argument)
#endif

enum { AD_DETAIL_PART_SCALARS, AD_DETAIL_PART_ARRAY, AD_DETAIL_PART_REGION };

typedef struct ad_detail_part {
  int kind;
  int64_t count; /* of the scalars */
  ad_real *scalars;
  ad_array array;
  ad_box box;
} ad_detail_part;

#endif
