/* A call of ad_trace whose arguments have been checked, and the two ways to run it. */
#ifndef ADFOLD_TRACE_LOOP_H
#define ADFOLD_TRACE_LOOP_H

#include "trace/tracer.h"

typedef struct adf_checked_loop {
  ad_traced_loop given;
  void *data;
  const void *caller_frame; /* the stack above ad_trace's own frame */
  ad_tape *tape;
  const char *name;
  int reduction_count, value_count;
  adf_traced_reducer reducers[AD_MAX_REDUCTIONS];
  double identities[AD_MAX_TERMS];
} adf_checked_loop;

/* What a loop comes to: its values, and then for each reduction a winner's place, as numbers. */
enum { ADF_MOST_RESULTS = AD_MAX_TERMS + AD_MAX_REDUCTIONS * AD_MAX_RANK };

/* Where the results have the place of a reduction's winner, and how many they are in all. */
static inline int adf_place_of_winner(const adf_checked_loop *loop, int reduction) {
  int first = loop->value_count;
  for (int k = 0; k < reduction; k++)
    first += loop->given.reductions[k].index ? loop->given.points.rank : 0;
  return first;
}

static inline int adf_result_count(const adf_checked_loop *loop) {
  return adf_place_of_winner(loop, loop->reduction_count);
}

/* How many points there are, if their bounds are numbers. -1 if that overflows. */
int64_t adf_count_points(const ad_points *points);

/* Traces a loop inside the current scope, and sets the symbols of its results. See nested.c. */
void adf_trace_loop(adf_tracer *t, const adf_checked_loop *loop, adf_symbol **results);

/* ad_merged, in a traced body. */
void adf_trace_function(adf_tracer *t, void (*function)(ad_real *results, const void *data),
                        int count, ad_real *results, const void *data);

/* Runs the body at each point in turn. See by_point.c. */
ad_status adf_run_by_point(const adf_checked_loop *loop, ad_real *results);

/* Whether the thread is in such a run, the name of its outermost loop, and the way to fail it. */
bool adf_runs_by_point(void);
const char *adf_name_of_run(void);
void adf_fail_point(ad_status status, const char *what, const char *text);

/* The sum of a term over one axis, as a nested loop would give it. */
adf_symbol *adf_sum_symbol(adf_tracer *t, adf_symbol *axis, adf_symbol *term);

#endif
