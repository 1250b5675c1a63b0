/* Problems that are not among the workloads, for the extra measurements and their tests. */
#ifndef ADFOLD_BENCH_MODELS_H
#define ADFOLD_BENCH_MODELS_H

#include <math.h>

#include "lending.h"
#include "trial.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One function, written three ways. */
typedef struct {
  int64_t small, large; /* sizes */
  problem (*create)(int64_t n);
  double (*plain)(const problem *p); /* the value, on doubles and one thread */
  ad_function scalar;                /* its data is the problem */
  form_entry kernel;
} model;

extern const model mixture_model, columns_model, hexahedra_model;

/* Change the mesh of `springs`: number its nodes and edges at random, or tie every edge to node 0.
 */
void springs_shuffle(problem *p);
void springs_to_hub(problem *p);

/* The value and gradient of `springs`, in a loop that assumes nothing of the mesh. */
double springs_on_any_mesh(const problem *p, double *gradient);

/* The result of `burgers` after any number of steps from `v`, in a checkpointed loop. */
ad_real burgers_checkpointed(ad_tape *tape, ad_array v, int64_t steps, size_t budget);

/* The row that a right result would have in expected.csv. */
expected expected_of(const problem *p, double value, const double *gradient);

/* The value that a sweep from `result` belongs to, or NaN if it fails. */
static inline double swept(ad_tape *tape, ad_real result) {
  return ad_backward(tape, result) == AD_OK ? ad_value(result) : (double)NAN;
}

#ifdef __cplusplus
}
#endif

#endif
