/* What is run for a finished tracing: checks, and a kernel for each step. A stage has two steps,
 * since one kernel cannot both assign to an array and add to it. Planning makes every symbol and
 * takes all the memory, so that running never leaves by longjmp while it holds the workspace. */
#ifndef ADFOLD_TRACE_PLAN_H
#define ADFOLD_TRACE_PLAN_H

#include "trace/tracer.h"

/* A condition that must hold at no point, or the tracing is not what the body does: that two cells
 * of an array are one element, or, with no array, that the body throws. */
typedef struct adf_guard {
  adf_symbol *axis, *condition;
  adf_symbol *relaxed; /* a weaker one that is the same in every call, or null */
  int array;
} adf_guard;

/* An access that takes part in a conflict check. Its masks include that it is in range. */
typedef struct adf_use {
  adf_symbol *site, *axis, *mask, *relaxed;
  bool writes, joins; /* one that does not write is a read, or an assignment that counts as one */
} adf_use;

/* A check, where the indices alone did not show it, that no point reads what another one writes. */
typedef struct adf_conflict_check {
  int array, step;
  adf_symbol *point; /* a number for each point of the loop in question */
  bool is_of_scan;   /* whose points have an order, and so can still run one by one */
  uint64_t key;      /* of the relaxed check; 0 if that differs from call to call */
  size_t first_use, use_count;
} adf_conflict_check;

/* An equality between values with derivatives. `difference` has a derivative where it hides one. */
typedef struct adf_tie_check {
  adf_symbol *axis, *mask, *difference;
  adf_symbol *scalar; /* one of its operands, if that is no expression */
  adf_source_line where;
  int step;
} adf_tie_check;

typedef struct adf_loop_plan {
  ADF_LIST(adf_guard) guards;
  ADF_LIST(adf_use) uses;
  ADF_LIST(adf_conflict_check) conflicts;
  ADF_LIST(adf_tie_check) ties;
  int last_step; /* in which the totals are folded */
  int result_count;
  adf_symbol **results;
} adf_loop_plan;

/* Fills a plan that has only its results. It may give the tracing up. */
void adf_plan_loop(adf_tracer *t, adf_loop_plan *plan);

/* Has the tracer's list hold all that the kernels need, operands first, under a new `visit`. */
void adf_list_needed(adf_tracer *t, const adf_loop_plan *plan);

/* Its parts, in hazards.c and ties.c. */
bool adf_is_one_element_for_each_point(const adf_tracer *t, const adf_symbol *site,
                                       const adf_symbol *axis);
void adf_plan_hazards(adf_tracer *t, adf_loop_plan *plan);
void adf_plan_tie(adf_tracer *t, adf_loop_plan *plan, const adf_effect *tie);

/* Runs a plan. If a guard does not hold, it stores nothing, and either gives the tracing up or asks
 * for another by setting `*is_outdated`. */
ad_status adf_run_loop_plan(adf_tracer *t, const adf_loop_plan *plan, ad_real *results,
                            bool *is_outdated);

/* The checks, which checks.c runs inside the workspace. */
bool adf_check_guards(adf_tracer *t, const adf_loop_plan *plan, bool *is_outdated);
void adf_check_conflict(adf_tracer *t, const adf_loop_plan *plan, const adf_conflict_check *check);
void adf_check_tie(adf_tracer *t, const adf_tie_check *check);

#endif
