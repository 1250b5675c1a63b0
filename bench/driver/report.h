/* Prints the results, as a table or as CSV. */
#ifndef ADFOLD_BENCH_REPORT_H
#define ADFOLD_BENCH_REPORT_H

#include "measure.h"
#include "options.h"

/* One setting's results, by the workload's number. A time is NaN where nothing ran. */
typedef struct {
  setting setting;
  outcome outcomes[WORKLOAD_COUNT];
  double by_hand_ms[WORKLOAD_COUNT];
} series;

void report_heading(const options *o);
void report_row(const options *o, const series *s, int number);

/* The geometric means of each series' time over by_hand's, each peer's, and its own on one thread.
 */
void report_means(int count, const series *all);

#endif
