/* From a pass to its compiled code. The jit and auto executors differ only in when they compile. */
#ifndef ADFOLD_EXECUTORS_JIT_ROUTINES_H
#define ADFOLD_EXECUTORS_JIT_ROUTINES_H

#include "executors/cpu/cpu.h"
#include "executors/jit/compiler.h"
#include "executors/registry.h"

/* Why a plan is always interpreted, or null. */
const char *adf_why_never_compiled(const adf_plan *plan);

/* Sets the pass's routine, unless it has one. A new one is added to the registry if `adds`. False
 * if there is none, or memory ran out. */
bool adf_find_routine(adf_engine *engine, adf_cpu_pass *pass, bool adds);

/* The build for a pass that has its routine. Null if memory ran out. */
adf_build *adf_build_for(const adf_cpu_pass *pass);

/* Has the pass run its routine's code. */
void adf_use_code(adf_cpu_pass *pass, void *code);

/* Has the pass interpreted, and explains why. */
ad_status adf_interpret_because(adf_engine *engine, adf_cpu_pass *pass, const char *reason);

#endif
