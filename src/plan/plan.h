/* The plan of one pass, which is all that an executor sees: straight-line code on doubles, to be
 * run at every point of a box. Numbers, sizes and addresses are apart from its structure. */
#ifndef ADFOLD_PLAN_PLAN_H
#define ADFOLD_PLAN_PLAN_H

#include <adfold/primitive.h>
#include <stdio.h>

#include "plan/interval.h"
#include "plan/rewriting.h"
#include "plan/set.h"
#include "plan/totals.h"

/* A kernel's own ranges, and those that the library adds. */
enum { ADF_MAX_AXES = 8 };

typedef enum adf_type { ADF_FLOAT64, ADF_INT32, ADF_INT64 } adf_type;

static inline size_t adf_type_size(adf_type type) { return type == ADF_INT32 ? 4 : 8; }

typedef enum adf_code {
  ADF_LITERAL,   /* `number`, as part of the structure */
  ADF_NUMBER,    /* `number`, as an argument */
  ADF_COUNTER,   /* of the axis `detail` */
  ADF_ADDRESS,   /* operand 0 as an integer, to be added to an access */
  ADF_LOAD,      /* through the access `detail`, plus the address that is operand 0, if any */
  ADF_OPERATION, /* the intrinsic `detail` */
  /* Operands 0 and 1 multiplied and added to operand 2, in the way `detail`, with one rounding
   * where the hardware has that. Only adf_plan_end makes these. */
  ADF_MULTIPLY_ADD,
  ADF_CALL, /* `primitive`: its partial by operand `detail`, or its value for ADF_NONE */

  /* Effects. Their operands are a value, a mask and an address, and the last two may be ADF_NONE.
   * Only assignments, maxima and digests have a mask. No two assignments hit one element. */
  ADF_ASSIGN, /* through the access `detail` */
  ADF_ADD,
  ADF_RAISE,     /* to the larger of the two, or NaN */
  ADF_TOTAL_SUM, /* into the total `detail` */
  ADF_TOTAL_MAX,
  /* A sum, modulo 2^64, of hashes of the values' bits and their points' positions. It is kept in
   * the total's `position`. Only the host's executors have it. */
  ADF_TOTAL_DIGEST
} adf_code;

enum { ADF_VALUE, ADF_MASK, ADF_PLACE };

/* The `detail` of a multiply-add: at most one of the signs, and perhaps the last. */
enum { ADF_MINUS_PRODUCT = 1, ADF_MINUS_ADDEND = 2, ADF_STRONG_PRODUCT = 4 };

ADF_BEGIN_UNPADDED
typedef struct adf_instruction {
  uint8_t code, count;
  uint8_t axes;        /* a bit for each one that it depends on */
  bool is_speculative; /* it is or depends on a product whose guard may be left out: products.h */
  int32_t detail;
  int32_t operands[AD_MAX_OPERANDS];
  union {
    double number;
    const ad_primitive *primitive;
    int64_t sequence; /* keeps equal effects apart */
  };
} adf_instruction;
ADF_END_UNPADDED

static inline bool adf_is_uniform(const adf_instruction *i) { return i->code <= ADF_NUMBER; }
static inline bool adf_is_effect(const adf_instruction *i) { return i->code >= ADF_ASSIGN; }
static inline bool adf_is_total(const adf_instruction *i) { return i->code >= ADF_TOTAL_SUM; }
static inline bool adf_is_store(const adf_instruction *i) {
  return adf_is_effect(i) && !adf_is_total(i);
}
static inline bool adf_is_access(const adf_instruction *i) {
  return i->code == ADF_LOAD || adf_is_store(i);
}
static inline bool adf_is_operation(const adf_instruction *i, int operation) {
  return i->code == ADF_OPERATION && i->detail == operation;
}

/* The address operand of a load or a store, or ADF_NONE. */
static inline int32_t adf_address_of(const adf_instruction *i) {
  return i->operands[i->code == ADF_LOAD ? 0 : ADF_PLACE];
}

/* The element `offset + sum of strides[d] * c[d]` of a buffer, where c[d] is the counter of axis d,
 * or `(counter + phases[d]) % periods[d]` if that period is not 0. It is always in range. */
ADF_BEGIN_UNPADDED
typedef struct adf_access {
  void *buffer;
  int64_t size;                /* of a buffer that is written */
  const adf_interval *summary; /* of an index map */
  uint64_t map;                /* a number that no other index map ever has; else 0 */
  int64_t offset;
  int64_t strides[ADF_MAX_AXES], periods[ADF_MAX_AXES], phases[ADF_MAX_AXES];
  int32_t type;
  int32_t fresh; /* the buffer is uninitialised, and stands for zeros */
} adf_access;
ADF_END_UNPADDED

static inline int64_t adf_wrapped(const adf_access *access, int axis, int64_t counter) {
  int64_t period = access->periods[axis];
  if (period == 0) return counter;
  counter += access->phases[axis];
  if (counter >= period) counter -= period; /* which nearly always spares a division */
  return counter < period ? counter : counter % period;
}

static inline int64_t adf_step_along(const adf_access *access, int axis, int64_t counter) {
  return adf_wrapped(access, axis, counter) * access->strides[axis];
}

typedef struct adf_box {
  int rank;
  int64_t begin[ADF_MAX_AXES], end[ADF_MAX_AXES];
} adf_box;

static inline int64_t adf_extent(const adf_box *box, int axis) {
  return box->end[axis] - box->begin[axis];
}

int64_t adf_points(const adf_box *box);

/* Unless these are null, a device writes total 0 to them, and the host does not learn it. */
typedef struct adf_kept {
  double *value; /* alone */
  double *all;   /* in this order: */
} adf_kept;
enum { ADF_KEPT_VALUE, ADF_KEPT_POSITION, ADF_KEPT_COUNT, ADF_KEPT_ELEMENTS };

adf_total adf_no_total(adf_code code);
adf_total adf_join_totals(adf_code code, adf_total a, adf_total b);

typedef struct adf_plan {
  adf_set instructions, accesses;
  bool out_of_memory;
  int total_count;

  adf_box box;                   /* its rank is at least 1 */
  int64_t weights[ADF_MAX_AXES]; /* a point's position is the sum of these times its counters */
  int order; /* if not 0, axis 0 runs one step at a time: up for 1, and down for -1 */

  /* Every effect is masked unless the counter of this axis is in [first, last). Those are
   * instructions that do not depend on it. */
  int ragged_axis; /* or ADF_NONE */
  int32_t ragged_first, ragged_last;

  /* Where this instruction is 0, every effect is masked or has its identity for a value. */
  int32_t live; /* or ADF_NONE */

  adf_kept kept;

  /* If not 0, the work at a point is taken to be so many instructions wherever that decides an
   * order of addition. Plans that compute the same values in different modes state the same. */
  int32_t stated_cost;

  adf_rewriting rewriting; /* the engine's */
  FILE *explanation;       /* or null */

  /* A plan that is kept for further runs has an identity that is not 0. Between runs its box, its
   * numbers and its accesses may change; any other change must be followed by adf_plan_forget. */
  uint64_t identity;
  struct adf_prepared *prepared; /* the executor's, which is the one field that it writes */
} adf_plan;

/* The start of what an executor has worked out about a kept plan, for its next run. */
typedef struct adf_prepared {
  void (*destroy)(struct adf_prepared *prepared);
} adf_prepared;

static inline void adf_plan_forget(adf_plan *plan) {
  if (plan->prepared) plan->prepared->destroy(plan->prepared);
  plan->prepared = NULL;
}

static inline adf_instruction *adf_instruction_at(const adf_plan *plan, int32_t number) {
  return (adf_instruction *)plan->instructions.records + number;
}

static inline adf_access *adf_access_of(const adf_plan *plan, const adf_instruction *i) {
  return (adf_access *)plan->accesses.records + i->detail;
}

/* The greatest, which is not negative. */
int64_t adf_common_divisor(int64_t a, int64_t b);

/* True if the access reaches different elements from points that differ on an axis it uses. */
bool adf_is_one_to_one(const adf_access *access, const adf_box *box);

/* True if a store writes every element of its buffer exactly once. */
bool adf_covers(const adf_plan *plan, const adf_instruction *store);

#endif
