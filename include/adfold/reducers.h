/* Reducers: one object that serves over an array, a loop and a kernel's index. */
#ifndef ADFOLD_REDUCERS_H
#define ADFOLD_REDUCERS_H

#include <adfold/real.h>
#include <stddef.h>

enum { AD_MAX_WIDTH = 64 };

/* A user's reducer is a width, an identity and an associative join, which need not commute. Set
 * `size` to sizeof(ad_reducer), and leave `detail` null. */
typedef struct ad_reducer {
  size_t size;
  const char *name;       /* for messages */
  int width;              /* the numbers in one element: 1 to AD_MAX_WIDTH */
  const double *identity; /* `width` numbers */
  /* Writes the join of `left`, which comes first, and `right`. It is written in ad_real operations,
   * so it needs no derivative. `result` overlaps neither. Threads call it at once. */
  void (*join)(const ad_real *left, const ad_real *right, ad_real *result, void *data);
  void *data;
  const struct ad_detail_rules *detail;
  /* Optional: the join's adjoint, on plain numbers, which ad_reduce_wide then uses in reverse mode
   * instead of recording each join. It writes the adjoints of both operands. It runs in the sweep,
   * on threads, so `data` must stay as it is until the last sweep. */
  void (*adjoint)(const double *left, const double *right, const double *result_adjoint,
                  double *left_adjoint, double *right_adjoint, void *data);
} ad_reducer;

/* Leaves a built-in reducer room to grow, since programs may hold copies of exported data. */
typedef union ad_detail_builtin {
  ad_reducer reducer;
  void *room[32];
} ad_detail_builtin;

AD_API const ad_detail_builtin ad_detail_sum_v1, ad_detail_prod_v1, ad_detail_max_v1,
    ad_detail_min_v1, ad_detail_logsumexp_v1, ad_detail_norm2_v1;

/* The built-in reducers, as `const ad_reducer *`. docs/edges.md has their rules. */
#define AD_SUM (&ad_detail_sum_v1.reducer)
#define AD_PROD (&ad_detail_prod_v1.reducer)
#define AD_MAX (&ad_detail_max_v1.reducer)
#define AD_MIN (&ad_detail_min_v1.reducer)
#define AD_LOGSUMEXP (&ad_detail_logsumexp_v1.reducer)
#define AD_NORM2 (&ad_detail_norm2_v1.reducer)

#endif
