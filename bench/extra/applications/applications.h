/* Six kinds of computation that are common in practice, each as a kernel, as a plain OpenMP loop,
 * and as loops that run on double or are traced. ../applications.py has the same in JAX, and writes
 * their sizes and results to ../expected.csv. */
#ifndef ADFOLD_BENCH_APPLICATIONS_H
#define ADFOLD_BENCH_APPLICATIONS_H

#include "../models/models.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  problem (*create)(int64_t n);
  double (*plain)(const problem *p); /* the value, on doubles and OpenMP's threads */
  form_entry kernel;
} application;

extern const application seismic_application, euler_application, conjugate_application,
    network_application, clusters_application, gaussians_application;

#define APPLICATIONS                                                                      \
  &seismic_application, &euler_application, &conjugate_application, &network_application, \
      &clusters_application, &gaussians_application

/* The same six, in the same order, from ../../cxx/applications.cpp. They are there only with a C++
 * compiler. */
typedef struct {
  double (*on_doubles)(const problem *p); /* the value, on one thread */
  form_entry traced;
} application_loops;

extern const application_loops loops_of_applications[];

enum { SEISMIC_STEPS = 10, SEISMIC_HALO = 2 };
enum { EULER_STEPS = 4, EULER_FIELDS = 4 };
#define EULER_GAS 1.4
#define EULER_RATIO 0.1 /* of the time step to a cell's width */
enum { CONJUGATE_ITERATIONS = 20 };
enum { NETWORK_LAYERS = 3, NETWORK_WIDEST = 256 };
extern const int network_widths[NETWORK_LAYERS + 1];
enum { CLUSTERS_CENTRES = 32, CLUSTERS_DIMENSIONS = 8 };
enum { GAUSSIANS_COMPONENTS = 16, GAUSSIANS_DIMENSIONS = 20 };

#define APPLICATIONS_EXPECTED BENCH_FOLDER "/extra/expected.csv"

#ifdef __cplusplus
}
#endif

#endif
