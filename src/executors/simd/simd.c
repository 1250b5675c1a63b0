/* The default executor: it interprets a plan on vectors and threads, and needs no compiler. */
#include "executors/cpu/cpu.h"
#include "executors/simd/code.h"

ad_status adf_simd_run(adf_engine *engine, const adf_program *program, adf_total *totals) {
  adf_turning turning;
  adf_steps steps;
  ad_status status = adf_steps_make(&steps, adf_begin_pass(&turning, program, adf_isa_of(engine)))
                         ? adf_cpu_launch(engine, &steps.pass, totals)
                         : AD_ERROR_MEMORY;
  adf_steps_free(&steps);
  return status;
}

static ad_status open(adf_engine *engine) {
  ad_status status = adf_cpu_open(engine);
  if (status == AD_OK)
    snprintf(engine->description, sizeof engine->description, "simd (%s, %s)",
             adf_isa_of(engine)->name, adf_isa_of(engine)->math);
  return status;
}

const adf_executor adf_simd_executor = {.name = "simd",
                                        ADF_CPU_MEMORY,
                                        .open = open,
                                        .close = adf_cpu_close,
                                        .run = adf_simd_run,
                                        .reduce = adf_cpu_reduce};
