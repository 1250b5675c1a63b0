/* The simd executor interprets a plan on vectors and threads, and needs no compiler. */
#include "executors/cpu/cpu.h"

static ad_status open(adf_engine *engine) { return adf_cpu_open(engine, "simd"); }

const adf_executor adf_simd_executor = {.name = "simd",
                                        ADF_CPU_MEMORY,
                                        .open = open,
                                        .close = adf_cpu_close,
                                        .run = adf_cpu_interpret,
                                        .reduce = adf_cpu_reduce};
