/* Times eight directions beside one, forward and in reverse, through the drivers. Each function has
 * as many results as inputs. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "second.h"

enum { DIRECTIONS = 8, STEPS = 20 };

#define FUNCTION(name) \
  static void name(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data)

/* The residual of Bratu's equation on a ring. */
FUNCTION(bratu) {
  (void)tape, (void)m, (void)data;
  for (int64_t i = 0; i < n; i++) {
    const ad_real neighbours = ad_add(x[i > 0 ? i - 1 : n - 1], x[i + 1 < n ? i + 1 : 0]);
    y[i] = ad_add(ad_sub(neighbours, ad_mul(2, x[i])), ad_mul(0.01, ad_exp(x[i])));
  }
}

static inline ad_real attraction(ad_real from, ad_real to) {
  const ad_real gap = ad_sub(to, from), square = ad_add(ad_square(gap), 0.1);
  return ad_div(gap, ad_mul(square, ad_sqrt(square)));
}

/* The forces between all pairs of bodies on a line. */
FUNCTION(bodies) {
  (void)tape, (void)m, (void)data;
  for (int64_t i = 0; i < n; i++) {
    ad_real force = ad_constant(0.0);
    for (int64_t j = 0; j < n; j++) force = ad_add(force, attraction(x[i], x[j]));
    y[i] = force;
  }
}

static inline ad_real upwind(ad_real behind, ad_real here) {
  return ad_sub(here, ad_mul(ad_mul(0.2, here), ad_sub(here, behind)));
}

/* Steps of Burgers' equation, which are cheap arithmetic alone. */
FUNCTION(advection) {
  (void)tape, (void)m, (void)data;
  for (int64_t i = 0; i < n; i++) y[i] = x[i];
  for (int step = 0; step < STEPS; step++)
    for (int64_t i = n - 1; i > 0; i--) y[i] = upwind(y[i - 1], y[i]);
}

static inline ad_real swing(ad_real behind, ad_real here) {
  return ad_add(here, ad_mul(0.1, ad_sin(ad_sub(behind, here))));
}

/* Steps of a chain of coupled oscillators. */
FUNCTION(oscillators) {
  (void)tape, (void)m, (void)data;
  for (int64_t i = 0; i < n; i++) y[i] = x[i];
  for (int step = 0; step < STEPS; step++)
    for (int64_t i = n - 1; i > 0; i--) y[i] = swing(y[i - 1], y[i]);
}

FUNCTION(bodies_kernel) {
  (void)m, (void)data;
  const ad_array u = ad_array_pack(tape, ad_shape(n), x);
  const ad_index i = ad_range(tape, 0, n), j = ad_range(tape, 0, n);
  ad_array_unpack(ad_map(ad_fold(AD_SUM, attraction(ad_at(u, i), ad_at(u, j)), j), i), y);
}

static void step_as_kernels(ad_tape *tape, int64_t n, const ad_real *x, ad_real *y,
                            ad_real (*next)(ad_real behind, ad_real here)) {
  const ad_array u = ad_array_pack(tape, ad_shape(n), x);
  const ad_index i = ad_range(tape, 1, n);
  for (int step = 0; step < STEPS; step++) {
    const ad_kernel kernel = ad_kernel_begin(tape);
    ad_store(kernel, next(ad_at(u, ad_shift(i, -1)), ad_at(u, i)), u, i);
    ad_kernel_run(kernel);
  }
  ad_array_unpack(u, y);
}

FUNCTION(advection_kernel) { (void)m, (void)data, step_as_kernels(tape, n, x, y, upwind); }
FUNCTION(oscillators_kernel) { (void)m, (void)data, step_as_kernels(tape, n, x, y, swing); }

typedef struct {
  const char *form, *name;
  ad_vector_function f;
  int64_t n;
} subject;

/* Returns the least time of several products in so many directions, or NaN if one fails. */
static double least_seconds(ad_tape *tape, const subject *s, bool is_forward, int64_t count,
                            const double *x, double *products, int runs) {
  double least = HUGE_VAL;
  for (int run = 0; run < runs; run++) {
    const double start = omp_get_wtime();
    const ad_status status =
        count == 1 ? (is_forward ? ad_jacobian_vector : ad_vector_jacobian)(
                         tape, s->f, s->n, x, s->n, x + s->n * DIRECTIONS, NULL, products, NULL)
                   : (is_forward ? ad_jacobian_matrix : ad_matrix_jacobian)(
                         tape, s->f, s->n, x, s->n, count, x + s->n, NULL, products, NULL);
    if (status != AD_OK) return NAN;
    least = fmin(least, omp_get_wtime() - start);
  }
  return least;
}

/* The one direction is the last of the eight. */
static bool time_subject(subject s, bool is_small) {
  if (is_small) s.n = 50;
  const ad_tape_options options = {
      .size = sizeof options, .threads = 1, .executor = is_small ? "simd" : "jit"};
  ad_tape *tape = ad_tape_create(&options);
  double *x = allocate((2 * DIRECTIONS + 2) * s.n, sizeof *x);
  double *many = x + (DIRECTIONS + 1) * s.n, *one = many + DIRECTIONS * s.n;
  for (int64_t k = 0; k < (DIRECTIONS + 1) * s.n; k++) x[k] = golden(k);
  bool is_right = true;
  printf("%-8s %-12s", s.form, s.name);
  for (int mode = 0; mode < 2; mode++) {
    const int runs = is_small ? 1 : 8;
    const double single = least_seconds(tape, &s, mode == 0, 1, x, one, runs);
    const double eight = least_seconds(tape, &s, mode == 0, DIRECTIONS, x, many, runs);
    is_right &= !isnan(single + eight);
    for (int64_t k = 0; k < s.n; k++)
      is_right &= fabs(many[(DIRECTIONS - 1) * s.n + k] - one[k]) <= 1e-9 * (1 + fabs(one[k]));
    printf(" %9.3f %9.3f %5.1f", 1e3 * single, 1e3 * eight, eight / single);
  }
  puts(is_right ? "" : "  WRONG");
  free(x);
  ad_tape_destroy(tape);
  return is_right;
}

bool time_many(bool is_small) {
  static const subject subjects[] = {{"scalar", "bratu", bratu, 100000},
                                     {"scalar", "bodies", bodies, 500},
                                     {"scalar", "advection", advection, 20000},
                                     {"scalar", "oscillators", oscillators, 20000},
                                     {"kernel", "bodies", bodies_kernel, 1500},
                                     {"kernel", "advection", advection_kernel, 20000},
                                     {"kernel", "oscillators", oscillators_kernel, 20000}};
  puts("form     function    forward: 1         8 ratio reverse: 1        8 ratio (times in ms)");
  bool is_right = true;
  for (size_t k = 0; k < sizeof subjects / sizeof *subjects; k++)
    is_right &= time_subject(subjects[k], is_small);
  return is_right;
}
