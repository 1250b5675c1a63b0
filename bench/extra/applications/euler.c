/* Euler's equations on a periodic square of n^2 cells: finite volumes with four fields, a minmod
 * limiter and Rusanov's flux. The inputs are the initial fields, and the result is the last
 * momentum's sum of squares. Both forms compute each face's flux from both of its cells. */
#include "applications.h"

enum { STEPS = EULER_STEPS, FIELDS = EULER_FIELDS, REACH = 2, WIDTH = 2 * REACH + 1 };
static const double gas = EULER_GAS, ratio = EULER_RATIO;

static problem create(int64_t n) {
  int64_t size = n * n;
  problem p = {.n = n, .inputs = FIELDS * size};
  p.x = allocate(p.inputs, sizeof(double));
  p.scratch = allocate(2 * p.inputs, sizeof(double));
  const double means[FIELDS] = {1, 0.3, -0.2, 3};
  for (int64_t k = 0; k < p.inputs; k++)
    p.x[k] = means[k / size] + 0.1 * sin(0.37 * (double)(k * k % 1000003));
  return p;
}

#define INLINE static inline __attribute__((always_inline))

INLINE double lesser(double a, double b) { return a < b ? a : b; }
INLINE double larger(double a, double b) { return a > b ? a : b; }
INLINE double slope(double left, double here, double right) {
  double a = here - left, b = right - here;
  return larger(lesser(a, b), 0) + lesser(larger(a, b), 0);
}

/* The flux of a state along an axis. Returns its fastest wave's speed. */
INLINE double plain_flux(const double q[FIELDS], int axis, double flux[FIELDS]) {
  double inverse = 1 / q[0], velocity = q[1 + axis] * inverse;
  double pressure = (gas - 1) * (q[3] - 0.5 * (q[1] * q[1] + q[2] * q[2]) * inverse);
  for (int f = 0; f < FIELDS; f++) flux[f] = q[f] * velocity;
  flux[1 + axis] += pressure;
  flux[3] += pressure * velocity;
  return fabs(velocity) + sqrt(gas * pressure * inverse);
}

/* Takes the outflow along one axis from a cell. `at` has the cells of its line. */
INLINE void plain_outflow(const double *q, int64_t size, const int64_t at[WIDTH], int axis,
                          double next[FIELDS]) {
#pragma GCC unroll 2
  for (int face = 0; face < 2; face++) {
    double left[FIELDS], right[FIELDS], from_left[FIELDS], from_right[FIELDS];
#pragma GCC unroll 4
    for (int f = 0; f < FIELDS; f++) {
      const double *v = q + f * size;
      double a = v[at[face]], b = v[at[face + 1]], c = v[at[face + 2]], d = v[at[face + 3]];
      left[f] = b + 0.5 * slope(a, b, c);
      right[f] = c - 0.5 * slope(b, c, d);
    }
    double speed = larger(plain_flux(left, axis, from_left), plain_flux(right, axis, from_right));
#pragma GCC unroll 4
    for (int f = 0; f < FIELDS; f++)
      next[f] -= (face ? 0.5 : -0.5) * ratio *
                 (from_left[f] + from_right[f] - speed * (right[f] - left[f]));
  }
}

INLINE void plain_cell(const double *restrict q, double *restrict next, int64_t n,
                       const int64_t rows[WIDTH], int64_t j, bool wraps) {
  int64_t down[WIDTH], across[WIDTH], size = n * n;
  double cell[FIELDS];
#pragma GCC unroll 5
  for (int k = 0; k < WIDTH; k++) {
    down[k] = rows[k] + j;
    across[k] = rows[REACH] + (wraps ? (j + k - REACH + n) % n : j + k - REACH);
  }
  for (int f = 0; f < FIELDS; f++) cell[f] = q[f * size + down[REACH]];
  plain_outflow(q, size, down, 0, cell);
  plain_outflow(q, size, across, 1, cell);
  for (int f = 0; f < FIELDS; f++) next[f * size + down[REACH]] = cell[f];
}

static double plain(const problem *p) {
  int64_t n = p->n;
  const double *q = p->x;
  for (int step = 0; step < STEPS; step++) {
    double *next = p->scratch + step % 2 * p->inputs;
#pragma omp parallel for
    for (int64_t i = 0; i < n; i++) {
      int64_t rows[WIDTH];
      for (int k = 0; k < WIDTH; k++) rows[k] = (i + k - REACH + n) % n * n;
      for (int64_t j = -REACH; j < REACH; j++) plain_cell(q, next, n, rows, (j + n) % n, true);
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (int64_t j = REACH; j < n - REACH; j++) plain_cell(q, next, n, rows, j, false);
    }
    q = next;
  }
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int64_t c = n * n; c < 2 * n * n; c++) sum += q[c] * q[c];
  return sum;
}

static ad_real half_slope(ad_real left, ad_real here, ad_real right) {
  ad_real a = ad_sub(here, left), b = ad_sub(right, here);
  return ad_mul(0.5, ad_add(ad_max(ad_min(a, b), 0), ad_min(ad_max(a, b), 0)));
}

static ad_real flux_of(const ad_real q[FIELDS], int axis, ad_real flux[FIELDS]) {
  ad_real inverse = ad_div(1, q[0]), velocity = ad_mul(q[1 + axis], inverse);
  ad_real kinetic = ad_mul(ad_mul(0.5, ad_add(ad_square(q[1]), ad_square(q[2]))), inverse);
  ad_real pressure = ad_mul(gas - 1, ad_sub(q[3], kinetic));
  for (int f = 0; f < FIELDS; f++) flux[f] = ad_mul(q[f], velocity);
  flux[1 + axis] = ad_add(flux[1 + axis], pressure);
  flux[3] = ad_add(flux[3], ad_mul(pressure, velocity));
  return ad_add(ad_abs(velocity), ad_sqrt(ad_mul(ad_mul(gas, pressure), inverse)));
}

static void outflow(ad_real line[FIELDS][WIDTH], int axis, ad_real next[FIELDS]) {
  for (int face = 0; face < 2; face++) {
    ad_real left[FIELDS], right[FIELDS], from_left[FIELDS], from_right[FIELDS];
    for (int f = 0; f < FIELDS; f++) {
      const ad_real *v = line[f] + face;
      left[f] = ad_add(v[1], half_slope(v[0], v[1], v[2]));
      right[f] = ad_sub(v[2], half_slope(v[1], v[2], v[3]));
    }
    ad_real left_speed = flux_of(left, axis, from_left);
    ad_real speed = ad_max(left_speed, flux_of(right, axis, from_right));
    for (int f = 0; f < FIELDS; f++) {
      ad_real flux =
          ad_sub(ad_add(from_left[f], from_right[f]), ad_mul(speed, ad_sub(right[f], left[f])));
      next[f] = ad_sub(next[f], ad_mul((face ? 0.5 : -0.5) * ratio, flux));
    }
  }
}

static double kernel(void *state, const problem *p, ad_tape *tape, double *gradient) {
  (void)state;
  int64_t n = p->n;
  ad_array q[FIELDS];
  for (int f = 0; f < FIELDS; f++)
    q[f] = borrow(tape, p, ad_shape(n, n), p->x + f * n * n, gradient + f * n * n);
  ad_index i = ad_range(tape, 0, n), j = ad_range(tape, 0, n);
  for (int step = 0; step < STEPS; step++) {
    ad_real down[FIELDS][WIDTH], across[FIELDS][WIDTH], next[FIELDS];
    for (int f = 0; f < FIELDS; f++) {
      next[f] = down[f][REACH] = across[f][REACH] = ad_at(q[f], i, j);
      for (int k = 0; k < WIDTH; k++) {
        if (k == REACH) continue;
        down[f][k] = ad_at(q[f], ad_wrap(ad_shift(i, k - REACH), n), j);
        across[f][k] = ad_at(q[f], i, ad_wrap(ad_shift(j, k - REACH), n));
      }
    }
    outflow(down, 0, next);
    outflow(across, 1, next);
    ad_kernel update = ad_kernel_begin(tape);
    for (int f = 0; f < FIELDS; f++) {
      q[f] = ad_array_filled(tape, ad_shape(n, n), 0);
      ad_store(update, next[f], q[f], i, j);
    }
    ad_kernel_run(update);
  }
  return swept(tape, ad_fold(AD_SUM, ad_square(ad_at(q[1], i, j)), i, j));
}

const application euler_application = {create, plain, {"euler", NULL, kernel, NULL}};
