/* Reducers: one object that serves over an array, a loop and a kernel's index. This header also has
 * the reductions of a whole array; scans.h and groups.h have the others.
 *
 * In all three, an array holds `count` elements, each of `width` consecutive values. The values set
 * the mode, and may be a kernel's nodes. Work is spread over the tape's threads, or OpenMP's if
 * there is no tape, and gives the same bits on any number. An error in a value is carried by the
 * results that it reaches, whose numbers stay right, and the first is returned. A bad argument
 * makes each result, as far as their number is known, a NaN that carries the error. */
#ifndef ADFOLD_REDUCERS_H
#define ADFOLD_REDUCERS_H

#include <adfold/limits.h>
#include <adfold/real.h>
#include <stddef.h>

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

/* The built-in reducers, as `const ad_reducer *`. docs/edges.md has their rules. */
#define AD_SUM (&ad_detail_sum_v2.reducer)
#define AD_PROD (&ad_detail_prod_v2.reducer)
#define AD_MAX (&ad_detail_max_v2.reducer)
#define AD_MIN (&ad_detail_min_v2.reducer)
#define AD_LOGSUMEXP (&ad_detail_logsumexp_v2.reducer)
#define AD_NORM2 (&ad_detail_norm2_v2.reducer)

/* Reduces x[0] to x[count - 1] with a reducer of width 1. No elements give the identity. */
AD_API ad_real ad_reduce(const ad_reducer *reducer, int64_t count, const ad_real *x);

/* The same for any width: writes that many values to `result`, which may overlap x. */
AD_API ad_status ad_reduce_wide(const ad_reducer *reducer, int64_t count, const ad_real *x,
                                ad_real *result);

/* A winner and its place. The index is -1 if there are no elements, an argument is bad, or the
 * elements are a kernel's nodes, whose winner is no one number. */
typedef struct ad_loc {
  ad_real value;
  int64_t index;
} ad_loc;

/* The largest or smallest element. The first NaN wins, and else the first of those that tie. It
 * gets the whole derivative. */
AD_API ad_loc ad_maxloc(int64_t count, const ad_real *x);
AD_API ad_loc ad_minloc(int64_t count, const ad_real *x);

/* The same with a payload, for AD_MAX or AD_MIN, over a row-major box of `rank` extents, whose
 * product is `count`. An element is a key and then `width - 1` further values, all of which go to
 * `winner`. Its place goes to the `rank` numbers of `where`, which may be null, and must be for a
 * kernel's nodes. An empty box gives the identity, a payload of zeros, and -1 in each dimension. */
AD_API ad_status ad_reduce_loc(const ad_reducer *reducer, int width, int64_t count,
                               const ad_real *x, int rank, const int64_t *extents, ad_real *winner,
                               int64_t *where);

/* What a reducer must keep to. */
typedef enum ad_reducer_law {
  AD_LAW_NONE,
  AD_LAW_LEFT_IDENTITY,  /* join(identity, a) is a */
  AD_LAW_RIGHT_IDENTITY, /* join(a, identity) is a */
  AD_LAW_ASSOCIATIVITY   /* join(join(a, b), c) is join(a, join(b, c)) */
} ad_reducer_law;

/* The first breach that ad_check_reducer found. */
typedef struct ad_reducer_report {
  ad_reducer_law law;
  int component;      /* the number within an element that differs */
  int64_t samples[3]; /* a, b and c; -1 where the law has none */
  double left, right; /* that number on the two sides of the law */
  char message[256];  /* all of this in words, or what is wrong with the arguments */
  uint64_t reserved[8];
} ad_reducer_report;

/* Tests a reducer's laws on `count` sample elements, at least one: the identity with each, and
 * associativity on every triple of up to 32 samples, or else on 1024 triples for each sample. Sides
 * agree within `tolerance`, relative to the largest size that the component had on the way; 0 means
 * 1e-10. Returns AD_ERROR_CHECK if the join breaks a law. `report` may be null. */
AD_API ad_status ad_check_reducer(const ad_reducer *reducer, int64_t count, const double *samples,
                                  double tolerance, ad_reducer_report *report);

/* The rest is the objects behind the built-in reducers. */

/* Leaves a built-in reducer room to grow, since programs may hold copies of exported data. */
typedef union ad_detail_builtin {
  ad_reducer reducer;
  void *room[32];
} ad_detail_builtin;

AD_API const ad_detail_builtin ad_detail_sum_v2, ad_detail_prod_v2, ad_detail_max_v2,
    ad_detail_min_v2, ad_detail_logsumexp_v2, ad_detail_norm2_v2;

#endif
