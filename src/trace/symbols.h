/* The expressions of a tracing. A symbol is immutable, and equal ones are one object, so that what
 * two paths have in common can be told by address. Constructors fold constants. */
#ifndef ADFOLD_TRACE_SYMBOLS_H
#define ADFOLD_TRACE_SYMBOLS_H

#include <adfold/operations.h>
#include <adfold/traced.h>

#include "plan/interval.h"
#include "tape/tracing.h"

typedef struct adf_tracer adf_tracer;

typedef enum adf_symbol_kind {
  ADF_SYMBOL_NUMBER,
  ADF_SYMBOL_SCALAR,    /* a value with a derivative, or a node of the tape's with no range */
  ADF_SYMBOL_OPERATION, /* `detail` is the intrinsic */
  ADF_SYMBOL_PRIMITIVE, /* `detail` is its slot */
  ADF_SYMBOL_READ,      /* `detail` is the array's slot, and the number is its version */
  ADF_SYMBOL_ROW,       /* the key of cells.c for the elements that differ by their last offset */

  /* Its operands are its begin, its end and, unless it is the outermost, the axis around it.
   * `detail` is its level, and the number is 1 if it is a scan's. */
  ADF_SYMBOL_AXIS,
  ADF_SYMBOL_SHIFT,   /* an index plus the number */
  ADF_SYMBOL_LINEAR,  /* the number times an index, plus any second operand */
  ADF_SYMBOL_INTEGER, /* `detail` is a row of indices.c's table */
  ADF_SYMBOL_WHOLE,   /* a real with a whole value, as an index */

  /* What a body is given for value `detail` of the loop whose last axis is the operand. */
  ADF_SYMBOL_GIVEN,
  ADF_SYMBOL_LIST, /* an item, and the rest if there is any */
  /* Its operands are the last axis and a list of terms. `detail` is the reducer's slot, and the
   * number is the loop's rank. */
  ADF_SYMBOL_FOLD,
  ADF_SYMBOL_SCAN,    /* its axis, the list of first values, and the list of next ones */
  ADF_SYMBOL_RESULT,  /* value `detail` of a fold, or the last of a scan */
  ADF_SYMBOL_PREVIOUS /* value `detail` of a scan, before the step at the current point */
} adf_symbol_kind;

/* A symbol has each of the last three if an operand has. */
enum {
  ADF_IS_INDEX = 1,
  ADF_HAS_DERIVATIVE = 2,
  ADF_MAY_FAULT = 4, /* it may read out of range, or divide by zero */
  ADF_VARIES = 8     /* it may differ in the next call, though its hash does not */
};

/* A symbol's `free` has a bit for each axis that it depends on, by level, and these others for the
 * values that are given to the body of the loop which ends at that level. */
static inline uint32_t adf_axis_bit(int level) { return UINT32_C(1) << level; }
static inline uint32_t adf_given_bit(int level) { return UINT32_C(1) << (8 + level); }
enum { ADF_AXIS_BITS = 0xFF, ADF_GIVEN_BITS = 0xFF00 };

typedef struct adf_symbol {
  uint8_t kind, count, traits;
  uint8_t stage; /* the first at which every version that it reads exists */
  int32_t detail;
  ad_real number;
  uint64_t hash; /* of its structure, without the ids of scalars */
  adf_interval bounds;
  uint32_t free, serial;

  size_t position;         /* where the log may have it */
  struct adf_symbol *same; /* for a scalar: the one that an earlier run computed in its place */
  uint32_t visit;
  /* Each pass over the symbols uses these in its own way, under its own `visit`. */
  struct adf_symbol *partner, *image;
  int tag;

  /* For cells.c. */
  struct adf_strip *strip;
  uint32_t noted_in, accessed_in;
  bool has_twin, is_stored;
  bool has_stand_in; /* another symbol does its reading */
  uint64_t left_as;  /* the id in its cell when the body went on to another element */

  /* For plan.c and emit.c. */
  bool is_needed, is_emitted, is_from_snapshot;
  int last_step;
  union {
    ad_real real;
    ad_index index;
  } emitted;
  ad_real *parts;

  struct adf_symbol *operands[];
} adf_symbol;

static inline bool adf_is_number_symbol(const adf_symbol *s) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an operation is given all its operands
  return s->kind == ADF_SYMBOL_NUMBER;
}
static inline bool adf_is_index_symbol(const adf_symbol *s) { return s->traits & ADF_IS_INDEX; }

static inline bool adf_applies(const adf_symbol *s, int operation) {
  return s->kind == ADF_SYMBOL_OPERATION && s->detail == operation;
}

static inline bool adf_is_literally(const adf_symbol *s, double number) {
  return adf_is_number_symbol(s) && s->number.value == number;
}

static inline adf_symbol *adf_outer_axis(const adf_symbol *axis) {
  return axis->count > 2 ? axis->operands[2] : NULL;
}

static inline adf_symbol *adf_rest_of(const adf_symbol *list) {
  return list->count > 1 ? list->operands[1] : NULL;
}

/* The symbol with exactly these fields. */
adf_symbol *adf_intern(adf_tracer *t, adf_symbol_kind kind, int detail, double number, int count,
                       adf_symbol *const *operands);

adf_symbol *adf_number_symbol(adf_tracer *t, double number);
adf_symbol *adf_scalar_symbol(adf_tracer *t, ad_real x);
adf_symbol *adf_operation_symbol(adf_tracer *t, int operation, adf_symbol *const *operands);
adf_symbol *adf_list_symbol(adf_tracer *t, int count, adf_symbol *const *items);

#define ADF_SYMBOL(t, name, ...) \
  adf_operation_symbol(t, AD_DETAIL_OP_##name, (adf_symbol *const[3]){__VA_ARGS__})

/* On conditions, which are 0 or 1. The second operand is not evaluated where the first decides, so
 * a fault in it is masked. */
adf_symbol *adf_both_hold(adf_tracer *t, adf_symbol *a, adf_symbol *b);
adf_symbol *adf_either_holds(adf_tracer *t, adf_symbol *a, adf_symbol *b);

/* A symbol like `model`, with other operands. */
adf_symbol *adf_rebuild(adf_tracer *t, const adf_symbol *model, adf_symbol *const *operands);

/* Appends to the tracer's list, operands first, the symbols under a root that `includes` accepts
 * and that lack the tracer's current `visit`, which it gives them. It may be null, for all. */
void adf_list_under(adf_tracer *t, adf_symbol *root, bool (*includes)(const adf_symbol *s));

/* Whether a symbol depends on what some body is given. */
bool adf_uses_given(const adf_symbol *s);

/* A root with images[k] in place of each given value k of the loop that ends at `axis`. */
adf_symbol *adf_replace_given(adf_tracer *t, adf_symbol *root, const adf_symbol *axis,
                              adf_symbol *const *images);

#endif
