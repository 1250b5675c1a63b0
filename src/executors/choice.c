/* Finds an executor by name. */
#include <stdlib.h>
#include <string.h>

#include "executors/executor.h"

static ad_status choose_rewriting(adf_engine *engine, const adf_executor *executor) {
  const char *wanted = getenv("ADFOLD_REWRITES");
  engine->rewriting = !wanted || !*wanted             ? ADF_REWRITE_BY_SIZE
                      : strcmp(wanted, "always") == 0 ? ADF_REWRITE_ALWAYS
                                                      : ADF_REWRITE_NEVER;
  if (engine->rewriting == ADF_REWRITE_NEVER && strcmp(wanted, "never") != 0)
    return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                           "ADFOLD_REWRITES is \"%s\"; unset it, or give always or never", wanted);
  if (executor->evaluate) engine->rewriting = ADF_REWRITE_NEVER;
  return AD_OK;
}

ad_status adf_engine_open(adf_engine *engine, const char *name) {
  const adf_executor *const executors[] = {&adf_auto_executor,      &adf_simd_executor,
                                           &adf_jit_executor,       &adf_cuda_executor,
                                           &adf_reference_executor, NULL};
  for (const adf_executor *const *executor = executors; *executor; executor++) {
    if (*name && strcmp(name, (*executor)->name) != 0) continue;
    ad_status status = choose_rewriting(engine, *executor);
    if (status == AD_OK) status = (*executor)->open(engine);
    if (status == AD_OK) engine->executor = *executor;
    return status;
  }
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                         "there is no executor \"%s\"; set the tape's option, or ADFOLD_EXECUTOR, "
                         "to auto, simd, jit, cuda or reference",
                         name);
}
