/* Hands functions and plans to a workspace's executor. */
#ifndef ADFOLD_RUNTIME_LAUNCH_H
#define ADFOLD_RUNTIME_LAUNCH_H

#include "plan/lowering/cache.h"
#include "runtime/workspace.h"

/* adf_cached_hold in the workspace's cache. Null fails the call. */
adf_cached *adf_hold_function(adf_workspace *workspace, const adf_function *function);

/* Runs a simplified function, and writes its plan's totals. Returns that plan, or null if the
 * function has no output or the call has failed. */
const adf_lowered *adf_run_function(adf_workspace *workspace, adf_cached *cached,
                                    const adf_binding *binding, const char *what,
                                    adf_total *totals);

/* Ends a plan, runs it and frees it. `what` describes it to people. */
bool adf_run_plan(adf_workspace *workspace, adf_plan *plan, const char *what, adf_total *totals);

/* Stores one access into another at every point of a box, or `number` if `from` has no buffer. */
bool adf_run_move(adf_workspace *workspace, const char *what, const adf_box *box, adf_code code,
                  const adf_access *to, const adf_access *from, double number);

#endif
