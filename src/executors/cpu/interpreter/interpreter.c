/* Turns a plan into steps, and runs them. */
#include "executors/cpu/cpu.h"
#include "executors/cpu/interpreter/code.h"

ad_status adf_cpu_interpret(adf_engine *engine, const adf_plan *plan, adf_total *totals) {
  adf_turning turning;
  adf_steps steps;
  ad_status status = adf_steps_make(&steps, adf_begin_pass(&turning, plan, adf_isa_of(engine)))
                         ? adf_cpu_launch(engine, &steps.pass, totals)
                         : AD_ERROR_MEMORY;
  adf_steps_free(&steps);
  return status;
}
