/* Hands plans to a workspace's executor. */
#ifndef ADFOLD_RUNTIME_LAUNCH_H
#define ADFOLD_RUNTIME_LAUNCH_H

#include "runtime/workspace.h"

/* Ends a plan, runs it and frees it. `what` describes it to people. */
bool adf_run_plan(adf_workspace *workspace, adf_plan *plan, const char *what, adf_total *totals);

/* Stores one access into another at every point of a box, or `number` if `from` has no buffer. */
bool adf_run_move(adf_workspace *workspace, const char *what, const adf_box *box, adf_code code,
                  const adf_access *to, const adf_access *from, double number);

#endif
