/* The largest wave speed of a shallow-water field, which limits a model's time step, and its
 * gradient: once in the scalar form, inside an OpenMP loop, and once as a kernel. */
#include <adfold/adfold.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIELDS = 3, REPETITIONS = 3, MAX_SIDE = 32768, MAX_THREADS = 1024, EXIT_USAGE = 2 };
static const double gravity = 9.81;

static const char usage[] =
    "usage: scripts/demo [OPTION]...   (installed, it is adfold-demo)\n"
    "Finds the largest wave speed of a shallow-water field, and its gradient.\n"
    "\n"
    "  --size N         the grid has N by N cells, of about 200 bytes each (default: 2000)\n"
    "  --threads N      (default: OpenMP's)\n"
    "  --executor NAME  for the kernel (default: cuda if it can run, else auto)\n"
    "  --help           print this\n";

/* The state is three arrays, one after the other: the depth h, and the discharges hu and hv. */
typedef struct {
  int64_t side, cells;
  ad_tape *tape;
  ad_real *active;   /* the scalar form's copy of the state */
  int64_t winner[2]; /* the row and column at which the kernel last found the maximum */
} model;

/* This one function serves both forms: its operands are numbers in one, and nodes in the other. */
static inline ad_real wave_speed(ad_real h, ad_real hu, ad_real hv) {
  ad_real flow = ad_div(ad_sqrt(ad_add(ad_square(hu), ad_square(hv))), h);
  return ad_add(flow, ad_sqrt(ad_mul(gravity, h)));
}

/* The next three are ad_objectives: they return the value, and write the gradient if asked. */

static double plain_loop(int64_t n, const double *state, double *gradient, void *data) {
  (void)gradient, (void)data;
  int64_t cells = n / FIELDS;
  const double *h = state, *hu = h + cells, *hv = hu + cells;
  double top = -INFINITY;
#pragma omp parallel for reduction(max : top)
  for (int64_t k = 0; k < cells; k++) {
    double speed = sqrt(hu[k] * hu[k] + hv[k] * hv[k]) / h[k] + sqrt(gravity * h[k]);
    top = speed > top ? speed : top;
  }
  return top;
}

static double scalar_form(int64_t n, const double *state, double *gradient, void *data) {
  model *m = data;
  ad_tape_reset(m->tape);
  if (ad_inputs(m->tape, n, state, m->active)) return NAN;

  const ad_real *h = m->active, *hu = h + m->cells, *hv = hu + m->cells;
  ad_real top = ad_constant(-INFINITY);
#pragma omp parallel for reduction(max : top)
  for (int64_t k = 0; k < m->cells; k++) top = ad_max(top, wave_speed(h[k], hu[k], hv[k]));

  if (gradient && (ad_backward(m->tape, top) || ad_adjoints(m->tape, n, m->active, gradient)))
    return NAN;
  return ad_value(top);
}

static double kernel_form(int64_t n, const double *state, double *gradient, void *data) {
  (void)n;
  model *m = data;
  ad_tape_reset(m->tape);
  ad_index i = ad_range(m->tape, 0, m->side), j = ad_range(m->tape, 0, m->side);
  ad_real cell[FIELDS];
  for (int64_t f = 0; f < FIELDS; f++) {
    ad_array field = ad_array_borrow(m->tape, ad_shape(m->side, m->side), state + f * m->cells,
                                     gradient ? gradient + f * m->cells : NULL);
    cell[f] = ad_at(field, i, j);
  }

  ad_real speed = wave_speed(cell[0], cell[1], cell[2]), top;
  if (ad_fold_loc(AD_MAX, 1, &speed, &top, m->winner, i, j)) return NAN;
  if (gradient && ad_backward(m->tape, top)) return NAN;
  return ad_value(top);
}

static _Noreturn void fail(const char *what, const char *why) {
  fprintf(stderr, "demo: %s: %s\n", what, why);
  exit(EXIT_FAILURE);
}

static void *allocate(int64_t count, size_t size) {
  void *memory = calloc((size_t)count, size);
  if (!memory) fail("out of memory", "choose a smaller --size");
  return memory;
}

/* Depths from 1 to 2 and discharges from -0.5 to 0.5, spread evenly by the golden ratio. */
static double *make_state(int64_t cells) {
  double *state = allocate(FIELDS * cells, sizeof *state), whole;
  for (int64_t k = 0; k < cells; k++)
    for (int64_t f = 0; f < FIELDS; f++) {
      double fraction = modf((double)(FIELDS * k + f + 1) * 0.6180339887498949, &whole);
      state[f * cells + k] = f == 0 ? 1 + fraction : fraction - 0.5;
    }
  return state;
}

typedef struct {
  double value, ms;
} timing;

/* The best of a few calls, after one that warms up. */
static timing measure(ad_objective f, model *m, const double *state, double *gradient) {
  timing best = {NAN, INFINITY};
  for (int call = 0; call <= REPETITIONS; call++) {
    double start = omp_get_wtime();
    best.value = f(FIELDS * m->cells, state, gradient, m);
    if (isnan(best.value)) fail("no gradient", ad_tape_message(m->tape));
    if (call > 0) best.ms = fmin(best.ms, 1e3 * (omp_get_wtime() - start));
  }
  return best;
}

static void show_maximum(const model *m, double top, const double *state, const double *gradient) {
  static const char *const names[FIELDS] = {"h", "hu", "hv"};
  int64_t cell = m->winner[0] * m->side + m->winner[1], nonzero = 0;
  printf("\nThe largest wave speed is %.15g, at row %" PRId64 ", column %" PRId64 ":\n", top,
         m->winner[0], m->winner[1]);
  for (int64_t f = 0; f < FIELDS; f++)
    printf("  %-2s = %12.9f   adjoint %15.12f\n", names[f], state[f * m->cells + cell],
           gradient[f * m->cells + cell]);
  for (int64_t k = 0; k < FIELDS * m->cells; k++) nonzero += gradient[k] != 0;
  printf("%" PRId64 " of the %" PRId64 " adjoints are not zero.\n", nonzero, FIELDS * m->cells);
}

/* Returns whether the forms agree with each other and with finite differences. */
static bool show_checks(model *m, const double *state, const double *scalar, const double *kernel) {
  double distance = 0;
  for (int64_t k = 0; k < FIELDS * m->cells; k++) distance += fabs(scalar[k] - kernel[k]);
  printf("\nThe gradients of the two forms differ by %.1e in all.\n", distance);

  ad_gradient_report check;
  if (ad_check_objective(kernel_form, FIELDS * m->cells, state, NULL, &check, m))
    fail("the finite-difference check failed", check.message);
  printf("The finite-difference check of the kernel's gradient:\n  %s\n", check.message);
  return distance < 1e-12;
}

static void show_time(const char *name, timing own, timing plain) {
  printf("  %-34s %9.2f ms %7.2f x\n", name, own.ms, own.ms / plain.ms);
}

static int64_t whole_number(const char *flag, const char *text, int64_t most) {
  char *end;
  int64_t number = strtoll(text, &end, 10);
  if (!*end && number >= 1 && number <= most) return number;
  fprintf(stderr, "demo: %s '%s' is not a whole number from 1 to %" PRId64 "\n", flag, text, most);
  exit(EXIT_USAGE);
}

static void parse(int argc, char **argv, int64_t *side, ad_tape_options *options) {
  static const struct option flags[] = {{"size", required_argument, NULL, 's'},
                                        {"threads", required_argument, NULL, 't'},
                                        {"executor", required_argument, NULL, 'e'},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  int flag;
  while ((flag = getopt_long(argc, argv, "h", flags, NULL)) != -1 && flag != '?' && flag != 'h') {
    if (flag == 's') *side = whole_number("--size", optarg, MAX_SIDE);
    if (flag == 't') options->threads = (int)whole_number("--threads", optarg, MAX_THREADS);
    if (flag == 'e') options->executor = optarg;
  }
  if (flag == -1 && optind == argc) return;
  if (flag == -1) fprintf(stderr, "demo: '%s' is not an option\n", argv[optind]);
  fputs(usage, flag == 'h' ? stdout : stderr);
  exit(flag == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
}

/* A tape on the executor that was asked for, or else on the GPU if there is one. */
static ad_tape *make_tape(ad_tape_options options) {
  bool chosen = options.executor;
  if (!chosen) options.executor = "cuda";
  ad_tape *tape = ad_tape_create(&options);
  if (!chosen && !ad_tape_executor(tape)) {
    ad_tape_destroy(tape);
    options.executor = "auto";
    tape = ad_tape_create(&options);
  }
  if (!ad_tape_executor(tape)) fail(options.executor, ad_tape_message(tape));
  return tape;
}

int main(int argc, char **argv) {
  int64_t side = 2000;
  ad_tape_options options = {.size = sizeof options, .threads = omp_get_max_threads()};
  parse(argc, argv, &side, &options);
  omp_set_num_threads(options.threads);

  model m = {.side = side, .cells = side * side, .tape = make_tape(options)};
  printf("Shallow water on %" PRId64 " x %" PRId64 " cells. Threads: %d. Executor: %s.\n", side,
         side, options.threads, ad_tape_executor(m.tape));
  double *state = make_state(m.cells);
  double *by_scalar = allocate(FIELDS * m.cells, sizeof *by_scalar);
  double *by_kernel = allocate(FIELDS * m.cells, sizeof *by_kernel);
  m.active = allocate(FIELDS * m.cells, sizeof *m.active);

  timing plain = measure(plain_loop, &m, state, NULL);
  timing scalar = measure(scalar_form, &m, state, by_scalar);
  timing kernel = measure(kernel_form, &m, state, by_kernel);
  show_maximum(&m, kernel.value, state, by_kernel);
  bool right = show_checks(&m, state, by_scalar, by_kernel) &&
               fabs(scalar.value - plain.value) + fabs(kernel.value - plain.value) < 1e-12;

  printf("\nThe best of %d, from plain arrays in host memory to the same:\n", REPETITIONS);
  show_time("plain loop, value only", plain, plain);
  show_time("scalar form, value and gradient", scalar, plain);
  show_time("kernel, value and gradient", kernel, plain);

  free(m.active);
  free(by_kernel);
  free(by_scalar);
  free(state);
  ad_tape_destroy(m.tape);
  if (!right) fail("the results disagree", "this is a fault in adfold; please report it");
  return EXIT_SUCCESS;
}
