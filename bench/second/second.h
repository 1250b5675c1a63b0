/* The benchmark of second derivatives and sparse Jacobians. */
#ifndef ADFOLD_BENCH_SECOND_SECOND_H
#define ADFOLD_BENCH_SECOND_SECOND_H

#include "trial.h"

/* From now on a workload's inputs carry this direction, which lies as the problem's x does, and its
 * "gradient" is the product with the Hessian. Scalars take theirs from the copy on the host. Nulls
 * bring the gradient back. */
void direct_workloads(const problem *p, const double *direction, const double *on_host);

/* Times sparse Jacobians. False if one is wrong. */
bool time_sparse(bool is_small);

/* Times eight directions beside one. False if they disagree. */
bool time_many(bool is_small);

#endif
