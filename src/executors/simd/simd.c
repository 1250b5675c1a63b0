/* The default executor: it interprets a plan on vectors and threads, and needs no compiler. */
#include "executors/cpu/cpu.h"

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
                                        .run = adf_cpu_interpret,
                                        .reduce = adf_cpu_reduce};
