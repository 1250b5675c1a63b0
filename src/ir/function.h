/* A kernel as a function: straight-line terms, to be evaluated at every point of a box, and the
 * outputs that they feed. A function never changes. It holds no pointer, size or argument's value,
 * only numbered slots for them, which a binding fills. So one function serves every call of a
 * kernel, and is specialised on nothing but the classes of its arguments that it declares. */
#ifndef ADFOLD_IR_FUNCTION_H
#define ADFOLD_IR_FUNCTION_H

#include <adfold/operations.h>

#include "math/operations.h"
#include "plan/plan.h"

typedef enum adf_term_kind {
  ADF_TERM_LITERAL,   /* a constant of the function itself */
  ADF_TERM_NUMBER,    /* the number in the slot `detail` */
  ADF_TERM_AXIS,      /* the counter of the axis `detail` */
  ADF_TERM_READ,      /* the element of the array `detail` that the operands index */
  ADF_TERM_WRAP,      /* operand 0 modulo operand 1, which is uniform */
  ADF_TERM_OPERATION, /* the intrinsic `detail` */
  ADF_TERM_CALL,      /* the primitive in the slot `detail` */
  /* Of dimension `dimension` of the array `detail`. Only lowering makes these. */
  ADF_TERM_EXTENT,
  ADF_TERM_STRIDE
} adf_term_kind;

ADF_BEGIN_UNPADDED
typedef struct adf_term {
  uint8_t kind, count;
  union {
    uint8_t unproven;   /* of a read: a bit for each index that may be out of range */
    uint8_t partial;    /* of a call: 0 for its value, and else 1 + the operand of a partial */
    uint8_t is_extreme; /* of a number: it is infinite or subnormal, so it has no reciprocal */
    uint8_t dimension;
  };
  uint8_t traits;
  int32_t detail;
  union {
    int32_t operands[AD_MAX_OPERANDS]; /* earlier terms */
    double literal;
  };
} adf_term;

enum {
  ADF_IS_ACTIVE = 1,  /* a derivative can reach the term */
  ADF_USES_AXIS = 2,  /* it differs from point to point */
  ADF_USES_ARRAY = 4, /* it depends on an element */
  ADF_USES_CALL = 8
};

/* What a function declares of the array in one slot. */
typedef struct adf_array_class {
  int32_t shape_slot; /* the first array that is sure to have the same extents */
  uint16_t type, rank;
  bool is_active;
  bool is_dense;    /* row-major, so its strides follow from its extents */
  bool is_empty;    /* it can only be used under a mask that is false everywhere */
  bool is_borrowed; /* the user could change it between two runs */
} adf_array_class;

/* A store through `place`, which is like a read, or a total for the slot `place.detail`. */
typedef struct adf_output {
  int64_t code;        /* an effect of adf_code */
  int32_t value, mask; /* the mask may be ADF_NONE */
  adf_term place;
} adf_output;

/* All of a function that has a fixed size. */
typedef struct adf_signature {
  int32_t array_count, number_count, total_count; /* of the slots */
  int32_t rank;                                   /* of the box; at least 1 */
  /* These mean what they do in a plan, with terms for instructions. */
  int32_t order, ragged_axis, ragged_first, ragged_last, live;
  int32_t term_count, output_count;
} adf_signature;
ADF_END_UNPADDED

typedef struct adf_function {
  adf_signature signature;
  const adf_term *terms;
  const adf_output *outputs;
  const adf_array_class *arrays;
} adf_function;

static inline bool adf_is_active(const adf_term *term) { return term->traits & ADF_IS_ACTIVE; }

/* True if a term follows from the binding alone, and so is computed once for each run. */
static inline bool adf_is_uniform_term(const adf_term *term) {
  return !(term->traits & (ADF_USES_AXIS | ADF_USES_ARRAY | ADF_USES_CALL));
}

static inline bool adf_writes_total(const adf_output *output) {
  return output->code >= ADF_TOTAL_SUM;
}

static inline bool adf_has_active_value(const adf_function *function, const adf_output *output) {
  return adf_is_active(&function->terms[output->value]);
}

/* A bit for each operand of an intrinsic through which a derivative flows. */
static inline unsigned adf_differentiable_operands(int operation) {
  return operation == AD_DETAIL_OP_linearized ? 4 : adf_operation_at(operation)->differentiable;
}

/* The same for any term. */
static inline unsigned adf_differentiable_operands_of(const adf_term *term) {
  if (term->kind == ADF_TERM_CALL) return term->partial ? 0 : ~0U;
  return term->kind == ADF_TERM_OPERATION ? adf_differentiable_operands(term->detail) : 0;
}

/* Adds the traits that a term has by its kind, and those that it inherits from its operands. */
static inline void adf_infer_traits(adf_term *term, const adf_term *earlier) {
  unsigned traits = term->kind == ADF_TERM_AXIS   ? ADF_USES_AXIS
                    : term->kind == ADF_TERM_READ ? ADF_USES_ARRAY
                    : term->kind == ADF_TERM_CALL ? ADF_USES_CALL
                                                  : 0;
  unsigned differentiable = adf_differentiable_operands_of(term);
  for (int k = 0; k < term->count; k++) {
    unsigned given = earlier[term->operands[k]].traits;
    traits |= differentiable >> k & 1 ? given : given & ~(unsigned)ADF_IS_ACTIVE;
  }
  term->traits |= (uint8_t)traits;
}

/* A copy in one piece of the pool, or null. */
adf_function *adf_function_copy(adf_pool *pool, const adf_function *function);

uint64_t adf_function_hash(const adf_function *function);
bool adf_functions_equal(const adf_function *a, const adf_function *b);

/* True if a point costs much more than streaming its elements from memory does: the function
 * gathers through an index map, or calls a primitive or a function such as exp. */
bool adf_function_is_costly(const adf_function *function);

/* Writes a function for people to read, a line for each term and output. */
void adf_function_print(FILE *text, const adf_function *function);

#endif
