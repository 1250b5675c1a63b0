/* Measurements beyond the workloads' table: other kernels, other meshes, long runs, larger sizes
 * and the first call of an executor that compiles. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "extra.h"

enum { EXIT_USAGE = 2 };

#define NINE "max cfl rosenbrock lse fit springs pairs burgers ocean"

static const struct {
  const char *name, *cases, *about;
  void (*run)(const request *r);
} parts[] = {
    {"applications", "seismic euler conjugate network clusters gaussians",
     "six common kinds of kernel, beside OpenMP loops", run_applications},
    {"models", "mixture columns hexahedra", "other kernels, beside their plain loops", run_models},
    {"meshes", "ordered shuffled hub", "springs on other meshes", run_meshes},
    {"checkpoint", "burgers", "10,000 steps in 256 MB", run_checkpoint},
    {"scaling", NINE, "ten times the work", run_scaling},
    {"compiling", NINE, "a first call on jit or cuda, with an empty cache and a full one",
     run_compiling},
    {"first-call", NINE, NULL, run_first_call}, /* serves `compiling` */
};
enum { PART_COUNT = sizeof parts / sizeof *parts };

static int usage(FILE *stream, int status) {
  fputs(
      "usage: extra [--executor NAME] [--small] [--explain] PART [CASE]\n"
      "  --executor  auto (the default), simd, jit, cuda or reference\n"
      "  --small     sizes that only check the results\n"
      "  --explain   print the passes of each kernel\n"
      "OMP_NUM_THREADS sets the threads. The parts, and their cases:\n",
      stream);
  for (int k = 0; k < PART_COUNT; k++)
    if (parts[k].about)
      fprintf(stream, "  %-12s %s (%s)\n", parts[k].name, parts[k].about, parts[k].cases);
  return status;
}

static bool has_word(const char *words, const char *word) {
  for (size_t length; *words; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    if (length == strlen(word) && !strncmp(words, word, length)) return true;
  }
  return false;
}

int main(int argc, char **argv) {
  const struct option options[] = {{"executor", required_argument, NULL, 'e'},
                                   {"small", no_argument, NULL, 's'},
                                   {"explain", no_argument, NULL, 'x'},
                                   {"help", no_argument, NULL, 'h'},
                                   {0}};
  request r = {.executor = "auto"};
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    if (option == 'h') return usage(stdout, EXIT_SUCCESS);
    if (option == '?') return usage(stderr, EXIT_USAGE);
    if (option == 'e') r.executor = optarg;
    r.small |= option == 's';
    r.explain |= option == 'x';
  }
  if (optind == argc || argc - optind > 2) return usage(stderr, EXIT_USAGE);
  r.only = argv[optind + 1];
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int k = 0; k < PART_COUNT; k++) {
    if (strcmp(parts[k].name, argv[optind]) != 0) continue;
    if (r.only && !has_word(parts[k].cases, r.only)) break;
    parts[k].run(&r);
    return EXIT_SUCCESS;
  }
  return usage(stderr, EXIT_USAGE);
}
