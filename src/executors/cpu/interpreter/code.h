/* A plan as steps on blocks of points, for the vector interpreter.
 *
 * A block is a run of points along the column axis. If rows are short it is a list of pieces of
 * them instead, each a vector or a single point, which leaves out a ragged row's padding. What does
 * not depend on the column axis is computed once a row, for a batch of rows at a time, and spread.
 *
 * Consecutive steps of plain arithmetic make a chain. A chain takes a group of eight vectors
 * through all its steps, and keeps each result in the processor's registers for the next. */
#ifndef ADFOLD_EXECUTORS_CPU_INTERPRETER_CODE_H
#define ADFOLD_EXECUTORS_CPU_INTERPRETER_CODE_H

#include "executors/cpu/pass.h"

/* Arithmetic runs on whole groups, so the last group of a block may hold leftovers. */
enum { ADF_GROUP_VECTORS = 8, ADF_LONGEST_SHORT_ROW = 128 };

/* The intrinsics that a chain can hold, with their counts of operands. */
// clang-format off
#define ADF_CHAINED(X)                                                                            \
  X(add, 2) X(sub, 2) X(mul, 2) X(div, 2) X(neg, 1) X(square, 1) X(abs, 1) X(fabs, 1) X(sqrt, 1)  \
  X(strong, 2) X(choose, 3) X(sign, 1) X(max, 2) X(min, 2) X(fmax, 2) X(fmin, 2) X(at_least, 2)   \
  X(at_most, 2) X(max_share, 2) X(fmax_share, 2) X(div_partial, 3) X(unless_nan, 2) X(less, 2)    \
  X(less_equal, 2) X(greater, 2) X(greater_equal, 2) X(equal, 2) X(not_equal, 2)                  \
  X(logical_and, 2) X(logical_or, 2) X(logical_not, 1)
// clang-format on

/* A chain's step takes the last result as its first operand. It runs an intrinsic, or one of these.
 */
enum {
  /* Another operand is swapped into the first place. */
  ADF_SUB_FROM = AD_DETAIL_OPERATIONS,
  ADF_DIV_INTO,
  ADF_CHOOSE_IF,
  ADF_CHOOSE_UNLESS,
  /* The second operand is the same at every point, and is loaded once. */
  ADF_ADD_NUMBER,
  ADF_MUL_NUMBER,
  ADF_SUB_NUMBER,
  ADF_SUB_FROM_NUMBER,
  /* The second and third operands are multiplied first. */
  ADF_ADD_PRODUCT,
  ADF_SUB_PRODUCT,
  ADF_ADD_STRONG,
  ADF_SUB_STRONG
};

typedef enum adf_step_kind {
  ADF_STEP_INSTRUCTION,
  ADF_STEP_CHAINED,
  ADF_STEP_SPREAD,       /* a row's value, at each of its points */
  ADF_STEP_STARTS,       /* where an access finds each piece */
  ADF_STEP_LOAD_ADDRESS, /* a lookup that is only used as an address */
  ADF_STEP_SINE_COSINE
} adf_step_kind;

/* The inputs of a load or a store are an effect's operands, and then this. */
enum { ADF_STARTS = ADF_PLACE + 1 };

/* A value is an instruction's number. Its spread is that plus the count of instructions, and the
 * starts of its pieces are that plus twice the count. Any input or output may be ADF_NONE: in a
 * chain, that is a first operand or a result that stays in registers. */
enum { ADF_VALUES_PER_INSTRUCTION = 3 };

struct adf_step {
  adf_step_function run;
  const adf_instruction *instruction;
  int32_t outputs[2], inputs[AD_MAX_OPERANDS];
  uint8_t kind, input_count;
  uint8_t length;        /* of the chain that it begins, or 1 */
  uint8_t operations[2]; /* in a chain: while it hopes that no strong product is NaN, and else */
  bool checks_hope;      /* its result leaves the chain, and would show such a NaN */
  uint8_t type;          /* of what a load reads */
  bool subtracts;        /* an addition of a negative takes the positive as its input */
  bool prefetches;
  bool is_dense; /* its short rows follow each other with no gap */
};

typedef struct adf_steps {
  adf_pass pass;
  int row_axis; /* along which rows are batched; ADF_NONE if there is only one axis */
  bool has_long_rows, has_chain;
  bool has_gaps; /* some access has a gap between its short rows, or they are ragged */
  /* First come the steps for a batch of rows, then those for one long row, then those for a block.
   */
  adf_step *steps;
  int32_t first_for_row, first_for_block, step_count;
  int32_t *homes; /* each value's place among the registers, in doubles */
  int32_t register_doubles;
} adf_steps;

/* False if memory ran out. Either way, the steps must be freed. */
bool adf_steps_make(adf_steps *steps, adf_pass pass);
void adf_steps_free(adf_steps *steps);

/* A part of adf_steps_make, which also says how to make frames. */
bool adf_assign_registers(adf_steps *steps);

/* Point k of a block is at `at + (k & wrap)`. So a value that is the same at every point, or that
 * never leaves its chain, holds a single group. */
typedef struct adf_operand {
  double *at;
  ptrdiff_t wrap;
} adf_operand;

enum { ADF_MOST_PREFETCHES = 16, ADF_MOST_PIECES = ADF_BLOCK + 2 * ADF_LONGEST_SHORT_ROW };

/* A worker's scratch. */
struct adf_frame {
  const adf_steps *steps;
  const adf_access *accesses;
  void **buffers; /* by access */
  adf_operand *values;
  double *registers;
  double *sums;      /* a group for each total */
  adf_total *totals; /* the worker's */
  int doubt;         /* for how many more groups chains hope for nothing */

  /* Blocks of memory that the next chain is to ask for, a little at a time. */
  const double *prefetches[ADF_MOST_PREFETCHES];
  int prefetch_count;

  /* The block in hand: `pieces` runs of `width` points along `axis`. A long row is one piece, which
   * starts at `point`, and is row `row` of its batch. For short rows, `point` starts the batch. */
  int64_t point[ADF_MAX_AXES];
  int axis, pieces, width, count, row;
  bool is_in_pieces, has_whole_rows;
  int32_t rows[ADF_MOST_PIECES], columns[ADF_MOST_PIECES]; /* of each piece, from `point` */
};

#endif
