/* The option trace_origins. Every number that is not finite has a cause, which travels with it:
 * forward with values and tangents, and backward with adjoints. It ends where the number does, so
 * what a strong zero or an untaken arm kills is never reported.
 *
 * A traced tape's variables have a kind of id that inline code hands to the library, and its lanes
 * remember none of them. So other tapes pay nothing. All of it comes from the tape's pool, and
 * lasts until the reset. If memory runs out, the tape is broken and functions here return null. */
#ifndef ADFOLD_TAPE_ORIGINS_ORIGINS_H
#define ADFOLD_TAPE_ORIGINS_ORIGINS_H

#include <adfold/debug.h>
#include <math.h>

#include "tape/entry.h"

/* One call of an operation. */
typedef struct adf_site {
  const char *name;
  const char *label; /* may be null */
  int64_t count;
  const double *operands; /* may be null */
  int rank;
  const int64_t *index;
  uint64_t order; /* in the recording */
  bool is_border; /* the number came from outside the tape, where a better cause may be known */
  bool is_kept;
} adf_site;

enum { ADF_OF_VALUE = -1 };

typedef struct adf_cause {
  const adf_site *site;
  int64_t through; /* an operand, or ADF_OF_VALUE */
  double number;
  uint64_t serial;
} adf_cause;

/* A number, and its cause if it is not finite and one is known. */
typedef struct adf_traced {
  double number;
  const adf_cause *cause;
} adf_traced;

/* The loop body that a thread is in. */
typedef struct adf_body {
  const int64_t *index;
  int rank;
  bool is_reduced; /* it, or one around it, is that of a reduction */
} adf_body;

/* The calling thread's. Only the loops of traced tapes set it. */
adf_body *adf_trace_body(void);

/* Around the calls of a loop's body, which are at `index`. The tape may be null, or not traced. */
static inline adf_body adf_trace_enter(const ad_tape *tape, const int64_t *index, int rank,
                                       bool reduces) {
  if (!tape || !tape->trace) return (adf_body){0};
  adf_body *body = adf_trace_body(), outer = *body;
  *body = (adf_body){index, rank, reduces || outer.is_reduced};
  return outer;
}

static inline void adf_trace_leave(const ad_tape *tape, adf_body outer) {
  if (tape && tape->trace) *adf_trace_body() = outer;
}

/* Causes (causes.c) */

bool adf_trace_create(ad_tape *tape);
void adf_trace_reset(ad_tape *tape);
void adf_trace_destroy(ad_tape *tape);

/* Zeroed memory. */
void *adf_trace_take(ad_tape *tape, size_t count, size_t size);

/* A site for what the calling thread does now. */
adf_site adf_trace_here(ad_tape *tape, const char *name);

const adf_cause *adf_trace_birth(ad_tape *tape, const adf_site *site, int64_t through,
                                 double number);

/* Either may be null. */
const adf_cause *adf_earlier(const adf_cause *a, const adf_cause *b);

static inline bool adf_is_same(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

/* The cause of an operation's result: an operand's, or else its own. */
const adf_cause *adf_trace_result(ad_tape *tape, const adf_site *site, double result, int64_t count,
                                  const adf_traced *operands);

/* A derivative times the partial by an operand. The partial's cause is that of the operation's
 * values, if any is not finite. */
adf_traced adf_trace_product(ad_tape *tape, const adf_site *site, int64_t operand,
                             adf_traced partial, adf_traced derivative);

adf_traced adf_trace_sum(ad_tape *tape, const adf_site *site, int64_t operand, adf_traced a,
                         adf_traced b);

/* Variables (record.c) */

/* The cause of a scalar's number, or of a dual's tangent, and the way to set them. Constants and
 * duals have no ids of their own, so only the latest that is not finite is remembered. */
const adf_cause *adf_trace_value(ad_tape *tape, ad_real x);
const adf_cause *adf_trace_tangent(ad_tape *tape, ad_real x);
void adf_trace_set(ad_tape *tape, ad_real x, const adf_cause *value, const adf_cause *tangent);

/* Gives x a cause, unless it is finite or has one. */
void adf_trace_name(ad_real x, const char *name);
void adf_trace_inputs(ad_tape *tape, int64_t count, const ad_real *x);

/* An operation on the tape's variables and constants. */
typedef struct adf_traced_call {
  const char *name;
  int64_t count;
  const ad_real *operands;
  const double *partials;
  double value;
  bool picks;      /* an operand whose partial is 0 needs no statement */
  bool copies_one; /* the value is that of operand 0 */
} adf_traced_call;

/* Records it, and returns the id of its result, whose scale is 1. */
uint64_t adf_trace_call(ad_tape *tape, const adf_traced_call *call);

/* The traced halves of ad_detail_record_v2 and adf_add_derivative. */
uint64_t adf_trace_statement(uint64_t x, double by_x, uint64_t y, double by_y);
ad_real adf_trace_accumulate(ad_real sum, double partial, ad_real x);

/* Note an entry's inputs from `first` on, and then its outputs. */
void adf_trace_bind(adf_entry *entry, int64_t first, int64_t count, const ad_real *x);
void adf_trace_commit(adf_entry *entry);

/* Sweeps (sweep.c) */

void adf_trace_begin_sweep(ad_tape *tape);
void adf_trace_seeds(ad_tape *tape, int64_t count, const ad_real *outputs, const double *seeds);

/* Each follows the sweep of its part of the tape. */
void adf_trace_segment(ad_tape *tape, const adf_segment *segment);
void adf_trace_entry(const adf_entry *entry);

/* The cause of a variable's adjoint, and the way to add one. */
const adf_cause *adf_trace_adjoint(ad_tape *tape, uint64_t index);
void adf_trace_blame(ad_tape *tape, uint64_t index, const adf_cause *cause);

/* Notes the cause of a gradient that the user will see. */
void adf_trace_gradient(ad_tape *tape, const adf_cause *cause);

/* Counts the sweeps, so that causes of old adjoints can be told from new ones. */
uint64_t adf_trace_sweeps(const ad_tape *tape);

void adf_trace_end_sweep(ad_tape *tape, int64_t count, const ad_real *outputs, const double *seeds);

/* Reports (report.c) */

/* Has a private tape report to the one that it works for, about a step or -1. */
void adf_trace_work_for(ad_tape *tape, ad_tape *parent, int64_t step);

/* An external function in the body of a traced reduction (external.c). Its callbacks must be
 * done with when the loop returns, so its partials are taken at once. */
ad_status adf_trace_external(ad_tape *tape, const ad_external *function, void *data,
                             int64_t input_count, const ad_real *inputs, int64_t output_count,
                             const double *values, ad_real *outputs);

#endif
