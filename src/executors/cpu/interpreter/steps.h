/* A plan as steps on blocks of points, for the vector interpreter.
 *
 * A block is a list of runs, laid end to end: part of one row if rows are long, and else many rows.
 * What does not depend on the column axis is computed once a row, for a batch of rows at a time,
 * and is then spread over the row's points.
 *
 * Consecutive steps of simple arithmetic make a chain. A chain takes a group of eight vectors
 * through all its steps, and keeps each result in the processor's registers for the next. */
#ifndef ADFOLD_EXECUTORS_CPU_INTERPRETER_STEPS_H
#define ADFOLD_EXECUTORS_CPU_INTERPRETER_STEPS_H

#include <stddef.h>

#include "executors/cpu/pass.h"

/* Arithmetic runs on whole groups, so the last group of a block may hold padding. */
enum { ADF_GROUP_VECTORS = 8, ADF_LONGEST_SHORT_ROW = 128 };

/* A step of a chain is a link. Its first operand, x, is usually the last link's result. It runs one
 * of these intrinsics, which are listed with their counts of operands, */
// clang-format off
#define ADF_CHAINED(X)                                                                            \
  X(add, 2) X(sub, 2) X(mul, 2) X(div, 2) X(neg, 1) X(square, 1) X(abs, 1) X(fabs, 1) X(sqrt, 1)  \
  X(choose, 3) X(sign, 1) X(max, 2) X(min, 2) X(fmax, 2) X(fmin, 2) X(at_least, 2)                \
  X(at_most, 2) X(max_share, 2) X(fmax_share, 2) X(div_partial, 3) X(unless_nan, 2) X(less, 2)    \
  X(less_equal, 2) X(greater, 2) X(greater_equal, 2) X(equal, 2) X(not_equal, 2)                  \
  X(logical_and, 2) X(logical_or, 2) X(logical_not, 1)

/* or one of these formulas. Those of a multiply-add are in the order of its `detail`. */
#define ADF_FORMULAS(X)                                                                           \
  X(STRONG, 2, strong(x, y))                                                                      \
  X(SUB_FROM, 2, y - x)                                                                           \
  X(DIV_INTO, 2, y / x)                                                                           \
  X(CHOOSE_IF, 3, all_choose(y, x, w))                                                            \
  X(CHOOSE_UNLESS, 3, all_choose(w, y, x))                                                        \
  X(ADD_PRODUCT, 3, x + y * w)                                                                    \
  X(SUB_PRODUCT, 3, x - y * w)                                                                    \
  X(FUSE_FACTOR, 3, fused(x, y, w))                                                               \
  X(FUSE_FACTOR_MINUS_PRODUCT, 3, fused(-x, y, w))                                                \
  X(FUSE_FACTOR_MINUS_ADDEND, 3, fused(x, y, -w))                                                 \
  X(FUSE_ADDEND, 3, fused(w, y, x))                                                               \
  X(FUSE_ADDEND_MINUS_PRODUCT, 3, fused(-w, y, x))                                                \
  X(FUSE_ADDEND_MINUS_ADDEND, 3, fused(w, y, -x))                                                 \
  X(STRONG_FACTOR, 3, strong_fused(x, y, w))                                                      \
  X(STRONG_FACTOR_MINUS_PRODUCT, 3, strong_fused(-x, y, w))                                       \
  X(STRONG_FACTOR_MINUS_ADDEND, 3, strong_fused(x, y, -w))                                        \
  X(STRONG_ADDEND, 3, strong_fused(w, y, x))                                                      \
  X(STRONG_ADDEND_MINUS_PRODUCT, 3, strong_fused(-w, y, x))                                       \
  X(STRONG_ADDEND_MINUS_ADDEND, 3, strong_fused(w, y, -x))

/* In these, y is the same at every point, and is loaded once. */
#define ADF_FORMULAS_OF_A_NUMBER(X)                                                               \
  X(ADD_NUMBER, 2, x + y) X(MUL_NUMBER, 2, x * y) X(SUB_NUMBER, 2, x - y)                         \
  X(SUB_FROM_NUMBER, 2, y - x) X(DIV_NUMBER, 2, divided(x, y[0], exact_reciprocal(y[0])))
// clang-format on

#define ADF_LINK_NAME(name, ...) ADF_LINK_##name,
enum {
  ADF_LAST_INTRINSIC = AD_DETAIL_OPERATIONS - 1,
  ADF_FORMULAS(ADF_LINK_NAME) ADF_FORMULAS_OF_A_NUMBER(ADF_LINK_NAME) ADF_LINK_OPERATIONS
};
_Static_assert(ADF_LINK_OPERATIONS <= UINT8_MAX, "a step holds its operation in a byte");

typedef enum adf_step_kind {
  ADF_STEP_INSTRUCTION,
  ADF_STEP_CHAINED,
  ADF_STEP_SPREAD,       /* a row's value, at each of its points */
  ADF_STEP_STARTS,       /* where an access finds each run */
  ADF_STEP_LOAD_ADDRESS, /* a lookup that is only used as an address */
  ADF_STEP_SINE_COSINE
} adf_step_kind;

/* The inputs of a load or a store are an effect's operands, and then this. */
enum { ADF_STARTS = ADF_PLACE + 1 };

/* A value is an instruction's number. Its spread is that plus the count of instructions, and the
 * starts of its runs are that plus twice the count. Any input or output may be ADF_NONE: in a
 * chain, that is a first operand or a result that stays in registers. */
enum { ADF_VALUES_PER_INSTRUCTION = 3 };

/* Point k of a block is at `at + (k & wrap)`. So a value that is the same at every point, or that
 * never leaves its chain, holds a single group. */
typedef struct adf_operand {
  double *at;
  ptrdiff_t wrap;
} adf_operand;

/* A chain's compiled code. It runs the points from `first` to `count` with speculation, and returns
 * where it stopped: at `count` or beyond, or at the first vector that needs the guards. */
typedef ptrdiff_t adf_compiled_chain(const adf_operand *values, ptrdiff_t first, ptrdiff_t count);

struct adf_step {
  adf_step_function run;
  const adf_instruction *instruction;
  adf_compiled_chain *compiled; /* of the chain that it begins, or null */
  int32_t outputs[2], inputs[AD_MAX_OPERANDS];
  int32_t length;      /* of the chain, or of the additions into one buffer, that it begins; or 1 */
  int32_t accumulator; /* of a sum, or of a store into one element for a row; or ADF_NONE */
  uint8_t kind, input_count;
  uint8_t operations[2]; /* of a link: with speculation, and with guards */
  bool tests_for_nan;    /* its result is speculative, and leaves the chain */
  uint8_t type;          /* of what a load reads */
  bool subtracts;        /* an addition of a negative takes the positive as its input */
  bool prefetches;
};

typedef struct adf_steps {
  int32_t block; /* the most points in a block, and rows in a batch; it changes no result */
  bool has_long_rows, has_chain;
  /* First come the steps for a batch of rows, then those for a long row, then those for a block. */
  adf_step *steps;
  int32_t first_for_row, first_for_block, step_count;
  int32_t *periodic, periodic_count; /* the accesses that have seams along a row */
  int32_t accumulator_count;
  int32_t *homes; /* each value's place among the registers, in doubles; negative for a group */
  int64_t register_doubles;
} adf_steps;

/* Has the interpreter run a pass. False if memory ran out. */
bool adf_steps_make(adf_cpu_pass *pass);
void adf_steps_free(adf_pool *pool, adf_steps *steps); /* null is ignored */

/* The last part of adf_steps_make, which also tells the pass how to set up a thread's state. */
bool adf_assign_registers(adf_cpu_pass *pass, adf_steps *steps);

enum { ADF_MOST_PREFETCHES = 16 };

/* A worker's scratch. */
struct adf_interpreter {
  const adf_cpu_pass *pass;
  const adf_steps *steps;
  const adf_access *accesses;
  void **buffers; /* by access */
  adf_operand *values;
  double *registers;
  double *accumulators; /* a vector for each */
  adf_total *totals;    /* the worker's */
  int guarded_groups;   /* how many more groups are to run without speculation */

  /* Blocks of memory that the next chain is to ask for, a little at a time. */
  const double *prefetches[ADF_MOST_PREFETCHES];
  int prefetch_count;

  /* The batch in hand: the counters of each row, on every axis but the column axis. */
  int64_t *counters[ADF_MAX_AXES];

  /* The block in hand. While a batch's own steps run, each of its rows is a run of one point. */
  bool is_batch;
  int count, runs;
  int32_t *rows;    /* of each run, in the batch */
  int32_t *places;  /* of each run's first point in the block, and then `count` */
  int64_t *columns; /* of each run's first point */
  bool *ends_row;
};

#endif
