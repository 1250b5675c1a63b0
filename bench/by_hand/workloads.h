/* The ten workloads of docs/dev/benchmark.md in C11: their inputs, their plain values, and their
 * gradients written by hand. main.c has the compiler line. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include <stdint.h>

enum { BURGERS_STEPS = 100, OCEAN_LEVELS = 16 };

/* One workload at one size. Fields that a workload does not use are zero. */
typedef struct {
  int64_t n;
  int64_t inputs;  /* the length of x, and of the gradient */
  double *x;       /* the differentiated inputs, one whole array after the other */
  double *t, *y;   /* fit: the data */
  int64_t data;    /* the length of each */
  int64_t edges;   /* springs, ocean: edge e joins node a[e] to node b[e] */
  int32_t *a, *b;  /* a is sorted, and a[e] < b[e] <= a[e] + reach */
  int64_t reach;   /* the mesh's bandwidth: all that the gradients assume of it */
  int32_t *depth;  /* ocean: the wet levels of each cell */
  double *scratch; /* work space, for the OpenMP thread count in force at creation */
  int on_device;   /* x, t, y and the gradient are in a GPU's memory */
} problem;

/* NAME_create makes the inputs, and exits if memory runs out. NAME_plain is the value as a user
 * would first write it, on one thread. NAME_by_hand returns the value and overwrites the whole
 * gradient, on OpenMP's threads. Neither of the last two allocates. The gradient is
 * written fastest if it comes from `allocate`. */
#define WORKLOADS(X) \
  X(max) X(cfl) X(rosenbrock) X(lse) X(fit) X(springs) X(pairs) X(burgers) X(ocean) X(pendulum)

#define DECLARE_WORKLOAD(name)           \
  problem name##_create(int64_t n);      \
  double name##_plain(const problem *p); \
  double name##_by_hand(const problem *p, double *gradient);
WORKLOADS(DECLARE_WORKLOAD)
#undef DECLARE_WORKLOAD

void problem_destroy(problem *p);

/* The fractional part of (k + 1) times the golden ratio: the source of every input. */
double golden(int64_t k);

/* Memory on a cache-line boundary, to be given to free. Exits if there is none. */
void *allocate(int64_t count, int64_t size);

/* The length of a ring buffer in springs and ocean: a power of two that spans so many reaches. */
static inline int64_t ring_nodes(int64_t reach, int64_t reaches) {
  int64_t nodes = 1;
  while (nodes < reaches * reach) nodes *= 2;
  return nodes;
}

/* A row of expected.csv. */
typedef struct {
  int64_t n;
  double value, norm, probe;
} expected;

/* Reads one row. Exits if the file or the row is missing. */
expected expected_read(const char *path, const char *workload, const char *size);

/* The largest relative error among the value, the gradient's norm and its probe, or NaN. */
double expected_error(expected row, double value, const double *gradient, int64_t inputs);

#endif
