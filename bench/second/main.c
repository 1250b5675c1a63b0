/* Times a product with the Hessian beside the gradient, for each workload in each form, on one
 * thread. At size gpu only the forms that run on cuda are timed.
 * Usage: bench_second [small | cpu | gpu [FORM [WORKLOAD]] | many | sparse] */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "second.h"

/* The scalar forms' tapes would not fit in memory at the kernels' size. */
static int64_t size_for(const workload *w, const form *f, const char *size) {
  const int64_t n = expected_read(BENCH_FOLDER "/expected.csv", w->name, size).n;
  return strcmp(size, "small") == 0 || f->uses_executor ? n : n > 10000 ? n / 16 : n / 4;
}

static double least_seconds(const trial *t, int runs) {
  double least = HUGE_VAL;
  for (int run = 0; run < runs; run++) {
    const double start = omp_get_wtime();
    trial_run(t);
    least = fmin(least, omp_get_wtime() - start);
  }
  return least;
}

/* The share of the product's entries that differences of the gradient do not bear out. A step may
 * cross a kink, so a few need not be. */
static double share_wrong(const trial *t, const double *direction, const double *product) {
  const int64_t n = t->p->inputs;
  const double step = 1e-8;
  double *x = t->p->x, *saved = allocate(2 * n, sizeof *saved), *behind = saved + n, size = 0;
  memcpy(saved, x, (size_t)n * sizeof *x);
  for (int side = -1; side <= 1; side += 2) {
    for (int64_t k = 0; k < n; k++) x[k] = saved[k] + side * step * direction[k];
    if (t->lent_gradient) device_write(t->lent.x, x, (size_t)n * sizeof *x);
    trial_evaluate(t);
    if (side < 0) memcpy(behind, t->gradient, (size_t)n * sizeof *x);
  }
  memcpy(x, saved, (size_t)n * sizeof *x);
  int64_t wrong = 0;
  for (int64_t k = 0; k < n; k++) size = fmax(size, fabs(product[k]) + fabs(behind[k]));
  for (int64_t k = 0; k < n; k++)
    wrong += !(fabs((t->gradient[k] - behind[k]) / (2 * step) - product[k]) <= 1e-4 * size);
  free(saved);
  return (double)wrong / (double)n;
}

/* Returns the ratio of the times, or NaN if the product is wrong. */
static double time_one(const workload *w, const form *f, const char *size) {
  const bool is_small = strcmp(size, "small") == 0, on_gpu = strcmp(size, "gpu") == 0;
  problem p = w->create(size_for(w, f, size));
  trial t = trial_begin(form_find(f, w->name), &p, is_small ? "simd" : on_gpu ? "cuda" : "jit", 1);
  double *direction = allocate(2 * p.inputs, sizeof *direction), *product = direction + p.inputs;
  /* Where the ocean rests it is at a kink, which differences would cross. */
  for (int64_t k = 0; k < p.inputs; k++)
    direction[k] = p.x[k] == 0 ? 0 : golden(k * k % 1000003) - 0.5;
  const int runs = is_small ? 1 : 4;
  const double gradient = least_seconds(&t, runs);
  double *lent = t.lent_gradient ? device_create(direction, (size_t)p.inputs * sizeof *lent) : NULL;
  direct_workloads(lent ? &t.lent : &p, lent ? lent : direction, direction);
  const double second = least_seconds(&t, runs);
  direct_workloads(NULL, NULL, NULL);
  trial_fetch(&t);
  device_free(lent);
  memcpy(product, t.gradient, (size_t)p.inputs * sizeof *product);
  const bool is_right = share_wrong(&t, direction, product) < 0.01;
  printf("%-8s %-11s %10.3f %10.3f %6.1f%s\n", f->name, w->name, 1e3 * gradient, 1e3 * second,
         second / gradient, is_right ? "" : "  WRONG");
  fflush(stdout);
  free(direction);
  trial_end(&t);
  problem_destroy(&p);
  return is_right ? second / gradient : (double)NAN;
}

int main(int argc, char **argv) {
  const char *size = argc > 1 ? argv[1] : "cpu";
  const bool is_small = strcmp(size, "small") == 0;
  if (strcmp(size, "sparse") == 0) return !time_sparse(false);
  if (strcmp(size, "many") == 0) return !time_many(false);
  const bool on_gpu = strcmp(size, "gpu") == 0;
  if (!is_small && !on_gpu && strcmp(size, "cpu") != 0) {
    fputs("usage: bench_second [small | cpu | gpu [FORM [WORKLOAD]] | many | sparse]\n", stderr);
    return 2;
  }
  bool is_right = !is_small || (time_sparse(true) && time_many(true));
  puts("form     workload      gradient    product  ratio (times in ms)");
  for (const form *const *f = forms; *f; f++) {
    double logarithms = 0, count = 0;
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++) {
      if (!form_find(*f, w->name) || (on_gpu && !(*f)->uses_executor) ||
          (argc > 2 && strcmp(argv[2], (*f)->name) != 0) ||
          (argc > 3 && strcmp(argv[3], w->name) != 0))
        continue;
      logarithms += log(time_one(w, *f, size));
      count++;
    }
    if (count > 0) printf("%-8s geometric mean %25.1f\n", (*f)->name, exp(logarithms / count));
    is_right &= !isnan(logarithms);
  }
  return !is_right;
}
