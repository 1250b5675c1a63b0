/* The reduction of a plain array, as an executor sees it. */
#ifndef ADFOLD_EXECUTORS_PLAIN_H
#define ADFOLD_EXECUTORS_PLAIN_H

#include "plan/plan.h"

typedef enum adf_plain_code {
  ADF_PLAIN_SUM,
  ADF_PLAIN_PRODUCT,
  ADF_PLAIN_MIN,
  ADF_PLAIN_MAX
} adf_plain_code;

typedef struct adf_plain {
  adf_plain_code code;
  adf_type type;
  int64_t count;
  const void *x; /* in ordinary memory, or the executor's */
} adf_plain;

static inline bool adf_selects(const adf_plain *plain) { return plain->code >= ADF_PLAIN_MIN; }

__extension__ typedef __int128 adf_wide;

/* An integer product stops at this magnitude, which no int64_t has. Only a zero brings it back. */
#define ADF_TOO_LARGE ((adf_wide)INT64_MAX + 2)

/* What some elements come to, in the field for their type. A product of doubles is `real` times 2
 * to the power `integer`, so that no order of multiplication overflows. */
typedef struct adf_tally {
  adf_wide integer;
  double real;
  int64_t index; /* of the first winner of a min or max */
} adf_tally;

/* The tally of one element. */
adf_tally adf_tally_at(const adf_plain *plain, int64_t index);

/* Only rounding depends on the order of joins. */
adf_tally adf_join_tallies(const adf_plain *plain, adf_tally a, adf_tally b);

/* Joins the elements of a range, which is not empty, one by one. */
adf_tally adf_tally_in_order(const adf_plain *plain, int64_t begin, int64_t end);

/* Joins at least one tally in a balanced tree, in place. */
adf_tally adf_join_pairwise(const adf_plain *plain, int64_t count, adf_tally *tallies);

#endif
