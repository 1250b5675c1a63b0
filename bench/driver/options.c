/* See options.h. */
#include "options.h"

#include <getopt.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "peers/peers.h"

enum { MAX_THREADS = 1024 };

static const char usage[] =
    "usage: scripts/bench [OPTION]...\n"
    "Times the workloads beside gradients written by hand, and checks every result.\n"
    "A LIST is separated by commas.\n"
    "\n"
    "  --size SIZE      small, cpu (the default) or gpu\n"
    "  --workload LIST  max, cfl, rosenbrock, lse, fit, springs, pairs, burgers, ocean, pendulum\n"
    "                   (default: all)\n"
    "  --form LIST      scalar, cxx, fortran, loop, kernel, traced, python, or the peers adept\n"
    "                   and jax (default: adfold's own; at size gpu, kernel and traced)\n"
    "  --executor LIST  for kernels: auto, simd, jit, cuda or reference\n"
    "                   (default: $ADFOLD_EXECUTOR, or auto; at size gpu, cuda)\n"
    "  --threads LIST   thread counts (default: OpenMP's)\n"
    "  --expected FILE  the right results (default: bench/expected.csv)\n"
    "  --csv            print only CSV\n"
    "  --help           print this\n"
    "\n"
    "The exit status is 1 if a result is wrong or a run fails, and 2 for a bad option.\n";

__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("bench: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("; see --help\n", stderr);
  va_end(arguments);
  exit(EXIT_USAGE);
}

static int position(const list *l, const char *item) {
  for (int k = 0; k < l->count; k++)
    if (!strcmp(l->items[k], item)) return k;
  return -1;
}

static void append(const char *flag, list *l, char *text) {
  for (char *item; (item = strsep(&text, ","));) {
    if (!*item) refuse("%s has an empty item", flag);
    if (position(l, item) >= 0) continue;
    if (l->count == MAX_CHOICES) refuse("%s has more than %d items", flag, MAX_CHOICES);
    l->items[l->count++] = item;
  }
}

static int choose(const char *flag, const list *known, const char *item) {
  int found = position(known, item);
  if (found >= 0) return found;
  fprintf(stderr, "bench: %s '%s' is unknown; choose from", flag, item);
  for (int k = 0; k < known->count; k++) fprintf(stderr, "%s %s", k ? "," : "", known->items[k]);
  fputc('\n', stderr);
  exit(EXIT_USAGE);
}

static void settle_workloads(options *o) {
  list known = {0};
  for (int k = 0; k < WORKLOAD_COUNT; k++) known.items[known.count++] = workloads[k].name;
  for (int k = 0; k < o->workloads.count; k++) choose("--workload", &known, o->workloads.items[k]);

  /* The serial workload has no size gpu. */
  bool gpu = !strcmp(o->size, "gpu");
  if (gpu && position(&o->workloads, "pendulum") >= 0) refuse("pendulum has no size gpu");
  if (o->workloads.count) return;
  for (int k = 0; k < WORKLOAD_COUNT; k++)
    if (!gpu || k != WORKLOAD_pendulum) o->workloads.items[o->workloads.count++] = known.items[k];
}

static void settle_forms(options *o, const list *asked) {
  const form *all[MAX_CHOICES];
  list known = {0};
  for (const form *const *f = forms; *f; f++) {
    all[known.count] = *f;
    known.items[known.count++] = (*f)->name;
    bool by_default = (*f)->uses_executor || strcmp(o->size, "gpu") != 0;
    if (!asked->count && by_default) o->forms[o->form_count++] = *f;
  }
  for (const form *const *f = peers; *f; f++) {
    all[known.count] = *f;
    known.items[known.count++] = (*f)->name;
  }
  for (int k = 0; k < asked->count; k++) {
    const form *f = all[choose("--form", &known, asked->items[k])];
    if (!f->entries)
      refuse("%s is not installed; docs/dev/benchmark.md says how to get it", f->name);
    o->forms[o->form_count++] = f;
  }
}

/* The library knows its executors, and which of them can run here. */
static void settle_executors(options *o) {
  bool needed = o->executors.count > 0;
  for (int k = 0; k < o->form_count; k++) needed |= o->forms[k]->uses_executor;
  if (!o->executors.count) {
    const char *name = getenv("ADFOLD_EXECUTOR");
    if (!name || !*name) name = strcmp(o->size, "gpu") ? "auto" : "cuda";
    o->executors.items[o->executors.count++] = name;
  }
  for (int k = 0; needed && k < o->executors.count; k++) {
    const char *name = o->executors.items[k];
    ad_tape *tape =
        ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .executor = name});
    if (!ad_tape_executor(tape)) refuse("--executor '%s': %s", name, ad_tape_message(tape));
    ad_tape_destroy(tape);
  }
}

static void settle_threads(options *o, const list *asked) {
  if (!asked->count) o->threads[o->thread_count++] = omp_get_max_threads();
  for (int k = 0; k < asked->count; k++) {
    char *end;
    long threads = strtol(asked->items[k], &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
      refuse("--threads '%s' is not a whole number from 1 to %d", asked->items[k], MAX_THREADS);
    o->threads[o->thread_count++] = (int)threads;
  }
}

options options_parse(int argc, char **argv) {
  static const struct option flags[] = {{"size", required_argument, NULL, 's'},
                                        {"workload", required_argument, NULL, 'w'},
                                        {"form", required_argument, NULL, 'f'},
                                        {"executor", required_argument, NULL, 'e'},
                                        {"threads", required_argument, NULL, 't'},
                                        {"expected", required_argument, NULL, 'x'},
                                        {"csv", no_argument, NULL, 'c'},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  options o = {.size = "cpu", .expected_path = BENCH_FOLDER "/expected.csv"};
  list form_names = {0}, threads = {0};
  for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
    switch (flag) {
      case 's':
        o.size = optarg;
        break;
      case 'w':
        append("--workload", &o.workloads, optarg);
        break;
      case 'f':
        append("--form", &form_names, optarg);
        break;
      case 'e':
        append("--executor", &o.executors, optarg);
        break;
      case 't':
        append("--threads", &threads, optarg);
        break;
      case 'x':
        o.expected_path = optarg;
        break;
      case 'c':
        o.csv = true;
        break;
      case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
      default:
        refuse("bad option");
    }
  }
  if (optind < argc) refuse("'%s' is not an option", argv[optind]);
  choose("--size", &(list){3, {"small", "cpu", "gpu"}}, o.size);
  settle_workloads(&o);
  settle_forms(&o, &form_names);
  settle_executors(&o);
  settle_threads(&o, &threads);
  return o;
}
