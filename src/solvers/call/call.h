/* One call of a function that works on plain numbers in the host's memory, and whose operands are
 * scalars or arrays in any mode. Its caller reads the inputs, computes the outputs' numbers, and
 * finishes the call with a rule for their derivatives.
 *
 * A call keeps its first failure. After one, every function here but adf_host_finish does nothing,
 * and returns null or false. */
#ifndef ADFOLD_SOLVERS_CALL_CALL_H
#define ADFOLD_SOLVERS_CALL_CALL_H

#include <adfold/array.h>

#include "solvers/call/arena.h"
#include "tape/directed.h"

/* The most numbers in an operand, as in an array. */
#define ADF_MAX_NUMBERS (INT64_C(1) << 40)

/* The caller sets `count` and `scalars`, or else `array`; for an array that is an output, also
 * `count` and `shape`. With neither pointer and a count of 0, it is an operand that is not there.
 */
typedef struct adf_host_operand {
  int64_t count;
  ad_real *scalars;
  ad_array *array;
  const ad_shape *shape;

  double *numbers;     /* dense and row-major */
  double *derivatives; /* while a rule runs: tangents or adjoints; null for a constant input */
  bool *lacks;         /* null, or marks the outputs that have no derivative */
  bool is_active;
  struct adf_data *version; /* of a taped array */
} adf_host_operand;

static inline adf_host_operand adf_host_scalars(int64_t count, const ad_real *scalars) {
  return (adf_host_operand){.count = count, .scalars = (ad_real *)scalars};
}

enum { ADF_HOST_OPERANDS = 2 };

typedef struct adf_host_call adf_host_call;

/* Each writes the derivatives at one end, which start as zeros, from those at the other. Both run
 * with floating-point traps masked. `adjoint` runs only if some output's adjoint is not zero. */
typedef struct adf_host_rule {
  void (*tangent)(adf_host_call *call);
  void (*adjoint)(adf_host_call *call);
  void (*destroy)(adf_host_call *call); /* may be null */
} adf_host_rule;

/* A call moves when it is recorded, so nothing that it keeps may point to it. */
struct adf_host_call {
  ad_tape *tape; /* may be null, until a taped input has been read */
  const char *caller;
  adf_host_operand inputs[ADF_HOST_OPERANDS], outputs[ADF_HOST_OPERANDS];
  void *state;
  bool is_serial;  /* the adjoint rule is not thread-safe */
  bool has_values; /* the outputs' numbers stand, whatever fails later */

  ad_status status;
  adf_mode mode;
  /* For a pattern: what all the inputs depend on, if any is directed. See tape/patterns. */
  bool has_dependence;
  adf_dependence dependence;
  uint64_t recording; /* which of its tape's the call began in */
  const adf_host_rule *rule;
  adf_arena kept, scratch;
};

adf_host_call adf_host_begin(ad_tape *tape, const char *caller);

/* Fails the call. The message starts with the caller's name. Returns false. */
bool adf_host_fail(adf_host_call *call, ad_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails the call with a status whose cause is noted, or is its usual one. True if it is sound. */
bool adf_host_check(adf_host_call *call, ad_status status);

/* Zeroed memory. What is kept lasts as long as the call. Scratch lasts until the call is finished,
 * or until the rule returns. */
void *adf_host_keep(adf_host_call *call, int64_t count, size_t size);
void *adf_host_scratch(adf_host_call *call, int64_t count, size_t size);

/* Notes why some elements of an output have no derivative, and returns its `lacks` for the caller
 * to mark. Those scalars, or the whole array, then carry AD_ERROR_SINGULAR. A test of their
 * adjoints would not do: a result may depend on them through a factor that happens to be zero. */
bool *adf_host_withhold(adf_host_call *call, adf_host_operand *output, const char *why);

/* Checks an input, copies its numbers, counts them if it is an array, and joins its mode. */
bool adf_host_read(adf_host_call *call, adf_host_operand *input, const char *name);

/* Gives the outputs their derivatives, or the call's error, and ends the call unless it is
 * recorded. Returns the call's status. */
ad_status adf_host_finish(adf_host_call *call, const adf_host_rule *rule);

/* For a caller with rules for second derivatives. The first gives the tape of an input that has
 * slopes, and else null; it comes before any input is read. The second makes a directed value. The
 * third ends a call whose outputs the caller has written, or gives them its error. */
ad_tape *adf_host_tape_with_slopes(const adf_host_call *call);
ad_real adf_host_join(ad_tape *tape, ad_real base, ad_real slope);
void adf_host_end(adf_host_call *call);

#endif
