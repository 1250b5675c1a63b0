/* The GPU kernel for some of a plan's effects. Its threads never talk to each other: each takes
 * every so-manyth point, in order, and writes its own partial results. So every run gives the same
 * bits. */
#ifndef ADFOLD_EXECUTORS_CUDA_SOURCE_H
#define ADFOLD_EXECUTORS_CUDA_SOURCE_H

#include "executors/executor.h"

typedef enum adf_gpu_form {
  /* The chosen effects at each point. Totals go to `scratch`, by total and then by thread. */
  ADF_GPU_POINTWISE,
  /* One store, joined first over the `reduced` axes, by `parts` threads for each element. With
   * several, their results go to `scratch`, by part and then by element. */
  ADF_GPU_REDUCING,
  /* One store, whose element and value at each point go to `scratch`, as an adf_staged. */
  ADF_GPU_STAGING
} adf_gpu_form;

typedef struct adf_staged {
  int64_t element;
  double value;
} adf_staged;

typedef struct adf_gpu_kernel {
  const adf_program *program;
  adf_box box;
  adf_gpu_form form;
  const int32_t *effects;
  int32_t effect_count;
  int64_t first, count; /* the points of the box to run, unless it is reducing */
  unsigned reduced;     /* a bit for each axis */
  int64_t threads, parts;
  void *scratch;
} adf_gpu_kernel;

ad_status adf_gpu_run(adf_engine *engine, const adf_gpu_kernel *kernel);

static inline const char *adf_gpu_type_name(adf_type type) {
  return type == ADF_FLOAT64 ? "double" : type == ADF_INT32 ? "int" : "whole";
}

/* One argument of a kernel. */
typedef union adf_gpu_word {
  int64_t n;
  double x;
  const void *p;
} adf_gpu_word;

/* Runs a kernel of the library's own, whose text follows the preamble of all kernels. */
ad_status adf_gpu_run_text(adf_engine *engine, const char *text, int64_t threads,
                           adf_gpu_word *words);

/* Joins `count` totals into `joined` ones, each of every `joined`-th. */
ad_status adf_gpu_join(adf_engine *engine, adf_code code, const adf_total *totals, int64_t count,
                       adf_total *results, int64_t joined);

#endif
