/* A plan as steps on blocks of points, for the vector interpreter.
 *
 * A block is a run of points along the column axis, or several whole rows if those are short. What
 * does not depend on that axis is computed once a row, for a batch of rows at a time, and spread.
 */
#ifndef ADFOLD_EXECUTORS_SIMD_CODE_H
#define ADFOLD_EXECUTORS_SIMD_CODE_H

#include "executors/cpu/pass.h"

typedef enum adf_step_kind {
  ADF_STEP_INSTRUCTION,
  ADF_STEP_SPREAD,       /* a row's value, at each of its points */
  ADF_STEP_LOAD_ADDRESS, /* a lookup that is only used as an address */
  ADF_STEP_PAIR,         /* outer(inner(x, y), w) */
  ADF_STEP_SINE_COSINE
} adf_step_kind;

/* The operations that pair up. The last is a subtraction with its operands swapped. */
typedef enum adf_pairable {
  ADF_PLUS,
  ADF_MINUS,
  ADF_TIMES,
  ADF_STRONG,
  ADF_FROM,
  ADF_PAIRABLES
} adf_pairable;

/* A value is an instruction's number, or that plus the count of instructions for its spread. */
struct adf_step {
  adf_step_function run;
  const adf_instruction *instruction;
  int32_t *inputs, *outputs; /* an input may be ADF_NONE */
  int32_t input_count, output_count;
  uint8_t kind, inner, outer;
  uint8_t type;    /* of what a load reads */
  bool subtracts;  /* an addition of a negative takes the positive as its input */
  bool prefetches; /* it is the first to touch a buffer that is too large for the cache */
};

typedef struct adf_steps {
  adf_pass pass;
  int row_axis;       /* along which rows are batched; ADF_NONE if there is only one axis */
  bool has_long_rows; /* a block never holds two */
  adf_step *steps;
  int32_t row_step_count, step_count; /* those for rows come first */
  int32_t *homes;                     /* each value's place among the registers, in doubles */
  int32_t register_doubles;
  int32_t *lists;
} adf_steps;

/* False if memory ran out. Either way, the steps must be freed. */
bool adf_steps_make(adf_steps *steps, const adf_program *program, const adf_isa *isa);
void adf_steps_free(adf_steps *steps);

/* A part of adf_steps_make, which also says how to make frames. */
bool adf_assign_registers(adf_steps *steps);

/* Where a value's numbers are. One that is the same at every point holds a single group. */
typedef struct adf_operand {
  const double *at;
  ptrdiff_t advance; /* from one group to the next */
} adf_operand;

/* A worker's scratch. */
struct adf_frame {
  const adf_steps *steps;
  const adf_access *accesses;
  void **buffers; /* by access */
  adf_operand *values;
  double *registers;
  double (*sums)[ADF_GROUP];
  adf_total *tops;

  /* The block in hand: its first point, and `rows` runs of `width` points along `axis`. */
  int64_t point[ADF_MAX_AXES];
  int axis, rows, width, count;
  int first_row; /* within the batch */
};

void adf_frame_clear_totals(adf_frame *frame);
void adf_frame_join_totals(const adf_frame *frame, adf_total *totals);

#endif
