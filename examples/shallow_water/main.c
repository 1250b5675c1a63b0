/* Finds the sea bed that makes the largest wave along a shore as small as it can be: checks the
 * gradient by finite differences, hands it to NLopt's L-BFGS, and draws the result. */
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <nlopt.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "coast.h"
#include "pictures.h"

enum { MIN_ROWS = 12, MAX_ROWS = 6000, MAX_RUNS = 100000, EXIT_USAGE = 2 };

/* The best bed levels many peaks, and a max has a kink wherever two are level. So the search
 * starts on a logsumexp of this many metres, and sharpens it until it is the exact max. */
static const double softness[] = {0.05, 0.015, 0};
enum { STAGES = sizeof softness / sizeof *softness };

static const char usage[] =
    "usage: scripts/shallow-water [OPTION]...\n"
    "Shapes a sea bed to minimise the largest wave along a shore. Writes shallow_water.png and\n"
    "shallow_water.txt in the current folder.\n"
    "\n"
    "  --size N   cells along the shore; the time grows as N^3 (default: 84)\n"
    "  --runs N   about how many gradients in each of three stages (default: 10)\n"
    "  --help     print this\n";

static team members;

__attribute__((format(printf, 2, 3))) static void say(FILE *stream, const char *format, ...) {
  if (members.rank != 0) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stream, format, arguments);
  va_end(arguments);
  fflush(stream);
}

static _Noreturn void fail(const char *what, const char *why) {
  say(stderr, "shallow_water: %s: %s\n", what, why);
  team_leave(EXIT_FAILURE);
}

static void check_gradient(coast *c, const double *mounds) {
  ad_check_options options = {.size = sizeof options, .entries = 1, .directions = 1};
  ad_gradient_report check;
  ad_status status = ad_check_objective(coast_cost, MOUNDS, mounds, &options, &check, c);
  if (c->status) fail("the model failed", ad_tape_message(c->tape));
  if (status || check.verdict > AD_CHECK_KINK) fail("the gradient is not borne out", check.message);
  say(stdout, "The finite-difference check, in %" PRId64 " runs:\n  %s\n", check.evaluations,
      check.message);
}

typedef struct {
  coast *coast;
  int runs;
  double start;
  double best_cost, best[MOUNDS];
} search;

static double objective(unsigned n, const double *mounds, double *gradient, void *data) {
  search *s = data;
  coast *c = s->coast;
  double cost = coast_cost(n, mounds, gradient, c);
  if (c->status) fail("the model failed", ad_tape_message(c->tape));
  if (!isfinite(cost)) fail("the model failed", "the water's height is not finite");
  bool is_best = cost < s->best_cost;
  if (is_best) {
    s->best_cost = cost;
    memcpy(s->best, mounds, sizeof s->best);
  }
  say(stdout, "%5d %10.3f %9.4f %13.4f %8.1f%s\n", ++s->runs, c->softness, cost, c->largest,
      omp_get_wtime() - s->start, is_best ? "" : "  (stepped too far)");
  return cost;
}

static void optimise(coast *c, int runs, double *mounds) {
  search s = {.coast = c, .start = omp_get_wtime()};
  nlopt_opt optimiser = nlopt_create(NLOPT_LD_LBFGS, MOUNDS);
  if (!optimiser) fail("NLopt", "out of memory");
  nlopt_set_min_objective(optimiser, objective, &s);
  nlopt_set_lower_bounds1(optimiser, -mound_limit);
  nlopt_set_upper_bounds1(optimiser, mound_limit);
  nlopt_set_maxeval(optimiser, runs);
  nlopt_set_vector_storage(optimiser, 20);

  say(stdout, "\n%5s %10s %9s %13s %8s\n", "run", "softness", "cost", "largest (m)", "seconds");
  for (int stage = 0; stage < STAGES; stage++) {
    c->softness = softness[stage];
    s.best_cost = INFINITY;
    double cost;
    nlopt_result result = nlopt_optimize(optimiser, mounds, &cost);
    /* A line search that gives up at a kink is a plain NLOPT_FAILURE, and its best point stands. */
    if (result == NLOPT_INVALID_ARGS || result == NLOPT_OUT_OF_MEMORY)
      fail("NLopt", nlopt_result_to_string(result));
    memcpy(mounds, s.best, sizeof s.best);
  }
  nlopt_destroy(optimiser);
}

static double *survey(coast *c, const double *mounds) {
  double *maps = calloc((size_t)(MAPS * c->model.rows * c->model.columns), sizeof *maps);
  if (!maps) fail("out of memory", "choose a smaller --size");
  if (coast_survey(c, mounds, maps)) fail("the model failed", ad_tape_message(c->tape));
  return maps;
}

static int whole_number(const char *flag, const char *text, int least, int most) {
  char *end;
  long number = strtol(text, &end, 10);
  if (!*end && number >= least && number <= most) return (int)number;
  say(stderr, "shallow_water: %s '%s' is not a whole number from %d to %d\n", flag, text, least,
      most);
  team_leave(EXIT_USAGE);
}

static void parse(int argc, char **argv, int *rows, int *runs) {
  static const struct option flags[] = {{"size", required_argument, NULL, 's'},
                                        {"runs", required_argument, NULL, 'r'},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  int flag;
  while ((flag = getopt_long(argc, argv, "h", flags, NULL)) == 's' || flag == 'r') {
    if (flag == 's') *rows = whole_number("--size", optarg, MIN_ROWS, MAX_ROWS);
    if (flag == 'r') *runs = whole_number("--runs", optarg, 1, MAX_RUNS);
  }
  if (flag == -1 && optind == argc) return;
  say(flag == 'h' ? stdout : stderr, "%s", usage);
  team_leave(flag == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
}

int main(int argc, char **argv) {
  members = team_join();
  int rows = 84, runs = 10;
  parse(argc, argv, &rows, &runs);
  if (rows < members.size) fail("there are more processes than rows", "choose a larger --size");

  coast c = coast_on_grid(rows, members, ad_tape_create(NULL));
  if (team_share(c.tape)) fail("no team", ad_tape_message(c.tape));
  if (!ad_tape_executor(c.tape)) fail("no executor", ad_tape_message(c.tape));
  say(stdout,
      "A wave of %g m crosses %" PRId64 " x %d cells in %" PRId64
      " steps. The design has %d mounds.\n"
      "Processes: %d. Threads: %d. Executor: %s.\n\n",
      c.model.wave_height, c.model.columns, rows, model_steps(&c.model), MOUNDS, members.size,
      omp_get_max_threads(), ad_tape_executor(c.tape));

  double mounds[MOUNDS] = {0};
  check_gradient(&c, mounds);
  double *before = survey(&c, mounds), largest_before = c.largest;
  optimise(&c, runs, mounds);
  double *after = survey(&c, mounds);
  say(stdout, "\nThe largest wave along the shore falls from %.3f m to %.3f m.\n", largest_before,
      c.largest);
  say(stdout, "The tape held at most %.1f MB.\n", (double)ad_tape_peak_bytes(c.tape) / 1e6);

  const char *fault = members.rank == 0 ? draw_pictures(&c.model, before, after) : NULL;
  if (fault) fail("cannot write the pictures in this folder", fault);
  say(stdout, "The pictures are in shallow_water.png.\n");
  free(after);
  free(before);
  ad_tape_destroy(c.tape);
  team_leave(EXIT_SUCCESS);
}
