/* A plan as steps on blocks of points, for the vector interpreter.
 *
 * A block is a run of points along the column axis, or several whole rows if those are short. What
 * does not depend on that axis is computed once a row, for a batch of rows at a time, and spread.
 */
#ifndef ADFOLD_EXECUTORS_SIMD_CODE_H
#define ADFOLD_EXECUTORS_SIMD_CODE_H

#include <adfold/operations.h>

#include "kernel/program.h"

/* Arithmetic runs on whole groups, so the last group of a block may hold leftovers. */
enum { ADF_BLOCK = 256, ADF_GROUP = 16 };

/* Arrays from these sizes on are prefetched, and written past the cache. */
enum { ADF_PREFETCHED_ELEMENTS = 1 << 15, ADF_STREAMED_ELEMENTS = 1 << 21 };

typedef enum adf_step_kind {
  ADF_STEP_INSTRUCTION,
  ADF_STEP_SPREAD,       /* a row's value, at each of its points */
  ADF_STEP_LOAD_ADDRESS, /* a lookup that is only used as an address */
  ADF_STEP_PAIR,         /* outer(inner(x, y), w) */
  ADF_STEP_SINE_COSINE,
  ADF_STEP_COMPILED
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

typedef struct adf_frame adf_frame;
typedef struct adf_step adf_step;
typedef void (*adf_step_function)(const adf_step *step, adf_frame *frame);
typedef void (*adf_compiled)(const double *const *inputs, double *const *outputs, int count);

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
  /* For a compiled step: the instructions that it stands for, and their code. */
  const int32_t *members;
  int32_t member_count;
  adf_compiled compiled;
};

/* One source, built for each instruction set. */
typedef struct adf_isa {
  const char *name, *math;
  const char *const *flags; /* that a compiler needs for it, up to a null */
  int lanes;                /* the doubles in a vector */
  /* Copies past the cache, or writes zeros for a null source. Other threads see what any step has
   * streamed only after end_streams. */
  void (*stream)(double *run, const double *source, int64_t count);
  void (*end_streams)(void);
  adf_step_function (*resolve)(const adf_step *step);
  void (*run)(adf_frame *frame, const adf_box *box);
} adf_isa;

extern const adf_isa adf_isa_baseline, adf_isa_avx2, adf_isa_avx512;

typedef struct adf_steps {
  const adf_program *program;
  const adf_isa *isa;
  int column_axis, row_axis; /* the row axis is ADF_NONE if there is only one */
  bool has_long_rows;        /* a block never holds two */
  adf_step *steps;
  int32_t row_step_count, step_count; /* those for rows come first */
  int32_t *homes;                     /* each value's place among the registers, in doubles */
  int32_t register_doubles;
  int32_t most_operands; /* of a compiled step */
  int32_t *lists;
} adf_steps;

static inline bool adf_is_cell(const adf_steps *steps, int32_t number) {
  const adf_instruction *i = adf_instruction_at(steps->program, number);
  return adf_is_effect(i) || (i->axes >> steps->column_axis & 1);
}

/* If `compiles`, runs of arithmetic become compiled steps, whose code the caller must supply. False
 * if memory ran out. Either way, the steps must be freed. */
bool adf_steps_make(adf_steps *steps, const adf_program *program, const adf_isa *isa,
                    bool compiles);
void adf_steps_free(adf_steps *steps);

/* Parts of adf_steps_make. */
void adf_choose_axes(adf_steps *steps);
bool adf_assign_registers(adf_steps *steps);

/* Where a value's numbers are. One that is the same at every point holds a single group. */
typedef struct adf_operand {
  const double *at;
  ptrdiff_t advance; /* from one group to the next */
} adf_operand;

/* One thread's state. */
struct adf_frame {
  const adf_steps *steps;
  const adf_access *accesses;
  void **buffers; /* by access */
  adf_operand *values;
  double *registers;
  double (*sums)[ADF_GROUP];
  adf_total *tops;
  void **pointers; /* for a compiled step */

  /* The block in hand: its first point, and `rows` runs of `width` points along `axis`. */
  int64_t point[ADF_MAX_AXES];
  int axis, rows, width, count;
  int first_row; /* within the batch */
};

size_t adf_frame_bytes(const adf_steps *steps);
adf_frame *adf_frame_init(const adf_steps *steps, void *memory);
/* Has the accesses to a buffer go to another. */
void adf_frame_redirect(adf_frame *frame, const void *buffer, void *other);

void adf_frame_clear_totals(adf_frame *frame);
void adf_frame_read_totals(const adf_frame *frame, adf_total *totals);

#endif
