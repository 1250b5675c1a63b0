/* A user's program, for tests that need a process and an environment of their own. It takes one
 * gradient twice on one tape, with a reset between, and prints a line for each: "right" and the
 * executor, or the error. An argument is the name of a primitive to use in the kernel. USER_ALSO
 * lists what else it does. */
#include <adfold/adfold.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 300, HOT_POINTS = 1 << 25 };

static double twice(const double *x, void *data) {
  (void)data;
  return 2 * x[0];
}

static void twice_partial(const double *x, double value, double *partials, void *data) {
  (void)x, (void)value, (void)data;
  partials[0] = 2;
}

/* The sum of scale * sqrt(2 x[i]) + 0.25 x[i] x[0], where x[i] = 2 (i + 1)^2. All of it is exact.
 */
static const char *evaluate(ad_tape *tape, const char *name) {
  static double values[COUNT], gradient[COUNT];
  double squares = 0, roots = 0;
  for (int k = 0; k < COUNT; k++) {
    values[k] = 2.0 * (k + 1) * (k + 1);
    squares += values[k];
    roots += 2.0 * (k + 1);
  }
  ad_primitive primitive = {sizeof primitive, name, 1, twice, twice_partial, NULL, NULL};
  ad_real scale = ad_input(tape, 1.5);
  ad_array x = ad_array_input(tape, ad_shape(COUNT), values, gradient);
  ad_index i = ad_range(tape, 0, COUNT);
  ad_real element = ad_at(x, i);
  ad_real root = ad_sqrt(name ? ad_primitive_call(&primitive, &element) : ad_mul(2, element));
  ad_real term = ad_add(ad_mul(scale, root), ad_mul(ad_mul(0.25, element), ad_at(x, 0)));
  ad_real total = ad_fold(AD_SUM, term, i);
  double sum = 0;
  ad_status status = ad_backward(tape, total);
  if (status == AD_OK) status = ad_plain_reduce_float64(tape, AD_SUM, COUNT, values, NULL, &sum);
  if (status != AD_OK) return ad_status_name(status);

  bool right = ad_value(total) == 1.5 * roots + 0.5 * squares && ad_adjoint(tape, scale) == roots &&
               sum == squares;
  for (int k = 0; k < COUNT; k++) {
    double expected = 0.75 / (k + 1) + 0.5 + (k == 0 ? 0.25 * squares : 0);
    right = right && fabs(gradient[k] - expected) <= 1e-14 * expected;
  }
  return right ? "right" : "wrong";
}

static void report(ad_tape *tape, const char *name) {
  ad_tape_reset(tape);
  const char *outcome = evaluate(tape, name);
  printf("%s: %s\n", outcome,
         *ad_tape_message(tape) ? ad_tape_message(tape) : ad_tape_executor(tape));
  fflush(stdout);
}

/* A kernel that does enough work at once to be compiled. */
static bool run_hot_kernel(ad_tape *tape) {
  ad_tape_reset(tape);
  ad_tape_explain(tape, true);
  ad_index i = ad_range(tape, 0, HOT_POINTS);
  ad_real term = ad_min(ad_mul(ad_index_value(i), 0.5), 3);
  if (ad_value(ad_fold(AD_SUM, term, i)) != 3 * (double)HOT_POINTS - 10.5) abort();
  return strstr(ad_tape_explanation(tape), "not yet") != NULL;
}

/* Prints how the hot kernel ran: at once, or when the executor has settled that. */
static void report_hot_kernel(ad_tape *tape, bool settles) {
  for (int tries = 0; run_hot_kernel(tape) && settles && tries < 1000; tries++) usleep(100000);
  const char *way = strchr(ad_tape_explanation(tape), '\n') + 1;
  printf("%.*s\n", (int)strcspn(way, "\n"), way);
  fflush(stdout);
}

static bool also(const char *what) {
  const char *setting = getenv("USER_ALSO");
  return setting && strstr(setting, what);
}

/* This is what cudaDeviceReset does: it ends this process's context. */
static void reset_context(void) {
  int (*reset)(int);
  *(void **)&reset = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDevicePrimaryCtxReset_v2");
  if (!reset || reset(0) != 0) abort();
}

/* Stands for a compiler that fails if SIGCHLD is ignored. A shell would reset that itself. */
static int act_as_compiler(char **arguments) {
  arguments[0] = getenv("USER_AS_COMPILER");
  return signal(SIGCHLD, SIG_DFL) == SIG_IGN || execvp(arguments[0], arguments) != 0;
}

int main(int count, char **arguments) {
  if (count > 2) return act_as_compiler(arguments);
  const char *name = count > 1 ? arguments[1] : NULL;
  if (also("ignores SIGCHLD")) signal(SIGCHLD, SIG_IGN);
  ad_tape *tape = ad_tape_create(NULL);
  bool is_hot = also("gets hot");
  if (is_hot)
    report_hot_kernel(tape, false);
  else
    report(tape, name);
  while (also("waits for the file") && access("started", F_OK) != 0) usleep(1000);

  if (also("resets the context")) reset_context();
  pid_t child = also("forks") ? fork() : 0;
  if (also("makes another tape")) {
    ad_tape_destroy(tape);
    tape = ad_tape_create(NULL);
  }
  if (child == 0 && is_hot) report_hot_kernel(tape, also("settles"));
  if (child == 0 && !is_hot) report(tape, name);
  ad_tape_destroy(tape);
  if (child == 0 && also("forks") && !is_hot) _exit(0);
  int outcome = 0;
  return child < 0 || (child > 0 && (waitpid(child, &outcome, 0) != child || outcome != 0));
}
