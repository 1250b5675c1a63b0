/* The passes that a kernel takes, forward and in a sweep. Its box is not empty. False fails the
 * call in hand. */
#ifndef ADFOLD_RUNTIME_PASSES_H
#define ADFOLD_RUNTIME_PASSES_H

#include "runtime/kernel.h"
#include "tape/mode.h"

/* True if some of a target's adjoint belongs to its old version. */
static inline bool adf_keeps_old_adjoint(const adf_target *target) {
  return adf_is_reverse(target->old->mode) && !target->is_overwritten;
}

/* True if a store's adjoint must erase the elements that it assigned, before the old version gets
 * the rest. */
static inline bool adf_erases(const adf_kernel *kernel, const adf_output *output) {
  return output->code == ADF_ASSIGN &&
         adf_keeps_old_adjoint(&kernel->targets[adf_target_of(kernel, output)]);
}

/* A total that no point reached is a constant. */
static inline bool adf_has_derivative(const adf_kernel *kernel, const adf_output *output) {
  return adf_writes_total(output) && adf_has_active_value(kernel->function, output) &&
         adf_points(&kernel->box) > 0 &&
         (output->code == ADF_TOTAL_SUM || adf_result_of(kernel, output)->total.count > 0);
}

/* True for a max that some point has won, and that has a derivative. */
static inline bool adf_is_active_max(const adf_kernel *kernel, int32_t number) {
  const adf_output *output = adf_output_at(kernel, number);
  return output->code == ADF_TOTAL_MAX && kernel->results[number].total.count > 0 &&
         adf_has_active_value(kernel->function, output);
}

/* Computes the values, and in forward mode the tangents. */
bool adf_run_forward(adf_kernel *kernel);

/* Passes the seeds and the targets' adjoints on to the sources and the parameters. */
bool adf_run_reverse(adf_kernel *kernel);

/* Adds a multiple of a gradient that the forward pass took to a buffer, which may be fresh. */
void adf_add_scaled_gradient(const adf_data *gradient, double seed, double *to, bool is_fresh);

/* Runs the digest alone, of a max's winners or of the sums and stores, and gives its value. */
uint64_t adf_take_digest(adf_kernel *kernel, int32_t max);

/* Fails the call unless a digest is the one that the forward pass took. */
void adf_verify_digest(adf_kernel *kernel, int32_t max, uint64_t digest);

#endif
