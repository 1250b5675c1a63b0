/* An acoustic wave in a cube of n^3 points, by a stencil of 13 points in a time loop. The inputs
 * are the squared speed at each point, and the result is the last field's sum of squares. */
#include <string.h>

#include "applications.h"

enum { STEPS = SEISMIC_STEPS, HALO = SEISMIC_HALO };
static const double centre = -7.5, near = 4.0 / 3, far = -1.0 / 12;

static problem create(int64_t n) {
  int64_t size = n * n * n;
  problem p = {.n = n, .inputs = size};
  p.x = allocate(size, sizeof(double));
  p.data = size;
  p.t = allocate(p.data, sizeof(double));
  p.scratch = allocate(3 * size, sizeof(double));
  for (int64_t k = 0; k < size; k++) {
    int64_t at[] = {k / (n * n), k / n % n, k % n};
    bool is_inside = true;
    for (int d = 0; d < 3; d++) is_inside &= at[d] >= HALO && at[d] < n - HALO;
    p.x[k] = 0.05 + 0.05 * golden(k);
    p.t[k] = is_inside ? golden(3 * k) - 0.5 : 0;
  }
  memset(p.scratch, 0, 3 * (size_t)size * sizeof(double));
  return p;
}

static double plain(const problem *p) {
  int64_t n = p->n, plane = n * n, size = n * plane;
  const double *old = p->t, *u = p->t;
  for (int step = 0; step < STEPS; step++) {
    double *restrict next = p->scratch + step % 3 * size;
#pragma omp parallel for
    for (int64_t i = HALO; i < n - HALO; i++)
      for (int64_t j = HALO; j < n - HALO; j++)
#pragma omp simd
        for (int64_t c = i * plane + j * n + HALO; c < i * plane + j * n + n - HALO; c++) {
          double one = u[c - plane] + u[c + plane] + u[c - n] + u[c + n] + u[c - 1] + u[c + 1];
          double two = u[c - 2 * plane] + u[c + 2 * plane] + u[c - 2 * n] + u[c + 2 * n] +
                       u[c - 2] + u[c + 2];
          next[c] = 2 * u[c] - old[c] + p->x[c] * (centre * u[c] + near * one + far * two);
        }
    old = u, u = next;
  }
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int64_t c = 0; c < size; c++) sum += u[c] * u[c];
  return sum;
}

/* The six neighbours at a distance. */
static ad_real ring(ad_array u, ad_index i, ad_index j, ad_index k, int distance) {
  ad_real sum =
      ad_add(ad_at(u, ad_shift(i, -distance), j, k), ad_at(u, ad_shift(i, distance), j, k));
  sum = ad_add(ad_add(sum, ad_at(u, i, ad_shift(j, -distance), k)),
               ad_at(u, i, ad_shift(j, distance), k));
  return ad_add(ad_add(sum, ad_at(u, i, j, ad_shift(k, -distance))),
                ad_at(u, i, j, ad_shift(k, distance)));
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  int64_t n = p->n;
  ad_shape cube = ad_shape(n, n, n);
  ad_array speed = borrow(tape, p, cube, p->x, gradient);
  ad_array u = borrow(tape, p, cube, p->t, NULL), old = u;
  ad_index i = ad_range(tape, HALO, n - HALO), j = ad_range(tape, HALO, n - HALO);
  ad_index k = ad_range(tape, HALO, n - HALO);
  for (int step = 0; step < STEPS; step++) {
    ad_real here = ad_at(u, i, j, k);
    ad_real laplacian = ad_add(ad_add(ad_mul(centre, here), ad_mul(near, ring(u, i, j, k, 1))),
                               ad_mul(far, ring(u, i, j, k, 2)));
    ad_real value = ad_add(ad_sub(ad_mul(2, here), ad_at(old, i, j, k)),
                           ad_mul(ad_at(speed, i, j, k), laplacian));
    ad_array next = ad_array_filled(tape, cube, 0);
    ad_kernel update = ad_kernel_begin(tape);
    ad_store(update, value, next, i, j, k);
    ad_kernel_run(update);
    old = u, u = next;
  }
  return swept(tape, ad_fold(AD_SUM, ad_square(ad_at(u, i, j, k)), i, j, k));
}

const application seismic_application = {create, plain, {"seismic", NULL, kernel, NULL}};
