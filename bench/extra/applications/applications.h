/* Six kinds of computation that are common in practice, each as a kernel and as a plain OpenMP
 * loop.
 * ../applications.py has the same in JAX, and writes their sizes and results to ../expected.csv. */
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

#define APPLICATIONS_EXPECTED BENCH_FOLDER "/extra/expected.csv"

#ifdef __cplusplus
}
#endif

#endif
