/* The measurements that run in this process. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "applications/applications.h"
#include "extra.h"

typedef struct {
  const model *m;
  const problem *p;
  double *gradient;
} plain_call;

static void call_plain(const void *data) {
  const plain_call *call = data;
  call->m->plain(call->p);
}

static expected scalar_row(const model *m, problem *p) {
  ad_tape *tape = ad_tape_create(NULL);
  double value = NAN, *gradient = allocate(p->inputs, sizeof *gradient);
  ad_gradient(tape, m->scalar, p->inputs, p->x, &value, gradient, p);
  insist(m->kernel.workload, fabs(m->plain(p) / value - 1), tape);
  expected row = expected_of(p, value, gradient);
  free(gradient);
  ad_tape_destroy(tape);
  return row;
}

void run_models(const request *r) {
  const model *const models[] = {&mixture_model, &columns_model, &hexahedra_model, NULL};
  printf("%-12s %10s %10s %9s %9s\n", "model", "plain ms", "kernel ms", "x plain", "peak MB");
  for (const model *const *m = models; *m; m++) {
    if (!is_asked_for(r, (*m)->kernel.workload)) continue;
    problem p = (*m)->create(r->small ? (*m)->small : (*m)->large);
    timing t = time_entry(r, &(*m)->kernel, &p, scalar_row(*m, &p));
    double plain_ms = best_ms(call_plain, &(plain_call){*m, &p, NULL});
    printf("%-12s %10.3f %10.3f %9.2f %9.1f\n", (*m)->kernel.workload, plain_ms, t.ms,
           t.ms / plain_ms, t.bytes / 1e6);
    problem_destroy(&p);
  }
}

typedef struct {
  const application *a;
  const problem *p;
} loop_call;

static void call_loop(const void *data) {
  const loop_call *call = data;
  call->a->plain(call->p);
}

/* NaN without a C++ compiler. */
static double traced_ms(const request *r, int number, const problem *p, expected row) {
#ifdef BENCH_CXX
  const application_loops *loops = &loops_of_applications[number];
  if (r->small) insist(loops->traced.workload, fabs(loops->on_doubles(p) / row.value - 1), NULL);
  return time_entry(r, &loops->traced, p, row).ms;
#else
  (void)r, (void)number, (void)p, (void)row;
  return NAN;
#endif
}

void run_applications(const request *asked) {
  request sized = *asked;
  sized.is_gpu_size = !strcmp(asked->executor, "cuda");
  const request *r = &sized;
  const application *const applications[] = {APPLICATIONS, NULL};
  double kernel_logarithms = 0, traced_logarithms = 0, count = 0;
  printf("%-12s %10s %10s %9s %9s %10s %9s\n", "application", "plain ms", "kernel ms", "x plain",
         "peak MB", "traced ms", "x plain");
  for (int k = 0; applications[k]; k++) {
    const application *a = applications[k];
    const char *name = a->kernel.workload;
    if (!is_asked_for(r, name)) continue;
    expected row = expected_read(APPLICATIONS_EXPECTED, name, size_of(r));
    problem p = a->create(row.n);
    insist(name, fabs(a->plain(&p) / row.value - 1), NULL);
    timing t = time_entry(r, &a->kernel, &p, row);
    double plain_ms = best_ms(call_loop, &(loop_call){a, &p}), traced = traced_ms(r, k, &p, row);
    printf("%-12s %10.3f %10.3f %9.2f %9.1f %10.3f %9.2f\n", name, plain_ms, t.ms, t.ms / plain_ms,
           t.bytes / 1e6, traced, traced / plain_ms);
    kernel_logarithms += log(t.ms / plain_ms), traced_logarithms += log(traced / plain_ms), count++;
    problem_destroy(&p);
  }
  if (count > 1)
    printf("%-34s %9.2f %30.2f\n", "geometric mean", exp(kernel_logarithms / count),
           exp(traced_logarithms / count));
}

static void call_serial_springs(const void *data) {
  const plain_call *call = data;
  springs_on_any_mesh(call->p, call->gradient);
}

void run_meshes(const request *r) {
  const struct {
    const char *name;
    void (*change)(problem *p);
  } meshes[] = {{"ordered", NULL}, {"shuffled", springs_shuffle}, {"hub", springs_to_hub}};
  printf("%-12s %10s %10s %10s %9s\n", "mesh", "serial ms", "kernel ms", "first ms", "peak MB");
  for (size_t k = 0; k < sizeof meshes / sizeof *meshes; k++) {
    if (!is_asked_for(r, meshes[k].name)) continue;
    problem p = springs_create(row_of(r, "springs").n);
    if (meshes[k].change) meshes[k].change(&p);
    double *gradient = allocate(p.inputs, sizeof *gradient);
    double value = springs_on_any_mesh(&p, gradient);
    timing t = time_entry(r, kernel_of("springs"), &p, expected_of(&p, value, gradient));
    printf("%-12s %10.3f %10.3f %10.3f %9.1f\n", meshes[k].name,
           best_ms(call_serial_springs, &(plain_call){NULL, &p, gradient}), t.ms, t.first_ms,
           t.bytes / 1e6);
    free(gradient);
    problem_destroy(&p);
  }
}

/* No table has the long run's gradient, so forward mode checks it along the probe's direction. */
static void check_long_run(ad_tape *tape, const problem *p, int64_t steps, size_t budget,
                           double value, const double *gradient) {
  double *direction = allocate(p->n, sizeof *direction);
  for (int64_t k = 0; k < p->n; k++) direction[k] = golden(k) - 0.5;
  ad_tape_reset(tape);
  ad_real dual = burgers_checkpointed(tape, ad_array_dual(tape, ad_shape(p->n), p->x, direction),
                                      steps, budget);
  expected row = expected_of(p, ad_value(dual), gradient);
  row.probe = ad_tangent(dual);
  insist("the long run", expected_error(row, value, gradient, p->n), tape);
  free(direction);
}

void run_checkpoint(const request *r) {
  expected row = row_of(r, "burgers");
  int64_t steps = r->small ? 300 : 10000;
  size_t budget = r->small ? 2000000 : 256000000;
  problem p = burgers_create(row.n);
  timing whole = time_entry(r, kernel_of("burgers"), &p, row);

  ad_tape *tape =
      ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .executor = r->executor});
  double *gradient = allocate(p.n, sizeof *gradient);
  ad_array v = ad_array_borrow(tape, ad_shape(p.n), p.x, gradient);
  double value = swept(tape, burgers_checkpointed(tape, v, BURGERS_STEPS, budget / 4));
  insist("the short run", expected_error(row, value, gradient, p.n), tape);

  double start = omp_get_wtime();
  ad_tape_reset(tape);
  v = ad_array_borrow(tape, ad_shape(p.n), p.x, gradient);
  value = swept(tape, burgers_checkpointed(tape, v, steps, budget));
  double step_ms = 1e3 * (omp_get_wtime() - start) / (double)steps;
  double bytes = (double)ad_tape_peak_bytes(tape), whole_ms = whole.ms / BURGERS_STEPS;
  insist("the long run", isnan(value) ? value : 0, tape);
  check_long_run(tape, &p, steps, budget, value, gradient);

  printf("%-12s %7s %10s %9s %9s %10s\n", "burgers", "steps", "ms a step", "x whole", "peak MB",
         "budget MB");
  printf("%-12s %7d %10.4f %9.2f %9.1f\n", "whole", BURGERS_STEPS, whole_ms, 1.0,
         whole.bytes / 1e6);
  printf("%-12s %7lld %10.4f %9.2f %9.1f %10.1f\n", "checkpointed", (long long)steps, step_ms,
         step_ms / whole_ms, bytes / 1e6, (double)budget / 1e6);
  ad_tape_destroy(tape);
  free(gradient);
  problem_destroy(&p);
}

#define BY_HAND(name) name##_by_hand,
static double (*const by_hand[])(const problem *p, double *gradient) = {WORKLOADS(BY_HAND)};

typedef struct {
  int workload;
  const problem *p;
  double *gradient;
} hand_call;

static void call_by_hand(const void *data) {
  const hand_call *call = data;
  by_hand[call->workload](call->p, call->gradient);
}

/* Also times the baseline, whose result is the reference. */
static timing time_at_size(const request *r, int number, int64_t n, double *by_hand_ms) {
  problem p = workloads[number].create(n);
  double *gradient = allocate(p.inputs, sizeof *gradient), value = by_hand[number](&p, gradient);
  expected row = expected_of(&p, value, gradient);
  *by_hand_ms = best_ms(call_by_hand, &(hand_call){number, &p, gradient});
  free(gradient);
  timing t = time_entry(r, kernel_of(workloads[number].name), &p, row);
  problem_destroy(&p);
  return t;
}

void run_scaling(const request *r) {
  printf("%-12s %10s %10s %8s %9s %9s %9s %10s\n", "workload", "ms", "ms at 10x", "x time", "MB",
         "MB at 10x", "x memory", "by_hand's");
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    const char *name = workloads[k].name;
    if (!kernel_of(name) || !is_asked_for(r, name)) continue;
    bool is_square =
        k == WORKLOAD_cfl || k == WORKLOAD_springs || k == WORKLOAD_pairs || k == WORKLOAD_ocean;
    int64_t n = row_of(r, name).n, larger = is_square ? llround((double)n * sqrt(10)) : 10 * n;
    double hand_one, hand_ten;
    timing one = time_at_size(r, k, n, &hand_one), ten = time_at_size(r, k, larger, &hand_ten);
    printf("%-12s %10.3f %10.3f %8.2f %9.2f %9.2f %9.2f %10.2f\n", name, one.ms, ten.ms,
           ten.ms / one.ms, one.bytes / 1e6, ten.bytes / 1e6, ten.bytes / one.bytes,
           hand_ten / hand_one);
  }
}
