/* Finds an executor by name. */
#include <string.h>

#include "executors/executor.h"

ad_status adf_engine_open(adf_engine *engine, const char *name) {
  const adf_executor *const executors[] = {&adf_auto_executor,      &adf_simd_executor,
                                           &adf_jit_executor,       &adf_cuda_executor,
                                           &adf_reference_executor, NULL};
  for (const adf_executor *const *executor = executors; *executor; executor++) {
    if (*name && strcmp(name, (*executor)->name) != 0) continue;
    ad_status status = (*executor)->open(engine);
    if (status == AD_OK) engine->executor = *executor;
    return status;
  }
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                         "there is no executor \"%s\"; set the tape's option, or ADFOLD_EXECUTOR, "
                         "to auto, simd, jit, cuda or reference",
                         name);
}
