/* Lets a macro take a list of up to six extents or indices. A longer list is counted, so that the
 * function behind the macro can refuse it. */
#ifndef ADFOLD_DETAIL_LISTS_H
#define ADFOLD_DETAIL_LISTS_H

#define AD_DETAIL_FIRST(...) AD_DETAIL_FIRST_OF(__VA_ARGS__, 0)
#define AD_DETAIL_FIRST_OF(first, ...) first

/* How many arguments follow the first. */
#define AD_DETAIL_REST_COUNT(...) \
  AD_DETAIL_FOURTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)
#define AD_DETAIL_FOURTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, ...) n

/* The six arguments that follow the first, each inside `wrap`, padded with zeros. */
#define AD_DETAIL_REST(wrap, ...) AD_DETAIL_REST_OF(wrap, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define AD_DETAIL_REST_OF(wrap, first, a, b, c, d, e, f, ...) \
  wrap(a), wrap(b), wrap(c), wrap(d), wrap(e), wrap(f)

#endif
