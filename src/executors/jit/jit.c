/* The jit executor compiles each plan at its first use, and waits for the compiler. */
#include "executors/jit/routines.h"

typedef struct {
  adf_engine *engine;
  const adf_cpu_pass *pass;
} request;

static ad_status load(void *data, void **code) {
  const request *r = data;
  adf_build *build = adf_build_for(r->pass);
  if (!build) return AD_ERROR_MEMORY;
  *code = adf_build_now(build);
  ad_status status = *code ? AD_OK : build->lacked_memory ? AD_ERROR_MEMORY : AD_ERROR_EXECUTOR;
  if (status == AD_ERROR_EXECUTOR)
    adf_engine_fail(r->engine, status,
                    "the jit executor cannot run, as %s, or use the auto executor", build->failure);
  adf_build_destroy(build);
  return status;
}

static ad_status compile(adf_engine *engine, adf_cpu_pass *pass) {
  void *code = NULL;
  if (!adf_find_routine(engine, pass, true)) return AD_ERROR_MEMORY;
  ad_status status = adf_code_of(pass->routine, load, &(request){engine, pass}, &code);
  if (status == AD_OK) adf_use_code(pass, code);
  return status;
}

static ad_status choose(adf_engine *engine, adf_cpu_pass *pass) {
  const char *reason = adf_why_never_compiled(pass->plan);
  return reason ? adf_interpret_because(engine, pass, reason) : compile(engine, pass);
}

static ad_status run(adf_engine *engine, adf_plan *plan, adf_total *totals) {
  return adf_cpu_run(engine, plan, totals, choose);
}

/* Compiling an empty plan shows at once whether this executor can run. */
static ad_status open(adf_engine *engine) {
  ad_status status = adf_cpu_open(engine, "jit");
  if (status != AD_OK) return status;
  adf_plan empty = {.instructions.pool = engine->pool, .box.rank = 1, .ragged_axis = ADF_NONE};
  return compile(engine, &(adf_cpu_pass){.plan = &empty, .isa = adf_isa_of(engine)});
}

const adf_executor adf_jit_executor = {.name = "jit",
                                       ADF_CPU_MEMORY,
                                       .open = open,
                                       .close = adf_cpu_close,
                                       .run = run,
                                       .reduce = adf_cpu_reduce};
