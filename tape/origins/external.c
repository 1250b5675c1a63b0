/* See adf_trace_external. */
#include <string.h>

#include "tape/base/threads.h"
#include "tape/origins/origins.h"
#include "tape/sweep.h"

ad_status adf_trace_external(ad_tape *tape, const ad_external *function, void *data,
                             int64_t input_count, const ad_real *inputs, int64_t output_count,
                             const double *values, ad_real *outputs) {
  /* The callback sweeps an entry of its own, whose adjoints are the outputs' and the inputs'. */
  size_t n = (size_t)input_count, m = (size_t)output_count;
  adf_entry entry = {.function = *function,
                     .data = data,
                     .input_count = input_count,
                     .output_count = output_count,
                     .indices = adf_trace_take(tape, n, sizeof *entry.indices),
                     .scales = adf_trace_take(tape, n, sizeof *entry.scales)};
  adf_adder adder = {.tape = tape, .adjoints = adf_trace_take(tape, m + n, sizeof(double))};
  ad_real *operands = adf_trace_take(tape, n, sizeof *operands);
  if (!entry.indices || !entry.scales || !adder.adjoints || !operands) return AD_ERROR_MEMORY;
  for (size_t k = 0; k < n; k++) {
    entry.indices[k] = (uint32_t)(m + k);
    entry.scales[k] = 1;
    operands[k] = inputs[k]; /* the outputs may overwrite them */
  }

  ad_status status = AD_OK;
  fenv_t traps = adf_mask_traps();
  for (size_t k = 0; k < m && status == AD_OK; k++) {
    memset(adder.adjoints, 0, (m + n) * sizeof *adder.adjoints);
    adder.adjoints[k] = 1;
    status = adf_sweep_entry(&entry, &adder);
    const adf_traced_call call = {.name = function->name,
                                  .count = input_count,
                                  .operands = operands,
                                  .partials = adder.adjoints + m,
                                  .value = values[k]};
    outputs[k] = (ad_real){call.value, 1, adf_trace_call(tape, &call)};
    if (status == AD_OK) status = adf_error_status(outputs[k].id);
  }
  adf_restore_traps(&traps);
  return status;
}
