/* Records: accesses that jump from point to point, but at each point reach neighbouring elements,
 * as x[i][0] to x[i][3] do. A processor can move those together. They depend on the accesses, so
 * they are found for each binding of a plan. */
#ifndef ADFOLD_PLAN_RECORDS_H
#define ADFOLD_PLAN_RECORDS_H

#include "plan/plan.h"

enum { ADF_WIDEST_RECORD = 4, ADF_MOST_RECORDS = 128 };

typedef struct adf_record {
  int32_t width;                     /* 2 or 4 */
  int32_t fields[ADF_WIDEST_RECORD]; /* their instructions, from the lowest element up */
} adf_record;

/* The field that comes first in the plan. */
static inline int32_t adf_first_of_record(const adf_record *record) {
  int32_t first = record->fields[0];
  for (int n = 1; n < record->width; n++)
    if (record->fields[n] < first) first = record->fields[n];
  return first;
}

/* Lists the records of loads, of assignments or of additions, as `code` says, where the points run
 * along `axis`. None is wider than `widest`, and no instruction is in two. Returns their count. */
int adf_find_records(const adf_plan *plan, adf_code code, int axis, int widest,
                     adf_record records[ADF_MOST_RECORDS]);

#endif
